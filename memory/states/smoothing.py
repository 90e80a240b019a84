"""Debounces a zone's classified samples into steady states, and those into the stored intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

from framelore.ingest.types.observations import record_id
from framelore.memory.states.history import UNKNOWN, ZoneState
from framelore.models.skills import Image

SAMPLE_SECONDS = 1.0
"""Between two samples of a zone."""
DEBOUNCE_SAMPLES = 3
"""So many samples must agree on a new state. Fewer lets a passer-by flip it, and more misses short intervals."""
HIDDEN_SECONDS = 6.0
"""A state that no sample has confirmed for this long becomes unknown. Until then, something is taken to be passing."""
TOUCHING_SECONDS = 1.5 * SAMPLE_SECONDS
"""Samples, or intervals, that are further apart have a hole between them."""


@dataclass(frozen=True)
class SteadyState:
    state: str
    start: float
    end: float
    known_at: float
    image: Image | None = field(default=None, compare=False)
    """The frame at its start. None where it only carries on an interval that was given before."""


class StateSmoother:
    """Takes one zone's samples in order."""

    def __init__(self) -> None:
        self._state: str | None = None
        self._time = self._confirmed_at = -inf
        self._unconfirmed_since: float | None = None
        """The first sample since the state was last confirmed."""
        self._candidate: SteadyState | None = None
        self._candidate_samples = 0

    def look(self, time: float, state: str, image: Image | None = None) -> list[SteadyState]:
        """What this sample settles. A later interval outranks an earlier one."""
        if time - self._time > TOUCHING_SECONDS:
            self._state, self._unconfirmed_since, self._candidate, self._confirmed_at = None, None, None, time
        self._time = time
        if state == self._state:
            self._candidate = None
            return self._enter(SteadyState(state, self._confirmed_at, time, time))
        self._unconfirmed_since = time if self._unconfirmed_since is None else self._unconfirmed_since
        if not self._candidate or self._candidate.state != state:
            self._candidate, self._candidate_samples = SteadyState(state, time, time, time, image), 0
        self._candidate_samples += 1
        if state != UNKNOWN and self._candidate_samples >= DEBOUNCE_SAMPLES:
            return self._enter(replace(self._candidate, end=time, known_at=time))
        if time - self._confirmed_at >= HIDDEN_SECONDS:
            return self._enter(SteadyState(UNKNOWN, self._unconfirmed_since, time, time))
        return []

    def _enter(self, interval: SteadyState) -> list[SteadyState]:
        intervals = [interval]
        if self._state and self._confirmed_at < interval.start:
            intervals.insert(0, SteadyState(self._state, self._confirmed_at, interval.start, interval.known_at))
        self._state, self._confirmed_at, self._unconfirmed_since = interval.state, interval.end, None
        return intervals


def splice(stored: Sequence[ZoneState], new: ZoneState) -> list[ZoneState]:
    """One zone's intervals, with this one in place of what it overlaps, and joined to neighbours of its state."""
    kept, joined = [], new
    for old in stored:
        if old.state == new.state and max(old.start - new.end, new.start - old.end) <= 0:
            first = old if old.start < joined.start or (old.start == joined.start and old.picture) else joined
            joined = replace(first, end=max(old.end, joined.end))
        elif old.end <= new.start or old.start >= new.end:
            kept.append(old)
        else:
            if old.start < new.start:
                kept.append(replace(old, end=new.start))
            if old.end > new.end:
                rest = interval_id(old.stream, old.zone, new.end)
                kept.append(replace(old, id=rest, start=new.end, known_at=max(old.known_at, new.end), picture=None))
    return sorted([*kept, joined], key=lambda held: held.start)


def interval_id(stream: str, zone: str, start: float) -> str:
    return record_id(ZoneState, stream, start, zone)
