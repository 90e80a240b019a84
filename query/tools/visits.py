"""A visit: a sighting, or its part in a zone, with its events and its evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.types.records import Entity
from framelore.query.tools.activity import UNNAMED, Untracked
from framelore.query.tools.colours import known_crops
from framelore.query.tools.geometry import peak
from framelore.query.types.context import Citation, Scope
from framelore.query.types.query import EventKind
from framelore.query.types.references import FrameRef

MAX_CITED = 12
ALREADY_THERE_SECONDS = 1.0
"""What is seen this soon after watching began did not arrive: it was there."""
STOOD_SECONDS = 5.0
"""A path has a point wherever the object moved, so this long without one is a stop."""


@dataclass(frozen=True)
class Visit:
    """A sighting, or the part of it spent in the zone or at the place asked about."""

    sighting: Sighting
    entity: Entity | None
    start: float
    end: float

    @property
    def stream(self) -> str:
        return self.sighting.stream

    @property
    def individual(self) -> str:
        return self.entity.id if self.entity else self.sighting.id

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def ongoing(self) -> bool:
        return self.sighting.present and self.end >= self.sighting.end

    @property
    def arrived(self) -> bool:
        return self.sighting.arrives_at(self.start)

    @property
    def names(self) -> tuple[str, ...]:
        """The taught one first."""
        return tuple(filter(None, (self.entity.taught_name, self.entity.name))) if self.entity else ()

    @property
    def name(self) -> str:
        return next(iter(self.names), self.sighting.label)

    @property
    def is_fixture(self) -> bool:
        return self.sighting.stationary or self.sighting.scenery

    @property
    def activity(self) -> Activity | None:
        return self.sighting.activity if isinstance(self.sighting, Untracked) else None


def to_visit(sighting: Sighting, entity: Entity | None = None) -> Visit:
    return Visit(sighting, entity, sighting.start, sighting.end)


def count_individuals(visits: Iterable[Visit]) -> int:
    return len({visit.individual for visit in visits})


def seconds_in_view(scope: Scope, visits: Iterable[Visit]) -> float:
    """Within the window. Time that several share counts once."""
    return IntervalSet((max(v.start, scope.window.since), min(v.end, scope.window.until)) for v in visits).seconds


def from_onset(visit: Visit) -> Visit:
    return visit if visit.sighting.onset <= visit.start else replace(visit, start=visit.sighting.onset)


def in_window(scope: Scope, visits: Iterable[Visit]) -> list[Visit]:
    since, until = scope.window.since, scope.window.until
    return sorted((v for v in visits if v.end >= since and v.start <= min(v.end, until)), key=lambda v: v.start)


async def with_event(scope: Scope, visits: list[Visit], event: EventKind, one_only: bool = False) -> list[Visit]:
    window = scope.window
    match event:
        case "arrive":
            began = {stream: extent.start + ALREADY_THERE_SECONDS for stream, extent in scope.extents.items()}
            inside = [visit for visit in visits if visit.start >= window.since and visit.arrived]
            return [v for v in inside if v.start > began[v.stream]] or await _under_way(scope, inside)
        case "leave":
            return [visit for visit in visits if not visit.ongoing and visit.end <= window.until]
        case "return":
            firsts: dict[str, Visit] = {}
            again = [
                v for v in visits if firsts.setdefault("" if one_only else v.individual, v).sighting.id != v.sighting.id
            ]
            return [visit for visit in again if visit.arrived]
        case "move":
            return in_window(scope, (from_onset(visit) for visit in visits if not visit.is_fixture))
        case "stop":
            return [visit for visit in visits if visit.sighting.stationary or stops_of(visit)]
    return visits


def stood_at_first(sighting: Sighting) -> bool:
    """It was first seen at rest, as a parked car that later drives off."""
    return (sighting.path[1].time if sighting.path[1:] else sighting.end) - sighting.start >= STOOD_SECONDS


async def _under_way(scope: Scope, visits: list[Visit]) -> list[Visit]:
    """Of those in view from the start, the ones that were on their way in."""
    visits = [visit for visit in visits if not visit.sighting.stationary]
    whole = await scope.store.get(Sighting, [v.sighting.id for v in visits if not v.activity])
    stood = {sighting.id for sighting in whole if stood_at_first(sighting)}
    return [visit for visit in visits if visit.sighting.id not in stood]


def stops_of(visit: Visit) -> list[TimeRange]:
    times = [*(point.time for point in visit.sighting.path), visit.sighting.end]
    own = ((max(earlier, visit.start), min(later, visit.end)) for earlier, later in pairwise(times))
    return [(start, end) for start, end in own if end - start >= STOOD_SECONDS]


def in_zone(scope: Scope, visits: list[Visit], zone: str) -> list[Visit]:
    polygons = {stream: scope.settings.stream(stream).zones.get(zone) for stream in scope.window.streams}
    return [
        replace(visit, start=start, end=end)
        for visit in visits
        if (polygon := polygons[visit.stream])
        for start, end in zone_stays(visit.sighting, polygon)
    ]


def busiest(visits: Sequence[Visit]) -> tuple[int, TimeRange, str]:
    """The most in view at once, when, and on which stream."""
    streams = dict.fromkeys(visit.stream for visit in visits)
    peaks = [(*peak([(v.start, v.end) for v in visits if v.stream == stream]), stream) for stream in streams]
    return max(peaks, key=lambda one: one[0])


async def cite(
    scope: Scope, visits: Sequence[Visit], moment: float | None = None, most: int = MAX_CITED
) -> tuple[Citation, ...]:
    """With a `moment`, the evidence starts then, and its frame is the whole picture of that time."""
    visits = visits[:most]
    crops = await known_crops(scope, [visit.sighting for visit in visits])
    footage, citations = scope.resources.footage, []
    for visit in visits:
        start = max(visit.start, scope.window.since) if moment is None else min(moment, visit.end)
        if activity := visit.activity:
            citations.append(cite_activity(activity, start, max(start, visit.end)))
            continue
        own = crops[visit.sighting.id]
        shown = start if moment is not None else (visit.start + visit.end) / 2
        crop = min(own, key=lambda crop: abs(crop.start - shown), default=None)
        picture = crop.picture if crop else None
        if footage.shows(visit.stream, shown):
            # At its very start a thing is hardly in the picture, so the frame is of a time when it was seen well.
            picture = FrameRef.at(visit.stream, crop.start if crop and moment is None else shown).id
        who = visit.sighting.id, visit.individual, visit.sighting.label
        citations.append(Citation(visit.stream, start, max(start, visit.end), "sighting", visit.name, picture, *who))
    return tuple(citations)


def cite_activity(activity: Activity, start: float, end: float) -> Citation:
    who = activity.id, activity.id, activity.name or UNNAMED
    return Citation(activity.stream, start, end, "activity", activity.text, activity.picture, *who)
