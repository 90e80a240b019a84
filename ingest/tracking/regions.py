"""Region-of-interest (ROI) detection, which only follows known tracks. The detector's time grows with its pixels.

On a small picture it places a thing that it has been sure of well enough, and also sees things that are not there. So
such a look starts no track, and is done again on the whole frame wherever it leaves a doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from framelore.ingest.codec.motion import MIN_CELLS, Cells, covered
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import iou, region, side
from framelore.models.skills import WHOLE, Box, Detection, Look

SHAPES = ((1 / 2, 1.0), (2 / 3, 2 / 3), (1.0, 1 / 2), (2 / 3, 1.0))
"""A region's shares of the frame. A smaller one misleads the detector, and the runtime prepares anew for each shape."""
MARGIN = 0.04
"""Of the frame, around all that is to be seen."""
LARGE_SIDE, LARGE_SCALE = 0.25, 0.62
"""Things this large are still found in a whole frame of this scale, which costs less than any region."""
CHANGED_SHARE = 0.05
"""A thing with this share of its cells changed may have moved."""
FOUND_SCORE, STRANGER_SCORE = 0.85, 0.97
"""The least for a thing that is followed, and for one beside it to be worth a look at the whole frame."""
MATCH_IOU = 0.3


@dataclass(frozen=True)
class FollowRegion:
    look: Look
    tracks: tuple[Track, ...]

    def candidates(self, detections: Sequence[Detection], time: float) -> list[Detection] | None:
        """One detection for each track. None where one is missing, two share one, or another of their kind is near."""
        sure = [one for one in detections if one.score >= FOUND_SCORE]
        found: list[Detection] = []
        for track in self.tracks:
            fits = [_fit(one, track, time) for one in sure]
            if max(fits, default=0) < MATCH_IOU or (best := sure[int(np.argmax(fits))]) in found:
                return None
            found.append(best)
        kinds = {"person", *(one.label for one in found)}
        others = [one for one in sure if one.score >= STRANGER_SCORE and one.label in kinds and one not in found]
        return None if any(iou(other.box, one.box) for other in others for one in found) else found


def region_to_follow(change: Cells, tracks: Sequence[Track], time: float) -> FollowRegion | None:
    """None where the change is not all the doing of things that are being followed."""
    if any(track.interrupted or not (track.confirmed or track.misses) for track in tracks):
        return None
    movers = [track for track in tracks if track.confirmed and (track.label == "person" or not track.fixed)]
    changed = tuple(track for track in movers if change[region(change, track.box)].mean() > CHANGED_SHARE)
    if not changed or any(track.misses for track in changed):
        return None
    own = covered(box for track in changed for box in (track.box, track.expected(time)))
    # A shadow hangs together with its thing.
    _, patches = cv2.connectedComponents(cv2.dilate((change | own).astype(np.uint8), np.ones((5, 5), np.uint8)))
    theirs = np.isin(patches, patches[own])
    if np.bincount(patches[change & ~theirs]).max(initial=0) >= MIN_CELLS:
        return None
    if all(side(track.box) >= LARGE_SIDE for track in changed):
        return FollowRegion(Look(WHOLE.region, LARGE_SCALE), changed)
    around = _region_around(own | (change & theirs))
    return FollowRegion(Look(around), changed) if around else None


def _fit(detection: Detection, track: Track, time: float) -> float:
    if (detection.label == "person") != (track.label == "person"):
        return 0
    return max(iou(detection.box, track.box), iou(detection.box, track.expected(time)))


def _region_around(cells: Cells) -> Box | None:
    rows, columns = np.nonzero(cells)
    size = np.array(cells.shape[::-1])
    first = np.clip(np.array([columns.min(), rows.min()]) / size - MARGIN, 0, 1)
    last = np.clip((np.array([columns.max(), rows.max()]) + 1) / size + MARGIN, 0, 1)
    for shape in map(np.array, SHAPES):
        if (last - first <= shape).all():
            corner = np.clip((first + last - shape) / 2, 0, 1 - shape)
            return Box(*corner.tolist(), *np.minimum(corner + shape, 1).tolist())
    return None
