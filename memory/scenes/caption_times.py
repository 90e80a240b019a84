"""When a stream is captioned: at each visit, and each period in which the picture changes. With speech, at scenes."""

from collections.abc import Sequence
from math import inf
from typing import Literal, NamedTuple, Self

from framelore.ingest.types.observations import Sighting

EMBEDDED_PERIOD, SERVED_PERIOD = 30.0, 10.0
"""Seconds, unless the stream has its own `caption_seconds`. The embedded model would say the same, or invent."""
SERVED_SPACING = 2.0
"""The fewest seconds between a served model's captions of scenes. The embedded model's are half a period apart."""
CHECK_SECONDS = 10.0
"""Once a period is over, a change waits at most this long, and so does a caption that failed."""
OPENING_SECONDS = 1.0
"""Into an interval, at which it is first captioned. A first frame is often black, or not yet exposed."""
ENTERING_SECONDS = 1.5
"""Into a visit, at which it is captioned. Earlier, only a head or a bonnet may show."""
VISIT_SPACING, VISIT_BURST = 15.0, 2
"""In a crowd or on a busy road, visits share captions: after so many in a row, they come this many seconds apart."""


class Visit(NamedTuple):
    onset: float
    best: float
    """The first moment that shows the visitor well."""
    end: float

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        best = sighting.onset + ENTERING_SECONDS
        is_brief = sighting.end < best and not sighting.present
        return cls(sighting.onset, (sighting.onset + sighting.end) / 2 if is_brief else best, sighting.end)


class CaptionTimes:
    """Given changes in time order, it names each moment to consider, and whether to caption it."""

    def __init__(self, period: float | None) -> None:
        self.changed = False
        """Since the last caption. Until then only a visit is captioned."""
        self._period = period
        self._check = min(period or inf, CHECK_SECONDS)
        self._tick = self._scene_due = inf
        self._earliest = self._visits_from = self._cuts_from = -inf
        self._visits: Sequence[Visit] = ()
        self._passed = -inf
        """Whoever came up to this time has had their turn."""
        self._new_scene = self._opening = False

    @property
    def next(self) -> float:
        return min(self._tick, self._scene_due, self._visit_due)

    @property
    def may_be_due(self) -> bool:
        """Whether the next moment can need a caption at all."""
        return self.changed or self._visit_due == self.next

    @property
    def _visit_due(self) -> float:
        dues = ((max(one.best, self._visits_from), one) for one in self._visits if one.onset > self._passed)
        return min((due for due, one in dues if due <= one.end), default=inf)

    def open(self, time: float) -> None:
        """The picture begins here, or comes back."""
        self._tick, self._scene_due = time + OPENING_SECONDS, inf
        self.changed = self._opening = True

    def expect(self, visits: Sequence[Visit], since: float) -> None:
        """The visits of the interval that comes next, which begins then."""
        self._visits = [one._replace(best=max(one.best, since)) for one in visits]

    def note_cut(self, time: float) -> None:
        """It ends the last caption, so the next comes after half a period."""
        self._tick = min(self._tick, max(time + OPENING_SECONDS, self._cuts_from))

    def note_scene(self, time: float) -> None:
        self._new_scene = True
        if not self._opening:
            self._scene_due = min(self._scene_due, max(time, self._earliest))

    def take(self, speech: bool) -> Literal["periodic", "scene"] | None:
        """Pass the next moment, and say why it needs a caption, if it does."""
        time = self.next
        is_tick, is_visit = self._tick == time, self._visit_due == time
        if self._scene_due == time:
            self._scene_due = inf
        if is_tick:
            self._tick += self._check
        if is_visit:
            self._passed = time
        if speech:
            is_due = self._opening or (self._new_scene and time >= self._earliest)
            return "scene" if self.changed and is_due else None
        if is_visit:
            self._visits_from = max(self._visits_from, time - (VISIT_BURST - 1) * VISIT_SPACING) + VISIT_SPACING
            return "scene"
        is_entering = any(one.onset <= time < one.best and self._visits_from <= one.best for one in self._visits)
        return "periodic" if is_tick and self.changed and not is_entering else None

    def note_caption(self, time: float, served: bool) -> None:
        self.note_failure(time)
        period = self._period or (SERVED_PERIOD if served else EMBEDDED_PERIOD)
        self._tick = time + period
        self._earliest = time + (SERVED_SPACING if served else period / 2)
        self._cuts_from = time + max(period / 2, self._check)
        self._passed = time
        self.changed = self._new_scene = False

    def note_failure(self, time: float) -> None:
        """The change has no caption yet, so it is tried again."""
        self._tick = self._earliest = self._cuts_from = time + self._check
        self._scene_due = inf
        self._opening = False
