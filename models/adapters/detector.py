"""Objects in a frame, from any transformers detector."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from framelore.config.labels import standard_label
from framelore.config.models import ModelSettings
from framelore.models.runtime.network import batch_size_of, open_network, run_images
from framelore.models.skills import WHOLE, Box, Detection, Image, Look

MIN_SCORE = 0.3
"""Low, since a tracker can use a weak detection to carry on a track. Callers choose their own threshold."""
STRIDE = 32
"""Pixels. Backbones halve an image five times."""
COCO_IDS = 91
COCO_UNUSED_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
"""COCO numbers 91 classes and has images of 80. A model names the rest (door, hat) but never finds them."""


class ObjectDetector:
    def __init__(self, settings: ModelSettings) -> None:
        self._network = open_network(settings, "detector", "detector")
        self.batch_size = batch_size_of(self._network)
        self._pixels = settings.detector_size**2
        names = self._network.metadata["labels"]
        unused = COCO_UNUSED_IDS if len(names) == COCO_IDS and names[0] == "N/A" else ()
        self._labels = {number: standard_label(name) for number, name in enumerate(names) if number not in unused}

    def labels(self) -> list[str]:
        return list(self._labels.values())

    def detect(self, image: Image, look: Look = WHOLE) -> list[Detection]:
        """The highest score first."""
        return self.detect_all([image], [look])[0]

    def detect_all(self, images: Sequence[Image], looks: Sequence[Look] | None = None) -> list[list[Detection]]:
        """Images of one input size share batches. None is padded, so none changes what is found in another."""
        looks = looks or [WHOLE] * len(images)
        by_size = defaultdict(list)
        for index, (image, look) in enumerate(zip(images, looks, strict=True)):
            by_size[self._input_size(image, look)].append(index)
        found: dict[int, list[Detection]] = {}
        for size, indexes in by_size.items():
            outputs = run_images(self._network, [images[i] for i in indexes], *size)
            found |= {
                i: self._postprocess(looks[i].region, *output) for i, output in zip(indexes, outputs, strict=True)
            }
        return [found[index] for index in range(len(images))]

    def _postprocess(self, region: Box, scores: NDArray[np.float32], boxes: NDArray[np.float32]) -> list[Detection]:
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        origin, extent = np.array(region[:2]), np.subtract(region[2:], region[:2])
        corners = np.hstack([origin + extent * (centres + sizes * way).clip(0, 1) for way in (-0.5, 0.5)])
        confident = scores.max(1) >= MIN_SCORE
        found = [
            Detection(self._labels[row.argmax()], float(row.max()), Box(*box.tolist()))
            for row, box in zip(scores[confident], corners[confident], strict=True)
            if row.argmax() in self._labels
        ]
        return sorted(found, key=lambda detection: -detection.score)

    def _input_size(self, image: Image, look: Look) -> tuple[int, int]:
        """The model's own where it has one. Otherwise a whole frame of any shape gets the same area."""
        if self._network.metadata["height"]:
            return self._network.metadata["height"], self._network.metadata["width"]
        scale = look.scale * math.sqrt(self._pixels / (image.shape[0] * image.shape[1]))
        height, width = (max(1, round(side * scale / STRIDE)) * STRIDE for side in image.shape[:2])
        return height, width
