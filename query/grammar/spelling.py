"""Spelling correction, and language identification: English or not."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from framelore.query.grammar.templates import templates

WORD = re.compile(r"\"[^\"]*\"|“[^”]*”|[\w']+")
"""A quotation is one word, so that it is left as it was typed."""
COMMON_WORDS = 6000
"""A slip is mended only to one of the commonest words. With more, names turn into rare words."""
SHORTEST_MENDED = 5
"""Letters. A shorter word is one slip away from too many, so it is mended only to a word that the grammar knows."""
RARITY = 2000
"""A real word this many times rarer than one of the grammar's words beside it ("whet", "when") is taken for a slip."""
GRAMMAR_WORDS = frozenset(
    "the what which who when where why how did does is are were any anyone there this that of it you".split()  # noqa: SIM905
)
"""English has these and its neighbours don't, unlike "was", "in" or "a"."""
SHORTHAND = {
    **{word.replace("'", ""): word for word in ("what's", "where's", "who's", "when's", "there's")},
    **{f"{word}nt": f"{word}n't" for word in ("did", "does", "was", "is", "were", "has", "are")},
    "ppl": "people", "u": "you", "r": "are", "wat": "what", "wen": "when", "pls": "please", "plz": "please",
    "thru": "through", "any1": "anyone", "some1": "someone", "b4": "before", "yday": "yesterday", "vid": "video",
    "secs": "seconds", "mins": "minutes", "hrs": "hours", "nite": "night",
    "hw": "how", "com": "come", "abt": "about", "sum1": "someone", "2day": "today", "tonite": "tonight",
}  # fmt: skip


class Speller:
    """Reads its dictionary when made, which takes a moment."""

    def __init__(self, own_words: Collection[str]) -> None:
        self._frequency = Counter(SpellChecker().word_frequency.dictionary)
        known = (word for word in own_words if word in self._frequency)
        self._own = sorted(known, key=lambda word: (-self._frequency[word], word))
        self._common = [word for word, _ in self._frequency.most_common(COMMON_WORDS)]
        self._usual = {*self._own, *self._common}

    def knows(self, word: str) -> bool:
        return word.lower() in self._frequency

    def language(self, text: str) -> str:
        words = [word for word in WORD.findall(text.lower()) if word.isalpha()]
        unusual = [word for word in words if word not in self._usual]
        if GRAMMAR_WORDS.intersection(words) - {"is", "of"} or len(unusual) * 3 <= len(words):
            return "en"
        if all(self._mend_word(word, ()) in self._usual or word in self._frequency for word in unusual):
            return "en"
        if len(words) < 3 and text.isascii():
            return "en"
        import py3langid  # Its model is read on import, and most questions never need it.

        return str(py3langid.classify(text)[0])

    def mend(self, text: str, names: Collection[str]) -> str:
        """`names` are the words of streams, zones and entities, in lower case."""

        def mend_match(match: re.Match[str]) -> str:
            word = match[0]
            is_name = match.start() > 0 and word[0].isupper()
            is_part = "-" in (match.string[match.start() - 1], match.string[match.end() : match.end() + 1])
            mended = word if is_name or is_part else self._mend_word(word.lower(), names)
            return word if mended.lower() == word.lower() else mended

        return WORD.sub(mend_match, " ".join(text.replace("’", "'").split()))

    def _mend_word(self, word: str, names: Collection[str]) -> str:
        if word in names:
            return word
        if word in SHORTHAND:
            return SHORTHAND[word]
        if len(word) < 3 or not word.isalpha() or word in self._usual or word.removesuffix("s") in self._own:
            return word
        if word in self._frequency:
            near = self._nearest(word, sorted(GRAMMAR_WORDS), 1)
            return near if near and self._frequency[near] > RARITY * self._frequency[word] else word
        near = self._nearest(word, [*sorted(names), *self._own], 1)
        if not near and len(word) >= SHORTEST_MENDED:
            near = self._nearest(word, self._common, 1)
        return near or word

    @staticmethod
    def _nearest(word: str, words: list[str], slips: int) -> str | None:
        near = [found for found, _, _ in process.extract(word, words, scorer=OSA.distance, score_cutoff=slips)]
        # Swapped and dropped letters are the commonest slips, and the first letter is seldom the wrong one.
        return min(
            near, key=lambda to: (sorted(to) != sorted(word), to[0] != word[0], len(to) <= len(word)), default=None
        )


@cache
def speller() -> Speller:
    """It takes a moment, so call it in a thread."""
    return Speller(templates().words)
