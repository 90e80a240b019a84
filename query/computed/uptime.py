"""Questions about the recording itself: whether we were watching, and for how long."""

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.query.computed.absence import CannotTell, missed
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS
from framelore.query.types.context import Citation, QueryContext, Result, total_seconds
from framelore.query.types.sentences import sentence, tell_duration, tell_gap, tell_list


async def uptime(context: QueryContext) -> Result:
    """A negated query asks about the gaps."""
    query, window = context.query, context.window
    is_sound_only = not await context.covered("sight") and await context.covered("hearing")
    sense: Sense = query.sense or ("hearing" if is_sound_only else "sight")
    intervals = await context.covered(sense) if window.until > window.since else []
    holes = [hole for hole in await missed(context, sense) if hole.end - hole.start >= NOTABLE_GAP_SECONDS]
    seen = tuple(Citation(one.stream, one.start, one.end, "coverage", "recorded") for one in intervals)
    lost = tuple(Citation(one.stream, one.start, one.end, "coverage", tell_gap(one.gap)) for one in holes)
    gaps = tell_list([f"{context.tell_span(hole)} ({tell_gap(hole.gap)})" for hole in holes])
    if query.operation == "exists":
        whole = bool(intervals) and not holes
        if whole:
            when = context.tell_stretch(intervals[0].stream, intervals[0].start, intervals[-1].end)
            claim = f"we recorded {when} with no gap"
        else:
            claim = f"nothing was recorded {gaps or 'then'}"
        value = whole != query.negated
        lead = "yes" if value else "only in part:" if intervals and not query.negated else "no"
        return Result(sentence(f"{lead}{',' * lead.isalpha()} {claim}"), value=value, citations=lost + seen)
    if query.negated:
        seconds = round(total_seconds(holes), 1)
        text = f"nothing was recorded for {tell_duration(seconds)}: {gaps}" if holes else "there was no gap"
        amount = {"duration": seconds, "count": len(holes)}.get(query.operation)
        return Result(sentence(text), bool(holes) or amount is not None, amount, citations=lost or seen)
    if not intervals:
        raise CannotTell("nothing was recorded then", final=True)
    if query.operation == "duration":
        seconds = IntervalSet((one.start, one.end) for one in intervals).seconds
        text = f"{tell_duration(seconds)} of it were recorded" if holes else f"it runs for {tell_duration(seconds)}"
        return Result(sentence(text), value=round(seconds, 1), citations=seen)
    stretches = tell_list([context.tell_span(one) for one in intervals])
    return Result(sentence(f"we recorded {stretches}"), citations=seen)
