"""What stands in the way of a "no": nameless motion, a thing that was left, a still figure, and a broken track."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from framelore.ingest.background.kinds import KindClassifier
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import BroadName
from framelore.memory.views.appearances import light_appearances
from framelore.memory.views.coverage import covered, without_background
from framelore.query.computed.absence import asked_time
from framelore.query.computed.backlog import as_clause, rests_on_absence
from framelore.query.computed.selection import on_weekdays
from framelore.query.tools.activity import could_be, left_lying, read_untracked
from framelore.query.tools.colours import known_crops
from framelore.query.tools.coverage import FRESH_SECONDS, NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE
from framelore.query.tools.tracks import perhaps_across
from framelore.query.tools.visits import Visit, busiest, cite, in_zone, to_visit
from framelore.query.types.context import Citation, QueryContext, Result, total_seconds
from framelore.query.types.query import Subject
from framelore.query.types.sentences import sentence, tell_count, tell_duration, with_article, with_note

NEAREST_KINDS = 2
"""The nearest alone may be a pun: a rat is like a mouse, which the detector knows from desks. More doubt more "no"s."""
PAUSE_SECONDS = 10.0
"""People stand still for this long. A figure that has been watched for less may well be one of them."""
STILL_FIGURE = "I see what looks like a person, but it has not moved: it may be a picture, or someone asleep."


async def qualify_by_doubts(context: QueryContext, result: Result) -> Result:
    """Whatever route gave the result."""
    query = context.query
    if query.about not in (None, "tracks") or query.sense == "hearing" or query.same or query.supposed_colours:
        return result
    is_count = result.known and query.operation == "count"
    if (is_count or _denies(context, result)) and (unseen := await _unseen_crossings(context)):
        counted = f"I counted {result.value}, but there may have been more. " * bool(is_count and result.value)
        text = f"{counted}I lost track at the line {context.tell_starts(unseen)}, so can't tell who crossed it."
        return _unknown(result, text, (*await cite(context, unseen), *result.citations))
    if not _denies(context, result):
        if not is_count:
            return result
        lookalikes = await _lookalikes(context)
        if (query.now or query.event == "present") and (paused := await _pausing(context, lookalikes)):
            text = f"I counted {result.value}, and see {tell_count(len(paused), 'figure')} more, with no movement yet."
            return _unknown(result, text, (*result.citations, *await cite(context, paused)))
        return await _uncounted(context, await _mention(context, result, lookalikes))
    if doubts := await _activity(context):
        return await _overturn(context, result, doubts)
    lookalikes = await _lookalikes(context)
    figures = [visit for visit in lookalikes if not visit.sighting.on_screen]
    # A figure that has never moved did not come, go or pass.
    if figures and (query.event in ("present", "stop") or (query.now and query.event == "leave")):
        return _unknown(result, STILL_FIGURE, await cite(context, figures))
    return await _limit_to_detector(context, await _mention(context, result, lookalikes))


async def _pausing(context: QueryContext, figures: Sequence[Visit]) -> list[Visit]:
    """Those that are yet to be watched for long enough, unless their crops look like something else."""
    fresh = (v for v in figures if v.seconds < PAUSE_SECONDS and v.end >= context.window.until - FRESH_SECONDS)
    paused = [visit for visit in fresh if not visit.sighting.on_screen]
    crops, kinds = await known_crops(context, [visit.sighting for visit in paused]), KindClassifier(context.models)
    views = [[crop.vector for crop in crops[v.sighting.id] if crop.vector is not None] for v in paused]
    return [v for v, own in zip(paused, views, strict=True) if not own or (await kinds.on(own)).of("person") >= 0.5]


async def _uncounted(context: QueryContext, result: Result) -> Result:
    """A vehicle that moved while no car was tracked may be one more car."""
    query, subject = context.query, context.query.subject
    # A question about vehicles has counted that one.
    is_open = subject.labels and subject.noun not in ("", *get_args(BroadName)) and not subject.name
    if not is_open or query.unit == "at_once" or query.extreme or query.now or query.negated:
        return result
    moved = [v for v in await _activity(context) if v.activity and v.activity.name in ("animal", "vehicle")]
    missed = await _not_beside(context, Subject(labels=subject.labels, definite=True), moved)
    if not (missed and (activity := missed[0].activity)):
        return result
    text = f"I counted {result.value}, but there may have been more. "
    text += sentence(f"{activity.text} {context.tell_starts(missed)}, and I can't tell which kind")
    return _unknown(result, text, (*await cite(context, missed), *result.citations))


async def _unseen_crossings(context: QueryContext) -> list[Visit]:
    found: list[Visit] = []
    for subject in context.query.subjects:
        if subject.line:
            labels = sorted(set(subject.labels) - set(context.query.ignore))
            found += await perhaps_across(context, labels, subject.line, subject.direction)
    return sorted(on_weekdays(context, found), key=lambda visit: visit.start)


def _denies(context: QueryContext, result: Result) -> bool:
    query = context.query
    if query.operation == "compare" or (query.throughout and not query.negated):
        return False
    return rests_on_absence(context, result) if result.known else result.absent


async def _activity(context: QueryContext) -> list[Visit]:
    """That which could be what the question asks about."""
    query, store = context.query, context.store
    paths = any(subject.zone for subject in query.subjects)
    visits = [to_visit(one) for one in await read_untracked(store, asked_time(context).window, paths)]
    visits = [visit for visit in visits if _is_current(context, visit)]
    if query.now or query.event == "present":
        lying = await left_lying(store, context.window, context.window.until if query.now else context.window.since)
        visits += map(to_visit, lying)
    if not visits:
        return []
    doubts: list[Visit] = []
    for subject in query.subjects if query.about else ():
        kinds = set(subject.labels) - set(query.ignore)
        own = [visit for visit in visits if visit.activity and could_be(visit.activity, kinds)]
        doubts += await _not_beside(context, subject, _within(context, subject, own))
    if query.focus and query.focus.things:
        kinds = set(await _nearest_kinds(context, query.focus.things))
        doubts += [visit for visit in visits if visit.activity and could_be(visit.activity, kinds)]
    return sorted({visit.sighting.id: visit for visit in doubts}.values(), key=lambda visit: visit.start)


def _is_current(context: QueryContext, visit: Visit) -> bool:
    """Any is, unless the question is about now."""
    until = context.window.until
    return not context.query.now or visit.end > until or (visit.ongoing and visit.end >= until - FRESH_SECONDS)


def _within(context: QueryContext, subject: Subject, visits: list[Visit]) -> list[Visit]:
    window, visits = context.window, in_zone(context, visits, subject.zone) if subject.zone else visits
    return on_weekdays(context, [one for one in visits if one.end >= window.since and one.start <= window.until])


async def _nearest_kinds(context: QueryContext, nouns: Sequence[str]) -> list[str]:
    """A noun outside the detector's classes is taken to be like the kinds nearest in meaning: a fox like an animal."""
    models = context.models
    kinds = [*await models.labels(), *get_args(BroadName)]
    vectors = await models.embed_sentences([with_article(noun) for noun in (*nouns, *kinds)])
    cosines = vectors[: len(nouns)] @ vectors[len(nouns) :].T
    return [kinds[index] for index in cosines.argsort(axis=1)[:, -NEAREST_KINDS:].ravel()]


