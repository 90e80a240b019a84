"""Whether something was there."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from framelore.query.computed.absence import CannotTell, absence, attended, check_perceivable
from framelore.query.computed.counts import count, has_no_number, time_of, why_uncountable
from framelore.query.computed.descriptions import counted, describe, kind_of, none_of, the, verb, whereabouts
from framelore.query.computed.looks import known_colours
from framelore.query.computed.returns import doubt, possible_returns
from framelore.query.computed.selection import deny, presupposed, select
from framelore.query.tools.colours import has_colour, likeliest
from framelore.query.tools.geometry import TOGETHER_SECONDS, crowded, subtract, union
from framelore.query.tools.visits import Visit, busiest, cite, count_individuals
from framelore.query.types.context import Citation, QueryContext, Result, yes_or_no
from framelore.query.types.query import Subject
from framelore.query.types.sentences import tell_count, tell_list

VACANT_SECONDS = 1.5
"""A shorter gap between sightings is a missed detection, not an empty room."""


async def presence(context: QueryContext) -> Result:
    query = context.query
    if query.same:
        return await _same_individual(context)
    if query.company:
        return await company(context, query.subject)
    if query.supposed_colours:
        return await _has_supposed_colour(context, query.subject)
    found = [await select(context, subject) for subject in query.subjects]
    visits = [visit for own in found for visit in own]
    if query.unit == "at_once" and visits and (query.subjects[1:] or (query.at_least or 2) > 1):
        return await _together(context, found)
    if query.at_least is not None or query.at_most is not None:
        total, least = await count(context), query.at_least or 0
        number, too_many = total.value or 0, inf if query.at_most is None else query.at_most + 1
        if any(number < bound <= len(visits) for bound in (least, too_many)) and await why_uncountable(context, visits):
            return replace(total, known=False, value=None)
        enough = least <= number < too_many
        return replace(total, value=enough, text=f"{'Yes' if enough else 'No'}. {total.text}") if total.known else total
    is_ever_empty = query.ever and query.negated and not query.subject.noun
    if visits and (is_ever_empty or (query.throughout and not query.negated)):
        return await _ever_vacant(context, visits)
    missing = [subject for subject, own in zip(query.subjects, found, strict=True) if not own]
    if not visits or (missing and not query.either):
        return await deny(context, missing, query.negated)
    told = [await _tell_visits(context, one, own) for one, own in zip(query.subjects, found, strict=True) if own]
    return yes_or_no(not query.negated, tell_list(told), await cite(context, visits))


async def vacancies(context: QueryContext, visits: Sequence[Visit]) -> list[tuple[str, float, float]]:
    """When the picture was seen, and none of these was in it."""
    found, labels = [], [label for subject in context.query.subjects for label in subject.labels]
    for interval in await attended(context, "sight"):
        check_perceivable(context, "sight", labels, [interval.stream])
        taken = [(visit.start, visit.end) for visit in visits if visit.stream == interval.stream]
        found += [(interval.stream, *free) for free in subtract([(interval.start, interval.end)], taken)]
    return [(stream, start, end) for stream, start, end in found if end - start >= VACANT_SECONDS]


async def _tell_visits(context: QueryContext, subject: Subject, visits: list[Visit]) -> str:
    event = context.query.event
    when = context.tell_moments([(visit.stream, time_of(context, visit)) for visit in visits])
    individuals = count_individuals(visits) if subject.labels == ["person"] else len(visits)
    if subject.name or (subject.definite and (subject.ordinal or individuals == 1)):
        who, individuals = the(subject), 1
    elif individuals == 1:
        (who,) = await describe(context, visits[:1], subject)
    elif subject.noun and has_no_number(visits):
        who, individuals = f"at least {counted(subject, 1)}", 1
    elif subject.noun and await why_uncountable(context, visits):
        individuals = busiest(visits)[0]
        who = f"at least {counted(subject, individuals)}"
    elif not subject.noun:
        labels = [visit.sighting.label for visit in visits]
        who = tell_list([tell_count(labels.count(label), label) for label in dict.fromkeys(labels)])
    else:
        who = counted(subject, individuals)
    return f"{who} {verb(event, individuals)}{whereabouts(subject)} {when}"


async def _together(context: QueryContext, found: list[list[Visit]]) -> Result:
    query = context.query
    visits, least = [visit for own in found for visit in own], len(found) if query.subjects[1:] else query.at_least or 2
    what = tell_list([the(one) for one in query.subjects]) if query.subjects[1:] else counted(query.subject, least)
    for stream in dict.fromkeys(visit.stream for visit in visits):
        spans = [[(visit.start, visit.end) for visit in own if visit.stream == stream] for own in found]
        ranges = [span for own in spans for span in (union(own) if query.subjects[1:] else own)]
        for start, end in crowded(ranges, least):
            there = [visit for visit in visits if visit.stream == stream and visit.start < end and visit.end > start]
            text = f"{what} were in view together {context.tell_stretch(stream, start, end)}"
            return yes_or_no(not query.negated, text, await cite(context, there, start))
    most = counted(query.subject, busiest(visits)[0])
    claim = f"{what} were never in view together" if query.subjects[1:] else f"I never saw more than {most} at a time"
    result = await absence(context, "sight", claim, query.negated)
    return replace(result, citations=(*result.citations, *await cite(context, visits)))


async def _ever_vacant(context: QueryContext, visits: list[Visit]) -> Result:
    query = context.query
    if not (free := await vacancies(context, visits)):
        claim = f"{kind_of(query.subject) if query.subject.noun else 'something'} was in view all the time"
        result = await absence(context, "sight", f"the {claim}" if query.subject.noun else claim, not query.negated)
        return replace(result, citations=await cite(context, visits))
    stream, start, end = max(free, key=lambda one: one[2] - one[1])
    text = f"{none_of(query.subjects)} was in view {context.tell_stretch(stream, start, end)}"
    return yes_or_no(query.negated, text, (Citation(stream, (start + end) / 2, end, "frame", "the empty view"),))


async def _has_supposed_colour(context: QueryContext, subject: Subject) -> Result:
    query = context.query
    visits = (await presupposed(context, subject))[: 1 if subject.ordinal else None]
    colours = await known_colours(context, visits, subject)
    matching = [has_colour(chances, query.supposed_colours) for chances in colours]
    holds = all(matching) if query.every else any(matching)
    visits = [visit for visit, matches in zip(visits, matching, strict=True) if matches == holds]
    colour = query.supposed_colours[0] if holds else likeliest(colours[matching.index(False)])
    who = the(subject) if len(matching) == 1 else f"the {kind_of(subject)} at {context.tell_start(visits[0])}"
    had = "wore" if subject.labels == ["person"] else "was"
    return yes_or_no(holds != query.negated, f"{who} {had} {colour}", await cite(context, visits))


async def _same_individual(context: QueryContext) -> Result:
    query = context.query
    visits = await select(context, query.subject)
    if max(2, *map(abs, query.same)) > len(visits):
        raise CannotTell(f"I saw only {tell_count(len(visits), 'visit')}", final=True)
    pair = sorted((visits[place - (place > 0)] for place in query.same), key=lambda visit: visit.start)
    if not all(visit.entity for visit in pair):
        raise CannotTell("I didn't see them well enough to compare", final=True)
    if unsure := await possible_returns(context, pair):
        raise await doubt(context, unsure)
    is_same = count_individuals(pair) == 1
    who = f"the same {kind_of(query.subject)}" if is_same else f"different {kind_of(query.subject, 2)}"
    text = f"it looks like {who} {context.tell_starts(pair)}"
    return yes_or_no(is_same != query.negated, text, await cite(context, pair))


async def company(context: QueryContext, subject: Subject) -> Result:
    """Being in view at once is not being together, so only being alone can be told."""
    visits = await presupposed(context, subject)
    everyone = await select(context, Subject(noun=subject.noun, labels=subject.labels), "present")
    if others := [
        other for other in everyone for own in visits
        if other.stream == own.stream and other.sighting.id != own.sighting.id
        and min(other.end, own.end) - max(other.start, own.start) >= TOGETHER_SECONDS
    ]:  # fmt: skip
        reason = "others were in view at the same time, and I can't tell whether they were together"
        raise CannotTell(reason, await cite(context, [*visits[:1], *others]), final=True)
    result = await absence(context, "sight", f"nobody else was in view with {the(subject)}", context.query.negated)
    return replace(result, citations=await cite(context, visits))
