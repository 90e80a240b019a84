"""The sightings that a subject means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from math import inf

from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import light_appearances
from framelore.query.grammar.lexicon import moving_labels
from framelore.query.tools.activity import Untracked, is_subject, read_untracked
from framelore.query.tools.colours import (
    colours_of,
    has_colour,
    is_place_in_view,
    keep_by_kind,
    keep_by_traits,
    known_crops,
)
from framelore.query.tools.coverage import CannotTell, attended
from framelore.query.tools.geometry import TimePair, goes_so, peak, stays_near
from framelore.query.types.context import Citation, QueryContext, Scope
from framelore.query.types.plan import EventKind, Plan, Subject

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
        return is_fixture(self.sighting)

    @property
    def activity(self) -> Activity | None:
        return self.sighting.activity if isinstance(self.sighting, Untracked) else None


def to_visit(sighting: Sighting, entity: Entity | None = None) -> Visit:
    return Visit(sighting, entity, sighting.start, sighting.end)


async def find_visits(context: QueryContext, subject: Subject) -> list[Visit]:
    """By start. The subject's ordinal is not applied."""
    await attended(context, "sight")
    labels = set(subject.labels) - set(context.plan.ignore)
    kinds, paths = {*labels, *subject.place_labels}, _needs_paths(context.plan, subject)
    seen = await light_appearances(context.resources.store, context.window, kinds, paths)
    everything = [to_visit(one.sighting, one.entity) for one in seen if not one.sighting.in_doubt]
    visits = [visit for visit in everything if visit.sighting.label in labels]
    if not subject.noun:
        visits = [visit for visit in visits if not is_fixture(visit.sighting) or visit.sighting.label == "person"]
    if not subject.noun or len(subject.labels) > 1:
        moved = await read_untracked(context.resources.store, context.window, paths)
        visits += [to_visit(one) for one in moved if is_subject(one.activity, subject, context.plan.ignore)]
    if subject.name:
        visits = _named(visits, subject.name)
    if subject.zone:
        visits = in_zone(context, visits, subject.zone)
    if subject.came_from or subject.went_to:
        visits = [visit for visit in visits if goes_so(visit.sighting, subject)]
    if subject.place and visits:
        visits = await _at_place(context, visits, subject, everything)
    if subject.attributes:
        colours = await colours_of(context, [visit.sighting for visit in visits], subject.part)
        visits = [visit for visit, own in zip(visits, colours, strict=True) if has_colour(own, subject.attributes)]
    for narrows, keep in ((subject.narrower, keep_by_kind), (subject.traits, keep_by_traits)):
        if narrows and visits:
            kept = await keep(context, [visit.sighting for visit in visits], subject)
            visits = [visit for visit in visits if visit.sighting.id in kept]
    if not subject.noun:
        # What stands still is not "something", but a room with a sleeper in it is not empty.
        visits = [v if context.plan.negated and v.sighting.label == "person" else _from_onset(v) for v in visits]
    return in_window(context, visits)


def _from_onset(visit: Visit) -> Visit:
    return visit if visit.sighting.onset <= visit.start else replace(visit, start=visit.sighting.onset)


def in_window(context: Scope, visits: Iterable[Visit]) -> list[Visit]:
    since, until = context.window.since, context.window.until
    return sorted((v for v in visits if v.end >= since and v.start <= min(v.end, until)), key=lambda v: v.start)


async def with_event(context: Scope, visits: list[Visit], event: EventKind, one_only: bool = False) -> list[Visit]:
    window = context.window
    match event:
        case "arrive":
            began = {stream: extent.start + ALREADY_THERE_SECONDS for stream, extent in context.extents.items()}
            inside = [visit for visit in visits if visit.start >= window.since and visit.arrived]
            return [v for v in inside if v.start > began[v.stream]] or await _under_way(context, inside)
        case "leave":
            return [visit for visit in visits if not visit.ongoing and visit.end <= window.until]
        case "return":
            firsts: dict[str, Visit] = {}
            again = [
                v for v in visits if firsts.setdefault("" if one_only else v.individual, v).sighting.id != v.sighting.id
            ]
            return [visit for visit in again if visit.arrived]
        case "move":
            return in_window(context, (_from_onset(visit) for visit in visits if not is_fixture(visit.sighting)))
        case "stop":
            return [visit for visit in visits if visit.sighting.stationary or _has_stood(visit)]
    return visits


def on_weekdays(context: QueryContext, visits: list[Visit]) -> list[Visit]:
    days = context.plan.weekdays
    return [v for v in visits if datetime.fromtimestamp(v.start, context.zone).weekday() in days] if days else visits


def stood_at_first(sighting: Sighting) -> bool:
    """It was first seen at rest, as a parked car that later drives off."""
    return (sighting.path[1].time if sighting.path[1:] else sighting.end) - sighting.start >= STOOD_SECONDS


async def _under_way(context: Scope, visits: list[Visit]) -> list[Visit]:
    """Of those in view from the start, the ones that were on their way in."""
    visits = [visit for visit in visits if not visit.sighting.stationary]
    whole = await context.resources.store.get(Sighting, [v.sighting.id for v in visits if not v.activity])
    stood = {sighting.id for sighting in whole if stood_at_first(sighting)}
    return [visit for visit in visits if visit.sighting.id not in stood]


