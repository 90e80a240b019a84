"""One stream's segments on disk, and their eviction. Their names hold their times, so the folder is its own index."""

import bisect
import errno
import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from itertools import takewhile
from math import inf
from pathlib import Path

import av
import structlog

from framelore.config.retention import Pair
from framelore.ingest.buffer.pins import Pins, read_pins, write_pins
from framelore.ingest.buffer.segment_reader import Segment, shown_at
from framelore.ingest.codec.container import demux, open_file
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.wall_clock import Correction

log = structlog.get_logger()

NAME = re.compile(r"(\d+)(?:-(\d+)(-sound)?)?\.ts")
"""Start and end in milliseconds, and a mark if it has no picture. A segment that is being written has only a start."""
TS_PACKET_BYTES = 188
"""A whole segment is a multiple of this. A full disk, or a loss of power, may leave one that is not."""
PINNED_SHARE = 0.5
"""Of a stream's bytes, the most that pins may take. More leaves a stream of many alerts with little else."""
SEAM_SECONDS = 5.0
"""A shorter hole between two segments does not part a pin."""


class EvictionRank(IntEnum):
    """The order in which video is evicted."""

    IDLE = 0
    ACTIVE = 1
    """Also what has not been judged yet."""
    ALERT = 2
    PINNED = 3
    """By a user. It goes only when it is forgotten."""


