"""A question's content words, and the stop words that only frame it."""

import re
from itertools import groupby

from framelore.memory.types.text import word_set
from framelore.models.skills import Parse, Token
from framelore.query.grammar.templates import split

SPEAKERS = word_set("speaker narrator lecturer presenter")
SPEAKING_ROLES = SPEAKERS | word_set("host professor teacher")
"""Also those who mostly speak, but may be asked about for what they do."""
SPEECH_WORDS = SPEAKERS | word_set(
    "say tell mention talk speak discuss ask explain announce claim state promise narrate shout reply answer quote"
    " refer hear word phrase remark comment accord topic thank warn argue"
    " dialogue dialog narration transcript voiceover"
)
QUOTED = re.compile(r"\"([^\"]+)\"|“([^“”]+)”|(?<!\w)['‘]([^'’]+)['’](?!\w)")
WRITING_WORDS = word_set(
    "write title sign text caption label print logo headline banner read spell letter lettering plate credit"
    " website url timecode timestamp heading"
)
FRAMING_WORDS = word_set(
    "video clip recording footage film movie trailer frame picture image shot screen camera scene audio show see"
    " appear visible happen kind type sort thing moment point time first last now currently ever exactly"
    " actually anyone anybody someone somebody anything something many much one way main begin start view"
    " lecture meeting conversation presentation interview speech find locate timestamp different distinct unique"
    " segment excerpt snippet bit"
)
"""They point at the recording, or shape the question, so the footage need not hold them."""
LIGHT_VERBS = word_set("be have do get go make give take come put let use")
NEGATIONS = word_set("not n't never no nobody nothing hardly except without")
DENIALS = NEGATIONS | word_set("none neither noone empty deserted vacant clear quiet silent")


def has_denial(text: str) -> bool:
    return not DENIALS.isdisjoint(split(text.lower()))


def is_content(token: Token) -> bool:
    lemma = token.lemma.lower()
    if token.pos not in ("NOUN", "PROPN", "VERB", "ADJ", "NUM", "ADV", "INTJ", "X") or token.tag.startswith("W"):
        return False
    if lemma == "right" and token.dep == "advmod":
        return False
    if token.stop and token.pos in ("ADV", "ADJ", "INTJ"):
        return False
    return not (lemma in FRAMING_WORDS or lemma in LIGHT_VERBS or is_speech(token))


def is_speech(token: Token) -> bool:
    lemma = token.lemma.lower()
    if lemma == "name":
        return token.dep == "ROOT" and token.tag != "VBN" and token.index > 0
    # A state, a claim or a promise is a thing; to state, to claim or to promise is speech.
    return lemma in SPEECH_WORDS and not (token.pos == "NOUN" and lemma in ("state", "claim", "promise", "answer"))


def things_in(parse: Parse, terms: tuple[Token, ...], asked: Token | None) -> tuple[str, ...]:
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


def ongoing(verb: str) -> str:
    """A picture is described as "sitting", not as "sit"."""
    stem = re.sub(r"(?<=[^aeiou])e$", "", re.sub(r"ie$", "y", verb))
    doubled = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb)
    return f"{stem}{stem[-1] if doubled else ''}ing"
