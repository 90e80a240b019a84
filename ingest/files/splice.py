"""Smart cut: removes intervals from a video track by stream copy, and re-encodes only frames that lose a reference."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.video.frame import PictureType

from framelore.ingest.buffer.segment_reader import TIME_ROUNDING, Piece
from framelore.ingest.codec.container import Tracks, demux, open_file, origin_of, seconds
from framelore.ingest.codec.decoder import USUAL_FPS, Decoder
from framelore.ingest.codec.encoder import TIME_BASE, restamp
from framelore.ingest.codec.transform import pixel_aspect
from framelore.ingest.types.intervals import IntervalSet, TimeRange

STORED_AHEAD = 2.0
"""Seconds by which a frame may be stored before one that is shown earlier."""
CHECKED_BEYOND = 1.0
"""Seconds of copied frames after a bridge that are decoded, to see that they follow it."""
HEVC_END = b"\0\0\0\1\x48\x01"
"""The end of a sequence, after which a decoder takes any keyframe for a fresh start."""


@dataclass(frozen=True)
class EncoderProfile:
    """How frames of a codec are made that look the same, are stored in order, and carry their own headers."""

    encoder: str
    options: dict[str, str]
    headers: str = "null"
    """FFmpeg's bitstream filters that give each copied keyframe its headers again, since a bridge replaces them."""


_MPEG = {"flags": "+qscale", "global_quality": "236", "qmin": "2", "qmax": "2", "strict": "unofficial"}
_VPX = {"crf": "10", "b": "50M", "deadline": "realtime", "cpu-used": "6", "auto-alt-ref": "0", "lag-in-frames": "0"}
ENCODER_PROFILES = {
    # At a change of scene x264 may make a frame that FFmpeg takes for a keyframe, and that carries no headers.
    "h264": EncoderProfile(
        "libx264", {"crf": "17", "preset": "veryfast", "bf": "0", "sc_threshold": "0"}, "h264_mp4toannexb,dump_extra"
    ),
    "hevc": EncoderProfile(
        "libx265",
        {"crf": "19", "preset": "ultrafast", "x265-params": "bframes=0:open-gop=0:log-level=none:pools=1"},
        "hevc_mp4toannexb,dump_extra",
    ),
    "vp8": EncoderProfile("libvpx", _VPX),
    "vp9": EncoderProfile("libvpx-vp9", _VPX),
    "av1": EncoderProfile("libsvtav1", {"crf": "20", "preset": "10", "svtav1-params": "lp=1"}),
    "mpeg2video": EncoderProfile("mpeg2video", _MPEG, "dump_extra"),
    "mpeg4": EncoderProfile("mpeg4", _MPEG, "dump_extra"),
}
INTRA_ONLY = frozenset({"mjpeg", "prores", "dnxhd", "dvvideo", "jpeg2000"})
"""No frame of these refers to another."""


class CannotSplice(Exception):
    """The track has to be transcoded whole."""


@dataclass
class SplicePlan:
    copied: bytearray = field(default_factory=bytearray)
    """For each packet, in the order stored."""
    bridges: list[TimeRange] = field(default_factory=list)
    """The first and last time of each run of frames that are encoded anew."""


def plan(packets: Iterable[tuple[float, bool]], gone: IntervalSet) -> SplicePlan:
    """From when each packet is shown, and whether it is a keyframe.

    An open GOP's leading frames are shown before its keyframe, and refer to the GOP before it too.
    """
    made, earlier_whole, bridging = SplicePlan(), False, False
    for keyed, times in _gops(packets):
        lost = {time for time in times if gone.touches(time, time)}
        whole = keyed and all(time < times[0] for time in lost)
        leaders_whole = whole and earlier_whole and not lost
        made.copied += bytes(whole if time >= times[0] else leaders_whole for time in times)
        for time, copied in sorted(zip(times, made.copied[-len(times) :], strict=True)):
            if copied or time in lost:
                bridging = False
            elif bridging:
                made.bridges[-1] = made.bridges[-1][0], time
            else:
                made.bridges.append((time, time))
                bridging = True
        earlier_whole = whole
    return made


