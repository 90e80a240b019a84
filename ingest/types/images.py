"""JPEG encoding, decoding and cropping of the pictures that are stored and sent."""

import io
import math

import numpy as np
import PIL.Image
import PIL.ImageOps

from framelore.config.errors import InputError
from framelore.models.skills import Box, Image

JPEG_QUALITY = 85
"""Of 100. Higher keeps small print legible and costs disk."""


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


def crop(image: Image, box: Box) -> Image:
    """The part of the box that lies in the image, and at least one pixel. A copy, so it keeps no frame alive."""
    height, width = image.shape[:2]
    return image[_pixels(box.top, box.bottom, height), _pixels(box.left, box.right, width)].copy()


def _pixels(low: float, high: float, size: int) -> slice:
    first = min(max(math.floor(low * size), 0), size - 1)
    return slice(first, max(math.ceil(high * size), first + 1))
