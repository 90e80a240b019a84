"""The daemon as tests run it: in this process with shared workers, or as the real command."""

import asyncio
import io
import re
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import av
import httpx

from framelore.config.settings import load_settings
from framelore.daemon.serve import serve
from tests.needs import PATIENCE, ROOT, free_port

SAMPLE = ROOT / "examples" / "sample.mp4"
COMMAND = Path(sys.executable).with_name("framelore")


async def eventually(check):
    """The first true result of an async check."""
    async with asyncio.timeout(PATIENCE):
        while not (result := await check()):
            await asyncio.sleep(0.25)
    return result


async def answers(http, path):
    try:
        return (await http.get(path)).is_success
    except httpx.TransportError:
        return False


async def states(http):
    return {stream["name"]: stream["state"] for stream in (await http.get("/api/streams")).json()["items"]}


async def delivered(http):
    """Wait for each receiver's word to be stored. An alert that a stop cuts short of that is sent again."""

    async def none_waits():
        return not re.search(r"^framelore_alerts_waiting\S* [1-9]", (await http.get("/metrics")).text, re.MULTILINE)

    await eventually(none_waits)


def client(port):
    """It keeps no connection: on a busy machine the daemon may close an idle one just as it is used again."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, limits=limits)


@asynccontextmanager
async def serving(data, workers, until="/readyz", clock=time.time, **flags):
    settings = load_settings(data=data, port=free_port(), answers={"deadline_seconds": PATIENCE}, **flags)
    stop = asyncio.Event()
    daemon = asyncio.create_task(serve(settings, stop, workers, clock))
    try:
        async with client(settings.port) as http:

            async def ready():
                return (daemon.done() and daemon.result()) or await answers(http, until)

            await eventually(ready)
            yield http
    finally:
        stop.set()
        await daemon


@contextmanager
def spawned(*arguments, log):
    with open(log, "w") as output:
        process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def framelore(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE, **options)


def pictures_in(content):
    """How many pictures a JPEG or an MP4 decodes to."""
    with av.open(io.BytesIO(content)) as container:
        return sum(1 for _ in container.decode(video=0))


def socket_url(http):
    return f"ws://127.0.0.1:{http.base_url.port}/ws"
