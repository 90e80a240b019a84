"""Silero and Whisper on real sound."""

import re
import subprocess
import sys

import jiwer
import numpy as np
import pytest
from faster_whisper import decode_audio

from framelore.config.models import ModelSettings
from framelore.config.streams import StreamSettings
from framelore.ingest.media import Sound
from framelore.ingest.speech import Listener
from framelore.models.calls import ModelError
from framelore.models.skills import SAMPLE_RATE
from framelore.models.voice import STEP_SAMPLES, Silero
from framelore.models.whisper import converted_folder
from tests.needs import footage

pytestmark = pytest.mark.real


def sound_of(name, start=0, end=None):
    return decode_audio(str(footage(name)))[start * SAMPLE_RATE : end and end * SAMPLE_RATE]


def reading(name):
    return sound_of(f"audio/fleurs/fleurs-{name}.ogg"), footage(f"audio/fleurs/fleurs-{name}.txt").read_text("utf-8")


async def listen(models, samples, voice=None, **settings):
    listener, utterances = Listener("door", StreamSettings(**settings), models, voice), []
    for offset in range(0, len(samples), 3000):
        utterances += await listener.hear(Sound(offset / SAMPLE_RATE, samples[offset : offset + 3000]))
    return utterances + await listener.finish()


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


def test_listening_does_not_import_torch():
    code = "import sys, framelore.ingest.speech as speech; speech.Silero(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_each_language_is_heard_as_spoken(real_models):
    (german, german_text), (spanish, spanish_text) = reading("de-000"), reading("es-000")
    utterances = await listen(real_models, np.concatenate([german, np.zeros(2 * SAMPLE_RATE, np.float32), spanish]))
    for language, text in (("de", german_text), ("es", spanish_text)):
        assert jiwer.wer(plain(text), said(u for u in utterances if u.language == language)) < 0.35


@pytest.mark.thorough
async def test_a_lone_word_after_a_long_silence_is_heard_at_its_time(real_models):
    *_, last = await listen(real_models, sound_of("speech_video/auto_editor_example.mp4", 13))
    # With one word and no context, the small model may spell its last sound as a letter of its own.
    assert re.fullmatch(r"banana( \w)?", said([last])) and last.language == "en"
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
    class Deaf(Silero):
        def chances(self, steps):
            return np.zeros(len(steps), np.float32)

    heard = said(await listen(real_models, sound_of("speech_video/apollo15_hammer_feather.webm", 0, 17), Deaf()))
    assert "feather" in heard and "hammer" in heard


@pytest.mark.parametrize(
    "name",
    ["audio/nospeech_music_vibe_ace.ogg", "audio/nospeech_humpback.ogg", "speech_video/tears_of_steel_battle.webm"],
)
async def test_music_whales_and_explosions_give_no_word_even_with_a_vocabulary(real_models, name):
    assert await listen(real_models, sound_of(name, 0, 27), vocabulary=["Oyelaran", "Miso"], languages=["en"]) == []


@pytest.mark.thorough
async def test_the_vocabulary_sets_how_a_name_is_spelt(real_models):
    sound = sound_of("audio/ami_dev00.wav", 0, 10)
    assert "duguid" in said(await listen(real_models, sound, vocabulary=["Adam Duguid"]))


async def test_an_unknown_language_is_named(real_models):
    with pytest.raises(ModelError, match=r"languages: .* klingon"):
        await real_models.transcribe(np.zeros(SAMPLE_RATE, np.float32), ["klingon"])


def test_a_converted_folder_is_used_as_it_is(tmp_path):
    folder = converted_folder(ModelSettings())
    assert converted_folder(ModelSettings(speech=str(folder), cache=tmp_path)) == folder
    assert not any(tmp_path.iterdir())
