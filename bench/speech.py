"""Word error rate (WER) of streamed speech against whole clips, and what is heard in radio, music and noise.

python -m bench.speech FOOTAGE [--only en de es scenes] [--model NAME]

The targets: streaming loses at most 2 points, each listed phrase is heard, and no word is where nobody speaks.
"""

import argparse
import asyncio
import time
from pathlib import Path

import jiwer
import numpy as np
from faster_whisper import WhisperModel

from framelore.config.models import ModelSettings
from framelore.config.streams import StreamSettings
from framelore.ingest.speech.transcriber import StreamTranscriber
from framelore.ingest.types.media import Sound
from framelore.models.client import Models
from framelore.models.runtime.ctranslate2 import ctranslate_folder
from framelore.models.skills import SAMPLE_RATE
from framelore.models.workers.pool import LocalWorkers
from tests.sound import read_sound

LANGUAGES = ("en", "de", "es")
PARTS = (*LANGUAGES, "scenes")
CHUNK = SAMPLE_RATE // 4
MAX_POINTS_LOST = 2
PHRASES = {
    "speech_video/apollo15_hammer_feather.webm": ["feather", "hammer", "falcon", "same time", "correct"],
    "speech_video/sintel_trailer.mp4": ["gatekeepers", "searching for someone", "dangerous quest", "been alone"],
    "audio/lewin_physics_lecture.webm": ["15 kilograms", "last lecture", "still alive"],
    "audio/nospeech_music_vibe_ace.ogg": [],
    "audio/nospeech_humpback.ogg": [],
    "speech_video/tears_of_steel_battle.webm": [],
}
"""What must be heard in each. With no phrase, no word may be."""

plain = jiwer.Compose([jiwer.ToLowerCase(), jiwer.SubstituteRegexes({r"[\W_]+": " "}), jiwer.Strip()])


async def stream(samples, models):
    transcriber, utterances = StreamTranscriber("bench", StreamSettings(speakers=False), models), []
    for offset in range(0, len(samples), CHUNK):
        utterances += await transcriber.hear(Sound(offset / SAMPLE_RATE, samples[offset : offset + CHUNK]))
    return " ".join(utterance.text for utterance in utterances + await transcriber.finish())


async def word_error(footage, language, models, whole):
    """The clips are streamed end to end, so the segmenter must find its own cuts. Neither side is told the language."""
    files = sorted((footage / "audio/fleurs").glob(f"fleurs-{language}-*.ogg"))
    truth = plain(" ".join(file.with_suffix(".txt").read_text(encoding="utf-8") for file in files))
    clips = [read_sound(file) for file in files]
    stream_error = 100 * jiwer.wer(truth, plain(await stream(np.concatenate(clips), models)))
    by_clip = " ".join(segment.text for clip in clips for segment in whole.transcribe(clip)[0])
    clip_error = 100 * jiwer.wer(truth, plain(by_clip))
    print(f"{language}: {len(truth.split())} words, whole clips {clip_error:.1f}%, streamed {stream_error:.1f}%")
    return stream_error - clip_error <= MAX_POINTS_LOST


async def scene(file, phrases, models):
    samples, began = read_sound(file), time.monotonic()
    heard = plain(await stream(samples, models))
    pace = (time.monotonic() - began) * SAMPLE_RATE / len(samples)
    missed = [phrase for phrase in phrases if phrase not in heard]
    print(f"{file.name}: {len(heard.split())} words, missed {missed or 'none'}, in {pace:.2f} of its length")
    return not missed and bool(heard) == bool(phrases)


async def main(footage, only, model):
    settings, passed = ModelSettings(speech=model), []
    with LocalWorkers(settings) as workers:
        await workers.load(["speech"])
        models = Models(workers)
        whole = WhisperModel(str(ctranslate_folder(settings, "speech")), compute_type="auto")
        for language in LANGUAGES:
            if language in only:
                passed.append(await word_error(footage, language, models, whole))
        if "scenes" in only:
            passed += [await scene(footage / name, phrases, models) for name, phrases in PHRASES.items()]
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default=ModelSettings().speech)
    raise SystemExit(0 if asyncio.run(main(**vars(parser.parse_args()))) else "A target was missed.")
