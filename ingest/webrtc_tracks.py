"""A WebRTC peer's frames become a connection like any other source's."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
from av.container import InputContainer

from framelore.ingest.connection import ConfirmedOutage, Connection, Outage
from framelore.ingest.encoding import restamp
from framelore.ingest.tracks import Tracks, choose_tracks
from framelore.ingest.webrtc_inbox import Inbox
from framelore.ingest.webrtc_pictures import Pictures, packet_of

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


@contextmanager
def receive(inbox: Inbox, stop: threading.Event, stalled: str) -> Iterator[Connection]:
    """For an inbox that holds a frame. `stalled` is what the user is told if the sender falls silent."""
    codecs = {kind: codec for kind, codec in inbox.offered.items() if kind not in inbox.doubtful}
    codecs |= inbox.codecs(OTHER_TRACK_SECONDS, of_all=True)
    sound = codecs.get("audio")
    with _described("video" in codecs, sound) as container:
        tracks = choose_tracks(container)
        yield Connection(tracks, _packets(inbox, tracks, sound, stop, stalled), run_clock=inbox.run_clock)


@contextmanager
def nothing() -> Iterator[Connection]:
    """The connection of a source that was stopped, or hung up on, before its first frame."""
    with _described(False, "opus") as container:
        yield Connection(choose_tracks(container), iter(()))


def _packets(
    inbox: Inbox, tracks: Tracks, sound: str | None, stop: threading.Event, stalled: str
) -> Iterator[av.Packet]:
    passed, pictures = inbox.run_clock.now(), Pictures()
    while not stop.is_set():
        closed = inbox.closed
        if frame := inbox.take(POLL_SECONDS):
            stream = tracks.video if frame.kind == "video" else tracks.audio
            if stream is None or (frame.kind == "audio" and frame.codec != sound):
                raise Outage(f"the sender changed its {frame.kind} track to {frame.codec}.")
            for packet in pictures.add(frame) if frame.kind == "video" else [packet_of(frame)]:
                packet.stream = stream
                yield packet
                passed = inbox.run_clock.now()
        elif closed:
            if inbox.fault:
                raise Outage(inbox.fault)
            return
        elif inbox.run_clock.now() - max(passed, inbox.last_frame) > STALL_SECONDS:
            raise ConfirmedOutage(stalled)


def _described(picture: bool, sound: str | None) -> InputContainer:
    """PyAV gives a track with a decoder only to a container that it reads, so one is written, with no media."""
    file = io.BytesIO()
    with av.open(file, "w", format="nut") as header:
        if picture:
            # The muxer wants a size. The true one is in each key frame.
            header.add_mux_stream("h264", width=16, height=16)
        if sound:
            header.add_stream(*SOUND_CODECS[sound], layout="mono")
        filler = av.Packet(b"\0")
        filler.stream, filler.time_base = header.streams[0], Fraction(1)
        header.mux(restamp(filler, 0, 0))
    file.seek(0)
    return av.open(file, "r", format="nut")
