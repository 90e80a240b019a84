"""What can be told of an open question: the sort of its answer, and what to look or listen for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from framelore.models.skills import Parse, Token
from framelore.query.grammar.length import off_loop
from framelore.query.grammar.open.terms import (
    FRAMING_WORDS,
    NEGATIONS,
    QUOTED,
    SPEAKERS,
    SPEAKING_ROLES,
    WRITING_WORDS,
    is_content,
    is_speech,
    things_in,
    word_set,
)
from framelore.query.grammar.open.topics import find_topic
from framelore.query.grammar.open.visibility import abstract_among
from framelore.query.types.context import Resources
from framelore.query.types.query import Focus, Query, Sort

YES_NO_OPENINGS = word_set("be do have can could will would should any anyone anybody anything")
SEQUENCE = word_set("after before next then while until again once initially finally still already yet always")
"""A question with one of these is about more than one picture shows."""
EARLIER, LATER = (
    word_set("first earlier earliest before begin start open opening"),
    word_set("last later latest after end final close closing"),
)
SEEING = word_set("see show appear visible screen")
SHOWING = FRAMING_WORDS | word_set("be do have make")
"""Verbs that tell of no action."""
FIRST_PERSON = {"does": "do", "is": "am", "'s": "am", "has": "have"}
MADE_OF = re.compile(r"\b(made|built) (out )?(of|from)\W*$")
MOMENT = re.compile(
    r"(?:when|(?:at )?wh(?:at|ich) (?:point|time|moment)|where in (?:the|this) (?:lecture|talk|meeting|video))"
    r" (?P<verb>do|does|did|is|was|are|were) |(?:find|show me) the (?:part|bit|moment|point) (?:where|when) ",
    re.IGNORECASE,
)
OF_IT = re.compile(
    r"is it so that (it|this|that|they)( is| was| are| were|'s|'re)\b"
    r"|(is|was|are|were) (it|this|that|they)\b(?! so that)",
    re.IGNORECASE,
)
"""What comes before a choice. "Is it so that" is our own wording of "whether"."""
REQUEST = re.compile(r"^(can|could|would|will) you (?!.*\b(see|hear|spot|notice|if|whether|any\w*)\b)", re.IGNORECASE)
"""It has the form of a yes-or-no question, and asks for something."""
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
INSTANTS = word_set("time point moment")
NOUN_SORTS: dict[Sort, frozenset[str]] = {
    "colour": word_set("colour color shade hue"),
    "name": word_set("name brand surname nickname model make company"),
    "date": word_set("year date day month century decade") | INSTANTS,
    "count": word_set("number"),
    "reason": word_set("reason purpose motive cause"),
}
WH_SORTS: dict[str, Sort] = {
    "who": "person", "whom": "person", "whose": "person", "where": "place", "when": "date", "why": "reason",
    "how": "manner",
}  # fmt: skip


async def with_focus(query: Query, options: Sequence[str], resources: Resources) -> Query:
    """The same query, open: for one that the templates did not read, or whose records did not settle it."""
    models = resources.models
    (parse,) = await models.parse([query.text])
    alternatives = [] if options else _alternatives(parse)
    side, landmark = _beside(parse) or (None, "")
    phrases = [*(options or alternatives), *_sides(parse), *filter(None, [landmark])]
    parses = await models.parse(phrases) if phrases else []
    others = await off_loop(lambda: [find_focus(one) for one in parses])
    focus, offered = await off_loop(find_focus, parse), others[: len(options or alternatives)]
    lemmas = {token.lemma.lower() for token in parse.tokens if token.dep != "amod"}
    if sides := others[len(offered) : len(offered) + 2 * bool(_sides(parse))]:
        focus = replace(focus, rivals=tuple(sides), end="last" if side == "after" else "first")
    elif side:
        focus = replace(focus, beside=(side, others[-1]))
    elif lemmas & word_set("first earlier earliest last later latest") and focus.sort in ("thing", "person"):
        focus = replace(focus, rivals=tuple(offered), sequential=True)
    if alternatives and focus.sort == "truth":
        focus = replace(focus, sort="thing")
    if query.about == "words":
        focus = replace(focus, spoken=True, seeable=False)
    asked = [term.lemma for term in focus.terms if term.pos in ("NOUN", "ADJ")]
    if focus.seeable and (query.timed or query.language != "en" or await abstract_among(asked, resources)):
        focus = replace(focus, seeable=False)
    own = query.model_dump(include={"text", "language", "unread", "hint", "streams", "since", "until", "moment", "now"})
    yes_no = focus.sort == "truth" and not alternatives
    return Query(**own, subjects=query.subjects, focus=focus, alternatives=alternatives, options=offered, yes_no=yes_no)


def find_focus(parse: Parse) -> Focus:
    parse = _with_its_verb(parse)
    tokens = parse.tokens
    lemmas = {token.lemma.lower() for token in tokens}
    opening = next((token for token in tokens if token.text.lower() not in ("and", "so", "please")), None)
    yes_no = bool(opening and opening.lemma.lower() in YES_NO_OPENINGS and not REQUEST.search(parse.text))
    asking = None if yes_no else next((token for token in tokens if token.tag.startswith("W")), None)
    noun = _asked_noun(parse, asking) if asking else None
    sort, dimension, shaping = _sort(parse, asking, noun) if asking else ("truth" if yes_no else "thing", "", set())
    if not (asking or yes_no) and (noun := _known_head(tokens)):
        # "The colour of his vest" leaves out its "what is".
        sort, dimension, shaping = _sort_of_noun(noun) or (sort, dimension, shaping)
    whether = ""
    if moment := MOMENT.match(parse.text):
        rest = re.sub(r"\b(first|last) (?=\w)", "", parse.text[moment.end() :]).rstrip(" .?")
        sort, whether = "date", f"{(moment['verb'] or 'is it so that').capitalize()} {rest}?"
        shaping |= {token.index for token in tokens if token.offset < moment.end()}
    told = {token.index for token, after in pairwise(tokens) if token.lemma in PASSAGES and after.text == "about"}
    # Whoever speaks seldom says what they are.
    shaping |= told | {
        t.index for t in tokens if (t.dep, t.pos) == ("nsubj", "NOUN") and t is not noun and is_speech(tokens[t.head])
    }
    noun = None if noun and noun.lemma in INSTANTS else noun
    # "His closing words" says which, and nothing of what they are about.
    edge = {
        t
        for one in tokens
        if one.lemma in ("word", "sentence", "line")
        for t in parse.children(one, "amod", "poss", "compound")
    }
    edge = edge if any(t.lemma in EARLIER | LATER for t in edge) else set()
    shaping |= {index for t in edge for index in (t.index, t.head)}
    terms = tuple(token for token in tokens if is_content(token) and token.index not in shaping)
    # To name the speaker is not to ask what was said: "does the lecturer wear glasses".
    may_be_seen = sort in ("truth", "colour") or "wear" in lemmas
    speech = bool(told or edge) or any(
        is_speech(t) for t in tokens if not (may_be_seen and t.lemma.lower() in SPEAKERS)
    )
    written = bool(lemmas & WRITING_WORDS) or (not speech and bool(QUOTED.search(parse.text)))
    spoken, future = speech and not _writing_speaks(parse), bool(lemmas & {"will", "shall", "'ll"})
    quoted, ends = (
        QUOTED.search(parse.text),
        {token.lemma.lower() for token in tokens if token.dep != "amod" or token in edge},
    )
    sequential = bool(lemmas & SEQUENCE) or any(
        token.text.lower() in ("when", "as") for token in tokens[1:] if token is not asking
    )
    is_seen_sort = sort in ("truth", "colour", "thing") or (sort == "date" and not noun)
    return Focus(
        text=parse.text,
        sort=sort,
        noun=noun.lemma.lower() if noun else "material" if MADE_OF.search(parse.text) else "",
        dimension=dimension,
        terms=terms,
        things=things_in(parse, terms, noun),
        phrase=_phrase(parse, terms),
        sought=find_topic(parse, sort),
        spoken=spoken,
        written=written,
        quoted=tuple(t for t in tokens if quoted and quoted.start() < t.offset < quoted.end() and t.text.isalnum()),
        seeable=is_seen_sort and bool(terms) and not (spoken or future or sequential),
        sequential=sequential,
        has_action=any(t.pos == "VERB" and t.lemma not in SHOWING for t in tokens),
        future=future,
        negative=any(token.text.lower() in NEGATIONS for token in tokens[2:]),
        reports=any(token.dep in ("ccomp", "xcomp") and token.pos in ("VERB", "AUX") for token in tokens),
        topical=bool(lemmas & {"about", "topic"}),
        end="last" if ends & LATER else "first" if ends & EARLIER else None,
        as_speaker=_as_speaker(parse),
        whether="" if lemmas & SEEING and not speech else whether,
    )


def _phrase(parse: Parse, terms: Sequence[Token]) -> str:
    inner = parse.tokens[terms[0].index : terms[-1].index + 1] if terms else ()
    words = (t.text for t in inner if t.pos not in ("AUX", "PUNCT") and t.dep != "neg" and t.lemma not in FRAMING_WORDS)
    return " ".join(words).replace(" 's", "'s")


def _alternatives(parse: Parse) -> list[str]:
    """Of "is it indoors or outdoors" and "which came first, the snow or the desert"."""
    tokens = [token for token in parse.tokens if token.text not in "?."]
    joints = [index for index, token in enumerate(tokens) if token.text.lower() == "or"]
    if len(joints) != 1 or any(map(is_speech, tokens)) or tokens[-1].text == "not":
        return []
    after, comma = tokens[joints[0] + 1 :], max((n for n in range(joints[0]) if tokens[n].text in ",:"), default=None)
    if comma is not None:
        before = tokens[comma + 1 : joints[0]]
    elif of_it := OF_IT.match(parse.text):
        before = [token for token in tokens[: joints[0]] if token.offset >= of_it.end()]
    else:
        return []
    return [" ".join(token.text for token in side) for side in (before, after)] if before and after else []


def _sides(parse: Parse) -> list[str]:
    """Of "does the snow come before the desert"."""
    tokens = parse.tokens
    hinge = next((token for token in tokens[2:-1] if token.text.lower() in ("before", "after")), None)
    if not hinge or tokens[0].lemma.lower() not in YES_NO_OPENINGS or any(token.text == "or" for token in tokens):
        return []
    sides = parse.text[tokens[1].offset : hinge.offset], parse.text[hinge.offset + len(hinge.text) :]
    return [side.strip(" ?.,") for side in sides]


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
    pos = "NOUN" if subject.text.islower() and subject.pos == "PROPN" else subject.pos
    tokens[last.index - 1] = replace(subject, pos=pos, dep="nsubj", head=last.index)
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
        if side in ("after", "following", "before") or (
            side == "once" and parse.tokens[token.index - 1].lemma == "say"
        ):
            landmark = parse.text[parse.tokens[token.index + 1].offset :].strip(" ?.")
            if landmark:
                return "before" if side == "before" else "after", landmark
    return None


def _as_speaker(parse: Parse) -> str:
    """A speaker says "my hand" where the question has "his hand", and the reader does not join the two."""
    words = [token.text for token in parse.tokens]
    speakers = SPEAKING_ROLES | {"man", "woman"}
    for token in parse.tokens:
        word, before = token.text.lower(), words[token.index - 1].lower() if token.index else ""
        if word in ("he", "she") or (word in speakers and before == "the" and token.dep == "nsubj"):
            place = token.index - (word in speakers)
            words[token.index], words[place] = "", "I"
            if place:
                words[place - 1] = FIRST_PERSON.get(words[place - 1].lower(), words[place - 1])
            if token.index + 1 < len(words) and parse.tokens[token.index + 1].tag == "VBZ":
                following = parse.tokens[token.index + 1]
                words[following.index] = FIRST_PERSON.get(following.text, following.lemma)
        elif word in ("his", "her", "him"):
            words[token.index] = "my" if token.tag == "PRP$" else "me"
    if words == [token.text for token in parse.tokens]:
        return parse.text
    return re.sub(r" (?=['’?,.]|n't)", "", " ".join(filter(None, words)))
