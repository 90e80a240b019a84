"""Where a tracked thing is and has been, with a constant-velocity motion model."""

from collections.abc import Sequence
from math import dist, exp, hypot

from framelore.ingest.types.geometry import centre, grown, shifted, side
from framelore.ingest.types.observations import PathPoint
from framelore.ingest.types.paths import add_point
from framelore.models.skills import Box

MOVED_SIDES = 0.5
"""A thing that gets this far from where it was first seen, in its own size, has moved."""
STATIONARY_SECONDS = 2
"""A thing is stationary once it has kept its place for this long."""
WALKING, FAST = 0.3, 2.5
"""Speeds. At the second, a thing may leave its last box behind from one frame to the next."""
COAST_SECONDS = 1.5
"""How long a hidden thing is expected to keep its speed."""
VELOCITY_SECONDS, VELOCITY_SIDES = 0.5, 2.0
"""A new course is believed after this time, or after this way in the thing's own size."""


class Course:
    def __init__(self, box: Box, time: float) -> None:
        self.start = self.end = time
        """From its first detection to the last time that it was known to be there."""
        self.box, self.placed_at = box, time
        """Where and when it was last detected or followed."""
        self.velocity = (0.0, 0.0)
        self.moved = self.travelled = False
        """By half of its side, and by its whole length."""
        self._path = [PathPoint(time, box)]
        self._rest_box: Box | None = None
        self._before = self._path[0], self.velocity

    @property
    def speed(self) -> float:
        """In its own size a second."""
        return hypot(*self.velocity) / side(self.box)

    @property
    def stationary(self) -> bool:
        return not self.moved and self.end - self.start >= STATIONARY_SECONDS

    @property
    def rested(self) -> float:
        """Seconds in its present place."""
        return self.end - self._path[-1].time

    @property
    def way(self) -> float:
        """How far it is from its first place, in its own size."""
        return dist(centre(self.box), centre(self._path[0].box)) / side(self.box)

    @property
    def path(self) -> tuple[PathPoint, ...]:
        latest = [PathPoint(self.placed_at, grown(self.box, 0))] if self.placed_at > self._path[-1].time else []
        return (*self._path, *latest)

    def expected(self, time: float) -> Box:
        elapsed = min(time - self.placed_at, COAST_SECONDS)
        return shifted(self.box, self.velocity[0] * elapsed, self.velocity[1] * elapsed)

    def move(self, box: Box, time: float, trust: float = 1.0) -> None:
        """A second call for one frame takes the place of the first. Less `trust` changes the velocity less."""
        if time > self.placed_at:
            # What pulls away after a rest has come this far since it was last known to stand.
            since = self.end if self.rested >= STATIONARY_SECONDS else self.placed_at
            self._before = PathPoint(since, self.box), self.velocity
        elif len(self._path) > 1 and self._path[-1].time == time:
            self._path.pop()
        (then, last), (across, down) = self._before
        if (elapsed := time - then) > 0:
            (x, y), (last_x, last_y) = centre(box), centre(last)
            news = elapsed / VELOCITY_SECONDS + dist((x, y), (last_x, last_y)) / side(box) / VELOCITY_SIDES
            keep = exp(-news * trust) if then > self.start else 0
            self.velocity = (
                keep * across + (1 - keep) * (x - last_x) / elapsed,
                keep * down + (1 - keep) * (y - last_y) / elapsed,
            )
        self.box, self.placed_at, self.end = box, time, time
        self._add_place(box, time)

    def retrace(self, path: Sequence[PathPoint]) -> None:
        self._path = list(path[:1])
        for point in path[1:]:
            self._add_place(point.box, point.time)

    def cut_back(self, time: float) -> None:
        """What it followed after this time was not its own thing."""
        self._path = [point for point in self._path if point.time <= time]
        self.end, (self.placed_at, self.box) = time, self._path[-1]

    def _add_place(self, box: Box, time: float) -> None:
        first, last = self._path[0].box, self._path[-1]
        self.moved |= dist(centre(box), centre(first)) > MOVED_SIDES * max(side(box), side(first))
        self.travelled |= dist(centre(box), centre(first)) > max(box.right - box.left, box.bottom - box.top)
        add_point(self._path, PathPoint(time, grown(box, 0)))
        if self._path[-1] is not last and time - last.time >= STATIONARY_SECONDS:
            self._rest_box = last.box
