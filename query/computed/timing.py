"""When, for how long, and in which order."""

from dataclasses import replace
from statistics import fmean

from framelore.query.computed.absence import CannotTell
from framelore.query.computed.counts import time_of
from framelore.query.computed.descriptions import VisitRows, counted, describe, none_of, the, verb, whereabouts
from framelore.query.computed.presence import vacancies
from framelore.query.computed.selection import extreme_of, fail_premise, presupposed, select
from framelore.query.tools.geometry import crowded
from framelore.query.tools.visits import Visit, busiest, cite, seconds_in_view, stops_of
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.query import Subject
from framelore.query.types.sentences import MAX_LISTED, sentence, tell_duration, tell_list, tell_ordinal

DEPARTURE_LEAD_SECONDS = 1.0
"""Evidence of a departure starts this long before it, while the subject is still in the picture."""
SAME_MOMENT_SECONDS = 0.3
"""Two arrivals this close can't be put in order at the rate that frames are looked at."""


async def moment(context: QueryContext) -> Result:
    query, subject = context.query, context.query.subject
    visits = [visit for one in query.subjects for visit in await select(context, one)]
    if query.negated:
        return await _vacant(context, visits)
    if not visits:
        await fail_premise(context, subject)
    if query.unit == "at_once" or query.extreme == "most" or (query.at_least or 0) > 1:
        return await _crowded_moment(context, subject, visits)
    if query.extreme in ("longest", "shortest"):
        visits = [extreme_of(context, visits)]
    elif subject.ordinal:
        pick = max if subject.ordinal < 0 else min
        visits = [pick(visits, key=lambda visit: visit.start)] if query.subjects[1:] else visits[:1]
    elif context.extents[visits[0].stream].live:
        # Of a camera that runs for weeks, people mean the latest time.
        visits.reverse()
    visit = visits[0]
    last_seen = subject.ordinal == -1 and not subject.definite and query.event == "present"
    who = the(subject) if subject.name or subject.definite else (await describe(context, [visit], subject))[0]
    if last_seen or query.event == "leave":
        time, start = visit.end, max(visit.start, visit.end - DEPARTURE_LEAD_SECONDS)
        when = context.tell_moment(visit.stream, time)
        text = f"{who} {'was last seen' if last_seen else 'left'}{whereabouts(subject)} at {when}"
        text += ", and is still in view" * visit.ongoing
    else:
        time, start = visit.start, None
        adverb = f"{tell_ordinal(subject.ordinal)} " if subject.ordinal in (1, -1) and not subject.definite else ""
        happened = f"was {adverb}seen" if query.event == "present" else adverb + verb(query.event)
        when = context.tell_span(visit) if query.event == "present" else f"at {context.tell_moment(visit.stream, time)}"
        text = f"{who} {happened}{whereabouts(subject)} {when}"
    if query.ago:
        text += f", {tell_duration(context.window.at - time)} ago"
    text = sentence(text)
    if others := sorted(visits[1:], key=lambda one: one.start):
        text += f" Also {context.tell_moments([(one.stream, time_of(context, one)) for one in others])}."
    citations = (*await cite(context, [visit], start), *await cite(context, others))
    ago = round(context.window.at - time, 1) if query.ago else None
    return Result(text, value=ago, citations=citations, rows=VisitRows(context, visits) if others else None)


async def _crowded_moment(context: QueryContext, subject: Subject, visits: list[Visit]) -> Result:
    most, interval, stream = busiest(visits)
    least = most if context.query.extreme == "most" else context.query.at_least or 2
    if least > most:
        raise CannotTell(f"I never saw more than {counted(subject, most)} at a time", final=True)
    start, end = next(iter(crowded([(v.start, v.end) for v in visits if v.stream == stream], least)), interval)
    there = [visit for visit in visits if visit.stream == stream and visit.start <= start <= visit.end]
    when = context.tell_stretch(stream, start, end)
    text = f"{counted(subject, least)} {'were' if least > 1 else 'was'} in view {when}"
    return Result(sentence(text), citations=await cite(context, there, start))


async def _vacant(context: QueryContext, visits: list[Visit]) -> Result:
    query = context.query
    free = await vacancies(context, visits)
    if not free:
        raise CannotTell("the view was never empty", final=True)
    if query.extreme in ("longest", "shortest"):
        free = [(max if query.extreme == "longest" else min)(free, key=lambda one: one[2] - one[1])]
    elif query.subject and query.subject.ordinal in (1, -1):
        free = free[:1] if query.subject.ordinal == 1 else free[-1:]
    seconds = sum(end - start for _, start, end in free)
    when = tell_list([context.tell_stretch(*one) for one in free])
    citations = tuple(Citation(stream, start, end, "frame", "the empty view") for stream, start, end in free)
    value = round(seconds, 1) if query.operation == "duration" else None
    length = "" if value is None else f"for {tell_duration(seconds)}: "
    return Result(sentence(f"{none_of(query.subjects)} was in view {length}{when}"), value=value, citations=citations)


def _length(context: QueryContext, visit: Visit) -> float:
    return min(visit.end, context.window.until) - max(visit.start, context.window.since)


