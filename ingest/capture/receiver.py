"""Receives and records a source on one thread, and connects again whenever it is lost."""

import itertools
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import av
import structlog

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.recorder import Recorder, RecorderMaker
from framelore.ingest.capture.demux import MAX_PACKET_SECONDS, AudioHandler, PictureReader, VideoHandler
from framelore.ingest.capture.freeze import FreezeDetector
from framelore.ingest.capture.health import FROZEN, ReconnectDelay, SampleRateCheck
from framelore.ingest.capture.queue import CaptureItem
from framelore.ingest.codec.container import seconds
from framelore.ingest.codec.encoder import restamp
from framelore.ingest.sources.base import ConfirmedOutage, Connection, Outage, Source
from framelore.ingest.sources.clock import SourceClock, Stamp
from framelore.ingest.types.limits import BeyondLimit, FrameRateLimit
from framelore.ingest.types.media import Connected, Cue, Lost, Sense, Shed
from framelore.ingest.types.starvation import ReadLag

log = structlog.get_logger()

FIRST_RETRY = 0.5
LAST_RETRY = 5.0
"""Seconds between tries, which double from the first to the last. More spares a camera, and finds it later."""
LAST_COSTLY_RETRY = 120.0
"""Seconds. More spares a site, and misses more of a broadcast's beginning."""
OUTAGE_SHARE = 0.1
"""A costly source waits for this share of its outage so far, so that a short one ends as soon as a camera's."""
STEADY_SECONDS = 10.0
"""A connection that lasted this long was a good one, and the next try comes soon."""
SETTLING_SECONDS = 0.3
"""How long a new connection is read before it is anchored: enough to drain what waited while it was opened."""
SETTLING_PACKETS = 500
HANG_UP_LAG = 4.0
"""Seconds of read lag from which a source may have hung up for not being read. SRT, the quickest, waits 5."""

Stamped = tuple[av.Packet | Cue, Stamp | None]


class UnconfirmedOutage(Outage):
    """It ended while we were behind. That is the source's outage only if the next try fails too."""


class Backoff:
    """How long to wait before a source is tried again."""

    def __init__(self) -> None:
        self._delay = FIRST_RETRY
        self._outage = 0.0

    def after(self, tried: float, played: float, costly: bool) -> float:
        """Seconds to wait after a try that took `tried` seconds, and gave `played` seconds of media."""
        self._outage += tried
        if played >= STEADY_SECONDS:
            self._delay, self._outage = FIRST_RETRY, 0
        # A try that waited for an answer has spared the camera for that long.
        wait = max(FIRST_RETRY, self._delay - tried)
        if costly:
            wait = max(wait, min(OUTAGE_SHARE * self._outage, LAST_COSTLY_RETRY))
        self._delay = min(2 * self._delay, LAST_RETRY)
        self._outage += wait
        return wait


