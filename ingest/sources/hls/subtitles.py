"""An HLS subtitle rendition: segments of WebVTT (RFC 8216, 3.5) become cues at the times of their picture."""

import math
import queue
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import structlog

from framelore.ingest.files.cue_speakers import CueSpeakers
from framelore.ingest.files.cue_text import JOINED_SECONDS, parse_cues, unrolled
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.hls.fetcher import TICK_SECONDS, Bookmark, BroadcastEnded, Fetcher
from framelore.ingest.sources.hls.playlist import HlsSegment, Listing
from framelore.ingest.sources.hls.timeline import MAX_BACKFILL, PlaylistCursor, Slot
from framelore.ingest.sources.http_client import HttpClient
from framelore.ingest.types.media import Cue

log = structlog.get_logger()

STAMP_RATE = 90_000
WRAP_SECONDS = 2**33 / STAMP_RATE
"""MPEG's stamps begin again after this long. Those of cues go on."""
TIMESTAMP_MAP = re.compile(r"^X-TIMESTAMP-MAP=(?=.*LOCAL:\s*([\d:.]{1,20}))(?=.*MPEGTS:\s*(\d{1,20}))", re.MULTILINE)
RETRY_SECONDS = (2.0, 60.0)
"""The shortest and the longest wait before a playlist that failed is asked for again."""
MAX_SEGMENT_BYTES = 4 << 20
WAITING_SEGMENTS = 64
"""Read ahead of the picture. It covers what is fetched after an outage."""
MAX_WAITING_CUES = 5000
"""With so many that wait for their picture, no more segments are taken."""
MAX_CUE_SECONDS, MAX_CUE_CHARACTERS = 60.0, 2000
EDGE_SECONDS = 0.25
"""By which a cue may lie outside a segment of the picture, whose stated length is rounded."""
REMEMBERED = 128
"""Segments of the picture that a late cue may belong to, and cues that a new one may repeat."""
ROLLED_CUES = 12
"""Over so many it is judged whether the captions scroll."""


class Subtitles(NamedTuple):
    slot: Slot
    cues: list[Cue]
    """At the stamps of the picture."""


class _Played(NamedTuple):
    slot: Slot
    stamp: float
    time: float


def read_segment(content: bytes) -> list[Cue]:
    """Its cues, at the stamps of the picture. Raises Outage."""
    text = re.sub("\r\n?", "\n", content.decode("utf-8-sig", "replace"))
    if text.strip() and not text.lstrip().startswith("WEBVTT"):
        raise Outage("its segments are not WebVTT.")
    shift = 0.0
    if found := TIMESTAMP_MAP.search(text.partition("-->")[0]):
        try:
            local = sum(float(part) * 60**place for place, part in enumerate(reversed(found[1].split(":"))))
        except ValueError:
            return []
        shift = int(found[2]) / STAMP_RATE - local
    return [
        replace(cue, time=cue.time + shift, end=min(cue.end, cue.time + MAX_CUE_SECONDS) + shift)
        for cue in parse_cues(text)
        if cue.time < cue.end and 0 < len(cue.text) <= MAX_CUE_CHARACTERS
    ]


