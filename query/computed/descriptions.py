"""Subjects and visits in words, and as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from framelore.query.tools.colours import colours_of, likeliest
from framelore.query.tools.visits import Visit
from framelore.query.types.context import QueryContext, Timed
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import EventKind, Subject
from framelore.query.types.sentences import plural, tell_number, tell_ordinal, with_article

VERBS: dict[EventKind, str] = {
    "present": "was seen", "arrive": "arrived", "leave": "left", "return": "came back", "move": "went by",
    "stop": "stood still",
}  # fmt: skip


def verb(event: EventKind, count: int = 1) -> str:
    return VERBS[event] if count == 1 else VERBS[event].replace("was", "were")


def kind_of(subject: Subject, count: int = 1) -> str:
    """Such as "red car" or "people in blue"."""
    noun = subject.noun or "thing"
    noun, colours = noun if count == 1 else plural(noun), " or ".join(subject.attributes)
    if colours and subject.labels == ["person"]:
        noun, colours = f"{noun} in {colours}{' clothes' * (colours in ('dark', 'light'))}", ""
    return " ".join(filter(None, [colours, noun, *subject.traits]))


def counted(subject: Subject, count: int) -> str:
    return f"{tell_number(count)} {kind_of(subject, count)}"


def the(subject: Subject) -> str:
    ordinal = [tell_ordinal(subject.ordinal)] if subject.ordinal else []
    return subject.name or " ".join(["the", *ordinal, kind_of(subject)])


def none_of(subjects: Sequence[Subject]) -> str:
    """The subject of a sentence that denies them all: "nobody", "no cat or dog"."""
    kinds = " or ".join(subject.name or kind_of(subject) for subject in subjects)
    words = {"person": "nobody", "thing": "nothing"}
    return words.get(kinds, f"no sign of {kinds}" if subjects[0].name else f"no {kinds}")


def whereabouts(subject: Subject) -> str:
    words = [f" in the {subject.zone.replace('_', ' ')}"] if subject.zone else []
    words += [f" near the {subject.place}"] if subject.place_labels and MOVING.issuperset(subject.place_labels) else []
    words += [f" crossing {subject.line}{f' ({subject.direction})' * bool(subject.direction)}"] if subject.line else []
    words += [f" from the {subject.came_from}"] if subject.came_from else []
    return "".join([*words, f" towards the {subject.went_to}" if subject.went_to else ""])


async def describe(context: QueryContext, visits: Sequence[Visit], subject: Subject) -> list[str]:
    """Each visit by its taught name, or else as "a white car" or "someone in black"."""
    colours = await colours_of(context, [visit.sighting for visit in visits], subject.part)
    portraits = []
    for visit, chances in zip(visits, colours, strict=True):
        noun = subject.noun if subject.narrower else visit.sighting.label
        colour = subject.attributes[0] if len(subject.attributes) == 1 else likeliest(chances)
        if visit.entity and (visit.entity.taught_name or subject.name):
            portraits.append(visit.entity.taught_name or visit.entity.name)
        elif visit.activity and not visit.activity.name:
            portraits.append("something that I can't name")
        elif visit.activity and subject.noun and context.query.operation == "list":
            portraits.append(f"{with_article(noun)} that I can't name")
        elif visit.sighting.label == "person":
            who = "someone" if noun == "person" else with_article(noun)
            portraits.append(f"{who} in {colour}{' trousers' * (subject.part == 'bottom')}" if colour else who)
        else:
            portraits.append(with_article(f"{colour} {noun}" if colour else noun))
    return [" ".join([portrait, *subject.traits]) for portrait in portraits]


@dataclass(frozen=True)
class VisitRows(Sequence[dict[str, Any]]):
    """Each row is made when it is read. A month has thousands, of which an answer holds the first few hundred."""

    context: QueryContext
    visits: Sequence[Visit]

    def __len__(self) -> int:
        return len(self.visits)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [to_row(self.context, visit) for visit in self.visits[place]]
        return to_row(self.context, self.visits[place])


def to_row(context: QueryContext, visit: Visit) -> dict[str, Any]:
    about = {"duration": round(visit.seconds, 1), "label": visit.sighting.label, "name": visit.name}
    return dated_row(context, visit) | about | dict(visit.sighting.attributes)


def dated_row(context: QueryContext, thing: Timed) -> dict[str, Any]:
    time = datetime.fromtimestamp(thing.start, context.zone).isoformat(timespec="seconds")
    return {"stream": thing.stream, "time": time, "offset": round(thing.start - context.extents[thing.stream].start, 1)}
