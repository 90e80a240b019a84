"""When a sighting crossed a line, or the border of a zone. It is worked out from the path, and never stored."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot, inf
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from framelore.config.streams import Line, Points
from framelore.ingest.types.geometry import edges_touched
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.models.skills import Box

CLEAR_WIDTHS, CLEAR_HEIGHTS = 0.35, 0.15
"""How far from a border a foot point must get, in its box's size. Less counts swaying, and more misses short steps."""
EDGE_SHIFT = 0.1
"""In the box's size. An edge that moves less has not moved."""
UNTRACKED_SECONDS = 0.6
"""For about so long a thing is on its way before its track begins, and after it ends. Longer doubts more counts."""
BREAK_SECONDS, OVERLAP_SECONDS = 10.0, 1.0
"""A track that begins within the first after another's end, or the second before it, may be of the same thing."""

ZoneDirection = Literal["enter", "leave", "appear", "vanish"]
"""The last two cross nothing: the thing was first, or last, seen inside."""
ZONE_DIRECTIONS: tuple[ZoneDirection, ...] = get_args(ZoneDirection)
WORDING = {"enter": "entered", "leave": "left", "appear": "was first seen in", "vanish": "was last seen in"}

Point = tuple[float, float]


class Way(NamedTuple):
    """What is counted: a line or a zone, and a direction. From one zone to another, that is `to`."""

    line: str | None
    zone: str | None
    direction: str
    to: str | None = None

    @property
    def text(self) -> str:
        if self.line:
            return f"crossed {self.line} ({self.direction})"
        return f"went from {self.zone} to {self.to}" if self.to else f"{WORDING[self.direction]} {self.zone}"

    @property
    def is_crossed(self) -> bool:
        return bool(self.line) or self.direction not in ("appear", "vanish")


@dataclass(frozen=True)
class Crossing:
    sighting: str
    way: Way
    time: float
    known_at: float
    """When the thing was clear of the border."""

    @property
    def id(self) -> str:
        _, stream, *own = self.sighting.split(".")
        return ".".join(["crossing", stream, str(round(self.time * 1000)), *own, *filter(None, self.way)])


@dataclass(frozen=True)
class _Stay:
    zone: str
    start: float
    end: float = inf
    known_at: float = inf
    """Of its end."""


def crossings(sighting: Sighting, lines: Mapping[str, Line], zones: Mapping[str, Points]) -> list[Crossing]:
    """By time. A longer path only adds to them, until it is thinned."""
    if sighting.scenery or not sighting.path:
        return []
    path = _steps(sighting.path)
    gone_at = inf if sighting.present or sighting.awaited else sighting.end
    found = [
        Crossing(sighting.id, Way(name, None, line.directions[0 if rightward else 1]), time, known_at)
        for name, line in lines.items()
        for rightward, time, known_at in _passes(path, line.points, gone_at)
    ]
    stays = [stay for name, corners in zones.items() for stay in _stays(path, name, corners, gone_at)]
    found += [
        Crossing(sighting.id, way, time, known_at)
        for way, time, known_at in _zone_ways(sorted(stays, key=lambda stay: stay.start), path[0].time, gone_at)
        if way.is_crossed or not sighting.stationary
    ]
    return sorted((one for one in found if sighting.arrives_at(one.time)), key=lambda crossing: crossing.time)


def unseen_crossings(sightings: Sequence[Sighting], lines: Mapping[str, Line]) -> list[Crossing]:
    """Of one stream: those that may have been made after a track's end or before its start, and are not counted."""
    moving = sorted((one for one in sightings if one.path and not (one.scenery or one.stationary)), key=_start)
    steps: list[tuple[Sighting, float, Point, Point, Sighting]] = []
    for one in moving if lines else ():
        first, last = one.path[0], one.path[-1]
        if not (one.present or one.awaited):
            since = bisect_left(moving, one.end - OVERLAP_SECONDS, key=_start)
            for later in moving[since : bisect_right(moving, one.end + BREAK_SECONDS, key=_start)]:
                if _may_go_on_as(one, later):
                    steps.append((one, one.end, _foot(last.box), _foot(later.path[0].box), later))
            before = next((point for point in one.path[::-1] if one.end - point.time >= UNTRACKED_SECONDS), first)
            steps.append((one, one.end, _foot(last.box), _onward(before.box, last.box, one.end - before.time), one))
        if one.arrived:
            after = next((point for point in one.path if point.time - one.start >= UNTRACKED_SECONDS), last)
            origin = _onward(after.box, first.box, after.time - one.start)
            steps.append((one, one.start - UNTRACKED_SECONDS / 2, origin, _foot(first.box), one))
    found, used = [], set[tuple[str, Point]]()
    for name, line in lines.items():
        for one, time, start, end, then in steps:
            step = sum(_intersection(start, end, *part) for part in pairwise(line.points))
            # Both sides of a break tell of the same crossing.
            if step and used.isdisjoint(ends := {(name + one.id, start), (name + then.id, end)}):
                used |= ends
                found.append(Crossing(one.id, Way(name, None, line.directions[step < 0]), time, time))
    return sorted(found, key=lambda crossing: crossing.time)


