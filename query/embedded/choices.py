"""Multiple choice: the option that an answer names, or else the one that the footage bears out best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from number_parser import parse as to_digits

from framelore.memory.types.text import stem, words_of
from framelore.memory.views.coverage import covered
from framelore.models.skills import Parse
from framelore.query.embedded.comprehension import pick_option
from framelore.query.embedded.details import views_with_premise
from framelore.query.grammar.claims import claim_of
from framelore.query.grammar.focus import Focus, find_focus
from framelore.query.grammar.length import off_loop
from framelore.query.grammar.terms import is_content
from framelore.query.tools.frame_search import stored_views
from framelore.query.tools.losses import why_lost
from framelore.query.tools.passages import find_passages
from framelore.query.tools.phrase_scorer import PLAIN, measure
from framelore.query.tools.topic_search import LIKE_MEANING, rank_sentences
from framelore.query.tools.views import report
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import sentence

CLEAR_LEAD = 0.2
"""How far ahead of the next an option's backing must be, for the pick to be more than a guess."""
BACKED = 0.6
"""The backing at which the footage holds an option. 1 is a plain sight of it, or all of its words in one sentence."""
SAME_ANSWER = 0.6
"""Cosine of sentence vectors at which an option is an answer in other words."""
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
NONE_WORDS = frozenset(("none", "nobody", "never", "no", "zero"))
OTHER_NUMBERS = {"once": 1, "twice": 2}
SECONDS = {"minute": 60, "hour": 3600}


@dataclass(frozen=True)
class Backing:
    strength: float = 0
    citation: Citation | None = None


async def choose(context: QueryContext, result: Result) -> Result:
    options = context.question.options or []
    if result.choice is not None or not options:
        return result
    parses = await context.resources.models.parse(options)
    negated = _asks_for_the_odd_one(context)
    if result.known and not negated:
        named = await off_loop(_by_value, result.value, options)
        named = await _by_words(context, result, parses) if named is None else named
        if named is not None:
            return replace(result, choice=named)
    focus = find_focus(context.parse, context.plan.yes_no)
    backings = await _back(context, focus, parses)
    if not negated and (heard := await _by_reading(context, focus, backings)):
        return heard
    ranked = sorted(range(len(options)), key=lambda index: backings[index].strength, reverse=not negated)
    report(context, "recall", f"Backing of each option: {[round(backing.strength, 2) for backing in backings]}.")
    best, rest = backings[ranked[0]], [backings[index] for index in ranked[1:]]
    clear = not rest or abs(best.strength - rest[0].strength) >= CLEAR_LEAD
    citations = tuple(backing.citation for backing in (rest if negated else [best]) if backing.citation)
    if negated and (lost := await why_lost(context, focus.spoken)):
        return replace(lost, choice=ranked[0])
    if clear and citations and (best.strength < BACKED) == negated and focus.sort not in ("truth", "count"):
        text = sentence(options[ranked[0]].rstrip("."))
        return Result(text, choice=ranked[0], confidence=0.55, citations=citations, absent=negated)
    guess = f"The recording doesn't settle it. My guess is “{options[ranked[0]]}”."
    return Result(guess, known=False, choice=ranked[0], expired=result.expired)


async def _by_reading(context: QueryContext, focus: Focus, backings: Sequence[Backing]) -> Result | None:
    """An option seldom has the speaker's words. The reasoner picks one, unless the pictures are the better witness."""
    options, best = context.question.options or [], max(backings, key=lambda backing: backing.strength)
    is_seen = context.plan.sense == "sight" or (
        best.citation and best.citation.kind == "frame" and best.strength >= BACKED
    )
    passages = [] if is_seen else await find_passages(context, " ".join([context.plan.text, *options]))
    if not passages or (index := await pick_option(context, passages[0], options)) is None:
        return None
    remark = (await rank_sentences(context.resources.models, passages[:1], f"{focus.topic} {options[index]}", ()))[0]
    if remark.likeness < LIKE_MEANING:
        return None
    text = sentence(options[index].rstrip("."))
    return Result(text, choice=index, confidence=0.6, citations=(remark.sentence.cite(),))


def _asks_for_the_odd_one(context: QueryContext) -> bool:
    words = [token.text.lower() for token in context.parse.tokens]
    denies = any(word in ("not", "n't", "never", "except", "false", "missing", "absent") for word in words)
    return denies and not context.plan.yes_no and "why" not in words


def _by_value(value: bool | float | None, options: Sequence[str]) -> int | None:
    if value is None:
        return None
    words = [words_of(to_digits(option.lower())) or [""] for option in options]
    if isinstance(value, bool):
        return next((index for index, own in enumerate(words) if TRUTHS.get(own[0]) is value), None)
    numbers = {index: number for index, own in enumerate(words) if (number := _number(own)) is not None}
    return min(numbers, key=lambda index: abs(numbers[index] - value), default=None)


