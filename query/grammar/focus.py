"""What sort of thing would answer a question, and which of its words the footage must bear out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from framelore.models.skills import Parse, Token
from framelore.query.grammar.claims import Claim, make_claim
from framelore.query.grammar.terms import (
    FRAMING_WORDS,
    QUOTED,
    SPEAKERS,
    WRITING_WORDS,
    is_content,
    is_speech,
    things_in,
    word_set,
)

Sort = Literal["person", "name", "place", "date", "count", "measure", "colour", "reason", "manner", "thing", "truth"]
MADE_OF = re.compile(r"\b(made|built) (out )?(of|from)\W*$")
TIME_UNITS = word_set("second minute hour")
PASSAGES = word_set("line bit part joke story")
"""With "about" after them, these are something said."""
DIMENSIONS = {
    "mass": word_set("heavy weigh weight mass"),
    "length": word_set("long tall high far wide deep thick big large length height distance width depth size altitude"),
    "speed": word_set("fast quickly speed velocity"),
    "money": word_set("cost price pay worth expensive spend earn charge money salary budget fee"),
    "age": word_set("old age"),
    "temperature": word_set("hot cold warm temperature"),
    "share": word_set("percent percentage proportion share fraction"),
}
NOUN_SORTS: dict[Sort, frozenset[str]] = {
    "colour": word_set("colour color shade hue"),
    "name": word_set("name brand surname nickname model make company"),
    "date": word_set("year date day month century decade"),
    "count": word_set("number"),
    "reason": word_set("reason purpose motive cause"),
}
WH_SORTS: dict[str, Sort] = {
    "who": "person", "whom": "person", "whose": "person", "where": "place", "when": "date", "why": "reason",
    "how": "manner",
}  # fmt: skip


@dataclass(frozen=True)
class Focus:
    sort: Sort
    noun: str
    """What is asked for: "bird" in "which bird", "student" in "how many students"."""
    dimension: str
    """Of a measure: one of DIMENSIONS, or empty."""
    terms: tuple[Token, ...]
    """The words that carry the question's content."""
    things: tuple[str, ...]
    """The noun phrases that it takes to exist, without their articles."""
    claim: Claim
    spoken: bool
    written: bool
    future: bool
    beside: tuple[Literal["after", "before"], str] | None
    """For "what does he say after the bell": the side, and the words for the landmark."""

    @property
    def topic(self) -> str:
        return " ".join(term.text for term in self.terms)


def find_focus(parse: Parse, yes_no: bool = False) -> Focus:
    parse = _with_its_verb(parse)
    tokens = parse.tokens
    lemmas = {token.lemma.lower() for token in tokens}
    asking = None if yes_no else next((token for token in tokens if token.tag.startswith("W")), None)
    noun = _asked_noun(parse, asking) if asking else None
    sort, dimension, shaping = _sort(parse, asking, noun) if asking else ("truth" if yes_no else "thing", "", set())
    if not (asking or yes_no) and (noun := _known_head(tokens)):
        # "The colour of his vest" leaves out its "what is".
        sort, dimension, shaping = _sort_of_noun(noun) or (sort, dimension, shaping)
    told = {token.index for token, after in pairwise(tokens) if token.lemma in PASSAGES and after.text == "about"}
    # Whoever speaks seldom says what they are.
    shaping |= told | {
        t.index for t in tokens if (t.dep, t.pos) == ("nsubj", "NOUN") and t is not noun and is_speech(tokens[t.head])
    }
    terms = tuple(token for token in tokens if is_content(token) and token.index not in shaping)
    # To name the speaker is not to ask what was said: "does the lecturer wear glasses".
    may_be_seen = sort in ("truth", "colour") or "wear" in lemmas
    speech = bool(told) or any(is_speech(t) for t in tokens if not (may_be_seen and t.lemma.lower() in SPEAKERS))
    written = bool(lemmas & WRITING_WORDS) or (not speech and bool(QUOTED.search(parse.text)))
    seen = tuple(term for term in terms if not (term is noun and term.lemma in TIME_UNITS))
    return Focus(
        sort=sort,
        noun=noun.lemma.lower() if noun else "material" if MADE_OF.search(parse.text) else "",
        dimension=dimension,
        terms=terms,
        things=things_in(parse, terms, noun),
        claim=replace(make_claim(parse, seen), presumed=sort == "date" or "times" in parse.text.split()),
        spoken=speech and not _writing_speaks(parse),
        written=written,
        future=bool(lemmas & {"will", "shall", "'ll"}),
        beside=_beside(parse),
    )


