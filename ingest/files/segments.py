"""Plays a past stretch of a live stream's clip buffer: its frames, sampled and masked as live, or its sound."""

import itertools
from collections.abc import AsyncGenerator, Generator, Iterator, Sequence

import av

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.recorder import GAP_SECONDS
from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.codec.container import choose_tracks
from framelore.ingest.codec.decoder import Decoder, PictureDecoder
from framelore.ingest.codec.frame_skipper import FrameSkipper
from framelore.ingest.codec.mixing import Mixer
from framelore.ingest.codec.sampling import FrameSampler
from framelore.ingest.codec.transform import pixel_aspect
from framelore.ingest.files.playback import on_own_thread
from framelore.ingest.types.limits import BeyondLimit
from framelore.ingest.types.media import Frame, Shed, Sound
from framelore.models.skills import SAMPLE_RATE

UNREADABLE = (av.FFmpegError, OSError, InputError, BeyondLimit)
"""Retention may delete a segment at any moment."""


def play_frames(
    segments: Sequence[Segment], start: float, end: float, settings: StreamSettings
) -> AsyncGenerator[Frame | Shed]:
    """What can't be read is given as Shed."""
    return on_own_thread(_frames(segments, start, end, settings))


def play_sound(segments: Sequence[Segment], start: float, end: float) -> AsyncGenerator[Sound]:
    """What can't be read is left out."""
    return on_own_thread(_sounds(segments, start, end))


def _frames(segments: Sequence[Segment], start: float, end: float, settings: StreamSettings) -> Generator[Frame | Shed]:
    sampler: FrameSampler | None = None
    for segment in segments:
        reached: float | None = None
        try:
            with segment.open() as container:
                if video := choose_tracks(container).video:
                    sampler = sampler or FrameSampler(pixel_aspect(video), settings)
                    skipper = FrameSkipper(PictureDecoder(video, segment.offset(container)), sampler)
                    for packet in itertools.chain(segment.packets(container, video, start), [None]):
                        for reached, frame in skipper.decode(packet):
                            if reached > end:
                                yield from sampler.finish()
                                return
                            if reached >= start:
                                yield from sampler.add(reached, frame)
        except UNREADABLE:
            pass
        if reached is None or segment.end - reached > GAP_SECONDS:
            yield from sampler.finish() if sampler else ()
            yield Shed(reached or segment.start, segment.end, "sight", 0)
    yield from sampler.finish() if sampler else ()


def _sounds(segments: Sequence[Segment], start: float, end: float) -> Generator[Sound]:
    heard = start
    for segment in segments:
        try:
            for sound in _sounds_of(segment):
                first, last = (round((time - sound.time) * SAMPLE_RATE) for time in (heard, end))
                if (first := max(first, 0)) < (last := min(last, len(sound.samples))):
                    yield (part := sound.cut(first, last))
                    heard = part.end
        except UNREADABLE:
            continue


def _sounds_of(segment: Segment) -> Iterator[Sound]:
    with segment.open() as container:
        tracks = choose_tracks(container)
        if audio := tracks.audio:
            decoder, mixer = Decoder[av.AudioFrame](audio, segment.offset(container)), Mixer(tracks)
            for packet in itertools.chain(segment.packets(container, audio, -1), [None]):
                for time, frame in decoder.decode(packet):
                    yield from mixer.add(audio.index, time, frame)
            yield from mixer.finish()
