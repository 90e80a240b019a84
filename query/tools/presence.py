"""Whether something was there."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.query.embedded.visit_descriptions import (
    cite,
    counted,
    describe,
    kind_of,
    none_of,
    the,
    verb,
    whereabouts,
)
from framelore.query.tools.colours import colours_of, has_colour, likeliest
from framelore.query.tools.counts import BY_APPEARANCE, busiest, count, has_no_number, time_of, why_uncountable
from framelore.query.tools.coverage import MEASURED, absence, attended
from framelore.query.tools.geometry import crowded, subtract, union
from framelore.query.tools.selection import deny, fail_premise, select
from framelore.query.tools.visits import Visit
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.plan import Subject
from framelore.query.types.sentences import (
    sentence,
    tell_count,
    tell_list,
    tell_moment,
    tell_moments,
    tell_stretch,
)

VACANT_SECONDS = 1.5
"""A shorter gap between sightings is a missed detection, not an empty room."""


async def presence(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    if plan.supposed_colours:
        return await _has_supposed_colour(context, plan.subject)
    found = [await select(context, subject) for subject in plan.subjects]
    visits = [visit for own in found for visit in own]
    if plan.unit == "at_once" and visits and (plan.others or (plan.at_least or 2) > 1):
        return await _together(context, found)
    if plan.at_least is not None or plan.at_most is not None:
        total = await count(context)
        bounds = (plan.at_least or 0, 0 if plan.at_most is None else plan.at_most + 1)
        if any((total.value or 0) < bound <= len(visits) for bound in bounds) and await why_uncountable(
            context, visits
        ):
            return replace(total, known=False, value=None)
        enough = total.known and (plan.at_least or 0) <= (total.value or 0) <= (
            float("inf") if plan.at_most is None else plan.at_most
        )
        return replace(total, value=enough, text=f"{'Yes' if enough else 'No'}. {total.text}") if total.known else total
    if visits and ((plan.throughout and not plan.negated) or (plan.ever and plan.negated and not plan.subject.noun)):
        return await _ever_vacant(context, visits)
    missing = [subject for subject, own in zip(plan.subjects, found, strict=True) if not own]
    if not visits or (missing and not plan.either):
        return await deny(context, missing, plan.negated)
    subject = next(subject for subject in plan.subjects if subject not in missing)
    told = [await _tell_visits(context, subject, own) for subject, own in zip(plan.subjects, found, strict=True) if own]
    text = sentence(f"{'no' if plan.negated else 'yes'}, {tell_list(told)}")
    confidence = BY_APPEARANCE if plan.event == "return" or subject.name or subject.narrower else MEASURED
    return Result(text, value=not plan.negated, confidence=confidence, citations=await cite(context, visits))


async def vacancies(context: QueryContext, visits: Sequence[Visit]) -> list[tuple[str, float, float]]:
    """When the picture was seen, and none of these was in it."""
    found = []
    for interval in await attended(context, "sight"):
        taken = [(visit.start, visit.end) for visit in visits if visit.stream == interval.stream]
        found += [(interval.stream, *free) for free in subtract([(interval.start, interval.end)], taken)]
    return [(stream, start, end) for stream, start, end in found if end - start >= VACANT_SECONDS]


async def _tell_visits(context: QueryContext, subject: Subject, visits: list[Visit]) -> str:
    event = context.plan.event
    when = tell_moments(context, [(visit.stream, time_of(context, visit)) for visit in visits])
    individuals = len({visit.individual for visit in visits}) if subject.labels == ["person"] else len(visits)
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
    plan = context.plan
    assert plan.subject
    visits, least = [visit for own in found for visit in own], len(found) if plan.others else plan.at_least or 2
    what = tell_list([the(one) for one in plan.subjects]) if plan.others else counted(plan.subject, least)
    for stream in dict.fromkeys(visit.stream for visit in visits):
        spans = [[(visit.start, visit.end) for visit in own if visit.stream == stream] for own in found]
        for start, end in crowded([span for own in spans for span in (union(own) if plan.others else own)], least):
            there = [visit for visit in visits if visit.stream == stream and visit.start < end and visit.end > start]
            when = tell_stretch(context, stream, start, end)
            text = f"{'no' if plan.negated else 'yes'}, {what} were in view together {when}"
            return Result(
                sentence(text), value=not plan.negated, confidence=MEASURED, citations=await cite(context, there, start)
            )
    most = counted(plan.subject, busiest(visits)[0])
    claim = f"{what} were never in view together" if plan.others else f"I never saw more than {most} at a time"
    result = await absence(context, "sight", claim, plan.negated)
    return replace(result, citations=(*result.citations, *await cite(context, visits)))


async def _ever_vacant(context: QueryContext, visits: list[Visit]) -> Result:
    plan = context.plan
    assert plan.subject
    if not (free := await vacancies(context, visits)):
        claim = f"{kind_of(plan.subject) if plan.subject.noun else 'something'} was in view all the time"
        result = await absence(context, "sight", f"the {claim}" if plan.subject.noun else claim, not plan.negated)
        return replace(result, citations=await cite(context, visits))
    stream, start, end = max(free, key=lambda one: one[2] - one[1])
    when = tell_stretch(context, stream, start, end)
    text = f"{'yes' if plan.negated else 'no'}, {none_of(plan.subjects)} was in view {when}"
    citation = Citation(stream, (start + end) / 2, end, "frame", "the empty view")
    return Result(sentence(text), value=plan.negated, confidence=MEASURED, citations=(citation,))


async def _has_supposed_colour(context: QueryContext, subject: Subject) -> Result:
    plan = context.plan
    visits = (await select(context, subject))[: 1 if subject.ordinal else None]
    if not visits:
        await fail_premise(context, subject)
    colours = await colours_of(context, [visit.sighting for visit in visits], subject.part)
    matching = [has_colour(chances, plan.supposed_colours) for chances in colours]
    every = bool({"all", "every", "both"}.intersection(plan.text.lower().split()))
    holds = all(matching) if every else any(matching)
    visits = [visit for visit, matches in zip(visits, matching, strict=True) if matches == holds]
    seen = (
        plan.supposed_colours
        if holds
        else [str(likeliest(own)) for own, match in zip(colours, matching, strict=True) if not match]
    )
    who = (
        the(subject)
        if len(matching) == 1
        else f"the {kind_of(subject)} at {tell_moment(context, visits[0].stream, visits[0].start)}"
    )
    had = "wore" if subject.labels == ["person"] else "was"
    text = f"{'yes' if holds != plan.negated else 'no'}, {who} {had} {seen[0]}"
    return Result(
        sentence(text), value=holds != plan.negated, confidence=BY_APPEARANCE, citations=await cite(context, visits)
    )
