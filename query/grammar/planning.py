"""The embedded planner: a parsed question becomes a plan."""

from typing import Any, cast

from framelore.query.grammar.answer_types import Wording, intent_wording, want_by_form, want_by_meaning
from framelore.query.grammar.forms import AUXILIARIES, QUESTION_WORDS, find_alternatives, is_yes_no
from framelore.query.grammar.intents import Intents
from framelore.query.grammar.length import off_loop
from framelore.query.grammar.lexicon import CuePhrase
from framelore.query.grammar.nouns import SubjectNoun
from framelore.query.grammar.parsed_question import ParsedQuestion
from framelore.query.grammar.speech_plan import read_speech
from framelore.query.grammar.subjects import find_subjects, unseen_subject
from framelore.query.grammar.tense import is_about_now
from framelore.query.grammar.track_conditions import read_leftovers, read_nearest
from framelore.query.types.plan import Anchor, EventKind, Plan

EVENT_RANKS: tuple[EventKind, ...] = ("return", "leave", "stop", "arrive", "move", "present")
"""Of several verbs the most telling counts: "seen leaving" is about leaving."""


async def make_plan(reading: ParsedQuestion, intents: Intents, watching: bool, dated: bool) -> Plan:
    """`watching` says that there is a "now": a live stream, or a question asked part of the way through.

    `dated` says that it had a time phrase.
    """
    plan = Plan(text=reading.parse.text, want="open")
    mentions, wording = await off_loop(_read_form, reading, plan)
    if wording:
        await off_loop(want_by_meaning, reading, plan, wording.text, *await intents.nearest(*wording))
    await off_loop(_read_rest, reading, plan, mentions, watching, dated)
    return plan


def _read_form(reading: ParsedQuestion, plan: Plan) -> tuple[list[SubjectNoun], Wording | None]:
    """Returns the subjects, and what to compare with the examples where the form leaves doubt."""
    plan.yes_no = is_yes_no(reading)
    plan.streams = reading.take_all("stream")
    leads = (reading.before_article(cue.start) for cue in reading.find("stream"))
    reading.take_range(index for index in leads if reading.word(index) == "on")
    spoken = read_speech(reading, plan)
    mentions = [] if spoken else _read_subjects(reading, plan)
    _read_cues(reading, plan)
    is_in_doubt = not want_by_form(reading, plan) or (not plan.subject and not spoken)
    return mentions, intent_wording(reading, plan, mentions) if is_in_doubt else None


def _read_rest(reading: ParsedQuestion, plan: Plan, mentions: list[SubjectNoun], watching: bool, dated: bool) -> None:
    _read_details(reading, plan, mentions)
    if (
        plan.yes_no
        and (reading.unread or not plan.others)
        and not plan.mentions
        and (offered := find_alternatives(reading))
    ):
        plan.alternatives, plan.yes_no, plan.want = offered, False, "open"
    read_leftovers(reading, plan, watching)
    plan.unchecked = [token.text for token in reading.unread]
    if (
        not plan.subject
        or any(reading.word(mention.end) == "'s" for mention in mentions)
        or _asks_of_thing(reading, plan)
    ):
        plan.subject = (None if plan.about or plan.want == "summary" else unseen_subject(reading)) or plan.subject
    if plan.want == "duration" and _asks_for_length(reading, plan):
        plan.want = "attribute"
        plan.unchecked.append("long")
    if plan.sense is None and (_is_seen(plan) or plan.attribute in ("colour", "direction")):
        plan.sense = "sight"
    plan.now = not dated and not plan.same and is_about_now(reading, plan, watching)


