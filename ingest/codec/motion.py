"""Motion detection and shot-cut detection, by frame differencing that sets noise and exposure aside."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import exp

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.codec.lighting import relief, shows_colour
from framelore.ingest.types.geometry import grown, region
from framelore.ingest.types.media import Frame
from framelore.models.skills import Box

Cells = NDArray[np.bool_]

GRID = (128, 72)
"""Cells across and down. Each averages away its sensor noise; a finer grid notices smaller things."""
BOX_MARGIN = 0.15
"""Of a box's size. A thing reaches a little beyond it."""
CONTRAST = 0.11
"""A cell has changed when it differs by this share of the picture's brightness."""
NOISE_LEVELS = 6
"""Of 255. A smaller difference is never a change, however dark the picture."""
MAX_GAIN = 2.5
"""A change of exposure up to this factor is not a change of the scene."""
MIN_CELLS = 6
"""Fewer changed cells wake nothing. It trades the smallest thing noticed against specks and compression."""
LIGHT_SECONDS = 20
"""A cell that drifts more slowly than this, such as under a moving shadow, is followed and never counts as changed."""
RESTLESS_LOOKS = 4
"""A cell that changed before this many looks in vain (a clock, leaves) no longer wakes the detector by itself."""
RESTLESS_SECONDS = 120
"""How fast such a cell is trusted again."""
LARGE_SHARE = 0.02
"""A change of this share of the picture counts even in restless cells."""
CUTS = ((0.4, 2.2), (0.92, 1.3))
"""A cut changes this share of the picture, and differs this many times more than the frames before, unlike a pan."""
BLANK_LEVELS = 14
"""Of 255. A picture with less between its darkest and brightest cell shows nothing."""
SAME_VIEW = 0.75
"""A correlation. Above it, two pictures show the same view, only shifted or lit otherwise."""
SAME_DETAIL, SAME_DETAIL_RELIT = 0.65, 0.3
"""The same, for their detail alone, which outlasts a lamp that lights one part. A film's cuts reach about 0.15."""
RELIT = 1.6
"""A picture this many times brighter or darker is in another light, as in a fade or at dusk."""


@dataclass(frozen=True)
class Thumbnail:
    """A frame, small enough to compare with others at no cost."""

    time: float
    cells: NDArray[np.float32]

    @classmethod
    def at(cls, frame: Frame) -> "Thumbnail":
        small = cv2.resize(frame.image, GRID, interpolation=cv2.INTER_AREA).astype(np.float32)
        return cls(frame.time, cv2.blur(small, (2, 2)))

    @cached_property
    def in_colour(self) -> bool:
        return shows_colour(self.cells)

    def relit(self, before: "Thumbnail") -> bool:
        dimmer, brighter = sorted(float(one.cells.mean()) + 10 for one in (self, before))
        return brighter > RELIT * dimmer or self.in_colour != before.in_colour

    @cached_property
    def blank(self) -> bool:
        return max(float(np.ptp(channel)) for channel in cv2.split(self.cells)) < BLANK_LEVELS

    def difference(self, before: "Thumbnail") -> NDArray[np.float32]:
        """For each cell, how far it is from the earlier one under the same exposure. Above 1 is a change."""
        now, then = self.cells[::3, ::3].reshape(-1, 3), before.cells[::3, ::3].reshape(-1, 3)
        lit = (then.max(axis=1) > NOISE_LEVELS) | (now.max(axis=1) > NOISE_LEVELS)
        if not lit.any():
            return np.zeros(self.cells.shape[:2], np.float32)
        ratio = np.median((now[lit] + 1) / (then[lit] + 1), axis=0)
        gain = np.clip(np.clip(ratio / ratio.mean(), 0.85, 1.15) * ratio.mean(), 1 / MAX_GAIN, MAX_GAIN)
        red, green, blue = cv2.split(np.abs(self.cells - before.cells * gain.astype(np.float32)))
        return np.maximum(np.maximum(red, green), blue) / max(CONTRAST * float(now[lit].mean()), NOISE_LEVELS)

    def changed(self, before: "Thumbnail") -> Cells:
        return self.difference(before) > 1


def covered(boxes: Iterable[Box], margin: float = BOX_MARGIN, shape: tuple[int, ...] = GRID[::-1]) -> Cells:
    cells = np.zeros(shape, bool)
    for box in boxes:
        cells[region(cells, grown(box, margin))] = True
    return cells


class ChangeGate:
    """Compares each frame with the one that the detector last looked at."""

    def __init__(self) -> None:
        self._reference: Thumbnail | None = None
        self._changed = np.ones(GRID[::-1], bool)
        self._restless = np.zeros(GRID[::-1], np.float32)

    def change(self, thumbnail: Thumbnail) -> Cells | None:
        """The changed cells, or None for a still scene."""
        before = self._reference
        if before is None:
            return self._changed
        self._changed = thumbnail.changed(before)
        elapsed = thumbnail.time - before.time
        follow = np.where(self._changed, 0, 1 - exp(-elapsed / LIGHT_SECONDS)).astype(np.float32)[..., None]
        self._reference = Thumbnail(thumbnail.time, before.cells + follow * (thumbnail.cells - before.cells))
        self._restless *= exp(-elapsed / RESTLESS_SECONDS)
        if self._changed.mean() >= LARGE_SHARE:
            return self._changed
        significant = self._changed & (self._restless < RESTLESS_LOOKS)
        return significant if significant.sum() >= MIN_CELLS else None

    def looked(self, thumbnail: Thumbnail, things: Iterable[Box]) -> None:
        """Note that the detector saw this frame, and where it found things."""
        if self._changed.mean() < LARGE_SHARE:
            in_vain = cv2.dilate(self._changed.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool)
            self._restless += in_vain & ~covered(things)
        self._reference = thumbnail


class CutFinder:
    def __init__(self) -> None:
        self._previous: Thumbnail | None = None
        self._recent: deque[float] = deque(maxlen=2)

    def is_cut(self, thumbnail: Thumbnail) -> bool:
        """Whether this frame starts a new shot. Give it every frame."""
        if thumbnail.blank:
            # Only the next picture tells a new shot from a light that was switched off and on.
            self._recent.clear()
            return False
        previous, self._previous = self._previous, thumbnail
        if previous is None:
            return False
        difference = thumbnail.difference(previous)
        amount, usual = float(difference.mean()), max(self._recent, default=0)
        self._recent.append(amount)
        share = (difference > 1).mean()
        return any(share >= least and amount >= jump * usual for least, jump in CUTS) and not _same_view(
            previous, thumbnail
        )


def _same_view(before: Thumbnail, after: Thumbnail) -> bool:
    """Whether the middle of one picture is found in the other, as after a jolt of the camera or a change of light."""
    old, new = (cv2.cvtColor(thumbnail.cells, cv2.COLOR_RGB2GRAY) for thumbnail in (before, after))
    middle = region(old, Box(0.12, 0.12, 0.88, 0.88))
    if old[middle].std() <= 1:
        return False
    if cv2.matchTemplate(new, old[middle], cv2.TM_CCOEFF_NORMED).max() > SAME_VIEW:
        return True
    old, new = (relief(np.asarray(grey, np.float32)) for grey in (old, new))
    needed = SAME_DETAIL_RELIT if after.relit(before) else SAME_DETAIL
    return bool(cv2.matchTemplate(new, old[middle], cv2.TM_CCOEFF_NORMED).max() > needed)
