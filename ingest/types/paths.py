"""Path simplification: a path keeps a point only where its thing has moved."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.observations import PathPoint

PATH_IOU = 0.75
"""A path gains a point when the box overlaps the last one by less."""
MAX_PATH = 200
"""Points. Beyond it the one that tells least goes, so that a long stay costs no more than a short one."""
TURN_SECONDS = 60.0
"""A turn is worth as much as a stay of this long. Without its turns, a path loses the lines that it crossed."""


def add_point(path: list[PathPoint], new: PathPoint) -> None:
    if iou(new.box, path[-1].box) < PATH_IOU:
        path.append(new)
    if len(path) >= MAX_PATH:
        del path[1 + int(np.argmin(_losses(path)))]


def is_thinned(path: Sequence[PathPoint]) -> bool:
    return len(path) >= MAX_PATH - 1


def _losses(path: list[PathPoint]) -> NDArray[np.float64]:
    """For each inner point. Dropping it misplaces the thing by that step while it stayed there, and cuts a corner."""
    times, boxes = np.array([point.time for point in path]), np.array([point.box for point in path])
    steps = np.linalg.norm(np.diff(boxes, axis=0), axis=1)
    detours = steps[:-1] + steps[1:] - np.linalg.norm(boxes[2:] - boxes[:-2], axis=1)
    return np.asarray(steps[:-1] * np.diff(times)[1:] + TURN_SECONDS * detours)
