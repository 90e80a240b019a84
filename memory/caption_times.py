"""When a stream's picture is captioned: every 10 s while nobody speaks, and else at scene changes."""

from math import inf
from typing import Literal

PERIOD_SECONDS = 10.0
# Seconds after the last word at which a stream counts as having no speech. Less captions every pause.
QUIET_SECONDS = 10.0
# Seconds into a stretch at which it is first captioned. A first frame is often black, or not yet exposed.
OPENING_SECONDS = 1.0
# The fewest seconds between captions of scenes, which bounds their cost in fast-cut film. An embedded caption takes
# a third of its spacing on two cores.
EMBEDDED_SPACING = 15.0
SERVED_SPACING = 2.0


class CaptionTimes:
    """Told of changes in time order, it names each moment to consider, and whether to caption it."""

    def __init__(self) -> None:
        self.changed = False
        """Since the last caption. Until then there is nothing to caption."""
        self._tick = self._scene_due = inf
        self._earliest = -inf
        self._new_scene = self._opening = False

    @property
    def next(self) -> float:
        return min(self._tick, self._scene_due)

    def open(self, time: float) -> None:
        """The picture begins here, or comes back."""
        self._tick, self._scene_due = time + OPENING_SECONDS, inf
        self.changed = self._opening = True

    def note_scene(self, time: float) -> None:
        self._new_scene = True
        if not self._opening:
            self._scene_due = min(self._scene_due, max(time, self._earliest))

    def take(self, speech: bool) -> Literal["periodic", "scene"] | None:
        """Pass the next moment, and say why it needs a caption, if it does."""
        time, is_tick = self.next, self._tick <= self._scene_due
        if self._scene_due == time:
            self._scene_due = inf
        if is_tick:
            self._tick += PERIOD_SECONDS
        if not self.changed:
            return None
        if speech:
            return "scene" if self._opening or (self._new_scene and time >= self._earliest) else None
        return "periodic" if is_tick else None

    def note_caption(self, time: float, served: bool) -> None:
        self.note_failure(time)
        self._earliest = time + (SERVED_SPACING if served else EMBEDDED_SPACING)
        self.changed = self._new_scene = False

    def note_failure(self, time: float) -> None:
        """The change is still untold, so it is tried again a period later."""
        self._tick = self._earliest = time + PERIOD_SECONDS
        self._scene_due = inf
        self._opening = False
