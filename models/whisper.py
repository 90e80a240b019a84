"""Speech to timed words, with faster-whisper."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framelore.config.models import ModelSettings
from framelore.models.calls import ModelError
from framelore.models.ctranslate import ctranslate_folder
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

BEAM_SIZE = 5
"""Wider mishears less and decodes more slowly."""
MAX_TOKENS_PER_SECOND = 14
"""Above the fastest speech in any script. It ends a decoder that loops on music."""
SPARE_TOKENS = 16
MIN_FRAMES = 16
"""Of 10 ms. Alignment smooths over nearly as many."""
NOISE_CHANCE = 0.5
"""Where no speech is likelier than this, and than any language, nothing is decoded. That halves the cost of noise."""
FLUENT = -0.6
"""A mean log probability. Below it the next language is tried too, since an accent can pass for its home language."""
MIN_LANGUAGE_CHANCE = 0.02
LANGUAGE_WEIGHT = 0.15
"""What the language's log probability adds to the words'. Without it, a fluent translation could win."""
SENTENCE_ENDS = tuple(".?!…。？！؟।")
OPENING_MARKS = "\"'“¿¡([{-"
CLOSING_MARKS = "\"'.。,，!！?？:：”)]}、"


def converted_folder(settings: ModelSettings) -> Path:
    return ctranslate_folder(settings, "speech", ["preprocessor_config.json"])


class _Reading(NamedTuple):
    language: str
    tokens: list[int]
    log_probability: float
    language_probability: float


def reading_score(reading: _Reading | SpeechSegment) -> float:
    """Ranks readings of one sound in different languages."""
    return reading.log_probability + LANGUAGE_WEIGHT * math.log(max(reading.language_probability, 1e-9))


class Whisper:
    """Runs faster-whisper's steps itself: `transcribe` would encode the sound once for the language, once for the
    words and often again for the padding, and it can't choose among given languages."""

    def __init__(self, settings: ModelSettings) -> None:
        from faster_whisper import WhisperModel

        folder = str(converted_folder(settings))
        self._whisper = WhisperModel(folder, settings.device, compute_type="auto", cpu_threads=settings.threads or 0)

    def transcribe(self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]) -> list[SpeechSegment]:
        """At most 30 s of sound. Each segment is a sentence."""
        extractor, seconds = self._whisper.feature_extractor, len(samples) / SAMPLE_RATE
        # Whisper was trained on sound padded with silence, and hears worse where its features are padded instead.
        encoded = self._whisper.encode(extractor(np.pad(samples, (0, extractor.n_samples - len(samples))))[:, :-1])
        ranked, no_speech = self._rank_languages(encoded), self._no_speech(encoded)
        if unknown := set(languages) - ranked.keys():
            raise ModelError(f"languages: the speech model does not know {', '.join(sorted(unknown))}.")
        if no_speech > max(NOISE_CHANCE, *ranked.values()):
            return []
        allowed = [(code, chance) for code, chance in ranked.items() if not languages or code in languages]
        reading = self._read(encoded, *allowed[0], vocabulary, seconds)
        if reading.log_probability < FLUENT and len(allowed) > 1 and allowed[1][1] >= MIN_LANGUAGE_CHANCE:
            reading = max(reading, self._read(encoded, *allowed[1], vocabulary, seconds), key=reading_score)
        return _sentences(self._align(encoded, reading, len(samples)), reading, no_speech)

    def _rank_languages(self, encoded: Any) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        return {token.strip("<|>"): chance for token, chance in self._whisper.model.detect_language(encoded)[0]}

    def _no_speech(self, encoded: Any) -> float:
        """Asked with no vocabulary, since any prompt makes Whisper expect speech."""
        prompt = self._tokenizer("en").sot_sequence
        options = {"beam_size": 1, "max_length": len(prompt) + 1, "return_no_speech_prob": True}
        return self._whisper.model.generate(encoded, [prompt], **options)[0].no_speech_prob

    def _read(self, encoded: Any, language: str, chance: float, vocabulary: Sequence[str], seconds: float) -> _Reading:
        from faster_whisper.transcribe import get_suppressed_tokens

        whisper, tokenizer = self._whisper, self._tokenizer(language)
        hotwords = ", ".join(vocabulary) + "." if vocabulary else None
        # With timestamp tokens it mishears more, and may stop before the end. Word times come from alignment.
        prompt = whisper.get_prompt(tokenizer, [], without_timestamps=True, hotwords=hotwords)
        # CTranslate2 generates at most half of max_length.
        max_length = 2 * (round(seconds * MAX_TOKENS_PER_SECOND) + SPARE_TOKENS) + len(prompt)
        result = whisper.model.generate(
            encoded,
            [prompt],
            beam_size=BEAM_SIZE,
            max_length=min(max_length, whisper.max_length),
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            return_scores=True,
        )[0]
        tokens = result.sequences_ids[0]
        return _Reading(language, tokens, result.scores[0] * len(tokens) / (len(tokens) + 1), chance)

    def _align(self, encoded: Any, reading: _Reading, samples: int) -> list[Word]:
        tokenizer = self._tokenizer(reading.language)
        frames = samples // self._whisper.feature_extractor.hop_length
        if frames < MIN_FRAMES or not tokenizer.decode(reading.tokens).strip():
            return []
        segment: dict[str, Any] = {"seek": 0, "start": 0, "end": samples / SAMPLE_RATE, "tokens": reading.tokens}
        self._whisper.add_word_timestamps([[segment]], tokenizer, encoded, frames, OPENING_MARKS, CLOSING_MARKS, 0)
        return [Word(w["word"], float(w["start"]), float(w["end"]), float(w["probability"])) for w in segment["words"]]

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, "transcribe", language)


def _sentences(words: list[Word], reading: _Reading, no_speech: float) -> list[SpeechSegment]:
    """Split, so that an invented or looping sentence can be dropped without the real ones beside it."""
    from faster_whisper.transcribe import get_compression_ratio

    ends = [index for index, word in enumerate(words, 1) if word.text.endswith(SENTENCE_ENDS) or index == len(words)]
    sentences = [tuple(words[start:end]) for start, end in pairwise([0, *ends])]
    texts = ["".join(word.text for word in sentence) for sentence in sentences]
    return [
        SpeechSegment(
            sentence,
            reading.language,
            reading.language_probability,
            no_speech,
            reading.log_probability,
            compression=get_compression_ratio(text * texts.count(text)),
        )
        for sentence, text in zip(sentences, texts, strict=True)
    ]
