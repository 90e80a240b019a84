"""A watch as plain data: a query's predicate, with a trigger, a hold time and hours."""

from typing import Literal

from pydantic import BaseModel

from framelore.query.types.query import Subject

TrackKind = Literal[
    "arrives", "passes", "leaves", "present", "still", "moves", "count", "absent", "no arrival", "no movement", "gone"
]
SpeechKind = Literal["says", "topic", "exact", "speech", "silence"]
StateKind = Literal["state", "change"]
ConditionKind = TrackKind | SpeechKind | StateKind | Literal["shows", "left", "taken"]
ACTIVITY_KINDS = ("arrives", "passes", "present", "moves", "absent", "no arrival", "no movement")
"""The conditions in which activity is an object. Where it ends, nothing need have left, and it has no number."""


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
    served: bool = False
    """Only a served model can tell."""
    hours: str | None = None
    """From the words or the setting."""
