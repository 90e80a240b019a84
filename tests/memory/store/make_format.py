"""Stores examples/sample.mp4 in today's format, with real models, for test_formats.py. Run it once for each format.

python -m tests.memory.store.make_format
"""

import asyncio
import json
import tarfile
import zlib
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Picture, Recording
from framelore.memory.export import DERIVED, OBSERVED
from framelore.memory.identity.naming import NameTally
from framelore.memory.store.folder import FORMAT
from framelore.memory.store.schema import table_name
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.daemon.running import SAMPLE, framelore
from tests.memory.stored import watched

FORMATS = Path(__file__).with_name("formats")
KINDS = (*OBSERVED, *DERIVED, Picture, Recording, NameTally)


def plain(value):
    if isinstance(value, bytes | np.ndarray):
        return zlib.crc32(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}


async def contents(store):
    """Every field of every record, by table. A picture or a vector is given by its checksum."""
    records = {table_name(kind): await store.read(kind, Window()) for kind in KINDS}
    return json.loads(json.dumps({name: own for name, own in records.items() if own}, default=plain))


async def pack(root):
    async with Store(root / "data", Settings()) as store:
        recordings = await store.read(Recording, Window())
        await store.purge(replacements=[replace(one, path=f"examples/{SAMPLE.name}") for one in recordings])
        # So that the journal's own format is read too.
        await store.put([watched(0, 1, stream="journalled")])
        with tarfile.open(FORMATS / f"{FORMAT}.tar.xz", "w:xz") as archive:
            for name in ("format.json", "journal.sqlite", "journal.sqlite-wal", "tables"):
                archive.add(root / "data" / name, f"data/{name}", filter=_ownerless)
            (root / "contents.json").write_text(json.dumps(await contents(store)))
            archive.add(root / "contents.json", "contents.json", filter=_ownerless)


def _ownerless(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        (settings := Path(folder) / "small.toml").write_text("[defaults]\nmax_side = 256\n")
        start = ("--start", "2026-03-01T08:00:00Z")
        done = framelore("replay", SAMPLE, "-c", settings, "--data", Path(folder) / "data", *start)
        assert done.returncode == 0, done.stderr
        asyncio.run(pack(Path(folder)))
