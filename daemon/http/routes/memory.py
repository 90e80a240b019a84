"""Routes that read the memory."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from math import inf
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError

from framelore.config.errors import InputError
from framelore.daemon.core.paging import Cursor, Limit, Page, Paging
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.core.signed_links import public_link, read_or_make_signer
from framelore.daemon.http.openapi import body_of, content_of
from framelore.daemon.http.rows import EntityItem, SearchItem, TimelineItem
from framelore.daemon.service import Service
from framelore.ingest.types.images import from_jpeg
from framelore.memory.export import export
from framelore.memory.types.window import Window
from framelore.query.tools.browse.crossings import CrossingCount, count_crossings
from framelore.query.tools.browse.listings import Listing, Listings, Row, TimelineKind
from framelore.query.types.messages import MAX_QUESTION_CHARACTERS, Moment

EXPORT_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt", "jsonl": "application/jsonl"}
WholeLinks = Annotated[bool, Query(description="Give `frame` and `clip` as whole URLs that open without the token")]


def memory_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    resources, store = service.resources, service.resources.store

    async def asked_window(
        stream: Annotated[list[str] | None, Query()] = None,
        since: Annotated[str | None, Query(description="RFC 3339, or seconds into a recording")] = None,
        until: str | None = None,
    ) -> Window:
        return await service.answerer.window(stream, to_moment("since", since), to_moment("until", until), None)

    async def paging(cursor: Cursor = 0, limit: Limit = 100) -> Listings:
        return Listings(resources, cursor, limit)

    async def with_whole_links(found: Listing[Row], request: Request) -> Listing[Row]:
        settings = resources.settings
        token = settings.token and settings.token.get_secret_value()
        signer = await asyncio.to_thread(read_or_make_signer, settings.data, token) if token else None
        public = partial(
            public_link, signer=signer, alerts=settings.alerts, now=time.time(), home=str(request.base_url)
        )
        return found._replace(items=[row | {key: public(row[key]) for key in ("frame", "clip")} for row in found.items])

    Within = Annotated[Window, Depends(asked_window)]
    Paged = Annotated[Listings, Depends(paging)]

    @router.get("/timeline", response_model=Page[TimelineItem], response_model_exclude_unset=True)
    async def timeline(window: Within, page: Paged, kind: Annotated[list[TimelineKind] | None, Query()] = None) -> Page:
        return _page(await page.timeline(window, kind or ["episode", "gap"]))

    @router.get("/crossings")
    async def crossings(window: Within, page: Annotated[Paging, Depends()]) -> Page[CrossingCount]:
        """The counts. The timeline lists each crossing."""
        return page.of(await count_crossings(store, resources.settings, window))

    @router.get("/entities", response_model=Page[EntityItem])
    async def entities(window: Within, page: Paged, mentioned: bool = False) -> Page:
        return _page(await page.entities(window, mentioned))

    @router.get("/search", response_model=Page[SearchItem])
    async def search(
        request: Request,
        q: Annotated[str, Query(min_length=1, max_length=MAX_QUESTION_CHARACTERS)],
        window: Within,
        page: Paged,
        exact: bool = False,
        whole_links: WholeLinks = False,
    ) -> Page:
        service.questions.check_rate(caller_of(request.scope))
        found = await page.search(q, window, exact)
        return _page(await with_whole_links(found, request) if whole_links else found)

    @router.post("/search", response_model=Page[SearchItem], openapi_extra=body_of("image/jpeg"))
    async def search_by_picture(request: Request, window: Within, page: Paged, whole_links: WholeLinks = False) -> Page:
        """The body is an example picture."""
        service.questions.check_rate(caller_of(request.scope))
        example = await asyncio.to_thread(from_jpeg, await request.body())
        found = await page.search_by_picture(example, window)
        return _page(await with_whole_links(found, request) if whole_links else found)

    @router.get("/export", response_class=Response, responses={200: content_of(*EXPORT_TYPES.values())})
    async def export_memory(
        request: Request, window: Within, format: Literal["srt", "vtt", "jsonl"] = "jsonl"
    ) -> Response:
        """As JSONL of all streams, it ends with the modes that held."""
        pieces = export(store, window, format)
        # A refusal must come before the status line does.
        first = await anext(pieces, "")

        async def whole() -> AsyncIterator[str]:
            yield first
            async for piece in pieces:
                yield piece
            if format == "jsonl" and not (given := request.query_params).get("stream"):
                # A window that is left open ends where the streams do, and the modes may not.
                span = window.since if given.get("since") else -inf, window.until if given.get("until") else inf
                yield await asyncio.to_thread(service.modes.exported, *span)

        return StreamingResponse(whole(), media_type=EXPORT_TYPES[format])

    return router


def to_moment(key: str, text: str | None) -> float | datetime | None:
    try:
        return TypeAdapter(Moment).validate_python(text) if text else None
    except ValidationError:
        raise InputError(f"{key}: give a time such as 2026-03-01T08:00:00Z, or seconds into a recording.") from None


def _page(listing: Listing[Row]) -> Page:
    return Page(items=listing.items, next=listing.next)
