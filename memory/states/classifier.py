"""A nearest-neighbour classifier: which taught state one picture of a zone shows."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from framelore.config.streams import Polygon
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.types.images import crop, from_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Picture
from framelore.memory.states.history import UNKNOWN, ZoneExample
from framelore.memory.store.store import Store
from framelore.models.client import Models
from framelore.models.skills import Box, Image, Vector

LEVEL, MAX_GAIN = 200, 4.0
"""A view's bright parts are brought to this level of 255, by at most this factor. More would make a scene of noise."""
BLUR_PIXELS = 1.0
"""It takes away sensor noise and the codec's blocks, which the embedder heeds. More takes thin bars too."""
GRID = (32, 32)
"""Cells over the zone, not over the frame, so that a small zone's change is as plain as a large one's."""
MIN_CELLS = 3
"""Fewer changed cells are no reason to ask the embedder. It trades the smallest change noticed against specks."""
RECHECK_SECONDS = 60
"""A zone that seems still is classified again after this long, since a change too faint for the cells may have come."""
MIN_MARGIN = 0.25
"""How far a view must lie towards one state: 0 is halfway to the other, 1 is at its example. More says unknown more."""
MAX_DISTANCE = (0.1, 0.5)
"""Cosine distances. A view may be as far from its example as the two states are apart, within these bounds. The lower
allows for light where states differ little, and the upper is where a picture shows something else."""
SAME_DISTANCE = 0.01
"""The cosine distance under which two views differ no more than two frames of a still scene."""


@dataclass(frozen=True)
class ZoneCrop:
    """A zone, cut from a frame and evenly lit."""

    image: Image
    thumbnail: Thumbnail

    @classmethod
    def of(cls, frame: Frame, polygon: Polygon) -> "ZoneCrop":
        corners = np.array(polygon)
        low, high = corners.min(axis=0), corners.max(axis=0)
        part = crop(frame.image, Box(*low, *high))
        inside = np.zeros(part.shape[:2], np.uint8)
        scaled = (corners - low) / np.maximum(high - low, 1e-6) * part.shape[1::-1]
        cv2.fillPoly(inside, [scaled.round().astype(np.int32)], (1,))
        bright = float(np.percentile(part[inside > 0], 95)) if inside.any() else LEVEL
        lit = cv2.convertScaleAbs(part, alpha=min(MAX_GAIN, LEVEL / max(bright, 1)))
        lit[inside == 0] = LEVEL // 2
        image = np.asarray(cv2.GaussianBlur(lit, (0, 0), BLUR_PIXELS), np.uint8)
        return cls(
            image, Thumbnail(frame.time, cv2.resize(image, GRID, interpolation=cv2.INTER_AREA).astype(np.float32))
        )

    def differs(self, other: "ZoneCrop") -> bool:
        return int(self.thumbnail.changed(other.thumbnail).sum()) >= MIN_CELLS


class StateClassifier:
    """Compares views with a zone's examples, of at least two states. It asks the embedder only after a change."""

    def __init__(self, models: Models, states: Sequence[str], vectors: Vector) -> None:
        self._models = models
        self._states = np.array(states)
        self._vectors = vectors
        self._last: tuple[ZoneCrop, str] | None = None

    async def state(self, zone_crop: ZoneCrop) -> str:
        last = self._last
        if (
            not last
            or zone_crop.thumbnail.time - last[0].thumbnail.time >= RECHECK_SECONDS
            or zone_crop.differs(last[0])
        ):
            last = self._last = zone_crop, self._nearest((await self._models.embed_appearance([zone_crop.image]))[0])
        return last[1]

    def _nearest(self, vector: Vector) -> str:
        distances = 1 - self._vectors @ vector
        best = int(distances.argmin())
        rival = int(np.where(self._states == self._states[best], np.inf, distances).argmin())
        apart = max(1 - float(self._vectors[best] @ self._vectors[rival]), SAME_DISTANCE)
        # A change of light moves a view away from both examples alike, and so leaves its margin as it was.
        margin = (distances[rival] - distances[best]) / apart
        return (
            str(self._states[best])
            if margin >= MIN_MARGIN and distances[best] <= np.clip(apart, *MAX_DISTANCE)
            else UNKNOWN
        )


async def example_crops(store: Store, examples: Sequence[ZoneExample], polygon: Polygon) -> dict[ZoneExample, ZoneCrop]:
    """Without any example that was withdrawn meanwhile."""
    pictures = {picture.id: picture for picture in await store.get(Picture, [one.picture for one in examples])}
    return await asyncio.to_thread(
        lambda: {
            one: ZoneCrop.of(Frame(one.start, from_jpeg(pictures[one.picture].jpeg)), polygon)
            for one in examples
            if one.picture in pictures
        }
    )


async def embed_crops(models: Models, zone_crops: Sequence[ZoneCrop]) -> Vector:
    """One call each, so that the detector, which shares the worker, never waits for them all."""
    return np.concatenate([await models.embed_appearance([zone_crop.image]) for zone_crop in zone_crops])
