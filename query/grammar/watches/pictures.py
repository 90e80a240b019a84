"""Parses a watch about what the detector has no class for, and refuses what no picture would settle."""

import numpy as np

from framelore.config.errors import InputError
from framelore.query.grammar.intents import example_vectors
from framelore.query.grammar.parsed_question import ARTICLES, NOUNS, ParsedQuestion
from framelore.query.grammar.terms import QUOTED
from framelore.query.grammar.visibility import NEIGHBOURS, UNSEEN_LEAD, visibility_examples
from framelore.query.grammar.watches.speech import ONLY_SPEECH, WRITTEN
from framelore.query.grammar.watches.wording import EXAMPLES, dictionary, name_place, quoted
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.types.plan import Subject
from framelore.query.types.sentences import with_article

TEACH = "You can teach a zone its states from examples, and watch for one of them: see `framelore teach`."
ORDER_GROUPS = ("relation", "ordinal", "want", "extreme", "group", "unit", "tense", "attribute")
"""Words of these groups are about several moments, which one picture does not show."""
NAMING_GROUPS = ("place", "garment", "kind", "narrower")


def read_pictured(reading: ParsedQuestion, tracked: Condition | None, can_serve: bool) -> Condition:
    """For words that tracks don't settle. `tracked` is what was understood of them."""
    _check_visible(reading)
    zone = next(iter(reading.take_all("zone")), None)
    subjects = tracked.subjects if tracked else []
    if not tracked:
        reading.take_all("event", "present", "arrive")
        # What "is left" somewhere is there.
        reading.take_range(
            i for i, word in enumerate(reading.words) if word == "left" and reading.tokens[i - 1].lemma == "be"
        )
        phrases = _runs(reading)
        if phrases[1:] and reading.at(reading.before_article(phrases[-1].start), "place", "preposition") and not zone:
            zone = name_place(reading, reading.text(phrases.pop()))
        if things := _things(reading, phrases):
            if not zone:
                _check_meant_as_seen(reading, phrases)
            return Condition(kind="shows", phrases=things, zone=zone)
    left = " ".join(token.text for token in reading.unread)
    is_event = (tracked and tracked.kind in ("leaves", "gone", "count")) or reading.find("change", "gone", "take")
    if is_event or reading.find("event", "return", "leave") or any(subject.name for subject in subjects):
        raise InputError(f"I can't check {quoted(left)} in {quoted(reading.parse.text)}. {TEACH}")
    if not can_serve:
        raise InputError(
            f"I can't check {quoted(reading.parse.text)}. The built-in models tell things, their colours and what "
            "people wear or carry, but not reliably what is happening. A served model with the answer role can. "
            + (f"Or leave out {quoted(left)}." if tracked and tracked.subjects[0].noun else TEACH)
        )
    is_denied = tracked and tracked.kind in ("absent", "no arrival", "no movement") and reading.word(0).startswith("no")
    gates = (
        []
        if is_denied
        else [Subject(phrase=s.noun, noun=s.noun, labels=s.labels, zone=s.zone) for s in subjects if s.noun]
    )
    return Condition(kind="shows", phrases=[reading.parse.text], subjects=gates, zone=zone, served=True)


async def check_concrete(things: list[str], resources: Resources) -> None:
    """A vision model finds "trouble" if asked to. Such a word lies nearer in meaning to the unseen examples."""
    unseen, seen = visibility_examples()
    if not (nouns := [noun for thing in things if (noun := thing.split()[-1].lower()) not in seen]):
        return
    vectors = await resources.models.embed_sentences(nouns)
    examples = await example_vectors(resources.models, resources.settings.models, [*unseen, *seen], vectors.shape[1])
    unseen_near, seen_near = (
        np.sort(cosines)[:, -NEIGHBOURS:].mean(axis=1) for cosines in np.hsplit(vectors @ examples.T, [len(unseen)])
    )
    for noun, lead in zip(nouns, unseen_near - seen_near, strict=True):
        if lead >= UNSEEN_LEAD:
            raise InputError(f"A picture can't settle {quoted(noun)}. {EXAMPLES}")


