"""What a question about talk is about, apart from the words that only ask; and how much of an answer it wants."""

import re
from collections.abc import Iterable

from framelore.memory.types.text import word_set
from framelore.models.skills import Parse, Token
from framelore.query.grammar.open.terms import is_content
from framelore.query.types.query import Breadth, Sort, Topic

SUMMING_UP = word_set("summarise summarize summary recap overview outline sum gist")
DISCUSSING = word_set("discuss discussion talk debate conversation")
HOLDING_VIEWS = word_set(
    "think believe feel opinion view thought idea attitude suggest suggestion propose proposal recommend"
    " recommendation advise advice decide decision agree disagree agreement conclude conclusion respond response"
    " elaborate explain comment argue present presentation learn finding"
)
"""What is asked with these is told in sentences."""
EVERYONE = word_set("group team committee meeting member participant panel everyone everybody")
SETTING = re.compile(
    r",? (?:(?:when|while|as) (?:\w+ ){0,3}?(?:discuss|talk|present|speak|debat)\w*"
    r"|(?:in|during) (?:the|their|a) (?:discussion|presentation|debate|talk))(?: about| on| of)? ",
    re.IGNORECASE,
)
"""As in "what did Ann think of the price when discussing the budget"."""
TOPIC_OPENINGS = word_set("about of on regarding concerning that to for with towards")
TOLD_IN_SENTENCES: tuple[Sort, ...] = ("thing", "reason", "manner")


def find_topic(parse: Parse, sort: Sort) -> Topic:
    hinge = SETTING.search(parse.text)
    asked = [token for token in parse.tokens if not hinge or token.offset < hinge.start()]
    setting = [token for token in parse.tokens if hinge and token.offset >= hinge.end()]
    start = next((token.index for token in asked[2:] if token.text.lower() in TOPIC_OPENINGS), len(asked))
    opening = asked[:start]
    lemmas = {word.lower() for token in opening for word in (token.lemma, token.text)}
    # "What do you think he is holding" asks for nobody's view.
    asks_view = bool(lemmas & HOLDING_VIEWS) and "you" not in lemmas
    asks_view |= "say" in lemmas and "you" not in lemmas and parse.tokens[min(start, len(asked) - 1)].text == "about"
    breadth: Breadth = "fact"
    if lemmas & SUMMING_UP:
        breadth = "summary"
    elif sort in TOLD_IN_SENTENCES and (hinge or asks_view or lemmas & DISCUSSING):
        breadth = "summary" if _is_of_all(opening, lemmas, asks_view) else "passage"
    elif _asks_several(parse):
        breadth = "passage"
    asking = SUMMING_UP | DISCUSSING | HOLDING_VIEWS | EVERYONE
    cues = [token for token in opening if {token.lemma, token.text.lower()} & asking]
    # Whoever holds a view seldom says what they are, but a name may be that of someone who is spoken of.
    roles = [token for token in opening if cues and token.index < cues[0].index and token.text.islower()]
    verb = next((token.index for token in opening if token in cues or token.lemma == "say"), 0)
    before = opening[1:verb]
    is_named = all(token.pos in ("AUX", "PROPN") for token in before)
    about = [token for token in asked if token not in (*cues, *roles)]
    return Topic(
        question=parse.text[: hinge.start() if hinge else None],
        words=_content(about),
        setting=_content(setting),
        opening=" ".join(token.text for token in opening),
        breadth=breadth,
        teller=" ".join(token.text for token in before if is_named and token.pos == "PROPN"),
    )


def _asks_several(parse: Parse) -> bool:
    """As "what are the price and the cost" or "what were the two lessons". One span would give only one of them."""
    verbs = (token for token in parse.tokens if token.dep == "ROOT" and token.lemma == "be")
    things = (thing for verb in verbs for thing in parse.children(verb, "nsubj", "attr"))
    return any(list(parse.children(thing, "conj", "nummod")) for thing in things if thing.pos == "NOUN")


def _is_of_all(opening: Iterable[Token], lemmas: set[str], asks_view: bool) -> bool:
    """It asks for all that was said of the topic, and not for one speaker's part or for one outcome."""
    names = (t for t in opening if t.pos in ("NOUN", "PROPN") and t.lemma.lower() not in DISCUSSING | EVERYONE)
    is_discussed = bool(lemmas & DISCUSSING) and not asks_view and lemmas.isdisjoint(("he", "she"))
    return "what" in lemmas and not any(names) and (is_discussed or bool(lemmas & EVERYONE))


def _content(tokens: Iterable[Token]) -> str:
    """A word that frames a question elsewhere is content in a compound, such as "speech recognition"."""
    kept = (t for t in tokens if (t.dep == "compound" or is_content(t)) and t.lemma.lower() not in DISCUSSING)
    return " ".join(token.text for token in kept)
