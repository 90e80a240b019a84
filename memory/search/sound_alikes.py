"""Whether words that were written down by ear may be other words: "a rackable" for "wrecking ball"."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache

from rapidfuzz import fuzz
from spellchecker import SpellChecker

from framelore.memory.types.terms import CACHED_WORDS, fold
from framelore.models.skills import Word

SURE_WORD_PROBABILITY = 0.5
"""A word that Whisper gave a lower probability is in doubt."""
FEWEST_SOUNDS = 4
"""Shorter words are too like many others to be guessed at."""
DOUBTED_SLIP, NAME_SLIP, UNKNOWN_SLIP = 0.07, 0.15, 0.2
"""By what share of its sounds a phrase may differ from words in doubt, a name from a name, and either from a word that
no dictionary has. Common words that were surely heard must sound the same. `bench.misheard` shows what more costs."""
MOST_SLIP = 1.5
"""However long the phrase."""
SPELLINGS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        (r"^[kgp]n", "n"), (r"^wr", "r"), (r"^wh", "w"), (r"^ps", "s"), (r"mb$", "m"), (r"ph", "f"), (r"t?ch", "C"),
        (r"sh|(?<=.)[ts]i(?=on)", "S"), (r"th", "T"), (r"dge?", "j"), (r"ng(?!e)", "N"), (r"c(?=[eiy])", "s"),
        (r"qu", "kw"), (r"ck|[cq]", "k"), (r"x", "ks"), (r"igh", "Y"), (r"(?<=[aeiou])gh", ""), (r"gh", "g"),
        (r"ewe?|oo|ou|u[ei]", "U"), (r"e[ea]|ie|(?<=.)e?y$", "E"), (r"[ae][iy]", "A"), (r"o[aw]", "O"),
        (r"(?<=[^aeiouAEOUY])le(?=s?$)", "@l"),
        (r"([aeiouy])([^aeiouAEOUY@])e(?=[sd]?$)", lambda long: long[1].upper().replace("I", "Y") + long[2]),
        (r"(?<=..[^sSCjz])e(?=s?$)", ""), (r"(?<=U)@", ""), (r"(?<=.)y", "i"), (r"([^\W\d])\1", r"\1"),
    )
]  # fmt: skip
"""English spelling, in order. Capitals are long vowels and the sounds that have no letter, and @ is a slurred vowel."""
VOWELS = "aeiouAEOUY@"
KIN = {sound: group[0] for group in (VOWELS, "pb", "td", "kg", "fvT", "sz", "SCj", "nmN") for sound in group}
"""Sounds that are easily taken for one another. No others are, so "evaluate" is not "evacuate"."""
FAINT = VOWELS + "nmNhw"
"""Easily lost, or heard where there are none."""


def sound_alikes(words: Sequence[Word], phrase: str, is_english: Callable[[int], bool]) -> Iterator[range]:
    """The runs of words that may be the phrase misheard, best first. They may overlap, and need not differ from it."""
    wanted, size = sounds_of(phrase), len(phrase.split())
    if len(wanted) < FEWEST_SOUNDS or any(map(str.isdigit, wanted)):
        return
    heard, found = [sounds_of(word.text) for word in words], []
    for first in (at for at, sounds in enumerate(heard) if sounds and _kin(sounds[0]) == _kin(wanted[0])):
        for last in range(first + 1, min(first + size + 2, len(words)) + 1):
            sounds = re.sub(r"(\D)\1", r"\1", "".join(heard[first:last]))
            if heard[last - 1] and fuzz.ratio(_kin(sounds), _kin(wanted), score_cutoff=70):
                run = words[first:last]
                is_unknown = is_english(first) and not all(_is_english(word.text) for word in run)
                slip = _slip(sounds, wanted, is_unknown)
                if slip <= min(_allowance(run, phrase, is_unknown) * len(wanted), MOST_SLIP):
                    found.append((slip, first, last))
    yield from (range(first, last) for _, first, last in sorted(found))


def may_be_part(term: str, phrase: str) -> bool:
    """Whether a stored term may be the greater part of the phrase, misheard."""
    part, whole = _kin(sounds_of(term)), _kin(sounds_of(phrase))
    return len(whole) >= FEWEST_SOUNDS and 2 * len(part) >= len(whole) and fuzz.partial_ratio(part, whole) >= 80


@lru_cache(maxsize=CACHED_WORDS)
def sounds_of(text: str) -> str:
    spoken = []
    for word in re.findall(r"\w+", re.sub("['’]", "", fold(text))):
        for spelling, sound in SPELLINGS:
            word = spelling.sub(sound, word)
        spoken.append(word)
    return re.sub(r"(\D)\1", r"\1", "".join(spoken))


def _allowance(run: Sequence[Word], phrase: str, is_unknown: bool) -> float:
    # A word of the phrase that was heard right says nothing for the rest.
    own = set(map(sounds_of, phrase.split()))
    others = [word for word in run if sounds_of(word.text) not in own]
    share = sum(len(sounds_of(word.text)) for word in others) / len(sounds_of(phrase))
    if is_unknown and not all(_is_english(word.text) for word in others):
        return UNKNOWN_SLIP * min(1, share)
    if phrase[:1].isupper() and run[0].text.strip()[:1].isupper():
        return NAME_SLIP * min(1, share)
    return DOUBTED_SLIP * min(1, share) * any(word.probability < SURE_WORD_PROBABILITY for word in others)


@lru_cache(maxsize=CACHED_WORDS)
def _slip(heard: str, wanted: str, open_ended: bool) -> float:
    """An edit distance. Where it is `open_ended`, a noise after the word may have been written as one more syllable."""
    costs = [0.0]
    for sound in wanted:
        costs.append(costs[-1] + _lost(sound))
    best = costs[-1]
    for left, one in zip(range(len(heard) - 1, -1, -1), heard, strict=True):
        before, costs = costs, [costs[0] + _lost(one)]
        for at, other in enumerate(wanted):
            costs.append(min(before[at] + _swapped(one, other), before[at + 1] + _lost(one), costs[at] + _lost(other)))
        if not left or (open_ended and left <= 2):
            best = min(best, costs[-1] + 0.5 * left)
    return best


def _swapped(one: str, other: str) -> float:
    if one == other or _kin(one) != _kin(other):
        return 2 * (one != other)
    return 0.2 if "@" in (one, other) else 0.4 if one in VOWELS else 0.6


def _lost(sound: str) -> float:
    return 0.4 if sound in FAINT else 2


@lru_cache(maxsize=CACHED_WORDS)
def _kin(sounds: str) -> str:
    return "".join(KIN.get(sound, sound) for sound in sounds)


def _is_english(text: str) -> bool:
    return all(word in _dictionary() for word in re.findall(r"[^\W\d_]{3,}", re.sub(r"n?['’]\w*", "", fold(text))))


@cache
def _dictionary() -> frozenset[str]:
    return frozenset(SpellChecker().word_frequency.dictionary)
