"""An http(s) source: HLS, MJPEG, Icecast radio, a file or a web page. Which one is sniffed at each connection."""

import itertools
import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.cookies import SimpleCookie

import av
import httpx
from av.container import InputContainer

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.container import Tracks, choose_tracks, demux, seconds
from framelore.ingest.codec.encoder import restamp
from framelore.ingest.sources import drm
from framelore.ingest.sources.base import Connection, Outage, Source
from framelore.ingest.sources.byte_streams import ByteStream, RangedByteStream, live_tracks, open_media, read_live
from framelore.ingest.sources.clock import SourceClock
from framelore.ingest.sources.hls.fetcher import MAX_PLAYLIST_BYTES, BroadcastEnded
from framelore.ingest.sources.hls.source import HlsReader
from framelore.ingest.sources.http_client import HttpClient, read_all, resolve, trust
from framelore.ingest.sources.pacing import BroadcastClock, OpeningBurst, Pacer
from framelore.ingest.sources.ytdlp import find_on_page

HEAD_BYTES = 64
"""Enough of a reply to tell what it is."""
MAX_HOPS = 3
"""Pages and station lists on the way to a stream."""
MAX_STATIONS = 5
"""Of a list's addresses, so many are tried."""
MAX_STILL_SECONDS = 60.0
"""The longest step between a file's packets that is waited out."""
MAX_SKIP_SECONDS = 3.0
LEAST_SKIP_SPEED = 1.5
"""What is passed over more slowly than this, for that long, is no file: it is live, and its stamps began again."""
STATION = re.compile(r"^\s*(?:File\d+\s*=\s*(\S+)|([^#\[\s][^=\s]*(?:\?\S*)?))\s*$", re.MULTILINE | re.IGNORECASE)
SNAPSHOT = "the address gives one still picture, not a stream. Use the camera's MJPEG or RTSP address."
FILE_IN_PLACE_OF_LIVE = (
    "the address now gives a file in place of the live stream. That is taken up again when it is back."
)


