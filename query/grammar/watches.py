"""A watch's words become its condition."""

import re
from datetime import UTC, datetime

from framelore.config.errors import InputError
from framelore.models.skills import Parse
from framelore.query.grammar.clause import Clause, Occasion
from framelore.query.grammar.open.visibility import visibility_examples
from framelore.query.grammar.spelling import speller
from framelore.query.grammar.subjects import WORN, Meaning, Unread, Vetoed, bounds_of, of_kind
from framelore.query.grammar.templates import Slots, split, templates
from framelore.query.grammar.terminals import Names, matcher_of
from framelore.query.grammar.times.watches import TimedWording, take_times
from framelore.query.types.conditions import Condition, ConditionKind
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import Subject
from framelore.query.types.sentences import tell_list, with_article

SETTLING_SECONDS = 5.0
"""How long an absence or a stop must last, where the words don't say. Less fires on a missed detection."""
LINGERING_SECONDS = 10.0
"""How long someone must keep to one place, where the words don't say. Less fires on a glance at a phone."""
MAX_WORDS = 60
SHORT_WORDS = frozenset(("min", "sec", "mon", "tue", "thu", "fri", "sat", "sun"))
"""They are no slips."""
ARTICLE = re.compile("^(an?|the|my|our) ", re.IGNORECASE)
LACKS = ("absent", "no arrival", "no movement", "silence")


