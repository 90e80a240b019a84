"""A daemon on a small file system of its own, which another program fills."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from framelore.config.settings import load_settings
from framelore.memory.store.store import Store
from tests.daemon.page.rig import daemon, endless_yard
from tests.daemon.running import eventually, pictures_in
from tests.memory.stored import said, watched
from tests.needs import PATIENCE, ROOT, program

MB = 1 << 20
DISK, FLOOR = 100 * MB, 40 * MB


def test_a_full_disk_sheds_video_first_says_so_and_recovers(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    alone = [program("unshare"), "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    mounted = ["sh", "-c", f'mount -t tmpfs -o size={DISK} small "$0" && exec "$@"', disk]
    story = [sys.executable, "-m", __name__, disk, endless_yard(tmp_path / "yard.mkv")]
    done = subprocess.run([*alone, *mounted, *story], cwd=ROOT, capture_output=True, text=True, timeout=2 * PATIENCE)
    told = done.stdout + done.stderr
    assert done.returncode == 0, told
    assert told.index("recording has stopped") < told.index("recording goes on")
    assert told.index("the disk is short of room") < told.index("the disk has room again")


async def stock(data, hour_ago):
    """An hour-old stream with twenty segments of 1 MB. Somebody spoke in the first five."""
    async with Store(data, load_settings()) as store:
        speech = said(hour_ago, "the key is under the mat", "shed", pace=6)
        await store.put([watched(hour_ago, hour_ago + 200, stream="shed", live=True), speech])
    (segment_index := data / "clips" / "shed").mkdir(parents=True)
    for start in range(hour_ago, hour_ago + 200, 10):
        (segment_index / f"{start}000-{start + 10}000.ts").write_bytes(bytes(MB))
    return sorted(segment_index.iterdir())


def fill(path, leaving):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while (excess := shutil.disk_usage(path.parent).free - leaving) > 0:
            file.write(bytes(excess))


async def story(disk, film):
    data, filler = disk / "data", disk / "filler"
    segments = await stock(data, int(time.time()) - 3600)
    async with daemon(data, streams={"yard": {"url": str(film)}}, disk={"min_free_bytes": FLOOR}) as http:

        async def metric(name, **labels):
            families = text_string_to_metric_families((await http.get("/metrics")).text)
            return next(s.value for f in families for s in f.samples if (s.name, s.labels) == (name, labels))

        async def warning():
            return (await http.get("/readyz")).json().get("warning", "")

        async def timeline(stream, kind):
            return (await http.get("/api/timeline", params={"stream": stream, "kind": kind})).json()["items"]

        async def until(check):
            async def holds():
                return check(await warning(), await metric("framelore_shed_bytes_total", kind="clips"))

            await eventually(holds)

        await eventually(lambda: timeline("yard", "sighting"))
        # Of the last segment but one.
        pinned = segments.pop(-2)
        first, last = (time.strftime("%FT%TZ", time.gmtime(int(pinned.name[:10]) + step)) for step in (2, 8))
        assert (await http.post("/api/pins", json={"stream": "shed", "since": first, "until": last})).is_success
        fill(filler, leaving=FLOOR - 5 * MB)
        await until(lambda warning, shed: shed >= 5 * MB and not warning)
        assert await metric("framelore_disk_short") == 1
        left = [path for path in segments if path.exists()]
        assert left[:5] == segments[:5] and left[-1] == segments[-1] and len(left) <= 15

        async def full():
            fill(filler, leaving=0)
            return "full" in await warning() and not any(path.exists() for path in segments)

        await eventually(full)
        await eventually(lambda: metric("framelore_recording_stopped"))
        assert pinned.exists() and await metric("framelore_storage_bytes", kind="clips") < 2 * MB
        assert "under the mat" in (await timeline("shed", "speech"))[0]["text"]

        # There is room for segments now, but it is left to the memory.
        os.truncate(filler, filler.stat().st_size - 7 * MB)
        await until(lambda warning, _: "recording has stopped" in warning)
        stopped = time.time()

        async def seen_since(moment):
            since = time.strftime("%FT%TZ", time.gmtime(moment + 1))
            seen = await http.get("/api/timeline", params={"stream": "yard", "kind": "sighting", "since": since})
            return seen.json()["items"]

        await eventually(lambda: seen_since(stopped))
        assert list((data / "clips").glob("*/*.ts")) == [pinned]

        filler.unlink()
        freed = time.time()
        await until(lambda warning, _: not warning)

        async def seen_and_recorded_again():
            clip = await http.get("/api/clips", params={"stream": "yard", "start": freed, "end": time.time()})
            recovered = await metric("framelore_disk_short") == 0
            return recovered and clip.is_success and pictures_in(clip.content) and await seen_since(freed)

        await eventually(seen_and_recorded_again)
        assert "under the mat" in (await timeline("shed", "speech"))[0]["text"]


if __name__ == "__main__":
    asyncio.run(story(*map(Path, sys.argv[1:])))
