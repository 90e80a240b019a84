"""Which HLS segments are taken, and their UTC times across discontinuities and reconnections. It does no I/O."""

import math
from collections import deque
from dataclasses import dataclass

from framelore.ingest.sources.hls.playlist import CLOCK_RESET, SAME_MOMENT, HlsSegment, Listing

MAX_EARLY = 2.0
"""Seconds by which a playlist's dates may be ahead of our clock, and still be believed."""
MAX_BACKFILL = 60.0
"""Seconds of what was missed that are fetched after an outage. More leaves the stream behind for longer."""
STEP = 1.0
"""Seconds by which stamps may part from the air time before they are tied to it afresh. Less mistakes jitter."""
DRIFT_ALLOWED = 0.1
MAX_SLEW = 0.002
"""Seconds a second by which drift is worked off. More is heard in the sound."""


@dataclass(frozen=True)
class Slot:
    segment: HlsSegment
    aired: float
    doubt: float = 0
    """Seconds by which `aired` may be late, where it is reckoned from the playlist's end."""
    suspect: bool = False
    """The playlist went back before it, so its content may be old."""


class PlaylistCursor:
    """Follows one playlist, for one connection."""

    def __init__(self, last: HlsSegment | None, floor: float, max_age: float, from_start: bool = False) -> None:
        """It goes on after `last`. Without one, it takes nothing that aired before `floor`."""
        self.last = last
        self._floor = floor
        self._max_age = max_age
        self._from_start = from_start
        self._begun = last is not None

    def advance(self, listing: Listing, now: float) -> list[Slot]:
        if not listing.segments:
            return []
        slots = self._slots(listing, now)
        first_look = self.last is None
        news = listing.after(self.last) if self.last else listing.segments
        if news is None:
            slots = [Slot(slots[-1].segment, slots[-1].aired, slots[-1].doubt, suspect=True)]
        else:
            numbers = {segment.number for segment in news}
            slots = [slot for slot in slots if slot.segment.number in numbers]
        if not slots:
            return []
        self.last, newest = slots[-1].segment, slots[-1]
        if self._from_start:
            return [Slot(slot.segment, now + slot.aired - slots[0].aired, listing.target) for slot in slots]
        if first_look:
            # Without dates, only a segment that appears from now on is sure not to have been stored.
            slots = [] if self._floor and newest.doubt else [newest]
        if not self._begun:
            slots = [slot for slot in slots if slot.aired >= self._floor - SAME_MOMENT]
            self._floor = min(self._floor, now)
            self._begun = bool(slots)
        return [slot for slot in slots if slot.aired >= newest.aired - MAX_BACKFILL]

    def _slots(self, listing: Listing, now: float) -> list[Slot]:
        earliest = max(self._floor - CLOCK_RESET, now - self._max_age)
        if listing.edge is not None and earliest < listing.edge < now + MAX_EARLY and not self._from_start:
            return [Slot(segment, segment.date or 0) for segment in listing.segments]
        slots = []
        for segment in reversed(listing.segments):
            now -= segment.duration
            slots.append(Slot(segment, now, listing.target))
        return slots[::-1]


@dataclass
class _Run:
    """An interval whose stamps go on without a break."""

    offset: float


class Timeline:
    """Ties stamps to UTC. Picture and sound from two playlists share an offset, which keeps them in step."""

    def __init__(self) -> None:
        self._runs: deque[_Run] = deque(maxlen=3)
        self._ends: dict[int, float] = {}
        self._floor = 0.0

    def begin(self, floor: float) -> None:
        """A new connection, in which nothing may lie before `floor`."""
        self._runs.clear()
        self._ends.clear()
        self._floor = floor

    def place(self, rendition: int, slot: Slot, start: float, missed: float = 0) -> float:
        """The offset for a segment whose stamps begin at `start`, and that follows `missed` seconds of lost ones."""
        follows = self._ends[rendition] + missed if rendition in self._ends else -math.inf
        slack = STEP + 2 * slot.doubt
        steps = slot.aired > follows + slack
        due, tolerance = (max(slot.aired, self._floor), slack) if steps else (follows, STEP)
        if rendition not in self._ends:
            tolerance = max(tolerance, slot.segment.duration + STEP)
        run = next((run for run in reversed(self._runs) if abs(start + run.offset - due) <= tolerance), None)
        if run is None:
            self._runs.append(run := _Run(due - start))
        elif rendition == 0 and abs(drift := start + run.offset - slot.aired) > DRIFT_ALLOWED:
            run.offset -= math.copysign(MAX_SLEW * slot.segment.duration, drift)
        self._ends[rendition] = start + run.offset + slot.segment.duration
        return run.offset
