"""Frame sampling: takes decoded frames at a set rate, and fewer of a still scene."""

import math
from collections.abc import Callable
from weakref import WeakSet

import av

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.still_detector import StillDetector
from framelore.ingest.codec.transform import FrameTransform
from framelore.ingest.types.media import Frame
from framelore.models.skills import Box, Image

STAMP_ROUNDING = 0.002
"""Seconds. Containers round timestamps, which must not move a frame into the slot before its own."""
STILL_FRAME_INTERVAL = 1.0
"""Seconds between the frames of a still scene. More saves work, and lets open records trail further."""
LIVE_ZOOM_BYTES, MIN_ZOOMS = 40_000_000, 4
"""Of decoded frames that a live stream holds for `Frame.zoom`, and the fewest frames. More suits a longer backlog."""


class FrameSampler:
    """Takes the first frame of each slot of 1/fps seconds, counted from the first frame, and fewer of a still scene."""

    def __init__(self, aspect: float, settings: StreamSettings, zoom_bytes: float = math.inf) -> None:
        """While the frames that it gave hold `zoom_bytes`, wherever they wait, further ones get no `zoom`."""
        self.stillness = StillDetector(aspect, settings.masks, settings.rotate)
        self._transform = FrameTransform(aspect, settings.max_side, settings.masks, settings.rotate)
        self._zoom_bytes = zoom_bytes
        self._zooms: WeakSet[Callable[[Box], Image]] = WeakSet()
        self._fps = settings.fps
        self._first: float | None = None
        self._slot = -1
        self._taken = -math.inf
        self._passed_over: tuple[float, av.VideoFrame] | None = None

    def add(self, time: float, frame: av.VideoFrame) -> list[Frame]:
        if self._first is None:
            self._first = time
        slot = self._slot_of(time - self._first)
        if slot <= self._slot:
            return []
        self._slot = slot
        self.stillness.see(time, frame)
        if self.stillness.is_still and time - self._taken < STILL_FRAME_INTERVAL - STAMP_ROUNDING:
            self._passed_over = time, frame
            return []
        # The last frame before a change says until when things stood as they did.
        before = [] if self.stillness.is_still else self.finish()
        self._taken, self._passed_over = time, None
        return [*before, self._show(time, frame)]

    def want_next(self) -> None:
        """Take the next frame of a still scene too: no other may come for a while."""
        self._taken = -math.inf
        if self._passed_over:
            self._slot -= 1

    def finish(self) -> list[Frame]:
        """The newest frame, if it was passed over."""
        last, self._passed_over = self._passed_over, None
        return [self._show(*last)] if last else []

    def goes_before(self, one: float, other: float) -> bool:
        """Whether a frame at the one time takes the slot of a frame at the other."""
        first = self._first
        return first is not None and one < other and self._slot_of(one - first) == self._slot_of(other - first)

    def _show(self, time: float, frame: av.VideoFrame) -> Frame:
        image, held = self._transform.show(frame), len(self._zooms)
        fits = held < MIN_ZOOMS or (held + 1) * sum(plane.buffer_size for plane in frame.planes) <= self._zoom_bytes
        if zoom := self._transform.zoom(frame) if fits else None:
            self._zooms.add(zoom)
        return Frame(time, image, zoom)

    def _slot_of(self, seconds: float) -> int:
        return math.floor((seconds + STAMP_ROUNDING) * self._fps)
