"""Lists, groupings and comparisons: answers that come with rows."""

import calendar
from collections import Counter, defaultdict
from datetime import datetime

from framelore.ingest.types.geometry import zone_stays
from framelore.query.embedded.visit_descriptions import VisitRows, cite, counted, describe, kind_of, name_of, the
from framelore.query.tools.attributes import attribute_of
from framelore.query.tools.colours import colours_of, likeliest
from framelore.query.tools.counts import busiest, why_uncountable
from framelore.query.tools.coverage import MEASURED, CannotTell, gap_note, missed
from framelore.query.tools.selection import deny, fail_premise, select
from framelore.query.tools.visits import Visit
from framelore.query.types.context import QueryContext, Result
from framelore.query.types.plan import GroupBy, Subject
from framelore.query.types.sentences import (
    MAX_LISTED,
    sentence,
    tell_count,
    tell_duration,
    tell_list,
    tell_moment,
    tell_moments,
)

MAX_DESCRIBED = 4
"""More visits than this are told by kind, not one by one."""


async def listing(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    subject = plan.subject
    visits = sorted(
        [visit for one in plan.subjects for visit in await select(context, one)], key=lambda visit: visit.start
    )
    if not visits:
        if subject.definite or plan.text.lower().startswith(("what", "which", "who")):
            await fail_premise(context, subject)
        return await deny(context, plan.subjects, 0)
    if plan.extreme in ("longest", "shortest"):
        return await attribute_of(
            context, subject, [(max if plan.extreme == "longest" else min)(visits, key=lambda v: v.end - v.start)]
        )
    if len(visits) <= MAX_DESCRIBED:
        portraits = await describe(context, visits, subject)
        text = tell_list(
            [f"{who} at {tell_moment(context, v.stream, v.start)}" for who, v in zip(portraits, visits, strict=True)]
        )
    else:
        individuals = {visit.individual: visit for visit in visits}.values()
        names = [visit.entity.taught_name for visit in individuals if visit.entity and visit.entity.taught_name]
        labels = Counter(visit.sighting.label for visit in individuals)
        text = tell_list([tell_count(count, label) for label, count in labels.most_common()])
        if await why_uncountable(context, visits):
            peaks = {label: busiest([v for v in visits if v.sighting.label == label])[0] for label in labels}
            text = f"at least {tell_list([tell_count(count, label) for label, count in peaks.items()])}"
        text += (
            f", among them {tell_list(names)}" * bool(names)
            + f", {tell_moments(context, [(v.stream, v.start) for v in visits])}"
        )
    note = gap_note(context, "sight", await missed(context, "sight"))
    return Result(
        sentence(text) + note,
        confidence=MEASURED,
        citations=await cite(context, visits),
        rows=VisitRows(context, visits),
    )


def time_group(context: QueryContext, by: GroupBy, stream: str, time: float) -> str:
    moment = datetime.fromtimestamp(time, context.zone)
    if by == "hour":
        return f"{moment.hour:02}:00–{(moment.hour + 1) % 24:02}:00"
    if by == "day":
        return (
            calendar.day_name[moment.weekday()]
            if "week" in context.plan.text.lower()
            else f"{moment:%A} {moment.day} {moment:%B}"
        )
    return stream


async def grouping(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    subject, by = plan.subject, plan.group_by or "stream"
    visits = [visit for one in plan.subjects for visit in await select(context, one)]
    if not visits:
        return await deny(context, plan.subjects, 0) if not plan.extreme else await fail_premise(context, subject)
    groups: dict[str, list[Visit]] = defaultdict(
        list, {stream: [] for stream in context.window.streams if by == "stream"}
    )
    for visit, keys in zip(visits, await _keys(context, by, subject, visits), strict=True):
        for key in keys:
            groups[key].append(visit)
    if not groups:
        raise CannotTell(f"nothing that I saw has a {by}")
    rows = [{by: key, "count": len(own), "seconds": round(_seconds(own), 1)} for key, own in groups.items()]
    ranked = sorted(groups, key=lambda key: len(groups[key]), reverse=plan.extreme != "fewest")
    noun = "visit" if subject.labels == ["person"] else subject.noun or "sighting"
    value = None
    if plan.extreme in ("most", "fewest"):
        count = len(groups[ranked[0]])
        tied = [key for key in ranked if len(groups[key]) == count]
        each = " each" * (len(tied) > 1)
        text = f"{tell_list(tied)} had the {plan.extreme}: {tell_count(count, noun)}{each}, of {len(visits)}"
    else:
        value = len(visits)
        text = f"{tell_count(len(visits), noun)} in all: {tell_list([f'{key} {len(groups[key])}' for key in ranked])}"
    note = gap_note(context, "sight", await missed(context, "sight"))
    return Result(
        sentence(text) + note,
        value=value,
        confidence=MEASURED,
        citations=await cite(context, groups[ranked[0]] or visits),
        rows=rows,
    )


async def _keys(context: QueryContext, by: GroupBy, subject: Subject, visits: list[Visit]) -> list[list[str]]:
    match by:
        case "label":
            return [[visit.sighting.label] for visit in visits]
        case "individual":
            return [[name_of(visit)] for visit in visits]
        case "colour":
            return [
                [likeliest(own) or "unknown"]
                for own in await colours_of(context, [v.sighting for v in visits], subject.part)
            ]
        case "zone":
            settings = context.resources.settings
            return [
                [name for name, zone in settings.stream(v.stream).zones.items() if zone_stays(v.sighting, zone)]
                for v in visits
            ]
    return [[time_group(context, by, visit.stream, visit.start)] for visit in visits]


def _seconds(visits: list[Visit]) -> float:
    return sum(visit.end - visit.start for visit in visits)


async def comparison(context: QueryContext) -> Result:
    plan = context.plan
    assert plan.subject
    by_time, least_wins = plan.extreme in ("longest", "shortest"), plan.extreme in ("fewest", "shortest")
    sides: list[tuple[str, str, list[Visit]]] = []
    if plan.others:
        for subject in plan.subjects:
            own = await select(context, subject)
            if not own and (by_time or subject.definite):
                await fail_premise(context, subject)
            sides.append((the(subject) if by_time else kind_of(subject, 2), counted(subject, len(own)), own))
    else:
        visits = await select(context, plan.subject)
        for stream in plan.streams or context.window.streams:
            own = [visit for visit in visits if visit.stream == stream]
            sides.append((stream, f"{tell_count(len(own), plan.subject.noun or 'sighting')} on {stream}", own))
    if len(sides) < 2 or not any(own for _, _, own in sides):
        await fail_premise(context, plan.subject)
    amounts = [round(_seconds(own)) if by_time else len(own) for _, _, own in sides]
    best = (min if least_wins else max)(amounts)
    winner, is_tie = sides[amounts.index(best)], amounts.count(best) > 1
    told = [
        f"{tell_duration(amount)} for {name}" if by_time else words
        for (name, words, _), amount in zip(sides, amounts, strict=True)
    ]
    holds = not is_tie and winner is sides[0]
    lead = "they are level" if is_tie else ("yes" if holds else "no") if plan.yes_no else winner[0]
    return Result(
        sentence(f"{lead}: {' against '.join(told[:MAX_LISTED])}")
        + gap_note(context, "sight", await missed(context, "sight")),
        value=holds if plan.yes_no else None,
        confidence=MEASURED,
        citations=await cite(
            context, [*winner[2], *(visit for side in sides if side is not winner for visit in side[2])]
        ),
        rows=[{"subject": name, "count": len(own), "seconds": round(_seconds(own), 1)} for name, _, own in sides],
    )
