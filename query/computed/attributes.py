"""What a subject was like: its colour, its name, its kind, its direction and its zone."""

from collections import Counter

from framelore.ingest.types.geometry import zone_stays
from framelore.query.computed.absence import CannotTell
from framelore.query.computed.descriptions import VisitRows, describe, kind_of, the
from framelore.query.computed.selection import extreme_of, presupposed, require_one
from framelore.query.tools.colours import colours_of, likeliest
from framelore.query.tools.geometry import MIN_TRAVEL, sides
from framelore.query.tools.visits import Visit, cite, count_individuals
from framelore.query.types.context import QueryContext, Result, yes_or_no
from framelore.query.types.query import Subject
from framelore.query.types.sentences import sentence, tell_count, tell_duration, tell_kinds, tell_list, tell_number

SURE_OF_COLOUR = 0.5
"""Below this probability, the most likely colour is not told."""
COLOURS_TOLD = 3
LATELY_SECONDS = 5.0


async def attribute(context: QueryContext) -> Result:
    query = context.query
    visits = await presupposed(context, query.subject)
    if query.extreme in ("longest", "shortest"):
        visits = [extreme_of(context, visits)]
    return await attribute_of(context, query.subject, visits[:1] if query.subject.ordinal else visits)


async def attribute_of(context: QueryContext, subject: Subject, visits: list[Visit]) -> Result:
    match context.query.attribute:
        case "colour":
            text = await _colour(context, subject, visits)
        case "direction":
            text = _direction(subject, visits)
        case "depth" | "closer" | "farther" as asked:
            is_closer = _came_closer(context, subject, visits)
            text = f"{the(subject)} {'came towards' if is_closer else 'went away from'} the camera"
            if asked != "depth":
                return yes_or_no(is_closer == (asked == "closer"), text, await cite(context, visits))
        case "place":
            text = _place(context, subject, visits[-1])
        case "kind":
            if len(subject.labels) == 1:
                raise CannotTell(f"I can't tell one kind of {subject.noun} from another")
            text = tell_kinds(visit.sighting.label for visit in visits)
        case "name":
            text = _name(subject, visits)
        case _:
            text = await _identity(context, subject, visits)
    rows = VisitRows(context, visits) if visits[1:] else None
    return Result(sentence(text), citations=await cite(context, visits), rows=rows)


async def _colour(context: QueryContext, subject: Subject, visits: list[Visit]) -> str:
    chances = await colours_of(context, [visit.sighting for visit in visits], subject.part)
    seen = Counter(colour for own in chances if (colour := likeliest(own)))
    if not seen:
        raise CannotTell(f"I don't have the colour of {the(subject)}")
    if max(max(own.values()) / sum(own.values()) for own in chances if own) < SURE_OF_COLOUR:
        raise CannotTell(f"I can't make out the colour of {the(subject)}", await cite(context, visits), final=True)
    if len(seen) > 1:
        await require_one(context, visits, subject)
    is_person, now = subject.labels == ["person"], context.query.now
    worn = {"top": "a {} top", "bottom": "{} trousers", None: "{}"}[subject.part] if is_person else "{}"
    if len(seen) == 1:
        is_many = count_individuals(visits) > 1 and not subject.name
        who = f"each {kind_of(subject)}" if is_many else the(subject)
        has = ("is wearing" if now else "wore") if is_person else "is" if now else "was"
        return f"{who} {has} {worn.format(*seen)}".replace(" a orange", " an orange")
    parts = [f"{tell_number(count)} {'in ' * is_person}{colour}" for colour, count in seen.most_common(COLOURS_TOLD)]
    others = ["others"] if len(seen) > COLOURS_TOLD else []
    return f"there {'are' if now else 'were'} several {kind_of(subject, 2)}: {tell_list(parts + others)}"


def _direction(subject: Subject, visits: list[Visit]) -> str:
    ways: Counter[str] = Counter()
    for visit in visits:
        came, went = sides(visit.sighting)
        if came and came == went:
            ways[f"came from the {came} and went back that way"] += 1
        elif came or went:
            ways["went" + f" from the {came}" * bool(came) + f" to the {went}" * bool(went) + " of the picture"] += 1
    if not ways:
        raise CannotTell(f"{the(subject)} hardly moved across the picture")
    if len(visits) == 1:
        return f"{the(subject)} {next(iter(ways))}"
    return tell_list([f"{tell_count(count, subject.noun or 'thing')} {way}" for way, count in ways.most_common(3)])


def _came_closer(context: QueryContext, subject: Subject, visits: list[Visit]) -> bool:
    """A camera looks down on the ground, so feet that come closer sink in the picture."""
    since = context.window.until - LATELY_SECONDS if context.query.now else visits[0].start
    feet = [box.bottom for time, box in visits[0].sighting.path if time >= since and box.bottom < 1]
    sunk = feet[-1] - feet[0] if feet else 0
    if visits[1:] or abs(sunk) < MIN_TRAVEL or max(feet) - min(feet) - abs(sunk) >= MIN_TRAVEL:
        raise CannotTell(f"I can't tell whether {the(subject)} came closer", final=True)
    return sunk > 0


def _place(context: QueryContext, subject: Subject, visit: Visit) -> str:
    zones = context.settings.stream(visit.stream).zones
    stays = [(end, name) for name, polygon in zones.items() for _, end in zone_stays(visit.sighting, polygon)]
    if not stays and len(context.window.streams) == 1:
        raise CannotTell("no zone is set there")
    time, zone = max(stays, default=(visit.end, ""))
    where = f"in the {zone.replace('_', ' ')} " * bool(zone)
    return f"{the(subject)} was last seen {where}at {context.tell_moment(visit.stream, time)}"


def _name(subject: Subject, visits: list[Visit]) -> str:
    if not (names := [v.entity.taught_name for v in visits if v.entity and v.entity.taught_name]):
        raise CannotTell(f"I haven't been told the name of {the(subject)}")
    return f"that {'is' if len(set(names)) == 1 else 'would be'} {tell_list(list(dict.fromkeys(names)))}"


async def _identity(context: QueryContext, subject: Subject, visits: list[Visit]) -> str:
    """ "Who was first" picks among those seen, and is answered by appearance. "Who is the man" asks for a name."""
    if subject.definite and not (context.query.extreme or context.query.now):
        return _name(subject, visits)
    visit = visits[0]
    (who,) = await describe(context, [visit], subject)
    name = f" ({visit.entity.name})" if visit.entity and not visit.entity.taught_name else ""
    length = f", for {tell_duration(visit.seconds)}" if context.query.extreme else ""
    near = f" was beside the {subject.place}" * bool(subject.place_labels)
    return f"{who}{name}{near}, {context.tell_span(visit)}{length}"
