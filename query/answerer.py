"""Answers a question: by the agent where a model has the `answer` role, and else by the embedded routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

import structlog

from framelore.config.errors import FrameloreError, InputError
from framelore.ingest.types.media import Sense
from framelore.memory.types.window import Extent, Window
from framelore.models.chat import Deadline, Usage
from framelore.models.client import ModelError
from framelore.models.workers.pool import Pool
from framelore.query.admission import LOOKING, PLANNING, AdmissionQueue, Overloaded, Ticket, Workload, on_server
from framelore.query.agent.briefing import add_computed, brief
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.loop import run_agent
from framelore.query.agent.rewording import reworded
from framelore.query.composing import compose, failure
from framelore.query.computed.absence import with_gaps
from framelore.query.computed.backlog import with_unstored
from framelore.query.conversations import Conversations
from framelore.query.embedded import answering
from framelore.query.grammar.follow_ups import LEANS_ON_LAPSED
from framelore.query.grammar.open.terms import has_denial
from framelore.query.grammar.questions import QuestionReader, clauses_of
from framelore.query.methods.catalogue import METHODS
from framelore.query.scope import asked_window, narrow
from framelore.query.tools.calls import OptionalTime
from framelore.query.types.context import LAPSED, Asking, Exchange, QueryContext, Resources, Result, Scope, Waiting
from framelore.query.types.messages import Answer, Question, Step
from framelore.query.types.query import Query

log = structlog.get_logger()

STAND_IN = "The model gave no answer, so this is from the built-in ones."
STARTING = "A model was still being downloaded or loaded ({}). Ask again in a few minutes."
BY_ITSELF = "I no longer hold the earlier answers, and took this by itself."


@dataclass
class _Progress:
    """What is known so far, which is answered if the deadline passes."""

    question: Question
    usage: Usage
    ticket: Ticket
    on_step: Callable[[Step], None]
    contexts: list[Asking] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    note: str = ""


def _may_deny(result: Result) -> bool:
    """In another language, it shows only by citing no record."""
    return has_denial(result.text) or (result.value is None and all(one.kind == "frame" for one in result.citations))


class Answerer:
    def __init__(
        self,
        resources: Resources,
        clock: Callable[[], float] = time.time,
        prepare: Callable[[Window, Sense | None, bool], Awaitable[None]] | None = None,
        waiting: Callable[[], list[Waiting]] = list,
        baseline: Callable[[QueryContext], Awaitable[Result]] | None = None,
        every_route: bool = False,
    ) -> None:
        """`prepare` stores what live streams hold open of a window, for one sense or both, or for tracks alone.

        `waiting` gives what they have not yet analysed. The last two are for evaluations: a `baseline` answers in
        place of all else, and with `every_route` the embedded routes assert whatever their record.
        """
        self._prepare = prepare
        self._waiting = waiting
        self._resources = resources
        self._clock = clock
        self._baseline = baseline
        self._every_route = every_route
        self._queues: dict[Workload, AdmissionQueue] = {}
        self._reader = QuestionReader(resources)
        self._conversations = Conversations(clock)

    def forget_conversations(self) -> None:
        self._conversations.clear()

    async def warm_up(self) -> None:
        await self._reader.warm_up()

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
        began, steps = time.perf_counter(), list[Step]()

        def step(one: Step) -> None:
            steps.append(one)
            if on_step:
                on_step(one)

        progress = _Progress(question, usage := Usage(deadline=due), Ticket(self._queues, due), step)
        try:
            await self._execute_until(deadline, progress)
            answer = await compose(question, progress.contexts, progress.results, progress.note)
        except Overloaded:
            raise
        except FrameloreError as error:
            answer = failure(question, str(error), isinstance(error, InputError))
        except Exception as error:
            log.exception("a question failed", question=question.id)
            answer = failure(question, f"Answering failed with {type(error).__name__}. The log has the details.", False)
        if usage.prompt_tokens or usage.completion_tokens:
            answer.usage = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
        answer.degraded = list(dict.fromkeys(usage.degraded)) or None
        if question.options and answer.choice is None:
            answer.choice = 0
        if question.explain:
            read = (one.query for one in progress.contexts if isinstance(one, QueryContext))
            plans = [query.model_dump(mode="json", exclude_defaults=True) for query in read]
            answer.steps, answer.plan = steps, plans[0] | ({"then": plans[1:]} if plans[1:] else {}) if plans else None
        # Results and contexts refer to each other, which would keep a month's visits until a full collection.
        for context in progress.contexts:
            context.best_so_far = None
        answer.seconds = round(time.perf_counter() - began, 3)
        return answer

    async def _execute_until(self, deadline: float | None, progress: _Progress) -> None:
        limit = asyncio.timeout(deadline)
        try:
            async with limit:
                await self._execute(progress)
            progress.ticket.release()
        except TimeoutError:
            if not limit.expired():
                raise
            progress.on_step(Step(method="auto", text="The deadline passed."))
            workers = self._resources.models.workers
            if isinstance(workers, Pool) and (starting := workers.starting()):
                progress.note = f"{progress.note} {STARTING.format(', '.join(starting))}".strip()
            late = Result("I ran out of time before I found an answer.", known=False)
            for context in progress.contexts[len(progress.results) :]:
                best = context.best_so_far or late
                progress.results.append(
                    await answering.qualified(context, best) if isinstance(context, QueryContext) else best
                )
            progress.results = progress.results or [late]
        finally:
            progress.ticket.release(finished=False)

    async def _execute(self, progress: _Progress) -> None:
        question, resources = progress.question, self._resources
        clauses, (_, extents) = clauses_of(question), await self._backlog_and_extents()
        asked = (question.streams, question.since, question.until, question.at)
        window = asked_window(resources.settings, extents, self._clock(), *asked)
        if not extents.keys() & window.streams:
            progress.results.append(Result("Nothing has been recorded yet.", known=False))
            return
        earlier = self._conversations.last(question.conversation, window)
        if not earlier and (question.follows or self._conversations.has_lapsed(question.conversation)):
            await progress.ticket.acquire(PLANNING)
            query = await self._reader.read(clauses[0], question, window, extents, LAPSED)
            progress.ticket.release()
            if query.hint == LEANS_ON_LAPSED:
                progress.results.append(Result(query.hint, known=False))
                return
            progress.note = BY_ITSELF * (query.operation == "open")
        limits = resources.served.limits("answer", window.streams)
        if limits and question.method not in ("now", "compute") and not self._baseline:
            if await self._by_model(progress, window, earlier, on_server(LOOKING, limits), clauses):
                return
            progress.contexts.clear()
            progress.note = STAND_IN
        for clause in clauses:
            context = await self._read(clause, progress, window, earlier, may_reword=not limits)
            progress.contexts.append(context)
            if self._baseline:
                result = await self._baseline(context)
            else:
                result = await answering.answer(context, progress.ticket, self._every_route)
            progress.results.append(replace(result, method=question.method) if question.method in METHODS else result)
            earlier = self._remember(clause, question, result, context.window, context.query)

    async def _by_model(
        self, progress: _Progress, window: Window, earlier: Exchange | None, workload: Workload, clauses: list[str]
    ) -> bool:
        """False where the server gave nothing of use. The model is shown what was computed, and may differ."""
        question, context, computed, read = progress.question, None, None, []
        try:
            read = [await self._read(clause, progress, window, earlier) for clause in clauses]
            context = None if read[1:] else read[0]
            if context and context.query.about and not any(subject.traits for subject in context.query.subjects):
                computed = await answering.qualified(context, await answering.measure(context, progress.ticket))
        except ModelError as error:
            progress.on_step(Step(method="compute", text=str(error)))
        await progress.ticket.acquire(workload)
        asking = Asking(*await self._fresh(progress, window, None, False), question=question)
        progress.contexts.append(asking)
        if question.method in METHODS:
            result = await METHODS[question.method](asking)
        else:
            exhibits, is_timed = Exhibits(asking, "agent"), context and (context.query.since or context.query.until)
            history = self._conversations.within(question.conversation, window)
            await brief(asking, exhibits, history, context.window if context and is_timed else None)
            if computed and computed.known:
                add_computed(exhibits, computed)
            result = await run_agent(asking, exhibits, METHODS)
        if result and result.known and (result.value == 0 or _may_deny(result)):
            result = await with_gaps(result, read or [asking])
        if result:
            progress.results.append(replace(result, method=question.method if question.method in METHODS else "agent"))
            self._remember(question.question, question, result, window, context.query if context else None)
        return result is not None

    async def _read(
        self, text: str, progress: _Progress, window: Window, earlier: Exchange | None, may_reword: bool = False
    ) -> QueryContext:
        question, (_, extents) = progress.question, await self._backlog_and_extents()
        await progress.ticket.acquire(PLANNING)
        query = await self._reader.read(text, question, window, extents, earlier)
        progress.ticket.release()
        is_open = may_reword and query.operation == "open"
        if words := is_open and await reworded(self._resources, text, window, progress.usage):
            read = await self._reader.read(words, question, window, extents, earlier)
            query, progress.note = (query, "") if read.operation == "open" else (read, f"I took that as: “{words}”")
        if question.method == "now":
            query.now = query.operation in ("exists", "count", "list", "describe", "open") and query.event != "return"
        own = narrow(window, query, extents, question.since is not None)
        scope = await self._fresh(progress, own, query.sense, query.sense == "sight", bool(query.since))
        return QueryContext(*scope, question=question, query=query, reserved_words=len(progress.note.split()))

    async def _fresh(
        self, progress: _Progress, window: Window, sense: Sense | None, tracks_only: bool, bounded: bool = False
    ) -> tuple[Resources, Window, dict[str, Extent], list[Waiting], bool, Callable[[Step], None], Usage]:
        """The fields of a scope."""
        if self._prepare:
            await self._prepare(window, sense, tracks_only)
        waiting, extents = await self._backlog_and_extents()
        bounded = bounded or progress.question.since is not None
        return self._resources, window, extents, waiting, bounded, progress.on_step, progress.usage

    async def _backlog_and_extents(self) -> tuple[list[Waiting], dict[str, Extent]]:
        # First, so that all that lies before it is in the records that are read afterwards.
        waiting = self._waiting()
        return waiting, with_unstored(await self._resources.store.extents(), waiting)

    def _remember(self, text: str, question: Question, result: Result, window: Window, query: Query | None) -> Exchange:
        # The closest moments of an unknown are not whom a follow-up means.
        exchange = Exchange(text, result.text, window, result.citations * result.known, query)
        self._conversations.add(question.conversation, exchange)
        return exchange
