"""Where a question puts its subject: a zone, a known place, or another thing."""

from framelore.query.grammar.nouns import DEFINITE, SubjectNoun
from framelore.query.grammar.parsed_question import ARTICLES, ParsedQuestion

VERBS_OF_PLACE = ("visit", "enter", "cross", "approach", "leave", "exit", "pass", "reach")
"""Their object is a place, with no preposition."""
MAX_LEADING_WORDS = 8
"""Articles and colours between a preposition and its noun."""


def preposition_of(reading: ParsedQuestion, noun: int, clause: range) -> int | None:
    """The index of the word that makes this noun a place: "at the table", "entered the kitchen"."""
    index = reading.noun_phrase(noun).start - 1
    earliest = max(clause.start, index - MAX_LEADING_WORDS)
    while index >= earliest and (reading.word(index) in ARTICLES or reading.at(index, "colour")):
        index -= 1
    if index < earliest:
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
    takes_place = event.end - event.start > 1 or verb in VERBS_OF_PLACE
    return index if takes_place and event.start > clause.start else None


def locate(reading: ParsedQuestion, mention: SubjectNoun, clause: range, other_nouns: list[SubjectNoun]) -> None:
    subject = mention.subject
    for zone in reading.find("zone", within=clause)[:1]:
        subject.zone = reading.take(zone)
        reading.take_range(index for index in (preposition_of(reading, zone.start, clause),) if index is not None)
    for token in reading.tokens[clause.start : clause.stop]:
        phrase = reading.noun_phrase(token.index)
        is_head = token.pos == "NOUN" and (token.index == phrase[-1] or reading.at(token.index + 1, "event"))
        if not (is_head or reading.at(token.index, "stream") or reading.at(token.index, "place", "known")):
            continue
        has_state = reading.at(token.index + 1, "negation", "empty") or reading.at(token.index + 1, "occupancy")
        if has_state and (known := reading.at(token.index, "place", "known")):
            subject.place = reading.text(known.indexes)
            reading.take(known)
        preposition = preposition_of(reading, token.index, clause)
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


def _is_touching(reading: ParsedQuestion, mention: SubjectNoun, preposition: int) -> bool:
    """Boxes show that a cat is near a couch, not that it is on it."""
    return mention.moves and reading.word(preposition) in ("on", "onto", "in", "into", "inside")
