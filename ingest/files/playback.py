"""Demuxes and decodes a media file for a replay: its frames, sound and subtitles, in time order."""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar, cast

import av
from av.container import InputContainer
from av.stream import Stream

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.chained_tracks import broadcast_links, open_link
from framelore.ingest.codec.container import choose_tracks, origin_of, seconds
from framelore.ingest.codec.decoder import Decoder, PictureDecoder
from framelore.ingest.codec.frame_skipper import FrameSkipper
from framelore.ingest.codec.mixing import Mixer
from framelore.ingest.codec.probe import MediaFile, packet_ends
from framelore.ingest.codec.sampling import FrameSampler
from framelore.ingest.codec.transform import pixel_aspect
from framelore.ingest.files.subtitles import read_cues
from framelore.ingest.types.limits import BeyondLimit, FrameRateLimit
from framelore.ingest.types.media import Cue, Frame, Media, Sound
from framelore.models.skills import SAMPLE_RATE

T = TypeVar("T")

END_SLACK = 1.0
"""Seconds by which a whole file may fall short of its stated length. More lets a cut-off file pass."""
HARMLESS_PACKETS = 2
"""Packets that may fail in a healthy track: a tag at its end reads as one."""
MAX_STEP_BACK = 5.0
"""Seconds. Reordered frames step back less than this; timestamps that start again step back more."""
PTS_WRAP_SECONDS = 2**33 / 90_000
"""Seconds after which the timestamps of MPEG-TS wrap around."""
BATCH = 4
"""Items decoded ahead of the reader. More saves thread switches and costs memory."""


class Unread(InputError):
    """A file goes on for about `seconds` after the place where reading it stopped."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class FilePart(NamedTuple):
    """A file, or one link of it."""

    open: Callable[[], InputContainer]
    offset: float
    """What turns its timestamps into seconds from the file's start."""
    leap: float = 0


async def play_file(file: MediaFile, start: float, settings: StreamSettings) -> AsyncGenerator[Media]:
    """A cut-off or damaged file yields all that it can, and then raises InputError."""
    playback = Playback(file, start, settings)
    async with aclosing(on_own_thread(playback.media())) as media:
        async for item in media:
            yield item
    playback.check()


async def on_own_thread(media: Generator[T]) -> AsyncGenerator[T]:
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


def check_whole(file: MediaFile, reached: float) -> None:
    if reached < file.duration - END_SLACK:
        raise InputError(f"{file.path}: cut off or damaged: it ends at {reached:.1f} s of {file.duration:.1f} s.")


def starts_again(time: float, newest: float) -> bool:
    """Files that were joined end to end each have their own clock."""
    return time < newest - MAX_STEP_BACK