def _read_subjects(reading: ParsedQuestion, plan: Plan) -> list[SubjectNoun]:
    whole = range(len(reading.tokens))
    relation = next((cue for cue in reading.find("relation") if _opens_clause(reading, cue, plan)), None)
    main, side = whole, range(0)
    if relation and relation.start == 0:
        comma = reading.words.index(",")
        main, side = range(comma + 1, whole.stop), range(relation.end, comma)
    elif relation:
        main, side = range(relation.start), range(relation.end, whole.stop)
    if _is_empty_between(reading):
        main = range(reading.words.index("between"), main.stop)
        reading.take_range(range(main.start))
        reading.cues = [cue for cue in reading.cues if cue.start >= main.start or cue.group == "want"]
    mentions = find_subjects(reading, main)
    if mentions:
        plan.subject, *plan.others = (mention.subject for mention in mentions)
        plan.either = "or" in reading.words[mentions[0].end : mentions[-1].start]
    plan.event = "leave" if reading.word(main.start) == "between" and plan.others else _event(reading, main)
    if relation and (anchors := find_subjects(reading, side, plan.subject)):
        reading.take(relation)
        reading.cues = [cue for cue in reading.cues if cue.group != "want" or cue.start != relation.start]
        if mentions and reading.word(relation.end) == "or":
            # "Before or after" asks for the order.
            reading.take_all("relation")
            plan.want, plan.others, plan.yes_no = "order", [anchors[0].subject], False
        else:
            plan.anchor = Anchor(
                relation=cast(Any, relation.value), subject=anchors[0].subject, event=_event(reading, side)
            )
            read_nearest(reading, plan, relation)
    return mentions


def _is_empty_between(reading: ParsedQuestion) -> bool:
    """ "How long was it empty between the first and the second car" asks for the interval between the two."""
    return "between" in reading.words and bool(reading.find("want", "duration") and reading.find("negation", "empty"))


def _opens_clause(reading: ParsedQuestion, cue: CuePhrase, plan: Plan) -> bool:
    if cue.start == 0:
        return "," in reading.words and reading.tokens[min(cue.end, len(reading.tokens) - 1)].lemma not in AUXILIARIES
    if reading.word(cue.start) == "when":
        return plan.yes_no or reading.word(0) in QUESTION_WORDS
    return reading.word(cue.start) != "behind" and cue.end < len(reading.tokens)


def _event(reading: ParsedQuestion, clause: range) -> EventKind:
    events = []
    for cue in reading.find("event", within=clause):
        reading.take(cue)
        # Whoever "left again" did not come back.
        if not (reading.word(cue.start) == "again" and reading.at(cue.start - 1, "event", "leave")):
            events.append(cue.value)
    return next((event for event in EVENT_RANKS if event in events), "present")


def _read_cues(reading: ParsedQuestion, plan: Plan) -> None:
    units = reading.take_all("unit")
    plan.unit = cast(Any, next((unit for unit in ("at_once", "individuals", "sightings") if unit in units), None))
    if {"visits", "times", "occasions"}.intersection(reading.words) and plan.unit == "individuals":
        plan.unit = "sightings"
    # "How many more came" ranks nothing.
    further = [cue for cue in reading.find("extreme") if reading.word(cue.start - 1) in ("many", "any")]
    reading.take_range(index for cue in further for index in cue.indexes)
    reading.cues = [cue for cue in reading.cues if cue not in further]
    plan.extreme = cast(Any, min(reading.take_all("extreme"), key=lambda extreme: extreme == "total", default=None))
    tenses = reading.take_all("tense")
    plan.ever, plan.throughout = "ever" in tenses, "throughout" in tenses
    if plan.ever and plan.unit == "at_once" and "at any time" in plan.text:
        plan.unit = None
    # "Didn't a car come?" asks what "Did a car come?" does.
    negations = [(reading.take(cue), reading.word(cue.start), cue.start) for cue in reading.find("negation")]
    plan.negated = sum((word, start) != ("n't", 1) for _, word, start in negations) % 2 == 1
    for cue in reading.find("group"):
        is_bare = reading.text(cue.indexes).lower() in ("hour", "day", "hours", "days")
        if not is_bare or plan.extreme in ("most", "fewest") or reading.word(cue.start - 1) in ("which", "what"):
            plan.group_by = cast(Any, reading.take(cue))


