"""Finds words in speech, by their times."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import groupby

from jellyfish import metaphone
from rapidfuzz import fuzz
from snowballstemmer import stemmer

from framelore.ingest.types.observations import Utterance
from framelore.memory.types.terms import terms
from framelore.memory.views.transcript import READ_WHOLE, deduplicated, transcript
from framelore.models.skills import Word
from framelore.query.tools.passages import LONG_PAUSE_SECONDS
from framelore.query.types.context import Scope

SPELLING_SIMILARITY = 84
"""The similarity, out of 100, from which a transcribed word is taken for a name. Lower takes "Martin" for "Marvin"."""
PHONETIC_SIMILARITY = 60
"""The same, for a word that also sounds like the name."""
STEM_SIMILARITY = 75
"""The same, for a word that is stored as its stem."""
SHORTEST_NAME = 5
"""Letters. A shorter name is too like other words to be guessed at."""
QUOTED_WORDS = 7
"""How many words on either side of a mention are quoted."""
SKIPPED = frozenset(("the", "a", "an", "of", "his", "her", "its", "their", "my", "our", "this", "that", "some"))


@dataclass(frozen=True)
class SpokenMention:
    stream: str
    start: float
    end: float
    quote: str


async def spoken_mentions(scope: Scope, phrases: Sequence[str], verbatim: bool) -> list[SpokenMention]:
    store, window = scope.store, scope.window
    if len(await store.columns(Utterance, window, ["start"])) > READ_WHOLE:
        wanted = partial(_may_mention, phrases)
        utterances = deduplicated(await store.around_words(Utterance, wanted, window, LONG_PAUSE_SECONDS))
    else:
        utterances = await transcript(store, window)
    found = await asyncio.to_thread(find_mentions, utterances, phrases, verbatim)
    return [one for one in found if window.since <= one.end and one.start <= window.until]


def _may_mention(phrases: Sequence[str], term: str) -> bool:
    return any(_is_candidate_term(phrase)(term) for phrase in phrases)


@lru_cache(maxsize=16)
def _is_candidate_term(phrase: str) -> Callable[[str], bool]:
    """Whether a stored term is the phrase's longest word, or may be all or the first half of it as a misheard name."""
    longest, name = max(terms(phrase), key=len, default=""), _plain(phrase)
    if len(name) < SHORTEST_NAME:
        return longest.__eq__
    sound = metaphone(name)
    return lambda term: (
        term == longest
        or (2 * len(term) >= len(name) and name.startswith(term))
        or max(fuzz.ratio(term, longest), fuzz.ratio(term, name)) >= STEM_SIMILARITY
        or (fuzz.ratio(term, name) >= PHONETIC_SIMILARITY and metaphone(term) == sound)
    )


def find_mentions(utterances: Sequence[Utterance], phrases: Sequence[str], verbatim: bool) -> list[SpokenMention]:
    """In order of time. Words match by stem, and names fuzzily."""
    found: dict[tuple[str, float], SpokenMention] = {}
    stem, skipped = cache(stemmer("english").stemWord), {""} if verbatim else {"", *SKIPPED}
    for stream, own in groupby(sorted(utterances, key=lambda one: (one.stream, one.start)), key=lambda one: one.stream):
        words = [word for utterance in own for word in _words(utterance)]
        kept = [index for index, word in enumerate(words) if _plain(word.text) not in skipped]
        heard = [_plain(words[index].text) for index in kept]
        for phrase in phrases:
            wanted = [word for word in map(_plain, re.split(r"[\s-]+", phrase)) if word not in skipped]
            stems, size = list(map(stem, wanted)), len(wanted)
            places = [
                (at, size) for at in range(len(heard)) if size and list(map(stem, heard[at : at + size])) == stems
            ]
            is_name = phrase[:1].isupper() or not places
            if is_name and len("".join(wanted)) >= SHORTEST_NAME:
                capitals = [phrase[:1].isupper() or words[index].text.strip()[:1].isupper() for index in kept]
                places += _misheard(heard, capitals, wanted, {at + step for at, _ in places for step in range(size)})
            for at, length in places:
                first, last = kept[at], kept[at + length - 1]
                near = words[max(0, first - QUOTED_WORDS) : last + QUOTED_WORDS + 1]
                near = [word for word in near if abs(word.start - words[first].start) <= LONG_PAUSE_SECONDS]
                quote = " ".join("".join(word.text for word in near).split())
                found[stream, words[first].start] = SpokenMention(stream, words[first].start, words[last].end, quote)
    return sorted(found.values(), key=lambda mention: mention.start)


def _misheard(heard: list[str], capitals: list[bool], wanted: list[str], taken: set[int]) -> Iterator[tuple[int, int]]:
    """Whisper may spell a name by ear, and split or join its words."""
    name = "".join(wanted)
    for length in dict.fromkeys((len(wanted), len(wanted) + 1, max(1, len(wanted) - 1))):
        for at in range(len(heard) - length + 1):
            words = "".join(heard[at : at + length])
            likeness = fuzz.ratio(words, name, score_cutoff=PHONETIC_SIMILARITY)
            if not likeness or not taken.isdisjoint(range(at, at + length)):
                continue
            is_alike = likeness >= SPELLING_SIMILARITY or metaphone(words) == metaphone(name)
            if words == name or (capitals[at] and is_alike):
                taken.update(range(at, at + length))
                yield at, length


def _words(utterance: Utterance) -> list[Word]:
    words = list(utterance.words or (Word(f" {one}", utterance.start, utterance.end) for one in utterance.text.split()))
    return [replace(word, text=f" {word.text}") for word in words[:1]] + words[1:]


def _plain(word: str) -> str:
    return re.sub(r"['’]s\b|\W", "", word.casefold())
