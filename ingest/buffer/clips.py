"""MP4 clips for a browser: H.264 and AAC, remuxed where the footage is that already, and else transcoded."""

import heapq
import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.segment_reader import TIME_ROUNDING, Piece, Segment
from framelore.ingest.codec.container import Tracks, choose_tracks, seconds
from framelore.ingest.codec.decoder import Decoder, F
from framelore.ingest.codec.encoder import MAX_SIDE, TIME_BASE, PictureEncoder, SoundEncoder, restamp, times_of
from framelore.ingest.codec.mixing import Mixer, as_frames
from framelore.ingest.codec.transform import FrameTransform, pixel_aspect

BROWSER_PIXELS = frozenset({"yuv420p", "yuvj420p"})
STAMPED_FORMATS = ("mov", "mpegts")
"""Starts of the names of the formats that give each packet the PTS and DTS that MP4 needs."""
BREAK_SECONDS = 0.5
"""Between two pieces, this much is a break in the sound, which has to be filled with silence."""
MAX_SHORTFALL = 0.6
"""Seconds by which a copied picture may end early, since frames are stored out of order. Less transcodes more."""
LEAST_STEP = float(10 * TIME_BASE)
"""Seconds between two packets of a track, which MP4 needs to differ."""
AUDIO_PREROLL = 0.1
"""Seconds of sound decoded before the start, since each packet builds on the one before."""


@dataclass(frozen=True)
class _ClipPart:
    piece: Piece
    container: InputContainer
    tracks: Tracks
    offset: float


def make_clip(
    pieces: Sequence[Piece], start: float, end: float, settings: StreamSettings, copies: bool = True
) -> bytes | None:
    """The clip's zero is `start`, or the first time held after it. It shows nothing later than `end`."""
    with ExitStack() as stack:
        # Each track has its own containers, since each seeks to a place of its own.
        pictures = [part for part in _open(pieces, settings, stack) if _has_picture(part)]
        sounds = [part for part in _open(pieces, settings, stack) if _has_sound(part)]
        if not pictures and not sounds:
            return None
        start = max(start, min(part.piece.start for part in pictures + sounds))
        # Faststart moves the index to the front in a second pass, which needs a real file.
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="framelore-"))) / "clip.mp4"
        with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "faststart"}) as output:
            clip = _Clip(output, start, end, stack)
            picture, sound = clip.picture(pictures, settings, copies), clip.sound(sounds)
            # The merge starts both before it yields, so both tracks are there when the header is written.
            for packet in heapq.merge(picture, sound, key=lambda packet: times_of(packet)[1]):
                output.mux(packet)
        return path.read_bytes() if path.exists() else None


