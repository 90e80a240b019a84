"""Whom or what a question is about, and the words that single them out."""

from dataclasses import dataclass

from framelore.query.lexicon import Cue, moving_labels
from framelore.query.plan import Subject
from framelore.query.reading import ARTICLES, NOUNS, Reading

HE_OR_SHE = ("he", "she", "him", "his", "her", "they", "their", "them")
DEFINITE = ("the", "that", "this", "my", "our")
JOINERS = ("or", "and", "than", ",", "vs", "versus", "nor")
PERSON_WORDS = (
    "people", "someone", "somebody", "anyone", "anybody", "everyone", "everybody", "nobody", "noone", "no one", "human",
    "human being", "individual", "folk", "folks", "soul", "guy", "figure", "staff", "headcount", "head count",
    "footfall",
)  # fmt: skip
"""They are told back as "person"."""
TRAIT_WORDS = ("with", "wearing", "carrying", "holding", "pushing")


@dataclass
class Mention:
    """A subject, and the tokens of its noun."""

    subject: Subject
    start: int
    end: int


def find_subjects(reading: Reading, clause: range, earlier: Subject | None = None) -> list[Mention]:
    """The subjects of a clause that the detector can see. `earlier` is what "the red one" is one of."""
    nouns = _nouns(reading, clause, earlier)
    placed = [mention for mention in nouns if _preposition(reading, mention.start, clause) is not None]
    mentions = [mention for mention in nouns if mention not in placed or (_moves(mention) and mention is nouns[0])][:1]
    if not mentions or not _moves(mentions[0]):
        mentions = _implied(reading, clause, earlier, bool(mentions)) or mentions
    for mention in nouns:
        if (
            mentions
            and mention.start > mentions[-1].end
            and mention not in mentions
            and _is_joined(reading, mentions[-1], mention)
        ):
            mentions.append(mention)
    for mention, following in zip(mentions, [*mentions[1:], None], strict=False):
        reading.take_range(range(mention.start, mention.end))
        opening = _describe(reading, mention, clause.start)
        _describe_after(reading, mention, range(mention.end, following.start if following else clause.stop))
        mention.subject.definite |= reading.word(opening - 1) in DEFINITE
    for mention in mentions:
        _locate(reading, mention, clause, [noun for noun in nouns if noun not in mentions])
    if len(mentions) == 1:
        _describe_loosely(reading, mentions[0], clause)
    return mentions


def unseen_subject(reading: Reading) -> Subject | None:
    """The first noun that no plan field took: a subject outside the detector's classes."""
    noun = next((token for token in reading.unread if token.pos in NOUNS), None)
    if noun is None:
        return None
    phrase = reading.noun_phrase(noun.index)
    colours = [cue.value for cue in reading.find("colour", within=phrase)]
    is_capital = noun.pos == "PROPN" and noun.index > 0 and noun.text.istitle()
    return Subject(
        phrase=reading.text(phrase),
        noun=reading.tokens[phrase[-1]].lemma,
        attributes=colours,
        name=reading.text(phrase) if noun.entity == "PERSON" or is_capital else None,
        definite=reading.word(phrase.start - 1) in DEFINITE,
    )


def _moves(mention: Mention) -> bool:
    return not moving_labels().isdisjoint(mention.subject.labels)


