"""Load shedding: how far the live streams lag, which work is therefore deferred or dropped, and reporting that."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from math import inf
from typing import Literal, get_args

import structlog

from framelore.daemon.core.metrics import Metrics
from framelore.ingest.backlog import Backlog, SharedCapacity
from framelore.ingest.types.media import Sense

log = structlog.get_logger()

SheddableWork = Literal["captions", "key_frames", "frames", "senses"]
ORDER: tuple[SheddableWork, ...] = get_args(SheddableWork)
"""In which they are shed. The first two are deferred on all streams. A backlog thins and sheds by itself."""
Backlogs = Mapping[Sense, Backlog]

LAG_SECONDS: dict[SheddableWork, dict[Sense, float]] = {
    "captions": {"sight": 0.9, "hearing": 3.0},
    "key_frames": {"sight": 1.2, "hearing": 5.0},
}
"""The lag of any stream from which that work waits. Sound waits through each transcription, so it is allowed more."""
HOLD_SECONDS: dict[SheddableWork, float] = {"captions": 2, "key_frames": 1, "frames": 3, "senses": 30}
"""How long it stays shed after the last cause. Longer starts less work in a short lull."""
MAX_DEFER_SECONDS = 180.0
"""Then memory is built with few key frames and no captions. More catches up more, and delays episodes."""
SPARE_MEMORY_LAG = 30.0
"""Seconds. Backfill waits a while for a flowing stream's memory that is further behind, or captions would starve."""
REPORT_AFTER_SECONDS, RECOVERED_AFTER_SECONDS = 10.0, 15.0
"""How long a change must last to be reported. Every arrival brings a moment of lag."""
REVIEW_SECONDS = 0.25
MAX_CAPTIONS_AT_ONCE = 32

LOG_TEXTS: dict[SheddableWork, str] = {
    "captions": "captions and episodes are put off",
    "key_frames": "captions, episodes, key frames and screen text are put off",
    "frames": "all but tracking and speech is put off, and fewer frames are tracked",
    "senses": "all but tracking and speech is put off, and some of those leaves gaps, to be backfilled later",
}


