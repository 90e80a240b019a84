"""MP4 clips for a browser: H.264 and AAC, remuxed where the footage is that already, and else transcoded."""

import heapq
import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer

from framelore.ingest.buffer.clip_parts import (
    ClipPart,
    ClipSource,
    OpenPiece,
    browser_plays_picture,
    browser_plays_sound,
    open_each,
    parts_of,
)
from framelore.ingest.buffer.segment_reader import TIME_ROUNDING
from framelore.ingest.codec.container import seconds
from framelore.ingest.codec.decoder import Decoder, F
from framelore.ingest.codec.encoder import MAX_SIDE, TIME_BASE, PictureEncoder, SoundEncoder, restamp, times_of
from framelore.ingest.codec.mixing import Mixer, as_frames
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect

MAX_SHORTFALL = 0.6
"""Seconds by which a copied picture may end early, since frames are stored out of order. Less transcodes more."""
LEAST_STEP = float(10 * TIME_BASE)
"""Seconds between two packets of a track, which MP4 needs to differ."""
AUDIO_PREROLL = 0.1
"""Seconds of sound decoded before the start, since each packet builds on the one before."""


class TimedClip(NamedTuple):
    start: float
    """Later than was asked for, where that lies in a gap."""
    content: bytes


def make_clip(source: ClipSource) -> TimedClip | None:
    if not (parts := list(parts_of(source))):
        return None
    source = replace(source, start=max(source.start, min(part.piece.start for part in parts)))
    # Faststart moves the index to the front in a second pass, which needs a real file.
    with tempfile.TemporaryDirectory(prefix="framelore-") as folder:
        write_clip(path := Path(folder) / "clip.mp4", source, parts)
        return TimedClip(source.start, path.read_bytes()) if path.exists() else None


def write_clip(
    path: Path,
    source: ClipSource,
    parts: Sequence[ClipPart],
    max_side: int = MAX_SIDE,
    on_packet: Callable[[av.Packet], None] = lambda _: None,
) -> bool:
    """Its zero is the source's start, and it shows nothing after its end. Returns whether the picture is a copy."""
    with ExitStack() as stack:
        output = stack.enter_context(av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "faststart"}))
        clip = _Clip(output, source, max_side, stack)
        pictures, sounds = [part for part in parts if part.picture], [part for part in parts if part.sound]
        is_copy = clip.can_copy(pictures)
        # The merge starts both before it yields, so both tracks are there when the header is written.
        for packet in heapq.merge(
            clip.picture(pictures, is_copy), clip.sound(sounds), key=lambda one: times_of(one)[1]
        ):
            on_packet(packet)
            output.mux(packet)
        return is_copy


