"""`sweep`, after MR. Video's MapReduce: map every scene, reduce to spans, probe each, and reduce again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from pydantic import BaseModel

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.models.chat import ReplyT
from framelore.query.agent.exhibits import REPLY_TOKENS, Exhibits
from framelore.query.agent.verdicts import ANSWER, CONFIDENCE, Verdict, asked_of, to_result
from framelore.query.methods.shots import Shot, shots_of, unswept
from framelore.query.tools.calls import Instant, Item, ToolResult
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE
from framelore.query.tools.frames import even_views
from framelore.query.tools.views import evenly, image_of
from framelore.query.types.context import Asking, Citation, Result
from framelore.query.types.sentences import tell_duration

BATCH, PROBE_FRAMES, PROBE_FRAMES_PER_SECOND = 32, 32, 2
PARALLEL = 4
"""Prompts of one question that are out at once. More would keep other questions waiting."""
TOKENS_PER_SCENE, MAX_REPLY_TOKENS = 40, 4000
"""A reply must have room to name every scene."""

DECIDE = """\
Every scene of a recording will be searched for the question. In operation, say how the findings make the answer: sum \
(a count of separate occurrences), sum_seconds (their total length), merge (a list, summary or story, or a count of \
different individuals) or select (one finding holds it). In senses, say which the question needs."""
MAP = """\
Don't answer yet. The items are scenes, with their words and middle frame. Mark every one that may bear on the \
question, however many: its id, in seen what it shows or says in a few words, and a confidence from 1 (a faint chance) \
to 5. For a summary, mark each that adds something."""
REDUCE = """\
Don't answer yet. The items are the scenes that may bear on the question. Group them into spans by first and last id, \
one for each event, and leave out only what is beside the point. For each, write the question to put to its frames."""
PROBE = """\
The items are the words and frames of one span. In seen, answer span_question from them. In occurrences, give the \
first and last id of each separate thing or event that the question itself asks about: none if there is none here. Set \
unsure if the span does not let you tell."""
CONCLUDE = f"""{ANSWER}
Every scene was searched, and the items are all that was found. With only_a_part, keep in seen all that bears on it."""

T = TypeVar("T")


class Decision(BaseModel):
    operation: Literal["sum", "sum_seconds", "merge", "select"]
    senses: list[Sense] = []


class Mark(BaseModel):
    id: int
    seen: str
    confidence: Literal[1, 2, 3, 4, 5]


class Marks(BaseModel):
    scenes: list[Mark]


class Run(BaseModel):
    first: int
    last: int


class Span(Run):
    question: str


class Spans(BaseModel):
    spans: list[Span]


class Probe(BaseModel):
    seen: str
    occurrences: list[Run]
    unsure: bool = False


async def sweep(asking: Asking) -> Result | None:
    """Goes through every scene, slowly: for "how often", "every" and summaries of a long time."""
    exhibits = Exhibits(asking, "sweep")
    exhibits.add(asked_of(asking))
    decision = await exhibits.ask(DECIDE, Decision)
    return await _Sweep(asking, decision, await shots_of(asking), exhibits).run() if decision else None


