"""The frames and clips that evidence links to."""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from framelore.daemon.openapi import content_of
from framelore.ingest.images import to_jpeg
from framelore.ingest.observations import Picture
from framelore.query.inquiry import Resources

Seconds = Annotated[float, Query(allow_inf_nan=False, description="UTC seconds since 1970")]


async def find_picture(resources: Resources, picture: str) -> bytes | None:
    """The JPEG of a stored picture, or of a moment in the clip buffer."""
    if moment := re.fullmatch(r"moment\.([\w-]+)\.(-?\d{1,15})", picture, re.ASCII):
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
    async def clip(stream: str, start: Seconds, end: Seconds) -> Response:
        if video := await resources.footage.clip(stream, start, end):
            return Response(video, media_type="video/mp4")
        raise HTTPException(404, "There is no footage of that time, or none any more.")

    return router
