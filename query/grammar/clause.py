"""What questions and watches share: who, where, and what they do."""

from dataclasses import dataclass
from datetime import datetime

from framelore.query.grammar.follow_ups import Antecedent
from framelore.query.grammar.subjects import (
    DETAILS,
    PLACE,
    Meaning,
    Unread,
    Vetoed,
    add_details,
    bounds_of,
    copy_fields,
    is_singular,
    read_noun,
)
from framelore.query.grammar.templates import Slots
from framelore.query.grammar.terminals import Names, plain_state
from framelore.query.types.context import Exchange
from framelore.query.types.query import Query, StateAsk, Subject

LOITERING_SECONDS = 30.0
QUOTE_THEM = "Put the words to be heard in quotation marks, and leave out the rest."


@dataclass(frozen=True)
class Occasion:
    """What a sentence is read against."""

    names: Names
    now: datetime
    watching: bool = False
    """There is a present for the present tense to mean: a stream is live, or `at` is given."""
    earlier: Exchange | None = None


class Clause:
    """A query in the making, and the slots that are not yet taken into it."""

    def __init__(self, slots: Slots, occasion: Occasion) -> None:
        self.meaning = meaning = Meaning(slots)
        if "veto" in meaning:
            raise Vetoed(QUOTE_THEM) if "phrase" in meaning else Vetoed()
        self.occasion, self.names = occasion, occasion.names
        self.antecedent = Antecedent(occasion.earlier, occasion.names)
        self.query = query = Query(about=meaning.take("about"), operation=meaning.take("operation", "exists"))
        query.event, query.either = meaning.take("event", "present"), meaning.flag("either")
        phrases = meaning.all("subject")
        named = next((own for own in phrases if "kind" in dict(own)), ())
        noun = tuple(slot for slot in named if slot[0] in ("kind", "narrower", "visits", "role", "was"))
        query.subjects = [self.subject(own, noun) for own in phrases]
        query.phrases, query.verbatim = meaning.all("phrase"), meaning.flag("verbatim")
        query.change, query.unit = meaning.take("change"), meaning.take("unit")
        if thing := meaning.take("thing"):
            query.thing = self.antecedent.thing() if "ref" in dict(thing) else self.subject(thing, main=False)
        self.denied, query.every = meaning.flag("denied"), meaning.flag("every")
        if "loiters" in meaning and query.operation != "duration":
            query.longer_than = LOITERING_SECONDS

    def subject(self, slots: Slots, noun: Slots = (), main: bool = True) -> Subject:
        """`noun` is what "the first" or "the red one" leaves out, where the sentence has it elsewhere."""
        own = Meaning(slots)
        ref = own.take("ref")
        if ref == "kind" and noun:
            own.add(noun)
        elif ref and "topic" in self.meaning:
            return self.subject(self.meaning.take("topic"))
        if own.flag("pointing") and "ordinal" not in own:
            # "That car" is the one just spoken of, or else the latest.
            labels = set(read_noun(Meaning(slots), self.names).labels)
            if any(labels & set(one.labels) for one in self.antecedent.query.subjects[:1]):
                own.part(("kind", "narrower", "role"))
                ref = "thing"
            else:
                own.add((("ordinal", -1),))
        subject = self.antecedent.subject(ref) if ref and "kind" not in own else read_noun(own, self.names)
        subject.likely = own.take("likely", "")
        subject.ordinal = int(own.take("ordinal", subject.ordinal or 0)) or None
        is_one = is_singular(own.take("head", "")) and "definite" in own and subject.labels == ["person"]
        subject.single |= is_one and not (subject.ordinal or subject.visits or "extreme" in own)
        subject.definite |= own.flag("definite") or subject.ordinal is not None
        self.meaning.add(own.part(["stream"]))
        add_details(subject, own, self.names)
        if main:
            self.meaning.add(own.part(("extreme", "denied", "every", "distinct", "parked")))
            if (bounds := bounds_of(own, self.names)) != (None, None):
                self.query.at_least, self.query.at_most = bounds
        own.finish("perfect", "past", "tense", "event", "here")
        return subject

    def place_subjects(self) -> None:
        """A place after the last of several subjects is where all of them are."""
        query, details = self.query, self.meaning.part(DETAILS)
        subjects = [query.thing] if query.thing else query.subjects
        if details and not subjects:
            raise Unread
        for subject in subjects:
            add_details(subject, Meaning(details), self.names)
            if not (subject.zone or subject.place):
                copy_fields(subjects[-1], subject, PLACE)
        query.streams = list(dict.fromkeys([*query.streams, *self.meaning.all("stream")]))

    def read_speaker(self) -> None:
        """Words have no place, so this comes after `place_subjects`."""
        query = self.query
        if name := self.meaning.take("by"):
            query.subjects = [Subject(name=name, individuals=list(self.names.speakers[name]))]
        if query.about in ("words", "speech") and any(one.zone or one.place or not one.name for one in query.subjects):
            raise Unread

    def read_state(self) -> None:
        meaning, query = self.meaning, self.query
        zone = self.antecedent.taught_zone() if meaning.flag("ref") else meaning.take("taught")
        by_stream, named = self.names.taught.get(zone or "", {}), meaning.all("stream")
        streams = [name for name in by_stream if name in named or not named]
        taught = sorted({state for name in streams for state in by_stream[name]})
        states = [plain_state(word, taught) for word in meaning.all("state")]
        if None in states or not (zone and streams):
            raise Unread
        asked, stays = [state for state in taught if state in states or not states], meaning.flag("stays")
        change = not (meaning.flag("left_so") or stays) and (
            meaning.flag("turns") or "does" in meaning or query.operation == "count"
        )
        # "Not open" is any other state, but "did it not open" denies a change.
        if not (change and query.operation == "exists" and "past" in meaning) and meaning.flag("not"):
            asked, change = [state for state in taught if state not in asked], False
        query.streams, query.throughout = streams, stays
        query.state = StateAsk(zone=zone, taught=taught, states=asked, change=change)
