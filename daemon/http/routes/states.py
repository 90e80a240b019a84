"""Routes that teach the states of a zone."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from framelore.config.errors import InputError
from framelore.config.names import ByName
from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.service import Service
from framelore.memory.states.examples import MAX_EXAMPLES
from framelore.memory.types.window import Extent
from framelore.query.tools.browse.zones import TaughtZone, read_zones
from framelore.query.types.messages import Moment

FILL_WAIT_SECONDS = 20.0
"""How long a daemon's reply waits for the past to be filled in. A command that has no daemon waits to the end."""
LAST_FRAME_SECONDS = 1.0
"""A recording's end lies up to this far after its last frame."""


class Lesson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stream: str
    zone: str
    state: str
    at: Annotated[list[Moment], Field(max_length=MAX_EXAMPLES)] | None = None
    """None, or none, is now."""


def state_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    resources, store = service.resources, service.resources.store
    teacher = service.teacher

    async def describe(stream: str, extent: Extent) -> list[TaughtZone]:
        return await read_zones(resources, teacher, stream, extent, service.clock())

    async def filled(stream: str, zone: str) -> None:
        await teacher.filled(stream, zone, FILL_WAIT_SECONDS if service.questions.deadline else None)

    def spelt(stream: str, zone: str) -> str:
        return ByName(resources.settings.stream(stream).zones).spelt(zone) or zone

    def to_time(moment: float | datetime, extent: Extent) -> float:
        """Unlike a question's, a time past the end is not moved back: it would teach the wrong picture."""
        if isinstance(moment, datetime):
            return resources.settings.timestamp(moment)
        if extent.live:
            raise InputError("at: a number counts seconds into a recording. For a live stream, give a date and time.")
        if moment > extent.end - extent.start + LAST_FRAME_SECONDS:
            raise InputError(f"at: the recording ends at {extent.end - extent.start:.1f} s.")
        return min(extent.start + moment, extent.end)

    @router.get("/states")
    async def states(paging: Paged, stream: Annotated[list[str] | None, Query()] = None) -> Page[TaughtZone]:
        names = (await service.answerer.window(stream, None, None, None)).streams
        extents = await store.extents()
        return paging.of([zone for name in names if name in extents for zone in await describe(name, extents[name])])

    @router.post("/states")
    async def teach(lesson: Lesson) -> TaughtZone:
        window = await service.answerer.window([lesson.stream], None, None, None)
        [stream], now = window.streams, window.at
        if (stream, "sight") not in await store.spans():
            raise InputError("stream: no picture of it has been looked at yet, so there is nothing to teach by.")
        extent = (await store.extents())[stream]
        name = spelt(stream, lesson.zone)
        await teacher.teach(stream, name, lesson.state, [to_time(at, extent) for at in lesson.at or ()] or [now])
        service.watches.meanings.reconsider()
        await filled(stream, name)
        for zone in await describe(stream, extent):
            if zone.zone == name:
                return zone
        raise InputError(f"The examples of {lesson.zone} were withdrawn meanwhile.")

    @router.delete("/states/{stream}/{zone}", status_code=204)
    async def withdraw(stream: str, zone: str, state: str | None = None, example: str | None = None) -> None:
        """All of the zone's examples, or those of one state, or the one with this id."""
        await teacher.withdraw(stream, zone, state, example)
        service.watches.meanings.reconsider()
        await filled(stream, zone)

    return router
