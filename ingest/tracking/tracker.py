"""Multi-object tracking: matches each frame's candidates to tracks by IoU, motion and colour (Hungarian assignment)."""

from collections.abc import Sequence
from math import dist, inf, log

import numpy as np
from scipy.optimize import linear_sum_assignment

from framelore.ingest.codec.lighting import pattern_of
from framelore.ingest.codec.motion import Cells, Thumbnail
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.stationary import IN_PLACE_IOU, RestStatus, is_recognised, rest_status
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import centre, edges_touched, iou, share_inside, side
from framelore.models.skills import Box, Image

START_SCORE = 0.7
"""A weaker detection starts no track."""
CONFIRMING = ((2, 0.93), (3, 0.85), (5, 0.78))
"""A track is a sighting after this many hits with this mean score. Less lets flickers through; more misses things."""
CONFIRMING_MOVED = ((3, 0.7),)
"""Less will do for a thing that travels, which a flicker does not."""
TENTATIVE_SECONDS = 4
"""A tentative track that is not confirmed by then is dropped."""
MAX_TRUSTED_MISSES = 30
"""Looks for which unchanged pixels keep a thing that the detector misses, and no more than found it."""
WAIT_SECONDS = {"left": 1.0, "hidden": 4.0, "fixed": 30.0, "interrupted": 5.0}
"""How long a lost track awaits its thing. Longer bridges more occlusions, and joins more strangers."""
MAX_TRACKS = 150
FIRST_SPEED, SPEED_CHANGE, MAX_REACH = 6.0, 1.5, 2.5
"""In a thing's own size: how far it may go in a second, how far stray from its course in one, and both at most."""
ALIKE_IN_PLACE, ALIKE_ELSEWHERE = 0.45, 0.65
"""How alike the palettes must be, for a box that overlaps where its track is expected, and for one that does not."""
ALIKE_AFTER_LOSS = 0.78
"""Stricter, since re-identification can mend a false split but not a false merge."""
NO_MATCH = 1e3
"""The cost of a pair that can't be one thing."""


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._looked_at = inf

    def update(
        self, candidates: list[Candidate], image: Image, thumbnail: Thumbnail, aside: Sequence[Track] = ()
    ) -> None:
        """Take in what the detector found in a frame. It did not look at the tracks `aside`."""
        self._hold(aside, thumbnail.time)
        self._looked_at = thumbnail.time
        sought = [track for track in self.tracks if track not in aside]
        changes: dict[float, Cells] = {}
        statuses = {}
        for track in sought:
            if track.reference.time not in changes:
                changes[track.reference.time] = thumbnail.changed(track.reference)
            statuses[track] = rest_status(track, image, thumbnail, changes[track.reference.time], candidates)
        # A guess in the dark must neither stand for the thing that is waiting there nor double it.
        unlit = [track.box for track in sought if statuses[track] == "unlit"]
        candidates = [
            candidate for candidate in candidates if not any(iou(candidate.box, box) > IN_PLACE_IOU for box in unlit)
        ]

        costs = np.array([[_cost(t, candidate, thumbnail, statuses[t]) for candidate in candidates] for t in sought])
        costs = costs.reshape(len(sought), len(candidates))
        # Capped, so that two poor matches are not preferred to one good match and none.
        rows, columns = linear_sum_assignment(np.minimum(costs, 2.5))
        matches = {sought[r]: c for r, c in zip(rows, columns, strict=True) if costs[r, c] < NO_MATCH}
        for track, column in matches.items():
            track.proven |= track.interrupted and track.fixed
            track.add(candidates[column], thumbnail)
        for track in sought:
            if track not in matches:
                _miss(track, image, thumbnail, statuses[track])
            bars = CONFIRMING + CONFIRMING_MOVED * track.moved
            track.confirmed |= any(track.hits >= hits and track.score >= score for hits, score in bars)
        for column, candidate in enumerate(candidates):
            if column not in matches.values() and candidate.score >= START_SCORE and len(self.tracks) < MAX_TRACKS:
                self.tracks.append(Track(column, candidate, thumbnail))

    def hold(self, time: float) -> None:
        """Nothing changed up to this time, so what was there is there still."""
        self._hold(self.tracks, time)

    def _hold(self, tracks: Sequence[Track], time: float) -> None:
        for track in tracks:
            if track.present and track.end >= self._looked_at:
                track.stay(time)

    def expire(self, time: float) -> list[Track]:
        """Remove the tracks that are over, and return them."""
        shown = [track for track in self.tracks if track.present and track.confirmed]
        for track in self.tracks:
            if track.fixed and not track.present and any(_hides(other, track) for other in shown):
                track.covered_at = time
        ended = [track for track in self.tracks if _is_over(track, time)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def end_shot(self, image: Image, thumbnail: Thumbnail) -> list[Track]:
        """At a cut, end all but the things that still stand in their places: for those it was a change of light."""
        staying = [t for t in self.tracks if t.label != "person" and is_recognised(t, image, thumbnail, [])]
        ended, self.tracks = [track for track in self.tracks if track not in staying], staying
        return ended

    def end_all(self) -> list[Track]:
        ended, self.tracks, self._looked_at = self.tracks, [], inf
        return ended


def _cost(track: Track, candidate: Candidate, thumbnail: Thumbnail, status: RestStatus) -> float:
    time = thumbnail.time
    if status == "recognised" and iou(candidate.box, track.box) > IN_PLACE_IOU:
        return 1 - iou(candidate.box, track.box)
    if track.interrupted and track.at_rest and status != "recognised" and not _may_have_shifted(track, time):
        return NO_MATCH
    expected = track.expected(time)
    size = max(side(track.box), side(candidate.box))
    # It kept its course, or else stopped, which is the less likely the faster it went.
    stopped = dist(centre(candidate.box), centre(track.box)) + dist(centre(expected), centre(track.box)) / 2
    distance = min(dist(centre(candidate.box), centre(expected)), stopped) / size
    speed = FIRST_SPEED if track.hits == 1 else SPEED_CHANGE
    reach = min(0.5 + speed * (time - track.end), MAX_REACH)
    if distance > reach:
        return NO_MATCH
    fit = max(iou(candidate.box, expected), iou(candidate.box, track.box))
    if fit < 0.3 and (status != "changed" or (track.fixed and not track.present)):
        return NO_MATCH
    growth = abs(log(side(candidate.box) / side(track.box)))
    at_edge = edges_touched(track.box) or edges_touched(candidate.box)
    if growth > log(3.5 if at_edge else 2):
        return NO_MATCH
    alike = float(track.recent_palette @ candidate.colouring.palette)
    needed = ALIKE_IN_PLACE if fit > 0.2 else ALIKE_ELSEWHERE
    # Colours in two lights can't be compared, so then the place alone decides.
    relit = fit > 0.2 and not track.interrupted and thumbnail.relit(track.thumbnail)
    if alike < (needed if track.present and not track.interrupted else ALIKE_AFTER_LOSS) and not relit:
        return NO_MATCH
    other_label = candidate.label not in track.votes
    # Detectors mix up the kinds of objects from one frame to the next, but seldom an object and a person.
    if (candidate.label == "person") != (track.label == "person") and fit < 0.6:
        return NO_MATCH
    if (other_label or candidate.score < START_SCORE) and fit < 0.2:
        return NO_MATCH
    doubts = 0.3 * other_label + 0.2 * (not track.present) + 0.3 * (not track.confirmed) + 0.3 * (1 - candidate.score)
    return min(0.6 * (1 - fit) + 0.4 * distance + (1 - alike) + 0.3 * growth + doubts, 2.4)


def _may_have_shifted(track: Track, time: float) -> bool:
    """People shift as they stand, so after a short gap their place and colours will do."""
    return track.label == "person" and time - track.end <= WAIT_SECONDS["fixed"]


def _miss(track: Track, image: Image, thumbnail: Thumbnail, status: RestStatus) -> None:
    time = thumbnail.time
    track.misses += 1
    if status == "unlit":
        track.interrupted, track.covered_at = True, time
        if track.present:
            track.stay(time)
        return
    if status == "recognised" and (track.interrupted or thumbnail.relit(track.reference)):
        track.reference, track.pattern = thumbnail, pattern_of(image, track.box)
        track.interrupted, track.proven = False, True
    # What drove in and parked is no false positive.
    sure = track.proven or (track.moved and track.fixed)
    track.overlooked += status == "unchanged" and not sure
    if status != "changed" and (sure or track.misses <= min(track.hits, MAX_TRUSTED_MISSES)):
        track.stay(time)
    elif track.misses > 1 or edges_touched(track.box) or _has_left(track, time):
        track.present = False


def _hides(other: Track, track: Track) -> bool:
    """A thing that has settled where another stood before a gap does not hide that one: it has its place."""
    replaces = track.interrupted and other.fixed and other.label != "person"
    return share_inside(track.box, other.box) > 0.3 and not replaces


def _is_over(track: Track, time: float) -> bool:
    if not track.confirmed:
        return track.misses > 1 or time - track.start > TENTATIVE_SECONDS
    if track.present:
        return False
    drove_off = not track.at_rest and _has_left(track, time) and track.covered_at <= track.end
    if (track.fixed and not drove_off) or (track.at_rest and track.interrupted):
        return time - track.covered_at > WAIT_SECONDS["interrupted" if track.interrupted else "fixed"]
    return time - track.end > WAIT_SECONDS["left" if _has_left(track, time) else "hidden"]


def _has_left(track: Track, time: float) -> bool:
    """Whether its course has taken it to the border that it was heading for."""
    (across, down), box = track.velocity, track.expected(min(time, track.end + WAIT_SECONDS["left"]))
    ahead = Box(
        box.left if across < -abs(down) / 2 else 0.5,
        box.top if down < -abs(across) / 2 else 0.5,
        box.right if across > abs(down) / 2 else 0.5,
        box.bottom if down > abs(across) / 2 else 0.5,
    )
    return bool(edges_touched(ahead))
