"""Eviction when the disk runs short of room: what goes, in which order, and when recording stops."""

import asyncio
import shutil
from collections.abc import Callable
from math import inf

import structlog

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.segments import EvictionRank
from framelore.memory.retention.grace import Kind
from framelore.memory.retention.policy import Retention, Tier
from framelore.memory.store.store import Store

log = structlog.get_logger()

NEWEST_SECONDS = 30.0
"""The last video of each stream, which goes only when frames do."""
FRAMES_GO_AT, VIDEO_ENDS_AT, TEXT_GOES_AT = 0.5, 0.25, 0.25
"""Shares of the floor. Between two of them, the kind before is evicted and the next is not."""
RECORDS_EVERY_SECONDS = 60.0
"""Between two evictions of frames or text, each of which rewrites tables."""
RECOVERED_SECONDS = 120.0
"""Eviction holds the disk at its floor, so it is over only once none was needed for this long."""
HEADROOM = 1.05
"""Eviction frees a little more than the floor, or it would be at work all the time."""
REVIEW_SECONDS, CALM_SHARE = 120.0, 0.05
"""Other programs are calm if they take less than this share of the free room in this time. More feeds a runaway one."""
TRIAL_SHARE = 0.0025
"""Of the floor. So much more may go at each review, or a full disk could never show that they have stopped."""


async def free_and_floor(settings: Settings) -> tuple[int, int]:
    """The disk's free bytes, and how many are to be kept free."""
    disk = await asyncio.to_thread(shutil.disk_usage, settings.data)
    return disk.free, settings.disk.floor(disk.total)


class DiskEviction:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        footage: Footage,
        retention: Retention,
        clock: Callable[[], float],
        on_evict: Callable[[Kind, int], None],
    ) -> None:
        """`on_evict` is given the bytes that were freed."""
        self._settings = settings
        self._store = store
        self._footage = footage
        self._retention = retention
        self._clock = clock
        self._on_evict = on_evict
        self._short_at: float | None = None
        self._records_evicted_at = -inf
        self._least_bytes = 0.0
        """Eviction leaves so much of video and records."""
        self._reviewed_at, self._reviewed_room = -inf, -inf

    @property
    def is_short(self) -> bool:
        return self._short_at is not None

    async def make_room(self) -> None:
        """Evict idle video, other video, frames, alerts' video and text, in that order, as far as is needed.

        What a user has pinned or imported stays, and so does what another program would only take the place of.
        Recording stops instead.
        """
        free, floor = await free_and_floor(self._settings)
        now = self._clock()
        self._note_shortage(free, floor, now)
        self._review(free, floor, now)
        if free >= floor:
            return self._set_recording(True)
        for rank in (EvictionRank.IDLE, EvictionRank.ACTIVE):
            await self._evict_video(rank, HEADROOM, now - NEWEST_SECONDS)
        if await self._shortfall(FRAMES_GO_AT):
            await self._evict_video(EvictionRank.ACTIVE, FRAMES_GO_AT * HEADROOM)
        due = abs(now - self._records_evicted_at) >= RECORDS_EVERY_SECONDS
        if due and await self._shortfall(FRAMES_GO_AT):
            self._records_evicted_at = now
            await self._evict_records("frames", FRAMES_GO_AT, spared_bytes=0)
        if await self._shortfall(VIDEO_ENDS_AT):
            await self._evict_video(EvictionRank.ALERT, VIDEO_ENDS_AT * HEADROOM)
        self._set_recording(not await self._shortfall(FRAMES_GO_AT if self._footage.stopped else VIDEO_ENDS_AT))
        if due and await self._shortfall(TEXT_GOES_AT):
            # So little text is not what fills the disk, and another program's files must not cost it.
            await self._evict_records("memory", TEXT_GOES_AT, spared_bytes=floor)

    async def _shortfall(self, share: float) -> float:
        """The bytes by which the disk is short of that share of its floor."""
        free, floor = await free_and_floor(self._settings)
        return max(0, share * floor - free)

    async def _evictable(self, share: float) -> float:
        """As much of the shortfall as may go."""
        return min(await self._shortfall(share), max(0, self._held_bytes() - self._least_bytes))

    def _held_bytes(self) -> int:
        return self._footage.size() + self._store.size()

    def _review(self, free: int, floor: int, now: float) -> None:
        """A floor's worth mends any full disk. More would go to a program that takes all, and would win no room."""
        if abs(now - self._reviewed_at) < REVIEW_SECONDS:
            return
        held = self._held_bytes()
        if self._reviewed_room - (held + free) < CALM_SHARE * free:
            self._least_bytes = held - HEADROOM * floor
        else:
            self._least_bytes -= TRIAL_SHARE * floor
        self._reviewed_at, self._reviewed_room = now, held + free

    async def _evict_video(self, rank: EvictionRank, share: float, before: float = inf) -> None:
        wanted = await self._evictable(share)
        self._on_evict("clips", await asyncio.to_thread(self._footage.evict, wanted, rank, before))

    async def _evict_records(self, tier: Tier, share: float, spared_bytes: float) -> None:
        # Deleted rows take room until their files are rewritten, and must not be paid for twice.
        await self._store.tidy()
        if not await self._shortfall(share):
            return
        if freed := await self._retention.evict(tier, await self._evictable(1.5 * share), spared_bytes):
            log.error(
                f"the disk is nearly full, so the oldest {'text' if tier == 'memory' else tier} went", bytes=freed
            )
            self._on_evict(tier, freed)
            await self._store.purge()

    def _set_recording(self, has_room: bool) -> None:
        if has_room and self._footage.stopped:
            log.info("recording goes on")
        elif not has_room and not self._footage.stopped:
            log.error("recording has stopped, since the disk is nearly full. Make room on it")
        self._footage.stopped = not has_room

    def _note_shortage(self, free: int, floor: int, now: float) -> None:
        if free < floor:
            if self._short_at is None:
                log.warning("the disk is short of room, so video is deleted early", free_bytes=free, floor_bytes=floor)
            self._short_at = now
        elif self._short_at is not None and (free >= 2 * floor or abs(now - self._short_at) >= RECOVERED_SECONDS):
            log.info("the disk has room again", free_bytes=free)
            self._short_at = None
