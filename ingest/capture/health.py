"""What can be wrong with one sense while its connection stays open, and when a new connection is worth its cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from framelore.ingest.types.media import Sense

MAX_DOUBLINGS = 6
RECOVERED_SECONDS = 300.0
"""With no fault for this long, a sense's next fault is handled as promptly as its first."""
RATE_WINDOW_SECONDS = 4.0
"""Seconds over which sound is counted. Two in a row must agree. Less mistakes jitter for a wrong rate."""
WRONG_RATE_FACTOR = 1.35
"""Times too fast or too slow. Common sample rates differ by 1.38 or more, but for 44.1 and 48 kHz."""
DISCONTINUITY_SECONDS = 2.0
"""Seconds that pass, or that timestamps jump, between two packets, after which the count starts again."""


@dataclass(frozen=True)
class SenseFault:
    sense: Sense
    grace_seconds: float
    """Seconds for which it is tolerated before the first new connection, which interrupts the other sense too."""
    reason: str


NO_PICTURE = SenseFault("sight", 8, "the picture stopped while the sound went on. Check the camera.")
NO_KEY_FRAME = SenseFault("sight", 30, "no key frame came. Set the camera's key frame interval to a few seconds.")
BAD_PICTURE = SenseFault("sight", 6, "the picture can no longer be decoded. Its codec or size may have changed.")
FROZEN = SenseFault("sight", 2, "the picture is frozen. Restart the camera if this goes on.")
NO_SOUND = SenseFault("hearing", 30, "the sound stopped while the picture went on. Check the camera.")
BAD_SOUND = SenseFault("hearing", 6, "the sound can no longer be decoded. Its codec may have changed.")
WRONG_RATE = SenseFault("hearing", 1, "the sound does not come at its stated sample rate. Try another sound codec.")


class ReconnectDelay:
    """Doubles with each new connection that a sense has cost, since a camera may be that way on purpose."""

    def __init__(self) -> None:
        self._doublings: dict[Sense, int] = {}
        self._last_fault: dict[Sense, float] = {}

    def is_due(self, fault: SenseFault, seconds: float, now: float) -> bool:
        """Whether to connect again, for a fault that has lasted that long."""
        sense = fault.sense
        recovered = now - self._last_fault.get(sense, -math.inf) > RECOVERED_SECONDS
        doublings = 0 if recovered else self._doublings[sense]
        due = seconds >= fault.grace_seconds * (1 << doublings)
        self._doublings[sense], self._last_fault[sense] = min(doublings + due, MAX_DOUBLINGS), now
        return due


class SampleRateCheck:
    """Notices sound that is not at the rate which its camera stated. RTP has no way to tell of a change.

    It must be off both by the clock and by the video timestamps. A slow network or a busy machine upsets only the
    first, and a picture with wrong timestamps only the second.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self.wrong = False
        self._clock = clock
        self._picture: float | None = None
        self._start = self._last = (-math.inf, -math.inf)
        self._seconds = 0.0
        self._verdict = 0

    def see(self, stamp: float | None) -> None:
        """A picture packet's time, as its camera gave it."""
        self._picture = stamp

    def hear(self, seconds: float, after_gap: bool) -> None:
        if self._picture is None:
            return
        now = self._clock(), self._picture
        if after_gap or any(
            abs(time - last) > DISCONTINUITY_SECONDS for time, last in zip(now, self._last, strict=True)
        ):
            self._start, self._seconds, self._verdict = now, 0, 0
        self._last = now
        self._seconds += seconds
        elapsed = [time - start for time, start in zip(now, self._start, strict=True)]
        if min(elapsed) >= RATE_WINDOW_SECONDS:
            verdict = (self._seconds > max(elapsed) * WRONG_RATE_FACTOR) - (
                self._seconds < min(elapsed) / WRONG_RATE_FACTOR
            )
            self.wrong = verdict != 0 and (self.wrong or verdict == self._verdict)
            self._start, self._seconds, self._verdict = now, 0, verdict
