"""The movements in sightings and activity: what came, went or stirred. Scenery and what is carried make none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from framelore.ingest.background.kinds import KINDS
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Activity, PathPoint, Sighting
from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import Appearance
from framelore.memory.views.excerpt import TRAVEL
from framelore.models.skills import Box

Kind = Literal["person", "vehicle", "animal", "motion", "left", "taken"]
"""`motion` is whatever else moves. The last two are things that were left or taken."""

PARKED_SECONDS = 120.0
"""A vehicle that stands this long has parked, and its next move is news. Less splits a delivery in two."""
LINGER_SECONDS = 120.0
"""What happens this long after a visitor has come, and stayed, is apart from their coming."""
STEP_SECONDS = 1.0
"""A path's last point before a move, or its first at rest, counts for this long."""
ALONE_SHARE = 0.5
"""What has no name is told only if it was alone for this share of its time. Else it is taken for part of a visitor."""


@dataclass(frozen=True)
class Movement:
    """One stretch of one visitor in view."""

    record: Sighting | Activity
    entity: Entity | None
    start: float
    end: float
    from_rest: bool = False
    """It was in view before, and still."""
    parked: bool = False
    cut_off: bool = False
    """Watching stopped while it was in view, so nobody saw it go."""

    @property
    def label(self) -> str:
        """A detector's label, or a broad name. Empty where nobody can vouch for one."""
        label = self.record.label if isinstance(self.record, Sighting) else self.record.name or ""
        return label if kind_of(label) != "motion" else ""

    @property
    def kind(self) -> Kind:
        return kind_of(self.label)

    @property
    def is_gone(self) -> bool:
        record = self.record
        is_there = record.present if isinstance(record, Sighting) else record.ongoing
        return not (self.parked or self.cut_off or is_there)

    @property
    def path(self) -> list[PathPoint]:
        before = [PathPoint(self.start, box) for time, box in self.record.path if time <= self.start][-1:]
        return before + [point for point in self.record.path if self.start < point.time <= self.end]

    def as_sighting(self) -> Sighting:
        """For zones and lines."""
        record, path = self.record, tuple(self.path)
        return Sighting(
            id=record.id, stream=record.stream, start=self.start, end=self.end, label=self.label, score=0, path=path,
            present=not self.is_gone,
        )  # fmt: skip

    def box_at(self, time: float) -> Box | None:
        path = self.path
        return next((box for at, box in reversed(path) if at <= time), path[0].box if path else None)


def kind_of(label: str) -> Kind:
    kind = KINDS.get(label)
    return kind if kind == "person" or kind == "vehicle" or kind == "animal" else "motion"


def is_alive(label: str) -> bool:
    """Such a one is a visitor even while it keeps still."""
    return kind_of(label) in ("person", "animal")


def may_have_parked(sighting: Sighting) -> bool:
    """Only then does `movements` need its path."""
    is_still = sighting.scenery or sighting.stationary
    return not (is_still or is_alive(sighting.label)) and sighting.end - sighting.onset >= PARKED_SECONDS


def movements(cast: Sequence[Appearance], activity: Sequence[Activity]) -> list[Movement]:
    """Of one stream, by start."""
    found = [movement for appearance in cast for movement in _of_sighting(appearance)]
    found += [Movement(one, None, one.start, one.end) for one in activity if one.kind == "moved"]
    named = IntervalSet((one.start, min(one.end, one.start + LINGER_SECONDS)) for one in found if one.label)

    def is_told(one: Movement) -> bool:
        alone = sum(end - start for start, end in named.outside(one.start, one.end))
        return bool(one.label) or alone >= ALONE_SHARE * (one.end - one.start)

    return sorted(filter(is_told, found), key=lambda one: (one.start, one.record.id))


def _of_sighting(appearance: Appearance) -> Iterator[Movement]:
    sighting = appearance.sighting
    # Scenery that went while nobody watched was not seen to move.
    if sighting.scenery or (not sighting.arrived and sighting.onset >= sighting.end):
        return
    whole = Movement(sighting, appearance.entity, sighting.onset, sighting.end, from_rest=not sighting.arrived)
    if may_have_parked(sighting):
        yield from filter(_travels, _between_rests(whole))
    elif is_alive(sighting.label) or not sighting.stationary:
        yield whole


def _between_rests(whole: Movement) -> Iterator[Movement]:
    rest = whole
    for before, after in pairwise([*(point.time for point in whole.path), whole.end]):
        if after - before >= PARKED_SECONDS:
            yield replace(rest, end=before + STEP_SECONDS, parked=True)
            rest = replace(rest, start=after - STEP_SECONDS, from_rest=True)
    yield rest


def _travels(movement: Movement) -> bool:
    """Someone who walks before a parked car moves one edge of its box. So does a car that noses into the picture."""
    spans = [max(edge) - min(edge) for edge in zip(*(box for _, box in movement.path), strict=True)]
    if not spans:
        return False
    pick = min if movement.from_rest else max
    return max(pick(spans[0], spans[2]), pick(spans[1], spans[3])) >= TRAVEL
