"""A camera's card, as it comes, with scripted models."""

import os
import shutil
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from framelore.config.names import names_from
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.replay.replay import Replay, ReplayRequest
from framelore.daemon.replay.start_times import Clip, examine, line_up
from framelore.daemon.service import open_service
from framelore.ingest.codec.probe import MediaFile
from tests.daemon.page.rig import daemon, workers, yard
from tests.ingest.films import H264, ffmpeg, film, number

BERLIN = ZoneInfo("Europe/Berlin")
EIGHT = datetime(2026, 3, 1, 8, tzinfo=BERLIN).timestamp()


def settings_in(folder, stages=("sightings", "key_frames")):
    return load_settings(data=folder / "data", timezone="Europe/Berlin", defaults={"stages": stages})


@asynccontextmanager
async def memory(folder):
    async with connect(settings_in(folder), create=True, workers=workers()) as client:
        yield client


async def replay(client, *files, **request):
    reports = [report async for report in client.replay({"files": list(map(str, files)), **request})]
    return [report for report in reports if report.get("type") != "progress"]


async def timeline(client, kind):
    rows = [row async for row in client.rows("GET", "/api/timeline", {"kind": kind}, None)]
    return [(datetime.fromisoformat(row["time"]).timestamp() - EIGHT, row["duration"], row["text"]) for row in rows]


