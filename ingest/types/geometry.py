"""Box geometry, such as intersection over union (IoU), and when a sighting was inside a zone."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt, sqrt
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.config.streams import rotated
from framelore.ingest.types.observations import Activity, PathPoint, Sighting
from framelore.models.skills import Box

EDGE_MARGIN = 0.012
"""Fraction of the frame. A box this near the border is taken to be cut off by it."""

BRIDGED_SECONDS = 1.0
"""A shorter step outside, as of someone on the border, does not end a stay."""

WithPath = TypeVar("WithPath", Sighting, Activity)


def area(box: Box) -> float:
    return max(box.right - box.left, 0) * max(box.bottom - box.top, 0)


def side(box: Box) -> float:
    """The side of a square of the same area: the unit in which a thing's movement is measured."""
    return max(sqrt(area(box)), 1e-3)


def centre(box: Box) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.top + box.bottom) / 2


def _common(a: Box, b: Box) -> float:
    return area(Box(max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom)))


def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    common = _common(a, b)
    return common / max(area(a) + area(b) - common, 1e-9)


def share_inside(inner: Box, outer: Box) -> float:
    return _common(inner, outer) / max(area(inner), 1e-9)


def shifted(box: Box, across: float, down: float) -> Box:
    return Box(box.left + across, box.top + down, box.right + across, box.bottom + down)


def grown(box: Box, share: float) -> Box:
    """Wider on each side by a share of its own size, within the frame."""
    across, down = (box.right - box.left) * share, (box.bottom - box.top) * share
    return Box(max(box.left - across, 0), max(box.top - down, 0), min(box.right + across, 1), min(box.bottom + down, 1))


def around(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def rotated_box(box: Box, degrees: int) -> Box:
    across, down = zip(*rotated(((box.left, box.top), (box.right, box.bottom)), degrees), strict=True)
    return Box(min(across), min(down), max(across), max(down))


def turned(record: WithPath, rotate: int) -> WithPath:
    """With its path and pattern as they lie in the frame under that setting."""
    if record.rotate == rotate:
        return record
    path = tuple(PathPoint(time, rotated_box(box, rotate - record.rotate)) for time, box in record.path)
    turns: dict[str, Any] = {"path": path, "rotate": rotate}
    if isinstance(record, Sighting) and record.pattern is not None:
        square = record.pattern.reshape(isqrt(record.pattern.size), -1)
        turns["pattern"] = np.rot90(square, (record.rotate - rotate) // 90).ravel()
    return replace(record, **turns)


def square_around(box: Box, picture: NDArray[np.generic]) -> Box:
    """With a margin, and moved to lie within the picture. An embedder squeezes any other shape into a square."""
    height, width = picture.shape[:2]
    pixels = 1.4 * max((box.right - box.left) * width, (box.bottom - box.top) * height)
    sides = min(pixels / width, 1), min(pixels / height, 1)
    left, top = (min(max(middle - size / 2, 0), 1 - size) for middle, size in zip(centre(box), sides, strict=True))
    return Box(left, top, left + sides[0], top + sides[1])


def edges_touched(box: Box) -> int:
    return sum(distance < EDGE_MARGIN for distance in (box.left, box.top, 1 - box.right, 1 - box.bottom))


def region(picture: NDArray[np.generic], box: Box) -> tuple[slice, slice]:
    """The rows and columns of a picture that a box covers: at least one of each."""
    height, width = picture.shape[:2]
    top, left = min(max(int(box.top * height), 0), height - 1), min(max(int(box.left * width), 0), width - 1)
    return slice(top, max(round(box.bottom * height), top + 1)), slice(left, max(round(box.right * width), left + 1))


def zone_stays(sighting: Sighting, polygon: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The start and end of each stay. A thing is where it stands: at the middle of its box's lower edge."""
    corners = np.array(polygon, np.float32)
    ends = [*(point.time for point in sighting.path[1:]), sighting.end]
    stays: list[tuple[float, float]] = []
    for (start, box), end in zip(sighting.path, ends, strict=False):
        if cv2.pointPolygonTest(corners, ((box.left + box.right) / 2, min(box.bottom, 1.0)), False) < 0:
            continue
        if stays and start - stays[-1][1] < BRIDGED_SECONDS:
            start = stays.pop()[0]
        stays.append((start, end))
    return stays
