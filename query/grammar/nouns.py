"""The nouns of a question that the detector has a label for."""

from dataclasses import dataclass

from framelore.query.grammar.lexicon import CuePhrase, moving_labels
from framelore.query.grammar.parsed_question import ARTICLES, NOUNS, ParsedQuestion
from framelore.query.types.plan import Subject

HE_OR_SHE = ("he", "she", "him", "his", "her", "they", "their", "them")
DEFINITE = ("the", "that", "this", "my", "our")
JOINERS = ("or", "and", "than", ",", "vs", "versus", "nor")
PERSON_WORDS = (
    "people", "someone", "somebody", "anyone", "anybody", "everyone", "everybody", "nobody", "noone", "no one", "human",
    "human being", "individual", "folk", "folks", "soul", "guy", "figure", "staff", "headcount", "head count",
    "footfall",
)  # fmt: skip
"""They are told back as "person"."""


@dataclass
class SubjectNoun:
    """A subject, and the tokens of its noun."""

    subject: Subject
    start: int
    end: int

    @property
    def moves(self) -> bool:
        return not moving_labels().isdisjoint(self.subject.labels)


def find_nouns(reading: ParsedQuestion, clause: range, earlier: Subject | None) -> list[SubjectNoun]:
    mentions: list[SubjectNoun] = []
    for cue in reading.cues:
        if cue.start not in clause or (mentions and mentions[-1].start == cue.start):
            continue
        if cue.group == "name":
            label = reading.names.entities[cue.value]
            subject = Subject(phrase=cue.value, noun=label, labels=[label], name=cue.value, definite=True)
            mentions.append(SubjectNoun(subject, cue.start, cue.end))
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
                mentions.append(SubjectNoun(subject, cue.start, cue.end))
    for index in clause:
        described = reading.at(index - 1, "colour") or reading.ordinal(index - 1)
        kind = next((m.subject for m in reversed(mentions) if m.start < index), earlier)
        if reading.word(index) in ("one", "ones") and described and kind:
            subject = Subject(phrase=kind.noun, noun=kind.noun, labels=kind.labels, narrower=kind.narrower)
            mentions.append(SubjectNoun(subject, index, index + 1))
    # "The first or the second visitor" leaves out a noun.
    for index in clause if mentions else ():
        singles_out = reading.word(index - 1) == "the" and (reading.ordinal(index) or reading.at(index, "colour"))
        is_joined = reading.word(index + 1) in JOINERS or (
            reading.word(index + 1) in ("", "?") and reading.word(index - 2) in JOINERS
        )
        if singles_out and is_joined:
            kind = min(mentions, key=lambda mention: abs(mention.start - index)).subject
            mentions.append(SubjectNoun(kind.model_copy(deep=True), index + 1, index + 1))
    return sorted(mentions, key=lambda mention: mention.start)


def _is_noun(reading: ParsedQuestion, cue: CuePhrase) -> bool:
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
