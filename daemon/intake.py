"""A live stream's backlogs, and the tasks that work them off into memory."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from framelore.daemon.metrics import Metrics
from framelore.daemon.pipeline import Pipeline
from framelore.ingest.backlog import Backlog, Missed
from framelore.ingest.media import Media, Sense, Shed
from framelore.ingest.observations import GapReason
from framelore.ingest.perception import sense_of
from framelore.memory.store import Store

# How often scenes, captions and episodes are brought up to date.
ADVANCE_EVERY_SECONDS = 2
# At shutdown, how long the senses, and then memory, may work off their backlog. What is left becomes a gap.
DRAIN_SECONDS = 8
# How often a gap that goes on is made longer.
GAP_STEP_SECONDS = 5


class Intake:
    def __init__(
        self,
        stream: str,
        pipeline: Pipeline,
        store: Store,
        metrics: Metrics,
        clock: Callable[[], float],
        on_advanced: Callable[[], Awaitable[None]],
    ) -> None:
        self.newest = 0.0
        """The time of the latest media."""
        self._stream = stream
        self._pipeline = pipeline
        self._store = store
        self._metrics = metrics
        self._clock = clock
        self._on_advanced = on_advanced
        self._backlogs = {
            sense: Backlog(sense, metrics.dropped.labels(stream, sense).inc) for sense in pipeline.perception.channels
        }
        self._senses: set[Sense] = set()
        self._faded: dict[Sense, float] = {}
        self._newest_came = self._advanced_to = 0.0
        self._catching_up: asyncio.Task[None] | None = None

    def expect(self, senses: frozenset[Sense], time: float) -> None:
        """A connection has begun. What earlier ones had and this one lacks is missed from now on."""
        self._faded = dict.fromkeys(self._senses - senses, time)
        self._senses |= senses

    def put(self, media: Media) -> None:
        self.newest, self._newest_came = max(self.newest, media.time), self._clock()
        self._faded.pop(sense_of(media), None)
        if backlog := self._backlogs.get(sense_of(media)):
            backlog.put(media)
        for sense, missed_until in list(self._faded.items()):
            # It stays behind, since the sense may come back with media that is a little older than this.
            if media.time - missed_until > 2 * GAP_STEP_SECONDS:
                self.fade(sense, media.time - GAP_STEP_SECONDS)

    def fade(self, sense: Sense, time: float) -> None:
        self._faded[sense] = time
        self._queue([sense], Missed(time, time, "offline"))

    def miss(self, reason: GapReason, time: float) -> None:
        """From the end of what came before, to that time."""
        self._queue(self._senses, Missed(time, time, reason))

    def shed(self, shed: Shed) -> None:
        self._metrics.dropped.labels(self._stream, "source").inc(shed.count)
        self._queue([shed.sense], Missed(shed.time, shed.end, "shed"))

    def now(self, flowing: bool) -> float | None:
        if not self.newest:
            return None
        return self._reached() if flowing else self._source_now()

    def lags(self) -> dict[str, float]:
        # A broadcast's own delay is no lag of ours.
        now = self._source_now()
        lags: dict[str, float] = {
            sense: max(0, now - (queue.oldest() or now)) for sense, queue in self._backlogs.items()
        }
        return lags | {"memory": max(0, self.newest - (self._advanced_to or self.newest))}

    def catch_up(self, flowing: bool) -> asyncio.Task[None]:
        """Store the open sightings and the words so far. Questions that come together share the work."""
        if not self._catching_up or self._catching_up.done():
            # With media still waiting, the stretch that would be carried on is not yet the gap.
            idle = not (flowing or any(queue.oldest() for queue in self._backlogs.values()))
            # A broadcast that runs behind the clock may yet give what it aired while it was out of reach.
            idle &= self._newest_came - self.newest < GAP_STEP_SECONDS
            self._catching_up = asyncio.create_task(self._pipeline.perception.catch_up(self._clock() if idle else None))
        return self._catching_up

    async def run(self, receive: Coroutine[Any, Any, None], stopping: asyncio.Event) -> None:
        """`receive` feeds this intake, until it returns or `stopping` is set."""
        async with asyncio.TaskGroup() as group:
            senses = [group.create_task(self._perceive(sense)) for sense in self._backlogs]
            remembering = group.create_task(self._remember(senses))
            self._senses |= {sense for stream, sense in await self._store.spans() if stream == self._stream}
            receiving = group.create_task(receive)
            ending = group.create_task(stopping.wait())
            await asyncio.wait([receiving, ending], return_when=asyncio.FIRST_COMPLETED)
            receiving.cancel()
            await asyncio.wait([receiving])
            for backlog in self._backlogs.values():
                backlog.close()
            await asyncio.wait([remembering, ending], return_when=asyncio.FIRST_COMPLETED)
            ending.cancel()
            if senses:
                await asyncio.wait(senses, timeout=DRAIN_SECONDS)
                for backlog in self._backlogs.values():
                    backlog.shed_all()
                await asyncio.wait(senses)
            # Memory is built from what is stored, so the next start takes up what is cut short here.
            await asyncio.wait([remembering], timeout=DRAIN_SECONDS)
            remembering.cancel()

    def _source_now(self) -> float:
        """The newest media's time, run on by the clock since it came."""
        return self.newest + self._clock() - self._newest_came

    def _reached(self) -> float:
        return min([self.newest, *filter(None, (queue.oldest() for queue in self._backlogs.values()))])

    def _queue(self, senses: Iterable[Sense], missed: Missed) -> None:
        for sense in self._backlogs.keys() & senses:
            self._backlogs[sense].put(missed)

    async def _perceive(self, sense: Sense) -> None:
        perception = self._pipeline.perception
        async for item in self._backlogs[sense]:
            if isinstance(item, Missed):
                await perception.channels[sense].miss(item.time, item.end, item.reason)
            else:
                await perception.take(item)
        await perception.channels[sense].finish()

    async def _remember(self, senses: list[asyncio.Task[None]]) -> None:
        while senses and (await asyncio.wait(senses, timeout=ADVANCE_EVERY_SECONDS))[1]:
            if (now := self._reached()) > self._advanced_to:
                await self._pipeline.advance(now)
                self._advanced_to = now
                await self._on_advanced()
        if self.newest:
            await self._pipeline.chronicle.finish(self.newest)
            await self._on_advanced()
