"""The route of the timeline's histogram."""

from typing import Annotated

from fastapi import APIRouter, Query

from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.http.routes.memory import to_moment
from framelore.daemon.service import Service
from framelore.query.tools.browse.histogram import MAX_DAYS, Part, read_histogram


def histogram_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    store = service.resources.store

    @router.get("/activity")
    async def histogram(
        paging: Paged,
        stream: Annotated[list[str] | None, Query()] = None,
        since: str | None = None,
        until: str | None = None,
        step: Annotated[float, Query(ge=0.001, le=MAX_DAYS * 86400, description="Seconds in each part")] = 1800,
    ) -> Page[Part]:
        """The stretch, and so its last part, ends at the latest with the present, or a recording's end."""
        window = await service.answerer.window(stream, to_moment("since", since), to_moment("until", until), None)
        return paging.of(await read_histogram(store, window, step))

    return router
