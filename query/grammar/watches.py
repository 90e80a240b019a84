"""A watch's words become its condition, or are refused with the nearest wording that works."""

from contextlib import suppress
from datetime import UTC, datetime

from framelore.config.errors import InputError
from framelore.models.skills import Parse
from framelore.query.grammar.clause import Clause, Occasion
from framelore.query.grammar.spelling import speller
from framelore.query.grammar.subjects import Meaning, Unread, Vetoed, bounds_of, of_kind
from framelore.query.grammar.templates import Slots, split, templates
from framelore.query.grammar.terminals import FUNCTION_WORDS, Names, matcher_of
from framelore.query.grammar.visibility import visibility_examples
from framelore.query.grammar.watch_times import TimedWording, spell_out, take_times
from framelore.query.types.conditions import Condition, ConditionKind
from framelore.query.types.kinds import MOVING
from framelore.query.types.query import Subject
from framelore.query.types.sentences import tell_list, with_article

EXAMPLES = (
    "Write what should be seen or said, such as “a person appears”, “a car is in the driveway for over 2 minutes” "
    "or “someone says evacuate”."
)
TEACH = "You can teach a zone its states from examples, and watch for one of them: see `framelore teach`."
SETTLING_SECONDS = 5.0
"""How long an absence or a stop must last, where the words don't say. Less fires on a missed detection."""
MAX_WORDS = 60
MAX_LEFT_OUT = 5
"""Words that the nearest wording may lack."""
WORN = ("wearing", "carrying", "holding", "with")


def read_watch(text: str, parse: Parse, names: Names, can_serve: bool) -> Condition:
    """It blocks. `parse` is of the same text. Raises InputError."""
    reader = _Reader(parse, names)
    text = " ".join(text.replace("’", "'").split())
    text = text.lower() if text.isupper() else text
    if len(split(text)) > MAX_WORDS or not any(letter.isalpha() for letter in text):
        raise InputError(EXAMPLES if len(split(text)) <= MAX_WORDS else f"A watch has at most {MAX_WORDS} words.")
    mended = speller().mend(spell_out(text), names.words | {"min", "sec", "mon", "tue", "thu", "fri", "sat", "sun"})
    for words in dict.fromkeys((text if '"' in text or "“" in text else spell_out(text), mended)):
        if condition := reader.read(words):
            return condition
    reason = reader.reasons[0] if reader.reasons else _obstacle(mended, names, parse)
    if not reason and can_serve:
        return _for_a_model(take_times(mended), names)
    reason = reason or (
        f"I can't check “{text[:80]}”. The built-in models tell things, their colours and what people wear or carry, "
        "but not reliably what is happening. A served model with the answer role can."
    )
    nearest = _nearest(split(mended), _Reader(parse, names))
    raise InputError(
        f"{reason} " + (f"The nearest wording that works is “{nearest}”." if nearest else f"{EXAMPLES} {TEACH}")
    )


