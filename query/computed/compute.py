"""Gives a query to the route that computes it. No model is asked to guess."""

from dataclasses import replace

from framelore.query.computed.absence import CannotTell
from framelore.query.computed.attributes import attribute
from framelore.query.computed.changes import changes
from framelore.query.computed.counts import count
from framelore.query.computed.descriptions import the
from framelore.query.computed.now import in_view, lately
from framelore.query.computed.presence import presence
from framelore.query.computed.said import mentions, speech
from framelore.query.computed.selection import fail_premise, is_hard_to_miss, select
from framelore.query.computed.states import taught_state
from framelore.query.computed.tables import comparison, grouping, listing
from framelore.query.computed.timing import duration, moment, order
from framelore.query.computed.uptime import uptime
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.query import Query

OF_TRACKS = {"exists": presence, "count": count, "when": moment, "duration": duration, "describe": attribute}
OF_OTHERS = {"change": changes, "words": mentions, "speech": speech, "state": taught_state, "coverage": uptime}
MARGIN_SECONDS = 0.01
"""Keeps the anchor's own sighting out of the time before or after it."""


async def compute(context: QueryContext) -> Result:
    query = context.query
    try:
        await apply_anchor(context)
        if query.about in OF_OTHERS:
            is_lately = query.now and query.about in ("words", "speech", "coverage")
            result = await OF_OTHERS[query.about](await lately(context) if is_lately else context)
        elif query.now:
            result = await in_view(context)
        elif query.operation == "list":
            result = await (grouping if query.group_by else listing)(context)
        elif query.operation == "compare":
            result = await (order if query.order else comparison)(context)
        else:
            result = await OF_TRACKS[query.operation](context)
    except CannotTell as refusal:
        return refusal.result
    return replace(result, route=result.route or _route(context), final=True)


def _route(context: QueryContext) -> str:
    """By the weakest signal that the answer rests on."""
    query = context.query
    if query.about != "tracks":
        return "computed.records"
    if context.frames_seen and any(subject.traits for subject in query.subjects):
        return "pictures.person"
    if not all(map(is_hard_to_miss, query.subjects)):
        return "pictures.thing"
    if _rests_on_appearance(query):
        return "computed.appearance"
    return "computed.counts" if query.operation == "count" else "computed.tracks"


def _rests_on_appearance(query: Query) -> bool:
    is_described = any(subject.attributes or subject.narrower or subject.name for subject in query.subjects)
    is_known_again = query.same or query.event == "return" or query.unit == "individuals"
    return bool(is_described or is_known_again or query.supposed_colours or query.attribute == "colour")


async def apply_anchor(context: QueryContext) -> None:
    """Raises CannotTell where the event never happened."""
    query, window = context.query, context.window
    if (anchor := query.anchor) is None:
        return
    own = replace(context, query=Query(operation="when", about="tracks", subjects=[anchor.subject], event=anchor.event))
    if not (visits := await select(own, anchor.subject)):
        await fail_premise(own, anchor.subject)
    visit = visits[-1] if context.extents[visits[0].stream].live and not anchor.subject.ordinal else visits[0]
    time = visit.end if anchor.event == "leave" else visit.start
    since, until = {
        "before": (window.since, time - MARGIN_SECONDS),
        "after": (time + MARGIN_SECONDS, window.until),
        "while": (visit.start, visit.end) if anchor.event in ("present", "move", "stop") else (time - 1, time + 1),
    }[anchor.relation]
    until = max(window.since, min(until, window.until))
    context.window = replace(window, since=min(max(since, window.since), until), until=until)
    if query.event in ("present", "move") and anchor.relation == "after" and anchor.event != "leave":
        query.event = "arrive"
    interval = context.tell_stretch(visit.stream, context.window.since, context.window.until)
    context.report("compute", f"The time {anchor.relation} {the(anchor.subject)} is {interval}.")
