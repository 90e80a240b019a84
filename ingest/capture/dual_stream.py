"""A camera's two streams as one: the low one (substream) is analysed, and the high one (main stream) is recorded.

Each is anchored to this machine's clock, so they share a time line. The low one is recorded while the high one has no
picture. Where only one has sound, it serves for both.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

import av
import structlog

from framelore.ingest.buffer.recorder import Recorder
from framelore.ingest.buffer.segments import SegmentIndex
from framelore.ingest.capture.queue import CaptureItem
from framelore.ingest.codec.container import Tracks
from framelore.ingest.codec.encoder import times_of
from framelore.ingest.types.media import Connected, Faded, Lost, Sense, Shed, Sound

log = structlog.get_logger()

FAILOVER_SECONDS = 2.5
"""Seconds for which one stream may be silent before the other takes over. Less switches at every hiccup."""
SOUND_ROUNDING = 0.001


class DualStream:
    """Each stream's thread calls its own half."""

    def __init__(
        self,
        stream: str,
        put: Callable[[CaptureItem], None],
        clock: Callable[[], float],
        on_high_lost: Callable[[], None],
    ) -> None:
        self.lock = threading.RLock()
        self.high: _ExclusiveRecorder | None = None
        self._stream = stream
        self._put = put
        self._clock = clock
        self._on_high_lost = on_high_lost
        self._writer: _ExclusiveRecorder | None = None
        self._high_shown = -math.inf
        self._high_error: str | None = None
        self._borrow_from = math.inf
        """The high stream's sound is heard from this time on."""
        self._borrowing = False
        self._heard = -math.inf

    def put_low(self, item: CaptureItem) -> None:
        with self.lock:
            match item:
                case Connected():
                    self._borrow_from = item.time + (FAILOVER_SECONDS if "hearing" in item.senses else 0)
                case Lost():
                    self._borrow_from = math.inf
                    self._end_borrowing()
                case Faded(sense="hearing"):
                    if not self._borrowing:
                        self._put(replace(item, time=max(item.time, self._heard)))
                    return
                case Shed(sense="hearing") if self._borrowing:
                    return
                case Sound():
                    self._borrow_from, self._borrowing = item.end + FAILOVER_SECONDS, False
                    self._hear(item)
                    return
            self._put(item)

    def put_high(self, item: CaptureItem) -> None:
        """Its picture is dropped here, before it is decoded."""
        with self.lock:
            match item:
                case Sound() if item.time >= self._borrow_from:
                    self._borrowing = True
                    self._hear(item)
                case Faded(sense="hearing"):
                    self._end_borrowing()
                case Shed(sense="hearing") if self._borrowing:
                    self._put(item)
                case Lost():
                    self._end_borrowing()
                    if self._high_error is None:
                        self._on_high_lost()
                    if item.reason != self._high_error:
                        log.error("record_url is down, so url is recorded", stream=self._stream, cause=item.reason)
                    self._high_error = item.reason
                case Connected() if self._high_error:
                    log.info("record_url is back", stream=self._stream)
                    self._high_error = None

    def low_recorder(
        self, segment_index: SegmentIndex, tracks: Tracks, on_closed: Callable[[], None], turned: bool
    ) -> Recorder:
        return _ExclusiveRecorder(self, segment_index, tracks, on_closed, turned)

    def high_recorder(
        self, segment_index: SegmentIndex, tracks: Tracks, on_closed: Callable[[], None], turned: bool
    ) -> Recorder:
        with self.lock:
            self.high = _ExclusiveRecorder(
                self, segment_index, tracks, on_closed, turned, borrows_sound=tracks.audio is None
            )
            return self.high

    def claim(self, recorder: "_ExclusiveRecorder", shows: bool, can_begin: bool) -> bool:
        """Whether a recorder may write its packet. One at a time does."""
        is_high = recorder is self.high
        if recorder is not self._writer:
            free = self._writer is None or abs(self._clock() - self._high_shown) > FAILOVER_SECONDS
            if not (can_begin and (shows if is_high else free)):
                return False
            if self._writer:
                self._writer.end_segment()
            self._writer = recorder
        if is_high and shows:
            self._high_shown = self._clock()
        return True

    def leave(self, recorder: "_ExclusiveRecorder") -> None:
        self._writer = None if self._writer is recorder else self._writer
        self.high = None if self.high is recorder else self.high

    def _hear(self, sound: Sound) -> None:
        if sound.time >= self._heard - SOUND_ROUNDING:
            self._heard = sound.end
            self._put(sound)

    def _end_borrowing(self) -> None:
        if self._borrowing:
            self._borrowing = False
            self._put(Faded(self._heard, "hearing"))


class _ExclusiveRecorder(Recorder):
    """Writes only while the buffer is its own."""

    def __init__(
        self,
        dual: DualStream,
        segment_index: SegmentIndex,
        tracks: Tracks,
        on_closed: Callable[[], None],
        turned: bool,
        borrows_sound: bool = False,
    ) -> None:
        super().__init__(segment_index, tracks, on_closed, turned, borrows_sound)
        self._dual = dual
        self._borrows_sound = borrows_sound

    def add_sound(self, packet: av.Packet, frames: list[tuple[float, av.AudioFrame]]) -> None:
        super().add_sound(packet, frames)
        with self._dual.lock:
            if (high := self._dual.high) and high._borrows_sound:
                high.add_sound_frames(frames)

    def close(self) -> None:
        with self._dual.lock:
            try:
                super().close()
            finally:
                self._dual.leave(self)

    def _write(self, sense: Sense, packet: av.Packet) -> None:
        with self._dual.lock:
            # The index is ordered by start, and a segment that began earlier would be hidden by the one before it.
            can_begin = packet.is_keyframe and times_of(packet)[0] > self._segment_index.last_start + SOUND_ROUNDING
            if self._dual.claim(self, sense == "sight", can_begin):
                super()._write(sense, packet)
