"""A parsed question, and the account of which of its words a plan has taken in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from number_parser import parse_number, parse_ordinal

from framelore.models.skills import Parse, Token
from framelore.query.grammar.lexicon import CuePhrase, Lexicon, Meaning, phrases_of

NOUNS = ("NOUN", "PROPN")
ARTICLES = ("a", "an", "the", "any", "my", "our", "that", "this")
CAMERA_WORDS = ("camera", "cam", "stream", "channel", "feed", "zone", "area")


@dataclass(frozen=True)
class Names:
    """What the memory and the settings have names for."""

    labels: frozenset[str]
    streams: Sequence[str] = ()
    zones: Sequence[str] = ()
    entities: Mapping[str, str] = field(default_factory=dict)
    """The label of each stable and taught name."""

    def meanings(self) -> Iterable[tuple[str, Meaning]]:
        for group, names in (("stream", self.streams), ("zone", self.zones), ("name", self.entities)):
            for name in names:
                spellings = {name, name.replace("-", " - "), name.replace("_", " ").replace("-", " ")}
                yield from ((spelling, Meaning(group, name)) for spelling in spellings)

    @property
    def words(self) -> set[str]:
        return {word for phrase, _ in self.meanings() for word in phrase.lower().split()}


class ParsedQuestion:
    """A word that nothing takes stays in `unread`. A plan with such words is not one that tracks can settle."""

    def __init__(self, parse: Parse, lexicon: Lexicon, names: Names) -> None:
        self.parse = parse
        self.tokens = parse.tokens
        self.names = names
        self._phrase_at = {index: phrase for phrase in parse.noun_phrases for index in phrase}
        self.words = [token.text.lower() for token in parse.tokens]
        named = [cue for cue in Lexicon(names.meanings()).find(parse.tokens) if self._is_name(cue)]
        listed = lexicon.find(parse.tokens, (index for cue in named for index in cue.indexes))
        listed = [cue for cue in listed if not self._is_serial_number(cue)]
        self.cues = sorted(named + listed, key=lambda cue: cue.start)
        self._taken = {token.index for token in parse.tokens if not any(c.isalnum() for c in token.text)}
        for cue in self.find("plain"):
            self.take(cue)
        for token in parse.tokens:
            if token.lemma == "have" and (token.dep == "aux" or token.index == 0 or self.word(token.index - 1) == "we"):
                self.take_range([token.index])
            # The "do" of "what did the man do" is the very thing asked.
            if token.lemma == "do" and any(
                earlier.pos == "AUX" or earlier.lemma == "do" for earlier in parse.tokens[: token.index]
            ):
                self.release([token.index])

    @property
    def cues(self) -> list[CuePhrase]:
        return self._cues

    @cues.setter
    def cues(self, cues: list[CuePhrase]) -> None:
        self._cues = cues
        self._cues_at: dict[int, list[CuePhrase]] = {}
        for cue in cues:
            for index in cue.indexes:
                self._cues_at.setdefault(index, []).append(cue)

    def _is_name(self, cue: CuePhrase) -> bool:
        if cue.group == "name":
            # In "did the person a dog followed leave", person_a is not meant.
            spaced = "_" in cue.value and cue.end - cue.start > 1
            return not spaced or cue.end == len(self.tokens) or self.tokens[cue.end].pos not in (*NOUNS, "ADJ")
        before = self.word(self.before_article(cue.start))
        leads = (*phrases_of("place", "preposition"), "of", "or", "than", "and", ",", ":", "", "vs")
        is_object = (
            self.tokens[cue.end - 1].dep in ("dobj", "nsubj", "nsubjpass") and cue.value not in self.names.labels
        )
        return before in leads or self.word(cue.end) in CAMERA_WORDS or is_object

    def _is_serial_number(self, cue: CuePhrase) -> bool:
        """A phone number or a flight number counts nothing."""
        before = self.tokens[cue.start - 1] if cue.start else None
        return self.word(cue.start) == "number" and bool(before and before.pos in NOUNS and before.lemma != "total")

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def before_article(self, index: int) -> int:
        return index - 2 if self.word(index - 1) in ARTICLES else index - 1

    def text(self, indexes: Iterable[int]) -> str:
        tokens = [self.tokens[index] for index in indexes]
        return self.parse.text[tokens[0].offset : tokens[-1].offset + len(tokens[-1].text)] if tokens else ""

    def find(self, group: str, *values: str, within: range | None = None) -> list[CuePhrase]:
        found = (cue for cue in self.cues if cue.group == group and (not values or cue.value in values))
        return [cue for cue in found if within is None or cue.start in within]

    def at(self, index: int, group: str, *values: str) -> CuePhrase | None:
        here = self._cues_at.get(index, ())
        return next((cue for cue in here if cue.group == group and (not values or cue.value in values)), None)

    def take(self, cue: CuePhrase) -> str:
        self.take_range(cue.indexes)
        return cue.value

    def take_all(self, group: str, *values: str, within: range | None = None) -> list[str]:
        return [self.take(cue) for cue in self.find(group, *values, within=within)]

    def take_range(self, indexes: Iterable[int]) -> None:
        self._taken.update(indexes)

    def release(self, indexes: Iterable[int]) -> None:
        self._taken.difference_update(indexes)

    def is_taken(self, index: int) -> bool:
        return index in self._taken

    @property
    def unread(self) -> list[Token]:
        return [token for token in self.tokens if token.index not in self._taken]

    def ordinal(self, index: int) -> int | None:
        if cue := self.at(index, "ordinal"):
            return int(cue.value)
        word = self.word(index)
        if not word.endswith(("st", "nd", "rd", "th")) or index in self._cues_at:
            return None
        return (int(word[:-2]) if word[:-2].isdecimal() else parse_ordinal(word, "en")) or None

    def number(self, index: int) -> int | None:
        word = self.word(index)
        # "²" is a digit that int() refuses.
        is_number = self.tokens[index].pos == "NUM" and (word.isdecimal() or not word.isnumeric())
        return parse_number(word, "en") if is_number else None

    def noun_phrase(self, index: int) -> range:
        """The noun phrase that holds this word, without the words that open it."""
        phrase = self._phrase_at.get(index, range(index, index + 1))
        start = phrase.start
        while start < index and (
            self.tokens[start].pos in ("DET", "PRON") or self.at(start, "want") or self.at(start, "attribute")
        ):
            start += 1
        return range(start, phrase.stop)
