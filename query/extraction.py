"""The extractive reader answers from passages, or abstains."""

from collections.abc import Sequence
from dataclasses import dataclass

from number_parser import parse as to_digits

from framelore.models.skills import Parse
from framelore.query.focus import Focus
from framelore.query.inquiry import Finding, Inquiry
from framelore.query.passages import Passage
from framelore.query.sentences import MAX_WORDS, tell_moment
from framelore.query.spans import fits, share_said
from framelore.query.views import report

SURE_MARGIN = 0.0
"""The span's score less that of "no answer". Above this the reader itself would answer."""
LEAST_MARGIN = -5.0
"""Down to here a span is believed where the words round it bear the question out. Lower invents more."""
CLEAR_MARGIN = 5.0
"""A span this good ends the reading, which saves a passage's time."""
CONTEXT_WORDS = 70
"""Round a span, in which the question's own words are looked for."""
QUOTED_SPAN_WORDS = 10
"""A longer span is only quoted, not given first and quoted again."""


@dataclass(frozen=True)
class Extract:
    passage: Passage
    indexes: range
    span: str
    margin: float
    share: float
    """Of the question's terms, how many were said near the span."""

    @property
    def believed(self) -> bool:
        return self.margin >= (SURE_MARGIN if self.share < 0.5 else LEAST_MARGIN)


async def extract(inquiry: Inquiry, focus: Focus, passages: Sequence[Passage]) -> Extract | None:
    """The best span that is of the sort asked for, and that the reader stands by."""
    models, best = inquiry.resources.models, None
    for passage in passages:
        (span,) = await models.read(inquiry.plan.text, [passage.text])
        if not span.text.strip():
            continue
        indexes = passage.locate(span.start, span.end)
        sentence, context = passage.around(indexes), passage.around(indexes, CONTEXT_WORDS, more=2)
        parse, wider = await models.parse([sentence.text, context.text])
        found = Extract(passage, indexes, span.text, span.margin, _share(focus, wider))
        start = max(0, sentence.text.find(span.text))
        fitting = fits(focus, parse, start, start + len(span.text))
        verdict = f"margin {span.margin:.1f}, {found.share:.0%} of the terms, {'' if fitting else 'not '}a {focus.sort}"
        report(inquiry, "listen", f"The reader found “{span.text}”: {verdict}.")
        if fitting and found.believed:
            best = max(best or found, found, key=lambda one: one.margin)
        if best and best.margin >= CLEAR_MARGIN:
            break
    return best


def _share(focus: Focus, context: Parse) -> float:
    # The noun asked for is seldom said: nobody calls a scientist a scientist when naming her.
    return share_said([term for term in focus.terms if term.lemma.lower() != focus.noun], context.tokens)


def tell_extract(inquiry: Inquiry, focus: Focus, found: Extract) -> Finding:
    passage, span = found.passage, found.span.strip(" ,.;:")
    when = f"at {tell_moment(inquiry, passage.stream, passage.words[found.indexes.start].start)}"
    lead = f"{span[:1].upper()}{span[1:]}. " if len(span.split()) <= QUOTED_SPAN_WORDS else ""
    room = MAX_WORDS - len(f"{lead} Said {when}".split())
    quoted = passage.around(found.indexes, room, more=int(focus.sort == "reason"))
    return Finding(
        f"{lead}Said {when}: {quoted.quote(room)}",
        value=_number(span) if focus.sort == "count" else None,
        confidence=0.9 if found.margin >= SURE_MARGIN else 0.6,
        citations=(quoted.cite(),),
    )


def _number(span: str) -> int | None:
    numbers = [word for word in to_digits(span.replace(",", "")).split() if word.isdecimal()]
    return int(numbers[0]) if len(numbers) == 1 else None
