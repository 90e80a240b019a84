"""Probes a media file without decoding it: its duration, tracks, creation time and fingerprint."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import av
from av.container import InputContainer

from framelore.config.errors import InputError
from framelore.ingest.codec.chained_tracks import ChainLink, ogg_links, open_link
from framelore.ingest.codec.container import (
    Tracks,
    choose_tracks,
    cut_from,
    demux,
    format_has,
    open_file,
    open_input,
    origin_of,
    programme_span,
    seconds,
)
from framelore.ingest.types.limits import MAX_FPS, BeyondLimit, FrameRateLimit
from framelore.ingest.types.media import Sense

FINGERPRINT_BLOCKS = 64
FINGERPRINT_BLOCK_BYTES = 256 * 1024
"""A file of up to 16 MiB is hashed whole, a larger one in even samples: more would make opening an archive slow."""
GUESSED_LENGTH = frozenset({"mp3", "aac", "ac3", "eac3", "mpegvideo"})
"""Formats whose length FFmpeg may only estimate from the bit rate."""
NOT_RECORDINGS = ("tty", "bin", "image2", "_pipe")
"""Ends of the names of the formats by which FFmpeg shows text and still pictures as video."""
SELF_CONTAINED = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,dhav,ivf,nut,rm,wtv,h264,hevc,m4v,mpegvideo,obu,mjpeg,mpjpeg,"
    "mp3,aac,ac3,eac3,dts,flac,wav,w64,aiff,caf,amr,au,ape,wv"
)
"""The formats that are trusted in a file whose suffix says nothing. A playlist would play its files a second time."""
JPEG_SERIES = ("jpeg_pipe", "mjpeg", "mpjpeg")
USUAL_RATE = 25.0
"""Frames a second, assumed of a bare stream that states none."""
LONGEST_PAGE = 10.0
"""Seconds of sound in one page of Ogg."""
START_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date", "modification_date")
"""Best first. An iPhone's own tag keeps the time of filming when the file is trimmed or exported. MXF has the last."""


@dataclass(frozen=True)
class MediaFile:
    path: Path
    duration: float
    senses: frozenset[Sense]
    modified: float
    fingerprint: str
    created: datetime | None = None
    """As its metadata says, perhaps without a zone."""
    frame_rate: float | None = None
    """What is assumed of a bare stream that states none."""
    links: tuple[ChainLink, ...] = ()
    """Of chained Ogg."""

    def open(self) -> InputContainer:
        return open_recording(self.path, self.frame_rate)


def open_recording(path: Path, frame_rate: float | None) -> InputContainer:
    """`frame_rate` is only for a bare stream that states none."""
    container = open_file(path)
    if frame_rate is None:
        return container
    with container:
        # Of FFmpeg's readers of JPEG after JPEG, that for multipart takes no rate.
        format_ = "mjpeg" if container.format.name in JPEG_SERIES else container.format.name
    return open_input(f"file:{path}", format_, {"framerate": str(frame_rate)})


def is_recording(path: Path) -> bool:
    """By its content."""
    with suppress(av.FFmpegError, BeyondLimit, OSError):
        if path.is_file():
            with open_file(path, format_whitelist=SELF_CONTAINED, codec_whitelist="none") as container:
                return bool(container.streams.video or container.streams.audio)
    return False


def probe(path: Path, frame_rate: float | None = None) -> MediaFile:
    """`frame_rate` counts only where the file states none."""
    try:
        modified = path.stat().st_mtime
        if not path.is_file():
            raise InputError(f"{path}: not a file.")
        fingerprint = _fingerprint(path)
    except OSError as error:
        # A URL may hold a password. As a path it has lost one of its two slashes.
        if re.search(r"\w:/|:.*@", str(path)):
            raise InputError("A URL was given in place of a file. To watch a camera, use `framelore serve`.") from None
        raise InputError(f"{path}: {error.strerror}.") from None
    try:
        _check_limits(path)
        with open_file(path) as container:
            senses, fingerprint = choose_tracks(container).senses, cut_from(container) or fingerprint
            if not senses or not _moves(container):
                raise InputError(f"{path}: not a media file: it holds no video or sound.")
            created = _created(container)
            frame_rate = None if _states_rate(container) else frame_rate or USUAL_RATE
        with open_recording(path, frame_rate) as container:
            links = tuple(_timed(path, ogg_links(path))) if container.format.name == "ogg" else ()
            duration = links[-1].end if links else _duration(container)
    except BeyondLimit as limit:
        raise InputError(f"{path}: {limit}") from None
    except av.FFmpegError:
        raise InputError(f"{path}: not a media file, or cut off before its index.") from None
    if duration <= 0:
        raise InputError(f"{path}: the recording is empty.")
    return MediaFile(path.resolve(), duration, senses, modified, fingerprint, created, frame_rate, links)


