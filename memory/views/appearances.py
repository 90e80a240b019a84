"""Who each sighting is, with users' corrections applied."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf

from framelore.config.errors import InputError
from framelore.ingest.types.observations import Coverage, Sighting, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Entity
from framelore.memory.types.window import Window

OPEN_SECONDS = 3600
"""A sighting that was hidden for longer than this when watching stopped is not taken up again."""
APART_SECONDS = 3600
"""Sightings that start further apart are looked up apart, so that a parked car costs no read of the weeks since."""
MAX_READS = 4
VECTORS = ("vector", "palette", "pattern")
NAMED_SIGHTINGS = 4096
"""Up to so many are named in a filter. For more, reading a few columns of all assignments of their time is quicker."""


@dataclass(frozen=True)
class Appearance:
    sighting: Sighting
    entity: Entity | None
    """None for a sighting that has not been named yet."""


async def appearances(store: Store, window: Window) -> list[Appearance]:
    """By start. Merges are followed, and sightings that were marked as wrong are left out."""
    return await identify(store, await store.read(Sighting, window), window.at)


async def light_appearances(
    store: Store, window: Window, labels: Collection[str] | None = None, paths: bool = False
) -> list[Appearance]:
    """`appearances` for counting, quick over weeks. Its records lack their vectors and pictures, so store none."""
    without = VECTORS if paths else (*VECTORS, "path")
    sightings = await store.skim(Sighting, window, None if labels is None else {"label": labels}, without)
    return await identify(store, sightings, window.at, brief=True)


async def appearances_of(store: Store, entities: Collection[str], window: Window) -> list[Appearance]:
    """Those of `appearances` that are by these entities, without their sightings' paths and vectors."""
    ever = {"entity": await aliases(store, entities)}
    assigned = await store.skim(Assignment, Window(window.streams, until=window.until), ever)
    found = await by_sighting(store, {one.sighting for one in assigned}, window)
    return [one for one in found if one.entity and one.entity.id in entities]


async def by_sighting(store: Store, ids: Collection[str], window: Window) -> list[Appearance]:
    """Those of `appearances` that have these ids, without their sightings' paths and vectors."""
    return await identify(store, await store.skim(Sighting, window, {"id": ids}, (*VECTORS, "path")), window.at)


async def aliases(store: Store, entities: Collection[str]) -> set[str]:
    """These ids, and those of the entities that were merged into them."""
    found, new = set[str](), set(entities)
    while new:
        found |= new
        new = {one.id for one in await store.skim(Entity, Window(), {"merged_into": new}, ("vector",))} - found
    return found


async def left_open(store: Store, stream: str, time: float) -> list[Sighting]:
    """The sightings that had not ended when the stream was last seen before this time."""
    limit, seen = 8, list[Coverage]()
    while not seen:
        intervals = await store.latest(Coverage, Window((stream,), until=time), limit)
        seen = [one for one in intervals if one.sense == "sight" and not one.gap and one.start < time]
        if not seen and len(intervals) < limit:
            return []
        limit *= 8
    sightings = await store.read(Sighting, Window((stream,), min(seen[-1].end, time) - OPEN_SECONDS, time))
    return [one for one in sightings if (one.present or one.awaited) and one.end < time]


async def identify(
    store: Store, sightings: Sequence[Sighting], at: float = inf, brief: bool = False
) -> list[Appearance]:
    owners = await _owners(store, sightings, at)
    entities = await resolve(store, filter(None, owners.values()), brief)
    right = (sighting for sighting in sightings if owners.get(sighting.id, "") is not None)
    return [Appearance(sighting, entities.get(owners.get(sighting.id) or "")) for sighting in right]


async def assignments(store: Store, sightings: Sequence[Sighting], at: float = inf) -> dict[str, Assignment]:
    """The assignment in force for each sighting's id: the user's, or else the latest known."""
    where, found = {"sighting": {sighting.id for sighting in sightings}}, list[Assignment]()
    for window in _windows(sightings, at):
        found += await store.skim(Assignment, window, where)
    return {one.sighting: one for one in sorted(found, key=lambda one: (one.made_by == "user", one.known_at))}


