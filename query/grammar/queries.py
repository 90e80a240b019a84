"""A reading's slots become a Query, or Unread where no route would heed them all."""

from dataclasses import dataclass
from datetime import datetime

from framelore.query.grammar.subjects import (
    DETAILS,
    Meaning,
    Unread,
    Vetoed,
    add_details,
    bounds_of,
    of_kind,
    read_noun,
)
from framelore.query.grammar.templates import Slots
from framelore.query.grammar.terminals import Names, plain_state
from framelore.query.grammar.times import TimePhrase
from framelore.query.types.context import Exchange
from framelore.query.types.query import Anchor, Query, StateAsk, Subject

LOITERING_SECONDS = 30.0
MAX_PINNED = 11
"""An answer cites at most one more, and then there may be others that it does not."""

_TRACKED = "subjects event longer_than shorter_than ignore anchor weekdays now ever either"
HEEDED = {
    ("tracks", "exists"): f"{_TRACKED} negated unit at_least at_most throughout supposed_colours every same company",
    ("tracks", "count"): f"{_TRACKED} negated unit extreme",
    ("tracks", "when"): f"{_TRACKED} negated unit extreme at_least ago",
    ("tracks", "duration"): f"{_TRACKED} negated extreme ongoing",
    ("tracks", "describe"): f"{_TRACKED} attribute extreme",
    ("tracks", "list"): f"{_TRACKED} extreme group_by weekly unit",
    ("tracks", "compare"): f"{_TRACKED} order extreme",
    ("change", None): "subjects change thing now ever attribute occurrence",
    ("words", None): "phrases verbatim occurrence group_by weekly ever now",
    ("speech", None): "negated occurrence ever now",
    ("state", None): "state now ever negated throughout occurrence extreme ago longer_than shorter_than weekdays",
    ("coverage", None): "negated now ever throughout",
    (None, "summarise"): "unusual ignore anchor",
}
"""What each route takes into account. With anything else in it, a question is open, and not an easier one."""
ALWAYS = frozenset(("text", "operation", "about", "yes_no", "streams", "since", "until", "moment"))


@dataclass(frozen=True)
class Occasion:
    """What a sentence is read against."""

    names: Names
    now: datetime
    watching: bool = False
    """There is a present for the present tense to mean: a stream is live, or `at` is given."""
    earlier: Exchange | None = None


