"""What differs from the background in one frame, as a mask and as blobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.kinds import SELF_MOVING
from framelore.ingest.codec.motion import BOX_MARGIN, covered
from framelore.ingest.types.geometry import region
from framelore.models.skills import Box, Image

Mask = NDArray[np.bool_]

MIN_BLOB_PIXELS = 14
"""It trades the smallest thing noticed against specks: about 1/5,000 of the picture."""
JOIN = np.ones((5, 5), np.uint8)
"""Parts this near each other are one blob."""
MAX_BLOBS = 40
"""The largest. It bounds the cost of snow."""
BARE_SHARE, MIN_SHARE, CLEAR_SHARE = 0.07, 0.15, 0.3
"""Of a box that is foreground: under the first nothing is there, from the second a part, from the third a thing."""
SAME_TEXTURE, FAINT_TEXTURE = 0.55, 0.2
"""A correlation. Above it the background's detail shows through a blob, as through a hard shadow. Detail
that is weaker than the second is only the trace that a thing has left in it."""
SWAY, MIN_CONTRAST, CONTRAST_PERCENTILE = 3, 10, 70
"""Pixels, levels of 255, and which of a blob's pixels speaks for it."""
NEAR = np.ones((3, 3), np.uint8)
LOG = np.log(np.arange(256, dtype=np.float32) + 12)
"""Of each level. The offset keeps the noise of dark pixels from counting as a large factor."""


@dataclass(frozen=True)
class Thing:
    """A track, as far as the background is concerned."""

    box: Box
    label: str
    """Empty for what has no name."""
    start: float
    sighting: str | None = None
    """Its id, once it is trusted."""
    moves: bool = True
    """It has been seen to."""
    parked: bool = False
    """It has stood for long enough to become background."""
    pending: bool = False
    """The detector may be about to name it."""
    is_screen: bool = False
    misnamed: bool = False
    """The detector is sure of something alive, but the name that it gives is not believed."""

    @property
    def self_moving(self) -> bool:
        return not self.label or self.label in SELF_MOVING


@dataclass(frozen=True, eq=False)
class Blob:
    box: Box
    place: tuple[slice, slice]
    """The box's rows and columns."""
    mask: Mask
    """Its pixels there."""
    pixels: int

    def share(self, mask: Mask) -> float:
        """Of its pixels, those that are set in a mask of the whole picture."""
        return np.count_nonzero(mask[self.place] & self.mask) / self.pixels

    def padded(self, pixels: int, picture: Mask) -> tuple[tuple[slice, slice], Mask]:
        """Its place with a margin, and its pixels there."""
        rows, columns = (slice(max(part.start - pixels, 0), part.stop + pixels) for part in self.place)
        own = np.zeros_like(picture)
        own[self.place] = self.mask
        return (rows, columns), own[rows, columns].copy()


@dataclass(frozen=True, eq=False)
class Foreground:
    """All at the background's small size."""

    time: float
    image: Image
    background: Image
    mask: Mask
    changing: Mask
    """What differs from the frame before."""
    fixed: bool
    """Whether the camera is. If not, the masks are empty."""
    since: float
    """When the background was begun. Whatever stood there then is part of it."""

    @cached_property
    def blobs(self) -> list[Blob]:
        return blobs_of(self.mask)

    def share(self, box: Box) -> float:
        return float(self.mask[region(self.mask, box)].mean())

    def contrast(self, blob: Blob) -> float:
        """How far its colours lie outside those of the background nearby. Leaves that sway have their tree's."""
        place, own = blob.padded(SWAY, self.mask)
        levels = beyond(self.image[place], self.background[place], np.ones((2 * SWAY + 1, 2 * SWAY + 1), np.uint8))
        return float(np.percentile(levels[own].max(axis=1), CONTRAST_PERCENTILE))

    def is_light(self, blob: Blob) -> bool:
        """Whether it is a shadow or a beam with a sharp edge."""
        inner = cv2.erode(blob.mask.astype(np.uint8), NEAR, borderValue=0).view(bool)
        if np.count_nonzero(inner) < MIN_BLOB_PIXELS:
            return False
        greys = (LOG[picture[blob.place][..., 1]] for picture in (self.image, self.background))
        now, then = (cv2.Laplacian(grey, cv2.CV_32F)[inner] for grey in greys)
        weaker, stronger = sorted(float(np.linalg.norm(detail)) for detail in (now, then))
        return float(now @ then) > SAME_TEXTURE * stronger * max(weaker, FAINT_TEXTURE * stronger)

    def covered(self, boxes: Iterable[Box], margin: float = BOX_MARGIN) -> Mask:
        return covered(boxes, margin, self.mask.shape)


def beyond(image: Image, background: Image, near: NDArray[np.uint8]) -> Image:
    """For each channel, how far a pixel lies outside all the levels that the background has `near` it."""
    darkest, brightest = cv2.erode(background, near), cv2.dilate(background, near)
    return np.asarray(cv2.max(cv2.subtract(image, brightest), cv2.subtract(darkest, image)), np.uint8)


def blobs_of(mask: Mask) -> list[Blob]:
    if np.count_nonzero(mask) < MIN_BLOB_PIXELS:
        return []
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, JOIN))
    height, width = mask.shape
    blobs = []
    for number in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_BLOBS]:
        x, y, across, down, pixels = stats[number].tolist()
        if pixels >= MIN_BLOB_PIXELS:
            box = Box(x / width, y / height, (x + across) / width, (y + down) / height)
            place = slice(y, y + down), slice(x, x + across)
            blobs.append(Blob(box, place, labels[place] == number, pixels))
    return blobs
