"""What a replay tells of sound that it did not listen to, with scripted models."""

from framelore.daemon.connect import connect
from tests.daemon.page.rig import workers
from tests.daemon.replay.test_cards import replay, settings_in, silent, timeline
from tests.ingest.codec.test_mixing import ENGLISH_AND_GERMAN, LOW, SILENCE, joined, record, tone
from tests.ingest.films import H264

QUESTION = [{"question": 'Did anyone say "hospital"?'}]


def listening(folder):
    return connect(settings_in(folder, ("speech",)), create=True, workers=workers())


async def test_another_track_is_a_gap_until_one_is_chosen(tmp_path):
    path = record(tmp_path / "a.mka", SILENCE, tone(LOW), options=ENGLISH_AND_GERMAN, seconds=4)
    async with listening(tmp_path) as client:
        answer = (await replay(client, path, questions=QUESTION))[-1]
        assert answer["status"] == "unknown" and "another sound track" in answer["answer"]
        assert [text for _, _, text in await timeline(client, "gap")] == ["no hearing: other_track"]

        answer = (await replay(client, path, sound_track=1, questions=QUESTION))[-1]
        assert (answer["status"], answer["value"]) == ("answered", False)
        assert await timeline(client, "gap") == []


async def test_sound_after_time_stamps_that_start_again_is_a_gap(tmp_path):
    parts = [record(tmp_path / f"{seconds}.flac", SILENCE, seconds=seconds) for seconds in (7, 9)]
    async with listening(tmp_path) as client:
        *_, failure, answer = await replay(client, joined(tmp_path / "a.flac", *parts), questions=QUESTION)
        assert "start again" in failure["error"] and answer["status"] == "unknown"
        assert [(round(seconds), text) for _, seconds, text in await timeline(client, "gap")] == [
            (9, "no hearing: failed")
        ]


async def test_subtitles_of_a_silent_film_are_found_with_speech_alone(tmp_path):
    path = silent(tmp_path / "a.mp4", 4, *H264)
    (tmp_path / "a.srt").write_text("1\n00:00:02,000 --> 00:00:03,000\nTo the hospital\n")
    async with listening(tmp_path) as client:
        questions = [*QUESTION, {"question": 'Did anyone say "cabbage"?'}]
        *_, found, missing = await replay(client, path, start="2026-03-01T08:00", questions=questions)
        assert (found["value"], missing["status"]) == (True, "unknown")
        assert await timeline(client, "speech") == [(2, 1, "To the hospital")]
