import asyncio
import os
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from math import inf

import numpy as np
import pytest

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, Retraction, Utterance
from framelore.memory.store.journal import Journal
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.window import Extent, Window
from tests.memory.stored import key_frame, said, watched


@pytest.fixture
def early_indexes(monkeypatch):
    monkeypatch.setattr("framelore.memory.store.compaction.INDEXED_ROWS", 4)
    monkeypatch.setattr("framelore.memory.store.compaction.COMPACT_EVERY", 1)


def holders(folder, *secrets):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)) for path in files for secret in secrets if secret in path.read_bytes()}


def picture(time, size, stream="door"):
    return Picture(id=f"picture.{stream}.{time}", stream=stream, start=time, end=time, jpeg=os.urandom(size))


async def starts(store, kind=Utterance):
    return [(record.stream, record.start) for record in await store.read(kind, Window())]


async def test_an_erasure_takes_what_overlaps_or_only_what_lies_wholly_inside(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put(said(start, "one two three four", stream) for start in (0, 10, 20) for stream in "ab")
        await store.flush()
        await store.put([said(30, "journalled", "a"), *key_frame(11, "cut", stream="a")])
        assert await store.delete([DeleteFilter(Utterance, ("a",), 1, 21, whole=True)]) == {"utterance": 1}
        assert await store.delete([DeleteFilter(streams=("a",), since=1, until=21), DeleteFilter(ids=[])]) == {
            "utterance": 2, "keyframe": 1, "picture": 1,
        }  # fmt: skip
        await store.delete([DeleteFilter(Utterance, ids=[said(0, "x", "b").id, said(30, "x", "a").id])])
        assert await starts(store) == [("b", 10), ("b", 20)]
        assert await store.delete([DeleteFilter(until=-inf, whole=True)]) == {}


async def test_what_is_stored_instead_outlives_the_erasure_and_the_extents_follow(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([watched(0, 100), watched(100, 200), watched(0, 5, stream="yard")])
        assert len(await store.extents()) == 2
        await store.delete([DeleteFilter(Coverage, until=150)], replacements=[replace(watched(100, 200), start=150)])
        assert await store.extents() == {"door": Extent(150, 200, False)}


async def test_usage_and_the_cutoff_go_by_each_rows_bytes(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([picture(1, 50_000), picture(2, 10_000), picture(3, 10_000), picture(1, 5000, "yard")])
        await store.flush()
        usage = await store.usage()
        assert usage == pytest.approx({("picture", "door"): 70_000, ("picture", "yard"): 5000}, rel=0.03)
        cutoffs = [
            await store.cutoff("door", [Picture, KeyFrame], size, IntervalSet()) for size in (0, 15_000, 60_000, 80_000)
        ]
        assert cutoffs == [3, 2, 1, -inf]
        assert await store.fields(Picture, Window(("yard",)), ["start"]) == [{"start": 1}]


async def test_retention_frees_its_room_without_a_purge(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.memory.store.compaction.READER_GRACE", 0)
    monkeypatch.setattr("framelore.memory.store.compaction.QUIET_SECONDS", 0)
    async with Store(tmp_path, Settings()) as store:
        await store.put(picture(second, 100_000) for second in range(10))
        await store.delete([DeleteFilter(until=7)])
        await store.tidy()
    assert sum(path.stat().st_size for path in (tmp_path / "tables").rglob("*.*")) < 250_000


async def fill_with_secrets(store):
    """Return bytes that only deleted and replaced rows hold, of which some are in each kind of file."""
    shown = picture(5, 3000, "xyzzy")
    deleted = replace(said(400, "zqdeleted"), vector=np.random.default_rng(0).random(64, np.float32))
    await store.put([*(said(10 * n, f"harmless{n}") for n in range(30)), deleted, said(410, "zqreplaced")])
    await store.put([said(420, "zqretracted"), said(1, "zqelsewhere", "xyzzy"), shown, picture(5, 3000)])
    await store.flush()
    await store.tidy()
    await store.put([said(410, "revised"), Retraction(id=said(420, "x").id, stream="door", start=0, end=0)])
    await store.flush()
    await store.put([said(401, "zqjournalled")])
    words = ["zqdeleted", "zqreplaced", "zqretracted", "zqelsewhere", "zqjournalled", "xyzzy"]
    return [*map(str.encode, words), shown.jpeg[:40], deleted.vector.tobytes()]


ERASURES = [DeleteFilter(Utterance, since=400, until=402), DeleteFilter(streams=("xyzzy",))]


async def test_after_a_purge_no_byte_of_the_folder_holds_what_was_deleted_or_replaced(tmp_path, early_indexes):
    async with Store(tmp_path, Settings()) as store:
        secrets = await fill_with_secrets(store)
        assert {"_indices", "data"} <= {name.split("/")[2] for name in holders(tmp_path, *secrets) if "/" in name}
        data = tmp_path / "tables" / "utterance.lance" / "data"
        (data / ".tmpAbCdEf").write_bytes(b"zqdeleted, of a write that was cut short")
        # As if the clock had been set back.
        for path in (tmp_path / "tables").rglob("*"):
            os.utime(path, (time.time() + 86400,) * 2)
        reading = asyncio.gather(*(store.match_words(Utterance, "harmless3", Window(), 1) for _ in range(20)))
        assert await store.purge(ERASURES) == {"utterance": 3, "picture": 1}
        assert holders(tmp_path, *secrets) == set()
        assert not list(tmp_path.rglob("_deletions/*"))
        assert {found[0][0].text for found in await reading} == {"harmless3"}
        assert len(await starts(store)) == 31
        await store.tidy()
        assert list(tmp_path.rglob("_indices/*"))
    assert holders(tmp_path, *secrets) == set()


async def test_a_purge_that_is_cut_short_at_any_step_is_finished_at_the_next_start(tmp_path, monkeypatch):
    copies = []

    def note(journal, *arguments, note=Journal.note):
        copies.append(shutil.copytree(tmp_path / "running", tmp_path / str(len(copies))))
        note(journal, *arguments)

    async with Store(tmp_path / "running", Settings()) as store:
        secrets = await fill_with_secrets(store)
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "note", note)
            await store.purge(ERASURES)
    assert len(copies) > 8
    for copy in copies:
        async with Store(copy, Settings()) as store:
            assert holders(copy, *secrets) == set()
            assert (len(await starts(store)), await starts(store, Picture)) == (31, [("door", 5)])


async def test_a_purge_says_so_when_another_program_holds_the_journal_open(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([said(0, "zqdeleted")])
        store._write_buffer.journal._database.execute("PRAGMA busy_timeout = 0")
        with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as outsider:
            outsider.executescript("BEGIN; SELECT * FROM changes")
            with pytest.raises(FrameloreError, match="Another program"):
                await store.purge([DeleteFilter()])
    async with Store(tmp_path, Settings()) as store:
        assert holders(tmp_path, b"zqdeleted") == set()
        await store.put([said(1, "again")])
    async with Store(tmp_path, Settings()) as store:
        assert await starts(store) == [("door", 1)]
