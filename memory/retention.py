"""Holds each stream's frames and memory to their bounds of age and bytes."""

from collections import Counter, defaultdict
from collections.abc import Callable
from math import inf
from typing import Literal

from framelore.config.retention import DAY_SECONDS
from framelore.config.settings import Settings
from framelore.ingest.observations import Recording
from framelore.ingest.stretches import Stretches
from framelore.memory.columns import table_name
from framelore.memory.expiry import FRAME_KINDS, MEMORY_KINDS, expire_frames, expire_memory
from framelore.memory.firings import Firing
from framelore.memory.store import Erasure, Store
from framelore.memory.window import Window

Tier = Literal["frames", "memory"]

KINDS = {"frames": FRAME_KINDS, "memory": MEMORY_KINDS}
EXPIRE = {"frames": expire_frames, "memory": expire_memory}
KEPT_SHARE = 0.9
"""What is over its bytes is cut to this share of them. More means more, and smaller, deletions."""
AGE_STEPS, LONGEST_STEP_SECONDS = 24, 3600.0
"""Age is enforced in steps of a 24th of the bound, and at least hourly. Finer steps rewrite the tables more often."""
FRESH_REPLAY_SECONDS = DAY_SECONDS
"""For this long, a replay is not cut for its stream's bytes: its old dates would put it first in line."""
OPEN_SECONDS = 60.0
"""The last of a live stream is never cut, since its layers are still at work on it."""


class Retention:
    def __init__(self, settings: Settings, store: Store, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._store = store
        self._clock = clock
        self._aged: dict[tuple[str, Tier], Stretches] = {}
        """What was last deleted for its age."""

    async def enforce(self) -> list[Recording]:
        """Returns the recordings of which nothing is remembered any more, for their age."""
        now, extents, usage = self._clock(), await self._store.extents(), await self._usage()
        recordings: defaultdict[str, list[Recording]] = defaultdict(list)
        for recording in await self._store.read(Recording, Window()):
            recordings[recording.stream].append(recording)
        self._aged = {key: aged for key, aged in self._aged.items() if key[0] in {*extents, ""}}
        expired = []
        for stream, extent in extents.items():
            own = recordings[stream]
            for tier in ("memory", "frames"):
                bounds = getattr(self._settings.stream(stream), tier)
                limit = _age_limit(now, bounds.max_days)
                # Whatever its dates, a recording is as old as its replay.
                old = Stretches([(-inf, min(limit, extent.end + OPEN_SECONDS))] if extent.start < limit else [])
                old = (old | _spans(own)) - _spans(own, stored_after=limit)
                if old != self._aged.get((stream, tier), Stretches()):
                    await self._expire(stream, tier, old)
                    self._aged[stream, tier] = old
                if usage[tier][stream] > bounds.max_bytes:
                    fresh = _spans(own, stored_after=now - FRESH_REPLAY_SECONDS)
                    await self._cut(stream, tier, KEPT_SHARE * bounds.max_bytes, fresh)
                if tier == "memory":
                    expired += [one for one in own if one.stored_at <= limit]
        await self._expire_answers(_age_limit(now, self._settings.defaults.memory.max_days))
        return expired

    async def shed(self, tier: Tier, wanted_bytes: float, spared_bytes: float) -> int:
        """For a full disk: each stream gives the same share of its oldest. Returns the bytes that went."""
        usage = (await self._usage())[tier]
        if (shed := min(wanted_bytes, usage.total() - spared_bytes)) <= 0:
            return 0
        for stream in (await self._store.extents()).keys() & usage:
            await self._cut(stream, tier, usage[stream] * (1 - shed / usage.total()), Stretches())
        return max(0, usage.total() - (await self._usage())[tier].total())

    async def _usage(self) -> dict[str, Counter[str]]:
        """By tier and stream."""
        usage: dict[str, Counter[str]] = {tier: Counter() for tier in KINDS}
        tiers = {table_name(kind): tier for tier, kinds in KINDS.items() for kind in kinds}
        for (table, stream), size in (await self._store.usage()).items():
            if table in tiers:
                usage[tiers[table]][stream] += size
        return usage

    async def _cut(self, stream: str, tier: Tier, keep_bytes: float, spared: Stretches) -> None:
        extent = (await self._store.extents())[stream]
        cutoff = min(await self._store.cutoff(stream, KINDS[tier], keep_bytes), extent.end)
        cutoff = min(cutoff, self._clock() - OPEN_SECONDS) if extent.live else cutoff
        if cutoff > extent.start:
            await self._expire(stream, tier, Stretches([(extent.start, cutoff)]) - spared)

    async def _expire(self, stream: str, tier: Tier, stretches: Stretches) -> None:
        for since, until in stretches:
            await EXPIRE[tier](self._store, stream, since, until)

    async def _expire_answers(self, limit: float) -> None:
        """A scheduled answer about several streams belongs to none of them."""
        if (old := Stretches([(-inf, limit)])) != self._aged.get(("", "memory")):
            if await self._store.latest(Firing, Window(("",), until=limit), 1):
                await self._store.delete([Erasure(Firing, ("",), until=limit)])
            self._aged["", "memory"] = old


def _age_limit(now: float, max_days: float) -> float:
    seconds = min(max_days * DAY_SECONDS, 100 * now)
    step = max(1, min(seconds / AGE_STEPS, LONGEST_STEP_SECONDS))
    return (now - seconds) // step * step


def _spans(recordings: list[Recording], stored_after: float = -inf) -> Stretches:
    return Stretches((one.start, one.end) for one in recordings if one.stored_at > stored_after)
