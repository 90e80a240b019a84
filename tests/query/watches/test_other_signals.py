"""Watches over speech, taught states and key frames."""

from dataclasses import replace

import numpy as np
import pytest

from framelore.ingest.codec.probe import probe
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import KeyFrame, Picture, Recording, ScreenText, record_id
from framelore.memory.states.history import ZoneState
from framelore.models.client import ModelError, Models
from framelore.models.skills import SAMPLE_RATE, SpeechSegment, Word
from tests.ingest.films import H264, film
from tests.needs import ROOT
from tests.query.street import START, said, seen, watched
from tests.query.studio import sight_vectors
from tests.query.watches.test_tracked import EMBEDDER
from tests.query.watches.yard import follow, moments, occurrences, watch_for, yard
from tests.scripted import ScriptedServed

SAMPLE = ROOT / "examples" / "sample.mp4"


def heard(start, end, **fields):
    return watched(start, end, senses=("hearing",), **fields)


def starts(found):
    return [start for start, _ in found]


def state(name, start, end):
    when = {"stream": "cam", "start": START + start, "end": START + end, "known_at": START + end}
    return [ZoneState(id=record_id(ZoneState, "cam", START + start), zone="garage", state=name, **when)]


def key_frame(start, end, looks, shade=0):
    when = {"stream": "cam", "start": START + start, "end": START + end}
    jpeg = to_jpeg(np.full((8, 8, 3), shade, np.uint8))
    picture = Picture(id=record_id(Picture, "cam", START + start), jpeg=jpeg, **when)
    fields = {"reason": "drift", "picture": picture.id, "vector": sight_vectors([looks])[0]}
    return [picture, KeyFrame(id=record_id(KeyFrame, "cam", START + start), **fields, **when)]


async def test_a_word_fires_once_a_breath_and_only_when_final(tmp_path):
    unsure = [replace(said(90, "evacuate")[0], final=False)]
    talk = [said(10, "please evacuate now, Evacuate!"), said(30, "all is well"), said(60, "we evacuated"), unsure]
    async with yard(tmp_path, heard(0, 120), *talk) as resources:
        says = watch_for("says", phrases=["evacuate"])
        assert await occurrences(resources, says, 120) == [(11, 14), (61, 62)]
        first = (await follow(resources, says, 20))[0]
        assert first.text == "Heard: “please evacuate now, Evacuate!”"
        assert first.citations[0].kind == "speech"


async def test_a_word_fires_on_every_mention_and_says_when_it_only_sounded_so(tmp_path):
    late = [replace(said(84, "one more banana")[0], source="subtitles")]
    talk = [
        said(10, "banana"),
        said(16, "banana"),
        said(40, "Bananavi"),
        said(60, "a bandana"),
        said(80, "banana"),
        late,
    ]
    async with yard(tmp_path, heard(0, 120), *talk) as resources:
        says = watch_for("says", phrases=["banana"])
        assert starts(await occurrences(resources, says, 120)) == [10, 16, 40, 80]
        texts = [one.text for one in await follow(resources, says, 120)]
        assert "Heard something that sounds like “banana”: “Bananavi”" in texts
        assert 40 not in starts(await occurrences(resources, watch_for("exact", phrases=["banana"]), 120))


@pytest.mark.parametrize("has_voice", [True, False])
async def test_a_second_hearing_with_no_words_refutes_only_where_there_is_no_voice(tmp_path, has_voice):
    (one,) = said(4, "evacuate")
    talk = [replace(one, words=(replace(one.words[0], probability=0.2),))]
    path = SAMPLE if has_voice else film(tmp_path / "beeps.mp4", 10, *H264)
    async with yard(tmp_path, heard(0, 10), talk, script={"transcribe": lambda *_: []}) as resources:
        when = {"stream": "cam", "start": START, "end": START + 10}
        resources.footage.add_recording(Recording(id="r", path=str(path), fingerprint=probe(path).fingerprint, **when))
        assert starts(moments(await follow(resources, watch_for("says", phrases=["evacuate"]), 10))) == [4] * has_voice


