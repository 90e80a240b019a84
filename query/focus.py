"""What sort of thing would answer a question, and which of its words the footage must bear out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

from framelore.models.skills import Parse, Token

Sort = Literal["person", "name", "place", "date", "count", "measure", "colour", "reason", "manner", "thing", "truth"]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPEECH_WORDS = word_set(
    "say tell mention talk speak discuss ask explain announce claim state promise narrate shout reply answer quote"
    " refer hear word phrase remark comment accord topic thank warn argue dialogue dialog narration transcript"
)
SPEAKERS = word_set("speaker narrator lecturer presenter")
QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|(?<!\w)['‘]([^'’]+)['’](?!\w)")
WRITING_WORDS = word_set(
    "write title sign text caption label print logo headline banner read spell letter lettering plate credit"
    " website url timecode timestamp heading"
)
FRAMING_WORDS = word_set(
    "video clip recording footage film movie trailer frame picture image shot screen camera scene audio show see"
    " appear visible happen kind type sort thing moment point time first last now currently ever exactly"
    " actually anyone anybody someone somebody anything something many much one way main begin start view"
    " lecture meeting conversation presentation interview speech find locate timestamp"
)
"""They point at the recording, or shape the question, so the footage need not hold them."""
MADE_OF = re.compile(r"\b(made|built) (out )?(of|from)\W*$")
SOMEONE = word_set("he she anyone anybody someone somebody nobody") | SPEAKERS
TIME_UNITS = word_set("second minute hour")
PASSAGES = word_set("line bit part joke story")
"""With "about" after them, these are something said."""
LIGHT_VERBS = word_set("be have do get go make give take come put let use")
HAVING = word_set("with without have wear in on at near under behind no carry hold")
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
class Claim:
    """Something that a picture may show."""

    phrase: str
    """Such as "worker wearing a helmet"."""
    subject: str
    """Such as "worker". Empty where the phrase only names a thing."""
    words: tuple[str, ...]
    """What a caption would have to name."""
    article: str = ""
    denied: bool = False
    """The question asks about its absence."""
    particular: str = ""
    """Such as "helmet": a thing that must be seen as well as the subject."""
    presumed: bool = False
    """The question takes it that it is shown, and asks only when or how often."""

    @property
    def question(self) -> str:
        # "The" takes the thing for granted, and the model's answer then says little.
        is_plural = (self.subject or self.phrase).endswith("s")
        article = self.article if self.article != "the" else "" if is_plural else "a"
        return f"Is there {f'{article} {self.phrase}'.strip()} in this image?"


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
    shaping |= told
    terms = tuple(token for token in tokens if is_content(token) and token.index not in shaping)
    # To name the speaker is not to ask what was said: "does the lecturer wear glasses".
    may_be_seen = sort in ("truth", "colour") or "wear" in lemmas
    speech = bool(told) or any(_is_speech(t) for t in tokens if not (may_be_seen and t.lemma.lower() in SPEAKERS))
    written = bool(lemmas & WRITING_WORDS) or (not speech and bool(QUOTED.search(parse.text)))
    seen = tuple(term for term in terms if not (term is noun and term.lemma in TIME_UNITS))
    return Focus(
        sort=sort,
        noun=noun.lemma.lower() if noun else "material" if MADE_OF.search(parse.text) else "",
        dimension=dimension,
        terms=terms,
        things=_things(parse, terms, noun),
        claim=replace(_claim(parse, seen), presumed=sort == "date" or "times" in parse.text.split()),
        spoken=speech and not _writing_speaks(parse),
        written=written,
        future=bool(lemmas & {"will", "shall", "'ll"}),
        beside=_beside(parse),
    )


def _with_its_verb(parse: Parse) -> Parse:
    """In "which town does the guide name", a small parser takes the verb for a noun."""
    verbs = [token for token in parse.tokens if token.pos in ("VERB", "AUX")]
    last = next((token for token in reversed(parse.tokens) if token.pos not in ("PUNCT", "ADP", "ADV")), None)
    if [verb.lemma for verb in verbs] != ["do"] or not last or last.tag != "NN" or last.index < verbs[0].index + 2:
        return parse
    if parse.tokens[last.index - 1].pos not in ("NOUN", "PROPN", "PRON"):
        return parse
    verb = replace(last, pos="VERB", tag="VB", dep="ROOT")
    return replace(parse, tokens=tuple(verb if token is last else token for token in parse.tokens))


def is_content(token: Token) -> bool:
    lemma = token.lemma.lower()
    if token.pos not in ("NOUN", "PROPN", "VERB", "ADJ", "NUM", "ADV", "INTJ", "X") or token.tag.startswith("W"):
        return False
    if lemma == "right" and token.dep == "advmod":
        return False
    if token.stop and token.pos in ("ADV", "ADJ", "INTJ"):
        return False
    return not (lemma in FRAMING_WORDS or lemma in LIGHT_VERBS or _is_speech(token))


def _is_speech(token: Token) -> bool:
    # A state, a claim or a promise is a thing; to state, to claim or to promise is speech.
    lemma = token.lemma.lower()
    if lemma == "name":
        return token.dep == "ROOT" and token.tag != "VBN" and token.index > 0
    return lemma in SPEECH_WORDS | SPEAKERS and not (
        token.pos == "NOUN" and lemma in ("state", "claim", "promise", "answer")
    )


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


def _things(parse: Parse, terms: tuple[Token, ...], asked: Token | None) -> tuple[str, ...]:
    """Runs of adjectives and nouns. A small parser's noun phrases often take in a question's last verb."""
    naming = {term.index for term in terms if term.pos in ("NOUN", "PROPN", "ADJ")}
    things = []
    for named, run in groupby(parse.tokens, lambda token: token.index in naming or token.tag == "POS"):
        own = list(run)
        if asked in own:
            own = own[own.index(asked) + 1 :]
        if named and any(token.pos in ("NOUN", "PROPN") for token in own):
            things.append(" ".join(token.text for token in own).replace(" 's", "'s").removesuffix("'s"))
    return tuple(dict.fromkeys(things))


def claim_of(parse: Parse) -> Claim:
    """For a phrase or a statement, such as an option."""
    return _claim(parse, tuple(token for token in parse.tokens if is_content(token)))


def _claim(parse: Parse, terms: tuple[Token, ...]) -> Claim:
    if not terms:
        return Claim("", "", ())
    first, last = terms[0].index, terms[-1].index
    # A verb's particle is part of it: "sit down".
    last += last + 1 < len(parse.tokens) and parse.tokens[last + 1].dep == "prt"
    inner = [t for t in parse.tokens[first : last + 1] if t.pos not in ("AUX", "PUNCT") and t.dep != "neg"]
    inner = [token for token in inner if token.lemma.lower() not in FRAMING_WORDS and not _is_speech(token)]
    phrase = _in_words(parse, inner)
    words = tuple(term.text.lower() for term in terms)
    denied = any(token.dep == "neg" or token.text.lower() in ("no", "nobody") for token in parse.tokens[2:])
    things = _things(parse, terms, None)
    if any(token.text.lower() in SOMEONE for token in parse.tokens[:first]):
        having = "with " if terms[0].pos in ("NOUN", "PROPN") else ""
        return Claim(f"person {having}{phrase}", "person", words, "a", denied, things[-1] if things else "")
    head = next((token for token in inner if token.pos in ("NOUN", "PROPN") and token.dep != "compound"), inner[-1])
    subject = " ".join(token.text for token in inner if token.index <= head.index) if head != inner[-1] else ""
    before = [token.text.lower() for token in parse.tokens[max(0, first - 1) : first]]
    article = next((word for word in before if word in ("a", "an", "the")), "")
    return Claim(phrase, subject, words, article, denied, things[-1] if things[1:] else "")


def action_of(parse: Parse, unchecked: Sequence[str]) -> tuple[str, bool]:
    """The words that a plan left over, as what someone is seen doing or having, and whether they are denied."""
    own = [token for token in parse.tokens if token.text in unchecked]
    denied = any(token.dep == "neg" or token.text.lower() in ("without", "no") for token in parse.tokens[2:])
    content = [token for token in own if is_content(token)]
    if not content:
        return "", denied
    start, last = content[0].index, content[-1].index
    while start and parse.tokens[start - 1].pos in ("DET", "ADJ"):
        start -= 1
    is_verb = content[0].pos == "VERB" or content[0].text.endswith("ing")
    after = parse.tokens[last + 1 : last + 2]
    particle = [token for token in after if token.dep == "prt" and is_verb]
    words = _in_words(parse, [t for t in (*parse.tokens[start : last + 1], *particle) if t.text.lower() != "no"])
    words = words.replace("without", "with")
    before = parse.tokens[start - 1].lemma.lower() if start else ""
    if is_verb or content[-1].pos == "ADJ":
        return words, denied
    if before not in HAVING and not any(token.text == "on" for token in after):
        # A noun that nothing ties to the subject is not something that it has.
        return "", denied
    lead = "wearing" if before in ("wear", "in") or any(token.text == "on" for token in after) else "with"
    return " ".join([before if before in ("on", "at", "near", "under", "behind") else lead, words]), denied


def _in_words(parse: Parse, tokens: Sequence[Token]) -> str:
    """The parts of a hyphenated word stay as they are, whatever the parser took them for."""
    joined = {index for token in parse.tokens if token.text == "-" for index in (token.index - 1, token.index + 1)}
    words = (token.text if token.index in joined else _ongoing(token) for token in tokens if token.text != "-")
    return " ".join(words).replace(" 's", "'s")


def _ongoing(token: Token) -> str:
    """A picture is described as "sitting", not as "sit" or "sat"."""
    if token.pos != "VERB" or token.tag not in ("VB", "VBD", "VBP", "VBZ"):
        return token.text
    stem = re.sub(r"(?<=[^aeiou])e$", "", re.sub(r"ie$", "y", token.lemma))
    doubled = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", token.lemma)
    return f"{stem}{stem[-1] if doubled else ''}ing"


def _beside(parse: Parse) -> tuple[Literal["after", "before"], str] | None:
    for token in parse.tokens[:-1]:
        side = token.text.lower()
        if side in ("after", "following", "before"):
            landmark = parse.text[parse.tokens[token.index + 1].offset :].strip(" ?.")
            if landmark:
                return "before" if side == "before" else "after", landmark
    return None