async def duration(context: QueryContext) -> Result:
    query, subject = context.query, context.query.subject
    if query.event in ("leave", "return") or query.subjects[1:] or (query.anchor and query.anchor.relation != "while"):
        return await _interval(context, subject)
    visits = await select(context, subject)
    if query.negated:
        return await _vacant(context, visits)
    if not visits:
        await fail_premise(context, subject)
    if query.event == "stop" and not all(visit.sighting.stationary for visit in visits):
        visits = [replace(visit, start=start, end=end) for visit in visits for start, end in stops_of(visit)] or visits
    lengths, rows = [_length(context, visit) for visit in visits], VisitRows(context, visits)
    if query.extreme in ("longest", "shortest"):
        visits = [extreme_of(context, visits)]
    elif query.extreme is None and query.ongoing and any(visit.ongoing for visit in visits):
        visits = [visit for visit in visits if visit.ongoing][:1]
    elif subject.ordinal and query.extreme is None:
        visits = visits[:1]
    if len(visits) == 1:
        visit, seconds = visits[0], _length(context, visits[0])
        who = the(subject) if subject.name or subject.ordinal else (await describe(context, visits, subject))[0]
        text = f"{who} was there{whereabouts(subject)} for {tell_duration(seconds)}, {context.tell_span(visit)}"
        if visit.ongoing and (context.extents[visit.stream].live or context.question.at is not None):
            text = f"{who} has been there for {tell_duration(seconds)}, since {context.tell_start(visit)}"
    elif query.extreme == "average":
        seconds = fmean(lengths)
        text = f"{tell_duration(seconds)} on average, over {len(visits)} visits"
    else:
        seconds = seconds_in_view(context, visits)
        each = f": {tell_list(list(map(tell_duration, lengths)))}" if len(visits) <= MAX_LISTED else ""
        text = f"{tell_duration(seconds)} in all, over {len(visits)} visits{each}"
    citations = await cite(context, visits)
    return Result(sentence(text), value=round(seconds, 1), citations=citations, rows=rows if visits[1:] else None)


async def _interval(context: QueryContext, subject: Subject) -> Result:
    """The time between two things: a departure and a return, or one arrival and another."""
    query = context.query
    visits = await presupposed(context, subject, "present")
    first = visits[0]
    if query.subjects[1:]:
        others = await presupposed(context, query.subjects[1], "present")
        first, second = sorted([first, others[0]], key=lambda visit: visit.start)
        start, end = first.start if query.event != "leave" else first.end, second.start
    elif query.anchor and query.anchor.relation == "after":
        second, start, end = first, context.window.since, time_of(context, first)
    elif query.anchor:
        second, start, end = first, time_of(context, visits[-1]), context.window.until
    else:
        own = [visit for visit in visits if visit.individual == first.individual or subject.labels != ["person"]]
        later = [visit for visit in own if visit.start > first.end]
        returns = await select(context, subject, "return")
        if not later and returns:
            second = returns[0]
            first = [one for one in visits if one.individual == second.individual and one.end < second.start][-1]
        elif later:
            second = later[0]
        elif query.event == "return" or first.ongoing:
            await fail_premise(context, subject)
        else:
            first = second = visits[-1]
        start, end = first.end, second.start if second is not first else context.window.until
    if end < start:
        raise CannotTell("they were there at the same time", final=True)
    text = f"{tell_duration(end - start)}, {context.tell_stretch(first.stream, start, end)}"
    return Result(sentence(text), value=round(end - start, 1), citations=await cite(context, [first, second]))


async def order(context: QueryContext) -> Result:
    query = context.query
    backwards = query.order == "last"
    if not query.subjects[1:]:
        visits = await select(context, query.subject.model_copy(update={"ordinal": None}))
        if not visits:
            await fail_premise(context, query.subject)
        portraits = await describe(context, visits[:MAX_LISTED], query.subject)
        more = f", and {len(visits) - MAX_LISTED} more" if visits[MAX_LISTED:] else ""
        text = f"first {', then '.join(portraits)}{more}"
        return Result(sentence(text), citations=await cite(context, visits), rows=VisitRows(context, visits))
    firsts = [(subject, (await presupposed(context, subject))[0]) for subject in query.subjects]
    firsts.sort(key=lambda pair: time_of(context, pair[1]), reverse=backwards)
    (subject, visit), (other, next_visit) = firsts[:2]
    times = [context.tell_moment(one.stream, time_of(context, one)) for one in (visit, next_visit)]
    choice = None
    if abs(time_of(context, visit) - time_of(context, next_visit)) < SAME_MOMENT_SECONDS:
        text = f"{the(subject)} and {the(other)} {verb(query.event, 2)} together, at {times[0]}"
    else:
        place = "last" if backwards else "first"
        text = f"{the(subject)} {verb(query.event)} {place}, at {times[0]}; {the(other)} at {times[1]}"
        if len(query.alternatives) == len(query.subjects):
            choice = query.subjects.index(subject)
    citations = await cite(context, [visit for _, visit in firsts])
    return Result(sentence(text), choice=choice, citations=citations)
