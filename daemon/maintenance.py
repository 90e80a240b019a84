"""Keeps the data folder within its bounds, and room on its disk, while the daemon runs."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from framelore.config.errors import FrameloreError
from framelore.config.retention import Pair
from framelore.config.settings import Settings
from framelore.daemon.retention_grace import how_to_stop
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.buffer.segments import EvictionRank, SegmentIndex
from framelore.memory.retention.policy import Retention, Tier, idle_stretches

if TYPE_CHECKING:
    from framelore.daemon.service import Service

log = structlog.get_logger()

BOUNDS_EVERY_SECONDS = 60
VIDEO_EVERY_SECONDS = 4
"""About a segment's length."""
ROOM_EVERY_SECONDS = 2
"""What is written in this time must fit well within the floor."""
JUDGED_AFTER_SECONDS = 300.0
"""Younger video is never idle: captions, and questions about just now, still read it."""
JUDGED_AGAIN_SECONDS = 150.0
"""Each look at what was idle overlaps the last by more than a segment, which may lie across their border."""
NEWEST_SECONDS = 30.0
"""The last video of each stream, which goes only when frames do."""
FRAMES_GO_AT, VIDEO_ENDS_AT, TEXT_GOES_AT = 0.5, 0.25, 0.25
"""Shares of the floor. Between two of them, the kind before is given up and the next is not."""
SHED_AGAIN_SECONDS = 60.0
"""Between two sheddings of frames or text, each of which rewrites tables."""
RECOVERED_SECONDS = 120.0
"""Shedding holds the disk at its floor, so it is over only once none was needed for this long."""
HEADROOM = 1.05
"""Shedding frees a little more than the floor, or it would be at work all the time."""


async def keep_up(service: "Service") -> None:
    maintenance = Maintenance(service)
    async with asyncio.TaskGroup() as group:
        group.create_task(_repeat(maintenance.hold_bounds, BOUNDS_EVERY_SECONDS))
        group.create_task(_repeat(maintenance.age_video, VIDEO_EVERY_SECONDS))
        group.create_task(_repeat(maintenance.keep_room, ROOM_EVERY_SECONDS))


async def maintenance_warning(service: "Service") -> str | None:
    warnings = []
    free, floor = await _room(service.resources.settings)
    if service.resources.store.full:
        warnings.append("The disk is full, so nothing new is remembered.")
    elif service.resources.footage.stopped:
        warnings.append("The disk is nearly full, so recording has stopped.")
    elif free < floor:
        warnings.append("The disk is short of room, so video is deleted early.")
    if waits := service.grace.seconds_left():
        # /readyz needs no token, so it names no stream.
        hours = min(waits.values()) / 3600
        warnings.append(f"A deletion by age takes place in {hours:.1f} hours. {how_to_stop('NAME')}.")
    return " ".join(warnings) or None


