"""A stored frame as it may be shown today."""

from collections.abc import Sequence

from framelore.config.streams import Polygon
from framelore.ingest.codec.transform import draw_masks
from framelore.ingest.types.images import from_jpeg
from framelore.models.skills import Image


def masked(jpeg: bytes, masks: Sequence[Polygon]) -> Image:
    """It may be older than a mask. It blocks."""
    image = from_jpeg(jpeg)
    if masks:
        image[draw_masks(masks, image.shape[1], image.shape[0])] = 0
    return image
