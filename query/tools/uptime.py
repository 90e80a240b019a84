"""Questions about the recording itself: whether we were watching, and for how long."""

from framelore.ingest.types.media import Sense
from framelore.memory.views.coverage import covered
from framelore.query.tools.coverage import MEASURED, NOTABLE_GAP_SECONDS, CannotTell, missed
from framelore.query.tools.geometry import union
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import sentence, tell_duration, tell_list, tell_moment, tell_stretch


async def uptime(context: QueryContext) -> Result:
    """A negated plan asks about the gaps."""
    plan, window, store = context.plan, context.window, context.resources.store
    sense: Sense = plan.sense or (
        "sight" if await covered(store, window, "sight") or not await covered(store, window, "hearing") else "hearing"
    )
    intervals = await covered(store, window, sense) if window.until > window.since else []
    holes = [hole for hole in await missed(context, sense) if hole.end - hole.start >= NOTABLE_GAP_SECONDS]
    seen = tuple(Citation(one.stream, one.start, one.end, "coverage", "recorded") for one in intervals)
    lost = tuple(Citation(one.stream, one.start, one.end, "coverage", str(one.gap)) for one in holes)
    gaps = tell_list([f"{tell_stretch(context, hole.stream, hole.start, hole.end)} ({hole.gap})" for hole in holes])
    if plan.want == "presence":
        whole = bool(intervals) and not holes
        if whole:
            when = tell_stretch(context, intervals[0].stream, intervals[0].start, intervals[-1].end)
            claim = f"we recorded {when} with no gap"
        else:
            claim = f"nothing was recorded {gaps or 'then'}"
        value = whole != plan.negated
        lead = "yes" if value else "only in part:" if intervals and not plan.negated else "no"
        return Result(
            sentence(f"{lead}{',' * lead.isalpha()} {claim}"), value=value, confidence=MEASURED, citations=lost + seen
        )
    if plan.negated:
        seconds = round(sum(hole.end - hole.start for hole in holes), 1)
        text = f"nothing was recorded for {tell_duration(seconds)}: {gaps}" if holes else "there was no gap"
        amount = {"duration": seconds, "count": len(holes)}.get(plan.want)
        return Result(
            sentence(text), bool(holes) or amount is not None, amount, confidence=MEASURED, citations=lost or seen
        )
    if not intervals:
        raise CannotTell("nothing was recorded then", final=True)
    if plan.want == "duration":
        seconds = sum(end - start for start, end in union((one.start, one.end) for one in intervals))
        return Result(
            sentence(
                f"{tell_duration(seconds)} of it were recorded" if holes else f"it runs for {tell_duration(seconds)}"
            ),
            value=round(seconds, 1),
            confidence=MEASURED,
            citations=seen,
        )
    if plan.want != "time":
        raise CannotTell("I can't tell that from the times that were recorded")
    ends = plan.event == "leave"
    stream, time = (intervals[-1].stream, intervals[-1].end) if ends else (intervals[0].stream, intervals[0].start)
    text = f"the recording {'ends' if ends else 'starts'} at {tell_moment(context, stream, time)}"
    return Result(
        sentence(text), confidence=MEASURED, citations=(Citation(stream, time, time, "coverage", "recorded"),)
    )
