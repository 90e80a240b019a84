"""Packets become frames with times. A damaged packet costs only itself."""

from typing import Generic, TypeVar, cast

import av

F = TypeVar("F", av.VideoFrame, av.AudioFrame)

USUAL_FPS = 25
"""Frames a second, assumed where a track has neither time stamps nor a rate."""


class Decoder(Generic[F]):
    """Decodes one track. It keeps no hold on the container, so another thread may close that."""

    def __init__(self, stream: av.VideoStream | av.AudioStream, offset: float = 0) -> None:
        """`offset` is added to every time stamp, in seconds."""
        self._codec = stream.codec_context
        # Models need the other cores, and a threaded decoder holds frames back.
        self._codec.thread_count = 1
        self._time_base = stream.time_base or 0
        self._offset = offset
        self._step = 1 / float((isinstance(stream, av.VideoStream) and stream.guessed_rate) or USUAL_FPS)
        self._next = offset
        self._begun = False
        self.damage: float | None = None
        """When the first damaged packet came."""
        self.damaged_packets = 0

    def decode(self, packet: av.Packet | None) -> list[tuple[float, F]]:
        """None gives up the frames that are held back, and readies the decoder for packets from elsewhere."""
        if packet is not None:
            self._time_base = packet.time_base
        try:
            frames = cast(list[F], self._codec.decode(packet))
        except av.FFmpegError:
            frames = []
            # A stream that is joined between key frames fails until the next one. That is no damage.
            if self._begun and packet is not None:
                self.damaged_packets += 1
                self.damage = self._next if self.damage is None else self.damage
        if packet is None:
            self._codec.flush_buffers()
        return [(self._time(frame), frame) for frame in frames]

    def _time(self, frame: F) -> float:
        # AVI holds only the order of decoding, and a bare H.264 stream holds no time stamps at all.
        stamp = frame.dts if frame.pts is None else frame.pts
        time = self._next if stamp is None else self._offset + float(stamp * self._time_base)
        self._next = time + (frame.samples / frame.sample_rate if isinstance(frame, av.AudioFrame) else self._step)
        self._begun = True
        return time
