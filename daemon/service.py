"""The one object that every transport calls, and the one place that builds it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from framelore.config.settings import Settings
from framelore.daemon.events import Events
from framelore.daemon.live import LiveStream
from framelore.daemon.metrics import Metrics
from framelore.daemon.questions import BadMessage
from framelore.ingest.footage import Footage
from framelore.ingest.observations import Recording
from framelore.memory.store import Store
from framelore.memory.window import Window
from framelore.models.calls import Models, Workers
from framelore.models.served import ModelServers
from framelore.models.workers import LocalWorkers
from framelore.query.answerer import Answerer
from framelore.query.inquiry import Resources
from framelore.query.messages import Answer, Question, Step

# A live question waits this long for the words and sightings of its streams' last seconds.
CATCH_UP_SECONDS = 4
# More questions than this at once are refused at once, since each would only miss its deadline.
MAX_OPEN_QUESTIONS = 64


@dataclass
class Service:
    resources: Resources
    answerer: Answerer
    metrics: Metrics
    events: Events
    clock: Callable[[], float]
    live: dict[str, LiveStream] = field(default_factory=dict)
    deadline: float | None = None
    """Seconds that a question may take. Only a serving daemon sets one."""
    not_ready: str | None = None
    """Why questions can't be answered yet."""
    replaying: asyncio.Lock = field(default_factory=asyncio.Lock)
    _open_questions: int = 0

    async def ask(
        self, question: Question, on_step: Callable[[Step], None] | None = None, unhurried: bool = False
    ) -> Answer:
        if self._open_questions >= MAX_OPEN_QUESTIONS:
            return self.refuse(BadMessage(f"{MAX_OPEN_QUESTIONS} questions are open. Ask again shortly.", question.id))
        started = time.monotonic()
        self._open_questions += 1
        try:
            streams = [self.live[name] for name in question.streams or self.live if name in self.live]
            if streams:
                await asyncio.wait([stream.catch_up() for stream in streams], timeout=CATCH_UP_SECONDS)
            answer = await self.answerer.answer(
                question, deadline=None if unhurried else self.deadline, on_step=on_step
            )
        finally:
            self._open_questions -= 1
        answer.seconds = round(time.monotonic() - started, 3)
        self.metrics.questions.labels(answer.status, answer.method).inc()
        self.metrics.answer_seconds.observe(answer.seconds)
        return answer

    def refuse(self, fault: BadMessage) -> Answer:
        """The Answer to a message that was not taken as a question."""
        self.metrics.questions.labels("error", "auto").inc()
        return fault.answer()

    async def streams(self) -> list[dict[str, Any]]:
        extents = await self.resources.store.extents()
        rows = []
        for name in sorted({*extents, *self.live}):
            extent, running = extents.get(name), self.live.get(name)
            rows.append(
                {
                    "name": name,
                    "state": running.state if running else "ended",
                    "error": running.error if running else None,
                    "live": bool(running or (extent and extent.live)),
                    "start": datetime.fromtimestamp(extent.start, UTC) if extent else None,
                    "end": datetime.fromtimestamp(extent.end, UTC) if extent else None,
                }
            )
        return rows

    async def render_metrics(self) -> bytes:
        for name, stream in self.live.items():
            for stage, lag in stream.lags().items():
                self.metrics.lag.labels(name, stage).set(lag)
        self.metrics.storage_bytes.labels("memory").set(await asyncio.to_thread(self.resources.store.size))
        self.metrics.storage_bytes.labels("clips").set(self.resources.footage.size())
        return self.metrics.render()


@asynccontextmanager
async def open_service(
    settings: Settings, workers: Workers | None = None, clock: Callable[[], float] = time.time
) -> AsyncIterator[Service]:
    metrics = Metrics()
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(Store(settings.data, settings))
        workers = workers or stack.enter_context(
            LocalWorkers(
                settings.models,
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
        footage = await asyncio.to_thread(Footage, settings.data / "clips", settings.stream, clock)
        for recording in await store.read(Recording, Window()):
            footage.add_recording(recording)
        resources = Resources(settings, store, footage, Models(workers), served)
        events = Events(lambda stream: metrics.dropped.labels(stream, "events").inc())
        yield Service(resources, Answerer(resources, clock), metrics, events, clock)
