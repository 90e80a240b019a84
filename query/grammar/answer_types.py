"""Answer-type classification: by a question's form where that leaves no doubt, and else by the nearest example."""

import re
from typing import Any, NamedTuple, cast

from framelore.query.grammar.forms import QUESTION_WORDS, is_seeking
from framelore.query.grammar.nouns import SubjectNoun
from framelore.query.grammar.parsed_question import ParsedQuestion
from framelore.query.grammar.subjects import anything_moving
from framelore.query.types.plan import Plan, Want

ORDER_WORDS = frozenset(("first", "last", "earlier", "later", "sooner", "order"))
NEAR_EXAMPLE = 0.6
"""The cosine from which an example's intent is taken. Lower takes in more wordings, and more open questions."""
SAME_AS_EXAMPLE = 0.72
"""From this cosine, words that the plan does not hold are taken for another wording of the example's."""
OPEN_INTENTS = ("presence", "count", "time", "duration", "list", "summary", "coverage", "quotation", "cause", "order",
                "attribute", "open")  # fmt: skip


class Wording(NamedTuple):
    """A question as it is compared with the examples of some intents."""

    text: str
    among: tuple[str, ...]


def want_by_form(reading: ParsedQuestion, plan: Plan) -> bool:
    """Settle what is wanted where the question's form leaves no doubt."""
    if plan.want != "open":
        return True
    wants = [] if plan.yes_no else reading.take_all("want")
    attributes = [
        cue
        for cue in reading.find("attribute")
        if not plan.yes_no and (cue.value not in ("identity", "place") or cue.start <= 1)
    ]
    attribute = min(attributes, key=lambda cue: cue.value == "identity", default=None)
    compared = len(plan.subjects) > 1 or len(plan.streams) > 1
    ranked = plan.extreme in ("most", "fewest", "longest", "shortest")
    sequence = ORDER_WORDS.intersection(reading.words)
    if plan.group_by and (wants or plan.subject or plan.mentions or ranked):
        plan.want = "duration" if "duration" in wants else "grouping"
    elif compared and ranked:
        plan.want = "comparison"
    elif wants:
        plan.want = cast(Want, wants[0])
    elif is_seeking(reading):
        plan.want = "time"
    elif (sequence and not plan.yes_no and "or" in reading.words) or "order" in sequence:
        plan.want = "order"
        reading.take_range(index for index, word in enumerate(reading.words) if word in sequence)
    elif attribute and (attribute.value != "identity" or reading.word(attribute.start) == "who"):
        plan.want, plan.attribute = "attribute", cast(Any, reading.take(attribute))
    elif plan.yes_no:
        plan.want = "presence"
    elif plan.subject and _implies_count(reading, plan):
        plan.want = "count"
    else:
        return False
    return True


def _implies_count(reading: ParsedQuestion, plan: Plan) -> bool:
    """ "Visits so far?" and "most people at once?" leave out their "how many"."""
    return bool(reading.at(0, "unit", "sightings")) or (plan.extreme in ("most", "fewest") and plan.unit == "at_once")


def intent_wording(reading: ParsedQuestion, plan: Plan, mentions: list[SubjectNoun]) -> Wording | None:
    settled = plan.want != "open"
    if settled and plan.want not in ("presence", "time", "duration", "count", "grouping", "comparison"):
        return None
    words = list(reading.words)
    for mention in mentions:
        if mention.start < mention.end and words[mention.start] != "who":
            stand_in = "someone" if mention.subject.labels == ["person"] else "something"
            words[mention.start : mention.end] = [stand_in] + [""] * (mention.end - mention.start - 1)
    text = re.sub(r" (?=n't|'|\?)", "", " ".join(filter(None, words))).rstrip("?.! ")
    among = ("coverage", "open", "presence", "summary" if plan.yes_no else plan.want) if settled else OPEN_INTENTS
    return Wording(text, among)


def want_by_meaning(reading: ParsedQuestion, plan: Plan, text: str, intent: str, cosine: float) -> None:
    """`intent` is that of the example nearest to `text`."""
    settled = plan.want != "open"
    listed = reading.take_all("coverage")
    is_coverage = (intent == "coverage" and cosine >= SAME_AS_EXAMPLE) or (listed and not reading.unread)
    if is_coverage and not plan.subject and (settled or reading.word(0) not in QUESTION_WORDS or listed):
        plan.about, plan.want = "coverage", plan.want if settled else "presence"
        plan.negated ^= bool(
            {"gap", "gaps", "outage", "outages", "downtime", "offline", "down", "drop", "missing", "off"}.intersection(
                reading.words
            )
        )
        plan.event = "leave" if {"end", "stop", "finish"}.intersection(reading.words) else "present"
        reading.take_range(range(len(reading.tokens)))
    elif intent == "summary" and cosine >= (SAME_AS_EXAMPLE if reading.unread else NEAR_EXAMPLE) and not plan.subject:
        plan.want, plan.yes_no = "summary", False
    elif not settled and intent not in ("summary", "coverage") and cosine >= NEAR_EXAMPLE:
        plan.want = cast(Want, intent)
        plan.yes_no = intent == "presence" and reading.word(0) not in QUESTION_WORDS
        if (
            intent == "list"
            and not plan.subject
            and cosine >= SAME_AS_EXAMPLE
            and "object" not in text
            and "thing" not in text
        ):
            plan.subject = anything_moving(reading)
            reading.take_range(range(len(reading.tokens)))
    if plan.subject and not reading.unread:
        _want_of_plain_subject(reading, plan)
    elif (
        not plan.subject
        and not plan.about
        and not reading.unread
        and plan.want in ("presence", "count", "time", "grouping", "comparison")
        and plan.sense is None
        and (plan.extreme or {"anything", "something", "traffic"}.intersection(reading.words))
    ):
        # "Did anything come by" and "the busiest hour" are about whatever moves.
        plan.subject = anything_moving(reading)


def _want_of_plain_subject(reading: ParsedQuestion, plan: Plan) -> None:
    """Every word is understood, so the plan must be one that tracks settle."""
    if reading.word(0) == "what" and reading.tokens[1].lemma == "do":
        plan.want = "open"
    elif reading.word(0) in ("which", "what") and plan.want != "duration":
        plan.want, plan.yes_no = "list", False
    elif plan.want not in ("presence", "count", "time", "duration", "list"):
        plan.want, plan.yes_no = "presence", True
