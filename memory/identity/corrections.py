"""Users' corrections of entities. They hold for all time, and nothing automatic undoes them."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.config.errors import InputError
from framelore.ingest.types.observations import Sighting, record_id, retraction
from framelore.memory.identity.ghosts import Ghost, ghosts_of, is_still, keep_out, sightings_of, uncorrected
from framelore.memory.identity.naming import MAX_PICTURES, MAX_SOURCES, entity_for, made_of, new_name, reassign
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import assign, find_entity

MAX_NAME_LENGTH = 80


async def teach_name(store: Store, entity: str, name: str) -> Entity:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"A name has 1 to {MAX_NAME_LENGTH} printable characters.")
    async with store.revising:
        named = replace(await find_entity(store, entity), taught_name=name, made_by="user")
        await store.put([named], wait=False)
    return named


async def merge(store: Store, entity: str, into: str) -> Entity:
    """Make two entities one, which keeps the name of `into`."""
    async with store.revising:
        source, target = await find_entity(store, entity), await find_entity(store, into)
        if source.id == target.id:
            raise InputError(f"{entity!r} and {into!r} are already one entity, {target.name}.")
        joined = replace(
            target,
            start=min(source.start, target.start),
            end=max(source.end, target.end),
            known_at=min(source.known_at, target.known_at),
            sources=(*source.sources, *target.sources)[-MAX_SOURCES:],
            made_by="user",
            tracked=source.tracked or target.tracked,
            taught_name=target.taught_name or source.taught_name,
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
        moved = (assign(sighting, entity.id, None) for sighting in sightings)
        await reassign(store, sightings, [entity, *moved, *map(retraction, ghosts)])
    return entity


async def mark_wrong(store: Store, sighting_id: str) -> None:
    """The sighting no longer counts, nor does an entity that was seen in it alone. A still thing stays out for good."""
    async with store.revising:
        [sighting] = await _sightings(store, [sighting_id])
        ghosts = [Ghost.of(sighting)] if is_still(sighting) else []
        await reassign(store, [sighting], [assign(sighting, None, None), *ghosts])
        for ghost in ghosts:
            await keep_out(store, await sightings_of(store, ghost))


async def _sightings(store: Store, ids: Sequence[str], ghosts: Sequence[Ghost] = ()) -> list[Sighting]:
    """With those that the ghosts keep out. A ghost stands in for its own sighting, which may have expired."""
    found = {ghost.sighting: ghost.stand_in() for ghost in ghosts}
    found |= {sighting.id: sighting for sighting in await store.get(Sighting, ids)}
    if missing := [name for name in ids if name not in found]:
        raise InputError(f"No sighting has the id {missing[0][:80]!r}. `framelore entities --json` lists them.")
    for ghost in ghosts:
        found |= {sighting.id: sighting for sighting in await uncorrected(store, await sightings_of(store, ghost))}
    return sorted(found.values(), key=lambda sighting: sighting.start)