class SubtitleFetcher:
    """Follows the playlist on its own thread, and takes it up again after a failure. The picture never waits."""

    def __init__(self, web: HttpClient, load: Callable[[], Listing], is_recording: bool) -> None:
        self._web = web
        self._load = load
        self._is_recording = is_recording
        self._segments: queue.Queue[Subtitles] = queue.Queue(WAITING_SEGMENTS)
        self._closed = threading.Event()
        self._last: HlsSegment | None = None
        threading.Thread(target=self._run, name="live-hls-subtitles", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def take(self) -> Subtitles | None:
        return None if self._segments.empty() else self._segments.get()

    def _run(self) -> None:
        delay, told = RETRY_SECONDS[0], ""
        while not self._closed.is_set():
            before = self._last
            try:
                self._follow()
            except Exception as error:
                if self._closed.is_set() or (isinstance(error, BroadcastEnded) and not error.refused):
                    return
                # Another exception's text may hold the URL.
                cause = str(error) if isinstance(error, Outage) else type(error).__name__
                if cause != told:
                    log.warning("the subtitles can't be read, so speech is recognised instead", cause=cause)
                told = cause
            delay = min(2 * delay, RETRY_SECONDS[1]) if self._last is before else RETRY_SECONDS[0]
            self._closed.wait(delay)

    def _follow(self) -> None:
        listing = self._load()
        # The picture may begin before the newest subtitles do, so it starts before all that are listed.
        last = self._last or next((HlsSegment(-1, 0, one.media) for one in listing.segments), None)
        cursor = PlaylistCursor(last, 0, math.inf, self._is_recording)
        with closing(Fetcher(self._web, self._load, listing, cursor, Bookmark(), MAX_SEGMENT_BYTES)) as fetcher:
            while download := fetcher.take(self._closed):
                segment = Subtitles(download.slot, read_segment(download.content))
                self._last = download.slot.segment
                while not self._closed.is_set():
                    with suppress(queue.Full):
                        self._segments.put(segment, timeout=TICK_SECONDS)
                        break


class CueTimeline:
    """Ties cues to the segments of the picture that have their stamps, and gives each once. It does no I/O."""

    def __init__(self, take: Callable[[], Subtitles | None], language: str) -> None:
        self._take = take
        self._language = language
        self._played: deque[_Played] = deque(maxlen=REMEMBERED)
        self._waiting: list[tuple[Slot, Cue]] = []
        self._placed: list[tuple[Slot, Cue]] = []
        """In UTC, the latest first."""
        self._given: deque[tuple[Slot, Cue]] = deque(maxlen=REMEMBERED)
        self._shown: deque[Cue] = deque(maxlen=ROLLED_CUES)
        self._speakers = CueSpeakers()

    def play(self, slot: Slot, stamp: float, time: float) -> None:
        """A segment of the picture begins with that stamp, at that time."""
        self._played.append(_Played(slot, stamp, time))
        self._waiting = self._place(self._waiting)

    def due(self, time: float) -> Iterator[Cue]:
        """Those that have begun by then, in UTC."""
        while self._played and len(self._waiting) + len(self._placed) < MAX_WAITING_CUES and (taken := self._take()):
            self._waiting += self._place([(taken.slot, cue) for cue in taken.cues])
        while self._placed and self._placed[-1][1].time <= time:
            slot, cue = self._placed.pop()
            is_repeat = any(
                (other.text, other.speaker) == (cue.text, cue.speaker)
                # A cue that spans segments is in each of them: whole, or cut at their edges.
                and (
                    other.time - JOINED_SECONDS
                    <= cue.time
                    <= (other.time if own is slot else other.end) + JOINED_SECONDS
                )
                for own, other in self._given
            )
            self._given.append((slot, cue))
            if not is_repeat:
                self._shown.append(cue)
                fresh = unrolled(list(self._shown))[-1]
                if (fresh.time, fresh.end) == (cue.time, cue.end):
                    yield from self._speakers.turns(replace(fresh, language=self._language))

    def _place(self, cues: list[tuple[Slot, Cue]]) -> list[tuple[Slot, Cue]]:
        """Returns those whose picture may yet come."""
        waiting, placed = [], []
        for slot, cue in cues:
            behind = self._played[-1].slot.aired - slot.aired - slot.segment.duration
            if (time := self._time_of(slot, cue.time, behind > slot.doubt)) is not None:
                placed.append((slot, replace(cue, time=time, end=time + cue.end - cue.time)))
            elif behind < MAX_BACKFILL:
                waiting.append((slot, cue))
        self._placed = sorted([*self._placed[::-1], *placed], key=lambda pair: pair[1].time)[::-1]
        return waiting

    def _time_of(self, slot: Slot, stamp: float, is_overdue: bool) -> float | None:
        """Stamps recur after a discontinuity. Where the playlists count those differently, air time must tell."""
        best, found = math.inf, None
        for played in self._played:
            own, away = played.slot, abs(played.slot.aired - slot.aired)
            is_near = away < max(own.segment.duration, slot.segment.duration) + own.doubt + slot.doubt
            into = math.remainder(stamp - played.stamp, WRAP_SECONDS)
            belongs = own.segment.discontinuity == slot.segment.discontinuity or (is_overdue and is_near)
            if belongs and -EDGE_SECONDS <= into < own.segment.duration + EDGE_SECONDS and away < best:
                best, found = away, played.time + into
        return found
