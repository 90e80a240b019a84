"""Finds words in speech, by their times, and what sounds like them."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import dropwhile, groupby

from framelore.ingest.types.observations import Utterance
from framelore.memory.search.quotes import PAUSE_SECONDS, quote, words_of
from framelore.memory.search.sound_alikes import may_be_part, sound_alikes
from framelore.memory.types.hits import Hit
from framelore.memory.types.terms import CACHED_WORDS, fold, stem, terms
from framelore.memory.views.speakers import with_shown_names
from framelore.memory.views.transcript import READ_WHOLE, deduplicated, transcript
from framelore.models.skills import Word
from framelore.query.tools.passages import LONG_PAUSE_SECONDS
from framelore.query.types.context import Citation, Scope

SHORTEST_COMPOUND = 5
"""Letters from which words are the same however they are split: "walk out" and "walkout", but not "a go" and "ago"."""
SKIPPED = frozenset(("the", "a", "an", "of", "his", "her", "its", "their", "my", "our", "this", "that", "some"))
LEAD_IN_SECONDS = 3.0
"""A mention's clip starts this long before its sentence."""


def cite(hit: Hit, kind: str = "speech", picture: str | None = None) -> Citation:
    """A sound-alike says so in its text, which is all that some readers get."""
    note = f" [“{hit.heard}” sounds like “{hit.sounds_like}”]" if hit.sounds_like else ""
    clip = hit.sentences and (hit.sentences[0] - LEAD_IN_SECONDS, hit.sentences[1])
    return Citation(hit.record.stream, hit.start, hit.end, kind, hit.text + note, picture, clip=clip)


async def spoken_mentions(scope: Scope, phrases: Sequence[str], verbatim: bool) -> list[Hit]:
    store, window = scope.store, scope.window
    if len(await store.columns(Utterance, window, ["start"])) > READ_WHOLE:
        wanted = partial(_may_mention, {phrase: max(terms(phrase), key=len, default="") for phrase in phrases})
        near = await store.around_words(Utterance, wanted, window, LONG_PAUSE_SECONDS)
        utterances = await with_shown_names(store, deduplicated(near))
    else:
        utterances = await transcript(store, window)
    found = await asyncio.to_thread(find_mentions, utterances, phrases, verbatim)
    return [one for one in found if window.since <= one.end and one.start <= window.until]


def _may_mention(longest_terms: dict[str, str], term: str) -> bool:
    return any(term == longest or may_be_part(term, phrase) for phrase, longest in longest_terms.items())


def find_mentions(utterances: Sequence[Utterance], phrases: Sequence[str], verbatim: bool) -> list[Hit]:
    """In order of time. Words match by stem. What only sounds like them has `sounds_like`."""
    found: list[Hit] = []
    for _, own in groupby(sorted(utterances, key=lambda one: (one.stream, one.start)), key=lambda one: one.stream):
        found += _of_stream([(word, one) for one in own for word in words_of(one)], phrases, verbatim)
    return sorted(found, key=lambda hit: hit.start)


def _of_stream(said: list[tuple[Word, Utterance]], phrases: Sequence[str], verbatim: bool) -> Iterator[Hit]:
    words, taken = [word for word, _ in said], set[int]()
    places = [(place, "") for phrase in phrases for place in _spelt(words, phrase, verbatim)]
    for phrase in phrases:
        # An article is heard as such, or lost.
        core = " ".join(dropwhile(lambda word: not verbatim and fold(word) in SKIPPED, phrase.split()))
        for place in sound_alikes(words, core, lambda at: said[at][1].language[:2] in ("en", "")):
            if all(words[at].start - words[at - 1].end <= PAUSE_SECONDS for at in place[1:]):
                places.append((place, phrase))
    for place, sounds_like in places:
        if taken.isdisjoint(place):
            taken.update(place)
            first, last = place[0], place[-1]
            text, *sentences = quote(words, first, last)
            heard = re.sub(r"^\W+|\W+$", "", "".join(word.text for word in words[first : last + 1]))
            times = words[first].start, words[last].end
            yield Hit(said[first][1], 1.0, *times, text, (sentences[0], sentences[1]), heard, sounds_like)


def _spelt(words: list[Word], phrase: str, verbatim: bool) -> Iterator[range]:
    skipped = {""} if verbatim else {"", *SKIPPED}
    kept = [(at, plain) for at, word in enumerate(words) if (plain := _plain(word.text)) not in skipped]
    heard = [plain for _, plain in kept]
    wanted = [word for word in map(_plain, re.split(r"[\s-]+", phrase)) if word not in skipped]
    stems, size, whole = list(map(stem, wanted)), len(wanted), "".join(wanted)
    for at in range(len(heard) if size else 0):
        if stem(heard[at]) == stems[0] and list(map(stem, heard[at : at + size])) == stems:
            yield range(kept[at][0], kept[at + size - 1][0] + 1)
        elif len(whole) >= SHORTEST_COMPOUND and whole.startswith(heard[at]):
            for end in range(at + 1, min(at + size + 1, len(heard)) + 1):
                if "".join(heard[at:end]) == whole:
                    yield range(kept[at][0], kept[end - 1][0] + 1)


@lru_cache(maxsize=CACHED_WORDS)
def _plain(word: str) -> str:
    return re.sub(r"['’]s\b|\W", "", fold(word))