def silent(path, seconds, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return film(path, seconds, *options, sound=False)


async def test_each_clip_of_a_card_is_at_its_own_time_and_what_lies_between_was_not_watched(tmp_path):
    card = tmp_path / "card"
    silent(card / "a.mp4", 2, *H264, "-metadata", "creation_time=2026-03-01T17:30:00Z")
    silent(card / "b_20260301080000.mp4", 3, *H264)
    silent(card / "c.mp4", 4, *H264)
    for name in "a", "b_20260301080000", "c":
        (card / f"{name}.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{name[0]}\n")
    async with memory(tmp_path) as client:
        question = {"question": "How many dogs were there?", "since": "2026-03-01T09:00", "until": "2026-03-01T10:00"}
        zone, guess, answer = await replay(client, card, name="door", questions=[question])
        assert [(at, text) for at, _, text in await timeline(client, "speech")] == [(1, "b"), (4, "c"), (37801, "a")]
        assert await replay(client, card, name="door") == []
    async with memory(tmp_path) as client:
        question = {"question": 'When did anyone say "a" between 18:25 and 18:35?'}
        said = (await client.request("POST", "/api/ask", json=question)).json()
    assert said["answer"].startswith("At 18:30:01")
    assert "08:00:00 CET, as its name says" in zone["text"]
    assert Path(guess["file"]).name == "c.mp4" and "08:00:03 CET, is a guess" in guess["text"]
    assert answer["status"] == "unknown" and [gap["reason"] for gap in answer["gaps"]] == ["offline"]


async def test_a_start_that_the_user_or_the_name_gave_dates_a_recording_and_a_guess_does_not(tmp_path):
    plain, named = silent(tmp_path / "a.mp4", 1, *H264), silent(tmp_path / "b_20260301080000.mp4", 1, *H264)
    stamped = silent(tmp_path / "c.mp4", 1, *H264, "-metadata", "creation_time=2026-03-01T07:00:00Z")
    eight = "2026-03-01T08:00:00"
    async with memory(tmp_path) as client:
        await replay(client, plain, name="given", start=eight)
        await replay(client, named, name="named")
        await replay(client, stamped, name="chosen", time_from="metadata")
        await replay(client, plain, name="plain")
        await replay(client, plain, name="modified", time_from="modified")
        for name, start in ("stamped", None), ("confirmed", eight), ("unheeded", "2026-03-01T09:00:00"):
            await replay(client, stamped, name=name)
            await replay(client, stamped, name=name, start=start)
    async with open_service(settings_in(tmp_path), workers()) as service:
        request = ReplayRequest(files=[named], name="evaluated", start=eight)
        assert [report async for report in Replay(service.replay_context(), request, undated=True).run()]
    async with memory(tmp_path) as client:
        streams = [row async for row in client.rows("GET", "/api/streams", {}, None)]
    assert len(streams) == 9
    assert {row["name"] for row in streams if row["dated"]} == {"given", "named", "chosen", "confirmed"}


@pytest.mark.parametrize("later_first", [False, True])
async def test_what_two_clips_both_hold_is_taken_in_once(tmp_path, later_first):
    whole, parts = yard(tmp_path / "yard.mkv"), []
    for start, seconds in (0, 6), (3, 7):
        parts.append(tmp_path / f"20260301_08000{start}.mp4")
        ffmpeg("-i", whole, "-ss", start, "-t", seconds, "-an", "-sn", *H264, parts[-1])
        parts[-1].with_suffix(".srt").write_text(f"1\n00:00:0{4 - start},000 --> 00:00:0{5 - start},000\nSit!\n")
    async with memory(tmp_path) as client:
        for part in parts[::-1] if later_first else parts:
            await replay(client, part, name="yard")
        seen = await timeline(client, "sighting")
        assert seen[0][0] == pytest.approx(2, abs=0.5) and sum(row[1] for row in seen) == pytest.approx(5, abs=1)
        assert await timeline(client, "speech") == [(4, 1, "Sit!")]
        assert await timeline(client, "gap") == []


@pytest.mark.parametrize(
    ("name", "created", "source", "start", "is_guess"),
    [
        ("VID_20260301_080000", "07:00:10Z", "auto", 0, False),  # stamped at its end
        ("VID_20260301_080000", "13:00:00Z", "auto", 6 * 3600, False),  # filmed in another zone
        ("2026_0301_080000_001", "08:00:00Z", "auto", 0, True),  # local time, called UTC
        ("2026_0301_080000_001", "08:00:00Z", "metadata", 3600, False),
        ("ch1_20260301080000", "19:07:31Z", "auto", 0, True),  # exported later
        ("sent 2026-03-01 at 19.07.31", "07:00:00Z", "auto", 0, True),
        ("1300000000", "07:00:00Z", "auto", 0, False),
        ("03-01-2026 08-00-00", None, "auto", 0, True),
        ("03-02-2025 08-00-00", None, "auto", None, True),
        ("ch1_20260301080000", "07:00:00Z", "modified", 50, False),
        ("ch1_20260301080000", "07:00:00Z", "none", None, True),
    ],
)
def test_name_and_metadata_are_held_against_each_other(tmp_path, name, created, source, start, is_guess):
    path = silent(tmp_path / f"{name}.mp4", 10, *(["-metadata", f"creation_time=2026-03-01T{created}"] * bool(created)))
    os.utime(path, (EIGHT + 60, EIGHT + 60))
    clip = examine(path, BERLIN, source, None)
    assert (clip.start and clip.start - EIGHT, bool(clip.doubt)) == (start, is_guess)


def test_a_file_with_no_time_or_anothers_displaces_none_and_a_start_moves_all():
    def lined_up(starts, start=None):
        clips = [Clip(MediaFile(Path(name), 60, frozenset(), 0, ""), at) for name, at in starts.items()]
        return [(clip.file.path.name, clip.start) for clip in line_up(clips, start)]

    assert lined_up({"a": 900, "b": 100, "c": 100}) == [("b", 100), ("c", None), ("a", 900)]
    assert lined_up({"a": 100, "b": None, "c": 158}) == [("a", 100), ("c", 158), ("b", None)]
    assert lined_up({"a": 900, "b": 100}, 5000) == [("b", 5000), ("a", 5800)]
    assert lined_up({"a": None, "b": None}, 5000) == [("a", 5000), ("b", None)]


BARE = {
    "h265": ("-c:v", "libx265", "-x265-params", "log-level=none:vui-timing-info=0:pools=1", "-pix_fmt", "yuv420p"),
    "mjpeg": ("-f", "mjpeg"),
    "mjpg": ("-f", "mpjpeg", "-pix_fmt", "yuvj420p"),
}


@pytest.mark.parametrize("suffix", BARE)
async def test_a_guessed_frame_rate_is_told_and_a_given_one_times_what_is_seen(tmp_path, suffix):
    bare, start = tmp_path / f"yard.{suffix}", "2026-03-01T08:00:00"
    ffmpeg("-i", yard(tmp_path / "yard.mkv", 10), "-an", "-sn", *BARE[suffix], bare)
    async with memory(tmp_path) as client:
        assert await replay(client, bare, name="given", start=start, frame_rate=10) == []
        ((began, lasted, _),) = await timeline(client, "sighting")
        assert (began, lasted) == (pytest.approx(2, abs=0.5), pytest.approx(5, abs=0.7))
        (guess,) = await replay(client, bare, name="guessed", start=start)
    assert "25 frames a second is a guess" in guess["text"] and "--frame-rate" in guess["text"]


def test_the_start_and_end_in_a_bare_streams_name_give_its_rate(tmp_path):
    bare = silent(tmp_path / "ch1_20260301080000_20260301080004.h265", 4, *BARE["h265"])
    assert examine(bare, BERLIN, "auto", None).file.frame_rate == 10


async def test_a_folders_recordings_are_known_by_content_and_all_else_is_named(tmp_path, monkeypatch):
    card = tmp_path / "card"
    for seconds, (name, kind) in enumerate({"a.264": "h264", "b.media": "mp4", "c.LRV": "mp4"}.items(), 1):
        silent(card / name, seconds, *H264, "-f", kind)
    silent(card / "d.jpg", 1, "-frames:v", 1)
    (card / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nb.media\n#EXT-X-ENDLIST\n")
    (card / "locked").mkdir()
    os.mkfifo(card / "pipe")
    scandir = os.scandir

    def refusing(path):
        # Root reads any folder.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    async with memory(tmp_path) as client:
        reports = await replay(client, card, start="2026-03-01T08:00:00")
        assert [row["name"] async for row in client.rows("GET", "/api/streams", {}, None)] == ["a", "b"]
    assert [Path(one["file"]).name for one in reports[:-1]] == ["c.LRV", "d.jpg", "list.m3u8", "pipe"]
    assert reports[-1]["error"].endswith("locked: Permission denied.")


async def test_any_name_gives_a_stream_of_its_own_through_a_daemon_and_its_frames_later(tmp_path):
    names = {b"T\xfcr": "Tr", b"T\xf6r": "Tr-2", "Дверь": "Dver", "玄关": "XuanGuan", "-x": "x", "y" * 250: "y" * 60}
    (card := tmp_path / "card").mkdir()
    for tenths, name in enumerate(names, 10):
        shutil.move(silent(tmp_path / "next.mp4", tenths / 10, *H264), card / f"{os.fsdecode(name)}.mp4")
    (card / os.fsdecode(b"torn\xff.mp4")).write_text("not a recording")
    async with daemon(tmp_path / "data"), connect(settings_in(tmp_path)) as client:
        assert not client.holds_folder
        (failure,) = await replay(client, *sorted(card.iterdir()), start="2026-03-01T07:00:00Z")
    assert "torn\\xff.mp4: not a media file" in failure["error"]
    async with open_service(settings_in(tmp_path), workers()) as service:
        assert set(await service.resources.store.extents()) == set(names.values())
        for stream in names.values():
            assert number((await service.resources.footage.frame(stream, EIGHT + 0.55)).image) == 5


async def test_a_copy_under_the_same_name_is_stored_once_and_named(tmp_path):
    shutil.copy(silent(tmp_path / "card" / "a.mp4", 1, *H264), tmp_path / "card" / "b.mp4")
    async with memory(tmp_path) as client:
        (skipped,) = await replay(client, tmp_path / "card", name="door", start="2026-03-01T08:00:00")
    assert Path(skipped["file"]).name == "b.mp4" and skipped["text"].endswith("card/a.mp4.")


def test_a_long_name_has_room_for_any_number():
    assert {len(name) for name, _ in zip(names_from("y" * 99), range(2000), strict=False)} == {60, 62, 63, 64}
