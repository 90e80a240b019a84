"""Handles a jump of the wall clock and, if the clock comes back, re-dates what was stored meanwhile."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import inf

import structlog
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.daemon.core.events import Alert
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.core.links import clip_of, frame_of, link_to
from framelore.daemon.service import Service
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, Recording
from framelore.ingest.types.wall_clock import JUMP_SECONDS, OVERHANG_SECONDS, Correction, SteadyClock, correction
from framelore.memory.redating import covered_spans, redate
from framelore.memory.types.window import Window
from framelore.query.types.references import ClipRef, FrameRef

log = structlog.get_logger()

FILE_NAME = "clock.json"
POLL_SECONDS = 0.25


class StoredClock(BaseModel):
    corrections: dict[str, Correction] = {}
    """Under "begun", one that is not finished."""


class ClockJumpHandler:
    def __init__(self, service: Service, clock: SteadyClock) -> None:
        """It blocks."""
        self._service = service
        self._clock = clock
        self._store = service.resources.store
        self._footage = service.resources.footage
        self._state = JsonState(service.resources.settings.data / FILE_NAME, StoredClock)

    async def run(self) -> None:
        while True:
            if self._clock.has_jumped():
                await self.follow()
            await asyncio.sleep(POLL_SECONDS)

    async def follow(self) -> None:
        """The streams end on the old time and begin on the new, so that what lies between is a gap."""
        service = self._service
        running = [name for name, stream in service.live.items() if stream.state != "ended"]
        async with service.watches.suspended(), service.registry.halted(running):
            since, step = self._clock.since, self._clock.follow()
            log.warning("the clock has jumped", seconds=round(step))
            await self.correct(step, since)
            service.metrics.clock_jumps.inc()

    async def correct(self, step: float | None = None, since: float = inf) -> None:
        """While no stream or watch runs."""
        await self._service.modes.settle()
        try:
            if begun := self._state.value.corrections.get("begun"):
                await self._apply(replace(begun, after=max(begun.after, self._clock() + OVERHANG_SECONDS)))
            if not (stored := await self._stored_if_ahead()):
                return
            if fix := correction(stored, self._clock(), step, since):
                await self._state.change(corrections={"begun": fix})
                await self._apply(fix)
            else:
                log.warning("the clock is behind what is stored, so the streams go on ahead of it. Check the clock")
        except Exception as error:
            # The streams must go on even so.
            unexpected = not isinstance(error, FrameloreError)
            log.error("what was dated ahead stays so until the next start", cause=str(error), exc_info=unexpected)

    async def _streams(self) -> list[str]:
        """The live ones. A recording in the future was dated so by its user."""
        live = {name for name, extent in (await self._store.extents()).items() if extent.live}
        imported = {one.stream for one in await self._store.read(Recording, Window(since=self._clock()))}
        return sorted({*live, *self._footage.segment_indexes(), *self._service.registry.names()} - imported)

    async def _stored_if_ahead(self) -> IntervalSet:
        now, streams = self._clock(), await self._streams()
        segment_indexes = [
            segment_index for name, segment_index in self._footage.segment_indexes().items() if name in streams
        ]
        ahead = streams and await self._store.latest(Coverage, Window(tuple(streams), now + JUMP_SECONDS), 1)
        if not (ahead or any(segment_index.end > now + JUMP_SECONDS for segment_index in segment_indexes)):
            return IntervalSet()
        video = [(one.start, one.end) for segment_index in segment_indexes for one in segment_index.between(-inf, inf)]
        return await asyncio.to_thread(IntervalSet, [*video, *await covered_spans(self._store, streams, now)])

    async def _apply(self, fix: Correction) -> None:
        service, streams = self._service, await self._streams()
        # First, since nothing can be stored in what is forgotten.
        await service.forgetter.ledger.redate(streams, fix)
        await redate(self._store, ["", *streams], fix, partial(_redated_alert, fix))
        for name, segment_index in self._footage.segment_indexes().items():
            if name in streams:
                await asyncio.to_thread(segment_index.redate, fix)
        await self._footage.refresh()
        await service.registry.redate(fix)
        await service.watches.redate(fix)
        service.answerer.forget_conversations()
        await self._state.change(corrections={"begun": None})
        log.warning("the clock has come back, and what was stored meanwhile is moved back", seconds=round(-fix.seconds))


def _redated_alert(fix: Correction, stored: str) -> str:
    alert = Alert.model_validate_json(stored)
    alert.time = datetime.fromtimestamp(fix(alert.time.timestamp()), UTC)
    for item in alert.evidence:
        wrong = item.time.timestamp()
        item.time, item.duration = datetime.fromtimestamp(fix(wrong), UTC), fix(wrong + item.duration) - fix(wrong)
        item.offset, item.duration = round(max(0, item.offset + fix(wrong) - wrong), 3), round(item.duration, 3)
        if item.clip:
            stream, start, end = clip_of(item.clip)
            item.clip = link_to(ClipRef(stream, fix(start), fix(end)))
        if item.frame and (buffered := frame_of(item.frame).buffered):
            stream, time = buffered
            item.frame = link_to(FrameRef.at(stream, fix(time)))
    return alert.model_dump_json()
