"""The frames and clips that evidence links to, and archives of footage to hand on."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import structlog
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from framelore.config.errors import FrameloreError
from framelore.daemon.archives.archives import Archive
from framelore.daemon.archives.manifest import Labels, Preview
from framelore.daemon.archives.selection import ArchiveRequest
from framelore.daemon.core.links import find_picture
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.http.openapi import body_of, content_of
from framelore.daemon.service import Service
from framelore.ingest.types.images import from_jpeg
from framelore.query.types.references import FrameRef

log = structlog.get_logger()

UtcSeconds = Annotated[float, Query(allow_inf_nan=False, description="UTC seconds since 1970")]
Wanted = Annotated[ArchiveRequest, Query()]
ZIP = "application/zip"
CLIP_START = "X-Clip-Start"


class _Download(StreamingResponse):
    def __init__(self, content: AsyncGenerator[bytes], name: str) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{name}.zip"', "Cache-Control": "no-store"}
        super().__init__(content, headers=headers, media_type=ZIP)
        self._content = content

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The work stops when the caller goes. A reply that is left unfinished ends in a broken connection."""
        async with aclosing(self._content):
            try:
                await super().__call__(scope, receive, send)
            except FrameloreError as error:
                log.error("footage could not be saved", cause=str(error))


def footage_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    resources, archives = service.resources, service.archives

    @router.get("/frames/{picture}", response_class=Response, responses={200: content_of("image/jpeg")})
    async def frame(picture: str) -> Response:
        if jpeg := await find_picture(resources, FrameRef(picture)):
            return Response(jpeg, media_type="image/jpeg")
        raise HTTPException(404, "There is no such frame, or none any more.")

    @router.get("/clips", response_class=Response, responses={200: content_of("video/mp4")})
    async def clip(stream: str, start: UtcSeconds, end: UtcSeconds) -> Response:
        """`X-Clip-Start` has the UTC seconds at which it begins, which is later than `start` after a gap."""
        if not (made := await resources.footage.timed_clip(stream, start, end)):
            raise HTTPException(404, "There is no footage of that time, or none any more.")
        name = Labels(resources.settings, await resources.store.extents()).stem(stream, made.start)
        headers = {CLIP_START: f"{made.start:.3f}", "Content-Disposition": f'inline; filename="{name}.mp4"'}
        return Response(made.content, headers=headers, media_type="video/mp4")

    async def plan(wanted: ArchiveRequest, request: Request) -> Archive:
        service.questions.check_rate(caller_of(request.scope))
        example = await asyncio.to_thread(from_jpeg, await request.body()) if request.method == "POST" else None
        return await archives.plan(wanted, example)

    @router.get("/archive/preview")
    async def preview_archive(wanted: Wanted, request: Request) -> Preview:
        """What `/api/archive` would hold, and miss."""
        return (await plan(wanted, request)).preview

    @router.get("/archive", response_class=Response, responses={200: content_of(ZIP)})
    async def archive(wanted: Wanted, request: Request) -> Response:
        """The clips of a time range or of a search's hits, with a manifest."""
        planned = await plan(wanted, request)
        return _Download(archives.content(planned), planned.preview.name)

    @router.post(
        "/archive", response_class=Response, responses={200: content_of(ZIP)}, openapi_extra=body_of("image/jpeg")
    )
    async def archive_by_picture(wanted: Wanted, request: Request) -> Response:
        """The body is an example picture to search for."""
        return await archive(wanted, request)

    return router
