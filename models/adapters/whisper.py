"""Speech to timed words, with faster-whisper."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from framelore.config.models import ModelSettings
from framelore.models.client import ModelError
from framelore.models.runtime.ctranslate2 import ctranslate_folder, ctranslate_placement, reuse_freed_memory
from framelore.models.runtime.gpu import loading_on
from framelore.models.runtime.spawn import decoder_threads
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

WINDOW_SECONDS = 30
"""What Whisper was trained on. Its encoder's cost grows faster than the window, so on a CPU that is cut to fit."""
MIN_WINDOW_SECONDS = 8
SILENCE_SECONDS = 2
"""Padding after the audio. Less of either is cheaper, and further from what Whisper knows."""
LARGE_MEL_BANDS = 128
"""large-v3 and its variants have this many mel bands. They reportedly err in a short window, so they get none."""
MAX_THREADS = 4
"""Unless `models.threads` allows more. It is CTranslate2's own default."""
BEAM_SIZE = 5
"""Wider makes fewer errors and decodes more slowly. At 1 or 2, whole sentences are left out."""
MAX_TOKENS_PER_SECOND = 14
"""Above the fastest speech in any script. It ends a decoder that loops on music."""
SPARE_TOKENS = 16
LIKELY_LANGUAGE = 0.4
TRIAL_TOKENS = 40
"""In an unlikely language, this many are decoded first. Music often loops there, at the cost of a minute of speech."""
LOOP_DISTINCT_SHARE = 0.25
"""Distinct tokens, as a share of all. A hypothesis that fills its limit with fewer is a loop."""
MIN_FRAMES = 16
"""Of 10 ms. Alignment smooths over nearly as many."""
NO_SPEECH_THRESHOLD = 0.5
"""Where no speech is likelier than this, and than any language, nothing is decoded. That halves the cost of noise."""
FLUENT = -0.6
"""A mean log probability. Below it the next language is tried too, since an accent can pass for its home language."""
MIN_LANGUAGE_PROBABILITY = 0.02
LANGUAGE_WEIGHT = 0.15
"""What the language's log probability adds to the words'. Without it, a fluent translation could win."""
ISO_CODES = {"jw": "jv"}
"""Where Whisper's code for a language is not ISO 639-1's."""
SENTENCE_ENDS = tuple(".?!…。？！؟।")
OPENING_MARKS = "\"'“¿¡([{-"
CLOSING_MARKS = "\"'.。,，!！?？:：”)]}、"


class _Hypothesis(NamedTuple):
    language: str
    tokens: list[int]
    log_probability: float
    language_probability: float
    no_speech: float


class _Recognition(NamedTuple):
    encoded: Any
    hypothesis: _Hypothesis
    no_speech: float


def reading_score(hypothesis: _Hypothesis | SpeechSegment) -> float:
    """Ranks hypotheses for the same audio in different languages."""
    return hypothesis.log_probability + LANGUAGE_WEIGHT * math.log(max(hypothesis.language_probability, 1e-9))


def _has_looped(hypothesis: _Hypothesis) -> bool:
    """A loop on what is plainly speech, for which a short window may be to blame."""
    return not hypothesis.tokens and hypothesis.language_probability >= LIKELY_LANGUAGE


