"""The one place where a live source's PTS and DTS become UTC, across jumps and clock drift. It never runs backward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

TICK = 0.001
"""Seconds: the least step between two packets of a track."""
LAST_PACKET = 0.25
"""Seconds left free after a connection, for the sound in its last packet."""
JUMP_BACK = 0.5
"""Seconds back that make a jump. A smaller step is held still until the stamps catch up."""
JUMP_AHEAD = 2.0
"""Seconds by which stamps may outrun the clock between two packets. Less mistakes bursts for jumps."""
MAX_BUFFERED = 10.0
"""Seconds that a packet can have waited while the connection was being opened."""
MAX_REORDER = 1.0
"""Seconds by which a packet is taken to be decoded before it is shown, where it doesn't say."""
DRIFT_WINDOW = 10.0
"""Seconds over which the least lag is taken. Shorter mistakes a slow network for a slow camera."""
DRIFT_ALLOWED = 0.5
"""Seconds of lag, either way, that are left alone. Less pulls picture and sound apart."""
DRIFT_CORRECTED_IN = 100.0
"""Seconds over which a lag is worked off. Shorter cuts more out of the sound."""
MAX_SLEW = 0.05
"""Seconds a second."""
MAX_LAG = 5.0
"""Seconds of lag, over a whole window, that are corrected in one step forward."""
MAX_LEAD = 2.0
"""Seconds by which a punctual source may be ahead of the clock. Less squeezes what a slow start had held back."""
STUCK_SECONDS = 0.5
"""For how long packets may share one stamp. After that it is taken for none."""


class Stamp(NamedTuple):
    """A packet's PTS (`shown`) and DTS (`decoded`), in its source's seconds, and when it arrived, in UTC."""

    track: int
    shown: float | None
    decoded: float | None
    arrival: float


class Placed(NamedTuple):
    shown: float
    decoded: float


@dataclass
class _Track:
    offset: float
    decoded: float
    arrival: float
    window_start: float
    least_lag: float = math.inf
    slew: float = 0
    stamp: float | None = None
    stamp_since: float = 0


