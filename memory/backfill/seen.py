"""The records that put what was seen late among the stored ones. Callers hold `Store.revising`."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from framelore.ingest.backfill import MAX_TAIL_SECONDS, Found
from framelore.ingest.tracking.joining import Join, join_activity, join_sightings
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import (
    Activity,
    Coverage,
    Crop,
    KeyFrame,
    Picture,
    Record,
    ScreenText,
    Sighting,
    retraction,
)
from framelore.memory.identity.naming import with_sighting
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Edge, Entity, State
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import assign, assignments, resolve


@dataclass(frozen=True)
class Seen:
    records: list[Record]
    joins: list[Join[Sighting]]


async def fit_in_seen(
    store: Store, stream: str, found: Found, stretch: TimeRange, unwatched: IntervalSet, rotate: int, resumed: bool
) -> Seen:
    """`resumed` says that the stream has been watched since, so nothing of the stretch is still in view by itself."""
    if not (played := found.all(Coverage)):
        return Seen([], [])
    window = Window((stream,), min(one.start for one in played), stretch[1] + MAX_TAIL_SECONDS)
    sightings = [turned(one, rotate) for one in await store.read(Sighting, window)]
    joins = []
    for join in await asyncio.to_thread(join_sightings, found.all(Sighting), sightings, stretch, unwatched):
        if resumed and not any(one.id == join.whole.id and one.end == join.whole.end for one in join.stored):
            join = replace(join, whole=replace(join.whole, present=False, awaited=False))
        joins.append(join)
    ids = {one.id: join.whole.id for join in joins for one in join.fresh}
    joins = [join for join in joins if not _is_as_stored(join)]
    stored = [turned(one, rotate) for one in await store.read(Activity, window)]
    moves = await asyncio.to_thread(join_activity, found.all(Activity), stored, stretch, unwatched)

    shown: list[Crop | KeyFrame | Activity] = [*found.all(KeyFrame)]
    for join in joins:
        own = (crop for crop in found.all(Crop) if any(crop.sighting == one.id for one in join.fresh))
        new = (crop for crop in own if not join.stored or stretch[0] < crop.start < stretch[1])
        shown += [replace(crop, sighting=join.whole.id) for crop in new]
    records = await _handed_over(store, stream, joins)
    for move in moves:
        there = tuple(dict.fromkeys(ids[key] for key in move.whole.sightings if key in ids))
        shown.append(replace(move.whole, sightings=there))
        gone = [one for one in move.stored if one.id != move.whole.id]
        records += [*map(retraction, gone), *(retraction(one, one.picture) for one in gone if one.picture)]
    pictures = {one.picture for one in shown}
    records += [*shown, *found.all(ScreenText), *(one for one in found.all(Picture) if one.id in pictures)]
    return Seen(list({record.id: record for record in records}.values()), joins)


def _is_as_stored(join: Join[Sighting]) -> bool:
    """As a parked car that did stay."""
    whole, (one, *others) = join.whole, join.stored or (None,)
    is_still = all(part.stationary for part in join.fresh)
    return bool(one and is_still and not others and _outline(one) == _outline(whole))


def _outline(one: Sighting) -> object:
    return one.id, one.start, one.end, one.scenery


async def _handed_over(store: Store, stream: str, joins: Sequence[Join[Sighting]]) -> list[Record]:
    """The whole sightings, with the name, crops and facts of their stored parts. Retractions come first."""
    parts = list({one.id: one for join in joins for one in join.stored}.values())
    wholes = [join.whole for join in joins]
    if not parts:
        return list(wholes)
    window, keys = Window((stream,), min(one.start for one in parts)), [one.id for one in parts]
    earlier = await store.skim(Assignment, window, {"sighting": keys})
    records: list[Record] = [*map(retraction, [*parts, *earlier]), *wholes, *await _names(store, joins, parts)]
    # Where a sighting keeps its id and all of its time, nothing else has to change.
    moved = [one for one in parts if not any(w.id == one.id and w.start <= one.start for w in wholes)]
    if not moved:
        return records
    window = Window((stream,), min(one.start for one in moved), max(one.end for one in moved))

    def heir(key: str, time: float) -> str:
        own = [join.whole for join in joins if any(one.id == key for one in join.stored)]
        return min(own, key=lambda one: max(one.start - time, time - one.end)).id if own else key

    crops = await store.skim(Crop, window, {"sighting": [one.id for one in moved]})
    records += [replace(crop, sighting=heir(crop.sighting, crop.start)) for crop in crops]
    for kind, name in ((Activity, "sightings"), (Edge, "sources"), (State, "sources")):
        rows = await store.fields(kind, window, ["id", name])
        for one in await store.get(kind, [row["id"] for row in rows if not set(keys).isdisjoint(row[name] or ())]):
            records.append(replace(one, **{name: tuple(heir(key, one.start) for key in getattr(one, name))}))  # type: ignore[arg-type]
    return records


async def _names(store: Store, joins: Sequence[Join[Sighting]], parts: Sequence[Sighting]) -> list[Record]:
    """A user's word goes first, then an entity that is known from other visits, then the name that was told last."""
    held = await assignments(store, parts)
    entities = await resolve(store, filter(None, (one.entity for one in held.values())))
    revised: dict[str, Entity] = {}
    records: list[Record] = []

    def rank(one: Assignment) -> tuple[bool, bool, bool, float]:
        entity = entities.get(one.entity or "")
        is_taught, is_known = bool(entity and entity.made_by == "user"), bool(entity and len(entity.sources) > 1)
        return one.made_by == "user", is_taught, is_known, one.start

    for join in joins:
        keys = {one.id for one in join.stored}
        if not (own := [held[key] for key in keys if key in held]):
            continue
        best = max(own, key=rank)
        given = assign(join.whole, best.entity, None if best.made_by == "user" else join.whole.start)
        records.append(replace(given, former=best.former, former_name=best.former_name))
        winner = entities.get(best.entity or "")
        for entity in {e.id: revised.get(e.id, e) for one in own if (e := entities.get(one.entity or ""))}.values():
            rest = replace(entity, sources=tuple(key for key in entity.sources if key not in keys))
            if winner and entity.id == winner.id:
                revised[entity.id] = with_sighting(rest, join.whole)
            elif rest.sources or entity.made_by == "user":
                revised[entity.id] = rest
            elif winner:
                revised[entity.id] = replace(entity, merged_into=winner.id)
    return [*records, *revised.values()]
