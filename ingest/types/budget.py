"""A token bucket of model calls that refills with media time, so that a replay does the same work on any machine."""

from math import inf


class CallBudget:
    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst = burst
        self._left = burst
        self._time = inf

    def left(self, time: float) -> float:
        return min(self._burst, self._left + max(time - self._time, 0) * self._per_second)

    def spend(self, time: float, calls: float = 1) -> None:
        self._left, self._time = self.left(time) - calls, time