class SourceClock:
    """Lives as long as its stream does, over all connections."""

    def __init__(self, not_before: float, punctual: bool = False) -> None:
        """A `punctual` source sends each moment as it happens, never in bursts, so the clock bounds its stamps."""
        self.newest = not_before
        """The latest time given out."""
        self._start = not_before
        self._tracks: dict[int, _Track] = {}
        self._punctual = punctual
        self._clock = -math.inf
        self._ahead = 0.0
        """Seconds by which we ourselves are ahead of the clock, to keep time from running backward."""

    def now(self, clock: float) -> float:
        self.newest = max(self.newest, clock)
        return self.newest

    def connect(self, first: Sequence[Stamp]) -> float:
        """Anchor a new connection by its first packets, which are then placed like any other. Returns its start.

        They may have waited while it was opened, so the one that waited least is taken to be on time.
        """
        offsets: dict[int, float] = {}
        starts: dict[int, float] = {}
        for stamp in first:
            if times := [time for time in (stamp.shown, stamp.decoded) if time is not None]:
                start = starts.setdefault(stamp.track, min(times))
                # What lies further ahead has not waited: it has jumped.
                latest = max(times) if max(times) - start < MAX_BUFFERED else start
                offsets[stamp.track] = min(offsets.get(stamp.track, math.inf), stamp.arrival - latest)
        shared = min(offsets.values(), default=0)
        offsets = {track: shared if offset - shared < JUMP_AHEAD else offset for track, offset in offsets.items()}
        # Packets with no stamp, which RTSP begins with, need room before the first that has one.
        room = TICK * (1 + sum(stamp.decoded is None for stamp in first))
        earliest = min((starts[track] + offsets[track] for track in starts), default=first[0].arrival) - room
        self._start = self.now(max(earliest, self.newest + (LAST_PACKET if self._tracks else 0)))
        arrival = self._clock = first[0].arrival
        self._ahead = self._start - earliest
        self._tracks = {
            track: _Track(offset + self._start - earliest, self._start, arrival, arrival)
            for track, offset in offsets.items()
        }
        return self._start

    def place(self, stamp: Stamp) -> Placed:
        """Within a track `decoded` only rises, and `shown` is never before it."""
        track = self._tracks.get(stamp.track) or self._join(stamp)
        waited = max(stamp.arrival - track.arrival, 0)
        lead = stamp.shown if stamp.decoded is None else stamp.decoded
        if lead != track.stamp:
            track.stamp, track.stamp_since = lead, stamp.arrival
        arrival = stamp.arrival
        if lead is None or stamp.arrival - track.stamp_since > STUCK_SECONDS:
            shown = decoded = track.decoded + max(waited, TICK)
            # The ticks of packets that came together are paid back, or they would add up over days.
            arrival = min(max(arrival, track.arrival + TICK), arrival + MAX_REORDER)
        else:
            track.offset += track.slew * waited
            step = lead + track.offset - track.decoded
            leapt = step > waited + JUMP_AHEAD and lead + track.offset > self._due(stamp) + JUMP_AHEAD
            # Some cameras stop a track's clock while they send nothing on it.
            rested = self._punctual and min(waited, self.newest - track.decoded) - step > JUMP_AHEAD
            if step < -JUMP_BACK or leapt or rested:
                self._correct_jump(track, lead, self._due(stamp))
            if self._punctual:
                track.offset = min(track.offset, self._latest_possible(stamp.arrival) - lead)
            decoded = max(lead + track.offset - (MAX_REORDER if stamp.decoded is None else 0), track.decoded + TICK)
            shown = (lead if stamp.shown is None else stamp.shown) + track.offset
            shown = shown if decoded <= shown < decoded + MAX_BUFFERED else decoded
            self._correct_drift(track, stamp.arrival - shown, stamp.arrival)
        track.decoded, track.arrival = decoded, arrival
        self.newest = max(self.newest, shown)
        return Placed(shown, decoded)

    def _due(self, stamp: Stamp) -> float:
        return max(stamp.arrival, self.newest + TICK)

    def _latest_possible(self, arrival: float) -> float:
        """Stamps that run too fast are held to this, and so follow the clock."""
        passed, self._clock = arrival - self._clock, arrival
        self._ahead = self._ahead - passed if passed < 0 else max(self._ahead - MAX_SLEW * passed, 0)
        return arrival + self._ahead + MAX_LEAD

    def _join(self, stamp: Stamp) -> _Track:
        """A track that begins late is on the others' clock, unless its stamps then show a jump."""
        offset = next((track.offset for track in self._tracks.values()), 0)
        self._tracks[stamp.track] = _Track(offset, max(self._start, self.newest - MAX_REORDER), *[stamp.arrival] * 2)
        return self._tracks[stamp.track]

    def _correct_jump(self, track: _Track, lead: float, due: float) -> None:
        # When a camera's clock jumps, all its tracks do. Sharing one offset keeps them in step.
        fitting = (
            other.offset
            for other in self._tracks.values()
            if other is not track
            and track.decoded < lead + other.offset
            and abs(lead + other.offset - due) < MAX_REORDER
        )
        track.offset = next(fitting, due - lead)

    def _correct_drift(self, track: _Track, lag: float, arrival: float) -> None:
        """No camera's second is quite a second."""
        track.least_lag = min(track.least_lag, lag)
        if abs(arrival - track.window_start) < DRIFT_WINDOW:
            return
        lag, track.least_lag, track.window_start = track.least_lag, math.inf, arrival
        if lag > MAX_LAG:
            track.offset += lag
            lag = 0
        track.slew = math.copysign(min(max(abs(lag) - DRIFT_ALLOWED, 0) / DRIFT_CORRECTED_IN, MAX_SLEW), lag)
