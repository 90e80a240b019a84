"""Tokenises, folds and stems text into the terms that search compares."""

import unicodedata
from functools import lru_cache

import regex
from snowballstemmer import stemmer

CACHED_WORDS = 50_000

# Scripts that are written without spaces. Each of their characters is a word here.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]"
WORD = regex.compile(rf"[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*|{_LETTER}+", regex.VERSION1)
# Marks that writers leave out at will. In other scripts a mark makes another letter.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+")
# Letters whose stroke Unicode does not count as an accent.
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


@lru_cache(maxsize=CACHED_WORDS)
def fold(text: str) -> str:
    """Without case or accents."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def words(text: str) -> list[str]:
    # Unless told otherwise, the library gives up the interpreter's lock at every match, which is slow among threads.
    return [fold(word) for word in WORD.findall(text, concurrent=False)]


def terms(text: str) -> list[str]:
    """Folded words without their English endings, so that "dogs" finds "dog"."""
    return [stem(word) for word in words(text)]


@lru_cache(maxsize=CACHED_WORDS)
def stem(word: str) -> str:
    # A stemmer holds state, so threads can't share one.
    return stemmer("english").stemWord(word)
