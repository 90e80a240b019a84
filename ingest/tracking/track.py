"""One track: a thing's course, label votes and colours, and how sure we are of it."""

from collections import defaultdict
from math import inf
from typing import Self

import numpy as np

from framelore.ingest.background.foreground import BARE_SHARE, CLEAR_SHARE, Foreground
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.tracking.colours import COLOURS, PARTS, ROWS, Colouring
from framelore.ingest.tracking.course import MOVED_SIDES, STATIONARY_SECONDS, WALKING, Course
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.template import Template
from framelore.ingest.types.geometry import area, centre, edges_touched, share_inside
from framelore.ingest.types.observations import Sighting
from framelore.models.skills import Box, Vector

INSIDE_REST_BOX = 0.85
"""A box that lies this far inside the one where its thing rested has not moved off: the thing is partly hidden."""
MIN_STIRS = 2
"""One frame may be a flash or a passing shadow."""
INERT_SECONDS = 0.9
"""Who is walking when watching begins has shown it by then."""
PROVEN_SECONDS = 20.0
"""Hardly any shot of a film holds someone still for this long."""
SUBJECT_SHARE = 0.4
"""A figure that fills this much of the frame is what is being filmed, and no background."""
SURE_SCORE = 0.9
"""A new detection this sure is worth an early second look."""
MIXED_TRUST = 0.5
"""How far the place of a box that overlaps another is believed."""
EARLY_HITS, PALETTE_RATE = 4, 0.3
"""What a detection's colours weigh against the recent ones, once the first partial views are past."""
UPRIGHT_SHAPE = 1.9
"""Height over width. In a squatter box of a person who is cut off by the frame, there are no legs to see."""
PAST_CANDIDATES = 30
"""What a stored sighting weighs against the detections that follow a gap."""


