"""Incidents: movements that belong together, with what was left or taken. They are worked out when read, not stored."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Activity, Coverage, Sighting
from framelore.memory.incidents.movements import LINGER_SECONDS, Kind, Movement, may_have_parked, movements
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import VECTORS, Appearance, light_appearances
from framelore.memory.views.coverage import gaps

EMPTY_SECONDS = 2.0
"""A view that is empty for longer parts two incidents."""
RETURN_SECONDS = 30.0
"""Unless it is the same visitor, who is back this soon."""
SLOT_SECONDS, LEAST_CUT_SECONDS = 300.0, 60.0
"""A busy view is cut by the clock, once it has been busy so long. Its incidents then don't depend on what is read."""
MARGIN_SECONDS = SLOT_SECONDS + LEAST_CUT_SECONDS + LINGER_SECONDS + RETURN_SECONDS
"""What is read on either side of a window, so that the incidents at its edges are whole."""
FRESH_SECONDS = 15.0
"""By how much the stored end of what is still in view may trail."""
BRINK_SECONDS = 1.5
"""A track that ends this near to a gap was ended by the gap."""

Visitor = tuple[Movement, ...]


@dataclass(frozen=True)
class Incident:
    stream: str
    movements: tuple[Movement, ...]
    changes: tuple[Activity, ...] = ()
    """What was left or taken."""
    ongoing: bool = False
    """Someone is in view at the time as of which it was read."""
    steady: bool = True
    """False where the camera moved, or the film was cut. Sides and places then mean nothing."""

    @cached_property
    def id(self) -> str:
        return f"incident.{self.stream}.{round(self.start * 1000)}.0"

    @property
    def onsets(self) -> list[float]:
        """When each part of it began."""
        return [*(one.start for one in self.movements), *(one.start for one in self.changes)]

    @cached_property
    def start(self) -> float:
        return min(self.onsets)

    @cached_property
    def end(self) -> float:
        return max([*(one.end for one in self.movements), *(one.start for one in self.changes)])

    @property
    def visitors(self) -> list[Visitor]:
        """The movements of each individual, in the order in which they came."""
        own: dict[str, list[Movement]] = defaultdict(list)
        for one in self.movements:
            own[one.entity.id if one.entity else one.record.id].append(one)
        return list(map(tuple, own.values()))

    @cached_property
    def kinds(self) -> list[Kind]:
        things: list[Kind] = ["left" if one.kind == "left" else "taken" for one in self.changes]
        return list(dict.fromkeys([*(one.kind for one in self.movements), *things]))

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys([*(one.record.id for one in self.movements), *(one.id for one in self.changes)]))

    def only(self, moved: Callable[[Movement], bool], changed: Callable[[Activity], bool]) -> "Incident | None":
        kept, changes = tuple(filter(moved, self.movements)), tuple(filter(changed, self.changes))
        ongoing = self.ongoing and any(not (one.is_gone or one.parked or one.cut_off) for one in kept)
        return replace(self, movements=kept, changes=changes, ongoing=ongoing) if kept or changes else None


def group(stream: str, cast: Sequence[Appearance], activity: Sequence[Activity]) -> list[Incident]:
    """By start."""
    parts: list[Movement | Activity] = [*movements(cast, activity), *(one for one in activity if one.kind != "moved")]
    groups: list[list[Movement | Activity]] = []
    reached, known = -inf, set[str]()
    for part in sorted(parts, key=lambda one: one.start):
        who = part.entity.id if isinstance(part, Movement) and part.entity else None
        is_theirs = isinstance(part, Activity) and not known.isdisjoint(part.sightings)
        is_near = part.start - reached <= (RETURN_SECONDS if who in known else EMPTY_SECONDS)
        slot = part.start // SLOT_SECONDS * SLOT_SECONDS
        if not is_theirs and not (is_near and slot - groups[-1][0].start < LEAST_CUT_SECONDS):
            groups.append([])
            reached, known = -inf, set()
        groups[-1].append(part)
        if isinstance(part, Movement):
            known |= {part.record.id, who or part.record.id}
        reached = max(reached, min(part.end, part.start + LINGER_SECONDS) if isinstance(part, Movement) else part.start)
    return [
        Incident(
            stream,
            tuple(part for part in own if isinstance(part, Movement)),
            tuple(part for part in own if isinstance(part, Activity)),
        )
        for own in groups
    ]


async def read_incidents(store: Store, window: Window) -> list[Incident]:
    """Those that overlap the window, whole, as they were known at its `at`, by start."""
    return await with_paths(store, await skim_incidents(store, window), window.at)


