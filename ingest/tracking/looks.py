"""Detector scheduling: when it looks, and whether at the whole frame, at a reduced one, or at a region of motion.

Its time grows with its pixels. On a part or a small picture it sees things that are not there, so what it finds in
such a look counts only where it is foreground.
"""

from collections.abc import Sequence
from math import inf

from framelore.ingest.background.foreground import CLEAR_SHARE, MIN_SHARE
from framelore.ingest.background.kinds import SELF_MOVING
from framelore.ingest.background.movers import Mover
from framelore.ingest.tracking.course import FAST, WALKING
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.track import SURE_SCORE, Track
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import centre, edges_touched, iou, share_inside, side
from framelore.models.skills import WHOLE, Box, Look

LOOKS_PER_SECOND, LOOKS_BURST = 2.5, 8
"""The most that the detector runs, however much happens. A partial look counts by its pixels."""
SCENERY_PER_SECOND, SCENERY_BURST = 1 / 30, 4
"""The most looks that are only to make sure of what does not move. Each finds new flickers to make sure of."""
DOUBTFUL_LOOKS = 5
"""The most that a middling detection gets to prove itself steady."""
PACE = {"new": 0.15, "unsure": 0.35, "travel": 0.95, "in place": 3.95, "still": 60.0}
"""Seconds between looks: at a sure new detection; where following is in doubt; at things that are followed on their
way, or in their places; at a still scene."""
NEW_LOOKS, MAX_BACKOFF_SECONDS = 3, 8.0
"""After so many looks in vain at some motion they come ever more rarely, up to this far apart."""
WHOLE_SECONDS, SETTLING_SECONDS = 20.0, 1.0
"""How long looks may be partial, and how long after an arrival. Longer is slower to find a thing that someone holds."""
PARTIAL_SCALE = 0.62
"""Of the side of a whole look. One scale serves all, as the runtime prepares anew for each shape."""
REDUCED = Look(WHOLE.region, PARTIAL_SCALE)
LARGE_SIDE, SMALL_LENGTH = 0.2, 0.12
"""Of the frame. A large thing is found in a reduced one, and a small one may be missed in the whole."""
REGION_LENGTHS, MIN_REGION, MAX_REGION = 4.0, 1 / 12, 0.4
"""A region's side: so many times its thing's length, within these shares of the frame."""


class LookScheduler:
    def __init__(self) -> None:
        self.looked_at = self._whole_at = -inf
        self._budget = CallBudget(LOOKS_PER_SECOND, LOOKS_BURST)
        self._curiosity = CallBudget(SCENERY_PER_SECOND, SCENERY_BURST)
        self._last = WHOLE

    def restart(self) -> None:
        self.looked_at = self._whole_at = -inf

    def plan(
        self, time: float, tracks: Sequence[Track], movers: Sequence[Mover], changed: bool, fixed: bool, cut: bool
    ) -> Look | None:
        """`changed` says whether the picture has, since the last look; `fixed`, whether it has a background."""
        if self._budget.left(time) < 1:
            return None
        if cut or any(_is_uncovered(track, time) for track in tracks):
            return WHOLE
        shown = [track for track in tracks if track.present]
        strangers = [mover for mover in movers if _is_due(mover, time, changed)]
        waiting = [track for track in shown if time - track.sought_at >= PACE[_pace(track, shown, fixed)]]
        due = [track for track in waiting if track.stirred or _may_be_starting(track)]
        if not (strangers or due):
            if self._curiosity.left(time) >= 1 and any(_is_unsure(track) for track in waiting):
                self._curiosity.spend(time)
                return WHOLE
            if time - self.looked_at < PACE["still" if not changed else "in place" if fixed else "travel"]:
                return None
        # Only a whole look finds what a newcomer holds.
        is_unseen = any(t.astir and self._whole_at < t.start + SETTLING_SECONDS <= time for t in shown)
        is_stale = time - self._whole_at >= WHOLE_SECONDS and not strangers
        if not fixed or is_unseen or is_stale or any(not track.stirred for track in due):
            return WHOLE
        return self._cheapest(shown, due, strangers, changed)

    def _cheapest(self, shown: list[Track], due: list[Track], strangers: list[Mover], changed: bool) -> Look:
        # A whole frame has the first turn at a stranger, unless it is too small to have changed the picture.
        small = [m.box for m in strangers if _is_small(m.box) and (m.looks % 2 or not changed)]
        small += [t.box for t in due if _is_small(t.box) and t.needs_zoom]
        if small and (self._last == WHOLE or len(small) == len(strangers) + len(due)):
            return Look(_region_around(small[0]), PARTIAL_SCALE)
        if any(track.latest.foreground < CLEAR_SHARE for track in due):
            return WHOLE
        if any(mover.looks % 2 for mover in strangers) and self._last == REDUCED and not due:
            return WHOLE
        # What is coming in at a border is larger than it shows.
        boxes = [m.box for m in strangers if m.looks or not edges_touched(m.box)]
        boxes += [t.box for t in shown if t.stirred and not t.fixed_object and (t.confirmed or t in due)]
        are_large = (boxes or strangers) and all(side(box) >= LARGE_SIDE for box in boxes)
        is_hurried = any(t.speed > FAST and side(t.box) >= SMALL_LENGTH for t in shown)
        return REDUCED if is_hurried or (are_large and not any(t.misses for t in due)) else WHOLE

    def looked(self, time: float, look: Look, movers: Sequence[Mover]) -> None:
        """Call it only afterwards: a failing detector must be asked again, or its frames would pass for seen."""
        self._budget.spend(time, look.scale**2)
        self.looked_at, self._last = time, look
        if look == WHOLE:
            self._whole_at = time
        for mover in movers:
            if share_inside(mover.box, look.region) > 0.9:
                mover.looks, mover.looked_at = mover.looks + 1, time