def _gops(packets: Iterable[tuple[float, bool]]) -> Iterator[tuple[bool, list[float]]]:
    keyed, times = False, list[float]()
    for time, is_key in packets:
        if is_key and times:
            yield keyed, times
            times = []
        keyed |= is_key
        times.append(time)
    if times:
        yield keyed, times


class Splice:
    """Times are seconds from the file's start. Raises CannotSplice and FFmpegError."""

    def __init__(self, path: Path, index: int, gone: IntervalSet, go_on: Callable[[], None]) -> None:
        self._path, self._index, self._go_on = path, index, go_on
        with self._open() as container:
            video = self._track(container)
            self._codec, self._aspect = video.codec_context.codec.canonical_name, pixel_aspect(video)
            if self._codec not in {*ENCODER_PROFILES, *INTRA_ONLY}:
                raise CannotSplice(f"{self._codec} has no encoder here")
            self._plan = plan(((time, one.is_keyframe) for time, one in self._timed(container, video)), gone)
        self._profile = ENCODER_PROFILES.get(self._codec, EncoderProfile("", {}))
        self._bridged: list[TimeRange] = []
        self._placed = 0

    def packets(self, output: OutputContainer) -> Iterator[av.Packet]:
        """It adds its track to the output before it gives the first."""
        with self._open() as container:
            video = self._track(container)
            stream = output.add_stream_from_template(video, True, time_base=TIME_BASE)
            stream.disposition, self._placed = video.disposition, stream.index
            headers = av.BitStreamFilterContext(self._profile.headers, video, stream)
            # The filter hands on the old container's mark for the codec, which Matroska may refuse.
            stream.codec_context.codec_tag = "\0\0\0\0"
            decoded = -math.inf
            for time, packet in self._spliced(container, video, headers):
                # Matroska keeps no times of decoding, and its writer only wants them in order.
                decoded = max(decoded, time - STORED_AHEAD)
                packet = restamp(packet, time, decoded)
                packet.stream = stream
                yield packet

    def check(self, written: Path) -> None:
        """That a player gets through each bridge, since the original is about to be deleted."""
        for first, last in self._bridged:
            with open_file(written) as container:
                video = container.streams[self._placed]
                assert isinstance(video, av.VideoStream)
                decoder, stored, shown = Decoder[av.VideoFrame](video), list[float](), list[float]()
                for packet in Piece(written, 0, math.inf).packets(container, video, first - 2 * TIME_ROUNDING):
                    if (time := seconds(packet.pts, packet) or 0) > last + CHECKED_BEYOND + STORED_AHEAD:
                        break
                    stored.append(time)
                    shown += (time for time, _ in decoder.decode(packet))
                shown += (time for time, _ in decoder.decode(None))
                within = IntervalSet([(first - TIME_ROUNDING, last + CHECKED_BEYOND)])
                wanted, got = ([round(t, 3) for t in all if within.holds(t, t)] for all in (sorted(stored), shown))
                if not got or got != wanted or not math.isclose(pixel_aspect(video), self._aspect, rel_tol=0.01):
                    raise CannotSplice("the new frames don't join the old")

    def _spliced(
        self, container: InputContainer, video: av.VideoStream, headers: av.BitStreamFilterContext
    ) -> Iterator[tuple[float, av.Packet]]:
        bridges = deque(self._plan.bridges)
        for time, packet in itertools.compress(self._timed(container, video), self._plan.copied):
            while bridges and bridges[0][0] < time:
                yield from self._bridge(*bridges.popleft())
            for filtered in headers.filter(packet):
                filtered.time_base = video.time_base or TIME_BASE
                yield time, filtered
        for bridge in bridges:
            yield from self._bridge(*bridge)

    def _bridge(self, first: float, last: float) -> Iterator[tuple[float, av.Packet]]:
        times: dict[int, float] = {}
        with self._open() as container:
            video = self._track(container)
            packets = self._encoded(video, _frames(self._path, container, video, first, last), times)
            for packet, following in itertools.pairwise(itertools.chain(packets, [None])):
                assert packet is not None and packet.pts is not None
                time = times[packet.pts]
                if following is None:
                    self._bridged.append((times[0], time))
                    packet = _ended(packet) if self._codec == "hevc" else packet
                packet.time_base, packet.duration = TIME_BASE, round(1 / _rate(video) / TIME_BASE)
                yield time, packet

    def _encoded(
        self, video: av.VideoStream, frames: Iterator[tuple[float, av.VideoFrame]], times: dict[int, float]
    ) -> Iterator[av.Packet]:
        """Frames are numbered, since some codecs know only steady rates. `times` is filled with each one's time."""
        encoder = None
        for number, (time, frame) in enumerate(frames):
            encoder = encoder or self._encoder(video, frame)
            if time <= times.get(number - 1, -math.inf):
                raise CannotSplice("its time stamps are out of order")
            times[number] = time
            frame.pts, frame.time_base, frame.pict_type = number, encoder.time_base, PictureType.NONE
            yield from encoder.encode(frame)
        yield from encoder.encode(None) if encoder else ()

    def _encoder(self, video: av.VideoStream, frame: av.VideoFrame) -> av.VideoCodecContext:
        if self._profile.encoder not in av.codecs_available:
            raise CannotSplice(f"{self._codec} has no encoder here")
        encoder = av.CodecContext.create(self._profile.encoder, "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
        encoder.framerate, encoder.time_base = _rate(video), 1 / _rate(video)
        encoder.options, encoder.thread_count = dict(self._profile.options), 1
        for trait in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(encoder, trait, getattr(frame, trait))
        if aspect := video.codec_context.sample_aspect_ratio:
            encoder.sample_aspect_ratio = aspect
        return encoder

    def _timed(self, container: InputContainer, video: av.VideoStream) -> Iterator[tuple[float, av.Packet]]:
        origin, newest, kind = origin_of(container), -math.inf, container.format.name
        guessed = kind in ("h264", "hevc") or (kind == "avi" and video.codec_context.has_b_frames)
        for packet in demux(container, Tracks(video, None)):
            self._go_on()
            if guessed or (stamp := seconds(packet.pts, packet)) is None or stamp < newest - STORED_AHEAD:
                raise CannotSplice("it does not say when its frames are shown")
            newest = max(newest, stamp)
            yield stamp - origin, packet

    def _open(self) -> InputContainer:
        # MPEG program streams stamp only some of their frames.
        return open_file(self._path, fflags="+genpts")

    def _track(self, container: InputContainer) -> av.VideoStream:
        video = container.streams[self._index]
        assert isinstance(video, av.VideoStream)
        return video


def _frames(
    path: Path, container: InputContainer, video: av.VideoStream, first: float, last: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    decoder = Decoder[av.VideoFrame](video, -origin_of(container))
    for packet in itertools.chain(Piece(path, 0, math.inf).packets(container, video, first), [None]):
        for time, frame in decoder.decode(packet):
            if time > last + TIME_ROUNDING / 2:
                return
            if time >= first - TIME_ROUNDING / 2:
                yield time, frame


def _rate(video: av.VideoStream) -> Fraction:
    rate = video.guessed_rate
    return Fraction(rate.numerator, rate.denominator) if rate and float(rate) <= 240 else Fraction(USUAL_FPS)


def _ended(packet: av.Packet) -> av.Packet:
    ended = av.Packet(bytes(packet) + HEVC_END)
    ended.is_keyframe = packet.is_keyframe
    return ended
