"""Answers with no model server: a fact by a route that has earned it, or else "unknown" with the closest moments."""

from contextlib import suppress
from dataclasses import replace

from framelore.models.client import ModelError
from framelore.query.admission import LISTENING, LOOKING, MEASURING, Ticket
from framelore.query.computed.absence import CannotTell
from framelore.query.computed.backlog import qualify_by_backlog
from framelore.query.computed.compute import apply_anchor, compute
from framelore.query.computed.doubts import qualify_by_doubts
from framelore.query.computed.selection import find_visits
from framelore.query.embedded.choices import by_value, choose, put_in_order
from framelore.query.embedded.pictures import answer_from_frames
from framelore.query.embedded.routes import may_assert, measured, rate_of
from framelore.query.embedded.speech import answer_from_words
from framelore.query.embedded.summaries import summarise
from framelore.query.grammar.open.focus import with_focus
from framelore.query.tools.catalogue import TOOLS
from framelore.query.tools.retrieval import rank_talk
from framelore.query.tools.visits import cite
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Subject
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, MAX_WORDS, shorten, with_note

CLOSEST = 3
SOURCES = {"computed": "the tracks", "speech": "the words", "pictures": "the pictures"}


async def answer(context: QueryContext, ticket: Ticket, every_route: bool = False) -> Result:
    """With `every_route`, all routes assert, so that they can be measured."""
    query, question, window = context.query, context.question, context.window
    if window.since == window.until and (query.since or query.until) and query.about != "coverage":
        return Result("Nothing was recorded at that time.", known=False, method="compute")
    result = await measure(context, ticket) if query.operation != "open" else None
    if result and question.options and result.known and result.choice is None:
        result = replace(result, choice=by_value(result, question.options))
    is_settled = result and result.final and not (question.options and result.choice is None)
    if not is_settled and (question.method != "compute" or result is None):
        context.best_so_far, asked = result, context.query
        context.query = await with_focus(query, question.options or (), context.resources)
        await ticket.acquire(LISTENING if context.query.sense == "hearing" else LOOKING)
        found = replace(await _answer_open(context), method="recall")
        if result and not (found.known and (every_route or may_assert(found.route, measured()))):
            context.query, found = asked, replace(result, choice=found.choice, known=False, value=None)
        result = found
    assert result
    result = await qualified(context, result, every_route)
    if not (result.known or result.final or result.citations) and (closest := await _closest(context)):
        text = (
            f"{shorten(result.text, MAX_WORDS - 20)}{_tell_closest(context, closest)} A served model could tell more."
        )
        result = replace(result, text=text, citations=closest)
    return result


async def measure(context: QueryContext, ticket: Ticket) -> Result:
    """For a query that the grammar read whole."""
    query = context.query
    is_look = query.operation == "summarise" or any(subject.traits for subject in query.subjects)
    await ticket.acquire(LOOKING if is_look else MEASURING)
    if query.operation == "summarise":
        try:
            await apply_anchor(context)
        except CannotTell as refusal:
            return replace(refusal.result, final=True, method="compute")
        return replace(await summarise(context), route="computed.summary", final=True, method="recall")
    result = replace(await compute(context), method="now" if query.now and not query.state else "compute")
    context.report(result.method, result.text)
    return result


async def qualified(context: QueryContext, result: Result, every_route: bool = False) -> Result:
    """What holds whichever route answered, and also of the best answer so far at a deadline."""
    is_absence = result.value is not None and not result.value
    has_right = every_route or may_assert(result.route, measured())
    if result.known and not (has_right and (result.citations or is_absence)):
        # Its words would be taken for a fact.
        closest = tuple(one if one.kind != "frame" else replace(one, text="") for one in result.citations[:CLOSEST])
        when = _tell_closest(context, closest)
        text = f"I can't tell that reliably from {SOURCES[result.route.partition('.')[0]]}.{when} A served model could."
        result = Result(text, False, choice=result.choice, citations=closest, route=result.route, method=result.method)
    result = await qualify_by_doubts(context, result)
    notes = [f"Any person counts for “{one.role}”." for one in context.query.subjects if one.role and result.value]
    if note := " ".join([*context.notes, *notes]) * (result.known and context.query.operation != "open"):
        result = replace(result, text=with_note(result.text, note))
    result = await qualify_by_backlog(context, result)
    text = shorten(result.text, MAX_SUMMARY_WORDS if context.query.is_summary else MAX_WORDS)
    return replace(result, text=text, confidence=rate_of(result.route, measured()) if result.known else 0)


async def _answer_open(context: QueryContext) -> Result:
    query, focus = context.query, context.query.focus
    assert focus
    if context.question.method == "compute":
        unread = f"“{' '.join(query.unread[:5])}”" if query.unread else "that"
        return Result(f"Sightings and word times can't settle {unread}.", known=False, final=True)
    if query.hint:
        return Result(query.hint, known=False, final=True)
    if focus.rivals[1:] and (ordered := await put_in_order(context, focus)).known:
        return ordered
    if query.options:
        return await choose(context, focus)
    # Words go first: the reader is quicker than a look, and invents less.
    ranking = await rank_talk(context, focus.sought)
    if query.is_summary and not (ranking.topic.words or ranking.topic.setting or ranking.speaker):
        return replace(await summarise(context), route="computed.summary", final=True)
    said = await answer_from_words(context, focus, ranking)
    is_seen = await context.covered("sight")
    if (said.known and not (query.now and focus.seeable and is_seen)) or focus.spoken or not is_seen:
        return said
    try:
        seen = await answer_from_frames(context, focus)
    except CannotTell as refusal:
        seen = refusal.result
    return seen if seen.known or not said.citations else said


def _tell_closest(context: QueryContext, closest: tuple[Citation, ...]) -> str:
    return f" I would look {context.tell_starts(sorted(closest, key=lambda one: one.start))}." if closest else ""


async def _closest(context: QueryContext) -> tuple[Citation, ...]:
    """The visits of whom the question names, or else what a search finds."""
    query = context.query
    with suppress(CannotTell, ModelError):
        for subject in query.subjects if query.sense != "hearing" else ():
            plain = Subject(**subject.model_dump(include={"noun", "labels", "individuals", "zone"}))
            if subject.labels and (visits := await find_visits(context, plain)):
                return await cite(context, visits[-CLOSEST:])
        kinds = ["speech"] if query.sense == "hearing" else ["speech", "screen_text", "activity", "frame"]
        found = await TOOLS["search"].call(context, {"query": query.text, "kinds": kinds, "limit": CLOSEST})
        return tuple(item.citation for item in found.items)
    return ()
