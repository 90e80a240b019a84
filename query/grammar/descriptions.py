"""The words that single a subject out: its colours, its ordinal, its clothes and its direction."""

from framelore.query.grammar.nouns import DEFINITE, HE_OR_SHE, SubjectNoun
from framelore.query.grammar.parsed_question import ARTICLES, NOUNS, ParsedQuestion

TRAIT_WORDS = ("with", "wearing", "carrying", "holding", "pushing")


def describe_before(reading: ParsedQuestion, mention: SubjectNoun, earliest: int) -> int:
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


def describe_after(reading: ParsedQuestion, mention: SubjectNoun, after: range) -> None:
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


def _leads_to_garment(reading: ParsedQuestion, index: int) -> bool:
    return reading.word(index) in (*ARTICLES, "light", "bright") or bool(reading.at(index, "colour"))


def _after_outfit(reading: ParsedQuestion, end: int) -> int:
    """Where "a shirt and blue jeans" ends, given where its first garment does."""
    index = end + 1
    while _leads_to_garment(reading, index):
        index += 1
    garment = reading.at(index, "garment", "top", "bottom")
    return garment.end if garment and reading.word(end) == "and" else end


def describe_loosely(reading: ParsedQuestion, mention: SubjectNoun, clause: range) -> None:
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
