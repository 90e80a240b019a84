"""A source that FFmpeg demuxes over the network: its timeouts, and what its failures mean to the user."""

import errno
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import av
from av.container import InputContainer

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks, choose_tracks, demux, open_input
from framelore.ingest.sources.base import ConfirmedOutage, Connection, Outage, Source
from framelore.ingest.types.starvation import run_time

OPEN_TIMEOUT = 8.0
"""Seconds for a camera to answer. More suits slow links, and holds up a shutdown for longer."""
READ_TIMEOUT = 3.0
"""Seconds without a packet that make a stall. FFmpeg may wait twice as long."""
MAX_UNWANTED_SECONDS = 2 * READ_TIMEOUT
FAIR_SHARE = 0.8
"""FFmpeg waits by the clock, even while we can't run. A wait counts if we ran for this much of it, or else goes on."""
LEAST_SHARE = 0.25
"""An opening is tried again with more time, as if we ran for at least this much of it. Less holds up a shutdown."""
PROBE_MICROSECONDS = 2_000_000
"""Of media, read to learn the tracks. More delays the first frame; less may miss that frames are reordered."""

REASONS: dict[type[Exception], str] = {
    av.HTTPForbiddenError: "the camera forbids this user to watch (403). Check the user's rights.",
    av.HTTPNotFoundError: "the server has no such stream (404). Check the path in the URL, and that it is published.",
    av.HTTPOtherClientError: "the camera refused the request. Try the other transport, or close its other viewers.",
    ConnectionRefusedError: "the connection was refused. Check the host and port, and that the camera is on.",
    av.InvalidDataError: "the server's reply is not RTSP. Check the port in the URL.",
}


class BrokenAtOnce(Outage):
    """FFmpeg says no more than this of a TLS handshake that failed, for whatever cause."""


class Unauthorized(Outage):
    """FFmpeg says no more than this of a password that it had no way to give."""


class FFmpegSource(Source):
    is_pulled = True

    def __init__(self, url: str, options: Mapping[str, str], settings: StreamSettings) -> None:
        self._url = url
        self._options = {"analyzeduration": str(PROBE_MICROSECONDS), **options}
        self._settings = settings
        self._stop = threading.Event()

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        self._stop = stop
        with self._open() as container:
            tracks = choose_tracks(container, self._settings.languages, self._settings.sound_track)
            yield Connection(tracks, self._read(container, tracks))

    def _open(self) -> InputContainer:
        self.is_costly, timeout, first = False, OPEN_TIMEOUT, run_time()
        while True:
            began, ran = time.monotonic(), run_time()
            try:
                return open_input(self._url, None, self._options, (timeout, READ_TIMEOUT))
            except av.FFmpegError as error:
                # FFmpeg reports a wait that was cut short as any of several errors.
                if time.monotonic() - began < timeout:
                    # Many cameras lock an address out that goes on giving a wrong password.
                    self.is_costly = isinstance(error, av.HTTPUnauthorizedError)
                    raise _explain(error) from None
            if run_time() - first >= FAIR_SHARE * OPEN_TIMEOUT or self._stop.is_set():
                raise Outage("the camera did not answer in time. Check its address and the network.")
            timeout = OPEN_TIMEOUT / max((run_time() - ran) / timeout, LEAST_SHARE)

    def _read(self, container: InputContainer, tracks: Tracks) -> Iterator[av.Packet]:
        heard = run_time()
        wanted = {stream.index for stream in tracks.streams}
        while not self._stop.is_set():
            asked = time.monotonic()
            for packet in demux(container):
                if packet.stream_index in wanted:
                    yield packet
                    heard = run_time()
                # A track that is not wanted, such as a camera's metadata, keeps FFmpeg's own wait from running out.
                elif run_time() - heard >= MAX_UNWANTED_SECONDS:
                    break
                asked = time.monotonic()
            if run_time() - heard >= FAIR_SHARE * READ_TIMEOUT:
                raise ConfirmedOutage(
                    "the stream stalled: the camera stopped sending. Check the camera and the network."
                )
            if time.monotonic() - asked < READ_TIMEOUT:
                raise Outage("the server closed the connection. Check that the camera is on.")


def _explain(error: av.FFmpegError) -> Outage:
    if isinstance(error, av.HTTPUnauthorizedError):
        return Unauthorized("the camera refused the password (401). Check the user and password in the URL.")
    if error.errno == errno.EIO:
        return BrokenAtOnce("the connection broke at once. Check the port, and whether it uses TLS.")
    if error.errno == errno.EPROTONOSUPPORT:
        return Outage("the camera does not offer this transport. Try the other one.")
    known = (reason for kind, reason in REASONS.items() if isinstance(error, kind))
    return Outage(next(known, f"the camera can't be reached ({error.strerror}). Check the URL and the network."))
