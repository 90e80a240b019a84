"""A WebRTC sender's pictures become H.264 that never pauses: VP8 is converted, and a still picture is repeated."""

import math
import os
from contextlib import suppress
from typing import cast

import av

from framelore.ingest.encoding import MAX_SIDE, TIME_BASE, PictureEncoder, restamp
from framelore.ingest.recorder import CONVERTED_FRAME_GAP
from framelore.ingest.viewfinder import Viewfinder
from framelore.ingest.webrtc_inbox import Coded

MAX_HELD_BYTES = 16_000_000
MAX_HELD_FRAMES = 600
"""Since the last key frame. They are decoded only if the picture stands still, and beyond this it isn't repeated."""
MAX_REPEATED_SIDE = 4096
"""Pixels. A still screen keeps its size, and so its small print."""


class Pictures:
    """H.264 passes as it is. After a repeat it is converted too, until the sender's next key frame."""

    def __init__(self) -> None:
        self._held: list[Coded] = []
        self._held_bytes = 0
        self._converter: _Converter | None = None

    def add(self, frame: Coded) -> list[av.Packet]:
        """A frame with no data says that the picture has not changed."""
        if not frame.data:
            return self._repeat(frame.time)
        if frame.key and frame.codec == "h264":
            self._held, self._held_bytes, self._converter = [], 0, None
        elif frame.key and not (self._converter and self._converter.codec == frame.codec):
            self._converter = _Converter(frame.codec, MAX_SIDE)
        if self._converter:
            self._converter.decode(frame)
            return self._converter.encode(frame.time)
        if frame.codec != "h264":
            return []
        self._held_bytes += len(frame.data)
        fits = self._held_bytes <= MAX_HELD_BYTES and len(self._held) < MAX_HELD_FRAMES
        if fits and (frame.key or self._held):
            self._held.append(frame)
        else:
            self._held.clear()
        return [packet_of(frame)]

    def _repeat(self, time: float) -> list[av.Packet]:
        if self._held and not self._converter:
            self._converter = _Converter("h264", MAX_REPEATED_SIDE)
            for frame in self._held:
                self._converter.decode(frame)
        return self._converter.encode(time) if self._converter else []


class _Converter:
    def __init__(self, codec: str, max_side: int) -> None:
        self.codec = codec
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.thread_count = 1
        self._viewfinder = Viewfinder(1, max_side)
        self._picture: av.VideoFrame | None = None
        self._encoder: PictureEncoder | None = None
        self._size = (0, 0)
        self._until = -math.inf

    def decode(self, frame: Coded) -> None:
        # A damaged frame costs only itself.
        with suppress(av.FFmpegError):
            for picture in self._decoder.decode(av.Packet(frame.data)):
                self._picture = picture

    def encode(self, time: float) -> list[av.Packet]:
        picture = self._picture
        if picture is None or 0 <= time - self._until < CONVERTED_FRAME_GAP:
            return []
        # A browser starts small, and an encoder keeps to its first size.
        if not self._encoder or self._size != (picture.width, picture.height) or time < self._until:
            self._encoder = PictureEncoder(av.open(os.devnull, "w", format="null"))
        self._size, self._until = (picture.width, picture.height), time
        return self._encoder.encode(time, self._viewfinder.show(picture))


def packet_of(frame: Coded) -> av.Packet:
    packet = av.Packet(frame.data)
    packet.time_base, packet.is_keyframe = TIME_BASE, frame.key
    return restamp(packet, frame.time, frame.time)
