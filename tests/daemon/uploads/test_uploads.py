"""Recordings that are sent over HTTP."""

import asyncio
import shutil
from types import SimpleNamespace

import av
import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.uploads import folder as upload_folder
from tests.daemon.page.rig import STAGES, daemon, reaches, uploaded, uploads, workers, yard
from tests.daemon.running import eventually, pictures_in, serving
from tests.daemon.yard import ADMIN, READER, TOKENS, application, bearer
from tests.ingest.films import H264, film
from tests.ingest.types.test_limits import crowded, wide


async def pieces(content):
    """A body that states no length."""
    yield content


async def test_a_file_beyond_the_limit_of_other_bodies_is_replayed_and_can_be_deleted(tmp_path):
    path = film(tmp_path / "big.mp4", 3, *H264, sound=False)
    padding = 21 << 20
    with path.open("ab") as file:
        file.write(padding.to_bytes(4) + b"free" + bytes(padding - 8))
    async with daemon(tmp_path / "data") as http:
        await uploaded(http, path)
        assert (tmp_path / "data/uploads/big").read_bytes() == path.read_bytes()
        (scene,) = (await http.get("/api/timeline?kind=scene&limit=1")).json()["items"]
        assert pictures_in((await http.get(scene["clip"])).content) > 5
        assert (await http.put("/api/uploads/BIG", content=b"")).status_code == 409
        assert (await http.post("/api/uploads/big/replay")).status_code == 409

        assert (await http.delete("/api/uploads/big")).status_code == 204
        assert await uploads(http) == {} and not list((tmp_path / "data/uploads").iterdir())
        assert (await http.get("/api/timeline?kind=scene")).json()["items"][0]["clip"] is None
        assert (await http.get("/api/streams/big/view")).json()["picture"], "a key frame stands in"


async def test_what_is_no_recording_or_has_no_room_is_refused_and_leaves_nothing(tmp_path, monkeypatch):
    folder = tmp_path / "data/uploads"
    private = film(tmp_path / "private.ts", 2, *H264, sound=False)
    whole = film(tmp_path / "whole.mp4", 2, *H264, sound=False).read_bytes()
    not_recordings = [
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{private}\n#EXT-X-ENDLIST\n".encode(),
        # FFmpeg plays this one, unless it is stopped.
        b"ffconcat version 1.0\nfile private\nduration 2\n",
        b"",
        b"plain words" * 100,
        whole[: len(whole) // 2],
    ]
    async with daemon(tmp_path / "data") as http:
        await uploaded(http, private)
        for content in not_recordings:
            reply = await http.put("/api/uploads/m3u8", content=content)
            assert reply.status_code == 400 and "not a whole video or sound file" in reply.text
        for name in ("..%2E", "a.srt", "_draft"):
            assert "name: " in (await http.put(f"/api/uploads/{name}", content=whole)).text
            assert (await http.delete(f"/api/uploads/{name}")).status_code == 404

        async def refusals():
            replies = [await http.put("/api/uploads/new", content=body) for body in (whole, pieces(whole))]
            assert [reply.status_code for reply in replies] == [413, 413]
            assert (await http.get("/api/uploads")).json()["room"] == len(whole) - 1
            return replies[1].text

        with monkeypatch.context() as patch:
            patch.setattr(upload_folder, "MAX_UPLOAD_BYTES", len(whole) - 1)
            assert "at most" in await refusals()
        with monkeypatch.context() as patch:
            free = upload_folder.SPARE_BYTES + len(whole) - 1
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free + 1000, total=10_000))
            assert "no room" in await refusals()

        async def state_of_half():
            return (await uploads(http)).get("half", {}).get("state", "gone")

        async def gone():
            return await state_of_half() == "gone"

        async def begun():
            return await state_of_half() == "receiving"

        _, sender = await asyncio.open_connection("127.0.0.1", http.base_url.port)
        sender.write(b"PUT /api/uploads/half HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n" + whole[:99])
        await eventually(begun)
        sender.close()
        await eventually(gone)
        assert [path.name for path in folder.iterdir()] == list(await uploads(http)) == ["private"]


