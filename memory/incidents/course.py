"""The way that a movement took through the picture: its sides, its stops and its zones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import dist
from typing import Literal

import numpy as np

from framelore.config.streams import Points
from framelore.ingest.types.geometry import centre, side, zone_stays
from framelore.ingest.types.observations import PathPoint
from framelore.memory.incidents.movements import Movement
from framelore.memory.views.excerpt import TRAVEL
from framelore.models.skills import Box

Side = Literal["left", "right", "top", "bottom", "far", "near"]
"""The last two are the top and the bottom, where the change of size shows them to be so."""

STOP_SECONDS = 3.0
"""A path has a point wherever its thing has moved, so this long without one is a stop."""
STRAIGHT = 0.75
"""A way is direct where its ends are apart by this share of its length."""
WAY_POINTS = 6
"""A way's length is taken over so many points. More adds up the jitter of its boxes."""
DEPTH_RATIO = 1.4
"""By how much a thing's size must change for it to have come nearer, or gone further."""


@dataclass(frozen=True)
class Course:
    came: Side | None = None
    went: Side | None = None
    stopped: float = 0
    """The seconds of its longest stop."""
    direct: bool = False
    zones: tuple[tuple[str, float], ...] = ()
    """In the order in which they were entered, each with the seconds spent there."""

    @property
    def passes(self) -> bool:
        return self.direct and not self.stopped


def course_of(movements: Sequence[Movement], zones: Mapping[str, Points]) -> Course:
    """Of one visitor."""
    first, last = movements[0].path, movements[-1].path
    if not (first and last):
        return Course()
    waits = [b - a for one in movements for a, b in pairwise([*(point.time for point in one.path), one.end])]
    stays = sorted((start, end, name) for one in movements for name in zones for start, end in _stays(one, zones[name]))
    spent: dict[str, float] = {}
    for start, end, name in stays:
        spent[name] = spent.get(name, 0) + end - start
    return Course(
        came=_side_of(first[0].box, first),
        went=_side_of(last[-1].box, last),
        stopped=max((wait for wait in waits if wait >= STOP_SECONDS), default=0),
        direct=len(movements) == 1 and _is_direct(first),
        zones=tuple(spent.items()),
    )


def _stays(movement: Movement, zone: Points) -> list[tuple[float, float]]:
    return zone_stays(movement.as_sighting(), zone)


def _side_of(end: Box, path: Sequence[PathPoint]) -> Side | None:
    """Where one end of a path lies, seen from its middle."""
    middle = Box(*np.median([box for _, box in path], axis=0))
    across, down = (own - theirs for own, theirs in zip(centre(end), centre(middle), strict=True))
    ratio = side(end) / side(middle)
    if max(abs(across), abs(down)) < TRAVEL:
        return None
    if abs(across) >= abs(down):
        return "right" if across > 0 else "left"
    if down < 0:
        return "far" if ratio <= 1 / DEPTH_RATIO else "top"
    return "near" if ratio >= DEPTH_RATIO else "bottom"


def _is_direct(path: Sequence[PathPoint]) -> bool:
    points = [centre(path[index].box) for index in np.linspace(0, len(path) - 1, WAY_POINTS).round().astype(int)]
    net = dist(points[0], points[-1])
    return net >= TRAVEL and net >= STRAIGHT * sum(dist(*step) for step in pairwise(points))