class SegmentIndex:
    """The recording thread writes, and any thread reads. The lock is never held over I/O."""

    def __init__(self, folder: Path, stopped: Callable[[], bool] = lambda: False) -> None:
        """While `stopped`, no segment is begun."""
        self.folder = folder
        self._stopped = stopped
        self._lock = threading.Lock()
        self._segments: list[Segment] = []
        self.size = 0
        """Bytes."""
        self.inherited_end = 0.0
        """Of what an earlier run recorded."""
        self.pins = self._written = Pins()
        self._pinning = threading.Lock()
        self._ranks: dict[float, EvictionRank] = {}
        """Of each closed segment, by its start."""
        self._queues: dict[EvictionRank, list[Segment]] = {rank: [] for rank in EvictionRank}
        self._bytes: Counter[EvictionRank] = Counter()

    @property
    def end(self) -> float:
        """The latest time held, or 0."""
        with self._lock:
            return self._segments[-1].end if self._segments else 0

    @property
    def last_start(self) -> float:
        with self._lock:
            return self._segments[-1].start if self._segments else 0

    def load(self) -> None:
        """Find what an earlier run left, also the segment that a crash left open."""
        for path in list(self.folder.glob("*.ts")):
            if name := NAME.fullmatch(path.name):
                if not name[2] or path.stat().st_size % TS_PACKET_BYTES:
                    _cut_last_packet(path)
                start, size = int(name[1]) / 1000, path.stat().st_size
                if name[2] and size:
                    self.put(Segment(path, start, int(name[2]) / 1000, size, has_picture=not name[3]))
                elif (torn := _measure(Segment(path, start, start, size))).end > start:
                    # A full disk may have no room for the longer name.
                    with suppress(OSError):
                        self.close(torn)
                else:
                    path.unlink()
        self.inherited_end = self.end
        self.pins = self._written = read_pins(self.folder, _joined(self._segments))
        self._rerank(self.pins.users | self.pins.alerts, EvictionRank.ACTIVE, IntervalSet.touches)

    def begin(self, start: float) -> Segment:
        """A new segment, which is in the index once it has been `put`."""
        if self._stopped():
            raise OSError(errno.ENOSPC, "recording has stopped for lack of room")
        self.folder.mkdir(parents=True, exist_ok=True)
        milliseconds = round(start * 1000)
        return Segment(self.folder / f"{milliseconds}.ts", milliseconds / 1000, milliseconds / 1000, growing=True)

    def put(self, segment: Segment) -> None:
        with self._lock:
            self._remove(segment)
            bisect.insort(self._segments, segment, key=lambda held: held.start)
            self.size += segment.size
            if not segment.growing:
                self._enqueue(segment, EvictionRank.ACTIVE)

    def close(self, segment: Segment) -> None:
        closed = segment.path.with_stem(_stem(segment.start, segment.end, segment.has_picture))
        try:
            segment = replace(segment, path=segment.path.rename(closed))
        finally:
            self.put(replace(segment, growing=False))

    def between(self, start: float, end: float) -> list[Segment]:
        """Those that begin by `end`, from the last that begins by `start`."""
        with self._lock:
            first = bisect.bisect_right(self._segments, start, key=lambda held: held.start)
            last = bisect.bisect_right(self._segments, end, key=lambda held: held.start)
            return self._segments[max(first - 1, 0) : last]

    def repin(self, change: Callable[[Pins], Pins]) -> None:
        """It blocks. Where the pins can't be written, it raises. They hold even so, and the next call tries again."""
        with self._pinning:
            before, self.pins = self.pins, change(self.pins)
            for old, new in ((before.alerts, self.pins.alerts), (before.users, self.pins.users)):
                self._rerank((old - new) | (new - old), EvictionRank.ACTIVE, IntervalSet.touches)
            if self.pins != self._written:
                write_pins(self.folder, self.pins)
                self._written = self.pins

    def redate(self, fix: Correction) -> None:
        """While nothing is recorded. A segment's stamps count from its start, so only its name changes. It blocks."""
        self.inherited_end = fix(self.inherited_end)
        # Pinned at both times meanwhile, so that no moment finds a user's video without its pin.
        self.repin(lambda pins: Pins(pins.alerts | fix.spans(pins.alerts), pins.users | fix.spans(pins.users)))
        for wrong in self.between(fix.after, inf):
            if wrong.start > fix.after and self._is_there(wrong):
                start, end = round(fix(wrong.start), 3), round(fix(wrong.end), 3)
                path = wrong.path.rename(wrong.path.with_stem(_stem(start, end, wrong.has_picture)))
                with self._lock:
                    self._remove(wrong)
                self.put(replace(wrong, path=path, start=start, end=end))
        self.repin(lambda pins: Pins(fix.spans(pins.alerts), fix.spans(pins.users)))

    def mark_idle(self, idle: IntervalSet) -> None:
        self._rerank(idle, EvictionRank.IDLE, IntervalSet.holds)

    def oldest(self, rank: EvictionRank) -> Segment | None:
        with self._lock:
            return next(iter(self._queues[rank]), None)

    def overdue_share(self, limits: Pair) -> float:
        """Of the bytes, those that `expire` would delete."""
        return sum(segment.size for segment in self._expired(limits)) / max(self.size, 1)

    def expire(self, limits: Pair) -> None:
        """Delete the video that ends before the first time or, of an alert's, before the second."""
        for segment in self._expired(limits):
            self.evict(segment)

    def trim(self, max_bytes: float) -> None:
        """What users have pinned beyond their share, as after the bound was lowered, comes on top of it."""
        share = PINNED_SHARE * max_bytes
        while self.size - max(0, self._bytes[EvictionRank.PINNED] - share) > max_bytes and (
            victim := self._next_to_evict(share)
        ):
            self.evict(victim)

    def held_pins(self) -> Pins:
        """The pins as far as their video is there. It blocks."""
        pins = self.pins
        segments = self.overlapping(pins.users | pins.alerts)
        held = _joined(segment for segment in segments if self._is_there(segment))
        return Pins(pins.alerts & held, pins.users & held)

    def drop_spent_pins(self, now: float) -> None:
        """Those whose video is gone. It blocks."""
        # An alert's pin reaches into video that is yet to come.
        coming = IntervalSet([(min(now, self.last_start or now), inf)])

        def unspent(pins: Pins) -> Pins:
            held = self.held_pins()
            return Pins(held.alerts | (pins.alerts & coming), held.users)

        # A full disk must not hold up the maintenance that makes room on it.
        with suppress(OSError):
            self.repin(unspent)

    def overlapping(self, intervals: IntervalSet) -> list[Segment]:
        near = {segment.start: segment for span in intervals for segment in self.between(*span)}
        return [segment for segment in near.values() if intervals.touches(segment.start, segment.end)]

    def evict(self, segment: Segment) -> None:
        """Delete it, unless a user has pinned it, if only since it was picked."""
        with self._lock:
            if self.pins.users.touches(segment.start, segment.end):
                return
            self._remove(segment)
        self.delete(segment)

    def delete(self, segment: Segment) -> None:
        with self._lock:
            self._remove(segment)
        try:
            segment.path.unlink(missing_ok=True)
        except OSError as error:
            log.warning("a segment can't be deleted", path=str(segment.path), cause=error.strerror)

    def _is_there(self, segment: Segment) -> bool:
        """Its file may have been deleted by hand. A growing one changes its name at any moment."""
        if segment.growing or segment.path.exists():
            return True
        with self._lock:
            self._remove(segment)
        return False

    def _expired(self, limits: Pair) -> list[Segment]:
        def before(rank: EvictionRank, limit: float) -> Iterator[Segment]:
            return takewhile(lambda held: held.end < limit, self._queues[rank])

        with self._lock:
            return [
                *before(EvictionRank.IDLE, limits[0]),
                *before(EvictionRank.ACTIVE, limits[0]),
                *before(EvictionRank.ALERT, limits[1]),
            ]

    def _next_to_evict(self, pinned_bytes: float) -> Segment | None:
        """To keep the stream within its own bound."""
        crowded = self._bytes[EvictionRank.ALERT] + self._bytes[EvictionRank.PINNED] > pinned_bytes
        order = (
            (EvictionRank.IDLE, EvictionRank.ALERT, EvictionRank.ACTIVE)
            if crowded
            else (EvictionRank.IDLE, EvictionRank.ACTIVE, EvictionRank.ALERT)
        )
        return next(filter(None, map(self.oldest, order)), None)

    def _rerank(
        self, intervals: IntervalSet, rank: EvictionRank, applies: Callable[[IntervalSet, float, float], bool]
    ) -> None:
        for segment in self.overlapping(intervals):
            with self._lock:
                if applies(intervals, segment.start, segment.end) and (closed := self._dequeue(segment.start)):
                    self._enqueue(closed, rank)

    def _enqueue(self, segment: Segment, rank: EvictionRank) -> None:
        """Pins override the rank that is given."""
        if self.pins.users.touches(segment.start, segment.end):
            rank = EvictionRank.PINNED
        elif self.pins.alerts.touches(segment.start, segment.end):
            rank = EvictionRank.ALERT
        self._ranks[segment.start] = rank
        self._bytes[rank] += segment.size
        bisect.insort(self._queues[rank], segment, key=lambda held: held.start)

    def _dequeue(self, start: float) -> Segment | None:
        if (rank := self._ranks.pop(start, None)) is None:
            return None
        segment = _take(self._queues[rank], start)
        self._bytes[rank] -= segment.size if segment else 0
        return segment

    def _remove(self, segment: Segment) -> None:
        self._dequeue(segment.start)
        if held := _take(self._segments, segment.start):
            self.size -= held.size


