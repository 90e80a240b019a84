import shutil
from datetime import datetime
from itertools import pairwise

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from tests.daemon.conftest import ASKED_DURING_REPLAY
from tests.daemon.running import SAMPLE
from tests.ingest.films import ffmpeg
from tests.needs import footage

pytestmark = pytest.mark.real


async def rows(client, path, **params):
    return [row async for row in client.rows("GET", path, params, None)]


async def replay(client, *files, **request):
    reports = [report async for report in client.replay({"files": list(map(str, files)), **request})]
    return [report for report in reports if report.get("type") not in ("progress", "notice")]


def excerpt(path, start, seconds):
    ffmpeg("-ss", start, "-i", SAMPLE, "-t", seconds, "-vn", "-map_metadata", "-1", path)
    return path


def test_questions_during_replay_know_the_past_and_not_the_future(replayed_sample):
    _, during = replayed_sample
    assert [during[key]["value"] for key in ("someone", "no cat", "cat")] == [True, False, 1]
    assert "weather satellite" in during["carries"]["answer"].lower()
    assert during["too early"]["status"] == "unknown"


async def test_a_question_during_replay_and_the_same_one_afterwards_agree(replayed_sample, sample):
    for question in ASKED_DURING_REPLAY:
        during = replayed_sample[1][question["id"]]
        after = (await sample.request("POST", "/api/ask", json=question)).json()
        assert (after["status"], after["value"]) == (during["status"], during["value"]), question
        assert [item["kind"] for item in after["evidence"][:1]] == [item["kind"] for item in during["evidence"][:1]]
        for answer in (during, after):
            assert all(item["offset"] + item["duration"] <= question["at"] + 0.001 for item in answer["evidence"])


async def test_silence_brings_periodic_captions_and_speech_ends_them(sample):
    speech = await rows(sample, "/api/timeline", kind="speech")
    assert not [said for said in speech if 14 < said["offset"] < 45]
    assert "countdown" in speech[-1]["text"].lower() or "countdown" in speech[-2]["text"].lower()

    captions = await rows(sample, "/api/timeline", kind="caption")
    periodic = [caption["offset"] for caption in captions if caption["reason"] == "periodic"]
    assert periodic and all(13 < offset < 47 for offset in periodic)
    assert all(later["offset"] - earlier["offset"] <= 30 for earlier, later in pairwise(captions))
    assert any("cat" in caption["text"].lower() for caption in captions if 14 < caption["offset"] < 25)


async def test_a_file_replayed_again_under_its_name_is_stored_once_and_still_asked(sample, tmp_path):
    before = (await sample.request("GET", "/api/export")).text.count("\n")
    moved = shutil.copy(SAMPLE, tmp_path / "renamed.mp4")
    (answer,) = await replay(sample, moved, name="sample", questions=[{"question": "How many cats?", "at": 12}])
    assert answer["value"] == 0
    assert (await sample.request("GET", "/api/export")).text.count("\n") == before
    assert [stream["name"] for stream in await rows(sample, "/api/streams")] == ["sample"]


async def test_named_files_follow_one_another_and_bad_ones_stop_nothing(tmp_path, real_workers):
    first, second = excerpt(tmp_path / "a.wav", 0, 4), excerpt(tmp_path / "b.wav", 46, 7)
    (notes := tmp_path / "notes.mp4").write_text("not a film")
    async with connect(load_settings(data=tmp_path / "data"), create=True, workers=real_workers) as client:
        files = [first, tmp_path / "missing.mp4", notes, second]
        missing, not_media = await replay(client, *files, name="radio", start="2020-05-01T10:00:00Z")
        assert "missing.mp4" in missing["error"] and "notes.mp4" in not_media["error"]
        (mention,) = await rows(client, "/api/search", q="countdown", exact=True)
        assert 4 < mention["offset"] < 8
        assert datetime.fromisoformat(mention["time"]).strftime("%F %R") == "2020-05-01 10:00"

        (clash,) = await replay(client, excerpt(tmp_path / "c.wav", 4, 4), name="radio", start="2020-05-01T10:00:02Z")
        assert "already holds" in clash["error"]


async def test_files_with_one_name_in_two_folders_get_a_stream_each(tmp_path, real_workers):
    (tmp_path / "other").mkdir()
    files = excerpt(tmp_path / "Café 1.wav", 20, 2), excerpt(tmp_path / "other" / "Café 1.wav", 20, 3)
    async with connect(load_settings(data=tmp_path / "data"), create=True, workers=real_workers) as client:
        assert await replay(client, *files, *files) == []
        assert [stream["name"] for stream in await rows(client, "/api/streams")] == ["Cafe-1", "Cafe-1-2"]


async def test_a_cut_off_file_is_reported_and_what_it_holds_is_kept(tmp_path, real_workers):
    # The sample keeps all its sound at its end. A copy has it beside the picture, as a camera would.
    ffmpeg("-i", SAMPLE, "-t", 12, "-c", "copy", "-movflags", "faststart", cut := tmp_path / "cut.mp4")
    whole = cut.read_bytes()
    cut.write_bytes(whole[: len(whole) * 2 // 3])
    settings = load_settings(data=tmp_path / "data", defaults={"stages": ["speech"]})
    async with connect(settings, create=True, workers=real_workers) as client:
        failure, answer = await replay(client, cut, questions=[{"question": "Did anyone say welcome?"}])
    assert "cut.mp4" in failure["error"]
    assert answer["value"] is True


async def test_an_interrupted_replay_is_finished_by_the_next_with_nothing_doubled(tmp_path, real_workers):
    settings = load_settings(data=tmp_path / "data", defaults={"stages": ["speech"]})
    async with connect(settings, create=True, workers=real_workers) as client:
        reports = client.replay({"files": [str(SAMPLE)]})
        async for report in reports:
            if report.get("seconds", 0) > 6:
                break
        await reports.aclose()
    async with connect(settings, workers=real_workers) as client:
        await replay(client, SAMPLE)
        for word in ("welcome", "rocket", "countdown"):
            assert len(await rows(client, "/api/search", q=word, exact=True)) == 1


async def test_a_phone_recording_goes_all_the_way_through(tmp_path, real_workers):
    settings = load_settings(data=tmp_path / "data", defaults={"stages": ["key_frames", "speech", "episodes"]})
    async with connect(settings, create=True, workers=real_workers) as client:
        assert await replay(client, footage("formats/hevc_rotated_phone_editlist.mp4")) == []
        assert await rows(client, "/api/timeline", kind="scene")
