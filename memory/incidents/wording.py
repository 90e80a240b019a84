"""An incident in plain words. It says only what tracks, zones and activity show, and reads no caption."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from framelore.config.streams import StreamSettings
from framelore.ingest.types.crossings import Crossing, crossings
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.incidents.course import Course, Side, course_of
from framelore.memory.incidents.incidents import Incident, Visitor
from framelore.memory.incidents.movements import Movement
from framelore.memory.types.english import plural, tell_all, tell_count, tell_number, with_article

MAX_TOLD = 3
"""Visitors of one kind who get a sentence each. In a crowd tracks break and swap, so more are told together."""
MAX_ZONES = 3
STAY_SECONDS = 3.0
"""A shorter time in view, or in a zone, is no stay."""
TOGETHER_SECONDS = 0.6
"""A shorter overlap is one track that hands over to another."""

FROM: dict[Side, str] = {
    "left": "from the left", "right": "from the right", "far": "from further away", "near": "from near the camera",
    "top": "from the top of the picture", "bottom": "from the bottom of the picture",
}  # fmt: skip
TO: dict[Side, str] = {
    "left": "to the left", "right": "to the right", "far": "away from the camera", "near": "towards the camera",
    "top": "at the top of the picture", "bottom": "at the bottom of the picture",
}  # fmt: skip
PASSING: dict[Side, str] = {**TO, "top": "up the picture", "bottom": "down the picture"}
SHADES = {"black": "dark", "white": "light"}
"""Navy reads as black, and pale colours as white."""


def describe(incident: Incident, settings: StreamSettings) -> str:
    """Whole sentences, with no time and no stream. Who left or took something comes first."""
    crowds, singles = _crowds(incident)
    doers = {change.id: _doer(change, incident) for change in incident.changes}
    singles.sort(key=lambda visitor: visitor not in doers.values())
    told: list[str] = []
    for visitor in singles:
        own = [change for change in incident.changes if doers[change.id] == visitor]
        told.append(_tell_visitor(visitor, own, incident, settings))
    told += [_tell_change(one, settings) for one in incident.changes if doers[one.id] not in singles]
    told += [_tell_crowd(crowd, incident, settings) for crowd in crowds]
    return " ".join(f"{_capital(text, incident)}." for text in dict.fromkeys(told))


def in_brief(incident: Incident, settings: StreamSettings) -> str:
    """One short sentence, for a recap with little room."""
    alike: dict[str, list[Visitor]] = defaultdict(list)
    for visitor in incident.visitors:
        alike[taught_name(visitor) or visitor[0].label].append(visitor)
    told, doers = [], {change.id: _doer(change, incident) for change in incident.changes}
    for name, own in alike.items():
        movements = [one for visitor in own for one in visitor]
        deeds = list(dict.fromkeys(_tell_deed(one) for one in incident.changes if doers[one.id] in own))
        who = taught_name(movements) or _noun(name)
        if deeds:
            told.append(f"{who} {tell_all(deeds, 'and')}")
        if not own[1:] and not deeds:
            told.append(f"{who} {_did(own[0], course_of(own[0], {}) if incident.steady else Course())}")
        elif own[1:] and _is_untracked(own):
            told.append(f"{f'one or more {plural(name)}' if name else 'something'} moved about")
        elif own[1:]:
            most = most_at_once(movements)
            times = f"{who} came by {tell_count(len(own), 'time')}"
            told.append(f"at least {tell_count(most, name)} came by" if most > 1 else times)
    told += [f"{_thing(one)} was {one.kind}" for one in incident.changes if not doers[one.id]]
    zones = zones_of(incident, settings)
    return f"{_capital(tell_all(list(dict.fromkeys(told)), 'and'), incident)}{f' ({zones[0]})' if zones else ''}."


def _did(visitor: Visitor, course: Course) -> str:
    seconds = sum(one.end - one.start for one in visitor)
    if visitor[-1].parked and visitor[0].kind == "vehicle":
        return "parked"
    if visitor[0].from_rest:
        return "left" if visitor[-1].is_gone else "moved"
    if course.passes and visitor[-1].is_gone:
        return "passed"
    return f"was there for {_length(seconds)}" if seconds >= STAY_SECONDS else "was seen"


def headline(incident: Incident) -> str:
    """A few words, such as "Someone, and a bag left"."""
    own: dict[str, list[Movement]] = defaultdict(list)
    for visitor in incident.visitors:
        own[taught_name(visitor) or visitor[0].label] += visitor
    parts = []
    for name, movements in own.items():
        if taught_name(movements):
            parts.append(name)
        else:
            is_many = most_at_once(movements) > 1 or (len(movements) > MAX_TOLD and name != "person")
            parts.append(plural(name) if is_many and name else _noun(name))
    things = dict.fromkeys(f"{_thing(one)} {one.kind}" for one in incident.changes)
    return _capital(", and ".join(filter(None, [tell_all(parts, "and"), *things])), incident)


def zones_of(incident: Incident, settings: StreamSettings) -> list[str]:
    """Those in which any of it happened."""
    paths = [*incident.movements, *(Movement(one, None, one.start, one.start) for one in incident.changes)]
    tracks = [one.as_sighting() for one in paths] if incident.steady and settings.zones else []
    return [name for name, zone in settings.zones.items() if any(zone_stays(track, zone) for track in tracks)]


def taught_name(visitor: Sequence[Movement]) -> str | None:
    return visitor[0].entity.taught_name if visitor[0].entity else None


def most_at_once(movements: Sequence[Movement]) -> int:
    spans = [(one.start, one.end - TOGETHER_SECONDS) for one in movements if one.end - one.start > TOGETHER_SECONDS]
    edges = sorted(edge for start, end in spans for edge in ((start, 1), (end, -1)))
    return max(accumulate(step for _, step in edges), default=1)


def _crowds(incident: Incident) -> tuple[list[list[Visitor]], list[Visitor]]:
    """One patch of motion may be a herd, and two may be one animal, so activity is never told one by one."""
    alike: dict[str, list[Visitor]] = defaultdict(list)
    for visitor in incident.visitors:
        if not taught_name(visitor):
            alike[visitor[0].label].append(visitor)
    crowds = [
        own for own in alike.values() if len(own) > (MAX_TOLD if incident.steady and not _is_untracked(own) else 1)
    ]
    crowded = {visitor[0].record.id for own in crowds for visitor in own}
    return crowds, [visitor for visitor in incident.visitors if visitor[0].record.id not in crowded]


def _is_untracked(visitors: Sequence[Visitor]) -> bool:
    return any(isinstance(visitor[0].record, Activity) or not visitor[0].label for visitor in visitors)


def _doer(change: Activity, incident: Incident) -> Visitor | None:
    """Nobody is seen to do it. So it is put down to someone only where they were there alone."""
    there = [own for own in incident.visitors if any(one.record.id in change.sightings for one in own)]
    tracked = {one.record.id for own in there for one in own}
    return there[0] if len(there) == 1 and there[0][0].kind == "person" and tracked >= set(change.sightings) else None


def _tell_visitor(visitor: Visitor, changes: Sequence[Activity], incident: Incident, settings: StreamSettings) -> str:
    course = course_of(visitor, settings.zones) if incident.steady else Course()
    first, last = visitor[0], visitor[-1]
    lines = [f"crossed {_place(one.way.line or '')} ({one.way.direction})" for one in _crossed(visitor, settings)]
    deeds = list(dict.fromkeys([*lines * incident.steady, *map(_tell_deed, changes)]))
    if course.passes and last.is_gone and not (changes or first.from_rest):
        steps = [f"passed{_through(course)}{_way(course)}", *deeds]
    else:
        steps = [_arrival(first, course), _stay(visitor, course), *deeds]
        if any(later.start - earlier.end >= STAY_SECONDS for earlier, later in pairwise(visitor)):
            steps.append("was out of sight for a while")
        steps.append(_departure(last, course, incident, "went off" if changes else "left"))
    steps = [step for step in steps if step]
    return f"{_who(visitor)} {', '.join(steps[:-1])}{', and ' if steps[2:] else ' and ' * bool(steps[1:])}{steps[-1]}"


def _crossed(visitor: Visitor, settings: StreamSettings) -> list[Crossing]:
    tracked = [one.as_sighting() for one in visitor if isinstance(one.record, Sighting)] if settings.lines else []
    return [crossing for one in tracked for crossing in crossings(one, settings.lines, {})][:MAX_ZONES]


def _through(course: Course) -> str:
    zones = [_place(name) for name, _ in course.zones[:MAX_ZONES]]
    return f" {tell_all(zones, 'and then')}" if zones else ""


def _way(course: Course) -> str:
    if {course.came, course.went} == {"left", "right"}:
        return f" from {course.came} to {course.went}"
    return f"{',' * bool(course.zones)} going {PASSING[course.went]}" if course.went else ""


def _arrival(first: Movement, course: Course) -> str:
    to = f" to{_through(course)}" if course.zones else ""
    if first.from_rest:
        return f"started to move{f' at{_through(course)}' if course.zones else ''}"
    if course.came:
        return f"came {FROM[course.came]}{to}"
    return f"was seen{f' at{_through(course)}' if course.zones else ''}"


def _stay(visitor: Visitor, course: Course) -> str:
    """A track does not tell standing from sitting."""
    if visitor[0].from_rest or visitor[-1].parked:
        return ""
    zone, seconds = max(course.zones, key=lambda stay: stay[1], default=("", 0))
    if visitor[0].kind == "vehicle":
        return f"stopped for {_length(course.stopped)}" if course.stopped else ""
    if course.passes:
        return ""
    if seconds >= STAY_SECONDS:
        return f"stayed {f'at {_place(zone)}' if course.zones[1:] else 'there'} for {_length(seconds)}"
    seconds = sum(one.end - one.start for one in visitor)
    return f"stayed {'in view ' * bool(course.zones)}for {_length(seconds)}" if seconds >= STAY_SECONDS else ""


def _departure(last: Movement, course: Course, incident: Incident, verb: str) -> str:
    if last.parked:
        return "parked" if last.kind == "vehicle" else "came to rest"
    if not last.is_gone:
        return "is still there" if incident.ongoing else "was not seen to leave"
    if course.went:
        return f"{'went' if course.went in ('far', 'near') else verb} {TO[course.went]}"
    return "went out of sight"


def _tell_deed(change: Activity) -> str:
    return f"left {_thing(change)} behind" if change.kind == "left" else f"took {_thing(change)}"


def _tell_change(change: Activity, settings: StreamSettings) -> str:
    zones = zones_of(Incident(change.stream, (), (change,)), settings)
    return f"{_thing(change)} was {change.kind}{f' at {_place(zones[0])}' if zones else ''}"


def _tell_crowd(crowd: Sequence[Visitor], incident: Incident, settings: StreamSettings) -> str:
    movements, label = tuple(one for visitor in crowd for one in visitor), crowd[0][0].label
    zones = zones_of(Incident(incident.stream, movements, steady=incident.steady), settings)
    where = f" at {tell_all([_place(name) for name in zones[:MAX_ZONES]], 'and')}" if zones else ""
    seconds = max(one.end for one in movements) - movements[0].start
    during = f" for {_length(seconds)}" if seconds >= STAY_SECONDS else ""
    if _is_untracked(crowd):
        return f"{f'one or more {plural(label)}' if label else 'something'} moved about{where}{during}"
    if (most := most_at_once(movements)) == 1:
        return f"{_noun(label)} was seen{where} {tell_count(len(movements), 'time')}"
    return f"{plural(label)} came and went{where}{during}, up to {tell_number(most)} at once"


def _who(visitor: Visitor) -> str:
    if name := taught_name(visitor):
        return name
    longest = max(visitor, key=lambda one: one.end - one.start)
    looks = longest.record.attributes if isinstance(longest.record, Sighting) and longest.label else {}
    if longest.kind != "person":
        colour = SHADES.get(looks.get("colour", ""), looks.get("colour"))
        return with_article(f"{colour} {longest.label}") if colour else _noun(longest.label)
    top, bottom = (SHADES.get(looks.get(part, ""), looks.get(part)) for part in ("top", "bottom"))
    if not top:
        return "someone"
    return f"someone in {top} clothes" if top == bottom else f"someone in {with_article(top)} top"


def _noun(label: str) -> str:
    return "someone" if label == "person" else with_article(label) if label else "something"


def _thing(change: Activity) -> str:
    return with_article(change.name) if change.name else "something"


def _place(name: str) -> str:
    return f"the {name.replace('_', ' ')}"


def _length(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{round(seconds)} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


def _capital(text: str, incident: Incident) -> str:
    """A taught name keeps its spelling."""
    names = tuple(filter(None, map(taught_name, incident.visitors)))
    return text if any(text.startswith(f"{name} ") or text == name for name in names) else text[:1].upper() + text[1:]
