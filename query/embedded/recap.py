"""The incidents of a window in words: the unusual first, then the others in order, as fully as there is room for."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from framelore.ingest.types.observations import Activity
from framelore.memory.incidents.accounts import accounts_of
from framelore.memory.incidents.incidents import Incident, skim_incidents, with_paths
from framelore.memory.incidents.movements import Kind
from framelore.memory.incidents.wording import describe, in_brief, starts_with_name
from framelore.query.tools.activity import could_be
from framelore.query.tools.incidents import Judged, cite_incident, judge
from framelore.query.types.context import Citation, QueryContext
from framelore.query.types.sentences import tell_all, tell_count, tell_times

MAX_TOLD = 12
"""As many as an answer has evidence for. The others are summed up."""
ROUTINE_TOLD = 3
"""Of kinds that came more often than can be told."""
MAX_TIMES = 4
"""Of those that are summed up. Of more, the first and the last are given."""
MINUTES_FROM_SECONDS = 1800.0
"""In a longer window, times are told to the minute."""
KINDS: dict[Kind, str] = {
    "taken": "something taken", "left": "something left", "person": "people", "animal": "animals",
    "vehicle": "vehicles", "motion": "other motion",
}  # fmt: skip
"""The weightiest first."""


@dataclass(frozen=True)
class SummaryPart:
    text: str
    citations: tuple[Citation, ...] = ()


def words_in(parts: Sequence[SummaryPart]) -> int:
    return sum(len(part.text.split()) for part in parts)


async def recap(context: QueryContext, most_words: int) -> list[SummaryPart]:
    """Empty where there was no incident."""
    store, at, everything = context.store, context.window.at, await _asked_about(context)
    judged = [one for one in everything if not (context.query.unseen and one.seen)]
    lead, tail = _verdict(judged) if context.query.unusual else "", _seen_note(len(everything) - len(judged), judged)
    if not judged:
        last = await with_paths(store, [one.incident for one in everything[-1:]], at)
        return [SummaryPart(tail, (await _cite(context, one),)) for one in last]
    first, rest = await asyncio.to_thread(_worth_telling, judged)
    whole = await with_paths(store, [one.incident for one in first], at)
    first = [replace(one, incident=incident) for one, incident in zip(first, whole, strict=True)]
    accounts, room = await accounts_of(store, whole, at), most_words - len(f"{lead} {tail}".split())
    text, told = await asyncio.to_thread(_fitted, context, first, rest, accounts, room)
    citations = [await _cite(context, one.incident, accounts.get(one.incident.id)) for one in _in_order(told)]
    return [SummaryPart(f"{lead} {text} {tail}".strip(), tuple(citations))]


def _fitted(
    context: QueryContext, first: list[Judged], rest: list[Judged], accounts: dict[str, str], most_words: int
) -> tuple[str, list[Judged]]:
    """As many as fit in brief, and then each in full while there is room. Also those that it tells."""
    settings, told, streams = context.settings.stream, list(first), len(context.window.streams)
    texts = {one.incident.id: in_brief(one.incident, settings(one.incident.stream)) for one in told}

    def others(streams_named: int) -> str:
        return _summed_up(context, [*first[len(told) :], *rest], streams_named)

    def fits(ending: str) -> bool:
        return len(f"{_log(context, told, texts)} {ending}".split()) <= most_words

    while told[1:] and not fits(others(0 if told[-1].rarity.unusual else streams)):
        told.pop()
    ending = next(filter(fits, map(others, range(streams, 0, -1))), None) or others(0)
    for one in (about.incident for about in told):
        full = describe(one, settings(one.stream))
        for longer in full, f"{full} {accounts.get(one.id, '')}".strip():
            before, texts[one.id] = texts[one.id], longer
            if not fits(ending):
                texts[one.id] = before
    return f"{_log(context, told, texts)} {ending}".strip(), told


async def _asked_about(context: QueryContext) -> list[Judged]:
    """Only the part of an incident that lies in the window, and is not to be ignored."""
    window, ignore = context.window, context.query.ignore
    heeded = set(await context.models.labels() if ignore else ()) - set(ignore)

    def is_heeded(activity: Activity) -> bool:
        return not ignore or could_be(activity, heeded) or not could_be(activity, ignore)

    parts = (
        incident.only(
            lambda one: (
                one.end >= window.since
                and one.start <= window.until
                and (is_heeded(one.record) if isinstance(one.record, Activity) else one.record.label not in ignore)
            ),
            lambda one: window.since <= one.start <= window.until and is_heeded(one),
        )
        for incident in await skim_incidents(context.store, window)
    )
    return await judge(context.resources, await asyncio.to_thread(list, filter(None, parts)))


def _worth_telling(judged: Sequence[Judged]) -> tuple[list[Judged], list[Judged]]:
    """And the rest. First the unusual, then what was left or taken, what its camera saw least of, and the newest."""
    alike = Counter((one.incident.stream, _chief_kind(one.incident)) for one in judged)

    def weight(one: Judged) -> tuple[bool, bool, int, int, float]:
        incident, kind = one.incident, _chief_kind(one.incident)
        # What has no name is often a shadow or a moth.
        commonness = alike[incident.stream, kind] + MAX_TOLD * (kind == "motion")
        return not one.rarity.unusual, not incident.changes, commonness, list(KINDS).index(kind), -incident.start

    ranked = sorted(judged, key=weight)
    rare = sum(
        1 for usual, plain, commonness, *_ in map(weight, ranked) if not (usual and plain) or commonness <= MAX_TOLD
    )
    count = min(MAX_TOLD, rare + ROUTINE_TOLD)
    return ranked[:count], ranked[count:]


def _chief_kind(incident: Incident) -> Kind:
    return min(incident.kinds, key=list(KINDS).index)


def _in_order(judged: Sequence[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda one: (not one.rarity.unusual, one.incident.start))


def _log(context: QueryContext, judged: Sequence[Judged], texts: dict[str, str]) -> str:
    lines, clock = [], _Clock(context)
    for one in _in_order(judged):
        incident, text = one.incident, texts[one.incident.id]
        is_name = starts_with_name(text, incident)
        text, when = text if is_name else text[0].lower() + text[1:], clock.tell(incident)
        if context.window.streams[1:]:
            line = f"{when}, {context.settings.title(incident.stream)}: {text}"
        else:
            line = f"At {when}, {text}"
        lines.append(f"Unusual: {line.replace('At ', 'at ', line.startswith('At '))}" if one.rarity.unusual else line)
    return " ".join(lines)


def _summed_up(context: QueryContext, rest: Sequence[Judged], streams_named: int) -> str:
    """By stream and kind, for so many streams. Those of the other streams are only counted."""
    own: dict[str, dict[Kind, list[Incident]]] = defaultdict(lambda: defaultdict(list))
    for one in rest:
        own[one.incident.stream][_chief_kind(one.incident)].append(one.incident)
    told, others = [], len(rest)
    for stream, kinds in list(own.items())[:streams_named]:
        where = f"on {context.settings.title(stream)}, " if context.window.streams[1:] else ""
        told.append(where + tell_all([f"{KINDS[kind]} {_times(context, some)}" for kind, some in kinds.items()], "and"))
        others -= sum(map(len, kinds.values()))
    told += [tell_count(others, "other incident")] if others else []
    unusual = sum(bool(one.rarity.unusual) for one in rest)
    return f"Also {'; '.join(told)}{f' ({unusual} unusual)' if unusual else ''}." if told else ""


def _times(context: QueryContext, incidents: list[Incident]) -> str:
    clock, incidents = _Clock(context), sorted(incidents, key=lambda one: one.start)
    if len(incidents) <= MAX_TIMES:
        return f"at {tell_all(list(dict.fromkeys(map(clock.tell, incidents))), 'and')}"
    return f"{tell_times(len(incidents))} between {clock.tell(incidents[0])} and {clock.tell(incidents[-1])}"


class _Clock:
    """Tells one time after another. In a long window the day is said only where it changes."""

    def __init__(self, context: QueryContext) -> None:
        self._context = context
        window = context.window
        first, now = (datetime.fromtimestamp(time, context.zone).date() for time in (window.since, window.at))
        self._day = now if first == now else None

    def tell(self, incident: Incident) -> str:
        context, window, extent = self._context, self._context.window, self._context.extents[incident.stream]
        if window.until - window.since < MINUTES_FROM_SECONDS or not (extent.live or extent.dated):
            return context.tell_time(incident.stream, incident.start)
        moment = datetime.fromtimestamp(incident.start, context.zone)
        day, self._day = f" on {moment.day} {moment:%B}" * (moment.date() != self._day), moment.date()
        return f"{moment:%H:%M}{day}"


def _verdict(judged: Sequence[Judged]) -> str:
    """For a question about the unusual."""
    unknown = sum(one.rarity.unusual is None for one in judged)
    if not judged or any(one.rarity.unusual for one in judged):
        return ""
    if unknown == len(judged):
        return "There is too little history to tell what is unusual."
    but = f", though there is too little history to judge {tell_count(unknown, 'incident')}" if unknown else ""
    return f"Nothing was unusual for its camera and hour{but}."


def _seen_note(seen: int, judged: Sequence[Judged]) -> str:
    if judged:
        return f"You have seen {tell_count(seen, 'other incident')}." if seen else ""
    return f"Nothing new: you have seen {'the one incident' if seen == 1 else f'all {seen} incidents'}."


async def _cite(context: QueryContext, incident: Incident, account: str | None = None) -> Citation:
    text = " ".join(filter(None, [describe(incident, context.settings.stream(incident.stream)), account]))
    return await cite_incident(context.resources, incident, text, context.window.at)
