"""Recordings through the pipeline, on their own clock, with questions along the way."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from framelore.config.errors import InputError, describe_invalid
from framelore.config.streams import Name
from framelore.daemon.archive import own_stream, place
from framelore.daemon.pipeline import Pipeline
from framelore.daemon.service import Service
from framelore.ingest.media import Media, Sound
from framelore.ingest.observations import Recording
from framelore.ingest.recordings import MediaFile, play_file, probe
from framelore.models.skills import SAMPLE_RATE
from framelore.query.messages import Answer, Question

# Memory is built after each such stretch of media. Less makes the progress bar smoother, and costs more reads.
ADVANCE_EVERY_SECONDS = 10


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[Path] = Field(min_length=1)
    name: Name | None = None
    speed: float | None = Field(None, gt=0)
    """Times real time. None is as fast as the models go."""
    start: datetime | None = None
    questions: list[Question] = []

    @field_validator("start", mode="before")
    @classmethod
    def _is_a_date(cls, start: object) -> object:
        # pydantic would read 20260301 as seconds since 1970, and a recording's start can't be changed later.
        if start is not None and not re.match(r"\d{4}-", str(start)):
            raise ValueError("give a time such as 2026-03-01T08:00:00Z")
        return start


class Progress(BaseModel):
    type: Literal["progress"] = "progress"
    file: str
    seconds: float
    total: float


class Failure(BaseModel):
    type: Literal["failure"] = "failure"
    error: str


Report = Progress | Failure | Answer


async def reports(service: Service, request: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
    """Run a replay that is given, and reported, as plain data."""
    try:
        replay = Replay(service, ReplayRequest.model_validate(request))
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
    async with aclosing(replay.run()) as own:
        async for report in own:
            yield report.model_dump(mode="json")


class Replay:
    """A question with an `at` is a barrier: all before it is finished, and nothing after it has been fed in."""

    def __init__(self, service: Service, request: ReplayRequest) -> None:
        self._service = service
        self._store = service.resources.store
        self._request = request
        self._waiting = list(request.questions)
        self._streams: list[str] = []
        self._next_start = self._seconds(request.start) if request.start else None

    async def run(self) -> AsyncGenerator[Report]:
        async with self._service.replaying:
            for path in self._request.files:
                try:
                    async with aclosing(self._replay(path)) as steps:
                        async for report in steps:
                            yield report
                except InputError as error:
                    yield Failure(error=str(error))
            for question in self._waiting if self._streams else ():
                yield await self._ask(question)

    async def _replay(self, path: Path) -> AsyncGenerator[Report]:
        file = await asyncio.to_thread(probe, path)
        stream = self._request.name or await own_stream(self._store, file)
        if stream in self._service.live:
            raise InputError(f"{path}: {stream} is a live stream now. Give another --name.")
        recording = await place(self._store, stream, file, self._next_start, follows=stream in self._streams)
        if self._request.name:
            self._next_start = recording.end
        if stream not in self._streams:
            self._streams.append(stream)
        await self._keep(recording)
        if not recording.complete:
            async with aclosing(self._play(file, recording)) as steps:
                async for report in steps:
                    yield report

    async def _play(self, file: MediaFile, recording: Recording) -> AsyncGenerator[Report]:
        stream, start = recording.stream, recording.start
        pipeline = Pipeline(stream, self._service.resources, live=False)
        barriers = await self._barriers(recording)
        reached = advanced = start
        began, shown = time.monotonic(), -inf
        await pipeline.advance(start)
        try:
            async with aclosing(play_file(file, start, self._service.resources.settings.stream(stream))) as source:
                async for whole in source:
                    for media in _cut(whole, [at for at, _ in barriers]):
                        while barriers and barriers[0][0] < _middle(media):
                            at, question = barriers.pop(0)
                            await pipeline.perception.catch_up(at)
                            await pipeline.advance(at)
                            self._waiting.remove(question)
                            yield await self._ask(question)
                        if self._request.speed:
                            await asyncio.sleep(began + (media.time - start) / self._request.speed - time.monotonic())
                        await pipeline.perception.take(media)
                    reached = max(reached, whole.end if isinstance(whole, Sound) else whole.time)
                    if reached - advanced >= ADVANCE_EVERY_SECONDS:
                        await pipeline.advance(advanced := reached)
                    if reached - shown >= 1:
                        yield Progress(file=str(file.path), seconds=(shown := reached) - start, total=file.duration)
        except InputError:
            await pipeline.perception.finish()
            await pipeline.chronicle.finish(reached)
            raise
        except (asyncio.CancelledError, GeneratorExit):
            await pipeline.perception.finish()
            raise
        end = max(reached, recording.end)
        await pipeline.perception.finish(end)
        await pipeline.chronicle.finish(end)
        await self._keep(replace(recording, end=end, complete=True))
        yield Progress(file=str(file.path), seconds=file.duration, total=file.duration)

    async def _barriers(self, recording: Recording) -> list[tuple[float, Question]]:
        """The questions about this stream alone whose time comes within the recording, in that order."""
        extent = (await self._store.extents()).get(recording.stream)
        first = min(recording.start, extent.start if extent else inf)
        alone = self._request.name is not None or len(self._request.files) == 1
        barriers = []
        for question in self._waiting:
            if question.at is None or not (question.streams == [recording.stream] if question.streams else alone):
                continue
            at = self._seconds(question.at) if isinstance(question.at, datetime) else first + question.at
            if recording.start < at < recording.end:
                barriers.append((at, question))
        return sorted(barriers, key=lambda barrier: barrier[0])

    def _seconds(self, moment: datetime) -> float:
        return moment.replace(tzinfo=moment.tzinfo or self._service.resources.settings.timezone).timestamp()

    async def _keep(self, recording: Recording) -> None:
        await self._store.put([recording])
        self._service.resources.footage.add_recording(recording)

    async def _ask(self, question: Question) -> Answer:
        about = question if question.streams else question.model_copy(update={"streams": list(self._streams)})
        return await self._service.ask(about, unhurried=True)


def _cut(media: Media, times: list[float]) -> list[Media]:
    """Cut sound at the barriers that fall inside it."""
    if not isinstance(media, Sound):
        return [media]
    inside = {round((at - media.time) * SAMPLE_RATE) for at in times if media.time < at < media.end}
    edges = sorted({0, len(media.samples), *inside})
    return [Sound(media.time + a / SAMPLE_RATE, media.samples[a:b]) for a, b in pairwise(edges)]


def _middle(media: Media) -> float:
    return (media.time + media.end) / 2 if isinstance(media, Sound) else media.time
