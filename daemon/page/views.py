"""What a stream shows at one instant: the picture, who is where in it, and how far the senses are behind."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from cachetools import TTLCache
from fastapi import APIRouter
from pydantic import BaseModel

from framelore.daemon.live import LiveStream
from framelore.daemon.memory_routes import to_moment
from framelore.daemon.page.follower import Follower, live_place
from framelore.daemon.service import Service
from framelore.ingest.images import to_jpeg
from framelore.ingest.media import Frame
from framelore.ingest.observations import KeyFrame, Picture, Sighting
from framelore.ingest.pieces import Segment
from framelore.ingest.sightings import REVISE_SECONDS
from framelore.memory.cast import appearances
from framelore.memory.window import Window
from framelore.models.skills import Box

HELD_SECONDS = REVISE_SECONDS["fixture"] + 1
"""How long a thing that was still in view keeps its last box."""
GLIDE_SECONDS = 1.0
"""A box moves evenly to a path's next point over at most this long. Before that, the thing stood still."""
MAX_FOLLOWED, FOLLOWED_SECONDS = 16, 30
"""Each stream that was looked at so lately keeps a decoder."""


class Thing(BaseModel):
    label: str
    name: str | None
    entity: str | None
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, as fractions of the picture."""


class View(BaseModel):
    time: datetime | None
    picture: str | None
    """A JPEG as a data URL, so that it and its boxes come together."""
    things: list[Thing]
    lag: dict[str, float]
    """Seconds by stage, for a live stream."""


def view_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/streams")
    resources, store, footage = service.resources, service.resources.store, service.resources.footage
    followers: TTLCache[str, Follower] = TTLCache(MAX_FOLLOWED, FOLLOWED_SECONDS)
    # One thread: a decoder takes no two callers, and viewers must not take the models' cores.
    thread = ThreadPoolExecutor(1, "views")

    def follow(name: str, segment: Segment, time: float) -> Frame | None:
        followers[name] = follower = followers.get(name) or Follower()
        return follower.look(segment, time, resources.settings.stream(name))

    async def live_frame(stream: LiveStream) -> Frame | None:
        if not (place := live_place(footage, stream.name, stream.now())):
            return None
        segment, time = place
        frame = await asyncio.get_running_loop().run_in_executor(thread, follow, stream.name, segment, time)
        return frame or await footage.frame(stream.name, time)

    async def last_frame(name: str, at: float) -> Frame | None:
        if frame := await footage.frame(name, at):
            return frame
        segments = footage.shelf(name).between(at, at) if name in service.live else []
        return await footage.frame(name, min(at, segments[-1].end)) if segments else None

    async def kept_picture(name: str, at: float) -> tuple[float, bytes | None]:
        """Key frames outlive the footage."""
        for key_frame in await store.latest(KeyFrame, Window((name,), until=at), 1):
            for picture in await store.get(Picture, [key_frame.picture]):
                return key_frame.start, picture.jpeg
        return at, None

    @router.get("/{name}/view")
    async def view(name: str, at: str | None = None) -> View:
        """`at` is RFC 3339, or seconds into a recording. Without it, the view is the latest."""
        window = await service.answerer.window([name], None, None, to_moment("at", at))
        stream = service.live.get(name)
        flowing = stream if stream and stream.state == "live" else None
        lag = {stage: round(seconds, 1) for stage, seconds in flowing.lags().items()} if flowing else {}
        frame = await (live_frame(flowing) if flowing and not at else last_frame(name, window.at))
        if frame:
            time, jpeg = frame.time, await asyncio.to_thread(to_jpeg, frame.image)
        elif (kept := await kept_picture(name, window.at))[1]:
            time, jpeg = kept[0], kept[1]
        else:
            return View(time=None, picture=None, things=[], lag=lag)
        things = []
        for one in await appearances(store, Window((name,), time - HELD_SECONDS, time)):
            sighting, entity = one.sighting, one.entity
            if sighting.path and (sighting.end >= time or (flowing and sighting.present)):
                called, identity = (entity.taught_name or entity.name, entity.id) if entity else (None, None)
                things.append(Thing(label=sighting.label, name=called, entity=identity, box=box_at(sighting, time)))
        picture = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        return View(time=datetime.fromtimestamp(time, UTC), picture=picture, things=things, lag=lag)

    return router


def box_at(sighting: Sighting, time: float) -> Box:
    before = next((point for point in reversed(sighting.path) if point.time <= time), sighting.path[0])
    after = next((point for point in sighting.path if point.time > before.time), None)
    if after is None:
        return before.box
    leaves = max(before.time, after.time - GLIDE_SECONDS)
    share = max(0.0, (time - leaves) / (after.time - leaves))
    return Box(*(here + share * (there - here) for here, there in zip(before.box, after.box, strict=True)))
