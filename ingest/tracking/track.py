"""One track: a thing's boxes, label votes and colours, with a constant-velocity motion model."""

from collections import defaultdict
from itertools import pairwise
from math import dist
from typing import Self

import numpy as np

from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.tracking.colours import COLOURS, PARTS, ROWS, Colouring
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.types.geometry import centre, edges_touched, iou, share_inside, shifted, side
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.models.skills import Box, Vector

PATH_IOU = 0.75
"""A path gains a point when the box overlaps the last one by less."""
MAX_PATH = 200
"""Points. Beyond it the smallest step goes, so that a long stay costs no more than a short one."""
MOVED_SIDES = 0.5
"""A thing that gets this far from where it was first seen, in its own size, has moved."""
STATIONARY_SECONDS = 2
"""A thing is stationary once it has kept its place for this long."""
INSIDE_REST_BOX = 0.85
"""A box that lies this far inside the one where its thing rested has not moved off: the thing is partly hidden."""
COAST_SECONDS = 1.5
"""How long a hidden thing is expected to keep its speed."""
UPRIGHT_SHAPE = 1.9
"""Height over width. In a squatter box of a person who is cut off by the frame, there are no legs to see."""
PAST_CANDIDATES = 30
"""What a stored sighting weighs against the detections that follow a gap."""


