"""Pacing and deduplication of a broadcast, which comes in bursts, behind the clock, and repeats after an outage."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import av

from framelore.ingest.codec.container import seconds
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.clock import LAST_PACKET, TICK, Placed, SourceClock, Stamp
from framelore.ingest.types.starvation import run_time
from framelore.ingest.types.wall_clock import JUMP_SECONDS

CATCH_UP_SPEED = 1.25
"""How fast what waits is let in. More is back at the live edge sooner, and asks more of the models."""
PACE_SLACK = 0.5
"""Seconds that may be made up at once after a wait."""

QUIET_SECONDS = 1.0
GAIN_SECONDS = 0.25
"""The burst is over when the media has gained less than this on the clock, for that long."""
MAX_BURST_SECONDS = 90.0
MAX_BURST_BYTES = 64 << 20
"""What outruns the clock by more than these is a file, and is played at its own pace."""
KEPT_SECONDS = 8.0
"""The most of a burst that is kept: the source's clock dates back only so much."""
TAIL_PACKETS = 10
"""So many packets in a row tell where the connection before ended. Fewer may also match elsewhere."""


class BroadcastClock(SourceClock):
    """While `on_air`, the source's stamps are UTC already, and their arrival means nothing."""

    def __init__(self, not_before: float) -> None:
        super().__init__(not_before)
        self.has_past = not_before > 0
        """The stream held something before this source was opened."""
        self.on_air = False
        self.burst_end: Stamp | None = None
        """Where the next connection's opening burst ends, and when. What lies before it is dated back."""
        self._began: float | None = None
        self._decoded: dict[int, float] = {}

    def now(self, clock: float) -> float:
        # What goes on air during an outage may still be in the playlist afterwards.
        return self.newest if self.on_air and self._began else super().now(clock)

    def connect(self, first: Sequence[Stamp]) -> float:
        if not self.on_air:
            known, self.burst_end = self.burst_end, None
            return super().connect([*first, known] if known else first)
        self._check_clock(first[0])
        earliest = min(stamp.decoded or 0 for stamp in first)
        self.newest = self._began = max(self.newest, earliest - TICK)
        self._decoded = {}
        return self._began

    def place(self, stamp: Stamp) -> Placed:
        if not (self.on_air and self._began):
            return super().place(stamp)
        self._check_clock(stamp)
        decoded = max(stamp.decoded or 0, self._decoded.get(stamp.track, self._began) + TICK)
        shown = max(stamp.shown or 0, decoded)
        self._decoded[stamp.track] = decoded
        self.newest = max(self.newest, shown)
        return Placed(shown, decoded)

    def _check_clock(self, stamp: Stamp) -> None:
        """A playlist is dated by the machine's clock, and arrivals follow a jump of that a moment later."""
        if (stamp.decoded or 0) > max(stamp.arrival, self.newest) + JUMP_SECONDS:
            raise Outage("the machine's clock has jumped.")


class Pacer:
    MAX_STEP = 1.0
    """Seconds. A longer step is a hole, which is not waited out."""

    def __init__(self, stop: threading.Event, speed: float = 1.0, max_step: float = MAX_STEP) -> None:
        self._stop = stop
        self._speed = speed
        self._max_step = max_step
        self._position: float | None = None
        self._due = -math.inf

    def wait(self, position: float) -> bool:
        """Until that moment of the media is due. Returns whether to go on."""
        now = time.monotonic()
        if self._position is None:
            self._position, self._due = position, now
        # Tracks interleave, so only a long step back is a new beginning.
        if position > self._position or position < self._position - 2 * self.MAX_STEP:
            step = min(max(position - self._position, 0), self._max_step)
            self._position, self._due = position, max(self._due + step / self._speed, now - PACE_SLACK)
        return not self._stop.wait(self._due - now)


class HeldPacket(NamedTuple):
    position: float
    packet: av.Packet


class OpeningBurst:
    """Lasts over all connections of a source."""

    def __init__(self, clock: BroadcastClock) -> None:
        self._clock = clock
        self._tail: deque[int] = deque(maxlen=TAIL_PACKETS + 1)

    def trim(self, packets: Iterator[av.Packet], stop: threading.Event) -> Iterator[av.Packet]:
        """The same packets, less those that lie before what the stream holds."""
        rest = _positioned(packets)
        held, behind = _hold(rest, stop)
        held = held[self._heard(held) :]
        pacer = Pacer(stop) if behind is None else None
        if behind is not None:
            earliest = max(self._clock.newest + LAST_PACKET, time.time() - KEPT_SECONDS)
            held = [one for one in held if one.position + behind >= earliest]
            if held:
                end, packet = held[-1]
                self._clock.burst_end = Stamp(packet.stream_index, end, end, end + behind)
        for position, packet in itertools.chain(held, rest):
            if pacer and not pacer.wait(position):
                return
            self._tail.append(hash(bytes(packet)))
            yield packet

    def _heard(self, held: list[HeldPacket]) -> int:
        """How many were passed on before. The very last may have been cut short, so it is not compared."""
        tail = list(self._tail)[:-1]
        fingerprints = [hash(bytes(one.packet)) for one in held]
        ends = (end for end in range(len(tail), len(held) + 1) if fingerprints[end - len(tail) : end] == tail)
        return next(ends, -1) + 1 if len(tail) == TAIL_PACKETS else 0


def _positioned(packets: Iterator[av.Packet]) -> Iterator[HeldPacket]:
    position = 0.0
    for packet in packets:
        position = seconds(packet.dts, packet) or position
        yield HeldPacket(position, packet)


def _hold(packets: Iterator[HeldPacket], stop: threading.Event) -> tuple[list[HeldPacket], float | None]:
    """The burst, and what turns its positions into UTC. That is None for media that is not live."""
    held: list[HeldPacket] = []
    size, behind, gained = 0, math.inf, 0.0
    for one in packets:
        held.append(one)
        now, size = time.time(), size + one.packet.size
        if now - one.position < behind - GAIN_SECONDS:
            behind, gained = now - one.position, run_time()
        # A lapse of ours must not pass for the burst's end: all after it would be dated late.
        if run_time() - gained > QUIET_SECONDS or stop.is_set():
            return held, behind
        if one.position - held[0].position > MAX_BURST_SECONDS or size > MAX_BURST_BYTES:
            break
    return held, None