class Clause:
    """What questions and watches share: who, where, and what they do."""

    def __init__(self, slots: Slots, occasion: Occasion) -> None:
        self.meaning = meaning = Meaning(slots)
        self.occasion, self.names = occasion, occasion.names
        self.query = query = Query(about=meaning.take("about"), operation=meaning.take("operation", "exists"))
        self.linked = self.pinned = self.denied = False
        if "veto" in meaning:
            raise Vetoed(
                *["Put the words to be heard in quotation marks, and leave out the rest."] * ("phrase" in meaning)
            )
        self._topic = meaning.take("topic")
        query.event, query.either = meaning.take("event", "present"), meaning.flag("either")
        query.subjects = self._subjects(meaning.all("subject"))
        query.phrases, query.verbatim = meaning.all("phrase"), meaning.flag("verbatim")
        query.change, query.unit = meaning.take("change"), meaning.take("unit")
        if thing := meaning.take("thing"):
            query.thing = self._thing(thing)
        self.denied |= meaning.flag("denied")
        query.every |= meaning.flag("every")
        if "loiters" in meaning and query.operation != "duration":
            query.longer_than = LOITERING_SECONDS

    def place_subjects(self) -> None:
        """A place after the last of several subjects is where all of them are."""
        details, subjects = self.meaning.part(DETAILS), [*self.query.subjects, *filter(None, [self.query.thing])]
        if details and not subjects:
            raise Unread
        for subject in subjects[-1:] if self.query.thing else subjects:
            add_details(subject, Meaning(details), self.names)
            if not (subject.zone or subject.place):
                subject.zone, subject.place, subject.place_labels = (
                    getattr(subjects[-1], key) for key in ("zone", "place", "place_labels")
                )
        self.query.streams = list(dict.fromkeys([*self.query.streams, *self.meaning.all("stream")]))

    def read_state(self) -> None:
        meaning, query, earlier = self.meaning, self.query, self.occasion.earlier
        zone = meaning.take("taught")
        if meaning.flag("ref") and earlier and earlier.query and earlier.query.state:
            zone, self.linked = earlier.query.state.zone, True
        if zone not in self.names.taught:
            raise Unread
        named = meaning.all("stream")
        streams = [name for name in self.names.taught[zone] if name in named or not named]
        taught = sorted({state for name in streams for state in self.names.taught[zone][name]})
        states = [plain_state(word, taught) for word in meaning.all("state")]
        if None in states or not streams:
            raise Unread
        asked = [state for state in taught if state in states or not states]
        stays = meaning.flag("stays")
        change = not (meaning.flag("left_so") or stays) and (
            meaning.flag("turns") or "does" in meaning or query.operation == "count"
        )
        if "not" in meaning and not (change and query.operation == "exists" and "past" in meaning):
            asked, change = [state for state in taught if state not in asked], False
            meaning.flag("not")
        query.streams, query.throughout = streams, stays
        query.state = StateAsk(zone=zone, taught=taught, states=asked, change=change)

    def _subjects(self, phrases: list[Slots]) -> list[Subject]:
        named = next((own for own in phrases if "kind" in dict(own)), None)
        kind = tuple(slot for slot in named or () if slot[0] in ("kind", "narrower", "visits", "role", "was"))
        return [self.subject(slots, kind) for slots in phrases]

    def subject(self, slots: Slots, sibling: Slots = (), main: bool = True) -> Subject:
        """`sibling` is the noun that "the first" or "the red one" leaves out."""
        own, query = Meaning(slots), self.query
        ref = own.take("ref")
        if ref == "kind" and sibling:
            own.add(sibling)
        elif ref and self._topic:
            topic, self._topic = self._topic, None
            return self.subject(topic)
        earlier = self.occasion.earlier
        before = earlier.query.subjects[:1] if earlier and earlier.query else []
        if own.flag("pointing") and "ordinal" not in own:
            if before and set(before[0].labels) & set(read_noun(Meaning(slots), self.names).labels):
                own.part(("kind", "narrower", "role"))
                ref = "thing"
            else:
                own.add((("ordinal", -1),))
        subject = self.earlier_subject(ref) if ref and "kind" not in own else read_noun(own, self.names)
        subject.ordinal = int(own.take("ordinal", subject.ordinal or 0)) or None
        subject.definite |= own.flag("definite") or subject.ordinal is not None
        self.meaning.add(own.part(["stream"]))
        add_details(subject, own, self.names)
        if main:
            self.meaning.add(own.part(("extreme", "denied", "every", "distinct", "parked")))
            if (bounds := bounds_of(own, self.names)) != (None, None):
                query.at_least, query.at_most = bounds
        own.finish("perfect", "past", "tense", "event", "here")
        return subject

    def earlier_subject(self, ref: str) -> Subject:
        """A follow-up keeps the individuals of the answer before it."""
        earlier = self.occasion.earlier
        before = earlier.query.subjects if earlier and earlier.query else []
        cited = [one for one in earlier.citations if one.sighting] if earlier else []
        if ref == "person":
            cited = [one for one in cited if one.label == "person"]
            before = [one for one in before if one.labels == ["person"]]
            before = before or [of_kind("person", self.names)]
        elif not before or (before[1:] and not cited):
            raise Unread("I can't tell what that refers to. Name it.")
        self.linked = earlier is not None
        subject = before[0].model_copy(deep=True)
        if ref == "kind":
            return Subject(**subject.model_dump(include={"noun", "labels", "narrower", "role", "visits", "untold"}))
        if earlier and earlier.query and ref != "many" and earlier.query.operation in ("when", "compare"):
            cited = cited[:1]
        if 0 < len(cited) <= MAX_PINNED:
            labels = sorted({str(one.label) for one in cited})
            if subject.narrower or not self.names.labels.issuperset(labels):
                subject = Subject(noun=subject.noun, labels=subject.labels)
            else:
                subject = Subject(
                    noun=labels[0] if len(labels) == 1 else subject.noun, labels=labels, name=subject.name
                )
            subject.individuals = list(dict.fromkeys(str(one.individual) for one in cited))
            subject.sightings = list(dict.fromkeys(str(one.sighting) for one in cited))
            self.query.streams, self.pinned = list(dict.fromkeys(one.stream for one in cited)), True
        subject.definite, subject.single = True, ref != "many" and not subject.ordinal
        return subject

    def _thing(self, slots: Slots) -> Subject:
        if "ref" not in dict(slots):
            return self.subject(slots, main=False)
        query = self.occasion.earlier.query if self.occasion.earlier else None
        things = [one for one in (query.thing, *query.subjects) if one] if query else []
        if not (things and ((query and query.thing) or things[0].noun in ("bag", "parcel"))):
            raise Unread
        self.linked = True
        return things[0].model_copy(update={"definite": True}, deep=True)

    def check_topic(self) -> None:
        if self._topic:
            raise Unread