class _Sweep:
    def __init__(self, asking: Asking, decision: Decision, shots: Sequence[Shot], first: Exhibits) -> None:
        self._asking, self._decision, self._shots, self._sees = asking, decision, shots, bool(first.limits.images)
        self._batch = min(BATCH, first.frames_at_once or BATCH)
        self._turns = asyncio.Semaphore(min(PARALLEL, first.limits.parallel))
        self._places = {shot.item.id: place for place, shot in enumerate(shots)}
        self._occurrences: list[Citation] = []
        self._skipped = False
        """Something got no reply, or none that settles it."""

    async def run(self) -> Result | None:
        batches = [self._shots[first : first + self._batch] for first in range(0, len(self._shots), self._batch)]
        marks = await self._each(self._map, batches)
        self._report(f"Map: {len(marks)} of {len(self._shots)} scenes marked.", marks)
        spans = await self._reduce(marks)
        self._report(f"Reduce: {len(spans)} spans, to {self._decision.operation}.", marks)
        findings = await self._each(self._probe, spans)
        self._report(f"Probe: {len(self._occurrences)} occurrences.", findings)
        if self._skipped and not findings:
            return None
        result = await self._conclude(findings)
        return await self._qualified(result) if result and result.known else result

    async def _map(self, batch: Sequence[Shot]) -> list[Item]:
        images = {one.item.id: await image_of(self._asking, one.view) for one in batch if one.view and self._sees}
        items = [replace(one.item, image=images.get(one.item.id)) for one in batch]
        marks = {
            item.id: Item(item.id, item.citation, {"seen": mark.seen, "confidence": mark.confidence})
            for exhibits, _, reply in await self._ask(items, MAP, Marks, TOKENS_PER_SCENE)
            for mark in reply.scenes
            for item in exhibits.cited([mark.id])
        }
        return [marks[item.id] for item in items if item.id in marks]

    async def _reduce(self, marks: Sequence[Item]) -> list[tuple[list[Shot], str]]:
        """No scene is in two spans, and an event that the seam of two prompts cut is one span again."""
        spans: list[tuple[list[Shot], str]] = []
        reached = 0
        for exhibits, _, reply in await self._ask(marks, REDUCE, Spans, TOKENS_PER_SCENE):
            for order, span in enumerate(sorted(reply.spans, key=lambda span: span.first)):
                if not (ends := self._ends(exhibits, span)):
                    continue
                first, last = sorted(self._places[end.id] for end in ends)
                for place in range(max(first, reached), last + 1):
                    shot = self._shots[place]
                    goes_on = spans and place == reached and (place > first or order == 0)
                    if not goes_on or spans[-1][0][0].item.citation.stream != shot.item.citation.stream:
                        spans.append(([], span.question))
                    spans[-1][0].append(shot)
                    reached = place + 1
        return spans

    async def _probe(self, span: tuple[list[Shot], str]) -> list[Item]:
        times: dict[Exhibits, list[float]] = {}

        async def show(exhibits: Exhibits, shots: Sequence[Shot]) -> None:
            first, end = shots[0].item.citation, shots[-1].item.citation.end
            count = min(PROBE_FRAMES, 1 + int((end - first.start) * PROBE_FRAMES_PER_SECOND))
            views = await even_views(self._asking.during(streams=(first.stream,), since=first.start, until=end), count)
            # The span's last instant is the next scene's first.
            views = evenly([view for view in views if view.start < end] or views, exhibits.frames_at_once)
            times[exhibits] = [*(view.start for view in views), end]
            # A caption may lead here, but is not to be counted.
            lines = [one for shot in shots for one in shot.lines if one.citation.kind != "caption" or not self._sees]
            exhibits.add({"span_question": span[1]}, ToolResult(lines))
            await exhibits.add_frames(views)

        findings = []
        for exhibits, shots, reply in await self._ask(span[0], PROBE, Probe, show=show):
            self._skipped |= reply.unsure
            found = []
            for ends in filter(None, (self._ends(exhibits, run) for run in reply.occurrences)):
                first, last = sorted((end.citation for end in ends), key=lambda end: end.start)
                # A frame stands for the time until the next.
                following = (time for time in times[exhibits] if time > last.start and last.kind == "frame")
                found.append(replace(first, end=next(following, last.end)))
            self._occurrences += found
            whole = replace(shots[0].item.citation, end=shots[-1].item.citation.end)
            facts = {"found": reply.seen, "at": [Instant(one.stream, one.start) for one in found[1:]]}
            findings.append(Item(shots[0].item.id, found[0] if found else whole, facts))
        return findings

    async def _conclude(self, findings: Sequence[Item]) -> Result | None:
        asking, total = self._asking, self._sum()
        if total and not asking.question.options:
            return total

        async def show(exhibits: Exhibits, part: Sequence[Item]) -> None:
            heading = {"only_a_part": len(part) < len(findings), "total_found": total and total.text}
            exhibits.add(heading, ToolResult(part))

        # Findings that don't fit one prompt are merged part by part, until they do.
        while parts := await self._ask(findings, CONCLUDE, Verdict, show=show, empty=True):
            exhibits, part, verdict = parts[0]
            if len(part) == len(findings):
                result = to_result(asking, exhibits, verdict)
                return replace(total, choice=result.choice) if total else result
            if len(parts) >= len(findings):
                break
            findings = [
                replace([*exhibits.cited(one.evidence), *part][0], facts={"found": f"{one.seen} {one.answer}"})
                for exhibits, part, one in parts
            ]
        return total

    def _sum(self) -> Result | None:
        """A model miscounts a long list."""
        found = sorted(self._occurrences, key=lambda one: one.start)
        when = f", {self._asking.tell_starts(found)}" if found else ""
        value: float = len(found)
        text = f"I counted {value or 'none'}{when}."
        if found and self._decision.operation == "sum_seconds":
            value = round(IntervalSet((one.start, one.end) for one in found).seconds, 1)
            text = f"About {tell_duration(value)} in all{when}."
        result = Result(text, value=value, confidence=CONFIDENCE[2], citations=tuple(found))
        return result if self._decision.operation in ("sum", "sum_seconds") else None

    async def _qualified(self, result: Result) -> Result:
        watched, lost, expired = await unswept(self._asking, self._decision.senses, self._sees)
        if result.value == 0 and (self._skipped or lost >= TOLERATED_GAP_SHARE * (watched + lost)):
            text = "I can't tell: I found none, but could not check all of that time."
            return Result(text, False, choice=result.choice, expired=expired)
        if self._skipped or lost >= NOTABLE_GAP_SECONDS:
            # First, since a long answer is cut at its end.
            text = f"I could not check all of that time, so I may have missed some. {result.text}"
            return replace(result, text=text, expired=expired)
        return result

    async def _ask(
        self,
        things: Sequence[T],
        instructions: str,
        schema: type[ReplyT],
        tokens_each: int = 0,
        show: Callable[[Exhibits, Sequence[T]], Awaitable[None]] | None = None,
        empty: bool = False,
    ) -> list[tuple[Exhibits, Sequence[T], ReplyT]]:
        """In as many prompts as it takes to show all of them. Without `show`, they are items."""
        replies, left = [], [things] if things or empty else []
        while left:
            part, exhibits = left.pop(), Exhibits(self._asking, "sweep")
            listed = [] if show else [one for one in part if isinstance(one, Item)]
            exhibits.add({**asked_of(self._asking), "operation": self._decision.operation}, ToolResult(listed))
            if show:
                await show(exhibits, part)
            tokens = max(REPLY_TOKENS, tokens_each * len(part))
            fits = tokens <= MAX_REPLY_TOKENS and await exhibits.holds_all(instructions, schema, tokens)
            if not fits and len(part) > 1:
                left += [part[len(part) // 2 :], part[: len(part) // 2]]
                continue
            if reply := await exhibits.ask(instructions, schema, tokens):
                replies.append((exhibits, part, reply))
            self._skipped |= not (fits and reply)
        return replies

    async def _each(self, step: Callable[[T], Awaitable[list[Item]]], things: Sequence[T]) -> list[Item]:
        async def in_turn(thing: T) -> list[Item]:
            async with self._turns:
                return await step(thing)

        tasks = [asyncio.ensure_future(in_turn(thing)) for thing in things]
        try:
            return [item for own in await asyncio.gather(*tasks) for item in own]
        finally:
            for task in tasks:
                task.cancel()

    def _ends(self, exhibits: Exhibits, run: Run) -> list[Item]:
        ends = [*exhibits.cited([run.first]), *exhibits.cited([run.last])]
        self._skipped |= len(ends) < 2
        return ends if len(ends) == 2 else []

    def _report(self, text: str, closest: Sequence[Item]) -> None:
        self._asking.report("sweep", text)
        cited = tuple(one.citation for one in closest)
        self._asking.best_so_far = Result("I did not finish going through it.", False, citations=cited)
