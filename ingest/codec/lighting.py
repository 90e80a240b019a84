"""Template matching that holds in any light, and tests for darkness, glare and infrared."""

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.types.geometry import centre, grown, region
from framelore.models.skills import Box, Image, Vector

Levels = NDArray[np.float32]

PATTERN_SIDE = 24
"""Cells. Fewer tell two cars apart less well; more make each stored sighting larger."""
PATTERN_SLACK = 2
"""Cells by which a pattern may have shifted, as when a camera swings in its infrared filter."""
PATTERN_MARGIN = 1.1
"""A pattern covers this many times its box, so that it holds the outline."""
DETAIL_CELLS = 1.5
"""What is broader than this is taken for lighting."""
MAX_GREY_CHROMA = 2.0
"""Of 255. In a monochrome picture, the channels differ by no more than this once its tint is set aside."""
MIN_COLOUR_LEVEL = 45
"""Of 255. With its highlights below this, a picture makes every paint look black."""
UNLIT_LEVELS, DAZZLED_LEVELS = 24, 240
"""Of 255. A place that lies wholly below the first, or above the second, shows nothing."""


def relief(grey: Levels) -> Levels:
    """The detail of a grey picture, equally strong in its lit and its shaded parts."""
    detail = grey - cv2.GaussianBlur(grey, (0, 0), DETAIL_CELLS)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 2 * DETAIL_CELLS))
    # Without a floor, the noise of a flat part would count as much as an edge.
    return np.asarray(detail / (contrast + 0.3 * detail.std() + 0.5), np.float32)


def pattern_of(image: Image, box: Box) -> Vector:
    """It is found again only where the same thing stands in the same way."""
    return _surround(image, box)[PATTERN_SLACK:-PATTERN_SLACK, PATTERN_SLACK:-PATTERN_SLACK].ravel()


def pattern_match(pattern: Vector, image: Image, box: Box) -> float:
    """From 0 to 1. A negative matches too, since paint that is dark by day may be bright in infrared."""
    if not pattern.any():
        return 0
    template = pattern.reshape(PATTERN_SIDE, PATTERN_SIDE)
    return float(np.abs(cv2.matchTemplate(_surround(image, box), template, cv2.TM_CCOEFF_NORMED)).max())


def patterns_match(one: Vector, box: Box, other: Vector, other_box: Box) -> float:
    """As `pattern_match`, of two patterns whose boxes overlap well. They are compared where both lie."""
    own, theirs = np.array(box).reshape(2, 2), np.array(other_box).reshape(2, 2)
    spans = [PATTERN_MARGIN * (corners[1] - corners[0]) for corners in (own, theirs)]
    scale, middle = spans[0] / spans[1], (PATTERN_SIDE - 1) / 2
    shift = (own.mean(axis=0) - theirs.mean(axis=0)) / spans[1] * PATTERN_SIDE + middle * (1 - scale)
    first, second = (pattern.reshape(PATTERN_SIDE, PATTERN_SIDE) for pattern in (one, other))
    laid = cv2.warpAffine(first, np.column_stack([np.diag(scale), shift]), (PATTERN_SIDE, PATTERN_SIDE))
    inner = laid[PATTERN_SLACK:-PATTERN_SLACK, PATTERN_SLACK:-PATTERN_SLACK]
    return float(np.abs(cv2.matchTemplate(second, inner, cv2.TM_CCOEFF_NORMED)).max()) if inner.any() else 0


def is_unlit(cells: Levels, box: Box) -> bool:
    """Whether a place and what lies around it are lost in darkness or glare."""
    place = cells[region(cells, grown(box, 0.3))]
    return bool(place.max() < UNLIT_LEVELS or place.min() > DAZZLED_LEVELS)


def shows_colour(cells: Levels) -> bool:
    """False for an infrared or black-and-white picture, tinted or not, and for one that is nearly dark."""
    pixels = cells[::2, ::2].reshape(-1, 3)
    if np.percentile(pixels.max(axis=1), 99) < MIN_COLOUR_LEVEL:
        return False
    grey = pixels.mean(axis=1, keepdims=True)
    chroma = pixels - grey
    tints = np.median(chroma, axis=0), grey * np.median(chroma / (grey + 1), axis=0)
    return all(np.percentile(np.abs(chroma - tint).max(axis=1), 99) > MAX_GREY_CHROMA for tint in tints)


def _surround(image: Image, box: Box) -> Levels:
    cells = PATTERN_SIDE + 2 * PATTERN_SLACK
    (height, width), (x, y) = image.shape[:2], centre(box)
    scale = PATTERN_MARGIN * cells / PATTERN_SIDE
    size = (
        max(round((box.right - box.left) * width * scale), 1),
        max(round((box.bottom - box.top) * height * scale), 1),
    )
    patch = cv2.cvtColor(cv2.getRectSubPix(image, size, (x * width, y * height)), cv2.COLOR_RGB2GRAY)
    return relief(cv2.resize(patch, (cells, cells), interpolation=cv2.INTER_AREA).astype(np.float32))