def to_query(slots: Slots, times: TimePhrase, occasion: Occasion) -> Query:
    clause = Clause(slots, occasion)
    meaning, earlier = clause.meaning, occasion.earlier
    is_fragment = meaning.flag("follows")
    if is_fragment:
        _follow(clause, "operation" in dict(slots), times)
    query = clause.query
    if query.about == "state" and not query.state:
        clause.read_state()
    elif query.operation == "summarise":
        _read_summary(clause)
    elif query.about is None and query.operation != "open":
        query.about = "tracks"
    for key in ("attribute", "extreme", "order"):
        setattr(query, key, meaning.take(key, getattr(query, key)))
    for key in ("ago", "ever", "throughout", "unusual", "weekly", "company"):
        setattr(query, key, meaning.flag(key) or getattr(query, key))
    query.group_by = meaning.take("group", query.group_by)
    query.occurrence = int(meaning.take("occurrence", query.occurrence or 0)) or None
    query.longer_than = times.longer_than or query.longer_than
    query.shorter_than, query.weekdays = (
        times.shorter_than or query.shorter_than,
        list(times.weekdays) or query.weekdays,
    )
    if times.since or times.until:
        query.since, query.until, query.moment = times.since, times.until, times.moment
    if anchor := meaning.take("anchor"):
        _read_anchor(clause, anchor)
    for ignored in Meaning(meaning.take("ignore", ())).all("subject"):
        kind = clause.subject(ignored, main=False)
        if kind != Subject(noun=kind.noun, labels=kind.labels, definite=kind.definite):
            raise Unread
        query.ignore += kind.labels
    if query.about == "tracks":
        _read_tracks(clause)
    elif query.about == "change":
        _read_change(clause)
    clause.place_subjects()
    clause.check_topic()
    is_not = meaning.flag("not")
    if (
        is_not
        and query.about == "tracks"
        and query.operation != "count"
        and not query.subject.definite
        and query.subject.noun
    ):
        raise Unread
    query.negated ^= is_not != clause.denied
    query.yes_no = query.operation == "exists" or meaning.flag("asks")
    if clause.linked and earlier and earlier.query:
        query.streams = query.streams or list(earlier.window.streams)
        if not (clause.pinned or query.since or query.until or "now" in meaning or "tense" in meaning):
            query.since, query.until, query.moment = earlier.query.since, earlier.query.until, earlier.query.moment
    _read_tense(clause)
    if query.extreme == "total" and query.operation != "duration":
        query.extreme = None
    meaning.finish("loiters", "moves", "does")
    if query.operation != "open":
        check_heeded(query)
    return query


def check_heeded(query: Query) -> None:
    heeded = HEEDED.get((query.about, query.operation)) or HEEDED.get((query.about, None), "")
    if query.model_dump(exclude_defaults=True).keys() - ALWAYS - set(heeded.split()):
        raise Unread
    if query.about == "tracks" and not all(subject.labels for subject in query.subjects):
        raise Unread


def _follow(clause: Clause, asks_anew: bool, times: TimePhrase) -> None:
    """A fragment changes the last query: its time, its stream, its subject or what is asked of it."""
    earlier, own, meaning = clause.occasion.earlier, clause.query, clause.meaning
    is_changed = (
        asks_anew
        or own.subjects
        or times.since
        or times.until
        or any(key in meaning for key in (*DETAILS, "stream", "now"))
    )
    if not (earlier and earlier.query and is_changed):
        raise Unread
    before, clause.linked = earlier.query, True
    if before.operation == "open" and (asks_anew or own.subjects or any(key in meaning for key in DETAILS)):
        raise Unread
    query = before.model_copy(update={"now": before.now and not (times.since or times.until)}, deep=True)
    if asks_anew:
        kept = {"about", "subjects", "either", "event", "change", "thing", "phrases", "verbatim", "state", "anchor"}
        query = Query(**{key: getattr(query, key) for key in kept}, operation=own.operation, unit=own.unit)
        query.streams, query.event = own.streams, query.event if own.event == "present" else own.event
        if before.about == "tracks" and own.operation in ("describe", "duration"):
            clause.query = query
            query.subjects, query.event = [clause.earlier_subject("many")], "present"
        if before.about == "change" and own.operation == "list":
            query.operation, query.attribute = "describe", "identity"
    if own.subjects:
        if before.about != "tracks":
            raise Unread
        if meaning.flag("guess"):
            known = clause.earlier_subject("many")
            query.either, query.event, query.streams = own.either, "present", clause.query.streams
            for subject in own.subjects:
                subject.individuals, subject.sightings = known.individuals, known.sightings
        elif not any(key in meaning for key in ("zone", "place", "near")):
            for subject in own.subjects:
                subject.zone, subject.place, subject.place_labels = (
                    getattr(subject if subject.zone or subject.place else before.subject, key)
                    for key in ("zone", "place", "place_labels")
                )
        query.subjects = own.subjects
    elif any(key in meaning for key in ("zone", "place", "near")):
        for subject in query.subjects:
            subject.zone, subject.place, subject.place_labels = None, None, []
    if "stream" in meaning:
        query.streams = []
    clause.query = query


