"""Decodes packets into timed frames, in software or with hardware acceleration. A damaged packet costs only itself."""

from typing import Generic, TypeVar, cast

import av
import structlog
from av.codec.context import Flags, Flags2
from av.codec.hwaccel import HWAccel, hwdevices_available

from framelore.ingest.codec.container import seconds
from framelore.ingest.types.limits import DECODER_LIMITS

log = structlog.get_logger()

QSV_NAMES = {"mpeg2video": "mpeg2"}
"""Where Quick Sync's decoder is not named after its codec."""

F = TypeVar("F", av.VideoFrame, av.AudioFrame)

USUAL_FPS = 25
"""Frames a second, assumed where a track has neither timestamps nor a rate."""
PROGRESSIVE = (0, 1)
"""FFmpeg's field orders for a picture that is not known to be interlaced."""


def hardware_decoder(software: av.VideoCodecContext, device: str) -> av.VideoCodecContext | None:
    """The same decoder on the device. Where there can be none, the log says why."""
    codec = software.codec.canonical_name
    if device not in hwdevices_available():
        log_fallback(device, "this build of PyAV lacks it")
        return None
    try:
        # CUDA and VA-API work inside FFmpeg's own decoders. Quick Sync has separate ones.
        name = f"{QSV_NAMES.get(codec, codec)}_qsv" if device == "qsv" else codec
        hardware = av.CodecContext.create(name, "r", HWAccel(device, allow_software_fallback=False))
    except av.FFmpegError as error:
        log_fallback(device, f"the device can't be opened ({error.strerror})")
        return None
    except av.codec.codec.UnknownCodecError:
        hardware = None
    # PyAV gives a software decoder, in silence, for a codec that the device does not know.
    if not isinstance(hardware, av.VideoCodecContext) or not hardware.is_hwaccel:
        log_fallback(device, f"it does not decode {codec}")
        return None
    hardware.extradata, hardware.width, hardware.height = software.extradata, software.width, software.height
    return hardware


def log_fallback(device: str, cause: str) -> None:
    log.warning("the picture is decoded on the CPU", hardware_decoding=device, cause=cause)


class Decoder(Generic[F]):
    """Decodes one track. It keeps no hold on the container, so another thread may close that."""

    def __init__(self, stream: av.VideoStream | av.AudioStream, offset: float = 0) -> None:
        """`offset` is added to every timestamp, in seconds."""
        self._codec = stream.codec_context
        _bound(self._codec)
        self._time_base = stream.time_base or 0
        self._offset = offset
        self._step = 1 / float((isinstance(stream, av.VideoStream) and stream.guessed_rate) or USUAL_FPS)
        self._next = offset
        self._begun = False
        self.damage: float | None = None
        """When the first damaged packet came."""
        self.damaged_packets = 0

    def decode(self, packet: av.Packet | None) -> list[tuple[float, F]]:
        """None flushes the frames that are held back, and readies the decoder for packets from elsewhere."""
        if packet is not None:
            self._time_base = packet.time_base
        try:
            frames = cast(list[F], self._codec.decode(packet))
        except av.FFmpegError:
            frames = []
            # A stream that is joined between keyframes fails until the next one. That is no damage.
            if self._begun and packet is not None:
                self.damaged_packets += 1
                self.damage = self._next if self.damage is None else self.damage
        if packet is None:
            self._codec.flush_buffers()
        return [(self._time(frame), frame) for frame in frames]

    def _time(self, frame: F) -> float:
        # AVI holds only the order of decoding, and a bare H.264 stream holds no timestamps at all.
        stamp = frame.dts if frame.pts is None else frame.pts
        time = self._next if stamp is None else self._offset + float(stamp * self._time_base)
        self._next = time + (frame.samples / frame.sample_rate if isinstance(frame, av.AudioFrame) else self._step)
        self._begun = True
        return time


class PictureDecoder(Decoder[av.VideoFrame]):
    """Adds the short cuts, and the hardware, for a track that is watched all the time."""

    def __init__(self, video: av.VideoStream, offset: float = 0, hardware: str = "off") -> None:
        super().__init__(video, offset)
        self._software = video.codec_context
        self.name = self._software.name
        self._device = hardware
        self._pending_hardware = None if hardware == "off" else hardware_decoder(self._software, hardware)

    @property
    def on_hardware(self) -> bool:
        return self._pending_hardware is not None or self._codec is not self._software

    def time_of(self, packet: av.Packet) -> float | None:
        stamp = seconds(packet.pts, packet)
        return None if stamp is None else self._offset + stamp

    def decode(self, packet: av.Packet | None) -> list[tuple[float, av.VideoFrame]]:
        # The first frames come from the container's own decoder, which alone knows how the picture is turned.
        if self._pending_hardware is None or not self._begun or packet is None or not packet.is_keyframe:
            return super().decode(packet)
        hardware, self._pending_hardware = self._pending_hardware, None
        _bound(hardware)
        before = super().decode(None)
        try:
            frames = hardware.decode(packet)
        except av.FFmpegError as error:
            log_fallback(self._device, f"it can't decode this picture ({error.strerror})")
            return before + super().decode(packet)
        self._codec = hardware
        return before + [(self._time(frame), frame) for frame in frames]

    def decode_if_needed(self, packet: av.Packet) -> list[tuple[float, av.VideoFrame]]:
        """For a packet whose own frame is not wanted. It is skipped, unless it is a reference frame."""
        software = self._software
        if software.codec.intra_only:
            return []
        # H.265 marks a frame as unused that a higher layer uses, and half an interlaced frame looks like a whole one.
        if self.name != "h264" or software.field_order not in PROGRESSIVE:
            return self.decode(packet)
        software.skip_frame = "NONREF"
        try:
            return self.decode(packet)
        finally:
            software.skip_frame = "DEFAULT"

    def decode_alone(self, packet: av.Packet) -> av.VideoFrame | None:
        """What one packet shows by itself, on grey where it refers to others. The decoder is empty before and after."""
        software = self._software
        flags = software.flags, software.flags2
        software.flags |= Flags.output_corrupt
        software.flags2 |= Flags2.show_all
        try:
            return next(iter(software.decode(packet) + software.decode(None)), None)
        except av.FFmpegError:
            return None
        finally:
            software.flush_buffers()
            software.flags, software.flags2 = flags


def _bound(codec: av.CodecContext) -> None:
    # Models need the other cores, and a threaded decoder holds frames back.
    codec.thread_count = 1
    codec.options = dict(DECODER_LIMITS)
