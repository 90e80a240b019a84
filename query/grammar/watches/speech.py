"""Parses a watch that is about speech."""

import re

from framelore.config.errors import InputError
from framelore.query.grammar.lexicon import CuePhrase
from framelore.query.grammar.parsed_question import ParsedQuestion
from framelore.query.grammar.speech_plan import SPEAKERS
from framelore.query.grammar.speech_plan import WRITTEN as WRITINGS
from framelore.query.grammar.terms import QUOTED
from framelore.query.grammar.time_terms import find_terms
from framelore.query.grammar.watches.wording import ONE_EACH, quoted, take_times
from framelore.query.types.conditions import Condition

ONLY_SPEECH = "I make out speech, and no other sound: try “someone says help”, or “nobody speaks for 10 minutes”."
WRITTEN = "For words on the screen, give them as an exact search. For spoken ones, begin with “someone says”."
WORD_NOUNS = ("word", "words", "phrase", "term", "name", "keyword", "keywords")
ANY_WORDS = ("something", "anything")
MAX_PHRASES = 20
UNSURE_TAIL = re.compile(
    r" (?:twice|\w+ times|loudly|for (?:over )?\w+ (?:second|minute|hour)s?|(?:and|while|but) (?:an?|some|no)\w* \w.*"
    r"|in (?i:\w+(?:ish|ese|ian)|french|german|dutch|greek|arabic|hindi|korean))$"
)
"""Unquoted, these are more likely a further condition than words to be heard."""


def read_said(reading: ParsedQuestion) -> Condition | None:
    """None where the words are not about speech. What is to be said stays as it was typed."""
    quotes = list(QUOTED.finditer(reading.parse.text))
    in_quotes = {t.index for t in reading.tokens if any(q.start() <= t.offset < q.end() for q in quotes)}
    cues = [cue for cue in reading.find("speech") if cue.start not in in_quotes and _is_about_speech(reading, cue)]
    cues = [cue for cue in cues if reading.word(cue.start) not in SPEAKERS]
    verbs = [cue for cue in cues if reading.word(cue.start) not in WORD_NOUNS] or cues
    if not verbs:
        return None
    verb = verbs[0]
    streams = _streams(reading, in_quotes)
    indexes = [t.index for t in reading.tokens if not any(t.index in own for own in streams.values())]
    before, after = [i for i in indexes if i < verb.start], [i for i in indexes if i >= verb.end]
    if verb.value == "speak" and [reading.tokens[index].lemma for index in after[:2]] == ["be", "hear"]:
        after = after[2:]
    timed = take_times(reading.text(after)) if _is_time(reading.text(after)) else None
    after = [] if timed else after
    is_passive = reading.tokens[verb.start].tag == "VBN" and any(reading.tokens[i].lemma == "be" for i in before[-2:])
    if not after and (is_passive or reading.at(verb.start, "event")):
        while before and (reading.tokens[before[-1]].pos == "AUX" or reading.at(before[-1], "negation")):
            after.append(before.pop())
        before, after = after, before
    denied = _check_speaker(reading, before)
    for zone in reading.find("zone"):
        is_place = reading.at(reading.before_article(zone.start), "place", "preposition") and not quotes
        if is_place and zone.end - 1 in after[-1:] and reading.at(verb.start, "speech", "say"):
            raise InputError(
                f"I can't tell where words are spoken. If {quoted(reading.text(zone.indexes))} is to be heard too, "
                "put all in quotation marks."
            )
    words, hours = _without_hours(reading.text(after))
    condition = Condition(kind="says", streams=list(streams), hours=timed.hours if timed else hours)
    is_any = words.lower() in ANY_WORDS or (not words and verb.value == "speak")
    if is_any or (denied and not words):
        condition.kind, condition.seconds = "silence" if denied else "speech", timed.seconds if timed else 0
        return condition
    if (rest := re.match(rf"(?:{'|'.join(ANY_WORDS)}) (.+)", words)) and _is_time(rest[1]):
        condition.kind, condition.seconds = "silence" if denied else "speech", take_times(rest[1]).seconds
        return condition
    if denied or (timed and timed.seconds):
        raise InputError("I can tell when words are said, or when nobody speaks, but not when words are not said.")
    condition.phrases, is_verbatim = _phrases(words, bool(quotes))
    is_verbatim |= reading.tokens[verb.end - 1].lemma in WORD_NOUNS
    if not condition.phrases:
        if reading.at(verb.start, "sound"):
            raise InputError(ONLY_SPEECH)
        raise InputError("Which words? Write them after the verb, as in “someone says evacuate”.")
    if not is_verbatim and reading.tokens[verb.start].lemma == "hear":
        raise InputError(f"{ONLY_SPEECH} Put the words in quotation marks.")
    if not is_verbatim and (about := re.match(r"(?:about|of) (.+)", condition.phrases[0])) and verb.value != "say":
        condition.kind, condition.phrases[0] = "topic", about[1]
    elif not is_verbatim and verb.value == "mention":
        condition.kind = "topic"
    elif not is_verbatim and not reading.at(verb.start, "speech", "say"):
        raise InputError(
            f"I can't tell when someone {quoted(reading.text([verb.start, after[-1]]))}. "
            "Write “someone says …” with the very words, or “they talk about …” with a topic."
        )
    return condition


