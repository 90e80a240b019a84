"""`explore`, after GraphVideoAgent: answer from a few frames, and let the graph pick more while confidence is low.

A key frame's score joins the graph's facts near it, its likeness to what is sought, and temporal coherence. The last
round reaches wider, since the graph knows only what was captioned or tracked.
"""

import asyncio
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from framelore.ingest.types.observations import record_id
from framelore.memory.graph.graph import Fact, Graph, load_graph
from framelore.memory.store.store import DiskFull
from framelore.memory.types.records import Edge, Entity, EntityType
from framelore.query.agent.exhibits import MAX_TEXT, REPLY_TOKENS, Exhibits
from framelore.query.agent.verdicts import ANSWER, Verdict, asked_of, fault_of, to_result
from framelore.query.tools.calls import Instant
from framelore.query.tools.coverage import unwatched
from framelore.query.tools.frames import even_views
from framelore.query.tools.views import FrameView, evenly, key_views, vectors_of
from framelore.query.types.context import Asking, Citation, Result
from framelore.query.types.messages import ShortText

FIRST_FRAMES, MORE_FRAMES, ROUNDS, SUFFICIENT = 5, 3, 3, 3
GRAPH_WEIGHT, VISUAL_WEIGHT, TEMPORAL_WEIGHT = 0.5, 0.3, 0.2
REACH_SECONDS, WIDE_REACH_SECONDS = 5.0, 30.0
"""How far round a fact of the graph a frame is credited with it."""
OTHER_RELATION = 0.25
"""What an entity's fact is worth where its relation is least like the one asked about. The most like is worth 1."""
MAX_RELATIONS, CANDIDATES = 256, 64
"""The commonest relations are compared, and coherence is worked out for the best frames by the other two scores."""
GRAPH_SHARE, TOKENS_PER_FRAME, MAX_PER_FRAME = 0.12, 90, 8

EXPLORE = f"""{ANSWER}
- frames: for each frame with no caption yet, its id, a short caption, its entities, and their relations. Call an \
entity what the graph calls it, or else by a plain noun.
- entities, relation: whom and what the question is about, and the verb or preposition that it asks about.
- sought: what a frame that settles it would show, in a few English words.
The graph and the captions may be wrong. Below confidence 3, you may be shown more frames."""


class Named(BaseModel):
    name: ShortText
    type: EntityType


class Relation(BaseModel):
    family: Literal["spatial", "interaction", "action"]
    subject: ShortText
    relation: ShortText
    object: ShortText | None = None


class Captioned(BaseModel):
    id: int
    caption: str
    entities: list[Named] = []
    relations: list[Relation] = []


class Exploration(Verdict):
    frames: list[Captioned] = []
    entities: list[str] = []
    relation: str = ""
    sought: str = ""


