"""Keeps a watch task wherever a watch needs one, and ends what no watch task will."""

import asyncio
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import structlog
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.config.watches import WatchSettings
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.watches.tasks import WatchTask, ask_on_schedule, end_unwatched
from framelore.ingest.types.wall_clock import Correction
from framelore.memory.types.window import Extent
from framelore.query.types.conditions import Condition
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.schedules import Schedule
from framelore.query.watches.transitions import WatchProgress

if TYPE_CHECKING:
    from framelore.daemon.service import Service

log = structlog.get_logger()

DATED_BACK_SECONDS = 60.0
"""How far before a stream's start its first media may be dated and still fire. A camera opens with its last key frame,
and a broadcast some segments back. Longer alerts on older news."""

TaskKey = tuple[str, str]
"""A watch and a stream. A scheduled question has an empty stream."""


class SavedProgress(BaseModel):
    watch: WatchSettings
    """As it was when the memo was made."""
    memo: WatchProgress


class StoredWatches(BaseModel):
    added: dict[str, WatchSettings] = {}
    switched: dict[str, bool] = {}
    """Only where that differs from the watch's `enabled`."""
    places: dict[str, SavedProgress] = {}
    """By `watch/stream`."""


@dataclass(frozen=True)
class ActiveWatch:
    """A watch that is on."""

    settings: WatchSettings
    meaning: Condition | Schedule | None
    """None until it is worked out. Its places are kept meanwhile."""
    since: float


@dataclass(frozen=True)
class Onset:
    time: float
    """Just before the stream was started, added or resumed."""
    new_from: float
    """Nothing later was stored by then, so nothing later can have fired."""


