"""Whether something was there, and how many."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.types.records import Caption
from framelore.memory.views.coverage import without_background
from framelore.query.embedded.sentences import (
    sentence,
    tell_count,
    tell_list,
    tell_moment,
    tell_moments,
    tell_stretch,
    tell_times,
)
from framelore.query.embedded.visit_descriptions import (
    VisitRows,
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
from framelore.query.tools.coverage import MEASURED, CannotTell, absence, attended, gap_note, missed
from framelore.query.tools.geometry import TimePair, crowded, peak, subtract, union
from framelore.query.tools.selection import denial, fail_premise, is_hard_to_miss, select
from framelore.query.tools.visits import Visit
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.plan import Subject

BY_APPEARANCE = 0.75
"""The confidence of what rests on re-identification."""
DOUBTED_CONFIDENCE = 0.35
"""The confidence of a "no" about a small thing that a caption speaks of. It lets a costlier method try."""
CROWD_SIZE = 5
"""Among so many at once tracks break and cross, so the number in view is surer than the number of individuals."""
MOVING_SHARE = 0.25
"""With so much of their time seen by a moving camera, things are counted at once. Each pan or cut begins new tracks."""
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


async def deny(context: QueryContext, subjects: list[Subject], value: bool | int) -> Result:
    plan, subject = context.plan, subjects[0]
    claim, seen = denial(context, subjects), []
    if plan.event in ("return", "leave") and subject.definite:
        if not (seen := await select(context, subject, "present")):
            await fail_premise(context, subject)
        claim = f"{the(subject)} {'was not seen again' if plan.event == 'return' else 'has not left'}"
    elif plan.event in ("arrive", "move") and (seen := await _seen_anyway(context, subjects)):
        is_the_one = subject.definite and plan.event == "move" and not subjects[1:]
        claim = f"{the(subject)} did not move" if is_the_one else denial(context, subjects, seen=True)
    result = await absence(context, "sight", claim, value, [label for one in subjects for label in one.labels])
    result = replace(result, citations=(*await cite(context, seen), *result.citations))
    if not is_hard_to_miss(subject) and await context.resources.store.match_words(
        Caption, subject.noun, context.window, 1
    ):
        return replace(result, confidence=DOUBTED_CONFIDENCE)
    return result


async def _seen_anyway(context: QueryContext, subjects: list[Subject]) -> list[Visit]:
    """Those that were there without coming or passing, such as a parked car."""
    with suppress(CannotTell):
        return [visit for subject in subjects for visit in await select(context, subject, "present")]
    return []


async def count(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    subject = plan.subject
    found = [await (_others if plan.negated else select)(context, one) for one in plan.subjects]
    visits = sorted({(v.sighting.id, v.start): v for own in found for v in own}.values(), key=lambda visit: visit.start)
    if not visits:
        return await deny(context, plan.subjects, 0)
    most, (start, end), stream = busiest(visits)
    is_fixed = not is_hard_to_miss(subject) and plan.event == "present"
    is_crowd = most >= CROWD_SIZE and plan.event == "present"
    is_peak = plan.unit == "at_once" or plan.extreme == "most"
    # "How many times is it shown" asks for the very appearances that a cut makes.
    asks_times = plan.unit == "sightings" and any(token.text in ("times", "often") for token in context.parse.tokens)
    why = None if is_peak or asks_times else await why_uncountable(context, visits, plan.unit == "individuals")
    if is_peak or why or (plan.unit is None and (is_fixed or is_crowd)):
        there = [visit for visit in visits if visit.stream == stream and visit.start <= start and visit.end >= end]
        start = max(start, context.window.since)
        text = f"{'up to ' * (most > 1)}{counted(subject, most)} {'at once' if most > 1 else 'at a time'}"
        text = sentence(f"{text}{whereabouts(subject)}, at {tell_moment(context, stream, start)}")
        return Result(
            f"{text} {sentence(f'{why}, so there may have been more in all')}" if why else text,
            value=most,
            confidence=BY_APPEARANCE if is_crowd or why else MEASURED,
            citations=await cite(context, there or visits, start),
        )
    individuals = len({visit.individual for visit in visits})
    by_individual = plan.unit == "individuals" or (
        plan.unit is None and subject.labels == ["person"] and "visit" not in subject.phrase.split()
    )
    when = tell_moments(context, [(visit.stream, time_of(context, visit)) for visit in visits])
    if plan.others:
        parts = [
            counted(one, len({v.individual for v in own}) if by_individual else len(own))
            for one, own in zip(plan.subjects, found, strict=True)
        ]
        text = f"{tell_list(parts)}, {when}"
    elif subject.name or subject.ordinal:
        text = f"{the(subject)} {verb(plan.event)} {tell_times(len(visits))}, {when}"
    elif individuals == len(visits):
        what = counted(subject.model_copy(update={"attributes": []}) if plan.negated else subject, individuals)
        text = (
            f"{what}{whereabouts(subject)}, {when}"
            if subject.noun
            else f"{tell_count(individuals, 'sighting')}, {when}"
        )
    elif by_individual:
        text = f"{counted(subject, individuals)}{whereabouts(subject)}, in {tell_count(len(visits), 'visit')}, {when}"
    else:
        who = counted(subject, individuals)
        text = f"{tell_times(len(visits))}{whereabouts(subject)}, {when}, by what looks like {who}"
    return Result(
        sentence(text) + gap_note(context, "sight", await missed(context, "sight")),
        value=individuals if by_individual and not subject.name else len(visits),
        confidence=BY_APPEARANCE if by_individual else MEASURED,
        citations=await cite(context, visits),
        rows=VisitRows(context, visits),
    )


async def why_uncountable(context: QueryContext, visits: Sequence[Visit], individuals: bool = False) -> str | None:
    """Why only the most in view at once can be given, if that is not all of them."""
    if len(visits) < 2 or busiest(visits)[0] == len(visits):
        return None
    parts = [one for one in await without_background(context.resources.store, context.window) if one.camera == "moving"]
    moving = {name: IntervalSet((p.start, p.end) for p in parts if p.stream == name) for name in context.window.streams}
    shaken = sum((IntervalSet([(v.start, v.end)]) & moving[v.stream]).seconds for v in visits if moving[v.stream])
    if shaken > MOVING_SHARE * sum(visit.end - visit.start for visit in visits):
        return "the camera moves or the film is cut"
    return "I can't tell them apart" if individuals and any(visit.activity for visit in visits) else None


async def _others(context: QueryContext, subject: Subject) -> list[Visit]:
    """The visits of those that were not red, or did not come back."""
    excluded = await select(context, subject)
    everyone = await select(context, subject.model_copy(update={"attributes": []}), "present")
    if context.plan.event == "return":
        return [visit for visit in everyone if visit.individual not in {one.individual for one in excluded}]
    return [visit for visit in everyone if visit.sighting.id not in {one.sighting.id for one in excluded}]


def time_of(context: QueryContext, visit: Visit) -> float:
    return visit.end if context.plan.event == "leave" else max(visit.start, context.window.since)


def busiest(visits: Sequence[Visit]) -> tuple[int, TimePair, str]:
    """The most in view at once, when, and on which stream."""
    streams = dict.fromkeys(visit.stream for visit in visits)
    peaks = [(*peak([(v.start, v.end) for v in visits if v.stream == stream]), stream) for stream in streams]
    return max(peaks, key=lambda one: one[0])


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
