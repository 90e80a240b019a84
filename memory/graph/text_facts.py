"""The nodes, edges and states that one utterance or caption adds to the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import blake2s
from typing import Any, Literal

from framelore.ingest.tracking.colours import COLOURS
from framelore.ingest.types.observations import Utterance, record_id
from framelore.memory.graph.mentions import FRAMING, EntityMention
from framelore.memory.graph.relations import Statement, StatementExtractor
from framelore.memory.types.records import Caption, Edge, Entity, EntityType, State
from framelore.memory.views.appearances import Appearance
from framelore.memory.views.speakers import speaker_id

VEHICLES = frozenset({"car", "truck", "bus"})

GraphRecord = Entity | Edge | State


def facts_from_text(
    source: Utterance | Caption,
    extractor: StatementExtractor,
    in_window: Sequence[Appearance],
    origin: Literal["speech", "caption", "question"],
    known: Sequence[Entity] = (),
) -> list[GraphRecord]:
    """`in_window` may hold more than those in view at the source's start. `known` are those that a caption may name."""
    statements, mentions = extractor.statements(), extractor.mentions
    if isinstance(source, Caption):
        mentions = [mention for mention in mentions if mention.head not in FRAMING]
        statements += extractor.qualities()
        shared: dict[str, Any] = {"known_at": source.known_at, "made_by": source.made_by}
    else:
        shared = {"known_at": source.end}
    statements = [s for s in statements if s.subject in mentions and (s.object is None or s.object in mentions)]
    shared |= {"stream": source.stream, "sources": (source.id,)}
    in_view = [a for a in in_window if a.sighting.start <= source.start <= a.sighting.end]
    names = {entity.name: entity for entity in known}
    nodes: dict[EntityMention, Entity] = {}
    kept = []
    used = {mention for s in statements for mention in (s.subject, s.object)}
    for mention in mentions:
        tracked = tracked_entity(mention, mentions, in_view, spoken=isinstance(source, Utterance))
        joined = tracked or (names.get(mention.name) if mention.proper else None)
        pictures = (source.picture,) if isinstance(source, Caption) and source.picture else ()
        node = untracked_entity(source.stream, mention.name, mention.type, source.start, source.end)
        nodes[mention] = joined or replace(node, label=mention.head, pictures=pictures, **shared)
        if not joined and (mention in used or mention.proper or origin == "caption"):
            kept.append(nodes[mention])
    shared["origin"] = origin
    named = [nodes[mention] for mention in mentions if mention.proper]
    return [*kept, *_facts(source, statements, nodes, shared), *_mentioned_by_speaker(source, named, shared)]


def _mentioned_by_speaker(
    source: Utterance | Caption, named: Sequence[Entity], shared: dict[str, Any]
) -> Iterator[Edge]:
    if isinstance(source, Utterance) and source.speaker:
        for place, node in enumerate({node.id: node for node in named}.values()):
            yield Edge(
                id=record_id(Edge, source.stream, source.start, f"speaker-{place}"),
                start=source.start,
                end=source.end,
                text=f"{source.speaker} mentions {node.name}",
                family="interaction",
                subject=speaker_id(source.stream, source.speaker),
                relation="mention",
                object=node.id,
                **shared,
            )


def untracked_entity(stream: str, name: str, kind: EntityType, start: float, end: float) -> Entity:
    """The node of something that is not tracked. Its name alone finds it again, however long ago it last came up."""
    return Entity(
        id=record_id(Entity, stream, 0, blake2s(name.casefold().encode(), digest_size=8).hexdigest()),
        stream=stream,
        start=start,
        end=end,
        known_at=start,
        text=name,
        name=name,
        type=kind,
        label=name,
        tracked=False,
    )


def tracked_entity(
    mention: EntityMention, mentions: Sequence[EntityMention], in_view: Sequence[Appearance], spoken: bool
) -> Entity | None:
    """By its name; or by its kind, where one such thing is in view, one is mentioned, and no colour disagrees."""
    for entity in (appearance.entity for appearance in in_view if appearance.entity):
        if mention.name.casefold() in (entity.name, (entity.taught_name or "").casefold()):
            return entity
    # Someone who is spoken of is seldom the one in the picture, and "a dog" may be any dog.
    if mention.proper or mention.plural or (spoken and (mention.type == "person" or not mention.definite)):
        return None
    fitting = [appearance for appearance in in_view if _fits(mention, appearance.sighting.label)]
    if len(fitting) != 1:
        return None
    sighting = fitting[0].sighting
    rivals = {other.name for other in mentions if _fits(other, sighting.label)}
    colours = set(COLOURS).intersection(word.replace("gray", "grey") for word in mention.qualities)
    clash = colours and "colour" in sighting.attributes and sighting.attributes["colour"] not in colours
    return None if len(rivals) > 1 or clash else fitting[0].entity


def _fits(mention: EntityMention, label: str) -> bool:
    if label == "person":
        return mention.type == "person"
    return mention.head == label.split()[-1] or (label in VEHICLES and mention.head == "vehicle")


def _facts(
    source: Utterance | Caption,
    statements: Sequence[Statement],
    nodes: dict[EntityMention, Entity],
    shared: dict[str, Any],
) -> Iterator[Edge | State]:
    for statement in statements:
        subject, target = nodes[statement.subject], nodes[statement.object] if statement.object else None
        start, end = _times(source, statement)
        # Token positions tell one text's statements apart, and stay the same when it is read again.
        mark = f"{shared['origin']}-{statement.first.index}-{statement.last.index}"
        text = " ".join([subject.name, statement.wording, *([target.name] if target else [])])
        fields = {**shared, "start": start, "end": end, "text": text}
        if statement.kind == "state":
            key = record_id(State, source.stream, source.start, mark)
            yield State(id=key, entity=subject.id, state=statement.relation, **fields)
        else:
            yield Edge(
                id=record_id(Edge, source.stream, source.start, mark),
                family=statement.kind,
                subject=subject.id,
                relation=statement.relation,
                object=target.id if target else None,
                **fields,
            )


def _times(source: Utterance | Caption, statement: Statement) -> tuple[float, float]:
    """In speech, when the statement's own words were said."""
    if isinstance(source, Caption):
        return source.start, source.end
    first, last = sorted((statement.first.offset, statement.last.offset))
    position, words = 0, []
    for word in source.words:
        if position <= last and first < position + len(word.text):
            words.append(word)
        position += len(word.text) if position else len(word.text.lstrip())
    return (words[0].start, words[-1].end) if words else (source.start, source.end)
