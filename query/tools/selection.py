"""The visits that a plan asks about, once its event, its ordinal and its other conditions are applied.

Where there are none, it words the denial.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from framelore.memory.types.records import Caption
from framelore.query.embedded.visit_descriptions import cite, counted, none_of, the, verb, whereabouts
from framelore.query.grammar.lexicon import moving_labels
from framelore.query.tools.coverage import CannotTell, absence
from framelore.query.tools.crop_checks import keep_by_action
from framelore.query.tools.visits import Visit, by_ordinal, find_visits, on_weekdays, with_event
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.plan import EventKind, Subject
from framelore.query.types.sentences import tell_moments

DOUBTED_CONFIDENCE = 0.35
"""The confidence of a "no" about a small thing that a caption speaks of. It lets a costlier method try."""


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
    # "The cat" is one cat, whatever re-identification says.
    one_only = subject.definite and not subject.ordinal and subject.labels != ["person"]
    if not subject.ordinal:
        return await with_event(context, visits, event, one_only)
    if not subject.definite or event in ("move", "stop"):
        # "When did someone last leave" counts departures. "When did the last person leave" counts people.
        visits = await with_event(context, visits, event, one_only)
        if event == "leave":
            visits.sort(key=lambda visit: visit.end)
        return by_ordinal(visits, subject)[:1]
    own = by_ordinal(visits, subject)
    if visits and not own:
        individuals = len({visit.individual for visit in visits} if subject.labels == ["person"] else visits)
        raise CannotTell(f"I saw only {counted(subject, individuals)}", final=True)
    if event == "arrive":
        return by_ordinal([visit for visit in visits if visit.arrived], subject)
    kept = await with_event(context, sorted(own, key=lambda visit: visit.start), event, one_only)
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
