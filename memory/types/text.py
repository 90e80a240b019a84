"""Keywords, filler removal and language detection, from word frequencies alone."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from math import log10

from wordfreq import available_languages, get_frequency_dict

from framelore.models.chat import count_tokens

COMMON_ZIPF = 5.7
"""Words this frequent (log10 per billion) say nothing of a topic. Lower loses nouns such as "water"."""
RARE_ZIPF = 3.0
"""The frequency given to a word that no list holds."""
GUESSED_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru", "ja", "zh")
"""The first wins a tie. Each holds a few megabytes."""
RECENT_SENTENCES = 4096
"""An open episode is read again every few seconds, so what was worked out of its sentences is kept."""
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese, where a pair of characters stands for a word."""
WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|((?:(?![{UNSPACED}])[\w\u0300-\u036f\u0900-\u0dff])+(?:['’]\w+)?)")

HESITATIONS = {
    "en": r"u+[hm]+|erm?|ah+|hm+|mm+-?h*m*",
    "de": r"äh+m?|öh+m?|hm+",
    "es": r"e+h+m?|em+|mm+",
    "fr": r"euh+|hum+",
}
ASIDES = {
    "en": r"you know|i mean|you see|like|well|okay|ok|all right|alright|yeah|basically|actually|anyway|now",
    "de": r"also|na ja|naja|halt|sozusagen|okay",
    "es": r"bueno|pues|o sea|vale|mira",
    "fr": r"bon|ben|tu vois|en fait|voilà",
}
"""Fillers only at a sentence's start or between commas: elsewhere they mean something."""
STAMMER = re.compile(
    r"\b([^\W\d]+(?: [^\W\d]+){0,2})(?:(?:,|-+|…|\.\.\.) \1\b)+|\b(the|an?|i|we|and|to)(?: \2\b)+", re.I
)


@lru_cache(RECENT_SENTENCES)
def without_fillers(sentence: str, language: str) -> str:
    """Drops hesitations, asides and stammers. No other word changes, so "not A but B" survives."""
    text = sentence
    if language in HESITATIONS:
        # An abbreviation in capitals, such as ER, is no hesitation.
        text = re.sub(rf"(?:, )?(?<![\w-])(?![A-Z]{{2}})(?<!\d )(?i:{HESITATIONS[language]})(?![\w-]),?", "", text)
        aside = ASIDES[language]
        text = re.sub(rf"^\s*(?:(?:{aside})[,.] ?)+|, (?:{aside}),", "", text, flags=re.I)
    text = " ".join(STAMMER.sub(lambda match: match[1] or match[2], text).split()).lstrip(",.… ")
    return text[:1].upper() + text[1:]


def words_of(text: str) -> list[str]:
    return [pair or word for pair, word in WORD.findall(text)]


def stem(word: str) -> str:
    """Crude, but it needs no language: it joins "engine" with "engines", and "dog" with "dogs"."""
    word = re.sub(r"['’]s$", "", word.casefold())
    return word if "_" in word or word.isdigit() else word.removesuffix("s")[:6]


@lru_cache(RECENT_SENTENCES)
def topic_words(text: str, language: str = "en") -> Mapping[str, float]:
    """The stems of the words that carry meaning, each weighed by how rare the word is in its language."""
    frequencies = _frequencies(language)
    weights: dict[str, float] = {}
    for word in words_of(text):
        frequency = frequencies.get(word.casefold().replace("’", "'"))
        zipf = log10(frequency) + 9 if frequency else RARE_ZIPF
        if zipf < COMMON_ZIPF and (len(word) > 1 or word.isdigit()) and not re.search(r"['’][^s]", word):
            weights[stem(word)] = COMMON_ZIPF - zipf
    return weights


@lru_cache(RECENT_SENTENCES)
def guess_language(text: str) -> str:
    """For subtitles and screen text, which seldom state theirs: the language in which its words are commonest."""
    words = [word.casefold() for word in words_of(text)]
    rarest = 10 ** (RARE_ZIPF - 9)
    return max(GUESSED_LANGUAGES, key=lambda code: sum(log10(_frequencies(code).get(word, rarest)) for word in words))


def themes(weighed: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """How much each stem matters to several sentences: a rare word that keeps returning matters most."""
    counts: Counter[str] = Counter()
    rarity: dict[str, float] = {}
    for weights in weighed:
        counts.update(weights.keys())
        rarity.update(weights)
    return {term: rarity[term] ** 0.5 * count for term, count in counts.items()}


def spellings(text: str) -> dict[str, str]:
    """Each stem's first spelling in a text."""
    return {stem(word): word for word in reversed(words_of(text))}


def shorten(text: str, max_tokens: int) -> str:
    """Cuts at a word's end, and shows that it did."""
    if count_tokens(text) <= max_tokens:
        return text
    kept = text.encode()[: max(0, 4 * max_tokens - 4)].decode(errors="ignore")
    return kept and (kept.rpartition(" ")[0] or kept) + "…"


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@cache
def _frequencies(language: str) -> Mapping[str, float]:
    return get_frequency_dict(language, "small") if language in available_languages("small") else {}
