"""Custom I/O for FFmpeg: bytes that we fetched ourselves, as a file that it can demux."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace

import av
import httpx
from av.container import InputContainer

from framelore.ingest.codec.chained_tracks import ListedSound
from framelore.ingest.codec.container import Tracks, choose_tracks, demux, open_input
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.http_client import CLOSED, MAX_DOWNLOAD_SECONDS, HttpClient, explain
from framelore.ingest.types.starvation import run_time

FORMATS = "mpegts,mov,flv,live_flv,matroska,ogg,mp3,aac,loas,ac3,eac3,flac,wav,asf,avi,mpeg,mpjpeg"
"""Only formats that hold their media. Others name files for FFmpeg to open."""
PROBE_BYTES = 16_384
"""The most that is read to tell the format. More would keep a slow station waiting."""
PROBE_MICROSECONDS = 2_000_000
MAX_EMPTY_SECONDS = 10.0
"""Of bytes that hold no packet of our tracks: padding, or tracks that a restarted encoder has numbered anew."""
EMPTY = "the stream stalled: data comes, but no picture or sound. Check the encoder's input."
UNREADABLE = "the server sends something that is not picture or sound in a known format. Check the URL."


class ByteStream:
    """A file that is read once. FFmpeg can't take an exception, so a failure ends it, and is kept."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.failure: Outage | None = None
        self.listed_sound = ListedSound()
        self._deadline = math.inf
        self._chunks = chunks
        self._rest = b""

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """FFmpeg reads on by itself until it has what it wants, so only the feed can end that."""
        self._deadline = run_time() + seconds
        try:
            yield
        finally:
            self._deadline = math.inf

    def read(self, size: int) -> bytes:
        if run_time() > self._deadline:
            self.failure, self._chunks = self.failure or Outage(EMPTY), iter(())
        try:
            self._rest = self._rest or next(filter(None, self._chunks), b"")
        except httpx.HTTPError as error:
            self.failure = Outage(explain(error))
        except Outage as outage:
            self.failure = outage
        piece, self._rest = self._rest[:size], self._rest[size:]
        self.listed_sound.add(piece)
        return piece


class RangedByteStream(ByteStream):
    """A file that seeks by HTTP range requests. An MP4's index may be at its end."""

    def __init__(self, web: HttpClient, url: httpx.URL, length: int) -> None:
        self._web = web
        self._url = url
        self._length = length
        self._position = 0
        self._request = ExitStack()
        super().__init__(self._from_position())

    def read(self, size: int) -> bytes:
        piece = super().read(size)
        self._position += len(piece)
        return piece

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_CUR: self._position, os.SEEK_END: self._length}.get(whence, 0)
        if position != self._position:
            self.close()
            self._position, self._rest, self._chunks = position, b"", self._from_position()
        return position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._request.close()

    def _from_position(self) -> Iterator[bytes]:
        if 0 <= self._position < self._length:
            yield from self._request.enter_context(self._web.open(self._url, f"{self._position}-")).iter_bytes()


def open_media(file: ByteStream | io.BytesIO, format_: str | None = None, **options: str) -> InputContainer:
    """Raises Outage."""
    options = {
        "format_whitelist": FORMATS,
        "protocol_whitelist": "none",
        "formatprobesize": str(PROBE_BYTES if isinstance(file, ByteStream) else 1 << 20),
        "analyzeduration": str(PROBE_MICROSECONDS),
        **options,
    }
    try:
        with file.within(MAX_DOWNLOAD_SECONDS) if isinstance(file, ByteStream) else nullcontext():
            return open_input(file, format_, options)
    except av.FFmpegError:
        raise getattr(file, "failure", None) or Outage(UNREADABLE) from None


def live_tracks(
    container: InputContainer, feed: ByteStream, languages: Sequence[str], sound_track: int | None
) -> Tracks:
    """PyAV never hands on a track that is added after the opening, so only the bytes tell of it."""
    tracks, known = choose_tracks(container, languages, sound_track), len(container.streams.audio)
    return tracks if sound_track else replace(tracks, has_gained=lambda: feed.listed_sound.count > known)


def read_live(container: InputContainer, tracks: Tracks, feed: ByteStream) -> Iterator[av.Packet]:
    packets = demux(container, tracks)
    while True:
        with feed.within(MAX_EMPTY_SECONDS):
            packet = next(packets, None)
        if packet is None:
            raise feed.failure or Outage(CLOSED)
        yield packet
