"""Publishes an alert: pins its video, stores it, and puts it in the outbox."""

import sqlite3

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.alerts.alerts import answer_alert, keep_picture, pin_clip, to_alert
from framelore.daemon.alerts.history import record_alert
from framelore.daemon.alerts.outbox import Outbox
from framelore.daemon.core.events import Alert
from framelore.query.types.context import Resources
from framelore.query.types.messages import Answer
from framelore.query.watches.transitions import Transition

log = structlog.get_logger()


class AlertPublisher:
    def __init__(self, resources: Resources, outbox: Outbox | None) -> None:
        self._resources = resources
        self._outbox = outbox

    async def transition(self, watch: str, transition: Transition) -> None:
        await self._publish(await to_alert(watch, transition, self._resources))

    async def answer(self, watch: str, due: float, streams: tuple[str, ...], answer: Answer) -> None:
        since = answer.window.start.timestamp() if answer.window else None
        await self._publish(answer_alert(watch, due, streams, answer), since)

    async def _publish(self, alert: Alert, since: float | None = None) -> None:
        assert self._outbox, "only a serving daemon runs watches"
        await pin_clip(alert, self._resources)
        picture = await keep_picture(alert, self._resources)
        try:
            # First, so that whoever gets the alert finds it in the list.
            await record_alert(self._resources.store, alert, since)
        except (FrameloreError, OSError, sqlite3.Error) as error:
            log.error("an alert goes out, but is not in the list of alerts", watch=alert.watch, cause=str(error))
        await self._outbox.post(alert, picture)
        if alert.phase == "start":
            log.info("watch fired", watch=alert.watch, stream=alert.stream)
