"""Joins the tracks of a stretch that was seen late to the stored ones, so that a visit over a gap is one record.

The stretch was played with a margin on each side, in which both saw the same frames. What is in the same place there
is the same thing, whatever it looks like.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Generic, TypeVar

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Activity, PathPoint, Sighting, record_id
from framelore.ingest.types.paths import add_point
from framelore.models.skills import Box

T = TypeVar("T", bound=Sighting | Activity)

SAME_PLACE_IOU = 0.3
"""The mean overlap from which two tracks follow one thing. Lower joins those who walk side by side."""
SKEW_SECONDS = 0.4
"""Live tracking took other frames, and a camera's recorded stream runs a little apart from the one that is watched."""
SAMPLES = 5
ID_STEP = 0.001
"""Ids are made of a start in milliseconds and a number."""


@dataclass(frozen=True)
class Join(Generic[T]):
    whole: T
    stored: tuple[T, ...]
    """What it takes the place of. It keeps the id of the last, which live tracking may still be writing."""
    fresh: tuple[T, ...]


def join_sightings(
    fresh: Sequence[Sighting], stored: Sequence[Sighting], stretch: TimeRange, unwatched: IntervalSet
) -> list[Join[Sighting]]:
    """`unwatched` has the stretch, and the rest of its gap. What lies in the margins alone is left out."""
    pieces = [(piece, one) for one in stored for piece in _parted(one, fresh, stretch, unwatched)]
    origins = {piece.id: one for piece, one in pieces}
    taken = {_key(one.start, one) for one in stored} | {one.id for one in stored}
    joins = []
    for old, new in _groups([piece for piece, _ in pieces], fresh, unwatched):
        is_parted = any(one != origins[one.id] for one in old)
        if is_parted or any(_overlaps(one, *stretch) for one in new):
            whole = _whole_sighting(old, new, stretch)
            # Two that came in one frame may have the same number, and an assignment's id is made of these two.
            while not any(one.start == whole.start and one.id == whole.id for one in old) and (
                _key(whole.start, whole) in taken
            ):
                whole = replace(whole, start=whole.start - ID_STEP)
            taken.add(_key(whole.start, whole))
            whole = whole if old else replace(whole, id=_key(whole.start, whole))
            joins.append(Join(whole, tuple(origins[one.id] for one in old), tuple(new)))
    return joins


def join_activity(
    fresh: Sequence[Activity], stored: Sequence[Activity], stretch: TimeRange, unwatched: IntervalSet
) -> list[Join[Activity]]:
    joins = []
    for old, new in _groups(stored, fresh, unwatched):
        is_inside = any(_overlaps(one, *stretch) for one in new)
        if not is_inside or (old and old[0].kind != "moved"):
            continue
        start, end = _span(old, new, stretch)
        if old and old[-1].ongoing:
            # Live tracking would write over a join, so this only leads up to it.
            end, old = old[-1].start, old[:-1]
        path = _path(old, new, stretch, start, end) if start < end else ()
        if path:
            whole = replace((old or new)[-1], start=start, end=end, path=path, ongoing=False)
            joins.append(Join(whole, tuple(old), tuple(new)))
    return joins


def _parted(one: Sighting, fresh: Sequence[Sighting], stretch: TimeRange, unwatched: IntervalSet) -> list[Sighting]:
    """What stood in its place on both sides of the gap was taken to have stayed. If it left, it is two sightings."""
    resumed = next(end for start, end in unwatched if end >= stretch[1])
    gone = (f for f in fresh if not (f.scenery or f.stationary or f.present or f.awaited) and f.end <= stretch[1])
    if not (one.start < stretch[0] and resumed < one.end and any(_fit(one, f, unwatched) for f in gone)):
        return [one]
    before = tuple(point for point in one.path if point.time <= stretch[0])
    after = [point for point in one.path if point.time > resumed]
    path = (PathPoint(resumed, (after or one.path[:1])[0].box), *after)
    head = replace(one, id=f"{_key(one.start, one)}-{round(stretch[0])}", end=stretch[0], path=before or one.path[:1])
    return [head, replace(one, start=resumed, path=path, scenery=False, stirred_at=None)]


