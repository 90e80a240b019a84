"""Scoring: whether an answer is right."""

import re
from collections.abc import Iterator

from framelore.ingest.tracking.colours import COLOURS
from framelore.query.evaluation.cases import Case, Expectation
from framelore.query.types.messages import Answer

# These are the contract's limits, and not the answerer's own constants: a judge must not move with what it judges.
MOST_WORDS, MOST_SUMMARY_WORDS = 50, 120
MOST_COLOURS = 3
"""An answer that names more would match any colour that is expected."""
LATE_SECONDS = 0.5
"""How far evidence may reach past `at`, for rounding."""
INFLECTION = r"e?[sd]|ing"
UNIT = r"(?<=\d)(?:k?[gjw]|[ck]?m)"
"""As in "20kg", where "20" is expected."""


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
