import random
import shutil
import subprocess
import sys
import time

import lancedb
import pytest

from framelore.config.settings import Settings
from framelore.daemon.core.address import read_address
from framelore.daemon.service import open_service
from framelore.ingest.types.observations import KeyFrame, Picture, Utterance
from framelore.memory.store.journal import Journal
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.memory.stored import key_frame, said
from tests.needs import ROOT
from tests.scripted import ScriptedWorkers

WRITER = """
import asyncio, itertools, pathlib, sys
from framelore.config.settings import Settings
from framelore.memory.store import compaction, store, writer
from tests.memory.stored import key_frame, said

writer.BATCH_SECONDS, compaction.COMPACT_EVERY, compaction.READER_GRACE = 0.001, 2, 0

async def write(folder, first):
    async with store.Store(folder, Settings()) as memory:
        for step in itertools.count(first):
            await memory.put([said(step, "open"), said(step - 1, "closed"), *key_frame(step, "cut")])
            if step == first:
                await memory.flush()
            if step % 20 == 0:
                await memory.purge()
            print(step, flush=True)

asyncio.run(write(pathlib.Path(sys.argv[1]), int(sys.argv[2])))
"""


def stored_ids(folder, table):
    return sorted(lancedb.connect(folder / "tables").open_table(table).to_arrow()["id"].to_pylist())


async def test_a_kill_at_any_moment_loses_and_doubles_nothing(tmp_path):
    chance, steps = random.Random(1), 0
    for _ in range(2):
        command = [sys.executable, "-c", WRITER, tmp_path, str(steps + 1)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as writer:
            acknowledged = [writer.stdout.readline()]
            time.sleep(chance.uniform(0.1, 0.6))
            writer.kill()
            acknowledged += writer.stdout.read().split("\n")[:-1]
        async with Store(tmp_path, Settings()) as store:
            frames = await store.read(KeyFrame, Window())
            steps = len(frames)
            assert steps >= int(acknowledged[-1])
            assert [frame.start for frame in frames] == list(range(1, steps + 1))
            assert [each.text for each in await store.read(Utterance, Window())] == ["closed"] * steps + ["open"]
            assert len(await store.get(Picture, [frame.picture for frame in frames])) == steps
        assert stored_ids(tmp_path, "keyframe") == sorted(frame.id for frame in frames)


@pytest.fixture
async def interrupted(tmp_path, monkeypatch):
    """A folder as it is when the tables have taken a batch, and their versions are not noted yet."""

    def fail(*_):
        shutil.copytree(tmp_path / "running", tmp_path / "copy")
        raise OSError("Input/output error")

    async with Store(tmp_path / "running", Settings()) as store:
        await store.put([said(0, "noted")])
        await store.flush()
        before = set((tmp_path / "running").rglob("*"))
        await store.put([said(0, "revised"), said(1, "journalled"), *key_frame(1, "first")])
        with monkeypatch.context() as patch, pytest.raises(OSError, match="output"):
            patch.setattr(Journal, "note", fail)
            await store.flush()
        assert not {path for path in (tmp_path / "running").rglob("*") if path.is_file()} - before
    copied = [path for path in (tmp_path / "copy" / "tables").rglob("*") if path.is_file()]
    unsynced = [path for path in copied if tmp_path / "running" / path.relative_to(tmp_path / "copy") not in before]
    return tmp_path / "copy", unsynced


async def assert_whole(folder):
    for _ in range(2):
        async with Store(folder, Settings()) as store:
            assert [each.text for each in await store.read(Utterance, Window())] == ["revised", "journalled"]
            assert len(await store.read(Picture, Window())) == 1
    assert len(stored_ids(folder, "utterance")) == 2


@pytest.mark.parametrize(("pattern", "kept"), [("*.manifest", 0), ("*.manifest", 0.5), ("data/*", 0.5), ("*", 0)])
async def test_files_torn_by_a_power_cut_are_written_again(interrupted, pattern, kept):
    folder, unsynced = interrupted
    torn = [path for path in unsynced if path.match(pattern)]
    assert torn
    for path in [*torn, *folder.rglob("*hint*")]:
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    await assert_whole(folder)


async def test_a_batch_that_failed_is_written_by_the_next(interrupted, tmp_path):
    await assert_whole(tmp_path / "running")


async def test_a_torn_journal_loses_only_the_put_that_had_not_returned(tmp_path):
    async with Store(tmp_path / "running", Settings()) as store:
        await store.put([said(0, "whole")])
        await store.flush()
        await store.put([said(1, "journalled")])
        length = (tmp_path / "running" / "journal.sqlite-wal").stat().st_size
        shutil.copytree(tmp_path / "running", tmp_path / "copy")
        await store.put([said(2, "torn")])
        log = (tmp_path / "running" / "journal.sqlite-wal").read_bytes()
    (tmp_path / "copy" / "journal.sqlite-wal").write_bytes(log[: length + 5000])
    async with Store(tmp_path / "copy", Settings()) as store:
        assert [each.text for each in await store.read(Utterance, Window())] == ["whole", "journalled"]


def test_a_daemon_that_is_killed_keeps_all_that_it_has_shown():
    done = subprocess.run(
        [sys.executable, "-m", "bench.kills", "--kills", "2"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


async def test_files_that_a_kill_left_half_written_are_passed_over(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([said(0, "kept")])
    for name in (".format.json", ".streams.json", ".watches.json", ".mqtt.json", "daemon.json", "tokens.json"):
        (tmp_path / name).write_text('{"half": ')
    async with open_service(Settings(data=tmp_path), ScriptedWorkers()) as service:
        await service.resources.store.put([said(1, "more")])
        assert len(await service.resources.store.read(Utterance, Window())) == 2
    assert read_address(tmp_path) is None
