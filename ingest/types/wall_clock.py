"""Jumps of the wall clock: a clock that runs on through one, and the correction of the times that it spoiled."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from framelore.config.retention import DAY_SECONDS
from framelore.ingest.types.intervals import IntervalSet, TimeRange

JUMP_SECONDS = 300.0
"""A longer step of the clock is a jump. Less takes a stalled process for one, and more is worked off for longer."""
OVERHANG_SECONDS = 60.0
"""How far a stored time may lie beyond what its stream holds, as the end of an alert's pin does."""
APART_SECONDS = 1.0
"""Between what was stored before a jump and what is moved back, so that the two are not taken for one interval."""


class SteadyClock:
    """Runs on through a jump as if there had been none, until told to follow it. Read it often, from any thread."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._last = self.since = clock()
        """When it began, or last followed a jump."""
        self._skipped = 0.0

    def __call__(self) -> float:
        with self._lock:
            now = self._clock()
            if abs(now - self._last) > JUMP_SECONDS:
                self._skipped += now - self._last
            self._last = now
            return now - self._skipped

    def has_jumped(self) -> bool:
        self()
        return self._skipped != 0

    def follow(self) -> float:
        """Returns the seconds by which it jumps."""
        self()
        with self._lock:
            step, self._skipped, self.since = self._skipped, 0.0, self._last
        return step


@dataclass(frozen=True)
class Correction:
    """Gives the true time for one that a wrong clock gave. It leaves a true one as it is, so it can be done again."""

    after: float
    """Later times are wrong."""
    seconds: float
    earliest: float
    """Where the clock left the true time. All that it skipped comes to this instant."""

    def __call__(self, time: float) -> float:
        return time if time <= self.after else max(self.earliest, time + self.seconds)

    def spans(self, spans: Iterable[TimeRange]) -> IntervalSet:
        return IntervalSet((self(start), max(self(start), self(end))) for start, end in spans)


def correction(held: IntervalSet, now: float, step: float | None = None, since: float = inf) -> Correction | None:
    """For the time that live streams hold, if the clock has come back from a jump ahead.

    `step` is the jump back, if it was seen, and `since` the time at which the clock before it began. A clock may as
    well be wrong now, as after a start with no battery. Then nothing is held of before it, or no hole fits the rest.
    """
    spans, reached = list(held), now
    ahead = 0
    while ahead < len(spans) and spans[ahead][0] <= reached + JUMP_SECONDS:
        reached, ahead = max(reached, spans[ahead][1]), ahead + 1
    if ahead in (0, len(spans)):
        return None
    left, first, last = spans[ahead - 1][1], spans[ahead][0], spans[-1][1]
    seconds = round(max(-inf if step is None else step, left + APART_SECONDS - first), 3)
    after = max(reached, last + seconds) + OVERHANG_SECONDS
    was_seen = step is not None and left <= since <= first + JUMP_SECONDS
    is_plain = first - now > max(DAY_SECONDS, now - left)
    fits = last + seconds <= reached + JUMP_SECONDS and after < first
    return Correction(after, seconds, left) if fits and (was_seen or is_plain) else None
