"""Synthetic images that calibrate a network's activation ranges for 8-bit quantization.

They are "dead leaves": overlapping shapes whose sizes follow a power law, which have the edges and the spectrum of
photographs. So no photograph has to be shipped or fetched, and every machine makes the same model.
"""

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFilter

from framelore.models.skills import Image

SIDE = 448
SHAPES = 1500


def dead_leaves(count: int) -> list[Image]:
    return [_image(np.random.default_rng(seed)) for seed in range(count)]


def _image(random: np.random.Generator) -> Image:
    canvas = PIL.Image.new("RGB", (SIDE, SIDE), "gray")
    draw = ImageDraw.Draw(canvas)
    brightness, contrast, saturation = random.uniform((70, 30, 5), (170, 90, 60))
    for radius in np.minimum(random.uniform(2, 12) * (1 + random.pareto(1.5, SHAPES)), SIDE / 2):
        centre, reach = random.uniform(0, SIDE, 2), radius * random.uniform(0.2, 1.5, 2)
        colour = random.normal(random.normal(brightness, contrast), saturation, 3).clip(0, 255)
        shape = draw.ellipse if random.random() < 0.6 else draw.rectangle
        shape([*(centre - reach), *(centre + reach)], fill=tuple(int(value) for value in colour))
    blurred = np.asarray(canvas.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.5))))
    return (blurred + random.normal(0, random.uniform(0, 6), blurred.shape)).clip(0, 255).astype(np.uint8)
