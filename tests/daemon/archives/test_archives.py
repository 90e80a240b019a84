"""Saved footage, opened as whoever is handed it would. Each frame of the films shows its own number."""

import asyncio
import hashlib
import io
import json
import os
import subprocess
import zipfile
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime

import pytest

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import load_settings
from framelore.daemon.archives import archives
from framelore.daemon.archives.selection import ArchiveRequest
from framelore.daemon.cli.clip import save_clips
from framelore.daemon.cli.parser import build_parser
from framelore.daemon.connect import connect
from framelore.daemon.core.output import Printer
from framelore.daemon.service import open_service
from framelore.ingest.buffer import clip_files
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.intervals import IntervalSet
from tests.daemon.page.rig import SPOKEN, daemon, workers
from tests.daemon.replay.test_cards import memory, replay
from tests.daemon.running import eventually, pictures_in
from tests.daemon.yard import ADMIN, READER, TOKENS, application, bearer, yard_data
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import FPS, H264, START, Clip, film

TOP = [(0, 0), (1, 0), (1, 0.5), (0, 0.5)]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return film(tmp_path_factory.mktemp("films") / "usual.mp4", 12, *H264)


def unpacked(content):
    """The manifest and the files, once their checksums hold."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sums = {name: hashlib.sha256(one).hexdigest() for name, one in files.items()}
    assert files.pop("SHA256SUMS").decode() == "".join(f"{sums[name]}  {name}\n" for name in files)
    manifest = json.loads(files.pop("manifest.json"))
    listed = {one["name"]: (one["sha256"], one["bytes"]) for one in manifest["files"]}
    assert listed == {name: (sums[name], len(one)) for name, one in files.items()}
    return manifest, list(files.values())


def spans(rows, *keys):
    starts = [datetime.fromisoformat(row["start"]).timestamp() - START for row in rows]
    return [(round(at), round(at + row["duration"]), *map(row.get, keys)) for at, row in zip(starts, rows, strict=True)]


@asynccontextmanager
async def recorded(camera, **flags):
    settings = load_settings(data=camera.folder.with_name("data"), timezone="Europe/Berlin", **flags)
    async with open_service(settings, workers(), lambda: camera.now, footage=camera.footage) as service:
        yield service


async def planned(service, since, until, **fields):
    times = {key: datetime.fromtimestamp(START + at, UTC) for key, at in (("since", since), ("until", until))}
    return await service.archives.plan(ArchiveRequest(stream=["door"], **times, **fields))


async def saved(service, *span, **fields):
    return unpacked(b"".join([one async for one in service.archives.content(await planned(service, *span, **fields))]))


async def test_a_range_over_an_outage_and_a_change_of_codec_loses_no_frame_and_lists_the_gap(tmp_path, usual):
    camera = Camera(tmp_path)
    camera.send(usual)
    camera.now = START + 30
    camera.send(usual)
    camera.now = START + 43
    options = "-c:v", "libx265", "-x265-params", "keyint=20:open-gop=0:log-level=none:pools=1"
    camera.send(film(tmp_path / "wide.mp4", 3, *options, "-vf", "scale=1440:96,setsar=1"))
    async with recorded(camera) as service:
        manifest, files = await saved(service, 5, 100, lead=2)
        preview = (await planned(service, -60, 40)).preview.model_dump(mode="json")
    assert spans(manifest["files"], "picture") == [(3, 12, "copied"), (30, 42, "copied"), (43, 46, "re-encoded")]
    assert spans(manifest["gaps"])[0] == (12, 30) and spans(manifest["ranges"]) == [(3, 46)]
    assert spans(preview["gaps"], "reason")[0] == (-60, 0, "offline") and round(preview["seconds"]) == 22
    assert manifest["files"][0]["name"] == "door_2027-01-15_09-00-03+0100.mp4"
    first, second, third = map(Clip, files)
    assert first.numbers[0] in (29, 30) and first.numbers == list(range(first.numbers[0], 120))
    assert (second.numbers, third.numbers) == (list(range(120)), list(range(30)))
    assert len(second.beeps) == 12 and third.images[0].shape[1] == 1440


async def test_a_segment_that_is_gone_is_a_gap_and_the_rest_keeps_its_times(tmp_path, usual):
    camera = Camera(tmp_path)
    camera.send(usual).segments("door", START + 6, START + 6)[0].path.unlink()
    async with recorded(camera) as service:
        manifest, (file,) = await saved(service, 0, 12)
    assert spans(manifest["gaps"], "reason") == [(4, 8, "not_held")]
    assert Clip(file).times == pytest.approx([number / FPS for number in Clip(file).numbers], abs=0.15)


async def test_masks_hold_and_what_is_forgotten_stays_out_also_during_the_download(tmp_path, usual):
    camera = Camera(tmp_path, masks=[TOP])
    camera.send(usual)
    async with recorded(camera) as service:
        camera.footage.hidden = {"door": IntervalSet([(START + 5, START + 7)])}
        manifest, files = await saved(service, 0, 12)
        assert spans(manifest["gaps"], "reason") == [(5, 7, "forgotten")]
        assert [one["masked"] for one in manifest["files"]] == [True, True]
        for clip in map(Clip, files):
            assert max(image[:60].max() for image in clip.images) < 30 and not {*clip.numbers} & {*range(50, 70)}
        async with aclosing(service.archives.content(await planned(service, 0, 12))) as chunks:
            await anext(chunks)
            camera.footage.hidden = {"door": IntervalSet([(START + 5, START + 9)])}
            with pytest.raises(FrameloreError, match="forgotten or masked meanwhile"):
                [one async for one in chunks]


async def test_a_long_range_makes_several_files_and_holds_few_open(tmp_path, usual, monkeypatch):
    monkeypatch.setattr(clip_files, "FILE_SECONDS", 30)
    camera, most = Camera(tmp_path), 0
    camera.send(film(tmp_path / "long.mp4", 50, *H264))

    def counting(packet):
        nonlocal most
        most = max(most, len(os.listdir("/dev/fd")) - usually)
        return times_of(packet)

    times_of = clip_files.times_of
    monkeypatch.setattr(clip_files, "times_of", counting)
    async with recorded(camera) as service:
        plan, usually = await planned(service, 0, 50), len(os.listdir("/dev/fd"))
        manifest, files = unpacked(b"".join([one async for one in service.archives.content(plan)]))
        assert len(files) == 2 and not manifest["gaps"] and most < 8
        assert [number for file in files for number in Clip(file).numbers] == list(range(500))
        monkeypatch.setattr(archives, "MAX_HOURS", 0.01)
        with pytest.raises(InputError, match="are saved at once"):
            await planned(service, 0, 50)


async def test_recordings_are_named_by_their_date_or_else_by_the_place_in_them(tmp_path, usual, monkeypatch):
    async def saved_of(stream, **params):
        return unpacked((await client.request("GET", "/api/archive", params={"stream": stream, **params})).content)

    monkeypatch.setattr(clip_files, "FILE_SECONDS", 5)
    cards = [tmp_path / f"2026-10-25_{time}.mp4" for time in ("08-00-00", "08-00-30")]
    for card in cards:
        film(card, 2, *H264, "-metadata", f"comment={card.stem}")
    async with memory(tmp_path) as client:
        await replay(client, usual)
        await replay(client, *cards, name="card")
        manifest, files = await saved_of("usual", since=4, until=99, lead=1)
        assert [(one["name"], one["start"]) for one in manifest["files"]] == [
            ("usual_0h00m03s.mp4", None), ("usual_0h00m07s.mp4", None),
        ]  # fmt: skip
        assert {number for file in files for number in Clip(file).numbers} == set(range(30, 120))
        manifest, _ = await saved_of("card")
        assert [one["name"] for one in manifest["files"]] == [f"card_{card.stem}+0100.mp4" for card in cards]
        assert [(gap["start"], gap["reason"]) for gap in manifest["gaps"]] == [("2026-10-25T08:00:02+01:00", "offline")]
        everything = await client.request("GET", "/api/archive/preview", params={"since": "2020-01-01T00:00"})
        assert [one["stream"] for one in everything.json()["ranges"]] == ["card"]
        second = datetime.fromisoformat(manifest["files"][1]["start"]).timestamp()
        asked = {"stream": "card", "start": second - 9, "end": second + 2}
        headers = (await client.request("GET", "/api/clips", params=asked)).headers
        assert float(headers["x-clip-start"]) == second and "08-00-30+0100.mp4" in headers["content-disposition"]


async def test_a_reader_saves_the_hits_of_a_search_and_bad_requests_say_why(tmp_path):
    async with application(await yard_data(tmp_path), **TOKENS) as (_, http):
        assert (await http.get("/api/archive?stream=yard")).status_code == 401
        http.headers.update(bearer(READER))
        reply = await http.get("/api/archive?q=parcel OR gate&exact=true&lead=1")
        manifest, (file,) = unpacked(reply.content)
        assert reply.headers["content-disposition"] == f'attachment; filename="{manifest["name"]}.zip"'
        (saved_file,), hit = manifest["files"], manifest["hits"][0]
        assert (hit["text"], hit["file"]) == (SPOKEN, saved_file["name"]) and pictures_in(file) > 50
        assert hit["position"] == pytest.approx(hit["offset"] - saved_file["offset"], abs=0.01) and hit["position"] >= 1
        ranked = unpacked((await http.get("/api/archive?q=dog&hits=3")).content)[0]
        assert len(ranked["hits"]) == 3 and all(one["text"] in (None, SPOKEN) for one in ranked["hits"])
        example = to_jpeg(Clip(file).images[30])
        alike = unpacked((await http.post("/api/archive?hits=1", content=example)).content)[0]
        assert alike["search"] == "a picture" and [bool(one["file"]) for one in alike["hits"]] == [True]
        for query, status, cause in [
            ("", 400, "Say what to save"),
            ("stream=../x", 400, "no stream named"),
            ("stream=yard&since=9&until=3", 400, "later than until"),
            ("stream=yard&lead=nan", 400, "lead"),
            ("stream=yard&since=500&until=600", 404, "no footage"),
            ("q=unicorn&exact=true", 404, "found nothing"),
            ("q=dog&hits=500", 400, "at most 200"),
        ]:
            reply = await http.get(f"/api/archive?{query}")
            assert reply.status_code == status and cause in reply.json()["error"], query


async def test_the_command_overwrites_nothing_with_a_daemon_or_without(tmp_path, monkeypatch):
    async def clip(*words):
        args = build_parser().parse_args(["clip", "--stream", "yard", "--since", "2", "--until", "6", *map(str, words)])
        async with connect(load_settings(data=data), workers=workers()) as client:
            return await save_clips(args, client, None)

    data, out = await yard_data(tmp_path), tmp_path / "for the police"
    first = await clip("-o", out)
    assert "yard_0h00m02s.mp4  0:04" in Printer(UTC).saved(first)
    async with daemon(data, token=ADMIN):
        second = await clip("-o", out)
        assert second["path"] == first["path"] + "_2" and second["files"] == first["files"]
        await asyncio.to_thread(subprocess.run, ["sha256sum", "-c", "SHA256SUMS"], cwd=second["path"], check=True)
        await clip("-o", out / "all.zip")
        with pytest.raises(InputError, match="is there already"):
            await clip("-o", out / "all.zip")
        assert unpacked((out / "all.zip").read_bytes())[0]["files"] == first["files"]
        monkeypatch.setattr(archives, "write_file", lambda *_: None)
        with pytest.raises(FrameloreError, match="did not arrive whole"):
            await clip("-o", out / "none.zip")
    assert sorted(os.listdir(out)) == ["all.zip", "yard_0h00m02s", "yard_0h00m02s_2"]


async def test_downloads_are_limited_and_one_that_is_given_up_stops_its_work(tmp_path, monkeypatch):
    async def status():
        return (await http.get("/api/archive/preview?stream=yard")).status_code

    async def is_free():
        return await status() == 200

    stopped = []
    monkeypatch.setattr(archives, "MAX_AT_ONCE", 1)
    monkeypatch.setattr(archives, "write_file", lambda path, cut, stop: stopped.append(stop.wait(60)))
    async with daemon(await yard_data(tmp_path)) as http:
        async with http.stream("GET", "/api/archive?stream=yard"):
            assert await status() == 503
        await eventually(is_free)
    assert stopped == [True]
