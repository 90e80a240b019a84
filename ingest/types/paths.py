"""Path simplification: a path keeps a point only where its thing has moved."""

from itertools import pairwise
from math import dist

import numpy as np

from framelore.ingest.types.geometry import iou
from framelore.ingest.types.observations import PathPoint

PATH_IOU = 0.75
"""A path gains a point when the box overlaps the last one by less."""
MAX_PATH = 200
"""Points. Beyond it the smallest step goes, so that a long stay costs no more than a short one."""


def add_point(path: list[PathPoint], new: PathPoint) -> None:
    if iou(new.box, path[-1].box) < PATH_IOU:
        path.append(new)
    if len(path) >= MAX_PATH:
        # Dropping a point misplaces the thing by that step, for as long as it stayed there.
        steps = zip(path, pairwise(path[1:]), strict=False)
        errors = [dist(before.box, point.box) * (after.time - point.time) for before, (point, after) in steps]
        del path[1 + int(np.argmin(errors))]
