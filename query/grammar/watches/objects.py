"""Parses a watch that is about things which the detector follows."""

from number_parser import parse_number

from framelore.config.errors import InputError
from framelore.query.grammar.descriptions import TRAIT_WORDS
from framelore.query.grammar.forms import EVERYONE
from framelore.query.grammar.lexicon import CuePhrase, moving_labels
from framelore.query.grammar.nouns import SubjectNoun
from framelore.query.grammar.parsed_question import ARTICLES, NOUNS, ParsedQuestion
from framelore.query.grammar.subjects import anything_moving, find_subjects
from framelore.query.grammar.watches.wording import ONE_EACH, TimedWording, name_place, quoted
from framelore.query.types.conditions import Condition, ConditionKind
from framelore.query.types.plan import Subject

LOITER_SECONDS = 30
"""How long "loiters" is, where the words don't say."""
SETTLE_SECONDS = 5
"""How long a thing must be missing or standing, where the words don't say. Less takes a flicker for it."""
EVENT_KINDS: dict[str, ConditionKind] = {"arrive": "arrives", "leave": "leaves", "move": "passes", "stop": "still"}
DENIED_KINDS: dict[ConditionKind, ConditionKind] = {
    "present": "absent", "arrives": "no arrival", "passes": "no movement", "moves": "no movement", "leaves": "present",
    "gone": "present",
}  # fmt: skip


def read_seen(reading: ParsedQuestion, timed: TimedWording) -> Condition | None:
    """None where nothing that the detector knows is named. What can't be checked stays unread."""
    if len(reading.find("zone")) > 1:
        raise InputError(ONE_EACH)
    for cue in reading.find("kind"):
        # A person with a dog is a person and a dog.
        lead = reading.before_article(cue.start)
        if reading.word(lead) == "with" and lead and moving_labels().issuperset(cue.value.split("+")):
            reading.words[lead] = "and"
            reading.take_range([lead])
    taking = next(iter(reading.find("change", "take")), None)
    is_taken = taking and taking.start and reading.at(taking.start - 1, "kind", "person")
    clause = range(taking.end if taking and is_taken else 0, len(reading.tokens))
    mentions = find_subjects(reading, clause) or _anything(reading)
    if not mentions:
        return None
    reading.take_range(range(clause.start))
    condition = Condition(kind="present", subjects=[mention.subject for mention in mentions], seconds=timed.seconds)
    joints = reading.words[mentions[0].end : mentions[-1].start]
    condition.together = "and" in joints
    for mention in mentions:
        _read_details(reading, mention, len(mentions) == 1)
    _read_bounds(reading, condition)
    kind = "gone" if is_taken else _read_event(reading, mentions[0], condition)
    if len(mentions) > 1 and ((condition.together and "or" in joints) or _has_own_verb(reading, mentions)):
        raise InputError(ONE_EACH)
    denials = [cue for cue in reading.find("negation") if cue.value == "not" or not mentions[0].subject.noun]
    if reading.find("negation", "empty") and mentions[-1].start < mentions[-1].end:
        # The thing itself is empty, or unattended.
        denials = [cue for cue in denials if cue.value == "not"]
    denials = [cue for cue in denials if not _denies_a_detail(reading, cue)]
    reading.take_range(index for cue in denials for index in cue.indexes)
    if len(denials) % 2 and kind == "moves" and mentions[0].subject.noun and denials[0].start >= mentions[0].end:
        # "A person is not moving" is about one who is there. "No one moves" holds of an empty room too.
        kind = "still"
    elif len(denials) % 2:
        kind = "gone" if kind == "present" and reading.take_all("tense", "now") else _denied(kind, reading)
    reading.take_all("tense", "now", "ever")
    condition.kind = _settle(kind, condition, timed)
    if condition.kind in ("absent", "gone", "still"):
        condition.seconds = condition.seconds or SETTLE_SECONDS
    return condition


def _denies_a_detail(reading: ParsedQuestion, denial: CuePhrase) -> bool:
    """ "A car that is not red" is there, and so is "a person not wearing a hat"."""
    following = denial.end + (reading.word(denial.end) == "in")
    is_after_subject = any(cue.end <= denial.start for cue in reading.find("kind") + reading.find("narrower"))
    is_detail = any(reading.at(following, group) for group in ("colour", "garment", "name"))
    in_clause = {"that", "who", "which"}.intersection(reading.words[1 : denial.start])
    return is_after_subject and bool(is_detail or in_clause or reading.word(denial.start) == "without")