class Whisper:
    """Runs faster-whisper's steps itself: `transcribe` would encode the audio once for the language, once for the
    words and often again for the padding, and it can't choose among given languages."""

    def __init__(self, settings: ModelSettings) -> None:
        from faster_whisper import WhisperModel
        from faster_whisper.feature_extractor import FeatureExtractor

        reuse_freed_memory()
        device, compute_type = ctranslate_placement(settings, fits_float16=True)
        folder = str(ctranslate_folder(settings, "speech"))
        threads = decoder_threads(settings.threads or MAX_THREADS)
        with loading_on(device):
            self._whisper = WhisperModel(folder, device, compute_type=compute_type, cpu_threads=threads)
        # faster-whisper takes 80 bands unless a file says otherwise, and a converted folder need not have that file.
        bands = self._whisper.model.n_mels
        self._extractor = FeatureExtractor(feature_size=bands)
        self._min_window = MIN_WINDOW_SECONDS if device == "cpu" and bands < LARGE_MEL_BANDS else WINDOW_SECONDS
        if device == "cuda":
            with loading_on(device):
                self.transcribe(np.zeros(SAMPLE_RATE, np.float32), (), ())

    def transcribe(self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]) -> list[SpeechSegment]:
        """At most 30 s of audio. Each segment is a sentence."""
        seconds = len(samples) / SAMPLE_RATE
        if seconds > WINDOW_SECONDS:
            raise ModelError(f"The speech model takes {WINDOW_SECONDS} s of sound at a time, not {seconds:.1f} s.")
        window = min(max(math.ceil(seconds + SILENCE_SECONDS), self._min_window), WINDOW_SECONDS)
        recognized = self._recognize(samples, window, languages, vocabulary)
        if recognized and window < WINDOW_SECONDS and _has_looped(recognized.hypothesis):
            recognized = self._recognize(samples, WINDOW_SECONDS, languages, vocabulary)
        if not recognized:
            return []
        return _sentences(
            self._align(recognized.encoded, recognized.hypothesis, len(samples)),
            recognized.hypothesis,
            recognized.no_speech,
        )

    def _recognize(
        self, samples: Samples, window: int, languages: Sequence[str], vocabulary: Sequence[str]
    ) -> _Recognition | None:
        # Whisper was trained on audio padded with silence, and does worse where its features are padded instead.
        encoded = self._whisper.encode(self._extractor(np.pad(samples, (0, window * SAMPLE_RATE - len(samples))), 0))
        ranked = self._rank_languages(encoded)
        if unknown := set(languages) - ranked.keys():
            raise ModelError(f"languages: the speech model does not know {', '.join(sorted(unknown))}.")
        # Decoding gives this for free, unless it has a vocabulary. Ask first only where that may save decoding.
        no_speech = self._no_speech(encoded) if vocabulary or max(ranked.values()) < NO_SPEECH_THRESHOLD else None
        threshold = max(NO_SPEECH_THRESHOLD, *ranked.values())
        if no_speech is not None and no_speech > threshold:
            return None
        allowed = [(code, probability) for code, probability in ranked.items() if not languages or code in languages]
        seconds = len(samples) / SAMPLE_RATE
        hypothesis = self._hypothesis(encoded, *allowed[0], vocabulary, seconds)
        if hypothesis.log_probability < FLUENT and len(allowed) > 1 and allowed[1][1] >= MIN_LANGUAGE_PROBABILITY:
            hypothesis = max(hypothesis, self._hypothesis(encoded, *allowed[1], vocabulary, seconds), key=reading_score)
        no_speech = hypothesis.no_speech if no_speech is None else no_speech
        return _Recognition(encoded, hypothesis, no_speech) if no_speech <= threshold else None

    def _rank_languages(self, encoded: Any) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        probabilities = {
            token.strip("<|>"): probability for token, probability in self._whisper.model.detect_language(encoded)[0]
        }
        return {ISO_CODES.get(code, code): probability for code, probability in probabilities.items()}

    def _no_speech(self, encoded: Any) -> float:
        """Asked with no vocabulary, since any prompt makes Whisper expect speech."""
        prompt = self._tokenizer("en").sot_sequence
        options = {"beam_size": 1, "max_length": len(prompt) + 1, "return_no_speech_prob": True}
        return self._whisper.model.generate(encoded, [prompt], **options)[0].no_speech_prob

    def _hypothesis(
        self, encoded: Any, language: str, probability: float, vocabulary: Sequence[str], seconds: float
    ) -> _Hypothesis:
        tokenizer, limit = self._tokenizer(language), round(seconds * MAX_TOKENS_PER_SECOND) + SPARE_TOKENS
        # The tokenizer would read `<|de|>` and the like as special tokens.
        hotwords = ", ".join(vocabulary).replace("<|", "< |") + "." if vocabulary else None
        # With timestamp tokens it makes more errors, and may stop before the end. Word times come from alignment.
        prompt = self._whisper.get_prompt(tokenizer, [], without_timestamps=True, hotwords=hotwords)
        allowed = min(limit, TRIAL_TOKENS) if probability < LIKELY_LANGUAGE else limit
        tokens, log_probability, no_speech = self._decode(encoded, tokenizer, prompt, allowed)
        if len(tokens) >= allowed and len(set(tokens)) <= LOOP_DISTINCT_SHARE * len(tokens):
            tokens, log_probability = [], -math.inf
        elif allowed <= len(tokens) < limit:
            tokens, log_probability, _ = self._decode(encoded, tokenizer, prompt, limit)
        return _Hypothesis(language, tokens, log_probability, probability, no_speech)

    def _decode(self, encoded: Any, tokenizer: Any, prompt: list[int], limit: int) -> tuple[list[int], float, float]:
        """The tokens, their mean log probability with that of the end, and the probability that nothing was said."""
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

    def _align(self, encoded: Any, hypothesis: _Hypothesis, samples: int) -> list[Word]:
        tokenizer = self._tokenizer(hypothesis.language)
        frames = samples // self._extractor.hop_length
        if frames < MIN_FRAMES or not tokenizer.decode(hypothesis.tokens).strip():
            return []
        segment: dict[str, Any] = {"seek": 0, "start": 0, "end": samples / SAMPLE_RATE, "tokens": hypothesis.tokens}
        self._whisper.add_word_timestamps([[segment]], tokenizer, encoded, frames, OPENING_MARKS, CLOSING_MARKS, 0)
        # Tokens are bytes, so a hypothesis that reaches its limit may end inside a character.
        return [
            Word(text, float(word["start"]), float(word["end"]), float(word["probability"]))
            for word in segment["words"]
            if (text := word["word"].replace("\N{REPLACEMENT CHARACTER}", "")).strip()
        ]

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        code = next((own for own, iso in ISO_CODES.items() if iso == language), language)
        return Tokenizer(self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, "transcribe", code)


def _sentences(words: list[Word], hypothesis: _Hypothesis, no_speech: float) -> list[SpeechSegment]:
    """Split, so that a hallucinated or looping sentence can be dropped without the real ones beside it."""
    from faster_whisper.transcribe import get_compression_ratio

    ends = [index for index, word in enumerate(words, 1) if word.text.endswith(SENTENCE_ENDS) or index == len(words)]
    sentences = [tuple(words[start:end]) for start, end in pairwise([0, *ends])]
    texts = ["".join(word.text for word in sentence) for sentence in sentences]
    return [
        SpeechSegment(
            sentence,
            hypothesis.language,
            hypothesis.language_probability,
            no_speech,
            hypothesis.log_probability,
            compression=get_compression_ratio(text * texts.count(text)),
        )
        for sentence, text in zip(sentences, texts, strict=True)
    ]
