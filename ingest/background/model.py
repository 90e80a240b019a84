"""Background subtraction: a running average that follows the light, and does not learn the things that are tracked.

OpenCV's subtractors learn a whole frame at one rate, so someone who sits down would fade into theirs.
"""

from collections.abc import Sequence
from math import exp, inf, sqrt
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.camera import STILL, Warp, camera_warp
from framelore.ingest.background.foreground import (
    LOG,
    MIN_BLOB_PIXELS,
    MIN_SHARE,
    NEAR,
    Foreground,
    Mask,
    Thing,
    beyond,
)
from framelore.ingest.codec.lighting import Levels
from framelore.ingest.types.geometry import grown, region
from framelore.ingest.types.images import halved_towards
from framelore.ingest.types.media import Frame
from framelore.models.skills import Box, Image

PIXELS = 320 * 240
"""The most that a frame is reduced to. More notices smaller things, and costs as much more."""
MIN_LEVELS, CONTRAST, SPREADS = 10, 0.12, 4.0
"""A pixel differs beyond this many levels of 255, this share of the brightness, and this times its usual spread."""
LIGHT_RANGE, LIGHT_TINT, LIGHT_EDGE = 0.75, 0.14, 0.24
"""Logarithms. A shadow or a lamp changes brightness, colour, and one pixel against the next, by no more than these."""
FOLLOW_SECONDS, SPREAD_SECONDS, ABSORB_SECONDS = 4.0, 15.0, 30.0
"""How fast the light is followed, leaves and water are learnt, and anything else that nobody tracks fades in."""
LOST_SHARE, CHECK_SHARE = 0.6, 0.02
"""With the first share of the picture changed, outside tracked things, the background is begun anew. From the second,
it is asked whether the camera has moved."""
GROWTH = 1.2
"""It is asked again at once when that share has grown by this factor."""
FILM_SECONDS = 60.0
"""Two cuts within this time are edited film, which has no background until it has held one shot as long."""
SAME_DETAIL = 0.6
"""A correlation. Above it the edges are where they were, as after a change of light and not of view."""
MOVING_SECONDS, LOST_AGAIN_SECONDS, MAX_DRIFT = 10.0, 2.0, 0.05
"""A camera is moving for so long after a cut, after losing its background twice so soon, or after straying by this
share of the picture."""
PLATE_SECONDS = 5.0


class _Check(NamedTuple):
    """When the camera was last found in its place, and the share of the picture that differed then."""

    time: float
    share: float


