"""Watches for what comes to a stop, and for whoever lingers. Neither fires for what only goes by."""

from dataclasses import replace
from math import dist

import numpy as np

from framelore.ingest.tracking.course import MOVED_SIDES
from framelore.ingest.types.geometry import centre, side
from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.observations import PathPoint
from framelore.memory.graph.track_facts import box_at
from framelore.models.skills import Box
from framelore.query.tools.visits import STOOD_SECONDS
from framelore.query.watches.presence import ARRIVAL_SECONDS, Presence
from framelore.query.watches.stays import Stay, has_moved
from framelore.query.watches.tracked import TrackedWindow

PLACE_SIDES = 1.5
"""Someone this near to where they were, in their own size, has got nowhere. A walker covers that in a second or two."""
NEARER = 1.4
"""What has grown or shrunk by this factor has moved along the line of sight."""
STEP_SECONDS = 0.5


class Stops(Presence):
    """What was parked does not stop, so it neither fires nor hides the next one that does."""

    each_fires = True

    def _parts(self, scene: TrackedWindow, stay: Stay) -> list[TimeRange]:
        path, ranges = _path_of(scene, stay), []
        if not any(has_moved(one) for one in scene.everything if one.id in stay.keys):
            return []
        # A box that wobbles, as someone passes in front, stays at its rest.
        rest, has_come = path[0], False
        for point in [*path[1:], None]:
            if point and _is_near(rest.box, point.box, MOVED_SIDES):
                continue
            if has_come:
                ranges.append((rest.time, point.time if point else stay.end))
            rest, has_come = point or rest, True
        longest = self.condition.seconds + ARRIVAL_SECONDS
        # One that stands on a zone's border may seem to enter it long after it has stopped.
        own = [(max(a, stay.start), min(b, stay.end)) for a, b in ranges if a >= stay.start - STOOD_SECONDS]
        return [(start, min(end, start + longest)) for start, end in own if end - start >= self.condition.seconds]


class Lingering(Presence):
    """From when someone is about where they were the whole wait ago, until they go."""

    def _parts(self, scene: TrackedWindow, stay: Stay) -> list[TimeRange]:
        whole, seconds = replace(stay.last, path=_path_of(scene, stay)), self.condition.seconds
        for start in np.arange(stay.start, stay.end - seconds, STEP_SECONDS).tolist():
            if _is_near(box_at(whole, start), box_at(whole, start + seconds), PLACE_SIDES):
                return [(start, stay.end)]
        return []


def _path_of(scene: TrackedWindow, stay: Stay) -> tuple[PathPoint, ...]:
    return tuple(sorted(point for one in scene.everything if one.id in stay.keys for point in one.path))


def _is_near(first: Box, second: Box, sides: float) -> bool:
    smaller, larger = sorted((side(first), side(second)))
    return dist(centre(first), centre(second)) <= sides * larger and larger <= NEARER * smaller
