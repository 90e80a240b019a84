"""Filters Whisper's hallucinations, aligns its words with the voice, and groups them into utterances."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median

from rapidfuzz.fuzz import partial_ratio
from rapidfuzz.utils import default_process

from framelore.ingest.speech.segmenter import MIN_VOICE_SECONDS, PADDING_SECONDS, VOICE_CHANCE, SoundSegment
from framelore.ingest.speech.vad import STEP_SECONDS
from framelore.models.adapters.whisper import SENTENCE_ENDS
from framelore.models.skills import SpeechSegment, Word

MIN_UTTERANCE_SECONDS = 4.0
"""A shorter sentence stays with the next, since search finds little in a few words."""
BREAK_SECONDS = 2.0
"""A silence this long between words starts a new utterance."""
EDGE_SECONDS = 1.0
"""A word that ends this close to a cut may be only part of one."""
MAX_CARRIED_SECONDS = 10.0
"""How far back from a cut to look for a sentence's end. What follows that is transcribed twice."""

MAX_NO_SPEECH = 0.5
MIN_LOG_PROBABILITY = -1.0
MIN_WORD_PROBABILITY = 0.5
MIN_LANGUAGE_PROBABILITY = 0.6
"""Whisper's four signs of real speech. Each one alone fails: on an accent, a lone word, or a loop over music."""
SURROUNDING_SECONDS = 2.0
"""A fifth sign is that this far around the words there is more voice than other sound."""
SIGNS_BY_VOICE = ((0.9, 2), (VOICE_CHANCE, 3))
"""How many signs must agree where Silero is that sure of a voice under the words."""
SIGNS_WITHOUT_VOICE = 4
VOICED_SHARE = 0.25
"""Of the words' time."""
STRAY_PROBABILITY = 0.05
"""Words that are on average less likely than this were only the least bad way to end the decoding."""
LOOP_COMPRESSION = 2.4
"""Text that compresses better than this repeats itself. It is OpenAI's own limit."""
WORD_SECONDS = (0.03, 1.5)
"""The range of a real sentence's median word. Hallucinated words pile up on one instant, or drag over a whole noise."""
MISSED_VOICE_SECONDS = 0.4
"""This much voice under no word gets a second pass."""
WORD_MARGIN_SECONDS = 0.3
"""How far off a word's times may be."""
MIN_SAVED_SECONDS = 1.0
"""An interval that is nearly the whole passage would only be misheard again, so it is heard in two halves."""
MIN_HALVED_VOICE_SECONDS = 3.0
SAME_WORDS = 80
"""Percent alike."""


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


def words_of(segments: Iterable[SpeechSegment]) -> list[Word]:
    return [word for segment in segments for word in segment.words]


def without_hallucinations(segments: Sequence[SpeechSegment], passage: SoundSegment) -> list[SpeechSegment]:
    return [segment for segment in segments if _is_real_speech(segment, passage)]


def _is_real_speech(segment: SpeechSegment, passage: SoundSegment) -> bool:
    words = segment.words
    if not any(character.isalnum() for character in text_of(words)) or segment.compression > LOOP_COMPRESSION:
        return False
    if not WORD_SECONDS[0] <= median(word.end - word.start for word in words) <= WORD_SECONDS[1]:
        return False
    probability = fmean(word.probability for word in words)
    around = (words[0].start - SURROUNDING_SECONDS, words[-1].end + SURROUNDING_SECONDS)
    likely = segment.log_probability >= MIN_LOG_PROBABILITY
    voiced = passage.voiced_seconds(*around) > passage.other_sound_seconds(*around)
    # The other signs can't carry words alone: two judge the whole sound, and a phrase said twice lifts the third.
    if not (likely or voiced):
        return False
    signs = [
        likely,
        voiced,
        segment.no_speech <= MAX_NO_SPEECH,
        probability >= MIN_WORD_PROBABILITY,
        segment.language_probability >= MIN_LANGUAGE_PROBABILITY,
    ]
    enough = max(MIN_VOICE_SECONDS, VOICED_SHARE * sum(word.end - word.start for word in words))
    for chance, needed in SIGNS_BY_VOICE:
        if passage.voiced_seconds(words[0].start, words[-1].end, chance) >= enough:
            return probability >= STRAY_PROBABILITY and sum(signs) >= needed
    return sum(signs) >= SIGNS_WITHOUT_VOICE