class Maintenance:
    def __init__(self, service: "Service") -> None:
        self._service = service
        self._settings = service.resources.settings
        self._store = service.resources.store
        self._footage = service.resources.footage
        self._grace = service.grace
        self._retention = Retention(self._settings, self._store, service.clock, self._grace.permit)
        self._judged: dict[str, float] = {}
        self._short_at: float | None = None
        self._records_shed_at = -inf
        for kind in ("clips", "frames", "memory"):
            service.metrics.shed_bytes.labels(kind)

    async def hold_bounds(self) -> None:
        await self._judge_video()
        await self._footage.prune()
        uploads = UploadFolder(self._settings)
        for recording in await self._retention.enforce():
            if Path(recording.path) == uploads.path(recording.stream):
                await asyncio.to_thread(uploads.path(recording.stream).unlink, missing_ok=True)
        await self._grace.save({"", *await self._store.extents(), *self._footage.segment_indexes()})
        await self._service.forgetter.finish()

    async def age_video(self) -> None:
        self._grace.tick()
        for stream, segment_index in self._footage.segment_indexes().items():
            ages = self._settings.stream(stream).clips.ages
            limits = await self._grace.permit(stream, "clips", ages, partial(_overdue_share, segment_index))
            if segment_index.overdue_share(limits):
                await asyncio.to_thread(segment_index.expire, limits)

    async def keep_room(self) -> None:
        """Give up idle video, other video, frames, alerts' video and text, in that order, as far as is needed.

        What a user has pinned or imported stays. Recording stops instead.
        """
        free, floor = await _room(self._settings)
        now = self._service.clock()
        self._tell(free, floor, now)
        if free >= floor:
            return self._record(True)
        for worth in (EvictionRank.IDLE, EvictionRank.ACTIVE):
            await self._shed_video(worth, HEADROOM, now - NEWEST_SECONDS)
        if await self._lacks(FRAMES_GO_AT):
            await self._shed_video(EvictionRank.ACTIVE, FRAMES_GO_AT * HEADROOM)
        due = abs(now - self._records_shed_at) >= SHED_AGAIN_SECONDS
        if due and await self._lacks(FRAMES_GO_AT):
            self._records_shed_at = now
            await self._shed_records("frames", FRAMES_GO_AT, spared_bytes=0)
        if await self._lacks(VIDEO_ENDS_AT):
            await self._shed_video(EvictionRank.ALERT, VIDEO_ENDS_AT * HEADROOM)
        self._record(not await self._lacks(FRAMES_GO_AT if self._footage.stopped else VIDEO_ENDS_AT))
        if due and await self._lacks(TEXT_GOES_AT):
            # So little text is not what fills the disk, and another program's files must not cost it.
            await self._shed_records("memory", TEXT_GOES_AT, spared_bytes=floor)

    async def _judge_video(self) -> None:
        until = self._service.clock() - JUDGED_AFTER_SECONDS
        for stream, segment_index in self._footage.segment_indexes().items():
            if first := segment_index.oldest(EvictionRank.ACTIVE):
                since = max(first.start, min(self._judged.get(stream, -inf), until) - JUDGED_AGAIN_SECONDS)
                if since < min(until, segment_index.end):
                    await asyncio.to_thread(
                        segment_index.mark_idle, await idle_stretches(self._store, stream, since, until)
                    )
                    self._judged[stream] = until

    async def _lacks(self, share: float) -> float:
        """The bytes by which the disk is short of that share of its floor."""
        free, floor = await _room(self._settings)
        return max(0, share * floor - free)

    async def _shed_video(self, worth: EvictionRank, share: float, before: float = inf) -> None:
        freed = await asyncio.to_thread(self._footage.evict, await self._lacks(share), worth, before)
        self._service.metrics.shed_bytes.labels("clips").inc(freed)

    async def _shed_records(self, tier: Tier, share: float, spared_bytes: float) -> None:
        # Deleted rows take room until their files are rewritten, and must not be paid for twice.
        await self._store.tidy()
        if not await self._lacks(share):
            return
        if freed := await self._retention.shed(tier, await self._lacks(1.5 * share), spared_bytes):
            log.error(
                f"the disk is nearly full, so the oldest {'text' if tier == 'memory' else tier} went", bytes=freed
            )
            self._service.metrics.shed_bytes.labels(tier).inc(freed)
            await self._store.purge()

    def _record(self, has_room: bool) -> None:
        if has_room and self._footage.stopped:
            log.info("recording goes on")
        elif not has_room and not self._footage.stopped:
            log.error("recording has stopped, since the disk is nearly full. Make room on it")
        self._footage.stopped = not has_room
        self._service.metrics.recording_stopped.set(not has_room)

    def _tell(self, free: int, floor: int, now: float) -> None:
        if free < floor:
            if self._short_at is None:
                log.warning("the disk is short of room, so video is deleted early", free_bytes=free, floor_bytes=floor)
            self._short_at = now
        elif self._short_at is not None and (free >= 2 * floor or abs(now - self._short_at) >= RECOVERED_SECONDS):
            log.info("the disk has room again", free_bytes=free)
            self._short_at = None
        self._service.metrics.disk_short.set(self._short_at is not None)


async def _overdue_share(segment_index: SegmentIndex, limits: Pair) -> float:
    return segment_index.overdue_share(limits)


async def _room(settings: Settings) -> tuple[int, int]:
    """The free bytes, and the floor."""
    disk = await asyncio.to_thread(shutil.disk_usage, settings.data)
    return disk.free, settings.disk.floor(disk.total)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    last_cause = ""
    while True:
        try:
            await chore()
            last_cause = ""
        except Exception as error:
            if str(error) != last_cause:
                unforeseen = not isinstance(error, FrameloreError | OSError)
                log.error("the data folder can't be kept within its bounds", cause=str(error), exc_info=unforeseen)
            last_cause = str(error)
        await asyncio.sleep(seconds)