def _is_about_speech(reading: ParsedQuestion, cue: CuePhrase) -> bool:
    """A topic comes up, and so does a visitor."""
    comes = reading.at(cue.start, "event") and any(one.group in ("kind", "narrower", "name") for one in reading.cues)
    return not comes


def _streams(reading: ParsedQuestion, in_quotes: set[int]) -> dict[str, range]:
    """Only "on" a stream, at either end: in "someone says open the door", the door is no camera."""
    found = {}
    for cue in reading.find("stream"):
        start = reading.before_article(cue.start)
        end = cue.end + bool(reading.at(cue.end, "plain", "scene"))
        is_last = not any(word.isalnum() for word in reading.words[end:])
        if cue.start not in in_quotes and reading.word(start) in ("on", "in", "at") and (not start or is_last):
            found[cue.value] = range(start, end)
    return found


def _is_time(text: str) -> bool:
    terms = find_terms(text, recording=False)
    return bool(terms and terms[0].lead and not terms[0].start and terms[-1].end == len(text)) or text == "at night"


def _without_hours(text: str) -> tuple[str, str | None]:
    """ "Help between 10pm and 6am" ends in hours. "Good morning" and "see you tomorrow" are all words."""
    starts = [term.start for term in find_terms(text, recording=False) if term.lead and term.kind != "longer"]
    for start in [*starts, *(night.start() for night in re.finditer(r"\bat night$", text))]:
        if start and _is_time(text[start:].strip()):
            return text[:start].strip(), take_times(text[start:]).hours
    return text, None


def _check_speaker(reading: ParsedQuestion, indexes: list[int]) -> bool:
    """Returns whether it is denied that anyone speaks."""
    for index in indexes:
        word = reading.word(index)
        is_anyone = reading.at(index, "kind", "person") or word in SPEAKERS or reading.at(index, "speech")
        if word in WRITINGS:
            raise InputError(WRITTEN)
        if reading.at(index, "event", "stop"):
            raise InputError("Say for how long, as in “nobody speaks for 30 seconds”.")
        if reading.at(index, "event") and not reading.at(index, "event", "present"):
            raise InputError(ONE_EACH)
        if not (is_anyone or reading.is_taken(index) or reading.at(index, "negation", "not")):
            raise InputError(
                f"I can't tell who is speaking, or how, so I can't watch for {quoted(reading.text(indexes))}. "
                "Begin with “someone says” or “they talk about”."
            )
    return any(reading.at(index, "negation", "not") for index in indexes)


def _phrases(words: str, is_quoted: bool) -> tuple[list[str], bool]:
    """The alternatives, and whether the very words are meant."""
    words, named = re.subn(rf"^(?:the )?(?:{'|'.join(WORD_NOUNS)}) ", "", words.strip(" :,"), flags=re.I)
    if not is_quoted and (tail := UNSURE_TAIL.search(words)):
        raise InputError(
            f"I can't check {quoted(tail[0].strip())}. If those words are to be heard too, put all in quotation marks."
        )
    if not is_quoted:
        phrases = re.split(r",? or |, ", words)
    elif left := [word for word in re.findall(r"\w+", QUOTED.sub("", words)) if word not in ("or", "either", "about")]:
        raise InputError(
            f"I can't check {quoted(' '.join(left))} beside the quoted words. Join quotations by “or”, "
            "or use an exact search, which has AND and NOT."
        )
    else:
        phrases = [next(filter(None, match.groups())) for match in QUOTED.finditer(words)]
    phrases = [phrase.strip(' ?.,!"“”') for phrase in phrases if any(letter.isalnum() for letter in phrase)]
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"A watch waits for at most {MAX_PHRASES} words or topics. An exact search takes more.")
    return phrases, is_quoted or bool(named)
