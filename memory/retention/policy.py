"""The retention policy: holds each stream's frames and memory to their limits of age and bytes."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Literal, Protocol

from framelore.config.retention import DAY_SECONDS, Pair, least
from framelore.config.settings import Settings
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Record, Recording, Sighting, Utterance
from framelore.memory.retention.expiry import FRAME_KINDS, MEMORY_KINDS, PLAIN_KINDS, expire_frames, expire_memory
from framelore.memory.store.schema import table_name
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import Firing
from framelore.memory.types.window import Extent, Window
from framelore.memory.views.coverage import covered, gaps

MARGIN_SECONDS = 10.0
"""Video this close to something that happened belongs to it. More keeps fewer events in the same bytes."""

Tier = Literal["frames", "memory"]

KINDS = {"frames": FRAME_KINDS, "memory": MEMORY_KINDS}
MEASURED: dict[Tier, tuple[type[Record], ...]] = {"frames": (KeyFrame, Crop), "memory": PLAIN_KINDS}
"""By these the size of a deletion is judged. Some of the others outlast it."""
EXPIRE = {"frames": expire_frames, "memory": expire_memory}
KEPT_SHARE = 0.9
"""What is over its bytes is cut to this share of them. More means more, and smaller, deletions."""
AGE_STEPS, LONGEST_STEP_SECONDS = 24, 3600.0
"""Age is enforced in steps of a 24th of the bound, and at least hourly. Finer steps rewrite the tables more often."""
FRESH_REPLAY_SECONDS = DAY_SECONDS
"""For this long, a replay is not cut for its stream's bytes: its old dates would put it first in line."""
OPEN_SECONDS = 60.0
"""The last of a live stream is never cut, since its layers are still at work on it."""
EDGE_SECONDS = 1.0
"""Around a recording, since its first and last records lie on its very edges."""

ShareOlder = Callable[[Pair], Awaitable[float]]
"""The share of a stream that is older than these two times."""


async def idle_intervals(store: Store, stream: str, since: float, until: float) -> IntervalSet:
    """Only what was taken in can be called idle: anything may have happened in a gap."""
    window = Window((stream,), since - MARGIN_SECONDS, until + MARGIN_SECONDS)
    attended = [*await covered(store, window, "sight"), *await covered(store, window, "hearing")]
    busy: list[TimeRange] = [(gap.start, gap.end) for gap in await gaps(store, window) if gap.gap in ("shed", "failed")]
    for kind in (Utterance, Activity):
        busy += [(row["start"], row["end"]) for row in await store.fields(kind, window, ["start", "end"])]
    busy += [(row["start"], row["start"]) for row in await store.fields(KeyFrame, window, ["start"])]
    for row in await store.fields(Sighting, window, ["start", "end", "label", "present", "scenery", "stirred_at"]):
        if row["scenery"]:
            continue
        # Any other thing that moves makes key frames, and one that has parked is no activity.
        onset = row["stirred_at"] or row["start"]
        busy.append((onset, row["end"] if row["label"] == "person" else onset))
        busy += [] if row["present"] else [(row["end"], row["end"])]
    around = IntervalSet((start - MARGIN_SECONDS, end + MARGIN_SECONDS) for start, end in busy)
    return (IntervalSet((part.start, part.end) for part in attended) & IntervalSet([(since, until)])) - around


class Permit(Protocol):
    async def __call__(
        self, stream: str, tier: Tier, ages: Pair, share_older: ShareOlder, due_recordings: int = 0
    ) -> Pair:
        """The times before which it may be deleted now. `due_recordings` changes when much expires at once."""


@dataclass(frozen=True)
class _StreamTimes:
    """One stream's extent, and which parts of it are recordings."""

    stream: str
    extent: Extent
    recordings: list[Recording]

    def imported(self, stored_after: float = -inf) -> IntervalSet:
        own = (one for one in self.recordings if one.stored_at > stored_after)
        return IntervalSet((one.start - EDGE_SECONDS, one.end + EDGE_SECONDS) for one in own)

    def older(self, limits: Pair) -> IntervalSet:
        """Whatever its dates, a recording is as old as its replay."""
        extent, kept = self.extent, self.imported(stored_after=limits[1])
        due = IntervalSet((one.start, one.end) for one in self.recordings if one.stored_at <= limits[1])
        # What lies between recordings goes with them.
        limit = limits[0] if extent.live else limits[1] if due else -inf
        return (due | ([(-inf, min(limit, extent.end + OPEN_SECONDS))] if extent.start < limit else [])) - kept


