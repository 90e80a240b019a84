"""Lists, groupings and comparisons: answers that come with rows."""

from collections import Counter

from framelore.query.computed.absence import CannotTell, tell_gaps
from framelore.query.computed.attributes import attribute_of
from framelore.query.computed.counts import why_uncountable
from framelore.query.computed.descriptions import VisitRows, counted, describe, kind_of, the
from framelore.query.computed.selection import deny, extreme_of, fail_premise, select
from framelore.query.tools.tracks import group_visits
from framelore.query.tools.visits import Visit, busiest, cite
from framelore.query.types.context import QueryContext, Result, total_seconds
from framelore.query.types.sentences import MAX_LISTED, sentence, tell_count, tell_duration, tell_list

MAX_DESCRIBED = 4
"""More visits than this are told by kind, not one by one."""


async def listing(context: QueryContext) -> Result:
    query, subject = context.query, context.query.subject
    visits = sorted([v for one in query.subjects for v in await select(context, one)], key=lambda visit: visit.start)
    if not visits:
        if subject.definite:
            await fail_premise(context, subject)
        return await deny(context, query.subjects, 0)
    if query.extreme in ("longest", "shortest"):
        picked = extreme_of(context, visits)
        return await attribute_of(context, subject, [picked])
    if len(visits) <= MAX_DESCRIBED:
        portraits = await describe(context, visits, subject)
        text = tell_list([f"{who} at {context.tell_start(v)}" for who, v in zip(portraits, visits, strict=True)])
    else:
        individuals = {visit.individual: visit for visit in visits}.values()
        names = [visit.entity.taught_name for visit in individuals if visit.entity and visit.entity.taught_name]
        labels = Counter(visit.sighting.label for visit in individuals)
        text = tell_list([tell_count(count, label) for label, count in labels.most_common()])
        if await why_uncountable(context, visits):
            peaks = {label: busiest([v for v in visits if v.sighting.label == label])[0] for label in labels}
            text = f"at least {tell_list([tell_count(count, label) for label, count in peaks.items()])}"
        text += f", among them {tell_list(names)}" * bool(names) + f", {context.tell_starts(visits)}"
    note = await tell_gaps(context)
    return Result(sentence(text) + note, citations=await cite(context, visits), rows=VisitRows(context, visits))


async def grouping(context: QueryContext) -> Result:
    query = context.query
    subject, by = query.subject, query.group_by or "stream"
    visits = [visit for one in query.subjects for visit in await select(context, one)]
    if not visits:
        return await deny(context, query.subjects, 0) if not query.extreme else await fail_premise(context, subject)
    groups = await group_visits(context, visits, by, query.weekly)
    if not groups:
        raise CannotTell(f"nothing that I saw has a {by}")
    rows = [{by: key, "count": len(own), "seconds": round(total_seconds(own), 1)} for key, own in groups.items()]
    ranked = sorted(groups, key=lambda key: len(groups[key]), reverse=query.extreme != "fewest")
    noun = "visit" if subject.labels == ["person"] else subject.noun or "sighting"
    value = None
    if query.extreme in ("most", "fewest"):
        count = len(groups[ranked[0]])
        tied = [key for key in ranked if len(groups[key]) == count]
        each = " each" * (len(tied) > 1)
        text = f"{tell_list(tied)} had the {query.extreme}: {tell_count(count, noun)}{each}, of {len(visits)}"
    else:
        value = len(visits)
        text = f"{tell_count(len(visits), noun)} in all: {tell_list([f'{key} {len(groups[key])}' for key in ranked])}"
    text = sentence(text) + await tell_gaps(context)
    return Result(text, value=value, citations=await cite(context, groups[ranked[0]] or visits), rows=rows)


async def comparison(context: QueryContext) -> Result:
    query = context.query
    by_time, least_wins = query.extreme in ("longest", "shortest"), query.extreme in ("fewest", "shortest")
    sides: list[tuple[str, str, list[Visit]]] = []
    if query.subjects[1:]:
        for subject in query.subjects:
            own = await select(context, subject)
            if not own and (by_time or subject.definite):
                await fail_premise(context, subject)
            sides.append((the(subject) if by_time else kind_of(subject, 2), counted(subject, len(own)), own))
    else:
        visits = await select(context, query.subject)
        for stream in query.streams or context.window.streams:
            own = [visit for visit in visits if visit.stream == stream]
            title = context.settings.title(stream)
            sides.append((stream, f"{tell_count(len(own), query.subject.noun or 'sighting')} on {title}", own))
    if len(sides) < 2 or not any(own for _, _, own in sides):
        await fail_premise(context, query.subject)
    amounts = [round(total_seconds(own)) if by_time else len(own) for _, _, own in sides]
    best = (min if least_wins else max)(amounts)
    winner, is_tie = sides[amounts.index(best)], amounts.count(best) > 1
    told = [
        f"{tell_duration(amount)} for {context.settings.title(name)}" if by_time else words
        for (name, words, _), amount in zip(sides, amounts, strict=True)
    ]
    holds = not is_tie and winner is sides[0]
    lead = (
        "they are level"
        if is_tie
        else ("yes" if holds else "no")
        if query.yes_no
        else context.settings.title(winner[0])
    )
    text = sentence(f"{lead}: {' against '.join(told[:MAX_LISTED])}") + await tell_gaps(context)
    cited = [*winner[2], *(visit for side in sides if side is not winner for visit in side[2])]
    rows = [{"subject": name, "count": len(own), "seconds": round(total_seconds(own), 1)} for name, _, own in sides]
    return Result(text, value=holds if query.yes_no else None, citations=await cite(context, cited), rows=rows)
