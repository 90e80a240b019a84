"""A thing's colours: names for answers, and a colour histogram (its palette) for tracking and re-identification."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.types.geometry import grown, region
from framelore.models.skills import Box, Image, Vector

Gains = NDArray[np.float32]
"""A factor for each of red, green and blue."""

COLOURS = ("black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
HUES = (
    (14, "red"), (40, "orange"), (68, "yellow"), (170, "green"), (258, "blue"), (305, "purple"), (338, "pink"),
    (361, "red"),
)  # fmt: skip
"""The degree at which each hue ends."""
BLACK_BELOW, WHITE_ABOVE = 22, 80
"""Lightness, from 0 to 100."""
MIN_CHROMA = 16
"""Below this a pixel is black, grey or white. Lower names paler colours, and mistakes tinted light for them."""
COLOURFUL_WEIGHT = 1.6
"""People name a thing by its paint or cloth, not by its shadows, windows and tyres."""
WHITE_LEVEL, MAX_BRIGHTENING = 215, 2.5
"""A dim picture is brightened until its highlights reach this level of 255, by at most this factor."""
MAX_TINT = 0.08
"""The most that a channel is scaled to make the highlights white. More mends warmer lamps, and spoils sunsets."""

ROWS, COLUMNS, BANDS = 32, 16, 4
PARTS = {"colour": (0.1, 0.9), "top": (0.22, 0.5), "bottom": (0.6, 0.88)}
"""Shares of the height, for a whole thing and for the clothes of someone upright."""
MIDDLE = np.exp(-((np.linspace(-1, 1, COLUMNS) / 0.6) ** 2))
"""How likely each column is to show the thing."""
STRAY = 0.05
"""The weight of a pixel that is not foreground: cloth can match the wall behind it."""
LIGHTNESS_STEPS = np.array([5, 28, 51, 74, 97], np.float32)
TINT_STEPS = np.array([-24, 0, 24], np.float32)


@dataclass(frozen=True)
class Colouring:
    palette: Vector
    """Band by band from the top, the share of each shade. The dot product of two says how alike they are."""
    rows: NDArray[np.float32]
    """For each row, how much it has of each of COLOURS."""

    def shares(self, top: float, bottom: float) -> NDArray[np.float32]:
        amounts = self.rows[int(top * ROWS) : max(round(bottom * ROWS), int(top * ROWS) + 1)].sum(axis=0)
        return amounts / max(float(amounts.sum()), 1e-6)


def relighting(image: Image) -> Gains:
    """White balance and exposure: the gains that bring a picture nearer to full, white light."""
    pixels = image[::8, ::8].reshape(-1, 3).astype(np.float32) + 1
    whiteness = pixels.min(axis=1)
    highlights = pixels[whiteness >= np.percentile(whiteness, 90)].mean(axis=0)
    balance = np.clip(highlights.mean() / highlights, 1 - MAX_TINT, 1 + MAX_TINT)
    brightening = np.clip(WHITE_LEVEL / np.percentile(pixels.max(axis=1), 98), 1, MAX_BRIGHTENING)
    return (balance * brightening).astype(np.float32)


def colouring(image: Image, box: Box, gain: Gains, own: NDArray[np.bool_] | None = None) -> Colouring:
    """`own` are the pixels of the box that are foreground, at any size, where that is known."""
    inside = _sample(image, box, gain)
    lab = cv2.cvtColor(inside, cv2.COLOR_RGB2Lab)
    shades = _shades(lab)
    if own is None:
        weights = _unlike_surroundings(image, box, gain, shades)
    else:
        weights = (cv2.resize(own.astype(np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) + STRAY) * MIDDLE
    bands = (shades * weights[..., None]).reshape(BANDS, -1, shades.shape[-1]).sum(axis=1)
    palette = np.sqrt(bands / bands.sum(axis=1, keepdims=True) / BANDS).ravel()
    names = _names(lab, cv2.cvtColor(inside, cv2.COLOR_RGB2HSV))
    weights = weights * np.where(names > COLOURS.index("white"), COLOURFUL_WEIGHT, 1)
    rows = (np.eye(len(COLOURS))[names] * weights[..., None]).sum(axis=1)
    return Colouring(palette.astype(np.float32), rows.astype(np.float32))


def _sample(image: Image, box: Box, gain: Gains) -> NDArray[np.float32]:
    small = cv2.resize(image[region(image, box)], (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    return np.minimum(small.astype(np.float32) * (gain / 255), 1)


def _shades(lab: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each pixel is shared among its nearest shades, so that a small change of light moves a palette only a little."""
    axes = []
    for channel, steps in enumerate((LIGHTNESS_STEPS, TINT_STEPS, TINT_STEPS)):
        values = np.clip(lab[..., channel, None], steps[0], steps[-1])
        axes.append(np.maximum(1 - np.abs(values - steps) / (steps[1] - steps[0]), 0))
    return np.einsum("yxl,yxa,yxb->yxlab", *axes).reshape(ROWS, COLUMNS, -1)


def _unlike_surroundings(image: Image, box: Box, gain: Gains, shades: NDArray[np.float32]) -> NDArray[np.float32]:
    """How likely each pixel is to belong to the thing: near its middle, and unlike what lies to either side."""
    around = _shades(cv2.cvtColor(_sample(image, grown(box, 0.25), gain), cv2.COLOR_RGB2Lab))
    beside = around[:, [0, 1, -2, -1]].mean(axis=(0, 1))
    within = np.einsum("yxs,x->s", shades, MIDDLE) / (MIDDLE.sum() * ROWS)
    return (shades @ (within / (within + 2 * beside + 1e-6)) * MIDDLE + 1e-6).astype(np.float32)


def _names(lab: NDArray[np.float32], hsv: NDArray[np.float32]) -> NDArray[np.intp]:
    lightness, chroma = lab[..., 0], np.hypot(lab[..., 1], lab[..., 2])
    hues = np.array([COLOURS.index(name) for _, name in HUES])
    hue = hues[np.searchsorted([end for end, _ in HUES], hsv[..., 0])]
    red, orange, yellow = (hue == COLOURS.index(name) for name in ("red", "orange", "yellow"))
    plain = chroma < MIN_CHROMA
    exceptions = {
        "black": plain & (lightness < BLACK_BELOW),
        "white": plain & (lightness > WHITE_ABOVE),
        "grey": plain,
        "brown": (orange & ((lightness < 45) | (chroma < 40))) | (yellow & (lightness < 45)),
        "pink": red & (lightness > 65),
    }
    return np.select(list(exceptions.values()), [COLOURS.index(name) for name in exceptions], hue)
