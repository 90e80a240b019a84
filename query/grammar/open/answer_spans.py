"""Answer-type checks: whether the reader's span is of the sort asked for, and was said of the right subject."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz

from framelore.memory.scenes.monochrome import COLOUR_WORDS
from framelore.memory.types.text import word_set
from framelore.models.skills import Parse, Token
from framelore.query.grammar.open.focus import NEGATIONS
from framelore.query.types.query import Focus

SAME_WORD = 82
"""Percent alike in spelling. Lower forgives more of Whisper's slips, and confuses more words."""
SHORTEST_FUZZY = 5
"""Letters. Shorter words differ in meaning by one letter."""
TIME_UNITS = r"seconds?|minutes?|hours?|days?|weeks?|months?|years?|decades?|centur(y|ies)"
UNITS = {
    "mass": r"(kilo|milli)?gram(me)?s?|kilos?|k?g|pounds?|lbs?|ton(ne)?s?|ounces?|stone",
    "length": r"(kilo|centi|milli)?met(er|re)s?|[kcm]?m|f(ee|oo)t|inch(es)?|miles?|yards?|stor(ie|ey)s|light.years?"
    rf"|acres?|hectares?|{TIME_UNITS}",
    "speed": r"per (hour|second)|an hour|a second|mph|kph|km/h|m/s|knots?|mach|speed",
    "money": r"[$€£¥]\S*|dollars?|euros?|pounds?|cents?|pence|yen|bucks|francs?|rupees?|free",
    "age": rf"{TIME_UNITS}|old|aged?",
    "temperature": r"degrees?|°\S*|kelvin|celsius|fahrenheit",
    "share": r"\S*%|per ?cent|half|thirds?|quarters?|fifths?|tenths?|out of",
}
NAMED = frozenset(("PERSON", "ORG", "GPE", "LOC", "FAC", "NORP", "PRODUCT", "EVENT", "WORK_OF_ART", "LANGUAGE"))
DATES = word_set(
    "january february march april may june july august september october november december monday tuesday wednesday"
    " thursday friday saturday sunday today tomorrow yesterday tonight morning afternoon evening night noon midnight"
    " week weekend month year century spring summer autumn winter ago"
)
TELLING_ENDS = ("one", "body", "thing", "self")
"""Pronouns that end so can be an answer, unlike "it" or "they"."""
EFFECTS = word_set("so therefore thus hence")
QUANTITIES = frozenset(("dozen", "hundred", "thousand", "million", "billion", "half", "couple", "twice", "once"))


def same_word(asked: Token, said: Token) -> bool:
    one, other = asked.lemma.lower(), said.lemma.lower()
    if one == other or asked.text.lower() == said.text.lower():
        return True
    if min(len(one), len(other)) < SHORTEST_FUZZY:
        return False
    return one.startswith(other) or other.startswith(one) or fuzz.ratio(one, other) >= SAME_WORD


def share_said(terms: Sequence[Token], said: Sequence[Token]) -> float:
    """How many of the question's terms are among these words, from 0 to 1."""
    found = sum(any(same_word(term, token) for token in said) for term in terms)
    return found / len(terms) if terms else 1.0


def is_number(token: Token) -> bool:
    return token.pos == "NUM" or token.lemma.lower() in QUANTITIES or any(c.isdigit() for c in token.text)


def fits(focus: Focus, context: Parse, start: int, end: int) -> bool:
    """The span lies between these characters of the context."""
    span = [token for token in context.tokens if start <= token.offset < end and token.pos != "PUNCT"]
    new = [t for t in span if not any(same_word(term, t) for term in focus.terms) and (not t.stop or is_number(t))]
    if not new:
        pronouns = (token.text.lower() for token in span if token.pos == "PRON")
        return focus.sort in ("thing", "person") and any(word.endswith(TELLING_ENDS) for word in pronouns)
    if focus.sort in ("count", "measure", "colour") and _of_something_else(focus, context):
        return False
    match focus.sort:
        case "count":
            counted = [term for term in focus.terms if term.lemma.lower() == focus.noun]
            return any(map(is_number, new)) and share_said(counted, context.tokens) == 1
        case "measure":
            with_unit = " ".join(token.text for token in context.tokens[span[0].index : span[-1].index + 3])
            unit = re.search(rf"(?<![a-z])({UNITS.get(focus.dimension, '')})(?![a-z])", with_unit.lower())
            return any(map(is_number, new)) and (bool(unit) or not focus.dimension)
        case "date":
            dated = any(token.entity in ("DATE", "TIME", "EVENT") or token.lemma.lower() in DATES for token in span)
            return dated or any(map(is_number, new)) or _opens_clause(span)
        case "reason":
            # What follows "so" is the effect.
            before = context.tokens[max(0, span[0].index - 1)]
            return before.lemma.lower() not in EFFECTS or share_said(focus.terms, context.tokens[: before.index]) < 1
        case "colour":
            return any(token.lemma.lower() in COLOUR_WORDS for token in new)
        case "name":
            return any(token.pos == "PROPN" or token.entity in NAMED for token in new) or _is_naming(context)
        case "thing" if any(map(is_number, focus.terms)):
            # Asked for "the three reasons", a reader gladly gives a count.
            return not all(map(is_number, span))
        case "manner":
            return not all(map(is_number, new))
        case "place":
            return any(token.pos in ("NOUN", "PROPN", "ADJ", "ADV") for token in span) and not all(map(is_number, new))
        case "person":
            return any(token.pos in ("NOUN", "PROPN", "ADJ") for token in new) and not all(map(is_number, new))
    return True


def _of_something_else(focus: Focus, sentence: Parse) -> bool:
    """Asked what the oven weighs, a reader gladly gives the weight of a sack: the sentence names only the sack."""
    asked = [term for term in focus.terms if term.pos != "VERB"]
    subjects = [token for token in sentence.tokens if token.dep in ("nsubj", "nsubjpass")]
    named = bool(subjects) and all(token.pos in ("NOUN", "PROPN") for token in subjects)
    return named and bool(asked) and share_said(asked, sentence.tokens) == 0


def _opens_clause(span: Sequence[Token]) -> bool:
    return span[0].lemma.lower() in ("when", "after", "before", "during", "once", "while", "until")


def _is_naming(context: Parse) -> bool:
    return any(token.lemma.lower() in ("call", "name", "know") for token in context.tokens)


def denies(sentence: Parse, terms: Sequence[Token]) -> bool:
    """Whether a negation hangs on one of the question's words."""
    meant = [token for token in sentence.tokens if any(same_word(term, token) for term in terms)]
    near = [t for one in meant for t in (*sentence.children(one), *sentence.children(sentence.tokens[one.head], "neg"))]
    return any(token.text.lower() in NEGATIONS for token in near)
