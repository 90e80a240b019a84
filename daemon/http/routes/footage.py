"""The frames and clips that evidence links to."""

import asyncio
import re
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, HTTPException, Query, Response

from framelore.daemon.http.openapi import content_of
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture
from framelore.query.types.context import Resources
from framelore.query.types.messages import Evidence

UtcSeconds = Annotated[float, Query(allow_inf_nan=False, description="UTC seconds since 1970")]
MOMENT = re.compile(r"moment\.([\w-]+)\.(-?\d{1,15})", re.ASCII)


def clip_of(link: str) -> tuple[str, float, float]:
    """The stream, the start and the end in a link of ours."""
    fields = dict(parse_qsl(urlsplit(link).query))
    return fields["stream"], float(fields["start"]), float(fields["end"])


async def drop_dead_links(evidence: Sequence[Evidence], resources: Resources) -> None:
    """For evidence that was stored. Its video and its pictures may have expired since."""
    for item in evidence:
        if item.clip and not resources.footage.holds(*clip_of(item.clip)):
            item.clip = None
        picture = (item.frame or "").rpartition("/")[2]
        if moment := MOMENT.fullmatch(picture):
            item.frame = item.frame if resources.footage.shows(moment[1], int(moment[2]) / 1000) else None
        elif picture and not await resources.store.get(Picture, [picture]):
            item.frame = None


async def find_picture(resources: Resources, picture: str) -> bytes | None:
    """The JPEG of a stored picture, or of a moment in the clip buffer."""
    if moment := MOMENT.fullmatch(picture):
        found = await resources.footage.frame(moment[1], int(moment[2]) / 1000)
        return await asyncio.to_thread(to_jpeg, found.image) if found else None
    return next((stored.jpeg for stored in await resources.store.get(Picture, [picture])), None)


def footage_routes(resources: Resources) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/frames/{picture}", response_class=Response, responses={200: content_of("image/jpeg")})
    async def frame(picture: str) -> Response:
        if jpeg := await find_picture(resources, picture):
            return Response(jpeg, media_type="image/jpeg")
        raise HTTPException(404, "There is no such frame, or none any more.")

    @router.get("/clips", response_class=Response, responses={200: content_of("video/mp4")})
    async def clip(stream: str, start: UtcSeconds, end: UtcSeconds) -> Response:
        if video := await resources.footage.clip(stream, start, end):
            return Response(video, media_type="video/mp4")
        raise HTTPException(404, "There is no footage of that time, or none any more.")

    return router
