"""A media file: what it is, and all that it holds, in time order."""

import asyncio
import hashlib
import heapq
import itertools
import math
import re
from collections.abc import AsyncGenerator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.decoding import Decoder, PictureDecoder
from framelore.ingest.limits import MAX_FPS, BeyondLimit, FrameRateLimit
from framelore.ingest.media import Frame, Media, Sense, Sound
from framelore.ingest.sampling import FrameSampler, SoundCutter
from framelore.ingest.skimming import Skimmer
from framelore.ingest.subtitles import read_cues
from framelore.ingest.tracks import Tracks, choose_tracks, demux, format_has, open_file, origin_of, seconds
from framelore.ingest.viewfinder import pixel_aspect

FINGERPRINT_BLOCKS = 64
FINGERPRINT_BLOCK_BYTES = 256 * 1024
"""A file of up to 16 MiB is hashed whole, a larger one in even samples: more would make opening an archive slow."""
END_SLACK = 1.0
"""Seconds by which a whole file may fall short of its stated length. More lets a cut-off file pass."""
HARMLESS_PACKETS = 2
"""Packets that may fail in a healthy track: a tag at its end reads as one."""
MAX_STEP_BACK = 5.0
"""Seconds. Reordered frames step back less than this; time stamps that start again step back more."""
BATCH = 4
"""Items decoded ahead of the reader. More saves thread switches and costs memory."""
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


async def play_file(file: MediaFile, start: float, settings: StreamSettings) -> AsyncGenerator[Media]:
    """A cut-off or damaged file yields all that it can, and then raises InputError."""
    playback = Playback(file, start, settings)
    media = playback.media()
    loop = asyncio.get_running_loop()
    # One thread does all, closing too: closing a container during another thread's read crashes FFmpeg.
    thread = ThreadPoolExecutor(1, "replay")
    try:
        while batch := await loop.run_in_executor(thread, lambda: list(itertools.islice(media, BATCH))):
            for item in batch:
                yield item
    finally:
        closing = loop.run_in_executor(thread, media.close)
        thread.shutdown(wait=False)
        await closing
    playback.check()


def check_whole(file: MediaFile, reached: float) -> None:
    if reached < file.duration - END_SLACK:
        raise InputError(f"{file.path}: cut off or damaged: it ends at {reached:.1f} s of {file.duration:.1f} s.")


def starts_again(container: InputContainer, time: float, newest: float) -> bool:
    """MPEG-TS files that were joined end to end each have their own clock."""
    return time < newest - MAX_STEP_BACK and format_has(container, av.format.Flags.ts_discont)


class Playback:
    """Reads each track through a container of its own, so order and memory don't depend on the file's interleaving."""

    def __init__(self, file: MediaFile, start: float, settings: StreamSettings) -> None:
        self._file = file
        self._start = start
        self._settings = settings
        self._reached = 0.0
        self._fault = ""

    def media(self) -> Generator[Media]:
        try:
            cues = read_cues(self._file.path, self._file.duration, self._settings)
            placed = (replace(cue, time=self._start + cue.time, end=self._start + cue.end) for cue in cues)
            with open_file(self._file.path) as pictures, open_file(self._file.path) as sounds:
                tracks: list[Iterator[Media]] = [placed, self._frames(pictures), self._sounds(sounds)]
                yield from heapq.merge(*tracks, key=lambda item: item.time)
        except av.FFmpegError as error:
            self._fault = f"{error.strerror}."
        except BeyondLimit as limit:
            self._fault = str(limit)

    def check(self) -> None:
        if self._fault:
            raise InputError(f"{self._file.path}: {self._fault}")
        check_whole(self._file, self._reached)

    def _frames(self, container: InputContainer) -> Iterator[Frame]:
        if video := choose_tracks(container).video:
            sampler = FrameSampler(pixel_aspect(video), self._settings)
            decoder = PictureDecoder(video, self._start - origin_of(container), self._settings.hardware_decoding)
            skimmer, rate = Skimmer(decoder, sampler), FrameRateLimit()
            for packet in self._packets(container, video):
                if packet is not None:
                    rate.count(seconds(packet.dts, packet))
                for time, frame in skimmer.decode(packet):
                    yield from sampler.add(max(time, self._start), frame)
            yield from sampler.finish()
            self._note_damage(decoder, "picture")

    def _sounds(self, container: InputContainer) -> Iterator[Sound]:
        if audio := choose_tracks(container, self._settings.languages).audio:
            cutter = SoundCutter()
            decoder = Decoder[av.AudioFrame](audio, self._start - origin_of(container))
            for packet in self._packets(container, audio):
                for time, frame in decoder.decode(packet):
                    yield from cutter.add(max(time, self._start), frame)
            yield from cutter.finish()
            self._note_damage(decoder, "sound")

    def _packets(self, container: InputContainer, track: Stream) -> Iterator[av.Packet | None]:
        newest = -math.inf
        for packet, end in packet_ends(container):
            # Any track may be the one that gives the file its length.
            self._reached = max(self._reached, end)
            if packet.stream is track:
                if starts_again(container, end, newest):
                    self._fault = (
                        f"its time stamps start again at {newest:.1f} s, and the rest was not read. "
                        "Mend it with: ffmpeg -i FILE -c copy NEW.mkv"
                    )
                    break
                newest = max(newest, end)
                yield packet
        yield None

    def _note_damage(self, decoder: Decoder, track: str) -> None:
        if decoder.damage is not None and decoder.damaged_packets > HARMLESS_PACKETS and not self._fault:
            self._fault = (
                f"damaged: {decoder.damaged_packets} packets of {track} can't be read, the first at "
                f"{decoder.damage - self._start:.1f} s. It ends at {self._reached:.1f} s."
            )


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