def _read_summary(clause: Clause) -> None:
    """What happened in a zone is a list of what was there."""
    query, meaning = clause.query, clause.meaning
    if "zone" in meaning or "place" in meaning or "near" in meaning or "asks" in meaning:
        query.about, query.operation = "tracks", "exists" if "asks" in meaning else "list"
        meaning.add((("anything", True),))
    meaning.flag("tense", "here")


def _read_anchor(clause: Clause, slots: Slots) -> None:
    own, query = Meaning(slots), clause.query
    first = query.subjects[0] if query.subjects else None
    sibling = (("kind", first.noun),) if first and first.noun and not first.narrower else ()
    subject = clause.subject(own.take("subject"), sibling, main=False)
    add_details(subject, own, clause.names)
    query.anchor = Anchor(relation=clause.meaning.take("relation"), subject=subject, event=own.take("event", "present"))
    own.finish("past", "perfect", "tense", "here", "moves")
    if not subject.labels:
        raise Unread
    if clause.meaning.flag("next") and query.operation in ("list", "describe", "when"):
        query.occurrence = 1 if query.anchor.relation == "after" else -1


def _read_tracks(clause: Clause) -> None:
    query, meaning, names = clause.query, clause.meaning, clause.names
    is_vacancy = "vacant" in meaning or "occupied" in meaning
    if is_vacancy or "headcount" in meaning:
        meaning.add((("here", True),))
    clause.denied ^= meaning.flag("vacant")
    if not query.subjects:
        is_any = is_vacancy or meaning.flag("anything") or query.group_by or (query.order and "who" not in meaning)
        is_person = meaning.flag("who", "headcount") or not clause.occasion.earlier
        query.subjects = [
            of_kind("anything" if is_any else "person", names)
            if is_any or is_person
            else clause.earlier_subject("many")
        ]
        if query.subject.definite and query.operation == "count":
            query.subject.definite = False
    meaning.flag("who", "occupied", "noun_again")
    subject = query.subject
    if meaning.flag("parked"):
        if query.event not in ("present", "stop"):
            raise Unread
        query.event = "stop"
    if meaning.flag("together"):
        query.unit = "at_once"
    if meaning.flag("distinct") and not subject.visits:
        query.unit = "individuals"
    if query.operation == "count" and not query.unit:
        query.unit = "sightings" if subject.visits else "at_once" if query.moment and query.event == "present" else None
    if query.group_by and query.operation in ("exists", "count", "list"):
        query.operation = "list"
    if meaning.flag("alone"):
        clause.denied = not clause.denied
    if meaning.flag("between"):
        if len(query.subjects) != 2:
            raise Unread
        query.event = "leave"
    elif query.operation == "duration" and (query.subjects[1:] or (query.event == "present" and _is_size(meaning))):
        raise Unread
    _read_colours(clause)
    _read_sameness(clause)
    _read_order(query)
    if query.every and query.event == "leave" and query.operation == "exists":
        meaning.add((("gone", True), ("tense", "present")))
        query.every, subject.definite = False, True
    elif query.every and query.operation in ("list", "count"):
        query.every = False
    elif query.every and not query.supposed_colours:
        raise Unread
    is_set_apart = subject.attributes or "colour" in meaning or query.event == "return"
    if query.operation == "count" and (
        ("not" in meaning and not is_set_apart) or query.extreme not in (None, "most", "total")
    ):
        raise Unread
    if query.operation == "list" and query.extreme in ("most", "fewest", "average") and not query.group_by:
        raise Unread


