"""An event that bounds the time asked about, as in "before the van came", becomes the window."""

from dataclasses import replace

from framelore.query.computed.descriptions import the
from framelore.query.computed.selection import fail_premise, select
from framelore.query.types.context import QueryContext
from framelore.query.types.query import Query

MARGIN_SECONDS = 0.01
"""Keeps the anchor's own sighting out of the time before or after it."""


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
