"""Routes that list incidents, and mark them as seen."""

import asyncio
from dataclasses import replace
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field, model_validator

from framelore.config.errors import InputError
from framelore.daemon.core.paging import MAX_PAGE, Cursor, Limit, Page
from framelore.daemon.http.routes.memory import to_moment
from framelore.daemon.http.rows import IncidentItem
from framelore.daemon.service import Service
from framelore.memory.incidents.incidents import skim_incidents
from framelore.memory.incidents.marks import mark
from framelore.memory.incidents.movements import Kind
from framelore.query.tools.browse.review import ROUNDING_SECONDS, Filter, by_id, review
from framelore.query.types.messages import Moment, ShortText


class Marking(BaseModel):
    """Give `ids`, or else `until` for all that began by then."""

    model_config = ConfigDict(extra="forbid")

    ids: list[ShortText] | None = Field(None, min_length=1, max_length=MAX_PAGE)
    until: Moment | None = None
    streams: list[ShortText] | None = Field(None, min_length=1, max_length=MAX_PAGE)
    seen: bool = True

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if (self.ids is None) == (self.until is None) or (self.ids and self.streams):
            raise ValueError("give either ids, or until with any streams")
        return self


class Marked(BaseModel):
    changed: int


def incident_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    resources, store = service.resources, service.resources.store

    @router.get("/incidents", response_model=Page[IncidentItem])
    async def incidents(
        stream: Annotated[list[str] | None, Query()] = None,
        since: Annotated[str | None, Query(description="RFC 3339, or seconds into a recording")] = None,
        until: str | None = None,
        kind: Annotated[list[Kind] | None, Query()] = None,
        zone: str | None = None,
        unusual: bool | None = None,
        seen: bool | None = None,
        timezone: Annotated[str | None, Query(description="Whose days they are, such as Europe/Oslo")] = None,
        cursor: Cursor = 0,
        limit: Limit = 50,
    ) -> Page:
        """The newest day first. Within a day the unusual come first, and then the newest."""
        window = await service.answerer.window(stream, to_moment("since", since), to_moment("until", until), None)
        zones = {name for one in window.streams for name in resources.settings.stream(one).zones}
        if zone and zone not in zones:
            raise InputError(f"zone: {zone[:80]!r} is not one of: {', '.join(sorted(zones)) or 'none'}.")
        days_in = await asyncio.to_thread(_time_zone, timezone) if timezone else resources.settings.timezone
        wanted = Filter(kind or (), zone, unusual, seen)
        found = await review(resources, window, wanted, days_in, slice(cursor, cursor + limit))
        return Page(items=found.items, next=found.next)

    @router.post("/incidents/seen")
    async def mark_seen(body: Marking) -> Marked:
        """All or none."""
        if body.ids:
            found = await by_id(store, set(body.ids))
            if missing := set(body.ids) - {one.id for one in found}:
                raise HTTPException(404, f"There is no incident {min(missing)[:80]!r}, or none any more.")
        else:
            window = await service.answerer.window(body.streams, None, body.until, None)
            # A time that was read from a list is rounded.
            found = await skim_incidents(store, replace(window, until=window.until + ROUNDING_SECONDS))
        return Marked(changed=await mark(store, found, body.seen))

    return router


def _time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"timezone: {name[:80]!r} is no time zone. Give one such as Europe/Oslo.") from None
