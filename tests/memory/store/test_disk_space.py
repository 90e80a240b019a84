"""The store on a small file system of its own, which another program fills to the last byte."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Picture
from framelore.memory.store import writer
from framelore.memory.store.store import DiskFull, Store
from framelore.memory.types.window import Window
from tests.needs import ROOT, program


def test_a_full_disk_makes_writers_wait_says_so_and_loses_nothing(tmp_path):
    alone = [program("unshare"), "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    mounted = ["sh", "-c", 'mount -t tmpfs -o size=20m small "$0" && exec "$@"', tmp_path]
    command = [*alone, *mounted, sys.executable, "-m", __name__, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    told = done.stdout + done.stderr
    assert done.returncode == 0, told
    assert told.index("the disk is full") < told.index("the disk has room again")
    assert "could not be" not in told


def picture(number):
    return Picture(id=f"picture.{number}", stream="door", start=number, end=number, jpeg=os.urandom(300_000))


def fill(path, leaving=0):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    os.truncate(path, path.stat().st_size - leaving)


async def story(disk):
    data, filler = disk / "data", disk / "filler"
    writer.BATCH_SECONDS = 0.05
    async with Store(data, Settings()) as store:
        await store.put([picture(0)])
        await store.flush()
        # So that the next one is only in the journal when the disk fills.
        held = store._writer.table_thread.submit(lambda: [store._put([picture(1)]), fill(filler, leaving=100_000)])
        await asyncio.wrap_future(held)
        files = set(data.rglob("*.*"))
        with pytest.raises(DiskFull):
            await store.flush()
        with pytest.raises(DiskFull):
            await store.put([picture(9)], wait=False)
        waiting = asyncio.create_task(store.put([picture(2)]))
        for _ in range(5):
            with pytest.raises(DiskFull):
                await store.flush()
        assert store.full and not waiting.done()
        assert await store._writer.on_tables(lambda: len(set(data.rglob("*.*")))) <= len(files) + 4
        assert len(await store.read(Picture, Window())) == 2
        filler.unlink()
        await waiting
        await store.put([picture(3)])
        fill(filler)
    filler.unlink()
    async with Store(data, Settings()) as store:
        assert [one.start for one in await store.read(Picture, Window())] == [0, 1, 2, 3]


if __name__ == "__main__":
    asyncio.run(story(Path(sys.argv[1])))
