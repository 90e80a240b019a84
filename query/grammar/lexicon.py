"""The planner's word list, and the phrases of it that a question holds."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from framelore.models.skills import Token


class Meaning(NamedTuple):
    group: str
    value: str


@dataclass(frozen=True)
class CuePhrase:
    """A phrase of the question that has a meaning. `start` and `end` are token indexes."""

    group: str
    value: str
    start: int
    end: int

    @property
    def indexes(self) -> range:
        return range(self.start, self.end)


@cache
def word_list(name: str = "words.toml") -> dict[str, Any]:
    """One of the TOML files in rules/."""
    return tomllib.loads((files("framelore.query.grammar") / "rules" / name).read_text(encoding="utf-8"))


def split_phrases(phrases: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in phrases.split(",")]


def phrases_of(group: str, value: str) -> list[str]:
    return split_phrases(word_list()[group][value])


@cache
def moving_labels() -> frozenset[str]:
    """Labels of what comes and goes by itself."""
    return frozenset(label for labels in word_list()["moving"] for label in labels.split("+"))


def rivals_of(noun: str) -> list[str]:
    """What a narrower noun, such as van, must be told from."""
    lines = (split_phrases(line) for lines in word_list()["narrower"].values() for line in lines)
    return next((line[1:] if line[0] == noun else line[:1] for line in lines if noun in line[:2]), [])


def listed_meanings() -> Iterator[tuple[str, Meaning]]:
    for group, meanings in word_list().items():
        for value, phrases in meanings.items():
            if group == "narrower":
                nouns = (noun for line in phrases for noun in split_phrases(line)[: 2 if value == "person" else 1])
                yield from ((noun, Meaning(group, value)) for noun in nouns)
            elif group not in ("shorthand", "preamble"):
                yield from ((phrase, Meaning(group, value)) for phrase in split_phrases(phrases))


class Lexicon:
    def __init__(self, entries: Iterable[tuple[str, Meaning]]) -> None:
        self._meanings: dict[tuple[str, ...], dict[Meaning, None]] = defaultdict(dict)
        for phrase, meaning in entries:
            if words := tuple(phrase.lower().split()):
                self._meanings[words][meaning] = None
        self._by_first_word: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for words in self._meanings:
            self._by_first_word[words[0]].append(words)
        self.words = {word for phrase in self._meanings for word in phrase}

    def find(self, tokens: Sequence[Token], taken: Iterable[int] = ()) -> list[CuePhrase]:
        """The longest phrases win, then the earlier ones. None overlaps another, or a token that is taken."""
        forms = [{token.text.lower(), token.lemma.lower()} for token in tokens]
        spans: dict[tuple[int, int], dict[Meaning, None]] = defaultdict(dict)
        for start, first in enumerate(forms):
            for phrase in (phrase for form in sorted(first) for phrase in self._by_first_word.get(form, ())):
                here = forms[start : start + len(phrase)]
                if len(here) == len(phrase) and all(word in form for word, form in zip(phrase, here, strict=True)):
                    spans[start, start + len(phrase)].update(self._meanings[phrase])
        used, cues = set(taken), []
        for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
            if used.isdisjoint(range(start, end)):
                used.update(range(start, end))
                cues += [CuePhrase(group, value, start, end) for group, value in spans[start, end]]
        return sorted(cues, key=lambda cue: cue.start)