class _Clip:
    """Makes the packets of each track, with the clip's own times."""

    def __init__(self, output: OutputContainer, start: float, end: float, stack: ExitStack) -> None:
        self._stack = stack
        self._output = output
        self._start = start
        self._end = end

    def picture(self, parts: list[_ClipPart], settings: StreamSettings, copies: bool) -> Iterator[av.Packet]:
        if copies and not (settings.masks or settings.rotate) and _browser_plays_picture(parts):
            packets = list(self._cut(parts, "video"))
            # Where frames are few, a cut between them leaves the clip's end, or all of it, with no picture.
            reached = max((times_of(packet)[0] for packet in packets), default=-math.inf)
            if reached >= max(0, self._length(parts) - MAX_SHORTFALL):
                return self._copy(packets)
            parts = list(_open([part.piece for part in parts], settings, self._stack))
        return self._transcode_picture(parts, settings)

    def sound(self, parts: list[_ClipPart]) -> Iterator[av.Packet]:
        return self._copy(self._cut(parts, "audio")) if _browser_plays_sound(parts) else self._transcode_sound(parts)

    def _length(self, parts: list[_ClipPart]) -> float:
        return min(self._end, max((part.piece.end for part in parts), default=self._end)) - self._start

    def _copy(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        stream = None
        for packet in packets:
            assert packet.stream
            stream = stream or self._output.add_stream_from_template(packet.stream, True, time_base=TIME_BASE)
            packet.stream = stream
            yield packet

    def _cut(self, parts: list[_ClipPart], kind: str) -> Iterator[av.Packet]:
        """Packets from before the start get negative times: the edit list has them decoded but not shown."""
        last = -math.inf
        for part in parts:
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

    def _transcode_picture(self, parts: list[_ClipPart], settings: StreamSettings) -> Iterator[av.Packet]:
        encoder = PictureEncoder(self._output)
        packets = (
            packet
            for time, frame, transform in self._from_the_start(self._frames(parts, settings))
            for packet in encoder.encode(time, transform.show(frame))
        )
        # Each picture lasts until the next, and the last one to the end.
        for packet, following in itertools.pairwise(itertools.chain(packets, [None])):
            if packet is not None:
                until = times_of(following)[0] if following else self._length(parts)
                packet.duration = max(1, round((until - times_of(packet)[0]) / packet.time_base))
                yield packet

    def _transcode_sound(self, parts: list[_ClipPart]) -> Iterator[av.Packet]:
        encoder = None
        for part in parts:
            for time, frame in (
                self._mix(part) if part.tracks.beside else self._decode_sound(part, part.tracks.sounds[0].index)
            ):
                if time + frame.samples / frame.sample_rate > self._start:
                    encoder = encoder or SoundEncoder(self._output)
                    yield from encoder.encode(time - self._start, frame)
        if encoder:
            yield from encoder.finish()

    def _decode_sound(self, part: _ClipPart, index: int) -> Iterator[tuple[float, av.AudioFrame]]:
        track = part.container.streams[index]
        assert isinstance(track, av.AudioStream)
        return self._decode(part, track, Decoder[av.AudioFrame](track, part.offset), self._start - AUDIO_PREROLL)

    def _mix(self, part: _ClipPart) -> Iterator[tuple[float, av.AudioFrame]]:
        heard = replace(part.tracks, passed_over=())
        mixer, tracks = Mixer(heard), []
        for track in heard.sounds:
            own = replace(part, container=self._stack.enter_context(part.piece.open()))
            tracks.append(zip(itertools.repeat(track.index), self._decode_sound(own, track.index)))
        for index, timed in heapq.merge(*tracks, key=lambda one: one[1][0]):
            yield from as_frames(mixer.add(index, *timed))
        yield from as_frames(mixer.finish())

    def _frames(
        self, parts: list[_ClipPart], settings: StreamSettings
    ) -> Iterator[tuple[float, av.VideoFrame, FrameTransform]]:
        for part in parts:
            video = part.tracks.video
            assert video is not None
            transform = FrameTransform(pixel_aspect(video), MAX_SIDE, settings.masks, settings.rotate)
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
        self, part: _ClipPart, track: av.stream.Stream, decoder: Decoder[F], start: float
    ) -> Iterator[tuple[float, F]]:
        for packet in itertools.chain(part.piece.packets(part.container, track, start), [None]):
            for time, frame in decoder.decode(packet):
                if time > self._end + TIME_ROUNDING:
                    return
                yield time, frame


def _open(pieces: Sequence[Piece], settings: StreamSettings, stack: ExitStack) -> Iterator[_ClipPart]:
    for piece in pieces:
        try:
            container = stack.enter_context(piece.open())
        except av.FFmpegError:
            # It was pruned a moment ago, or has nothing in it yet.
            continue
        tracks = choose_tracks(container, settings.languages, piece.sound_track, strict=False)
        yield _ClipPart(piece, container, tracks, piece.offset(container))


def _has_picture(part: _ClipPart) -> bool:
    # A segment names both tracks, even if nothing came on one of them.
    return part.tracks.video is not None and part.tracks.video.codec_context.width > 0


def _has_sound(part: _ClipPart) -> bool:
    return part.tracks.audio is not None and part.tracks.audio.codec_context.sample_rate > 0


def _one_run(parts: list[_ClipPart]) -> bool:
    """One file, or one camera's segments: two files may differ in more than their codecs show."""
    return all(part.container.format.name.startswith(STAMPED_FORMATS) for part in parts) and (
        len(parts) == 1 or all(isinstance(part.piece, Segment) for part in parts)
    )


def _browser_plays_picture(parts: list[_ClipPart]) -> bool:
    videos = [part.tracks.video for part in parts if part.tracks.video]
    kinds = {(codec.width, codec.height, codec.extradata) for codec in (video.codec_context for video in videos)}
    return (
        _one_run(parts)
        and len(kinds) == 1
        and all(
            video.codec_context.name == "h264" and video.codec_context.pix_fmt in BROWSER_PIXELS for video in videos
        )
        and all(pixel_aspect(video) == (video.codec_context.sample_aspect_ratio or 1) for video in videos)
    )


def _browser_plays_sound(parts: list[_ClipPart]) -> bool:
    codecs = [part.tracks.audio.codec_context for part in parts if part.tracks.audio]
    return (
        _one_run(parts)
        and not any(part.tracks.beside for part in parts)
        and len({(codec.sample_rate, codec.layout.name) for codec in codecs}) == 1
        and all(codec.name == "aac" for codec in codecs)
        and all(after.piece.start - before.piece.end < BREAK_SECONDS for before, after in itertools.pairwise(parts))
    )