class HttpSource(Source):
    is_pulled = True

    def __init__(self, url: str, settings: StreamSettings) -> None:
        """Raises InputError."""
        try:
            self._url = httpx.URL(url)
            resolve(self._url, "")
        except (httpx.InvalidURL, Outage):
            raise InputError("the URL has no valid host and port. In a password, write / %2F, ? %3F, # %23.") from None
        self._settings = settings
        self._trust = trust(settings.ca_file)
        self.anchor(0)

    def anchor(self, not_before: float) -> SourceClock:
        self._clock = BroadcastClock(not_before)
        self._hls = HlsReader(self._settings, self._clock)
        self._burst = OpeningBurst(self._clock)
        self._reached = -math.inf
        """How far a file has been played."""
        self._was_live = False
        return self._clock

    @contextmanager
    def connect(self, stop: threading.Event) -> Iterator[Connection]:
        headers = {name: value.get_secret_value() for name, value in self._settings.headers.items()}
        try:
            with (
                closing(HttpClient(self._url, headers, self._trust)) as web,
                self._open(web, self._url, stop) as connection,
            ):
                yield connection
        finally:
            self.plays_once |= self._hls.finished

    @contextmanager
    def _open(self, web: HttpClient, url: httpx.URL, stop: threading.Event, hops: int = 0) -> Iterator[Connection]:
        if hops > MAX_HOPS:
            raise Outage("the address leads from one list or page to the next, and to no stream.")
        with ExitStack() as stack:
            response = stack.enter_context(web.open(url))
            head, chunks = _peek(response.iter_bytes())
            kind = response.headers.get("content-type", "").lower()
            text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
            # It holds for a page until that address gives something else.
            self.is_costly &= hops > 0
            if kind.startswith("multipart/") or text.startswith(b"--"):
                opening = self._mjpeg(ByteStream(chunks))
            elif kind.startswith("image/") or head.startswith(b"\xff\xd8\xff"):
                raise Outage(SNAPSHOT)
            elif text.startswith((b"#extm3u", b"[playlist]", b"http")) or "mpegurl" in kind or "scpls" in kind:
                content = read_all(chunks, MAX_PLAYLIST_BYTES)
                if b"#EXT-X-" in content:
                    opening = self._hls.connect(web, response.url, content, stop)
                else:
                    opening = self._station(web, response.url, content.decode("utf-8-sig", "replace"), stop, hops)
            elif text.startswith(b"<") or "html" in kind:
                _refuse_dash(read_all(chunks, MAX_PLAYLIST_BYTES))
                opening = self._open(web, self._on_page(web, url, stop), stop, hops + 1)
            else:
                opening = self._media(web, response, chunks, stop)
            yield stack.enter_context(opening)

    def _on_page(self, web: HttpClient, page: httpx.URL, stop: threading.Event) -> httpx.URL:
        self.is_costly = True
        found = find_on_page(page, self._settings, stop)
        if found.is_over and (self._clock.has_past or self._has_been_live()):
            raise BroadcastEnded
        url = resolve(page, found.url)
        web.introduce(found.headers)
        for name, cookie in SimpleCookie(found.cookies).items():
            web.cookies.set(name, cookie.value, cookie["domain"] or url.host, cookie["path"] or "/")
        return url

    def _has_been_live(self) -> bool:
        return self._was_live or (self._hls.begun and not self._hls.is_recording)

    @contextmanager
    def _station(
        self, web: HttpClient, base: httpx.URL, text: str, stop: threading.Event, hops: int
    ) -> Iterator[Connection]:
        """The first of a .pls or .m3u list that answers."""
        failure = Outage("the station's list holds no address.")
        with ExitStack() as stack:
            for numbered, plain in STATION.findall(text)[:MAX_STATIONS]:
                try:
                    connection = stack.enter_context(self._open(web, resolve(base, numbered or plain), stop, hops + 1))
                    break
                except Outage as outage:
                    if stop.is_set():
                        raise
                    failure = outage
            else:
                raise failure
            yield connection

    @contextmanager
    def _mjpeg(self, feed: ByteStream) -> Iterator[Connection]:
        # FFmpeg would invent 25 frames a second, and wait for seconds' worth of them.
        with open_media(feed, "mpjpeg", probesize="32", fpsprobesize="0") as container:
            tracks = choose_tracks(container)
            self._clock.on_air, self._was_live = False, True
            arrivals = read_live(container, tracks, feed)
            yield Connection(tracks, (restamp(packet, *[time.monotonic()] * 2) for packet in arrivals))

    @contextmanager
    def _media(
        self, web: HttpClient, response: httpx.Response, chunks: Iterator[bytes], stop: threading.Event
    ) -> Iterator[Connection]:
        # Some stations state a length, which they never reach.
        is_station = any(name.startswith(("icy-", "ice-")) for name in response.headers)
        length = 0 if is_station else int(response.headers.get("content-length", 0))
        # A station that is off air or full may send a recorded notice, whose end must not be the stream's.
        if length and self._has_been_live():
            raise Outage(FILE_IN_PLACE_OF_LIVE)
        with ExitStack() as stack:
            feed = ByteStream(chunks)
            if length and response.headers.get("accept-ranges") == "bytes":
                response.close()
                feed = stack.enter_context(closing(RangedByteStream(web, response.url, length)))
            container = stack.enter_context(open_media(feed))
            tracks = live_tracks(container, feed, self._settings.languages, self._settings.sound_track)
            self._clock.on_air, self._was_live = False, not length
            if length:
                yield Connection(tracks, self._play(container, tracks, feed, stop))
            else:
                yield Connection(tracks, self._burst.trim(read_live(container, tracks, feed), stop))

    def _play(
        self, container: InputContainer, tracks: Tracks, feed: ByteStream, stop: threading.Event
    ) -> Iterator[av.Packet]:
        """A file plays once. After an outage it goes on where it was."""
        pacer, played = Pacer(stop, max_step=MAX_STILL_SECONDS), self._reached
        began, first = time.monotonic(), math.inf
        for packet in demux(container, tracks):
            position = seconds(packet.dts, packet) or 0
            if position <= played:
                if stop.is_set():
                    return
                first, skipping = min(first, position), time.monotonic() - began
                if skipping > MAX_SKIP_SECONDS and position - first < LEAST_SKIP_SPEED * skipping:
                    played = self._reached = -math.inf
            else:
                if not pacer.wait(position):
                    return
                self._reached = max(self._reached, position)
                yield packet
        if feed.failure:
            raise feed.failure
        self.plays_once = True


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, itertools.chain([head], chunks)


def _refuse_dash(content: bytes) -> None:
    if b"<MPD" in content[:4096]:
        if systems := drm.systems_in(content.decode(errors="replace")):
            raise drm.protected(*systems)
        raise Outage("the address is a DASH manifest, which is not supported. Use the broadcast's HLS address.")
