"""All that a media file holds, in time order."""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncGenerator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
from av.container import InputContainer
from av.stream import Stream

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.decoding import Decoder, PictureDecoder
from framelore.ingest.limits import BeyondLimit, FrameRateLimit
from framelore.ingest.media import Frame, Media, Sound
from framelore.ingest.probe import MediaFile, packet_ends
from framelore.ingest.sampling import FrameSampler, SoundCutter
from framelore.ingest.skimming import Skimmer
from framelore.ingest.subtitles import read_cues
from framelore.ingest.tracks import choose_tracks, format_has, open_file, origin_of, seconds
from framelore.ingest.viewfinder import pixel_aspect

END_SLACK = 1.0
"""Seconds by which a whole file may fall short of its stated length. More lets a cut-off file pass."""
HARMLESS_PACKETS = 2
"""Packets that may fail in a healthy track: a tag at its end reads as one."""
MAX_STEP_BACK = 5.0
"""Seconds. Reordered frames step back less than this; time stamps that start again step back more."""
BATCH = 4
"""Items decoded ahead of the reader. More saves thread switches and costs memory."""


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
