"""Speech to timed words, with faster-whisper."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from framelore.config.models import ModelSettings
from framelore.models.calls import ModelError
from framelore.models.fetch import made_once, model_folder
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

BEAM_SIZE = 5
"""Wider mishears less and decodes more slowly."""
MAX_TOKENS_PER_SECOND = 14
"""Above the fastest speech in any script. It ends a decoder that loops on music."""
SPARE_TOKENS = 16
MIN_REST_SECONDS = 1.0
"""Where the decoder stops early, less sound than this is not worth another pass."""
NOISE_NO_SPEECH, NOISE_LANGUAGE = 0.6, 0.6
"""Sound with more chance of no speech, and no language likelier than this, is not decoded: that halves its cost."""
LOOP_COMPRESSION = 2.4
"""Text that compresses better than this repeats itself. It is OpenAI's own limit."""
FLUENT = -0.6
"""A mean log probability. Below it the next language is tried too, since an accent can pass for its home language."""
MIN_LANGUAGE_CHANCE = 0.02
LANGUAGE_WEIGHT = 0.15
"""What the language's log probability adds to the words'. Without it, a fluent translation could win."""
OPENING_MARKS = "\"'“¿¡([{-"
CLOSING_MARKS = "\"'.。,，!！?？:：”)]}、"


def converted_folder(settings: ModelSettings) -> Path:
    """The speech model in CTranslate2's format. Weights in transformers' format are converted once, into the cache."""
    source = model_folder(settings.speech, "models.speech")
    if (source / "model.bin").exists():
        return source
    files = sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in source.iterdir())
    version = hashlib.sha256(repr((source.resolve(), files)).encode()).hexdigest()[:12]
    target = settings.cache / f"{Path(settings.speech).name}-{version}"
    with made_once(target) as draft:
        if draft:
            _convert(source, draft)
    return target


def _convert(source: Path, folder: Path) -> None:
    import transformers
    from ctranslate2.converters import TransformersConverter

    transformers.logging.disable_progress_bar()
    converter = TransformersConverter(str(source), copy_files=["preprocessor_config.json"])
    converter.convert(str(folder), quantization="int8", force=True)
    transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(folder / "tokenizer.json"))


def reading_score(log_probability: float, language_probability: float) -> float:
    """Ranks readings of one sound in different languages."""
    return log_probability + LANGUAGE_WEIGHT * math.log(max(language_probability, 1e-9))


class _Reading(NamedTuple):
    tokenizer: Any
    tokens: list[int]
    log_probability: float
    language_probability: float


