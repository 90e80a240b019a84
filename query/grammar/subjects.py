"""Whom or what a question is about, and the words that single them out."""

from framelore.query.grammar.descriptions import describe_after, describe_before, describe_loosely
from framelore.query.grammar.length import check_things
from framelore.query.grammar.lexicon import moving_labels
from framelore.query.grammar.nouns import DEFINITE, HE_OR_SHE, JOINERS, SubjectNoun, find_nouns
from framelore.query.grammar.parsed_question import NOUNS, ParsedQuestion
from framelore.query.grammar.places import locate, preposition_of
from framelore.query.types.plan import Subject


def find_subjects(reading: ParsedQuestion, clause: range, earlier: Subject | None = None) -> list[SubjectNoun]:
    """The subjects of a clause that the detector can see. `earlier` is what "the red one" is one of."""
    nouns = find_nouns(reading, clause, earlier)
    check_things(len(nouns))
    placed = [mention for mention in nouns if preposition_of(reading, mention.start, clause) is not None]
    mentions = [mention for mention in nouns if mention not in placed or (mention.moves and mention is nouns[0])][:1]
    if not mentions or not mentions[0].moves:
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
        opening = describe_before(reading, mention, clause.start)
        describe_after(reading, mention, range(mention.end, following.start if following else clause.stop))
        mention.subject.definite |= reading.word(opening - 1) in DEFINITE
    for mention in mentions:
        locate(reading, mention, clause, [noun for noun in nouns if noun not in mentions])
    if len(mentions) == 1:
        describe_loosely(reading, mentions[0], clause)
    return mentions


def unseen_subject(reading: ParsedQuestion) -> Subject | None:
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


def _implied(reading: ParsedQuestion, clause: range, earlier: Subject | None, has_thing: bool) -> list[SubjectNoun]:
    """ "Who came", "the longest visit" and "is it empty" name nobody, yet are about somebody."""
    person = Subject(phrase="person", noun="person", labels=["person"])
    if "person" not in reading.names.labels:
        return []
    for index in clause:
        word = reading.word(index)
        if reading.at(index, "negation", "empty") or reading.at(index, "occupancy"):
            reading.take_all("occupancy")
            return [SubjectNoun(anything_moving(reading), index, index)]
        is_visit = reading.tokens[index].lemma in ("visit", "stay") and reading.tokens[index].pos in NOUNS
        if is_visit and not has_thing:
            return [SubjectNoun(person.model_copy(update={"noun": "visitor"}), index, index + 1)]
        if word in ("who", "whom") and (
            not has_thing or reading.find("event", within=clause) or reading.word(index + 1) in ("had", "has")
        ):
            return [SubjectNoun(person, index, index + 1)]
        if word in HE_OR_SHE and (not has_thing or reading.tokens[index].dep == "nsubj") and not reading.find("speech"):
            subject = earlier or person.model_copy(update={"phrase": word, "definite": True})
            return [SubjectNoun(subject.model_copy(deep=True), index, index + 1)]
    return []


def anything_moving(reading: ParsedQuestion) -> Subject:
    return Subject(phrase="anything", labels=sorted(moving_labels() & reading.names.labels))


def _is_joined(reading: ParsedQuestion, left: SubjectNoun, right: SubjectNoun) -> bool:
    index = right.start - 1
    while index > left.end and reading.word(index) not in JOINERS and _is_modifier(reading, index):
        index -= 1
    return reading.word(index) in JOINERS


def _is_modifier(reading: ParsedQuestion, index: int) -> bool:
    token = reading.tokens[index]
    return token.pos in ("DET", "ADJ", "NUM") or bool(reading.at(index, "colour") or reading.ordinal(index))
