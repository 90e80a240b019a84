"""The one object that every transport calls, and the one place that builds it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from framelore.config.settings import Settings
from framelore.daemon.alerts.outbox import Outbox
from framelore.daemon.core.events import Events
from framelore.daemon.core.folder_lock import open_store
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.parsing import BadMessage, Busy
from framelore.daemon.core.rate_limit import RateLimit
from framelore.daemon.forget import Forgetter
from framelore.daemon.http.routes.whip import WebRtc
from framelore.daemon.replay.context import ReplayContext
from framelore.daemon.retention_grace import Grace
from framelore.daemon.streams.freshness import freshen, waiting_in
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.streams.stream import LiveStream
from framelore.daemon.uploads.folder import UploadFolder
from framelore.daemon.uploads.records import recordings_in_place
from framelore.daemon.watches.registry import Watches
from framelore.ingest.buffer.footage import Footage
from framelore.memory.reembedding import reembedding
from framelore.models.client import Models, Workers
from framelore.models.cluster.pool import ClusterWorkers
from framelore.models.served.router import ModelServers
from framelore.models.workers.dispatcher import OnCall
from framelore.models.workers.pool import LocalWorkers, Pool
from framelore.query.admission import Overloaded
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources
from framelore.query.types.messages import Answer, Question, Step

# This bounds memory. Which of them there is time for is settled in query/admission.py.
MAX_OPEN_QUESTIONS = 256


@dataclass
class Service:
    resources: Resources
    answerer: Answerer
    metrics: Metrics
    events: Events
    clock: Callable[[], float]
    registry: StreamRegistry
    webrtc: WebRtc
    watches: Watches = field(init=False)
    forgetter: Forgetter = field(init=False)
    grace: Grace = field(init=False)
    outbox: Outbox | None = None
    """Only a serving daemon has one."""
    load: LoadShedder | None = None
    """Only a serving daemon has one."""
    deadline: float | None = None
    """Seconds that a question may take. Only a serving daemon sets one."""
    question_rate: RateLimit | None = None
    """Only a serving daemon has one."""
    stopping: bool = False
    not_ready: str | None = None
    """Why it is not warm."""
    can_answer: bool = True
    """False until questions can be planned. A model of one stage may be missing all the same."""
    replaying: asyncio.Lock = field(default_factory=asyncio.Lock)
    _open_questions: int = 0

    @property
    def live(self) -> dict[str, LiveStream]:
        return self.registry.live

    async def ask(
        self,
        question: Question,
        on_step: Callable[[Step], None] | None = None,
        unhurried: bool = False,
        caller: str = "",
    ) -> Answer:
        """Raises Busy, unless it is `unhurried`: a replay's or a schedule's, which nobody could ask again."""
        if not unhurried:
            if self._open_questions >= MAX_OPEN_QUESTIONS:
                raise self._turn_away(question, f"{MAX_OPEN_QUESTIONS} questions are open.", 1)
            self.take_turn(caller, question.id)
        started = time.monotonic()
        self._open_questions += 1
        try:
            answer = await self.answerer.answer(
                question, deadline=None if unhurried else self.deadline, on_step=on_step
            )
        except Overloaded as refusal:
            raise self._turn_away(question, str(refusal), refusal.seconds) from None
        finally:
            self._open_questions -= 1
        answer.seconds = round(time.monotonic() - started, 3)
        self.metrics.questions.labels(answer.status, answer.method).inc()
        self.metrics.answer_seconds.observe(answer.seconds)
        return answer

    def replay_context(self) -> ReplayContext:
        return ReplayContext(
            self.resources,
            self.replaying,
            self.live,
            streams_lag=lambda: self.load is not None and self.load.puts_off("captions"),
            redaction=lambda stream: self.forgetter.blanks.get(stream),
            ask=partial(self.ask, unhurried=True),
        )

    def _turn_away(self, question: Question, cause: str, seconds: int) -> Busy:
        self.metrics.dropped.labels("", "questions").inc()
        return Busy(cause, seconds, question.id)

    def take_turn(self, caller: str, question_id: object = None) -> None:
        if self.question_rate:
            if seconds := self.question_rate.wait(caller):
                most = self.resources.settings.questions_per_minute
                raise Busy(f"That is over {most} questions a minute.", seconds, question_id)
            self.question_rate.spend(caller)

    def refuse(self, fault: BadMessage) -> Answer:
        """The Answer to a message that was not taken as a question."""
        self.metrics.questions.labels("error", "auto").inc()
        return fault.answer()


def workers_for(settings: Settings, on_call: OnCall | None = None, on_drop: Callable[[], None] | None = None) -> Pool:
    if settings.cluster.address:
        return ClusterWorkers(settings.cluster, settings.models, on_call, on_drop=on_drop)
    return LocalWorkers(settings.models, on_call, on_drop=on_drop)


@asynccontextmanager
async def open_service(
    settings: Settings,
    workers: Workers | None = None,
    clock: Callable[[], float] = time.time,
    borrow: bool = False,
    footage: Footage | None = None,
    serving: bool = False,
) -> AsyncIterator[Service]:
    """With `borrow`, another process that wants the folder recalls it and waits; see daemon/core/folder_lock.py.

    After a change of an embedding model, a `serving` daemon embeds again in the background, where a command waits.
    """
    metrics = Metrics()
    # The registry adds to this table, and the caller's must stay as it is.
    settings = settings.model_copy(update={"streams": dict(settings.streams)})
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings, borrow))
        registry = await asyncio.to_thread(StreamRegistry, settings, metrics, clock)
        workers = workers or stack.enter_context(
            workers_for(
                settings,
                lambda skill, seconds: metrics.model_seconds.labels(skill).observe(seconds),
                on_drop=metrics.dropped.labels("", "models").inc,
            )
        )
        served = await stack.enter_async_context(
            ModelServers(
                settings,
                workers,
                settings.data / "tokens.json",
                lambda role, tokens: metrics.model_tokens.labels(role).inc(tokens),
                clock,
            )
        )
        footage = footage or await asyncio.to_thread(Footage, settings.data / "clips", settings.stream, clock)
        await stack.enter_async_context(reembedding(store, Models(workers), background=serving))
        uploads = UploadFolder(settings)
        await asyncio.to_thread(uploads.drop_drafts)
        for recording in await recordings_in_place(store, uploads):
            footage.add_recording(recording)
        resources = Resources(settings, store, footage, Models(workers), served)
        events = Events(lambda stream: metrics.dropped.labels(stream, "events").inc())
        webrtc = WebRtc(settings, lambda stream: metrics.dropped.labels(stream, "source").inc())
        stack.push_async_callback(webrtc.aclose)
        answerer = Answerer(
            resources, clock, prepare=partial(freshen, registry.live), waiting=partial(waiting_in, registry.live)
        )
        service = Service(resources, answerer, metrics, events, clock, registry, webrtc)
        service.grace = await asyncio.to_thread(Grace, settings.data, clock)
        service.watches = await asyncio.to_thread(Watches, service)
        service.forgetter = await asyncio.to_thread(
            Forgetter,
            resources,
            registry,
            service.watches,
            answerer,
            events,
            lambda: service.outbox,
            metrics,
            service.replaying,
            clock,
            serving,
        )
        await stack.enter_async_context(service.forgetter)
        yield service