async def test_a_file_beyond_the_limits_is_refused_with_the_cause_before_a_picture_is_decoded(tmp_path, monkeypatch):
    opened, real = [], av.open

    def spy(*arguments, **named):
        opened.append(named.get("options", {}))
        return real(*arguments, **named)

    monkeypatch.setattr(av, "open", spy)
    folder = upload_folder.UploadFolder(load_settings(data=tmp_path, disk={"min_free_bytes": 0}))
    for make, cause in ((wide, "its picture is 20000×16"), (crowded, "it has more than 200 tracks")):
        make(path := tmp_path / "a.mov")
        with pytest.raises(InputError, match=f"^big: {cause}"):
            await folder.write("big", 0, pieces(path.read_bytes()))
    assert opened and all("max_pixels" in options for options in opened)
    assert not list((tmp_path / "uploads").iterdir())


async def test_a_replay_that_the_daemon_cuts_short_is_finished_after_a_restart(tmp_path, caplog):
    scripted, looks = workers(), 0

    async def stall_midway(call):
        nonlocal looks
        looks += call.method == "detect"
        if call.method == "detect" and looks > 10:
            await asyncio.Event().wait()
        return await scripted.run(call)

    async def under_way():
        return looks > 10 and (await uploads(http))["yard"]

    content = yard(tmp_path / "yard.mkv").read_bytes()
    async with serving(tmp_path / "data", SimpleNamespace(run=stall_midway), defaults={"stages": STAGES}) as http:
        assert (await http.put("/api/uploads/yard", content=content)).status_code == 202
        upload = await eventually(under_way)
        assert upload["state"] == "replaying" and 0 < upload["progress"] < 1
    assert not [record for record in caplog.records if record.levelname == "ERROR"]

    async with daemon(tmp_path / "data") as http:
        assert (await uploads(http))["yard"]["state"] == "stopped"
        assert (await http.post("/api/uploads/yard/replay")).status_code == 202
        await reaches(http, "yard", "done")
        sightings = (await http.get("/api/timeline?kind=sighting")).json()["items"]
        assert [round(one["offset"]) for one in sightings] == [2, 12]
    async with daemon(tmp_path / "data") as http:
        assert (await uploads(http))["yard"]["state"] == "done"


async def test_a_folder_that_is_restored_elsewhere_uses_its_own_uploads_and_never_those_it_left(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    path = film(tmp_path / "talk.mp4", 3, *H264, sound=False)
    async with daemon(old) as http:
        await uploaded(http, path)
    shutil.copytree(old, new)
    async with daemon(new) as http:
        (scene,) = (await http.get("/api/timeline?kind=scene&limit=1")).json()["items"]
        assert pictures_in((await http.get(scene["clip"])).content) > 5
        await http.delete("/api/uploads/talk")
    async with daemon(new) as http:
        assert (await http.get(scene["clip"])).status_code == 404
        report = (await http.post("/api/forget", json={"streams": ["talk"], "confirm": True})).json()
        assert report["done"] and not report["files"]
    assert (old / "uploads/talk").read_bytes() == path.read_bytes()


async def test_half_an_upload_that_a_kill_left_is_gone_once_the_folder_is_opened(tmp_path):
    async with application(tmp_path / "data"):
        (folder := tmp_path / "data/uploads").mkdir()
    # The second is named as release 0.1.0 named them.
    for name in ("_talk", "_0a1b2c3d_talk", "_talk.cut", "whole"):
        (folder / name).write_bytes(b"private")
    async with application(tmp_path / "data"):
        assert [path.name for path in folder.iterdir()] == ["whole"]


async def test_one_that_waits_for_masks_still_does_after_a_restart_and_leaves_nothing_when_deleted(tmp_path):
    content = film(tmp_path / "a.mp4", 1, *H264, sound=False).read_bytes()
    async with application(tmp_path / "data") as (_, http):
        for name in ("kept", "spare"):
            await http.put(f"/api/uploads/{name}?hold=true", content=content)
    async with application(tmp_path / "data", defaults={"stages": STAGES}) as (_, http):
        assert [one["state"] for one in (await uploads(http)).values()] == ["held", "held"]
        await http.delete("/api/uploads/spare")
        await http.post("/api/uploads/kept/replay")
        await reaches(http, "kept", "done")
    assert [path.name for path in (tmp_path / "data/uploads").iterdir()] == ["kept"]


async def test_only_the_admin_sees_one_that_waits_for_masks(tmp_path):
    content = film(tmp_path / "a.mp4", 1, *H264, sound=False).read_bytes()
    async with application(tmp_path / "data", **TOKENS) as (_, http):
        await http.put("/api/uploads/party?hold=true", content=content, headers=bearer(ADMIN))
        admin, reader = [await http.get("/api/streams/party/view", headers=bearer(token)) for token in (ADMIN, READER)]
    assert admin.json()["picture"] and not reader.json().get("picture")