async def explore(asking: Asking) -> Result | None:
    """Lets the graph of entities pick a few frames: for one moment at which someone does something."""
    store, result = asking.store, None
    graph = await load_graph(store, asking.window, guesses=True)
    views, captions = await even_views(asking, FIRST_FRAMES), dict[str, str]()
    entities, relation = [asking.question.question], ""
    for number in range(1, ROUNDS + 1):
        exhibits = Exhibits(asking, "explore")
        subgraph = await asyncio.to_thread(_subgraph, exhibits, graph, entities, 2 if number == ROUNDS else 1)
        exhibits.add({**asked_of(asking), "graph": subgraph})
        await exhibits.add_frames(views, await unwatched(asking, "sight"), captions=captions)
        tokens = REPLY_TOKENS + TOKENS_PER_FRAME * (len(views) - len(captions))
        tokens = min(tokens, exhibits.limits.context_tokens // 4)
        if (reply := await exhibits.ask(EXPLORE, Exploration, tokens)) is None:
            break
        asking.best_so_far = result = to_result(asking, exhibits, reply)
        for told in reply.frames:
            for frame in (one for one in exhibits.cited([told.id]) if one.id not in captions):
                captions[frame.id] = told.caption[: MAX_TEXT // 3]
                added = _guesses(told, frame.citation, graph, asking.window.at)
                graph = await asyncio.to_thread(graph.with_records, added)
                # An answer does not wait for room on the disk.
                with suppress(DiskFull):
                    await store.put(added, wait=False)
        asking.report("explore", f"Round {number}, confidence {reply.confidence}: {result.text}")
        if number == ROUNDS or (reply.confidence == SUFFICIENT and not fault_of(exhibits, reply)):
            break
        entities, relation = reply.entities or entities, reply.relation or relation
        sought = reply.sought or asking.question.question
        if not (more := await _pick(asking, graph, views, entities, relation, sought, wide=number + 1 == ROUNDS)):
            break
        views = sorted([*views, *more], key=lambda view: view.start)
    return result


def _guesses(told: Captioned, frame: Citation, graph: Graph, known_at: float) -> list[Entity | Edge]:
    """They steer where to look, and prove nothing. Each lies at the frame's instant, and goes with that."""
    known = {
        name.casefold(): entity
        for entity in sorted(graph.entities.values(), key=lambda entity: not entity.guessed)
        for name in (entity.name, entity.taught_name)
        if name and entity.stream == frame.stream
    }
    types = {one.name.strip(): one.type for one in told.entities}
    records: list[Entity | Edge] = []

    def fields(kind: type[Entity | Edge], text: str) -> dict[str, Any]:
        key = record_id(kind, frame.stream, frame.start, f"q{zlib.crc32(text.encode())}")
        where = {"id": key, "stream": frame.stream, "start": frame.start, "end": frame.start, "known_at": known_at}
        return where | {"text": text, "sources": (frame.picture,) if frame.picture else (), "made_by": "served"}

    def node(name: str) -> str:
        if name.casefold() not in known:
            kind = types.get(name, "object")
            made = Entity(name=name, label=name, type=kind, tracked=False, guessed=True, **fields(Entity, name))
            records.append(known.setdefault(name.casefold(), made))
        return known[name.casefold()].id

    # The graph is read by its edges, so an entity with none would be lost.
    related = {name for one in told.relations for name in (one.subject, one.object)}
    alone = [Relation(family="spatial", subject=name, relation="in view") for name in types if name not in related]
    for one in [*told.relations, *alone][:MAX_PER_FRAME]:
        if subject := one.subject.strip():
            target = (one.object or "").strip()
            ends: dict[str, Any] = {"subject": node(subject), "object": node(target) if target else None}
            shared = fields(Edge, f"{subject} {one.relation} {target}".strip())
            records.append(Edge(family=one.family, relation=one.relation, origin="question", **ends, **shared))
    return records


def _subgraph(exhibits: Exhibits, graph: Graph, names: Sequence[str], hops: int) -> list[str]:
    found = [entity.id for entity in graph.find(" ".join(names))]
    tokens = int(exhibits.limits.context_tokens * GRAPH_SHARE)
    near = graph.around(found, hops) if found else graph
    return near.as_text(lambda *at: exhibits.spell(Instant(*at)), tokens).splitlines()


async def _pick(
    asking: Asking, graph: Graph, seen: list[FrameView], names: list[str], relation: str, sought: str, wide: bool
) -> list[FrameView]:
    models, taken = asking.models, {(view.stream, view.start) for view in seen}
    left = [one for one in await key_views(asking) if (one.stream, one.start) not in taken and one.vector is not None]
    if len(left) <= MORE_FRAMES:
        # A still scene has few key frames, and the clip buffer has what lies between them.
        between = [one for one in await even_views(asking, 2 * len(seen)) if (one.stream, one.start) not in taken]
        return left + evenly([one for one in between if one not in left], MORE_FRAMES - len(left))
    # Twenty people in the graph are one "person" of the question.
    groups = [{entity.id: 1.0 for entity in graph.find(name)} for name in names]
    if wide:
        groups = [{other: 0.5 for key in own for other in graph.neighbours(key)} | own for own in groups]
    asked = set().union(*groups)
    facts: list[Fact] = [*graph.around(asked).edges, *(state for state in graph.states if state.entity in asked)]
    relations = [text for text, _ in Counter(map(_relation, facts)).most_common(MAX_RELATIONS)]
    likeness: dict[str, float] = {}
    if relation and relations:
        vectors = await models.embed_sentences([relation, *relations])
        likeness = dict(zip(relations, _scaled(vectors[1:] @ vectors[0]), strict=True))
    (phrase,) = await models.embed_phrases([sought])

    def rank() -> list[FrameView]:
        visual = _scaled(vectors_of(left) @ phrase)
        by_graph = _graph_scores(graph, groups, likeness, left, WIDE_REACH_SECONDS if wide else REACH_SECONDS)
        scores = GRAPH_WEIGHT * _scaled(by_graph) + VISUAL_WEIGHT * visual
        best = np.argsort(-scores, kind="stable")[:CANDIDATES]
        temporal = [max((graph.coherence(key, left[index].start) for key in asked), default=0) for index in best]
        picked = list(best[np.argsort(-scores[best] - TEMPORAL_WEIGHT * _scaled(np.array(temporal)))][:MORE_FRAMES])
        # The graph knows only what was captioned or tracked, so the wide round also takes the best frame outside it.
        if wide and visual.argmax() not in picked:
            picked[-1] = visual.argmax()
        return [left[index] for index in picked]

    return await asyncio.to_thread(rank)


def _graph_scores(
    graph: Graph, groups: list[dict[str, float]], likeness: Mapping[str, float], views: list[FrameView], reach: float
) -> NDArray[np.float64]:
    """For each entity of the question, its best fact near the frame, by how like its relation is to the one asked."""
    starts, ends = np.array([view.start for view in views]), np.array([view.end for view in views])
    streams, scores = np.array([view.stream for view in views]), np.zeros((len(groups), len(views)))
    for group, own in zip(groups, scores, strict=True):
        for key, weight in group.items():
            facts: list[Fact] = [*graph.edges_of(key), *graph.history(key)]
            for fact in facts:
                near = np.clip(1 - np.maximum(fact.start - ends, starts - fact.end) / reach, 0, 1)
                worth = OTHER_RELATION + (1 - OTHER_RELATION) * likeness.get(_relation(fact), 0)
                np.maximum(own, weight * worth * near * (streams == fact.stream), out=own)
    return np.asarray(scores.sum(axis=0))


def _relation(fact: Fact) -> str:
    return fact.relation if isinstance(fact, Edge) else fact.state


def _scaled(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return (scores - scores.min()) / (np.ptp(scores) or 1)
