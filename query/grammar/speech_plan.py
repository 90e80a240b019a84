"""The part of a plan that is about speech: whether anything was said, and which words to find."""

import re

from framelore.models.skills import Token
from framelore.query.grammar.forms import is_seeking
from framelore.query.grammar.lexicon import CuePhrase
from framelore.query.grammar.parsed_question import ParsedQuestion
from framelore.query.grammar.terms import QUOTED, SPEAKING_ROLES
from framelore.query.types.plan import Plan

SPEAKERS = SPEAKING_ROLES | {"he", "she"}
WRITTEN = ("sign", "text", "screen", "title", "label", "slide", "caption", "logo", "banner", "board", "clock", "card")
FRAMING_GROUPS = ("want", "unit", "tense", "group", "extreme", "ordinal", "speech", "stream", "negation")
"""Words of these groups frame the question, and are never what was said."""


def read_speech(reading: ParsedQuestion, plan: Plan) -> bool:
    """Returns whether the question is about speech."""
    # A topic comes up, and so does a visitor.
    names_someone = any(cue.group in ("kind", "narrower", "name") for cue in reading.cues)
    cues = [cue for cue in reading.find("speech") if not (names_someone and reading.at(cue.start, "event"))]
    if not cues or any(_is_written_source(reading, token) for token in reading.tokens):
        return False
    is_seen = reading.find("attribute", "colour") or reading.find("garment") or {"written", "shown"} & {*reading.words}
    if is_seen and all(reading.word(cue.start) in (*SPEAKERS, "word", "words") for cue in cues):
        return False
    plan.sense = "hearing"
    verb = next((cue for cue in cues if cue.value in ("mention", "say")), None)
    for cue in cues:
        if cue.value != "other" or reading.word(cue.start) in SPEAKERS or reading.tokens[cue.start].lemma == "hear":
            reading.take(cue)
    for token in reading.tokens:
        if ordinal := reading.ordinal(token.index):
            is_adverb = token.index + 1 == len(reading.tokens) or reading.tokens[token.index + 1].pos != "NOUN"
            if is_adverb or reading.at(token.index + 1, "speech") or reading.at(token.index + 1, "ordinal"):
                plan.occurrence = ordinal
                listed = reading.at(token.index, "ordinal")
                reading.take_range(listed.indexes if listed else [token.index])
    if {"stop", "end", "finish"}.intersection(reading.words) and not verb:
        plan.occurrence = -1
        reading.take_range(index for index, word in enumerate(reading.words) if word in ("stop", "end", "finish"))
    reading.take_range(token.index for token in reading.tokens if _is_speaker(reading, token, verb))
    wants = {cue.value for cue in reading.find("want")}
    if verb and is_seeking(reading) and "where" in reading.words[: verb.start]:
        # "Jump to where they say it" asks when.
        reading.take_range(range(reading.words.index("where") + 1))
        wants.add("time")
    findable = (
        plan.yes_no or wants & {"count", "time", "list"} or reading.word(0) in ("every", "all", "find", "mentions")
    )
    if verb and (findable or reading.find("group", "stream")) and not reading.find("relation", "before", "after"):
        _read_mentions(reading, plan, verb)
        if plan.mentions and not (plan.yes_no or wants or reading.find("group", "stream")):
            plan.want = "list"
    framed = [token for token in reading.unread if not any(reading.at(token.index, group) for group in FRAMING_GROUPS)]
    if not plan.mentions and not framed and (plan.yes_no or wants & {"time", "duration"}):
        plan.about = "speech"
    elif verb and verb.value == "say" and not plan.mentions and not wants and reading.word(0) == "what":
        plan.want = "quotation"
    return True


def _is_written_source(reading: ParsedQuestion, token: Token) -> bool:
    """As in "what does the sign say" and "according to the slide"."""
    if token.lemma.lower() not in WRITTEN:
        return False
    opening = reading.before_article(reading.noun_phrase(token.index).start)
    return token.dep.startswith("nsubj") or reading.word(opening - 1) == "according"


def _is_speaker(reading: ParsedQuestion, token: Token, verb: CuePhrase | None) -> bool:
    if token.text.lower() in SPEAKERS:
        return True
    is_active = (
        verb is None or (token.index < verb.start and reading.tokens[verb.start].tag != "VBN") or token.pos == "PRON"
    )
    # "The second visitor" is somebody in particular, whom sound alone can't tell from others.
    return is_active and bool(
        reading.at(token.index, "kind", "person") or reading.at(token.index, "narrower", "person")
    )


def _read_mentions(reading: ParsedQuestion, plan: Plan, verb: CuePhrase) -> None:
    if quoted := list(QUOTED.finditer(plan.text)):
        plan.mentions, plan.verbatim = [next(filter(None, match.groups())).strip(" ?.,!") for match in quoted], True
        reading.take_range(t.index for t in reading.tokens if any(m.start() <= t.offset < m.end() for m in quoted))
        return
    content = [
        token.index for token in reading.unread
        if not any(reading.at(token.index, group) for group in FRAMING_GROUPS)
        and token.lemma not in ("about", "on", "find")
    ]  # fmt: skip
    target = [index for index in content if index >= verb.end]
    if not target and (reading.tokens[verb.start].tag in ("VBN", "VBD", "NNS") or reading.at(verb.start, "event")):
        target = content
    if not target or any(
        reading.word(index) in ("what", "how", "why", "where", "who", "whether", "if")
        for index in range(verb.end, target[-1])
    ):
        return
    last_noun = reading.noun_phrase(target[-1]).stop - 1
    phrase = range(target[0], (last_noun if reading.at(last_noun, "plain", "scene") else target[-1]) + 1)
    plan.mentions = [re.sub(r"^(?:the|an?|any) ", "", part) for part in re.split(r",? or |, ", reading.text(phrase))]
    plan.verbatim = bool({"word", "words", "phrase", "term"}.intersection(reading.words))
    reading.take_range([*phrase, *(t.index for t in reading.unread if t.lemma in ("about", "on", "find"))])