class Whisper:
    """Runs faster-whisper's steps itself: `transcribe` would encode the sound once for the language, once for the
    words and often again for the padding, and it can't choose among given languages."""

    def __init__(self, settings: ModelSettings) -> None:
        from faster_whisper import WhisperModel

        folder = str(converted_folder(settings))
        self._whisper = WhisperModel(folder, settings.device, compute_type="auto", cpu_threads=settings.threads or 0)

    def transcribe(self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]) -> list[SpeechSegment]:
        segments: list[SpeechSegment] = []
        start: float | None = 0.0
        while start is not None:
            heard, start = self._transcribe_window(samples, start, languages, vocabulary)
            segments += heard
        return segments

    def _transcribe_window(
        self, samples: Samples, start: float, languages: Sequence[str], vocabulary: Sequence[str]
    ) -> tuple[list[SpeechSegment], float | None]:
        """What is said in the 30 s from `start`, and where to go on from, if anywhere."""
        from faster_whisper.audio import pad_or_trim

        rest = samples[round(start * SAMPLE_RATE) :]
        window = rest[: self._whisper.feature_extractor.n_samples]
        seconds = done = len(window) / SAMPLE_RATE
        features = self._whisper.feature_extractor(window)[:, :-1]
        encoded = self._whisper.encode(pad_or_trim(features))
        ranked, no_speech = self._rank_languages(encoded), self._no_speech(encoded)
        if unknown := set(languages) - ranked.keys():
            raise ModelError(f"languages: the speech model does not know {', '.join(sorted(unknown))}.")
        segments = []
        if no_speech <= NOISE_NO_SPEECH or max(ranked.values()) >= NOISE_LANGUAGE:
            allowed = [(code, chance) for code, chance in ranked.items() if not languages or code in languages]
            reading = self._best_reading(encoded, allowed, vocabulary, seconds)
            pieces = _split_at_timestamps(reading, self._whisper.time_precision, seconds)
            # Two timestamps at the end are Whisper's sign that the speech goes on.
            if pieces and min(reading.tokens[-2:]) >= reading.tokenizer.timestamp_begin:
                done = max(pieces[-1]["end"], MIN_REST_SECONDS)
            self._whisper.add_word_timestamps(
                [pieces] if pieces else [],
                reading.tokenizer,
                encoded,
                features.shape[-1],
                OPENING_MARKS,
                CLOSING_MARKS,
                0,
            )
            segments = [_segment(piece, reading, no_speech, start) for piece in pieces if piece["words"]]
        return segments, start + done if len(rest) / SAMPLE_RATE - done >= MIN_REST_SECONDS else None

    def _rank_languages(self, encoded: Any) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        return {token.strip("<|>"): chance for token, chance in self._whisper.model.detect_language(encoded)[0]}

    def _no_speech(self, encoded: Any) -> float:
        """Asked with no vocabulary, since any prompt makes Whisper expect speech."""
        prompt = self._tokenizer("en").sot_sequence
        options = {"beam_size": 1, "max_length": len(prompt) + 1, "return_no_speech_prob": True}
        return self._whisper.model.generate(encoded, [prompt], **options)[0].no_speech_prob

    def _best_reading(
        self, encoded: Any, allowed: list[tuple[str, float]], vocabulary: Sequence[str], seconds: float
    ) -> _Reading:
        readings = [self._read(encoded, *allowed[0], vocabulary, seconds)]
        if readings[0].log_probability < FLUENT and len(allowed) > 1 and allowed[1][1] >= MIN_LANGUAGE_CHANCE:
            readings.append(self._read(encoded, *allowed[1], vocabulary, seconds))
        return max(readings, key=lambda reading: reading_score(reading.log_probability, reading.language_probability))

    def _read(self, encoded: Any, language: str, chance: float, vocabulary: Sequence[str], seconds: float) -> _Reading:
        from faster_whisper.transcribe import get_compression_ratio, get_suppressed_tokens

        whisper, tokenizer = self._whisper, self._tokenizer(language)
        prompt = whisper.get_prompt(tokenizer, [], hotwords=", ".join(vocabulary) + "." if vocabulary else None)
        # CTranslate2 generates at most half of max_length.
        max_length = 2 * (round(seconds * MAX_TOKENS_PER_SECOND) + SPARE_TOKENS) + len(prompt)
        # A loop is broken by forbidding repeats. The usual cure, sampling, would make replays differ.
        for no_repeats_of in (0, 4):
            result = whisper.model.generate(
                encoded,
                [prompt],
                beam_size=BEAM_SIZE,
                max_length=min(max_length, whisper.max_length),
                no_repeat_ngram_size=no_repeats_of,
                suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
                return_scores=True,
            )[0]
            tokens = result.sequences_ids[0]
            if get_compression_ratio(tokenizer.decode(tokens)) <= LOOP_COMPRESSION:
                break
        return _Reading(tokenizer, tokens, result.scores[0] * len(tokens) / (len(tokens) + 1), chance)

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        return Tokenizer(self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, "transcribe", language)


def _split_at_timestamps(reading: _Reading, tick: float, seconds: float) -> list[dict[str, Any]]:
    """The runs of text between timestamps, in the form that faster-whisper aligns."""
    first_timestamp = reading.tokenizer.timestamp_begin
    pieces: list[dict[str, Any]] = []
    text: list[int] = []
    start = 0.0
    for token in [*reading.tokens, first_timestamp + round(seconds / tick)]:
        if token < first_timestamp:
            text.append(token)
            continue
        time = min((token - first_timestamp) * tick, seconds)
        if text and start < seconds:
            pieces.append({"seek": 0, "start": start, "end": time, "tokens": text})
        text, start = [], time
    return pieces


def _segment(piece: dict[str, Any], reading: _Reading, no_speech: float, offset: float) -> SpeechSegment:
    from faster_whisper.transcribe import get_compression_ratio

    words = tuple(
        Word(word["word"], offset + float(word["start"]), offset + float(word["end"]), float(word["probability"]))
        for word in piece["words"]
    )
    compression = get_compression_ratio("".join(word.text for word in words))
    language = reading.tokenizer.language_code
    return SpeechSegment(words, language, reading.language_probability, no_speech, reading.log_probability, compression)
