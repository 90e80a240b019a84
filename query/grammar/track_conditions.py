"""Words that are left once a tracked subject is found, and that tracks can settle after all."""

from framelore.query.grammar.forms import is_seeking
from framelore.query.grammar.lexicon import CuePhrase
from framelore.query.grammar.parsed_question import NOUNS, ParsedQuestion
from framelore.query.types.plan import EventKind, Plan, Subject

IDLE_PARTS = ("PRON", "DET", "AUX", "CCONJ", "INTJ", "PART")
TELLING_WORDS = ("will", "'ll", "would", "should", "might", "may", "must", "whose", "'s", "each", "no")
"""Of those parts of speech, the words that change what is asked."""
OBSERVERS = ("camera", "cam", "system", "we", "you", "i")
PATHS: dict[str, EventKind] = {
    "by": "move", "past": "move", "through": "move", "across": "move", "along": "move", "in": "arrive",
    "into": "arrive", "away": "leave",
}  # fmt: skip
INTERVALS = ("gap", "interval", "pause", "break", "apart")

AT_ONCE = ("straight", "right", "just", "directly", "immediately")
"""Before "after" or "before", they mean the nearest in time."""


def read_leftovers(reading: ParsedQuestion, plan: Plan, watching: bool) -> None:
    if not (plan.subject and plan.subject.labels):
        return
    _read_sameness(reading, plan, plan.subject, watching)
    _read_verbs(reading, plan, plan.subject)
    for token in reading.unread:
        word = reading.word(token.index)
        if word == "next" and plan.anchor and plan.anchor.relation == "after" and not plan.subject.ordinal:
            plan.subject.ordinal = 1
            reading.take_range([token.index])
        elif _is_idle(reading, plan, token.index):
            reading.take_range([token.index])
        elif word in INTERVALS and plan.want == "duration" and plan.others:
            plan.event = "leave"
            reading.take_range([token.index])
    idle = [t for t in reading.unread if t.pos in IDLE_PARTS and reading.word(t.index) not in TELLING_WORDS]
    if len(idle) == len(reading.unread):
        reading.take_range(token.index for token in idle)
    if plan.attribute == "identity" and "person" not in plan.subject.labels:
        # A car's track does not say who drove it.
        reading.release(index for index, word in enumerate(reading.words) if word == "who")


def read_nearest(reading: ParsedQuestion, plan: Plan, relation: CuePhrase) -> None:
    """Who came "straight after" someone is the next one. Whether anyone did depends on how soon that is."""
    picks_one = reading.word(0) in ("who", "which", "what") and not reading.find("want")
    is_beside = relation.value != "while" and reading.word(relation.start - 1) in AT_ONCE
    if picks_one and is_beside and plan.subject and not plan.subject.ordinal:
        plan.subject.ordinal = 1 if relation.value == "after" else -1
        reading.take_range([relation.start - 1])


def _is_idle(reading: ParsedQuestion, plan: Plan, index: int) -> bool:
    word = reading.word(index)
    is_only_camera = reading.word(index + 1) in ("camera", "cam", "feed") and len(reading.names.streams) == 1
    ends_interval = word in ("until", "till", "before") and plan.want == "duration" and bool(plan.anchor)
    return is_only_camera or ends_interval or (word == "where" and is_seeking(reading))


def _read_verbs(reading: ParsedQuestion, plan: Plan, subject: Subject) -> None:
    """Whatever a camera does to someone is seeing, and whatever a car does "past" is moving."""
    for verb in [token for token in reading.unread if token.pos == "VERB"]:
        particles = [token.index for token in reading.parse.children(verb, "prt")]
        path = PATHS.get(reading.word(verb.index + 1))
        # Whether anyone ran past is about running, and so stays to be looked at.
        is_manner_asked = plan.want == "presence" and subject.labels == ["person"]
        if reading.word(verb.index - 1) in OBSERVERS:
            reading.take_range([verb.index, *particles])
        elif path and not is_manner_asked and len(reading.unread) <= 2 and not subject.place:
            plan.event = path
            reading.take_range([verb.index, verb.index + 1])


def _read_sameness(reading: ParsedQuestion, plan: Plan, subject: Subject, watching: bool) -> None:
    if not plan.yes_no:
        return
    words = [word for word in reading.words if word.isalnum()]
    if words[-1] in ("before", "previously") and (subject.definite or subject.name or "same" in words):
        plan.event = "return"
        subject.ordinal = subject.ordinal or (-1 if watching and not subject.name and not subject.attributes else None)
        reading.take_range(index for index, word in enumerate(reading.words) if word == words[-1])
    same = next((i for i, word in enumerate(reading.words) if word == "same" and not reading.at(i, "unit")), None)
    if same is None:
        return
    following = reading.tokens[same + 1 : same + 2]
    is_kind = reading.at(same + 1, "kind") or reading.at(same + 1, "narrower") or reading.word(same + 1) == "one"
    if following and following[0].pos in NOUNS and not is_kind:
        # The same colour is not the same car.
        reading.release([same])
        return
    places = []
    for index, word in enumerate(reading.words):
        if (ordinal := reading.ordinal(index)) and reading.word(index + 1) == "two":
            places += [ordinal, 2 * ordinal]
        elif ordinal or word in ("this", "now", "start", "beginning"):
            places.append(ordinal or (-1 if word in ("this", "now") else 1))
        elif word == "previous" or (word == "before" and reading.word(index - 1) in AT_ONCE and not plan.anchor):
            places += [-1, -2]
    if len(places := list(dict.fromkeys(places))) == 2:
        plan.same, plan.others, plan.want, plan.event = places, [], "presence", "present"
        plan.subject = Subject(phrase=subject.noun, noun=subject.noun, labels=subject.labels)
        reading.take_range(range(len(reading.tokens)))
    elif not subject.ordinal or len(places) == 1:
        plan.event = "return"
        subject.definite = bool(subject.ordinal or subject.attributes or subject.name)
        reading.take_range([same, same + 1] if is_kind else [same])
