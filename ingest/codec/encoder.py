"""H.264 and AAC encoders, to transcode what a segment can't hold or a browser can't play."""

import math
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from framelore.ingest.codec.channels import MonoDownmix
from framelore.ingest.codec.container import seconds
from framelore.ingest.codec.mixing import SOUND_SLACK, Resampler
from framelore.models.skills import Image, Samples

TIME_BASE = Fraction(1, 90_000)
MAX_SIDE = 1280
"""Pixels on the longer side of transcoded video. More costs encoding time."""
KEYFRAME_INTERVAL = 2.0
"""Seconds. Shorter makes reading a frame back quicker, and the video larger."""
X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "forced-idr": "1"}
"""The least CPU, and no frame held back, at the cost of size."""
SOUND_RATE = 48_000
SOUND_BITS = 64_000
"""A second, for one channel."""
MAX_SILENCE_SAMPLES = SOUND_RATE
"""Silence is encoded a second at a time, so a long hole takes little memory."""


def restamp(packet: av.Packet, shown: float, decoded: float) -> av.Packet:
    """Give the packet a new PTS and DTS, in seconds."""
    duration = seconds(packet.duration, packet) or 0
    packet.time_base = TIME_BASE
    packet.pts, packet.dts = round(shown * TIME_BASE.denominator), round(decoded * TIME_BASE.denominator)
    packet.duration = round(duration * TIME_BASE.denominator)
    return packet


def times_of(packet: av.Packet) -> tuple[float, float]:
    """The PTS and DTS, in seconds, of a packet that has been encoded or restamped."""
    assert packet.pts is not None and packet.dts is not None
    numerator, denominator = packet.time_base.numerator, packet.time_base.denominator
    return packet.pts * numerator / denominator, packet.dts * numerator / denominator


class PictureEncoder:
    """Adds its track to the container at the first image, and brings later images to that size."""

    def __init__(self, container: OutputContainer) -> None:
        self._container = container
        self._stream: av.VideoStream | None = None
        self._reformatter = VideoReformatter()
        self._last = -math.inf
        self._last_key = -math.inf

    def encode(self, time: float, image: Image) -> list[av.Packet]:
        ticks = round(time * TIME_BASE.denominator)
        if ticks <= self._last:
            return []
        self._last = ticks
        stream = self._stream = self._stream or self._add_stream(image)
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(image, "rgb24"),
            stream.codec_context.width,
            stream.codec_context.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base = ticks, TIME_BASE
        if time - self._last_key >= KEYFRAME_INTERVAL:
            frame.pict_type, self._last_key = PictureType.I, time
        return stream.encode(frame)

    def _add_stream(self, image: Image) -> av.VideoStream:
        stream = self._container.add_stream("libx264", options=X264_OPTIONS, time_base=TIME_BASE)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        # H.264's colour planes are half size, so both sides must be even.
        codec.height, codec.width = (side + side % 2 for side in image.shape[:2])
        codec.thread_count, codec.colorspace, codec.color_range = 1, Colorspace.ITU709, ColorRange.MPEG
        return stream


class SoundEncoder:
    """One channel, without a break: a hole becomes silence, since players would close it up."""

    def __init__(self, container: OutputContainer) -> None:
        self.stream = container.add_stream(
            "aac", SOUND_RATE, options={"aac_coder": "fast"}, layout="mono", bit_rate=SOUND_BITS
        )
        self._resampler = Resampler(SOUND_RATE)
        self._downmix = MonoDownmix(SOUND_RATE)
        self._start = 0.0
        self._written = 0

    def encode(self, time: float, frame: av.AudioFrame) -> list[av.Packet]:
        late = time - self._start - self._written / SOUND_RATE
        if late < -SOUND_SLACK:
            return []
        packets = []
        hole = round(late * SOUND_RATE) if late > SOUND_SLACK else 0
        for filled in range(0, hole, MAX_SILENCE_SAMPLES):
            packets += self._write([np.zeros((1, min(hole - filled, MAX_SILENCE_SAMPLES)), np.float32)])
        return packets + self._write(self._resampler.convert(frame))

    def skip_to(self, time: float) -> None:
        """Go on at that time, with no silence before it."""
        self._start = time - self._written / SOUND_RATE

    def finish(self) -> list[av.Packet]:
        return self._write(self._resampler.flush()) + self._placed(self.stream.encode(None))

    def _write(self, parts: list[Samples]) -> list[av.Packet]:
        packets = []
        for samples in parts:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(self._downmix.mix(samples)), "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, self._written, Fraction(1, SOUND_RATE)
            self._written += frame.samples
            packets += self.stream.encode(frame)
        return self._placed(packets)

    def _placed(self, packets: list[av.Packet]) -> list[av.Packet]:
        return [restamp(packet, *(self._start + time for time in times_of(packet))) for packet in packets]
