"""The watches: those of the settings and those that were added."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from math import inf
from typing import Any

from framelore.config.errors import Conflict, InputError, NotFound
from framelore.config.names import name_key, names_for
from framelore.config.watches import WatchSettings
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.watches.bindings import Bindings
from framelore.daemon.watches.checks import refuse_recordings, title_in, to_watch, unwatched
from framelore.daemon.watches.meanings import KeptWatch, Meanings
from framelore.daemon.watches.supervisor import EnabledWatch, StoredWatches, WatchSupervisor
from framelore.ingest.types.wall_clock import Correction
from framelore.query.answerer import Answerer
from framelore.query.grammar.times.schedules import Schedule, describe_scheduled
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.watches.transitions import Occurrence

FILE_NAME = "watches.json"
MAX_WATCHES = 500
RECONCILE_EVERY_SECONDS = 0.5
"""How soon a stream that is added or resumed has its watch tasks. They look back to its start, so they miss nothing."""
KINDS = ("when", "exact", "ask")


class WatchRow(WatchSettings):
    name: str
    understood: str | None
    error: str | None
    active: list[str]
    """The streams on which it has fired and not ended."""
    armed: bool
    """False while the mode keeps it from firing."""
    scheduled: bool
    added: bool


class Watches:
    def __init__(
        self,
        state: JsonState[StoredWatches],
        supervisor: WatchSupervisor,
        resources: Resources,
        answerer: Answerer,
        metrics: Metrics,
        clock: Callable[[], float],
        on_redrawn: Callable[[str, str], None],
    ) -> None:
        self._state = state
        self._supervisor = supervisor
        self._resources = resources
        self._answerer = answerer
        self._metrics = metrics
        self._clock = clock
        self._configured = resources.settings.watches
        self._watches = {name: KeptWatch(one, clock()) for name, one in (state.value.added | self._configured).items()}
        self._changing = asyncio.Lock()
        self.meanings = Meanings(self._watches, Bindings(state, resources, on_redrawn), resources, answerer, clock)

    async def begin(self, began: float) -> None:
        """Before any stream stores anything. Recording `began` earlier than the watches were read."""
        for watch in self._watches.values():
            watch.since = began
        await self._supervisor.begin(began)
        for name in self._state.value.bound.keys() - self._watches.keys():
            await self.meanings.bind(name, None)

    def rows(self) -> list[WatchRow]:
        return [self.row(name) for name in sorted(self._watches)]

    def row(self, name: str) -> WatchRow:
        watch = self._find(name)
        meaning, settings = watch.meaning, watch.settings
        understood = meaning.understood if isinstance(meaning, Condition) else None
        if isinstance(meaning, Schedule):
            understood = describe_scheduled(settings, meaning, self._resources.settings.title)
        rule, modes = meaning.modes if isinstance(meaning, Condition) else None, self._resources.modes
        if rule and modes.current.mode is None:
            understood = f"{understood} No mode is set, so for now it fires in any case."
        return WatchRow(
            **settings.model_dump(exclude={"enabled"}),
            enabled=self._is_on(name),
            name=name,
            understood=understood,
            error=watch.error or self._hindrance(name, meaning),
            active=self._supervisor.active(name),
            armed=modes.allows(rule, inf),
            scheduled=settings.ask is not None,
            added=name not in self._configured,
        )

    def naming(self, mode: str) -> list[str]:
        rules = {name: one.meaning.modes for name, one in self._watches.items() if isinstance(one.meaning, Condition)}
        return sorted(name for name, rule in rules.items() if rule and mode in rule.names)

    async def add(self, name: str, fields: dict[str, Any]) -> str:
        """Returns its name. One with spaces or in another script becomes its title."""
        title = title_in(name)
        settings = await self._with_names(to_watch({"title": title} | fields))
        meaning = await self._watchable(settings)
        async with self._changing:
            if (
                name_key(name) in {name_key(one.settings.title or key) for key, one in self._watches.items()}
                or name in self._watches
            ):
                raise Conflict(f"There is already a watch named {name}.")
            if len(self._watches) >= MAX_WATCHES:
                raise InputError(f"There are {MAX_WATCHES} watches, which is the most.")
            name = next(one for one in names_for(title) if one not in self._watches) if title else name
            await self._put(name, settings, meaning)
        return name

    async def change(self, name: str, fields: dict[str, Any]) -> None:
        """A field that is None goes back to its default. Nothing changes unless the new watch is understood."""
        while True:
            was = self._find_added(name, "changed"), self._is_on(name)
            earlier = was[0].settings.model_dump() | {"enabled": was[1]}
            if fields.keys() & KINDS:
                earlier |= dict.fromkeys(KINDS if "ask" in fields else [*KINDS, "schedule"])
            settings = await self._with_names(to_watch(earlier | fields))
            # A served model may take long over it, and no other watch must wait for that.
            meaning = await self._watchable(settings, name)
            async with self._changing:
                if self._find(name) is was[0] and self._is_on(name) == was[1]:
                    return await self._put(name, settings, meaning)

    async def remove(self, name: str) -> None:
        async with self._changing:
            self._find_added(name, "removed")
            await self._state.change(added={name: None}, switched={name: None}, bound={name: None})
            del self._watches[name]
            await self._reconcile()
            self._metrics.forget("watch", name)

    async def switch(self, name: str, on: bool) -> None:
        async with self._changing:
            watch = self._find(name)
            if on != self._is_on(name):
                await self._state.change(switched={name: None if on == watch.settings.enabled else on})
                watch.since = self._clock()
                await self._reconcile()

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        """No watch is evaluated meanwhile. Afterwards each resumes from its checkpoint, as after a restart."""
        async with self._changing:
            await self._supervisor.stop()
            yield
            self.meanings.reconsider()

    @asynccontextmanager
    async def rezoning(self) -> AsyncIterator[None]:
        """Around a change of zones. No watch sees a zone that is renamed as missing."""
        async with self.suspended(), self.meanings.lock:
            await self.meanings.follow_zones()
            yield
            await self.meanings.follow_zones()

    async def forget(self, matches: Callable[[str, Occurrence], bool]) -> None:
        """While suspended. An open occurrence keeps only its id and time, so that its end can still be published."""
        places: dict[str, object] = {}
        for key, checkpoint in self._state.value.places.items():
            if (occurrence := checkpoint.memo.open) and matches(key.partition("/")[2], occurrence):
                bare = Occurrence(id=occurrence.id, start=occurrence.start, text="something that was forgotten")
                places[key] = checkpoint.model_copy(update={"memo": checkpoint.memo.model_copy(update={"open": bare})})
        if places:
            await self._state.change(places=places)
        async with self.meanings.lock:
            await self.meanings.bindings.forget()

    async def redate(self, fix: Correction) -> None:
        """While suspended."""
        for watch in self._watches.values():
            watch.since, watch.parse_at = fix(watch.since), fix(watch.parse_at)
        await self._supervisor.redate(fix)

    async def run(self) -> None:
        """Until it is cancelled. What is open then stays open, for the next start."""
        self.meanings.running = True
        try:
            while True:
                await self.meanings.prepare()
                async with self._changing:
                    await self._reconcile()
                await asyncio.sleep(RECONCILE_EVERY_SECONDS)
        finally:
            self.meanings.running = False
            async with self._changing:
                await self._supervisor.stop()
            await self.meanings.stop()

    def _hindrance(self, name: str, meaning: Condition | Schedule | None) -> str | None:
        if not (self.meanings.running and isinstance(meaning, Condition)):
            return None
        return unwatched(meaning, self._resources.settings) or (
            self._supervisor.error(name) if meaning.served else None
        )

    async def _watchable(self, watch: WatchSettings, name: str | None = None) -> Condition | Schedule:
        """For one that is to be saved. Only a running daemon knows all of its live streams."""
        meaning = await self.meanings.interpret(watch, name)
        if self.meanings.running and isinstance(meaning, Condition):
            await refuse_recordings(meaning, self._resources)
        return meaning

    async def _with_names(self, watch: WatchSettings) -> WatchSettings:
        """A stream's title may change, so a watch keeps its name."""
        if not watch.streams:
            return watch
        window = await self._answerer.window(watch.streams, None, None, None)
        return watch.model_copy(update={"streams": window.streams})

    async def _put(self, name: str, settings: WatchSettings, meaning: Condition | Schedule) -> None:
        await self._state.change(added={name: settings}, switched={name: None})
        self._watches[name] = KeptWatch(settings, self._clock(), meaning, parse_at=self.meanings.next_parse(meaning))
        await self.meanings.bind(name, meaning)
        await self._reconcile()

    async def _reconcile(self) -> None:
        if self.meanings.running:
            enabled = {name: one for name, one in self._watches.items() if self._is_on(name) and not one.is_refused}
            await self._supervisor.reconcile(
                {name: EnabledWatch(one.settings, one.meaning, one.since) for name, one in enabled.items()}
            )

    def _is_on(self, name: str) -> bool:
        return self._state.value.switched.get(name, self._watches[name].settings.enabled)

    def _find(self, name: str) -> KeptWatch:
        if name not in self._watches:
            known = ", ".join(sorted(self._watches)[:50]) or "none"
            raise NotFound(f"There is no watch named {name[:80]!r}. The watches are: {known}.")
        return self._watches[name]

    def _find_added(self, name: str, verb: str) -> KeptWatch:
        if name in self._configured:
            raise Conflict(f"{name} is defined in the settings. It can be switched off, not {verb}.")
        return self._find(name)
