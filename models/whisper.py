"""Speech to timed words, with faster-whisper."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from framelore.config.models import ModelSettings
from framelore.models.calls import ModelError
from framelore.models.fetch import model_folder
from framelore.models.skills import SAMPLE_RATE, Samples, SpeechSegment, Word

BEAM_SIZE = 5
"""Wider mishears less and decodes more slowly."""
MAX_TOKENS_PER_SECOND = 14
"""Above the fastest speech in any script. It ends a decoder that loops on music."""
SPARE_TOKENS = 16
MIN_REST_SECONDS = 1.0
"""Where the decoder stops early, less sound than this is not worth another pass."""
OPENING_MARKS = "\"'“¿¡([{-"
CLOSING_MARKS = "\"'.。,，!！?？:：”)]}、"


def converted_folder(settings: ModelSettings) -> Path:
    """The speech model in CTranslate2's format. Weights in transformers' format are converted once, into the cache."""
    source = model_folder(settings.speech, "models.speech")
    if (source / "model.bin").exists():
        return source
    files = sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in source.iterdir())
    version = hashlib.sha256(repr((source.resolve(), files)).encode()).hexdigest()[:12]
    target = settings.cache / "whisper" / f"{Path(settings.speech).name}-{version}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.exists():
                _convert(source, target)
    return target


def _convert(source: Path, target: Path) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoTokenizer

    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch) / "model"
        converter = TransformersConverter(str(source), copy_files=["preprocessor_config.json"])
        converter.convert(str(draft), quantization="int8")
        AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(draft / "tokenizer.json"))
        draft.rename(target)


class Whisper:
    """Runs faster-whisper's steps itself: `transcribe` would encode the sound once for the language, once for the
    words and often again for the padding, and it can't choose among given languages."""

    def __init__(self, settings: ModelSettings) -> None:
        from faster_whisper import WhisperModel

        folder = str(converted_folder(settings))
        self._whisper = WhisperModel(folder, settings.device, compute_type="auto", cpu_threads=settings.threads or 0)

    def transcribe(self, samples: Samples, languages: Sequence[str], vocabulary: Sequence[str]) -> list[SpeechSegment]:
        if unknown := set(languages) - set(self._whisper.supported_languages):
            raise ModelError(f"languages: the speech model does not know {', '.join(sorted(unknown))}.")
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
        from faster_whisper.tokenizer import Tokenizer
        from faster_whisper.transcribe import get_compression_ratio

        whisper = self._whisper
        rest = samples[round(start * SAMPLE_RATE) :]
        window = rest[: whisper.feature_extractor.n_samples]
        seconds = len(window) / SAMPLE_RATE
        features = whisper.feature_extractor(window)[:, :-1]
        encoded = whisper.encode(pad_or_trim(features))
        language, language_probability = self._choose_language(encoded, languages)
        tokenizer = Tokenizer(whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language)
        tokens, log_probability, no_speech = self._decode(encoded, tokenizer, vocabulary, seconds)

        pieces = _split_at_timestamps(tokens, tokenizer.timestamp_begin, whisper.time_precision, seconds)
        said = seconds
        # Two timestamps at the end are Whisper's sign that the speech goes on.
        if pieces and min(tokens[-2:]) >= tokenizer.timestamp_begin:
            said = max(pieces[-1]["end"], MIN_REST_SECONDS)
        if pieces:
            whisper.add_word_timestamps(
                [pieces], tokenizer, encoded, features.shape[-1], OPENING_MARKS, CLOSING_MARKS, 0.0
            )
        segments = [
            SpeechSegment(
                tuple(
                    Word(
                        word["word"],
                        start + float(word["start"]),
                        start + float(word["end"]),
                        float(word["probability"]),
                    )
                    for word in piece["words"]
                ),
                language,
                language_probability,
                no_speech,
                log_probability,
                get_compression_ratio(tokenizer.decode(piece["tokens"])),
            )
            for piece in pieces
            if piece["words"]
        ]
        return segments, start + said if len(rest) / SAMPLE_RATE - said >= MIN_REST_SECONDS else None

    def _choose_language(self, encoded: Any, languages: Sequence[str]) -> tuple[str, float]:
        """The likeliest allowed language. Its probability is among all, so that it still tells speech from noise."""
        if not self._whisper.model.is_multilingual:
            return "en", 1.0
        ranked = ((token.strip("<|>"), chance) for token, chance in self._whisper.model.detect_language(encoded)[0])
        return next((code, chance) for code, chance in ranked if not languages or code in languages)

    def _decode(
        self, encoded: Any, tokenizer: Any, vocabulary: Sequence[str], seconds: float
    ) -> tuple[list[int], float, float]:
        """Return the tokens, their mean log probability, and the chance that there is no speech."""
        from faster_whisper.transcribe import get_suppressed_tokens

        whisper = self._whisper
        prompt = whisper.get_prompt(tokenizer, [], hotwords=", ".join(vocabulary) + "." if vocabulary else None)
        # CTranslate2 generates at most half of max_length.
        max_length = 2 * (round(seconds * MAX_TOKENS_PER_SECOND) + SPARE_TOKENS) + len(prompt)
        result = whisper.model.generate(
            encoded,
            [prompt],
            beam_size=BEAM_SIZE,
            max_length=min(max_length, whisper.max_length),
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
            return_scores=True,
            return_no_speech_prob=True,
        )[0]
        no_speech = result.no_speech_prob
        if vocabulary:
            # A prompt makes Whisper expect speech, so ask again without it.
            bare = whisper.model.generate(
                encoded, [tokenizer.sot_sequence], beam_size=1, max_length=8, return_no_speech_prob=True
            )
            no_speech = bare[0].no_speech_prob
        tokens = result.sequences_ids[0]
        return tokens, result.scores[0] * len(tokens) / (len(tokens) + 1), no_speech


def _split_at_timestamps(tokens: list[int], first_timestamp: int, tick: float, seconds: float) -> list[dict[str, Any]]:
    """The runs of text between timestamps, in the form that faster-whisper aligns."""
    pieces: list[dict[str, Any]] = []
    text: list[int] = []
    start = 0.0
    for token in [*tokens, first_timestamp + round(seconds / tick)]:
        if token < first_timestamp:
            text.append(token)
            continue
        time = min((token - first_timestamp) * tick, seconds)
        if text and start < seconds:
            pieces.append({"seek": 0, "start": start, "end": time, "tokens": text})
        text, start = [], time
    return pieces