async def test_a_doubtful_word_is_heard_a_second_time(tmp_path):
    talk = [said(start, "evacuate")[0] for start in (3, 16, 30)]
    talk = [replace(one, words=(replace(one.words[0], probability=0.2),)) for one in talk]
    hearings = [Word(" excavate", 2, 3, 0.9), Word(" evacuate", 2, 3, 0.9), Word(" evacuit", 2, 3, 0.3)]

    def transcribe(samples, languages, vocabulary):
        assert 5 < len(samples) / SAMPLE_RATE < 9
        return [SpeechSegment((hearings.pop(0),), "en")]

    async with yard(tmp_path, heard(0, 40), talk, script={"transcribe": transcribe}) as resources:
        when = {"stream": "cam", "start": START, "end": START + 40}
        resources.footage.add_recording(
            Recording(id="r", path=str(SAMPLE), fingerprint=probe(SAMPLE).fingerprint, **when)
        )
        assert starts(moments(await follow(resources, watch_for("says", phrases=["evacuate"]), 40))) == [16, 30]


async def test_a_stretch_of_talk_on_a_topic_is_one_occurrence(tmp_path):
    def about(start, text, cosine):
        return [replace(said(start, text)[0], vector=np.array([cosine, (1 - cosine**2) ** 0.5], np.float32))]

    talk = [
        about(10, "the interest rate rose", 0.2), about(100, "borrowing costs more", 0.7),
        about(400, "an interesting day", 0.45), about(600, "the bank cut again", 0.45), about(800, "rain", 0.1),
    ]  # fmt: skip
    script = {
        "embed_sentences": lambda texts: np.array([[1, 0]], np.float32),
        "rerank": lambda topic, passages: [0 if "bank" in passages[0] else -11],
    }
    async with yard(tmp_path, heard(0, 900), *talk, script=script) as resources:
        topic = watch_for("topic", phrases=["interest rates"])
        assert await occurrences(resources, topic, 900, step=10) == [(11, 103), (600, 604)]


async def test_the_real_models_find_a_topic_in_other_words(tmp_path, real_workers):
    lines = ["Gravitational potential energy is converted as the ball swings down.", "It is all on the line."]
    vectors = await Models(real_workers).embed_sentences(lines)
    talk = [replace(said(10 + 200 * n, line)[0], vector=vectors[n]) for n, line in enumerate(lines)]
    async with yard(tmp_path, heard(0, 400), talk, workers=real_workers) as resources:
        for topic, times in (("gravity", [10]), ("music", []), ("interest rates", [])):
            assert starts(moments(await follow(resources, watch_for("topic", phrases=[topic]), 400, step=50))) == times


async def test_an_exact_search_waits_for_what_not_forbids_and_reads_the_screen(tmp_path):
    when = {"stream": "cam", "start": START + 200, "end": START + 230}
    banner = [ScreenText(id=record_id(ScreenText, "cam", START + 200), text="RAIL STRIKE", lines=(), **when)]
    talk = [said(10, "a strike began"), said(16, "out of hunger"), said(100, "they walk out today")]
    async with yard(tmp_path, heard(0, 300), *talk, banner) as resources:
        search = watch_for("exact", phrases=['(strike OR "walk out") NOT hunger'])
        assert await occurrences(resources, search, 300, step=3) == [(101, 103), (200, 230)]


async def test_speech_and_silence(tmp_path):
    talk = [said(10, "hello there"), said(15, "hello again"), said(400, "bye")]
    async with yard(tmp_path, heard(0, 100), heard(200, 450), *talk) as resources:
        assert await occurrences(resources, watch_for("speech"), 450, step=5) == [(10, 17), (400, 401)]
        assert await occurrences(resources, watch_for("silence", seconds=120), 450, step=5) == [(320, 400)]


