"""Single looks at a zone become steady states, and those become the stored intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

from framelore.ingest.types.observations import record_id
from framelore.memory.states.history import UNKNOWN, ZoneState
from framelore.models.skills import Image

LOOK_SECONDS = 1.0
"""Between two looks at a zone."""
STEADY_LOOKS = 3
"""So many looks in a row must agree on a new state. Fewer lets a passer-by flip it, and more misses short intervals."""
HIDDEN_SECONDS = 6.0
"""A state that no look has borne out for this long becomes unknown. Until then, something is taken to be passing."""
TOUCHING_SECONDS = 1.5 * LOOK_SECONDS
"""Looks, or intervals, that are further apart have a hole between them."""


@dataclass(frozen=True)
class SteadyState:
    state: str
    start: float
    end: float
    known_at: float
    image: Image | None = field(default=None, compare=False)
    """The frame at its start. None where it only carries on an interval that was given before."""


class StateSmoother:
    """Takes one zone's looks in order."""

    def __init__(self) -> None:
        self._state: str | None = None
        self._time = self._borne_out = -inf
        self._doubted: float | None = None
        """The first look since the state was last borne out."""
        self._rival: SteadyState | None = None
        self._rival_looks = 0

    def look(self, time: float, state: str, image: Image | None = None) -> list[SteadyState]:
        """What this look settles. A later interval outranks an earlier one."""
        if time - self._time > TOUCHING_SECONDS:
            self._state, self._doubted, self._rival, self._borne_out = None, None, None, time
        self._time = time
        if state == self._state:
            self._rival = None
            return self._enter(SteadyState(state, self._borne_out, time, time))
        self._doubted = time if self._doubted is None else self._doubted
        if not self._rival or self._rival.state != state:
            self._rival, self._rival_looks = SteadyState(state, time, time, time, image), 0
        self._rival_looks += 1
        if state != UNKNOWN and self._rival_looks >= STEADY_LOOKS:
            return self._enter(replace(self._rival, end=time, known_at=time))
        if time - self._borne_out >= HIDDEN_SECONDS:
            return self._enter(SteadyState(UNKNOWN, self._doubted, time, time))
        return []

    def _enter(self, interval: SteadyState) -> list[SteadyState]:
        intervals = [interval]
        if self._state and self._borne_out < interval.start:
            intervals.insert(0, SteadyState(self._state, self._borne_out, interval.start, interval.known_at))
        self._state, self._borne_out, self._doubted = interval.state, interval.end, None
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
