"""A model's answer, and the result that it becomes once its citations are checked."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat

from framelore.query.agent.exhibits import Exhibits
from framelore.query.types.context import Asking, Result
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, tell_duration

CONFIDENCE = {2: 0.6, 3: 0.9}
"""By the model's own rating. An unknown model has no measured rate."""

VERDICT_FIELDS = f"""\
- answer: as a person would say it, in the question's language, in at most 40 words ({MAX_SUMMARY_WORDS - 20} for a \
summary). Give times to the second, and no ids or names such as person_a.
- confidence: 3 if what you saw settles it. 2 if it is the plain reading of what you saw, as a reason often is. 1 if \
you can't tell, or the question takes for granted what is not so: say that in answer. A wrong answer is worse than \
none. Not finding a thing is a "no" only where you looked, and never for time that was not watched. Name no colour \
from a frame with no_colours.
- value: true or false for a yes-or-no question, the number for a count, seconds for a duration, 0 for nobody \
or nothing, else null.
- between: for a duration that no item gives, the ids at which it starts and ends. Write {{seconds}} in answer, \
with no unit.
- choice: the number of the best option if there are options, even as a guess.
- evidence: the ids that prove it, best first. For "when", first the one that starts at that moment."""


class Verdict(BaseModel):
    # A server that enforces the schema then lets no model stop before it has cited.
    model_config = ConfigDict(json_schema_extra={"required": ["seen", "answer", "confidence", "evidence"]})

    seen: str
    answer: str
    confidence: Literal[1, 2, 3]
    value: bool | int | FiniteFloat | None = None
    between: list[int] = []
    choice: int | None = None
    evidence: list[int] = []


ANSWER = (
    f"Answer the question from what follows it. Reply with JSON:\n- seen: what bears on it, briefly.\n{VERDICT_FIELDS}"
)


def asked_of(asking: Asking) -> dict[str, object]:
    return {"question": asking.question.question, "options": dict(enumerate(asking.question.options or ()))}


def fault_of(exhibits: Exhibits, verdict: Verdict) -> str | None:
    """Why it can't stand as a fact, in words for the model."""
    if not verdict.answer.strip():
        return "answer is empty."
    if verdict.confidence == 1:
        return None
    if unseen := [number for number in [*verdict.evidence, *verdict.between] if not exhibits.cited([number])]:
        return f"You were shown no id {unseen[0]}."
    if "{seconds}" in verdict.answer and len(set(verdict.between)) != 2:
        return "between needs two ids."
    if not (verdict.evidence or verdict.between or verdict.value == 0):
        return "evidence is empty."
    return None


def to_result(asking: Asking, exhibits: Exhibits, verdict: Verdict) -> Result:
    choice = verdict.choice if verdict.choice in range(len(asking.question.options or ())) else None
    if fault_of(exhibits, verdict):
        return Result("I can't tell: the model's answer rested on nothing that it was shown.", False, choice=choice)
    citations = tuple(item.citation for item in exhibits.cited([*verdict.evidence, *verdict.between]))
    if verdict.confidence == 1:
        return Result(verdict.answer, known=False, choice=choice, citations=citations)
    text, value = verdict.answer, verdict.value
    if "{seconds}" in text:
        first, last = (exhibits.cited([number])[0].citation for number in set(verdict.between))
        seconds = round(abs(last.start - first.start), 1)
        text, value = text.replace("{seconds} seconds", "{seconds}"), value if isinstance(value, bool) else seconds
        text = text.replace("{seconds}", tell_duration(seconds))
    return Result(text, value=value, choice=choice, confidence=CONFIDENCE[verdict.confidence], citations=citations)
