"""Multiple choice: the option that an answer names, or else the one that the words or the pictures bear out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from framelore.memory.views.coverage import covered
from framelore.query.embedded.comprehension import pick_option
from framelore.query.embedded.details import likely_views
from framelore.query.embedded.topic_search import LIKE_MEANING, rank_sentences
from framelore.query.grammar.options import option_named, option_of_value
from framelore.query.tools.passages import find_passages
from framelore.query.tools.phrase_scorer import measure
from framelore.query.tools.views import report
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import sentence

BACKED_LIFT = 4.5
CLEAR_LEAD = 2.0
"""How far an option's lift must be ahead of the next, for the pick to be more than a guess."""


def by_value(result: Result, options: Sequence[str]) -> int | None:
    """The option that a computed answer names."""
    return option_named(result.text, options) if result.value is None else option_of_value(result.value, options)


async def choose(context: QueryContext, focus: Focus) -> Result:
    """A pick that nothing bears out clearly is a guess: `choice` is set, and the answer is unknown."""
    options = [option.text for option in context.query.options]
    result = await _seen(context, focus, options)
    if not result.known and not focus.negative:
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
    best = (await rank_sentences(context.resources.models, passages[:1], f"{focus.topic} {options[index]}", terms))[0]
    is_said = best.likeness >= LIKE_MEANING and best.share > 0
    citations = (best.sentence.cite(),) * is_said
    return Result(
        sentence(options[index].rstrip(".")), is_said, choice=index, citations=citations, route="speech.truth"
    )


async def _seen(context: QueryContext, focus: Focus, options: Sequence[str]) -> Result:
    """The options compete in the pictures that show what the question is about."""
    unsettled = Result("The recording doesn't settle that.", known=False, choice=0)
    if focus.spoken or not await covered(context.resources.store, context.window, "sight"):
        return unsettled
    if not (views := await likely_views(context, focus)):
        return unsettled
    lifts = (await measure(context.resources.models, options)).lifts(views)
    scores = (lifts.max(axis=0) + lifts.mean(axis=0)) / 2
    best, *rest = np.argsort(scores if focus.negative else -scores).tolist()
    view = views[int(lifts[:, best].argmax())]
    report(context, "look", f"Lift of each option: {np.round(scores, 1).tolist()}.", [view])
    is_clear = scores[best] >= BACKED_LIFT and all(scores[best] - scores[other] >= CLEAR_LEAD for other in rest)
    if not is_clear or focus.negative or focus.sort in ("truth", "count", "measure", "date") or focus.sequential:
        return replace(unsettled, choice=best)
    text = sentence(options[best].rstrip("."))
    return Result(text, choice=best, citations=(view.cite(options[best]),), route="pictures.options")
