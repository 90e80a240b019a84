"""What is so at this instant, from the live tracks and the last words."""

from dataclasses import replace
from math import inf

from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage
from framelore.query.computed.absence import (
    VERBS,
    CannotTell,
    check_perceivable,
    empty_frames,
    gap_note,
    missed,
    recent,
)
from framelore.query.computed.attributes import attribute_of
from framelore.query.computed.descriptions import VisitRows, counted, describe, none_of, the, whereabouts
from framelore.query.computed.looks import known_colours
from framelore.query.computed.presence import company
from framelore.query.computed.selection import (
    by_ordinal,
    check_hard_to_miss,
    confirmed,
    find_visits,
    likeliest_meant,
    require_one,
)
from framelore.query.tools.colours import has_colour
from framelore.query.tools.visits import Visit, cite, stops_of
from framelore.query.types.context import QueryContext, Result, yes_or_no
from framelore.query.types.query import Subject
from framelore.query.types.sentences import sentence, tell_kinds, tell_list

LAST_WORDS_SECONDS = 5.0
"""Someone who spoke this recently is speaking."""
TRACK_LAG_SECONDS = 3.0
"""How far an open track may trail the last frame seen."""


async def lately(context: QueryContext) -> QueryContext:
    """What "now" is for words, which take a while, and for coverage."""
    if context.query.about == "coverage":
        return recent(context)
    heard = await _fresh(context, "hearing")
    return recent(context, context.window.until - heard[-1].end + LAST_WORDS_SECONDS)


async def _fresh(context: QueryContext, sense: Sense) -> list[Coverage]:
    """For each stream that is still being taken in, its last stretch."""
    just_now = recent(context)
    lasts = {stretch.stream: stretch for stretch in await just_now.covered(sense)}
    down = {
        gap.stream
        for gap in await missed(just_now, sense)
        if gap.stream in lasts and gap.end > lasts[gap.stream].end and gap.gap != "shed"
    }
    if fresh := [stretch for stream, stretch in lasts.items() if stream not in down]:
        return fresh
    if await context.covered(sense):
        raise CannotTell(f"I am not {VERBS[sense]} at the moment", final=True)
    raise CannotTell(f"the recording has no {'picture' if sense == 'sight' else 'sound'}")


async def _present(context: QueryContext, subject: Subject, fresh: list[Coverage]) -> list[Visit]:
    ends = {stretch.stream: stretch.end for stretch in fresh}
    if subject.ordinal:
        visits = by_ordinal(await find_visits(context, subject), subject)
    else:
        lag = context.window.until - min(ends.values()) + TRACK_LAG_SECONDS
        visits = await find_visits(recent(context, lag), subject)
    if context.query.event == "move":
        visits = [visit for visit in visits if not visit.is_fixture]
    shortest, longest = context.query.longer_than or 0, context.query.shorter_than or inf
    visits = [visit for visit in visits if shortest <= visit.seconds <= longest]
    until, visits = context.window.until, [visit for visit in visits if visit.stream in ends]
    present = [v for v in visits if v.end > until or (v.ongoing and v.end >= ends[v.stream] - TRACK_LAG_SECONDS)]
    if context.query.event == "stop" and present:
        stopped = [v for v in present if v.sighting.stationary or any(end >= v.end for _, end in stops_of(v))]
        if not stopped:
            # A stop shows only once it has lasted, and someone who waits may walk about.
            reason = f"I see {counted(subject, len(present))}, and can't tell yet whether one has stopped"
            raise CannotTell(reason, await cite(context, present), final=True)
        present = stopped
    query = context.query
    candidates = present = await likeliest_meant(context, present, subject)
    is_described = subject.traits or query.supposed_colours or query.company
    if subject.single and present and query.operation == "exists" and not is_described:
        # "Is the customer still there" may be about one who has gone, while another stayed.
        since = max(context.window.since, present[0].start)
        candidates = await likeliest_meant(context, await find_visits(context.during(since=since), subject), subject)
    if not query.company:
        await require_one(context, candidates, subject)
    return await confirmed(context, present, subject)


async def in_view(context: QueryContext) -> Result:
    query = context.query
    subject, fresh = query.subject, await _fresh(context, "sight")
    found = [await _present(context, one, fresh) for one in query.subjects]
    visits = [visit for own in found for visit in own]
    # "Is she gone" is "is she not there".
    negated = query.negated != (query.event == "leave")
    missing = [one for one, own in zip(query.subjects, found, strict=True) if not own]
    if not visits or (query.operation == "exists" and missing and not query.either):
        return await _not_in_view(context, missing, fresh, negated)
    if query.company:
        return await company(recent(context), subject)
    citations = await cite(context, visits, min(context.window.until, *(visit.end for visit in visits)))
    if query.operation == "describe" and query.attribute != "identity":
        return replace(await attribute_of(context, subject, visits), citations=citations)
    is_the_one = subject.definite and len(visits) == 1 and query.operation == "exists" and not query.supposed_colours
    if subject.name or is_the_one:
        who = the(subject)
    elif len(visits) <= 2 and query.operation != "count":
        who = tell_list(await describe(context, visits, subject))
    elif subject.noun and not query.subjects[1:]:
        who = counted(subject, len(visits))
    else:
        who = tell_kinds(visit.sighting.label for visit in visits)
    since = f", since {context.tell_start(visits[0])}" if len(visits) == 1 else ""
    text = f"{who} {'is' if len(visits) == 1 else 'are'}{whereabouts(subject) or ' in view'}{since}"
    if query.operation != "exists":
        number = len(visits) if query.operation == "count" else None
        return Result(sentence(text), value=number, citations=citations, rows=VisitRows(context, visits))
    least = query.at_least or (2 if query.unit == "at_once" else 1)
    holds = least <= len(visits) <= (len(visits) if query.at_most is None else query.at_most)
    if query.supposed_colours:
        matching = [has_colour(own, query.supposed_colours) for own in await known_colours(context, visits, subject)]
        holds = all(matching) if query.every else any(matching)
    return yes_or_no(holds != negated, text, citations)


async def _not_in_view(context: QueryContext, subjects: list[Subject], fresh: list[Coverage], negated: bool) -> Result:
    query, subject = context.query, subjects[0]
    check_hard_to_miss(subjects)
    check_perceivable(context, "sight", subject.labels, [stretch.stream for stretch in fresh])
    doing = " moving" * (query.event == "move") + whereabouts(subject)
    claim = f"{none_of(subjects)} is{doing or ' in view'} now"
    claim += " for such a length of time" if query.longer_than or query.shorter_than else ""
    citations = await empty_frames(context, [replace(stretch, start=stretch.end) for stretch in fresh])
    watched = {stretch.stream for stretch in fresh}
    if note := gap_note(context, "sight", [gap for gap in await missed(context, "sight") if gap.stream not in watched]):
        return Result(f"I can't be sure.{note} Elsewhere, {claim}.", False, citations=citations)
    if query.operation == "exists" and not (query.supposed_colours or query.company):
        return yes_or_no(negated or (query.at_most is not None and not query.at_least), claim, citations)
    is_count = query.operation == "count"
    return Result(sentence(claim), is_count, 0 if is_count else None, citations=citations, absent=True)
