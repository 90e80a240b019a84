"""Template matching, which follows a thing from frame to frame between the detector's looks."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.foreground import MIN_SHARE, Foreground
from framelore.ingest.codec.lighting import Levels
from framelore.ingest.types.geometry import centre, shifted
from framelore.models.skills import Box

CELLS = 20
"""The side of a square of a template's area. More follows more exactly, and suffers more from a change of pose."""
REACH = 10
"""Cells that are searched to each side of where the thing is expected."""
STRAY_CELLS = 9
"""A match this far from there costs as much as a poor likeness. Less keeps to the course where two people cross."""
POOR_ERROR, MAX_ERROR = 0.6, 0.8
"""Beyond the second, a thing is hidden or gone, or looks too different by now."""
MIN_CONTRAST = 37.5
"""Levels of 255. It stands in for bare background's error where that is unknown, or much like the thing."""


@dataclass(frozen=True, eq=False)
class Template:
    cells: Levels
    weights: Levels
    """How likely each cell is the thing's own."""

    @classmethod
    def of(cls, foreground: Foreground, box: Box) -> Self:
        height, width = foreground.mask.shape
        shape = np.sqrt(np.clip((box.bottom - box.top) * height / ((box.right - box.left) * width), 1 / 6, 6))
        size = round(CELLS / shape), round(CELLS * shape)
        down, across = (np.linspace(-1, 1, count, dtype=np.float32) for count in size[::-1])
        weights = np.exp(-((across / 0.7) ** 2) - (down[:, None] / 1.2) ** 2)
        if foreground.share(box) >= MIN_SHARE:
            weights *= 0.1 + _sample(foreground.mask.view(np.uint8), box, size)
        return cls(_sample(foreground.image, box, size), weights / weights.sum())

    def find(self, foreground: Foreground, expected: Box, doubt: float) -> tuple[Box, float]:
        """The best match, and its error as a share of what bare background would give. `doubt` widens the search."""
        reach = round(REACH * doubt)
        size = self.weights.shape[::-1]
        around = _sample(foreground.image, expected, size, reach)
        errors = cv2.matchTemplate(around, self.cells, cv2.TM_SQDIFF, mask=np.sqrt(self.weights)) / 3
        bare = _sample(foreground.background, expected, size)
        contrast = float(((bare - self.cells) ** 2).mean(axis=2).ravel() @ self.weights.ravel())
        errors = np.sqrt(np.maximum(errors, 0) / max(contrast * foreground.fixed, MIN_CONTRAST**2))
        steps = np.arange(-reach, reach + 1)
        costs = errors + MAX_ERROR * (steps**2 + steps[:, None] ** 2) / (STRAY_CELLS * doubt) ** 2 / 2
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        across, down = (expected.right - expected.left) / size[0], (expected.bottom - expected.top) / size[1]
        return shifted(expected, float(steps[column] * across), float(steps[row] * down)), float(errors[row, column])


def _sample(picture: NDArray[np.uint8], box: Box, size: tuple[int, ...], margin: int = 0) -> Levels:
    """The box at that size, with a margin of cells around it. Beyond the picture, its border goes on."""
    (height, width), (x, y) = picture.shape[:2], centre(box)
    across, down = (box.right - box.left) * width / size[0], (box.bottom - box.top) * height / size[1]
    columns, rows = size[0] + 2 * margin, size[1] + 2 * margin
    corner = x * width - 0.5 - across * (columns - 1) / 2, y * height - 0.5 - down * (rows - 1) / 2
    warp = np.array([[across, 0, corner[0]], [0, down, corner[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, warp, (columns, rows), None, flags, cv2.BORDER_REPLICATE), np.float32)
