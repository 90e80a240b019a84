"""Streaming speech recognition (ASR): a stream's sound becomes partial and final utterances."""

import asyncio
import math
import re
import zlib
from collections import deque
from dataclasses import replace
from itertools import groupby

from framelore.config.streams import StreamSettings
from framelore.ingest.speech.diariser import Diariser
from framelore.ingest.speech.filter import (
    clean_break,
    group_words,
    is_duplicate,
    middle_of,
    missed_intervals,
    on_stream_time,
    text_of,
    without_hallucinations,
    words_of,
)
from framelore.ingest.speech.segmenter import Segmenter, SoundSegment
from framelore.ingest.speech.subtitled import Subtitled
from framelore.ingest.speech.vad import SoundGate, SoundStep
from framelore.ingest.types.media import Cue, Sound
from framelore.ingest.types.observations import Record, Utterance, record_id, retraction
from framelore.models.adapters.vad import Silero, VoiceDetector
from framelore.models.adapters.whisper import FLUENT, LIKELY_LANGUAGE, reading_score
from framelore.models.client import ModelError, Models
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

JUMP_SECONDS = 0.25
"""Sound that starts further than this from where its samples say it should does not follow on. Less is jitter."""
SURE_LANGUAGE = 0.8
"""A change of language needs two of three: to be this likely, to read fluently, and to beat the last language."""
USUAL_LANGUAGE_BONUS = 0.3
"""In log probability. More keeps a lone word in the right language, and may translate a real change."""
WORDS_FOR_A_LANGUAGE = 4
"""Fewer don't tell which language the stream is in."""
MAX_SECOND_PASSES = 2


class Unheard(ModelError):
    """A passage could not be transcribed, and is given up."""

    def __init__(self, cause: ModelError, start: float, end: float) -> None:
        super().__init__(str(cause))
        self.start, self.end = start, end


