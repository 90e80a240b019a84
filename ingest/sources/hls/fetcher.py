"""Downloads one HLS playlist's segments on a thread of its own, so that a slow download doesn't halt the picture."""

import hashlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from framelore.ingest.sources import drm
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.hls.playlist import HlsSegment, Listing, Resource, list_segments, parse
from framelore.ingest.sources.hls.timeline import PlaylistCursor, Slot
from framelore.ingest.sources.hls.variables import Variables
from framelore.ingest.sources.http_client import HttpClient, HttpRefusal
from framelore.ingest.types.starvation import run_time

MAX_PLAYLIST_BYTES = 16 << 20
MAX_SEGMENT_BYTES = 128 << 20
MAX_KEY_BYTES = 1024
WAITING_SEGMENTS = 2
"""Downloaded ahead. When they are not taken, backpressure holds the downloads."""
MAX_RELOAD_SECONDS = 2.0
"""Between reloads of a playlist. Less finds a segment sooner, and asks more often."""
STALL_SEGMENTS = 3
MIN_STALL_SECONDS = 6.0
"""A playlist has stalled after this long, and that many segments' time, with nothing new."""
TICK_SECONDS = 0.1
NOT_ADVANCING = "the stream stalled: its playlist has stopped advancing. Check the encoder."
NO_SEGMENTS = "the playlist's segments can't be had ({}). Check the server."


class BroadcastEnded(Outage):
    def __init__(self, refused: int = 0) -> None:
        """`refused` is the status of the last segments, if they could not be had."""
        super().__init__("the broadcast has ended. It is taken up again when a new one begins at this address.")
        self.refused = refused


@dataclass
class Bookmark:
    """How far a playlist has been passed on."""

    last: HlsSegment | None = None
    fingerprints: deque[bytes] = field(default_factory=lambda: deque(maxlen=100))


@dataclass(frozen=True)
class Download:
    slot: Slot
    content: bytes
    fingerprint: bytes
    missed: float
    """Seconds of segments before it that could not be had."""


def load_listing(web: HttpClient, url: httpx.URL, inherited: Mapping[str, str]) -> Listing:
    content, response = web.get(url, MAX_PLAYLIST_BYTES)
    return list_segments(parse(content, Variables(response.url, inherited)), response.url)


class Fetcher:
    def __init__(
        self,
        web: HttpClient,
        load: Callable[[], Listing],
        listing: Listing,
        cursor: PlaylistCursor,
        bookmark: Bookmark,
        limit: int = MAX_SEGMENT_BYTES,
    ) -> None:
        self._web = web
        self._load = load
        self._limit = limit
        self._cursor = cursor
        self._fingerprints = deque(bookmark.fingerprints, bookmark.fingerprints.maxlen)
        self._downloads: queue.Queue[Download | Exception] = queue.Queue(WAITING_SEGMENTS)
        self._closed = threading.Event()
        self._key: tuple[httpx.URL | None, bytes] = (None, b"")
        self._header: tuple[object, bytes] = (None, b"")
        self._suspect = False
        self._missed = 0.0
        self._refused = 0
        threading.Thread(target=self._run, args=(listing,), name="live-hls", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def take(self, stop: threading.Event) -> Download | None:
        """None once `stop` is set. Raises Outage, after all that came before it."""
        while not stop.is_set():
            with suppress(queue.Empty):
                item = self._downloads.get(timeout=TICK_SECONDS)
                if isinstance(item, Exception):
                    raise item
                return item
        return None

    def _run(self, listing: Listing) -> None:
        try:
            self._follow(listing)
        except Exception as error:
            self._put(error)

    def _follow(self, listing: Listing) -> None:
        advanced = run_time()
        while True:
            before, looked = self._cursor.last, run_time()
            slots = self._cursor.advance(listing, time.time())
            taken = [self._fetch(slot) for slot in slots if not self._closed.is_set()]
            if any(taken) or (not slots and self._cursor.last != before):
                advanced = run_time()
            if listing.ended:
                raise BroadcastEnded(self._refused)
            if looked - advanced > max(STALL_SEGMENTS * listing.target, MIN_STALL_SECONDS):
                raise Outage(NO_SEGMENTS.format(self._refused) if self._refused else NOT_ADVANCING)
            if self._closed.wait(looked + min(listing.target / 2, MAX_RELOAD_SECONDS) - run_time()):
                return
            listing = self._load()

    def _fetch(self, slot: Slot) -> bool:
        segment = slot.segment
        self._suspect |= slot.suspect
        if segment.is_gap:
            self._missed += segment.duration
            return False
        try:
            content, response = self._web.get(segment.media.url, self._limit, segment.media.span)
        except HttpRefusal as refusal:
            if refusal.status in (401, 403):
                raise
            self._missed, self._refused = self._missed + segment.duration, refusal.status
            return False
        fingerprint = hashlib.sha256(f"{segment.date} {response.headers.get('last-modified')}".encode() + content)
        if self._suspect and fingerprint.digest() in self._fingerprints:
            return False
        self._fingerprints.append(fingerprint.digest())
        content = self._header_of(segment) + self._decrypt(content, segment.media)
        self._put(Download(slot, content, fingerprint.digest(), self._missed))
        self._suspect, self._missed, self._refused = False, 0, 0
        return True

    def _header_of(self, segment: HlsSegment) -> bytes:
        if not (header := segment.header):
            return b""
        # An encoder that begins again may write another header under the old name.
        if self._header[0] != (header.url, header.span) or self._suspect:
            content, _ = self._web.get(header.url, self._limit, header.span)
            # A header is encrypted only if its key was named before it, and the parser keeps no order.
            if not (b"moov" in content or content[:1] == content[188:189] == b"G"):
                content = self._decrypt(content, header)
            drm.check_header(content)
            self._header = (header.url, header.span), content
        return self._header[1]

    def _decrypt(self, content: bytes, resource: Resource) -> bytes:
        if resource.key is None:
            return content
        if self._key[0] != resource.key:
            self._key = resource.key, self._web.get(resource.key, MAX_KEY_BYTES)[0]
        try:
            decryptor = Cipher(algorithms.AES128(self._key[1]), modes.CBC(resource.iv)).decryptor()
            unpadder = padding.PKCS7(128).unpadder()
            return unpadder.update(decryptor.update(content) + decryptor.finalize()) + unpadder.finalize()
        except ValueError:
            raise Outage("the playlist's AES-128 key does not fit its segments. Check the headers.") from None

    def _put(self, item: Download | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._downloads.put(item, timeout=TICK_SECONDS)
                return
