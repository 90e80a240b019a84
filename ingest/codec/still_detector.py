"""Still-scene detection, by frame differencing on a thumbnail, before the frame costs anything more."""

import math
from collections.abc import Iterator

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from framelore.config.streams import Polygon
from framelore.ingest.codec.motion import CONTRAST, GRID, NOISE_LEVELS, Cells
from framelore.ingest.codec.transform import FrameTransform, draw_masks

LumaGrid = NDArray[np.uint8]

STILL_SECONDS = 5.0
"""Without a change, before a scene is still. Less leaves the tracker too few frames to see a departure through."""
MIN_CELLS = 4
"""Fewer changed cells are no change. It is below the change gate's number, so that the gate misses nothing."""
SMALL_SHARE = 0.005
"""Of the picture. Only a change this small may be put down to a clock or a blinking light."""
RESTLESS_AFTER, RESTLESS_AT_MOST = 3.0, 8.0
"""Seconds in which a place had a small change, before it is ignored; and the most that are held against it."""
RESTLESS_SECONDS = 60.0
"""How fast such a place is trusted again."""
NEIGHBOURS = np.ones((3, 7), np.uint8)
"""Cells that are restless with one that changed. It is wide, as a clock's next digit is to the side."""

FAINT, MAX_FAINT = 0.8, 3.0
"""The activity that counts where two packets show it. False alarms raise it up to the second, which misses more."""
PLAIN = 3.0
"""The activity that counts in one packet alone, as of a thing that is there all at once. False alarms raise it."""
MARGIN = 1.25
"""Over a false alarm's activity."""
DECAY_SECONDS = 1800.0
"""How fast a raised threshold decays."""
EARLY_SECONDS = 1.0
"""A change this long before an alarm, or any after it, bears it out."""
MAX_BACKOFF_SECONDS = 60.0
"""After false alarms in a row, probing backs off and all is decoded, for this long at most."""


class StillDetector:
    """Compares frames with the picture at the last change, so that a slow change adds up."""

    def __init__(self, aspect: float, masks: tuple[Polygon, ...], rotate: int = 0) -> None:
        self._transform = FrameTransform(aspect, max(GRID), rotate=rotate)
        self._masks = masks
        self.changed_at = self._counted_at = self._time = -math.inf
        self._begin(np.zeros((1, 1, 3), np.uint8))

    @property
    def is_still(self) -> bool:
        return self._time - self.changed_at >= STILL_SECONDS

    def see(self, time: float, frame: av.VideoFrame) -> None:
        now = self._thumbnail(frame)
        self._time = time
        if now.shape != self._reference.shape or self.changed_at == -math.inf:
            self._begin(now)
            self.changed_at = time
            return
        levels = self._difference(now, self._reference)
        changed = levels > self._least
        if self._strength(levels) > 1:
            self._refer_to(now)
            self.changed_at = time
        else:
            ticked = changed & (self._restless >= RESTLESS_AFTER)
            self._reference[ticked] = now[ticked]
        self._note_restless(time, changed)

    def differs(self, frame: av.VideoFrame) -> bool:
        """Whether this frame would be a change."""
        now = self._thumbnail(frame)
        return now.shape != self._reference.shape or self._strength(self._difference(now, self._reference)) > 1

    def activity(self, patch: av.VideoFrame) -> float:
        """How far a picture is from being flat. 1 is as much as makes a change."""
        now = self._thumbnail(patch)
        if now.shape != self._reference.shape:
            return math.inf
        ground = np.median(now[::4, ::4], axis=(0, 1)).astype(np.uint8)
        return self._strength(self._difference(now, np.full_like(now, ground)))

    def _begin(self, now: LumaGrid) -> None:
        height, width = now.shape[:2]
        self._watched = ~draw_masks(self._masks, width, height)
        self._restless = np.zeros((height, width), np.float32)
        self._changed_lately = np.zeros((height, width), bool)
        self._refer_to(now)

    def _refer_to(self, now: LumaGrid) -> None:
        self._reference = now
        brightness = sum(cv2.mean(now, self._watched.view(np.uint8))) / 3
        self._least = max(CONTRAST * brightness, NOISE_LEVELS)

    def _thumbnail(self, frame: av.VideoFrame) -> LumaGrid:
        return np.asarray(cv2.blur(self._transform.show(frame), (2, 2)), np.uint8)

    def _difference(self, one: LumaGrid, other: LumaGrid) -> NDArray[np.uint8]:
        red, green, blue = cv2.split(cv2.absdiff(one, other))
        return np.asarray(np.maximum(np.maximum(red, green), blue) * self._watched, np.uint8)

    def _strength(self, levels: NDArray[np.uint8]) -> float:
        """The difference that MIN_CELLS cells reach, over the least that counts."""
        if _is_small(levels > self._least):
            levels = levels * (self._restless < RESTLESS_AFTER)
        return float(np.sort(levels, axis=None, kind="stable")[-MIN_CELLS:][0]) / self._least

    def _note_restless(self, time: float, changed: Cells) -> None:
        self._changed_lately |= changed
        if time - self._counted_at < 1:
            return
        self._restless *= math.exp((self._counted_at - time) / RESTLESS_SECONDS)
        if _is_small(self._changed_lately):
            self._restless += cv2.dilate(self._changed_lately.view(np.uint8), NEIGHBOURS)
            self._restless.clip(max=RESTLESS_AT_MOST, out=self._restless)
        self._changed_lately[:], self._counted_at = False, time


