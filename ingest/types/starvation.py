"""Tells our own CPU starvation from a source's stall: time in which we could not read is not held against it.

A daemon may be starved of CPU, swapped out or suspended, or wait for its disk. The clock goes on, but says nothing of
what a source did meanwhile.
"""

import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

BEAT_SECONDS = 0.1
"""Less sees shorter lapses, and wakes an idle machine more often."""
PUNCTUAL = 1.2
"""Times its interval, within which a beat is on time."""
MAX_READ_LAG = 60.0
"""Seconds. More excuses a source for longer after a long lapse."""
CATCH_UP = 4
"""Seconds of work that a second of waiting makes up for: a reader that waits a fifth of its time is keeping up."""


class RunClock:
    """A clock that stands still while its heartbeat is overdue. Whatever holds up the reading holds that up too."""

    def __init__(self, every: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._most = PUNCTUAL * every
        self._clock = clock
        # One value, so that no thread reads half of it.
        self._last = (0.0, clock())

    def beat(self) -> None:
        self._last = (self.now(), self._clock())

    def now(self) -> float:
        counted, beaten = self._last
        return counted + min(self._clock() - beaten, self._most)

    def missed(self) -> float:
        """A count of the seconds in which it stood still. Only its differences have a meaning."""
        return self._clock() - self.now()


_process = RunClock(BEAT_SECONDS)
_started = threading.Lock()


def process_clock() -> RunClock:
    """It runs while this process gets to run. One thread beats for all sources."""

    def beat() -> None:
        while True:
            _process.beat()
            time.sleep(BEAT_SECONDS)

    if _started.acquire(blocking=False):
        threading.Thread(target=beat, name="run-clock", daemon=True).start()
    return _process


def run_time() -> float:
    """Seconds, like `time.monotonic`, for timing a source's silence."""
    return process_clock().now()


class ReadLag:
    """How far the reading of one connection has lately been behind. What that cost may show only some time after."""

    def __init__(self, run_clock: RunClock, clock: Callable[[], float]) -> None:
        self.seconds = 0.0
        self.listened = 0.0
        """Seconds of waiting for the source, in all."""
        self._behind = 0.0
        self._run_clock = run_clock
        self._clock = clock

    def follow(self, arrivals: Iterator[T]) -> Iterator[T]:
        last = self._clock()
        while True:
            asked, missed = self._clock(), self._run_clock.missed()
            try:
                arrival = next(arrivals)
            except StopIteration:
                return
            finally:
                now = self._clock()
                listened = max(now - asked - (self._run_clock.missed() - missed), 0)
                away, last = max(now - last - listened, 0), now
                self.listened += listened
                self._behind = min(max(self._behind - CATCH_UP * listened, 0) + away, MAX_READ_LAG)
                self.seconds = max(self.seconds - listened, self._behind)
            yield arrival

    def explain(self, hole: float) -> bool:
        """Whether that many seconds may be missing for want of reading. Not all of a lapse shows, so half is enough."""
        return self.seconds >= min(hole, MAX_READ_LAG) / 2
