"""The clip buffer: frames and clips of any time that is held, from live segments and from replayed files."""

import asyncio
import bisect
import heapq
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import av
import structlog

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.clip_parts import ClipSource
from framelore.ingest.buffer.clips import TimedClip, make_clip
from framelore.ingest.buffer.frames import read_frames
from framelore.ingest.buffer.pins import Pins
from framelore.ingest.buffer.recorder import GAP_SECONDS
from framelore.ingest.buffer.segment_reader import TIME_ROUNDING, Piece, Segment
from framelore.ingest.buffer.segments import EvictionRank, SegmentIndex
from framelore.ingest.codec.chained_tracks import ChainLink
from framelore.ingest.codec.probe import probe
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Recording

log = structlog.get_logger()

MAX_CLIP_SECONDS = 120.0
"""A longer clip is cut to this. More holds more in memory, and keeps other clips waiting."""
LAST_FRAME_SECONDS = 1.0
"""How long the last frame of a segment stands. Less leaves holes between the segments of a slow camera."""
CLEARANCE_SECONDS = 0.25
"""Between a clip and what is hidden, since a frame, or a packet of sound, lasts a while."""


@dataclass
class _Replayed:
    piece: Piece
    fingerprint: str
    present: bool = True
    has_picture: bool = True
    links: tuple[ChainLink, ...] = ()
    checked: tuple[int, int] | None = None
    """The file's size and time when its content was last compared."""

    def check(self) -> bool:
        """Whether the file is there, and is still the one that was replayed."""
        try:
            status = self.piece.path.stat()
            if self.checked != (status.st_size, status.st_mtime_ns):
                file = probe(self.piece.path)
                self.present, self.has_picture = file.fingerprint == self.fingerprint, "sight" in file.senses
                self.links, self.checked = file.links, (status.st_size, status.st_mtime_ns)
        except (OSError, InputError):
            self.present, self.checked = False, None
        return self.present

    def pieces(self, start: float, end: float) -> list[Piece]:
        whole = self.piece
        linked = (
            replace(whole, start=whole.start + one.start, end=whole.start + one.end, link=one) for one in self.links
        )
        return [piece for piece in linked if start <= piece.end and piece.start <= end] or [whole]