class Playback:
    """Reads each track through a container of its own, so order and memory don't depend on the file's interleaving."""

    def __init__(self, file: MediaFile, start: float, settings: StreamSettings) -> None:
        self._file = file
        self._start = start
        self._settings = settings
        self._reached = 0.0
        self._newest: dict[str, float] = {}
        self._fault = ""
        self._unread = 0.0

    def media(self) -> Generator[Media]:
        try:
            cues = self._cues()
            placed = (replace(cue, time=self._start + cue.time, end=self._start + cue.end) for cue in cues)
            with closing(self._frames()) as frames, closing(self._sounds()) as sounds:
                tracks: list[Iterator[Media]] = [placed, frames, sounds]
                yield from heapq.merge(*tracks, key=lambda item: item.time)
        except av.FFmpegError as error:
            self._fault = f"{error.strerror}."
        except BeyondLimit as limit:
            self._fault = str(limit)

    def _cues(self) -> list[Cue]:
        try:
            return read_cues(self._file.path, self._file.duration, self._settings)
        except InputError as error:
            if self._settings.subtitles:
                raise
            # A file that only lies beside the recording must not cost its picture and sound.
            self._fault = f"its subtitles were not read. {error}"
            return []

    def check(self) -> None:
        if self._unread:
            raise Unread(f"{self._file.path}: {self._fault}", self._unread)
        if self._fault:
            raise InputError(f"{self._file.path}: {self._fault}")
        check_whole(self._file, self._reached)

    def _parts(self, of_sound: bool) -> Iterator[FilePart]:
        path = self._file.path
        for link in self._file.links:
            if link.end > link.start:
                with open_link(path, link, "ogg") as container:
                    origin = origin_of(container)
                yield FilePart(partial(open_link, path, link, "ogg"), link.start - origin - link.leap, link.leap)
            elif link is not self._file.links[-1]:
                self._fault = self._fault or f"damaged: the part that begins at {link.start:.1f} s can't be read."
        if self._file.links:
            return
        with self._file.open() as container:
            origin, is_broadcast = origin_of(container), container.format.name == "mpegts"
        if not (links := broadcast_links(path) if of_sound and is_broadcast else []):
            yield FilePart(self._file.open, -origin)
        for link in links:
            try:
                with open_link(path, link, "mpegts") as container:
                    wraps = round((origin + self._newest.get("sound", 0) - origin_of(container)) / PTS_WRAP_SECONDS)
            except av.FFmpegError:
                # Tables alone, with no picture or sound before the next change.
                continue
            yield FilePart(partial(open_link, path, link, "mpegts"), wraps * PTS_WRAP_SECONDS - origin)

    def _frames(self) -> Generator[Frame]:
        for part in self._parts(of_sound=False) if "sight" in self._file.senses else ():
            with part.open() as container:
                if video := choose_tracks(container).video:
                    yield from self._see(container, video, part)

    def _see(self, container: InputContainer, video: av.VideoStream, part: FilePart) -> Iterator[Frame]:
        sampler = FrameSampler(pixel_aspect(video), self._settings)
        decoder = PictureDecoder(video, self._start + part.offset, self._settings.hardware_decoding)
        skipper, rate = FrameSkipper(decoder, sampler), FrameRateLimit()
        for packet in itertools.chain(self._packets(container, [video], part, "picture"), [None]):
            if packet is not None:
                rate.count(seconds(packet.dts, packet))
            for time, frame in skipper.decode(packet):
                yield from sampler.add(max(time, self._start), frame)
        yield from sampler.finish()
        self._note_damage(decoder, "picture")

    def _sounds(self) -> Generator[Sound]:
        heard = -math.inf
        for number, part in enumerate(self._parts(of_sound=True)):
            for sound in self._hear(part, is_first=number == 0):
                # Two links may overlap a little.
                if (repeated := round(max(heard - sound.time, 0) * SAMPLE_RATE)) < len(sound.samples):
                    yield sound.cut(repeated, len(sound.samples))
                    heard = sound.end

    def _hear(self, part: FilePart, is_first: bool) -> Iterator[Sound]:
        with ExitStack() as stack:
            container = stack.enter_context(part.open())
            tracks = choose_tracks(container, self._settings.languages, self._settings.sound_track, strict=is_first)
            if not tracks.audio:
                return
            readers = [self._decode(container, [tracks.audio, *tracks.passed_over], part, "sound")]
            for track in tracks.beside:
                own = stack.enter_context(part.open())
                readers.append(self._decode(own, [own.streams[track.index]], part, f"sound {track.index}"))
            mixer = Mixer(tracks)
            for time, index, frame in heapq.merge(*readers, key=lambda decoded: decoded[0]):
                yield from mixer.add(index, max(time, self._start), frame)
            yield from mixer.finish()

    def _decode(
        self, container: InputContainer, tracks: Sequence[Stream], part: FilePart, reader: str
    ) -> Iterator[tuple[float, int, av.AudioFrame]]:
        """Only the first track's damage counts."""
        decoders = {
            one.index: Decoder[av.AudioFrame](cast(av.AudioStream, one), self._start + part.offset) for one in tracks
        }
        packets = ((packet.stream_index, packet) for packet in self._packets(container, tracks, part, reader))
        for index, packet in itertools.chain(packets, ((index, None) for index in decoders)):
            yield from ((time, index, frame) for time, frame in decoders[index].decode(packet))
        self._note_damage(decoders[tracks[0].index], "sound")

    def _packets(
        self, container: InputContainer, tracks: Sequence[Stream], part: FilePart, reader: str
    ) -> Iterator[av.Packet]:
        shift = part.offset + origin_of(container)
        packets = packet_ends(container)
        for packet, end in packets:
            if part.leap and packet.pts is not None and end < part.leap:
                packet.pts += round(part.leap / float(packet.time_base))
                end += part.leap
            # Any track may be the one that gives the file its length.
            self._reached = max(self._reached, end + shift)
            if packet.stream is tracks[0]:
                if starts_again(end + shift, newest := self._newest.get(reader, -math.inf)):
                    self._fault = (
                        f"its time stamps start again at {newest:.1f} s, and the rest was not read. "
                        "Mend it with: ffmpeg -i FILE -c copy NEW.mkv"
                    )
                    last = max((later for _, later in packets), default=end)
                    self._unread = max(self._unread, last - end)
                    return
                self._newest[reader] = max(newest, end + shift)
            if packet.stream in tracks:
                yield packet

    def _note_damage(self, decoder: Decoder, track: str) -> None:
        if decoder.damage is not None and decoder.damaged_packets > HARMLESS_PACKETS and not self._fault:
            self._fault = (
                f"damaged: {decoder.damaged_packets} packets of {track} can't be read, the first at "
                f"{decoder.damage - self._start:.1f} s. It ends at {self._reached:.1f} s."
            )