def _with_its_verb(parse: Parse) -> Parse:
    """In "which town does the guide name", a small parser takes the verb for a noun."""
    verbs = [token for token in parse.tokens if token.pos in ("VERB", "AUX")]
    last = next((token for token in reversed(parse.tokens) if token.pos not in ("PUNCT", "ADP", "ADV")), None)
    if [verb.lemma for verb in verbs] != ["do"] or not last or last.index < verbs[0].index + 2:
        return parse
    is_bare_noun = last.tag in ("NN", "NNP") and last.text.islower()
    if not is_bare_noun or parse.tokens[last.index - 1].pos not in ("NOUN", "PROPN", "PRON"):
        return parse
    tokens, subject = list(parse.tokens), parse.tokens[last.index - 1]
    tokens[last.index - 1] = replace(
        subject,
        pos="NOUN" if subject.text.islower() and subject.pos == "PROPN" else subject.pos,
        dep="nsubj",
        head=last.index,
    )
    tokens[last.index] = replace(last, pos="VERB", tag="VB", dep="ROOT")
    return replace(parse, tokens=tuple(tokens))


def _writing_speaks(parse: Parse) -> bool:
    """As in "what does the sign say"."""
    subjects = (token for token in parse.tokens if token.dep in ("nsubj", "compound"))
    return any(token.lemma.lower() in WRITING_WORDS | {"screen", "card"} for token in subjects)


def _asked_noun(parse: Parse, asking: Token) -> Token | None:
    after = parse.tokens[asking.index + 1 :]
    word = asking.text.lower()
    if word == "how" and after and after[0].lemma in ("many", "much"):
        after = after[1:]
    elif word not in ("what", "which"):
        return None
    elif after and after[0].lemma == "be":
        # "What is the name of…" asks for a name, but "what is the man holding" does not ask for a man.
        return None if any(token.pos == "VERB" and token.dep == "ROOT" for token in after) else _known_head(after)
    noun = None
    for token in after:
        if token.lemma.lower() in NOUN_SORTS["colour"] or (token is after[0] and token.text == "make"):
            return token
        if token.pos in ("NOUN", "PROPN"):
            noun = token
        elif not (token.pos == "ADJ" or (token.text == "of" and noun and noun.lemma in FRAMING_WORDS)):
            break
    return noun


def _known_head(tokens: Sequence[Token]) -> Token | None:
    head = next((token for token in tokens if token.pos == "NOUN" and token.dep not in ("poss", "compound")), None)
    return head if head and _sort_of_noun(head) else None


def _sort_of_noun(noun: Token) -> tuple[Sort, str, set[int]] | None:
    lemma = noun.lemma.lower()
    if dimension := next((name for name, words in DIMENSIONS.items() if lemma in words), None):
        return "measure", dimension, {noun.index}
    return next(((sort, "", {noun.index}) for sort, words in NOUN_SORTS.items() if lemma in words), None)


def _sort(parse: Parse, asking: Token, noun: Token | None) -> tuple[Sort, str, set[int]]:
    """Also gives the dimension, and the words that only served to say these."""
    word = asking.text.lower()
    following = parse.tokens[asking.index + 1] if asking.index + 1 < len(parse.tokens) else asking
    if word == "how" and following.lemma == "many":
        return "count", "", set()
    if word == "how" and following.lemma == "come":
        return "reason", "", set()
    amount = word == "how" and following.lemma == "much"
    verbs = [token for token in parse.tokens if token.dep == "ROOT" or token.pos == "VERB"]
    marks = [following] if word == "how" and not amount else [noun] if noun else verbs if amount else []
    if word == "what" and not noun:
        marks = [token for token in verbs if token.lemma in ("weigh", "cost")]
    for mark in marks:
        for dimension, words in DIMENSIONS.items():
            if mark.lemma.lower() in words:
                return "measure", dimension, {mark.index}
    if amount:
        return "measure", "" if noun else "money" if all(verb.lemma == "be" for verb in verbs) else "", set()
    if noun and (known := _sort_of_noun(noun)):
        return known
    if called := {token.index for token in parse.tokens if token.text in ("called", "named")}:
        return "name", "", called
    return WH_SORTS.get(word, "thing"), "", set()


def _beside(parse: Parse) -> tuple[Literal["after", "before"], str] | None:
    for token in parse.tokens[:-1]:
        side = token.text.lower()
        if side in ("after", "following", "before"):
            landmark = parse.text[parse.tokens[token.index + 1].offset :].strip(" ?.")
            if landmark:
                return "before" if side == "before" else "after", landmark
    return None
