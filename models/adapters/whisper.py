"""Speech to timed words, with faster-whisper."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framelore.config.models import ModelSettings
from framelore.models.client import ModelError
from framelore.models.runtime.ctranslate2 import ctranslate_folder, ctranslate_placement, reuse_freed_memory
from framelore.models.runtime.gpu import loading_on
from framelore.models.runtime.spawn import writer_threads
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

WINDOW_SECONDS = 30
"""What Whisper was trained on. Its encoder's cost grows faster than the window, so on a CPU that is cut to fit."""
MIN_WINDOW_SECONDS = 8
SILENCE_SECONDS = 2
"""After the sound. Less of either is cheaper, and further from what Whisper knows."""
LARGE_BANDS = 128
"""large-v3 and its kin have this many mel bands. They are reported to mishear in a short window, so they get none."""
MAX_THREADS = 4
"""Unless `models.threads` allows more. It is CTranslate2's own default."""
BEAM_SIZE = 5
"""Wider mishears less and decodes more slowly."""
MAX_TOKENS_PER_SECOND = 14
"""Above the fastest speech in any script. It ends a decoder that loops on music."""
SPARE_TOKENS = 16
LIKELY_LANGUAGE = 0.4
TRIAL_TOKENS = 40
"""In a less likely language, this many are read first. Music often loops there, at the cost of a minute of speech."""
LOOP_VARIETY = 0.25
"""Different tokens, as a share of all. A reading that fills its limit with fewer is a loop."""
MIN_FRAMES = 16
"""Of 10 ms. Alignment smooths over nearly as many."""
NOISE_CHANCE = 0.5
"""Where no speech is likelier than this, and than any language, nothing is decoded. That halves the cost of noise."""
FLUENT = -0.6
"""A mean log probability. Below it the next language is tried too, since an accent can pass for its home language."""
MIN_LANGUAGE_CHANCE = 0.02
LANGUAGE_WEIGHT = 0.15
"""What the language's log probability adds to the words'. Without it, a fluent translation could win."""
ISO_CODES = {"jw": "jv"}
"""Where Whisper's code for a language is not ISO 639-1's."""
SENTENCE_ENDS = tuple(".?!…。？！؟।")
OPENING_MARKS = "\"'“¿¡([{-"
CLOSING_MARKS = "\"'.。,，!！?？:：”)]}、"


def converted_folder(settings: ModelSettings) -> Path:
    return ctranslate_folder(settings, "speech")


class _Reading(NamedTuple):
    language: str
    tokens: list[int]
    log_probability: float
    language_probability: float
    no_speech: float


class _Hearing(NamedTuple):
    encoded: Any
    reading: _Reading
    no_speech: float


def reading_score(reading: _Reading | SpeechSegment) -> float:
    """Ranks readings of one sound in different languages."""
    return reading.log_probability + LANGUAGE_WEIGHT * math.log(max(reading.language_probability, 1e-9))


def _is_lost(reading: _Reading) -> bool:
    """A loop on what is plainly speech, for which a short window may be to blame."""
    return not reading.tokens and reading.language_probability >= LIKELY_LANGUAGE


