"""Retention of the clip buffer: deletes video for its age, and marks the idle video that goes first."""

import asyncio
from collections.abc import Callable
from functools import partial
from math import inf

from framelore.config.retention import Pair
from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.segments import EvictionRank, SegmentIndex
from framelore.memory.retention.grace import Grace
from framelore.memory.retention.policy import idle_intervals
from framelore.memory.store.store import Store

IDLE_AFTER_SECONDS = 300.0
"""Younger video is never idle: captions, and questions about just now, still read it."""
OVERLAP_SECONDS = 150.0
"""Each pass over what was idle overlaps the last by more than a segment, which may lie across their border."""


class ClipRetention:
    def __init__(
        self, settings: Settings, store: Store, footage: Footage, grace: Grace, clock: Callable[[], float]
    ) -> None:
        self._settings = settings
        self._store = store
        self._footage = footage
        self._grace = grace
        self._clock = clock
        self._marked_until: dict[str, float] = {}

    async def expire(self) -> None:
        self._grace.tick()
        for stream, segment_index in self._footage.segment_indexes().items():
            ages = self._settings.stream(stream).clips.ages
            limits = await self._grace.permit(stream, "clips", ages, partial(_overdue_share, segment_index))
            if segment_index.overdue_share(limits):
                await asyncio.to_thread(segment_index.expire, limits)

    async def mark_idle(self) -> None:
        until = self._clock() - IDLE_AFTER_SECONDS
        for stream, segment_index in self._footage.segment_indexes().items():
            if first := segment_index.oldest(EvictionRank.ACTIVE):
                since = max(first.start, min(self._marked_until.get(stream, -inf), until) - OVERLAP_SECONDS)
                if since < min(until, segment_index.end):
                    idle = await idle_intervals(self._store, stream, since, until)
                    await asyncio.to_thread(segment_index.mark_idle, idle)
                    self._marked_until[stream] = until


async def _overdue_share(segment_index: SegmentIndex, limits: Pair) -> float:
    return segment_index.overdue_share(limits)
