"""Starts and stops tasks to match the watches and streams, and ends the alerts that no task is left to end."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import structlog
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.config.streams import Polygon
from framelore.config.watches import WatchSettings
from framelore.daemon.alerts.publisher import AlertPublisher
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.streams.stream import LiveStream
from framelore.daemon.watches.scheduler import Scheduler
from framelore.daemon.watches.tasks import WatchTask
from framelore.ingest.types.wall_clock import Correction
from framelore.memory.types.window import Extent
from framelore.query.grammar.times.schedules import Schedule
from framelore.query.types.conditions import Binding, Condition
from framelore.query.types.context import Resources
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress

log = structlog.get_logger()

BACKDATED_SECONDS = 60.0
"""How far before a stream's start its first media may be dated and still fire. A camera opens with its last key frame,
and a broadcast some segments back. A longer one alerts on older events."""

TaskKey = tuple[str, str]
"""A watch and a stream. A scheduled question has an empty stream."""


class SavedProgress(BaseModel):
    watch: WatchSettings
    """As it was when that progress was saved."""
    memo: WatchProgress


class StoredWatches(BaseModel):
    added: dict[str, WatchSettings] = {}
    switched: dict[str, bool] = {}
    """Only where that differs from the watch's `enabled`."""
    places: dict[str, SavedProgress] = {}
    """The checkpoints, by `watch/stream`."""
    bound: dict[str, Binding] = {}
    zones: dict[str, dict[str, Polygon]] = {}
    """Each stream's, as they were last seen, by which a rename is known."""


@dataclass(frozen=True)
class EnabledWatch:
    """A watch that is on."""

    settings: WatchSettings
    meaning: Condition | Schedule | None
    """None until it is parsed. Its checkpoints are kept meanwhile."""
    since: float

    def is_like(self, other: "EnabledWatch | None") -> bool:
        """Only names differ, if anything does."""
        is_renamed = other and isinstance(self.meaning, Condition) and self.meaning.is_like(other.meaning)
        return other == (replace(self, meaning=other.meaning) if other and is_renamed else self)


@dataclass(frozen=True)
class StreamStart:
    time: float
    """Just before the stream was started, added or resumed."""
    new_from: float
    """Nothing later was stored by then, so nothing later can have fired."""