class Track:
    def __init__(self, number: int, candidate: Candidate, thumbnail: Thumbnail) -> None:
        self.number = number
        """Tells it from others that start in the same frame."""
        self.start = thumbnail.time
        self.end = thumbnail.time
        """The last time that it was known to be there."""
        self.latest = candidate
        self.thumbnail = thumbnail
        """The frame of the latest detection."""
        self.reference = thumbnail
        """The frame that its place is compared with: that one, or a later one in another light."""
        self.pattern = candidate.pattern
        self.interrupted = False
        """Its place could not be watched for a while, and it has not been known again since."""
        self.proven = False
        """It has outlasted a gap or a change of light, so the detector's misses no longer count against it."""
        self.hits = 0
        self.misses = 0
        """Looks since the latest detection."""
        self.overlooked = 0
        """Looks in all that missed it although its pixels had not changed."""
        self.present = True
        self.confirmed = False
        self.moved = False
        self.covered_at = thumbnail.time
        """When it was last found, or another thing stood in front of its place."""
        self.votes: defaultdict[str, float] = defaultdict(float)
        self.velocity = (0.0, 0.0)
        self.recent_palette = candidate.colouring.palette
        self._palettes = {in_colour: np.zeros_like(candidate.colouring.palette) for in_colour in (True, False)}
        self._colours = {part: np.zeros(len(COLOURS)) for part in PARTS}
        self._path = [PathPoint(thumbnail.time, candidate.box)]
        self._rest_box: Box | None = None
        self.add(candidate, thumbnail)

    @classmethod
    def carried_over(cls, sighting: Sighting, palette: Vector, thumbnail: Thumbnail) -> Self:
        """The track of a sighting that was open before a gap, which ends with this frame."""
        *earlier, last = sighting.path
        unnamed = Colouring(palette, np.zeros((ROWS, len(COLOURS)), np.float32))
        candidate = Candidate(last.box, sighting.label, sighting.score, unnamed, UPRIGHT_SHAPE, 0, sighting.pattern)
        track = cls(0, candidate, Thumbnail(last.time, thumbnail.cells))
        track._path = earlier[:1]
        for point in [*earlier[1:], last]:
            track._path = track._path or [point]
            track._add_place(point.box, point.time)
        track.start, track.end, track.covered_at = sighting.start, sighting.end, thumbnail.time
        track.hits, track.votes[sighting.label] = PAST_CANDIDATES, PAST_CANDIDATES * sighting.score
        track.confirmed = track.interrupted = True
        track.present = sighting.present and track.at_rest
        track._palettes[not sighting.monochrome] += PAST_CANDIDATES * palette
        for part in PARTS.keys() & sighting.attributes.keys():
            track._colours[part][COLOURS.index(sighting.attributes[part])] = PAST_CANDIDATES
        return track

    @property
    def box(self) -> Box:
        return self.latest.box

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def score(self) -> float:
        return sum(self.votes.values()) / self.hits

    @property
    def steadiness(self) -> float:
        """Its mean score over the looks that should have found it, held back a little while those are few."""
        return sum(self.votes.values()) / (self.hits + self.overlooked + 0.5)

    @property
    def stationary(self) -> bool:
        return not self.moved and self.end - self.start >= STATIONARY_SECONDS

    @property
    def at_rest(self) -> bool:
        return self.confirmed and self.end - self._path[-1].time >= STATIONARY_SECONDS

    @property
    def fixed(self) -> bool:
        """It can be expected to stay: it never moved, or it was parked or put down."""
        in_rest_box = self._rest_box is not None and share_inside(self.box, self._rest_box) > INSIDE_REST_BOX
        return self.stationary or ((self.at_rest or in_rest_box) and self.label != "person")

    @property
    def monochrome(self) -> bool:
        return not self._palettes[True].any()

    @property
    def palette(self) -> Vector:
        total = self._palettes[not self.monochrome]
        return total / np.linalg.norm(total)

    @property
    def path(self) -> tuple[PathPoint, ...]:
        latest = [PathPoint(self.thumbnail.time, self.box)] if self.thumbnail.time > self._path[-1].time else []
        return (*self._path, *latest)

    def expected(self, time: float) -> Box:
        elapsed = min(time - self.thumbnail.time, COAST_SECONDS)
        return shifted(self.box, self.velocity[0] * elapsed, self.velocity[1] * elapsed)

    def colours(self, label: str) -> dict[str, str]:
        words = {part: COLOURS[int(amounts.argmax())] for part, amounts in self._colours.items() if amounts.any()}
        if not words:
            return {}
        return {**words, "colour": words["top"]} if label == "person" else {"colour": words["colour"]}

    def add(self, candidate: Candidate, thumbnail: Thumbnail) -> None:
        # What pulls away after a long rest has come this far since it was last known to stand.
        parked = self.at_rest and self.label != "person"
        if (elapsed := thumbnail.time - (self.end if parked else self.thumbnail.time)) > 0:
            (x, y), (last_x, last_y) = centre(candidate.box), centre(self.box)
            keep = 0.3 if self.hits > 1 else 0
            self.velocity = (
                keep * self.velocity[0] + (1 - keep) * (x - last_x) / elapsed,
                keep * self.velocity[1] + (1 - keep) * (y - last_y) / elapsed,
            )
        self.latest, self.thumbnail, self.reference, self.pattern = candidate, thumbnail, thumbnail, candidate.pattern
        self.interrupted = False
        self.end = self.covered_at = thumbnail.time
        self.hits, self.misses, self.present = self.hits + 1, 0, True
        self.votes[candidate.label] += candidate.score
        self._add_colours(candidate, thumbnail.in_colour)
        self._add_place(candidate.box, thumbnail.time)

    def stay(self, time: float) -> None:
        """It is in its place at this time, though it was not found there."""
        self.present, self.end, self.covered_at = True, time, time
        if self.at_rest and self.label != "person":
            self.velocity = (0.0, 0.0)

    def _add_colours(self, candidate: Candidate, in_colour: bool) -> None:
        recent = self.recent_palette + candidate.colouring.palette
        self.recent_palette = recent / np.linalg.norm(recent)
        weight = candidate.quality**2
        self._palettes[in_colour] += weight * candidate.colouring.palette
        if not in_colour:
            return
        parts = PARTS
        if candidate.shape < UPRIGHT_SHAPE and edges_touched(Box(0.5, 0.5, 0.5, candidate.box.bottom)):
            parts = {"colour": PARTS["colour"], "top": (0.5, 0.95)}
        for part, (top, bottom) in parts.items():
            self._colours[part] += weight * candidate.colouring.shares(top, bottom)

    def _add_place(self, box: Box, time: float) -> None:
        first = self._path[0].box
        self.moved |= dist(centre(box), centre(first)) > MOVED_SIDES * max(side(box), side(first))
        if iou(box, self._path[-1].box) < PATH_IOU:
            if time - self._path[-1].time >= STATIONARY_SECONDS:
                self._rest_box = self._path[-1].box
            self._path.append(PathPoint(time, box))
        if len(self._path) >= MAX_PATH:
            # Dropping a point misplaces the thing by that step, for as long as it stayed there.
            steps = zip(self._path, pairwise(self._path[1:]), strict=False)
            errors = [dist(before.box, point.box) * (after.time - point.time) for before, (point, after) in steps]
            del self._path[1 + int(np.argmin(errors))]