async def _owners(store: Store, sightings: Sequence[Sighting], at: float) -> dict[str, str | None]:
    """The entity of each of `assignments`."""
    if len(sightings) <= NAMED_SIGHTINGS:
        return {name: one.entity for name, one in (await assignments(store, sightings, at)).items()}
    wanted, rows = {sighting.id for sighting in sightings}, []
    for window in _windows(sightings, at):
        rows += await store.fields(Assignment, window, ["sighting", "entity", "made_by", "known_at"])
    rows.sort(key=lambda row: (row["made_by"] == "user", row["known_at"]))
    return {row["sighting"]: row["entity"] for row in rows if row["sighting"] in wanted and row["known_at"] <= at}


def _windows(sightings: Sequence[Sighting], at: float) -> list[Window]:
    streams, starts = tuple({one.stream for one in sightings}), sorted(one.start for one in sightings)
    return [Window(streams, first, last, at) for first, last in _runs(starts)] if sightings else []


def _runs(times: list[float]) -> list[tuple[float, float]]:
    """A few intervals that hold all these sorted times, and leave out the longest waits between them."""
    waits = sorted(pairwise(times), key=lambda pair: pair[0] - pair[1])[: MAX_READS - 1]
    breaks = sorted(time for pair in waits if pair[1] - pair[0] > APART_SECONDS for time in pair)
    edges = [times[0], *breaks, times[-1]]
    return list(zip(edges[::2], edges[1::2], strict=True))


def assign(sighting: Sighting, entity: str | None, known_at: float | None) -> Assignment:
    """With no `known_at` it is a user's, which holds for all time. Ours never share its id, so never replace it."""
    step = "user" if known_at is None else round((known_at - sighting.start) * 1000)
    return Assignment(
        id=record_id(Assignment, sighting.stream, sighting.start, f"{sighting.id.rpartition('.')[2]}-{step}"),
        stream=sighting.stream,
        start=sighting.start,
        end=sighting.start,
        known_at=sighting.start if known_at is None else known_at,
        sources=(sighting.id,),
        made_by="user" if known_at is None else "embedded",
        sighting=sighting.id,
        entity=entity,
    )


async def resolve(store: Store, ids: Iterable[str], brief: bool = False) -> dict[str, Entity]:
    """For each id, the entity that stands for it after users' merges.

    Our own merges are not followed: they come with a new assignment, so that the time before them reads as it was.
    """
    wanted, bulk = set(ids), ("vector", "sources", "pictures", "resembles")
    stored = await (store.skim(Entity, Window(), {"id": wanted}, bulk) if brief else store.get(Entity, wanted))
    found = {entity.id: entity for entity in stored}
    merged = {name: e.merged_into for name, e in found.items() if e.merged_into and e.made_by == "user"}
    targets = await resolve(store, merged.values(), brief) if merged else {}
    return {name: targets.get(merged.get(name, ""), entity) for name, entity in found.items()}


async def find_entity(store: Store, name: str, streams: Sequence[str] = ()) -> Entity:
    """By id, stable name or taught name. Of several with one name, the last seen."""
    wanted = name.strip().casefold()
    found = await store.get(Entity, [name])
    if not found:
        known = await store.fields(Entity, Window(tuple(streams)), ["id", "name", "taught_name"])
        called = (one for one in known if wanted in (one["name"].casefold(), (one["taught_name"] or "").casefold()))
        found = await store.get(Entity, sorted(one["id"] for one in called))
    if not (found := [one for one in found if not one.guessed]) or not wanted:
        raise InputError(f"No entity is called {name[:80]!r}. `framelore entities` lists them.")
    # A speaker goes before the node that mentions of their name made.
    entity = max(
        found,
        key=lambda e: (e.tracked and e.name.casefold() == wanted, bool(e.taught_name), e.label == "speaker", e.end),
    )
    while entity.merged_into and (into := await store.get(Entity, [entity.merged_into])):
        entity = into[0]
    return entity
