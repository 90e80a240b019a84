"""Abandoned and removed objects: foreground that has come to rest, once nobody is at it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.ingest.background.foreground import MIN_CONTRAST, NEAR, Blob, Foreground, Thing
from framelore.ingest.background.weather import is_weather
from framelore.ingest.types.geometry import area, grown, iou, share_inside
from framelore.ingest.types.observations import PathPoint
from framelore.models.skills import Box, Image

REST_SECONDS = 1.15
"""How long a place must be unchanged and have nobody at it. Longer tells later, and misses what is soon taken again."""
VISIT_SECONDS = 6.0
"""Whoever was at the place within this long was there when it changed."""
MARGIN, REACH = 0.1, 0.4
"""Beyond their box, in its size: where a part of someone may be, and where they can put a thing."""
OPENING_SECONDS = 2.5
"""What goes this soon after the background was begun was on its way already."""
FIRST_LOOK_SECONDS = 0.5
"""Who is found this soon after the background was begun is part of it, with all that they carry."""
BLIND_SECONDS = 2.5
"""With no frame seen for longer, nobody saw what has changed since. Less leaves nothing to tell at a low frame rate."""
MIN_SIZE, MAX_SIZE = 0.02, 0.9
"""What someone can put down or take, as a share of their own box."""
SHARPER = 1.5
"""Its outline is this many times as sharp with the thing as without."""
BARE_STEPS, AROUND = 3.0, np.ones((15, 15), np.uint8)
"""Without the thing, most of that outline is no sharper than so many times the ground around. An opened door has one
before and after."""
SAME_IOU, MAX_CHANGING = 0.75, 0.35
"""Of a blob at rest, whose edges flicker."""
MAX_TOLD = 10
"""Changes that are remembered, so that their other parts are not told too."""
MAX_DOUBTS = 200


@dataclass(frozen=True)
class Change:
    """A place that has changed for good. It has a `kind` only where someone can have put or taken a thing."""

    box: Box
    kind: Literal["left", "taken"] | None = None
    time: float = 0.0
    """When the last of them went from it."""
    visitors: tuple[Thing, ...] = ()


class _Doubt(NamedTuple):
    """A place whose past was not seen. That holds until it has been seen with nobody at it."""

    box: Box
    kinds: tuple[Literal["left", "taken"], ...]
    """What may only seem to have happened there."""
    attended_at: float


class ChangeFinder:
    def __init__(self) -> None:
        self._resting: list[PathPoint] = []
        """The blobs that have nobody at them, each with the time since which it has kept its shape."""
        self._told: deque[Change] = deque(maxlen=MAX_TOLD)
        self._visits: list[tuple[float, Thing]] = []
        """Replaced and never altered, as `unsettled` is read from another thread."""
        self._doubts: list[_Doubt] = []
        self._seen_at = inf

    @property
    def unsettled(self) -> float:
        """The earliest time that a change yet to be found may have."""
        return next((time for time, _ in self._visits), inf)

    def find(self, foreground: Foreground, blobs: Sequence[Blob], things: Sequence[Thing]) -> list[Change]:
        time, about = foreground.time, [thing for thing in things if thing.moves and thing.self_moving]
        recent = [visit for visit in self._visits if time - visit[0] <= VISIT_SECONDS]
        self._visits = recent + [(time, thing) for thing in about if thing.label in ("person", "")]
        doubts = self._doubt(foreground, things)
        before, self._resting, changes = self._resting, [], []
        for blob in blobs:
            is_attended = any(share_inside(blob.box, grown(thing.box, MARGIN)) > 0 for thing in about)
            if is_attended or blob.share(foreground.changing) > MAX_CHANGING:
                continue
            rest = next((one for one in before if iou(one.box, blob.box) > SAME_IOU), PathPoint(time, blob.box))
            if time - rest.time < REST_SECONDS:
                self._resting.append(rest)
                continue
            change = self._judge(blob, foreground)
            is_unseen = any(change.kind in one.kinds and iou(blob.box, one.box) for one in doubts)
            if change.kind and not (is_unseen or any(_is_part(change, told) for told in self._told)):
                self._told.append(change)
                changes.append(change)
            else:
                changes.append(Change(blob.box))
        return changes

    def _doubt(self, foreground: Foreground, things: Sequence[Thing]) -> list[_Doubt]:
        """Bring the doubts up to this frame, and return those that bear on it."""
        time, people = foreground.time, [thing for thing in things if thing.label == "person"]
        reaches = [grown(thing.box, REACH) for thing in people]
        if time == foreground.since:
            self._doubts = []
        if time - foreground.since <= FIRST_LOOK_SECONDS:
            self._doubts += [_Doubt(box, ("taken",), time) for box in reaches]
        if time - self._seen_at > BLIND_SECONDS:
            self._doubts += [_Doubt(blob.box, ("left", "taken"), time) for blob in foreground.blobs]
        self._seen_at = time
        attended = (d._replace(attended_at=time) if any(iou(d.box, b) for b in reaches) else d for d in self._doubts)
        self._doubts = [one for one in attended if time - one.attended_at <= 2 * REST_SECONDS][-MAX_DOUBTS:]
        # A figure that has never stirred carried nothing off.
        still = [box for box, thing in zip(reaches, people, strict=True) if not thing.moves]
        return [one for one in self._doubts if not any(iou(one.box, box) > SAME_IOU for box in still)]

    def _judge(self, blob: Blob, foreground: Foreground) -> Change:
        visits = [
            (time, thing)
            for time, thing in self._visits
            if share_inside(blob.box, grown(thing.box, REACH)) > 0
            and MIN_SIZE < area(blob.box) / area(thing.box) < MAX_SIZE
        ]
        now, before = (_steps(picture, blob)[0].mean() for picture in (foreground.image, foreground.background))
        is_visited = visits and visits[-1][0] - foreground.since > OPENING_SECONDS
        if not is_visited or max(now, before) < SHARPER * min(now, before):
            return Change(blob.box)
        border, around = _steps(foreground.background if now > before else foreground.image, blob)
        if np.median(border) > BARE_STEPS * np.median(around) + MIN_CONTRAST:
            return Change(blob.box)
        # What was taken is judged as though it had been put there.
        reverse = replace(foreground, image=foreground.background, background=foreground.image)
        if foreground.contrast(blob) < MIN_CONTRAST or is_weather(blob, foreground if now > before else reverse):
            return Change(blob.box)
        visitors = {thing.sighting: thing for _, thing in visits}
        return Change(blob.box, "left" if now > before else "taken", visits[-1][0], tuple(visitors.values()))


def _is_part(change: Change, told: Change) -> bool:
    """A thing that is partly the colour of the ground falls into several blobs."""
    is_near = share_inside(change.box, grown(told.box, REACH)) > 0
    return is_near and change.kind == told.kind and abs(change.time - told.time) < REST_SECONDS


def _steps(picture: Image, blob: Blob) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The steps in the picture across the blob's border, and all those in and around it."""
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[blob.place] = blob.mask
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = np.concatenate(contours).reshape(-1, 2).T
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, NEAR)
    return steps[y, x].max(axis=1), steps[cv2.dilate(mask, AROUND) > 0].max(axis=1)
