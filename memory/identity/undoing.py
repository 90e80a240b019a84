"""Lists users' corrections, and takes one back. They are read from the records that they made, and have no log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from framelore.config.errors import Conflict, NotFound
from framelore.ingest.types.observations import Record, Sighting, record_id, retraction
from framelore.memory.identity.ghosts import Ghost, ghosts_of, sightings_of, uncorrected
from framelore.memory.identity.naming import entity_for, made_of, new_name, reassign
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import VECTORS, appearances_of, assign, resolve

Kind = Literal["name", "merge", "split", "wrong"]
BY_USER = {"made_by": ["user"]}


@dataclass(frozen=True)
class Correction:
    kind: Kind
    subject: Entity | Sighting
    """The entity that was named, merged away or split off, or the sighting that was marked as wrong."""
    into: Entity | None = None


async def corrections(store: Store) -> list[Correction]:
    """Those that stand, with the latest seen first."""
    entities = await store.skim(Entity, Window(), BY_USER, ("vector",))
    assigned = await store.skim(Assignment, Window(), BY_USER)
    targets = await resolve(store, [one.merged_into for one in entities if one.merged_into])
    parted = {one.entity for one in assigned}
    found = [Correction("merge", one, targets[one.merged_into]) for one in entities if one.merged_into in targets]
    standing = [one for one in entities if not one.merged_into]
    found += [Correction("name", one) for one in standing if one.taught_name]
    found += [Correction("split", one) for one in standing if one.id in parted]
    # A ghost outlives its sighting.
    wrong = {ghost.sighting: ghost.stand_in() for ghost in await store.read(Ghost, Window())}
    ids = {"id": [one.sighting for one in assigned if one.entity is None]}
    wrong |= {one.id: one for one in await store.skim(Sighting, Window(), ids, (*VECTORS, "path"))}
    found += [Correction("wrong", one) for one in wrong.values()]
    return sorted(found, key=lambda one: (-one.subject.start, one.kind))


async def undo(store: Store, kind: Kind, key: str) -> None:
    """`key` is the id of the correction's subject."""
    async with store.revising:
        standing = await corrections(store)
        if not any((one.kind, one.subject.id) == (kind, key) for one in standing):
            raise NotFound("There is no such correction, or it has been undone.")
        if kind == "wrong":
            return await _unmark(store, key)
        [entity] = await store.get(Entity, [key])
        if kind == "name":
            await store.put([replace(entity, taught_name=None, named_by=None)], wait=False)
        elif kind == "merge":
            await _unmerge(store, entity)
        elif merged := [one.subject for one in standing if one.into and one.into.id == key]:
            raise Conflict(f"{len(merged)} more were merged into {entity.taught_name or entity.name}. Undo that first.")
        else:
            await _give_back(store, await store.skim(Assignment, Window(), BY_USER | {"entity": [key]}))


async def _unmerge(store: Store, source: Entity) -> None:
    """Visits that came after the merge stay with the entity that they were taken for."""
    [direct] = await store.get(Entity, [source.merged_into or ""])
    await store.put([replace(source, merged_into=None)], wait=False)
    target: Entity | None = direct
    while target:
        rest = replace(
            target,
            sources=tuple(key for key in target.sources if key not in source.sources) or target.sources,
            pictures=tuple(key for key in target.pictures if key not in source.pictures),
        )
        if target.named_by == source.id:
            rest = replace(rest, taught_name=None, named_by=None)
        if own := [one.sighting for one in await appearances_of(store, {target.id}, Window())]:
            whole = await made_of(store, rest, own)
            rest = replace(whole, sources=rest.sources, pictures=whole.pictures or rest.pictures)
        elif source.tracked and not any(key.startswith("sighting.") for key in rest.sources):
            rest = replace(rest, tracked=False)
        await store.put([rest], wait=False)
        target = next(iter(await store.get(Entity, [target.merged_into] if target.merged_into else [])), None)


async def _unmark(store: Store, sighting: str) -> None:
    ghosts, kept_out = await ghosts_of(store, [sighting]), list[Sighting]()
    for ghost in ghosts:
        kept_out += await uncorrected(store, await sightings_of(store, ghost))
    marks = await store.skim(Assignment, Window(), BY_USER | {"sighting": [sighting]})
    owner = next(iter(await _give_back(store, marks)), None)
    records: list[Record] = list(map(retraction, ghosts))
    if kept_out:
        owner = owner or await _revived(store, kept_out[0], None, None)
        records += [owner, *(assign(one, owner.id, one.start) for one in kept_out)]
    await store.put(records, wait=False)
    if kept_out and owner:
        await _rebuild(store, owner)


async def _give_back(store: Store, marks: Sequence[Assignment]) -> list[Entity]:
    """Each sighting goes to whom it belonged before the user's assignment. Returns those entities."""
    ids = [one.sighting for one in marks]
    sightings = {one.id: one for one in await store.get(Sighting, ids)}
    ours = [one for one in await store.skim(Assignment, Window(), {"sighting": ids}) if one.made_by != "user"]
    automatic = {one.sighting: one.entity for one in sorted(ours, key=lambda one: one.known_at)}
    groups: defaultdict[str | None, list[Assignment]] = defaultdict(list)
    for mark in marks:
        if mark.sighting in sightings:
            groups[mark.former or automatic.get(mark.sighting)].append(mark)
    records: list[Record] = [retraction(mark) for mark in marks if mark.sighting not in sightings]
    owners = []
    for key, own in groups.items():
        stored = await resolve(store, [key] if key else [])
        owner = stored.get(key or "") or await _revived(store, sightings[own[0].sighting], key, own[0].former_name)
        owners.append(owner)
        records.append(owner)
        for mark in own:
            is_automatic = key and automatic.get(mark.sighting) == key
            records.append(retraction(mark) if is_automatic else assign(sightings[mark.sighting], owner.id, None))
    await reassign(store, list(sightings.values()), records)
    for owner in owners:
        await _rebuild(store, owner)
    return owners


async def _revived(store: Store, first: Sighting, key: str | None, name: str | None) -> Entity:
    """An entity went when its last sighting did. It comes back under its own id and name, where those are known."""
    name = name or await new_name(store, first.label)
    return replace(entity_for(first, key or record_id(Entity, first.stream, first.start, name), name), made_by="user")


async def _rebuild(store: Store, entity: Entity) -> None:
    if own := [one.sighting for one in await appearances_of(store, {entity.id}, Window())]:
        whole = await made_of(store, entity, own)
        await store.put([replace(whole, pictures=whole.pictures or entity.pictures)], wait=False)
