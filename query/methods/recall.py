"""`recall`, after GCAgent: perceive where to look, act on what is there, and reflect on what was seen."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from framelore.config.errors import FrameloreError, InputError
from framelore.ingest.types.observations import record_id
from framelore.memory.prompt_context import episodes_of, memory_text
from framelore.memory.types.records import Reflection
from framelore.models.client import ModelError
from framelore.query.agent.exhibits import MAX_TEXT, Exhibits
from framelore.query.agent.verdicts import ANSWER, Verdict, asked_of, to_result
from framelore.query.tools.calls import MAX_LIMIT, Arguments, Instant, Item, ToolResult, narrowed
from framelore.query.tools.catalogue import TOOLS
from framelore.query.tools.coverage import unwatched
from framelore.query.tools.frames import even_views
from framelore.query.types.context import Asking, Result, Scope

MAX_FRAMES, FRAMES_PER_SECOND, MAX_SPANS, HITS, NOTES = 32, 2, 6, 12, 6
MEMORY_SHARE = 0.2
"""Of the context. The more the episodes take, the less is left for words and frames."""

PERCEIVE = f"""\
Don't answer yet. After the question come the memory of the whole time, and search hits, which may all be wrong. Name \
the fewest spans, at most {MAX_SPANS}, that must be watched and heard to answer it, also ones that search missed. \
Spell since and until as the times here are."""
REFLECT = "In note, say in a sentence or two what these frames show that bears on the question, and nothing else."


class Span(BaseModel):
    stream: str = ""
    since: str
    until: str


class Perception(BaseModel):
    spans: list[Span]


class Note(BaseModel):
    note: str


async def recall(asking: Asking) -> Result | None:
    """Picks a few stretches from the episodes and studies them: for what was said or done at an unknown time."""
    acting = Exhibits(asking, "recall")
    tokens = int(acting.limits.context_tokens * MEMORY_SHARE)
    memory = await memory_text(asking.store, asking.window, tokens, lambda *at: acting.spell(Instant(*at)))
    context = {**asked_of(asking), "memory": memory.splitlines()}
    if (spans := await _perceive(asking, context)) is None:
        return None
    acting.add(context)
    for span in spans:
        window = span.window
        heading = {"span": [Instant(window.streams[0], time) for time in (window.since, window.until)]}
        acting.add(heading, await TOOLS["transcript"].call(span, {"limit": MAX_LIMIT}))
        count = min(MAX_FRAMES // len(spans), 1 + int((window.until - window.since) * FRAMES_PER_SECOND))
        await acting.add_frames(await even_views(span, count), await unwatched(span, "sight"), 1 / len(spans))
    if (verdict := await acting.ask(ANSWER, Verdict, stated=True)) is None:
        return None
    asking.best_so_far = result = to_result(asking, acting, verdict)
    asking.report("recall", f"Act: {result.text}")
    seen = [item for item in acting.cited(verdict.evidence) if item.image is not None]
    if seen and result.known and result.value != 0 and not asking.store.frozen:
        degraded = len(asking.usage.degraded)
        # The answer stands whatever becomes of the note.
        with suppress(FrameloreError):
            await _reflect(asking, seen, result.confidence)
        del asking.usage.degraded[degraded:]
    return result


async def _perceive(asking: Asking, context: dict[str, object]) -> list[Scope] | None:
    exhibits, window = Exhibits(asking, "recall"), asking.window
    covers = {
        name: [Instant(name, max(own.start, window.since)), Instant(name, min(own.end, window.until))]
        for name, own in asking.extents.items()
        if name in window.streams
    }
    # Only here: a reflection says where to look, and no answer rests on it.
    notes = await asking.store.latest(Reflection, window, NOTES)
    derived = [[note.stream, Instant(note.stream, note.start), note.text[: MAX_TEXT // 3]] for note in notes]
    exhibits.add({**context, "streams": covers, "derived": derived})
    with suppress(ModelError):
        hits = await TOOLS["search"].call(asking, {"query": asking.question.question, "limit": HITS})
        exhibits.add({"tool": "search"}, hits)
    if (reply := await exhibits.ask(PERCEIVE, Perception)) is None:
        return None
    spans = []
    for span in reply.spans[:MAX_SPANS]:
        named = {"streams": [span.stream] * (span.stream in window.streams), "since": span.since, "until": span.until}
        with suppress(InputError, ValidationError):
            spans.append(narrowed(replace(asking, bounded=True), Arguments.model_validate(named)))
    asking.report("recall", f"Perceive: {len(spans)} spans.")
    return spans or [asking]


async def _reflect(asking: Asking, seen: Sequence[Item], confidence: float) -> None:
    """The model is shown frames of one episode and nothing else, so that forgetting their time forgets the note."""
    resources, best, question = asking.resources, seen[0].citation, asking.question.question
    moment = replace(asking.window, streams=(best.stream,), since=best.start, until=best.start)
    episode = next(reversed(await episodes_of(resources.store, moment)), None)
    start, end = (episode.start, episode.end) if episode else (best.start, best.start)
    own = [one for one in seen if one.citation.stream == best.stream and start <= one.citation.start <= end] or seen[:1]
    exhibits, times = Exhibits(asking, "recall"), sorted(one.citation.start for one in own)
    exhibits.add({"question": question}, ToolResult(own))
    if not ((reply := await exhibits.ask(REFLECT, Note)) and reply.note.strip()):
        return
    reflection = Reflection(
        id=record_id(Reflection, best.stream, times[0], zlib.crc32(question.encode())),
        stream=best.stream,
        start=times[0],
        end=times[-1],
        text=reply.note[:MAX_TEXT],
        vector=(await resources.models.embed_sentences([question]))[0],
        known_at=asking.window.at,
        sources=tuple(one.citation.picture for one in own if one.citation.picture),
        made_by="served",
        episode=episode.id if episode else None,
        question=question,
        confidence=confidence,
    )
    await resources.store.put([reflection], wait=False)
    asking.report("recall", f"Reflect, marked as derived: {reflection.text}")
