"""Publishes an alert: describes it, pins its video, stores it, and puts it in the outbox."""

import asyncio
import sqlite3
from collections.abc import Callable

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.alerts.alerts import answer_alert, keep_pictures, pin_clip, to_alert
from framelore.daemon.alerts.descriptions import subject_of
from framelore.daemon.alerts.history import record_alert, recorded_start
from framelore.daemon.alerts.outbox import Outbox
from framelore.daemon.alerts.updates import Updates
from framelore.daemon.core.events import Alert
from framelore.daemon.core.metrics import Metrics
from framelore.query.types.context import Resources
from framelore.query.types.messages import Answer, Evidence
from framelore.query.watches.transitions import Occurrence, Transition

log = structlog.get_logger()


class AlertPublisher:
    def __init__(
        self, resources: Resources, outbox: Outbox | None, metrics: Metrics, clock: Callable[[], float]
    ) -> None:
        self._resources = resources
        self._outbox = outbox
        self._updates = Updates(resources, self._revise, metrics, clock)
        self._revising = asyncio.Lock()

    async def transition(self, watch: str, transition: Transition, updates: bool = False) -> None:
        alert, subject = await to_alert(watch, transition, self._resources), transition.subject
        if transition.phase == "end":
            return await self._end(alert, subject, updates)
        alert = alert.citing(await subject_of(alert, subject, self._resources))
        await self._publish(alert)
        if updates and subject is not None:
            self._updates.follow(alert, subject)

    async def answer(self, watch: str, due: float, streams: tuple[str, ...], answer: Answer) -> None:
        since = answer.window.start.timestamp() if answer.window else None
        # A watch of the settings may give a stream by its title.
        settings = self._resources.settings
        names = tuple(settings.find_stream(text, settings.streams) or text for text in streams)
        await self._publish(answer_alert(watch, due, names, answer), since)

    async def resume(self, stream: str, occurrence: Occurrence) -> None:
        """The updates of one that was open over a restart."""
        if occurrence.subject is not None and (start := await self._recorded(stream, occurrence.id)):
            self._updates.follow(start, occurrence.subject)

    async def stop(self) -> None:
        """No update is being made on return."""
        async with self._revising:
            await self._updates.stop()

    async def _end(self, end: Alert, subject: str | None, updates: bool) -> None:
        async with self._revising:
            # Not in the midst of an update, which would be stored and never sent.
            self._updates.end(end.id)
        start = await self._recorded(end.stream, end.id) if subject is not None else None
        told = await subject_of(start, subject, self._resources) if start else None
        if start and told and updates:
            await self._revise(start, told)
        async with self._revising:
            if start := start and await self._recorded(end.stream, end.id):
                end = end.citing(told or start.cited("subject")).citing(start.cited("model"))
                end.doubted = start.doubted
            await self._publish(end)

    async def _revise(self, start: Alert, cited: Evidence, doubted: bool = False) -> None:
        """The stored start holds the newest revision. An alert that was forgotten has none, and gets no update."""
        async with self._revising:
            if latest := await self._recorded(start.stream, start.id):
                changes = {"phase": "update", "revision": latest.revision + 1, "doubted": latest.doubted or doubted}
                update = latest.citing(cited).model_copy(update=changes)
                if update.description != latest.description:
                    await self._publish(update)

    async def _recorded(self, stream: str | None, identity: str) -> Alert | None:
        try:
            return await recorded_start(self._resources.store, stream, identity)
        except (FrameloreError, OSError, sqlite3.Error) as error:
            log.error("the list of alerts can't be read", cause=str(error))
            return None

    async def _publish(self, alert: Alert, since: float | None = None) -> None:
        assert self._outbox, "only a serving daemon runs watches"
        await pin_clip(alert, self._resources)
        picture = await keep_pictures(alert, self._resources)
        try:
            # First, so that whoever gets the alert finds it in the list.
            await record_alert(self._resources.store, alert, since)
        except (FrameloreError, OSError, sqlite3.Error) as error:
            log.error("an alert goes out, but is not in the list of alerts", watch=alert.watch, cause=str(error))
        await self._outbox.post(alert, picture)
        if alert.phase == "start":
            log.info("watch fired", watch=alert.watch, stream=alert.stream)