async def skim_incidents(store: Store, window: Window) -> list[Incident]:
    """`read_incidents` without the paths, which take far longer to read than the rest. It is quick over weeks."""
    wide = replace(window, since=window.since - MARGIN_SECONDS, until=min(window.until + MARGIN_SECONDS, window.at))
    cast, activity = await light_appearances(store, wide), await store.skim(Activity, wide, None, ("vector", "path"))
    if long := [one.sighting for one in cast if may_have_parked(one.sighting)]:
        whole = {one.id: one for one in await store.skim(Sighting, wide, {"id": [one.id for one in long]}, VECTORS)}
        cast = [replace(one, sighting=whole.get(one.sighting.id, one.sighting)) for one in cast]
    shaken = await store.skim(Coverage, wide, {"camera": ["moving"]}) if cast else []
    is_interrupted = any(one.sighting.carried_over and not one.sighting.present for one in cast)
    missed = [gap for gap in await gaps(store, wide) if gap.sense == "sight"] if is_interrupted else []
    extents = await store.extents()

    def of_stream(stream: str) -> list[Incident]:
        extent = extents.get(stream)
        # What is in view when a recording ends is not there now.
        is_running = not extent or extent.live or window.at < extent.end
        now = (extent.end if extent and window.at == inf else window.at) if is_running else inf
        moving = IntervalSet((part.start, part.end) for part in shaken if part.stream == stream)
        own = [one for one in cast if one.sighting.stream == stream], [one for one in activity if one.stream == stream]
        found = (one for one in group(stream, *own) if one.end >= window.since and one.start <= window.until)
        brinks = IntervalSet((gap.start - BRINK_SECONDS, gap.end) for gap in missed if gap.stream == stream)
        return [
            replace(
                one,
                movements=tuple(replace(m, cut_off=True) if _is_cut_off(m, brinks) else m for m in one.movements),
                ongoing=_is_ongoing(one, now),
                steady=not moving.touches(one.start, one.end),
            )
            for one in found
        ]

    streams = sorted({one.sighting.stream for one in cast} | {one.stream for one in activity})
    found = await asyncio.to_thread(lambda: [one for stream in streams for one in of_stream(stream)])
    return sorted(found, key=lambda one: one.start)


async def with_paths(store: Store, incidents: Sequence[Incident], at: float = inf) -> list[Incident]:
    if not incidents:
        return []
    streams, ids = tuple({one.stream for one in incidents}), {key for one in incidents for key in one.sources}
    window = Window(streams, min(one.start for one in incidents), max(one.end for one in incidents), at)
    sightings = await store.skim(Sighting, window, {"id": ids}, VECTORS)
    activity = {one.id: one for one in await store.skim(Activity, window, {"id": ids}, ("vector",))}
    whole: Mapping[str, Sighting | Activity] = {**{one.id: one for one in sightings}, **activity}
    return [
        replace(
            incident,
            movements=tuple(replace(one, record=whole.get(one.record.id, one.record)) for one in incident.movements),
            changes=tuple(activity.get(one.id, one) for one in incident.changes),
        )
        for incident in incidents
    ]


async def incident_of(
    store: Store, stream: str, time: float, at: float = inf, record: str | None = None
) -> Incident | None:
    """The latest that is going on at that time.

    With the id of a sighting or an activity, only that visitor and what they left or took. What is carried stands
    for its carrier, and what was left or taken for those who were there.
    """
    # A car that stands there now may have come some minutes ago.
    since = time - (EMPTY_SECONDS if record is None else SLOT_SECONDS)
    found = await read_incidents(store, Window((stream,), since, time + EMPTY_SECONDS, at))
    found.sort(key=lambda one: one.start <= time <= one.end)
    if record is None:
        return found[-1] if found else None
    if not any(record in one.sources for one in found):
        record = await _carrier(store, record, found, at) or record
    incident = next((one for one in reversed(found) if record in one.sources), None)
    if incident is None:
        return None
    wanted = {record, *(key for one in incident.changes if one.id == record for key in one.sightings)}
    wanted |= {m.record.id for own in incident.visitors if any(m.record.id in wanted for m in own) for m in own}
    return incident.only(
        lambda one: one.record.id in wanted, lambda one: not wanted.isdisjoint([one.id, *one.sightings])
    )


async def _carrier(store: Store, thing: str, incidents: Sequence[Incident], at: float) -> str | None:
    stored = await store.get(Sighting, [thing])
    path = [point for one in stored if not (one.scenery or one.stationary) for point in one.path if point.time <= at]
    people = [one for incident in incidents for one in incident.movements if one.kind == "person"]

    def overlap(person: Movement) -> float:
        boxes = ((box, person.box_at(time)) for time, box in path if person.start <= time <= person.end)
        return sum(iou(box, theirs) for box, theirs in boxes if theirs)

    nearest = max(people, key=overlap, default=None)
    return nearest.record.id if nearest and overlap(nearest) else None


def _is_cut_off(movement: Movement, brinks: IntervalSet) -> bool:
    record = movement.record
    return isinstance(record, Sighting) and record.carried_over and brinks.touches(movement.end, movement.end)


def _is_ongoing(incident: Incident, now: float) -> bool:
    return any(not (one.is_gone or one.parked) and one.end >= now - FRESH_SECONDS for one in incident.movements)
