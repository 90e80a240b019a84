"""When a sighting was inside a named area."""

from collections.abc import Sequence

import cv2
import numpy as np

from framelore.ingest.observations import Sighting

BRIDGED_SECONDS = 1.0
"""A shorter step outside, as of someone on the border, does not end a stay."""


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
