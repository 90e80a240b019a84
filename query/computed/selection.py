"""The visits that a query asks about. Where there are none, it words the denial."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from math import inf
from typing import NoReturn

from framelore.memory.types.records import Entity
from framelore.memory.views.appearances import aliases
from framelore.query.computed.absence import CannotTell, absence, attended
from framelore.query.computed.descriptions import counted, kind_of, none_of, the, verb, whereabouts
from framelore.query.computed.looks import is_in_view, keep_by_colour, keep_by_kind, keep_by_traits
from framelore.query.computed.returns import doubt, possible_returns
from framelore.query.tools.activity import is_subject, read_untracked
from framelore.query.tools.geometry import goes_so, stays_near
from framelore.query.tools.tracks import TrackFilter, across, find_tracks
from framelore.query.tools.visits import (
    Visit,
    cite,
    count_individuals,
    from_onset,
    in_window,
    in_zone,
    to_visit,
    with_event,
)
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import EventKind, Subject


async def select(context: QueryContext, subject: Subject, event: EventKind | None = None) -> list[Visit]:
    """By start, except that the visit an ordinal picks comes first."""
    query = context.query
    candidates = await likeliest_meant(context, on_weekdays(context, await find_visits(context, subject)), subject)
    is_joint = query.operation == "count" or query.supposed_colours or query.throughout
    if is_joint or subject.ordinal or (query.negated and not query.company):
        await require_one(context, candidates, subject)
    visits = await confirmed(context, await _tracked(context, candidates, subject, event or query.event), subject)
    if query.operation != "exists" or (subject.traits and query.event != "present"):
        # "When did the customer leave" means one who left. Whether their colours agree is seen later.
        await require_one(context, [] if query.attribute == "colour" else visits, subject)
    elif 0 < count_individuals(visits) < count_individuals(candidates):
        # What is true of all of them, or of none, is true of whoever is meant.
        await require_one(context, candidates, subject)
    return visits


async def presupposed(context: QueryContext, subject: Subject, event: EventKind | None = None) -> list[Visit]:
    """As `select`, for a question that takes it that there was one."""
    return await select(context, subject, event) or await fail_premise(context, subject)


async def find_visits(context: QueryContext, subject: Subject) -> list[Visit]:
    """By start. The subject's ordinal, and what only a look can confirm, are not applied."""
    await attended(context, "sight")
    own = [context.settings.stream(name) for name in context.window.streams]
    for name in filter(None, (subject.zone, subject.line)):
        if not any(name in one.zones or name in one.lines for one in own):
            raise CannotTell(
                f"no zone or line is called “{name}” on {context.tell_streams(context.window.streams)}", final=True
            )
    query, labels = context.query, sorted(set(subject.labels) - set(context.query.ignore))
    placed = subject.zone or subject.line or subject.came_from or subject.went_to or subject.place_labels
    paths = bool(placed or query.attribute or query.event == "stop" or query.group_by == "zone")
    seen = await find_tracks(context, TrackFilter(labels=labels), paths) if labels else []
    visits = [visit for visit in seen if not visit.sighting.in_doubt]
    if not subject.noun:
        visits = [visit for visit in visits if not visit.is_fixture or visit.sighting.label == "person"]
    if not subject.noun or subject.labels[1:]:
        moved = await read_untracked(context.store, context.window, paths)
        visits += [to_visit(one) for one in moved if is_subject(one.activity, subject, query.ignore)]
    if subject.individuals:
        visits = await _of_individuals(context, visits, subject)
    if subject.zone:
        visits = in_zone(context, visits, subject.zone)
    if subject.line:
        visits = await asyncio.to_thread(across, context, visits, subject.line, subject.direction)
    visits = [visit for visit in visits if goes_so(visit.sighting, subject)]
    if subject.place and visits:
        visits = await _at_place(context, visits, subject)
    visits = await keep_by_kind(context, await keep_by_colour(context, visits, subject), subject)
    if not subject.noun:
        # What stands still is not "something", but a room with a sleeper in it is not empty.
        visits = [v if query.negated and v.sighting.label == "person" else from_onset(v) for v in visits]
    return in_window(context, visits)


