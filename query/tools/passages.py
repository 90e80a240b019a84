"""Intervals of the verbatim transcript, with the time of every word."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise

from framelore.ingest.types.observations import Utterance
from framelore.memory.types.text import without_fillers
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Word
from framelore.query.types.context import Citation, Scope

SENTENCE_PAUSE_SECONDS = 2.0
"""A pause this long ends a sentence that has no full stop."""
LONG_PAUSE_SECONDS = 10.0
"""A quotation does not run on across a longer silence."""
LONGEST_SENTENCE_WORDS = 44
SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")
TITLES = frozenset(("mr.", "mrs.", "ms.", "dr.", "prof.", "st."))


@dataclass(frozen=True)
class Passage:
    stream: str
    words: tuple[Word, ...]
    language: str
    speakers: tuple[str, ...]
    """Of each word."""

    @cached_property
    def text(self) -> str:
        return "".join(word.text for word in self.words).lstrip()

    @cached_property
    def clean(self) -> str:
        """Without hesitations and stammers."""
        return without_fillers(self.text, self.language or "en")

    @property
    def speaker(self) -> str:
        """Empty unless one who is known said all of it."""
        return self.speakers[0] if len(set(self.speakers)) == 1 else ""

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    def part(self, indexes: range) -> "Passage":
        own = slice(max(0, indexes.start), indexes.stop)
        return replace(self, words=self.words[own], speakers=self.speakers[own])

    def locate(self, start: int, end: int) -> range:
        """The words that these characters of `text` lie in."""
        lead = len(self.words[0].text) - len(self.words[0].text.lstrip())
        ends = list(accumulate(len(word.text) for word in self.words))
        return range(bisect_right(ends, start + lead), min(bisect_right(ends, end + lead - 1) + 1, len(ends)))

    @cached_property
    def sentences(self) -> list[range]:
        cuts = [0]
        for index, (word, following) in enumerate(pairwise(self.words), 1):
            text = word.text.strip().lower()
            stop = text.rstrip("\"”'").endswith(SENTENCE_ENDS) and text not in TITLES
            turn = self.speakers[index] != self.speakers[index - 1]
            if stop or turn or following.start - word.end > SENTENCE_PAUSE_SECONDS:
                cuts.append(index)
        return [one for ends in pairwise([*cuts, len(self.words)]) for one in self._clauses(*ends)]

    def _clauses(self, first: int, last: int) -> list[range]:
        """A sentence that is too long to quote is cut at the comma nearest its middle."""
        if last - first <= LONGEST_SENTENCE_WORDS:
            return [range(first, last)]
        middle, margin = (first + last) // 2, (last - first) // 5
        commas = [n for n in range(first + margin, last - margin) if self.words[n - 1].text.endswith((",", ";", ":"))]
        cut = min(commas, key=lambda index: abs(index - middle), default=middle)
        return self._clauses(first, cut) + self._clauses(cut, last)

    def around(
        self, indexes: range, most_words: int | None = None, more: int = 0, longest_pause: float = LONG_PAUSE_SECONDS
    ) -> "Passage":
        """The whole sentences that hold these words, and of `more` on each side those that fit in `most_words`."""
        own = [n for n, s in enumerate(self.sentences) if s.start < indexes.stop and s.stop > indexes.start]
        first = self.sentences[max(0, own[0] - more)].start
        last = self.sentences[min(len(self.sentences) - 1, own[-1] + more)].stop
        breaks = [n for n in range(first + 1, last) if self.words[n].start - self.words[n - 1].end > longest_pause]
        first = max([first, *(n for n in breaks if n <= indexes.start)])
        last = min([last, *(n for n in breaks if n >= indexes.stop)])
        if most_words and last - first > most_words:
            core = range(max(first, self.sentences[own[0]].start), min(last, self.sentences[own[-1]].stop))
            middle = core if len(core) <= most_words else indexes
            first = max(first, min(middle.start - max(0, most_words - len(middle)) // 2, last - most_words))
            last = first + most_words
            if middle is core:
                whole = [one for one in self.sentences if first <= one.start and one.stop <= last]
                first, last = min(one.start for one in (core, *whole)), max(one.stop for one in (core, *whole))
        return self.part(range(first, last))

    def cite(self) -> Citation:
        return Citation(self.stream, self.start, self.end, "speech", self.text)

    def quote(self, most_words: int) -> str:
        words = self.text.split()
        is_cut = len(words) > most_words or not self.text.rstrip("\"”'").endswith(SENTENCE_ENDS)
        return f"“{' '.join(words[:most_words]).rstrip(',')}{'…' * is_cut}”"


def tell_said(scope: Scope, words: Passage) -> str:
    return f"at {scope.tell_start(words)}" + (f" by {words.speaker}" if words.speaker else "")


def join_utterances(utterances: Iterable[Utterance], since: float, until: float) -> list[Passage]:
    """One passage for each run of one stream and language, with only the words that lie in the interval."""
    passages = []
    ordered = sorted(utterances, key=lambda utterance: (utterance.stream, utterance.start))
    for (stream, language), run in groupby(ordered, lambda utterance: (utterance.stream, utterance.language)):
        spaced = (
            (replace(word, text=f" {word.text.lstrip()}") if index == 0 else word, utterance.speaker)
            for utterance in run
            for index, word in enumerate(utterance.words)
            if word.end >= since and word.start <= until
        )
        if said := list(spaced):
            passages.append(Passage(stream, tuple(word for word, _ in said), language, tuple(who for _, who in said)))
    return passages


async def read_interval(scope: Scope, stream: str, start: float, end: float) -> list[Passage]:
    window = scope.window
    start, end = max(start, window.since), min(end, window.until)
    interval = replace(window, streams=(stream,), since=start, until=end)
    # A sentence is not cut at the edge of the interval, only at the edge of the window.
    return join_utterances(await transcript(scope.store, interval), window.since, window.until)


async def last_words(scope: Scope, utterances: int) -> list[Passage]:
    window = scope.window
    latest = await scope.store.latest(Utterance, window, utterances)
    if not latest:
        return []
    tail = replace(window, since=max(window.since, latest[0].start))
    return join_utterances(await transcript(scope.store, tail), window.since, window.until)
