"""The one place where a decoded frame is scaled, rotated upright, converted from HDR and masked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import av
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter
from av.video.plane import VideoPlane
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter
from numpy.typing import NDArray

from framelore.config.streams import Polygon
from framelore.models.skills import Box, Image

HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
BT709_MATRIX, KNOWN_MATRICES = 1, (0, 1, 2, 4, 5, 6, 7, 9)
"""FFmpeg's scaler refuses the other colour matrices, such as the reserved one that some encoders write."""
SCALED_AS_THEY_ARE = ("yuv420p", "yuvj420p", "nv12")
"""Formats that are scaled first and converted after. FFmpeg takes three times as long to do both at once."""
LATTICE_STEP = 5
"""Levels between the colours that are converted exactly. It divides 255; smaller is truer and slower."""
WHOLE = Box(0, 0, 1, 1)


@dataclass(frozen=True)
class Rotation:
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

    def turned(self, degrees: int) -> "Rotation":
        """This, and then quarter turns clockwise."""
        return Rotation(not self.swap, not self.mirror_y, self.mirror_x).turned(degrees - 90) if degrees > 0 else self

    def apply(self, image: Image) -> Image:
        image = image.swapaxes(0, 1) if self.swap else image
        return image[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    def stored(self, box: Box) -> Box:
        """Where a part of the upright picture lies in the stored one."""
        left, top, right, bottom = box
        left, right = (1 - right, 1 - left) if self.mirror_x else (left, right)
        top, bottom = (1 - bottom, 1 - top) if self.mirror_y else (top, bottom)
        return Box(top, left, bottom, right) if self.swap else Box(left, top, right, bottom)

    def upright(self, box: Box) -> Box:
        """The reverse of `stored`."""
        return (Rotation(True, self.mirror_y, self.mirror_x) if self.swap else self).stored(box)


def pixel_aspect(video: av.VideoStream) -> float:
    """A pixel's width over its height."""
    return float(video.sample_aspect_ratio or 1)


class FrameTransform:
    """Shows the frames of one track as a player would: square pixels, upright, in standard colours."""

    def __init__(self, aspect: float, max_side: int, masks: Sequence[Polygon] = (), rotate: int = 0) -> None:
        """`rotate` is degrees clockwise, on top of the track's own rotation. Masks lie on the result."""
        self._aspect = aspect
        self._max_side = max_side
        self._masks = masks
        self._rotate = rotate
        self._scaler, self._converter = VideoReformatter(), VideoReformatter()
        self._rotation: Rotation | None = None
        self._hidden: NDArray[np.bool_] = np.zeros((0, 0), bool)

    def show(self, frame: av.VideoFrame) -> Image:
        image = self._rotation_of(frame).apply(self._scale(frame)).copy()
        if self._masks:
            if self._hidden.shape != image.shape[:2]:
                self._hidden = draw_masks(self._masks, image.shape[1], image.shape[0])
            image[self._hidden] = 0
        return image

    def zoom(self, frame: av.VideoFrame) -> Callable[[Box], Image] | None:
        """For a frame that was shown, where that lost detail. It holds on to the frame, and any thread may call it."""
        if max(frame.width * self._aspect, frame.height) <= self._max_side:
            return None
        return partial(self._show_part, frame)

    def _rotation_of(self, frame: av.VideoFrame) -> Rotation:
        self._rotation = self._rotation or Rotation.of(frame).turned(self._rotate)
        return self._rotation

    def _show_part(self, frame: av.VideoFrame, box: Box) -> Image:
        rotation = self._rotation_of(frame)
        wanted = rotation.stored(box)
        left, right = _pixels(wanted.left, wanted.right, frame.width)
        top, bottom = _pixels(wanted.top, wanted.bottom, frame.height)
        part, x, y = _cut_out(frame, left, top, right, bottom)
        # A frame's own reformatter, like those of `show`, may be in use on another thread.
        image = _as_standard(VideoReformatter().reformat(part, format="rgb24", threads=1), frame.color_trc)
        image = image[top - y : bottom - y, left - x : right - x]
        if self._aspect != 1:
            size = max(1, round((right - left) * self._aspect)), bottom - top
            image = np.asarray(PIL.Image.fromarray(image).resize(size))
        image = rotation.apply(image).copy()
        if self._masks:
            shown = Box(left / frame.width, top / frame.height, right / frame.width, bottom / frame.height)
            image[draw_masks(self._masks, image.shape[1], image.shape[0], rotation.upright(shown))] = 0
        return image

    def _scale(self, frame: av.VideoFrame) -> Image:
        width = frame.width * self._aspect
        scale = min(1, self._max_side / max(width, frame.height))
        size = max(1, round(width * scale)), max(1, round(frame.height * scale))
        if frame.colorspace not in KNOWN_MATRICES:
            frame.colorspace = BT709_MATRIX
        scaled = frame
        if scale < 1 and frame.format.name in SCALED_AS_THEY_ARE and size[0] % 2 == size[1] % 2 == 0:
            scaled = self._scaler.reformat(frame, *size, interpolation="AREA", threads=1)
        scaled = self._converter.reformat(scaled, *size, "rgb24", interpolation="AREA", threads=1)
        return _as_standard(scaled, frame.color_trc)


def _pixels(start: float, end: float, count: int) -> tuple[int, int]:
    """At least one, and none outside the picture."""
    first = min(max(round(start * count), 0), count - 1)
    return first, min(max(round(end * count), first + 1), count)


def _cut_out(frame: av.VideoFrame, left: int, top: int, right: int, bottom: int) -> tuple[av.VideoFrame, int, int]:
    """A frame that holds those pixels, and where its corner lies. In a rare format, it is the whole frame."""
    if frame.format.name not in SCALED_AS_THEY_ARE or frame.width % 2 or frame.height % 2:
        return frame, 0, 0
    # Four pixels share their colour.
    left, top, right, bottom = left - left % 2, top - top % 2, right + right % 2, bottom + bottom % 2
    part = av.VideoFrame(right - left, bottom - top, frame.format.name)
    part.colorspace, part.color_range = frame.colorspace, frame.color_range
    for source, target in zip(frame.planes, part.planes, strict=True):
        # NV12 has both colours in one plane, side by side.
        across = 1 if frame.format.name == "nv12" else frame.width // source.width
        rows, columns = _rows(source)[top * source.height // frame.height :], (right - left) // across
        _rows(target)[:, :columns] = rows[: target.height, left // across : right // across]
    return part, left, top


def _rows(plane: VideoPlane) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)


def _as_standard(rgb: av.VideoFrame, curve: int) -> Image:
    image = np.asarray(rgb.to_ndarray(), np.uint8)
    return np.asarray(PIL.Image.fromarray(image).filter(_standard_colours(curve))) if curve in HDR_CURVES else image


@cache
def _standard_colours(curve: int) -> PIL.ImageFilter.Color3DLUT:
    """FFmpeg takes seconds to set up its conversion from HDR, so it is run once, to fill a 3D lookup table."""
    levels = np.arange(0, 256, LATTICE_STEP, dtype=np.uint8)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    lattice = av.VideoFrame.from_ndarray(np.stack([red, green, blue], -1).reshape(len(levels), -1, 3), "rgb24")
    lattice.color_trc, lattice.color_primaries = curve, ColorPrimaries.BT2020
    standard = lattice.reformat(dst_color_trc=ColorTrc.BT709, dst_color_primaries=ColorPrimaries.BT709, threads=1)
    return PIL.ImageFilter.Color3DLUT(len(levels), (standard.to_ndarray().reshape(-1) / 255).astype(np.float32))


def draw_masks(masks: Sequence[Polygon], width: int, height: int, part: Box = WHOLE) -> NDArray[np.bool_]:
    """Which pixels are hidden in a picture of that size, which shows that part of the frame."""
    across, down = width / (part.right - part.left), height / (part.bottom - part.top)
    canvas = PIL.Image.new("1", (width, height))
    for polygon in masks:
        corners = [((x - part.left) * across, (y - part.top) * down) for x, y in polygon]
        PIL.ImageDraw.Draw(canvas).polygon(corners, fill=1, outline=1)
    return np.array(canvas)