class WatchSupervisor:
    """Only `muster` ends an alert, so a change that is made while the daemon is away ends it at the next start."""

    def __init__(self, service: "Service", kept: JsonState[StoredWatches]) -> None:
        self._service = service
        self._kept = kept
        self._duties: Mapping[str, ActiveWatch] = {}
        self._watch_tasks: dict[TaskKey, WatchTask] = {}
        self._askers: dict[str, asyncio.Task[None]] = {}
        self._finished: set[TaskKey] = set()
        """The stream has ended, and all of it has been checked."""
        self._mustered = service.clock()
        self._stored: Mapping[str, Extent] | None = None
        """As of the last muster. None where that is not known."""
        self._watched: dict[str, Onset] = {}
        """The streams that are not paused."""
        self._faults: dict[str, str] = {}

    def active(self, name: str) -> list[str]:
        return sorted(
            stream for (own, stream), one in self._watch_tasks.items() if own == name and one.evaluator.active
        )

    async def begin(self, began: float) -> None:
        self._mustered, self._stored = began, await self._extents()

    async def muster(self, duties: Mapping[str, ActiveWatch]) -> None:
        """One at a time. What fails for one watch is logged, holds up no other, and is tried again by the next."""
        stored = await self._extents()
        now, states = self._service.clock(), {name: stream.state for name, stream in self._service.live.items()}
        self._watched = {name: self._onset(name) for name in states if states[name] != "paused"}
        changed = {name for name, duty in self._duties.items() if duty.meaning and duties.get(name) != duty}
        self._duties, self._mustered, self._stored = duties, now, stored
        self._finished = {post for post in self._finished if post[0] not in changed and states.get(post[1]) == "ended"}
        for name in changed:
            await self._stop_asking(name)
        for (name, stream), watch_task in list(self._watch_tasks.items()):
            if name in changed or stream not in self._watched or not watch_task.alive:
                if name not in changed and states.get(stream) == "ended":
                    self._finished.add((name, stream))
                with self._logging(name):
                    await self._watch_tasks.pop((name, stream)).stand_down(ending=True)
                if stream not in states:
                    self._service.metrics.forget("stream", stream)
        for key, place in self._kept.value.places.items():
            name, _, stream = key.partition("/")
            if (name, stream) not in self._watch_tasks and name not in self._askers:
                with self._logging(name):
                    await self._tidy(name, stream, place, name in changed)
        for name, duty in duties.items():
            with self._logging(name):
                self._staff(name, duty)

    async def stop(self) -> None:
        """What is open stays open, for the next start."""
        for name in list(self._askers):
            await self._stop_asking(name)
        while self._watch_tasks:
            (name, _), watch_task = self._watch_tasks.popitem()
            with self._logging(name):
                await watch_task.stand_down(ending=False)

    async def redate(self, fix: Correction) -> None:
        """While stopped."""
        self._mustered, self._stored = fix(self._mustered), await self._extents()
        self._duties = {name: replace(duty, since=fix(duty.since)) for name, duty in self._duties.items()}
        self._watched = {name: Onset(fix(one.time), fix(one.new_from)) for name, one in self._watched.items()}
        if places := self._kept.value.places:
            await self._kept.change(
                places={key: SavedProgress(watch=one.watch, memo=one.memo.redated(fix)) for key, one in places.items()}
            )

    async def _extents(self) -> Mapping[str, Extent] | None:
        try:
            return await self._service.resources.store.extents()
        except (FrameloreError, OSError, sqlite3.Error):
            # The watch tasks log a store that can't be read.
            return None

    def _onset(self, stream: str) -> Onset:
        if stream in self._watched:
            return self._watched[stream]
        if self._stored is None:
            return Onset(self._mustered, self._mustered)
        earliest, extent = self._mustered - DATED_BACK_SECONDS, self._stored.get(stream)
        return Onset(self._mustered, max(earliest, extent.end) if extent else earliest)

    async def _tidy(self, name: str, stream: str, place: SavedProgress, is_changed: bool) -> None:
        """A place outlives a pause, for the sake of its cool-down. Its open occurrence does not."""
        duty, memo = self._duties.get(name), place.memo
        named = duty.meaning.streams if duty and isinstance(duty.meaning, Condition) else []
        is_void = is_changed or not duty or duty.settings != place.watch
        is_void |= bool(stream) and not (stream in self._service.live and stream in (named or [stream]))
        if memo.open and (is_void or stream not in self._watched or (name, stream) in self._finished):
            await end_unwatched(self._service, name, stream, memo.open)
            await self._save(name, stream, place.watch, memo.ended(self._service.clock()))
        if is_void:
            await self._kept.change(places={f"{name}/{stream}": None})

    def _staff(self, name: str, duty: ActiveWatch) -> None:
        service, settings, meaning = self._service, duty.settings, duty.meaning
        if isinstance(meaning, Schedule) and name not in self._askers:
            since, save = self._memo(name, "", duty).since, partial(self._save, name, "", settings)
            self._askers[name] = asyncio.create_task(ask_on_schedule(service, name, settings, meaning, since, save))
        elif isinstance(meaning, Condition):
            for stream in self._watched.keys() & (meaning.streams or self._watched):
                if (name, stream) not in self._watch_tasks and (name, stream) not in self._finished:
                    memo, save = self._memo(name, stream, duty), partial(self._save, name, stream, settings)
                    evaluator = WatchEvaluator(name, settings, meaning, stream, service.resources, memo)
                    self._watch_tasks[name, stream] = WatchTask(service, name, stream, evaluator, save)

    def _memo(self, name: str, stream: str, duty: ActiveWatch) -> WatchProgress:
        place = self._kept.value.places.get(f"{name}/{stream}")
        if place and place.watch == duty.settings:
            return place.memo
        onset = self._watched.get(stream)
        return WatchProgress(since=onset.new_from if onset and duty.since <= onset.time else duty.since)

    async def _save(self, name: str, stream: str, watch: WatchSettings, memo: WatchProgress) -> None:
        await self._kept.change(places={f"{name}/{stream}": SavedProgress(watch=watch, memo=memo)})

    async def _stop_asking(self, name: str) -> None:
        if asker := self._askers.get(name):
            asker.cancel()
            await asyncio.wait([asker])
            del self._askers[name]

    @contextmanager
    def _logging(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if str(error) != self._faults.get(name):
                unforeseen = not isinstance(error, FrameloreError)
                log.error("a watch can't be started or ended", watch=name, cause=str(error), exc_info=unforeseen)
            self._faults[name] = str(error)
