"""The life of one live stream."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

import structlog

from framelore.config.errors import FrameloreError, first_cause
from framelore.daemon.core.events import Events, StreamState
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.open_listeners import guarded
from framelore.daemon.streams.backfill import Backfill
from framelore.daemon.streams.events import EventPublisher
from framelore.daemon.streams.load_shedding import LoadShedder, SheddableWork
from framelore.daemon.streams.runner import GAP_STEP_SECONDS, StreamRunner
from framelore.ingest.capture.early_source import EarlySource
from framelore.ingest.capture.live import CaptureEvent, play_live
from framelore.ingest.sources.base import Finder
from framelore.ingest.types.media import Connected, Faded, Lost, Sense, Shed
from framelore.ingest.types.observations import Record
from framelore.query.types.context import Resources, Waiting

log = structlog.get_logger()

RESTART_AFTER_SECONDS = 10


class LiveStream:
    def __init__(
        self,
        name: str,
        resources: Resources,
        events: Events,
        metrics: Metrics,
        load: LoadShedder,
        clock: Callable[[], float],
        find: Finder,
        early: EarlySource | None = None,
    ) -> None:
        self.name = name
        self.state: StreamState = "connecting"
        self.error: str | None = None
        self.stored = asyncio.Event()
        """Set, and replaced by a new one, whenever observations have been stored."""
        self._resources = resources
        self._metrics = metrics
        self._clock = clock
        self._find = guarded(find, resources.settings)
        self._load = load
        self._early = early
        self._publisher = EventPublisher(name, resources, events, metrics, clock())
        self._stopping = asyncio.Event()
        self._commanded = asyncio.Event()
        """A user has stopped, paused, resumed or woken the stream."""
        self._paused_since: float | None = None
        self._resumed_at = 0.0
        self._woken = False
        self._playing: asyncio.Task[None] | None = None
        self._runner = self._new_runner()
        self.backfill = Backfill(name, resources, load, metrics, self._publisher, lambda: self._runner)
        self._backfilling: asyncio.Task[None] | None = None
        self._outages = metrics.outages.labels(name)

    @property
    def present(self) -> dict[str, int]:
        return self._publisher.presence.counts()

    @property
    def motion(self) -> bool | None:
        return self._publisher.presence.motion(now) if (now := self.now()) else None

    def now(self) -> float | None:
        """How far its senses have got, on its own time line. None before its first media."""
        return self._runner.now(flowing=self.state == "live")

    def lags(self) -> dict[str, float]:
        return self._runner.lags()

    def waiting(self) -> list[Waiting]:
        return self._runner.waiting(flowing=self.state == "live")

    def shedding(self) -> list[SheddableWork]:
        return self._load.shedding(self.name) if self.state == "live" else []

    def catch_up(self, sense: Sense) -> asyncio.Task[None]:
        return self._runner.catch_up(sense, flowing=self.state not in ("down", "paused"))

    def stop(self) -> None:
        self._stopping.set()
        self._commanded.set()
        if self._backfilling:
            self._backfilling.cancel()

    def pause(self, since: float | None) -> None:
        """None resumes."""
        was_paused, self._paused_since = self._paused_since is not None, since
        if since is not None:
            self._enter("paused")
            if self._playing and not self._playing.cancelling():
                self._playing.cancel()
        elif was_paused:
            self._resumed_at = self._clock()
            self._enter("connecting")
        self.wake()

    def wake(self) -> None:
        """Play the source again, if it has ended or is about to."""
        self._woken = True
        self._commanded.set()

    async def silenced(self) -> None:
        """After a pause, wait until the source has been closed."""
        if self._playing and self._playing.cancelling():
            await asyncio.wait([self._playing])

    async def run(self) -> None:
        """Run until `stop` is called. No fault gets out, so that other streams go on."""
        self._publisher.state(self.state, self._clock())
        async with asyncio.TaskGroup() as group:
            if not self._stopping.is_set():
                self._backfilling = group.create_task(self.backfill.run())
            await self._run()

    async def _run(self) -> None:
        while not self._stopping.is_set():
            delay: float | None = RESTART_AFTER_SECONDS
            try:
                await self._runner.run(self._receive(), self._stopping)
                delay = None
            except* FrameloreError as faults:
                self._enter("down", first_cause(faults))
            except* Exception:
                log.exception("a stream failed and will start again", stream=self.name)
                self._enter("down", "an internal error: see the log")
            if delay is None and not self._woken:
                self._enter("ended")
            if delay or not self._woken:
                await self._await_command(delay)
            self._runner = self._new_runner()
        await self._close_early_source()
        self._enter("ended")

    def _new_runner(self) -> StreamRunner:
        listeners = (self._observed, self._publisher.episodes)
        return StreamRunner(self.name, self._resources, self._load, self._metrics, self._clock, *listeners)

    async def _observed(self, records: list[Record]) -> None:
        self.backfill.note(records)
        await self._publisher.observed(records)
        stored, self.stored = self.stored, asyncio.Event()
        stored.set()

    async def _receive(self) -> None:
        """Until the source ends by itself."""
        self._woken = True
        while self._woken:
            if self._paused_since is not None:
                await self._wait_while_paused(self._paused_since)
            if self._stopping.is_set():
                return
            self._woken = False
            if self.state in ("ended", "live"):
                self._enter("connecting")
            async with asyncio.TaskGroup() as group:
                self._playing = group.create_task(self._play())

    async def _wait_while_paused(self, since: float) -> None:
        await self._close_early_source()
        self._runner.miss("paused", since)
        while self._paused_since is not None and not self._stopping.is_set():
            await self._await_command(GAP_STEP_SECONDS)
            self._runner.miss("paused", self._clock())

    async def _play(self) -> None:
        try:
            async with aclosing(await self._open_source()) as source:
                async for item in source:
                    self._take(item)
        finally:
            await self._close_early_source()

    async def _open_source(self) -> AsyncGenerator[CaptureEvent]:
        resources = self._resources
        extent = (await resources.store.extents()).get(self.name)
        # A broadcast runs behind the clock, and what went on air during a pause must stay out too.
        not_before = max(extent.end if extent else 0, self._runner.newest, self._resumed_at)
        if self._early and self._early.began >= not_before:
            return self._early.play(self._outages.inc)
        await self._close_early_source()
        settings = resources.settings.stream(self.name)
        return play_live(self.name, settings, resources.footage, not_before, self._clock, self._find, self._outages.inc)

    async def _close_early_source(self) -> None:
        early, self._early = self._early, None
        if early:
            await early.aclose()

    def _take(self, item: CaptureEvent) -> None:
        runner = self._runner
        match item:
            case Connected():
                self._woken = False
                runner.expect(item.senses, item.time)
                self._enter("live")
            case Lost():
                runner.miss("offline", item.time)
                self._enter("down", item.reason)
            case Faded():
                log.warning(f"no {'picture' if item.sense == 'sight' else 'sound'} is coming", stream=self.name)
                self._outages.inc()
                runner.fade(item.sense, item.time)
            case Shed():
                runner.shed(item)
            case _:
                runner.put(item)

    async def _await_command(self, seconds: float | None) -> None:
        self._commanded.clear()
        if not self._stopping.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._commanded.wait()

    def _enter(self, state: StreamState, error: str | None = None) -> None:
        if error and error != self.error:
            log.error("stream down", stream=self.name, cause=error)
        if self._paused_since is not None and not self._stopping.is_set():
            state, error = "paused", None
        changed, self.state, self.error = state != self.state, state, error
        if changed:
            if state == "down":
                self._outages.inc()
            else:
                log.info(f"stream {state}", stream=self.name)
            self._publisher.state(self.state, self._clock())