def is_trusted(candidate: Candidate, look: Look) -> bool:
    """A region's border may cut a thing in two."""
    edges = zip(candidate.box, look.region, WHOLE.region, strict=True)
    is_cut = any(edge != frames and abs(own - edge) < 0.002 for own, edge, frames in edges)
    return look == WHOLE or (candidate.foreground >= MIN_SHARE and not is_cut)


def _is_due(mover: Mover, time: float, changed: bool) -> bool:
    """Leaves and clocks stir for ever, and the change gate has learnt where. There, only travel is worth a look."""
    wait = min(PACE["unsure"] * 1.5 ** min(max(mover.looks - NEW_LOOKS + 1, 0), 20), MAX_BACKOFF_SECONDS)
    is_new = changed and mover.looks < NEW_LOOKS and not _is_small(mover.box)
    return (mover.travelled or is_new) and time - mover.looked_at >= wait


def _pace(track: Track, shown: Sequence[Track], fixed: bool) -> str:
    speed = track.speed
    if track.promising or (speed > FAST and (track.lost or speed > 1.5 * FAST)):
        return "new"
    if _is_unsure(track) or speed > FAST:
        return "unsure"
    if speed > WALKING and any(
        o is not track and o.stirred and not o.fixed and iou(o.box, track.box) > 0.1 for o in shown
    ):
        return "unsure"
    return "travel" if speed > WALKING or track.changed_shape or not fixed else "still" if track.at_rest else "in place"


def _is_uncovered(track: Track, time: float) -> bool:
    """What stood in front of it has gone, so it can be seen whether it is still there."""
    return track.fixed and not track.present and track.sought_at < track.covered_at < time - PACE["unsure"]


def _may_be_starting(track: Track) -> bool:
    return track.label in SELF_MOVING and bool(track.lost or track.stirs or track.speed > WALKING)


def _is_unsure(track: Track) -> bool:
    is_middling = track.score < SURE_SCORE and track.hits + track.misses < DOUBTFUL_LOOKS
    return not track.confirmed or track.doubted or is_middling


def _is_small(box: Box) -> bool:
    return _length(box) < SMALL_LENGTH


def _length(box: Box) -> float:
    return max(box.right - box.left, box.bottom - box.top)


def _region_around(box: Box) -> Box:
    share = min(max(REGION_LENGTHS * _length(box), MIN_REGION), MAX_REGION)
    left, top = (min(max(middle - share / 2, 0), 1 - share) for middle in centre(box))
    return Box(left, top, left + share, top + share)
