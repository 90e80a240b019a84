"""The reader answers from passages or abstains, and the reasoner gives a second opinion.

The reasoner only repeats the speaker's words or picks an option, so a prompt injection in a recording can put nothing
of its own into an answer.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from number_parser import parse as to_digits
from rapidfuzz import fuzz

from framelore.memory.types.text import stem, words_of
from framelore.models.skills import Parse
from framelore.query.grammar.open.answer_spans import fits, share_said
from framelore.query.tools.passages import Passage, tell_said
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import MAX_WORDS

SURE_MARGIN = 0.0
"""The span's score less that of "no answer". Above this the reader itself would answer."""
LEAST_MARGIN = -5.0
"""Down to here a span is believed where the words round it bear the question out. Lower invents more."""
CLEAR_MARGIN = 4.0
"""A span this good ends the reading, which saves a passage's time."""
CONTEXT_WORDS = 70
"""Round a span, in which the question's own words are looked for."""
SAME_KIND = 0.35
"""Cosine of the noun asked for with a span that the reader doubts. Lower takes any noun for an answer."""
REREAD_PASSAGES = 2
SURE_OF_NO_ANSWER = 0.9
"""The reasoner's chance of "unanswerable" that overrules a span which the reader doubted."""
LEAST_WORD_CHANCE = 0.45
"""Of each word of the reasoner's reply, on average. Lower invents more."""
SURE_WORD_CHANCE = 0.7
"""The same, where under half of the question's words were said near it."""
ADJOINING_WORDS = 5
QUOTED_SPAN_WORDS = 10
"""A longer span is only quoted, not given first and quoted again."""
# These are the wordings that Flan-T5 was trained on.
SPAN_PROMPT = 'Read this and answer the question. If the question is unanswerable, say "unanswerable".\n\n{}\n\n{}'
TRUTH_PROMPT = "{}\n\n{}\nOPTIONS:\n- yes\n- no\n- it is impossible to say"
OPTION_PROMPT = "Read the article and answer the question.\n\n{}\n\nQuestion: {}\nOptions:\n{}\nAnswer:"
NO_ANSWER = "unanswerable"
SPAN_TOKENS = 32
AS_SPOKEN = {"he": "i", "she": "i", "his": "my", "her": "my", "him": "me", "himself": "myself", "herself": "myself"}
JOINING_WORDS = ("a", "an", "the", "and", "to", "of", "in", "on", "it", "is", "was", "i", "my", "me", "they", "because")
"""A reply may add these to the passage's words."""
SURE_OF_TRUTH = 0.6
SURE_OF_OPTION = 0.6


@dataclass(frozen=True)
class Pointer:
    text: str
    """Empty where the passage holds no answer."""
    indexes: range
    """The words of the passage that it rests on."""
    chance: float
    """Of each of its words, on average."""


@dataclass(frozen=True)
class Extract:
    passage: Passage
    indexes: range
    span: str
    margin: float
    share: float
    """Of the question's terms, how many were said near the span."""
    adjoining: bool
    """They were all said just before it. The reader doubts clipped speech, such as "and on the top shelf the jam"."""

    fitting: bool = True
    """It is of the sort that was asked for."""

    @property
    def believed(self) -> bool:
        return self.fitting and (self.adjoining or self.margin >= (SURE_MARGIN if self.share < 0.5 else LEAST_MARGIN))


async def extract(context: QueryContext, focus: Focus, passages: Sequence[Passage]) -> Extract | None:
    """The best span that is of the sort asked for, and that one of the two readers stands by."""
    if not (focus.terms or focus.spoken):
        # Nothing would tie a span to the question.
        return None
    found: list[Extract] = []
    tries = [(passage, focus.as_speaker) for passage in passages]
    # "He" may also be somebody who is spoken of.
    tries += [(passage, context.query.text) for passage, question in tries[:1] if question != context.query.text]
    for passage, question in tries:
        if one := await _read(context, focus, passage, question):
            if one.believed and one.margin >= CLEAR_MARGIN and one.share >= 0.5:
                return one
            found.append(one)
    found.sort(key=lambda one: (one.believed, one.margin), reverse=True)
    best = next((one for one in found if one.believed), None)
    for passage in [best.passage] if best else passages[:REREAD_PASSAGES]:
        pointer = await point_at_answer(context, passage)
        if best and best.share == 0 and not (pointer.text and pointer.chance >= SURE_WORD_CHANCE):
            # None of the question's words were said near it, so it takes both readers.
            return None
        if best and not pointer.text and best.margin < SURE_MARGIN and pointer.chance >= SURE_OF_NO_ANSWER:
            return None
        if pointer.text and (second := await _second_reading(context, focus, passage, pointer, found)):
            return second
    return best


async def _second_reading(
    context: QueryContext, focus: Focus, passage: Passage, pointer: Pointer, found: Sequence[Extract]
) -> Extract | None:
    """The reader's span where the reasoner points at it too, and else the reasoner's own where it is borne out."""
    for one in found:
        is_seconded = one.passage == passage and not set(one.indexes).isdisjoint(pointer.indexes)
        # Both readers gladly give the figure of something else, so one that does not fit is never taken.
        is_fair = one.fitting or (one.share == 1 and not re.search(r"\d", to_digits(one.span)))
        if is_seconded and is_fair and (one.margin >= SURE_MARGIN or (one.believed and one.span in pointer.text)):
            return one
    if any(one.believed and one.margin >= SURE_MARGIN for one in found):
        return None
    sentence, surroundings = passage.around(pointer.indexes), passage.around(pointer.indexes, CONTEXT_WORDS, more=2)
    start = sentence.text.lower().find(pointer.text.lower())
    own, wider = await context.models.parse([sentence.text if start >= 0 else pointer.text, surroundings.text])
    share, start = _share(focus, wider), max(0, start)
    is_borne_out = pointer.chance >= (LEAST_WORD_CHANCE if share >= 0.5 else SURE_WORD_CHANCE)
    if is_borne_out and (focus.sort != "date" or share == 1) and fits(focus, own, start, start + len(pointer.text)):
        return Extract(passage, pointer.indexes, pointer.text, LEAST_MARGIN, share, adjoining=False)
    return None


