"""The life of one live stream."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.announcer import Announcer
from framelore.daemon.events import Events, State
from framelore.daemon.metrics import Metrics
from framelore.daemon.pipeline import Pipeline
from framelore.ingest.backlog import Backlog, Missed
from framelore.ingest.live import play_live
from framelore.ingest.media import Connected, Lost, Sense, Shed
from framelore.ingest.perception import sense_of
from framelore.query.inquiry import Resources

log = structlog.get_logger()

# How often scenes, captions and episodes are brought up to date.
ADVANCE_EVERY_SECONDS = 2
# At shutdown, how long the senses, and then memory, may work off their backlog. What is left becomes a gap.
DRAIN_SECONDS = 8
RESTART_AFTER_SECONDS = 10


class LiveStream:
    def __init__(
        self, name: str, resources: Resources, events: Events, metrics: Metrics, clock: Callable[[], float]
    ) -> None:
        self.name = name
        self.state: State = "connecting"
        self.error: str | None = None
        self._resources = resources
        self._metrics = metrics
        self._clock = clock
        self._announcer = Announcer(name, resources, events, metrics, clock())
        self._stopping = asyncio.Event()
        self._catching_up: asyncio.Task[None] | None = None
        self._reset()

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        """Run until the source ends or `stop` is called. No fault gets out, so that other streams go on."""
        self._announcer.state(self.state, self._clock())
        while not self._stopping.is_set():
            try:
                await self._run_once()
                break
            except* FrameloreError as faults:
                self._enter("down", str(faults.exceptions[0]))
            except* Exception:
                log.exception("a stream failed and will start again", stream=self.name)
                self._enter("down", "an internal error: see the log")
            await self._sleep(RESTART_AFTER_SECONDS)
            self._reset()
        self._enter("ended")

    def catch_up(self) -> asyncio.Task[None]:
        """Store the open sightings and the words so far. Questions that come together share the work."""
        if not self._catching_up or self._catching_up.done():
            until = self._clock() if self.state == "down" else None
            self._catching_up = asyncio.create_task(self._pipeline.perception.catch_up(until))
        return self._catching_up

    def lags(self) -> dict[str, float]:
        now = self._clock()
        lags: dict[str, float] = {sense: now - (queue.oldest() or now) for sense, queue in self._backlogs.items()}
        return lags | {"memory": max(0, self._heard_until - (self._advanced_to or self._heard_until))}

    def _reset(self) -> None:
        self._pipeline = Pipeline(self.name, self._resources, live=True, on_stored=self._announcer.observed)
        self._backlogs = {
            sense: Backlog(sense, self._metrics.dropped.labels(self.name, sense).inc)
            for sense in self._pipeline.perception.channels
        }
        self._senses: frozenset[Sense] = frozenset()
        self._heard_until = self._advanced_to = 0.0

    async def _run_once(self) -> None:
        async with asyncio.TaskGroup() as group:
            senses = [group.create_task(self._perceive(sense)) for sense in self._backlogs]
            remembering = group.create_task(self._remember(senses))
            receiving = group.create_task(self._receive())
            ending = group.create_task(self._stopping.wait())
            await asyncio.wait([receiving, ending], return_when=asyncio.FIRST_COMPLETED)
            receiving.cancel()
            await asyncio.wait([receiving])
            for backlog in self._backlogs.values():
                backlog.close()
            await asyncio.wait([remembering, ending], return_when=asyncio.FIRST_COMPLETED)
            ending.cancel()
            if senses:
                await asyncio.wait(senses, timeout=DRAIN_SECONDS)
                for backlog in self._backlogs.values():
                    backlog.shed_all()
                await asyncio.wait(senses)
            # Memory is built from what is stored, so the next start takes up what is cut short here.
            await asyncio.wait([remembering], timeout=DRAIN_SECONDS)
            remembering.cancel()

    async def _receive(self) -> None:
        extent = (await self._resources.store.extents()).get(self.name)
        settings = self._resources.settings.stream(self.name)
        source = play_live(self.name, settings, self._resources.footage, extent.end if extent else 0, self._clock)
        async with aclosing(source):
            async for item in source:
                match item:
                    case Connected():
                        self._senses = item.senses
                        self._enter("live")
                    case Lost():
                        for sense in self._senses:
                            self._queue(sense, Missed(item.time, item.time, "offline"))
                        self._enter("down", item.reason)
                    case Shed():
                        self._metrics.dropped.labels(self.name, "source").inc(item.count)
                        self._queue(item.sense, Missed(item.time, item.end, "shed"))
                    case _:
                        self._heard_until = max(self._heard_until, item.time)
                        if backlog := self._backlogs.get(sense_of(item)):
                            backlog.put(item)

    def _queue(self, sense: Sense, missed: Missed) -> None:
        if sense in self._backlogs:
            self._backlogs[sense].put(missed)

    async def _perceive(self, sense: Sense) -> None:
        perception = self._pipeline.perception
        async for item in self._backlogs[sense]:
            if isinstance(item, Missed):
                await perception.channels[sense].miss(item.time, item.end, item.reason)
            else:
                await perception.take(item)
        await perception.channels[sense].finish()

    async def _remember(self, senses: list[asyncio.Task[None]]) -> None:
        while senses and (await asyncio.wait(senses, timeout=ADVANCE_EVERY_SECONDS))[1]:
            now = min([self._heard_until, *filter(None, (queue.oldest() for queue in self._backlogs.values()))])
            if now > self._advanced_to:
                await self._pipeline.advance(now)
                self._advanced_to = now
                await self._announcer.episodes()
        if self._heard_until:
            await self._pipeline.chronicle.finish(self._heard_until)
            await self._announcer.episodes()

    def _enter(self, state: State, error: str | None = None) -> None:
        if error and error != self.error:
            log.error("stream down", stream=self.name, cause=error)
        elif not error and state != self.state:
            log.info(f"stream {state}", stream=self.name)
        if state != self.state:
            self._announcer.state(state, self._clock())
        self.state, self.error = state, error

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