class StreamTranscriber:
    """Its methods are for one task at a time. After an error, the records that were due come with the next call."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        models: Models,
        voice: VoiceDetector | None = None,
        channel: int = 0,
    ) -> None:
        self.subtitled = Subtitled()
        self._stream = stream
        self._settings = settings
        self._models = models
        self._voice = voice
        self._channel = channel
        self._diariser = Diariser(stream, models, channel) if settings.speakers else None
        self._gate: SoundGate | None = None
        self._expected = -math.inf
        """When the next sound starts, if it follows on."""
        self._waiting: deque[SoundStep | float] = deque()
        """Steps that the segmenter has not had yet. A number is the time at which they start afresh."""
        self._segmenter = Segmenter(-math.inf)
        self._language = ""
        self._due: list[Record] = []
        self._provisional: dict[str, Utterance] = {}
        self._peeked: tuple[tuple[float, float], list[SpeechSegment]] | None = None
        """The start and length of the passage at the last peek, and what was heard in it."""

    @property
    def settled(self) -> float:
        """No final utterance will start before this."""
        return min([self._segmenter.start, *(record.start for record in self._due)])

    @property
    def is_listening(self) -> bool:
        """Whether there is a voice in the open passage."""
        passage = self._segmenter.open_passage()
        return passage is not None and passage.has_voice

    async def hear(self, sound: Sound) -> list[Record]:
        if self._voice is None:
            self._voice = await asyncio.to_thread(Silero)
        if self._gate is None or abs(sound.time - self._expected) > JUMP_SECONDS:
            self._gate, self._expected = SoundGate(self._voice), sound.time
            self._waiting.append(sound.time)
        self._expected += sound.end - sound.time
        self._waiting += await asyncio.to_thread(self._gate.mark, sound.samples)
        await self._catch_up()
        return self._take_due()

    async def peek(self) -> list[Record]:
        """The partial result: the words so far of the open passage, under the ids that the final ones will have."""
        passage = self._segmenter.open_passage()
        if passage and passage.may_hold_speech and self._peek_at(passage) is None:
            segments, until = await self._recognise(passage)
            utterances = [replace(u, final=False) for u in self._utterances(passage, segments, until)]
            self._supersede(utterances)
            self._provisional = {utterance.id: utterance for utterance in utterances}
            self._peeked = ((passage.start, passage.seconds), segments)
        return self._take_due()

    async def finish(self) -> list[Record]:
        """Close the open passage. Sound may follow, as after any break."""
        if self._gate:
            self._gate = None
            self._waiting.append(self._expected)
        await self._catch_up()
        return self._take_due()

    async def _catch_up(self) -> None:
        while self._waiting:
            item = self._waiting.popleft()
            if isinstance(item, SoundStep):
                if passage := self._segmenter.add(item):
                    await self._close(passage)
                continue
            try:
                if passage := self._segmenter.open_passage():
                    await self._close(passage)
            finally:
                self._segmenter = Segmenter(item)

    async def _close(self, passage: SoundSegment) -> None:
        try:
            segments, until = await self._recognise(passage) if passage.may_hold_speech else ([], passage.seconds)
        except ModelError as error:
            self._segmenter.drop(passage.seconds)
            # What a peek heard is the best that there will be.
            self._supersede([replace(utterance, final=True) for utterance in self._provisional.values()])
            raise Unheard(error, passage.start, passage.start + passage.seconds) from error
        utterances = self._utterances(passage, segments, until)
        utterances, turns = (
            await self._diariser.split(passage, until, utterances) if self._diariser else (utterances, [])
        )
        self._segmenter.drop(until)
        self._supersede(utterances)
        self._due += turns
        if len(words_of(segments)) >= WORDS_FOR_A_LANGUAGE:
            self._language = max(segments, key=lambda segment: len(segment.words)).language

    async def _recognise(self, passage: SoundSegment) -> tuple[list[SpeechSegment], float]:
        """What is said in the passage, and how many of its seconds that settles."""
        languages = self._settings.languages
        if self.subtitled.covers(passage, languages[0] if len(languages) == 1 else self._language):
            return [], passage.seconds
        if not passage.cut_short and (peeked := self._peek_at(passage)) is not None:
            return peeked, passage.seconds
        segments = await self._transcribe(passage, 0, passage.seconds)
        words = words_of(segments)
        until = clean_break(words, passage) if passage.cut_short else passage.seconds
        for start, end in missed_intervals(words, passage, until)[:MAX_SECOND_PASSES]:
            heard = await self._transcribe(passage, start, end)
            segments += [segment for segment in heard if not is_duplicate(segment.words, words)]
        return sorted(segments, key=lambda segment: segment.words[0].start), until

    def _peek_at(self, passage: SoundSegment) -> list[SpeechSegment] | None:
        return self._peeked[1] if self._peeked and self._peeked[0] == (passage.start, passage.seconds) else None

    async def _transcribe(self, passage: SoundSegment, start: float, end: float) -> list[SpeechSegment]:
        samples = passage.samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        segments = await self._in_its_language(samples, self._language if passage.has_voice else "")
        shifted = [
            replace(segment, words=tuple(replace(w, start=start + w.start, end=start + w.end) for w in segment.words))
            for segment in segments
        ]
        return without_hallucinations(shifted, passage)

    async def _in_its_language(self, samples: Samples, last: str) -> list[SpeechSegment]:
        """The last language is tried first: it is mostly right, and a reading in a wrong one is slow."""
        languages, vocabulary = self._settings.languages, self._settings.vocabulary
        if not last or len(languages) == 1:
            return await self._models.transcribe(samples, languages, vocabulary)
        usual = await self._models.transcribe(samples, (last,), vocabulary)
        if usual and _is_beyond_doubt(usual[0]):
            return usual
        free = await self._models.transcribe(samples, languages, vocabulary)
        return usual if usual and not (free and _is_a_change(usual[0], free[0])) else free

    def _utterances(self, passage: SoundSegment, segments: list[SpeechSegment], until: float) -> list[Utterance]:
        groups = [
            (language, group)
            for language, run in groupby(segments, lambda segment: segment.language)
            for group in group_words([on_stream_time(w, passage) for w in words_of(run) if middle_of(w) <= until])
        ]
        return [
            Utterance(
                id=record_id(
                    Utterance, self._stream, passage.start, f"{index}-{self._channel}" if self._channel else index
                ),
                stream=self._stream,
                start=group[0].start,
                end=group[-1].end,
                text=text_of(group),
                words=tuple(group),
                language=language,
            )
            for index, (language, group) in enumerate(groups)
        ]

    def _supersede(self, utterances: list[Utterance]) -> None:
        """These take the place of the provisional ones."""
        kept = {utterance.id for utterance in utterances}
        gone = [old for old in self._provisional.values() if old.id not in kept]
        self._due += [retraction(old) for old in gone]
        self._due += utterances
        self._provisional = {}

    def _take_due(self) -> list[Record]:
        due, self._due = self._due, []
        return due


def _is_beyond_doubt(usual: SpeechSegment) -> bool:
    """Whether its language is the likeliest, or not even a flawless reading in another could take its place."""
    rest = 1 - usual.language_probability
    flawless = replace(usual, log_probability=0, language_probability=rest)
    return usual.language_probability >= rest or not _is_a_change(usual, flawless)


def _is_a_change(usual: SpeechSegment, other: SpeechSegment) -> bool:
    if len(other.words) < WORDS_FOR_A_LANGUAGE and other.language_probability < LIKELY_LANGUAGE:
        return False
    is_sure, is_fluent = other.language_probability >= SURE_LANGUAGE, other.log_probability >= FLUENT
    is_better = reading_score(other) > reading_score(usual) + USUAL_LANGUAGE_BONUS
    return is_sure + is_fluent + is_better >= 2


def from_cue(stream: str, cue: Cue) -> Utterance:
    """A subtitle has no word times, so its time is shared out by letters."""
    text = " ".join(cue.text.split())
    pace = (cue.end - cue.time) / max(1, len(text))
    words = (Word(w[0], cue.time + w.start() * pace, cue.time + w.end() * pace) for w in re.finditer(r" ?\S+", text))
    return Utterance(
        # Two cues may start together, and a cue never changes.
        id=record_id(Utterance, stream, cue.time, f"cue{zlib.crc32(text.encode()):x}"),
        stream=stream,
        start=cue.time,
        end=cue.end,
        text=text,
        words=tuple(replace(word, text=" " + word.text.lstrip(), end=min(word.end, cue.end)) for word in words),
        language=cue.language,
        source="subtitles",
        speaker=cue.speaker,
    )
