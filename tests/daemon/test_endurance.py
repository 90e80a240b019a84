"""The daemon's first seconds, and its level after many outages: short forms of bench.startup and bench.soak."""

import asyncio
import json
import subprocess
import sys
import threading
import time

import psutil

from framelore.config.settings import load_settings
from framelore.daemon.streams.early_start import early_start
from framelore.ingest.capture import receiver
from framelore.ingest.sources import ffmpeg
from framelore.memory.store.folder import lock_folder
from tests.daemon.running import eventually, serving
from tests.ingest.sources.rtsp_camera import ScriptedCamera
from tests.ingest.stage import Stage

WARM_UP, OUTAGES = 3, 10


def test_serve_imports_nothing_heavy_before_it_records():
    heavy = {"fastapi", "uvicorn", "pyarrow", "lancedb", "scipy", "wordfreq", "torch"}
    modules = ", ".join(f"framelore.daemon.{name}" for name in ("cli.commands", "serve", "core.stream_names"))
    code = f"import sys, {modules}; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


async def test_cameras_are_recorded_before_the_memory_opens_unless_paused_or_the_folder_is_taken(tmp_path):
    with ScriptedCamera(tone=None) as camera:
        urls = {"door": camera.url, "paused": camera.url, "tv": f"http://{camera.address}/live.m3u8"}
        settings = load_settings(data=tmp_path, streams={name: {"url": url} for name, url in urls.items()})
        with lock_folder(tmp_path):
            (tmp_path / "streams.json").write_text(json.dumps({"paused": {"paused": 1}}))
            async with early_start(settings, time.time) as start:
                assert start.sources == {}
        async with early_start(settings, time.time) as start:
            await eventually(lambda: asyncio.sleep(0, start.footage.size()))
            assert list(start.sources) == [folder.name for folder in (tmp_path / "clips").iterdir()] == ["door"]


async def test_outages_leave_no_thread_file_or_task_behind(tmp_path, monkeypatch, every_loss_is_told):
    for name in ("FIRST_RETRY", "LAST_RETRY", "SETTLING_SECONDS"):
        monkeypatch.setattr(receiver, name, 0.01)
    monkeypatch.setattr(ffmpeg, "PROBE_MICROSECONDS", 100_000)
    workers = Stage(parse=lambda texts: [], transcribe=lambda *_: []).models.workers

    def footprint():
        # Pools start their threads one by one, up to a bound.
        threads = [one for one in threading.enumerate() if not one.name.startswith(("asyncio_", "store-", "frames_"))]
        return len(threads), psutil.Process().num_fds(), len(asyncio.all_tasks())

    with ScriptedCamera() as camera:
        door = {"url": camera.url, "stages": ["sightings", "key_frames", "speech"]}
        async with serving(tmp_path, workers, streams={"door": door}) as http:
            for outage in range(OUTAGES):
                plays, since = camera.plays, time.time()
                camera.hang_up()

                async def is_back(plays=plays, since=since):
                    segment_index = [path for path in tmp_path.glob("clips/door/*.ts") if "-" not in path.name]
                    return camera.plays > plays and any(int(path.stem) > 1000 * (since - 1) for path in segment_index)

                await eventually(is_back)
                if outage == WARM_UP - 1:
                    level = footprint()

            async def is_level():
                return all(now <= before + 4 for now, before in zip(footprint(), level, strict=True))

            async def has_the_gaps():
                return len((await http.get("/api/timeline", params={"kind": "gap"})).json()["items"]) >= WARM_UP

            await eventually(is_level)
            await eventually(has_the_gaps)
