"""After records were forgotten, each entity is made again of what is still stored, or goes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from framelore.ingest.observations import KeyFrame, Picture, Record, Sighting, Utterance
from framelore.memory.blanks import Blank
from framelore.memory.cast import VECTORS, assignments, resolve
from framelore.memory.columns import table_name
from framelore.memory.forgetting import is_named
from framelore.memory.records import Assignment, Caption, Edge, Entity, State
from framelore.memory.roll import MAX_SOURCES, crops_of, portrayed
from framelore.memory.store import Erasure, Store
from framelore.memory.window import Window

SOURCE_KINDS: tuple[type[Record], ...] = (Utterance, Caption, KeyFrame, Sighting)
Fact = Edge | State


async def mend_entities(store: Store, blanks: Mapping[str, Blank]) -> None:
    """The caller holds `Store.revising`."""
    touched = await entities_about(store, blanks)
    sightings = await _sightings_of(store, [entity for entity in touched if entity.tracked])
    facts = await _facts_of(store, touched)
    gone: set[str] = set()
    mended: list[Record] = []
    for entity in touched:
        if entity.tracked:
            rest = await _tracked(store, entity, sightings[entity.id], blanks)
        else:
            rest, unfounded = await _mentioned(store, entity, facts[entity.id], blanks)
            gone |= {fact.id for fact in unfounded}
        if rest is None:
            gone |= {entity.id, *(fact.id for fact in facts[entity.id])}
        else:
            mended.append(rest)
    if touched:
        earlier = await store.fields(Assignment, _around(touched), ["id", "entity"])
        gone |= {row["id"] for row in earlier if row["entity"] in gone}
        await store.delete([Erasure(ids=gone)], mended)


async def entities_about(store: Store, blanks: Mapping[str, Blank]) -> list[Entity]:
    """Those that may hold something of the blanks. One that a user has merged or split may be of several streams."""

    def is_touched(stream: str, start: float, end: float, made_by: str) -> bool:
        own = blanks.values() if made_by == "user" else [blanks.get(stream, Blank())]
        return any(blank.video.touches(start, end) or blank.video.touches(start, start) for blank in own)

    rows = await store.fields(Entity, Window(), ["id", "stream", "start", "end", "made_by"])
    return await store.get(Entity, [key for row in rows if (key := row.pop("id")) and is_touched(**row)])


async def _tracked(store: Store, entity: Entity, own: list[Sighting], blanks: Mapping[str, Blank]) -> Entity | None:
    if own:
        start, end = own[0].start, max(one.end for one in own)
        sources = tuple(one.id for one in own)[-MAX_SOURCES:]
        rest = replace(entity, stream=own[0].stream, start=start, end=end, known_at=start, sources=sources)
        rest = rest if entity.start == start else replace(rest, text=own[0].text)
    elif entity.taught_name and not blanks.get(entity.stream, Blank()).tracks.touches(entity.start, entity.start):
        # Its first sightings have only expired.
        rest = replace(entity, end=entity.start, sources=())
    else:
        return None
    if len(pictures := await _stored_pictures(store, entity)) == len(entity.pictures):
        return rest
    crops = next(filter(None, (await crops_of(store, own[:MAX_SOURCES])).values()), None)
    return portrayed(rest, crops) if crops else replace(rest, pictures=pictures, vector=None)


async def _mentioned(
    store: Store, entity: Entity, facts: Sequence[Fact], blanks: Mapping[str, Blank]
) -> tuple[Entity | None, list[Fact]]:
    """And the facts that go, since they reach it only by a pronoun that follows the forgotten words."""
    if len(pictures := await _stored_pictures(store, entity)) < len(entity.pictures):
        entity = replace(entity, pictures=pictures, vector=None)
    if await _bear_out(store, entity.sources, entity):
        spans = blanks.get(entity.stream, Blank()).video.outside(entity.start, entity.end)
        return replace(entity, end=spans[-1][1]) if spans else entity, []
    naming = [fact for fact in facts if entity.text == entity.name and await _bear_out(store, fact.sources, entity)]
    if not naming:
        return None, []
    first, end = min(naming, key=lambda fact: fact.start), max(fact.end for fact in naming)
    rest = replace(entity, start=first.start, end=end, known_at=first.known_at, sources=first.sources)
    return rest, [fact for fact in facts if fact.start < first.start]


async def _bear_out(store: Store, sources: Sequence[str], entity: Entity) -> bool:
    """Whether all of them are still stored, and those that are words still name it."""
    found = [record for kind in SOURCE_KINDS for record in await _of_kind(store, kind, sources)]
    worded = (record for record in found if isinstance(record, Utterance | Caption))
    return 0 < len(found) == len(sources) and all(is_named(record.text, entity.name) for record in worded)


async def _of_kind(store: Store, kind: type[Record], ids: Sequence[str]) -> list[Record]:
    own = [key for key in ids if key.startswith(f"{table_name(kind)}.")]
    return await store.get(kind, own) if own else []


async def _stored_pictures(store: Store, entity: Entity) -> tuple[str, ...]:
    return tuple(picture.id for picture in await _of_kind(store, Picture, entity.pictures))


async def _sightings_of(store: Store, entities: Sequence[Entity]) -> defaultdict[str, list[Sighting]]:
    """By start. A sighting counts for the entity that it was given to, and for the one that a user merged that into."""
    own: defaultdict[str, list[Sighting]] = defaultdict(list)
    if entities:
        sightings = await store.skim(Sighting, _around(entities), without=(*VECTORS, "path"))
        whose = {key: one.entity for key, one in (await assignments(store, sightings)).items() if one.entity}
        standing = await resolve(store, whose.values())
        for sighting in sightings:
            if (entity := whose.get(sighting.id)) in standing:
                for key in {entity, standing[entity].id}:
                    own[key].append(sighting)
    return own


async def _facts_of(store: Store, entities: Sequence[Entity]) -> defaultdict[str, list[Fact]]:
    own: defaultdict[str, list[Fact]] = defaultdict(list)
    wanted = {entity.id for entity in entities}
    for kind, nodes in ((Edge, ["subject", "object"]), (State, ["entity"])) if entities else ():
        rows = await store.fields(kind, Window(since=_around(entities).since), ["id", *nodes])
        for fact in await store.get(kind, [row["id"] for row in rows if any(row[one] in wanted for one in nodes)]):
            for node in nodes:
                own[getattr(fact, node)].append(fact)  # type: ignore[arg-type]
    return own


def _around(entities: Sequence[Entity]) -> Window:
    return Window(since=min(one.start for one in entities), until=max(one.end for one in entities))
