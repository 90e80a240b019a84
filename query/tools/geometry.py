"""The direction and proximity of tracks, and the arithmetic of their intervals."""

from collections.abc import Iterable, Sequence

import numpy as np

from framelore.ingest.types.geometry import centre
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Sighting
from framelore.memory.graph.track_facts import box_at
from framelore.query.types.query import Side, Subject

MIN_TRAVEL = 0.08
"""The share of the frame that an object must cross to have a direction. Less takes a sway for a walk."""
NEAR = 0.05
"""The share of the frame between two boxes up to which they are beside each other."""
TOGETHER_SECONDS = 0.6
"""A shorter overlap is one track handing over to another, not two objects at once."""


def sides(sighting: Sighting) -> tuple[Side | None, Side | None]:
    """The side of the picture that it came from, and the one that it went to."""
    centres = np.array([centre(box) for _, box in sighting.path])
    if len(centres) < 2:
        return None, None
    middle = np.median(centres, axis=0)
    return _side(*(centres[0] - middle)), _side(*(centres[-1] - middle))


def goes_so(sighting: Sighting, subject: Subject) -> bool:
    """In the subject's direction, if it has one."""
    wanted = (subject.came_from, subject.went_to)
    return not any(wanted) or all(side in (None, own) for side, own in zip(wanted, sides(sighting), strict=True))


def _side(across: float, down: float) -> Side | None:
    if max(abs(across), abs(down)) < MIN_TRAVEL:
        return None
    if abs(across) >= abs(down):
        return "right" if across > 0 else "left"
    return "bottom" if down > 0 else "top"


def stays_near(sighting: Sighting, others: Sequence[Sighting]) -> list[TimeRange]:
    stays = []
    for other in others:
        start, end = max(sighting.start, other.start), min(sighting.end, other.end)
        is_other = other.stream == sighting.stream and other.id != sighting.id
        if not (is_other and start <= end and other.path and sighting.path):
            continue
        times = sorted({start, *(point.time for point in (*sighting.path, *other.path) if start < point.time < end)})
        for time, until in zip(times, [*times[1:], end], strict=True):
            one, two = box_at(sighting, time), box_at(other, time)
            if max(one.left - two.right, two.left - one.right, one.top - two.bottom, two.top - one.bottom) <= NEAR:
                stays.append((time, until))
    return union(stays)


def union(ranges: Iterable[TimeRange]) -> list[TimeRange]:
    return list(IntervalSet(ranges))


def subtract(ranges: Iterable[TimeRange], holes: Iterable[TimeRange]) -> list[TimeRange]:
    cuts = IntervalSet(holes)
    return [part for start, end in ranges if end > start for part in cuts.outside(start, end)]


def crowded(ranges: Sequence[TimeRange], least: int) -> list[TimeRange]:
    """When at least this many of the intervals ran at once."""
    found, running, began = [], 0, 0.0
    for time, step in sorted(edge for start, end in ranges for edge in ((start, 1), (end, -1))):
        running += step
        if step > 0 and running == least:
            began = time
        elif step < 0 and running == least - 1:
            found.append((began, time))
    return [(start, end) for start, end in union(found) if least == 1 or end - start >= TOGETHER_SECONDS]


def peak(ranges: Sequence[TimeRange]) -> tuple[int, TimeRange]:
    """The most that ran at once, and the first time that so many did."""
    most, when = 1, min(ranges)
    while found := crowded(ranges, most + 1):
        most, when = most + 1, found[0]
    return most, when
