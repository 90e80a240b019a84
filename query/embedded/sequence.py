"""Which of several things came first, by when each is first seen or spoken of."""

from dataclasses import replace

from framelore.query.embedded.pictures import showings
from framelore.query.embedded.topic_search import best_in_order, rank_sentences
from framelore.query.tools.passages import find_passages
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Focus
from framelore.query.types.sentences import sentence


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
