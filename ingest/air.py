"""A broadcast comes in bursts and behind the clock. It keeps the time at which it went on air, and is let in evenly."""

import math
import threading
import time
from collections.abc import Sequence

from framelore.ingest.anchor import TICK, Anchor, Placed, Stamp
from framelore.ingest.clock import JUMP_SECONDS
from framelore.ingest.connection import Outage

CATCH_UP_SPEED = 1.25
"""How fast what waits is let in. More is back at the live edge sooner, and asks more of the models."""
PACE_SLACK = 0.5
"""Seconds that may be made up at once after a wait."""


class AirTime(Anchor):
    """While `on_air`, the source's stamps are UTC already, and their arrival means nothing."""

    def __init__(self, not_before: float) -> None:
        super().__init__(not_before)
        self.has_past = not_before > 0
        """The stream held something before this source was opened."""
        self.on_air = False
        self.burst_end: Stamp | None = None
        """Where the next connection's opening burst ends, and when. What lies before it is dated back."""
        self._began: float | None = None
        self._decoded: dict[int, float] = {}

    def now(self, clock: float) -> float:
        # What goes on air during an outage may still be in the playlist afterwards.
        return self.newest if self.on_air and self._began else super().now(clock)

    def connect(self, first: Sequence[Stamp]) -> float:
        if not self.on_air:
            known, self.burst_end = self.burst_end, None
            return super().connect([*first, known] if known else first)
        self._check_clock(first[0])
        earliest = min(stamp.decoded or 0 for stamp in first)
        self.newest = self._began = max(self.newest, earliest - TICK)
        self._decoded = {}
        return self._began

    def place(self, stamp: Stamp) -> Placed:
        if not (self.on_air and self._began):
            return super().place(stamp)
        self._check_clock(stamp)
        decoded = max(stamp.decoded or 0, self._decoded.get(stamp.track, self._began) + TICK)
        shown = max(stamp.shown or 0, decoded)
        self._decoded[stamp.track] = decoded
        self.newest = max(self.newest, shown)
        return Placed(shown, decoded)

    def _check_clock(self, stamp: Stamp) -> None:
        """A playlist is dated by the machine's clock, and arrivals follow a jump of that a moment later."""
        if (stamp.decoded or 0) > max(stamp.arrival, self.newest) + JUMP_SECONDS:
            raise Outage("the machine's clock has jumped.")


class Pacer:
    MAX_STEP = 1.0
    """Seconds. A longer step is a hole, which is not waited out."""

    def __init__(self, stop: threading.Event, speed: float = 1.0, max_step: float = MAX_STEP) -> None:
        self._stop = stop
        self._speed = speed
        self._max_step = max_step
        self._position: float | None = None
        self._due = -math.inf

    def wait(self, position: float) -> bool:
        """Until that moment of the media is due. Returns whether to go on."""
        now = time.monotonic()
        if self._position is None:
            self._position, self._due = position, now
        # Tracks interleave, so only a long step back is a new beginning.
        if position > self._position or position < self._position - 2 * self.MAX_STEP:
            step = min(max(position - self._position, 0), self._max_step)
            self._position, self._due = position, max(self._due + step / self._speed, now - PACE_SLACK)
        return not self._stop.wait(self._due - now)
