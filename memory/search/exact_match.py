"""Every place where an expression's words were said or shown."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from framelore.ingest.types.observations import Record, Utterance
from framelore.memory.search.boolean_query import AnyOf, Expression, Phrase
from framelore.memory.search.quotes import PAUSE_SECONDS, quote, words_of
from framelore.memory.types.hits import Hit
from framelore.memory.types.terms import WORD, fold
from framelore.models.skills import Word

# Seconds within which AND wants, and NOT forbids, the other words. It is about a sentence to either side.
NEAR_SECONDS = 10.0


class _Token(NamedTuple):
    folded: str
    record: Record
    start: float
    end: float
    first: int
    last: int
    """The words, as written, that it lies in."""
    run: int
    """A phrase stays within one run of words."""


_Span = tuple[int, int]
"""The first and the last token of a mention."""


class TokenSequence:
    """The words of one stream's records, in order."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._tokens: list[_Token] = []
        self._words: list[Word] = []
        self._runs = [0]
        """The word at which each run begins, and the end of the last."""
        previous: Record | None = None
        for record in records:
            spoken = isinstance(record, Utterance) and isinstance(previous, Utterance)
            if not (previous and spoken and record.start - previous.end <= PAUSE_SECONDS):
                self._runs.append(len(self._words))
            self._add(record)
            previous = record
        self._runs.append(len(self._words))

    def find(self, expression: Expression) -> list[Hit]:
        hits, reached = [], -1
        # Of mentions that overlap, the first and longest stands for all.
        for first, last in sorted(self._spans(expression), key=lambda span: (span[0], -span[1])):
            if first > reached:
                hits.append(self._hit(first, last))
                reached = last
        return hits

    def _add(self, record: Record) -> None:
        words, offset, run = words_of(record), len(self._words), len(self._runs) - 1
        ends = list(accumulate(len(word.text) for word in words))
        for match in WORD.finditer("".join(word.text for word in words), concurrent=False):
            first, last = bisect_right(ends, match.start()), bisect_left(ends, match.end())
            times = words[first].start, words[last].end
            self._tokens.append(_Token(fold(match[0]), record, *times, offset + first, offset + last, run))
        self._words += words

    def _spans(self, expression: Expression) -> set[_Span]:
        if isinstance(expression, Phrase):
            starts = (index for index, token in enumerate(self._tokens) if token.folded.startswith(expression.words[0]))
            return {(index, index + len(expression.words) - 1) for index in starts if self._begins(expression, index)}
        if isinstance(expression, AnyOf):
            return set().union(*map(self._spans, expression.choices))
        wanted = [self._spans(part) for part in expression.wanted]
        spans = set().union(*wanted)
        for others in wanted:
            spans = self._near(spans, others)
        for part in expression.unwanted:
            spans -= self._near(spans, self._spans(part))
        return spans

    def _begins(self, phrase: Phrase, index: int) -> bool:
        tokens = self._tokens[index : index + len(phrase.words)]
        found = [token.folded for token in tokens]
        if phrase.prefix:
            found[-1] = found[-1][: len(phrase.words[-1])]
        return tuple(found) == phrase.words and tokens[0].run == tokens[-1].run

    def _near(self, spans: set[_Span], others: set[_Span]) -> set[_Span]:
        times = sorted((self._tokens[first].start, self._tokens[last].end) for first, last in others)
        starts, reach = [start for start, _ in times], list(accumulate((end for _, end in times), max))
        return {
            (first, last)
            for first, last in spans
            if (begun := bisect_right(starts, self._tokens[last].end + NEAR_SECONDS))
            and reach[begun - 1] >= self._tokens[first].start - NEAR_SECONDS
        }

    def _hit(self, first: int, last: int) -> Hit:
        opening, closing = self._tokens[first], self._tokens[last]
        run = range(self._runs[opening.run], self._runs[opening.run + 1])
        text, start, end = quote(self._words, opening.first, closing.last, run)
        sentences = (start, end) if isinstance(opening.record, Utterance) else None
        return Hit(opening.record, 1.0, opening.start, closing.end, text, sentences)