def missed_intervals(words: Sequence[Word], passage: SoundSegment, until: float) -> list[tuple[float, float]]:
    """Voice before `until` that lies under no word, most first. Whisper skips a second language or a line in music."""
    ends = [0.0, *(word.end + WORD_MARGIN_SECONDS for word in words)]
    starts = [*(word.start - WORD_MARGIN_SECONDS for word in words), passage.seconds]
    found = []
    for since, to in zip(ends, starts, strict=True):
        times = passage.voiced_times(since, min(to, until))
        if len(times) * STEP_SECONDS >= MISSED_VOICE_SECONDS:
            start = max(times[0] - PADDING_SECONDS, since - WORD_MARGIN_SECONDS, 0)
            end = min(times[-1] + PADDING_SECONDS, to + WORD_MARGIN_SECONDS, until)
            if end - start < passage.seconds - MIN_SAVED_SECONDS:
                found.append((len(times), start, end))
            elif len(times) * STEP_SECONDS >= MIN_HALVED_VOICE_SECONDS:
                middle = times[len(times) // 4 : -len(times) // 4]
                cut = fmean(max(pairwise(middle), key=lambda pair: pair[1] - pair[0]))
                return [(start, cut), (cut, end)]
    return [(start, end) for _, start, end in sorted(found, reverse=True)]


def is_duplicate(heard: Sequence[Word], words: Sequence[Word]) -> bool:
    """Whether a second pass only found words that the first had, at slightly wrong times."""
    around = [w for w in words if heard[0].start - BREAK_SECONDS <= w.end and w.start <= heard[-1].end + BREAK_SECONDS]
    new, old = default_process(text_of(heard)), default_process(text_of(around))
    return len(new) <= len(old) and partial_ratio(new, old) >= SAME_WORDS


def on_stream_time(word: Word, passage: SoundSegment) -> Word:
    """Whisper stretches a word over the pause beside it, so it is narrowed to its longest run of voice."""
    start, end = min(word.start, passage.seconds), min(word.end, passage.seconds)
    if times := passage.voiced_times(start, end):
        breaks = [index for index, (a, b) in enumerate(pairwise(times), 1) if b - a > WORD_MARGIN_SECONDS]
        run = max((times[first:last] for first, last in pairwise([0, *breaks, len(times)])), key=len)
        start = max(start, run[0])
        end = end if end - run[-1] <= WORD_MARGIN_SECONDS else run[-1] + STEP_SECONDS
    return replace(word, start=passage.start + start, end=passage.start + end)


def middle_of(word: Word) -> float:
    return (word.start + word.end) / 2


def clean_break(words: Sequence[Word], passage: SoundSegment) -> float:
    """Where to end a passage that was cut short: after a sentence, else in the widest gap of its words."""
    earliest, latest = passage.seconds - MAX_CARRIED_SECONDS, passage.seconds - EDGE_SECONDS
    end = Word("", passage.seconds, passage.seconds)
    pairs = [(word, following) for word, following in pairwise([*words, end]) if earliest <= word.end <= latest]
    if not pairs:
        start = min([latest, *(word.start for word in words if word.end > latest)])
        return max(earliest, start - EDGE_SECONDS)
    word, following = max(
        reversed(pairs), key=lambda pair: (pair[0].text.endswith(SENTENCE_ENDS), round(pair[1].start - pair[0].end, 1))
    )
    return passage.quietest(word.end, min(word.end + WORD_MARGIN_SECONDS, middle_of(following)))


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
