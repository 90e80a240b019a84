"""After forgetting, entities, episodes, digests and sentences are made again of what is still stored, or go."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from framelore.config.settings import Settings
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Activity, KeyFrame, Picture, Record, Sighting, Utterance
from framelore.memory.episodes.digests import Digests
from framelore.memory.episodes.episodes import INSTANT, Episodes
from framelore.memory.identity.naming import MAX_SOURCES, crops_of, with_pictures
from framelore.memory.identity.speakers import with_speech
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import is_named
from framelore.memory.store.schema import table_name
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import Assignment, Caption, Edge, Entity, Episode, State
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import VECTORS, assignments, resolve
from framelore.memory.views.speakers import is_speaker, speech_of
from framelore.models.chat import Served
from framelore.models.client import Models

SOURCE_KINDS: tuple[type[Record], ...] = (Utterance, Caption, KeyFrame, Sighting, Activity)
Fact = Edge | State

LONGEST_UTTERANCE_SECONDS = 60.0


async def rebuild_entities(store: Store, redactions: Mapping[str, Redaction]) -> None:
    """The caller holds `Store.revising`."""
    touched = await entities_about(store, redactions)
    sightings = await _sightings_of(store, [entity for entity in touched if entity.tracked])
    facts = await _facts_of(store, touched)
    gone: set[str] = set()
    updated: list[Record] = []
    for entity in touched:
        if speech := await speech_of(store, [entity.id], _around([entity])) if _may_speak(entity) else []:
            first = speech[0].start
            entity = with_speech(replace(entity, start=first, end=first, known_at=first, sources=()), speech)
        if speech and not sightings[entity.id]:
            rest: Entity | None = replace(entity, pictures=(), vector=None, tracked=False)
        elif entity.tracked:
            rest = await _tracked(store, entity, sightings[entity.id], redactions)
        else:
            rest, unsupported = await _mentioned(store, entity, facts[entity.id], redactions)
            gone |= {fact.id for fact in unsupported}
        if rest is None:
            gone |= {entity.id, *(fact.id for fact in facts[entity.id])}
        else:
            updated.append(rest)
    if touched:
        earlier = await store.fields(Assignment, _around(touched), ["id", "entity"])
        gone |= {row["id"] for row in earlier if row["entity"] in gone}
        await store.delete([DeleteFilter(ids=gone)], updated)


def _may_speak(entity: Entity) -> bool:
    """A user may have merged a speaker into it."""
    return is_speaker(entity) or entity.made_by == "user"


async def entities_about(store: Store, redactions: Mapping[str, Redaction]) -> list[Entity]:
    """Those that the redactions may touch. One that a user has merged or split may be of several streams."""

    def is_touched(stream: str, start: float, end: float, made_by: str) -> bool:
        own = redactions.values() if made_by == "user" else [redactions.get(stream, Redaction())]
        return any(redaction.video.touches(start, end) or redaction.video.touches(start, start) for redaction in own)

    rows = await store.fields(Entity, Window(), ["id", "stream", "start", "end", "made_by"])
    return await store.get(Entity, [key for row in rows if (key := row.pop("id")) and is_touched(**row)])


async def _tracked(
    store: Store, entity: Entity, own: list[Sighting], redactions: Mapping[str, Redaction]
) -> Entity | None:
    if own:
        start, end = own[0].start, max(one.end for one in own)
        sources = tuple(one.id for one in own)[-MAX_SOURCES:]
        rest = replace(entity, stream=own[0].stream, start=start, end=end, known_at=start, sources=sources)
        rest = rest if entity.start == start else replace(rest, text=own[0].text)
    elif entity.taught_name and not redactions.get(entity.stream, Redaction()).tracks.touches(
        entity.start, entity.start
    ):
        # Its first sightings have only expired.
        rest = replace(entity, end=entity.start, sources=())
    else:
        return None
    if len(pictures := await _stored_pictures(store, entity)) == len(entity.pictures):
        return rest
    crops = next(filter(None, (await crops_of(store, own[:MAX_SOURCES])).values()), None)
    return with_pictures(rest, crops) if crops else replace(rest, pictures=pictures, vector=None)


async def _mentioned(
    store: Store, entity: Entity, facts: Sequence[Fact], redactions: Mapping[str, Redaction]
) -> tuple[Entity | None, list[Fact]]:
    """And the facts that go, since they reach it only by a pronoun that follows the forgotten words."""
    if len(pictures := await _stored_pictures(store, entity)) < len(entity.pictures):
        entity = replace(entity, pictures=pictures, vector=None)
    if await _are_evidence_for(store, entity.sources, entity):
        spans = redactions.get(entity.stream, Redaction()).video.outside(entity.start, entity.end)
        return replace(entity, end=spans[-1][1]) if spans else entity, []
    naming = [
        fact for fact in facts if entity.text == entity.name and await _are_evidence_for(store, fact.sources, entity)
    ]
    if not naming:
        return None, []
    first, end = min(naming, key=lambda fact: fact.start), max(fact.end for fact in naming)
    rest = replace(entity, start=first.start, end=end, known_at=first.known_at, sources=first.sources)
    return rest, [fact for fact in facts if fact.start < first.start]


async def _are_evidence_for(store: Store, sources: Sequence[str], entity: Entity) -> bool:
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
        owners = {key: one.entity for key, one in (await assignments(store, sightings)).items() if one.entity}
        standing = await resolve(store, owners.values())
        for sighting in sightings:
            if (entity := owners.get(sighting.id)) in standing:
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


async def rebuild_episodes(
    stream: str,
    settings: Settings,
    store: Store,
    models: Models,
    served: Served,
    redaction: Redaction,
    missing: IntervalSet,
    resumed_at: float = inf,
) -> None:
    """A stream that is running builds by itself all that follows `resumed_at`, the end of its last episode."""
    for start, end in redaction.hearing:
        window = Window((stream,), start - LONGEST_UTTERANCE_SECONDS, end + LONGEST_UTTERANCE_SECONDS)
        if cut := [one for one in await store.read(Utterance, window) if one.final and one.vector is None]:
            vectors = await models.embed_sentences([one.text for one in cut])
            await store.put((replace(one, vector=v) for one, v in zip(cut, vectors, strict=True)), wait=False)
    rows = await store.fields(Episode, Window((stream,)), ["start", "end"])
    # Rebuilding an interval takes in the instant after it, which may be the first of an episode that stands.
    existing = IntervalSet((row["start"] - 2 * INSTANT, row["end"]) for row in rows)
    for start, end in missing - redaction.tracks - existing:
        if start < resumed_at:
            await Episodes(stream, settings, store, models, served).rebuild(start, end)
    digests = Digests(stream, settings, store, models, served)
    for start, end in missing | redaction.video:
        await digests.rebuild(start, end, resumed_at)