class LoadShedder:
    """One for all live streams, since they share the workers and the cores."""

    def __init__(self, metrics: Metrics, clock: Callable[[], float]) -> None:
        self.shared_capacity = SharedCapacity()
        self.reading_back = asyncio.Lock()
        """Held while deferred work reads the clip buffer, so that a question's frames never queue behind much of it."""
        self.backfilling, self.describing = asyncio.Lock(), asyncio.Lock()
        """Streams take turns at their gaps, a stretch each. The layers have their own, so no gap waits for captions."""
        self._metrics = metrics
        self._clock = clock
        self._streams: dict[str, Backlogs] = {}
        self._memory_lags: dict[str, Callable[[], float]] = {}
        self._caused_at = dict.fromkeys(ORDER, -inf)
        self._caught_up_at, self._is_catching_up = clock(), False
        self._shedding: list[SheddableWork] = []
        self._reported = 0
        """How many of ORDER have been reported as shed."""
        self._reached_since: dict[int, float] = {}
        self._reached_until: dict[int, float] = {}
        self._reviewed = asyncio.Event()
        self._captions_open, self._captions_allowed = 0, 1
        self._export_metrics()

    @contextmanager
    def monitoring(self, stream: str, backlogs: Backlogs, memory_lag: Callable[[], float] = float) -> Iterator[None]:
        self._streams[stream], self._memory_lags[stream] = backlogs, memory_lag
        try:
            yield
        finally:
            del self._streams[stream], self._memory_lags[stream]
            for backlog in backlogs.values():
                backlog.shed_all()

    def defers(self, work: SheddableWork) -> bool:
        return work in self._shedding

    def shedding(self, stream: str) -> list[SheddableWork]:
        """What has been reported as shed, as far as it concerns this stream."""
        if stream not in self._streams:
            return []
        own, now = _losses(self._streams[stream]), self._clock()
        recent = [work for work in own if now - own[work] < HOLD_SECONDS[work] + RECOVERED_AFTER_SECONDS]
        return [work for work in ORDER[: self._reported] if work not in own or work in recent]

    async def wait_for_capacity(self, work: SheddableWork, is_overdue: Callable[[], bool]) -> bool:
        """Wait until there is time for it. False if it can wait no longer."""
        while self.defers(work):
            if is_overdue():
                return False
            await self._reviewed.wait()
        return True

    async def spare_time(self) -> None:
        """Wait until no stream lags, and what was deferred has had its turn."""
        while self.defers("key_frames") or self._is_catching_up:
            await self._reviewed.wait()

    @asynccontextmanager
    async def caption_turn(self, stream: str, is_overdue: Callable[[], bool]) -> AsyncIterator[bool]:
        """A caption can't be cancelled. So one runs at a time, and one more for each that ends with no lag."""
        # Waiting first keeps the streams in line.
        await self._reviewed.wait()
        while (
            has_time := await self.wait_for_capacity("captions", is_overdue)
        ) and self._captions_open >= self._captions_allowed:
            await self._reviewed.wait()
        if not has_time:
            self._metrics.dropped.labels(stream, "captions").inc()
        self._captions_open += 1
        try:
            yield has_time
        finally:
            self._captions_open -= 1
            self._captions_allowed = min(self._captions_allowed + (not self.defers("captions")), MAX_CAPTIONS_AT_ONCE)

    async def run(self) -> None:
        while True:
            self.review()
            await asyncio.sleep(REVIEW_SECONDS)

    def review(self) -> None:
        now, caused = self._clock(), self._caused_at
        caused |= {work: -inf for work, time in caused.items() if time > now}
        for backlogs in self._streams.values():
            for work, time in _losses(backlogs).items():
                caused[work] = max(caused[work], time)
            for sense, backlog in backlogs.items():
                lag = backlog.lag()
                caused |= {work: now for work, limits in LAG_SECONDS.items() if lag >= limits[sense]}
        # A clock that was set back must not hold work off until it has come round again.
        self._shedding = [work for work in ORDER if 0 <= now - caused[work] < HOLD_SECONDS[work]]
        if self.defers("captions"):
            self._captions_allowed = 1
        if all(lag() <= SPARE_MEMORY_LAG for lag in self._memory_lags.values()):
            self._caught_up_at = now
        # Deferred work expires, so it goes before backfill. But a machine that is always behind must close its gaps.
        overdue_at = max(self._caught_up_at, caused["senses"]) + MAX_DEFER_SECONDS
        self._is_catching_up = self._caught_up_at < now < overdue_at
        self._report(now)
        reviewed, self._reviewed = self._reviewed, asyncio.Event()
        reviewed.set()

    def _report(self, now: float) -> None:
        reached = range(1, max((ORDER.index(work) + 1 for work in self._shedding), default=0) + 1)
        self._reached_since = {level: self._reached_since.get(level, now) for level in reached}
        self._reached_until |= dict.fromkeys(reached, now)
        risen = [level for level, since in self._reached_since.items() if now - since >= REPORT_AFTER_SECONDS]
        kept = [level for level, until in self._reached_until.items() if abs(now - until) < RECOVERED_AFTER_SECONDS]
        reported = max([0, *risen, *(level for level in kept if level <= self._reported)])
        if reported != self._reported:
            self._reported = reported
            self._export_metrics()
            if reported:
                log.warning(f"the streams lag: {LOG_TEXTS[ORDER[reported - 1]]}")
            else:
                log.info("the streams keep up again, and what was put off is caught up")

    def _export_metrics(self) -> None:
        for place, work in enumerate(ORDER):
            self._metrics.shedding.labels(work).set(place < self._reported)


def _losses(backlogs: Backlogs) -> dict[SheddableWork, float]:
    """When a stream last lost frames, and last a whole interval."""
    return {
        "frames": max((backlog.thinned_at for backlog in backlogs.values()), default=-inf),
        "senses": max((backlog.shed_at for backlog in backlogs.values()), default=-inf),
    }
