"""The task that evaluates one watch on one stream."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.alerts.publisher import AlertPublisher
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.streams.stream import LiveStream
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import Transition, WatchProgress

log = structlog.get_logger()

CHECK_EVERY_SECONDS = 1.0
"""Between checks when nothing is stored, for what time alone brings about."""
RETRY_SECONDS = 5.0


class WatchTask:
    """An alert is published before progress is saved. A crash in between repeats its id, which the outbox knows."""

    def __init__(
        self,
        watch: str,
        stream: str,
        evaluator: WatchEvaluator,
        save: Callable[[WatchProgress], Awaitable[None]],
        live: Mapping[str, LiveStream],
        publisher: AlertPublisher,
        metrics: Metrics,
    ) -> None:
        self.evaluator = evaluator
        self._live = live
        self._publisher = publisher
        self._metrics = metrics
        self._watch = watch
        self._stream = stream
        self._save = save
        self._saved = evaluator.progress
        self._pending: list[Transition] = []
        self._now: float | None = None
        self.error = ""
        """Why the last check failed."""
        self._task = asyncio.create_task(self._run())
        metrics.watch_fired.labels(watch, stream)
        metrics.watch_active.labels(watch, stream).set(evaluator.active)

    @property
    def alive(self) -> bool:
        return not self._task.done()

    async def stop(self, end_at: float | None = None) -> None:
        """With `end_at`, an open occurrence ends: at the stream's time, or else at that. Otherwise it stays open."""
        self._task.cancel()
        await asyncio.wait([self._task])
        if end_at is not None:
            self._pending += self.evaluator.end(self._now or end_at)
        await self._flush()

    async def hand_on(self) -> None:
        """Stop, so that another task goes on from this very moment."""
        await self.stop()
        self._pending += self.evaluator.hand_on()
        await self._flush()

    async def _run(self) -> None:
        """Until the stream is removed or paused, or has ended and all of it has been checked."""
        if self.evaluator.updates and (occurrence := self.evaluator.progress.open):
            await self._publisher.resume(self._stream, occurrence)
        while (stream := self._live.get(self._stream)) and stream.state != "paused":
            stored, wait, last = stream.stored, CHECK_EVERY_SECONDS, stream.state == "ended"
            try:
                if now := stream.now():
                    self._now = max(now, self._now or now)
                    self._pending += await self.evaluator.check(self._now, last)
                await self._flush()
                self.error = ""
            except Exception as error:
                if str(error) != self.error:
                    unexpected = not isinstance(error, FrameloreError)
                    log.error("a watch can't be checked", watch=self._watch, cause=str(error), exc_info=unexpected)
                self.error, stored, wait = str(error), asyncio.Event(), RETRY_SECONDS
            if last:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await stored.wait()

    async def _flush(self) -> None:
        while self._pending:
            transition = self._pending[0]
            await self._publisher.transition(self._watch, transition, self.evaluator.updates)
            del self._pending[0]
            if transition.phase == "start":
                self._metrics.watch_fired.labels(self._watch, self._stream).inc()
        self._metrics.watch_active.labels(self._watch, self._stream).set(self.evaluator.active)
        if (progress := self.evaluator.progress) != self._saved:
            await self._save(progress)
            self._saved = progress
