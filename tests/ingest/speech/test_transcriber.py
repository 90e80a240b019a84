"""The transcriber's logic, on a made-up language: a word is a tone, and its loudness says which word it is."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from framelore.config.streams import StreamSettings
from framelore.ingest.speech.transcriber import StreamTranscriber, Unheard, from_cue
from framelore.ingest.types.media import Cue, Sound
from framelore.ingest.types.observations import Retraction
from framelore.models.client import ModelError
from framelore.models.skills import SAMPLE_RATE, SpeechSegment, Word
from tests.scripted import scripted_models

START = 1_772_000_000.0
WORD_SECONDS, GAP_SECONDS = 0.4, 0.1
TICK = SAMPLE_RATE // 100


def quiet(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def tone(seconds, level):
    return np.resize(np.float32([level] * 8 + [-level] * 8), round(seconds * SAMPLE_RATE))


def say(*numbers):
    return np.concatenate([part for n in numbers for part in (tone(WORD_SECONDS, 0.2 + n / 1000), quiet(GAP_SECONDS))])


def music(seconds):
    """Rising notes, too soft for ToneVoice."""
    phase = np.cumsum(np.linspace(180, 260, round(0.3 * SAMPLE_RATE))) * 2 * np.pi / SAMPLE_RATE
    note = sum(np.sin(harmonic * phase) for harmonic in range(1, 13)).astype(np.float32) / 100
    return np.resize(np.concatenate([note, quiet(0.2)]), round(seconds * SAMPLE_RATE))


class ToneVoice:
    def chances(self, steps):
        return (np.abs(steps).max(axis=1, initial=0) > 0.15).astype(np.float32)

    def reset(self):
        pass


def read_tones(samples, languages=(), vocabulary=()):
    """A word that is cut comes out as "?", and every tenth ends a sentence."""
    words, tick = [], 0
    for level, run in groupby(np.abs(samples[::TICK])):
        start, tick = tick / 100, tick + len(list(run))
        if level > 0.15:
            number = round((float(level) - 0.2) * 1000)
            text = f" w{number}{'.' * (number % 10 == 9)}" if tick / 100 - start > WORD_SECONDS - 0.03 else " ?"
            words.append(Word(text, start, tick / 100))
    return [SpeechSegment(tuple(words), "en")] if words else []


class Ear:
    def __init__(self, transcribe=read_tones, **settings):
        self.models = scripted_models(transcribe=transcribe)
        self.transcriber = StreamTranscriber(
            "door", StreamSettings(speakers=False, **settings), self.models, ToneVoice()
        )
        self.time = START

    @property
    def calls(self):
        return [call.arguments for call in self.models.workers.calls]

    async def hear(self, *parts, chunk=8000):
        samples, records = np.concatenate(parts), []
        for offset in range(0, len(samples), chunk):
            sound, settled = Sound(self.time, samples[offset : offset + chunk]), self.transcriber.settled
            self.time = sound.end
            heard = await self.transcriber.hear(sound)
            assert all(record.start >= settled for record in heard) and self.transcriber.settled >= settled
            records += heard
        return records

    async def hear_all(self, *parts, **options):
        return await self.hear(*parts, **options) + await self.transcriber.finish()


def texts(records):
    return [record.text for record in records]


def numbers(records):
    return [word.text.strip(" w.") for record in records for word in record.words]


async def test_an_utterance_comes_soon_after_its_pause_with_its_word_times():
    (utterance,) = await Ear().hear(quiet(3), say(1, 2), quiet(2))
    assert (utterance.text, utterance.language, utterance.final) == ("w1 w2", "en", True)
    times = [time - START for word in utterance.words for time in (word.start, word.end)]
    assert times == pytest.approx([3, 3.4, 3.5, 3.9], abs=0.04)


async def test_silence_a_hum_and_a_knock_cost_no_call():
    ear = Ear()
    assert await ear.hear_all(tone(40, 0.1), quiet(10), tone(0.2, 0.1), quiet(10)) == []
    assert ear.calls == [] and ear.transcriber.settled == pytest.approx(ear.time)


async def test_scattered_sounds_share_one_call():
    ear = Ear()
    await ear.hear_all(*[music(1), quiet(3)] * 6)
    assert len(ear.calls) == 1


@pytest.mark.parametrize("spoken", [range(150), [n for n in range(170) if n % 10 != 9]], ids=["sentences", "no stops"])
async def test_speech_with_no_pause_is_cut_between_words(spoken):
    ear = Ear()
    assert numbers(await ear.hear_all(say(*spoken))) == [str(number) for number in spoken]
    assert max(len(samples) for samples, *_ in ear.calls) <= 30 * SAMPLE_RATE and len(ear.calls) <= 4


async def test_utterances_are_whole_sentences():
    utterances = await Ear().hear_all(say(*range(80)))
    assert [len(utterance.words) for utterance in utterances] == [10] * 8
    assert len({utterance.id for utterance in utterances}) == 8


@hypothesis_settings(max_examples=10)
@given(st.integers(300, 200_000), st.lists(st.sampled_from([0.1, 1, 2, 7]), min_size=1, max_size=4))
async def test_neither_chunk_size_nor_peeks_change_what_is_heard(chunk, pauses):
    parts = [part for pause in pauses for part in (say(*range(25)), quiet(pause))]
    peeker, records = Ear(), []
    for part in parts:
        records += await peeker.hear(part, chunk=chunk) + await peeker.transcriber.peek()
    records += await peeker.transcriber.finish()
    kept = [record for record in {r.id: r for r in records}.values() if not isinstance(record, Retraction)]
    assert sorted(kept, key=lambda record: record.start) == await Ear().hear_all(*parts)


async def test_a_peek_gives_the_words_so_far_under_their_final_id():
    ear = Ear()
    assert await ear.transcriber.peek() == []
    await ear.hear(say(1, 2))
    (early,) = await ear.transcriber.peek()
    assert await ear.transcriber.peek() == [] and len(ear.calls) == 1
    (final,) = await ear.hear(say(3), quiet(3))
    assert (early.text, early.final, final.text, final.final, final.id) == ("w1 w2", False, "w1 w2 w3", True, early.id)


async def test_a_passage_that_ends_as_it_was_peeked_is_not_transcribed_again():
    ear = Ear()
    await ear.hear(say(1, 2), quiet(1))
    (early,) = await ear.transcriber.peek()
    assert await ear.hear(quiet(2)) == [replace(early, final=True)] and len(ear.calls) == 1


async def test_peeked_words_that_prove_wrong_are_withdrawn():
    ear = Ear(lambda samples, *_: read_tones(samples) if len(ear.calls) == 1 else [])
    await ear.hear(say(1, 2))
    (early,) = await ear.transcriber.peek()
    (last,) = await ear.hear_all(say(3))
    assert isinstance(last, Retraction) and last.id == early.id


async def test_a_jump_in_time_closes_the_utterance_and_jitter_does_not():
    ear = Ear()
    await ear.hear(say(1))
    ear.time += 0.05
    assert await ear.hear(say(2)) == []
    ear.time = START + 60
    assert texts(await ear.hear(say(3))) == ["w1 w2"]
    (last,) = await ear.transcriber.finish()
    assert (last.text, last.start) == ("w3", pytest.approx(START + 60, abs=0.04))
    assert texts(await ear.hear_all(say(4))) == ["w4"]


async def test_a_failed_call_costs_only_its_own_passage():
    def transcribe(samples, *_):
        if len(ear.calls) == 2:
            raise ModelError("The worker died.")
        return read_tones(samples)

    ear = Ear(transcribe)
    with pytest.raises(Unheard, match="worker died") as lost:
        await ear.hear(say(1), quiet(3), say(2), quiet(3), say(3), chunk=10**6)
    assert (lost.value.start - START, lost.value.end - START) == pytest.approx((3.1, 4.3), abs=0.1)
    assert ear.transcriber.settled <= START
    assert texts(await ear.transcriber.finish()) == ["w1", "w3"]


DOUBTS = [{"no_speech": 0.7}, {"log_probability": -1.3}, {"language_probability": 0.3}]


@pytest.mark.parametrize(
    ("signals", "with_voice", "without"),
    [
        ({}, True, True),
        *((doubt, True, False) for doubt in DOUBTS),
        (DOUBTS[0] | DOUBTS[1] | DOUBTS[2], True, False),
        (DOUBTS[0] | DOUBTS[1] | DOUBTS[2] | {"words": (Word(" Thanks", 0.5, 1.5, 0.3),)}, False, False),
        ({"words": (Word(" la", 0.5, 1.5), Word(" la", 1.5, 1.5), Word(" la", 1.5, 1.5))}, False, False),
        ({"compression": 9}, False, False),
        ({"words": (Word(" You", 0.5, 1.5, 0.02),)}, False, False),
        ({"words": (Word(" ♪", 0.5, 1.5),)}, False, False),
    ],
)
async def test_words_with_no_voice_under_them_need_every_signal(signals, with_voice, without):
    segment = replace(SpeechSegment((Word(" Hello", 0.5, 1.5),), "en"), **signals)
    assert bool(await Ear(lambda *_: [segment]).hear_all(say(1, 2, 3))) == with_voice
    assert bool(await Ear(lambda *_: [segment]).hear_all(music(2))) == without


async def test_unlikely_words_over_music_are_dropped_though_a_note_passes_for_a_voice():
    sound = music(2), say(1), music(2)
    words = (Word(" Let's", 2.0, 2.2), Word(" go.", 2.2, 2.4))
    unlikely, likely = (SpeechSegment(words, "en", log_probability=value) for value in (-1.4, -0.4))
    assert await Ear(lambda *_: [unlikely]).hear_all(*sound) == []
    assert texts(await Ear(lambda *_: [likely]).hear_all(*sound)) == ["Let's go."]


async def test_a_voice_that_the_model_skipped_is_listened_to_again():
    def transcribe(samples, *_):
        (segment,) = read_tones(samples)
        if len(ear.calls) > 1:
            return [replace(segment, language="de")]
        return [replace(segment, words=segment.words[:2]), replace(segment, words=segment.words[5:])]

    ear = Ear(transcribe)
    utterances = await ear.hear_all(say(1, 2), quiet(1), say(33, 44, 55), quiet(1), say(6))
    assert [(u.text, u.language) for u in utterances] == [("w1 w2", "en"), ("w33 w44 w55", "de"), ("w6", "en")]
    assert utterances[1].start == pytest.approx(START + 2, abs=0.04)


async def test_a_passage_on_which_the_model_loops_is_heard_in_halves():
    ear = Ear(
        lambda samples, *_: [replace(s, compression=9 if len(ear.calls) == 1 else 1) for s in read_tones(samples)]
    )
    assert numbers(await ear.hear_all(say(*range(20)))) == [str(number) for number in range(20)]


async def test_a_word_that_is_stretched_over_a_pause_gets_the_time_of_its_voice():
    ear = Ear(lambda *_: [SpeechSegment((Word(" w1", 0, 0.3), Word(" w2", 0.3, 1.8)), "en")])
    (utterance,) = await ear.hear_all(say(1), quiet(0.9), say(2))
    assert utterance.words[1].start == pytest.approx(START + 1.4, abs=0.04)


async def test_words_with_wrong_times_are_not_heard_twice():
    def transcribe(samples, *_):
        (segment,) = read_tones(samples)
        hurried = (replace(word, start=word.start * 0.7, end=word.end * 0.7) for word in segment.words)
        return [replace(segment, words=tuple(w for w in hurried if w.text != " ?"))]

    ear = Ear(transcribe)
    assert numbers(await ear.hear_all(say(*range(1, 9)))) == list("12345678")
    assert len(ear.calls) == 2


@pytest.mark.parametrize(
    ("chance", "usual_chance", "language", "calls"),
    [(0.3, 0.6, "en", 2), (0.4, 0.2, "en", 3), (0.3, 0.01, "en", 3), (0.7, 0.01, "de", 3), (0.95, 0, "de", 3)],
)
async def test_the_last_language_is_tried_first_and_holds_against_an_unsure_one(chance, usual_chance, language, calls):
    def transcribe(samples, languages, _):
        (segment,) = read_tones(samples)
        if languages:
            return [replace(segment, language=languages[0], language_probability=usual_chance, log_probability=-0.1)]
        return [segment if len(ear.calls) == 1 else replace(segment, language="de", language_probability=chance)]

    ear = Ear(transcribe)
    utterances = await ear.hear_all(say(1, 2, 3, 4), quiet(3), say(5))
    assert [utterance.language for utterance in utterances] == ["en", language] and len(ear.calls) == calls


async def test_speech_that_gives_nothing_in_the_last_language_is_heard_in_its_own():
    def transcribe(samples, languages, _):
        return [] if languages else [replace(read_tones(samples)[0], language="de" if len(ear.calls) > 1 else "en")]

    ear = Ear(transcribe)
    assert [u.language for u in await ear.hear_all(say(1, 2, 3, 4), quiet(3), say(5))] == ["en", "de"]


async def test_the_streams_languages_and_vocabulary_reach_the_model():
    ear = Ear(languages=["en", "DE"], vocabulary=["Oyelaran"])
    await ear.hear_all(say(1))
    assert [call[1:] for call in ear.calls] == [(("en", "de"), ("Oyelaran",))]


def test_a_subtitle_is_an_utterance_that_can_be_cut_by_word():
    utterance = from_cue("door", Cue(10, 14, "Good morning,\n  my friend", "en"))
    assert (utterance.text, utterance.source, utterance.end) == ("Good morning, my friend", "subtitles", 14)
    assert utterance.as_of(12.5).text == "Good morning,"
    assert utterance.as_of(14) == utterance
    assert utterance.id != from_cue("door", Cue(10, 14, "Hello")).id


@pytest.mark.parametrize(
    ("cue", "is_spared"),
    [
        (Cue(START + 1, START + 4, "All that the speaker says is written here.", "en"), True),
        (Cue(START + 1, START + 2, "Only its start is here.", "en"), False),
        (Cue(START + 1, START + 4, "Alles, was er sagt, steht hier übersetzt.", "de"), False),
        (Cue(START + 1, START + 4, "[A crowd is cheering, far away in the town]", "en"), False),
        (Cue(START + 1, START + 4, "London", "en"), False),
    ],
)
async def test_only_a_passage_that_subtitles_tell_is_not_recognised(cue, is_spared):
    ear = Ear(languages=["en"])
    ear.transcriber.subtitled.add(cue)
    heard = await ear.hear_all(quiet(1), say(1, 2, 3, 4, 5, 6), quiet(3), say(7, 8))
    assert numbers(heard) == list("78" if is_spared else "12345678")