class Track(Course):
    def __init__(self, number: int, candidate: Candidate, thumbnail: Thumbnail) -> None:
        super().__init__(candidate.box, thumbnail.time)
        self.number = number
        """Tells it from others that start in the same frame."""
        self.latest = candidate
        self.template: Template | None = None
        self.lost = self.changed_shape = False
        """It could not be followed into the last frame, or only by a poor likeness."""
        self.sought_at = self.alone_at = thumbnail.time
        """When the detector last looked for it, and last found it clear of others."""
        self.was_walking = False
        """At its latest detection."""
        self.needs_zoom = False
        """A look at the whole frame missed it, or one at its region found it."""
        self.doubled: list[float] = []
        """The looks that found someone else beside it, and nothing for it."""
        self.has_background = True
        """Without one, nothing is known to be scenery."""
        self.stirs, self.stirred_at = 0, -inf
        """Frames in which its own pixels moved, counted up to MIN_STIRS, and the last of those."""
        self._apart_at = self._unjudged_at = -inf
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
        self.covered_at = thumbnail.time
        """When it was last found, or another thing stood in front of its place."""
        self.votes: defaultdict[str, float] = defaultdict(float)
        self.recent_palette = candidate.colouring.palette
        self._palettes = {in_colour: np.zeros_like(candidate.colouring.palette) for in_colour in (True, False)}
        self._colours = {part: np.zeros(len(COLOURS)) for part in PARTS}
        self.add(candidate, thumbnail)

    @classmethod
    def carried_over(cls, sighting: Sighting, palette: Vector, thumbnail: Thumbnail) -> Self:
        """The track of a sighting that was open before a gap, which ends with this frame."""
        last = sighting.path[-1]
        unnamed = Colouring(palette, np.zeros((ROWS, len(COLOURS)), np.float32))
        candidate = Candidate(last.box, sighting.label, sighting.score, unnamed, UPRIGHT_SHAPE, 0, sighting.pattern)
        track = cls(0, candidate, Thumbnail(last.time, thumbnail.cells))
        track.retrace(sighting.path)
        track.start, track.end, track.covered_at = sighting.start, sighting.end, thumbnail.time
        track.hits, track.votes[sighting.label] = PAST_CANDIDATES, PAST_CANDIDATES * sighting.score
        track.confirmed = track.interrupted = True
        if not sighting.scenery:
            track.stirs = MIN_STIRS
        track.present = sighting.present and track.at_rest
        track._palettes[not sighting.monochrome] += PAST_CANDIDATES * palette
        for part in PARTS.keys() & sighting.attributes.keys():
            track._colours[part][COLOURS.index(sighting.attributes[part])] = PAST_CANDIDATES
        return track

    def take_past(self, sighting: Sighting) -> None:
        """Its sighting has been given another start."""
        self.retrace(sighting.path)
        self.start = sighting.start
        if not sighting.scenery:
            self.stirs = MIN_STIRS

    @property
    def stirred(self) -> bool:
        return self.stirs >= min(MIN_STIRS, self.hits) or not self.has_background

    @property
    def astir(self) -> bool:
        """It may pass in front of others, or be taken for one of them."""
        return self.confirmed and self.stirred and not self.fixed_object

    @property
    def inert(self) -> bool:
        """It has had time to stir, and has not."""
        return not (self.stirred or self.way > MOVED_SIDES) and self.end - self.start >= INERT_SECONDS

    @property
    def undecided(self) -> bool:
        """It is not known yet whether it is anything, or whether it is scenery."""
        may_stir = self.latest.foreground >= BARE_SHARE and self.end - self.start < INERT_SECONDS
        return not self.confirmed or (may_stir and not self.stirred)

    @property
    def promising(self) -> bool:
        return self.hits == 1 and not self.misses and self.score > SURE_SCORE

    @property
    def doubted(self) -> bool:
        """It needs another look even if nothing moves."""
        return self.end < self.sought_at or (self.lost and self.misses < 2)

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
    def at_rest(self) -> bool:
        return self.confirmed and self.rested >= STATIONARY_SECONDS

    @property
    def fixed(self) -> bool:
        """It can be expected to stay: it never moved, or it was parked or put down."""
        in_rest_box = self._rest_box is not None and share_inside(self.box, self._rest_box) > INSIDE_REST_BOX
        return self.stationary or ((self.at_rest or in_rest_box) and self.label != "person")

    @property
    def fixed_object(self) -> bool:
        return self.fixed and self.label != "person"

    @property
    def monochrome(self) -> bool:
        return not self._palettes[True].any()

    @property
    def palette(self) -> Vector:
        total = self._palettes[not self.monochrome]
        return total / np.linalg.norm(total)

    def stands_out(self, foreground: Foreground) -> bool:
        """Whether it can only be where there is foreground, as the background is not learnt where it goes."""
        return self._apart_at > foreground.since and not self.fixed_object

    def is_gone(self, foreground: Foreground) -> bool:
        return self.stands_out(foreground) and foreground.share(self.box) < BARE_SHARE

    def colours(self, label: str) -> dict[str, str]:
        words = {part: COLOURS[int(amounts.argmax())] for part, amounts in self._colours.items() if amounts.any()}
        if not words:
            return {}
        return {**words, "colour": words["top"]} if label == "person" else {"colour": words["colour"]}

    def add(self, candidate: Candidate, thumbnail: Thumbnail, alone: bool = True) -> None:
        """Unless it is `alone`, its box may hold a part of another."""
        box = candidate.box if alone and candidate.score > SURE_SCORE else _resized(candidate.box, self.box)
        self.place(box, thumbnail.time, 1 if alone else MIXED_TRUST)
        if alone:
            self.alone_at = thumbnail.time
            recent = self.recent_palette + candidate.colouring.palette * (1 if self.hits < EARLY_HITS else PALETTE_RATE)
            self.recent_palette = recent / np.linalg.norm(recent)
        self.latest, self.thumbnail, self.reference, self.pattern = candidate, thumbnail, thumbnail, candidate.pattern
        self.interrupted, self.was_walking = False, self.speed > WALKING
        self.hits, self.misses, self.changed_shape = self.hits + 1, 0, False
        self.votes[candidate.label] += candidate.score
        self._add_colours(candidate, thumbnail.in_colour)

    def note_camera(self, foreground: Foreground) -> None:
        """Scenery stays so when the camera is knocked, and a film's long shot makes none of what it began with."""
        if self.has_background and not self.stirred and self.end - self.start >= PROVEN_SECONDS:
            return
        if not foreground.fixed or (self.label == "person" and area(self.box) > SUBJECT_SHARE):
            self._unjudged_at = foreground.time
        self.has_background = foreground.time - self._unjudged_at >= PROVEN_SECONDS

    def take_template(self, foreground: Foreground) -> None:
        """From the frame in which it has just been detected."""
        self.note_camera(foreground)
        if self.alone_at == foreground.time or not self.template:
            self.template = Template.of(foreground, self.box)
        if self.latest.foreground >= CLEAR_SHARE and self.stirred:
            self._apart_at = foreground.time

    def place(self, box: Box, time: float, trust: float = 1.0) -> None:
        self.move(box, time, trust)
        self.present, self.lost, self.covered_at = True, False, time

    def stay(self, time: float) -> None:
        """It is in its place at this time, though it was not found there."""
        self.present, self.lost, self.end, self.covered_at = True, False, time, time
        if self.at_rest:
            self.velocity = (0.0, 0.0)

    def _add_colours(self, candidate: Candidate, in_colour: bool) -> None:
        weight = candidate.quality**2
        self._palettes[in_colour] += weight * candidate.colouring.palette
        if not in_colour:
            return
        parts = PARTS
        if candidate.shape < UPRIGHT_SHAPE and edges_touched(Box(0.5, 0.5, 0.5, candidate.box.bottom)):
            parts = {"colour": PARTS["colour"], "top": (0.5, 0.95)}
        for part, (top, bottom) in parts.items():
            self._colours[part] += weight * candidate.colouring.shares(top, bottom)


def _resized(box: Box, before: Box) -> Box:
    """In its own place, with a size halfway to that before."""
    x, y = centre(box)
    across = (box.right - box.left + before.right - before.left) / 4
    down = (box.bottom - box.top + before.bottom - before.top) / 4
    return Box(x - across, y - down, x + across, y + down)