class WatchReader:
    """It blocks."""

    def __init__(self, parse: Parse, names: Names) -> None:
        self.reasons: list[str] = []
        """Why readings were dropped, where that is worth telling."""
        self.mended = ""
        self.parse, self.names = parse, names
        self._tokens = {token.text.lower(): token for token in parse.tokens}

    def read(self, text: str) -> Condition | None:
        """As it is typed, or else with its slips mended. Raises InputError if it is too long."""
        if len(split(text)) > MAX_WORDS:
            raise InputError(f"A watch has at most {MAX_WORDS} words.")
        self.mended = text = " ".join((text.lower() if text.isupper() else text).replace("’", "'").split())
        if found := self.read_as_typed(text):
            return found
        self.mended = speller().mend(text, self.names.words | SHORT_WORDS)
        return self.read_as_typed(self.mended) if self.mended != text else None

    def read_as_typed(self, text: str) -> Condition | None:
        # What looks like a time may be among the words to be heard.
        tries = [TimedWording(text)]
        try:
            tries.insert(0, take_times(text))
        except InputError as error:
            self.reasons.append(str(error))
        for timed in dict.fromkeys(tries):
            # "With a dog" names company, and "with a bag" something that is carried.
            for slots in sorted(matcher_of(timed.rest, self.names).whole("watch"), key=_is_apart):
                try:
                    return self._condition(slots, timed)
                except Unread as unread:
                    self.reasons += unread.args
                    if isinstance(unread, Vetoed):
                        return None
        return None

    def _condition(self, slots: Slots, timed: TimedWording) -> Condition:
        clause = Clause(slots, Occasion(self.names, datetime.now(UTC)))
        query, meaning = clause.query, clause.meaning
        found = Condition(kind="present", seconds=timed.seconds or query.longer_than or 0, hours=timed.hours)
        if query.phrases:
            is_topic = meaning.flag("loosely") or not query.verbatim
            found.kind, found.phrases = "topic" if is_topic else "says", query.phrases
        elif query.about == "speech":
            found.kind = "silence" if clause.denied else "speech"
        elif query.about == "state":
            clause.read_state()
            assert query.state
            found.kind, found.zone = "change" if query.state.change else "state", query.state.zone
            found.states, query.streams = query.state.states, [name for key, name in slots if key == "stream"]
        elif meaning.flag("shows"):
            found.kind, found.zone = "shows", meaning.take("zone")
            found.phrases = self._things(meaning, is_bare=not (meaning.flag("seen", "here") or found.zone))
        elif query.thing:
            found.kind, found.subjects = _change(clause, query.thing, found.seconds), [query.thing]
        else:
            _check_alike([own for key, own in slots if key == "subject"], slots.count(("either", True)))
            found.kind, found.subjects = _tracked(clause, found, timed.is_period), query.subjects
        if "by" in meaning:
            clause.read_speaker()
            found.subjects = query.subjects
        if query.about in ("words", "speech") and "zone" in meaning:
            raise Vetoed("I can't tell where words are spoken.")
        if query.phrases and found.seconds:
            raise Vetoed("Words fire when they are said. If the length is among them, put them in quotation marks.")
        if timed.is_period and found.kind not in LACKS:
            raise Unread
        if found.kind in ("silence", "no arrival", "no movement") and not found.seconds:
            raise Unread("Say for how long, as in “no one has come for an hour” or “nobody speaks for 30 seconds”.")
        if found.kind in ("absent", "gone", "still", "stops", "lingers"):
            found.seconds = found.seconds or (LINGERING_SECONDS if found.kind == "lingers" else SETTLING_SECONDS)
        for subject in found.subjects:
            self._check(subject, found.kind)
        found.streams = list(dict.fromkeys([*query.streams, *meaning.all("stream")]))
        places = [*meaning.all("place"), *(one.place for one in found.subjects if one.place and not one.place_labels)]
        meaning.finish(
            "tense", "perfect", "past", "does", "here", "now", "still", "ever", "loiters", "occupied", "free", "lapse"
        )
        if places:
            zones = f"The zones are {tell_list(self.names.zones)}." if self.names.zones else "No stream has a zone."
            raise Unread(f"There is no zone or stream called “{places[0]}”. {zones} Draw one first.")
        return found

    def _check(self, subject: Subject, kind: ConditionKind) -> None:
        is_astray = (subject.came_from or subject.went_to) and kind not in ("arrives", "passes", "leaves", "no arrival")
        if subject.untold or subject.ordinal or subject.line or subject.visits or is_astray:
            raise Unread
        for verb, *words in map(str.split, subject.traits):
            if verb not in WORN or not words or not all(map(speller().knows, words)):
                raise Unread
            # "Carrying a box runs".
            if words[1:] and (self.is_a("action", words[-1]) or self._pos(words[-1]) in ("VERB", "ADV")):
                raise Unread

    def _things(self, meaning: Meaning, is_bare: bool) -> list[str]:
        """Things that the detector has no class for. Free words must be nouns, and nothing more."""
        meaning.all("kind")
        for said in meaning.all("free"):
            *first, last = words = said.lower().split()
            is_seeable, token = last in visibility_examples()[1], self._tokens.get(last)
            is_noun = token and (token.pos in ("NOUN", "PROPN") or not (first or token.stop or token.pos == "ADJ"))
            may_be_verb = first and last.endswith(("s", "ing")) and self._pos(first[0]) != "ADJ"
            others = [word for word in words if not self.is_a("depictable", word)]
            has_other_meaning = not is_seeable and not templates().words.isdisjoint(others)
            is_name = last in self.names.words or (token and token.text.istitle() and token.entity == "PERSON")
            if not is_noun or may_be_verb or has_other_meaning or is_name or not all(map(speller().knows, words)):
                raise Unread
            if is_bare and (not is_seeable or self.is_a("view", last)):
                raise Unread(f"Is “{said}” to be seen or heard? Write “{said} is visible” or “someone says {said}”.")
        shown = [(one, ARTICLE.sub("", one)) for one in meaning.all("shown")]
        return [bare if bare == one or re.search("[^s]s$", bare) else with_article(bare) for one, bare in shown]

    def is_a(self, rule: str, word: str) -> bool:
        return bool(matcher_of(word, self.names).whole(rule))

    def _pos(self, word: str) -> str:
        return self._tokens[word].pos if word in self._tokens else ""


def _is_apart(slots: Slots) -> bool:
    return ("together", True) not in slots