def _number(words: Sequence[str]) -> float | None:
    """A range counts as its middle, and a duration in seconds."""
    numbers = [OTHER_NUMBERS.get(word) or float(word) for word in words if word.isdecimal() or word in OTHER_NUMBERS]
    if not numbers:
        return 0 if NONE_WORDS.intersection(words) else None
    unit = next((seconds for name, seconds in SECONDS.items() if name in words or f"{name}s" in words), 1)
    beyond = 0.9 * (("more" in words or "over" in words) - ("less" in words or "fewer" in words))
    return unit * sum(numbers) / len(numbers) + beyond


async def _by_words(context: QueryContext, result: Result, parses: Sequence[Parse]) -> int | None:
    head = result.text.split(". Said ")[0].split(", as seen at ")[0]
    # The answer itself is tried before the quotation that follows it, which may name other options too.
    if (named := await off_loop(_named_in, (head, result.text), context, parses)) is not None:
        return named
    vectors = await context.resources.models.embed_sentences([head, *(parse.text for parse in parses)])
    cosines = vectors[1:] @ vectors[0]
    return int(cosines.argmax()) if cosines.max() >= SAME_ANSWER else None


def _named_in(texts: Sequence[str], context: QueryContext, parses: Sequence[Parse]) -> int | None:
    own = _telling_words(context, parses)
    for text in texts:
        said = _stems(text)
        shares = [len(words.intersection(said)) / len(words) if words else 0 for words in own]
        best = [index for index, share in enumerate(shares) if share == max(shares) >= 0.5]
        if len(best) > 1:
            # "Left to right" and "right to left" differ only in their order.
            best = [index for index in best if _comes_in_order(_stems(parses[index].text), said)]
        if len(best) == 1:
            return best[0]
    return None


def _stems(text: str) -> list[str]:
    return [stem(word) for word in words_of(to_digits(text))]


def _comes_in_order(words: Sequence[str], said: Sequence[str]) -> bool:
    rest = iter(said)
    return all(word in rest for word in words)


def _telling_words(context: QueryContext, parses: Sequence[Parse]) -> list[set[str]]:
    """Of each option, the words that neither the question nor all of the others have."""
    texts = (" ".join(t.text for t in p.tokens if is_content(t) or t.pos in ("ADJ", "NOUN")) or p.text for p in parses)
    stems = [set(_stems(text)) for text in texts]
    common = set.intersection(*stems) | {stem(word) for word in words_of(context.plan.text)}
    return [own - common or own for own in stems]


async def _back(context: QueryContext, focus: Focus, parses: Sequence[Parse]) -> list[Backing]:
    said = [await _said(context, focus, parse) for parse in parses]
    # Options name things to look for, so even a question of who or why may be settled by sight.
    if focus.spoken or focus.future or not await covered(context.resources.store, context.window, "sight"):
        return said
    seen = await _seen(context, focus, parses)
    # A picture that looks like "nobody" says nothing of the other moments.
    seen = [Backing() if _is_none(parse) else one for parse, one in zip(parses, seen, strict=True)]
    return [max(pair, key=lambda backing: backing.strength) for pair in zip(said, seen, strict=True)]


def _is_none(option: Parse) -> bool:
    return option.text.lower().strip(" .") in ("nobody", "no one", "nothing", "none", "never")


async def _said(context: QueryContext, focus: Focus, option: Parse) -> Backing:
    terms = [token for token in option.tokens if is_content(token)]
    passages = await find_passages(context, f"{focus.topic} {option.text}")
    remarks = await rank_sentences(context.resources.models, passages, f"{focus.topic} {option.text}".strip(), terms)
    return Backing(0.6 * remarks[0].strength, remarks[0].sentence.cite()) if remarks else Backing()


async def _seen(context: QueryContext, focus: Focus, parses: Sequence[Parse]) -> list[Backing]:
    """Where the question is about one thing, the options compete in the picture of it. Else each is sought anywhere."""
    phrases = await off_loop(lambda: [claim_of(parse).phrase or parse.text for parse in parses])
    views = []
    if focus.things:
        views = (await views_with_premise(context, focus, await stored_views(context, focus.claim.phrase)))[:1]
    if views:
        phrases = [f"{focus.things[0]}, {phrase}" for phrase in phrases]
    else:
        views = list(dict.fromkeys([view for phrase in phrases for view in await stored_views(context, phrase)]))
    if not views:
        return [Backing() for _ in parses]
    lifts = (await measure(context.resources.models, phrases)).lifts(views)
    best = np.argmax(lifts, axis=0)
    return [Backing(float(lifts[row, n]) / PLAIN, views[row].cite(phrases[n])) for n, row in enumerate(best)]