async def confirmed(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    """Raises CannotTell where the tracks leave the rest of the subject open."""
    if visits and subject.untold:
        help = "A line or a zone there would tell" if subject.untold.startswith("went") else "A served model could"
        await _refuse(context, visits, subject, f", and I can't tell whether one {subject.untold}. {help}")
    return await keep_by_traits(context, visits, subject)


async def likeliest_meant(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    """Among several people, "she" is a woman."""
    if subject.single and subject.likely and count_individuals(visits) > 1:
        narrower = subject.model_copy(update={"noun": subject.likely, "narrower": True})
        return await keep_by_kind(context, visits, narrower) or visits
    return visits


async def require_one(context: QueryContext, visits: list[Visit], subject: Subject) -> None:
    """ "He" and "the customer" are one individual. Raises CannotTell where these are several."""
    if subject.single and count_individuals(visits) > 1:
        await _refuse(context, visits, subject.model_copy(update={"traits": []}), ". Say which you mean")


async def _refuse(context: QueryContext, visits: list[Visit], subject: Subject, why: str) -> NoReturn:
    seen = counted(subject, count_individuals(visits))
    when = context.tell_starts(visits)
    text = f"{visits[0].sighting.text if visits[0].activity else f'I saw {seen}'} {when}{why}"
    raise CannotTell(text, await cite(context, visits), final=True)


async def _tracked(context: QueryContext, visits: list[Visit], subject: Subject, event: EventKind) -> list[Visit]:
    query = context.query
    asks_kind = subject.noun and (query.operation == "list" or query.attribute == "kind")
    if asks_kind and visits and all(visit.activity for visit in visits):
        reason = f"{visits[0].sighting.text} {context.tell_starts(visits)}, and I can't tell which kind"
        raise CannotTell(reason, await cite(context, visits))
    longest, shortest = query.shorter_than or inf, query.longer_than or 0
    visits = [visit for visit in visits if shortest <= visit.seconds <= longest]
    if query.throughout and event == "stop":
        visits = [visit for visit in visits if visit.sighting.stationary]
    # "The cat" is one cat, whatever re-identification says.
    one_only = subject.definite and not subject.ordinal and subject.labels != ["person"]
    is_of_that_visit = query.event != "return" and query.operation != "count" and not (query.now or subject.ordinal)
    if subject.sightings and is_of_that_visit:
        visits = [visit for visit in visits if visit.sighting.id in subject.sightings] or visits
    if not subject.ordinal:
        return await with_event(context, visits, event, one_only)
    if not subject.definite or event == "move":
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


def by_ordinal(visits: Sequence[Visit], subject: Subject) -> list[Visit]:
    """The visit that the ordinal picks, then that individual's other visits. "The third person" counts people."""
    if not subject.ordinal:
        return list(visits)
    ranked = list(visits)
    counts_people = subject.labels == ["person"] and subject.definite and not subject.name
    if counts_people and not subject.visits:
        ends = ranked if subject.ordinal < 0 else reversed(ranked)
        ranked = sorted({visit.individual: visit for visit in ends}.values(), key=lambda visit: visit.start)
    if abs(subject.ordinal) > len(ranked):
        return []
    picked = ranked[subject.ordinal - (subject.ordinal > 0)]
    return [picked, *(visit for visit in visits if visit.individual == picked.individual and visit is not picked)]


def on_weekdays(context: QueryContext, visits: list[Visit]) -> list[Visit]:
    days = context.query.weekdays
    return [v for v in visits if datetime.fromtimestamp(v.start, context.zone).weekday() in days] if days else visits


async def _of_individuals(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    store, ids = context.store, set(subject.individuals)
    while merged := {one.merged_into for one in await store.get(Entity, ids) if one.merged_into} - ids:
        ids |= merged
    ids = await aliases(store, ids)
    own = [visit for visit in visits if visit.individual in ids or visit.sighting.id in subject.sightings]
    is_stable_name = any(str(subject.name).startswith(f"{label.replace(' ', '_')}_") for label in subject.labels)
    doubtful = [visit for visit in visits if not visit.entity or not (is_stable_name or visit.entity.taught_name)]
    if subject.name and doubtful and not own:
        # Appearance changes from day to day, so a failed re-identification is no proof of not having come.
        citations = await cite(context, doubtful)
        raise CannotTell(f"I saw someone, but can't tell whether it was {subject.name}", citations, final=True)
    return own


async def _at_place(context: QueryContext, visits: list[Visit], subject: Subject) -> list[Visit]:
    """A visit must have come near a place that is tracked. Any other may stand for the whole of a lone view."""
    found = await find_tracks(context, TrackFilter(labels=subject.place_labels), True) if subject.place_labels else []
    things, streams = [visit.sighting for visit in found], context.window.streams
    if things and MOVING.issuperset(subject.place_labels):
        return [replace(v, start=start, end=end) for v in visits for start, end in stays_near(v.sighting, things)]
    # Furniture stays where it is while somebody occludes it.
    lasting = [replace(thing, start=-inf, end=inf) if thing.stationary else thing for thing in things]
    if near := [visit for visit in visits if stays_near(visit.sighting, lasting)]:
        return near
    is_lone = len(streams) == 1 and not context.settings.stream(streams[0]).zones
    is_untracked = not things and MOVING.isdisjoint(subject.place_labels)
    if is_lone and is_untracked and await is_in_view(context, str(subject.place)):
        context.notes[f"That is for the whole view: no zone is called “{subject.place}”."] = None
        return visits
    when = context.tell_starts(visits)
    reason = f"I saw {kind_of(subject, 2)} {when}, but can't tell what is at the {subject.place}"
    raise CannotTell(f"{reason}. A zone of that name would tell", await cite(context, visits), final=True)


async def fail_premise(context: QueryContext, subject: Subject) -> NoReturn:
    """A what, who or when about something that was not seen is unknown."""
    if context.query.event == "return":
        await check_no_return(context, subject)
    if context.query.event != "present" and (seen := await select(context, subject, "present")):
        reason = {"leave": "has not left", "return": "did not come back", "stop": "did not stop"}
        text = f"{the(subject)} {reason.get(context.query.event, 'was there all along')}"
        raise CannotTell(text, await cite(context, seen), final=True, absent=True)
    result = await absence(context, "sight", denial(context, [subject]), None, subject.labels)
    raise CannotTell(result.text.removesuffix("."), result.citations, final=is_hard_to_miss(subject), absent=True)


async def deny(context: QueryContext, subjects: list[Subject], value: bool | int) -> Result:
    query, subject = context.query, subjects[0]
    check_hard_to_miss(subjects)
    if context.query.event == "return":
        await check_no_return(context, subject)
    claim, seen = denial(context, subjects), []
    if subject.definite and (query.event in ("return", "leave", "stop") or subject.traits):
        if not (seen := await select(context, subject.model_copy(update={"traits": []}), "present")):
            await fail_premise(context, subject)
        undone = {"return": "was not seen again", "leave": "has not left", "stop": "did not stop"}
        claim = f"{the(subject)} {undone[query.event]}" if query.event in undone else claim
    elif query.event in ("arrive", "move") and (seen := await _seen_anyway(context, subjects)):
        is_the_one = subject.definite and query.event == "move" and not subjects[1:]
        claim = f"{the(subject)} did not move" if is_the_one else denial(context, subjects, seen=True)
    result = await absence(context, "sight", claim, value, [label for one in subjects for label in one.labels])
    return replace(result, citations=(*await cite(context, seen), *result.citations))


async def check_no_return(context: QueryContext, subject: Subject) -> None:
    """Raises CannotTell where one of them may have come back unrecognised."""
    if subject.labels == ["person"] and (own := await select(context, subject, "present")):
        everyone = await find_visits(context, Subject(noun="person", labels=["person"]))
        if unsure := await possible_returns(context, everyone, {visit.individual for visit in own}):
            raise await doubt(context, unsure)


async def _seen_anyway(context: QueryContext, subjects: list[Subject]) -> list[Visit]:
    """Those that were there without coming or passing, such as a parked car."""
    with suppress(CannotTell):
        return [visit for subject in subjects for visit in await select(context, subject, "present")]
    return []


def denial(context: QueryContext, subjects: list[Subject], seen: bool = False) -> str:
    """`seen` says that one was there, though it did not do what is asked."""
    query, subject = context.query, subjects[0]
    event = query.event if seen or query.event in ("leave", "return", "stop") else "present"
    happened = "stayed that long" if query.longer_than else "stayed that briefly" if query.shorter_than else verb(event)
    if query.throughout and event == "stop":
        happened = "stood still all the time"
    anchor = f" {query.anchor.relation} that" if query.anchor and query.anchor.relation != "while" else ""
    return f"{none_of(subjects)} {happened}{whereabouts(subject)}{' then' if query.anchor and not anchor else anchor}"


def is_hard_to_miss(subject: Subject) -> bool:
    return not MOVING.isdisjoint(subject.labels)


def check_hard_to_miss(subjects: Sequence[Subject]) -> None:
    """That the detector did not find a small thing is no "no"."""
    for subject in subjects:
        if not is_hard_to_miss(subject):
            raise CannotTell(f"I found no {kind_of(subject)}, but can miss such a thing", absent=True)


def extreme_of(context: QueryContext, visits: list[Visit]) -> Visit:
    if context.query.extreme == "longest":
        return max(visits, key=lambda visit: visit.seconds)
    return min([visit for visit in visits if not visit.ongoing] or visits, key=lambda visit: visit.seconds)