class Whisper:
    """Runs faster-whisper's steps itself: `transcribe` would encode the sound once for the language, once for the
    words and often again for the padding, and it can't choose among given languages."""

    def __init__(self, settings: ModelSettings) -> None:
        from faster_whisper import WhisperModel
        from faster_whisper.feature_extractor import FeatureExtractor

        reuse_freed_memory()
        device, compute_type = ctranslate_placement(settings, fits_float16=True)
        folder = str(converted_folder(settings))
        threads = writer_threads(settings.threads or MAX_THREADS)
        with loading_on(device):
            self._whisper = WhisperModel(folder, device, compute_type=compute_type, cpu_threads=threads)
        # faster-whisper takes 80 bands unless a file says otherwise, and a converted folder need not have that file.
        bands = self._whisper.model.n_mels
        self._extractor = FeatureExtractor(feature_size=bands)
        self._min_window = MIN_WINDOW_SECONDS if device == "cpu" and bands < LARGE_BANDS else WINDOW_SECONDS
        if device == "cuda":
            with loading_on(device):
                self.transcribe(np.zeros(SAMPLE_RATE, np.float32), (), ())

    def transcribe(self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]) -> list[SpeechSegment]:
        """At most 30 s of sound. Each segment is a sentence."""
        seconds = len(samples) / SAMPLE_RATE
        if seconds > WINDOW_SECONDS:
            raise ModelError(f"The speech model takes {WINDOW_SECONDS} s of sound at a time, not {seconds:.1f} s.")
        window = min(max(math.ceil(seconds + SILENCE_SECONDS), self._min_window), WINDOW_SECONDS)
        heard = self._hear(samples, window, languages, vocabulary)
        if heard and window < WINDOW_SECONDS and _is_lost(heard.reading):
            heard = self._hear(samples, WINDOW_SECONDS, languages, vocabulary)
        if not heard:
            return []
        return _sentences(self._align(heard.encoded, heard.reading, len(samples)), heard.reading, heard.no_speech)

    def _hear(
        self, samples: Samples, window: int, languages: Sequence[str], vocabulary: Sequence[str]
    ) -> _Hearing | None:
        # Whisper was trained on sound padded with silence, and hears worse where its features are padded instead.
        encoded = self._whisper.encode(self._extractor(np.pad(samples, (0, window * SAMPLE_RATE - len(samples))), 0))
        ranked = self._rank_languages(encoded)
        if unknown := set(languages) - ranked.keys():
            raise ModelError(f"languages: the speech model does not know {', '.join(sorted(unknown))}.")
        # A reading gives this for nothing, unless it has a vocabulary. Ask first only where that may save the reading.
        no_speech = self._no_speech(encoded) if vocabulary or max(ranked.values()) < NOISE_CHANCE else None
        bar = max(NOISE_CHANCE, *ranked.values())
        if no_speech is not None and no_speech > bar:
            return None
        allowed = [(code, chance) for code, chance in ranked.items() if not languages or code in languages]
        seconds = len(samples) / SAMPLE_RATE
        reading = self._read(encoded, *allowed[0], vocabulary, seconds)
        if reading.log_probability < FLUENT and len(allowed) > 1 and allowed[1][1] >= MIN_LANGUAGE_CHANCE:
            reading = max(reading, self._read(encoded, *allowed[1], vocabulary, seconds), key=reading_score)
        no_speech = reading.no_speech if no_speech is None else no_speech
        return _Hearing(encoded, reading, no_speech) if no_speech <= bar else None

    def _rank_languages(self, encoded: Any) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        chances = {token.strip("<|>"): chance for token, chance in self._whisper.model.detect_language(encoded)[0]}
        return {ISO_CODES.get(code, code): chance for code, chance in chances.items()}

    def _no_speech(self, encoded: Any) -> float:
        """Asked with no vocabulary, since any prompt makes Whisper expect speech."""
        prompt = self._tokenizer("en").sot_sequence
        options = {"beam_size": 1, "max_length": len(prompt) + 1, "return_no_speech_prob": True}
        return self._whisper.model.generate(encoded, [prompt], **options)[0].no_speech_prob

    def _read(self, encoded: Any, language: str, chance: float, vocabulary: Sequence[str], seconds: float) -> _Reading:
        tokenizer, limit = self._tokenizer(language), round(seconds * MAX_TOKENS_PER_SECOND) + SPARE_TOKENS
        # The tokenizer would read `<|de|>` and the like as control tokens.
        hotwords = ", ".join(vocabulary).replace("<|", "< |") + "." if vocabulary else None
        # With timestamp tokens it mishears more, and may stop before the end. Word times come from alignment.
        prompt = self._whisper.get_prompt(tokenizer, [], without_timestamps=True, hotwords=hotwords)
        allowed = min(limit, TRIAL_TOKENS) if chance < LIKELY_LANGUAGE else limit
        tokens, log_probability, no_speech = self._decode(encoded, tokenizer, prompt, allowed)
        if len(tokens) >= allowed and len(set(tokens)) <= LOOP_VARIETY * len(tokens):
            tokens, log_probability = [], -math.inf
        elif allowed <= len(tokens) < limit:
            tokens, log_probability, _ = self._decode(encoded, tokenizer, prompt, limit)
        return _Reading(language, tokens, log_probability, chance, no_speech)

    def _decode(self, encoded: Any, tokenizer: Any, prompt: list[int], limit: int) -> tuple[list[int], float, float]:
        """The tokens, their mean log probability with that of the end, and the chance that nothing was said."""
        from faster_whisper.transcribe import get_suppressed_tokens

        result = self._whisper.model.generate(
            encoded,
            [prompt],
            beam_size=BEAM_SIZE,
            # CTranslate2 generates at most half of max_length.
            max_length=min(2 * limit + len(prompt), self._whisper.max_length),
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            return_scores=True,
            return_no_speech_prob=True,
        )[0]
        tokens = result.sequences_ids[0]
        return tokens, result.scores[0] * len(tokens) / (len(tokens) + 1), result.no_speech_prob

    def _align(self, encoded: Any, reading: _Reading, samples: int) -> list[Word]:
        tokenizer = self._tokenizer(reading.language)
        frames = samples // self._extractor.hop_length
        if frames < MIN_FRAMES or not tokenizer.decode(reading.tokens).strip():
            return []
        segment: dict[str, Any] = {"seek": 0, "start": 0, "end": samples / SAMPLE_RATE, "tokens": reading.tokens}
        self._whisper.add_word_timestamps([[segment]], tokenizer, encoded, frames, OPENING_MARKS, CLOSING_MARKS, 0)
        # Tokens are bytes, so a reading that reaches its limit may end inside a character.
        return [
            Word(text, float(word["start"]), float(word["end"]), float(word["probability"]))
            for word in segment["words"]
            if (text := word["word"].replace("\N{REPLACEMENT CHARACTER}", "")).strip()
        ]

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        code = next((own for own, iso in ISO_CODES.items() if iso == language), language)
        return Tokenizer(self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, "transcribe", code)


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
