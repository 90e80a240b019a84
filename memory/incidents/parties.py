"""Which visitors of an incident are told alone and which together, and what each party is called."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.incidents.incidents import Incident, Visitor
from framelore.memory.incidents.movements import Movement
from framelore.memory.types.english import plural, tell_count, with_article

MAX_TOLD = 3
"""Visitors of one kind who get a sentence each. In a crowd tracks break and swap, so more are told together."""
TOGETHER_SECONDS = 0.6
"""A shorter overlap is one track that hands over to another."""
SHADES = {"black": "dark", "white": "light", "grey": ""}
"""Navy reads as black, and pale colours as white. Every dull colour reads as grey, which so says nothing."""


@dataclass(frozen=True)
class Party:
    visitors: tuple[Visitor, ...]
    changes: tuple[Activity, ...] = ()
    """What its one visitor left or took."""

    @cached_property
    def movements(self) -> list[Movement]:
        return sorted((one for visitor in self.visitors for one in visitor), key=lambda one: one.start)

    @property
    def label(self) -> str:
        labels = {visitor[0].label for visitor in self.visitors}
        return labels.pop() if len(labels) == 1 else self.visitors[0][0].kind

    @property
    def is_tracked(self) -> bool:
        """One patch of motion may be a herd, and two may be one animal, so only what is tracked is counted."""
        return all(isinstance(one.record, Sighting) and one.label for one in self.movements)

    @property
    def is_traffic(self) -> bool:
        return len(self.visitors) > MAX_TOLD and self.visitors[0][0].kind == "vehicle"

    @property
    def most_at_once(self) -> int:
        spans = [(one.start, one.end - TOGETHER_SECONDS) for one in self.movements]
        edges = sorted(edge for start, end in spans if end > start for edge in ((start, 1), (end, -1)))
        return max(accumulate(step for _, step in edges), default=1)

    @property
    def name(self) -> str:
        """Without its looks: "Ada", "someone", "two people", "cars"."""
        if not self.visitors[1:]:
            return taught_name(self.visitors[0]) or noun(self.label)
        if not self.is_tracked:
            return f"one or more {plural(self.label)}" if self.label else "something"
        if (most := self.most_at_once) == len(self.visitors):
            return tell_count(most, self.label)
        return plural(self.label) if most > 1 or self.is_traffic else noun(self.label)


def parties(incident: Incident, together: bool = False) -> list[Party]:
    """Who left or took something comes first. Those whom words can't tell apart are one party."""
    deeds: dict[str, list[Activity]] = defaultdict(list)
    for change in incident.changes:
        if doer := _doer(change, incident):
            deeds[doer[0].record.id].append(change)
    doers, named, alike = [], [], defaultdict(list)
    for visitor in incident.visitors:
        if visitor[0].record.id in deeds:
            doers.append(Party((visitor,), tuple(deeds[visitor[0].record.id])))
        elif taught_name(visitor):
            named.append(Party((visitor,)))
        else:
            alike[visitor[0].kind].append(visitor)
    others = []
    for own in alike.values():
        is_crowd = len(own) > MAX_TOLD or not incident.steady or not Party(tuple(own)).is_tracked
        called = defaultdict(list)
        for visitor in own:
            called["" if is_crowd else visitor[0].label if together else portrait(visitor)].append(visitor)
        others += [Party(tuple(same)) for same in called.values()]
    return [*doers, *sorted([*named, *others], key=lambda party: party.visitors[0][0].start)]


def portrait(visitor: Visitor) -> str:
    """Such as "someone in a dark top" or "a red car"."""
    if name := taught_name(visitor):
        return name
    longest = max(visitor, key=lambda one: one.end - one.start)
    stored = longest.record.attributes if isinstance(longest.record, Sighting) and longest.label else {}
    colour, top, bottom = (SHADES.get(word := stored.get(part, ""), word) for part in ("colour", "top", "bottom"))
    if longest.kind != "person":
        return with_article(f"{colour} {longest.label}") if colour else noun(longest.label)
    if not top:
        return "someone"
    return f"someone in {top} clothes" if top == bottom else f"someone in {with_article(top)} top"


def taught_name(visitor: Sequence[Movement]) -> str | None:
    return visitor[0].entity.taught_name if visitor[0].entity else None


def noun(label: str) -> str:
    return "someone" if label == "person" else with_article(label) if label else "something"


def _doer(change: Activity, incident: Incident) -> Visitor | None:
    """Nobody is seen to do it. So it is put down to someone only where they were there alone."""
    there = [own for own in incident.visitors if any(one.record.id in change.sightings for one in own)]
    tracked = {one.record.id for own in there for one in own}
    return there[0] if len(there) == 1 and there[0][0].kind == "person" and tracked >= set(change.sightings) else None