class WatchSupervisor:
    """Only `reconcile` ends an alert, so a change that is made while the daemon is down ends it at the next start."""

    def __init__(
        self,
        state: JsonState[StoredWatches],
        resources: Resources,
        live: Mapping[str, LiveStream],
        publisher: AlertPublisher,
        scheduler: Scheduler,
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        self._resources = resources
        self._live = live
        self._publisher = publisher
        self._scheduler = scheduler
        self._metrics = metrics
        self._clock = clock
        self._state = state
        self._enabled: Mapping[str, EnabledWatch] = {}
        self._watch_tasks: dict[TaskKey, WatchTask] = {}
        self._schedule_tasks: dict[str, asyncio.Task[None]] = {}
        self._finished: set[TaskKey] = set()
        """The stream has ended, and all of it has been checked."""
        self._reconciled_at = clock()
        self._last_extents: Mapping[str, Extent] | None = None
        """As of the last reconciliation. None where that is not known."""
        self._watched: dict[str, StreamStart] = {}
        """The streams that are not paused."""
        self._errors: dict[str, str] = {}

    def active(self, name: str) -> list[str]:
        return sorted(
            stream for (own, stream), one in self._watch_tasks.items() if own == name and one.evaluator.active
        )

    def error(self, name: str) -> str | None:
        return next((one.error for (own, _), one in self._watch_tasks.items() if own == name and one.error), None)

    async def begin(self, began: float) -> None:
        self._reconciled_at, self._last_extents = began, await self._extents()

    async def reconcile(self, enabled: Mapping[str, EnabledWatch]) -> None:
        """One at a time. What fails for one watch is logged, holds up no other, and is tried again by the next."""
        stored = await self._extents()
        now, states = self._clock(), {name: stream.state for name, stream in self._live.items()}
        self._watched = {name: self._start_of(name) for name in states if states[name] != "paused"}
        differing = {name: one for name, one in self._enabled.items() if one.meaning and enabled.get(name) != one}
        changed = {name for name, watch in differing.items() if not watch.is_like(enabled.get(name))}
        self._enabled, self._reconciled_at, self._last_extents = enabled, now, stored
        self._finished = {key for key in self._finished if key[0] not in changed and states.get(key[1]) == "ended"}
        for name in changed:
            await self._stop_schedule(name)
        for (name, stream), watch_task in list(self._watch_tasks.items()):
            if name in changed or stream not in self._watched or not watch_task.alive:
                if name not in changed and states.get(stream) == "ended":
                    self._finished.add((name, stream))
                with self._logging(name):
                    await self._watch_tasks.pop((name, stream)).stop(end_at=self._clock())
                if stream not in states:
                    self._metrics.forget("stream", stream)
            elif name in differing:
                with self._logging(name):
                    await self._watch_tasks.pop((name, stream)).hand_on()
        for key, checkpoint in self._state.value.places.items():
            name, _, stream = key.partition("/")
            if (name, stream) not in self._watch_tasks and name not in self._schedule_tasks:
                with self._logging(name):
                    await self._clean_up(name, stream, checkpoint, name in changed)
        for name, watch in enabled.items():
            with self._logging(name):
                self._start_tasks(name, watch)

    async def stop(self) -> None:
        """What is open stays open, for the next start."""
        for name in list(self._schedule_tasks):
            await self._stop_schedule(name)
        while self._watch_tasks:
            (name, _), watch_task = self._watch_tasks.popitem()
            with self._logging(name):
                await watch_task.stop()
        await self._publisher.stop()

    async def redate(self, fix: Correction) -> None:
        """While stopped."""
        self._reconciled_at, self._last_extents = fix(self._reconciled_at), await self._extents()
        self._enabled = {name: replace(watch, since=fix(watch.since)) for name, watch in self._enabled.items()}
        self._watched = {name: StreamStart(fix(one.time), fix(one.new_from)) for name, one in self._watched.items()}
        if places := self._state.value.places:
            await self._state.change(
                places={key: SavedProgress(watch=one.watch, memo=one.memo.redated(fix)) for key, one in places.items()}
            )

    async def _extents(self) -> Mapping[str, Extent] | None:
        try:
            return await self._resources.store.extents()
        except (FrameloreError, OSError, sqlite3.Error):
            # The watch tasks log a store that can't be read.
            return None

    def _start_of(self, stream: str) -> StreamStart:
        if stream in self._watched:
            return self._watched[stream]
        if self._last_extents is None:
            return StreamStart(self._reconciled_at, self._reconciled_at)
        earliest, extent = self._reconciled_at - BACKDATED_SECONDS, self._last_extents.get(stream)
        return StreamStart(self._reconciled_at, max(earliest, extent.end) if extent else earliest)

    async def _clean_up(self, name: str, stream: str, checkpoint: SavedProgress, is_changed: bool) -> None:
        """A checkpoint outlives a pause, for the sake of its cool-down. Its open occurrence does not."""
        watch, progress = self._enabled.get(name), checkpoint.memo
        named = watch.meaning.streams if watch and isinstance(watch.meaning, Condition) else []
        is_stale = is_changed or not watch or watch.settings != checkpoint.watch
        is_stale |= bool(stream) and not (stream in self._live and stream in (named or [stream]))
        if progress.open and (is_stale or stream not in self._watched or (name, stream) in self._finished):
            await self._publisher.transition(name, progress.open.end(stream, self._clock()))
            await self._save(name, stream, checkpoint.watch, progress.ended(self._clock()))
        if is_stale:
            await self._state.change(places={f"{name}/{stream}": None})

    def _start_tasks(self, name: str, watch: EnabledWatch) -> None:
        settings, meaning = watch.settings, watch.meaning
        if isinstance(meaning, Schedule) and name not in self._schedule_tasks:
            since, save = self._progress(name, "", watch).since, partial(self._save, name, "", settings)
            self._schedule_tasks[name] = asyncio.create_task(self._scheduler.run(name, settings, meaning, since, save))
        elif isinstance(meaning, Condition):
            for stream in self._watched.keys() & (meaning.streams or self._watched):
                if (name, stream) not in self._watch_tasks and (name, stream) not in self._finished:
                    progress, save = self._progress(name, stream, watch), partial(self._save, name, stream, settings)
                    evaluator = WatchEvaluator(name, settings, meaning, stream, self._resources, progress)
                    self._watch_tasks[name, stream] = WatchTask(
                        name, stream, evaluator, save, self._live, self._publisher, self._metrics
                    )

    def _progress(self, name: str, stream: str, watch: EnabledWatch) -> WatchProgress:
        checkpoint = self._state.value.places.get(f"{name}/{stream}")
        if checkpoint and checkpoint.watch == watch.settings:
            return checkpoint.memo
        start = self._watched.get(stream)
        return WatchProgress(since=start.new_from if start and watch.since <= start.time else watch.since)

    async def _save(self, name: str, stream: str, watch: WatchSettings, progress: WatchProgress) -> None:
        await self._state.change(places={f"{name}/{stream}": SavedProgress(watch=watch, memo=progress)})

    async def _stop_schedule(self, name: str) -> None:
        if task := self._schedule_tasks.get(name):
            task.cancel()
            await asyncio.wait([task])
            del self._schedule_tasks[name]

    @contextmanager
    def _logging(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if str(error) != self._errors.get(name):
                unexpected = not isinstance(error, FrameloreError)
                log.error("a watch can't be started or ended", watch=name, cause=str(error), exc_info=unexpected)
            self._errors[name] = str(error)
