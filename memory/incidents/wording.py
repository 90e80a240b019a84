"""An incident in plain words. It says only what tracks, zones and activity show, and reads no caption."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from framelore.config.streams import StreamSettings
from framelore.ingest.types.crossings import crossings
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.incidents.course import Course, Side, course_of
from framelore.memory.incidents.incidents import Incident, Visitor
from framelore.memory.incidents.movements import Movement
from framelore.memory.incidents.parties import Party, noun, parties, portrait, taught_name
from framelore.memory.types.english import tell_all, tell_count, tell_number

MAX_PLACES = 3
STAY_SECONDS = 3.0
"""A shorter time in view, or in a zone, is no stay."""
MOST = 0.7
"""A crowd passes if this share of it does, and goes one way likewise. Some of its tracks are always broken."""

FROM: dict[Side, str] = {
    "left": "from the left", "right": "from the right", "far": "from further away", "near": "from near the camera",
    "top": "from the top of the picture", "bottom": "from the bottom of the picture",
}  # fmt: skip
TO: dict[Side, str] = {
    "left": "to the left", "right": "to the right", "far": "away from the camera", "near": "towards the camera",
    "top": "at the top of the picture", "bottom": "at the bottom of the picture",
}  # fmt: skip
GOING: dict[Side, str] = {**TO, "top": "up the picture", "bottom": "down the picture"}


def describe(incident: Incident, settings: StreamSettings) -> str:
    """Whole sentences, with no time and no stream."""
    own = parties(incident)
    told = [(_tell_crowd if party.visitors[1:] else _tell_visitor)(party, incident, settings) for party in own]
    for change in _unclaimed(incident, own):
        zones = zones_of(Incident(change.stream, (), (change,)), settings)
        told.append(f"{noun(change.name or '')} was {change.kind}{_places('at', zones[:1])}")
    return " ".join(f"{_capital(text, incident)}." for text in dict.fromkeys(told))


def in_brief(incident: Incident, settings: StreamSettings) -> str:
    """One short sentence, for a recap with little room."""
    own, zones = parties(incident, together=True), zones_of(incident, settings)
    told = [_tell_briefly(party, incident) for party in own]
    told += [f"{noun(one.name or '')} was {one.kind}" for one in _unclaimed(incident, own)]
    return f"{_capital(tell_all(list(dict.fromkeys(told)), 'and'), incident)}{f' ({zones[0]})' if zones else ''}."


def headline(incident: Incident) -> str:
    """A few words, such as "Someone, and a bag left"."""
    who = tell_all([party.name for party in parties(incident, together=True)], "and")
    things = dict.fromkeys(f"{noun(one.name or '')} {one.kind}" for one in incident.changes)
    return _capital(", and ".join(filter(None, [who, *things])), incident)


def zones_of(incident: Incident, settings: StreamSettings) -> list[str]:
    """Those in which any of it happened."""
    paths = [*incident.movements, *(Movement(one, None, one.start, one.start) for one in incident.changes)]
    tracks = [one.as_sighting() for one in paths] if incident.steady and settings.zones else []
    return [name for name, zone in settings.zones.items() if any(zone_stays(track, zone) for track in tracks)]


def _unclaimed(incident: Incident, own: Sequence[Party]) -> list[Activity]:
    return [one for one in incident.changes if not any(one in party.changes for party in own)]


def _course(visitor: Visitor, incident: Incident, settings: StreamSettings | None = None) -> Course:
    return course_of(visitor, settings.zones if settings else {}) if incident.steady else Course()


def _tell_visitor(party: Party, incident: Incident, settings: StreamSettings) -> str:
    (visitor,) = party.visitors
    course, first, last = _course(visitor, incident, settings), visitor[0], visitor[-1]
    zones = [name for name, _ in course.zones]
    deeds = [*(_crossed(visitor, settings) if incident.steady else ()), *_deeds(party)]
    if any(later.start - earlier.end >= STAY_SECONDS for earlier, later in pairwise(visitor)):
        deeds.append("was out of sight for a while")
    if first.from_rest:
        arrival = f"started to move{_places('at', zones, 'and then')}"
    elif course.came:
        arrival = f"came {FROM[course.came]}{_places('to', zones, 'and then')}"
    else:
        arrival = f"was seen{_places('at', zones, 'and then')}"
    if last.parked:
        steps = [arrival, *deeds, "parked" if last.kind == "vehicle" else "came to rest"]
    elif not last.is_gone:
        after = f" after {_length(seconds)}" if (seconds := last.end - first.start) >= STAY_SECONDS else ""
        verb, when = ("was", " when watching stopped") if last.cut_off else ("is" if incident.ongoing else "was", after)
        steps = [arrival, *deeds, f"{verb} still there{when}"]
    elif course.passes and not (party.changes or first.from_rest):
        steps = [f"passed{_places('', zones, 'and then')}{_way(course.came, course.went)}", *deeds]
    else:
        steps = [arrival, *_stay(visitor, course), *deeds, _departure(course, "went off" if party.changes else "left")]
    before = f"{', '.join(steps[:-1])}{',' * bool(steps[2:])} and " if steps[1:] else ""
    return f"{portrait(visitor)} {before}{steps[-1]}"


def _stay(visitor: Visitor, course: Course) -> list[str]:
    """A track does not tell standing from sitting."""
    if visitor[0].from_rest or course.passes:
        return []
    if visitor[0].kind == "vehicle":
        return [f"stopped for {_length(course.stopped)}"] if course.stopped else []
    zone, seconds = max(course.zones, key=lambda stay: stay[1], default=("", 0))
    if seconds >= STAY_SECONDS:
        return [f"stayed{_places('at', [zone]) if course.zones[1:] else ' there'} for {_length(seconds)}"]
    seconds = sum(one.end - one.start for one in visitor)
    return [f"stayed {'in view ' * bool(course.zones)}for {_length(seconds)}"] if seconds >= STAY_SECONDS else []


def _departure(course: Course, verb: str) -> str:
    if course.went is None:
        return "went out of sight"
    return f"{'went' if course.went in ('far', 'near') else verb} {TO[course.went]}"


def _way(came: Side | None, went: Side | None) -> str:
    if {came, went} == {"left", "right"}:
        return f" from {came} to {went}"
    return f", going {GOING[went]}" if went else ""


def _crossed(visitor: Visitor, settings: StreamSettings) -> list[str]:
    tracked = [one.as_sighting() for one in visitor if isinstance(one.record, Sighting)] if settings.lines else []
    ways = dict.fromkeys(crossing.way for one in tracked for crossing in crossings(one, settings.lines, {}))
    return [f"crossed{_places('', [way.line or ''])} ({way.direction})" for way in ways][:MAX_PLACES]


def _deeds(party: Party) -> list[str]:
    done = ((one.kind, noun(one.name or "")) for one in party.changes)
    return list(dict.fromkeys(f"left {thing} behind" if kind == "left" else f"took {thing}" for kind, thing in done))


def _tell_crowd(party: Party, incident: Incident, settings: StreamSettings) -> str:
    zones = zones_of(Incident(incident.stream, tuple(party.movements), steady=incident.steady), settings)
    most, during = party.most_at_once, _during(party)
    if not party.is_tracked:
        return f"{party.name} moved about{_places('at', zones)}{during}"
    if most == 1 and not party.is_traffic:
        return f"{party.name} was seen{_places('at', zones)} {tell_count(len(party.visitors), 'time')}"
    if passing := _passing(party, incident):
        way, count = Counter(_way(course.came, course.went) for course in passing).most_common(1)[0]
        did = f"passed{_places('', zones)}{during * party.is_traffic}{way * (count >= MOST * len(passing))}"
    else:
        is_there = incident.ongoing and not all(one.is_gone for one in party.movements)
        did = f"{'have been' if is_there else 'were'}{_places('at', zones) or ' there'}{during}"
    # Fast tracks overlap too briefly to be counted at once.
    is_counted = most == len(party.visitors) or party.is_traffic
    return f"{party.name} {did}{'' if is_counted else f', up to {tell_number(most)} at once'}"


def _passing(party: Party, incident: Incident) -> list[Course]:
    """Empty unless most of them pass."""
    courses = [_course(visitor, incident) for visitor in party.visitors if visitor[-1].is_gone]
    passing = [course for course in courses if course.passes]
    return passing if len(passing) >= MOST * len(party.visitors) else []


def _tell_briefly(party: Party, incident: Incident) -> str:
    first, last, most = party.movements[0], party.movements[-1], party.most_at_once
    if party.changes:
        return f"{party.name} {tell_all(_deeds(party), 'and')}"
    if party.visitors[1:]:
        if not party.is_tracked:
            return f"{party.name} moved about"
        if most == 1 and not party.is_traffic:
            return f"{party.name} was seen {tell_count(len(party.visitors), 'time')}"
        is_named = party.is_traffic or most == len(party.visitors)
        who = party.name if is_named else f"at least {tell_count(most, party.label)}"
        return f"{who} {'passed' if _passing(party, incident) else 'came by'}"
    if last.parked and last.kind == "vehicle":
        return f"{party.name} parked"
    if first.from_rest:
        return f"{party.name} {'left' if last.is_gone else 'moved'}"
    if _passing(party, incident):
        return f"{party.name} passed"
    return f"{party.name} was {f'there{during}' if (during := _during(party)) else 'seen'}"


def _during(party: Party) -> str:
    seconds = max(one.end for one in party.movements) - party.movements[0].start
    return f" for {_length(seconds)}" if seconds >= STAY_SECONDS else ""


def _places(word: str, names: Sequence[str], joint: str = "and") -> str:
    """With a space in front, or empty."""
    places = [f"the {name.replace('_', ' ')}" for name in names[:MAX_PLACES]]
    return f"{f' {word}' if word else ''} {tell_all(places, joint)}" if places else ""


def _length(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{round(seconds)} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


def _capital(text: str, incident: Incident) -> str:
    return text if starts_with_name(text, incident) else text[:1].upper() + text[1:]


def starts_with_name(text: str, incident: Incident) -> bool:
    """A taught name keeps its spelling."""
    return any(
        f"{text} ".startswith((f"{name} ", f"{name},")) for own in incident.visitors if (name := taught_name(own))
    )
