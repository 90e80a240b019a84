"""Keeps the mode, its history and the user's own modes."""

import asyncio
import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from math import inf

import structlog
from pydantic import BaseModel

from framelore.config.errors import Conflict, FrameloreError, InputError, NotFound
from framelore.config.modes import BUILT_IN_MODES, ModeSettings, mode_key
from framelore.config.settings import Settings
from framelore.daemon.core.json_state import JsonState
from framelore.query.types.modes import ModeChange, ModeHistory

log = structlog.get_logger()

FILE_NAME = "modes.json"
MAX_MODES = 50
MAX_CHANGES = 10_000
"""Over 25 a day for a year. The whole file is written at each change."""
LEAST_STEP = 0.001
"""Seconds between two changes, which are stored by their times."""


class StoredModes(BaseModel):
    added: dict[str, ModeSettings] = {}
    changes: dict[str, ModeChange] = {}


class ModeRow(ModeSettings):
    name: str
    added: bool
    """It is neither built in nor from the settings, and so can be removed."""


class Modes:
    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        """It blocks."""
        self.history = ModeHistory()
        self._settings = settings
        self._clock = clock
        self._state = JsonState(settings.data / FILE_NAME, StoredModes)
        self._fixed = dict.fromkeys(BUILT_IN_MODES, ModeSettings()) | settings.modes
        self._changing = asyncio.Lock()
        self._publish()

    def rows(self) -> list[ModeRow]:
        return [ModeRow(name=name, like=one.like, added=name not in self._fixed) for name, one in self._all().items()]

    def exported(self, since: float, until: float) -> str:
        """JSON lines of those that held in that time. It blocks."""
        changes, lines = self.history.changes, []
        for one, end in zip(changes, [*(later.time for later in changes[1:]), self._clock()], strict=False):
            if one.mode and one.time <= until and since <= end:
                start, end = max(one.time, since), min(end, until)
                time = datetime.fromtimestamp(start, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
                row = {"kind": "mode", "time": time, "id": f"mode..{round(one.time * 1000)}.0", "stream": ""}
                lines.append(json.dumps(row | {"start": start, "end": end, "text": one.mode}, ensure_ascii=False))
        return "".join(f"{line}\n" for line in lines)

    async def set(self, name: str) -> None:
        async with self._changing:
            name = self._find(name, InputError)
            if (name, self._all()[name].like) != (self.history.current.mode, self.history.current.like):
                await self._store(self._changed_to(name))
                log.info("the mode is set", mode=name)

    async def add(self, name: str, mode: ModeSettings) -> None:
        async with self._changing:
            if name in self._all():
                raise Conflict(f"There is already a mode called “{name}”.")
            if len(self._all()) >= MAX_MODES:
                raise InputError(f"There are {MAX_MODES} modes, which is the most.")
            await self._store(self.history.changes, {name: mode})

    async def remove(self, name: str, watches: Sequence[str]) -> None:
        """`watches` are those that name it."""
        async with self._changing:
            name = self._find(name, NotFound)
            if name in self._fixed:
                raise Conflict(f"“{name}” is {'built in' if name in BUILT_IN_MODES else 'defined in the settings'}.")
            if name == self.history.current.mode:
                raise Conflict(f"“{name}” is the mode now. Set another one first.")
            if watches:
                raise Conflict(f"The watch {watches[0]} names “{name}”. Change or remove it first.")
            await self._store(self.history.changes, {name: None})

    async def settle(self) -> None:
        """As a daemon starts, and after its clock has jumped: the mode that is shown must be the one that holds."""
        async with self._changing:
            current, known = self.history.current, self._all()
            name = current.mode if current.mode in known else None
            if name != current.mode:
                log.warning("the mode is no longer in the settings, so every watch may fire", mode=current.mode)
            like = known[name].like if name else None
            if current.time > self._clock() + 1 or (name, like) != (current.mode, current.like):
                changes = self._changed_to(name)
                try:
                    await self._store(changes)
                except FrameloreError as error:
                    self.history.changes = changes
                    log.error("the mode can't be stored", cause=str(error))

    async def forget(self, since: float, until: float) -> None:
        """The mode of that time is no longer known. The one that holds now stays."""
        async with self._changing:
            changes, until = self.history.changes, min(until, self._clock())
            if not changes or until < max(since, changes[0].time):
                return
            before = [one for one in changes if one.time < since]
            blank = [ModeChange(time=since, mode=None)] if before else []
            resumed = self.history.at(until).model_copy(update={"time": until})
            await self._store([*before, *blank, resumed, *(one for one in changes if one.time > until)])

    async def expire(self) -> None:
        """The history lasts as long as any stream's memory."""
        streams = [self._settings.defaults, *map(self._settings.stream, self._settings.streams)]
        cutoff = self._clock() - max(one.memory.ages[0] for one in streams)
        async with self._changing:
            if (first := self.history.at(cutoff).time) > -inf and first > self.history.changes[0].time:
                await self._store([one for one in self.history.changes if one.time >= first])

    def _changed_to(self, name: str | None) -> list[ModeChange]:
        """What a wrong clock has dated ahead goes, or it would come into force later."""
        now = self._clock()
        earlier = [one for one in self.history.changes if one.time <= now + 1]
        time = max(now, earlier[-1].time + LEAST_STEP) if earlier else now
        return [*earlier, ModeChange(time=time, mode=name, like=self._all()[name].like if name else None)]

    async def _store(self, changes: Sequence[ModeChange], added: dict[str, object] | None = None) -> None:
        kept = {repr(one.time): one for one in changes[-MAX_CHANGES:]}

        async def store() -> None:
            await self._state.change(changes=dict.fromkeys(self._state.value.changes) | kept, added=added or {})
            self._publish()

        # A caller that goes away must not leave one mode on the disk and another in force.
        await asyncio.shield(store())

    def _publish(self) -> None:
        self.history.names = list(self._all())
        self.history.changes = sorted(self._state.value.changes.values(), key=lambda one: one.time)

    def _all(self) -> dict[str, ModeSettings]:
        return self._fixed | {name: one for name, one in self._state.value.added.items() if name not in self._fixed}

    def _find(self, name: str, refusal: type[InputError]) -> str:
        if (key := mode_key(name)) not in self._all():
            raise refusal(f"There is no mode called {name[:80]!r}. The modes are: {', '.join(self._all())}.")
        return key
