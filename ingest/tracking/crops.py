"""Best-shot selection: the few best crops of each sighting, embedded for search and re-identification."""

import asyncio
from collections.abc import Sequence

import numpy as np

from framelore.ingest.background.kinds import KINDS
from framelore.ingest.tracking.detections import Candidate
from framelore.ingest.types.geometry import grown, square_around
from framelore.ingest.types.images import crop, to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Crop, Picture, Record, record_id
from framelore.models.client import Models
from framelore.models.skills import Box, Image, Vector

MAX_CROPS = 6
"""For one sighting. Each costs two embeddings."""
MUCH_BETTER = 1.4
"""A view with this many times the quality of the best so far is taken at once."""
GOOD_ENOUGH, GOOD_CROPS = 0.8, 4
"""A view with this share of the best quality is a good one, and this many good ones are enough."""
SPACING_SECONDS = 0.75
"""Before the second good view. It doubles with each, so that they show different poses."""
SHARP_PIXELS = 112
"""A smaller crop is taken at the source's resolution."""
MARGIN = 0.05
"""Of a box's size, on each side."""


class BestCrops:
    def __init__(self) -> None:
        self.crops: list[Crop] = []
        self._qualities: list[float] = []
        self._records: list[Record] = []
        self._emitted = 0

    def wants(self, candidate: Candidate, time: float, fixture: bool) -> bool:
        """A fixture looks the same every time, so only a much better view of it is taken."""
        if not self.crops:
            return True
        best, good = max(self._qualities), len(self._good())
        if len(self.crops) >= MAX_CROPS or candidate.quality < GOOD_ENOUGH * best:
            return False
        rested = time - self.crops[-1].start >= SPACING_SECONDS * 2 ** (good - 1)
        return candidate.quality > MUCH_BETTER * best or (rested and good < GOOD_CROPS and not fixture)

    def add(self, view: Crop, picture: Picture, quality: float) -> None:
        self.crops.append(view)
        self._qualities.append(quality)
        self._records += [picture, view]

    def news(self) -> list[Record]:
        new, self._emitted = self._records[self._emitted :], len(self._records)
        return new

    def withdraw(self) -> list[str]:
        """The ids of the records that were handed out. They are news again."""
        emitted, self._emitted = self._records[: self._emitted], 0
        return [record.id for record in emitted]

    @property
    def views(self) -> list[Vector]:
        return [view.vector for view in self._good() if view.vector is not None]

    @property
    def appearance(self) -> Vector | None:
        vectors = [view.appearance for view in self._good() if view.appearance is not None]
        if not vectors:
            return None
        total = np.sum(vectors, axis=0)
        return total / np.linalg.norm(total)

    def _good(self) -> list[Crop]:
        least = GOOD_ENOUGH * max(self._qualities, default=0)
        return [view for view, quality in zip(self.crops, self._qualities, strict=True) if quality >= least]


async def take_crops(
    stream: str, frame: Frame, subjects: Sequence[tuple[str, BestCrops, Candidate]], models: Models
) -> None:
    """Add a view from this frame to the best crops of each sighting, which is given by its id."""
    if not subjects:
        return
    parts = [_part(frame, candidate) for _, _, candidate in subjects]
    images = await asyncio.to_thread(lambda: [_cut_out(frame, part) for part in parts])
    vectors = await models.embed_images(images)
    appearances = await models.embed_appearance(images)
    jpegs = await asyncio.to_thread(lambda: [to_jpeg(image) for image in images])
    for (sighting, best_crops, candidate), vector, appearance, jpeg, part in zip(
        subjects, vectors, appearances, jpegs, parts, strict=True
    ):
        which = f"{sighting.removeprefix(f'sighting.{stream}.')}-{len(best_crops.crops)}".replace(".", "-")
        time = frame.time
        picture = Picture(
            id=record_id(Picture, stream, time, which), stream=stream, start=time, end=time, jpeg=jpeg, part=part
        )
        view = Crop(
            id=record_id(Crop, stream, time, which),
            stream=stream,
            start=time,
            end=time,
            vector=vector,
            sighting=sighting,
            box=candidate.box,
            picture=picture.id,
            appearance=appearance,
        )
        best_crops.add(view, picture, candidate.quality)


def _part(frame: Frame, candidate: Candidate) -> Box:
    """An animal is known by its shape and its size beside other things, which squeezing a tight crop loses."""
    is_animal = KINDS.get(candidate.label) == "animal"
    return square_around(candidate.box, frame.image) if is_animal else grown(candidate.box, MARGIN)


def _cut_out(frame: Frame, box: Box) -> Image:
    image = crop(frame.image, box)
    return frame.part(box) if max(image.shape) < SHARP_PIXELS else image
