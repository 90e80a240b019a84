"""The routes of the entity graph and of one entity's history."""

from typing import Annotated

from fastapi import APIRouter, Query

from framelore.daemon.core.paging import Page, Paged
from framelore.daemon.http.routes.memory import to_moment
from framelore.daemon.service import Service
from framelore.query.tools.browse.entities import Drawing, History, Node, read_candidates, read_graph, read_history


def entity_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/graph")
    async def graph(
        stream: Annotated[list[str] | None, Query()] = None, since: str | None = None, until: str | None = None
    ) -> Drawing:
        window = await service.answerer.window(stream, to_moment("since", since), to_moment("until", until), None)
        return await read_graph(service.resources, window)

    @router.get("/entities/{entity}")
    async def history(entity: str) -> History:
        """By id or name."""
        return await read_history(service.resources, entity)

    @router.get("/entities/{entity}/candidates")
    async def candidates(entity: str, paging: Paged) -> Page[Node]:
        """Those that it can be merged with, the likeliest first."""
        return paging.of(await read_candidates(service.resources, entity))

    return router
