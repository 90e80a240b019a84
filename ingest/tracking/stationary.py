"""Stationary objects: whether a thing at rest is still in its place, by the picture alone."""

from typing import Literal

from framelore.ingest.codec.lighting import is_unlit, pattern_match
from framelore.ingest.codec.motion import Cells, Thumbnail
from framelore.ingest.tracking.colours import MAX_BRIGHTENING, colouring, relighting
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.tracking.track import Track
from framelore.ingest.types.geometry import iou, region
from framelore.models.skills import Image

RestStatus = Literal["unchanged", "recognised", "unlit", "changed"]
"""Its pixels are as they were; they differ but show the same thing; they show nothing; or none of these."""

UNCHANGED_SHARE = 0.12
"""With fewer of its cells changed, a thing is still there even if the detector misses it."""
SAME_PATTERN = 0.7
"""Lower keeps a thin thing that has gone, for the background that showed through it."""
LIKE_PATTERN = 0.45
"""Enough where more speaks for it. Another car that is fitted into the same box reaches about 0.3."""
IN_PLACE_IOU = 0.6
SAME_PAINT = 0.45
"""How alike the palettes must be. Higher takes a car in the light of another hour for another car."""


def rest_status(
    track: Track, image: Image, thumbnail: Thumbnail, changed: Cells, candidates: list[Candidate]
) -> RestStatus:
    """`changed` are the cells that differ from the track's reference."""
    if track.at_rest and track.label != "person" and is_unlit(thumbnail.cells, track.box):
        return "unlit"
    if not track.interrupted and changed[region(changed, track.box)].mean() < UNCHANGED_SHARE:
        return "unchanged"
    return "recognised" if is_recognised(track, image, thumbnail, candidates) else "changed"


def is_recognised(track: Track, image: Image, thumbnail: Thumbnail, candidates: list[Candidate]) -> bool:
    if not track.at_rest or track.pattern is None:
        return False
    found = any(iou(candidate.box, track.box) > IN_PLACE_IOU for candidate in candidates)
    seen_relit = not track.interrupted and thumbnail.relit(track.reference)
    if not (track.interrupted or seen_relit or track.fixed):
        return False
    if pattern_match(track.pattern, image, track.box) < (LIKE_PATTERN if found or seen_relit else SAME_PATTERN):
        return False
    return not track.interrupted or _may_be_its_paint(track, image, thumbnail)


def _may_be_its_paint(track: Track, image: Image, thumbnail: Thumbnail) -> bool:
    gain = relighting(image)
    if track.monochrome or not thumbnail.in_colour or gain.max() >= MAX_BRIGHTENING:
        return True
    return float(track.palette @ colouring(image, track.box, gain).palette) >= SAME_PAINT