def _anything(reading: ParsedQuestion) -> list[SubjectNoun]:
    """ "Nothing is in the driveway" and "something moves" are about whatever comes and goes."""
    if reading.word(0) not in ("nothing", "something", "anything"):
        return []
    subject = anything_moving(reading)
    subject.zone = next(iter(reading.take_all("zone")), None)
    return [SubjectNoun(subject, 0, 0)]


def _read_details(reading: ParsedQuestion, mention: SubjectNoun, alone: bool) -> None:
    subject = mention.subject
    if subject.ordinal:
        raise InputError(f"A watch fires for each one, so it can't pick {quoted(reading.parse.text)}.")
    if subject.place:
        _read_place(reading, subject)
    for cue in reading.find("colour") if alone else ():
        if not reading.is_taken(cue.start) and (cue.end == len(reading.tokens) or reading.is_taken(cue.end)):
            subject.attributes.append(reading.take(cue))
    index = mention.end + (reading.word(mention.end) in ("is", "are"))
    if reading.word(index) in TRAIT_WORDS and subject.labels == ["person"] and not subject.attributes:
        end = index + 1 + (reading.word(index + 1) in ARTICLES)
        while end < len(reading.tokens) and _is_part_of_thing(reading, end):
            end += 1
        if reading.word(end - 1) not in (*ARTICLES, *TRAIT_WORDS) and not subject.traits:
            subject.traits.append(reading.text(range(index, end)))
            reading.take_range(range(index, end))


def _is_part_of_thing(reading: ParsedQuestion, index: int) -> bool:
    token = reading.tokens[index]
    is_naming = token.pos in (*NOUNS, "ADJ") or token.text == "-" or reading.word(index - 1) in ARTICLES
    return is_naming and not reading.at(index, "event")


def _read_place(reading: ParsedQuestion, subject: Subject) -> None:
    """A place is a tracked thing, a zone or a stream. Any other can't be told in the picture."""
    place = str(subject.place)
    # A small parser finds a place in "someone in red shows up".
    others = {reading.word(index) for cue in reading.find("event") + reading.find("colour") for index in cue.indexes}
    if not subject.place_labels:
        subject.place = None
        if not others.issuperset(place.lower().split()) and (zone := name_place(reading, place)):
            if subject.zone:
                raise InputError(ONE_EACH)
            subject.zone = zone


def _read_bounds(reading: ParsedQuestion, condition: Condition) -> None:
    if reading.take_all("bound", "several"):
        condition.at_least = 2
    end = 0
    for token in reading.tokens:
        index = token.index
        number = int(token.text) if token.text.isdecimal() else reading.number(index)
        if number is None or reading.at(index, "negation") or reading.word(index + 1) == "times" or index < end:
            continue
        # "Twenty five" is one number.
        end = index + 1 + (reading.word(index + 1) == "-")
        end = end + 1 if end < len(reading.tokens) and token.text.isalpha() and reading.number(end) else index + 1
        number = parse_number(reading.text(range(index, end)).replace("-", " "), "en") or number
        bound = reading.at(index - 1, "bound") or reading.at(end, "bound")
        reading.take_range(range(index, end))
        _drop_cues(reading, "telling", bound.indexes if bound else ())
        match reading.take(bound) if bound else None:
            case "above":
                condition.at_least = number + 1
                _drop_cues(reading, "telling", [end])
            case "below":
                condition.at_most = number - 1
            case "upto":
                condition.at_most = number
            case "exactly":
                condition.at_least = condition.at_most = number
            case None if condition.at_least is not None and "between" in reading.words:
                condition.at_most = number
                _drop_cues(reading, "telling", [reading.words.index("between")])
            case None if condition.at_least is not None:
                raise InputError(ONE_EACH)
            case None if number == 0:
                condition.at_most = 0
            case _:
                condition.at_least = number
    if condition.at_least is not None or condition.at_most is not None:
        reading.take_all("want", "count")
    reading.take_all("unit", "at_once")


