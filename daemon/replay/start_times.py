"""When each recording began, and the order in which those of one stream play."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from math import inf, remainder
from pathlib import Path
from typing import Literal

from framelore.daemon.replay.file_times import NamedTime, named_time
from framelore.ingest.codec.probe import MediaFile, probe

TimeSource = Literal["auto", "name", "metadata", "modified", "none"]

SLACK_SECONDS = 1.0
"""Containers round their lengths and names their times, so files that follow one another may overlap by this much."""
MOST_OVERLAP_SECONDS = 30.0
"""A camera repeats a few seconds in its next clip. A file that overlaps another by more has a wrong time."""
AGREEING_SECONDS = 5.0
"""How far a file's name and its metadata may differ, and mean the same moment."""
ZONE_STEP_SECONDS = 900
DAY_SECONDS = 86400
CAMERA_RATES = (0.9, 61)
"""Frames a second. A name whose start and end imply a rate outside these gives no length."""
UNDATED = "it has no time of its own"


@dataclass(frozen=True)
class Clip:
    file: MediaFile
    start: float | None = None
    """None where it has no time of its own."""
    doubt: str = ""
    """Why its start is a guess, or why it has none."""
    by_local_name: bool = False
    dated: bool = False
    """The user or its name gave its start. Metadata alone may give the time of an export, unless the user chose it."""


def examine(path: Path, zone: tzinfo, source: TimeSource, frame_rate: float | None) -> Clip:
    """It blocks."""
    file, named = probe(path, frame_rate), named_time(path, datetime.now(UTC))
    if file.frame_rate and not frame_rate and named and named.length:
        implied = file.frame_rate * file.duration / named.length
        if CAMERA_RATES[0] <= implied <= CAMERA_RATES[1]:
            file = probe(path, round(implied, 3))
    if source == "modified":
        return Clip(file, file.modified - file.duration)
    created = _timestamp(file.created, zone) if file.created and source in ("auto", "metadata") else None
    if named and source in ("auto", "name") and (named.sure or created is None):
        clip = _by_name(file, named, created, zone)
        return replace(clip, dated=clip.dated and (named.sure or source == "name"))
    if created and created > datetime.now(UTC).timestamp() + DAY_SECONDS:
        return Clip(file, created, "its metadata gives a time in the future")
    return Clip(file, created, "" if created else UNDATED, dated=bool(created) and source == "metadata")


def _by_name(file: MediaFile, named: NamedTime, created: float | None, zone: tzinfo) -> Clip:
    # In the hour that is repeated when the clocks go back, a local time has two readings too.
    readings = {_timestamp(one.replace(fold=fold), zone): one for one in named.readings for fold in (0, 1)}
    hint = file.modified - file.duration if created is None else created
    nearest = min(readings, key=lambda reading: abs(reading - hint))
    settled = abs(nearest - hint) < DAY_SECONDS
    if len(named.readings) > 1 and not settled:
        return Clip(file, created, "" if created else "its name does not tell the day from the month")
    start = nearest if settled else min(readings)
    doubt = "its name can be read in two ways" * (len(readings) > 1) or "its name looks like a time" * (not named.sure)
    clip = Clip(file, start, doubt, readings[start].tzinfo is None, dated=True)
    if created is None:
        return clip
    # Some phones stamp a recording as it ends.
    for stamp in sorted(
        (created, created - file.duration), key=lambda one: abs(remainder(one - start, ZONE_STEP_SECONDS))
    ):
        shift = round((stamp - start) / ZONE_STEP_SECONDS) * ZONE_STEP_SECONDS
        if abs(stamp - start - shift) > AGREEING_SECONDS or abs(shift) > DAY_SECONDS:
            continue
        if not shift:
            return Clip(file, created if stamp == created else start, dated=True)
        if clip.by_local_name and start + shift == round(_timestamp(readings[start], UTC), 6):
            return replace(clip, doubt="its metadata calls the time in its name UTC, as a camera with no zone does")
        return Clip(file, start + shift, dated=True)
    # Exporting, converting or sending a recording gives it a later time, never an earlier one.
    earlier, later = sorted((start, created))
    # But a clock that was never set begins on the first of January, years ago.
    is_new_year = datetime.fromtimestamp(earlier + DAY_SECONDS, UTC).timetuple().tm_yday <= 3
    is_unset = is_new_year and later - earlier > 365 * DAY_SECONDS
    chosen = later if is_unset else earlier
    doubt = f"its name says {tell(start, zone)}, and its metadata {tell(created, zone)}"
    return Clip(file, chosen, doubt, dated=chosen == start)


def line_up(clips: Sequence[Clip], start: float | None) -> list[Clip]:
    """In the order of their times. One with none follows the file before it where there is room, else the last.

    A `start` is that of the first, and moves the others with it.
    """
    runs: list[list[Clip]] = []
    for clip in clips:
        if clip.start is not None or not runs:
            runs.append([])
        runs[-1].append(clip)
    leading = runs.pop(0) if runs and runs[0][0].start is None else []
    ordered = _without_clashes([clip for run in sorted(runs, key=lambda run: run[0].start or 0) for clip in run])
    fitted, left_over = _fit(ordered)
    if start is None or not clips:
        return fitted + leading + left_over
    if not fitted:
        return [Clip(leading[0].file, start, dated=True), *(Clip(clip.file) for clip in leading[1:])]
    if leading:
        return [Clip(leading[0].file, start, dated=True), *leading[1:], *fitted, *left_over]
    shift = start - (fitted[0].start or 0)
    moved = [clip if clip.start is None else Clip(clip.file, clip.start + shift, dated=True) for clip in fitted]
    return moved + left_over


def may_overlap(duration: float) -> float:
    """The seconds of a recording that its neighbours may hold too."""
    return min(MOST_OVERLAP_SECONDS, duration / 2)


def tell(time: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(time, zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def _without_clashes(clips: list[Clip]) -> list[Clip]:
    """The parts of one long recording often all carry the time of the first."""
    kept, end = [], -inf
    for clip in clips:
        if clip.start is not None and end - clip.start > may_overlap(clip.file.duration):
            clip = Clip(clip.file, None, "another file has its time")
        elif clip.start is not None:
            end = clip.start + clip.file.duration
        kept.append(clip)
    return kept


def _fit(clips: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Those that have a time or room before the next that has, and the rest."""
    upcoming = [inf, *(clip.start for clip in reversed(clips) if clip.start is not None)]
    fitted, left_over, end = [], [], -inf
    for clip in clips:
        end = (end if clip.start is None else upcoming.pop()) + clip.file.duration
        if clip.start is None and end > upcoming[-1] + SLACK_SECONDS:
            left_over.append(clip)
        else:
            fitted.append(clip)
    return fitted, left_over


def _timestamp(moment: datetime, zone: tzinfo) -> float:
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