class Footage:
    def __init__(
        self, folder: Path, settings: Callable[[str], StreamSettings], clock: Callable[[], float] = time.time
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._clock = clock
        self.stopped = False
        """While set, nothing is recorded: the disk is nearly full."""
        self._segment_indexes = {
            path.name: self._new_segment_index(path.name) for path in folder.glob("*") if path.is_dir()
        }
        for segment_index in self._segment_indexes.values():
            segment_index.load()
        self._replayed: dict[str, list[_Replayed]] = {}
        self.hidden: dict[str, IntervalSet] = {}
        """By stream, what is not served though a replayed file still holds it."""
        # Transcoding a clip can take many seconds, and no question's frames should wait for it.
        self._frame_readers = ThreadPoolExecutor(2, "frames")
        self._clip_maker = ThreadPoolExecutor(1, "clips")

    def segment_index(self, stream: str) -> SegmentIndex:
        """Where a live stream records."""
        return self._segment_indexes.setdefault(stream, self._new_segment_index(stream))

    def segment_indexes(self) -> dict[str, SegmentIndex]:
        return dict(self._segment_indexes)

    def evict(self, wanted_bytes: float, rank: EvictionRank, before: float) -> int:
        """Delete the oldest video of that rank among all streams, and return its bytes. It blocks."""
        segment_indexes, freed = list(self._segment_indexes.values()), 0
        heads = [
            (head.start, position)
            for position, segment_index in enumerate(segment_indexes)
            if (head := segment_index.oldest(rank))
        ]
        heapq.heapify(heads)
        while heads and freed < wanted_bytes:
            position = heapq.heappop(heads)[1]
            if (head := segment_indexes[position].oldest(rank)) and head.end < before:
                segment_indexes[position].evict(head)
                freed += head.size
                if head := segment_indexes[position].oldest(rank):
                    heapq.heappush(heads, (head.start, position))
        return freed

    def erase(self, stream: str, intervals: IntervalSet) -> None:
        """Delete each segment that holds any of these, pinned or not. It blocks."""
        if segment_index := self._segment_indexes.get(stream):
            newest = segment_index.end
            for segment in segment_index.overlapping(intervals):
                # Unlike in trimming, a file that stays must be heard of.
                segment.path.unlink(missing_ok=True)
                segment_index.delete(segment)
            # An alert's pin reaches past the present, and would outlive the alert.
            onward = IntervalSet((start, inf if end >= newest else end) for start, end in intervals)
            segment_index.repin(lambda pins: Pins(pins.alerts - onward, pins.users - intervals))

    def remove(self, stream: str) -> None:
        """Of a stream that is not running. A replayed file is left where it is. It blocks."""
        self._replayed.pop(stream, None)
        if (segment_index := self._segment_indexes.pop(stream, None)) and segment_index.folder.exists():
            shutil.rmtree(segment_index.folder)

    def trim(self, stream: str) -> None:
        """Hold a stream to its bytes. It blocks."""
        self.segment_index(stream).trim(self._settings(stream).clips.max_bytes)

    def add_recording(self, recording: Recording) -> None:
        """It replaces the stream's recording of the same start."""
        piece = Piece(
            recording.file,
            recording.start,
            recording.end,
            frame_rate=recording.frame_rate,
            sound_track=recording.sound_track,
        )
        added = _Replayed(piece, recording.fingerprint)
        files = [file for file in self._replayed.get(recording.stream, []) if file.piece.start != recording.start]
        bisect.insort(files, added, key=lambda file: file.piece.start)
        self._replayed[recording.stream] = files
        self._clip_maker.submit(added.check)

    def holds(self, stream: str, start: float, end: float) -> bool:
        """Whether any of that interval is held, picture or sound. A deleted file is noticed when read or refreshed."""
        if not (shown := self._unhidden(stream, start, end)):
            return False
        start, end = shown
        return bool(self.segments(stream, start, end)) or any(file.present for file in self._files(stream, start, end))

    def shows(self, stream: str, time: float) -> bool:
        """Whether a picture of that time is held. Like `holds`, it does no I/O."""
        if not self._unhidden(stream, time, time):
            return False
        files = self._files(stream, time, time)
        segments = self.segments(stream, time, time)
        return any(file.present and file.has_picture for file in files) or any(held.has_picture for held in segments)

    async def frame(self, stream: str, time: float) -> Frame | None:
        """The newest frame at or before that time, under its own time. None in a gap."""
        return next(iter(await self.frames(stream, [time])), None)

    async def frames(self, stream: str, times: Iterable[float]) -> list[Frame]:
        """One for each time that is held, in the order asked."""
        return await asyncio.get_running_loop().run_in_executor(self._frame_readers, self._frames, stream, list(times))

    async def clip(self, stream: str, start: float, end: float) -> bytes | None:
        return made.content if (made := await self.timed_clip(stream, start, end)) else None

    async def timed_clip(self, stream: str, start: float, end: float) -> TimedClip | None:
        """An MP4 of what is held of that interval, masked, and at most MAX_CLIP_SECONDS long."""
        return await asyncio.get_running_loop().run_in_executor(self._clip_maker, self._clip, stream, start, end)

    def sources(self, stream: str, start: float, end: float) -> list[ClipSource]:
        """All that is held of that interval, however long. It blocks."""
        return [one for span in self._clear_parts(stream, start, end) if (one := self._source(stream, *span))]

    def still_serves(self, stream: str, source: ClipSource) -> bool:
        """False once some of it has been forgotten, or the masks have changed."""
        is_hidden = self.hidden.get(stream, IntervalSet()).touches(source.start, source.end)
        return not is_hidden and self._settings(stream).masks == source.settings.masks

    async def prune(self) -> None:
        """Hold every stream to its bytes."""
        await asyncio.to_thread(self._trim_all)
        await self.refresh()

    async def refresh(self) -> None:
        """Notice the replayed files and the pinned video that are gone. It deletes no video."""
        await asyncio.to_thread(self._refresh)

    def size(self) -> int:
        """Bytes in segments. Replayed files are the user's own."""
        return sum(segment_index.size for segment_index in list(self._segment_indexes.values()))

    def _new_segment_index(self, stream: str) -> SegmentIndex:
        return SegmentIndex(self._folder / stream, lambda: self.stopped)

    def _frames(self, stream: str, times: list[float]) -> list[Frame]:
        wanted: dict[Piece, list[float]] = defaultdict(list)
        for moment in times:
            if self._unhidden(stream, moment, moment) and (pieces := self._pieces(stream, moment, moment)):
                wanted[pieces[-1]].append(moment)
        found: dict[float, Frame] = {}
        for piece, moments in wanted.items():
            try:
                found |= read_frames(piece, moments, self._settings(stream))
            except av.FFmpegError as error:
                log.warning("footage can't be read", path=str(piece.path), cause=error.strerror)
        # In a file that was cut, the newest frame may be one from before the hole.
        hidden = self.hidden.get(stream, IntervalSet())
        frames = (found[time] for time in times if time in found and not hidden.touches(found[time].time, time))
        return [frame for frame in frames if self._unhidden(stream, frame.time, frame.time)]

    def _clip(self, stream: str, start: float, end: float) -> TimedClip | None:
        if not (shown := self._unhidden(stream, start, end)) or not (source := self._source(stream, *shown)):
            return None
        end = min(source.end, max(source.start, source.pieces[0].start) + MAX_CLIP_SECONDS)
        try:
            return make_clip(replace(source, end=end, pieces=[one for one in source.pieces if one.start < end]))
        except av.FFmpegError as error:
            log.warning("a clip can't be made", stream=stream, cause=error.strerror)
            return None

    def _source(self, stream: str, start: float, end: float) -> ClipSource | None:
        held = [piece for piece in self._pieces(stream, start, end) if start < piece.end and piece.start < end]
        if not held or not end > start:
            return None
        copies = not self.hidden.get(stream, IntervalSet()).touches(min(held[0].start, start), start)
        return ClipSource(held, start, end, self._settings(stream), copies)

    def _trim_all(self) -> None:
        for stream in list(self._segment_indexes):
            self.trim(stream)

    def _refresh(self) -> None:
        for files in list(self._replayed.values()):
            for file in files:
                file.check()
        for segment_index in list(self._segment_indexes.values()):
            segment_index.drop_spent_pins(self._clock())

    def _unhidden(self, stream: str, start: float, end: float) -> TimeRange | None:
        """The longest part of that interval that is clear of what is hidden, by more than a frame."""
        if not (hidden := self.hidden.get(stream)) or end < start:
            return start, end
        if start == end:
            return None if hidden.touches(start, end) else (start, end)
        return max(self._clear_parts(stream, start, end), key=lambda part: part[1] - part[0], default=None)

    def _clear_parts(self, stream: str, start: float, end: float) -> list[TimeRange]:
        hidden = self.hidden.get(stream, IntervalSet())
        parts = [
            (
                first + CLEARANCE_SECONDS * hidden.touches(first, first),
                last - CLEARANCE_SECONDS * hidden.touches(last, last),
            )
            for first, last in hidden.outside(start, end)
        ]
        return [part for part in parts if part[0] < part[1]]

    def _pieces(self, stream: str, start: float, end: float) -> list[Piece]:
        files = [piece for file in self._files(stream, start, end) if file.check() for piece in file.pieces(start, end)]
        return sorted([*files, *self.segments(stream, start, end)], key=lambda piece: piece.start)

    def _files(self, stream: str, start: float, end: float) -> list[_Replayed]:
        files = self._replayed.get(stream, [])
        return [
            file
            for file in files
            if start - TIME_ROUNDING <= file.piece.end and file.piece.start <= end + TIME_ROUNDING
        ]

    def segments(self, stream: str, start: float, end: float) -> list[Segment]:
        segment_index = self._segment_indexes.get(stream)
        # A segment's start is rounded, and may lie just after its first frame.
        segments = segment_index.between(start + TIME_ROUNDING, end + TIME_ROUNDING) if segment_index else []
        # A camera's newest frame is always a little behind the clock.
        return [held for held in segments if start <= held.end + (GAP_SECONDS if held.growing else LAST_FRAME_SECONDS)]
