"""Blob tracking: follows the foreground that no sighting accounts for, and tells travel from stirring in place."""

from collections import deque
from collections.abc import Sequence
from math import dist, inf

from framelore.ingest.background.foreground import Blob, Foreground, Thing
from framelore.ingest.types.geometry import centre, iou, share_inside, shifted, side
from framelore.ingest.types.observations import PathPoint
from framelore.ingest.types.paths import add_point
from framelore.models.skills import Box

THEIRS, BESIDE, FAINT_CONTRAST = 0.15, (0.25, 1.2), 30
"""A blob with this share within the first margin of a sighting is a part of it. Within the second, a faint one is its
shadow or reflection."""
MIN_CHANGING = 0.1
"""The share of a blob that differs from the frame before, while it moves."""
WAIT_SECONDS = 2.0
"""How long one may stand still or be hidden."""
REACH, MAX_GROWTH = 1.5, 2.5
"""From one frame to the next: how far it may stray from its course, in its own size, and how much its side may grow."""
TRAVEL_SIDES, TRAVEL_SHARE, MIN_TRAVEL = 1.5, 0.1, 0.06
"""It travels once it has gone so many of its sides or the first share of the picture, and at least the second. Leaves
swing and a clock ticks within less."""
PLAIN_CONTRAST, EVIDENCE = 50, 100
"""Levels of 255, summed over those steps: two will do for a plain thing, and a faint one needs more."""
STRAIGHTNESS, TRAIL_POINTS = 0.75, 60
"""Of the way that it went, the least that took it away from its start. Raindrops that are taken for one make less."""
MAX_MOVERS = 30


class Mover:
    def __init__(self, number: int, blob: Blob, time: float) -> None:
        self.number, self.start, self.end = number, time, time
        self.blob = blob
        self.path = [PathPoint(time, blob.box)]
        self.hits = 1
        self.travelled = False
        self.on_screen = True
        self.became: Thing | None = None
        """The sighting that it turned out to be."""
        self.looks, self.looked_at = 0, -inf
        """The detector's, since it appeared."""
        self._velocity = (0.0, 0.0)
        self._trail = deque([(*centre(blob.box), 0.0, 0.0)], TRAIL_POINTS)
        """Its last places, each with the length of its way and the evidence until then."""

    @property
    def box(self) -> Box:
        return self.blob.box

    def cost(self, blob: Blob, time: float) -> float:
        elapsed = min(time - self.end, 1)
        expected = shifted(self.box, self._velocity[0] * elapsed, self._velocity[1] * elapsed)
        smaller, larger = sorted((side(self.box), side(blob.box)))
        distance = min(dist(centre(blob.box), centre(box)) for box in (expected, self.box)) / larger
        if larger > MAX_GROWTH * smaller and not iou(blob.box, self.box):
            return inf
        return distance + 1 - smaller / larger if distance <= REACH * (1 + (self.hits == 1)) else inf

    def add(self, blob: Blob, contrast: float, time: float) -> None:
        (x, y), (last_x, last_y) = centre(blob.box), centre(self.box)
        self._velocity = (x - last_x) / (time - self.end), (y - last_y) / (time - self.end)
        self.blob, self.end, self.hits = blob, time, self.hits + 1
        add_point(self.path, PathPoint(time, blob.box))
        _, _, way, evidence = self._trail[-1]
        way, evidence = way + dist((x, y), (last_x, last_y)), evidence + min(contrast, PLAIN_CONTRAST)
        needed = max(min(TRAVEL_SIDES * side(blob.box), TRAVEL_SHARE), MIN_TRAVEL)
        self.travelled |= any(
            dist((x, y), place) >= max(needed, STRAIGHTNESS * (way - way_then)) and evidence - evidence_then >= EVIDENCE
            for *place, way_then, evidence_then in self._trail
        )
        self._trail.append((x, y, way, evidence))


class Movers:
    def __init__(self) -> None:
        self.open: list[Mover] = []

    def update(self, foreground: Foreground, things: Sequence[Thing]) -> list[Mover]:
        """Returns those that have ended."""
        time, named = (
            foreground.time,
            [thing for thing in things if thing.sighting and thing.moves and not thing.parked],
        )
        blobs = [blob for blob in foreground.blobs if blob.share(foreground.changing) >= MIN_CHANGING]
        if blobs:
            theirs, around = (foreground.covered((thing.box for thing in named), margin) for margin in BESIDE)
            blobs = [blob for blob in blobs if blob.share(theirs) < THEIRS and foreground.is_thing(blob)]
            blobs = [
                blob for blob in blobs if blob.share(around) < THEIRS or foreground.contrast(blob) > FAINT_CONTRAST
            ]
        pairs = [(mover.cost(blob, time), mover, blob) for mover in self.open for blob in blobs]
        # One that travels has the first choice, so that a speck on its way does not take it over.
        for cost, mover, blob in sorted(pairs, key=lambda pair: pair[0] - pair[1].travelled):
            if cost < inf and mover.end < time and blob in blobs:
                mover.add(blob, foreground.contrast(blob), time)
                blobs.remove(blob)
        self.open += [Mover(n, blob, time) for n, blob in enumerate(blobs[: MAX_MOVERS - len(self.open)])]
        screens = [thing.box for thing in things if thing.is_screen]
        for mover in self.open:
            mover.on_screen &= any(share_inside(mover.box, screen) > 0.8 for screen in screens)
            if mover.end < time:
                mover.became = next((t for t in named if t.start >= mover.start - 1 and _holds(t, mover)), None)
        ended = [one for one in self.open if one.became or time - one.end > WAIT_SECONDS / (1 + 3 * (one.hits == 1))]
        self.open = [mover for mover in self.open if mover not in ended]
        return ended

    def end_all(self) -> list[Mover]:
        ended, self.open = self.open, []
        return ended


def _holds(thing: Thing, mover: Mover) -> bool:
    return max(share_inside(mover.box, thing.box), share_inside(thing.box, mover.box)) > 0.2
