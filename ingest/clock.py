"""The machine's clock, where it is set forward or back."""

import threading
from collections.abc import Callable, Iterable

from framelore.ingest.stretches import Span, Stretches

JUMP_SECONDS = 300.0
"""A longer step of the clock is a jump. Less takes a stalled process for one, and more is worked off for longer."""
UNSET_BEFORE = 1_735_689_600.0
"""The start of 2025. A clock that shows less has never been set."""


class SteadyClock:
    """Runs on through a jump as if there had been none, until told to follow it. Read it often, from any thread."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._last = clock()
        self._skipped = 0.0

    def __call__(self) -> float:
        with self._lock:
            now = self._clock()
            if abs(now - self._last) > JUMP_SECONDS:
                self._skipped += now - self._last
            self._last = now
            return now - self._skipped

    def jump(self) -> float:
        """Seconds by which the machine's clock has jumped since it was last followed."""
        self()
        return self._skipped

    def follow(self) -> None:
        with self._lock:
            self._last, self._skipped = self._clock(), 0.0


def dated_ahead(held: Iterable[Span], now: float) -> Stretches:
    """Of the time that a stream holds, what lies far ahead of the clock, so that the stream can go on before it.

    What the stream holds of the clock's time is not among it, nor what follows that closely: it would be written over.
    """
    spans, reached = list(Stretches(held)), now
    if now < UNSET_BEFORE and all(start > now for start, _ in spans):
        return Stretches()
    for place, (start, end) in enumerate(spans):
        if start > reached + JUMP_SECONDS:
            return Stretches(spans[place:])
        reached = max(reached, end)
    return Stretches()
