"""Drives the pipeline on a recording's clock: nothing is dropped, and questions are barriers."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from itertools import pairwise
from math import inf

from framelore.config.errors import InputError
from framelore.daemon.pipeline import Pipeline
from framelore.daemon.replay.context import ReplayContext
from framelore.daemon.replay.overlap import Overlap
from framelore.daemon.replay.priority import ReplayPriority
from framelore.daemon.replay.resume_cache import ResumeCache, cache_file, discard_cache
from framelore.daemon.replay.write_behind import WriteBehind
from framelore.daemon.stage_models import working_parts
from framelore.ingest.codec.probe import MediaFile
from framelore.ingest.files.playback import Unread, play_file
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.types.media import Cue, Media, Sound
from framelore.ingest.types.observations import (
    Activity,
    Coverage,
    Crop,
    KeyFrame,
    Record,
    Recording,
    Retraction,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
    retraction,
)
from framelore.memory.types.window import Window
from framelore.models.client import Models
from framelore.models.skills import SAMPLE_RATE
from framelore.models.workers.pool import Pool
from framelore.models.workers.prefetch import SLOWEST_FIRST
from framelore.query.types.messages import Question

# Memory is built after each such interval of media. Less makes the progress bar smoother, and costs more reads.
ADVANCE_EVERY_SECONDS = 10
OBSERVATIONS = (Sighting, Activity, Crop, KeyFrame, ScreenText, Utterance, Turn, Coverage)
OWN_GAPS = (None, "failed", "other_track", "subtitles_only")


class RecordingRunner:
    """A question is a barrier: all before its time is finished, and nothing after it has been fed in."""

    def __init__(self, context: ReplayContext, file: MediaFile, recording: Recording, speed: float | None) -> None:
        self.end = recording.end
        """Once it has run, where the media really ended."""
        self._resources = resources = context.resources
        self._workers = ReplayPriority(
            resources.models.workers,
            lambda: any(stream.state == "live" for stream in context.live.values()),
            context.streams_lag,
        )
        self._redaction = context.redaction
        self._file = file
        self._recording = recording
        self._speed = speed
        self._cache_file = cache_file(resources.settings.data, recording.stream, file.fingerprint)
        self._writes = WriteBehind()
        self._stale: dict[str, Retraction] = {}

    async def run(self, barriers: list[tuple[float, Question]]) -> AsyncGenerator[float | Question]:
        """Gives the seconds that are done, now and then, and each question when it is to be answered."""
        resources, stream = self._resources, self._recording.stream
        if isinstance(pool := resources.models.workers, Pool):
            # Otherwise a first replay would wait for each of its models in turn.
            parts = working_parts(resources, stream, self._file.senses)
            await pool.fetch_ahead(skill for skill in SLOWEST_FIRST if skill in parts)
        async with ResumeCache(self._cache_file, self._workers, resources.settings.models) as cache:
            cached = replace(resources, models=Models(cache))
            pipeline = Pipeline(stream, cached, RECORDING_CLOCK, self._mark_fresh, executor=self._writes)
            resumed_at = await self._find_stale()
            async with aclosing(self._writes), aclosing(self._play(pipeline, barriers, resumed_at)) as steps:
                async for step in steps:
                    yield step

    async def discard_cache(self) -> None:
        """Once the recording is stored as complete."""
        await asyncio.to_thread(discard_cache, self._cache_file)

    async def _play(
        self, pipeline: Pipeline, barriers: list[tuple[float, Question]], resumed_at: float
    ) -> AsyncGenerator[float | Question]:
        start, settings = self._recording.start, self._resources.settings.stream(self._recording.stream)
        settings = settings.model_copy(update={"sound_track": self._recording.sound_track})
        senses = pipeline.senses.values()
        reached = advanced = start
        began, shown = time.monotonic(), -inf
        overlap = await Overlap.of(self._resources.store, self._recording)
        await _build(pipeline, start)
        try:
            async with aclosing(overlap.left_out(play_file(self._file, start, settings))) as source:
                async for whole in source:
                    for media in _cut(whole, [at for at, _ in barriers]):
                        while barriers and barriers[0][0] < _middle(media):
                            at, question = barriers.pop(0)
                            for sense in senses:
                                await pipeline.catch_up(sense, at)
                            await _build(pipeline, at)
                            await self._writes.drain()
                            yield question
                        if media.time <= resumed_at:
                            began = time.monotonic()
                        elif self._speed:
                            await asyncio.sleep(began + (media.time - resumed_at) / self._speed - time.monotonic())
                        await self._feed(pipeline, media)
                    reached = max(reached, whole.end if isinstance(whole, Sound) else whole.time)
                    if reached - advanced >= ADVANCE_EVERY_SECONDS:
                        await _build(pipeline, advanced := reached)
                    if reached - shown >= 1:
                        yield (shown := reached) - start
        except InputError as error:
            if isinstance(error, Unread):
                for name in self._file.senses & pipeline.senses.keys():
                    await pipeline.miss(pipeline.senses[name], reached, reached + error.seconds, "failed")
            await pipeline.end(*senses)
            await pipeline.finish(reached)
            await self._writes.drain()
            raise
        except (asyncio.CancelledError, GeneratorExit):
            await self._writes.skip_repeatable()
            await pipeline.end(*senses)
            await self._writes.drain()
            raise
        self.end = max(reached, self._recording.end)
        await pipeline.end(*senses, until=self.end)
        await self._writes.drain()
        # Forgetting cuts records into pieces with ids of their own, which are not stale.
        if self._redaction(self._recording.stream) is None:
            await pipeline.store(list(self._stale.values()))
        await pipeline.finish(self.end)
        await self._writes.drain()

    async def _feed(self, pipeline: Pipeline, media: Media) -> None:
        # What was forgotten must not be transcribed into the resume cache again.
        redaction = self._redaction(self._recording.stream)
        if allowed := redaction.muted(media) if redaction else media:
            await pipeline.take(allowed)
        if isinstance(media, Cue) and pipeline.hearing and self._file.senses.isdisjoint(pipeline.senses):
            # A stream that no sense took in would have no time to ask about.
            await pipeline.miss(pipeline.hearing, self._recording.start, media.time, "subtitles_only")

    async def _find_stale(self) -> float:
        """Note what an interrupted replay left, and return how far it came.

        What this one does not make again is withdrawn at the end: half a sentence, or all under other settings.
        """
        stream, start, end = self._recording.stream, self._recording.start, self._recording.end
        store, window, reached = self._resources.store, Window((stream,), start, end), start
        # Neighbours may overlap it a little, and a live stream's gap may lie under it.
        others = [one for one in await store.read(Recording, window) if one.id != self._recording.id]
        for kind in OBSERVATIONS:
            for one in await store.read(kind, window):
                foreign = any(other.start <= one.start < other.end for other in others)
                foreign |= isinstance(one, Coverage) and (one.live or one.gap not in OWN_GAPS)
                if start <= one.start < end and not foreign:
                    self._stale[one.id] = retraction(one)
                    reached = max(reached, one.end) if kind is Coverage else reached
        if reached == start:
            self._stale.clear()
        return reached

    async def _mark_fresh(self, records: list[Record]) -> None:
        for record in records:
            self._stale.pop(record.id, None)


async def _build(pipeline: Pipeline, until: float) -> None:
    # Captions and scenes read who is in view. Looking that up needs no model, unlike the words so far.
    if pipeline.sight:
        await pipeline.catch_up(pipeline.sight)
    await pipeline.build(until)


def _cut(media: Media, times: list[float]) -> list[Media]:
    """Cut sound at the barriers that fall inside it."""
    if not isinstance(media, Sound):
        return [media]
    inside = {round((at - media.time) * SAMPLE_RATE) for at in times if media.time < at < media.end}
    edges = sorted({0, len(media.samples), *inside})
    return [media.cut(a, b) for a, b in pairwise(edges)]


def _middle(media: Media) -> float:
    return (media.time + media.end) / 2 if isinstance(media, Sound) else media.time
