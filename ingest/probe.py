"""What a media file is, found without decoding it."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer

from framelore.config.errors import InputError
from framelore.ingest.limits import MAX_FPS, BeyondLimit, FrameRateLimit
from framelore.ingest.media import Sense
from framelore.ingest.tracks import Tracks, choose_tracks, demux, open_file, origin_of, seconds

FINGERPRINT_BLOCKS = 64
FINGERPRINT_BLOCK_BYTES = 256 * 1024
"""A file of up to 16 MiB is hashed whole, a larger one in even samples: more would make opening an archive slow."""
GUESSED_LENGTH = frozenset({"mp3", "aac", "ac3", "eac3", "mpegvideo"})
"""Formats whose length FFmpeg may only estimate from the bit rate."""
NOT_RECORDINGS = ("tty", "bin", "image2", "_pipe")
"""Ends of the names of the formats by which FFmpeg shows text and still pictures as video."""


@dataclass(frozen=True)
class MediaFile:
    path: Path
    duration: float
    senses: frozenset[Sense]
    created: float
    """The container's creation time, else the file's time less its length."""
    fingerprint: str


def probe(path: Path) -> MediaFile:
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
            senses = choose_tracks(container).senses
            if not senses or container.format.name.endswith(NOT_RECORDINGS):
                raise InputError(f"{path}: not a media file: it holds no video or sound.")
            duration = _duration(container)
            created = _creation_time(container.metadata.get("creation_time", "")) or modified - duration
    except BeyondLimit as limit:
        raise InputError(f"{path}: {limit}") from None
    except av.FFmpegError:
        raise InputError(f"{path}: not a media file, or cut off before its index.") from None
    if duration <= 0:
        raise InputError(f"{path}: the recording is empty.")
    return MediaFile(path.resolve(), duration, senses, created, fingerprint)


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
    # The caller sees from the last end that the file stopped short.
    for packet in demux(container):
        stamp = seconds(packet.dts if packet.pts is None else packet.pts, packet)
        start = ends.get(packet.stream_index, 0) if stamp is None else stamp - origin
        ends[packet.stream_index] = start + (seconds(packet.duration, packet) or 0)
        yield packet, ends[packet.stream_index]


def _duration(container: InputContainer) -> float:
    if not container.duration or container.format.name in GUESSED_LENGTH:
        return max((end for _, end in packet_ends(container)), default=0)
    stated = container.duration / av.time_base
    # Matroska states when it ends, not how long it lasts.
    return stated - max(origin_of(container), 0) if "matroska" in container.format.name else stated


def _creation_time(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # A recorder with no clock writes its format's epoch: 1904 or 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1970 else None
