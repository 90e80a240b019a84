"""Blob tracking: follows the foreground that no sighting accounts for, and tells travel from stirring in place."""

from collections import deque
from collections.abc import Sequence
from math import dist, hypot, inf
from typing import NamedTuple

from framelore.ingest.background.foreground import MIN_CONTRAST, Blob, Foreground, Thing, blobs_of
from framelore.ingest.background.weather import DropFilter, is_weather
from framelore.ingest.types.geometry import centre, grown, iou, share_inside, shifted, side
from framelore.ingest.types.observations import PathPoint
from framelore.ingest.types.paths import add_point
from framelore.models.skills import Box

THEIRS, BESIDE, FAINT_CONTRAST = 0.15, (0.25, 1.2), 30
"""A blob with this share within the first margin of a sighting is a part of it. Within the second, a faint one is its
shadow or reflection."""
ON_SCREEN, HELD, EARLIER_SECONDS = 0.8, 0.2, 1.0
"""The share of a blob within a screen that shows it, and within a sighting that it became. That began no more than so
long before it."""
UNCOVERED = 0.5
"""A margin around a new sighting. A parked car that drives off has uncovered that much ground."""
MIN_CHANGING = 0.1
"""The share of a blob that differs from the frame before, while it moves at an ordinary pace."""
SPECK_SECONDS, HIDDEN_SECONDS, PAUSE_SECONDS = 0.5, 2.0, 8.0
"""How long one may go unseen after a single frame, and after more, and how long it may stand still."""
REACH, MAX_GROWTH, MAX_STRAY_SECONDS = 1.5, 2.5, 1.0
"""From one frame to the next: how far it may stray, in its own size, and how much its side may grow. Its course is
carried on for so long."""
LEAP = 0.45
"""A first step may be this share of the picture, if the next step bears it out."""
COURSE_SIDES, COURSE_SHARE, ALIKE = 0.6, 0.2, 1.5
"""A step is on course within so many of its sides and this share of the step before, if its side changes by less than
this factor. Only such steps add up."""
TRAVEL_SIDES, TRAVEL_SHARE, MIN_TRAVEL = 1.0, 0.1, 0.06
"""It travels once it has gone so many of its sides or the first share of the picture, and at least the second. Leaves
swing and a clock ticks within less."""
PLAIN_CONTRAST, EVIDENCE, MAX_EVIDENCE = 50, 120, 250
"""Levels of 255. Each frame adds its contrast, up to the first, and one that looks like weather takes that much away.
So three will do for a plain thing, and a faint one needs more."""
STRAIGHTNESS, MAX_STEP = 0.75, 0.7
"""Of the way that it went, the least that took it away from its start, and the most that is a single step."""
TRAIL_SECONDS = 15.0
"""It must travel within this long. Longer finds slower things, and in wind keeps `settled` back by as much."""
MAX_MOVERS = 30


class _Step(NamedTuple):
    point: PathPoint
    length: float


class Mover:
    def __init__(self, blob: Blob, evidence: float, time: float) -> None:
        self.blob, self.seen_at = blob, time
        self.path = [PathPoint(time, blob.box)]
        self.end = time
        """When it last moved."""
        self.hits = 1
        self.travelled = False
        self.became = False
        """It turned out to be a sighting."""
        self.looks, self.looked_at = 0, -inf
        """The detector's, since it appeared."""
        self._velocity = (0.0, 0.0)
        self._leapt = False
        self._evidence = min(evidence, PLAIN_CONTRAST)
        self._trail = deque([_Step(self.path[0], 0)])

    @property
    def box(self) -> Box:
        return self.blob.box

    @property
    def start(self) -> float:
        return self.path[0].time

    @property
    def under_way(self) -> bool:
        """It looks like a thing, and has left its first place."""
        return self._evidence >= EVIDENCE and len(self.path) > 1

    def is_over(self, time: float) -> bool:
        patience = SPECK_SECONDS if self.hits == 1 or self._leapt else HIDDEN_SECONDS
        return self.became or time - self.seen_at > patience or time - self.end > PAUSE_SECONDS

    def cost(self, blob: Blob, time: float) -> float:
        """Infinite where the blob can't be its next."""
        smaller, larger = sorted((side(self.box), side(blob.box)))
        if larger > MAX_GROWTH * smaller and not iou(blob.box, self.box):
            return inf
        step, astray = dist(centre(blob.box), centre(self.box)), self._astray(blob, time)
        if self._leapt:
            return 0 if self._is_on_course(blob, time) else inf
        may_leap = self.hits == 1 and step < LEAP and larger < ALIKE * smaller
        distance = min(step, astray) / larger
        is_near = distance <= REACH or self._is_on_course(blob, time)
        return distance + 1 - smaller / larger if is_near or may_leap else inf

    def add(self, blob: Blob, evidence: float, is_changing: bool, time: float) -> None:
        (x, y), (last_x, last_y), point = centre(blob.box), centre(self.box), PathPoint(time, blob.box)
        step = hypot(x - last_x, y - last_y)
        if self.hits > 1 and not self._is_on_course(blob, time):
            self._trail, self._evidence = deque([self._trail[-1]]), min(self._evidence, 0)
        self._leapt = self.hits == 1 and step > REACH * side(blob.box)
        self._velocity = (x - last_x) / (time - self.seen_at), (y - last_y) / (time - self.seen_at)
        self._evidence = min(max(self._evidence + min(evidence, PLAIN_CONTRAST), -MAX_EVIDENCE), MAX_EVIDENCE)
        self.blob, self.seen_at, self.hits = blob, time, self.hits + 1
        add_point(self.path, point)
        if is_changing or self.path[-1] is point:
            self.end = time
        if not self.travelled:
            self._trail.append(_Step(point, step))
            while time - self._trail[0].point.time > TRAIL_SECONDS:
                self._trail.popleft()
            self.path = [one for one in self.path if time - one.time <= TRAIL_SECONDS] or [point]
            self.travelled = self._evidence >= EVIDENCE and self._has_got_away()

    def _astray(self, blob: Blob, time: float) -> float:
        elapsed = min(time - self.seen_at, MAX_STRAY_SECONDS * (1 + self._leapt))
        return dist(centre(blob.box), centre(shifted(self.box, *(speed * elapsed for speed in self._velocity))))

    def _is_on_course(self, blob: Blob, time: float) -> bool:
        stride = hypot(*self._velocity) * (time - self.seen_at)
        slack = COURSE_SIDES * min(side(self.box), side(blob.box))
        stayed = dist(centre(blob.box), centre(self.box)) < slack and not self._leapt
        smaller, larger = sorted((side(self.box), side(blob.box)))
        return larger < ALIKE * smaller and (stayed or self._astray(blob, time) < slack + COURSE_SHARE * stride)

    def _has_got_away(self) -> bool:
        needed = max(min(TRAVEL_SIDES * side(self.box), TRAVEL_SHARE), MIN_TRAVEL)
        way = longest = 0.0
        for point, length in reversed(self._trail):
            if dist(centre(self.box), centre(point.box)) >= max(needed, STRAIGHTNESS * way, longest / MAX_STEP):
                return True
            way, longest = way + length, max(longest, length)
        return False