def _is_size(meaning: Meaning) -> bool:
    """As in "how long is the table"."""
    return "tense" in meaning and not any(key in meaning for key in ("perfect", "here", "does"))


def _read_colours(clause: Clause) -> None:
    """ "Was the car red" asks to have a colour checked, and "were any cars red" looks for one."""
    query, meaning = clause.query, clause.meaning
    if meaning.flag("offers"):
        meaning.flag("colour", "offered")
    meaning.add(meaning.take("supposed", ()))
    if query.operation == "exists" and (query.subject.definite or query.every) and "colour" in meaning:
        query.supposed_colours = [colour.lower() for colour in meaning.all("colour")]


def _read_sameness(clause: Clause) -> None:
    query, meaning = clause.query, clause.meaning
    if meaning.flag("again"):
        query.event = "return"
    if not (same := meaning.take("same")):
        return
    places = [-1, -2] if same == "last" else [subject.ordinal or 0 for subject in query.subjects]
    if len(places) != 2 or not all(places):
        raise Unread
    query.same, query.subjects = places, [query.subject.model_copy(update={"ordinal": None, "definite": False})]


def _read_order(query: Query) -> None:
    """ "Who came first" and "when did someone last come" pick one, as "the first person" does."""
    subject = query.subject
    if query.order and len(query.subjects) == 1 and query.operation != "compare":
        query.occurrence, query.order = 1 if query.order == "first" else -1, None
    if query.occurrence:
        if subject.ordinal and query.occurrence != 1:
            raise Unread
        if not subject.ordinal:
            subject.ordinal, subject.definite = query.occurrence, False
        query.occurrence = None
    if (
        query.operation == "list"
        and not query.group_by
        and (subject.ordinal or query.extreme in ("longest", "shortest"))
    ):
        query.operation, query.attribute = "describe", "identity"
    if query.operation == "compare" and query.order and not query.subjects[1:] and query.event == "present":
        query.event = "arrive"


def _read_change(clause: Clause) -> None:
    query, meaning = clause.query, clause.meaning
    is_delivery = meaning.flag("delivered")
    if query.thing is None:
        query.thing = Subject()
    elif (query.thing.noun != "parcel" and is_delivery) or (not query.thing.noun and query.change == "there"):
        raise Unread
    if meaning.flag("gone") and "tense" in meaning and query.thing.noun:
        query.change, clause.denied = "there", not clause.denied
    if clause.denied or any(subject.labels != ["person"] for subject in query.subjects):
        raise Unread


def _read_tense(clause: Clause) -> None:
    """Whether the present instant is meant."""
    query, meaning = clause.query, clause.meaning
    is_perfect, is_past = meaning.flag("perfect"), meaning.flag("past", "sofar")
    is_said, is_still, is_here, is_gone = (meaning.flag(key) for key in ("now", "still", "here", "gone"))
    is_present = meaning.flag("tense") and not (is_past or is_perfect)
    is_bare = not (is_present or is_past or is_perfect or "does" in meaning)
    if meaning.flag("all_day") and clause.occasion.watching and not query.since:
        query.since = clause.occasion.now.replace(hour=0, minute=0, second=0, microsecond=0)
    is_timed = query.since or query.until or query.anchor or query.ever or query.weekdays
    if query.state:
        is_length = query.longer_than or query.operation in ("duration", "when")
        query.throughout |= bool(is_perfect and query.since and not query.until and query.operation == "exists")
        is_now = (
            is_said
            or is_present
            or (is_bare and query.operation in ("exists", "describe"))
            or (is_perfect and is_length)
        )
        query.now |= bool(is_now and not (is_timed or query.state.change or query.ago or query.occurrence))
        return
    query.ongoing = query.about == "tracks" and query.operation == "duration" and (is_perfect or is_said)
    if is_timed or query.throughout or query.operation not in ("exists", "count", "list", "describe"):
        return
    is_instant = not (
        query.extreme or query.group_by or query.same or query.unit in ("times", "sightings", "individuals")
    )
    is_state = query.event in ("present", "move", "stop") and query.change in (None, "there") and not query.phrases
    is_ranked = any(subject.ordinal for subject in query.subjects) and query.operation != "exists"
    by_tense = clause.occasion.watching and (is_present or (is_bare and is_here)) and is_state and not is_ranked
    query.now |= is_instant and bool(
        is_said or is_still or by_tense or (is_gone and "does" not in meaning and not is_past)
    )
