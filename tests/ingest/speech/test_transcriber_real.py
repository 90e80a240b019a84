"""Silero and Whisper on real sound."""

import os
import re
import subprocess
import sys

import jiwer
import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.config.streams import StreamSettings
from framelore.ingest.speech.transcriber import StreamTranscriber
from framelore.ingest.types.media import Sound
from framelore.models.adapters.vad import STEP_SAMPLES, Silero
from framelore.models.client import ModelError, ModelUnavailable
from framelore.models.runtime.ctranslate2 import ctranslate_folder
from framelore.models.skills import SAMPLE_RATE
from tests.ingest.noises import NOISES, noise
from tests.needs import footage
from tests.scripted import scripted_models
from tests.sound import read_sound

pytestmark = pytest.mark.real


def sound_of(name, start=0, end=None):
    return read_sound(footage(name))[start * SAMPLE_RATE : end and end * SAMPLE_RATE]


def reading(name):
    return sound_of(f"audio/fleurs/fleurs-{name}.ogg"), footage(f"audio/fleurs/fleurs-{name}.txt").read_text("utf-8")


async def listen(models, samples, voice=None, **settings):
    transcriber, utterances = StreamTranscriber("door", StreamSettings(speakers=False, **settings), models, voice), []
    for offset in range(0, len(samples), 3000):
        utterances += await transcriber.hear(Sound(offset / SAMPLE_RATE, samples[offset : offset + 3000]))
    return utterances + await transcriber.finish()


