"""Keeps each alert until every target has acknowledged it: at-least-once delivery."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Self, TypeVar

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.alerts.queue import AlertQueue
from framelore.daemon.core.events import Alert, Events
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.signed_links import Signer, public_link, read_or_make_signer
from framelore.memory.store.disk_space import needing_room

log = structlog.get_logger()

FILE_NAME = "outbox.sqlite"
BROKER = "mqtt"
RETRY_DISK_SECONDS = 5

DeliveryResult = TypeVar("DeliveryResult")
Send = Callable[[Alert, bytes | None], Awaitable[None]]


def webhook_target(name: str) -> str:
    return f"webhook.{name}"


def withdraw_stored(data: Path, matches: Callable[[Alert], bool]) -> None:
    """As `Outbox.withdraw`, where none is open. It blocks."""
    if (data / FILE_NAME).exists():
        try:
            with closing(AlertQueue(data / FILE_NAME)) as queue:
                queue.withdraw(lambda body: matches(Alert.model_validate_json(body)))
        except sqlite3.Error as error:
            raise FrameloreError(f"{data / FILE_NAME}: {error}.") from None


class Outbox:
    """For use under `async with`. Each target has its own position in the queue, so none waits for another."""

    def __init__(self, settings: Settings, events: Events, metrics: Metrics, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._events = events
        self._metrics = metrics
        self._clock = clock
        self._signer: Signer | None = None
        self._watches_of = {webhook_target(name): hook.watches for name, hook in settings.alerts.webhooks.items()}
        if settings.mqtt.url:
            self._watches_of[BROKER] = ()
        self._posted = {target: asyncio.Event() for target in self._watches_of}
        self._sending: dict[str, tuple[int, asyncio.Timeout]] = {}
        # One thread keeps the alerts in the order of their posting.
        self._thread = ThreadPoolExecutor(1, "outbox")

    async def __aenter__(self) -> Self:
        data, token = self._settings.data, self._settings.token
        try:
            with needing_room(data):
                if token:
                    self._signer = await self._run(read_or_make_signer, data, token.get_secret_value())
                self._queue = await self._run(AlertQueue, data / FILE_NAME, self._watches_of)
        except OSError as error:
            raise FrameloreError(f"{error.filename}: {error.strerror}.") from None
        except sqlite3.Error as error:
            advice = "If it is damaged, delete it: it holds only the alerts that are yet to be delivered."
            raise FrameloreError(f"{data / FILE_NAME}: {error}. {advice}") from None
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._run(self._queue.close)
        self._thread.shutdown(wait=False)

    async def post(self, alert: Alert, picture: bytes | None) -> None:
        """On return the alert is on disk, or else logged and counted as dropped. A repeated id and phase is ignored."""
        # A caller that is cancelled must not leave an alert stored of which no target was notified.
        await asyncio.shield(self._post(alert, picture))

    async def deliver(self, target: str, send: Send) -> None:
        """Send the target its alerts in order, for ever. One for which `send` raises stays first in line."""
        while True:
            try:
                self._posted[target].clear()
                if first := await self._run(self._queue.first, target):
                    number, body, picture = first
                    await self._send(target, number, send, body, picture)
                    await self._acknowledge(target, number)
                else:
                    await self._posted[target].wait()
            except sqlite3.Error as error:
                log.error("the outbox can't be read", cause=str(error))
                await asyncio.sleep(RETRY_DISK_SECONDS)

    async def withdraw(self, matches: Callable[[Alert], bool]) -> None:
        try:
            numbers = await self._run(self._queue.withdraw, lambda body: matches(Alert.model_validate_json(body)))
        except sqlite3.Error as error:
            raise FrameloreError(f"{self._settings.data / FILE_NAME}: {error}.") from None
        for number, limit in self._sending.values():
            if number in numbers and not limit.expired():
                limit.reschedule(0)

    async def waiting(self) -> dict[str, int]:
        return dict.fromkeys(self._watches_of, 0) | await self._run(self._queue.waiting)

    async def _send(self, target: str, number: int, send: Send, body: str, picture: bytes | None) -> None:
        """It ends at once if the alert is withdrawn, since a webhook would try it until it is taken."""
        limit = asyncio.timeout(None)
        try:
            async with limit:
                self._sending[target] = number, limit
                await send(self._with_public_links(Alert.model_validate_json(body)), picture)
        except TimeoutError:
            if not limit.expired():
                raise
        finally:
            del self._sending[target]

    async def _post(self, alert: Alert, picture: bytes | None) -> None:
        targets = [target for target, watches in self._watches_of.items() if not watches or alert.watch in watches]
        # Only the broker is sent the picture itself.
        picture = picture if BROKER in targets else None
        try:
            lost = await self._run(self._queue.add, alert.id, alert.key, alert.model_dump_json(), picture, targets)
        except sqlite3.Error as error:
            log.error("an alert can't be stored, so only WebSockets get it", watch=alert.watch, cause=str(error))
            self._metrics.dropped.labels("", "alerts").inc(len(targets))
        else:
            if lost is None:
                return
            for stage, count in lost.items():
                self._metrics.dropped.labels("", stage).inc(count)
        for target in targets:
            self._posted[target].set()
        self._events.publish(self._with_public_links(alert))

    async def _acknowledge(self, target: str, number: int) -> None:
        """Retry, or a full disk would have the same alert sent over and over."""
        while True:
            try:
                return await asyncio.shield(self._run(self._queue.remove, target, number))
            except sqlite3.Error as error:
                log.error("the outbox can't be written", cause=str(error))
                await asyncio.sleep(RETRY_DISK_SECONDS)

    def _with_public_links(self, alert: Alert) -> Alert:
        """Done on sending, so that a late alert's links last as long as any other's."""
        evidence = [
            item.model_copy(update={"frame": self._public(item.frame), "clip": self._public(item.clip)})
            for item in alert.evidence
        ]
        return alert.model_copy(update={"evidence": evidence})

    def _public(self, link: str | None) -> str | None:
        return public_link(link, self._signer, self._settings.alerts, self._clock())

    def _run(self, call: Callable[..., DeliveryResult], *arguments: Any) -> Awaitable[DeliveryResult]:
        return asyncio.get_running_loop().run_in_executor(self._thread, call, *arguments)
