"""Which of several things came first, by when each is first seen or spoken of."""

from dataclasses import replace

from framelore.memory.views.coverage import covered
from framelore.query.grammar.claims import claim_of
from framelore.query.grammar.focus import Focus
from framelore.query.grammar.terms import is_content
from framelore.query.tools.frame_search import matching_runs, search
from framelore.query.tools.passages import find_passages
from framelore.query.tools.topic_search import best_in_order, rank_sentences
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import sentence, tell_moment

LATER = frozenset(("last", "later", "latest", "after", "second", "finally", "end"))
ORDERING = LATER | {"first", "before", "earlier", "earliest"}


async def locate(context: QueryContext, words: str, spoken: bool) -> Citation | None:
    """Where a thing first comes up: on screen, or in speech where that is what is asked about or all there is."""
    models = context.resources.models
    (parse,) = await models.parse([words])
    claim = claim_of(parse)
    if claim.phrase and not spoken and await covered(context.resources.store, context.window, "sight"):
        runs = await matching_runs(context, claim, await search(context, claim))
        if runs:
            return runs[0].cite(claim.phrase)
    terms = [token for token in parse.tokens if is_content(token)]
    for remark in best_in_order(await rank_sentences(models, await find_passages(context, words), words, terms))[:1]:
        start = remark.passage.part(remark.first_word(terms)).start
        return replace(remark.sentence.cite(), start=start)
    return None


def rivals(context: QueryContext) -> list[str]:
    """The things whose order is asked about. Empty where the question is not of that kind."""
    tokens, text = context.parse.tokens, context.parse.text
    marks = [token for token in tokens if token.text.lower() in ORDERING and token.dep != "amod"]
    if not marks:
        return []
    hinge = next((token for token in marks if token.text.lower() in ("before", "after")), None)
    if context.plan.yes_no and hinge:
        sides = [text[tokens[1].offset : hinge.offset], text[hinge.offset + len(hinge.text) :]]
        return [side.strip(" ?.,") for side in sides] if all(side.strip(" ?.,") for side in sides) else []
    if hinge:
        return []
    if context.question.options:
        return list(context.question.options)
    joint = next((token for token in tokens if token.text.lower() == "or"), None)
    if joint is None:
        return []
    # The first rival runs back from "or" to a comma, or to the word that asks for the order.
    stops = [t for t in tokens[: joint.index] if t.pos == "PUNCT" or t in marks] or [tokens[0]]
    ends = [token.offset for token in marks if token.index > joint.index] or [len(text)]
    sides = [text[stops[-1].offset + len(stops[-1].text) : joint.offset], text[joint.offset + 2 : ends[-1]]]
    return [side.strip(" ?.,") for side in sides if side.strip(" ?.,")]


async def put_in_order(context: QueryContext, focus: Focus, things: list[str]) -> Result:
    places = [await locate(context, thing, focus.spoken) for thing in things]
    found = sorted(((place, index) for index, place in enumerate(places) if place), key=lambda pair: pair[0].start)
    if len(found) < 2 or found[0][0].start == found[-1][0].start:
        missing = [thing for thing, place in zip(things, places, strict=True) if not place]
        text = f"I can't find “{missing[0]}”." if missing else "They come up at the same moment."
        return Result(text, known=False)
    later = any(token.text.lower() in LATER for token in context.parse.tokens if token.dep != "amod")
    if later:
        found.reverse()
    (place, index), (other, other_index) = found[:2]
    when, other_when = (tell_moment(context, one.stream, one.start) for one in (place, other))
    text = f"{things[index]} at {when}, {'after' if later else 'before'} {things[other_index]} at {other_when}"
    value = index == 0 if context.plan.yes_no else None
    return Result(
        sentence(text if value is None else f"{'Yes' if value else 'No'}: {text}"),
        value=value,
        choice=index if context.question.options and value is None else None,
        confidence=0.75 if len(found) == len(things) else 0.5,
        citations=(place, other),
    )
