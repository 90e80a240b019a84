"""The watches: those of the settings and those that were added, and the sentries that keep them."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import structlog
from pydantic import BaseModel, ValidationError

from framelore.config.errors import Conflict, FrameloreError, InputError, NotFound, describe_invalid
from framelore.config.streams import check_name
from framelore.config.watches import WatchSettings
from framelore.daemon.kept import Kept
from framelore.daemon.schedules import Schedule
from framelore.daemon.sentries import Sentry, ask_on_schedule
from framelore.query.watches.conditions import Condition
from framelore.query.watches.lookout import Lookout
from framelore.query.watches.turns import Memo
from framelore.query.watches.understanding import understand

if TYPE_CHECKING:
    from framelore.daemon.service import Service

log = structlog.get_logger()

FILE_NAME = "watches.json"
MAX_WATCHES = 500
MUSTER_EVERY_SECONDS = 0.5
"""How soon a stream that is added or resumed has its sentries. They look back to its start, so they miss nothing."""
UNDERSTAND_AGAIN_SECONDS = 30
"""For a watch that can't be understood: its stream, zone, name or state may be there by then."""
KINDS = ("when", "exact", "ask")


class Place(BaseModel):
    watch: WatchSettings
    """As it was when the memo was made."""
    memo: Memo


class StoredWatches(BaseModel):
    added: dict[str, WatchSettings] = {}
    switched: dict[str, bool] = {}
    places: dict[str, Place] = {}
    """By `watch/stream`. A scheduled question has an empty stream."""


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
    tried: float | None = None


class Watches:
    def __init__(self, service: "Service") -> None:
        """It blocks."""
        self._service = service
        self._kept = kept = Kept(service.resources.settings.data / FILE_NAME, StoredWatches)
        self._defined = service.resources.settings.watches
        self._mustered = service.clock()
        self._watches = {
            name: _Watch(settings, self._mustered) for name, settings in (kept.value.added | self._defined).items()
        }
        self._sentries: dict[tuple[str, str], Sentry] = {}
        self._askers: dict[str, asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()
        self._running = False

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
            active=sorted(s for (own, s), sentry in self._sentries.items() if own == name and sentry.lookout.active),
            scheduled=settings.ask is not None,
            added=name not in self._defined,
        )

    async def prepare(self) -> None:
        """Work out what the watches mean. It is not stored, since zones, names and states may have changed."""
        for name, watch in list(self._watches.items()):
            now = self._service.clock()
            if watch.meaning is None and (watch.tried is None or now - watch.tried > UNDERSTAND_AGAIN_SECONDS):
                try:
                    watch.meaning, watch.error = await self.interpret(watch.settings), None
                except FrameloreError as error:
                    if str(error) != watch.error and self._running:
                        log.error("a watch is not being kept", watch=name, cause=str(error))
                    watch.error, watch.tried = str(error), now

    async def interpret(self, watch: WatchSettings) -> Condition | Schedule:
        await self._service.answerer.window(watch.streams, None, None, None)
        if watch.schedule is None:
            return await understand(watch, self._service.resources, self._service.clock())
        if watch.hours or watch.cooldown_seconds:
            raise InputError("A scheduled question has its schedule, and no hours or cool-down.")
        return Schedule.of(watch.schedule, self._service.resources.settings.timezone)

    async def add(self, name: str, fields: dict[str, Any]) -> None:
        try:
            check_name(name)
        except ValueError as error:
            raise InputError(f"name: {error}.") from None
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
            await self._dismiss(name)
            await self._kept.change(added={name: None}, switched={name: None}, places=self._no_places(name))
            del self._watches[name]
            self._service.metrics.forget("watch", name)

    async def switch(self, name: str, on: bool) -> None:
        async with self._changing:
            watch = self._find(name)
            if on != self._is_on(name):
                await self._dismiss(name)
                await self._kept.change(switched={name: on}, places=self._no_places(name))
                watch.since = self._service.clock()
                await self._muster()

    async def run(self) -> None:
        """Until it is cancelled. What is open then stays open, for the next start."""
        self._running = True
        try:
            while True:
                await self.prepare()
                try:
                    async with self._changing:
                        await self._muster()
                except FrameloreError as error:
                    log.error("the watches can't be saved", cause=str(error))
                await asyncio.sleep(MUSTER_EVERY_SECONDS)
        finally:
            self._running = False
            for name in self._watches:
                await self._dismiss(name, ending=False)

    async def _put(self, name: str, settings: WatchSettings, meaning: Condition | Schedule) -> None:
        await self._dismiss(name)
        await self._kept.change(added={name: settings}, switched={name: None}, places=self._no_places(name))
        self._watches[name] = _Watch(settings, self._service.clock(), meaning)
        await self._muster()

    async def _muster(self) -> None:
        """Post a sentry wherever one is wanted, and take away the others."""
        if not self._running:
            return
        now, live = self._service.clock(), self._service.live
        watched = {name for name, stream in live.items() if stream.state not in ("paused", "ended")}
        for name, stream in [key for key, sentry in self._sentries.items() if not sentry.alive]:
            await self._sentries.pop((name, stream)).stand_down(ending=True)
            if stream not in live:
                await self._kept.change(places={f"{name}/{stream}": None})
                self._service.metrics.forget("stream", stream)
        for name, watch in self._watches.items():
            if isinstance(watch.meaning, Schedule) and self._is_on(name) and name not in self._askers:
                await self._post_asker(name, watch, watch.meaning)
            elif isinstance(watch.meaning, Condition) and self._is_on(name):
                for stream in watched.intersection(watch.meaning.streams or watched):
                    if (name, stream) not in self._sentries:
                        await self._post_sentry(name, watch, watch.meaning, stream)
        self._mustered = now

    async def _post_sentry(self, name: str, watch: _Watch, condition: Condition, stream: str) -> None:
        fresh, place = Memo(since=max(watch.since, self._mustered)), self._kept.value.places.get(f"{name}/{stream}")
        for memo in [place.memo, fresh] if place else [fresh]:
            lookout = Lookout(name, watch.settings, condition, stream, self._service.resources, memo)
            sentry = Sentry(self._service, name, stream, lookout, partial(self._save, name, stream))
            if memo is fresh or (place and place.watch == watch.settings):
                break
            # The settings file has changed what the watch means, so what it had open is over.
            await sentry.stand_down(ending=True)
        self._sentries[name, stream] = sentry

    async def _post_asker(self, name: str, watch: _Watch, schedule: Schedule) -> None:
        place = self._kept.value.places.get(f"{name}/")
        memo = place.memo if place and place.watch == watch.settings else Memo(since=watch.since)
        save = partial(self._save, name, "")
        await save(memo)
        asking = ask_on_schedule(self._service, name, watch.settings, schedule, memo.since, save)
        self._askers[name] = asyncio.create_task(asking)

    async def _dismiss(self, name: str, ending: bool = True) -> None:
        for key in [key for key in self._sentries if key[0] == name]:
            await self._sentries.pop(key).stand_down(ending)
        if asker := self._askers.pop(name, None):
            asker.cancel()
            await asyncio.wait([asker])

    async def _save(self, name: str, stream: str, memo: Memo) -> None:
        await self._kept.change(places={f"{name}/{stream}": Place(watch=self._watches[name].settings, memo=memo)})

    def _no_places(self, name: str) -> dict[str, object]:
        return dict.fromkeys(key for key in self._kept.value.places if key.startswith(f"{name}/"))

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


def to_watch(fields: dict[str, Any]) -> WatchSettings:
    try:
        return WatchSettings.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None
