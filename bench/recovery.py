"""Reconnection: how long after a camera comes back its picture does, and what many reconnections cost.

python -m bench.recovery

The targets: a picture within 15 s, and level memory, threads and open files from the 25th reconnection to the 100th.
"""

import argparse
import asyncio
import gc
import threading
import time
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from bench.support.rig import report
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture import receiver
from framelore.ingest.capture.live import play_live
from framelore.ingest.sources import ffmpeg
from framelore.ingest.types.media import Frame
from tests.ingest.films import H264, film
from tests.ingest.sources.rtsp_camera import ScriptedCamera
from tests.servers.mediamtx import MediaMtx, with_udp

MAX_SECONDS = 15
OUTAGES = (7, 11, 14, 18, 25)
"""Seconds. They differ, so that the camera comes back at all stages of a try."""
RECONNECTIONS = 100
MAX_RISE = {"MB": 10, "threads": 2, "files": 4}
"""A connection that is just being closed may hold that many."""


@asynccontextmanager
async def watching(url, **settings):
    settings = StreamSettings(url=url, **settings)
    with TemporaryDirectory() as folder:
        async with aclosing(play_live("door", settings, Footage(Path(folder), lambda _: settings))) as items:
            yield items


async def frame_after(items, moment):
    while not (isinstance(item := await anext(items), Frame) and item.time > moment):
        pass


async def recovery(url, fail, mend, outage, **settings):
    async with watching(url, **settings) as items:
        await frame_after(items, 0)
        fail()
        back = time.time() + outage
        asyncio.get_running_loop().call_later(outage, mend)
        await frame_after(items, back)
        return time.time() - back


async def stalled_server(source, outage, transport):
    with TemporaryDirectory() as folder, MediaMtx(Path(folder), **with_udp()) as server:
        url = await asyncio.to_thread(server.publish, source, loop=True)
        return await recovery(url, server.freeze, server.thaw, outage, transport=transport)


async def hung_camera(outage):
    """What was asked of it while it hung is never answered."""
    with ScriptedCamera(tone=None) as camera:
        hung, well = {"answers": False, "sends": set()}, {"answers": True, "sends": camera.sends}
        return await recovery(camera.url, lambda: vars(camera).update(hung), lambda: vars(camera).update(well), outage)


def footprint():
    gc.collect()
    process = psutil.Process()
    return {"MB": process.memory_info().rss // 10**6, "threads": threading.active_count(), "files": process.num_fds()}


async def soak():
    receiver.FIRST_RETRY = receiver.LAST_RETRY = receiver.SETTLING_SECONDS = 0.01
    ffmpeg.PROBE_MICROSECONDS = 100_000
    levels = []
    with ScriptedCamera() as camera:
        async with watching(camera.url) as items:
            for count in range(1, RECONNECTIONS + 1):
                plays = camera.plays
                camera.hang_up()
                while camera.plays == plays:
                    await anext(items)
                await frame_after(items, 0)
                if count % (RECONNECTIONS // 4) == 0:
                    levels.append(footprint())
                    print(f"after {count} reconnections: {levels[-1]}")
    first, *_, last = levels
    return [f"{unit} rose to {last[unit]}" for unit, most in MAX_RISE.items() if last[unit] - first[unit] > most]


async def main(source):
    kinds = {
        "mediamtx stalls, TCP": lambda outage: stalled_server(source, outage, "tcp"),
        "mediamtx stalls, UDP": lambda outage: stalled_server(source, outage, "udp"),
        "the camera hangs": hung_camera,
    }
    results = await asyncio.gather(*(asyncio.gather(*map(measure, OUTAGES)) for measure in kinds.values()))
    for kind, seconds in zip(kinds, results, strict=True):
        print(f"{kind}: back after {median(seconds):.1f} s at the median, {max(seconds):.1f} s at most")
    slowest = max(map(max, results))
    return await soak() + [f"a stream took {slowest:.1f} s to come back"] * (slowest > MAX_SECONDS)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        report(asyncio.run(main(film(Path(scratch) / "film.mp4", 60, *H264))))