class Receiver:
    """Only the thread that runs it touches the connection: closing a container from another crashes FFmpeg."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        source: Source,
        footage: Footage,
        anchor: SourceClock,
        put: Callable[[CaptureItem], None],
        clock: Callable[[], float],
        make_recorder: RecorderMaker = Recorder,
    ) -> None:
        self.stop = threading.Event()
        self._stream = stream
        self._settings = settings
        self._source = source
        self._footage = footage
        self._anchor = anchor
        self._put = put
        self._clock = clock
        self._make_recorder = make_recorder
        self._freeze = None if source.is_file else FreezeDetector()
        self._reconnect_delay = ReconnectDelay()
        self._connected: float | None = None
        self._senses: frozenset[Sense] = frozenset()
        self._logged_fault = ""
        # Held while a packet is handled, and never while one is awaited.
        self._handling = threading.Lock()
        self._ending = ExitStack()

    def run(self) -> None:
        backoff, unconfirmed = Backoff(), None
        while not self.stop.is_set():
            self._connected, began = None, time.monotonic()
            outage = self._try()
            if outage and unconfirmed and self._connected is None:
                self._put(unconfirmed)
            unconfirmed = None
            if outage:
                # An outage begins where the media ended, not where that was noticed.
                ended = self._anchor.now(self._clock()) if self._connected is None else self._anchor.newest
                if isinstance(outage, UnconfirmedOutage):
                    unconfirmed = Lost(ended, str(outage))
                    for sense in self._senses:
                        self._put(Shed(ended, ended, sense, 0))
                else:
                    self._put(Lost(ended, str(outage)))
            if self._source.plays_once:
                return
            played = 0 if self._connected is None else self._anchor.newest - self._connected
            self.stop.wait(backoff.after(time.monotonic() - began, played, self._source.is_costly))

    def end_recording(self) -> None:
        """From any thread. Once `stop` is set, nothing is written after this, however long the source is silent."""
        with self._handling:
            self._ending.close()

    def _try(self) -> Outage | None:
        """Receive for as long as one connection lasts, and say why it ended, unless it was meant to."""
        try:
            with self._source.connect(self.stop) as connection:
                if not connection.tracks.streams:
                    raise Outage("the stream has no picture or sound that can be decoded. Set the camera to H.264.")
                lag = ReadLag(connection.run_clock, self._clock)
                try:
                    self._receive(connection, lag)
                finally:
                    self.end_recording()
        except (ConfirmedOutage, BeyondLimit) as outage:
            return Outage(str(outage))
        except Outage as outage:
            was_behind = self._connected is not None and lag.seconds >= HANG_UP_LAG
            may_return = self._source.is_pulled and not self._source.plays_once
            return (UnconfirmedOutage if was_behind and may_return else Outage)(str(outage))
        except Exception as error:
            # One odd stream must not end the retries. The exception's own text may hold the URL.
            where = "".join(traceback.format_tb(error.__traceback__))
            if where != self._logged_fault:
                log.error("receiving failed", stream=self._stream, error=type(error).__name__, where=where)
            self._logged_fault = where
            return Outage(f"the stream could not be read ({type(error).__name__}). Try another codec on the camera.")
        return None

    def _receive(self, connection: Connection, lag: ReadLag) -> None:
        stamped = ((arrival, self._stamp(arrival)) for arrival in lag.follow(connection.arrivals))
        first, rate_check = self._settle(stamped, lag), SampleRateCheck(self._clock)
        video, elapsed, rate = connection.tracks.video, 0.0, FrameRateLimit()
        with self._handling:
            if not first or self.stop.is_set():
                return
            start = shown = reached = self._connected = self._anchor.connect([stamp for _, stamp in first if stamp])
            self._senses = connection.tracks.senses
            self._put(Connected(start, self._senses))
            handlers = self._begin_recording(connection, start, rate_check, lag)
        for arrival, stamp in itertools.chain(first, stamped):
            with self._handling:
                if self.stop.is_set():
                    return
                if isinstance(arrival, Cue):
                    self._put(replace(arrival, time=max(shown + arrival.time, start), end=shown + arrival.end))
                elif stamp:
                    shown, decoded = self._anchor.place(stamp)
                    # One track's step forward must not make the other seem to have stopped.
                    elapsed += min(max(decoded - reached, 0), MAX_PACKET_SECONDS)
                    reached = max(reached, decoded)
                    if video and stamp.track == video.index:
                        rate.count(stamp.decoded, self._clock())
                        if self._source.is_camera:
                            rate_check.see(stamp.shown)
                    handlers[stamp.track].add(restamp(arrival, shown, decoded), elapsed)
                    if not self._source.is_file:
                        self._check(list(dict.fromkeys(handlers.values())), elapsed)

    def _settle(self, stamped: Iterator[Stamped], lag: ReadLag) -> list[Stamped]:
        first = []
        for pair in stamped:
            first.append(pair)
            if len(first) >= SETTLING_PACKETS or lag.listened > SETTLING_SECONDS or self.stop.is_set():
                break
        return first

    def _begin_recording(
        self, connection: Connection, start: float, rate_check: SampleRateCheck, lag: ReadLag
    ) -> dict[int, VideoHandler | AudioHandler]:
        tracks, segment_index = connection.tracks, self._footage.segment_index(self._stream)
        recorder = self._make_recorder(
            segment_index, tracks, lambda: self._footage.trim(self._stream), connection.turned
        )
        self._ending.enter_context(closing(recorder))
        handlers: dict[int, VideoHandler | AudioHandler] = {}
        if video := tracks.video:
            keep = None if recorder.copies_picture else recorder.add_frame
            reader = PictureReader(video, self._settings, start, self._freeze, keep)
            handlers[video.index] = VideoHandler(reader, recorder, self._put, start, self._source.is_file, lag)
        if tracks.audio:
            sound = AudioHandler(tracks, recorder, self._put, start, rate_check, lag)
            handlers |= {track.index: sound for track in tracks.sounds}
        for handler in dict.fromkeys(handlers.values()):
            self._ending.callback(handler.finish)
        return handlers

    def _check(self, handlers: list[VideoHandler | AudioHandler], elapsed: float) -> None:
        for handler in handlers:
            fault = handler.check(elapsed)
            # A broadcast may hold its picture on purpose, and a new connection would interrupt its sound.
            if fault and fault[0] is FROZEN and "hearing" in self._senses and not self._source.is_camera:
                continue
            if fault and self._source.is_pulled and self._reconnect_delay.is_due(*fault, self._anchor.newest):
                raise ConfirmedOutage(fault[0].reason)

    def _stamp(self, packet: av.Packet | Cue) -> Stamp | None:
        if isinstance(packet, Cue):
            return None
        return Stamp(packet.stream_index, seconds(packet.pts, packet), seconds(packet.dts, packet), self._clock())
