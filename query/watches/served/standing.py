"""Watches that put a standing question to a served model, about each incident."""

from dataclasses import replace

import numpy as np

from framelore.config.errors import InputError
from framelore.memory.incidents.incidents import Incident, skim_incidents
from framelore.memory.types.window import Window
from framelore.query.types.context import Citation
from framelore.query.types.sentences import sentence
from framelore.query.watches.intervals import Interval, SignalReport
from framelore.query.watches.served.judging import answer_about, one_line
from framelore.query.watches.tracked import Tracked

PAUSE_SECONDS = 5.0
"""An incident is asked about once it has been over for this long. Less asks while someone is only hidden."""
INTERIM_SECONDS = 60.0
"""One that goes on is asked about this often."""
LONGEST_SECONDS = 90.0
"""Of a long one, the model sees this much, so that its frames lie close enough together."""


class StandingQuestion(Tracked):
    """The model is asked as the second look, so nothing is sent outside the hours or in the cool-down."""

    each_fires = by_clock = True
    grace = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._incidents: dict[float, Incident] = {}
        """Of the last scan, by the end of each interval."""
        self._fired_for = ""
        """One incident fires once."""
        self._seen = ""

    async def scan(self, window: Window) -> SignalReport:
        scene, seconds = await self._scene(window), self.condition.seconds
        stays = [stay for stay in scene.stays if not stay.last.scenery and stay.end - stay.start >= seconds]
        self._incidents, intervals = {}, []
        for incident in await skim_incidents(self.resources.store, window) if stays else []:
            own = [stay for stay in stays if not stay.keys.isdisjoint(incident.sources)]
            is_over = self.is_last or (not incident.ongoing and window.until - incident.end >= PAUSE_SECONDS)
            interims = np.arange(incident.start + INTERIM_SECONDS, incident.end - PAUSE_SECONDS, INTERIM_SECONDS)
            for due in [*interims.tolist(), *[incident.end] * is_over]:
                there = [one for one in own if one.start + seconds <= due and one.end >= due - LONGEST_SECONDS]
                if there:
                    self._incidents[due] = incident
                    told = self._interval(scene, there[0], due - seconds, due)
                    intervals.append(replace(told, ongoing=False, keys=frozenset(), resumed=False))
        return SignalReport(intervals, scene.watched)

    async def confirm(self, interval: Interval, moment: float) -> bool:
        incident = self._incidents[interval.end]
        if incident.id == self._fired_for:
            return False
        if not self.look.afford():
            raise InputError("This watch needs a model to look at too many incidents of that time. Try a shorter one.")
        span, goes_on = self._span(interval), interval.end < incident.end or incident.ongoing
        verdict = await answer_about(self.resources, self.stream, span, self.condition.question, goes_on)
        if verdict and verdict.yes:
            self._fired_for, self._seen = incident.id, one_line(verdict.seen)
        return bool(verdict and verdict.yes)

    async def told(self, interval: Interval) -> Interval:
        citation = Citation(self.stream, *self._span(interval), "model", self._seen)
        return replace(interval, text=sentence(self.condition.phrases[0].rstrip(".!?")), citation=citation)

    def _span(self, interval: Interval) -> tuple[float, float]:
        return max(self._incidents[interval.end].start, interval.end - LONGEST_SECONDS), interval.end