class Background:
    """Call `subtract` with each frame, and then `learn`."""

    def __init__(self) -> None:
        self._mean: Levels = np.zeros((0, 0, 3), np.float32)
        self._spread: Levels = np.zeros((0, 0), np.float32)
        self._difference = self._spread
        self._last: Foreground | None = None
        self._tracked: Mask = np.zeros((0, 0), bool)
        self._absorbed: set[str | None] = set()
        """The sightings that have parked, and become part of it."""
        self._checked = _Check(-inf, 0)
        self._elapsed = 0.0
        self._drift = np.zeros((2, 2))
        """How far two opposite corners have lately moved."""
        self._lost_at = self._moved_at = self._cut_at = -inf
        self._plated_at = -inf
        self._hidden: Mask = self._tracked
        """Where it shows someone who was there when it was begun."""
        self.plate: Image = np.zeros((0, 0, 3), np.uint8)
        """The background at the frame's size, for a picture of what was taken."""

    def subtract(self, frame: Frame, cut: bool) -> Foreground:
        image, last = _reduced(frame.image), self._last
        if cut:
            is_film = frame.time - self._cut_at < FILM_SECONDS
            self._moved_at, self._cut_at = frame.time + is_film * (FILM_SECONDS - MOVING_SECONDS), frame.time
        if last is None or self.plate.shape != frame.image.shape or cut:
            return self._begin(frame, image)
        self._elapsed = frame.time - last.time
        self._drift *= exp(-self._elapsed / MOVING_SECONDS)
        gain = np.diag(_gain(image, self._mean, ~(last.mask | self._tracked)))
        self._mean = np.asarray(cv2.transform(self._mean, gain), np.float32)
        least = max(MIN_LEVELS, CONTRAST * sum(cv2.mean(image)) / 3)
        background, differs, share = self._compare(image, least)
        warp: Warp | None = STILL
        # A reflection on the floor differs for long, and one look at it a second will do.
        if share > CHECK_SHARE and (share > GROWTH * self._checked.share or frame.time > self._checked.time + 1):
            warp = camera_warp(background, image, differs | self._tracked)
            self._checked = _Check(frame.time, share if warp is STILL else 0)
        if warp is not None and warp is not STILL:
            self._follow(warp, image, frame.time)
            background, differs, share = self._compare(image, least)
        if warp is None or share > LOST_SHARE:
            if frame.time - self._lost_at < LOST_AGAIN_SECONDS and not _same_detail(image, background):
                self._moved_at = max(self._moved_at, frame.time)
            self._lost_at = frame.time
            return self._begin(frame, image)
        mask = _things(image, background, differs, least) if np.count_nonzero(differs) >= MIN_BLOB_PIXELS else differs
        changing = _strongest(cv2.absdiff(image, cv2.transform(last.image, gain))) > least
        self._last = Foreground(frame.time, image, background, mask, changing, True, last.since)
        return self._last if frame.time - self._moved_at >= MOVING_SECONDS else _empty(frame.time, image, fixed=False)

    def learn(self, frame: Frame, things: Sequence[Thing]) -> None:
        """Take in the last frame, except where things are that move."""
        if (last := self._last) is None:
            return
        self._tracked = last.covered(thing.box for thing in things if thing.moves and not thing.parked)
        parked = {thing.sighting: thing.box for thing in things if thing.parked and thing.moves and thing.self_moving}
        self._absorbed &= parked.keys()
        for sighting, box in parked.items():
            if sighting not in self._absorbed and not self._tracked[region(self._tracked, box)].any():
                self.absorb(box, frame)
                self._absorbed.add(sighting)
        # A bag at someone's side must still be new when they go.
        for blob in [blob for blob in last.blobs if blob.share(self._tracked)]:
            self._tracked[blob.place] |= blob.mask
        self._uncover(last, [thing for thing in things if thing.self_moving])
        if last.time == last.since:
            return
        near = cv2.dilate(last.mask.view(np.uint8), NEAR).view(bool)
        free = ~self._tracked
        for where, seconds in ((free & ~near, FOLLOW_SECONDS), (free & near, ABSORB_SECONDS)):
            cv2.accumulateWeighted(last.image, self._mean, 1 - exp(-self._elapsed / seconds), where.view(np.uint8))
        # Capped, so that what passes once teaches little, and what keeps stirring teaches more each time.
        usual = np.minimum(self._difference, 2 * self._spread + MIN_LEVELS)
        restless = (free & (last.changing | ~near)).view(np.uint8)
        cv2.accumulateWeighted(usual, self._spread, 1 - exp(-self._elapsed / SPREAD_SECONDS), restless)
        if last.time - self._plated_at >= PLATE_SECONDS:
            bare = cv2.resize((free & ~near).view(np.uint8), frame.image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            self.plate, self._plated_at = np.asarray(cv2.copyTo(frame.image, bare, self.plate), np.uint8), last.time

    def absorb(self, box: Box, frame: Frame) -> None:
        """What the last frame shows there is the background from now on."""
        if self._last:
            for kept, image in ((self._mean, self._last.image), (self.plate, frame.image)):
                where = region(image, grown(box, 0.1))
                kept[where] = image[where]

    def _uncover(self, last: Foreground, things: list[Thing]) -> None:
        """Someone who was there from the start is in the background. Where they step away, the true one shows."""
        if inside := [thing.box for thing in things if last.share(thing.box) < MIN_SHARE]:
            self._hidden |= last.covered(inside)
        if self._hidden.any():
            bare = self._hidden & ~last.covered(thing.box for thing in things) & ~last.changing
            self._mean[bare], self._hidden[bare] = last.image[bare], False

    def _begin(self, frame: Frame, image: Image) -> Foreground:
        time, self.plate, self._hidden = frame.time, frame.image.copy(), np.zeros(image.shape[:2], bool)
        self._mean, self._spread = image.astype(np.float32), np.zeros(image.shape[:2], np.float32)
        self._last = _empty(time, image, fixed=time - self._moved_at >= MOVING_SECONDS)
        if self._tracked.shape != image.shape[:2]:
            self._tracked = self._last.mask
        return self._last

    def _compare(self, image: Image, least: float) -> tuple[Image, Mask, float]:
        """The background, where the image differs from it, and what share that is of all that nobody tracks."""
        background, free = np.asarray(cv2.convertScaleAbs(self._mean), np.uint8), ~self._tracked
        self._difference = _strongest(cv2.absdiff(image, background)).astype(np.float32)
        differs = self._difference > np.maximum(SPREADS * self._spread, least)
        return background, differs, int(np.count_nonzero(differs & free)) / max(int(np.count_nonzero(free)), 1)

    def _follow(self, warp: Warp, image: Image, time: float) -> None:
        """A camera on a pole sways, and is still a fixed one."""
        height, width = image.shape[:2]
        size, edge = (width, height), cv2.BORDER_TRANSPARENT
        self._mean = np.asarray(cv2.warpAffine(self._mean, warp, size, image.astype(np.float32), borderMode=edge))
        self._drift += (warp - STILL) @ np.array([[0, width], [0, height], [1, 1]])
        if np.linalg.norm(self._drift, axis=0).max() > MAX_DRIFT * max(size):
            self._moved_at = max(self._moved_at, time)


def _things(image: Image, background: Image, differs: Mask, least: float) -> Mask:
    x, y, across, down = cv2.boundingRect(differs.view(np.uint8))
    part, mask = np.s_[max(y - 4, 0) : y + down + 4, max(x - 4, 0) : x + across + 4], np.zeros_like(differs)
    image, background = image[part], background[part]
    # A pixel may take a neighbour's value, as when the camera trembles or a twig sways.
    is_new = _strongest(beyond(image, background, NEAR)) > least / 2
    mask[part] = differs[part] & is_new & ~_is_light(image, background)
    return cv2.medianBlur(mask.view(np.uint8), 3).view(bool)


def _empty(time: float, image: Image, fixed: bool) -> Foreground:
    nothing = np.zeros(image.shape[:2], bool)
    return Foreground(time, image, image, nothing, nothing, fixed, time)


def _reduced(image: Image) -> Image:
    height, width = image.shape[:2]
    scale = min(1, sqrt(PIXELS / (height * width)))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    small = cv2.resize(halved_towards(image, *size), size, interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.GaussianBlur(small, (3, 3), 0.6), np.uint8)


def _strongest(channels: NDArray[np.generic]) -> NDArray[np.uint8]:
    red, green, blue = cv2.split(channels)
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def _gain(image: Image, mean: Levels, usable: Mask) -> list[float]:
    """The change of exposure and white balance, for each channel."""
    now, then = (picture[::6, ::6][usable[::6, ::6]] for picture in (image, mean))
    lit = (then.min(axis=1) > MIN_LEVELS) & (now.max(axis=1) < 250)
    return np.median(now[lit] / then[lit], axis=0).tolist() if lit.sum() > usable.size / 400 else [1, 1, 1]


def _is_light(image: Image, background: Image) -> Mask:
    """Where the picture is the background times a smooth factor, in the same colour."""
    red, green, blue = cv2.split(cv2.subtract(cv2.LUT(image, LOG), cv2.LUT(background, LOG)))
    tint = cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green))
    edge = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return (np.abs(green) < LIGHT_RANGE) & (tint < LIGHT_TINT) & (edge < LIGHT_EDGE)


def _same_detail(image: Image, background: Image) -> bool:
    new, old = (cv2.Laplacian(cv2.pyrDown(cv2.LUT(one[..., 1], LOG)), cv2.CV_32F) for one in (image, background))
    return float(cv2.matchTemplate(new, old, cv2.TM_CCOEFF_NORMED)[0, 0]) > SAME_DETAIL
