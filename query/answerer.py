"""Answers a question: plans it, escalates from cheap methods to costly ones, and composes the answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import structlog

from framelore.config.errors import FrameloreError, InputError
from framelore.ingest.types.media import Sense
from framelore.memory.types.window import Extent, Window
from framelore.models.chat import Deadline, Usage
from framelore.query.admission import LOOKING, AdmissionQueue, Overloaded, Ticket, Workload, on_server
from framelore.query.agent.briefing import brief
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.loop import run_agent
from framelore.query.conversations import Conversations
from framelore.query.grammar.planner import Planner
from framelore.query.methods.catalogue import METHODS
from framelore.query.old.auto import climb, vetted
from framelore.query.old.compute import is_measurable
from framelore.query.scope import OptionalTime, asked_window, narrow
from framelore.query.tools.backlog import qualify_by_backlog, with_unstored
from framelore.query.tools.coverage import missed
from framelore.query.tools.doubts import qualify_by_doubts
from framelore.query.tools.evidence import to_evidence
from framelore.query.tools.infrared import qualify_by_light
from framelore.query.types.context import Asking, Exchange, QueryContext, Resources, Result, Scope, Waiting
from framelore.query.types.messages import Answer, AskedWindow, Gap, Question, Step
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, MAX_WORDS, shorten

log = structlog.get_logger()

MAX_EVIDENCE = 12
MAX_ROWS = 500
MAX_GAPS = 50


@dataclass
class _Progress:
    """What is known so far, which is answered if the deadline passes."""

    usage: Usage
    ticket: Ticket
    steps: list[Step] = field(default_factory=list)
    contexts: list[QueryContext] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    asking: Asking | None = None

    def release(self) -> None:
        """Results and contexts refer to each other, which would keep a month's visits until a full collection."""
        for context in self.contexts:
            context.best_so_far = None
        self.results.clear()
        self.contexts.clear()