class _Reader:
    def __init__(self, parse: Parse, names: Names) -> None:
        self.reasons: list[str] = []
        self._parse, self._names = parse, names

    def read(self, words: str) -> Condition | None:
        tries = []
        try:
            tries.append(take_times(words))
        except InputError as error:
            self.reasons.append(str(error))
        # What looks like a time may be among the words to be heard.
        for timed in dict.fromkeys([*tries, TimedWording(words)]):
            for slots in matcher_of(timed.rest, self._names).whole("watch"):
                try:
                    return self._condition(slots, timed)
                except Unread as unread:
                    self.reasons += unread.args
                    if isinstance(unread, Vetoed):
                        return None
        return None

    def _condition(self, slots: Slots, timed: TimedWording) -> Condition:
        clause = Clause(slots, Occasion(self._names, datetime.now(UTC)))
        query, meaning = clause.query, clause.meaning
        found = Condition(kind="present", seconds=timed.seconds or query.longer_than or 0, hours=timed.hours)
        if query.about in ("words", "speech"):
            found.phrases = query.phrases
            found.kind = (
                ("says" if query.verbatim else "topic") if query.phrases else "silence" if clause.denied else "speech"
            )
            if "zone" in meaning:
                raise Vetoed("I can't tell where words are spoken.")
            if query.phrases and found.seconds:
                raise Unread
        elif query.about == "state":
            clause.read_state()
            assert query.state
            found.kind, found.zone = "change" if query.state.change else "state", query.state.zone
            found.states, query.streams = query.state.states, [name for key, name in slots if key == "stream"]
        elif meaning.flag("shows"):
            found.kind, found.zone = "shows", meaning.take("zone")
            found.phrases = self._things(meaning, is_bare=not (found.zone or meaning.flag("seen", "here")))
        elif query.thing:
            clause.place_subjects()
            found.kind, found.subjects = self._change(query.change, query.thing, query.subjects), [query.thing]
        else:
            if "vacant" in meaning or "occupied" in meaning:
                query.subjects, clause.denied = [of_kind("anything", self._names)], meaning.flag("vacant")
            meaning.add(meaning.take("supposed", ()))
            clause.place_subjects()
            found.kind, found.subjects = _tracked(clause, found, timed.is_period), query.subjects
        if place := meaning.take("place") or next(
            (s.place for s in found.subjects if s.place and not s.place_labels), None
        ):
            zones = f"The zones are {tell_list(self._names.zones)}." if self._names.zones else "No stream has a zone."
            raise Unread(f"There is no zone or stream called “{place}”. {zones} Add one under streams.NAME.zones.")
        for subject in found.subjects:
            words = [word for trait in subject.traits for word in trait.split()]
            is_worn = all(trait.startswith(WORN) for trait in subject.traits) and all(map(speller().knows, words))
            if subject.untold or subject.ordinal or subject.line or subject.visits or not is_worn:
                raise Unread
        if found.kind in ("absent", "gone", "still"):
            found.seconds = found.seconds or SETTLING_SECONDS
        found.streams = list(dict.fromkeys([*query.streams, *meaning.all("stream")]))
        meaning.finish(
            "tense", "perfect", "past", "does", "here", "now", "still", "ever", "loiters", "occupied", "free"
        )
        return found

    def _change(self, change: str | None, thing: Subject, agents: list[Subject]) -> ConditionKind:
        if change == "there" or any(one != of_kind("person", self._names) for one in agents):
            raise Unread
        return "left" if change == "left" else "gone" if thing.labels and thing.noun else "taken"

    def _things(self, meaning: Meaning, is_bare: bool) -> list[str]:
        """Things that the detector has no class for. Free words must be nouns, and nothing more."""
        meaning.all("kind")
        tokens = {token.text: token for token in self._parse.tokens}
        for words in (free.split() for free in meaning.all("free")):
            last = tokens.get(words[-1])
            may_be_verb = (
                words[1:] and words[-1].endswith(("s", "ing")) and getattr(tokens.get(words[0]), "pos", "") != "ADJ"
            )
            is_known = (
                any(word.lower() in templates().words for word in words) and words[-1] not in visibility_examples()[1]
            )
            is_noun = last and (last.pos in ("NOUN", "PROPN") or not (words[1:] or last.stop or last.pos == "ADJ"))
            if not is_noun or may_be_verb or is_known or not all(map(speller().knows, words)):
                raise Unread
            if is_bare and words[-1] not in visibility_examples()[1]:
                said = " ".join(words)
                raise Unread(f"Is “{said}” to be seen or heard? Write “{said} is visible” or “someone says {said}”.")
            if words[-1].istitle() and last and last.pos == "PROPN" and last.entity == "PERSON":
                raise Unread
        return [
            with_article(one.partition(" ")[2]) if one.lower().startswith(("a ", "an ")) else one
            for one in meaning.all("shown")
        ]


def _tracked(clause: Clause, found: Condition, is_period: bool) -> ConditionKind:
    query, meaning = clause.query, clause.meaning
    subject, event = query.subject, query.event
    if meaning.flag("bounds"):
        query.at_least, query.at_most = bounds_of(Meaning(meaning.take("upper")), clause.names)
    is_not, is_gone, moves = meaning.flag("not"), meaning.flag("gone"), meaning.flag("moves") or subject.motion
    found.together = meaning.flag("together") or (len(query.subjects) > 1 and not query.either)
    denied = (
        clause.denied or query.at_most == 0 or (is_not and not subject.definite and (event != "move" or subject.motion))
    )
    if meaning.flag("parked") and event == "present":
        event = "stop"
    if not all(one.labels for one in query.subjects) or (found.together and (denied or is_not or event != "present")):
        raise Unread
    if denied and event in ("present", "arrive", "move"):
        kind: ConditionKind = "no movement" if moves else "absent" if event == "present" else "no arrival"
        if kind != "absent" and not found.seconds:
            raise Unread("Say for how long, as in “no one has come for an hour”.")
        return kind
    if query.at_most is not None or (query.at_least or 0) > 1:
        if event != "present" or is_period or is_not or found.together:
            raise Unread("I count what is in view at once, not what comes over a time. Ask that on a schedule.")
        found.at_least, found.at_most = query.at_least, query.at_most
        return "count"
    if denied or is_period or (query.every and event != "leave"):
        raise Unread
    if is_not:
        kinds: dict[str, ConditionKind] = {
            "move": "still", "leave": "present", "present": "gone" if "still" in meaning else "absent", "arrive": "no arrival"
        }  # fmt: skip
        if event not in kinds or (kinds[event] in ("present", "no arrival") and not found.seconds):
            raise Unread
        return kinds[event]
    if event == "leave":
        return "gone" if is_gone or query.every or found.seconds or MOVING.isdisjoint(subject.labels) else "leaves"
    if event == "return" and not (subject.name or subject.definite):
        raise Unread
    if moves:
        return "moves"
    if event in ("arrive", "return", "move"):
        return "present" if found.seconds else "passes" if event == "move" else "arrives"
    return "still" if event == "stop" else "present"