def is_fixture(sighting: Sighting) -> bool:
    return sighting.stationary or sighting.scenery


def _needs_paths(plan: Plan, subject: Subject) -> bool:
    """Paths take far longer to read than all the rest."""
    placed = subject.zone or subject.came_from or subject.went_to or subject.place
    return bool(placed or plan.attribute or plan.event == "stop" or plan.group_by == "zone")


def _has_stood(visit: Visit) -> bool:
    times = [*(point.time for point in visit.sighting.path), visit.sighting.end]
    return any(later - earlier >= STOOD_SECONDS for earlier, later in pairwise(times))


def by_ordinal(visits: Sequence[Visit], subject: Subject) -> list[Visit]:
    """The visit that the ordinal picks, then that individual's other visits. "The third person" counts people."""
    if not subject.ordinal:
        return list(visits)
    ranked = list(visits)
    counts_people = subject.labels == ["person"] and subject.definite and not subject.name
    if counts_people and not subject.phrase.endswith(("visit", "stay")):
        ends = ranked if subject.ordinal < 0 else reversed(ranked)
        ranked = sorted({visit.individual: visit for visit in ends}.values(), key=lambda visit: visit.start)
    if abs(subject.ordinal) > len(ranked):
        return []
    picked = ranked[subject.ordinal - (subject.ordinal > 0)]
    return [picked, *(visit for visit in visits if visit.individual == picked.individual and visit is not picked)]


def _named(visits: list[Visit], name: str) -> list[Visit]:
    own = [visit for visit in visits if visit.entity and name in (visit.entity.name, visit.entity.taught_name)]
    is_stable_name = any(name.startswith(f"{visit.sighting.label.replace(' ', '_')}_") for visit in visits)
    doubtful = [visit for visit in visits if not visit.entity or not (is_stable_name or visit.entity.taught_name)]
    if doubtful and not own:
        # Appearance changes from day to day, so a failed re-identification is no proof of not having come.
        raise CannotTell(f"I saw someone, but can't tell whether it was {name}", final=True)
    return own


def in_zone(context: Scope, visits: list[Visit], zone: str) -> list[Visit]:
    polygons = {stream: context.resources.settings.stream(stream).zones.get(zone) for stream in context.window.streams}
    return [
        replace(visit, start=start, end=end)
        for visit in visits
        if (polygon := polygons[visit.stream])
        for start, end in zone_stays(visit.sighting, polygon)
    ]


async def _at_place(
    context: QueryContext, visits: list[Visit], subject: Subject, everything: list[Visit]
) -> list[Visit]:
    """A visit must have come near a place that is tracked. Any other place that is in view stands for the view."""
    things = [visit.sighting for visit in everything if visit.sighting.label in subject.place_labels]
    if subject.place_labels and moving_labels().issuperset(subject.place_labels):
        return [replace(v, start=start, end=end) for v in visits for start, end in stays_near(v.sighting, things)]
    if things:
        # Furniture stays where it is while somebody occludes it.
        lasting = [replace(thing, start=-inf, end=inf) if thing.stationary else thing for thing in things]
        if near := [visit for visit in visits if stays_near(visit.sighting, lasting)]:
            return near
        raise CannotTell(f"I saw nothing come near the {subject.place}")
    if await is_place_in_view(context, str(subject.place)):
        return visits
    raise CannotTell(f"I can't make out the {subject.place} in the picture")


def busiest(visits: Sequence[Visit]) -> tuple[int, TimePair, str]:
    """The most in view at once, when, and on which stream."""
    streams = dict.fromkeys(visit.stream for visit in visits)
    peaks = [(*peak([(v.start, v.end) for v in visits if v.stream == stream]), stream) for stream in streams]
    return max(peaks, key=lambda one: one[0])


async def cite(
    context: Scope, visits: Sequence[Visit], moment: float | None = None, most: int = MAX_CITED
) -> tuple[Citation, ...]:
    """With a `moment`, the evidence starts then, and its frame is the whole picture of that time."""
    visits = visits[:most]
    crops = await known_crops(context, [visit.sighting for visit in visits])
    footage, citations = context.resources.footage, []
    for visit in visits:
        start = max(visit.start, context.window.since) if moment is None else min(moment, visit.end)
        if activity := visit.activity:
            citations.append(cite_activity(activity, start, max(start, visit.end)))
            continue
        own = crops[visit.sighting.id]
        shown = start if moment is not None else (visit.start + visit.end) / 2
        crop = min(own, key=lambda crop: abs(crop.start - shown), default=None)
        picture = crop.picture if crop else None
        if footage.shows(visit.stream, shown):
            # At its very start a thing is hardly in the picture, so the frame is of a time when it was seen well.
            picture = f"moment.{visit.stream}.{round((crop.start if crop and moment is None else shown) * 1000)}"
        citations.append(Citation(visit.stream, start, max(start, visit.end), "sighting", visit.name, picture))
    return tuple(citations)


def cite_activity(activity: Activity, start: float, end: float) -> Citation:
    return Citation(activity.stream, start, end, "activity", activity.text, activity.picture)
