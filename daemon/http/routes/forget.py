"""Routes that say what is forgotten, and what video is kept."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from framelore.config.errors import FrameloreError, InputError, NotFound
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.forget_preview import ForgetRequest, Forgotten, Stretch
from framelore.daemon.http.routes.memory import to_moment
from framelore.daemon.service import Service
from framelore.ingest.buffer.pins import Pins
from framelore.ingest.buffer.segments import PINNED_SHARE, SegmentIndex
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.memory.retention.request import requested_range
from framelore.query.types.messages import Moment


class PinRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stream: str
    since: Moment
    until: Moment


class Pin(Stretch):
    by: Literal["alert", "user"]


def forget_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    footage = service.resources.footage

    @router.post("/forget")
    async def forget(body: ForgetRequest) -> Forgotten:
        """Without `confirm`, it only says what would go. With it, the reply comes once all of that is gone."""
        return await (service.forgetter.forget if body.confirm else service.forgetter.preview)(body)

    @router.get("/pins")
    async def pins(paging: Paged) -> Page[Pin]:
        """The video that outlasts the clip buffer."""
        held = {
            stream: await asyncio.to_thread(segment_index.held_pins)
            for stream, segment_index in footage.segment_indexes().items()
        }
        rows = [
            _pin(stream, by, *span)
            for stream in sorted(held)
            for by, stretches in (("user", held[stream].users), ("alert", held[stream].alerts))
            for span in stretches
        ]
        return paging.of(rows)

    @router.post("/pins", status_code=201)
    async def pin(body: PinRequest) -> Pin:
        """Keep the video that is held of that time."""
        body.stream = named(body.stream)
        segment_index = segment_index_of(body.stream)
        since, until = span_of(body.since, body.until)
        if not (held := segment_index.overlapping(IntervalSet([(since, until)]))):
            raise InputError(f"No video of {body.stream} is held for that time.")
        span = max(since, held[0].start), min(until, held[-1].end)
        size = sum(segment.size for segment in segment_index.overlapping(segment_index.pins.users | [span]))
        if size > (most := PINNED_SHARE * service.resources.settings.stream(body.stream).clips.max_bytes):
            raise InputError(
                f"Pins would hold {size / 1e6:.1f} MB of {body.stream}, and may hold {most / 1e6:.1f} MB. "
                "Remove a pin, or raise clips.max_bytes."
            )
        await _repin(segment_index, lambda pins: replace(pins, users=pins.users | [span]))
        return _pin(body.stream, "user", *span)

    @router.delete("/pins", status_code=204)
    async def unpin(stream: str, since: str, until: str) -> None:
        """The video of that time expires like any other, whoever pinned it."""
        span = span_of(to_moment("since", since), to_moment("until", until))
        await _repin(segment_index_of(stream), lambda pins: pins - IntervalSet([span]))

    def span_of(since: Moment | None, until: Moment | None) -> TimeRange:
        if not (isinstance(since, datetime) and isinstance(until, datetime)):
            raise InputError("Give since and until as dates and times, such as 2026-03-01T08:00:00Z.")
        return requested_range(service.resources.settings, since, until, [])

    def named(text: str) -> str:
        return service.resources.settings.find_stream(text, footage.segment_indexes()) or text

    def segment_index_of(stream: str) -> SegmentIndex:
        if segment_index := footage.segment_indexes().get(named(stream)):
            return segment_index
        raise NotFound(f"No live stream named {stream[:80]!r} has video. A replayed file needs no pin.")

    return router


async def _repin(segment_index: SegmentIndex, change: Callable[[Pins], Pins]) -> None:
    try:
        await asyncio.to_thread(segment_index.repin, change)
    except OSError as error:
        raise FrameloreError(f"The pins can't be written, so this holds only for now: {error.strerror}.") from None


def _pin(stream: str, by: str, start: float, end: float) -> Pin:
    times = {"start": datetime.fromtimestamp(start, UTC), "end": datetime.fromtimestamp(end, UTC)}
    return Pin.model_validate({"stream": stream, "by": by, **times})
