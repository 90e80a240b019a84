"""The frames and clips that evidence links to."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from framelore.daemon.core.links import find_picture
from framelore.daemon.http.openapi import content_of
from framelore.query.types.context import Resources
from framelore.query.types.references import FrameRef

UtcSeconds = Annotated[float, Query(allow_inf_nan=False, description="UTC seconds since 1970")]


def footage_routes(resources: Resources) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/frames/{picture}", response_class=Response, responses={200: content_of("image/jpeg")})
    async def frame(picture: str) -> Response:
        if jpeg := await find_picture(resources, FrameRef(picture)):
            return Response(jpeg, media_type="image/jpeg")
        raise HTTPException(404, "There is no such frame, or none any more.")

    @router.get("/clips", response_class=Response, responses={200: content_of("video/mp4")})
    async def clip(stream: str, start: UtcSeconds, end: UtcSeconds) -> Response:
        if video := await resources.footage.clip(stream, start, end):
            return Response(video, media_type="video/mp4")
        raise HTTPException(404, "There is no footage of that time, or none any more.")

    return router
