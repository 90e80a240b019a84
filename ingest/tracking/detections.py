"""Non-maximum suppression (NMS): a detector's boxes become one candidate per thing, with its colours and quality."""

from collections.abc import Sequence
from dataclasses import dataclass

from framelore.ingest.codec.lighting import pattern_of
from framelore.ingest.tracking.colours import Colouring, colouring, relighting
from framelore.ingest.types.geometry import area, edges_touched, iou, share_inside, side
from framelore.models.skills import Box, Detection, Image, Vector

MIN_SCORE = 0.4
"""Weaker boxes are ignored. Those just above can carry a track on, but not start one."""
NMS_IOU, NMS_IOU_OTHER_LABEL = 0.6, 0.8
"""Above these, two boxes are one thing. A rider and a bicycle overlap less."""
PART_INSIDE, WHOLE_SCORE = 0.85, 0.95
"""A box that lies this far inside another of its label, or holds one, is a duplicate, unless it scores this high."""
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


def to_candidates(detections: Sequence[Detection], image: Image) -> list[Candidate]:
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda d: -d.score):
        usable = detection.score >= MIN_SCORE and area(detection.box) > 0 and len(kept) < MAX_CANDIDATES
        if usable and not any(_is_duplicate(detection, surer) for surer in kept):
            kept.append(detection)
    gain = relighting(image)
    height, width = image.shape[:2]
    return [
        Candidate(
            box=d.box,
            label=d.label,
            score=d.score,
            colouring=colouring(image, d.box, gain),
            shape=(d.box.bottom - d.box.top) * height / ((d.box.right - d.box.left) * width),
            quality=_quality(d, kept),
            pattern=pattern_of(image, d.box),
        )
        for d in kept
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
