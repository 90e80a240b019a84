"""Carries out `forget` everywhere that something is held, and finishes one that was cut short."""

import asyncio
import secrets
import shutil
from collections.abc import Awaitable, Callable, Coroutine
from math import inf
from typing import Any, Self, TypeVar

import structlog

from framelore.config.errors import Conflict, FrameloreError
from framelore.daemon.alerts.outbox import Outbox, withdraw_stored
from framelore.daemon.core.data_paths import RETAINED_FILE, resume_cache_folder
from framelore.daemon.core.events import Alert, Event, Events
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.forget_ledger import ForgetLedger
from framelore.daemon.forget_preview import ForgetPreview, ForgetRequest, Forgotten, is_about
from framelore.daemon.streams.registry import StreamRegistry
from framelore.daemon.uploads.cuts import NoRoomToCut, UploadCuts
from framelore.daemon.uploads.folder import UploadFolder
from framelore.daemon.uploads.records import is_replayed_alone
from framelore.daemon.watches.modes import Modes
from framelore.daemon.watches.registry import Watches
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Recording
from framelore.memory.retention.deletion import delete_clips, delete_records
from framelore.memory.retention.rebuild import rebuild_episodes
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import ForgetOrder, ForgetScope, order_for, requested_range
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.models.client import ModelError, Priority
from framelore.query.answerer import Answerer
from framelore.query.types.context import Resources

log = structlog.get_logger()
T = TypeVar("T")

START_WAIT_SECONDS = 20
"""How long a daemon's start waits for an upload to be rewritten. Longer keeps questions waiting."""


