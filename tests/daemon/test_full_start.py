"""A daemon that is started on a small file system of its own, with less and less of it filled by another program."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from framelore.config.settings import load_settings
from framelore.daemon.core.address import FILE_NAME
from framelore.daemon.serve import serve
from framelore.memory.store.store import DiskFull, Store
from framelore.memory.types.window import Window
from tests.daemon.page.rig import workers
from tests.memory.store.test_disk_space import fill
from tests.memory.stored import said
from tests.needs import ROOT, free_port, program

PAGE = 4096


def test_at_whichever_write_the_room_ends_a_start_names_the_full_disk_and_loses_nothing(tmp_path):
    alone = [program("unshare"), "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    mounted = ["sh", "-c", 'mount -t tmpfs -o size=4m small "$0" && exec "$@"', tmp_path]
    command = [*alone, *mounted, sys.executable, "-m", __name__, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=500)
    told = done.stdout + done.stderr
    assert done.returncode == 0 and "Traceback" not in told, told


async def starts(data):
    (stop := asyncio.Event()).set()
    try:
        await serve(load_settings(data=data, port=free_port(), token="a long random text"), stop, workers())
    except DiskFull as error:
        assert str(error) == f"The disk of {data} is full. Make room on it." and not (data / FILE_NAME).exists()
        return False
    return True


async def story(disk):
    data, filler, speech = disk / "data", disk / "filler", said(0, "the key is under the mat", "shed")
    for stored in ([], [speech]):
        if stored:
            async with Store(data, load_settings()) as store:
                await store.put(stored)
        fill(filler)
        assert not await starts(data)
        while not await starts(data):
            os.truncate(filler, filler.stat().st_size - PAGE)
        filler.unlink()
        async with Store(data, load_settings()) as store:
            assert [one.text for one in await store.read(type(speech), Window())] == [one.text for one in stored]
        shutil.rmtree(data)


if __name__ == "__main__":
    asyncio.run(story(Path(sys.argv[1])))
