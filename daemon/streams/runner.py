"""Drives the pipeline on the wall clock: the source never waits, so backlogs are bounded and load is shed."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from framelore.daemon.core.metrics import Metrics
from framelore.daemon.pipeline import OnStored, Pipeline
from framelore.daemon.streams.cadence import Cadence
from framelore.daemon.streams.load_shedding import MAX_DEFER_SECONDS, LoadShedder
from framelore.daemon.streams.priority import RANKS, StreamPriority
from framelore.ingest.backlog import Backlog, Missed
from framelore.ingest.hearing import Hearing
from framelore.ingest.keyframes.deferred import DeferredStage
from framelore.ingest.perception import WALL_CLOCK, Perceiver
from framelore.ingest.sight import Sight
from framelore.ingest.types.media import Cue, Frame, Media, Sense, Shed, Sound
from framelore.ingest.types.observations import GapReason, Record
from framelore.models.client import Models
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS
from framelore.query.types.context import Analysis, Resources, Waiting

# How often scenes, captions and episodes are brought up to date, while something happens.
ADVANCE_EVERY_SECONDS = 2
# At shutdown, how long the senses, and then memory, may drain their backlog. What is left becomes a gap.
DRAIN_SECONDS = 8
# Then, how long the call that a sense is in may still take. Workers that are away must not hold up a shutdown.
LAST_CALL_SECONDS = 30
# Open sightings that are stored up to this long ago are fresh enough, so that many questions cost few writes.
FRESH_SECONDS = 1.0
# How often a gap that goes on is made longer.
GAP_STEP_SECONDS = 5


class StreamRunner:
    def __init__(
        self,
        stream: str,
        resources: Resources,
        load: LoadShedder,
        metrics: Metrics,
        clock: Callable[[], float],
        on_stored: OnStored,
        on_advanced: Callable[[], Awaitable[None]],
    ) -> None:
        self.newest = 0.0
        """The time of the latest media."""
        self._stream = stream
        self._resources = resources
        self._load = load
        self._metrics = metrics
        self._clock = clock
        self._on_stored = on_stored
        self._on_advanced = on_advanced
        self._cadence = Cadence()
        settings, dropped = resources.settings.stream(stream), partial(metrics.dropped.labels, stream)
        caption_turn = partial(load.caption_turn, stream, lambda: self._is_overdue(self._cadence.built))
        models = Models(StreamPriority(resources.models.workers, RANKS[settings.priority], caption_turn))
        self._key_frames = DeferredStage(
            stream, settings, models, self._read_back, self._wait_for_capacity, dropped("key_frames").inc
        )
        self.pipeline = Pipeline(stream, replace(resources, models=models), WALL_CLOCK, self._stored, self._key_frames)
        self._backlogs = {
            name: Backlog(name, dropped(name).inc, load.shared_capacity, clock) for name in self.pipeline.senses
        }
        self._senses: set[Sense] = set()
        self._faded: dict[Sense, float] = {}
        self._newest_arrived = 0.0
        self._catching_up: dict[Sense, asyncio.Task[None]] = {}
        self._in_flight: dict[Sense, float] = {}
        """From when the item that each sense works on may yet bring a record."""
        self._segment_index = resources.footage.segment_index(stream)
        self._undecoded = 0.0
        """Seconds by which the recording was ahead of the latest media."""
        self._speech = (inf, -inf)
        """The sound that was taken in, and waits for the speaker to pause."""
        self._transcribed = -inf
        """How far a question has had that transcribed."""

    def expect(self, senses: frozenset[Sense], time: float) -> None:
        """A connection has begun. What earlier ones had and this one lacks is missed from now on."""
        self._faded = dict.fromkeys(self._senses - senses, time)
        self._senses |= senses

    def put(self, media: Media) -> None:
        self.newest, self._newest_arrived = max(self.newest, media.time), self._clock()
        self._undecoded = self._segment_index.end - self.newest
        self._cadence.begin(media.time)
        sense: Sense = "sight" if isinstance(media, Frame) else "hearing"
        self._faded.pop(sense, None)
        if backlog := self._backlogs.get(sense):
            backlog.put(media)
            if isinstance(media, Cue) and self._senses.isdisjoint(self._backlogs):
                # A stream that no sense took in would have no time to ask about.
                backlog.put(Missed(media.time, media.end, "subtitles_only"))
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
        lags: dict[str, float] = {sense: backlog.lag() for sense, backlog in self._backlogs.items()}
        return lags | {
            "key_frames": max(0, self.newest - self._key_frames.settled),
            "memory": self._cadence.lag(self.newest),
        }

    def waiting(self, flowing: bool) -> list[Waiting]:
        """What has been received and is not yet in the memory, for each stage that has any."""
        behind = self._undecoded if flowing and self._undecoded >= NOTABLE_GAP_SECONDS else 0
        end = self._source_now() + behind if flowing else self.newest
        undecoded = dict.fromkeys(self._senses if behind else (), self.newest)
        queued = {
            sense: min(self._in_flight.get(sense, inf), backlog.oldest() or inf, undecoded.get(sense, inf))
            for sense, backlog in self._backlogs.items()
        }
        seen, heard = queued.get("sight", inf), queued.get("hearing", inf)
        spoken, spoken_until = max(self._speech[0], self._transcribed), self._speech[1]
        intervals: dict[Analysis, tuple[float, float]] = {
            "tracking": (seen, end),
            "key_frames": (min(seen, self._key_frames.settled), end),
            "hearing": (min(heard, spoken), spoken_until if heard == inf else end),
        }
        return [Waiting(self._stream, stage, start, end) for stage, (start, end) in intervals.items() if start < end]

    def has_passed(self, sense: Sense, time: float, margin: float) -> bool:
        """Whether the senses have settled up to that time, and that one has gone on by the margin."""
        reached = self.pipeline.senses[sense].coverage.end
        is_settled = all(one.settled >= min(time, self.newest) for one in self.pipeline.senses.values())
        return (reached is None or reached >= time + margin) and is_settled

    def has_built(self, time: float) -> bool:
        return self._cadence.built >= min(time, self.newest)

    def catch_up(self, sense: Sense, flowing: bool) -> asyncio.Task[None]:
        """Store the open sightings, or the words so far. Questions that come together share the work."""
        if sense not in self._catching_up or self._catching_up[sense].done():
            work = {"sight": self._catch_up_sight, "hearing": self._catch_up_hearing}[sense]
            self._catching_up[sense] = asyncio.create_task(work(flowing))
        return self._catching_up[sense]

    async def run(self, receive: Coroutine[Any, Any, None], stopping: asyncio.Event) -> None:
        """`receive` feeds this runner, until it returns or `stopping` is set."""
        try:
            with self._load.monitoring(self._stream, self._backlogs, self._flowing_memory_lag):
                await self._run(receive, stopping)
        finally:
            for task in self._catching_up.values():
                task.cancel()

    async def _run(self, receive: Coroutine[Any, Any, None], stopping: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            senses = [group.create_task(self._watch(sight))] if (sight := self.pipeline.sight) else []
            senses += [group.create_task(self._listen(hearing))] if (hearing := self.pipeline.hearing) else []
            selecting = group.create_task(self._select_key_frames())
            building = group.create_task(self._build(senses, selecting))
            spans = await self._resources.store.spans()
            self._senses |= {sense for stream, sense in spans if stream == self._stream}
            receiving = group.create_task(receive)
            ending = group.create_task(stopping.wait())
            await asyncio.wait([receiving, ending], return_when=asyncio.FIRST_COMPLETED)
            receiving.cancel()
            await asyncio.wait([receiving])
            for backlog in self._backlogs.values():
                backlog.close()
            await asyncio.wait([building, ending], return_when=asyncio.FIRST_COMPLETED)
            ending.cancel()
            if senses:
                await asyncio.wait(senses, timeout=DRAIN_SECONDS)
                for backlog in self._backlogs.values():
                    backlog.shed_all()
                await asyncio.wait(senses, timeout=LAST_CALL_SECONDS)
            self._key_frames.close()
            # Memory is built from what is stored, so the next start takes up what is cut short here.
            await asyncio.wait([selecting, building], timeout=DRAIN_SECONDS)
            for task in (*senses, selecting, building):
                task.cancel()

    async def _watch(self, sight: Sight) -> None:
        async for item in self._backlogs["sight"]:
            # A new track is stored only once a later frame confirms it, so its frames count as waiting until then.
            self._in_flight["sight"] = min(item.time, sight.settled)
            await self._feed(sight, item)
            del self._in_flight["sight"]
        await self.pipeline.end(sight)

    async def _listen(self, hearing: Hearing) -> None:
        async for item in self._backlogs["hearing"]:
            self._in_flight["hearing"] = item.time
            await self._feed(hearing, item)
            del self._in_flight["hearing"]
            self._speech = hearing.settled, item.end if isinstance(item, Sound) else self._speech[1]
        await self.pipeline.end(hearing)
        self._speech = (inf, -inf)

    async def _feed(self, sense: Perceiver, item: Media | Missed) -> None:
        if isinstance(item, Missed):
            await self.pipeline.miss(sense, item.time, item.end, item.reason)
        else:
            await self.pipeline.take(item)

    async def _select_key_frames(self) -> None:
        async with aclosing(self._key_frames.records()) as batches:
            async for records in batches:
                await self.pipeline.store(records)

    async def _build(self, senses: list[asyncio.Task[None]], selecting: asyncio.Task[None]) -> None:
        while senses and (await asyncio.wait(senses, timeout=ADVANCE_EVERY_SECONDS))[1]:
            deferred = self._load.defers("captions")
            if until := self._cadence.due(self._source_now(), self._reached(), self._key_frames.settled, deferred):
                # Captions and scenes read who is in view.
                await asyncio.wait([self.catch_up("sight", flowing=True)], timeout=ADVANCE_EVERY_SECONDS)
                await self.pipeline.build(until)
                self._cadence.stepped(self._source_now(), until)
                await self._on_advanced()
        self._key_frames.close()
        await asyncio.wait([selecting])
        if self.newest:
            await self.pipeline.finish(self.newest)
            self._cadence.stepped(self._source_now(), self.newest)
            await self._on_advanced()

    async def _catch_up_sight(self, flowing: bool) -> None:
        idle = self._is_idle(flowing)
        if (sight := self.pipeline.sight) and (idle or sight.coverage.unreported >= FRESH_SECONDS):
            await self.pipeline.catch_up(sight, self._clock() if idle else None)

    async def _catch_up_hearing(self, flowing: bool) -> None:
        idle = self._is_idle(flowing)
        if hearing := self.pipeline.hearing:
            await hearing.wait_for_sound()
            await self.pipeline.catch_up(hearing, self._clock() if idle else None)
            if not hearing.failed:
                self._transcribed = self._speech[1]

    def _flowing_memory_lag(self) -> float:
        return self._cadence.lag(self.newest) if self._clock() - self._newest_arrived < GAP_STEP_SECONDS else 0

    def _is_idle(self, flowing: bool) -> bool:
        """Whether the gap that goes on can be extended to now."""
        # With media still waiting, the last interval of the coverage is not yet the gap.
        busy = flowing or any(queue.oldest() for queue in self._backlogs.values())
        # A broadcast that runs behind the clock may yet give what it aired while it was out of reach.
        return not busy and self._newest_arrived - self.newest < GAP_STEP_SECONDS

    async def _stored(self, records: list[Record]) -> None:
        self._cadence.note(records)
        await self._on_stored(records)

    async def _read_back(self, times: list[float]) -> list[Frame]:
        async with self._load.reading_back:
            return await self._resources.footage.frames(self._stream, times)

    async def _wait_for_capacity(self, time: float) -> bool:
        return await self._load.wait_for_capacity("key_frames", partial(self._is_overdue, time))

    def _is_overdue(self, time: float) -> bool:
        return self._source_now() - time >= MAX_DEFER_SECONDS

    def _source_now(self) -> float:
        """The newest media's time, run on by the clock since it came."""
        return self.newest + self._clock() - self._newest_arrived

    def _reached(self) -> float:
        return min([self.newest, *filter(None, (queue.oldest() for queue in self._backlogs.values()))])

    def _queue(self, senses: Iterable[Sense], missed: Missed) -> None:
        for sense in self._backlogs.keys() & senses:
            self._backlogs[sense].put(missed)
