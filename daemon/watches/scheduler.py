"""The task that asks a scheduled question at each due time."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.watches import WatchSettings
from framelore.daemon.alerts.publisher import AlertPublisher
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.questions import Questions
from framelore.daemon.core.readiness import ReadinessState
from framelore.query.grammar.times.schedules import Schedule, question_at
from framelore.query.watches.transitions import WatchProgress

log = structlog.get_logger()

RETRY_SECONDS = 60.0
"""After a scheduled question failed. Each try may cost a served model's tokens."""
POLL_SECONDS = 1.0
"""One long sleep would miss a clock that is set, or a machine that was suspended."""


@dataclass(frozen=True)
class Scheduler:
    questions: Questions
    readiness: ReadinessState
    publisher: AlertPublisher
    metrics: Metrics
    clock: Callable[[], float]

    async def run(
        self,
        name: str,
        watch: WatchSettings,
        schedule: Schedule,
        since: float,
        save: Callable[[WatchProgress], Awaitable[None]],
    ) -> None:
        """Of the times that passed while the daemon was down, the last is still answered, as of that time."""
        fired = self.metrics.watch_fired.labels(name, watch.streams[0] if len(watch.streams) == 1 else "")
        last_error = ""
        while True:
            try:
                await save(WatchProgress(since=since))
            except FrameloreError as error:
                log.error("a scheduled question may be missed over a restart", watch=name, cause=str(error))
            upcoming = schedule.after(since)
            while self.readiness.stopping or not self.readiness.can_answer or self.clock() < upcoming:  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)
            due = schedule.latest(self.clock())
            try:
                answer = await self.questions.ask(question_at(watch, due), unhurried=True)
                await self.publisher.answer(name, due, watch.streams, answer)
            except Exception as error:
                if str(error) != last_error:
                    unexpected = not isinstance(error, FrameloreError)
                    log.error("a scheduled question failed", watch=name, cause=str(error), exc_info=unexpected)
                last_error = str(error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                fired.inc()
                since, last_error = due, ""