def check_sound_track(file: MediaFile, number: int) -> None:
    try:
        with file.open() as container:
            choose_tracks(container, sound_track=number)
    except (BeyondLimit, av.FFmpegError) as error:
        raise InputError(f"{file.path}: {getattr(error, 'strerror', error)}") from None


def _timed(path: Path, links: list[ChainLink]) -> Iterator[ChainLink]:
    end = 0.0
    for link in links:
        reached = leap = 0.0
        # Playing it reports a link that can't be opened.
        with suppress(av.FFmpegError), open_link(path, link, "ogg") as container:
            for packet, until in packet_ends(container):
                if reached < LONGEST_PAGE < until - reached:
                    leap = until - (seconds(packet.duration, packet) or 0) - reached
                reached = max(reached, until)
        yield replace(link, start=end, end=(end := end + reached - leap), leap=leap)


def _moves(container: InputContainer) -> bool:
    if container.format.name == "jpeg_pipe":
        return len(list(itertools.islice(demux(container), 2))) == 2
    return not container.format.name.endswith(NOT_RECORDINGS)


def _states_rate(container: InputContainer) -> bool:
    is_bare = container.format.name in JPEG_SERIES or format_has(container, av.format.Flags.no_timestamps)
    return not is_bare or all(video.codec_context.framerate for video in container.streams.video)


def _check_limits(path: Path) -> None:
    # A decoder that refuses a picture's size may forget that size, so none is let near it.
    with open_file(path, codec_whitelist="none") as container:
        if video := choose_tracks(container).video:
            rate, origin = FrameRateLimit(), origin_of(container)
            for packet in itertools.islice(demux(container, Tracks(video, None)), 2 * MAX_FPS):
                rate.count(stamp := seconds(packet.dts if packet.pts is None else packet.pts, packet))
                if stamp is not None and stamp - origin > 1:
                    break


def _fingerprint(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    stride = max(FINGERPRINT_BLOCK_BYTES, size // FINGERPRINT_BLOCKS)
    with path.open("rb") as file:
        for position in range(0, size, stride):
            file.seek(position)
            digest.update(file.read(FINGERPRINT_BLOCK_BYTES))
    return digest.hexdigest()[:32]


def packet_ends(container: InputContainer) -> Iterator[tuple[av.Packet, float]]:
    """Each packet that can be read, and when it ends, in seconds from the file's start."""
    origin = origin_of(container)
    ends: dict[int, float] = {}
    positions: dict[int, int] = {}
    # The caller sees from the last end that the file stopped short.
    for packet in demux(container):
        if packet.pos is not None and container.format.name == "mpegts":
            # The last packet of a PID that a track has left comes only at the file's end.
            if packet.pos < positions.get(packet.stream_index, 0):
                continue
            positions[packet.stream_index] = packet.pos
        stamp = seconds(packet.dts if packet.pts is None else packet.pts, packet)
        start = ends.get(packet.stream_index, 0) if stamp is None else stamp - origin
        ends[packet.stream_index] = start + _length(packet, is_stamped=stamp is not None)
        yield packet, ends[packet.stream_index]


def _length(packet: av.Packet, is_stamped: bool) -> float:
    stated, stream = seconds(packet.duration, packet) or 0, packet.stream
    # Past the part that it probed, FFmpeg gives each frame of a bare stream with no rate a single tick.
    if not is_stamped and stated < 1 / MAX_FPS and isinstance(stream, av.VideoStream):
        return 1 / float(stream.guessed_rate or USUAL_RATE)
    return stated


def _duration(container: InputContainer) -> float:
    if not container.duration or container.format.name in GUESSED_LENGTH:
        return max((end for _, end in packet_ends(container)), default=0)
    if span := programme_span(container):
        return span[1] - span[0]
    stated = container.duration / av.time_base
    # Matroska states when it ends, not how long it lasts.
    return stated - max(origin_of(container), 0) if "matroska" in container.format.name else stated


def _created(container: InputContainer) -> datetime | None:
    # Ogg keeps its tags with its track.
    own = container.streams[0].metadata if container.format.name == "ogg" else container.metadata
    tags = {tag.lower(): text for tag, text in own.items()}
    # Broadcast WAV has the day in one tag, and the time of day in another.
    texts = [*(tags.get(tag, "") for tag in START_TAGS), f"{tags.get('date')}T{tags.get('creation_time')}"]
    return next(filter(None, map(_creation_time, texts)), None)


def _creation_time(text: str) -> datetime | None:
    if len(text) <= len("YYYY-MM-DD"):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # A recorder with no clock writes its format's epoch: 1904 or 1970.
    return moment if 1970 < moment.year < 9000 else None
