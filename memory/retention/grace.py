"""The grace period of deletion by age: one that comes suddenly, or after a clock jump, first waits for a day."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Literal, Protocol

import structlog
from pydantic import BaseModel, Field

from framelore.config.errors import FrameloreError
from framelore.config.retention import DAY_SECONDS, Pair, least
from framelore.ingest.types.wall_clock import JUMP_SECONDS
from framelore.memory.retention.policy import ShareOlder

log = structlog.get_logger()

GRACE_FILE = "ageing.json"
WAIT_SECONDS = DAY_SECONDS
"""Of a daemon's running. Time in which none ran can't be told from a jump of the clock, and nobody was warned in it."""
SUDDEN_SHARE = 0.1
"""Of a stream's video, frames or memory, the most that goes for its age in one moment with no wait."""
NOTHING: Pair = (0.0, 0.0)

Kind = Literal["clips", "frames", "memory"]


class GracePeriod(BaseModel, frozen=True):
    """What expired between two limits."""

    since: Pair
    until: Pair
    seconds_left: float = WAIT_SECONDS


class StoredGrace(BaseModel):
    waits: dict[str, list[GracePeriod]] = {}
    """By `stream/kind`, the earliest first."""
    kept: dict[str, bool] = {}
    """The streams that a user has taken out of deletion by age."""


class GraceFile(Protocol):
    value: StoredGrace

    async def change(self, **tables: dict[str, object]) -> None:
        """Set these entries of each table, on disk. None removes one."""


class Deletion(BaseModel):
    kind: Kind
    at: datetime = Field(description="When it takes place, if the daemon runs until then")


@dataclass(frozen=True)
class _Pass:
    bounds: object
    """While these stay the same, things expire only as time goes by."""
    jumped: float
    limits: Pair


class Grace:
    def __init__(self, file: GraceFile, clock: Callable[[], float]) -> None:
        self._file = file
        self._waits = dict(self._file.value.waits)
        self._passes: dict[str, _Pass] = {}
        self._clock = clock
        self._now = clock()
        self._jumped = 0.0
        """The sum of the clock's jumps."""

    def tick(self) -> None:
        """Count the time since the last tick, which must be less than a jump."""
        before, self._now = self._now, self._clock()
        if abs(step := self._now - before) > JUMP_SECONDS:
            self._jumped += step
            return
        for key, waits in self._waits.items():
            self._waits[key] = [wait.model_copy(update={"seconds_left": wait.seconds_left - step}) for wait in waits]

    async def permit(
        self, stream: str, tier: Kind, ages: Pair, share_older: ShareOlder, due_recordings: int = 0
    ) -> Pair:
        """See `Permit`."""
        self.tick()
        key, ages = f"{stream}/{tier}", (inf, inf) if stream in self.kept else ages
        this = _Pass((ages, due_recordings), self._jumped, (max(0, self._now - ages[0]), max(0, self._now - ages[1])))
        last = self._passes.get(key)
        if this.limits == NOTHING:
            self._waits.pop(key, None)
        elif not last or (last.bounds, last.jumped) != (this.bounds, this.jumped):
            await self._reconsider(key, last, this, share_older)
        self._passes[key] = this
        waits = [wait for wait in self._waits.pop(key, []) if wait.seconds_left > 0]
        if stream in self.kept:
            return NOTHING
        if not waits:
            return this.limits
        # What expires meanwhile waits too, and must not pass for sudden at the next start.
        self._waits[key] = [*waits[:-1], waits[-1].model_copy(update={"until": this.limits})]
        return least(waits[0].since, this.limits)

    def waiting(self, stream: str) -> list[Deletion]:
        """The next of each kind."""
        own = {kind: self._waits.get(f"{stream}/{kind}") for kind in ("clips", "frames", "memory")}
        return [
            Deletion.model_validate({"kind": kind, "at": datetime.fromtimestamp(self._now + left, UTC)})
            for kind, waits in own.items()
            if waits and (left := waits[0].seconds_left) > 0
        ]

    def seconds_left(self) -> dict[tuple[str, str], float]:
        """Until the next deletion that waits, by stream and kind."""
        return {key.rpartition("/")[::2]: max(0, waits[0].seconds_left) for key, waits in self._waits.items() if waits}

    @property
    def kept(self) -> Collection[str]:
        return self._file.value.kept

    async def keep(self, stream: str, kept: bool) -> None:
        """Stop all deletion by age in that stream, or let it go on."""
        keys = [key for key in self._waits if kept and key.startswith(f"{stream}/")]
        await self._file.change(kept={stream: kept or None}, waits=dict.fromkeys(keys))
        for key in keys:
            self._waits.pop(key, None)

    async def save(self, streams: Collection[str]) -> None:
        """`streams` are those that still hold anything."""
        self._passes = {key: one for key, one in self._passes.items() if key.partition("/")[0] in streams}
        self._waits = {key: waits for key, waits in self._waits.items() if key.partition("/")[0] in streams}
        if self._waits != self._file.value.waits:
            try:
                await self._file.change(waits=dict.fromkeys(self._file.value.waits) | dict(self._waits))
            except FrameloreError as error:
                log.warning("after a restart, a deletion by age may wait for longer", cause=str(error))

    async def _reconsider(self, key: str, last: _Pass | None, this: _Pass, share_older: ShareOlder) -> None:
        earlier, limits = self._waits.get(key, []), this.limits

        async def is_sudden(since: Pair, until: Pair) -> bool:
            return await share_older(least(until, limits)) - await share_older(least(since, limits)) > SUDDEN_SHARE

        # A bound was raised, or the clock has come back.
        void = [
            wait.since
            for wait in earlier
            if least(wait.until, limits) != wait.until and not await is_sudden(wait.since, wait.until)
        ]
        since = earlier[-1].until if earlier else last.limits if last else NOTHING
        jumped = last is not None and this.jumped - last.jumped > JUMP_SECONDS
        new = [GracePeriod(since=since, until=limits)] if jumped or await is_sudden(since, limits) else []
        # Read again, since they were counted down meanwhile.
        self._waits[key] = [*(wait for wait in self._waits.get(key, []) if wait.since not in void), *new]
        stream, _, kind = key.partition("/")
        if new or (self._waits[key] and not last):
            hours = round(self._waits[key][-1].seconds_left / 3600, 1)
            cause = "the clock has jumped" if jumped else "over a tenth is past its bound"
            log.warning(
                f"a deletion by age waits. {how_to_stop(stream)}", stream=stream, kind=kind, cause=cause, hours=hours
            )
        elif earlier and not self._waits[key]:
            log.info("a deletion by age waits no more, since little or nothing is due", stream=stream, kind=kind)


def how_to_stop(stream: str) -> str:
    return f"`framelore streams keep {stream}` stops it" if stream else "Raising defaults.memory.max_days stops it"
