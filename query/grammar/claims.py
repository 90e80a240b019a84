"""A question's words as something that a picture may show."""

from collections.abc import Sequence

from framelore.models.skills import Parse, Token
from framelore.query.grammar.terms import (
    FRAMING_WORDS,
    SPEAKERS,
    is_speech,
    ongoing,
    things_in,
    word_set,
)
from framelore.query.types.query import Claim

SOMEONE = word_set("he she anyone anybody someone somebody nobody") | SPEAKERS


def make_claim(parse: Parse, terms: tuple[Token, ...]) -> Claim:
    if not terms:
        return Claim("", "", ())
    first, last = terms[0].index, terms[-1].index
    # A verb's particle is part of it: "sit down".
    last += last + 1 < len(parse.tokens) and parse.tokens[last + 1].dep == "prt"
    inner = [t for t in parse.tokens[first : last + 1] if t.pos not in ("AUX", "PUNCT") and t.dep != "neg"]
    inner = [token for token in inner if token.lemma.lower() not in FRAMING_WORDS and not is_speech(token)]
    phrase = _in_words(parse, inner)
    words = tuple(term.text.lower() for term in terms)
    denied = any(token.dep == "neg" or token.text.lower() in ("no", "nobody") for token in parse.tokens[2:])
    things = things_in(parse, terms, None)
    if any(token.text.lower() in SOMEONE for token in parse.tokens[:first]):
        having = "with " if terms[0].pos in ("NOUN", "PROPN") else ""
        return Claim(f"person {having}{phrase}", "person", words, "a", denied, things[-1] if things else "")
    head = next((token for token in inner if token.pos in ("NOUN", "PROPN") and token.dep != "compound"), inner[-1])
    subject = " ".join(token.text for token in inner if token.index <= head.index) if head != inner[-1] else ""
    before = [token.text.lower() for token in parse.tokens[max(0, first - 1) : first]]
    article = next((word for word in before if word in ("a", "an", "the")), "")
    return Claim(phrase, subject, words, article, denied, things[-1] if things[1:] else "")


def _in_words(parse: Parse, tokens: Sequence[Token]) -> str:
    """The parts of a hyphenated word stay as they are, whatever the parser took them for."""
    joined = {index for token in parse.tokens if token.text == "-" for index in (token.index - 1, token.index + 1)}
    words = (token.text if token.index in joined else _ongoing(token) for token in tokens if token.text != "-")
    return " ".join(words).replace(" 's", "'s")


def _ongoing(token: Token) -> str:
    return ongoing(token.lemma) if token.pos == "VERB" and token.tag in ("VB", "VBD", "VBP", "VBZ") else token.text