def _stem(start: float, end: float, has_picture: bool) -> str:
    return f"{round(start * 1000)}-{round(end * 1000)}{'' if has_picture else '-sound'}"


def _joined(segments: Iterable[Segment]) -> IntervalSet:
    reaching = IntervalSet((segment.start, segment.end + SEAM_SECONDS) for segment in segments)
    return IntervalSet((start, end - SEAM_SECONDS) for start, end in reaching)


def _take(segments: list[Segment], start: float) -> Segment | None:
    index = bisect.bisect_left(segments, start, key=lambda held: held.start)
    return segments.pop(index) if index < len(segments) and segments[index].start == start else None


def _cut_last_packet(path: Path) -> None:
    """It may be half written, which nothing in it tells, and a player stops at a clip that holds such a one."""
    with suppress(av.FFmpegError, OSError):
        with open_file(path) as container:
            last = max((packet.pos or 0 for packet in demux(container)), default=0)
        if last:
            os.truncate(path, last)


def _measure(segment: Segment) -> Segment:
    with suppress(av.FFmpegError), segment.open() as container:
        for packet in container.demux():
            if (shown := shown_at(packet)) is not None:
                end = max(segment.end, shown + segment.offset(container))
                is_picture = container.streams[packet.stream_index].type == "video"
                segment = replace(segment, end=end, has_picture=segment.has_picture or is_picture)
    return segment
