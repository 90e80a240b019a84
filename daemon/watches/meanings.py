"""Keeps what each watch means, and reads it again when streams, zones, names or a served model's plan change."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf

import structlog

from framelore.config.errors import FrameloreError, InputError
from framelore.config.watches import WatchSettings
from framelore.daemon.watches.bindings import Bindings
from framelore.query.answerer import Answerer
from framelore.query.grammar.times.schedules import Schedule, schedule_of
from framelore.query.types.conditions import Binding, Condition
from framelore.query.types.context import Resources
from framelore.query.watches.served.planning import Planner, Unplanned
from framelore.query.watches.understanding import understand

log = structlog.get_logger()

REPARSE_SECONDS = 30
"""For a watch that can't be understood: its stream, zone, name or state may be there by then."""


@dataclass
class KeptWatch:
    settings: WatchSettings
    since: float
    meaning: Condition | Schedule | None = None
    error: str | None = None
    is_refused: bool = False
    """The error lies in the watch, and not in a model or the disk."""
    parse_at: float = -inf
    """When it is next parsed."""


class Meanings:
    def __init__(
        self,
        watches: Mapping[str, KeptWatch],
        bindings: Bindings,
        resources: Resources,
        answerer: Answerer,
        clock: Callable[[], float],
    ) -> None:
        """The registry keeps `watches` current."""
        self.bindings = bindings
        self.lock = asyncio.Lock()
        """Held while watches are parsed."""
        self.running = False
        """Watches are being evaluated, so none waits for a served model."""
        self._watches = watches
        self._resources = resources
        self._answerer = answerer
        self._clock = clock
        self._planner = Planner(resources, self._parse_unplanned)
        self._has_followed = False

    async def stop(self) -> None:
        await self._planner.stop()

    async def prepare(self) -> None:
        """Parse the watches. Only what their names mean is stored, since all else may have changed."""
        async with self.lock:
            # The settings may have renamed a zone.
            if not self._has_followed:
                await self.follow_zones()
            for name, watch in list(self._watches.items()):
                if self._clock() >= watch.parse_at:
                    await self._parse(name, watch)

    def reconsider(self, only_named: bool = False) -> None:
        """Entities, states or streams have changed, so the same words may now mean something else, or nothing."""
        for name, watch in self._watches.items():
            if self.bindings.of(name, watch.settings).entities or not only_named:
                watch.parse_at = -inf

    async def interpret(self, watch: WatchSettings, name: str | None = None, wait: bool = True) -> Condition | Schedule:
        """With the name of a watch that has the same words, they mean what they mean there.

        Without `wait`, words that a served model has yet to read are an error for now.
        """
        await self._answerer.window(watch.streams, None, None, None)
        schedule = schedule_of(watch, self._resources.settings.timezone)
        ask_plan = partial(self._planner.plan, wait=wait)
        return schedule or await understand(watch, self._resources, self.bindings.of(name, watch), ask_plan)

    def _parse_unplanned(self) -> None:
        for watch in self._watches.values():
            if watch.error or _lacks_plan(watch.meaning):
                watch.parse_at = -inf

    async def _parse(self, name: str, watch: KeptWatch) -> None:
        watch.parse_at = inf
        try:
            meaning = await self.interpret(watch.settings, name, wait=not self.running)
        except asyncio.CancelledError:
            watch.parse_at = -inf
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            if cause != watch.error and self.running and not isinstance(error, Unplanned):
                unexpected = not isinstance(error, FrameloreError)
                log.error("a watch is not understood", watch=name, cause=cause, exc_info=unexpected)
            if isinstance(error, InputError):
                watch.meaning, watch.is_refused = None, True
            watch.error = cause
            watch.parse_at = min(watch.parse_at, self._clock() + REPARSE_SECONDS)
            return
        is_same = meaning.is_like(watch.meaning) if isinstance(meaning, Condition) else meaning == watch.meaning
        if not is_same and (watch.meaning or watch.is_refused):
            watch.since = self._clock()
        watch.meaning, watch.error, watch.is_refused = meaning, None, False
        watch.parse_at = min(watch.parse_at, self.next_parse(meaning))
        if self._watches.get(name) is watch:
            await self.bind(name, meaning)

    async def bind(self, name: str, meaning: Condition | Schedule | None) -> None:
        try:
            await self.bindings.keep(name, meaning.binding if isinstance(meaning, Condition) else Binding())
        except FrameloreError as error:
            log.error("a watch may not follow a rename", watch=name, cause=str(error))

    async def follow_zones(self) -> None:
        self._has_followed = True
        try:
            await self.bindings.follow_zones()
        except (FrameloreError, OSError, sqlite3.Error) as error:
            log.error("watches and taught states may not follow a zone's new name", cause=str(error))
        for name, watch in self._watches.items():
            if isinstance(watch.meaning, Condition) and (binding := self.bindings.of(name, watch.settings)).zones:
                watch.meaning = watch.meaning.model_copy(update={"binding": binding})

    def next_parse(self, meaning: Condition | Schedule) -> float:
        streams = meaning.streams if isinstance(meaning, Condition) else ()
        is_awaited = _lacks_plan(meaning) and self._resources.served.limits("plan", streams)
        return self._clock() + REPARSE_SECONDS if is_awaited else inf


def _lacks_plan(meaning: Condition | Schedule | None) -> bool:
    return isinstance(meaning, Condition) and meaning.served and not meaning.binding.plan
