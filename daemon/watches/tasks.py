"""The tasks that keep watches: one for each watch on each stream, and one for each scheduled question."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.watches import WatchSettings
from framelore.daemon.alerts.alerts import answer_alert, keep_picture, pin_clip, to_alert
from framelore.daemon.alerts.history import remember
from framelore.daemon.core.events import Alert
from framelore.query.types.messages import Question
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.schedules import Schedule
from framelore.query.watches.transitions import Occurrence, Transition, WatchProgress

if TYPE_CHECKING:
    from framelore.daemon.service import Service

log = structlog.get_logger()

CHECK_EVERY_SECONDS = 1.0
"""Between checks when nothing is stored, for what time alone brings about."""
RETRY_SECONDS = 5.0
ASK_AGAIN_SECONDS = 60.0
"""After a scheduled question failed. Each try may cost a served model's tokens."""
LOOK_AT_CLOCK_SECONDS = 1.0
"""One long sleep would miss a clock that is set, or a machine that was suspended."""


class WatchTask:
    """An alert is posted before the memo is saved. A crash between the two repeats its id, which the outbox knows."""

    def __init__(
        self,
        service: "Service",
        watch: str,
        stream: str,
        evaluator: WatchEvaluator,
        save: Callable[[WatchProgress], Awaitable[None]],
    ) -> None:
        self.evaluator = evaluator
        self._service = service
        self._watch = watch
        self._stream = stream
        self._save = save
        self._saved = evaluator.memo
        self._untold: list[Transition] = []
        self._now: float | None = None
        self._last_fault = ""
        self._task = asyncio.create_task(self._run())
        service.metrics.watch_fired.labels(watch, stream)
        service.metrics.watch_active.labels(watch, stream).set(evaluator.active)

    @property
    def alive(self) -> bool:
        return not self._task.done()

    async def stand_down(self, ending: bool) -> None:
        """With `ending`, an open occurrence ends. Otherwise the next start takes it up."""
        self._task.cancel()
        await asyncio.wait([self._task])
        if ending:
            self._untold += self.evaluator.end(self._now or self._service.clock())
        await self._tell()

    async def _run(self) -> None:
        """Until the stream is removed or paused, or has ended and all of it has been checked."""
        while (stream := self._service.live.get(self._stream)) and stream.state != "paused":
            stored, wait, last = stream.stored, CHECK_EVERY_SECONDS, stream.state == "ended"
            try:
                if now := stream.now():
                    self._now = max(now, self._now or now)
                    self._untold += await self.evaluator.check(self._now)
                await self._tell()
                self._last_fault = ""
            except Exception as error:
                if str(error) != self._last_fault:
                    unforeseen = not isinstance(error, FrameloreError)
                    log.error("a watch can't be checked", watch=self._watch, cause=str(error), exc_info=unforeseen)
                self._last_fault, stored, wait = str(error), asyncio.Event(), RETRY_SECONDS
            if last:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await stored.wait()

    async def _tell(self) -> None:
        metrics = self._service.metrics
        while self._untold:
            turn = self._untold[0]
            await _post(self._service, await to_alert(self._watch, turn, self._service.resources))
            del self._untold[0]
            if turn.phase == "start":
                metrics.watch_fired.labels(self._watch, self._stream).inc()
        metrics.watch_active.labels(self._watch, self._stream).set(self.evaluator.active)
        if (memo := self.evaluator.memo) != self._saved:
            await self._save(memo)
            self._saved = memo


async def end_unwatched(service: "Service", watch: str, stream: str, occurrence: Occurrence) -> None:
    await _post(service, await to_alert(watch, occurrence.end(stream, service.clock()), service.resources))


async def ask_on_schedule(
    service: "Service",
    name: str,
    watch: WatchSettings,
    schedule: Schedule,
    since: float,
    save: Callable[[WatchProgress], Awaitable[None]],
) -> None:
    """Of the times that passed while the daemon was away, the last is still answered, as of that time."""
    fired = service.metrics.watch_fired.labels(name, watch.streams[0] if len(watch.streams) == 1 else "")
    last_fault = ""
    while True:
        try:
            await save(WatchProgress(since=since))
        except FrameloreError as error:
            log.error("a scheduled question may be missed over a restart", watch=name, cause=str(error))
        upcoming = schedule.after(since)
        while service.stopping or not service.can_answer or service.clock() < upcoming:  # noqa: ASYNC110
            await asyncio.sleep(LOOK_AT_CLOCK_SECONDS)
        due = schedule.latest(service.clock())
        try:
            at = datetime.fromtimestamp(due, UTC)
            question = Question(question=watch.ask or "", streams=list(watch.streams), at=at)
            answer = await service.ask(question, unhurried=True)
            reach = answer.window.start.timestamp() if answer.window else None
            await _post(service, answer_alert(name, due, watch.streams, answer), reach)
        except Exception as error:
            if str(error) != last_fault:
                unforeseen = not isinstance(error, FrameloreError)
                log.error("a scheduled question failed", watch=name, cause=str(error), exc_info=unforeseen)
            last_fault = str(error)
            await asyncio.sleep(ASK_AGAIN_SECONDS)
        else:
            fired.inc()
            since, last_fault = due, ""


async def _post(service: "Service", alert: Alert, since: float | None = None) -> None:
    assert service.outbox
    await pin_clip(alert, service.resources)
    picture = await keep_picture(alert, service.resources)
    try:
        # First, so that whoever hears of the alert finds it in the list.
        await remember(service.resources.store, alert, since)
    except (FrameloreError, OSError, sqlite3.Error) as error:
        log.error("an alert goes out, but is not in the list of alerts", watch=alert.watch, cause=str(error))
    await service.outbox.post(alert, picture)
    if alert.phase == "start":
        log.info("watch fired", watch=alert.watch, stream=alert.stream)
