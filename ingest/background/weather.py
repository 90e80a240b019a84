"""Tells light, clouds, rain and snow from things. The foreground holds them all."""

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.foreground import MIN_BLOB_PIXELS, MIN_CONTRAST, NEAR, Blob, Foreground, Mask
from framelore.models.skills import Image

MIN_SHARPNESS, STRONGER = 0.35, 90
"""Of a blob's difference from the background, the share that sets in within two pixels of its outline. A beam or a
soft shadow has less. Higher loses things that are out of focus. Both are taken at this percentile."""
DEEPEST_SHADE, SHADE_TINT, SHADE_SPREAD, SHADE_SHARE = 0.35, 0.2, 0.1, 0.8
"""A shadow leaves at least the first share of the light, and of each colour the same to within the second. It is even
to within the third over this share of it. Looser loses grey animals on plain ground."""
NOISE_LEVELS = 2
"""Of 255. They are allowed on top, for the sake of dark ground."""
SKY_LEVEL, SKY_BLUE, HORIZON = 150, 25, 0.5
"""Levels of 255: the least blue in sky or cloud, and by how much clear sky has more blue than red. Sky is sought
above this share of the picture."""
TILES, DROP_TILES = (3, 4), 5
"""Down and across. Pale specks in so many are rain or snow: an animal touches four at most."""
THICKER, MAX_DROP, DROP_SECONDS = 2.0, 5.0, 10.0
"""The largest drops are so many times as thick as the usual ones, up to this radius in pixels, and are reckoned with
for this long. A pale thing that is no thicker is lost among them."""


def is_weather(blob: Blob, foreground: Foreground) -> bool:
    place, own = blob.padded(2, foreground.mask)
    now, then = foreground.image[place], foreground.background[place]
    difference = now.astype(np.int16) - then
    outline = cv2.morphologyEx(own.view(np.uint8), cv2.MORPH_GRADIENT, NEAR).view(bool)
    if not outline.any():
        return True
    steps = cv2.morphologyEx(difference, cv2.MORPH_GRADIENT, NEAR)[outline].max(axis=1)
    return bool(
        np.percentile(steps, STRONGER) < MIN_SHARPNESS * np.percentile(np.abs(difference[own]).max(axis=1), STRONGER)
        or (blob.box.bottom < HORIZON and _is_cloud(now[own].mean(axis=0), then[own].mean(axis=0)))
        or _is_shade(now, then, own)
        or foreground.is_light(blob)
    )


def _is_cloud(*colours: NDArray[np.float64]) -> bool:
    red, _, blue = np.transpose(colours)
    return bool(blue.min() > SKY_LEVEL and (blue - red).max() > SKY_BLUE and (blue - red).min() > -SKY_BLUE / 2)


def _is_shade(now: Image, then: Image, own: Mask) -> bool:
    # Of a light shadow only the rim is foreground.
    hull = cv2.fillConvexPoly(np.zeros(own.shape, np.uint8), cv2.convexHull(cv2.findNonZero(own.view(np.uint8))), (1,))
    differs = cv2.absdiff(now, then)[..., 1] >= MIN_CONTRAST
    inner = cv2.erode(hull & (own | differs), NEAR, borderValue=0).view(bool)
    if np.count_nonzero(inner) < MIN_BLOB_PIXELS:
        return False
    share = float(np.median(now[inner, 1] / np.maximum(then[inner, 1], 1)))
    seen, shaded = now[inner], share * then[inner]
    even = np.abs(seen - shaded)[:, 1] < SHADE_SPREAD * shaded[:, 1] + NOISE_LEVELS
    is_tinted = np.abs(np.mean(seen - shaded, axis=0)).max() > SHADE_TINT * shaded.mean() + NOISE_LEVELS
    return bool(DEEPEST_SHADE < share < 1 and even.mean() > SHADE_SHARE and not is_tinted)


class DropFilter:
    """Rain and snow are pale and all over the picture. It finds how thick they are, and keeps what is thicker."""

    def __init__(self) -> None:
        self._radii: list[tuple[float, float]] = []
        """Each with its time. The thickest holds in full: a lull between two gusts brings flakes no smaller."""

    def apply(self, foreground: Foreground, ignored: Mask) -> Mask:
        """The foreground without drops. What is in `ignored` says nothing about the weather."""
        pale = foreground.mask & (foreground.image[..., 1] > foreground.background[..., 1])
        depth = cv2.distanceTransform(pale.view(np.uint8), cv2.DIST_L2, 3)
        fresh = depth * (foreground.changing & ~ignored)
        tiles = [tile for row in np.array_split(fresh, TILES[0]) for tile in np.array_split(row, TILES[1], axis=1)]
        usual = sorted(float(tile.max(initial=0)) for tile in tiles)[-DROP_TILES]
        recent = (one for one in self._radii if foreground.time - one[1] <= DROP_SECONDS)
        self._radii = [*recent, (min(THICKER * usual, MAX_DROP), foreground.time)]
        if (radius := max(self._radii)[0]) < 1:
            return foreground.mask
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
        # A thing is seldom all pale, so its thickness is that of the whole.
        thick = cv2.morphologyEx(foreground.mask.view(np.uint8), cv2.MORPH_OPEN, disc, borderValue=(0,)).view(bool)
        return foreground.mask & (thick | ~pale)
