"""Non-maximum suppression (NMS): a detector's boxes become one candidate per thing, with its colours and quality."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from framelore.ingest.background.foreground import MIN_SHARE, Mask
from framelore.ingest.codec.lighting import pattern_of
from framelore.ingest.tracking.colours import Colouring, colouring, relighting
from framelore.ingest.types.geometry import area, edges_touched, iou, region, share_inside, side
from framelore.models.skills import Box, Detection, Image, Vector

MIN_SCORE = 0.4
"""Weaker boxes are ignored. Those just above can carry a track on, but not start one."""
NMS_IOU, NMS_IOU_OTHER_LABEL = 0.6, 0.8
"""Above these, two boxes are one thing. A rider and a bicycle overlap less."""
PART_INSIDE, WHOLE_SCORE = 0.85, 0.95
"""A box that lies this far inside another of its label, or holds one, is a duplicate, unless it scores this high."""
OWN_SHARE, SURE_SCORE = 0.4, 0.98
"""A box needs this share of its foreground to itself. Without, a very sure one can carry on a track, but start none."""
MAX_CANDIDATES = 60
"""In one frame, the surest first. It bounds the cost of a crowd."""


@dataclass(frozen=True)
class Candidate:
    box: Box
    label: str
    score: float
    colouring: Colouring
    shape: float
    """Height over width, in pixels."""
    quality: float
    """Higher for a view that is large, sure, whole and not hidden by others."""
    pattern: Vector | None
    foreground: float = 0.0
    """The share of its box."""
    distinct: bool = True
    """It has foreground that no surer box accounts for, or needs none."""


def to_candidates(detections: Sequence[Detection], image: Image, mask: Mask | None = None) -> list[Candidate]:
    """`mask` is the foreground, where there is a background."""
    mask = np.zeros((1, 1), bool) if mask is None else mask
    claimed: defaultdict[bool, Mask] = defaultdict(lambda: np.zeros_like(mask))
    kept: dict[Detection, tuple[float, bool]] = {}
    for detection in sorted(detections, key=lambda d: -d.score):
        usable = detection.score >= MIN_SCORE and area(detection.box) > 0 and len(kept) < MAX_CANDIDATES
        if not usable or any(_is_duplicate(detection, surer) for surer in kept):
            continue
        where, theirs = region(mask, detection.box), claimed[detection.label == "person"]
        share = float(mask[where].mean())
        distinct = share < MIN_SHARE or (mask[where] & ~theirs[where]).mean() >= OWN_SHARE * share
        if distinct or detection.score >= SURE_SCORE:
            kept[detection] = share, bool(distinct)
            theirs[where] |= share >= MIN_SHARE
    gain = relighting(image)
    height, width = image.shape[:2]
    return [
        Candidate(
            box=d.box,
            label=d.label,
            score=d.score,
            colouring=colouring(image, d.box, gain, mask[region(mask, d.box)] if share >= MIN_SHARE else None),
            shape=(d.box.bottom - d.box.top) * height / ((d.box.right - d.box.left) * width),
            quality=_quality(d, list(kept)),
            pattern=pattern_of(image, d.box),
            foreground=share,
            distinct=distinct,
        )
        for d, (share, distinct) in kept.items()
    ]


def _is_duplicate(detection: Detection, surer: Detection) -> bool:
    if detection.label != surer.label:
        return iou(detection.box, surer.box) > NMS_IOU_OTHER_LABEL
    nested = max(share_inside(detection.box, surer.box), share_inside(surer.box, detection.box)) > PART_INSIDE
    return iou(detection.box, surer.box) > NMS_IOU or (nested and detection.score < WHOLE_SCORE)


def _quality(detection: Detection, others: Sequence[Detection]) -> float:
    box = detection.box
    hidden = max((share_inside(box, other.box) for other in others if other is not detection), default=0)
    # A head at the top of the frame hides little of a thing; any other border may hide most of it.
    cut_off = 0.5 ** edges_touched(box._replace(top=0.5)) * (0.8 if edges_touched(Box(0.5, box.top, 0.5, 0.5)) else 1)
    return side(box) * detection.score * cut_off * (1 - hidden / 2)