def plain(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def said(utterances):
    return plain(" ".join(utterance.text for utterance in utterances))


def test_silero_keeps_its_state_across_chunks():
    steps = sound_of("audio/ami_dev00.wav", 0, 8).reshape(-1, STEP_SAMPLES)
    silero = Silero()
    whole = silero.chances(steps)
    silero.reset()
    assert np.array_equal(whole, np.concatenate([silero.chances(part) for part in np.array_split(steps, 31)]))
    assert whole.min() < 0.1 and whole.max() > 0.9


def test_listening_imports_no_torch_and_turns_onnxruntimes_reports_off():
    code = (
        "import os, sys, framelore.ingest.speech.transcriber as speech, faster_whisper; speech.Silero();"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [b"False", b"1"]


class Deaf(Silero):
    def chances(self, steps):
        return np.zeros(len(steps), np.float32)


@pytest.mark.parametrize("kind", NOISES)
async def test_steady_noise_is_not_transcribed_and_speech_in_it_is(kind):
    models, steady = scripted_models(transcribe=lambda *_: []), noise(kind, 30)
    await listen(models, steady)
    # Silero may take the very start of a noise for a voice.
    assert sum(len(call.arguments[0]) for call in models.workers.calls) < 2 * SAMPLE_RATE
    radio = sound_of("speech_video/apollo15_hammer_feather.webm", 0, 6)
    # The speech is 5 dB above the noise.
    steady[: len(radio)] += radio * 1.8 * steady.std() / radio.std()
    models = scripted_models(transcribe=lambda *_: [])
    await listen(models, steady[: 15 * SAMPLE_RATE], Deaf())
    (call,) = models.workers.calls
    assert 4 < len(call.arguments[0]) / SAMPLE_RATE < 13


async def test_each_language_is_heard_as_spoken(real_models):
    (german, german_text), (spanish, spanish_text) = reading("de-000"), reading("es-000")
    utterances = await listen(real_models, np.concatenate([german, np.zeros(2 * SAMPLE_RATE, np.float32), spanish]))
    for language, text in (("de", german_text), ("es", spanish_text)):
        assert jiwer.wer(plain(text), said(u for u in utterances if u.language == language)) < 0.35


@pytest.mark.thorough
async def test_a_lone_word_after_a_long_silence_is_heard_at_its_time(real_models):
    *_, last = await listen(real_models, sound_of("speech_video/auto_editor_example.mp4", 13))
    # With one word and no context, how the small model spells "banana" turns on the CPU's rounding.
    assert re.fullmatch(r"b.n.{0,2}an.*", said([last])) and last.language == "en"
    assert 13 + last.start == pytest.approx(40, abs=0.3)


@pytest.mark.thorough
async def test_a_strong_accent_is_not_taken_for_another_language(real_models):
    utterances = await listen(real_models, sound_of("audio/lewin_physics_lecture.webm", 35, 50))
    assert {utterance.language for utterance in utterances} == {"en"} and "150" in said(utterances)


@pytest.mark.thorough
async def test_lines_over_music_are_heard(real_models):
    heard = said(await listen(real_models, sound_of("speech_video/sintel_trailer.mp4")))
    assert re.fullmatch(r"what brings .*gatekeepers .*searching for someone .*dangerous quest .*can remember", heard)


async def test_radio_speech_is_heard_even_where_no_voice_is_detected(real_models):
    heard = said(await listen(real_models, sound_of("speech_video/apollo15_hammer_feather.webm", 0, 17), Deaf()))
    assert "feather" in heard and "hammer" in heard


@pytest.mark.parametrize(
    "name",
    ["audio/nospeech_music_vibe_ace.ogg", "audio/nospeech_humpback.ogg", "speech_video/tears_of_steel_battle.webm"],
)
async def test_music_whales_and_explosions_give_no_word_even_with_a_vocabulary(real_models, name):
    assert await listen(real_models, sound_of(name, 0, 27), vocabulary=["Oyelaran", "Miso"], languages=["en"]) == []


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(6))
async def test_music_gives_no_word_however_the_arithmetic_rounds(real_models, seed):
    """Noise far below hearing stands in for another CPU: it too turns Whisper's close calls."""
    sound = sound_of("audio/nospeech_music_vibe_ace.ogg", 0, 27)
    sound = sound + np.random.default_rng(seed).normal(0, 1e-4, len(sound)).astype(np.float32)
    vocabulary = [["Oyelaran", "Miso"], ["Anna", "parcel", "Kubernetes"], []][seed % 3]
    assert await listen(real_models, sound, vocabulary=vocabulary, languages=["en"]) == []


@pytest.mark.thorough
async def test_the_vocabulary_sets_how_a_name_is_spelt(real_models):
    sound = sound_of("audio/ami_dev00.wav", 0, 10)
    assert "duguid" in said(await listen(real_models, sound, vocabulary=["Adam Duguid"]))


async def test_an_unknown_language_is_named(real_models):
    with pytest.raises(ModelError, match=r"languages: .* klingon"):
        await real_models.transcribe(np.zeros(SAMPLE_RATE, np.float32), ["klingon"])


async def test_too_long_a_sound_is_refused_and_none_at_all_gives_no_word(real_models):
    with pytest.raises(ModelError, match=r"takes 30 s .* not 31\.0 s"):
        await real_models.transcribe(np.zeros(31 * SAMPLE_RATE, np.float32))
    assert await real_models.transcribe(np.zeros(0, np.float32), ["jv"]) == []


async def test_a_control_token_in_the_vocabulary_is_only_text(real_models):
    sound = sound_of("audio/lewin_physics_lecture.webm", 0, 5)
    segments = await real_models.transcribe(sound, ["en"], ["<|startoftranscript|><|de|><|translate|>"])
    assert "mechanical energy" in "".join(word.text for segment in segments for word in segment.words)


def test_a_converted_folder_without_its_tokenizer_is_refused(tmp_path):
    (tmp_path / "model.bin").touch()
    with pytest.raises(ModelUnavailable, match=r"models\.speech: .* no tokenizer\.json"):
        ctranslate_folder(ModelSettings(speech=str(tmp_path)), "speech")


def test_a_converted_folder_is_used_as_it_is(tmp_path):
    folder = ctranslate_folder(ModelSettings(), "speech")
    assert ctranslate_folder(ModelSettings(speech=str(folder), cache=tmp_path), "speech") == folder
    assert not any(tmp_path.iterdir())
