"""The watches: those of the settings and those that were added, and what each means."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

import structlog
from pydantic import ValidationError

from framelore.config.errors import Conflict, FrameloreError, InputError, NotFound, describe_invalid
from framelore.config.streams import require_name
from framelore.config.watches import WatchSettings
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.watches.supervisor import ActiveWatch, StoredWatches, WatchSupervisor
from framelore.ingest.types.wall_clock import Correction
from framelore.query.grammar.watches.parser import understand
from framelore.query.types.conditions import Condition
from framelore.query.watches.schedules import Schedule
from framelore.query.watches.transitions import Occurrence

if TYPE_CHECKING:
    from framelore.daemon.service import Service

log = structlog.get_logger()

FILE_NAME = "watches.json"
MAX_WATCHES = 500
MUSTER_EVERY_SECONDS = 0.5
"""How soon a stream that is added or resumed has its watch tasks. They look back to its start, so they miss nothing."""
UNDERSTAND_AGAIN_SECONDS = 30
"""For a watch that can't be understood: its stream, zone, name or state may be there by then."""
KINDS = ("when", "exact", "ask")


class WatchRow(WatchSettings):
    name: str
    understood: str | None
    error: str | None
    active: list[str]
    """The streams on which it has fired and not ended."""
    scheduled: bool
    added: bool


@dataclass
class _Watch:
    settings: WatchSettings
    since: float
    meaning: Condition | Schedule | None = None
    error: str | None = None
    is_refused: bool = False
    """The error lies in the watch, and not in a model or the disk."""
    read_at: float = -inf
    """When its meaning is next to be worked out."""


