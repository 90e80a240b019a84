"""Stored pictures as they may be shown today. Any of them may be older than a mask."""

import asyncio
from collections.abc import Iterable

from framelore.config.streams import rotated
from framelore.ingest.codec.transform import WHOLE, draw_masks
from framelore.ingest.tracking.crops import MARGIN
from framelore.ingest.types.geometry import grown
from framelore.ingest.types.images import from_jpeg, to_jpeg
from framelore.ingest.types.observations import Activity, Crop, Picture
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.skills import Box, Image


async def masked_images(store: Store, ids: Iterable[str]) -> dict[str, Image]:
    """By id, those that are stored and may be shown."""
    pictures = await store.get(Picture, ids)
    return {one.id: image for one in pictures if (image := await _masked(store, one)) is not None}


async def masked_jpeg(store: Store, key: str) -> bytes | None:
    for picture in await store.get(Picture, [key]):
        if not store.settings.stream(picture.stream).masks:
            return picture.jpeg
        if (image := await _masked(store, picture)) is not None:
            return await asyncio.to_thread(to_jpeg, image)
    return None


async def _masked(store: Store, picture: Picture) -> Image | None:
    settings, image = store.settings.stream(picture.stream), await asyncio.to_thread(from_jpeg, picture.jpeg)
    if not settings.masks:
        return image
    if not (part := picture.part or await _part_shown(store, picture)):
        return None
    turn = 0 if picture.rotate is None else picture.rotate - settings.rotate
    masks = [rotated(mask, turn) for mask in settings.masks]
    image[await asyncio.to_thread(draw_masks, masks, image.shape[1], image.shape[0], part)] = 0
    return image


async def _part_shown(store: Store, picture: Picture) -> Box | None:
    """Of a whole frame, or of a crop that was stored without its part. None where that can't be told."""
    window, own = Window((picture.stream,), picture.start, picture.start), {"picture": [picture.id]}
    for crop in await store.skim(Crop, window, own, ("vector", "appearance")):
        return grown(crop.box, MARGIN)
    return None if await store.skim(Activity, window, own, ("vector", "path")) else WHOLE
