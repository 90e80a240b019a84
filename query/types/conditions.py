"""A watch as plain data: a query's predicate, with a trigger, a hold time and hours."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from framelore.query.types.modes import ModeRule
from framelore.query.types.query import Subject

TrackKind = Literal[
    "arrives", "passes", "leaves", "present", "still", "stops", "lingers", "moves", "count",
    "absent", "no arrival", "no movement", "gone",
]  # fmt: skip
SpeechKind = Literal["says", "topic", "exact", "speech", "silence"]
StateKind = Literal["state", "change"]
ChangeKind = Literal["left", "taken", "left or taken"]
ConditionKind = TrackKind | SpeechKind | StateKind | ChangeKind | Literal["shows", "question"]
ACTIVITY_KINDS = ("arrives", "passes", "present", "moves", "absent", "no arrival", "no movement", "question")
"""The conditions in which activity is an object. Where it ends, nothing need have left, and it has no number."""


class Plan(BaseModel, frozen=True):
    words: str = Field(max_length=300)
    question: str = Field(max_length=300)
    one_picture: bool


class Binding(BaseModel):
    """What the names in a watch's words meant. It is stored, so that they go on meaning that."""

    when: str | None = None
    entities: dict[str, list[str]] = {}
    """Their ids, by the name in the words."""
    zones: dict[str, dict[str, str]] = {}
    """By the name in the words: what it has been renamed to, by stream."""
    taught: str | None = None
    """The zone whose states it waits for."""
    plan: Plan | None = None
    """What a served model made of words that the grammar can't read."""


class Condition(BaseModel):
    kind: ConditionKind
    understood: str = ""
    """What will be checked, in words."""
    streams: list[str] = []
    """Empty is all of them."""
    subjects: list[Subject] = []
    """Any one will do, unless they must be there `together`. For `shows`, who must be in view for a look."""
    together: bool = False
    seconds: float = 0
    """How long it must hold."""
    at_least: int | None = None
    at_most: int | None = None
    phrases: list[str] = []
    """Words, topics, one exact search, or what a picture shows. Any one will do."""
    zone: str | None = None
    states: list[str] = []
    question: str = ""
    """What is asked about each incident that has one of the subjects. Its phrase is then the alert's text."""
    served: bool = False
    """Only a served model can tell."""
    hours: str | None = None
    """From the words or the setting."""
    modes: ModeRule | None = None
    binding: Binding = Binding()

    @property
    def zones(self) -> list[str]:
        return [zone for zone in (self.zone, *(subject.zone for subject in self.subjects)) if zone]

    def on(self, stream: str) -> "Condition":
        """With its zones as they are now called there."""
        own = self.model_copy(deep=True)
        for one in list[Condition | Subject]([own, *own.subjects]):
            one.zone = self.binding.zones.get(one.zone or "", {}).get(stream, one.zone)
        return own

    def is_like(self, other: object) -> bool:
        """It waits for the same, whatever that is now called."""
        names: dict[str, Any] = {"understood": True, "binding": True, "subjects": {"__all__": {"name", "individuals"}}}
        return isinstance(other, Condition) and self.model_dump(exclude=names) == other.model_dump(exclude=names)
