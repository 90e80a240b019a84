"""What a question adds to the entity graph. It is marked as a guess: it steers where to look, and proves nothing."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from framelore.ingest.types.observations import record_id
from framelore.memory.graph.graph import Graph
from framelore.memory.store.store import DiskFull
from framelore.memory.types.records import Edge, Entity, State
from framelore.query.types.context import Citation, QueryContext

MAX_RELATIONS = 8
"""From one round."""


class GuessedRelation(BaseModel):
    exhibit: int
    subject: str = Field(max_length=200)
    relation: str = Field(max_length=200)
    object: str | None = Field(None, max_length=200)


async def guess_relations(
    context: QueryContext, graph: Graph, placed: Sequence[tuple[Citation, GuessedRelation]], served: bool
) -> list[Edge | State]:
    """Store those between entities that the graph already has. A question makes no new entity."""
    facts: list[Edge | State] = []
    for frame, told in placed[:MAX_RELATIONS]:
        subject = _entity(graph, told.subject, frame)
        if subject is None or frame.kind != "frame":
            continue
        target = _entity(graph, told.object or "", frame)
        text = " ".join(filter(None, (subject.name, told.relation, told.object)))
        shared: dict[str, Any] = {
            "id": record_id(Edge if target else State, frame.stream, frame.start, f"q{zlib.crc32(text.encode())}"),
            "stream": frame.stream,
            "start": frame.start,
            "end": frame.start,
            "text": text,
            "known_at": context.window.at,
            "sources": (frame.picture,) if frame.picture else (),
            "made_by": "served" if served else "embedded",
            "origin": "question",
        }
        if target:
            facts.append(Edge(family="action", subject=subject.id, relation=told.relation, object=target.id, **shared))
        else:
            facts.append(State(entity=subject.id, state=told.relation, **shared))
    # An answer does not wait for room on the disk.
    with suppress(DiskFull):
        await context.resources.store.put(facts, wait=False)
    return facts


def _entity(graph: Graph, words: str, frame: Citation) -> Entity | None:
    """None where the words fit several that were about at the time."""
    named = [entity for entity in graph.find(words) if entity.stream == frame.stream]
    about = named if len(named) == 1 else [entity for entity in named if entity.start <= frame.start <= entity.end]
    return about[0] if len(about) == 1 else None