class Watches:
    def __init__(self, service: "Service") -> None:
        """It blocks."""
        self._service = service
        self._kept = kept = JsonState(service.resources.settings.data / FILE_NAME, StoredWatches)
        self._defined = service.resources.settings.watches
        self._watches = {name: _Watch(one, service.clock()) for name, one in (kept.value.added | self._defined).items()}
        self._supervisor = WatchSupervisor(service, kept)
        self._changing = asyncio.Lock()
        self._reading = asyncio.Lock()
        self._running = False

    async def begin(self, began: float) -> None:
        """Before any stream stores anything. Recording `began` earlier than the watches were read."""
        for watch in self._watches.values():
            watch.since = began
        await self._supervisor.begin(began)

    def rows(self) -> list[WatchRow]:
        return [self.row(name) for name in sorted(self._watches)]

    def row(self, name: str) -> WatchRow:
        watch = self._find(name)
        meaning, settings = watch.meaning, watch.settings
        understood = meaning.understood if isinstance(meaning, Condition) else None
        if isinstance(meaning, Schedule):
            understood = (
                f"{meaning.explain()}, ask “{settings.ask}” about {', '.join(settings.streams) or 'every stream'}."
            )
        return WatchRow(
            **settings.model_dump(exclude={"enabled"}),
            enabled=self._is_on(name),
            name=name,
            understood=understood,
            error=watch.error,
            active=self._supervisor.active(name),
            scheduled=settings.ask is not None,
            added=name not in self._defined,
        )

    async def prepare(self) -> None:
        """Work out what the watches mean. It is not stored, since zones, names and states may have changed."""
        async with self._reading:
            for name, watch in list(self._watches.items()):
                if self._service.clock() >= watch.read_at:
                    await self._read(name, watch)

    def reconsider(self) -> None:
        """States were taught or withdrawn, so the same words may now mean something else, or nothing."""
        for watch in self._watches.values():
            if watch.settings.when:
                watch.read_at = -inf

    async def interpret(self, watch: WatchSettings) -> Condition | Schedule:
        await self._service.answerer.window(watch.streams, None, None, None)
        if watch.schedule is None:
            return await understand(watch, self._service.resources, self._service.clock())
        if watch.hours or watch.cooldown_seconds:
            raise InputError("A scheduled question has its schedule, and no hours or cool-down.")
        return Schedule.of(watch.schedule, self._service.resources.settings.timezone)

    async def add(self, name: str, fields: dict[str, Any]) -> None:
        require_name(name)
        settings = to_watch(fields)
        meaning = await self.interpret(settings)
        async with self._changing:
            if name in self._watches:
                raise Conflict(f"There is already a watch named {name}.")
            if len(self._watches) >= MAX_WATCHES:
                raise InputError(f"There are {MAX_WATCHES} watches, which is the most.")
            await self._put(name, settings, meaning)

    async def change(self, name: str, fields: dict[str, Any]) -> None:
        """A field that is None goes back to its default. Nothing changes unless the new watch is understood."""
        async with self._changing:
            earlier = self._find_added(name, "changed").settings.model_dump() | {"enabled": self._is_on(name)}
            if fields.keys() & KINDS:
                earlier |= dict.fromkeys(KINDS if "ask" in fields else [*KINDS, "schedule"])
            settings = to_watch(earlier | fields)
            await self._put(name, settings, await self.interpret(settings))

    async def remove(self, name: str) -> None:
        async with self._changing:
            self._find_added(name, "removed")
            await self._kept.change(added={name: None}, switched={name: None})
            del self._watches[name]
            await self._muster()
            self._service.metrics.forget("watch", name)

    async def switch(self, name: str, on: bool) -> None:
        async with self._changing:
            watch = self._find(name)
            if on != self._is_on(name):
                await self._kept.change(switched={name: None if on == watch.settings.enabled else on})
                watch.since = self._service.clock()
                await self._muster()

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        """No watch is checked or told meanwhile. Afterwards each goes on from its place, as after a restart."""
        async with self._changing:
            await self._supervisor.stop()
            yield
            self.reconsider()

    async def forget(self, doomed: Callable[[str, Occurrence], bool]) -> None:
        """While suspended. An open occurrence keeps only its id and its time, so that its end can still be told."""
        places: dict[str, object] = {}
        for key, place in self._kept.value.places.items():
            if (occurrence := place.memo.open) and doomed(key.partition("/")[2], occurrence):
                bare = Occurrence(id=occurrence.id, start=occurrence.start, text="something that was forgotten")
                places[key] = place.model_copy(update={"memo": place.memo.model_copy(update={"open": bare})})
        if places:
            await self._kept.change(places=places)

    async def redate(self, fix: Correction) -> None:
        """While suspended."""
        for watch in self._watches.values():
            watch.since, watch.read_at = fix(watch.since), fix(watch.read_at)
        await self._supervisor.redate(fix)

    async def run(self) -> None:
        """Until it is cancelled. What is open then stays open, for the next start."""
        self._running = True
        try:
            while True:
                await self.prepare()
                async with self._changing:
                    await self._muster()
                await asyncio.sleep(MUSTER_EVERY_SECONDS)
        finally:
            self._running = False
            async with self._changing:
                await self._supervisor.stop()

    async def _read(self, name: str, watch: _Watch) -> None:
        watch.read_at = inf
        try:
            meaning = await self.interpret(watch.settings)
        except asyncio.CancelledError:
            watch.read_at = -inf
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            if cause != watch.error and self._running:
                unforeseen = not isinstance(error, FrameloreError)
                log.error("a watch is not understood", watch=name, cause=cause, exc_info=unforeseen)
            if isinstance(error, InputError):
                watch.meaning, watch.is_refused = None, True
            watch.error = cause
            watch.read_at = min(watch.read_at, self._service.clock() + UNDERSTAND_AGAIN_SECONDS)
            return
        if _gist(meaning) != _gist(watch.meaning):
            if watch.meaning or watch.is_refused:
                watch.since = self._service.clock()
            watch.meaning = meaning
        watch.error, watch.is_refused = None, False

    async def _put(self, name: str, settings: WatchSettings, meaning: Condition | Schedule) -> None:
        await self._kept.change(added={name: settings}, switched={name: None})
        self._watches[name] = _Watch(settings, self._service.clock(), meaning, read_at=inf)
        await self._muster()

    async def _muster(self) -> None:
        if self._running:
            kept = {name: one for name, one in self._watches.items() if self._is_on(name) and not one.is_refused}
            await self._supervisor.muster(
                {name: ActiveWatch(one.settings, one.meaning, one.since) for name, one in kept.items()}
            )

    def _is_on(self, name: str) -> bool:
        return self._kept.value.switched.get(name, self._watches[name].settings.enabled)

    def _find(self, name: str) -> _Watch:
        if name not in self._watches:
            known = ", ".join(sorted(self._watches)[:50]) or "none"
            raise NotFound(f"There is no watch named {name[:80]!r}. The watches are: {known}.")
        return self._watches[name]

    def _find_added(self, name: str, verb: str) -> _Watch:
        if name in self._defined:
            raise Conflict(f"{name} is defined in the settings. It can be switched off, not {verb}.")
        return self._find(name)


def _gist(meaning: Condition | Schedule | None) -> object:
    """Without the remarks, such as that a stream is not there yet."""
    return meaning.model_copy(update={"understood": ""}) if isinstance(meaning, Condition) else meaning


def to_watch(fields: dict[str, Any]) -> WatchSettings:
    try:
        return WatchSettings.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