def _read_details(reading: ParsedQuestion, plan: Plan, mentions: list[SubjectNoun]) -> None:
    if plan.want == "summary" and plan.subject and not plan.anchor and not reading.unread:
        plan.want = "list"
    if plan.want == "summary" and not reading.find("want", "summary") and plan.subject:
        plan.want = "open"
    if (
        plan.want == "summary"
        and reading.find("want", "summary")
        and "happen" in (token.lemma for token in reading.tokens)
        and reading.unread
        and not plan.anchor
    ):
        plan.want = "order" if reading.find("relation") or "next" in reading.words else "open"
    if plan.attribute == "identity" and not reading.unread and plan.subject and not plan.subject.definite:
        plan.want, plan.attribute = "list", None
    if not plan.subject or not mentions:
        return
    if plan.want == "time" and plan.event == "move" and [word for word in reading.words if word.isalpha()][-1] == "go":
        plan.event = "leave"
    colours = [
        reading.take(cue)
        for cue in reading.find("colour")
        if not reading.is_taken(cue.start) and not _colours_a_thing(reading, cue)
    ]
    if colours and plan.yes_no and plan.subject.definite and plan.event == "present":
        if len(colours) > 1 and "or" in reading.words:
            plan.want, plan.attribute, plan.yes_no = "attribute", "colour", False
        else:
            plan.supposed_colours = colours
    else:
        plan.subject.attributes += colours
    _read_number(reading, plan, mentions[0])


def _colours_a_thing(reading: ParsedQuestion, cue: CuePhrase) -> bool:
    return cue.end < len(reading.tokens) and not reading.is_taken(cue.end)


def _read_number(reading: ParsedQuestion, plan: Plan, mention: SubjectNoun) -> None:
    """ "Two people", "more than three cars", "come twice"."""
    if plan.want not in ("presence", "time", "duration"):
        return
    if reading.take_all("bound", "several"):
        plan.at_least = 2
    for token in reading.tokens:
        number = reading.number(token.index)
        counts = token.index < mention.start or reading.word(token.index + 1) == "times"
        if number is None or not counts or (reading.word(token.index + 1) == "of" and number == 1):
            continue
        reading.take_range([token.index])
        bound = reading.at(token.index - 1, "bound") or reading.at(token.index + 1, "bound")
        match reading.take(bound) if bound else None:
            case "above":
                plan.at_least = number + 1
            case "below":
                plan.at_most = number - 1
            case "upto":
                plan.at_most = number
            case "exactly":
                plan.at_least = plan.at_most = number
            case _:
                plan.at_least = number


def _asks_of_thing(reading: ParsedQuestion, plan: Plan) -> bool:
    """In "what colour is the ladder that the man holds", the man is not the subject."""
    first = next((cue.start for cue in reading.cues if cue.group in ("kind", "narrower", "name")), len(reading.tokens))
    return plan.attribute != "identity" and any(token.pos == "NOUN" and token.index < first for token in reading.unread)


def _asks_for_length(reading: ParsedQuestion, plan: Plan) -> bool:
    """ "How long is the table" is about metres."""
    if (
        plan.about
        or plan.others
        or not plan.subject
        or plan.subject.place
        or plan.subject.zone
        or plan.extreme
        or plan.negated
    ):
        return False
    verbs = [token for token in reading.tokens if token.pos in ("VERB", "AUX")]
    situated = reading.find("event") or reading.find("plain", "scene") or plan.streams
    return [verb.lemma for verb in verbs] in ([], ["be"]) and not situated and plan.subject.labels != ["person"]


def _is_seen(plan: Plan) -> bool:
    return bool(
        plan.subject
        and plan.subject.labels
        and not plan.unchecked
        and plan.attribute not in ("name", "identity", "place", "kind")
    )
