"""An event that bounds the time asked about, as in "before the van came", becomes the window."""

from dataclasses import replace

from framelore.query.embedded.visit_descriptions import the
from framelore.query.tools.coverage import CannotTell
from framelore.query.tools.selection import fail_premise, select
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.messages import Step
from framelore.query.types.plan import Plan
from framelore.query.types.sentences import tell_stretch

MARGIN_SECONDS = 0.01
"""Keeps the anchor's own sighting out of the time before or after it."""


async def anchored(context: QueryContext) -> Result | None:
    """Narrow the question's window. Returns a result only where the event never happened."""
    plan, window = context.plan, context.window
    if plan.anchor is None:
        return None
    anchor = plan.anchor
    own = replace(context, plan=Plan(text=plan.text, want="time", subject=anchor.subject, event=anchor.event))
    try:
        if not anchor.subject.labels:
            raise CannotTell("tracks don't show that")
        visits = await select(own, anchor.subject)
        if not visits:
            await fail_premise(own, anchor.subject)
    except CannotTell as refusal:
        if refusal.result.confidence and plan.sense == "sight":
            return replace(refusal.result, method="compute")
        # Words or frames may hold the event, so the question goes on whole.
        plan.unchecked.append(anchor.subject.phrase)
        plan.anchor = None
        return None
    visit = visits[-1] if context.extents[visits[0].stream].live and not anchor.subject.ordinal else visits[0]
    time = visit.end if anchor.event == "leave" else visit.start
    since, until = {
        "before": (window.since, time - MARGIN_SECONDS),
        "after": (time + MARGIN_SECONDS, window.until),
        "while": (visit.start, visit.end) if anchor.event in ("present", "move", "stop") else (time - 1, time + 1),
    }[anchor.relation]
    until = max(window.since, min(until, window.until))
    context.window = replace(window, since=min(max(since, window.since), until), until=until)
    if plan.event in ("present", "move") and anchor.relation == "after" and anchor.event != "leave":
        plan.event = "arrive"
    interval = tell_stretch(context, visit.stream, context.window.since, context.window.until)
    context.on_step(Step(method="compute", text=f"The time {anchor.relation} {the(anchor.subject)} is {interval}."))
    return None
