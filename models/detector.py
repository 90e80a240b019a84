"""Objects in a frame, from any transformers detector."""

import math

import numpy as np

from framelore.config.models import ModelSettings
from framelore.models.inputs import to_pixels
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
        self._pixels = settings.detector_size**2
        names = self._network.facts["labels"]
        unused = COCO_UNUSED_IDS if len(names) == COCO_IDS and names[0] == "N/A" else ()
        self._labels = {number: name for number, name in enumerate(names) if number not in unused}

    def labels(self) -> list[str]:
        return list(self._labels.values())

    def detect(self, image: Image) -> list[Detection]:
        """The surest first."""
        facts = self._network.facts
        (scores,), (boxes,) = self._network(to_pixels(image, *self._input_size(image), facts))
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        found = [
            Detection(self._labels[row.argmax()], float(row.max()), Box(*box.tolist()))
            for row, box in zip(scores, corners, strict=True)
            if row.max() >= MIN_SCORE and row.argmax() in self._labels
        ]
        return sorted(found, key=lambda detection: -detection.score)

    def _input_size(self, image: Image) -> tuple[int, int]:
        """The model's own where it has one, or else the same area for every shape of frame."""
        if self._network.facts["height"]:
            return self._network.facts["height"], self._network.facts["width"]
        scale = math.sqrt(self._pixels / (image.shape[0] * image.shape[1]))
        height, width = (max(1, round(side * scale / STRIDE)) * STRIDE for side in image.shape[:2])
        return height, width
