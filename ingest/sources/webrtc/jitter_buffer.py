"""The jitter buffer that reassembles a video track's RTP packets into frames. It builds on aiortc's private parts."""

from collections.abc import Callable

from aiortc.jitterbuffer import JitterBuffer, JitterFrame
from aiortc.rtp import RtpPacket

MAX_FRAME_PACKETS = 8192
"""About 9 MB. A 4K keyframe has up to 3,000 packets. It must be a power of 2."""


class VideoJitterBuffer(JitterBuffer):
    """aiortc's own holds 512 packets. A frame that is too large for this one is dropped whole."""

    def __init__(self, on_too_large: Callable[[], None]) -> None:
        super().__init__(MAX_FRAME_PACKETS, is_video=True)
        self._on_too_large = on_too_large
        self._stamp: int | None = None
        self._refused: int | None = None
        self._searched: tuple[int | None, int] = (None, 0)
        """From this packet on, so many are known to end no frame."""

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        """Whether a frame was lost, and the frames that are now whole."""
        lost, frames = super().add(packet, retransmitted)
        # It has begun afresh in the middle of a frame, whose rest would pass for a whole one.
        if lost and packet.timestamp == self._stamp and self._holds_at_most(packet):
            lost, self._refused = self._refused != packet.timestamp, packet.timestamp
            self._on_too_large()
        self._stamp = packet.timestamp
        return lost, [frame for frame in frames if frame.timestamp != self._refused]

    def _holds_at_most(self, packet: RtpPacket) -> bool:
        return all(held is None or held is packet for held in self._packets)

    def _remove_frames(self, keep: int) -> list[JitterFrame]:
        """aiortc searches the whole frame again for each packet, which would hold the event loop for seconds."""
        assert self._origin is not None
        count = self._searched[1] if self._searched[0] == self._origin else 0
        first = self._packets[self._origin % self.capacity]
        while first and count < self.capacity and (packet := self._packets[(self._origin + count) % self.capacity]):
            if packet.marker or packet.timestamp != first.timestamp:
                self._searched = None, 0
                return super()._remove_frames(keep)
            count += 1
        self._searched = self._origin, count
        return []
