"""Picks among options by what an answer names, or the words or the pictures bear out, and puts things in order."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from framelore.memory.scenes.monochrome import names_colour
from framelore.query.embedded.extraction import pick_option
from framelore.query.embedded.looking import chance_of_yes, lacks_colour, rank_frames, reply_to
from framelore.query.embedded.pictures import showings
from framelore.query.embedded.topic_search import LIKE_MEANING, best_in_order, rank_sentences
from framelore.query.grammar.open.options import option_named, option_of_value
from framelore.query.tools.phrase_scorer import LIKELY, measure
from framelore.query.tools.retrieval import find_passages
from framelore.query.tools.views import FrameView
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import sentence

CLEAR_LEAD = 4.0
"""So far ahead of the next option's lift, the embedder's pick needs no other."""
CHANCE_LEAD = 0.1
UNSEEN_SORTS = ("truth", "count", "measure", "date", "name", "manner")
MAX_LOOKED_AT = 6
"""Options that are put to the vision model, one by one."""


def by_value(result: Result, options: Sequence[str]) -> int | None:
    """The option that a computed answer names."""
    return option_named(result.text, options) if result.value is None else option_of_value(result.value, options)


async def choose(context: QueryContext, focus: Focus) -> Result:
    """A pick that nothing bears out clearly is a guess: `choice` is set, and the answer is unknown."""
    options = [option.text for option in context.query.options]
    result = await _seen(context, focus, options)
    is_seen = focus.seeable and await context.covered("sight")
    if not (result.known or focus.negative or is_seen):
        result = await _heard(context, focus, options) or result
    if not result.known and not context.query.alternatives:
        return replace(result, text=f"The recording doesn't settle it. My guess is “{options[result.choice or 0]}”.")
    return replace(result, choice=None) if context.query.alternatives else result


async def _heard(context: QueryContext, focus: Focus, options: Sequence[str]) -> Result | None:
    """An option seldom has the speaker's words, so the reasoner picks, and a sentence must be near its pick."""
    passages = await find_passages(context, " ".join([focus.text, *options]))
    if not passages or (index := await pick_option(context, passages[0], options)) is None:
        return None
    terms = (*focus.terms, *context.query.options[index].terms)
    best = (await rank_sentences(context.models, passages[:1], f"{focus.topic} {options[index]}", terms))[0]
    if best.likeness < LIKE_MEANING or best.share == 0:
        return None
    citations = (best.sentence.cite(),)
    return Result(sentence(options[index].rstrip(".")), choice=index, citations=citations, route="speech.truth")


async def _seen(context: QueryContext, focus: Focus, options: Sequence[str]) -> Result:
    """The options compete in the pictures that show what the question is about."""
    unsettled = Result("The recording doesn't settle that.", known=False, choice=0)
    if focus.spoken or not await context.covered("sight"):
        return unsettled
    if not (views := [view for view, _ in await rank_frames(context, focus.phrase or focus.text)]):
        return unsettled
    lifts = (await measure(context.models, options)).lifts(views)
    scores = (lifts.max(axis=0) + lifts.mean(axis=0)) / 2
    best, *rest = np.argsort(scores if focus.negative else -scores).tolist()
    context.report("look", f"Lift of each option: {np.round(scores, 1).tolist()}.")
    is_unseen = focus.negative or focus.sequential or focus.sort in UNSEEN_SORTS or scores[best] < LIKELY
    if is_unseen or (names_colour(" ".join(options)) and await lacks_colour(context, views[0])):
        return replace(unsettled, choice=best)
    is_clear = all(scores[best] - scores[other] >= CLEAR_LEAD for other in rest)
    if not (is_clear or await _is_seconded(context, views[0], focus.text.rstrip(" ?"), options, best)):
        return replace(unsettled, choice=best)
    citation = views[int(lifts[:, best].argmax())].cite(options[best])
    return Result(sentence(options[best].rstrip(".")), choice=best, citations=(citation,), route="pictures.options")


async def _is_seconded(
    context: QueryContext, view: FrameView, question: str, options: Sequence[str], pick: int
) -> bool:
    """The vision model must pick the same from a list, and when it is asked of each."""
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    prompt = f"Question: {question}\nChoices:\n{listed}\nAnswer with the letter."
    if len(options) > MAX_LOOKED_AT or (await reply_to(context, view, prompt))[:1] != ascii_uppercase[pick]:
        return False
    chances = [await chance_of_yes(context, view, f'{question}? Is the answer "{option}"?') for option in options]
    return all(chances[pick] - other >= CHANCE_LEAD for index, other in enumerate(chances) if index != pick)


async def put_in_order(context: QueryContext, focus: Focus) -> Result:
    places = [await _locate(context, rival, focus.spoken) for rival in focus.rivals]
    found = sorted(((place, index) for index, place in enumerate(places) if place), key=lambda pair: pair[0].start)
    if len(found) < len(places) or found[0][0].start == found[-1][0].start:
        return Result("I can't place each of those.", known=False)
    (place, index), (other, other_index) = (found[::-1] if focus.end == "last" else found)[:2]
    when, other_when = (context.tell_start(one) for one in (place, other))
    relation = "after" if focus.end == "last" else "before"
    text = f"{focus.rivals[index].text} at {when}, {relation} {focus.rivals[other_index].text} at {other_when}"
    value = index == 0 if context.query.yes_no else None
    return Result(
        sentence(text if value is None else f"{'Yes' if value else 'No'}: {text}"),
        value=value,
        choice=index if context.question.options and value is None else None,
        citations=(place, other),
        route="speech.passage" if place.kind == other.kind == "speech" else "pictures.when",
    )


async def _locate(context: QueryContext, thing: Focus, spoken: bool) -> Citation | None:
    """Where a thing first comes up: on screen, or in speech where that is what is asked about or all there is."""
    models = context.models
    if thing.phrase and not spoken and await context.covered("sight"):
        return next(iter(await showings(context, thing.phrase)), None)
    ranked = await rank_sentences(models, await find_passages(context, thing.text), thing.text, thing.terms)
    for remark in best_in_order(ranked)[:1]:
        return replace(remark.sentence.cite(), start=remark.passage.part(remark.first_word(thing.terms)).start)
    return None
