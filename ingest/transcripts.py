"""Which of Whisper's words to believe, and how they group into utterances."""

from collections.abc import Sequence

from framelore.ingest.passages import Passage
from framelore.models.skills import SpeechSegment, Word

SENTENCE_ENDS = tuple(".?!…。？！؟।")
MIN_UTTERANCE_SECONDS = 4.0
"""A shorter sentence stays with the next, since search finds little in a few words."""
BREAK_SECONDS = 1.5
"""A silence this long between words starts a new utterance."""
EDGE_SECONDS = 1.0
"""A word that ends this close to a cut may be only part of one."""
MAX_CARRIED_SECONDS = 10.0
"""How far back from a cut to look for a sentence's end. What follows that is transcribed twice."""


def believed(segments: Sequence[SpeechSegment], passage: Passage) -> list[SpeechSegment]:
    return [s for s in segments if s.compression < 2.4 and s.log_probability > -1 and s.language_probability > 0.6]


def clean_break(words: Sequence[Word], seconds: float) -> float:
    """Where to end a passage that was cut short at `seconds`: after a sentence, else in the widest gap of its words."""
    earliest, latest = seconds - MAX_CARRIED_SECONDS, seconds - EDGE_SECONDS
    if not words or words[-1].end < earliest:
        return latest - EDGE_SECONDS
    starts = [*(word.start for word in words[1:]), seconds]
    breaks = [
        (word.text.endswith(SENTENCE_ENDS), following - word.end, (word.end + following) / 2)
        for word, following in zip(words, starts, strict=True)
        if earliest <= word.end <= latest
    ]
    return max(breaks)[2] if breaks else max(earliest, words[-1].start - EDGE_SECONDS)


def group_words(words: Sequence[Word]) -> list[list[Word]]:
    groups: list[list[Word]] = []
    for word in words:
        if not groups or _is_complete(groups[-1], word):
            groups.append([])
        groups[-1].append(word)
    return groups


def _is_complete(group: list[Word], following: Word) -> bool:
    last = group[-1]
    if following.start - last.end >= BREAK_SECONDS:
        return True
    return last.text.endswith(SENTENCE_ENDS) and last.end - group[0].start >= MIN_UTTERANCE_SECONDS