def _start(sighting: Sighting) -> float:
    return sighting.start


def _may_go_on_as(one: Sighting, later: Sighting) -> bool:
    """At the frame's edge, things go and come for good."""
    at_edge = any(edges_touched(box._replace(top=0.5, bottom=0.5)) for box in (one.path[-1].box, later.path[0].box))
    return later.label == one.label and later.start > one.start and later.arrived and not at_edge


def _onward(before: Box, box: Box, seconds: float) -> Point:
    """Where its feet are a moment later, at the pace that brought it here."""
    (x, y), (last_x, last_y) = _foot(box), _foot(before)
    share = UNTRACKED_SECONDS / max(seconds, UNTRACKED_SECONDS)
    return x + share * (x - last_x), y + share * (y - last_y)


def _steps(path: Sequence[PathPoint]) -> list[PathPoint]:
    """A box of which only one edge has moved is partly hidden, as by someone in front. Its thing took no step."""
    steps = [path[0]]
    for point in path[1:]:
        last = steps[-1].box
        sizes = _size(last) * 2
        if sum(abs(new - old) > EDGE_SHIFT * size for new, old, size in zip(point.box, last, sizes, strict=True)) > 1:
            steps.append(point)
    return steps


def _passes(path: Sequence[PathPoint], points: Points, gone_at: float) -> Iterator[tuple[bool, float, float]]:
    """With hysteresis: steps to and fro are summed, and the sum counts once the thing is clear of the line, or gone."""
    net, time = 0, 0.0
    for before, point in pairwise(path):
        if step := sum(_intersection(_foot(before.box), _foot(point.box), *part) for part in pairwise(points)):
            net, time = net + step, point.time
        if net and _is_clear(point.box, points):
            yield net > 0, time, point.time
            net = 0
    if net and gone_at < inf and any(_is_clear(point.box, points) for point in path):
        yield net > 0, time, gone_at


def _stays(path: Sequence[PathPoint], zone: str, corners: Points, gone_at: float) -> Iterator[_Stay]:
    """With hysteresis: a stay begins with the first step inside, and ends once the thing is clear outside, or gone."""
    polygon, border = np.array(corners, np.float32), (*corners, corners[0])
    stay: _Stay | None = None
    for time, box in path:
        if cv2.pointPolygonTest(polygon, _foot(box), False) >= 0:
            stay = _Stay(zone, stay.start if stay else time)
        elif stay:
            stay = replace(stay, end=min(stay.end, time))
            if _is_clear(box, border):
                yield replace(stay, known_at=time)
                stay = None
    if stay:
        yield replace(stay, known_at=gone_at)


def _zone_ways(stays: Sequence[_Stay], first_seen: float, gone_at: float) -> Iterator[tuple[Way, float, float]]:
    for index, stay in enumerate(stays):
        yield Way(None, stay.zone, "appear" if stay.start == first_seen else "enter"), stay.start, stay.start
        if stay.known_at == inf:
            continue
        if stay.end == inf:
            yield Way(None, stay.zone, "vanish"), gone_at, gone_at
            continue
        yield Way(None, stay.zone, "leave"), stay.end, stay.known_at
        # A zone that holds this one, or lies within it, is not where the thing went.
        later = next((one for one in stays[index + 1 :] if one.start > stay.start and one.end > stay.end), stay)
        if later.zone != stay.zone:
            yield Way(None, stay.zone, "to", later.zone), max(stay.end, later.start), max(stay.known_at, later.start)


def _foot(box: Box) -> Point:
    """Just inside the frame, so that a line that is drawn to its edge can't be passed beside."""
    return float(box.left + box.right) / 2, min(float(box.bottom), 1 - 1e-6)


def _size(box: Box) -> Point:
    return max(box.right - box.left, 1e-3), max(box.bottom - box.top, 1e-3)


def _is_right(start: Point, end: Point, point: Point) -> bool:
    return (end[0] - start[0]) * (point[1] - start[1]) > (end[1] - start[1]) * (point[0] - start[0])


def _intersection(before: Point, after: Point, start: Point, end: Point) -> int:
    """1 for a step across that segment to its right, -1 to its left, and 0 for none."""
    step = _is_right(start, end, after) - _is_right(start, end, before)
    return step if step and _is_right(before, after, start) != _is_right(before, after, end) else 0


def _is_clear(box: Box, border: Points) -> bool:
    (foot_x, foot_y), (width, height) = _foot(box), _size(box)
    scaled = (((x - foot_x) / (CLEAR_WIDTHS * width), (y - foot_y) / (CLEAR_HEIGHTS * height)) for x, y in border)
    return all(_distance_from_origin(start, end) >= 1 for start, end in pairwise(scaled))


def _distance_from_origin(start: Point, end: Point) -> float:
    across, down = end[0] - start[0], end[1] - start[1]
    share = min(max(-(start[0] * across + start[1] * down) / (across**2 + down**2 or 1), 0), 1)
    return hypot(start[0] + share * across, start[1] + share * down)
