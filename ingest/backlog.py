"""The bounded queue between a live source and one sense."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from framelore.ingest.media import Cue, Frame, Media, Sense
from framelore.ingest.observations import GapReason

# About half a minute of frames once they are thinned, and two minutes of sound, which is far smaller.
CAPACITY: dict[Sense, int] = {"sight": 40, "hearing": 400}
# Tracking starts afresh after a gap, which is slow. With room for one frame only, every frame would follow a gap.
SHED_AT_ONCE: dict[Sense, int] = {"sight": 30, "hearing": 1}
# With this many frames waiting, only one a second is let in: a tracker can bridge that, and it catches up sooner.
THIN_FROM_FRAMES = 8
THINNED_SECONDS = 1.0


@dataclass(frozen=True)
class Missed:
    time: float
    end: float
    reason: GapReason


class Backlog:
    """Never makes the source wait. When it is full, the oldest media gives way to a note of what was missed."""

    def __init__(self, sense: Sense, on_drop: Callable[[], None]) -> None:
        self._capacity = CAPACITY[sense]
        self._shed_at_once = SHED_AT_ONCE[sense]
        self._on_drop = on_drop
        self._items: deque[Media | Missed] = deque()
        self._overflow: Missed | None = None
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, item: Media | Missed) -> None:
        if self._is_spare(item):
            self._on_drop()
            return
        if len(self._items) >= self._capacity:
            for _ in range(self._shed_at_once):
                self._shed_oldest()
        self._items.append(item)
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    def shed_all(self) -> None:
        while self._items:
            self._shed_oldest()

    def oldest(self) -> float | None:
        return self._items[0].time if self._items else None

    def __aiter__(self) -> "Backlog":
        return self

    async def __anext__(self) -> Media | Missed:
        while not (self._overflow or self._items):
            if self._closed:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        overflow, self._overflow = self._overflow, None
        return overflow or self._items.popleft()

    def _is_spare(self, item: Media | Missed) -> bool:
        if not isinstance(item, Frame) or len(self._items) < THIN_FROM_FRAMES:
            return False
        return isinstance(self._items[-1], Frame) and item.time - self._items[-1].time < THINNED_SECONDS

    def _shed_oldest(self) -> None:
        item = self._items.popleft()
        end = item.time if isinstance(item, Frame | Cue) else item.end
        self._overflow = Missed(self._overflow.time if self._overflow else item.time, end, "shed")
        self._on_drop()
