"""A replay: which recordings go into which streams, and the questions along the way."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from framelore.config.errors import InputError, describe_invalid
from framelore.config.names import NameOrTitle
from framelore.daemon.replay.context import ReplayContext
from framelore.daemon.replay.discovery import own_stream
from framelore.daemon.replay.folder_scan import scan
from framelore.daemon.replay.merge import interleaved
from framelore.daemon.replay.placement import Placer
from framelore.daemon.replay.runner import RecordingRunner
from framelore.daemon.replay.start_times import Clip, TimeSource, examine, line_up
from framelore.ingest.codec.probe import check_sound_track, probe
from framelore.ingest.types.limits import MAX_FPS
from framelore.ingest.types.observations import Recording
from framelore.query.types.messages import Answer, Question

# Files for each worker of sight: one is decoded, heard or captioned while the other is seen. Each holds a decoder.
AT_ONCE = 2
MOST_AT_ONCE = 32
# Where the number of a cluster's workers is left to its nodes.
ASSUMED_WORKERS = 4
LEAST_FRAME_RATE = 0.01

# A file's name is any bytes, and pydantic takes and gives only Unicode.
AnyPath = Annotated[Path, BeforeValidator(lambda path: Path(path) if isinstance(path, str) else path)]


def _shown(text: str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")


ShownPath = Annotated[str, BeforeValidator(_shown)]


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[AnyPath] = Field(min_length=1)
    """Or folders."""
    name: NameOrTitle | None = None
    speed: float | None = Field(None, gt=0)
    """Times real time. None is as fast as the models go."""
    start: datetime | None = None
    time_from: TimeSource = "auto"
    frame_rate: float | None = Field(None, ge=LEAST_FRAME_RATE, le=MAX_FPS)
    """Of the bare streams that state none."""
    sound_track: int | None = Field(None, ge=1)
    """In place of the stream's setting."""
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
    file: ShownPath
    seconds: float
    total: float


class Failure(BaseModel):
    type: Literal["failure"] = "failure"
    error: ShownPath


class ReplayNotice(BaseModel):
    """What was guessed or left out. The replay goes on."""

    type: Literal["notice"] = "notice"
    about: str
    """`start`, `frame_rate` or `skipped`."""
    file: ShownPath
    text: ShownPath


Report = Progress | Failure | ReplayNotice | Answer