def _groups(stored: Sequence[T], fresh: Sequence[T], unwatched: IntervalSet) -> list[tuple[list[T], list[T]]]:
    """The stored and the fresh tracks of each thing, by end. Two tracks of one pass at one time are two things."""
    tracks = [*stored, *fresh]
    olds, news = range(len(stored)), range(len(stored), len(tracks))
    group = {index: frozenset([index]) for index in range(len(tracks))}
    fits = [(fit, old, new) for old in olds for new in news if (fit := _fit(tracks[old], tracks[new], unwatched))]
    for _, old, new in sorted(fits, reverse=True):
        both = group[old] | group[new]
        rivals = ((tracks[a], tracks[b]) for a, b in combinations(both, 2) if (a in olds) == (b in olds))
        if not any(_overlaps(a, b.start, b.end) for a, b in rivals):
            group |= dict.fromkeys(both, both)
    ordered = (sorted(members, key=lambda index: tracks[index].end) for members in dict.fromkeys(group.values()))
    return [([tracks[i] for i in own if i in olds], [tracks[i] for i in own if i in news]) for own in ordered]


def _fit(old: T, new: T, unwatched: IntervalSet) -> float:
    """How well their boxes agree while both last, or 0 where they are two things."""
    start, end = max(old.start, new.start - SKEW_SECONDS), min(old.end, new.end + SKEW_SECONDS)
    if start > end or not (old.path and new.path) or _kind(old) != _kind(new):
        return 0
    even = [start + (end - start) * step / (SAMPLES - 1) for step in range(SAMPLES)]
    # A stored point is where it was seen to be. Between points it only stayed near, and in a gap it was assumed to.
    times = [point.time for point in old.path if start <= point.time <= end]
    times = times or [time for time in even if not unwatched.touches(time, time)] or even
    fit = fmean(max(iou(_box_at(old, time), box) for box in _boxes_near(new, time)) for time in times)
    return fit if fit >= SAME_PLACE_IOU else 0


def _kind(one: Sighting | Activity) -> object:
    """Detectors mix up the kinds of objects, but seldom an object and a person."""
    return one.label == "person" if isinstance(one, Sighting) else one.kind


def _box_at(one: Sighting | Activity, time: float) -> Box:
    return one.path[max(bisect_right(one.path, time, key=lambda point: point.time) - 1, 0)].box


def _boxes_near(one: Sighting | Activity, time: float) -> list[Box]:
    return [_box_at(one, time - SKEW_SECONDS), *(box for at, box in one.path if abs(at - time) <= SKEW_SECONDS)]


def _whole_sighting(old: list[Sighting], new: list[Sighting], stretch: TimeRange) -> Sighting:
    start, end = _span(old, new, stretch)
    parts = [*old, *new]
    first = next(one for one in parts if one.start == start)
    last = next(one for one in parts if one.end == end)
    label = max(old or new, key=_seconds).label
    best = max((one for one in parts if one.label == label), key=lambda one: (one.vector is not None, _seconds(one)))
    astir = [one for one in parts if not one.scenery]
    # What went while nobody watched was given its end for a first stir.
    onset = min((one.onset for one in astir if one.onset < one.end), default=end)
    return replace(
        best,
        id=(old or new)[-1].id,
        start=start,
        end=end,
        path=_path(old, new, stretch, start, end),
        stationary=all(one.stationary for one in parts),
        scenery=not astir,
        on_screen=all(one.on_screen for one in parts),
        stirred_at=max(onset, start) if astir and not first.arrived else None,
        present=last.present,
        awaited=last.awaited,
        carried_over=last.carried_over,
        pattern=last.pattern,
    )


def _span(old: list[T], new: list[T], stretch: TimeRange) -> TimeRange:
    """Outside the stretch, what is stored stands."""
    before, after = [one for one in old if one.start < stretch[0]], [one for one in old if one.end > stretch[1]]
    return min(one.start for one in before or [*old, *new]), max(one.end for one in after or [*old, *new])


def _path(old: list[T], new: list[T], stretch: TimeRange, start: float, end: float) -> tuple[PathPoint, ...]:
    known = IntervalSet((one.start, one.end) for one in old) - IntervalSet([stretch])
    late = (point for one in new for point in one.path if not known.touches(point.time, point.time))
    by_time = {point.time: point for point in [*late, *(point for one in old for point in one.path)]}
    points = [by_time[time] for time in sorted(by_time) if start <= time <= end]
    path = points[:1]
    for point in points[1:]:
        add_point(path, point)
    return tuple(dict.fromkeys([*path, *points[-1:]]))


def _overlaps(one: Sighting | Activity, start: float, end: float) -> bool:
    return one.start < end and start < one.end


def _seconds(one: Sighting) -> float:
    return one.end - one.start


def _key(start: float, one: Sighting) -> str:
    return record_id(Sighting, one.stream, start, one.id.rpartition(".")[2])
