"""GCAgent's reflection: what answering saw is written back. It guides later searches, and is never evidence."""

import zlib
from contextlib import suppress
from dataclasses import replace

from framelore.ingest.types.observations import record_id
from framelore.memory.store.store import DiskFull
from framelore.memory.types.records import Episode, Reflection
from framelore.query.types.context import QueryContext, Result

LEAST_CONFIDENCE = 0.5
SAME_QUESTION = 0.8
"""Cosine of two questions at which what one found is worth a look for the other."""
MOST_REMEMBERED = 3


async def reflect(context: QueryContext, result: Result, seen: str, served: bool) -> Reflection | None:
    """Only what was found in a frame is kept: the words are in memory already, and an absence has no place."""
    frames = [citation for citation in result.citations if citation.kind == "frame"]
    if not (frames and result.known and result.confidence >= LEAST_CONFIDENCE and seen) or result.value == 0:
        return None
    store, frame, question = context.resources.store, frames[0], context.plan.text
    moment = replace(context.window, streams=(frame.stream,), since=frame.start, until=frame.start)
    episodes = await store.read(Episode, moment)
    reflection = Reflection(
        id=record_id(Reflection, frame.stream, frame.start, zlib.crc32(question.encode())),
        stream=frame.stream,
        start=frame.start,
        end=frame.end,
        text=seen,
        vector=(await context.resources.models.embed_sentences([question]))[0],
        known_at=context.window.at,
        sources=tuple(citation.picture for citation in frames if citation.picture),
        made_by="served" if served else "embedded",
        episode=episodes[-1].id if episodes else None,
        question=question,
        confidence=result.confidence,
    )
    # An answer does not wait for room on the disk.
    with suppress(DiskFull):
        await store.put([reflection], wait=False)
    return reflection


async def remembered(context: QueryContext) -> list[Reflection]:
    """What questions like this one saw. A reflection's vector is that of its question."""
    store = context.resources.store
    if not await store.latest(Reflection, context.window, 1):
        return []
    (vector,) = await context.resources.models.embed_sentences([context.plan.text])
    near = await store.nearest(Reflection, vector, context.window, MOST_REMEMBERED)
    return [reflection for reflection, cosine in near if cosine >= SAME_QUESTION]


async def remembered_moments(context: QueryContext) -> list[tuple[str, float]]:
    return [(one.stream, one.start) for one in await remembered(context) if one.start >= context.window.since]
