"""Runs retention and eviction (memory/retention/) on a schedule, and reports them in metrics and /readyz."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import structlog

from framelore.config.errors import FrameloreError
from framelore.daemon.service import Service
from framelore.daemon.uploads.folder import UploadFolder
from framelore.memory.retention.clips import ClipRetention
from framelore.memory.retention.eviction import DiskEviction, free_and_floor
from framelore.memory.retention.grace import how_to_stop
from framelore.memory.retention.policy import Retention

log = structlog.get_logger()

BOUNDS_EVERY_SECONDS = 60
VIDEO_EVERY_SECONDS = 4
"""About a segment's length."""
ROOM_EVERY_SECONDS = 2
"""What is written in this time must fit well within the floor."""


async def run_maintenance(service: Service) -> None:
    maintenance = Maintenance(service)
    async with asyncio.TaskGroup() as group:
        group.create_task(_repeat(maintenance.hold_bounds, BOUNDS_EVERY_SECONDS))
        group.create_task(_repeat(maintenance.clips.expire, VIDEO_EVERY_SECONDS))
        group.create_task(_repeat(maintenance.eviction.make_room, ROOM_EVERY_SECONDS))


async def maintenance_warning(service: Service) -> str | None:
    warnings = []
    free, floor = await free_and_floor(service.resources.settings)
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
    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.resources.settings
        self._store = service.resources.store
        self._footage = service.resources.footage
        self._grace = service.grace
        self._retention = Retention(self._settings, self._store, service.clock, self._grace.permit)
        self.clips = ClipRetention(self._settings, self._store, self._footage, self._grace, service.clock)
        evicted = {kind: service.metrics.shed_bytes.labels(kind) for kind in ("clips", "frames", "memory")}
        self.eviction = DiskEviction(
            self._settings,
            self._store,
            self._footage,
            self._retention,
            service.clock,
            lambda kind, freed: evicted[kind].inc(freed),
        )
        service.metrics.disk_short.set_function(lambda: self.eviction.is_short)
        service.metrics.recording_stopped.set_function(lambda: self._footage.stopped)

    async def hold_bounds(self) -> None:
        await self.clips.mark_idle()
        await self._footage.prune()
        uploads = UploadFolder(self._settings)
        for recording in await self._retention.enforce():
            if Path(recording.path) == uploads.path(recording.stream):
                await asyncio.to_thread(uploads.delete, recording.stream)
        await self._grace.save({"", *await self._store.extents(), *self._footage.segment_indexes()})
        self._service.watches.meanings.reconsider(only_named=True)
        await self._service.modes.expire()
        await self._service.forgetter.finish()


async def _repeat(job: Callable[[], Awaitable[None]], seconds: float) -> None:
    last_cause = ""
    while True:
        try:
            await job()
            last_cause = ""
        except Exception as error:
            if str(error) != last_cause:
                unexpected = not isinstance(error, FrameloreError | OSError)
                log.error("the data folder can't be kept within its bounds", cause=str(error), exc_info=unexpected)
            last_cause = str(error)
        await asyncio.sleep(seconds)