async def _read(context: QueryContext, focus: Focus, passage: Passage, question: str) -> Extract | None:
    models = context.models
    (span,) = await models.read(question, [passage.text])
    if not span.text.strip():
        return None
    indexes = passage.locate(span.start, span.end)
    sentence, surroundings = passage.around(indexes), passage.around(indexes, CONTEXT_WORDS, more=2)
    before = passage.part(range(indexes.start - ADJOINING_WORDS, indexes.start + 1))
    parse, wider, lead = await models.parse([sentence.text, surroundings.text, before.text])
    adjoining = focus.sort == "thing" and not focus.noun and len(focus.terms) > 1 and _share(focus, lead) == 1
    found = Extract(passage, indexes, span.text, span.margin, _share(focus, wider), adjoining)
    start = max(0, sentence.text.find(span.text))
    fitting = fits(focus, parse, start, start + len(span.text))
    # Any day that is said fits "when", so all that is asked about must be said with it.
    fitting = fitting and (focus.sort != "date" or found.share == 1)
    if fitting and focus.sort == "thing" and focus.noun and span.margin < SURE_MARGIN:
        fitting = await _is_a(context, focus.noun, span.text, parse)
    verdict = f"margin {span.margin:.1f}, {found.share:.0%} of the terms, {'' if fitting else 'not '}a {focus.sort}"
    context.report("listen", f"The reader found “{span.text}”: {verdict}.")
    return replace(found, fitting=fitting)


async def _is_a(context: QueryContext, noun: str, span: str, sentence: Parse) -> bool:
    """Vectors can tell a falcon from a cabbage as "which animal", but know too few names to judge one."""
    if any(token.pos == "PROPN" and token.text in span for token in sentence.tokens):
        return True
    kind, named = await context.models.embed_sentences([noun, span])
    return noun in ("word", "phrase", "thing") or float(kind @ named) >= SAME_KIND


def _share(focus: Focus, surroundings: Parse) -> float:
    # The noun asked for is seldom said: nobody calls a scientist a scientist when naming her.
    return share_said([term for term in focus.terms if term.lemma.lower() != focus.noun], surroundings.tokens)


def tell_extract(context: QueryContext, focus: Focus, found: Extract) -> Result:
    passage, span = found.passage, found.span.strip(" ,.;:")
    when = tell_said(context, passage.part(found.indexes))
    lead = f"{span[:1].upper()}{span[1:]}. " if len(span.split()) <= QUOTED_SPAN_WORDS else ""
    room = MAX_WORDS - len(f"{lead} Said {when}".split())
    quoted = passage.around(found.indexes, room, more=int(focus.sort == "reason"))
    return Result(
        f"{lead}Said {when}: {quoted.quote(room)}",
        value=_number(span) if focus.sort == "count" else None,
        route="speech.fact" if lead else "speech.passage",
        citations=(quoted.cite(),),
    )


def _number(span: str) -> int | None:
    numbers = [word for word in to_digits(span.replace(",", "")).split() if word.isdecimal()]
    return int(numbers[0]) if len(numbers) == 1 else None


async def point_at_answer(context: QueryContext, passage: Passage) -> Pointer:
    reply = await context.models.reason(SPAN_PROMPT.format(passage.text, _asked(context)), SPAN_TOKENS)
    context.report("listen", f"The reasoner replied “{reply.text}”, with a chance of {reply.chance:.2f}.")
    if reply.text.lower() == NO_ANSWER:
        return Pointer("", range(0), reply.chance)
    words = [AS_SPOKEN.get(word, word) for word in words_of(reply.text.lower())]
    found = fuzz.partial_ratio_alignment(" ".join(words), passage.text.lower())
    if not (words and found and {*map(stem, words)} <= {*map(stem, (*words_of(passage.text), *JOINING_WORDS))}):
        return Pointer("", range(0), 0)
    return Pointer(reply.text, passage.locate(found.dest_start, found.dest_end), reply.chance ** (1 / len(words)))


async def judge_truth(
    context: QueryContext, passage: Passage, question: str = "", sure: float = SURE_OF_TRUTH
) -> bool | None:
    """None where the passage does not settle the question."""
    reply = await context.models.reason(TRUTH_PROMPT.format(passage.text, question or _asked(context)), SPAN_TOKENS)
    context.report("listen", f"The reasoner replied “{reply.text}”, with a chance of {reply.chance:.2f}.")
    return {"yes": True, "no": False}.get(reply.text.lower()) if reply.chance >= sure else None


async def pick_option(context: QueryContext, passage: Passage, options: Sequence[str]) -> int | None:
    letters = ascii_uppercase[: len(options)]
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(letters, options, strict=False))
    reply = await context.models.reason(OPTION_PROMPT.format(passage.text, _asked(context), listed), 3)
    context.report("listen", f"The reasoner picked “{reply.text}”, with a chance of {reply.chance:.2f}.")
    letter = reply.text.strip("(). ")
    return letters.index(letter) if letter in list(letters) and reply.chance >= SURE_OF_OPTION else None


def _asked(context: QueryContext) -> str:
    return context.query.text.rstrip(" ?.!") + "?"
