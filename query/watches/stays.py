"""Sightings as stays: a track that broke and began again is one object that never left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import dist, inf

from framelore.config.streams import Polygon
from framelore.ingest.tracking.course import MOVED_SIDES
from framelore.ingest.types.geometry import centre, iou, share_inside, side, zone_stays
from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.observations import Sighting
from framelore.ingest.types.paths import PATH_IOU
from framelore.memory.graph.track_facts import box_at
from framelore.memory.identity.gallery import MATCH_SIMILARITY, similarity
from framelore.models.skills import Box
from framelore.query.tools.activity import Untracked
from framelore.query.tools.geometry import TOGETHER_SECONDS, stays_near, union
from framelore.query.tools.visits import STOOD_SECONDS
from framelore.query.types.query import Subject

REJOIN_SECONDS = {"edge": 2.0, "inside": 8.0, "cut": 30.0, "fixture": 55.0}
"""How soon a track must begin where another ended to be the same object: at the picture's border, inside it, where the
picture was lost, and for an object that never moved. Longer bridges more occlusions, and misses more newcomers."""
REJOIN_SIDES = 1.0
"""How far from there, in its own size."""
BORDER = 0.05
"""A share of the picture. Whoever was last found this near its border went out between two looks."""
MIN_SIMILARITY = MATCH_SIMILARITY - 0.15
"""Two people less similar are not one, wherever their tracks meet. It is low, since a first crop is a poor one."""
SAME_PLACE_IOU = 0.5
"""The IoU of two boxes of an object that has not moved."""
OCCLUDED_SHARE = 0.3
"""With so much of its place behind another object, it may be occluded."""
STALE_SECONDS = 15.0
"""An open sighting that trails the coverage by more was left behind by a crash."""


@dataclass(frozen=True)
class Stay:
    """One object's time in the picture, or at the place asked about."""

    start: float
    end: float
    first: Sighting
    last: Sighting
    keys: frozenset[str]
    ongoing: bool
    subject: Subject

    @property
    def box(self) -> Box:
        """Where it was at the end."""
        return box_at(self.last, self.end)

    @property
    def walked_out(self) -> bool:
        """Over the border of the zone or of the picture."""
        border = min(self.box.left, self.box.top, 1 - self.box.right, 1 - self.box.bottom)
        return self.end < self.last.end or (border <= BORDER and has_moved(self.last))

    @property
    def was_cut(self) -> bool:
        """It was in view when the picture was lost."""
        return self.last.present and self.end >= self.last.end and not self.ongoing


def find_stays(
    sightings: Sequence[Sighting],
    subject: Subject,
    polygon: Polygon | None,
    everything: Sequence[Sighting],
    watched: Sequence[TimeRange],
) -> list[Stay]:
    """By start."""
    # Furniture stays where it is while somebody occludes it.
    things = [one for one in everything if one.label in subject.place_labels]
    things = [replace(thing, start=-inf, end=inf) if thing.stationary else thing for thing in things]
    pieces = []
    for sighting in sightings:
        ranges = zone_stays(sighting, polygon) if polygon else [(sighting.start, sighting.end)]
        if subject.place_labels:
            ranges = common(ranges, stays_near(sighting, things))
        is_open = sighting.present and _is_current(sighting, watched)
        keys = frozenset([sighting.id])
        pieces += [Stay(a, b, sighting, sighting, keys, is_open and b >= sighting.end, subject) for a, b in ranges]
    stays: list[Stay] = []
    recent: list[int] = []
    for piece in sorted(pieces, key=lambda piece: piece.start):
        recent = [index for index in recent if piece.start - stays[index].end <= max(REJOIN_SECONDS.values())]
        same = next((index for index in reversed(recent) if _is_same(stays[index], piece)), None)
        if same is None:
            recent.append(len(stays))
            stays.append(piece)
        else:
            begun = stays[same]
            stays[same] = replace(piece, start=begun.start, first=begun.first, keys=begun.keys | piece.keys)
    return stays


def rejoin_seconds(stay: Stay) -> float:
    return REJOIN_SECONDS["cut" if stay.was_cut else "edge" if stay.walked_out else "inside"]


def has_moved(sighting: Sighting) -> bool:
    if isinstance(sighting, Untracked) or sighting.scenery:
        return not sighting.scenery
    first = sighting.path[0].box
    return any(dist(centre(box), centre(first)) > MOVED_SIDES * max(side(box), side(first)) for _, box in sighting.path)


def movements(stay: Stay, sightings: Sequence[Sighting]) -> list[TimeRange]:
    """A path has a point wherever the object moved."""
    steps = [
        (before.time, after.time) if after.time - before.time < STOOD_SECONDS else (after.time, after.time)
        for sighting in sightings
        if sighting.id in stay.keys and has_moved(sighting)
        for before, after in pairwise(sighting.path)
        if iou(before.box, after.box) < PATH_IOU
    ]
    steps += [(one.start, one.end) for one in sightings if one.id in stay.keys and isinstance(one, Untracked)]
    return common(union(steps), [(stay.start, stay.end)])


def occluded_until(box: Box, since: float, wait: float, others: Sequence[Sighting]) -> float:
    """When the place was next free for `wait` seconds, or may have been. What never moves hides nothing new."""
    covering = [
        (start, end)
        for other in others
        if other.end >= since and (other.label == "person" or not other.stationary)
        for (start, own), end in zip(other.path, [*(point.time for point in other.path[1:]), other.end], strict=True)
        if share_inside(box, own) > OCCLUDED_SHARE
    ]
    for start, end in union(covering):
        if start < since + wait:
            since = max(since, end)
    return since


def common(some: Sequence[TimeRange], others: Sequence[TimeRange]) -> list[TimeRange]:
    return [(max(a, c), min(b, d)) for a, b in some for c, d in others if max(a, c) <= min(b, d)]


def _is_current(sighting: Sighting, watched: Sequence[TimeRange]) -> bool:
    start, end = watched[-1] if watched else (-inf, -inf)
    return sighting.end >= start and end - sighting.end <= STALE_SECONDS


def _is_same(stay: Stay, piece: Stay) -> bool:
    gap, box = piece.start - stay.end, box_at(piece.first, piece.start)
    if gap < -TOGETHER_SECONDS or piece.end < stay.end:
        return False
    if piece.first.id in stay.keys:
        return gap <= REJOIN_SECONDS["edge"]
    if stay.last.stationary and iou(stay.box, box) >= SAME_PLACE_IOU:
        return gap <= REJOIN_SECONDS["fixture"]
    is_near = dist(centre(stay.box), centre(box)) <= REJOIN_SIDES * max(side(stay.box), side(box))
    is_other = stay.last.label == "person" and 0 < similarity(stay.last, piece.first) < MIN_SIMILARITY
    return is_near and not is_other and gap <= rejoin_seconds(stay)