async def _not_beside(context: QueryContext, subject: Subject, doubts: list[Visit]) -> list[Visit]:
    """What moved while "the car" was tracked is not that car."""
    if not (subject.definite and subject.labels and doubts) or subject.name or subject.attributes or subject.ordinal:
        return doubts
    seen = [one.sighting for one in await light_appearances(context.store, asked_time(context).window, subject.labels)]
    streams = {doubt.stream for doubt in doubts}
    tracked = {name: IntervalSet((s.start, s.end) for s in seen if s.stream == name) for name in streams}
    moved = {doubt.sighting.id for doubt in doubts if not doubt.activity or doubt.activity.kind == "moved"}
    return [one for one in doubts if one.sighting.id not in moved or not tracked[one.stream].holds(one.start, one.end)]


async def _overturn(context: QueryContext, result: Result, doubts: list[Visit]) -> Result:
    # What has a name tells the most.
    activity = max((one.activity for one in doubts if one.activity), key=lambda one: one.name is not None)
    alike = [v for v in doubts if v.activity and (v.activity.kind, v.activity.name) == (activity.kind, activity.name)]
    text = f"{activity.text} {context.tell_starts(alike)}"
    citations = await cite(context, list({visit.sighting.id: visit for visit in [*alike, *doubts]}.values()))
    is_it = any(activity.name == subject.noun for subject in context.query.subjects)
    doubt = "what" if not activity.name else "more" if is_it or activity.kind != "moved" else "which kind"
    return _unknown(result, sentence(f"{text}, and I can't tell {doubt}"), citations)


async def _lookalikes(context: QueryContext) -> list[Visit]:
    query, found = context.query, list[Visit]()
    # "Is it empty" asks about people too, and "any motion" does not.
    for subject in (one for one in query.subjects if one.labels and (one.noun or query.negated)):
        labels = set(subject.labels) - set(query.ignore)
        seen = await light_appearances(context.store, asked_time(context).window, labels, bool(subject.zone))
        found += _within(context, subject, [to_visit(one.sighting) for one in seen if one.sighting.in_doubt])
    return [one for one in {(v.sighting.id, v.start): v for v in found}.values() if _is_current(context, one)]


async def _mention(context: QueryContext, result: Result, lookalikes: Sequence[Visit]) -> Result:
    if not lookalikes:
        return result
    if figures := [visit for visit in lookalikes if not visit.sighting.on_screen]:
        note = f"I left out {tell_count(busiest(figures)[0], 'figure')} that never moved."
    else:
        note = f"What looks like {with_article(lookalikes[0].sighting.label)} is on a screen."
    citations = (*result.citations, *await cite(context, figures or lookalikes))
    return replace(result, text=with_note(result.text, note), citations=citations)


async def _limit_to_detector(context: QueryContext, result: Result) -> Result:
    """With no background, only what the detector knows was watched for."""
    query, store, window = context.query, context.store, asked_time(context).window
    if query.operation != "summarise" and not (query.about and not query.subject.noun and not query.negated):
        return result
    whole = total_seconds(await covered(store, window, "sight"))
    blind = total_seconds(await without_background(store, window))
    if blind <= min(NOTABLE_GAP_SECONDS, whole / 2):
        return result
    text = re.sub(r"\b([Nn]othing)\b", r"\1 that the detector knows", result.text, count=1)
    note = f"I could not watch for other motion{'' if whole - blind < 1 else f' for {tell_duration(blind)}'}."
    is_about_motion = query.about and (query.subject.motion or query.event == "move")
    if result.known and is_about_motion and blind > TOLERATED_GAP_SHARE * whole:
        return _unknown(result, with_note(f"I can't be sure: {as_clause(text)}", note), result.citations)
    return replace(result, text=with_note(text, note))


def _unknown(result: Result, text: str, citations: tuple[Citation, ...]) -> Result:
    return replace(result, text=text, known=False, value=None, rows=None, absent=False, citations=citations, final=True)