class Movers:
    def __init__(self) -> None:
        self.open: list[Mover] = []
        self.astir: list[Mover] = []
        """Those that moved in the last frame, and looked like things."""
        self.blobs: list[Blob] = []
        """Those of the last frame, without rain and snow."""
        self._named: set[str | None] = set()
        self._drops = DropFilter()

    def update(self, foreground: Foreground, things: Sequence[Thing]) -> None:
        time = foreground.time
        named = [thing for thing in things if thing.sighting and thing.moves and not thing.parked]
        evidence = self._weigh(foreground, named, [thing.box for thing in things if thing.is_screen])
        changing = {blob for blob in evidence if blob.share(foreground.changing) >= MIN_CHANGING}
        free = list(evidence)
        for mover in self.open:
            mover.became = any(_became(mover, thing, thing.sighting not in self._named) for thing in named)
            mover.travelled |= any(thing.misnamed and iou(mover.box, thing.box) > HELD for thing in things)
        self._named = {thing.sighting for thing in named}
        pairs = [(cost, mover, blob) for mover in self.open for blob in free if (cost := mover.cost(blob, time)) < inf]
        # One that travels has the first choice, so that a speck on its way does not take it over.
        for cost, mover, blob in sorted(pairs, key=lambda pair: pair[0] - pair[1].travelled):
            if not mover.became and mover.seen_at < time and blob in free:
                is_guess = mover.hits == 1 and cost > REACH
                mover.add(blob, evidence[blob], blob in changing, time)
                if not is_guess:
                    free.remove(blob)
        kept = [mover for mover in self.open if not mover.is_over(time)]
        self.open = kept + [Mover(blob, evidence[blob], time) for blob in free[: MAX_MOVERS - len(kept)]]
        self.astir = [
            mover
            for mover in self.open
            if mover.end == time and (mover.travelled or (mover.blob in changing and evidence[mover.blob] > 0))
        ]

    def _weigh(self, foreground: Foreground, named: list[Thing], screens: list[Box]) -> dict[Blob, float]:
        """The blobs that nothing accounts for, each with its evidence of being a thing."""
        if not foreground.blobs:
            self.blobs = []
            return {}
        theirs, around = (foreground.covered((thing.box for thing in named), margin) for margin in BESIDE)
        mask = self._drops.apply(foreground, around)
        evidence: dict[Blob, float] = {}
        self.blobs = foreground.blobs if mask is foreground.mask else blobs_of(mask)
        for blob in self.blobs:
            if blob.share(theirs) >= THEIRS or any(share_inside(blob.box, screen) > ON_SCREEN for screen in screens):
                continue
            contrast = foreground.contrast(blob)
            if contrast >= (MIN_CONTRAST if blob.share(around) < THEIRS else FAINT_CONTRAST):
                evidence[blob] = -PLAIN_CONTRAST if is_weather(blob, foreground) else contrast
        return evidence


def _became(mover: Mover, thing: Thing, is_new: bool) -> bool:
    """A sighting `is_new` in the first frame that it moves in."""
    box = grown(thing.box, UNCOVERED * is_new)
    overlap = max(share_inside(mover.box, box), share_inside(box, mover.box))
    return overlap > HELD and thing.start >= mover.start - EARLIER_SECONDS
