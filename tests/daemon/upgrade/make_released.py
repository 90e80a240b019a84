"""Has release 0.1.0 serve a data folder, with scripted models, and packs it for test_released.py.

git worktree add ../released e599736
PYTHONPATH=../released/.pkg:../released python tests/daemon/upgrade/make_released.py
"""

import asyncio
import json
import subprocess
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av

import framelore
from tests.daemon.page.rig import daemon, uploaded, yard
from tests.daemon.running import eventually, states
from tests.needs import free_port, program

PACKED = Path(__file__).with_name("released.tar.xz")
ZONES = {"gate": [[0.35, 0.35], [0.55, 0.35], [0.55, 0.8], [0.35, 0.8]]}
MASKS = [[[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2]]]
LISTS = ("streams", "watches", "alerts", "entities", "states", "pins", "uploads", "timeline")


def adapt_to_pyav_19():
    """The release was written for PyAV 18. Neither difference reaches what it stores."""
    from framelore.ingest import encoding

    open_as_19 = av.open
    av.open = lambda *arguments, metadata_errors=None, **options: open_as_19(*arguments, **options)

    def times_of(packet):
        base = packet.time_base
        return packet.pts * base.numerator / base.denominator, packet.dts * base.numerator / base.denominator

    # Other modules have imported it by name.
    encoding.times_of.__code__ = times_of.__code__


async def use(http, film):
    """Does what a user would. Returns what the daemon then lists."""

    async def call(method, path, **body):
        reply = await http.request(method, f"/api/{path}", json=body or None)
        assert reply.is_success, reply.text
        return reply.json()

    async def items(path):
        return (await call("GET", path))["items"]

    async def lost():
        return (await states(http))["door"] == "down" and await items("alerts")

    url = f"srt://127.0.0.1:{free_port()}"
    await call("POST", "streams", name="door", url=f"{url}?mode=listener", masks=MASKS, local=True)
    await call("POST", "streams", name="phone", url="whip://")
    await call("POST", "watches", name="dog", when="a dog appears", streams=["door"])
    await call("POST", "watches", name="parcel", exact="parcel")
    await call("PATCH", "watches/parcel", enabled=False)
    encoder = [program("ffmpeg"), "-v", "error", "-re", "-i", film, "-sn", "-c", "copy", "-f", "mpegts", url]
    await asyncio.to_thread(subprocess.run, encoder, check=True, stdin=subprocess.DEVNULL)
    await eventually(lost)
    door = await call("PATCH", "streams/door", paused=True)
    (seen, *_) = await items("timeline?kind=sighting&stream=door")
    await call("POST", "pins", stream="door", since=seen["time"], until=door["end"])

    await uploaded(http, film)
    await call("PATCH", "streams/yard", zones=ZONES)
    for state, at in (("clear", 1), ("blocked", 4.5)):
        await call("POST", "states", stream="yard", zone="gate", state=state, at=[at])
    (dog, *_) = await items("entities?stream=yard")
    await call("PATCH", f"entities/{dog['id']}", name="Rex")
    exported = [json.loads(line) for line in (await http.get("/api/export?format=jsonl")).text.splitlines()]
    return {"time": time.time(), "export": exported, **{name: await items(name) for name in LISTS}}


async def pack(root):
    async with daemon(root / "data") as http:
        listed = await use(http, yard(root / "yard.mkv"))
    (root / "listed.json").write_text(json.dumps(listed))
    with tarfile.open(PACKED, "w:xz") as archive:
        for name in ("data", "listed.json"):
            archive.add(root / name, name, filter=lambda one: one.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    head = ["git", "-C", Path(framelore.__file__).parent, "rev-parse", "HEAD"]
    assert subprocess.check_output(head, text=True).startswith("e599736"), "Put the release on PYTHONPATH."
    if not av.__version__.startswith("18."):
        adapt_to_pyav_19()
    with TemporaryDirectory() as folder:
        asyncio.run(pack(Path(folder)))