def _obstacle(text: str, names: Names, parse: Parse) -> str | None:
    """Why not even a served model could tell it from a frame."""
    words, matcher = split(text), matcher_of(text, names)

    def has(rule: str) -> str:
        return next((" ".join(words[at:end]) for at in range(len(words)) for end, _ in matcher.at(rule, at)), "")

    unknown = [
        word for word in words if word.isalpha() and not speller().knows(word) and word.lower() not in names.words
    ]
    strangers = [
        t.text for t in parse.tokens if t.text.istitle() and t.pos == "PROPN" and t.text.lower() not in names.words
    ]
    unseen = [token.text for token in parse.tokens if token.lemma.lower() in visibility_examples()[0]]
    clauses = sum(
        bool(matcher.at("happens", at) or matcher.at("says", at))
        for at in range(len(words))
        if words[at] not in FUNCTION_WORDS
    )
    obstacles = {
        "That is a question: give it as ask, with a schedule.": words[0].lower()
        in ("how", "what", "who", "why", "which", "where"),
        "A stream that is down is told by its state events and by the metric framelore_stream_up.": has("outage"),
        "I read watches in English. The words to be heard may be in any language.": len(words) > 3
        and speller().language(text) != "en",
        "A watch waits for one thing. Make one watch for each.": clauses > 1 and has("joiner"),
        "I can't tell who is speaking, or what is not said. For writing on screen, use an exact search.": has("says")
        or '"' in text,
        "Of all sounds I make out only speech.": has("sound"),
        f"I know nobody called “{''.join(strangers[:1])}”. `framelore name` teaches a name.": strangers,
        f"I don't know the word “{''.join(unknown[:1])[:80]}”.": unknown,
        f"A watch can't check “{has('sequence')}”: it looks at one stretch of time.": has("sequence"),
        f"A picture can't settle “{''.join(unseen[:1])}”.": unseen,
        "I can't check that of someone by name: a name can only be who is seen.": has("named"),
        "That names nothing to watch for.": all(word.lower() in templates().words for word in words)
        and not has("noun")
        and not has("anyone"),
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)


def _for_a_model(timed: TimedWording, names: Names) -> Condition:
    """The model gets the words whole. It is asked only while their subject is in view."""
    words, matcher = split(timed.rest), matcher_of(timed.rest, names)
    start = max(end for end, _ in matcher.at("opening", 0))
    places = {key: name for at in range(len(words)) for _, slots in matcher.at("where", at)[:1] for key, name in slots}
    subjects: list[Subject] = []
    for _, slots in matcher.at("thing", start)[:1]:
        with suppress(Unread):
            clause = Clause((("subject", slots),), Occasion(names, datetime.now(UTC)))
            if (one := clause.query.subject).noun and one.labels and not clause.denied:
                subjects = [Subject(noun=one.noun, labels=one.labels, zone=places.get("zone"))]
    return Condition(
        kind="shows", phrases=[_joined(words[start:])], subjects=subjects, zone=places.get("zone"), served=True,
        streams=[places["stream"]] if "stream" in places else [], seconds=timed.seconds, hours=timed.hours,
    )  # fmt: skip


def _nearest(words: list[str], reader: _Reader) -> str | None:
    """The same without the fewest words in a row."""
    for length in range(1, min(MAX_LEFT_OUT, len(words) - 2) + 1) if len(words) <= MAX_WORDS // 3 else ():
        for start in range(len(words) - length, -1, -1):
            shorter, left_out = _joined(words[:start] + words[start + length :]), words[start : start + length]
            if (
                not {"not", "n't", "no", "without"} & set(left_out)
                and (found := reader.read(shorter))
                and found.kind != "shows"
            ):
                return shorter
    return None


def _joined(words: list[str]) -> str:
    return "".join(word if word[0] in "',:" or word == "n't" else f" {word}" for word in words).strip()
