"""The one Question and the one Answer of every transport."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    WrapValidator,
)

from framelore.ingest.types.media import Sense

MAX_QUESTION_CHARACTERS = 4000
MAX_OPTIONS = 26
MAX_NAME_CHARACTERS = 200
"""Of an id, a conversation's name or a stream's."""

Method = Literal["auto", "now", "compute", "recall", "explore", "sweep"]
Status = Literal["answered", "unknown", "error"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION_CHARACTERS)]
ShortText = Annotated[str, StringConstraints(max_length=MAX_NAME_CHARACTERS)]


def _refuse_misread(value: object) -> object:
    """True would else be read as 1 s, and a negative number as a date in 1969."""
    if isinstance(value, bool):
        raise ValueError("give a date and time, or seconds from a recording's start")
    if isinstance(value, int | float | str) and str(value).lstrip().startswith("-"):
        raise ValueError("seconds from a recording's start can't be negative")
    return value


def _in_plain_words(value: object, read: Callable[[object], float | datetime]) -> float | datetime:
    """pydantic would tell what is wrong with it as a number, and then as a date."""
    try:
        return read(value)
    except ValidationError:
        raise ValueError("give a time such as 2026-03-01T08:00:00Z, or seconds into a recording") from None


def _check_year(moment: float | datetime) -> float | datetime:
    """Nearer to the calendar's ends, a change of time zone overflows."""
    if isinstance(moment, datetime) and not 1000 <= moment.year <= 9000:
        raise ValueError("the year must be between 1000 and 9000")
    return moment


Moment = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | datetime,
    Field(union_mode="left_to_right"),
    WrapValidator(_in_plain_words),
    BeforeValidator(_refuse_misread),
    AfterValidator(_check_year),
]
"""A date and time, or seconds from a recording's start."""


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: ShortText | int | None = None
    question: Text
    streams: list[ShortText] | None = None
    at: Moment | None = None
    since: Moment | None = None
    until: Moment | None = None
    options: Annotated[list[Text], Field(max_length=MAX_OPTIONS)] | None = None
    method: Method = "auto"
    conversation: ShortText | None = None
    follows: bool = False
    """The asker has had an answer in that conversation. After a restart, only the asker knows."""
    explain: bool = False


class Evidence(BaseModel):
    stream: str
    time: datetime
    offset: float
    duration: float
    kind: str
    text: str
    frame: str | None = None
    clip: str | None = None


class Gap(BaseModel):
    stream: str
    sense: Sense
    start: datetime
    end: datetime
    reason: str


class AskedWindow(BaseModel):
    start: datetime
    end: datetime


class Step(BaseModel):
    method: str
    text: str
    frames: list[str] = []


class Answer(BaseModel):
    id: str | int | None = None
    question: str
    status: Status
    answer: str
    value: bool | int | float | None = None
    choice: int | None = None
    confidence: float = 0
    method: str = "auto"
    route: str | None = None
    """Of an embedded answer, such as computed.counts."""
    frames_used: int = 0
    seconds: float = 0
    window: AskedWindow | None = None
    gaps: list[Gap] = []
    evidence: list[Evidence] = []
    rows: list[dict[str, Any]] | None = None
    total: int | None = None
    error: str | None = None
    bad_input: bool = False
    """The error is one that the asker can mend."""
    usage: dict[str, int] | None = None
    degraded: list[str] | None = None
    plan: dict[str, Any] | None = None
    steps: list[Step] | None = None
