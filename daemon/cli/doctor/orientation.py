"""Which way up a picture is: a detector is surest of people, vehicles and furniture when they stand upright."""

import math
from collections.abc import Sequence

import numpy as np

from framelore.models.client import Models
from framelore.models.skills import Detection, Image

TURNS = (0, 90, 180, 270)
STANDING = frozenset(
    {"person", "car", "truck", "bus", "motorcycle", "bicycle"}
    | {"chair", "couch", "bench", "bed", "dining table", "potted plant"}
)
"""What has a top and a bottom. A screen, a clock or a ball is found any way up."""
MOST_DOUBT, LEAST_DOUBT = 0.1, 0.001
"""Of a detection: 1 less its score. Evidence is the logarithm of how far it lies below the first."""
MIN_EVIDENCE = 3.0
"""In one picture. One thing at a score of 0.995 gives as much. Less speaks up more often, and sometimes wrongly."""
LEAD = 3.0
"""Times the evidence of any other turn."""


async def evidence_by_turn(models: Models, pictures: Sequence[Image]) -> list[list[float]]:
    """For each picture, how upright it looks after each of TURNS."""
    return [
        [_evidence(await models.detect(np.ascontiguousarray(np.rot90(picture, -turn // 90)))) for turn in TURNS]
        for picture in pictures
    ]


def upright_turn(evidence: Sequence[Sequence[float]]) -> int | None:
    """The degrees clockwise that stand the pictures upright. None where that is in doubt."""
    if not evidence:
        return None
    totals = np.sum(evidence, axis=0)
    *_, second, best = totals.argsort().tolist()
    is_plain = max(row[best] for row in evidence) >= MIN_EVIDENCE and totals[best] >= LEAD * totals[second]
    return TURNS[best] if is_plain else None


def _evidence(detections: Sequence[Detection]) -> float:
    doubts = (max(1 - found.score, LEAST_DOUBT) for found in detections if found.label in STANDING)
    return sum(math.log(MOST_DOUBT / doubt) for doubt in doubts if doubt < MOST_DOUBT)