class _Clip:
    """Makes the packets of each track, with the clip's own times. Each track opens the pieces for itself."""

    def __init__(self, output: OutputContainer, source: ClipSource, max_side: int, stack: ExitStack) -> None:
        self._stack = stack
        self._output = output
        self._start, self._end = source.start, source.end
        self._settings, self._copies = source.settings, source.copies
        self._max_side = max_side

    def can_copy(self, parts: list[ClipPart]) -> bool:
        if not self._copies or self._settings.masks or self._settings.rotate or not browser_plays_picture(parts):
            return False
        # Where frames are few, a cut between them leaves the clip's end, or all of it, with no picture.
        least = max(0, self._length(parts) - MAX_SHORTFALL)
        last = [part for part in parts if part.piece.end - self._start >= least - TIME_ROUNDING]
        return any(times_of(packet)[0] >= least for packet in self._cut(last, "video"))

    def picture(self, parts: list[ClipPart], is_copy: bool) -> Iterator[av.Packet]:
        return self._copy(self._cut(parts, "video")) if is_copy else self._transcode_picture(parts)

    def sound(self, parts: list[ClipPart]) -> Iterator[av.Packet]:
        return self._copy(self._cut(parts, "audio")) if browser_plays_sound(parts) else self._transcode_sound(parts)

    def _open(self, parts: list[ClipPart]) -> Iterator[OpenPiece]:
        opened = open_each([part.piece for part in parts], self._settings)
        return self._stack.enter_context(closing(opened))

    def _length(self, parts: list[ClipPart]) -> float:
        return min(self._end, max((part.piece.end for part in parts), default=self._end)) - self._start

    def _copy(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        stream = None
        for packet in packets:
            assert packet.stream
            stream = stream or self._output.add_stream_from_template(packet.stream, True, time_base=TIME_BASE)
            packet.stream = stream
            yield packet

    def _cut(self, parts: list[ClipPart], kind: str) -> Iterator[av.Packet]:
        """Packets from before the start get negative times: the edit list has them decoded but not shown."""
        last = -math.inf
        for part in self._open(parts):
            packets = part.piece.packets(part.container, getattr(part.tracks, kind), self._start)
            for packet in itertools.dropwhile(lambda packet: not packet.is_keyframe, packets):
                shown, decoded = seconds(packet.pts, packet), seconds(packet.dts, packet)
                if shown is None or decoded is None:
                    continue
                if shown + part.offset > self._end + TIME_ROUNDING:
                    return
                shift = part.offset - self._start
                # Where one of a camera's two streams takes over from the other, both hold the same sound.
                if kind == "audio" and decoded + shift <= last:
                    continue
                # Decoding times can overlap where two connections meet.
                last = max(decoded + shift, last + LEAST_STEP)
                # A start that was rounded up must not hide the frame that it means.
                shown = 0 if -TIME_ROUNDING <= shown + shift < 0 else shown + shift
                yield restamp(packet, max(shown, last), last)

    def _transcode_picture(self, parts: list[ClipPart]) -> Iterator[av.Packet]:
        encoder = PictureEncoder(self._output)
        packets = (
            packet
            for time, frame, transform in self._from_the_start(self._frames(parts))
            for packet in encoder.encode(time, transform.show(frame))
        )
        # Each picture lasts until the next, and the last one to the end.
        for packet, following in itertools.pairwise(itertools.chain(packets, [None])):
            if packet is not None:
                until = times_of(following)[0] if following else self._length(parts)
                packet.duration = max(1, round((until - times_of(packet)[0]) / packet.time_base))
                yield packet

    def _transcode_sound(self, parts: list[ClipPart]) -> Iterator[av.Packet]:
        encoder = None
        for part in self._open(parts):
            for time, frame in (
                self._mix(part) if part.tracks.beside else self._decode_sound(part, part.tracks.sounds[0].index)
            ):
                if time + frame.samples / frame.sample_rate > self._start:
                    encoder = encoder or SoundEncoder(self._output)
                    yield from encoder.encode(time - self._start, frame)
        if encoder:
            yield from encoder.finish()

    def _decode_sound(self, part: OpenPiece, index: int) -> Iterator[tuple[float, av.AudioFrame]]:
        track = part.container.streams[index]
        assert isinstance(track, av.AudioStream)
        return self._decode(part, track, Decoder[av.AudioFrame](track, part.offset), self._start - AUDIO_PREROLL)

    def _mix(self, part: OpenPiece) -> Iterator[tuple[float, av.AudioFrame]]:
        heard = replace(part.tracks, passed_over=())
        mixer, tracks = Mixer(heard), []
        for track in heard.sounds:
            own = replace(part, container=self._stack.enter_context(part.piece.open()))
            tracks.append(zip(itertools.repeat(track.index), self._decode_sound(own, track.index)))
        for index, timed in heapq.merge(*tracks, key=lambda one: one[1][0]):
            yield from as_frames(mixer.add(index, *timed))
        yield from as_frames(mixer.finish())

    def _frames(self, parts: list[ClipPart]) -> Iterator[tuple[float, av.VideoFrame, FrameTransform]]:
        for part in self._open(parts):
            video = part.tracks.video
            assert video is not None
            transform = FrameTransform(pixel_aspect(video), self._max_side, self._settings.masks, self._settings.rotate)
            for time, frame in self._decode(part, video, Decoder[av.VideoFrame](video, part.offset), self._start):
                yield time - self._start, frame, transform

    @staticmethod
    def _from_the_start(
        frames: Iterator[tuple[float, av.VideoFrame, FrameTransform]],
    ) -> Iterator[tuple[float, av.VideoFrame, FrameTransform]]:
        """Of the frames before the start, only the one that is still showing."""
        for timed, following in itertools.pairwise(itertools.chain(frames, [None])):
            if timed is not None and (following is None or following[0] > TIME_ROUNDING):
                yield max(timed[0], 0), timed[1], timed[2]

    def _decode(
        self, part: OpenPiece, track: av.stream.Stream, decoder: Decoder[F], start: float
    ) -> Iterator[tuple[float, F]]:
        for packet in itertools.chain(part.piece.packets(part.container, track, start), [None]):
            for time, frame in decoder.decode(packet):
                if time > self._end + TIME_ROUNDING:
                    return
                yield time, frame