async def test_a_taught_state_holds_lasts_and_changes(tmp_path):
    states = [state("open", 0, 50), state("closed", 50, 100), state("open", 100, 100.4), state("closed", 100.4, 200)]
    states += [
        state("open", 200, 500),
        state("unknown", 500, 520),
        state("open", 520, 900),
        state("open", 1200, 1300),
        state("closed", 1300, 1400),
    ]
    async with yard(tmp_path, watched(0, 1400), *states) as resources:

        async def when(kind, name, **fields):
            return await occurrences(resources, watch_for(kind, zone="garage", states=[name], **fields), 1400, step=20)

        assert await when("state", "open") == [(0, 50), (200, 1300)]
        assert await when("state", "open", seconds=600) == [(800, 1300)]
        assert await when("change", "open") == [(200, 1300)]
        assert await when("change", "closed") == [(50, 200), (1300, None)]


async def test_a_thing_outside_the_detector_needs_both_the_embedder_and_the_vision_model(tmp_path):
    frames = [key_frame(0, 20, "porch"), key_frame(20, 40, "parcel"), key_frame(40, 60, "porch", 200)]
    frames += [key_frame(60, 70, "parcel", 200), key_frame(70, 90, "parcel", 200), key_frame(90, 120, "porch")]
    script = EMBEDDER | {"chance_of_yes": lambda image, question: 0.9 if image.mean() > 100 else 0.3}
    async with yard(tmp_path, watched(0, 120)[:1], *frames, script=script) as resources:
        parcel = watch_for("shows", phrases=["a parcel"])
        assert moments(await follow(resources, parcel, 120)) == [(60, 90)]
        assert sum(call.skill == "vision" for call in resources.models.workers.calls) == 2
        assert await occurrences(resources, parcel, 120) == [(60, 90)]


async def test_a_served_model_judges_an_action_while_its_subject_is_in_view(tmp_path):
    frames = [key_frame(0, 20, "room", 200), key_frame(20, 30, "room"), key_frame(30, 50, "room", 200)]
    served = ScriptedServed(lambda role, prompt, schema: {"shown": prompt.material[1].mean() > 100})
    records = [watched(0, 90)[:1], *frames, key_frame(50, 90, "room"), seen("person", 20, 49, "red")]
    async with yard(tmp_path, *records, served=served) as resources:
        falls = watch_for("shows", "person", phrases=["someone falls"], served=True)
        assert moments(await follow(resources, falls, 90)) == [(30, 50)]
        assert [prompt.material[0] for prompt in served.prompts] == ["someone falls"] * 2
        served.reply = lambda *_: None
        with pytest.raises(ModelError, match="served model"):
            await follow(resources, falls, 90)


async def test_a_served_model_is_shown_a_stored_frame_under_a_mask_that_is_newer(tmp_path):
    served = ScriptedServed(lambda *_: {"shown": True})
    streams = {"cam": {"masks": [[(0, 0), (0.5, 0), (0.5, 1), (0, 1)]]}}
    frame = key_frame(0, 60, "room", 200)
    async with yard(tmp_path, watched(0, 60)[:1], frame, served=served, streams=streams) as resources:
        await occurrences(resources, watch_for("shows", phrases=["someone falls"], served=True), 60)
        shown = served.prompts[0].material[1]
        assert shown[:, :3].max() == 0 and shown[:, 6:].min() > 100


async def test_a_late_subtitle_hides_no_next_mention(tmp_path):
    late = [replace(said(start, "one more banana")[0], source="subtitles") for start in (14, 27)]
    async with yard(tmp_path, heard(0, 60), said(10, "banana"), said(23, "banana"), late) as resources:
        assert [start for start, _ in await occurrences(resources, watch_for("says", phrases=["banana"]), 60)] == [
            10,
            23,
        ]