class Forgetter:
    """For use under `async with`. Each step of an order can be done again, so one that is cut short starts over."""

    def __init__(
        self,
        resources: Resources,
        registry: StreamRegistry,
        watches: Watches,
        modes: Modes,
        answerer: Answerer,
        events: Events,
        outbox: Outbox | None,
        metrics: Metrics,
        replaying: asyncio.Lock,
        clock: Callable[[], float],
        serving: bool = False,
    ) -> None:
        """It blocks."""
        self._resources = resources
        self._registry = registry
        self._watches = watches
        self._modes = modes
        self._answerer = answerer
        self._events = events
        self._outbox = outbox
        self._replaying = replaying
        self._clock = clock
        self._serving = serving
        self.ledger = ForgetLedger(resources)
        self._lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._uploads = UploadCuts(UploadFolder(resources.settings))
        self._uncut: dict[str, FrameloreError] = {}
        """Why each upload could not be rewritten."""
        metrics.unforgotten.set_function(lambda: len(self.ledger.value.orders) + len(self.ledger.value.cuts))

    async def __aenter__(self) -> Self:
        try:
            await self.finish()
        except FrameloreError as error:
            # A daemon must start even so, since only a running one makes room on its disk.
            log.error("forgetting is not finished, and will be tried again", cause=str(error))
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=START_WAIT_SECONDS if self._serving else None)
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def preview(self, request: ForgetRequest) -> Forgotten:
        return (await ForgetPreview.of(self._resources, await self._order_for(request), self.ledger.redactions)).report(
            done=False
        )

    async def forget(self, request: ForgetRequest) -> Forgotten:
        """It goes on if its caller goes away."""
        return await asyncio.shield(self._begin(self._forget(request)))

    async def clear(self, name: str) -> None:
        """Delete what the replay of an upload stored, so that it can be replayed again under today's settings."""
        await asyncio.shield(self._begin(self._clear(name)))

    async def finish(self) -> None:
        """Uploads are rewritten in the background, since that may take long."""
        if self._tasks:
            return
        async with self._lock:
            for key, order in self.ledger.value.orders.items():
                log.warning("finishing a `forget` that was cut short")
                await self._carry_out(key, order)
        if self.ledger.value.cuts:
            self._begin(self._finish_cuts())

    def _begin(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _order_for(self, request: ForgetRequest) -> ForgetOrder:
        settings, store, footage = self._resources.settings, self._resources.store, self._resources.footage
        scope = ForgetScope(request.streams, request.since, request.until, request.entity)
        recordings = await store.read(Recording, Window())
        order = await order_for(settings, store, footage, scope, self._registry.names(), self._clock())
        unfinished = sorted({one.stream for one in recordings if not one.complete} & order.blanks.keys())
        if unfinished and self._replaying.locked():
            raise Conflict(f"{unfinished[0]} is being replayed. Stop that, or wait for its end.")
        return order

    async def _forget(self, request: ForgetRequest) -> Forgotten:
        async with self._lock:
            # The streams store what they still hold as they stop, which may add to the order.
            first = await self._order_for(request)
            report = await self._carry_out(secrets.token_hex(8), first, lambda: self._order_for(request))
            is_dated = not any(isinstance(moment, float | int) for moment in (request.since, request.until))
            if is_dated and not (request.streams or request.entity):
                await self._modes.forget(*requested_range(self._resources.settings, request.since, request.until, []))
            if failures := [error for name in report.cut_uploads if (error := await self._cut(name))]:
                raise failures[0]
            return report

    async def _clear(self, name: str) -> None:
        store = self._resources.store
        async with self._lock:
            if name in self.ledger.value.cuts:
                raise Conflict("What was forgotten of it is still being taken out of its file. Try again later.")
            if await is_replayed_alone(store, UploadFolder(self._resources.settings), name):
                order = await self._order_for(ForgetRequest(streams=[name]))
                await self._carry_out(secrets.token_hex(8), order.model_copy(update={"keeps_uploads": True}))

    async def _finish_cuts(self) -> None:
        async with self._lock:
            for name in self.ledger.value.cuts:
                hopeless = name in self._uncut and not isinstance(self._uncut[name], NoRoomToCut)
                if not (hopeless and await asyncio.to_thread(UploadFolder(self._resources.settings).path(name).exists)):
                    await self._cut(name)

    async def _cut(self, name: str) -> FrameloreError | None:
        """Returns why the upload is as it was. Streams and watches run meanwhile."""
        zero, redaction = self.ledger.value.cuts[name], self.ledger.redactions.get(name, Redaction())
        try:
            await self._uploads.cut(name, IntervalSet((start - zero, end - zero) for start, end in redaction.video))
            await self.ledger.note_cut(name)
        except FrameloreError as error:
            if str(error) != str(self._uncut.get(name)):
                log.error("forgetting is not finished", stream=name, cause=str(error))
            self._uncut[name] = error
            return error
        self._uncut.pop(name, None)
        await self._resources.footage.refresh()
        return None

    async def _carry_out(
        self, key: str, order: ForgetOrder, anew: Callable[[], Awaitable[ForgetOrder]] | None = None
    ) -> Forgotten:
        registry, store = self._registry, self._resources.store
        async with self._watches.suspended(), registry.halted(order.blanks):
            order = await anew() if anew else order
            if not order.blanks:
                return Forgotten(done=True)
            await self.ledger.begin(key, order, {})
            async with store.revising:
                preview = await ForgetPreview.of(self._resources, order, self.ledger.redactions)
                order = preview.plan.order
                await self.ledger.begin(key, order, {**dict.fromkeys(preview.uploads), **preview.cuts})
                await delete_records(store, preview.plan)
            await self._erase_files(order, preview.uploads)
            await self._withdraw(key, order)
            resumed = {name: await self._episodes_resume_at(name) for name in order.blanks if name in registry.names()}
        await store.purge()
        await self._rebuild(order, {name: time for name, time in resumed.items() if name in registry.live})
        for name in () if order.keeps_uploads else order.streams:
            await registry.untitle(name)
        await self.ledger.end(key, order)
        log.info("forgotten", streams=list(order.blanks), records=len(preview.plan.deleted))
        return preview.report(done=True)

    async def _erase_files(self, order: ForgetOrder, uploads: list[str]) -> None:
        settings, footage = self._resources.settings, self._resources.footage

        def erase() -> None:
            delete_clips(footage, order)
            for stream in order.blanks:
                if (results := resume_cache_folder(settings.data, stream)).exists():
                    shutil.rmtree(results)
            for name in uploads:
                UploadFolder(settings).delete(name)

        try:
            await asyncio.to_thread(erase)
            await footage.refresh()
        except OSError as error:
            raise FrameloreError(f"{error.filename} can't be deleted: {error.strerror}.") from None

    async def _withdraw(self, key: str, order: ForgetOrder) -> None:
        """All that waits to be sent, and all that a later question or alert could be made of."""
        blanks, alerts = order.by_stream(), set(order.alerts)

        def is_forgotten(notice: Event | Alert) -> bool:
            return notice.id in alerts or is_about(notice, blanks)

        self._events.withdraw(lambda one: is_forgotten(one) and not (isinstance(one, Event) and one.kind == "state"))
        if self._outbox:
            await self._outbox.withdraw(is_forgotten)
        else:
            await asyncio.to_thread(withdraw_stored, self._resources.settings.data, is_forgotten)
        await self._watches.forget(
            lambda stream, one: one.id in alerts or blanks.get(stream, Redaction()).video.touches(one.start, inf)
        )
        self._answerer.forget_conversations()
        if (self._resources.settings.data / RETAINED_FILE).exists():
            await self.ledger.note_stale_pictures(key)

    async def _episodes_resume_at(self, stream: str) -> float:
        """Where a stream's episodes go on when it starts again."""
        last = await self._resources.store.latest(Episode, Window((stream,)), 1)
        return max((one.end if one.closed else one.start for one in last), default=-inf)

    async def _rebuild(self, order: ForgetOrder, resumed: dict[str, float]) -> None:
        settings, store, served = self._resources.settings, self._resources.store, self._resources.served
        for stream, redaction in order.by_stream().items():
            if stream in order.streams or store.full:
                continue
            models = self._resources.models.on_behalf_of(stream, Priority.KEY_FRAMES)
            untold = IntervalSet(order.untold.get(stream, ()))
            try:
                await rebuild_episodes(
                    stream, settings, store, models, served, redaction, untold, resumed.get(stream, inf)
                )
            except ModelError as error:
                log.error("what was near the forgotten has no episodes now", stream=stream, cause=str(error))
