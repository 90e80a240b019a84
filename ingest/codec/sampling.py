"""Frame sampling: takes decoded frames at a set rate, and fewer of a still scene."""

import math

import av

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.still_detector import StillDetector
from framelore.ingest.codec.transform import FrameTransform
from framelore.ingest.types.media import Frame

STAMP_ROUNDING = 0.002
"""Seconds. Containers round timestamps, which must not move a frame into the slot before its own."""
STILL_FRAME_INTERVAL = 1.0
"""Seconds between the frames of a still scene. More saves work, and lets open records trail further."""


class FrameSampler:
    """Takes the first frame of each slot of 1/fps seconds, counted from the first frame, and fewer of a still scene."""

    def __init__(self, aspect: float, settings: StreamSettings) -> None:
        self.stillness = StillDetector(aspect, settings.masks)
        self._transform = FrameTransform(aspect, settings.max_side, settings.masks)
        self._fps = settings.fps
        self._first: float | None = None
        self._slot = -1
        self._taken = -math.inf
        self._passed_over: tuple[float, av.VideoFrame] | None = None

    def add(self, time: float, frame: av.VideoFrame) -> list[Frame]:
        if self._first is None:
            self._first = time
        slot = self._slot_of(time - self._first)
        if slot <= self._slot:
            return []
        self._slot = slot
        self.stillness.see(time, frame)
        if self.stillness.is_still and time - self._taken < STILL_FRAME_INTERVAL - STAMP_ROUNDING:
            self._passed_over = time, frame
            return []
        # The last frame before a change says until when things stood as they did.
        before = [] if self.stillness.is_still else self.finish()
        self._taken, self._passed_over = time, None
        return [*before, Frame(time, self._transform.show(frame))]

    def want_next(self) -> None:
        """Take the next frame of a still scene too: no other may come for a while."""
        self._taken = -math.inf
        if self._passed_over:
            self._slot -= 1

    def finish(self) -> list[Frame]:
        """The newest frame, if it was passed over."""
        last, self._passed_over = self._passed_over, None
        return [Frame(last[0], self._transform.show(last[1]))] if last else []

    def goes_before(self, one: float, other: float) -> bool:
        """Whether a frame at the one time takes the slot of a frame at the other."""
        first = self._first
        return first is not None and one < other and self._slot_of(one - first) == self._slot_of(other - first)

    def _slot_of(self, seconds: float) -> int:
        return math.floor((seconds + STAMP_ROUNDING) * self._fps)