def _check_visible(reading: ParsedQuestion) -> None:
    unread = [token for token in reading.unread if any(letter.isalpha() for letter in token.text)]
    if reading.find("outage"):
        raise InputError("A stream that is down is told by its state events and by the metric framelore_stream_up.")
    if any(reading.at(token.index, "sound") for token in unread):
        raise InputError(ONLY_SPEECH)
    if QUOTED.search(reading.parse.text):
        raise InputError(WRITTEN)
    if not reading.unread:
        raise InputError(f"{quoted(reading.parse.text)} names nothing to watch for. {EXAMPLES}")
    for token in unread:
        if reading.at(token.index, "name"):
            raise InputError(f"I can't check {quoted(reading.parse.text)}. A name can only be who is seen.")
        if token.text.istitle() and token.pos == "PROPN" and (token.entity == "PERSON" or token.index):
            raise InputError(f"I know nobody called {quoted(token.text)}. `framelore name` teaches a name.")
        if token.text.lower() not in dictionary():
            raise InputError(f"I don't know the word {quoted(token.text)}. {EXAMPLES}")
    for token in reading.unread:
        if any(reading.at(token.index, group) for group in ORDER_GROUPS):
            raise InputError(f"A watch can't check {quoted(token.text)}: it looks at one stretch of time. {EXAMPLES}")
        if token.lemma.lower() in visibility_examples()[0]:
            raise InputError(f"A picture can't settle {quoted(token.text)}. {EXAMPLES}")


def _check_meant_as_seen(reading: ParsedQuestion, phrases: list[range]) -> None:
    """A bare "Tesla" or "evacuate" is as likely to be listened for. An article or "appears" settles that."""
    others = [token.index for token in reading.tokens if not any(token.index in phrase for phrase in phrases)]
    idle = (("plain", "scene"), ("place", "preposition"), ("stream",))
    is_bare = all(reading.word(i) in ("or", ",") or any(reading.at(i, *cue) for cue in idle) for i in others)
    unclear = [phrase for phrase in phrases if reading.tokens[phrase[-1]].lemma.lower() not in visibility_examples()[1]]
    if is_bare and unclear:
        words = reading.text(unclear[0])
        raise InputError(
            f"Is {quoted(words)} to be seen or heard? Write {quoted(f'{words} is visible')}, "
            f"{quoted(f'someone says {words}')} or {quoted(f'they talk about {words}')}."
        )


def _runs(reading: ParsedQuestion) -> list[range]:
    """The unread words, in runs that a preposition ends."""
    phrases: list[range] = []
    for token in reading.unread:
        if reading.at(token.index, "place", "preposition"):
            continue
        if phrases and phrases[-1].stop == token.index:
            phrases[-1] = range(phrases[-1].start, token.index + 1)
        else:
            phrases.append(range(token.index, token.index + 1))
    return phrases


def _things(reading: ParsedQuestion, phrases: list[range]) -> list[str]:
    """The things named, where naming them is all that the words do: "smoke or fire"."""
    # "The light is on" names more than a light.
    if reading.at(len(reading.tokens) - 1, "place", "preposition"):
        return []
    things = []
    for before, phrase in zip([None, *phrases], phrases, strict=False):
        tokens = reading.tokens[phrase.start : phrase.stop]
        is_noun = tokens[-1].pos in NOUNS or (len(tokens) == 1 and reading.word(phrase.start - 1) in ("", "or", "a"))
        has_other_meaning = any(cue.start == phrase[-1] and cue.group not in NAMING_GROUPS for cue in reading.cues)
        is_noun &= tokens[-1].text.isalpha() and not (tokens[-1].stop or has_other_meaning or tokens[-1].pos == "NUM")
        # A small parser takes the verb of "glass breaks" for a plural, and that of "a baby crying" for a noun.
        is_inflected = tokens[-1].tag == "NNS" or (tokens[-1].text.endswith("ing") and len(tokens[-1].text) > 5)
        may_be_verb = len(tokens) > 1 and is_inflected and tokens[-2].pos in NOUNS
        is_joined = not before or {"or", ","}.intersection(reading.words[before.stop : phrase.start])
        if not is_noun or may_be_verb or not is_joined or any(t.pos not in (*NOUNS, "ADJ") for t in tokens[:-1]):
            return []
        has_article = reading.word(phrase.start - 1) in ARTICLES and tokens[-1].tag != "NNS"
        things.append(with_article(reading.text(phrase)) if has_article else reading.text(phrase))
    return things
