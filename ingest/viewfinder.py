"""The one place where a decoded frame is scaled, turned upright and masked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import av
import numpy as np
import PIL.Image
import PIL.ImageDraw
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter
from numpy.typing import NDArray

from framelore.config.streams import Polygon
from framelore.models.skills import Image

HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


@dataclass(frozen=True)
class Turn:
    """What stands a stored picture upright: swap its axes, and then mirror it."""

    swap: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The matrix sends (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, image: Image) -> Image:
        image = image.swapaxes(0, 1) if self.swap else image
        return image[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]


def pixel_aspect(video: av.VideoStream) -> float:
    """A pixel's width over its height."""
    return float(video.sample_aspect_ratio or 1)


class Viewfinder:
    """Shows the frames of one track as a player would: square pixels, upright, in standard colours."""

    def __init__(self, aspect: float, max_side: int, masks: Sequence[Polygon] = ()) -> None:
        self._aspect = aspect
        self._max_side = max_side
        self._masks = masks
        self._reformatter = VideoReformatter()
        self._turn: Turn | None = None
        self._hidden: NDArray[np.bool_] = np.zeros((0, 0), bool)

    def show(self, frame: av.VideoFrame) -> Image:
        self._turn = self._turn or Turn.of(frame)
        image = self._turn.apply(self._scale(frame)).copy()
        if self._masks:
            if self._hidden.shape != image.shape[:2]:
                self._hidden = _draw(self._masks, image.shape[1], image.shape[0])
            image[self._hidden] = 0
        return image

    def _scale(self, frame: av.VideoFrame) -> Image:
        width = frame.width * self._aspect
        scale = min(1, self._max_side / max(width, frame.height))
        hdr = frame.color_trc in HDR_CURVES
        scaled = self._reformatter.reformat(
            frame,
            max(1, round(width * scale)),
            max(1, round(frame.height * scale)),
            "rgb24",
            interpolation="AREA",
            dst_color_trc=ColorTrc.BT709 if hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if hdr else None,
            threads=1,
        )
        return np.asarray(scaled.to_ndarray(), np.uint8)


def _draw(masks: Sequence[Polygon], width: int, height: int) -> NDArray[np.bool_]:
    canvas = PIL.Image.new("1", (width, height))
    for polygon in masks:
        PIL.ImageDraw.Draw(canvas).polygon([(x * width, y * height) for x, y in polygon], fill=1, outline=1)
    return np.array(canvas)
