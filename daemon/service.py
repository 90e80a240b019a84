"""The one object that every transport calls, and the one place that builds it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from framelore.config.settings import Settings
from framelore.daemon.alerts.outbox import Outbox
from framelore.daemon.alerts.publisher import AlertPublisher
from framelore.daemon.archives.archives import Archives
from framelore.daemon.core.events import Events
from framelore.daemon.core.folder_lock import open_store
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.core.links import link_to
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.questions import Questions
from framelore.daemon.core.readiness import LOADING, ReadinessState
from framelore.daemon.forget import Forgetter
from framelore.daemon.replay.context import ReplayContext
from framelore.daemon.streams.freshness import freshen, waiting_in
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.streams.stream import LiveStream
from framelore.daemon.streams.webrtc import WebRtc
from framelore.daemon.uploads.folder import UploadFolder
from framelore.daemon.uploads.records import recordings_in_place
from framelore.daemon.watches.modes import Modes
from framelore.daemon.watches.registry import FILE_NAME as WATCHES_FILE
from framelore.daemon.watches.registry import Watches
from framelore.daemon.watches.scheduler import Scheduler
from framelore.daemon.watches.supervisor import StoredWatches, WatchSupervisor
from framelore.ingest.buffer.footage import Footage
from framelore.memory.reembedding import reembedding
from framelore.memory.retention.grace import GRACE_FILE, Grace, StoredGrace
from framelore.memory.states.examples import ExampleEditor
from framelore.memory.store.store import Store
from framelore.models.client import Models, Workers
from framelore.models.cluster.pool import ClusterWorkers
from framelore.models.served.router import ModelServers
from framelore.models.workers.dispatcher import OnCall
from framelore.models.workers.pool import LocalWorkers, Pool
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources


@dataclass(frozen=True)
class Service:
    resources: Resources
    answerer: Answerer
    questions: Questions
    readiness: ReadinessState
    metrics: Metrics
    events: Events
    clock: Callable[[], float]
    registry: StreamRegistry
    webrtc: WebRtc
    watches: Watches
    modes: Modes
    teacher: ExampleEditor
    archives: Archives
    forgetter: Forgetter
    grace: Grace
    replaying: asyncio.Lock
    outbox: Outbox | None
    """Only a serving daemon has one."""
    load: LoadShedder | None
    """Only a serving daemon has one."""

    @property
    def live(self) -> dict[str, LiveStream]:
        return self.registry.live

    def replay_context(self) -> ReplayContext:
        return ReplayContext(
            self.resources,
            self.replaying,
            self.live,
            self.registry.name_for,
            streams_lag=lambda: self.load is not None and self.load.defers("captions"),
            redaction=lambda stream: self.forgetter.ledger.redactions.get(stream),
            ask=partial(self.questions.ask, unhurried=True),
        )


async def _stored_streams(store: Store, uploads: UploadFolder) -> dict[str, bool]:
    """Whether each is a recording."""
    stored = {name: not extent.live for name, extent in (await store.extents()).items()}
    return stored | dict.fromkeys(await asyncio.to_thread(uploads.sizes), True)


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

    A `serving` daemon limits questions, delivers alerts, sheds load, and is not ready until it is warm. After a change
    of an embedding model it embeds again in the background, where a command waits.
    """
    metrics = Metrics()
    # The registry adds to this table, and the caller's must stay as it is.
    settings = settings.model_copy(update={"streams": dict(settings.streams)})
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings, borrow))
        settings = settings.model_copy(update={"models": store.models})
        uploads = UploadFolder(settings)
        registry = await asyncio.to_thread(
            StreamRegistry, settings, metrics, clock, partial(_stored_streams, store, uploads)
        )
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
        await asyncio.to_thread(uploads.drop_drafts)
        for recording in await recordings_in_place(store, uploads):
            footage.add_recording(recording)
        modes = await asyncio.to_thread(Modes, settings, clock)
        resources = Resources(settings, store, footage, Models(workers), served, link_to, modes.history)
        events = Events(lambda stream: metrics.dropped.labels(stream, "events").inc())
        webrtc = WebRtc(settings, lambda stream: metrics.dropped.labels(stream, "source").inc())
        stack.push_async_callback(webrtc.aclose)
        answerer = Answerer(
            resources, clock, prepare=partial(freshen, registry.live), waiting=partial(waiting_in, registry.live)
        )
        if serving:
            questions = Questions(
                answerer,
                metrics,
                lambda asked: settings.answers.deadline(by_model=bool(served.limits("answer", asked.streams or ()))),
                settings.questions_per_minute,
            )
            readiness, load = ReadinessState(LOADING, can_answer=False), LoadShedder(metrics, clock)
            outbox = await stack.enter_async_context(Outbox(settings, events, metrics, clock))
        else:
            questions, readiness, load, outbox = Questions(answerer, metrics), ReadinessState(), None, None
        grace = Grace(await asyncio.to_thread(JsonState, settings.data / GRACE_FILE, StoredGrace), clock)
        stored = await asyncio.to_thread(JsonState, settings.data / WATCHES_FILE, StoredWatches)
        publisher = AlertPublisher(resources, outbox, metrics, clock)
        scheduler = Scheduler(questions, readiness, publisher, metrics, clock)
        supervisor = WatchSupervisor(stored, resources, registry.live, publisher, scheduler, metrics, clock)
        teacher = ExampleEditor(settings, store, resources.models, footage)
        watches = Watches(stored, supervisor, resources, answerer, metrics, clock, teacher.restart_backfill)
        replaying = asyncio.Lock()
        forgetter = await asyncio.to_thread(
            Forgetter, resources, registry, watches, modes, answerer, events, outbox, metrics, replaying, clock, serving
        )
        await stack.enter_async_context(forgetter)
        yield Service(
            resources=resources,
            answerer=answerer,
            questions=questions,
            readiness=readiness,
            metrics=metrics,
            events=events,
            clock=clock,
            registry=registry,
            webrtc=webrtc,
            watches=watches,
            modes=modes,
            teacher=teacher,
            archives=Archives(resources, clock),
            forgetter=forgetter,
            grace=grace,
            replaying=replaying,
            outbox=outbox,
            load=load,
        )