class Answerer:
    def __init__(
        self,
        resources: Resources,
        clock: Callable[[], float] = time.time,
        climb: Callable[[QueryContext], Awaitable[Result]] = climb,
        prepare: Callable[[Window, Sense | None, bool], Awaitable[None]] | None = None,
        waiting: Callable[[], list[Waiting]] = list,
    ) -> None:
        """`prepare` stores what live streams hold open of a window, for one sense or both, or for tracks alone.

        `waiting` gives what they have not yet analysed.
        """
        self._prepare = prepare
        self._waiting = waiting
        self._resources = resources
        self._climb = climb
        self._clock = clock
        self._queues: dict[Workload, AdmissionQueue] = {}
        self._planner = Planner(resources, clock)
        self._conversations = Conversations(clock)

    def forget_conversations(self) -> None:
        self._planner = Planner(self._resources, self._clock)
        self._conversations = Conversations(self._clock)

    async def warm_up(self) -> None:
        await self._planner.warm_up()

    async def window(
        self, streams: Sequence[str] | None, since: OptionalTime, until: OptionalTime, at: OptionalTime
    ) -> Window:
        extents = await self._resources.store.extents()
        return asked_window(self._resources.settings, extents, self._clock(), streams, since, until, at)

    async def scope(self, at: OptionalTime = None, streams: Sequence[str] | None = None) -> Scope:
        """All that a tool may read as of that time, with what live streams hold open stored first."""
        if self._prepare:
            await self._prepare(await self.window(streams, None, None, at), None, False)
        waiting, extents = await self._backlog_and_extents()
        window = asked_window(self._resources.settings, extents, self._clock(), streams, None, None, at)
        return Scope(self._resources, window, extents, waiting)

    async def answer(
        self, question: Question, *, deadline: float | None = None, on_step: Callable[[Step], None] | None = None
    ) -> Answer:
        """`deadline` is in seconds. A failure is an answer with the status "error".

        Raises Overloaded where other questions leave too little of the deadline.
        """
        due = None if deadline is None else Deadline(asyncio.get_running_loop().time(), deadline)
        began, progress = time.perf_counter(), _Progress(Usage(deadline=due), Ticket(self._queues, due))

        def step(one: Step) -> None:
            progress.steps.append(one)
            if on_step:
                on_step(one)

        try:
            await self._execute_until(deadline, question, progress, step)
            answer = await self._compose(question, progress)
        except Overloaded:
            raise
        except FrameloreError as error:
            answer = _failure(question, str(error), isinstance(error, InputError))
        except Exception as error:
            log.exception("a question failed", question=question.id)
            answer = _failure(
                question, f"Answering failed with {type(error).__name__}. The log has the details.", False
            )
        usage = progress.usage
        if usage.prompt_tokens or usage.completion_tokens:
            answer.usage = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
        answer.degraded = list(dict.fromkeys(usage.degraded)) or None
        if question.options and answer.choice is None:
            answer.choice = 0
        if question.explain:
            answer.steps = progress.steps
            plans = [one.plan.model_dump(mode="json", exclude_defaults=True) for one in progress.contexts]
            answer.plan = plans[0] | ({"then": plans[1:]} if plans[1:] else {}) if plans else None
        progress.release()
        answer.seconds = round(time.perf_counter() - began, 3)
        return answer

    async def _execute_until(
        self, deadline: float | None, question: Question, progress: _Progress, on_step: Callable[[Step], None]
    ) -> None:
        limit = asyncio.timeout(deadline)
        try:
            async with limit:
                await self._execute(question, progress, on_step)
            progress.ticket.release()
        except TimeoutError:
            if not limit.expired():
                raise
            on_step(Step(method="auto", text="The deadline passed."))
            late = Result("I ran out of time before I found an answer.", known=False)
            for context in progress.contexts[len(progress.results) :] or ():
                progress.results.append(vetted(context, context.best_so_far or late))
            progress.results = progress.results or [late]
        finally:
            progress.ticket.release(finished=False)

    async def _execute(self, question: Question, progress: _Progress, on_step: Callable[[Step], None]) -> None:
        resources = self._resources
        waiting, extents = await self._backlog_and_extents()
        asked = (question.streams, question.since, question.until, question.at)
        window = asked_window(resources.settings, extents, self._clock(), *asked)
        if not extents.keys() & window.streams:
            progress.results.append(Result("Nothing has been recorded yet.", known=False))
            return
        limits = resources.served.limits("answer", window.streams)
        if limits and question.method not in ("now", "compute") and self._climb is climb:
            await progress.ticket.acquire(on_server(LOOKING, limits))
            if self._prepare:
                await self._prepare(window, None, False)
                waiting, extents = await self._backlog_and_extents()
            progress.asking = asking = Asking(
                resources,
                window,
                extents,
                waiting,
                question.since is not None,
                on_step,
                progress.usage,
                question=question,
            )
            if question.method in METHODS:
                result = await METHODS[question.method](asking)
            else:
                exhibits = Exhibits(asking, "agent")
                await brief(asking, exhibits, self._conversations.within(question.conversation, window), None)
                result = await run_agent(asking, exhibits, METHODS)
            if result:
                progress.results.append(
                    replace(result, method=question.method if question.method in METHODS else "agent")
                )
                self._conversations.add(
                    question.conversation, Exchange(question.question, result.text, window, result.citations)
                )
                return
            progress.asking = None
        for planned in await self._planner.plan(question, window, extents, progress.usage, progress.ticket):
            own = narrow(window, planned.plan, extents, question.since is not None)
            if self._prepare:
                await self._prepare(own, planned.plan.sense, is_measurable(planned.plan) or bool(planned.plan.state))
                waiting, extents = await self._backlog_and_extents()
            context = QueryContext(
                resources, own, extents, waiting, bool(planned.plan.since) or question.since is not None, on_step,
                progress.usage, question=question, plan=planned.plan, parse=planned.parse, ticket=progress.ticket,
            )  # fmt: skip
            progress.contexts.append(context)
        for context in progress.contexts:
            progress.results.append(await self._climb(context))

    async def _backlog_and_extents(self) -> tuple[list[Waiting], dict[str, Extent]]:
        # First, so that all that lies before it is in the records that are read afterwards.
        waiting = self._waiting()
        return waiting, with_unstored(await self._resources.store.extents(), waiting)

    async def _compose(self, question: Question, progress: _Progress) -> Answer:
        results = [await _qualify(*pair) for pair in zip(progress.contexts, progress.results, strict=False)]
        result = _join(results or progress.results)
        answer = Answer(
            id=question.id,
            question=question.question,
            status="answered" if result.known else "unknown",
            answer=result.text,
            value=result.value if result.known else None,
            choice=result.choice,
            confidence=round(result.confidence, 2) if result.known else 0,
            method=result.method or question.method,
        )
        if result.rows is not None:
            answer.rows, answer.total = list(result.rows[:MAX_ROWS]), len(result.rows)
        if asking := progress.asking:
            answer.answer, answer.frames_used = shorten(result.text, MAX_SUMMARY_WORDS), len(asking.frames_seen)
            answer.window = AskedWindow(start=_utc(asking.window.since), end=_utc(asking.window.until))
            answer.evidence = [
                to_evidence(one, asking.extents, self._resources) for one in result.citations[:MAX_EVIDENCE]
            ]
        if not progress.contexts:
            return answer
        context = progress.contexts[0]
        answer.answer = shorten(result.text, MAX_SUMMARY_WORDS if context.plan.want == "summary" else MAX_WORDS)
        answer.frames_used = sum(len(one.frames_seen) for one in progress.contexts)
        answer.window = AskedWindow(start=_utc(context.window.since), end=_utc(context.window.until))
        citations = list(dict.fromkeys(result.citations))[:MAX_EVIDENCE]
        answer.evidence = [to_evidence(one, context.extents, self._resources) for one in citations]
        gaps = [
            (gap.stream, gap.sense, gap.start, gap.end, str(gap.gap))
            for gap in await missed(context, context.plan.sense)
        ]
        gaps += [(stream, "sight", start, end, "expired") for stream, start, end in result.expired]
        gaps += {(one.stream, one.sense, one.start, one.end, "waiting") for own in results for one in own.waiting}
        answer.gaps = [
            Gap(stream=stream, sense=sense, start=_utc(start), end=_utc(end), reason=reason)
            for stream, sense, start, end, reason in sorted(gaps, key=lambda gap: gap[2] - gap[3])[:MAX_GAPS]
        ]
        answer.gaps.sort(key=lambda gap: gap.start)
        return answer


async def _qualify(context: QueryContext, result: Result) -> Result:
    """What holds whichever method answered, and also of the best answer so far at a deadline."""
    for qualify in (qualify_by_light, qualify_by_doubts, qualify_by_backlog):
        result = await qualify(context, result)
    return result


def _join(results: list[Result]) -> Result:
    """The answers to questions that were asked in one message."""
    known = [result for result in results if result.known]
    if len(results) == 1 or not known:
        return results[0]
    values = [result.value for result in known if result.value is not None]
    all_yes_no = values and all(isinstance(value, bool) for value in values)
    return replace(
        known[0],
        text=" ".join(dict.fromkeys(result.text for result in results)),
        value=(None if len(known) < len(results) and all(values) else all(values))
        if all_yes_no
        else next(iter(values), None),
        confidence=min(result.confidence for result in known),
        citations=tuple(citation for result in known for citation in result.citations),
        expired=tuple(interval for result in results for interval in result.expired),
    )


def _failure(question: Question, cause: str, bad_input: bool) -> Answer:
    return Answer(
        id=question.id, question=question.question, status="error", answer=cause, error=cause,
        bad_input=bad_input, method=question.method,
    )  # fmt: skip


def _utc(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
