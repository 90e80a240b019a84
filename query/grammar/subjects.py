"""The slots of a noun phrase become a Subject."""

import re
from collections.abc import Iterable
from typing import Any

from framelore.query.grammar.open.terms import ongoing
from framelore.query.grammar.templates import Slots, templates
from framelore.query.grammar.terminals import Names
from framelore.query.types.kinds import ANIMALS, BAGS, MOVING, VEHICLES
from framelore.query.types.query import Subject
from framelore.query.types.sentences import with_article

FAMILIES = {
    "anything": sorted(MOVING), "animal": ANIMALS, "vehicle": VEHICLES, "bag": BAGS, "pet": ("cat", "dog"),
    "two-wheeler": ("motorcycle", "bicycle"), "parcel": (),
}  # fmt: skip
LISTED = frozenset(("subject", "stream", "state", "phrase", "shown", "trait", "free", "colour", "kind"))
"""Slots that may come more than once."""
DETAILS = ("zone", "line", "direction", "place", "near", "from", "to", "colour", "part", "trait", "untold")
"""Slots of a subject that may also stand after its verb."""
COLLECTIVE = ("people", "staff", "police", "folk")
PLACE = ("zone", "place", "place_labels")
WORN = ("wearing", "carrying", "holding", "with")
WEARING = dict.fromkeys(("with", "have", "has", "had", "got"), "with") | {"in": "wearing"}
POSTURES = ("sitting", "standing", "running", "lying", "waving")
"""What one crop shows. Of any other action, only that nobody was there to do it can be told."""


class Unread(Exception):
    """This reading makes no Query. A text says why, where that is worth telling."""


class Vetoed(Unread):
    """Nor may any other reading stand."""


class Meaning:
    """A reading's slots. Each must be taken, so that nothing that was asked is dropped."""

    def __init__(self, slots: Slots) -> None:
        self._values: dict[str, list[Any]] = {}
        for key, value in slots:
            if value not in (own := self._values.setdefault(key, [])):
                own.append(value)
        for key in [key for key in self._values if key[0] == "~"]:
            self._values.setdefault(key[1:], self._values.pop(key)[:1])
        if any(own[1:] and key not in LISTED for key, own in self._values.items()):
            raise Unread

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def has(self, *keys: str) -> bool:
        return not self._values.keys().isdisjoint(keys)

    def all(self, key: str) -> list[Any]:
        return self._values.pop(key, [])

    def take(self, key: str, default: Any = None) -> Any:
        first, *others = self.all(key) or [default]
        if others:
            raise Unread
        return first

    def flag(self, *keys: str) -> bool:
        return bool(self.part(keys))

    def part(self, keys: Iterable[str]) -> Slots:
        return tuple((key, value) for key in keys for value in self.all(key))

    def add(self, slots: Slots) -> None:
        for key, value in slots:
            self._values.setdefault(key, []).append(value)

    def finish(self, *idle: str) -> None:
        if self._values.keys() - set(idle):
            raise Unread


def copy_fields(source: object, target: object, keys: Iterable[str]) -> None:
    for key in keys:
        setattr(target, key, getattr(source, key))


def of_kind(kind: str, names: Names) -> Subject:
    labels = [label for label in FAMILIES.get(kind, (kind,)) if label in names.labels]
    return Subject(noun="" if kind == "anything" else kind, labels=labels)


def read_noun(own: Meaning, names: Names) -> Subject:
    if name := own.take("name"):
        return names.entities[name].model_copy(deep=True)
    subject = of_kind(own.take("kind", "person"), names)
    if narrower := own.take("narrower"):
        subject.noun, subject.narrower = narrower, True
    if was := own.take("was"):
        subject.untold = f"was {with_article(base_of(was))}"
    subject.role, subject.motion, subject.visits = base_of(own.take("role", "")), own.flag("motion"), own.flag("visits")
    return subject


def add_details(subject: Subject, own: Meaning, names: Names) -> None:
    """Raises Unread where the subject has another such detail already."""
    found = {key: own.take(key) for key in ("zone", "line", "direction", "place", "part", "untold")}
    found |= {"came_from": own.take("from"), "went_to": own.take("to")}
    if near := own.take("near"):
        thing = read_noun(inner := Meaning(near), names)
        inner.finish()
        if thing.narrower or thing.untold or thing.visits or not thing.labels:
            raise Unread
        found |= {"place": thing.noun.split()[-1], "place_labels": thing.labels}
    found["attributes"] = [colour.lower() for colour in own.all("colour")]
    for key, value in found.items():
        if value and getattr(subject, key) and key != "untold":
            raise Unread
        if value:
            setattr(subject, key, value.lower() if key in ("place", "came_from", "went_to") else value)
    for trait in own.all("trait"):
        first, _, rest = trait.lower().partition(" ")
        verb = WEARING.get(first) or ongoing(base_of(first))
        rest = re.sub("^(his|her|their) ", "a ", rest) if verb == "with" else rest
        if verb in WORN:
            subject.traits.append(f"{verb} {re.sub(r' (with (him|her|them)|on)$', '', rest)}")
        elif verb in POSTURES and (rest in ("", "down", "over", "there") or rest.startswith("on the ")):
            subject.traits.append(f"{verb} {rest}" if rest.startswith("on") else verb)
        else:
            subject.untold = f"was {verb} {rest}".strip()
    own.all("free")
    if subject.attributes[1:] or (subject.part and subject.labels != ["person"]):
        raise Unread
    if subject.direction and not subject.line:
        lines = [name for name, directions in names.lines.items() if subject.direction in directions]
        if len(lines) > 1:
            raise Vetoed(f"Say which line you mean: {' or '.join(lines)}.")
        subject.line = lines[0]
    if subject.line and subject.direction not in (None, *names.lines[subject.line]):
        raise Unread


def bounds_of(own: Meaning, names: Names) -> tuple[int | None, int | None]:
    """The least and the most that a number allows."""
    low, high = (Meaning(own.take(key, ())) for key in ("low", "high"))
    if "amount" in low:
        return low.take("amount"), high.take("amount")
    if (amount := own.take("amount")) is None:
        return None, None
    amount = int(amount)
    least, most = {
        "above": (amount + 1, None), "from": (amount, None), "below": (None, amount - 1), "upto": (None, amount),
        "exactly": (amount, amount),
    }[own.take("bound", "from" if amount else "exactly")]  # fmt: skip
    other = bounds_of(high, names)
    if (least is not None and other[0] is not None) or (most is not None and other[1] is not None):
        raise Unread
    return other[0] if least is None else least, other[1] if most is None else most


def is_singular(noun: str) -> bool:
    return bool(noun) and base_of(noun) == noun.lower() and noun.lower() not in COLLECTIVE


def base_of(words: str) -> str:
    return " ".join(templates().bases.get(word, word) for word in words.lower().split())
