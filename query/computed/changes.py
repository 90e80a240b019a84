"""Whether, when and by whom a thing was left or taken, and whether it is still there."""

from dataclasses import replace

from framelore.ingest.types.observations import Activity
from framelore.memory.views.coverage import without_background
from framelore.query.computed.absence import CannotTell, absence, attended, gap_note, missed
from framelore.query.computed.descriptions import describe, whereabouts
from framelore.query.computed.selection import find_visits, select
from framelore.query.tools.activity import Untracked, left_lying, read_untracked
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS
from framelore.query.tools.visits import cite, cite_activity, in_zone, to_visit
from framelore.query.types.context import Citation, QueryContext, Result, total_seconds, yes_or_no
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import Subject
from framelore.query.types.sentences import sentence, tell_list, with_article


async def changes(context: QueryContext) -> Result:
    query, thing = context.query, context.query.thing
    assert thing
    await attended(context, "sight")
    stored = _placed(context, thing, await read_untracked(context.store, context.window))
    lying = _placed(context, thing, await left_lying(context.store, context.window, context.window.until))
    named = [one for one in lying if _is(one, thing)]
    if query.change == "there":
        return await _there(context, thing, named, stored)
    done = [one for one in stored if one.kind == query.change]
    if found := [one for one in done if _is(one, thing)]:
        return await _tell(context, found)
    if done:
        when = context.tell_starts(done)
        reason = f"{done[0].text} {when}, and I can't tell whether it was {with_article(thing.noun)}"
        raise CannotTell(reason, _cite(done), final=True)
    value = False if query.operation == "exists" else None
    if query.change == "taken" and named and thing.noun:
        return await _still_lying(context, named[-1], value)
    # A small thing, or one that is handed over, leaves no mark on the background.
    anyone = Subject(labels=sorted(MOVING), zone=thing.zone)
    what = f"{f'no {thing.noun}' if thing.noun else 'nothing'} being {query.change}"
    if moved := await find_visits(context, anyone):
        reason = f"I saw {what}, but can miss that. There was movement {context.tell_starts(moved)}"
        raise CannotTell(reason, await cite(context, moved), final=True)
    if total_seconds(await without_background(context.store, context.window)) > NOTABLE_GAP_SECONDS:
        raise CannotTell("I can tell that only on a fixed camera")
    return await absence(context, "sight", f"nothing moved{whereabouts(thing)}, and I saw {what}", value)


def _placed(context: QueryContext, thing: Subject, stored: list[Untracked]) -> list[Activity]:
    visits = list(map(to_visit, stored))
    visits = in_zone(context, visits, thing.zone) if thing.zone else visits
    found = [visit.activity for visit in visits if visit.activity and visit.activity.kind != "moved"]
    if thing.place and found:
        streams = context.window.streams
        if streams[1:] or context.settings.stream(streams[0]).zones:
            reason = f"I can't tell what is at the {thing.place}. A zone of that name would tell"
            raise CannotTell(reason, _cite(found), final=True)
        context.notes[f"That is for the whole view: no zone is called “{thing.place}”."] = None
    return found


def _is(change: Activity, thing: Subject) -> bool:
    return not thing.noun or change.name == thing.noun


async def _there(context: QueryContext, thing: Subject, lying: list[Activity], stored: list[Activity]) -> Result:
    query = context.query
    own = [one for one in stored if _is(one, thing)]
    if lying and query.now:
        return await _still_lying(context, lying[-1], not query.negated)
    if found := [] if query.now else own or lying:
        return yes_or_no(True, f"{found[0].text} at {context.tell_start(found[0])}", _cite(found[:1]))
    if own and own[-1].kind == "taken":
        return yes_or_no(query.negated, f"{own[-1].text} at {context.tell_start(own[-1])}", _cite(own[-1:]))
    seen = await find_visits(context, thing) if thing.labels else []
    if seen := [visit for visit in seen if visit.ongoing or not query.now]:
        text = f"{with_article(thing.noun)} was seen {context.tell_starts(seen)}"
        return replace(yes_or_no(not query.negated, text, await cite(context, seen)), route="pictures.thing")
    raise CannotTell(f"I found no {thing.noun}, but can miss such a thing", _cite(stored))


async def _still_lying(context: QueryContext, left: Activity, value: bool | None) -> Result:
    """However short a gap since then, it may have gone in it: the background is begun anew, and would not miss it."""
    since = replace(context.window, streams=(left.stream,), since=left.start)
    since_then = replace(context, window=since, query=context.query.model_copy(update={"now": False}))
    seen = f"{left.text} at {context.tell_start(left)}"
    if holes := await missed(since_then, "sight"):
        gaps = gap_note(since_then, "sight", holes) or " I wasn't watching for a moment."
        reason = f"{seen}, and I can't tell whether it was taken.{gaps.removesuffix('.')}"
        raise CannotTell(reason, _cite([left]), final=True)
    result = await absence(since_then, "sight", f"{seen}, and has not been taken", value)
    return replace(result, citations=_cite([left]))


async def _tell(context: QueryContext, found: list[Activity]) -> Result:
    query = context.query
    if query.occurrence:
        if abs(query.occurrence) > len(found):
            raise CannotTell("I didn't see that so often", _cite(found), final=True)
        found = [found[query.occurrence - (query.occurrence > 0)]]
    subject = query.subjects[0] if query.subjects else Subject(noun="person", labels=["person"])
    people = await select(context, subject) if query.subjects or query.attribute else []
    there = [visit for visit in people if any(visit.sighting.id in one.sightings for one in found)]
    is_anyone = subject == Subject(noun="person", labels=["person"]) and not query.attribute
    if not (there or is_anyone):
        when = context.tell_starts(found)
        raise CannotTell(f"{found[0].text} {when}, and I can't tell by whom", _cite(found), final=True)
    if not is_anyone:
        found = [one for one in found if any(visit.sighting.id in one.sightings for visit in there)]
    text = tell_list([f"{one.text} at {context.tell_start(one)}" for one in found])
    if there:
        text += f", with {tell_list(await describe(context, there, subject))} there"
    citations = (*_cite(found), *await cite(context, there))
    if query.operation == "exists":
        return yes_or_no(True, text, citations)
    return Result(sentence(text), citations=citations)


def _cite(changes: list[Activity]) -> tuple[Citation, ...]:
    return tuple(cite_activity(one, one.start, one.end) for one in changes)
