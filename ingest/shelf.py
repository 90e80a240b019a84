"""One stream's segments on disk. Their names hold their times, so the folder is its own index."""

import bisect
import re
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import av
import structlog

from framelore.config.retention import ClipSettings
from framelore.ingest.pieces import Segment, shown_at

log = structlog.get_logger()

NAME = re.compile(r"(\d+)(?:-(\d+)(-sound)?)?\.ts")
"""Start and end in milliseconds, and a mark if it has no picture. A segment that is being written has only a start."""


class Shelf:
    """The recording thread writes, and any thread reads. The lock is never held over I/O."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._segments: list[Segment] = []
        self.size = 0
        """Bytes."""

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
                start, size = int(name[1]) / 1000, path.stat().st_size
                if name[2]:
                    self.put(Segment(path, start, int(name[2]) / 1000, size, has_picture=not name[3]))
                else:
                    self.close(_measure(Segment(path, start, start, size)))

    def begin(self, start: float) -> Segment:
        """A new segment, which is on the shelf once it has been `put`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        milliseconds = round(start * 1000)
        return Segment(self.folder / f"{milliseconds}.ts", milliseconds / 1000, milliseconds / 1000, growing=True)

    def put(self, segment: Segment) -> None:
        with self._lock:
            index = bisect.bisect_left(self._segments, segment.start, key=lambda held: held.start)
            if index < len(self._segments) and self._segments[index].start == segment.start:
                self.size -= self._segments.pop(index).size
            self._segments.insert(index, segment)
            self.size += segment.size

    def close(self, segment: Segment) -> None:
        mark = "" if segment.has_picture else "-sound"
        closed = segment.path.with_stem(f"{segment.path.stem}-{round(segment.end * 1000)}{mark}")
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

    def trim(self, limits: ClipSettings, now: float) -> None:
        while oldest := self._take_excess(limits.max_bytes, now - limits.max_hours * 3600):
            try:
                oldest.path.unlink(missing_ok=True)
            except OSError as error:
                log.warning("a segment can't be deleted", path=str(oldest.path), cause=error.strerror)

    def _take_excess(self, max_bytes: int, expiry: float) -> Segment | None:
        with self._lock:
            if not self._segments or self._segments[0].growing:
                return None
            if self.size <= max_bytes and self._segments[0].end >= expiry:
                return None
            self.size -= self._segments[0].size
            return self._segments.pop(0)


def _measure(segment: Segment) -> Segment:
    with suppress(av.FFmpegError), segment.open() as container:
        for packet in container.demux():
            if (shown := shown_at(packet)) is not None:
                end = max(segment.end, shown + segment.offset(container))
                segment = replace(segment, end=end, has_picture=segment.has_picture or packet.stream.type == "video")
    return segment
