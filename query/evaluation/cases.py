"""A question with its recording and its right answer, whichever file it came from."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from framelore.query.types.messages import Question


def _check_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("give the lower end first")
    return ends


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(f"(?:{pattern})")
    except re.error as error:
        raise ValueError(f"not a regular expression: {error.msg}") from None
    return pattern


Range = Annotated[tuple[float, float], AfterValidator(_check_range)]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(_check_pattern)]


class Expectation(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    yes: bool | None = None
    number: Range | None = None
    offset: Range | None = None
    choice: NonNegativeInt | None = None
    words: Annotated[tuple[Pattern, ...], Field(min_length=1)] | None = None
    unknown: Literal[True] | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(f"give one of {', '.join(type(self).model_fields)}")
        return self


@dataclass(frozen=True)
class Video:
    """As the question file names it."""

    name: str
    subtitles: str | None = None
    subtitles_from: float = 0
    """The time in the subtitles at which the video begins."""


@dataclass(frozen=True)
class Case:
    video: Video
    question: Question
    expect: Expectation | None
    """None where a benchmark keeps its answers back."""
    kinds: tuple[str, ...] = ()
    choice_only: bool = False
    """A benchmark counts the option picked, even as a guess. Our own format also holds the answer to its promises."""

    def __post_init__(self) -> None:
        options = self.question.options or ()
        if self.expect and self.expect.choice is not None and self.expect.choice >= len(options):
            raise ValueError(f"the right choice is {self.expect.choice}, from 0, but there are {len(options)} options")

    @property
    def id(self) -> str:
        return str(self.question.id)
