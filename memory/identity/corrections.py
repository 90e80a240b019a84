"""Users' corrections of entities. They hold for all time, and only a user undoes them."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.config.errors import InputError
from framelore.config.names import name_key
from framelore.ingest.background.kinds import KINDS
from framelore.ingest.types.observations import Sighting, record_id, retraction
from framelore.memory.identity.ghosts import Ghost, ghosts_of, is_still, keep_out, sightings_of, uncorrected
from framelore.memory.identity.naming import MAX_PICTURES, MAX_SOURCES, entity_for, made_of, new_name, reassign
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import assign, assignments, find_entity, resolve
from framelore.memory.views.speakers import SPEAKER

MAX_NAME_LENGTH = 80


async def teach_name(store: Store, entity: str, name: str) -> Entity:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"A name has 1 to {MAX_NAME_LENGTH} printable characters.")
    async with store.revising:
        found = await find_entity(store, entity)
        named = replace(found, taught_name=await _as_spelt(store, name, found), named_by=None, made_by="user")
        await store.put([named], wait=False)
    return named


async def merge(store: Store, entity: str, into: str) -> Entity:
    """Make two entities one, which keeps the name of `into`."""
    async with store.revising:
        source, target = await find_entity(store, entity), await find_entity(store, into)
        if source.id == target.id:
            raise InputError(f"{entity!r} and {into!r} are already one entity, {target.name}.")
        if not may_merge(source, target):
            raise InputError(
                f"{source.taught_name or source.name} ({source.label}) and {target.taught_name or target.name} "
                f"({target.label}) are of different kinds. If one was mistaken, mark its sightings as wrong."
            )
        joined = replace(
            target,
            start=min(source.start, target.start),
            end=max(source.end, target.end),
            known_at=min(source.known_at, target.known_at),
            sources=(*source.sources, *target.sources)[-MAX_SOURCES:],
            made_by="user",
            tracked=source.tracked or target.tracked,
            taught_name=target.taught_name or source.taught_name,
            named_by=target.named_by if target.taught_name or not source.taught_name else source.named_by or source.id,
            pictures=(*target.pictures, *source.pictures)[:MAX_PICTURES],
            resembles=tuple(other for other in target.resembles if other != source.id),
        )
        await store.put([replace(source, merged_into=target.id, made_by="user"), joined], wait=False)
    return joined


async def split(store: Store, sighting_ids: Sequence[str]) -> Entity:
    """Give these sightings a new entity. It brings back one that was marked as wrong, with all that this kept out."""
    if not sighting_ids:
        raise InputError("Name at least one sighting to split off.")
    async with store.revising:
        ghosts = await ghosts_of(store, sighting_ids)
        sightings = await _sightings(store, sighting_ids, ghosts)
        first = sightings[0]
        name = await new_name(store, first.label)
        made = entity_for(first, record_id(Entity, first.stream, first.start, f"split-{name}"), name)
        entity = await made_of(store, replace(made, made_by="user"), sightings)
        moved = await _taken(store, sightings, entity.id)
        await reassign(store, sightings, [entity, *moved, *map(retraction, ghosts)])
    return entity


async def mark_wrong(store: Store, sighting_id: str) -> None:
    """The sighting no longer counts, nor does an entity that was seen in it alone. A still thing stays out for good."""
    async with store.revising:
        [sighting] = await _sightings(store, [sighting_id])
        ghosts = [Ghost.of(sighting)] if is_still(sighting) else []
        await reassign(store, [sighting], [*await _taken(store, [sighting], None), *ghosts])
        for ghost in ghosts:
            await keep_out(store, await sightings_of(store, ghost))


def may_merge(one: Entity, other: Entity) -> bool:
    """The detector takes a cat for a dog or a van for a car, but no person for a TV."""
    return not _kinds(one).isdisjoint(_kinds(other))


def _kinds(entity: Entity) -> set[str]:
    """What it may be. Words tell less than a picture does: "Rex" is a name, and "the courier" only a noun."""
    if entity.label in ("person", SPEAKER):
        return {"person"}
    if entity.tracked or entity.label in KINDS:
        return {KINDS.get(entity.label, "thing")}
    if entity.type in ("person", "group"):
        return {"person", "animal"}
    return {"thing"} if entity.type == "place" else {"person", "thing", *KINDS.values()}


async def _as_spelt(store: Store, name: str, entity: Entity) -> str:
    """As another entity has it, so that the name means both. Raises InputError for another's stable name."""
    key, rows = (
        name_key(name),
        await store.fields(Entity, Window(), ["id", "name", "taught_name", "tracked", "merged_into"]),
    )
    others = [row for row in rows if row["id"] != entity.id and not row["merged_into"]]
    if any(row["tracked"] and name_key(row["name"]) == key for row in others):
        raise InputError(f"Another entity is called {name}. If they are the same, merge them.")
    return next((row["taught_name"] for row in others if name_key(row["taught_name"] or "") == key), name)


async def _taken(store: Store, sightings: Sequence[Sighting], entity: str | None) -> list[Assignment]:
    """The user's assignments, each with whose the sighting was, so that it can be given back."""
    held = await assignments(store, sightings)
    owners = await resolve(store, filter(None, (one.entity for one in held.values())), brief=True)
    taken = []
    for sighting in sightings:
        before = held.get(sighting.id)
        former, name = (before.former, before.former_name) if before else (None, None)
        if before and before.entity in owners:
            former, name = before.entity, owners[before.entity].name
        taken.append(replace(assign(sighting, entity, None), former=former, former_name=name))
    return taken


async def _sightings(store: Store, ids: Sequence[str], ghosts: Sequence[Ghost] = ()) -> list[Sighting]:
    """With those that the ghosts keep out. A ghost stands in for its own sighting, which may have expired."""
    found = {ghost.sighting: ghost.stand_in() for ghost in ghosts}
    found |= {sighting.id: sighting for sighting in await store.get(Sighting, ids)}
    if missing := [name for name in ids if name not in found]:
        raise InputError(f"No sighting has the id {missing[0][:80]!r}. `framelore entities --json` lists them.")
    for ghost in ghosts:
        found |= {sighting.id: sighting for sighting in await uncorrected(store, await sightings_of(store, ghost))}
    return sorted(found.values(), key=lambda sighting: sighting.start)
