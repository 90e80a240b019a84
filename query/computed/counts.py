"""How many there were."""

from collections.abc import Sequence
from operator import attrgetter

from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.views.coverage import without_background
from framelore.query.computed.absence import tell_gaps
from framelore.query.computed.descriptions import VisitRows, counted, kind_of, the, verb, whereabouts
from framelore.query.computed.returns import doubt, possible_returns
from framelore.query.computed.selection import check_no_return, deny, is_hard_to_miss, select
from framelore.query.tools.visits import Visit, busiest, cite, count_individuals
from framelore.query.types.context import QueryContext, Result, total_seconds
from framelore.query.types.query import Query, Subject
from framelore.query.types.sentences import sentence, tell_count, tell_list, tell_times

CROWD_SIZE = 5
"""Among so many at once tracks break and cross, so the number in view is surer than the number of individuals."""
MOVING_SHARE = 0.25
"""With so much of their time seen by a moving camera, things are counted at once. Each pan or cut begins new tracks."""
ESTIMATE_SHARE = 0.1
"""A number of people that may be too high by no more than this is given as "about"."""
MAX_COMPARED = 200
"""Visits. Among more, possible returns are not sought, and the number of people is always given so."""


async def count(context: QueryContext) -> Result:
    query, subject = context.query, context.query.subject
    found = [await (_others if query.negated else select)(context, one) for one in query.subjects]
    visits = sorted({(v.sighting.id, v.start): v for own in found for v in own}.values(), key=lambda visit: visit.start)
    if not visits:
        return await deny(context, query.subjects, 0)
    most, (start, end), stream = busiest(visits)
    is_fixed = not is_hard_to_miss(subject) and query.event == "present"
    is_crowd = most >= CROWD_SIZE and query.event == "present"
    is_peak = query.unit == "at_once" or query.extreme == "most"
    # "How many times is it shown" asks for the very appearances that a cut makes.
    asks_times = query.unit == "times"
    when = context.tell_moments([(visit.stream, time_of(context, visit)) for visit in visits])
    if has_no_number(visits) and not asks_times and (subject.noun or query.unit == "individuals"):
        text = f"{kind_of(subject, 2)} {verb(query.event, 2)}{whereabouts(subject)} {when}, and I can't tell how many"
        return Result(sentence(text), known=False, citations=await cite(context, visits))
    why = None if is_peak or asks_times else await why_uncountable(context, visits)
    if is_peak or why or (query.unit is None and (is_fixed or is_crowd)):
        there = [visit for visit in visits if visit.stream == stream and visit.start <= start and visit.end >= end]
        start = max(start, context.window.since)
        text = f"{'up to ' * (most > 1)}{counted(subject, most)} {'at once' if most > 1 else 'at a time'}"
        text = sentence(f"{text}{whereabouts(subject)}, at {context.tell_moment(stream, start)}")
        text += f" {sentence(f'{why}, so there may have been more in all')}" if why else ""
        return Result(text, value=most, citations=await cite(context, there or visits, start))
    individuals = count_individuals(visits)
    is_of_people = query.unit is None and subject.labels == ["person"] and not subject.visits
    by_individual = query.unit == "individuals" or is_of_people
    if subject.name or subject.ordinal or subject.single:
        await check_no_return(context, subject)
    is_compared = by_individual and not subject.name and len(visits) <= MAX_COMPARED
    unsure = await possible_returns(context, visits) if is_compared else []
    if _depends_on(query, individuals, len(unsure)):
        raise await doubt(context, unsure, f"I saw {individuals - len(unsure)} to {individuals} people. ")
    if query.subjects[1:]:
        numbers = [count_individuals(own) if by_individual else len(own) for own in found]
        text = f"{tell_list(list(map(counted, query.subjects, numbers)))}, {when}"
    elif subject.name or subject.ordinal:
        text = f"{the(subject)} {verb(query.event)} {tell_times(len(visits))}, {when}"
    elif individuals == len(visits):
        what = counted(subject.model_copy(update={"attributes": []}) if query.negated else subject, individuals)
        text = f"{what + whereabouts(subject) if subject.noun else tell_count(individuals, 'sighting')}, {when}"
    elif by_individual:
        text = f"{counted(subject, individuals)}{whereabouts(subject)}, in {tell_count(len(visits), 'visit')}, {when}"
    else:
        who = counted(subject, individuals)
        text = f"{tell_times(len(visits))}{whereabouts(subject)}, {when}, by what looks like {who}"
    value = individuals if by_individual and not subject.name else len(visits)
    is_rough = unsure or is_crowd or (by_individual and len(visits) > MAX_COMPARED)
    is_estimate = is_rough and most < len(visits) and not (subject.name or subject.ordinal)
    text = sentence(f"about {text}" if is_estimate else text) + await tell_gaps(context)
    return Result(text, value=value, citations=await cite(context, visits), rows=VisitRows(context, visits))


def _depends_on(query: Query, individuals: int, unsure: int) -> bool:
    """Whether the answer would be another if so many of the individuals were others come back."""
    if query.operation == "count":
        return unsure > ESTIMATE_SHARE * individuals
    bounds = (query.at_least, None if query.at_most is None else query.at_most + 1)
    return any(bound is not None and individuals - unsure < bound <= individuals for bound in bounds)


def has_no_number(visits: Sequence[Visit]) -> bool:
    """One patch of motion may be a herd, and two may be one animal."""
    return len(visits) > 1 and any(visit.activity for visit in visits)


async def why_uncountable(context: QueryContext, visits: Sequence[Visit]) -> str | None:
    """Why only the most in view at once can be given, if that is not all of them."""
    if len(visits) < 2 or busiest(visits)[0] == len(visits):
        return None
    parts = [one for one in await without_background(context.store, context.window) if one.camera == "moving"]
    moving = {name: IntervalSet((p.start, p.end) for p in parts if p.stream == name) for name in context.window.streams}
    shaken = sum((IntervalSet([(v.start, v.end)]) & moving[v.stream]).seconds for v in visits if moving[v.stream])
    return "the camera moves or the film is cut" if shaken > MOVING_SHARE * total_seconds(visits) else None


async def _others(context: QueryContext, subject: Subject) -> list[Visit]:
    """The visits of those that were not red, or did not come back."""
    whose = attrgetter("individual" if context.query.event == "return" else "sighting.id")
    excluded = set(map(whose, await select(context, subject)))
    everyone = await select(context, subject.model_copy(update={"attributes": []}), "present")
    return [visit for visit in everyone if whose(visit) not in excluded]


def time_of(context: QueryContext, visit: Visit) -> float:
    return visit.end if context.query.event == "leave" else max(visit.start, context.window.since)
