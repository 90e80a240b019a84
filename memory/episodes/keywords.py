"""A title that needs no model: the words and pairs of words that carry an episode."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from framelore.memory.episodes.salience import EMPTY_TERMS
from framelore.memory.types.text import spellings, stem, themes, words_of
from framelore.memory.views.excerpt import TranscriptLine

KEYWORDS = 3
PAIR_SHARE = 0.4
"""Of the sentences with a word, those that must have the same neighbour for the two to be one term."""
MIN_PAIRS = 2


def keywords(lines: Sequence[TranscriptLine], beside: str = "", count: int = KEYWORDS) -> str:
    """Such as "kinetic energy, swing, height". It names no speaker, and no word of `beside`."""
    scores = themes(line.topic for line in lines)
    spelt = spellings(" ".join(line.clean for line in lines))
    # A speaker may go by a role, such as "Designer", whose word is also used for the subject.
    common = {stem(word) for line in lines for word in words_of(line.clean) if word.islower()}
    names = spellings(" ".join({line.speaker for line in lines})).keys() - common
    told = {*EMPTY_TERMS, *names, *spellings(beside)}
    pairs = Counter(pair for line in lines if line.kind == "speech" for pair in _pairs(line))
    found: list[str] = []
    for term in sorted(scores, key=lambda term: -scores[term]):
        if len(found) < count and term not in told and not term.isdigit():
            least = max(MIN_PAIRS, PAIR_SHARE * sum(term in line.topic for line in lines))
            usual = (pair for pair, times in pairs.most_common() if times >= least)
            fitting = (pair for pair in usual if term in (own := spellings(pair).keys()) and not own & told)
            found.append(next(fitting, spelt[term]))
            told |= spellings(found[-1]).keys()
    return ", ".join(found)


def _pairs(line: TranscriptLine) -> list[str]:
    pairs = (pair for pair in pairwise(words_of(line.clean)) if all(stem(word) in line.topic for word in pair))
    return [text for text in dict.fromkeys(map(" ".join, pairs)) if text in line.clean]
