"""Forgetting a part of an upload. A dog crosses from 2 to 7 s of every ten, and a subtitle at 3 s tells of a parcel."""

import asyncio
import io
import os
import shutil
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import av
import httpx
import pytest

from framelore.config.settings import load_settings
from framelore.daemon.lifecycle import daemon_app
from framelore.daemon.service import open_service
from framelore.daemon.uploads import cuts
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.files.cutting import CannotCut
from tests.daemon.page.rig import daemon, red_block, uploaded, uploads, workers, yard
from tests.daemon.running import eventually
from tests.daemon.test_forget import files_with, opened
from tests.daemon.yard import application
from tests.needs import ROOT

PART = {"streams": ["yard"], "since": 1.45, "until": 8.45}
REST = [*range(15), *range(85, 200)]


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    async def send():
        async with daemon(folder / "data") as http:
            await uploaded(http, yard(folder / "yard.mkv"))

    folder = tmp_path_factory.mktemp("sent")
    asyncio.run(send())
    return folder / "data"


@pytest.fixture
def data(sent, tmp_path):
    return shutil.copytree(sent, tmp_path / "data")


def tenths(data):
    """When each frame of the folder's one file is shown."""
    (path,) = (data / "uploads").iterdir()
    with av.open(path) as container:
        return [round(frame.time * 10) for frame in container.decode(video=0)]


def forget(http, **changes):
    return http.post("/api/forget", json={**PART, "confirm": True, **changes})


async def unfinished(http):
    return "framelore_forget_unfinished 0.0" not in (await http.get("/metrics")).text


async def check_second_dog(http):
    (seen,) = (await http.get("/api/timeline?kind=sighting")).json()["items"]
    assert (await http.get(seen["frame"])).is_success
    start = (await http.get("/api/streams")).json()["items"][0]["start"]
    zero = datetime.fromisoformat(start).timestamp()
    clip = await http.get("/api/clips", params={"stream": "yard", "start": zero + 10, "end": zero + 19})
    with av.open(io.BytesIO(clip.content)) as container:
        times = [frame.time for frame in container.decode(video=0) if red_block(frame.to_ndarray(format="rgb24"))]
    assert (times[0], times[-1]) == pytest.approx((2, 7), abs=0.15)


async def test_the_rest_has_its_clips_also_after_a_move_and_no_file_holds_the_part(data, tmp_path):
    async with daemon(data) as http:
        preview = (await forget(http, confirm=False)).json()
        assert (preview["uploads"], preview["cut_uploads"], preview["files"]) == ([], ["yard"], [])
        assert data / "uploads/yard" in files_with(data, "parcel")
        assert (await forget(http)).json()["done"]
        assert tenths(data) == REST and not files_with(data, "parcel") and not await unfinished(http)
        assert (await uploads(http))["yard"]["bytes"] == (data / "uploads/yard").stat().st_size
        await check_second_dog(http)
    async with daemon(data := data.rename(tmp_path / "moved")) as http:
        assert (await uploads(http))["yard"]["state"] == "done"
        await check_second_dog(http)
        await forget(http, since=0, until=9.95)
        assert tenths(data) == list(range(100, 200))
        await check_second_dog(http)
        assert (await forget(http, since=9, until=30)).json()["uploads"] == ["yard"]
        assert not await uploads(http)


@pytest.mark.parametrize("step", ["cut", "replaced"])
async def test_a_kill_leaves_a_whole_file_and_the_next_command_finishes(data, step):
    killed = subprocess.run([sys.executable, "-m", __name__, data, step], cwd=ROOT, capture_output=True, text=True)
    assert killed.returncode == -9, killed.stderr
    with av.open(data / "uploads/yard") as container:
        assert len(list(container.decode(video=0))) == (len(REST) if step == "replaced" else 200)
    async with opened(data):
        assert tenths(data) == REST and not files_with(data, "parcel")


async def test_without_room_it_says_so_serves_none_of_it_and_finishes_once_there_is_room(data, monkeypatch):
    async with open_service(load_settings(data=data), workers()) as service:
        transport = httpx.ASGITransport(daemon_app(service, "key"))
        http = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        with monkeypatch.context() as patch:
            patch.setattr(UploadFolder, "above_floor", lambda _: 1000)
            refused = await forget(http)
            assert refused.status_code == 507 and "yard still holds it" in refused.text
            assert await unfinished(http) and len(tenths(data)) == 200
            start = (await service.resources.store.extents())["yard"].start
            assert not await service.resources.footage.clip("yard", start + 2, start + 8)
        await service.forgetter.finish()

        async def done():
            return not await unfinished(http)

        await eventually(done)
        assert tenths(data) == REST


async def test_one_that_cant_be_rewritten_is_kept_and_reported_until_it_is_deleted(data, monkeypatch):
    def refuse(*_):
        raise CannotCut("it is odd")

    monkeypatch.setattr(cuts, "cut", refuse)
    async with application(data) as (_, http):
        assert "can't be rewritten: it is odd. Delete the upload" in (await forget(http)).text
        assert await unfinished(http) and len(tenths(data)) == 200
        await http.delete("/api/uploads/yard")
    async with application(data) as (_, http):
        assert not await unfinished(http)


async def be_killed(data, step):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    cut, sync = cuts.cut, cuts.sync
    if step == "cut":
        cuts.cut = lambda path, draft, gone, _: cut(path, draft, gone, lambda: draft.exists() and die())
    else:
        cuts.sync = lambda path: die() if path.is_dir() else sync(path)
    async with application(data) as (_, http):
        await forget(http)


if __name__ == "__main__":
    asyncio.run(be_killed(Path(sys.argv[1]), sys.argv[2]))
