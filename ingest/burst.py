"""A station opens each connection with its last seconds at once. After an outage, some of them were heard already."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av

from framelore.ingest.air import AirTime, Pacer
from framelore.ingest.anchor import LAST_PACKET, Stamp
from framelore.ingest.tracks import seconds

QUIET_SECONDS = 1.0
GAIN_SECONDS = 0.25
"""The burst is over when the media has gained less than this on the clock, for that long."""
MAX_BURST_SECONDS = 90.0
MAX_BURST_BYTES = 64 << 20
"""What outruns the clock by more than these is a file, and is played at its own pace."""
KEPT_SECONDS = 8.0
"""The most of a burst that is kept: the anchor dates back only so much."""
TAIL_PACKETS = 10
"""So many packets in a row tell where the connection before ended. Fewer may also match elsewhere."""


class Held(NamedTuple):
    position: float
    packet: av.Packet


class Burst:
    """Lasts over all connections of a source."""

    def __init__(self, anchor: AirTime) -> None:
        self._anchor = anchor
        self._tail: deque[int] = deque(maxlen=TAIL_PACKETS + 1)

    def trim(self, packets: Iterator[av.Packet], stop: threading.Event) -> Iterator[av.Packet]:
        """The same packets, less those that lie before what the stream holds."""
        rest = _positioned(packets)
        held, behind = _hold(rest, stop)
        held = held[self._heard(held) :]
        pacer = Pacer(stop) if behind is None else None
        if behind is not None:
            earliest = max(self._anchor.newest + LAST_PACKET, time.time() - KEPT_SECONDS)
            held = [one for one in held if one.position + behind >= earliest]
            if held:
                end, packet = held[-1]
                self._anchor.burst_end = Stamp(packet.stream_index, end, end, end + behind)
        for position, packet in itertools.chain(held, rest):
            if pacer and not pacer.wait(position):
                return
            self._tail.append(hash(bytes(packet)))
            yield packet

    def _heard(self, held: list[Held]) -> int:
        """How many were passed on before. The very last may have been cut short, so it is not compared."""
        tail = list(self._tail)[:-1]
        prints = [hash(bytes(one.packet)) for one in held]
        ends = (end for end in range(len(tail), len(held) + 1) if prints[end - len(tail) : end] == tail)
        return next(ends, -1) + 1 if len(tail) == TAIL_PACKETS else 0


def _positioned(packets: Iterator[av.Packet]) -> Iterator[Held]:
    position = 0.0
    for packet in packets:
        position = seconds(packet.dts, packet) or position
        yield Held(position, packet)


def _hold(packets: Iterator[Held], stop: threading.Event) -> tuple[list[Held], float | None]:
    """The burst, and what turns its positions into UTC. That is None for media that is not live."""
    held: list[Held] = []
    size, behind, gained = 0, math.inf, 0.0
    for one in packets:
        held.append(one)
        now, size = time.time(), size + one.packet.size
        if now - one.position < behind - GAIN_SECONDS:
            behind, gained = now - one.position, now
        if now - gained > QUIET_SECONDS or stop.is_set():
            return held, behind
        if one.position - held[0].position > MAX_BURST_SECONDS or size > MAX_BURST_BYTES:
            break
    return held, None
