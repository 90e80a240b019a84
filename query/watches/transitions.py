"""The transitions that a watch reports, and the state that it keeps across a restart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from framelore.query.types.context import Citation

Phase = Literal["start", "end"]


@dataclass(frozen=True)
class Transition:
    """The start or the end of one occurrence."""

    id: str
    """The same for both phases, and the same if the occurrence is found again after a crash."""
    phase: Phase
    stream: str
    time: float
    text: str
    citations: tuple[Citation, ...]
    """Best first. The first one's start is the moment to show."""
    label: str | None = None
    name: str | None = None
    zone: str | None = None
    subject: str | None = None
    """The id of the sighting or the activity that it is about. Empty where it is about all who are there."""


class Occurrence(BaseModel, frozen=True):
    id: str
    start: float
    text: str
    label: str | None = None
    name: str | None = None
    zone: str | None = None
    subject: str | None = None

    def transition(self, phase: Phase, stream: str, moment: float, text: str, *citations: Citation) -> Transition:
        about = self.label, self.name, self.zone, self.subject
        return Transition(self.id, phase, stream, moment, text, citations, *about)

    def end(self, stream: str, moment: float, reason: str = "No longer watched") -> Transition:
        moment = max(moment, self.start)
        view = Citation(stream, moment, moment, "frame", "the view at the end")
        return self.transition("end", stream, moment, f"{reason}: {self.text}", view)


class WatchProgress(BaseModel, frozen=True):
    """One watch's checkpoint on one stream."""

    since: float
    """Nothing before this fires."""
    checked: float | None = None
    """Where checking goes on after a restart."""
    open: Occurrence | None = None
    fired: float | None = None
    """When the latest occurrence began."""
    held: float | None = None
    """The last time that it was known to hold."""
    activity: str | None = None
    """The id of the activity that the latest occurrence began with, which may yet be retracted for a sighting."""

    def redated(self, fix: Callable[[float], float]) -> "WatchProgress":
        times = {name: fix(time) for name, time in self if isinstance(time, float)}
        occurrence = self.open and self.open.model_copy(update={"start": fix(self.open.start)})
        return self.model_copy(update=times | {"open": occurrence})

    def ended(self, now: float) -> "WatchProgress":
        """With its occurrence cut short. If that goes on, it begins anew."""
        return self.model_copy(update={"open": None, "since": max(now, self.since), "held": None})
