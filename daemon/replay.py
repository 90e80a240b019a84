"""A replay: which recordings go into which streams, and the questions along the way."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from framelore.config.errors import InputError, describe_invalid
from framelore.config.streams import Name
from framelore.daemon.archive import own_stream, place, recordings_at
from framelore.daemon.interleaving import interleaved
from framelore.daemon.playthrough import Playthrough
from framelore.daemon.service import Service
from framelore.ingest.observations import Recording
from framelore.ingest.probe import MediaFile, probe
from framelore.query.messages import Answer, Question

# Files for each worker of sight: one is decoded, heard or captioned while the other is seen. Each holds a decoder.
AT_ONCE = 2
MOST_AT_ONCE = 32
# Where the number of a cluster's workers is left to its nodes.
ASSUMED_WORKERS = 4


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[Path] = Field(min_length=1)
    """Or folders."""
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
    """Files one after another or, of a folder or on a cluster, several at once."""

    def __init__(self, service: Service, request: ReplayRequest) -> None:
        self._service = service
        self._store = service.resources.store
        self._request = request
        self._waiting = list(request.questions)
        self._paths: list[Path] = []
        self._streams: list[str] = []
        self._begun: set[str] = set()
        self._placing = asyncio.Lock()
        self._next_start = service.resources.settings.timestamp(request.start) if request.start else None

    async def run(self) -> AsyncGenerator[Report]:
        async with self._service.replaying:
            for given in self._request.files:
                try:
                    self._paths += await asyncio.to_thread(recordings_at, given, self._service.resources.settings.data)
                except InputError as error:
                    yield Failure(error=str(error))
            paths = iter(self._paths)
            players = [self._replay_each(paths) for _ in range(self._at_once())]
            async with aclosing(players[0] if len(players) == 1 else interleaved(players)) as steps:
                async for report in steps:
                    yield report
            for question in self._waiting if self._streams else ():
                yield await self._ask(question)

    def _at_once(self) -> int:
        cluster = self._service.resources.settings.cluster
        if self._request.name or len(self._paths) < 2:
            return 1
        if cluster.address:
            return min(AT_ONCE * (cluster.workers_for("sight").count or ASSUMED_WORKERS), MOST_AT_ONCE)
        return 1 if self._paths == self._request.files else AT_ONCE

    async def _replay_each(self, paths: Iterator[Path]) -> AsyncGenerator[Report]:
        for path in paths:
            try:
                async with aclosing(self._replay(path)) as steps:
                    async for report in steps:
                        yield report
            except InputError as error:
                yield Failure(error=str(error))

    async def _replay(self, path: Path) -> AsyncGenerator[Report]:
        async with self._placing:
            file = await asyncio.to_thread(probe, path)
            recording = await self._place(path, file)
        if recording.id in self._begun:
            return
        self._begun.add(recording.id)
        playthrough = Playthrough(self._service, file, recording, self._request.speed)
        if not recording.complete:
            async with aclosing(playthrough.run(await self._barriers(recording))) as steps:
                async for step in steps:
                    if isinstance(step, Question):
                        self._waiting.remove(step)
                        yield await self._ask(step)
                    else:
                        yield Progress(file=str(file.path), seconds=step, total=file.duration)
            await self._keep(replace(recording, end=playthrough.end, complete=True))
            yield Progress(file=str(file.path), seconds=file.duration, total=file.duration)
        await playthrough.discard_notes()

    async def _place(self, path: Path, file: MediaFile) -> Recording:
        stream = self._request.name or await own_stream(self._store, file)
        if stream in self._service.live:
            raise InputError(f"{path}: {stream} is a live stream now. Give another --name.")
        recording = await place(self._store, stream, file, self._next_start, follows=stream in self._streams)
        if self._request.name:
            self._next_start = recording.end
        if stream not in self._streams:
            self._streams.append(stream)
        # A copy of a file that is playing now must not undo the record of its end.
        if recording.id not in self._begun:
            await self._keep(recording)
        return recording

    async def _barriers(self, recording: Recording) -> list[tuple[float, Question]]:
        """The questions about this stream alone whose time comes within the recording, in that order."""
        extent = (await self._store.extents()).get(recording.stream)
        first = min(recording.start, extent.start if extent else inf)
        alone = self._request.name is not None or len(self._paths) == 1
        settings, barriers = self._service.resources.settings, []
        for question in self._waiting:
            if question.at is None or not (question.streams == [recording.stream] if question.streams else alone):
                continue
            at = settings.timestamp(question.at) if isinstance(question.at, datetime) else first + question.at
            if recording.start < at < recording.end:
                barriers.append((at, question))
        return sorted(barriers, key=lambda barrier: barrier[0])

    async def _keep(self, recording: Recording) -> None:
        await self._store.put([recording])
        self._service.resources.footage.add_recording(recording)

    async def _ask(self, question: Question) -> Answer:
        about = question if question.streams else question.model_copy(update={"streams": list(self._streams)})
        return await self._service.ask(about, unhurried=True)
