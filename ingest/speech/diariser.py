"""Diarisation of one passage: its turns, by voice. Memory then says which of the stream's speakers each voice is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from math import ceil, inf
from typing import NamedTuple

import numpy as np
import structlog

from framelore.ingest.speech.filter import middle_of, text_of
from framelore.ingest.speech.segmenter import SoundSegment
from framelore.ingest.speech.vad import STEP_SECONDS
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Turn, Utterance, record_id
from framelore.models.adapters.whisper import SENTENCE_ENDS
from framelore.models.client import ModelError, Models, ModelUnavailable
from framelore.models.skills import SAMPLE_RATE, Vector, Word

WINDOW_SECONDS, HOP_SECONDS = 1.6, 0.4
"""The encoder was trained on windows this long. A shorter hop places a change better, and costs more."""
BREATH_SECONDS = 0.3
"""No window reaches over a longer pause, where the voice may change."""
LEAST_SOUND_SECONDS = 0.25
LEAST_VOICE_SECONDS = 1.0
"""Less tells too little to be a voice of its own."""
ALIKE_WINDOWS = 0.74
"""The mean cosine from which windows are of one voice. It errs towards too many, which memory joins."""
PAUSE_SECONDS = 1.2
"""A turn goes on through a pause this long, and takes in words this near."""
RETRY_SECONDS = 3600.0
"""After the model could not be loaded. Speech waits for each try."""

log = structlog.get_logger()


class VoiceWindow(NamedTuple):
    """In seconds from the passage's start."""

    start: float
    end: float
    since: float
    until: float
    """With `since`, the part of it that is nearer to its middle than to its neighbours'."""


class Diariser:
    def __init__(self, stream: str, models: Models, channel: int = 0) -> None:
        self._stream = stream
        self._models = models
        self._channel = channel
        self._retry_at = -inf
        self._failure = ""

    async def split(
        self, passage: SoundSegment, until: float, utterances: list[Utterance]
    ) -> tuple[list[Utterance], list[Turn]]:
        """The utterances, cut where the voice changes, and the turns in the passage's first `until` seconds."""
        if not utterances or passage.start < self._retry_at or not (windows := list(_windows(passage, until))):
            return utterances, []
        samples = passage.samples
        clips = [samples[round(one.start * SAMPLE_RATE) : round(one.end * SAMPLE_RATE)] for one in windows]
        try:
            vectors = await self._models.embed_voices(clips)
        except ModelError as error:
            if self._failure != str(error):
                log.warning("speakers are not told apart by voice", stream=self._stream, cause=str(error))
            self._failure = str(error)
            self._retry_at = passage.start + RETRY_SECONDS if isinstance(error, ModelUnavailable) else -inf
            return utterances, []
        turns = list(self._turns(passage.start, windows, vectors))
        parts = [part for utterance in utterances for part in _by_voice(utterance, turns)]
        said = [replace(turn, utterances=tuple(one.id for one, own in parts if own is turn)) for turn in turns]
        return [one for one, _ in parts], said

    def _turns(self, origin: float, windows: Sequence[VoiceWindow], vectors: Vector) -> Iterator[Turn]:
        voices = _cluster(windows, vectors)
        cuts = [
            n
            for n, (before, window) in enumerate(pairwise(windows), 1)
            if voices[n] != voices[n - 1] or window.since - before.until > PAUSE_SECONDS
        ]
        for first, last in pairwise([0, *cuts, len(windows)]):
            start, seconds = origin + windows[first].since, [one.until - one.since for one in windows[first:last]]
            total = np.array(seconds, np.float32) @ vectors[first:last]
            yield Turn(
                id=record_id(Turn, self._stream, start, self._channel),
                stream=self._stream,
                start=start,
                end=origin + windows[last - 1].until,
                speaker=f"{origin}-{self._channel}-{voices[first]}",
                voice=total / np.linalg.norm(total),
                voiced=sum(seconds),
            )


def _windows(passage: SoundSegment, until: float) -> Iterator[VoiceWindow]:
    voiced = IntervalSet((time, time + STEP_SECONDS + BREATH_SECONDS) for time in passage.voiced_times(0, until))
    for start, end in ((start, end - BREATH_SECONDS) for start, end in voiced):
        if end - start >= LEAST_SOUND_SECONDS:
            spare = max(0, end - start - WINDOW_SECONDS)
            starts = np.linspace(start, start + spare, ceil(spare / HOP_SECONDS) + 1).tolist()
            edges = [start, *((one + following + WINDOW_SECONDS) / 2 for one, following in pairwise(starts)), end]
            for first, own in zip(starts, pairwise(edges), strict=True):
                yield VoiceWindow(first, min(end, first + WINDOW_SECONDS), *own)


def _cluster(windows: Sequence[VoiceWindow], vectors: Vector) -> list[int]:
    """Each window's voice, by average linkage. Short windows and stray ones found none, and join the nearest."""
    lengths, seconds = np.array([(one.end - one.start, one.until - one.since) for one in windows]).T
    groups = [[int(n)] for n in np.flatnonzero(lengths >= min(LEAST_VOICE_SECONDS, lengths.max()))]
    means = vectors[[group[0] for group in groups]]
    while (alike := np.triu(means @ means.T, 1)).max() >= ALIKE_WINDOWS:
        first, second = divmod(int(alike.argmax()), len(groups))
        groups[first] += groups.pop(second)
        means = np.delete(means, second, axis=0)
        means[first] = vectors[groups[first]].mean(axis=0)
    heard = np.array([seconds[group].sum() for group in groups])
    kept = means[heard >= min(LEAST_VOICE_SECONDS, heard.max())]
    return (vectors @ kept.T / np.linalg.norm(kept, axis=1)).argmax(axis=1).tolist()


def _by_voice(utterance: Utterance, turns: Sequence[Turn]) -> Iterator[tuple[Utterance, Turn | None]]:
    """Its parts, each with a turn of the voice that says it. The first keeps the id."""
    ends = [n for n, word in enumerate(utterance.words[:-1], 1) if word.text.endswith(SENTENCE_ENDS)]
    sentences = (utterance.words[first:last] for first, last in pairwise([0, *ends, len(utterance.words)]))
    voices = [voice for sentence in sentences for voice in _voices_of(sentence, turns)]
    for n, (voice, run) in enumerate(groupby(zip(utterance.words, voices, strict=True), key=lambda pair: pair[1])):
        words = tuple(word for word, _ in run)
        key = f"{utterance.id}-turn{n}" if n else utterance.id
        part = replace(utterance, id=key, start=words[0].start, end=words[-1].end, text=text_of(words), words=words)
        own = (turn for turn in turns if turn.speaker == voice)
        yield part, min(own, key=lambda turn: _distance(turn, words[len(words) // 2]), default=None)


def _voices_of(sentence: Sequence[Word], turns: Sequence[Turn]) -> list[str]:
    """A change of voice is placed less exactly than a word, so a sentence's short stretches go with the most of it."""
    nearest = [(word, min(turns, key=lambda turn: _distance(turn, word))) for word in sentence]
    heard = [(word, turn.speaker if _distance(turn, word) <= PAUSE_SECONDS else "") for word, turn in nearest]
    main, voices = Counter(voice for _, voice in heard).most_common(1)[0][0], []
    for voice, run in groupby(heard, key=lambda pair: pair[1]):
        words = [word for word, _ in run]
        voices += [voice if voice and words[-1].end - words[0].start >= WINDOW_SECONDS else main] * len(words)
    return voices


def _distance(turn: Turn, word: Word) -> float:
    return max(0, turn.start - middle_of(word), middle_of(word) - turn.end)