def _drop_cues(reading: ParsedQuestion, group: str, indexes: range | tuple[()] | list[int]) -> None:
    reading.cues = [cue for cue in reading.cues if cue.group != group or cue.start not in indexes]


def _read_event(reading: ParsedQuestion, first: SubjectNoun, condition: Condition) -> ConditionKind:
    subject = first.subject
    is_mover = not moving_labels().isdisjoint(subject.labels)
    if reading.take_all("change", "lasts"):
        condition.seconds = condition.seconds or LOITER_SECONDS
    # "A bag is left" does not leave.
    cues = [
        cue for cue in reading.find("event")
        if not (reading.word(cue.start) == "left" and reading.word(cue.start - 1) in ("is", "are", "was", "been"))
        and (cue.value != "return" or ((subject.definite or subject.name) and "back" in _said(reading, cue.indexes)))
    ]  # fmt: skip
    events = {"arrive" if value == "return" else value for value in map(reading.take, cues)} - {"present"}
    everyone = [index for index, word in enumerate(reading.words) if word in EVERYONE]
    gone = reading.find("change", "gone")
    # "Bike missing" drops its "the", and "someone disappears" is about each one.
    is_terse = gone and subject.labels != ["person"] and reading.word(0) not in ("a", "an", "any", "some")
    is_each = not (subject.definite or is_terse or everyone or condition.seconds)
    if gone or (events == {"leave"} and (everyone or condition.seconds or (subject.definite and not is_mover))):
        reading.take_all("change", "gone")
        _drop_cues(reading, "telling", everyone)
        if events - {"leave", "move"}:
            raise InputError(ONE_EACH)
        return "leaves" if is_each else "gone"
    if "stop" in events and "or" not in reading.words:
        return "still"
    if len(events) > 1:
        raise InputError(ONE_EACH)
    if reading.take_all("change", "moves") or (not events and reading.find("moving")):
        return "moves"
    return EVENT_KINDS[events.pop()] if events else "present"


def _said(reading: ParsedQuestion, indexes: range) -> list[str]:
    return ["back" if reading.tokens[index].lemma == "return" else reading.word(index) for index in indexes]


def _has_own_verb(reading: ParsedQuestion, mentions: list[SubjectNoun]) -> bool:
    between = range(mentions[0].end, mentions[-1].start)
    return bool(reading.find("event", within=between) and reading.find("event", within=range(between.stop, 10**6)))


def _denied(kind: ConditionKind, reading: ParsedQuestion) -> ConditionKind:
    if kind not in DENIED_KINDS:
        raise InputError(f"I can't watch for {quoted(reading.parse.text)}. Say what is seen when that is so.")
    return DENIED_KINDS[kind]


def _settle(kind: ConditionKind, condition: Condition, timed: TimedWording) -> ConditionKind:
    """What the verb means beside a number or a length of time."""
    least, most = condition.at_least, condition.at_most
    if most is not None and most < (least or 0):
        raise InputError("No number of things fits those bounds.")
    if least == 0 and most is None:
        raise InputError("There are always at least none. Give a higher number.")
    if most == 0 and kind == "present":
        condition.at_least = condition.at_most = None
        return "absent"
    if least == 1 and most is None:
        condition.at_least = least = None
    if kind in ("no arrival", "no movement") and not condition.seconds:
        raise InputError("Say for how long, as in “no one has come for an hour”.")
    is_count = least is not None or most is not None
    if (timed.is_period and kind not in ("absent", "no arrival", "no movement")) or (
        is_count and (kind not in ("present", "arrives") or condition.together)
    ):
        raise InputError(
            "A watch counts what is in view at once, as in “more than 5 people”, or waits until something has lasted, "
            "as in “for over 2 minutes”. For what happens within a period, schedule a question with ask."
        )
    if condition.together and kind not in ("present", "arrives"):
        # "No cars and no people" is neither of them.
        if kind not in ("absent", "no arrival", "no movement", "gone"):
            raise InputError(ONE_EACH)
        condition.together = False
    if is_count:
        return "count"
    if kind == "arrives" and (condition.seconds or condition.together):
        return "present"
    return "moves" if kind == "passes" and condition.seconds else kind
