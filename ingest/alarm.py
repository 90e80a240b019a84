"""Decides whether the probes of a still scene show something. Grain that an encoder keeps can look like a change."""

import math
from collections.abc import Iterator

FAINT, MAX_FAINT = 0.8, 3.0
"""The stir that counts where two packets show it. False alarms raise it up to the second, which misses more."""
PLAIN = 3.0
"""The stir that counts in one packet alone, as of a thing that is there all at once. False alarms raise it."""
MARGIN = 1.25
"""Over a false alarm's stir."""
SINKING_SECONDS = 1800.0
"""How fast a raised level sinks again."""
EARLY_SECONDS = 1.0
"""A change this long before an alarm, or any after it, bears it out."""
MAX_REST_SECONDS = 60.0
"""After false alarms in a row, all is decoded for longer and longer. This is the most."""


class Alarm:
    """Learns from its false alarms, each of which costs the decoding of one group of pictures."""

    def __init__(self) -> None:
        self._faint, self._plain = _Level(FAINT, MAX_FAINT), _Level(PLAIN, math.inf)
        self._rung: tuple[float, _Level | None, float] | None = None
        self._rest, self._rests_until = 0.0, -math.inf

    def goes_off(self, time: float, stirs: Iterator[float]) -> bool:
        """`stirs` are those of a stretch's packets, the largest first. No more are taken than are needed."""
        first = next(stirs, None)
        if first is None:
            self._rung = time, None, 0
        elif first > self._plain.at(time):
            self._rung = time, self._plain, first
        # One packet may only sharpen the picture. A thing that moves is in its neighbours too.
        elif first > self._faint.at(time) and (both := min(first, next(stirs, first))) > self._faint.at(time):
            self._rung = time, self._faint, both
        return self._rung is not None

    def hold_good(self) -> None:
        """A whole group has passed without an alarm."""
        self._rest = 0

    def is_rested(self, time: float, changed_at: float) -> bool:
        """Ask before probing again, with the time of the last change that whole frames have shown."""
        if self._rung:
            (rung_at, level, stir), self._rung = self._rung, None
            if changed_at < rung_at - EARLY_SECONDS:
                if level:
                    level.lift(time, MARGIN * stir)
                self._rests_until, self._rest = time + self._rest, min(2 * self._rest + 1, MAX_REST_SECONDS)
        return time >= self._rests_until


class _Level:
    def __init__(self, least: float, most: float) -> None:
        self._least, self._most = least, most
        self._lifted, self._lifted_at = least, -math.inf

    def at(self, time: float) -> float:
        return max(self._least, self._lifted * math.exp(min(self._lifted_at - time, 0) / SINKING_SECONDS))

    def lift(self, time: float, to: float) -> None:
        self._lifted, self._lifted_at = min(to, self._most), time
