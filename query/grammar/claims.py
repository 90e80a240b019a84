"""A question's words as something that a picture may show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from framelore.models.skills import Parse, Token
from framelore.query.grammar.terms import (
    FRAMING_WORDS,
    SPEAKERS,
    is_content,
    is_speech,
    things_in,
    word_set,
)

SOMEONE = word_set("he she anyone anybody someone somebody nobody") | SPEAKERS
HAVING = word_set("with without have wear in on at near under behind no carry hold")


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


def claim_of(parse: Parse) -> Claim:
    """For a phrase or a statement, such as an option."""
    return make_claim(parse, tuple(token for token in parse.tokens if is_content(token)))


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
    has_it_on = any(token.text == "on" for token in after)
    if before not in HAVING and not has_it_on:
        # A noun that nothing ties to the subject is not something that it has.
        return "", denied
    lead = "wearing" if before in ("wear", "in") or has_it_on else "with"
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
