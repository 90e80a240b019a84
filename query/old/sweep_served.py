"""The steps of a sweep with a served model. Each gives None to fall back on the embedded step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field

from framelore.query.agent.prompt_items import (
    PROMPT_ITEM_SHARE,
    PromptItem,
    ask_served,
    ask_verdict,
    frame_items,
    frames_allowed,
    limits_of,
    to_result,
    tokens_allowed,
    tokens_of,
)
from framelore.query.old.recall import memory_notes, sentence_items
from framelore.query.old.sweep_steps import Mark, Operation, Probe, Reduction, Shot, SweepSpan
from framelore.query.tools.passages import read_interval
from framelore.query.tools.views import evenly, spread_views
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import tell_moments, tell_times

PROBE_FRAMES = 32
PROBE_FRAMES_PER_SECOND = 2.0
SHOT_TOKENS = 90
"""What a scene's words are taken to cost, in sizing a batch."""
MARK_REPLY_TOKENS = 45

MAP_INSTRUCTIONS = """\
The exhibits are consecutive scenes, each with its caption, its speech and its middle frame. Do not answer yet. Mark \
every scene that may bear on the question, however many there are: its `exhibit`, what it shows in `seen`, a \
`confidence` from 1 (a faint chance) to 5 (certain), and in `entities` the names, such as person_a, of those that the \
question means."""
REDUCE_INSTRUCTIONS = """\
The exhibits are the scenes that were marked as bearing on the question, in time order. Do not answer yet. Group them \
into spans by `first` and `last` exhibit, one span for each separate occurrence or event, and leave out those that are \
beside the point. Give the `operation` that will answer: "sum" to count or add up over spans, "merge" to tell one \
story or list from all of them, "select" where one span holds the answer."""
PROBE_INSTRUCTIONS = """\
The exhibits are the frames and speech of one span, in time order. In `seen`, say what it shows that bears on the \
question. In `count`, give how many separate times the thing asked about occurs in this span alone: 0 if it does not."""


class MarkedScene(BaseModel):
    exhibit: int
    seen: str
    confidence: Literal[1, 2, 3, 4, 5]
    entities: list[str] = []


class Marking(BaseModel):
    scenes: list[MarkedScene]


class MarkedSpan(BaseModel):
    first: int
    last: int


class Grouping(BaseModel):
    spans: list[MarkedSpan]
    operation: Operation


class Probing(BaseModel):
    seen: str
    count: int = Field(ge=0)


