"""The bounded queue between a WebRTC peer, on the event loop, and the thread that records it."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from framelore.ingest.types.starvation import RunClock

MediaKind = Literal["video", "audio"]

WATCH_EVERY = 0.25
"""Seconds between the peer's looks at its queue."""
MAX_WAIT = 8.0
"""Seconds that a frame may wait. More rides out a slower disk, but the source's clock takes a long wait for a jump."""
MAX_BYTES = 32_000_000
MAX_FRAMES = 2000
STILL_SECONDS = 1.2
"""With no picture for this long, the last may be repeated. Less transcodes a screen that sends one a second."""
REPEAT_LEAD = 0.2
"""Seconds by which a repeat is dated back, so that it comes before a new picture that is on its way."""
STAMP_RANGE = 2**32
"""RTP's timestamps wrap around after this many ticks: 13 hours of video."""
NAL_HEADER = re.compile(rb"\x00\x00\x01(.)", re.DOTALL)
NAL_TYPE_BITS = 0x1F
NAL_PICTURES = frozenset(range(1, 6))
NAL_KEY, NAL_PARAMETERS = 5, 7


@dataclass(frozen=True)
class EncodedFrame:
    """A picture, or some milliseconds of sound, as it was sent."""

    kind: MediaKind
    codec: str
    """Its name in SDP, in lower case."""
    data: bytes
    """Empty where the sender has said that its picture stands still."""
    time: float
    """Seconds on the queue's clock, which both tracks share."""
    key: bool = True
    number: int = 0
    """It counts the pictures, and skips where one is missing."""


class TrackClock:
    """Each RTP track counts from a random instant, so it is pinned to the arrival of its first frame."""

    def __init__(self, stamp: int, arrival: float) -> None:
        self._stamp = stamp
        self._time = arrival

    def place(self, stamp: int, rate: int) -> float:
        step = (stamp - self._stamp + STAMP_RANGE // 2) % STAMP_RANGE - STAMP_RANGE // 2
        self._stamp = stamp
        self._time += step / rate
        return self._time


class PeerQueue:
    """Putting never waits. No picture comes out that depends on a missing one: it would decode to smears."""

    def __init__(self, on_drop: Callable[[], None], clock: Callable[[], float] = time.monotonic) -> None:
        self.offered: dict[MediaKind, str] = {}
        """The codec that each track is expected to use."""
        self.doubtful: set[MediaKind] = set()
        """The tracks that count only if they send from the start."""
        self.unwanted = threading.Event()
        """A reader puts its own signal to stop here, and the peer then hangs up."""
        self.closed = False
        self.fault: str | None = None
        """Why it was closed, unless the sender hung up."""
        self.run_clock = RunClock(WATCH_EVERY, clock)
        """The event loop's, since packets wait in their socket while that is held up. The next three are on it."""
        self.heard: float | None = None
        """When a frame last came, or word that the picture stands still."""
        self.last_frame = self.last_read = self.run_clock.now()
        self.last_key = clock()
        self.awaits_key = True
        self._on_drop = on_drop
        self._clock = clock
        self._changed = threading.Condition()
        self._waiting: deque[tuple[float, EncodedFrame]] = deque()
        self._bytes = 0
        self._clocks: dict[MediaKind, TrackClock] = {}
        self._sent: dict[MediaKind, str] = {}
        self._parameters = b""
        self._last_picture: tuple[float, EncodedFrame] | None = None
        self._pictures_in = self._pictures_out = 0
        self._keyed = False

    @property
    def silence(self) -> float:
        """Seconds since the sender was heard, or since the beginning."""
        return self.run_clock.now() - (self.heard or 0)

    def put(self, kind: MediaKind, codec: str, data: bytes, stamp: int, rate: int) -> None:
        # A browser probes the bandwidth with packets that hold only padding.
        if not data or self.closed:
            return
        now = self._clock()
        self.heard = self.last_frame = self.run_clock.now()
        shown = self._clocks.setdefault(kind, TrackClock(stamp, now)).place(stamp, rate)
        frame = EncodedFrame(kind, codec, data, shown)
        with self._changed:
            self._sent[kind] = codec
            if whole := self._picture(frame, now) if kind == "video" else frame:
                self._append(whole, now)

    def stand_still(self) -> None:
        """The sender reports that it has sent no new picture."""
        now = self._clock()
        with self._changed:
            if self._last_picture and now - self._last_picture[0] > STILL_SECONDS:
                arrival, last = self._last_picture
                self.heard = self.run_clock.now()
                self._pictures_in += 1
                shown = last.time + now - arrival - REPEAT_LEAD
                self._append(replace(last, data=b"", time=shown, key=False, number=self._pictures_in), now)

    def lose_picture(self) -> None:
        """The network lost a part of one, and sending it again did not help."""
        with self._changed:
            self._pictures_in += 1
        self._on_drop()

    def close(self, fault: str | None = None) -> None:
        """What waits can still be read. The first cause stands."""
        with self._changed:
            if not self.closed:
                self.closed, self.fault = True, fault
            self._changed.notify_all()

    def codecs(self, seconds: float, *, of_all: bool) -> dict[MediaKind, str]:
        """Those of the tracks that have sent, once a frame waits, or each has sent, or after that long."""

        def seen() -> dict[MediaKind, str]:
            return dict(self._sent) if self._waiting else {}

        with self._changed:
            self._changed.wait_for(lambda: self.closed or len(seen()) >= (len(self.offered) if of_all else 1), seconds)
            self.last_read = self.run_clock.now()
            return seen()

    def take(self, seconds: float) -> EncodedFrame | None:
        """None if nothing came in that time."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.closed, seconds)
            self.last_read = self.run_clock.now()
            while self._waiting:
                frame = self._pop()
                if frame.kind == "audio":
                    return frame
                self.awaits_key = not frame.key and (self.awaits_key or frame.number != self._pictures_out + 1)
                if not self.awaits_key:
                    self._pictures_out = frame.number
                    return frame
                if frame.data:
                    self._on_drop()
            return None

    def _picture(self, frame: EncodedFrame, now: float) -> EncodedFrame | None:
        data = frame.data
        if frame.codec == "h264":
            units = {header[0] & NAL_TYPE_BITS for header in NAL_HEADER.findall(data)}
            first = next((m for m in NAL_HEADER.finditer(data) if m[1][0] & NAL_TYPE_BITS in NAL_PICTURES), None)
            if NAL_PARAMETERS in units:
                self._parameters = data[: first.start()] if first else data
            if not first:
                return None
            key = NAL_KEY in units
            # Each segment must describe itself, and some senders give their parameters apart, or only once.
            if key and NAL_PARAMETERS not in units:
                data = self._parameters + data
        else:
            key = not data[0] & 1
        self._keyed |= key
        # To join between keyframes is no loss.
        if not self._keyed:
            return None
        self._last_picture = now, frame
        self.last_key = now if key else self.last_key
        self._pictures_in += 1
        return replace(frame, data=data, key=key, number=self._pictures_in)

    def _append(self, frame: EncodedFrame, now: float) -> None:
        self._waiting.append((now, frame))
        self._bytes += len(frame.data)
        while self._waiting and self._is_full(now):
            self._pop()
            self._on_drop()
        self._changed.notify_all()

    def _is_full(self, now: float) -> bool:
        return len(self._waiting) > MAX_FRAMES or self._bytes > MAX_BYTES or now - self._waiting[0][0] > MAX_WAIT

    def _pop(self) -> EncodedFrame:
        _, frame = self._waiting.popleft()
        self._bytes -= len(frame.data)
        return frame