async def reports(context: ReplayContext, request: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
    """Run a replay that is given, and reported, as plain data."""
    try:
        replay = Replay(context, ReplayRequest.model_validate(request))
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
    async with aclosing(replay.run()) as own:
        async for report in own:
            yield report.model_dump(mode="json")


class Replay:
    """Files one after another or, of a folder or on a cluster, several at once."""

    def __init__(self, context: ReplayContext, request: ReplayRequest, undated: bool = False) -> None:
        """With `undated`, the request's start is only a fixed point, and no true time of day."""
        self._context = context
        self._undated = undated
        self._store = context.resources.store
        self._request = request
        self._waiting = list(request.questions)
        self._paths: list[Path] = []
        self._streams: list[str] = []
        self._begun: dict[str, Path] = {}
        """The file of each recording."""
        self._placing = asyncio.Lock()
        self._settings = settings = context.resources.settings
        self._start = settings.timestamp(request.start) if request.start else None
        self._placer = Placer(self._store, settings.timezone, self._start, request.frame_rate)

    async def run(self) -> AsyncGenerator[Report]:
        async with self._context.lock:
            if self._request.name:
                name = await self._context.name_for(self._request.name)
                self._request = self._request.model_copy(update={"name": name})
            for given in self._request.files:
                found = await asyncio.to_thread(scan, given, self._settings.data)
                self._paths += found.recordings
                for path, reason in found.skipped:
                    yield ReplayNotice(about="skipped", file=str(path), text=f"skipped: {reason}.")
                for error in found.failures:
                    yield Failure(error=error)
            paths = iter(self._paths)
            players = (
                [self._replay_together(self._paths)]
                if self._request.name
                else [self._replay_each(paths) for _ in range(self._at_once())]
            )
            async with aclosing(players[0] if len(players) == 1 else interleaved(players)) as steps:
                async for report in steps:
                    yield report
            for question in self._waiting if self._streams else ():
                yield await self._ask(question)

    def _at_once(self) -> int:
        cluster = self._settings.cluster
        if len(self._paths) < 2:
            return 1
        if cluster.address:
            return min(AT_ONCE * (cluster.workers_for("sight").count or ASSUMED_WORKERS), MOST_AT_ONCE)
        return 1 if self._paths == self._request.files else AT_ONCE

    async def _replay_each(self, paths: Iterator[Path]) -> AsyncGenerator[Report]:
        for path in paths:
            async with aclosing(self._replay_together([path])) as steps:
                async for report in steps:
                    yield report

    async def _replay_together(self, paths: Sequence[Path]) -> AsyncGenerator[Report]:
        """The files of one stream."""
        request, clips = self._request, list[Clip]()
        for path in paths:
            try:
                # In turn, so that streams are numbered in the order of their files.
                async with self._placing:
                    about = self._settings.timezone, request.time_from, request.frame_rate
                    clips.append(await asyncio.to_thread(examine, path, *about))
            except InputError as error:
                yield Failure(error=str(error))
        for clip in line_up(clips, self._start):
            try:
                async with aclosing(self._replay(replace(clip, dated=False) if self._undated else clip)) as steps:
                    async for report in steps:
                        yield report
            except InputError as error:
                yield Failure(error=str(error))

    async def _replay(self, clip: Clip) -> AsyncGenerator[Report]:
        async with self._placing:
            recording, notices = await self._place(clip)
        file = clip.file
        if first := self._begun.get(recording.id):
            yield ReplayNotice(
                about="skipped", file=str(file.path), text=f"skipped: it has the same content as {first}."
            )
            return
        self._begun[recording.id] = file.path
        for notice in notices:
            yield notice
        if file.frame_rate != recording.frame_rate and not recording.complete:
            file = await asyncio.to_thread(probe, file.path, recording.frame_rate)
        runner = RecordingRunner(self._context, file, recording, self._request.speed)
        if not recording.complete:
            try:
                async with aclosing(runner.run(await self._barriers(recording))) as steps:
                    async for step in steps:
                        if isinstance(step, Question):
                            self._waiting.remove(step)
                            yield await self._ask(step)
                        else:
                            yield Progress(file=str(file.path), seconds=step, total=file.duration)
            except InputError as error:
                await self._keep(replace(recording, fault=_shown(str(error).removeprefix(f"{file.path}: "))))
                raise
            await self._keep(replace(recording, end=runner.end, complete=True))
            yield Progress(file=str(file.path), seconds=file.duration, total=file.duration)
        await runner.discard_cache()

    async def _place(self, clip: Clip) -> tuple[Recording, list[ReplayNotice]]:
        path = clip.file.path
        stream = self._request.name or await own_stream(self._store, clip.file, self._context.live)
        if stream in self._context.live:
            raise InputError(f"{path}: {stream} is a live stream now. Give another --name.")
        recording, remarks = await self._placer.place(stream, clip)
        settings = self._settings.stream(stream)
        recording = replace(recording, fault=None, auto_named=not (self._request.name or settings.url))
        track = self._request.sound_track or settings.sound_track
        if track and track != recording.sound_track:
            await asyncio.to_thread(check_sound_track, clip.file, track)
            recording = replace(recording, sound_track=track, complete=False)
        # Only a setting that is given has a stored recording seen again.
        if settings.rotate != recording.rotate and ("rotate" in settings.model_fields_set or not recording.complete):
            recording = replace(recording, rotate=settings.rotate, complete=False)
        if stream not in self._streams:
            self._streams.append(stream)
        # A copy of a file that is playing now must not undo the record of its end.
        if recording.id not in self._begun:
            await self._keep(recording)
        return recording, [ReplayNotice(about=about, file=str(path), text=text) for about, text in remarks]

    async def _barriers(self, recording: Recording) -> list[tuple[float, Question]]:
        """The questions about this stream alone whose time comes within the recording, in that order."""
        extent = (await self._store.extents()).get(recording.stream)
        first = min(recording.start, extent.start if extent else inf)
        alone = self._request.name is not None or len(self._paths) == 1
        settings, barriers = self._settings, []
        for question in self._waiting:
            if question.at is None or not (question.streams == [recording.stream] if question.streams else alone):
                continue
            at = settings.timestamp(question.at) if isinstance(question.at, datetime) else first + question.at
            if recording.start < at < recording.end:
                barriers.append((at, question))
        return sorted(barriers, key=lambda barrier: barrier[0])

    async def _keep(self, recording: Recording) -> None:
        await self._store.put([recording])
        self._context.resources.footage.add_recording(recording)

    async def _ask(self, question: Question) -> Answer:
        about = question if question.streams else question.model_copy(update={"streams": list(self._streams)})
        return await self._context.ask(about)
