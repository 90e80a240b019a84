"""A question with its recording and its right answer, whichever file it came from, and whether an answer is right."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from framelore.ingest.tracking.colours import COLOURS
from framelore.query.types.messages import Answer, Question

# These are the contract's limits, and not the answerer's own constants: a judge must not move with what it judges.
MOST_WORDS, MOST_SUMMARY_WORDS = 50, 120
MOST_COLOURS = 3
"""An answer that names more would match any colour that is expected."""
LATE_SECONDS = 0.5
"""How far evidence may reach past `at`, for rounding."""
SPAN_ITEMS, SPAN_LEAD_SECONDS = 3, 5.0
"""One of the first so many items of evidence must begin in a marked span, or this little before it."""
INFLECTION = r"e?[sd]|ing"
UNIT = r"(?<=\d)(?:k?[gjw]|[ck]?m)"
"""As in "20kg", where "20" is expected."""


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
    spans: Annotated[tuple[Range, ...], Field(min_length=1)] | None = None
    choice: NonNegativeInt | None = None
    words: Annotated[tuple[Pattern, ...], Field(min_length=1)] | None = None
    unknown: Literal[True] | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        given = self.model_dump(exclude_none=True).keys()
        if len(given) != 1 and given != {"spans", "words"}:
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


def find_fault(case: Case, answer: Answer) -> str | None:
    """Why the answer is wrong. None where it is right, or the case has no right answer to hold it to."""
    if answer.status == "error":
        return "failed"
    if case.expect is None:
        return None
    if case.choice_only:
        return None if answer.choice == case.expect.choice else "wrong"
    return next(_faults(case, case.expect, answer), None)


def _faults(case: Case, expect: Expectation, answer: Answer) -> Iterator[str]:
    """The gravest first."""
    at = case.question.at
    if isinstance(at, float) and any(item.offset + item.duration - at > LATE_SECONDS for item in answer.evidence):
        yield "evidence after `at`"
    if expect.unknown:
        if answer.status == "answered":
            yield "invented"
        return
    if answer.status == "unknown":
        yield "unknown"
    if len(answer.answer.split()) > (MOST_SUMMARY_WORDS if "summary" in case.kinds else MOST_WORDS):
        yield "too long"
    # An absence, false or 0, may go without.
    if not answer.evidence and answer.value != 0:
        yield "no evidence"
    words = set(re.findall(r"\w+", answer.answer.lower().replace("gray", "grey")))
    if re.search("colou?r", case.question.question, re.IGNORECASE) and len(words.intersection(COLOURS)) > MOST_COLOURS:
        yield "too many colours"
    if not _meets(expect, answer):
        yield "wrong"


def _meets(expect: Expectation, answer: Answer) -> bool:
    if expect.spans:
        starts = [item.offset for item in answer.evidence[:SPAN_ITEMS]]
        is_cited = any(_within(start, low - SPAN_LEAD_SECONDS, high) for start in starts for low, high in expect.spans)
        if not (is_cited and expect.words):
            return is_cited
    if expect.words:
        patterns = (rf"\b(?:{word})(?:{INFLECTION}|{UNIT})?\b" for word in expect.words)
        return all(re.search(pattern, answer.answer, re.IGNORECASE) for pattern in patterns)
    if expect.number:
        return not isinstance(answer.value, bool) and _within(answer.value, *expect.number)
    if expect.offset:
        return _within(answer.evidence[0].offset if answer.evidence else None, *expect.offset)
    if expect.choice is not None:
        return answer.choice == expect.choice
    return answer.value is expect.yes


def _within(value: float | None, low: float, high: float) -> bool:
    return value is not None and low <= value <= high