class ServedSweep:
    def __init__(self, context: QueryContext) -> None:
        self._context = context
        self.available = limits_of(context) is not None

    def batch_size(self, wanted: int) -> int:
        if not self.available:
            return wanted
        by_words = tokens_allowed(self._context, PROMPT_ITEM_SHARE) // SHOT_TOKENS
        return max(1, min(by_words, frames_allowed(self._context, wanted) or wanted))

    async def map(self, shots: Sequence[Shot]) -> list[Mark] | None:
        if not self.available:
            return None
        context, prompt_items = self._context, []
        for shot in shots:
            middle = [shot.middle] if shot.middle and frames_allowed(context, 1) else []
            frames = await frame_items(context, "sweep", middle)
            text = " ".join([*shot.captions, *(f"Speech: {sentence.text}" for sentence in shot.sentences)])
            picture = shot.middle.picture if shot.middle else None
            citation = Citation(shot.stream, shot.start, shot.end, "frame" if picture else "speech", text, picture)
            prompt_items.append(PromptItem(citation, frames[0].image if frames else None))
        reply = await ask_served(
            context, MAP_INSTRUCTIONS, "", prompt_items, Marking, MARK_REPLY_TOKENS * (len(shots) + 2)
        )
        if reply is None:
            return None
        marked = sorted({one.exhibit: one for one in reply.scenes if 0 <= one.exhibit < len(shots)}.items())
        return [
            Mark(replace(prompt_items[index].citation, text=one.seen), one.confidence, tuple(one.entities))
            for index, one in marked
        ]

    async def reduce(self, marks: Sequence[Mark]) -> Reduction | None:
        """Marks that don't fit one prompt are reduced part by part: none is cut for its rank."""
        if not self.available:
            return None
        spans: list[SweepSpan] = []
        operation: Operation = "sum" if self._context.plan.want == "count" else "select"
        for part in self._parts(sorted(marks, key=lambda mark: (mark.citation.stream, mark.citation.start))):
            prompt_items = [_mark_item(mark) for mark in part]
            tokens = MARK_REPLY_TOKENS * (len(part) // 2 + 2)
            reply = await ask_served(self._context, REDUCE_INSTRUCTIONS, "", prompt_items, Grouping, tokens)
            if reply is None:
                return None
            operation, reached = reply.operation, 0
            for span in sorted(reply.spans, key=lambda span: span.first):
                # Spans that overlap would be counted twice.
                own = part[max(reached, span.first) : max(0, span.last + 1)]
                if own:
                    spans.append(
                        SweepSpan(tuple(mark for mark in own if mark.citation.stream == own[0].citation.stream))
                    )
                    reached = span.last + 1
        return Reduction(operation, tuple(spans))

    def _parts(self, marks: Sequence[Mark]) -> list[list[Mark]]:
        parts: list[list[Mark]] = []
        room = 0
        for mark in marks:
            cost = tokens_of([_mark_item(mark)])
            if cost > room:
                parts.append([])
                room = tokens_allowed(self._context, PROMPT_ITEM_SHARE)
            parts[-1].append(mark)
            room -= cost
        return parts

    async def probe(self, span: SweepSpan) -> Probe | None:
        if not self.available:
            return None
        context, cited = self._context, span.citation
        stretch = (cited.stream, cited.start, cited.end)
        count = frames_allowed(
            context, min(PROBE_FRAMES, max(1, int((cited.end - cited.start) * PROBE_FRAMES_PER_SECOND)))
        )
        prompt_items = sentence_items(await read_interval(context, *stretch))
        prompt_items += await frame_items(
            context, "sweep", await spread_views(context, stretch, count) if count else []
        )
        prompt_items.sort(key=lambda prompt_item: prompt_item.citation.start)
        reply = await ask_served(context, PROBE_INSTRUCTIONS, "", prompt_items or [_mark_item(span.marks[0])], Probing)
        return Probe(span, reply.count, reply.seen, signals=3) if reply else None

    async def conclude(self, reduction: Reduction, probes: Sequence[Probe]) -> Result | None:
        """A frame of each span is shown beside its findings, so that spans can be compared with one another."""
        if not self.available:
            return None
        context = self._context
        summing = reduction.operation == "sum" and context.plan.want == "count"
        held = [probe for probe in probes if probe.count or not summing]
        citations = [replace(probe.span.citation, text=probe.seen or probe.span.citation.text) for probe in held]
        if summing and context.plan.unit != "individuals":
            # A model miscounts a long list, so the sum is ours.
            count = sum(probe.count for probe in held)
            when = tell_moments(context, [(one.stream, one.start) for one in citations])
            text = f"It happened {tell_times(count)}, {when}." if held else "That never happened."
            return Result(text, value=count, confidence=0.8, citations=tuple(citations))
        prompt_items = [PromptItem(citation) for citation in citations]
        for one in evenly(citations, frames_allowed(context, PROBE_FRAMES)):
            prompt_items += await frame_items(
                context, "sweep", await spread_views(context, (one.stream, one.start, one.end), 1)
            )
        prompt_items.sort(key=lambda prompt_item: prompt_item.citation.start)
        notes = f"Every scene was checked, and only these bear on the question. They are to {reduction.operation}."
        verdict = await ask_verdict(context, f"{notes}\n{await memory_notes(context)}", prompt_items)
        return to_result(context, verdict, prompt_items) if verdict else None


def _mark_item(mark: Mark) -> PromptItem:
    who = f" Meant: {', '.join(mark.entities)}." if mark.entities else ""
    return PromptItem(replace(mark.citation, text=f"{mark.citation.text}{who} Confidence {mark.confidence} of 5."))
