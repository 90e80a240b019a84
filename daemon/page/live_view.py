"""What a stream shows at one instant: the picture, its boxes, and each stage's lag."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

import av
from av.container import InputContainer
from cachetools import TTLCache
from fastapi import APIRouter, Request
from pydantic import BaseModel

from framelore.config.streams import StreamSettings
from framelore.daemon.http.roles import ROLE
from framelore.daemon.http.routes.memory import to_moment
from framelore.daemon.service import Service
from framelore.daemon.streams.stream import LiveStream
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.frames import read_frames
from framelore.ingest.buffer.segment_reader import Piece, Segment, is_past, shown_at
from framelore.ingest.codec.container import choose_tracks
from framelore.ingest.codec.decoder import Decoder
from framelore.ingest.codec.probe import probe
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect
from framelore.ingest.tracking.draft import REVISE_SECONDS
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrame
from framelore.memory.types.window import Window
from framelore.query.tools.browse.snapshot import Thing, last_key_frame, things_at

TRACKING_DELAY_SECONDS = REVISE_SECONDS["active"]
"""The live picture is held back until the positions of moving objects are stored, so that boxes fit it."""
MAX_DELAY_SECONDS = 5.0
"""Where tracking is further behind than this, the picture goes on without it."""

MAX_DECODERS, DECODER_TTL_SECONDS = 16, 30
"""A stream keeps its decoder for this long after it was last viewed."""


def live_position(footage: Footage, stream: str, seen_to: float | None) -> tuple[Segment, float] | None:
    """The time to show, given how far the senses have got, and the segment that holds its picture."""
    if not (newest := footage.segment_index(stream).between(inf, inf)):
        return None
    end = newest[-1].end
    time = min(end, max((seen_to or end) - TRACKING_DELAY_SECONDS, end - MAX_DELAY_SECONDS))
    if not footage.shows(stream, time):
        time = end
    held = footage.segments(stream, time, time)
    return (held[-1], time) if held and held[-1].has_picture else None


class LiveDecoder:
    """Keeps its decoder between requests, so no packet is decoded twice, however many viewers there are."""

    def __init__(self) -> None:
        self._gop: tuple[float, float | None] | None = None
        """The segment's start, and the timestamp of the key frame from which the decoder began."""
        self._fed = 0
        self._time = 0.0
        self._shown: tuple[float, av.VideoFrame] | None = None

    def frame_at(self, segment: Segment, time: float, settings: StreamSettings) -> Frame | None:
        """The latest picture that the packets up to that time give. It never goes back. It blocks."""
        if time > self._time:
            self._time = time
            # The segment may be only just begun, half written or pruned. The last picture then stands.
            with suppress(av.FFmpegError, OSError), segment.open() as container:
                self._feed(segment, container, time)
        if self._shown is None:
            return None
        shown, frame = self._shown
        # The settings may have changed since the last request.
        transform = FrameTransform(self._aspect, settings.max_side, settings.masks, settings.rotate)
        return Frame(shown, transform.show(frame))

    def _feed(self, segment: Segment, container: InputContainer, time: float) -> None:
        if (video := choose_tracks(container).video) is None:
            return
        offset = segment.offset(container)
        for number, packet in enumerate(segment.packets(container, video, time)):
            if number == 0 and (gop := (segment.start, shown_at(packet))) != self._gop:
                self._gop, self._fed = gop, 0
                self._decoder, self._aspect = Decoder[av.VideoFrame](video, offset), pixel_aspect(video)
            if number and is_past(packet, time - offset):
                return
            if number >= self._fed:
                self._fed += 1
                self._shown = next(reversed(self._decoder.decode(packet)), self._shown)


class View(BaseModel):
    time: datetime | None
    picture: str | None
    """A JPEG as a data URL, so that it and its boxes come together."""
    things: list[Thing]
    lag: dict[str, float]
    """Seconds by stage, for a live stream."""
    seconds: float | None = None
    """The length of an upload that has not been watched yet."""


def unwatched_view(folder: UploadFolder, name: str, at: float, settings: StreamSettings) -> View | None:
    """Straight from an upload's file, so that masks can be drawn before its replay. It blocks."""
    if name not in folder.sizes():
        return None
    file, frames = probe(folder.path(name)), {}
    with suppress(av.FFmpegError, OSError):
        frames = read_frames(
            Piece(file.path, 0, file.duration, frame_rate=file.frame_rate), [min(at, file.duration)], settings
        )
    picture = next((_data_url(to_jpeg(frame.image)) for frame in frames.values()), None)
    return View(time=None, picture=picture, things=[], lag={}, seconds=file.duration)


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def view_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/streams")
    resources, store, footage = service.resources, service.resources.store, service.resources.footage
    decoders: TTLCache[str, LiveDecoder] = TTLCache(MAX_DECODERS, DECODER_TTL_SECONDS)
    # One thread: a decoder takes no two callers, and viewers must not take the models' cores.
    thread = ThreadPoolExecutor(1, "views")

    def decode(name: str, segment: Segment, time: float) -> Frame | None:
        decoders[name] = decoder = decoders.get(name) or LiveDecoder()
        return decoder.frame_at(segment, time, resources.settings.stream(name))

    async def live_frame(stream: LiveStream) -> Frame | None:
        if not (position := live_position(footage, stream.name, stream.now())):
            return None
        segment, time = position
        frame = await asyncio.get_running_loop().run_in_executor(thread, decode, stream.name, segment, time)
        return frame or await footage.frame(stream.name, time)

    async def last_frame(name: str, at: float) -> Frame | None:
        if frame := await footage.frame(name, at):
            return frame
        index = footage.segment_indexes().get(name)
        segments = index.between(at, at) if index else []
        frame = await footage.frame(name, min(at, segments[-1].end)) if segments else None
        # Pinned video outlives the video after it.
        key_frames = await store.latest(KeyFrame, Window((name,), until=at), 1)
        return frame if frame and all(one.start <= frame.time + 1 for one in key_frames) else None

    @router.get("/{name}/view")
    async def view(request: Request, name: str, at: str | None = None) -> View:
        """`at` is RFC 3339, or seconds into a recording. Without it, the view is the latest."""
        moment = to_moment("at", at)
        # An upload that is not yet watched may lack its masks.
        if request.scope[ROLE] == "admin" and name not in service.live and name not in await store.extents():
            about = UploadFolder(resources.settings), name, moment if isinstance(moment, float) else 0
            if found := await asyncio.to_thread(unwatched_view, *about, resources.settings.stream(name)):
                return found
        window = await service.answerer.window([name], None, None, moment)
        [name] = window.streams
        stream = service.live.get(name)
        running = stream if stream and stream.state == "live" else None
        lag = {stage: round(seconds, 1) for stage, seconds in running.lags().items()} if running else {}
        frame = await (live_frame(running) if running and not at else last_frame(name, window.at))
        if frame:
            time, jpeg = frame.time, await asyncio.to_thread(to_jpeg, frame.image)
        elif key_frame := await last_key_frame(store, name, window.at):
            time, jpeg = key_frame
        else:
            return View(time=None, picture=None, things=[], lag=lag)
        # A key frame stays turned as it was stored, like its boxes.
        rotate = resources.settings.stream(name).rotate if frame else None
        things = await things_at(store, name, time, running is not None, rotate)
        return View(time=datetime.fromtimestamp(time, UTC), picture=_data_url(jpeg), things=things, lag=lag)

    return router
