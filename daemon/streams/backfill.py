"""Goes back over what a live stream shed, from its clip buffer, when the live streams leave time for it."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from math import inf

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.streams.events import EventPublisher
from framelore.daemon.streams.load_shedding import LoadShedder
from framelore.daemon.streams.priority import SpareTime
from framelore.daemon.streams.runner import StreamRunner
from framelore.ingest.backfill import LEAD_SECONDS, MAX_TAIL_SECONDS, Found, hear_again, see_again
from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.capture.freeze import frozen_within
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, Record, Sighting, retraction
from framelore.memory.backfill.gaps import closing, due, held, left_unread, spans_of
from framelore.memory.backfill.heard import fit_in_heard, with_cut_speech
from framelore.memory.backfill.layers import describe_stretch
from framelore.memory.backfill.seen import fit_in_seen
from framelore.memory.builder import MemoryBuilder
from framelore.memory.identity.speakers import keep_speakers
from framelore.memory.retention.rebuild import LONGEST_UTTERANCE_SECONDS
from framelore.memory.types.window import Window
from framelore.models.client import Models, Priority
from framelore.query.types.context import Resources

log = structlog.get_logger()

STRETCH_SECONDS = 60.0
"""Of a gap, so much is stored at once, whole or not at all. Less sees more margins twice. More is lost by a stop."""
MAX_UNBUILT_SECONDS = 600.0
"""Layers are built once a gap is closed, or this much of it. Less writes a long episode again more often."""
POLL_SECONDS = 1.0
STOP_SECONDS = 10.0
"""How long a stop waits for a stretch that is being stored. A full disk must not hold it up."""
RETRY_SECONDS = (30.0, 900.0)
"""The first and the longest wait after a failure."""


class Backfill:
    """It lives as long as its stream, so `forget`, a new mask and a jump of the clock each begin it anew."""

    def __init__(
        self,
        stream: str,
        resources: Resources,
        load: LoadShedder,
        metrics: Metrics,
        publisher: EventPublisher,
        runner: Callable[[], StreamRunner],
    ) -> None:
        self._stream = stream
        self._resources = resources
        self._store, self._footage = resources.store, resources.footage
        self._load = load
        self._done = metrics.backfilled.labels(stream)
        self._publisher = publisher
        self._runner = runner
        self._models = Models(SpareTime(resources.models.workers, load.spare_time), Priority.REPLAY, stream)
        self._coverage: dict[str, Coverage] = {}
        """What is due or not yet built on, and the gaps that outrank it."""
        self._noted = asyncio.Event()
        self._failed: dict[Sense, IntervalSet] = {}

    def note(self, records: Iterable[Record]) -> None:
        """What the live pipeline has stored."""
        for record in records:
            if isinstance(record, Coverage) and record.backfill:
                self._coverage[record.id] = record
                self._noted.set()

    def seconds_left(self) -> float:
        """Of the stream's time, in either sense."""
        senses = self._runner().pipeline.senses
        return IntervalSet(span for sense in senses for span in self._due(sense) | self._unbuilt(sense)).seconds

    async def run(self) -> None:
        pause, is_loaded = RETRY_SECONDS[0], False
        while True:
            try:
                if not is_loaded:
                    senses = self._runner().pipeline.senses
                    await self._store.put(await left_unread(self._store, self._footage, self._stream, senses))
                    await self._read_coverage()
                    is_loaded = True
                await self._work_off()
            except Exception as error:
                self._log_failure(error)
            else:
                if not self._failed:
                    pause = RETRY_SECONDS[0]
                    await self._noted.wait()
                    continue
            await asyncio.sleep(pause)
            pause, self._failed = min(2 * pause, RETRY_SECONDS[1]), {}

    async def _work_off(self) -> None:
        """Until nothing is left but what has failed."""
        self._noted.clear()
        while steps := self._steps():
            if not (ready := [step for step in steps if self._is_ready(*step)]):
                await asyncio.sleep(POLL_SECONDS)
                continue
            sense, stretch, is_stored = min(ready, key=lambda step: (step[2], step[1]))
            async with self._load.describing if is_stored else self._load.backfilling:
                await self._load.spare_time()
                try:
                    await (self._build if is_stored else self._perceive)(sense, stretch)
                except Exception as error:
                    self._log_failure(error)
                    self._failed[sense] = self._failed.get(sense, IntervalSet()) | [stretch]
            await self._read_coverage()

    def _steps(self) -> list[tuple[Sense, TimeRange, bool]]:
        """Each with whether it is stored already, and only its layers are left."""
        steps: list[tuple[Sense, TimeRange, bool]] = []
        for sense in self._runner().pipeline.senses:
            failed = self._failed.get(sense, IntervalSet())
            gaps = self._due(sense) - failed
            for start, end in gaps:
                is_last = end - start < 1.5 * STRETCH_SECONDS
                steps.append((sense, (start, end if is_last else start + STRETCH_SECONDS), False))
            for start, end in self._unbuilt(sense) - failed:
                if end - start >= MAX_UNBUILT_SECONDS or not gaps.touches(end, end):
                    steps.append((sense, (start, end), True))
        return steps

    def _is_ready(self, sense: Sense, stretch: TimeRange, is_stored: bool) -> bool:
        """Live coverage writes a gap again for as long as it goes on."""
        gaps = due(self._coverage.values(), sense)
        end = next((end for start, end in gaps if start < stretch[1] <= end), stretch[1])
        has_room = not (self._store.full or self._footage.stopped)
        runner = self._runner()
        return has_room and (runner.has_built(end) if is_stored else runner.has_passed(sense, end, MAX_TAIL_SECONDS))

    async def _perceive(self, sense: Sense, stretch: TimeRange) -> None:
        stream, (start, end) = self._stream, stretch
        settings = self._resources.settings.stream(stream)
        before, after = (LEAD_SECONDS, MAX_TAIL_SECONDS) if sense == "sight" else (LONGEST_UTTERANCE_SECONDS,) * 2
        near = held(self._footage, stream, sense, start - before, end + after)
        if not (played := next((span for span in near if span[0] <= start and end <= span[1]), None)):
            return
        if sense == "sight":
            frozen = await asyncio.to_thread(frozen_within, self._footage.segments(stream, 0, played[1]), *played)
            found = await see_again(stream, settings, self._models, self._segments(played), stretch, played, frozen)
        else:
            played = await with_cut_speech(self._store, stream, stretch, near)
            beside = await self._store.skim(Coverage, Window((stream,), start - before, end + after))
            has_more = any(one.gap == "other_track" for one in beside)
            found = await hear_again(stream, settings, self._models, self._segments(played), played, has_more)
        resources = self._resources
        memory = MemoryBuilder(stream, resources.settings, self._store, self._models, resources.served, self._footage)
        # Now, since live tracking waits while they are stored, and these calls wait for live tracking.
        found.add(await memory.completed(list(found.records.values())))
        self._publisher.pass_over(*played)
        await _whole(self._keep_seen(found, stretch) if sense == "sight" else self._keep_heard(found, stretch, played))

    async def _keep_seen(self, found: Found, stretch: TimeRange) -> None:
        pipeline, stream = self._runner().pipeline, self._stream
        sight = pipeline.sight
        assert sight
        async with sight.lock:
            await pipeline.store(await sight.peek())
            async with self._store.revising:
                stored = await self._store.read(Coverage, Window((stream,), stretch[0]))
                if not (unwatched := due(stored, "sight")).holds(*stretch):
                    return
                is_later = (one.sense == "sight" and not one.gap and one.start >= stretch[1] for one in stored)
                rotate, resumed = self._resources.settings.stream(stream).rotate, sight.flowing or any(is_later)
                seen = await fit_in_seen(self._store, stream, found, stretch, unwatched, rotate, resumed)
                await self._store.put([*seen.records, *closing(stored, found.all(Coverage), "sight", stretch)], False)
            for join in seen.joins:
                sight.amend(join.whole, [one.id for one in join.stored])
        wholes: dict[str, Sighting] = {join.whole.id: join.whole for join in seen.joins}
        self._publisher.amend(wholes.get(one.id) or retraction(one) for join in seen.joins for one in join.stored)
        await pipeline.memory.name_late(*stretch)
        self._done.inc(stretch[1] - stretch[0])

    async def _keep_heard(self, found: Found, stretch: TimeRange, played: TimeRange) -> None:
        stored = await self._store.read(Coverage, Window((self._stream,), *stretch))
        if due(stored, "hearing").holds(*stretch):
            records = await fit_in_heard(self._store, self._stream, found, played)
            await self._store.put([*records, *closing(stored, found.all(Coverage), "hearing", stretch)], wait=False)
            await keep_speakers(self._store, records)
            self._done.inc(stretch[1] - stretch[0])

    async def _build(self, sense: Sense, stretch: TimeRange) -> None:
        resources, memory = self._resources, self._runner().pipeline.memory
        if sense == "sight":
            await memory.name_late(*stretch)
            about = resources.settings, self._store, self._models, resources.served, self._footage
            await describe_stretch(self._stream, *about, *stretch)
        stored = await self._store.read(Coverage, Window((self._stream,), *stretch))
        late = [one for one in stored if one.sense == sense and one.backfill in ("stored", "done")]
        start, end = min([stretch[0], *(one.start for one in late)]), max([stretch[1], *(one.end for one in late)])
        # Those that were told before may be cut anew.
        self._publisher.pass_over(-inf, end)
        await memory.revise(start, end)
        built = [
            one.id for one in late if one.backfill == "stored" and IntervalSet([stretch]).holds(one.start, one.end)
        ]
        async with self._store.revising:
            kept = await self._store.get(Coverage, built)
            await self._store.put((replace(one, backfill="done") for one in kept), wait=False)
        log.info("a gap is closed", stream=self._stream, sense=sense, seconds=round(stretch[1] - stretch[0]))

    async def _read_coverage(self) -> None:
        """A revision that is noted meanwhile is the newer one."""
        before = dict(self._coverage)
        stored = await self._store.skim(Coverage, Window((self._stream,)))
        noted = {key: one for key, one in self._coverage.items() if before.get(key) is not one}
        wanted = (one for one in stored if one.backfill in ("due", "stored") or one.gap in ("expired", "forgotten"))
        self._coverage = {one.id: one for one in wanted if not one.backfill or self._may_be_held(one)} | noted

    def _may_be_held(self, one: Coverage) -> bool:
        return one.backfill == "stored" or bool(self._footage.segments(self._stream, one.start, one.end))

    def _due(self, sense: Sense) -> IntervalSet:
        gaps = due(self._coverage.values(), sense)
        return IntervalSet(span for gap in gaps for span in held(self._footage, self._stream, sense, *gap))

    def _unbuilt(self, sense: Sense) -> IntervalSet:
        return spans_of(one for one in self._coverage.values() if (one.sense, one.backfill) == (sense, "stored"))

    def _segments(self, played: TimeRange) -> list[Segment]:
        return [one for one in self._footage.segments(self._stream, *played) if one.end >= played[0]]

    def _log_failure(self, error: Exception) -> None:
        unexpected = not isinstance(error, FrameloreError)
        log.error("a gap will be gone over again later", stream=self._stream, cause=str(error), exc_info=unexpected)


async def _whole(work: Coroutine[None, None, None]) -> None:
    """A stop waits for it, or live tracking would write a joined sighting back as the part that it knew."""
    task = asyncio.create_task(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, STOP_SECONDS)
        raise
