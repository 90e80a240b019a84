"""Follows an alert whose watch asks for updates: as its visit goes on, and as a served model sees its clip."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.alerts.alerts import LEAD_SECONDS, TRAIL_SECONDS
from framelore.daemon.alerts.descriptions import subject_of
from framelore.daemon.core.events import Alert
from framelore.daemon.core.metrics import Metrics
from framelore.query.tools.evidence import to_evidence
from framelore.query.types.context import Citation, Resources
from framelore.query.types.messages import Evidence
from framelore.query.watches.served.judging import can_look, one_line, review_alert

log = structlog.get_logger()

WAITS_SECONDS = (4, 6, 10, 20, 20, 60, 180, 300, 1200, 1800)
"""Between looks at a visit that goes on. Most of its news comes early."""
REVIEWED_SECONDS = 30.0
"""The most that the model is shown from before the alert."""
MAX_WAITING_REVIEWS = 50
"""The model looks at one clip at a time, so that questions find it free."""

Revise = Callable[[Alert, Evidence, bool], Awaitable[None]]
"""Sends an update of a start, with a new item of evidence, and whether that doubts it."""


class Updates:
    def __init__(self, resources: Resources, revise: Revise, metrics: Metrics, clock: Callable[[], float]) -> None:
        self._resources = resources
        self._revise = revise
        self._metrics = metrics
        self._clock = clock
        self._following: dict[str, asyncio.Task[None]] = {}
        self._reviewing: dict[str, asyncio.Task[None]] = {}
        self._model = asyncio.Lock()

    def follow(self, start: Alert, subject: str) -> None:
        if start.id not in self._following:
            self._begin(self._following, start, self._follow(start, subject))
        if start.id in self._reviewing or start.cited("model") or not can_look(self._resources, start.stream or ""):
            return
        if len(self._reviewing) < MAX_WAITING_REVIEWS:
            self._begin(self._reviewing, start, self._review(start))
        else:
            self._metrics.dropped.labels(start.stream, "alert_reviews").inc()

    def end(self, identity: str) -> None:
        if task := self._following.get(identity):
            task.cancel()

    async def stop(self) -> None:
        tasks = [*self._following.values(), *self._reviewing.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _begin(self, tasks: dict[str, asyncio.Task[None]], start: Alert, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del tasks[start.id]
            if error := not task.cancelled() and task.exception():
                trace = None if isinstance(error, FrameloreError) else error
                log.error("an alert gets no update", watch=start.watch, cause=str(error), exc_info=trace)

        tasks[start.id] = asyncio.create_task(work)
        tasks[start.id].add_done_callback(done)

    async def _follow(self, start: Alert, subject: str) -> None:
        told = start.cited("subject")
        for seconds in WAITS_SECONDS:
            await asyncio.sleep(seconds)
            now = await subject_of(start, subject, self._resources)
            if now and not (told and _gist(told) == _gist(now)):
                await self._revise(start, told := now, False)

    async def _review(self, start: Alert) -> None:
        stream, time = start.stream or "", start.time.timestamp()
        # The clip is recorded by then, or the visit is over.
        if following := self._following.get(start.id):
            await asyncio.wait([following], timeout=min(TRAIL_SECONDS, time + TRAIL_SECONDS - self._clock()))
        first = min([time - LEAD_SECONDS, *(item.time.timestamp() for item in start.evidence)])
        span = max(first, time - REVIEWED_SECONDS), max(time, min(time + TRAIL_SECONDS, self._clock()))
        try:
            async with self._model:
                review = await review_alert(self._resources, stream, span, start.text)
        except FrameloreError:
            # An outage is logged once, where it begins.
            review = None
        if not review:
            self._metrics.dropped.labels(stream, "alert_reviews").inc()
        elif (seen := one_line(review.seen)) or review.false_alarm:
            extents = await self._resources.store.extents()
            cited = to_evidence(Citation(stream, *span, "model", seen), extents, self._resources)
            await self._revise(start, cited, review.false_alarm)


def _gist(told: Evidence) -> str:
    """That a stay has grown longer is no news."""
    return re.sub(r"( after)?( \d+ (s|min|h)\b)+", "", told.text)
