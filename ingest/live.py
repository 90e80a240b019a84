"""A live stream: a thread receives and records it, and connects again whenever it is lost."""

import asyncio
import threading
import time
import traceback
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import av
import structlog

from framelore.config.streams import StreamSettings
from framelore.ingest.anchor import Anchor, Stamp
from framelore.ingest.connection import Connection, Finder, Outage, Source
from framelore.ingest.encoding import restamp
from framelore.ingest.footage import Footage
from framelore.ingest.handover import Handover, Item, Undecoded
from framelore.ingest.media import Connected, Cue, Faded, Lost, Media, Shed
from framelore.ingest.reception import PictureReception, SoundReception
from framelore.ingest.recorder import Recorder
from framelore.ingest.sources import find_source
from framelore.ingest.tracks import Tracks, seconds

log = structlog.get_logger()

FIRST_RETRY = 0.5
LAST_RETRY = 5.0
"""Seconds between tries, which double from the first to the last. More spares a camera, and finds it later."""
STEADY_SECONDS = 10.0
"""A connection that lasted this long was a good one, and the next try comes soon."""
SETTLING_SECONDS = 0.3
"""How long a new connection is read before it is anchored: enough to drain what waited while it was opened."""
SETTLING_PACKETS = 500


async def play_live(
    stream: str,
    settings: StreamSettings,
    footage: Footage,
    not_before: float = 0,
    clock: Callable[[], float] = time.time,
    find: Finder = find_source,
) -> AsyncGenerator[Media | Connected | Faded | Lost | Shed]:
    """Never ends, unless the source is a file. Raises InputError for a URL or a file that can never play.

    Times are at or after `not_before`, and within a sense they only rise. Closing the generator waits for the
    thread, and so for the last segment.
    """
    source = await asyncio.to_thread(find, stream, settings)
    loop = asyncio.get_running_loop()
    news = asyncio.Event()
    handover = Handover(lambda: loop.call_soon_threadsafe(news.set))
    anchor = source.anchor(max(not_before, footage.shelf(stream).end))
    receiver = Receiver(stream, settings, source, footage, anchor, handover.put, clock)
    threads = ThreadPoolExecutor(2, f"live-{stream}")
    receiving = loop.run_in_executor(threads, receiver.run)
    receiving.add_done_callback(lambda _: news.set())
    try:
        while (item := handover.take()) is not None or not receiving.done():
            if item is None:
                await news.wait()
                news.clear()
            elif isinstance(item, Undecoded):
                for frame in await loop.run_in_executor(threads, item.decode):
                    yield frame
            else:
                yield item
    finally:
        receiver.stop.set()
        threads.shutdown(wait=False)
        await receiving


class Receiver:
    """All of it runs on one thread: closing a container from another crashes FFmpeg."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        source: Source,
        footage: Footage,
        anchor: Anchor,
        put: Callable[[Item], None],
        clock: Callable[[], float],
    ) -> None:
        self.stop = threading.Event()
        self._stream = stream
        self._settings = settings
        self._source = source
        self._footage = footage
        self._shelf = footage.shelf(stream)
        self._anchor = anchor
        self._put = put
        self._clock = clock
        self._connected: float | None = None

    def run(self) -> None:
        delay = FIRST_RETRY
        while True:
            self._connected = None
            if reason := self._try():
                # An outage begins where the media ended, not where that was noticed.
                lost = self._anchor.now(self._clock()) if self._connected is None else self._anchor.newest
                self._put(Lost(lost, reason))
            if self._connected is not None and self._anchor.newest - self._connected >= STEADY_SECONDS:
                delay = FIRST_RETRY
            if self._source.plays_once or self.stop.wait(delay):
                return
            delay = min(2 * delay, LAST_RETRY)

    def _try(self) -> str | None:
        """Receive for as long as one connection lasts, and say why it ended, unless it was meant to."""
        try:
            with self._source.connect(self.stop) as connection:
                if not connection.tracks.streams:
                    raise Outage("the stream has no picture or sound that can be decoded. Set the camera to H.264.")
                self._receive(connection)
        except Outage as outage:
            return str(outage)
        except Exception as error:
            # One odd stream must not end the retries. The exception's own text may hold the URL.
            where = "".join(traceback.format_tb(error.__traceback__))
            log.error("receiving failed", stream=self._stream, error=type(error).__name__, where=where)
            return f"the stream could not be read ({type(error).__name__}). Try another codec on the camera."
        return None

    def _receive(self, connection: Connection) -> None:
        tracks = connection.tracks
        recorder = Recorder(self._shelf, tracks, lambda: self._footage.trim(self._stream), turned=connection.turned)
        receptions: dict[int, PictureReception | SoundReception] = {}
        if tracks.video:
            receptions[tracks.video.index] = PictureReception(tracks.video, self._settings, recorder, self._put)
        if tracks.audio:
            receptions[tracks.audio.index] = SoundReception(tracks.audio, recorder, self._put)
        with closing(recorder), ExitStack() as ending:
            for reception in receptions.values():
                ending.callback(reception.finish)
            for arrival in self._anchored(connection.arrivals, tracks):
                if isinstance(arrival, Cue):
                    self._put(arrival)
                else:
                    receptions[arrival.stream_index].add(arrival)
                if self.stop.is_set():
                    return

    def _anchored(self, arrivals: Iterator[av.Packet | Cue], tracks: Tracks) -> Iterator[av.Packet | Cue]:
        """The same, with times in UTC."""
        opened = self._clock()
        stamped = ((arrival, self._stamp(arrival)) for arrival in arrivals)
        first = []
        for pair in stamped:
            first.append(pair)
            if len(first) >= SETTLING_PACKETS or self._clock() - opened > SETTLING_SECONDS:
                break
        if not first:
            return
        shown = self._connected = self._anchor.connect([stamp for _, stamp in first if stamp])
        self._put(Connected(shown, tracks.senses))
        for batch in (first, stamped):
            for arrival, stamp in batch:
                if isinstance(arrival, Cue):
                    yield replace(arrival, time=max(shown + arrival.time, self._connected), end=shown + arrival.end)
                elif stamp:
                    shown, decoded = self._anchor.place(stamp)
                    yield restamp(arrival, shown, decoded)

    def _stamp(self, packet: av.Packet | Cue) -> Stamp | None:
        if isinstance(packet, Cue):
            return None
        return Stamp(packet.stream_index, seconds(packet.pts, packet), seconds(packet.dts, packet), self._clock())
