"""The bounded queue between a live source and one sense."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from framelore.ingest.types.media import Cue, Frame, Media, Sense, Sound
from framelore.ingest.types.observations import GapReason

# About half a minute of frames once they are thinned, and two minutes of sound, which is far smaller.
CAPACITY: dict[Sense, int] = {"sight": 40, "hearing": 400}
# Tracking starts afresh after a gap, which is slow. With space for one frame only, every frame would follow a gap.
SHED_SHARE: dict[Sense, float] = {"sight": 0.75, "hearing": 0}
# From this lag on, only one frame a second is let in: a tracker can bridge that, and catches up.
THIN_FROM_SECONDS = 1.5
THINNED_SECONDS = 1.0
# Decoded media that may wait, over all streams. More lets many streams ride out a longer absence of the workers.
SHARED_BYTES = 400_000_000


@dataclass(frozen=True)
class Missed:
    time: float
    end: float
    reason: GapReason


@dataclass
class SharedCapacity:
    """The memory that all backlogs share. Once it is full, one that holds more than an equal share must shed."""

    size: int = SHARED_BYTES
    used: int = 0
    holders: int = 0

    def is_exceeded_by(self, held: int) -> bool:
        return self.used > self.size and held * self.holders > self.size


class Backlog:
    """Never makes the source wait. When it is full, the oldest media is shed, and leaves a `Missed` in its place."""

    def __init__(
        self,
        sense: Sense,
        on_drop: Callable[[], None],
        shared: SharedCapacity | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.thinned_at = self.shed_at = -inf
        """When it last did so, by the clock."""
        self._sense: Sense = sense
        self._on_drop = on_drop
        self._shared = shared or SharedCapacity()
        self._clock = clock
        self._items: deque[tuple[float, Media | Missed]] = deque()
        """Each with the time at which it came."""
        self._current_arrival: float | None = None
        self._held = 0
        self._overflow: Missed | None = None
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, item: Media | Missed) -> None:
        if self._can_skip(item):
            self.thinned_at = self._clock()
            self._on_drop()
            return
        if self._items and (len(self._items) >= CAPACITY[self._sense] or self._shared.is_exceeded_by(self._held)):
            for _ in range(max(1, round(len(self._items) * SHED_SHARE[self._sense]))):
                self._shed_oldest()
        self._items.append((self._clock(), item))
        self._hold(_bytes_of(item))
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    def shed_all(self) -> None:
        while self._items:
            self._shed_oldest()

    def oldest(self) -> float | None:
        return self._items[0][1].time if self._items else None

    def lag(self) -> float:
        """How long ago the item came that is being worked on. A broadcast's own delay is no part of that."""
        came = self._items[0][0] if self._current_arrival is None and self._items else self._current_arrival
        return 0 if came is None else max(0, self._clock() - came)

    def __aiter__(self) -> "Backlog":
        return self

    async def __anext__(self) -> Media | Missed:
        self._current_arrival = None
        while not (self._overflow or self._items):
            if self._closed:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        if overflow := self._overflow:
            self._overflow = None
            return overflow
        self._current_arrival, item = self._pop()
        return item

    def _can_skip(self, item: Media | Missed) -> bool:
        if not (isinstance(item, Frame) and self._items and isinstance(last := self._items[-1][1], Frame)):
            return False
        is_behind = self.lag() >= THIN_FROM_SECONDS or self._shared.is_exceeded_by(2 * self._held)
        return is_behind and item.time - last.time < THINNED_SECONDS

    def _shed_oldest(self) -> None:
        _, item = self._pop()
        end = item.time if isinstance(item, Frame | Cue) else item.end
        self._overflow = Missed(self._overflow.time if self._overflow else item.time, end, "shed")
        self.shed_at = self._clock()
        self._on_drop()

    def _pop(self) -> tuple[float, Media | Missed]:
        came, item = self._items.popleft()
        self._hold(-_bytes_of(item))
        return came, item

    def _hold(self, size: int) -> None:
        self._shared.holders += bool(self._held + size) - bool(self._held)
        self._shared.used += size
        self._held += size


def _bytes_of(item: Media | Missed) -> int:
    if isinstance(item, Sound):
        return item.samples.nbytes * (1 + len(item.apart))
    return item.image.nbytes if isinstance(item, Frame) else 0
