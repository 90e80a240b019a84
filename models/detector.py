"""Objects in a frame, from any transformers detector."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.batches import batch_size_of, run_pictures
from framelore.models.network import open_network
from framelore.models.skills import Box, Detection, Image

MIN_SCORE = 0.3
"""Low, since a tracker can use a weak detection to carry on a track. Callers choose their own bar."""
STRIDE = 32
"""Pixels. Backbones halve a picture five times."""
COCO_IDS = 91
COCO_UNUSED_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
"""COCO numbers 91 classes and has pictures of 80. A model names the rest (door, hat) but never finds them."""


class ObjectDetector:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "detector", "detector")
        self.batch_size = batch_size_of(self._network)
        self._pixels = settings.detector_size**2
        names = self._network.facts["labels"]
        unused = COCO_UNUSED_IDS if len(names) == COCO_IDS and names[0] == "N/A" else ()
        self._labels = {number: name for number, name in enumerate(names) if number not in unused}

    def labels(self) -> list[str]:
        return list(self._labels.values())

    def detect(self, image: Image, area: float = 1.0) -> list[Detection]:
        """The surest first. `area` is the share of `detector_size` squared that the picture is scaled to."""
        return self.detect_all([image], [area])[0]

    def detect_all(self, images: Sequence[Image], areas: Sequence[float] | None = None) -> list[list[Detection]]:
        """Pictures of one input size share batches. None is padded, so none changes what is found in another."""
        by_size = defaultdict(list)
        for index, (image, area) in enumerate(zip(images, areas or [1.0] * len(images), strict=True)):
            by_size[self._input_size(image, area)].append(index)
        found = {}
        for size, indexes in by_size.items():
            outputs = run_pictures(self._network, [images[index] for index in indexes], *size)
            found |= {index: self._read(*output) for index, output in zip(indexes, outputs, strict=True)}
        return [found[index] for index in range(len(images))]

    def _read(self, scores: NDArray[np.float32], boxes: NDArray[np.float32]) -> list[Detection]:
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        sure = scores.max(1) >= MIN_SCORE
        found = [
            Detection(self._labels[row.argmax()], float(row.max()), Box(*box.tolist()))
            for row, box in zip(scores[sure], corners[sure], strict=True)
            if row.argmax() in self._labels
        ]
        return sorted(found, key=lambda detection: -detection.score)

    def _input_size(self, image: Image, area: float) -> tuple[int, int]:
        """The model's own where it has one, or else the same area for every shape of frame."""
        if self._network.facts["height"]:
            return self._network.facts["height"], self._network.facts["width"]
        scale = math.sqrt(area * self._pixels / (image.shape[0] * image.shape[1]))
        height, width = (max(1, round(side * scale / STRIDE)) * STRIDE for side in image.shape[:2])
        return height, width
