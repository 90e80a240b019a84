"""Footage of any length as MP4 files to keep, at its own size. A place in a file is that long after its start."""

import math
import statistics
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import av

from framelore.ingest.buffer.clip_parts import ClipPart, ClipSource, parts_of
from framelore.ingest.buffer.clips import write_clip
from framelore.ingest.buffer.recorder import GAP_SECONDS
from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.codec.container import seconds
from framelore.ingest.codec.encoder import times_of
from framelore.ingest.types.intervals import IntervalSet, TimeRange

FILE_SECONDS = 900.0
"""A longer stretch makes several files. Each is made whole in the temporary folder before it is sent."""
OVERLAP_SECONDS = 1.0
"""Where a recording is cut between keyframes, a copy may end some frames early. The next file has them."""
LARGEST_SIDE = 4096
"""Pixels of a picture that is transcoded. Players refuse larger H.264."""
HOLE_SECONDS, HOLE_STEPS = 1.0, 3
"""Frames that are further apart than this, and than so many of their usual steps, have a gap between them."""


@dataclass(frozen=True)
class Cut:
    """What goes into one file."""

    source: ClipSource
    parts: Sequence[ClipPart]


@dataclass(frozen=True)
class ClipFile:
    start: float
    held: IntervalSet
    """As its packets tell: those of the picture, if it has one."""
    has_picture: bool
    has_sound: bool
    is_copy: bool
    """The picture's packets are the source's own."""


def cuts_of(source: ClipSource) -> Iterator[Cut]:
    """It blocks."""
    run: list[ClipPart] = []
    for part in parts_of(source):
        if run and _begins_file(part, run):
            yield from _cuts(source, run)
            run = []
        run.append(part)
    if run:
        yield from _cuts(source, run)


def write_file(path: Path, cut: Cut, stop: threading.Event) -> ClipFile | None:
    """It blocks, until `stop` is set. None if nothing could be read."""
    shown: dict[str, list[TimeRange]] = {"video": [], "audio": []}

    def note(packet: av.Packet) -> None:
        if stop.is_set():
            raise CancelledError
        assert packet.stream
        shown[packet.stream.type].append((times_of(packet)[0], seconds(packet.duration, packet) or 0))

    is_copy = write_clip(path, cut.source, cut.parts, LARGEST_SIDE, note)
    if not (held := _held(sorted(shown["video"] or shown["audio"]), cut.source)):
        return None
    return ClipFile(cut.source.start, held, bool(shown["video"]), bool(shown["audio"]), is_copy)


def _begins_file(part: ClipPart, run: list[ClipPart]) -> bool:
    """One picture format in a file lets it be copied, where it would have to be scaled and encoded again."""
    last, length = run[-1], part.piece.start - run[0].piece.start
    if not (isinstance(part.piece, Segment) and isinstance(last.piece, Segment)):
        return True
    # A camera's sound may begin a little before its first picture.
    is_lead = last.picture is None and length < GAP_SECONDS
    is_other = part.picture != last.picture and not is_lead
    return is_other or length >= FILE_SECONDS or part.piece.start - last.piece.end > GAP_SECONDS


def _cuts(source: ClipSource, run: list[ClipPart]) -> Iterator[Cut]:
    start, end = max(source.start, run[0].piece.start), min(source.end, run[-1].piece.end)
    count = 1 if isinstance(run[0].piece, Segment) else math.ceil((end - start) / FILE_SECONDS)
    for index in range(count):
        first, last = (start + (end - start) * edge / count for edge in (index, index + 1))
        yield Cut(replace(source, start=first, end=min(end, last + OVERLAP_SECONDS)), run)


def _held(packets: list[TimeRange], source: ClipSource) -> IntervalSet:
    """From each packet's place in the clip and its duration."""
    steps = [after[0] - before[0] for before, after in pairwise(packets)]
    longest = max(HOLE_SECONDS, HOLE_STEPS * statistics.median(steps or [0]))
    lengths = [step if step <= longest else 0 for step in steps] + [duration for _, duration in packets[-1:]]
    spans = (
        (source.start + max(time, 0), min(source.end, source.start + time + length + 1e-3))
        for (time, _), length in zip(packets, lengths, strict=True)
    )
    return IntervalSet((start, end) for start, end in spans if start < end)