def _nouns(reading: Reading, clause: range, earlier: Subject | None) -> list[Mention]:
    mentions: list[Mention] = []
    for cue in reading.cues:
        if cue.start not in clause or (mentions and mentions[-1].start == cue.start):
            continue
        if cue.group == "name":
            label = reading.names.entities[cue.value]
            subject = Subject(phrase=cue.value, noun=label, labels=[label], name=cue.value, definite=True)
            mentions.append(Mention(subject, cue.start, cue.end))
        elif cue.group in ("kind", "narrower", "moving") and _is_noun(reading, cue):
            labels = [label for label in cue.value.split("+") if label in reading.names.labels]
            words = [*reading.words[cue.start : cue.end - 1], reading.tokens[cue.end - 1].lemma.lower()]
            noun = "person" if " ".join(words) in PERSON_WORDS else " ".join(words).replace(" - ", "")
            subject = Subject(
                phrase=reading.text(cue.indexes), noun=noun, labels=labels, narrower=cue.group == "narrower"
            )
            if cue.group == "moving":
                subject.noun = ""
            if labels:
                mentions.append(Mention(subject, cue.start, cue.end))
    for index in clause:
        described = reading.at(index - 1, "colour") or reading.ordinal(index - 1)
        kind = next((m.subject for m in reversed(mentions) if m.start < index), earlier)
        if reading.word(index) in ("one", "ones") and described and kind:
            subject = Subject(phrase=kind.noun, noun=kind.noun, labels=kind.labels, narrower=kind.narrower)
            mentions.append(Mention(subject, index, index + 1))
    # "The first or the second visitor" leaves out a noun.
    for index in clause if mentions else ():
        singles_out = reading.word(index - 1) == "the" and (reading.ordinal(index) or reading.at(index, "colour"))
        is_joined = reading.word(index + 1) in JOINERS or (
            reading.word(index + 1) in ("", "?") and reading.word(index - 2) in JOINERS
        )
        if singles_out and is_joined:
            kind = min(mentions, key=lambda mention: abs(mention.start - index)).subject
            mentions.append(Mention(kind.model_copy(deep=True), index + 1, index + 1))
    return sorted(mentions, key=lambda mention: mention.start)


def _is_noun(reading: Reading, cue: Cue) -> bool:
    """Not "train" the verb, "orange" the colour, or the "dog" of "dog bowl"."""
    last = reading.tokens[cue.end - 1]
    after_article = reading.word(cue.start - 1) in ARTICLES
    if (
        last.pos == "VERB"
        and not after_article
        and cue.group != "moving"
        and cue.value not in ("person", "car", "cat", "dog")
    ):
        return False
    following = reading.tokens[cue.end] if cue.end < len(reading.tokens) else None
    if reading.at(cue.start, "colour") and last.text.lower() == last.lemma.lower():
        return after_article and not (following and following.pos in (*NOUNS, "NUM"))
    if following is None or following.pos not in NOUNS or last.dep not in ("compound", "amod", "nmod"):
        return True
    meanings = {other.group for other in reading.cues if other.start == cue.end}
    return not meanings.isdisjoint(("event", "want", "unit", "tense", "attribute", "extreme", "garment", "moving"))


def _implied(reading: Reading, clause: range, earlier: Subject | None, has_thing: bool) -> list[Mention]:
    """ "Who came", "the longest visit" and "is it empty" name nobody, yet are about somebody."""
    person = Subject(phrase="person", noun="person", labels=["person"])
    if "person" not in reading.names.labels:
        return []
    for index in clause:
        word = reading.word(index)
        if reading.at(index, "negation", "empty") or reading.at(index, "occupancy"):
            reading.take_all("occupancy")
            return [Mention(anything_moving(reading), index, index)]
        is_visit = reading.tokens[index].lemma in ("visit", "stay") and reading.tokens[index].pos in NOUNS
        if is_visit and not has_thing:
            return [Mention(person.model_copy(update={"noun": "visitor"}), index, index + 1)]
        if word in ("who", "whom") and (
            not has_thing or reading.find("event", within=clause) or reading.word(index + 1) in ("had", "has")
        ):
            return [Mention(person, index, index + 1)]
        if word in HE_OR_SHE and (not has_thing or reading.tokens[index].dep == "nsubj") and not reading.find("speech"):
            subject = earlier or person.model_copy(update={"phrase": word, "definite": True})
            return [Mention(subject.model_copy(deep=True), index, index + 1)]
    return []


def anything_moving(reading: Reading) -> Subject:
    return Subject(phrase="anything", labels=sorted(moving_labels() & reading.names.labels))


def _is_joined(reading: Reading, left: Mention, right: Mention) -> bool:
    index = right.start - 1
    while index > left.end and reading.word(index) not in JOINERS and _is_modifier(reading, index):
        index -= 1
    return reading.word(index) in JOINERS