def _is_small(cells: Cells) -> bool:
    return bool(np.count_nonzero(cells) <= SMALL_SHARE * cells.size)


class ChangeAlarm:
    """Learns from its false alarms, each of which costs the decoding of one group of pictures."""

    def __init__(self) -> None:
        self._faint, self._plain = _AdaptiveThreshold(FAINT, MAX_FAINT), _AdaptiveThreshold(PLAIN, math.inf)
        self._triggered: tuple[float, _AdaptiveThreshold | None, float] | None = None
        self._backoff, self._backoff_until = 0.0, -math.inf

    def triggers(self, time: float, activities: Iterator[float]) -> bool:
        """`activities` are those of an interval's packets, the largest first. No more are taken than are needed."""
        first = next(activities, None)
        if first is None:
            self._triggered = time, None, 0
        elif first > self._plain.at(time):
            self._triggered = time, self._plain, first
        # One packet may only sharpen the picture. A thing that moves is in its neighbours too.
        elif first > self._faint.at(time) and (both := min(first, next(activities, first))) > self._faint.at(time):
            self._triggered = time, self._faint, both
        return self._triggered is not None

    def reset_backoff(self) -> None:
        """A whole group has passed without an alarm."""
        self._backoff = 0

    def may_probe(self, time: float, changed_at: float) -> bool:
        """Ask before probing again, with the time of the last change that whole frames have shown."""
        if self._triggered:
            (triggered_at, level, activity), self._triggered = self._triggered, None
            if changed_at < triggered_at - EARLY_SECONDS:
                if level:
                    level.lift(time, MARGIN * activity)
                self._backoff_until, self._backoff = (
                    time + self._backoff,
                    min(2 * self._backoff + 1, MAX_BACKOFF_SECONDS),
                )
        return time >= self._backoff_until


class _AdaptiveThreshold:
    def __init__(self, least: float, most: float) -> None:
        self._least, self._most = least, most
        self._lifted, self._lifted_at = least, -math.inf

    def at(self, time: float) -> float:
        return max(self._least, self._lifted * math.exp(min(self._lifted_at - time, 0) / DECAY_SECONDS))

    def lift(self, time: float, to: float) -> None:
        self._lifted, self._lifted_at = min(to, self._most), time
