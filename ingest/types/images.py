"""JPEG encoding, decoding and cropping of the pictures that are stored and sent."""

import io
import math

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from framelore.config.errors import InputError
from framelore.models.skills import Box, Image

JPEG_QUALITY = 85
"""Of 100. Higher keeps small print legible and costs disk."""
BOX_COLOUR = (255, 214, 10)


def to_jpeg(image: Image) -> bytes:
    encoded = io.BytesIO()
    PIL.Image.fromarray(image).save(encoded, "JPEG", quality=JPEG_QUALITY)
    return encoded.getvalue()


def from_jpeg(data: bytes) -> Image:
    """A photograph comes back upright."""
    try:
        with PIL.Image.open(io.BytesIO(data)) as picture:
            return np.array(PIL.ImageOps.exif_transpose(picture).convert("RGB"))
    except (OSError, PIL.Image.DecompressionBombError):
        raise InputError("The picture can't be read. Send a whole JPEG.") from None


def halved_towards(image: Image, width: float, height: float) -> Image:
    """As often as leaves it this large. Halving is several times quicker than any other reduction without aliasing."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_LINEAR), np.uint8)
    return image


def crop(image: Image, box: Box) -> Image:
    """The part of the box that lies in the image, and at least one pixel. A copy, so it keeps no frame alive."""
    height, width = image.shape[:2]
    return image[_pixels(box.top, box.bottom, height), _pixels(box.left, box.right, width)].copy()


def with_box(image: Image, box: Box) -> Image:
    """A copy. The line is edged in black, so that it shows on any ground, and thick enough for a thumbnail."""
    drawn, (height, width) = image.copy(), image.shape[:2]
    thickness = max(2, max(height, width) // 200)
    corners = [(round(x * (width - 1)), round(y * (height - 1))) for x, y in (box[:2], box[2:])]
    cv2.rectangle(drawn, corners[0], corners[1], (0, 0, 0), thickness + 2)
    cv2.rectangle(drawn, corners[0], corners[1], BOX_COLOUR, thickness)
    return drawn


def _pixels(low: float, high: float, size: int) -> slice:
    first = min(max(math.floor(low * size), 0), size - 1)
    return slice(first, max(math.ceil(high * size), first + 1))