class Retention:
    def __init__(self, settings: Settings, store: Store, clock: Callable[[], float], permit: Permit) -> None:
        self._settings = settings
        self._store = store
        self._clock = clock
        self._permit = permit
        self._aged: dict[tuple[str, Tier], IntervalSet] = {}
        """What was last deleted for its age."""

    async def enforce(self) -> list[Recording]:
        """Returns the recordings of which nothing is remembered any more, for their age."""
        streams, usage, expired = await self._streams(), await self._usage(), []
        names = {"", *(times.stream for times in streams)}
        self._aged = {key: aged for key, aged in self._aged.items() if key[0] in names}
        for times in streams:
            settings = self._settings.stream(times.stream)
            # Frames go with the memory, so that waits for as long as they do.
            frames = await self._limits(times, "frames", least(settings.frames.ages, settings.memory.ages))
            memory = least(await self._limits(times, "memory", settings.memory.ages), frames)
            await self._age(times, "memory", memory)
            await self._age(times, "frames", frames)
            expired += [one for one in times.recordings if one.stored_at <= memory[1]]
            for tier in ("memory", "frames"):
                bounds = getattr(settings, tier)
                if usage[tier][times.stream] > bounds.max_bytes:
                    await self._fit(times, tier, bounds.max_bytes, bounds.counts_imported_bytes)
        await self._expire_answers()
        return expired

    async def evict(self, tier: Tier, wanted_bytes: float, spared_bytes: float) -> int:
        """For a full disk: each stream gives the same share of its oldest live time. Returns the bytes that went."""
        live = [times for times in await self._streams() if times.extent.live]
        sizes = [await self._store.weight(times.stream, KINDS[tier], times.imported()) for times in live]
        if (evicted := min(wanted_bytes, sum(sizes) - spared_bytes)) <= 0:
            return 0
        before = (await self._usage())[tier].total()
        for times, size in zip(live, sizes, strict=True):
            await self._cut(times, tier, size * (1 - evicted / sum(sizes)), times.imported(), times.imported())
        return max(0, before - (await self._usage())[tier].total())

    async def _streams(self) -> list[_StreamTimes]:
        # In this order, since a recording is stored before anything that it brings.
        extents = await self._store.extents()
        recordings: defaultdict[str, list[Recording]] = defaultdict(list)
        for recording in await self._store.read(Recording, Window()):
            recordings[recording.stream].append(recording)
        return [_StreamTimes(stream, extent, recordings[stream]) for stream, extent in extents.items()]

    async def _usage(self) -> dict[str, Counter[str]]:
        """By tier and stream."""
        usage: dict[str, Counter[str]] = {tier: Counter() for tier in KINDS}
        tiers = {table_name(kind): tier for tier, kinds in KINDS.items() for kind in kinds}
        for (table, stream), size in (await self._store.usage()).items():
            if table in tiers:
                usage[tiers[table]][stream] += size
        return usage

    async def _limits(self, times: _StreamTimes, tier: Tier, ages: Pair) -> Pair:
        ages = ages[0] if times.extent.live else inf, ages[1] if times.recordings else inf
        due_recordings = sum(one.stored_at <= self._clock() - ages[1] for one in times.recordings)
        share_older = partial(self._share, times.stream, tier, times.older)
        return _stepped(await self._permit(times.stream, tier, ages, share_older, due_recordings), ages)

    async def _share(self, stream: str, tier: Tier, older: Callable[[Pair], IntervalSet], limits: Pair) -> float:
        if not (old := older(limits)):
            return 0
        await self._store.flush()
        whole = await self._store.weight(stream, MEASURED[tier], IntervalSet())
        return max(0, whole - await self._store.weight(stream, MEASURED[tier], old)) / max(whole, 1)

    async def _age(self, times: _StreamTimes, tier: Tier, limits: Pair) -> None:
        if (old := times.older(limits)) != self._aged.get((times.stream, tier), IntervalSet()):
            await self._expire(times.stream, tier, old)
            self._aged[times.stream, tier] = old

    async def _fit(self, times: _StreamTimes, tier: Tier, max_bytes: float, counts_imported: bool) -> None:
        if counts_imported:
            fresh = times.imported(stored_after=self._clock() - FRESH_REPLAY_SECONDS)
            await self._cut(times, tier, KEPT_SHARE * max_bytes, IntervalSet(), fresh)
        elif times.extent.live and await self._store.weight(times.stream, KINDS[tier], times.imported()) > max_bytes:
            await self._cut(times, tier, KEPT_SHARE * max_bytes, times.imported(), times.imported())

    async def _cut(
        self, times: _StreamTimes, tier: Tier, keep_bytes: float, uncounted: IntervalSet, spared: IntervalSet
    ) -> None:
        extent = times.extent
        cutoff = min(await self._store.cutoff(times.stream, KINDS[tier], keep_bytes, uncounted), extent.end)
        cutoff = min(cutoff, self._clock() - OPEN_SECONDS) if extent.live else cutoff
        if cutoff > extent.start:
            await self._expire(times.stream, tier, IntervalSet([(extent.start, cutoff)]) - spared)

    async def _expire(self, stream: str, tier: Tier, intervals: IntervalSet) -> None:
        for since, until in intervals:
            await EXPIRE[tier](self._store, stream, since, until)

    async def _expire_answers(self) -> None:
        """A scheduled answer about several streams belongs to none of them."""
        if not await self._store.latest(Firing, Window(("",)), 1):
            return
        ages = self._settings.defaults.memory.ages[0], inf
        share_older = partial(self._share, "", "memory", lambda limits: IntervalSet([(-inf, limits[0])]))
        limit = _stepped(await self._permit("", "memory", ages, share_older), ages)[0]
        if await self._store.latest(Firing, Window(("",), until=limit), 1):
            await self._store.delete([DeleteFilter(Firing, ("",), until=limit)])


def _stepped(limits: Pair, ages: Pair) -> Pair:
    steps = [max(1, min(age / AGE_STEPS, LONGEST_STEP_SECONDS)) for age in ages]
    return limits[0] // steps[0] * steps[0], limits[1] // steps[1] * steps[1]