def _is_modifier(reading: Reading, index: int) -> bool:
    token = reading.tokens[index]
    return token.pos in ("DET", "ADJ", "NUM") or bool(reading.at(index, "colour") or reading.ordinal(index))


def _preposition(reading: Reading, noun: int, clause: range) -> int | None:
    """The index of the word that makes this noun a place: "at the table", "entered the kitchen"."""
    index = reading.noun_phrase(noun).start - 1
    while index >= clause.start and (reading.word(index) in ARTICLES or reading.at(index, "colour")):
        index -= 1
    if index < clause.start:
        return None
    if reading.at(index, "place", "preposition"):
        return index
    if reading.word(0) == "who" and reading.tokens[index].lemma == "have":
        # Who had a thing is told by who was beside it.
        return index
    event = reading.at(index, "event")
    if not event or reading.word(index + 1) not in DEFINITE:
        return None
    verb = reading.tokens[event.start].lemma
    takes_place = event.end - event.start > 1 or verb in (
        "visit",
        "enter",
        "cross",
        "approach",
        "leave",
        "exit",
        "pass",
        "reach",
    )
    return index if takes_place and event.start > clause.start else None


def _describe(reading: Reading, mention: Mention, earliest: int) -> int:
    """Take the colours and the ordinal before the noun. Returns where they begin."""
    subject, index = mention.subject, mention.start - 1
    while index >= earliest:
        if colour := reading.at(index, "colour"):
            subject.attributes.insert(0, reading.take(colour))
        elif ordinal := reading.ordinal(index):
            subject.ordinal, subject.definite = ordinal, True
            reading.take_range([index])
        elif reading.word(index) in ("light", "bright") and subject.attributes:
            reading.take_range([index])
        elif not (reading.word(index) in ("or", "-") and subject.attributes and reading.at(index - 1, "colour")):
            break
        index -= 1
    if mention.start < mention.end and reading.word(mention.start) not in ("one", "ones", "who", *HE_OR_SHE):
        subject.phrase = reading.text(range(index + 1, mention.end))
    else:
        subject.phrase = " ".join([*reading.words[index + 1 : mention.start], subject.phrase])
    return index + 1


def _describe_after(reading: Reading, mention: Mention, after: range) -> None:
    """Take "in the red jacket" and "with a beard"."""
    subject, index = mention.subject, after.start
    while index in after and reading.word(index) in ("who", "that", "was", "is", "dressed") and subject.definite:
        index += 1
    if index not in after or reading.word(index) not in ("in", *TRAIT_WORDS):
        return
    end = index + 1
    while end in after and _leads_to_garment(reading, end):
        end += 1
    colours = [cue.value for cue in reading.find("colour", within=range(index, end))]
    # "A red checked shirt": a word or two may come before the garment.
    cut = next((at for at in range(end, min(end + 3, after.stop)) if reading.at(at, "garment", "top", "bottom")), end)
    has_meaning = any(end <= cue.start < cut for cue in reading.cues)
    if not has_meaning and all(reading.tokens[at].pos in ("ADJ", "VERB", *NOUNS) for at in range(end, cut)):
        end = cut
    garment = reading.at(end, "garment", "top", "bottom")
    if garment and reading.word(end - 1) == "light":
        colours.append("light")
    is_thing = end in after and reading.tokens[end].pos in NOUNS and not garment and not reading.at(end, "event")
    if colours and not is_thing:
        subject.attributes += colours
        subject.part = "bottom" if garment and garment.value == "bottom" else "top" if garment else None
        end = _after_outfit(reading, garment.end) if garment else end
    elif (
        reading.word(mention.start - 1) in DEFINITE
        and reading.word(end).isalpha()
        and end in after
        and (reading.word(index) != "in" or garment)
    ):
        end = min(reading.noun_phrase(end).stop, after.stop)
        while end - 1 > index + 1 and reading.at(end - 1, "event"):
            end -= 1
        end = _after_outfit(reading, end) if garment else end
        subject.traits.append(reading.text(range(index, end)))
    else:
        return
    reading.take_range(range(after.start, end))
    subject.phrase += f" {reading.text(range(index, end))}"


