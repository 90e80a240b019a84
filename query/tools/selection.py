"""The visits that a plan asks about, once its event, its ordinal and its other conditions are applied."""

from typing import NoReturn

from framelore.query.embedded.sentences import tell_moments
from framelore.query.embedded.visit_descriptions import cite, counted, none_of, the, verb, whereabouts
from framelore.query.grammar.lexicon import moving_labels
from framelore.query.tools.coverage import CannotTell, absence
from framelore.query.tools.crop_checks import keep_by_action
from framelore.query.tools.visits import Visit, by_ordinal, find_visits, on_weekdays, with_event
from framelore.query.types.context import QueryContext
from framelore.query.types.plan import EventKind, Subject


async def select(context: QueryContext, subject: Subject, event: EventKind | None = None) -> list[Visit]:
    """By start, except that the visit an ordinal picks comes first."""
    return await keep_by_action(context, await _tracked(context, subject, event), subject)


async def _tracked(context: QueryContext, subject: Subject, event: EventKind | None) -> list[Visit]:
    plan = context.plan
    event = event or plan.event
    visits = on_weekdays(context, await find_visits(context, subject))
    asks_kind = subject.noun and (plan.want == "list" or plan.attribute == "kind")
    if asks_kind and visits and all(visit.activity for visit in visits):
        when = tell_moments(context, [(visit.stream, visit.start) for visit in visits])
        reason = f"{visits[0].sighting.text} {when}, and I can't tell which kind"
        raise CannotTell(reason, citations=await cite(context, visits))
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
        return by_ordinal([visit for visit in visits if visit.arrived], subject)
    kept = await with_event(context, sorted(own, key=lambda visit: visit.start), event, subject)
    return [visit for visit in own if visit in kept]


async def fail_premise(context: QueryContext, subject: Subject) -> NoReturn:
    """A what, who or when about something that was not seen is unknown."""
    if context.plan.event != "present" and await select(context, subject, "present"):
        reason = {"leave": "has not left", "return": "did not come back", "stop": "did not stop"}
        raise CannotTell(
            f"{the(subject)} {reason.get(context.plan.event, 'was there all along')}", final=True, absent=True
        )
    result = await absence(context, "sight", denial(context, [subject]), None, subject.labels)
    raise CannotTell(
        result.text.removesuffix("."), final=is_hard_to_miss(subject), citations=result.citations, absent=True
    )


def denial(context: QueryContext, subjects: list[Subject], seen: bool = False) -> str:
    """`seen` says that one was there, though it did not do what is asked."""
    plan, subject = context.plan, subjects[0]
    event = plan.event if seen or plan.event in ("leave", "return", "stop") else "present"
    happened = "stayed that long" if plan.longer_than else "stayed that briefly" if plan.shorter_than else verb(event)
    anchor = f" {plan.anchor.relation} that" if plan.anchor and plan.anchor.relation != "while" else ""
    return f"{none_of(subjects)} {happened}{whereabouts(subject)}{' then' if plan.anchor and not anchor else anchor}"


def is_hard_to_miss(subject: Subject) -> bool:
    """The detector seldom overlooks a person, a vehicle or an animal. A cup or a book it often does."""
    return not moving_labels().isdisjoint(subject.labels)
