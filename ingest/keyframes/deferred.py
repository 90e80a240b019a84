"""A live stream's key frames and screen text, processed behind tracking and caught up from the clip buffer."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.keyframes.stage import KEY_FRAME_STAGES, KeyFrameStage
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrameReason, Record
from framelore.models.client import Models
from framelore.models.skills import Box

THIN_FROM = 3
SPACING_SECONDS, EVENT_SPACING_SECONDS = 0.95, 0.35
"""With THIN_FROM moments waiting, the next comes this long after the last; sooner at a cut, arrival or departure."""
BUFFERED_FRAMES = 5
"""Further moments wait as a time alone, and this many are read back at once. More takes memory, and decodes less."""
SPARSE_SECONDS = 20.0
"""Of what can be deferred no longer, one moment in this long is looked at. Less takes more from tracking."""
MAX_WAITING = 600
MAX_OFFSET_SECONDS = 1.0
"""A recorded frame may be this much older than the moment that it stands for."""


@dataclass
class _Pending:
    time: float
    events: set[KeyFrameReason] = field(default_factory=set)
    followed: Sequence[Box] = ()
    frame: Frame | None = None
    thumbnail: Thumbnail | None = None
    is_gap: bool = False
    """Watching stopped here, and what is open must be closed."""


class DeferredStage(KeyFrameStage):
    """`see` and `finish` only queue, so that tracking never waits. `records` does their work, in order."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        models: Models,
        read_back: Callable[[list[float]], Awaitable[list[Frame]]],
        wait_for_capacity: Callable[[float], Awaitable[bool]],
        on_drop: Callable[[], None],
    ) -> None:
        """`wait_for_capacity` waits until there is time for the frame of that time, or says that there is none."""
        super().__init__(stream, settings, models)
        self._enabled = bool(settings.stages & KEY_FRAME_STAGES)
        self._read_back = read_back
        self._wait_for_capacity = wait_for_capacity
        self._on_drop = on_drop
        self._waiting: deque[_Pending] = deque()
        """The first is the one being worked on."""
        self._unqueued: set[KeyFrameReason] = set()
        self._newest = self._processed_at = -inf
        self._changed = asyncio.Event()
        self._closed = False

    @property
    def settled(self) -> float:
        """No new record will start before this."""
        return self._waiting[0].time if self._waiting else inf

    async def see(
        self, frame: Frame, thumbnail: Thumbnail, events: set[KeyFrameReason], followed: Sequence[Box]
    ) -> list[Record]:
        self._newest = frame.time
        self._unqueued |= events
        spacing = EVENT_SPACING_SECONDS if self._unqueued else SPACING_SECONDS
        if self._enabled and (len(self._waiting) < THIN_FROM or frame.time - self._waiting[-1].time >= spacing):
            moment = _Pending(frame.time, self._unqueued, followed)
            if len(self._waiting) < BUFFERED_FRAMES:
                moment.frame, moment.thumbnail = replace(frame, zoom=None), thumbnail
            self._unqueued = set()
            self._queue(moment)
        return []

    def peek(self) -> list[Record]:
        # A record that `records` is about to close must not be stored open after that.
        return [] if self._waiting and self._waiting[0].is_gap else super().peek()

    def finish(self) -> list[Record]:
        if not (self._waiting and self._waiting[-1].is_gap):
            self._queue(_Pending(self._newest, is_gap=True))
        return []

    def close(self) -> None:
        """`records` ends once nothing waits."""
        self._closed = True
        self._changed.set()

    async def records(self) -> AsyncGenerator[list[Record]]:
        """A batch counts as unsettled until the next is asked for, so store it first."""
        try:
            while self._waiting or not self._closed:
                if not self._waiting:
                    self._changed.clear()
                    await self._changed.wait()
                    continue
                if records := await self._process(self._waiting[0]):
                    yield records
                self._waiting.popleft()
        finally:
            while self._waiting:
                self._drop(self._waiting.popleft())

    def _queue(self, moment: _Pending) -> None:
        if len(self._waiting) >= MAX_WAITING:
            oldest, following = self._waiting[1], self._waiting[2]
            del self._waiting[1]
            self._drop(following if oldest.is_gap else oldest)
            following.events |= oldest.events
            following.is_gap |= oldest.is_gap
        self._waiting.append(moment)
        self._changed.set()

    async def _process(self, moment: _Pending) -> list[Record]:
        if moment.is_gap:
            return super().finish()
        has_time = self._closed or await self._wait_for_capacity(moment.time)
        if has_time or moment.time - self._processed_at >= SPARSE_SECONDS:
            if not moment.frame:
                await self._load_frames(BUFFERED_FRAMES if has_time else 1)
            if frame := moment.frame:
                self._processed_at = moment.time
                thumbnail = moment.thumbnail or await asyncio.to_thread(Thumbnail.at, frame)
                return await super().see(frame, thumbnail, moment.events, moment.followed)
        self._drop(moment)
        if len(self._waiting) > 1:
            self._waiting[1].events |= moment.events
        return []

    async def _load_frames(self, count: int) -> None:
        moments = [one for one in islice(self._waiting, count) if not (one.frame or one.is_gap)]
        frames = await self._read_back([moment.time for moment in moments])
        for moment in moments:
            nearest = min(frames, key=lambda frame: abs(moment.time - frame.time), default=None)
            if nearest and abs(moment.time - nearest.time) <= MAX_OFFSET_SECONDS:
                moment.frame = Frame(moment.time, nearest.image)

    def _drop(self, moment: _Pending) -> None:
        if not moment.is_gap:
            self._on_drop()
