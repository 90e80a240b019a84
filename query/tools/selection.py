"""The visits that a plan asks about, once its event, its ordinal and its other conditions are applied."""

from datetime import datetime
from typing import NoReturn

from framelore.query.embedded.visit_descriptions import counted, none_of, the, verb, whereabouts
from framelore.query.grammar.lexicon import moving_labels
from framelore.query.tools.coverage import CannotTell, absence
from framelore.query.tools.crop_checks import keep_by_action
from framelore.query.tools.visits import Visit, by_ordinal, find_visits, with_event
from framelore.query.types.context import QueryContext
from framelore.query.types.plan import EventKind, Subject


async def select(context: QueryContext, subject: Subject, event: EventKind | None = None) -> list[Visit]:
    """By start, except that the visit an ordinal picks comes first."""
    return await keep_by_action(context, await _tracked(context, subject, event), subject)


async def _tracked(context: QueryContext, subject: Subject, event: EventKind | None) -> list[Visit]:
    plan = context.plan
    event = event or plan.event
    visits = await find_visits(context, subject)
    if plan.weekdays:
        visits = [v for v in visits if datetime.fromtimestamp(v.start, context.zone).weekday() in plan.weekdays]
    longest, shortest = plan.shorter_than or float("inf"), plan.longer_than or 0
    visits = [visit for visit in visits if shortest <= visit.end - visit.start <= longest]
    if not subject.ordinal:
        return await with_event(context, visits, event, subject)
    if not subject.definite or event in ("move", "stop"):
        # "When did someone last leave" counts departures. "When did the last person leave" counts people.
        visits = await with_event(context, visits, event, subject)
        if event == "leave":
            visits.sort(key=lambda visit: visit.end)
        return by_ordinal(visits, subject)[:1]
    own = by_ordinal(visits, subject)
    if visits and not own:
        individuals = len({visit.individual for visit in visits} if subject.labels == ["person"] else visits)
        raise CannotTell(f"I saw only {counted(subject, individuals)}", final=True)
    if event == "arrive":
        return own
    kept = await with_event(context, sorted(own, key=lambda visit: visit.start), event, subject)
    return [visit for visit in own if visit in kept]


async def fail_premise(context: QueryContext, subject: Subject) -> NoReturn:
    """A what, who or when about something that was not seen is unknown."""
    if context.plan.event != "present" and await select(context, subject, "present"):
        reason = {"leave": "has not left", "return": "did not come back", "stop": "did not stop"}
        raise CannotTell(f"{the(subject)} {reason.get(context.plan.event, 'was there all along')}", final=True)
    result = await absence(context, "sight", denial(context, [subject]), None, subject.labels)
    raise CannotTell(result.text.removesuffix("."), final=is_hard_to_miss(subject), citations=result.citations)


def denial(context: QueryContext, subjects: list[Subject]) -> str:
    plan, subject = context.plan, subjects[0]
    event = plan.event if plan.event in ("leave", "return", "stop") else "present"
    happened = "stayed that long" if plan.longer_than else "stayed that briefly" if plan.shorter_than else verb(event)
    anchor = f" {plan.anchor.relation} that" if plan.anchor and plan.anchor.relation != "while" else ""
    return f"{none_of(subjects)} {happened}{whereabouts(subject)}{' then' if plan.anchor and not anchor else anchor}"


def is_hard_to_miss(subject: Subject) -> bool:
    """The detector seldom overlooks a person, a vehicle or an animal. A cup or a book it often does."""
    return not moving_labels().isdisjoint(subject.labels)
