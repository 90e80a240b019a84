"""How the camera has moved, by optical flow on points that are spread over the picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.foreground import Mask
from framelore.models.skills import Image

Warp = NDArray[np.float64]
"""An affine matrix of two rows, in pixels."""

STILL: Warp = np.eye(2, 3)
TILES = (6, 8)
"""Down and across. Each gives one point, so that a car's many corners do not outvote a plain road."""
MIN_CORNER = 2e-5
"""The smaller eigenvalue of a point's gradients. Below it there is only noise to follow."""
MIN_POINTS, WINDOW = 6, 9
STILL_PIXELS = 1.0
MIN_SHARE = 0.1
"""With a lesser share of the points in their places or agreeing on another, it is no longer the same view."""


def camera_warp(background: Image, image: Image, taken: Mask) -> Warp | None:
    """What lays the background on the image, or None where nothing does. Things may move by themselves in `taken`."""
    usable = cv2.dilate(taken.view(np.uint8), np.ones((WINDOW, WINDOW), np.uint8)) == 0
    old, new = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (background, image))
    points = _points(cv2.cornerMinEigenVal(old, 5) * usable)
    if len(points) < MIN_POINTS:
        return STILL if usable.mean() > MIN_SHARE else None
    found, tracked, _ = cv2.calcOpticalFlowPyrLK(old, new, points, points.copy(), winSize=(WINDOW, WINDOW), maxLevel=2)
    still = (np.linalg.norm(found - points, axis=1) < STILL_PIXELS) & (tracked.ravel() == 1)
    # On a plain surface the flow is noise, which is neither still nor all one way.
    warp, agreeing = cv2.estimateAffinePartial2D(points, found, ransacReprojThreshold=STILL_PIXELS, maxIters=200)
    if warp is not None and np.count_nonzero(agreeing.ravel() & ~still) > max(int(still.sum()), MIN_POINTS):
        return np.asarray(warp, np.float64)
    return STILL if still.mean() >= MIN_SHARE else None


def _points(corners: NDArray[np.floating]) -> NDArray[np.float32]:
    rows, columns = (min(count, size) for count, size in zip(TILES, corners.shape, strict=True))
    down, across = corners.shape[0] // rows, corners.shape[1] // columns
    grid = corners[: rows * down, : columns * across].reshape(rows, down, columns, across)
    tiles = grid.swapaxes(1, 2).reshape(rows, columns, -1)
    row, column = np.nonzero(tiles.max(axis=2) > MIN_CORNER)
    y, x = np.divmod(tiles.argmax(axis=2)[row, column], across)
    return np.stack([column * across + x, row * down + y], axis=1).astype(np.float32)