def _check_alike(subjects: list[Slots], ors: int) -> None:
    """One number, one "no" and one joining word hold for all the subjects."""
    later = {key for own in subjects[1:] for key, _ in own}
    if later & {"amount", "low", "denied", "every", "parked"} or 0 < ors < len(subjects) - 1:
        raise Unread


def _change(clause: Clause, thing: Subject, seconds: float) -> ConditionKind:
    """What the detector follows is gone when it is taken. Of other things, only the place is known."""
    query, anybody = clause.query, of_kind("person", clause.names)
    clause.place_subjects()
    if query.change == "there" or clause.denied or query.at_least or query.at_most is not None:
        raise Unread
    if any(one != anybody for one in query.subjects):
        raise Unread("I can't tell who leaves or takes a thing. Write “someone takes the package”.")
    if query.change == "taken" and thing.labels and thing.noun:
        return "gone"
    if seconds:
        raise Unread("It fires when the thing is left or taken, and can't wait for that to last.")
    thing.labels, thing.definite = [], False
    if thing.noun not in ("", "bag", "parcel") or thing != Subject(noun=thing.noun, zone=thing.zone, place=thing.place):
        raise Unread
    if clause.meaning.flag("or_taken"):
        return "left or taken"
    return "left" if query.change == "left" else "taken"


def _tracked(clause: Clause, found: Condition, is_period: bool) -> ConditionKind:
    query, meaning = clause.query, clause.meaning
    if "vacant" in meaning or "occupied" in meaning:
        query.subjects, clause.denied = [of_kind("anything", clause.names)], meaning.flag("vacant")
        clause.denied ^= meaning.flag("not")
    meaning.add(meaning.take("supposed", ()))
    # Someone who is not wearing a helmet is there all the same.
    if "not" in meaning and (clause.denied or "trait" in meaning or "colour" in meaning):
        raise Unread
    clause.place_subjects()
    if meaning.flag("bounds"):
        query.at_least, query.at_most = bounds_of(Meaning(meaning.take("upper")), clause.names)
    subject = query.subject
    event = "stop" if query.event in ("present", "stop") and meaning.flag("parked") else query.event
    is_not, is_gone, moves = meaning.flag("not"), meaning.flag("gone"), meaning.flag("moves") or subject.motion
    is_none = clause.denied or query.at_most == 0
    is_counted = not is_none and (query.at_most is not None or (query.at_least or 0) > 1)
    if "together" in meaning and MOVING.isdisjoint(query.subjects[-1].labels):
        raise Unread
    found.together = meaning.flag("together") or (len(query.subjects) > 1 and not query.either)
    if not all(one.labels for one in query.subjects) or (query.every and (event != "leave" or is_not)):
        raise Unread
    if found.together + is_counted + is_not + is_none > 1 or (found.together and (event != "present" or moves)):
        raise Unread
    if meaning.has("halts", "stays_put") and not (found.together or is_counted or is_none or moves):
        meaning.flag("halts")
        return "lingers" if meaning.flag("stays_put") else "stops"
    if is_counted:
        if is_period or moves or event not in ("present", "arrive"):
            raise Unread("I count what is in view at once, not what comes over a time. Ask that on a schedule.")
        found.at_least, found.at_most = query.at_least, query.at_most
        return "count"
    if is_not and event == "leave" and found.seconds:
        return "present"
    if is_none or is_not:
        if event not in ("present", "arrive", "move") or "loiters" in meaning:
            raise Unread
        if moves:
            return "no movement" if is_none or not subject.noun else "still"
        return "no arrival" if event != "present" else "gone" if is_not and "still" in meaning else "absent"
    if event == "leave":
        return "gone" if is_gone or query.every or found.seconds or MOVING.isdisjoint(subject.labels) else "leaves"
    if event == "return" and not (subject.name or subject.definite):
        raise Unread
    if moves:
        return "moves"
    if event in ("arrive", "return", "move") and not found.seconds:
        return "passes" if event == "move" else "arrives"
    return "still" if event == "stop" else "present"