def _leads_to_garment(reading: Reading, index: int) -> bool:
    return reading.word(index) in (*ARTICLES, "light", "bright") or bool(reading.at(index, "colour"))


def _after_outfit(reading: Reading, end: int) -> int:
    """Where "a shirt and blue jeans" ends, given where its first garment does."""
    index = end + 1
    while _leads_to_garment(reading, index):
        index += 1
    garment = reading.at(index, "garment", "top", "bottom")
    return garment.end if garment and reading.word(end) == "and" else end


def _describe_loosely(reading: Reading, mention: Mention, clause: range) -> None:
    """With one subject, an ordinal, a garment or a direction anywhere in the clause is about it."""
    subject = mention.subject
    for index in clause:
        if not reading.is_taken(index) and subject.ordinal is None and (ordinal := reading.ordinal(index)):
            subject.ordinal = ordinal
            cue = reading.at(index, "ordinal")
            reading.take_range(cue.indexes if cue else [index])
    for side in ("came_from", "went_to"):
        for value in reading.take_all(side, within=clause):
            setattr(subject, side, value)
    if subject.labels != ["person"]:
        return
    for index in clause:
        token = reading.tokens[index]
        if token.tag == "PRP$" or token.lemma == "who":
            reading.take_range([index])
    if reading.find("colour", within=clause) or reading.find("attribute", "colour"):
        for part in reading.take_all("garment", within=clause):
            if part != "worn":
                subject.part = "bottom" if part == "bottom" else "top"


def _locate(reading: Reading, mention: Mention, clause: range, other_nouns: list[Mention]) -> None:
    subject = mention.subject
    for zone in reading.find("zone", within=clause)[:1]:
        subject.zone = reading.take(zone)
        reading.take_range(index for index in (_preposition(reading, zone.start, clause),) if index is not None)
    for token in reading.tokens[clause.start : clause.stop]:
        phrase = reading.noun_phrase(token.index)
        is_head = token.pos == "NOUN" and (token.index == phrase[-1] or reading.at(token.index + 1, "event"))
        if not (is_head or reading.at(token.index, "stream") or reading.at(token.index, "place", "known")):
            continue
        has_state = reading.at(token.index + 1, "negation", "empty") or reading.at(token.index + 1, "occupancy")
        if has_state and (known := reading.at(token.index, "place", "known")):
            subject.place = reading.text(known.indexes)
            reading.take(known)
        preposition = _preposition(reading, token.index, clause)
        if preposition is None or mention.start in phrase or reading.at(token.index, "place", "preposition"):
            continue
        if known := reading.at(token.index, "place", "known"):
            # "The warehouse floor" is two places in one name.
            known = reading.at(known.end, "place", "known") or known
            phrase = range(min(phrase.start, token.index, known.start), known.end)
        else:
            phrase = range(phrase.start, token.index + 1)
        lead = reading.at(preposition, "place", "preposition")
        if all(reading.is_taken(index) or reading.at(index, "stream") for index in phrase):
            reading.take_range(lead.indexes if lead else ())
        elif subject.place is None and not any(reading.at(token.index, group) for group in ("garment", "opaque")):
            thing = next((noun.subject for noun in other_nouns if noun.end == phrase.stop), None)
            if thing and (reading.find("colour", within=phrase) or _is_touching(reading, mention, preposition)):
                continue
            subject.place, subject.place_labels = reading.text(phrase), thing.labels if thing else []
            reading.take_range([*phrase, *(lead.indexes if lead else [preposition])])


def _is_touching(reading: Reading, mention: Mention, preposition: int) -> bool:
    """Boxes show that a cat is near a couch, not that it is on it."""
    return _moves(mention) and reading.word(preposition) in ("on", "onto", "in", "into", "inside")
