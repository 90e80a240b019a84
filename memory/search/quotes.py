"""The whole sentences around a mention."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from framelore.ingest.types.observations import Record, Utterance
from framelore.models.skills import Word

MOST_WORDS = 40
"""On each side of a mention, where nothing ends the sentence sooner."""
PAUSE_SECONDS = 3.0
"""A silence that ends a sentence, and that a phrase does not span."""
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\b[MD][sr])(?<!\bProf)(?<!\bSt)[.?!。？！][\"”’')]*\s*$")


class Quote(NamedTuple):
    text: str
    start: float
    end: float


def words_of(record: Record) -> list[Word]:
    """Joined, they are its text with a space before it. Those with no time of their own have the record's."""
    timed = record.words if isinstance(record, Utterance) else ()
    words = timed or [Word(f" {one}", record.start, record.end) for one in record.text.split()]
    return [*(replace(word, text=f" {word.text.lstrip()}") for word in words[:1]), *words[1:]]


def quote(words: Sequence[Word], first: int, last: int, within: range | None = None) -> Quote:
    """Of the words from `first` to `last`, both included."""
    within = within or range(len(words))

    def goes_on(at: int) -> bool:
        is_inside = at in within and at + 1 in within
        return (
            is_inside
            and words[at + 1].start - words[at].end <= PAUSE_SECONDS
            and not SENTENCE_END.search(words[at].text)
        )

    start, end = first, last
    while goes_on(start - 1) and first - start < MOST_WORDS:
        start -= 1
    while goes_on(end) and end - last < MOST_WORDS:
        end += 1
    text = " ".join("".join(word.text for word in words[start : end + 1]).split())
    return Quote("…" * goes_on(start - 1) + text + "…" * goes_on(end), words[start].start, words[end].end)
