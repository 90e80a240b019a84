"""A WebRTC peer's frames become a connection like any other source's, with H.264 that never pauses."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import cast

import av
from av.container import InputContainer

from framelore.ingest.buffer.recorder import TRANSCODED_FRAME_GAP
from framelore.ingest.codec.container import Tracks, choose_tracks
from framelore.ingest.codec.encoder import MAX_SIDE, TIME_BASE, PictureEncoder, restamp
from framelore.ingest.codec.transform import FrameTransform
from framelore.ingest.sources.base import ConfirmedOutage, Connection, Outage
from framelore.ingest.sources.webrtc.queue import EncodedFrame, MediaKind, PeerQueue

MAX_HELD_BYTES = 16_000_000
MAX_HELD_FRAMES = 600
"""Since the last keyframe. They are decoded only if the picture stands still, and beyond this it isn't repeated."""
MAX_REPEATED_SIDE = 4096
"""Pixels. A still screen keeps its size, and so its small print."""

STALL_SECONDS = 5.0
"""With no frame for this long, the sender is gone. Less mistakes a hiccup of Wi-Fi for that."""
POLL_SECONDS = 0.2
"""How soon a waiting thread sees that it should stop."""
OTHER_TRACK_SECONDS = 1.0
"""How long after one track's first frame the other's is awaited, to learn its codec. More delays the start."""
SOUND_CODECS = {
    "opus": ("libopus", 48_000),
    "g722": ("g722", 16_000),
    "pcmu": ("pcm_mulaw", 8000),
    "pcma": ("pcm_alaw", 8000),
}
"""By the name in SDP: FFmpeg's encoder, and samples a second."""


class H264Transcoder:
    """H.264 passes as it is. After a repeat it is transcoded too, until the sender's next keyframe."""

    def __init__(self) -> None:
        self._held: list[EncodedFrame] = []
        self._held_bytes = 0
        self._reencoder: _Reencoder | None = None

    def add(self, frame: EncodedFrame) -> list[av.Packet]:
        """A frame with no data says that the picture has not changed."""
        if not frame.data:
            return self._repeat(frame.time)
        if frame.key and frame.codec == "h264":
            self._held, self._held_bytes, self._reencoder = [], 0, None
        elif frame.key and not (self._reencoder and self._reencoder.codec == frame.codec):
            self._reencoder = _Reencoder(frame.codec, MAX_SIDE)
        if self._reencoder:
            self._reencoder.decode(frame)
            return self._reencoder.encode(frame.time)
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
        if self._held and not self._reencoder:
            self._reencoder = _Reencoder("h264", MAX_REPEATED_SIDE)
            for frame in self._held:
                self._reencoder.decode(frame)
        return self._reencoder.encode(time) if self._reencoder else []


class _Reencoder:
    def __init__(self, codec: str, max_side: int) -> None:
        self.codec = codec
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.thread_count = 1
        self._transform = FrameTransform(1, max_side)
        self._picture: av.VideoFrame | None = None
        self._encoder: PictureEncoder | None = None
        self._size = (0, 0)
        self._until = -math.inf

    def decode(self, frame: EncodedFrame) -> None:
        # A damaged frame costs only itself.
        with suppress(av.FFmpegError):
            for picture in self._decoder.decode(av.Packet(frame.data)):
                self._picture = picture

    def encode(self, time: float) -> list[av.Packet]:
        picture = self._picture
        if picture is None or 0 <= time - self._until < TRANSCODED_FRAME_GAP:
            return []
        # A browser starts small, and an encoder keeps to its first size.
        if not self._encoder or self._size != (picture.width, picture.height) or time < self._until:
            self._encoder = PictureEncoder(av.open(os.devnull, "w", format="null"))
        self._size, self._until = (picture.width, picture.height), time
        return self._encoder.encode(time, self._transform.show(picture))


def packet_of(frame: EncodedFrame) -> av.Packet:
    packet = av.Packet(frame.data)
    packet.time_base, packet.is_keyframe = TIME_BASE, frame.key
    return restamp(packet, frame.time, frame.time)


@contextmanager
def receive(queue: PeerQueue, stop: threading.Event, stalled: str) -> Iterator[Connection]:
    """For a queue that holds a frame. `stalled` is what the user is told if the sender falls silent."""
    codecs = {kind: codec for kind, codec in queue.offered.items() if kind not in queue.doubtful}
    codecs |= _sent_codecs(queue, stop)
    sound = codecs.get("audio")
    with _described("video" in codecs, sound) as container:
        tracks = choose_tracks(container)
        yield Connection(tracks, _packets(queue, tracks, sound, stop, stalled), run_clock=queue.run_clock)


@contextmanager
def nothing() -> Iterator[Connection]:
    """The connection of a source that was stopped, or hung up on, before its first frame."""
    with _described(False, "opus") as container:
        yield Connection(choose_tracks(container), iter(()))


def _sent_codecs(queue: PeerQueue, stop: threading.Event) -> dict[MediaKind, str]:
    """While the event loop is held up, the other track's first frame waits in its socket."""
    until = queue.run_clock.now() + OTHER_TRACK_SECONDS
    while True:
        sent = queue.codecs(POLL_SECONDS, of_all=True)
        if len(sent) >= len(queue.offered) or queue.run_clock.now() >= until or queue.closed or stop.is_set():
            return sent


def _packets(
    queue: PeerQueue, tracks: Tracks, sound: str | None, stop: threading.Event, stalled: str
) -> Iterator[av.Packet]:
    passed, pictures = queue.run_clock.now(), H264Transcoder()
    while not stop.is_set():
        closed = queue.closed
        if frame := queue.take(POLL_SECONDS):
            stream = tracks.video if frame.kind == "video" else tracks.audio
            if stream is None or (frame.kind == "audio" and frame.codec != sound):
                raise Outage(f"the sender changed its {frame.kind} track to {frame.codec}.")
            for packet in pictures.add(frame) if frame.kind == "video" else [packet_of(frame)]:
                packet.stream = stream
                yield packet
                passed = queue.run_clock.now()
        elif closed:
            if queue.fault:
                raise Outage(queue.fault)
            return
        elif queue.run_clock.now() - max(passed, queue.last_frame) > STALL_SECONDS:
            raise ConfirmedOutage(stalled)


def _described(picture: bool, sound: str | None) -> InputContainer:
    """PyAV gives a track with a decoder only to a container that it reads, so one is written, with no media."""
    file = io.BytesIO()
    with av.open(file, "w", format="nut") as header:
        if picture:
            # The muxer wants a size. The true one is in each keyframe.
            header.add_mux_stream("h264", width=16, height=16)
        if sound:
            header.add_stream(*SOUND_CODECS[sound], layout="mono")
        filler = av.Packet(b"\0")
        filler.stream, filler.time_base = header.streams[0], Fraction(1)
        header.mux(restamp(filler, 0, 0))
    file.seek(0)
    return av.open(file, "r", format="nut")
