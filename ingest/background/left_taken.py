"""Abandoned and removed objects: foreground that has come to rest, once nobody is at it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

import cv2
import numpy as np

from framelore.ingest.background.foreground import Blob, Foreground, Thing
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
MIN_SIZE, MAX_SIZE = 0.02, 0.9
"""What someone can put down or take, as a share of their own box."""
SHARPER = 1.5
"""Its outline is this many times as sharp with the thing as without. An opened door has one before and after."""
SAME_IOU, MAX_CHANGING = 0.75, 0.35
"""Of a blob at rest, whose edges flicker."""
MAX_VISITS, MAX_TOLD = 2000, 10


@dataclass(frozen=True)
class Change:
    """A place that has changed for good. It has a `kind` only where someone can have put or taken a thing."""

    box: Box
    kind: Literal["left", "taken"] | None = None
    time: float = 0.0
    """When the last of them went from it."""
    visitors: tuple[Thing, ...] = ()


class ChangeFinder:
    def __init__(self) -> None:
        self._resting: list[PathPoint] = []
        """The blobs that have nobody at them, each with the time since which it has kept its shape."""
        self._told: deque[Change] = deque(maxlen=MAX_TOLD)
        self._visits: deque[tuple[float, Thing]] = deque(maxlen=MAX_VISITS)

    def unsettled(self, time: float) -> float:
        """The earliest time that a change yet to be found may have."""
        return next((visited for visited, _ in self._visits if time - visited <= VISIT_SECONDS), inf)

    def find(self, foreground: Foreground, things: Sequence[Thing]) -> list[Change]:
        time, about = foreground.time, [thing for thing in things if thing.moves and thing.self_moving]
        self._visits.extend((time, thing) for thing in about if thing.label in ("person", ""))
        before, self._resting, changes = self._resting, [], []
        for blob in foreground.blobs:
            is_attended = any(share_inside(blob.box, grown(thing.box, MARGIN)) > 0 for thing in about)
            if is_attended or blob.share(foreground.changing) > MAX_CHANGING:
                continue
            rest = next((one for one in before if iou(one.box, blob.box) > SAME_IOU), PathPoint(time, blob.box))
            if time - rest.time < REST_SECONDS:
                self._resting.append(rest)
            elif (change := self._judge(blob, foreground)).kind and not any(_is_part(change, c) for c in self._told):
                self._told.append(change)
                changes.append(change)
            else:
                changes.append(Change(blob.box))
        return changes

    def _judge(self, blob: Blob, foreground: Foreground) -> Change:
        visits = [
            (time, thing)
            for time, thing in self._visits
            if foreground.time - time <= VISIT_SECONDS
            and share_inside(blob.box, grown(thing.box, REACH)) > 0
            and MIN_SIZE < area(blob.box) / area(thing.box) < MAX_SIZE
        ]
        now, before = (_outline(picture, blob) for picture in (foreground.image, foreground.background))
        is_visited = visits and visits[-1][0] - foreground.since > OPENING_SECONDS
        if not is_visited or not foreground.is_thing(blob) or max(now, before) < SHARPER * min(now, before):
            return Change(blob.box)
        visitors = {thing.sighting: thing for _, thing in visits}
        return Change(blob.box, "left" if now > before else "taken", visits[-1][0], tuple(visitors.values()))


def _is_part(change: Change, told: Change) -> bool:
    """A thing that is partly the colour of the ground falls into several blobs."""
    is_near = share_inside(change.box, grown(told.box, REACH)) > 0
    return is_near and change.kind == told.kind and abs(change.time - told.time) < REST_SECONDS


def _outline(picture: Image, blob: Blob) -> float:
    """The mean step in the picture across the blob's border."""
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[blob.place] = blob.mask
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = np.concatenate(contours).reshape(-1, 2).T
    return float(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[y, x].max(axis=1).mean())
