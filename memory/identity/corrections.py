"""Users' corrections of entities. They hold for all time, and nothing automatic undoes them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from framelore.config.errors import InputError
from framelore.ingest.types.observations import Sighting, record_id, retraction
from framelore.memory.identity.naming import (
    MAX_PICTURES,
    MAX_SOURCES,
    crops_of,
    entity_for,
    new_name,
    with_pictures,
    with_sighting,
)
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances, assign, find_entity, identify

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
    """Give these sightings a new entity of their own. It also brings back one that was marked as wrong."""
    if not sighting_ids:
        raise InputError("Name at least one sighting to split off.")
    async with store.revising:
        sightings = await _sightings(store, sighting_ids)
        first = sightings[0]
        name = await new_name(store, first.label)
        made = entity_for(first, record_id(Entity, first.stream, first.start, f"split-{name}"), name)
        entity = await _made_of(store, replace(made, made_by="user"), sightings)
        await _reassign(store, sightings, entity)
    return entity


async def mark_wrong(store: Store, sighting_id: str) -> None:
    """The sighting no longer counts, nor does an entity that was seen in it alone."""
    async with store.revising:
        await _reassign(store, await _sightings(store, [sighting_id]), None)


async def _sightings(store: Store, ids: Sequence[str]) -> list[Sighting]:
    found = {sighting.id: sighting for sighting in await store.get(Sighting, ids)}
    if missing := [name for name in ids if name not in found]:
        raise InputError(f"No sighting has the id {missing[0][:80]!r}. `framelore entities --json` lists them.")
    return sorted(found.values(), key=lambda sighting: sighting.start)


async def _reassign(store: Store, sightings: list[Sighting], entity: Entity | None) -> None:
    formers = {one.entity.id: one.entity for one in await identify(store, sightings) if one.entity}
    moved = [assign(sighting, entity.id if entity else None, None) for sighting in sightings]
    await store.put([entity, *moved] if entity else moved, wait=False)
    for former in formers.values():
        identified = await appearances(store, Window(since=former.start, until=former.end))
        if kept := [one.sighting for one in identified if one.entity and one.entity.id == former.id]:
            await store.put([await _made_of(store, former, kept)], wait=False)
        else:
            await store.put([retraction(former)], wait=False)


async def _made_of(store: Store, entity: Entity, sightings: list[Sighting]) -> Entity:
    """The entity with the times, words and pictures of these sightings alone."""
    first = sightings[0]
    bare = replace(entity, start=first.start, end=first.end, known_at=first.start, text=first.text, sources=())
    return with_pictures(reduce(with_sighting, sightings, bare), (await crops_of(store, [first]))[first.id])
