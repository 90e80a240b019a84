"""What a live URL leads to: how it is opened and read, and what its failures mean to the user."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

import av
from av.container import InputContainer

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.decoding import Decoder
from framelore.ingest.media import Cue
from framelore.ingest.recordings import MediaFile, check_whole, packet_ends, probe, starts_again
from framelore.ingest.subtitles import read_cues
from framelore.ingest.tracks import Tracks, choose_tracks, open_file, seconds
from framelore.ingest.viewfinder import Turn, pixel_aspect

OPEN_TIMEOUT = 8.0
"""Seconds for a camera to answer. More suits slow links, and holds up a shutdown for longer."""
READ_TIMEOUT = 3.0
"""Seconds without a packet that make a stall. FFmpeg may wait twice as long."""
PROBE_MICROSECONDS = 2_000_000
"""Of media, read to learn the tracks. More delays the first frame; less may miss that frames are reordered."""

REASONS: dict[type[Exception], str] = {
    av.HTTPUnauthorizedError: "the camera refused the password (401). Check the user and password in the URL.",
    av.HTTPForbiddenError: "the camera forbids this user to watch (403). Check the user's rights.",
    av.HTTPNotFoundError: "the server has no such stream (404). Check the path in the URL, and that it is published.",
    ConnectionRefusedError: "the connection was refused. Check the host and port, and that the camera is on.",
    av.InvalidDataError: "the server's reply is not RTSP. Check the port in the URL.",
}


class Outage(Exception):
    """Its text is for the user. It is never made from FFmpeg's own exception, which holds the URL."""


class Source(Protocol):
    @property
    def plays_once(self) -> bool:
        """It is not opened again when it ends."""

    @property
    def turned(self) -> bool:
        """The container stretches or rotates the picture."""

    def open(self) -> InputContainer:
        """Raises Outage."""

    def read(self, container: InputContainer, tracks: Tracks, stop: threading.Event) -> Iterator[av.Packet | Cue]:
        """Each as it arrives. A cue's times count from the packet before it. Raises Outage."""


def find_source(stream: str, settings: StreamSettings) -> Source:
    """It blocks. Raises InputError where trying again can't help."""
    if settings.url is None:
        raise InputError(f"streams.{stream}.url is not set.")
    url = settings.url.get_secret_value()
    scheme, mark, rest = url.partition("://")
    if mark and scheme.lower() in ("rtsp", "rtsps"):
        return Camera(f"{scheme.lower()}://{rest}", settings.transport)
    if mark and scheme.lower() == "file":
        return PacedFile.of(probe(Path(unquote(rest))), settings)
    # An error about a file gives its name, and a mistyped URL may hold a password.
    if mark or ("@" in url and ":" in url and not Path(url).exists()):
        raise InputError(f"streams.{stream}.url: give a URL that starts with rtsp:// or rtsps://, or a file.")
    return PacedFile.of(probe(Path(url)), settings)


class Camera:
    plays_once = False
    turned = False

    def __init__(self, url: str, transport: str) -> None:
        self._url = url
        self._options = {"rtsp_transport": transport, "analyzeduration": str(PROBE_MICROSECONDS)}

    def open(self) -> InputContainer:
        began = time.monotonic()
        try:
            timeout = (OPEN_TIMEOUT, READ_TIMEOUT)
            return av.open(self._url, container_options=self._options, timeout=timeout, metadata_errors="replace")
        except av.FFmpegError as error:
            known = (reason for kind, reason in REASONS.items() if isinstance(error, kind))
            reason = next(known, f"the camera can't be reached ({error.strerror}). Check the URL and the network.")
        # FFmpeg reports a wait that was cut short as any of several errors.
        if time.monotonic() - began >= OPEN_TIMEOUT:
            reason = "the camera did not answer in time. Check its address and the network."
        raise Outage(reason)

    def read(self, container: InputContainer, tracks: Tracks, stop: threading.Event) -> Iterator[av.Packet]:
        heard = time.monotonic()
        for packet in _demux(container, tracks):
            yield packet
            heard = time.monotonic()
        if time.monotonic() - heard >= READ_TIMEOUT:
            raise Outage("the stream stalled: the camera stopped sending. Check the camera and the network.")
        raise Outage("the server closed the connection. Check that the camera is on.")


@dataclass(frozen=True)
class PacedFile:
    """A file that plays at its own pace, as a camera would send it."""

    file: MediaFile
    cues: list[Cue]
    turned: bool
    plays_once: bool = True

    @classmethod
    def of(cls, file: MediaFile, settings: StreamSettings) -> "PacedFile":
        return cls(file, read_cues(file.path, file.duration, settings), _is_turned(file))

    def open(self) -> InputContainer:
        try:
            return open_file(self.file.path)
        except av.FFmpegError as error:
            raise Outage(f"{self.file.path}: {error.strerror}.") from None

    def read(self, container: InputContainer, tracks: Tracks, stop: threading.Event) -> Iterator[av.Packet | Cue]:
        began = time.monotonic()
        cues = self.cues[::-1]
        position = reached = spliced = 0.0
        # Any track may be the one that gives the file its length.
        for packet, end in packet_ends(container):
            if packet.stream not in tracks.streams:
                reached = max(reached, end)
                continue
            if starts_again(container, end + spliced, position):
                spliced = position - end
            position = end + spliced - (seconds(packet.duration, packet) or 0)
            reached = max(reached, end + spliced)
            if stop.wait(min(position - spliced, self.file.duration) + spliced - (time.monotonic() - began)):
                return
            yield packet
            while cues and cues[-1].time <= position:
                cue = cues.pop()
                yield Cue(cue.time - position, cue.end - position, cue.text, cue.language)
        try:
            check_whole(self.file, reached)
        except InputError as error:
            raise Outage(str(error)) from None


def _demux(container: InputContainer, tracks: Tracks) -> Iterator[av.Packet]:
    try:
        yield from (packet for packet in container.demux(tracks.streams) if packet.size)
    except av.FFmpegError:
        # Whether a read fails or just ends is chance: it doesn't tell a stall from a server's death.
        return


def _is_turned(file: MediaFile) -> bool:
    with open_file(file.path) as container:
        if (video := choose_tracks(container).video) is None:
            return False
        decoder = Decoder[av.VideoFrame](video)
        frames = (frame for packet in _demux(container, Tracks(video, None)) for _, frame in decoder.decode(packet))
        first = next(frames, None)
        return pixel_aspect(video) != 1 or (first is not None and Turn.of(first) != Turn())
