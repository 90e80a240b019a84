"""Replays that are interrupted, and folders of recordings, with scripted models."""

import asyncio
import json
import os
import pickle
import shutil
import signal
import sqlite3
import sys
from contextlib import aclosing, closing
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.replay.resume_cache import ResumeCache
from framelore.memory.store.store import Store
from framelore.models.client import ModelError, Models, ModelUnavailable
from tests.daemon.page.rig import workers, yard
from tests.ingest.films import ffmpeg
from tests.memory.story import happened
from tests.needs import PATIENCE, ROOT
from tests.scripted import ScriptedWorkers

STAGES = ["sightings", "key_frames", "captions", "episodes"]
START = "2026-03-01T08:00:00Z"


class Counted:
    """Scripted models that tell `on_look` the number of each look of the detector."""

    def __init__(self, on_look=lambda number: None):
        self.owners, self._on_look, self._workers = [], on_look, workers()

    async def run(self, call):
        if call.method == "detect":
            self.owners.append(call.owner)
            self._on_look(len(self.owners))
            await asyncio.sleep(0)
        return await self._workers.run(call)


async def replay(data, path, models, defaults=None, **request):
    """The failures, and all that is then stored."""
    settings = load_settings(data=data, defaults={"stages": STAGES, **(defaults or {})})
    async with connect(settings, create=True, workers=models) as client:
        async with aclosing(client.replay({"files": [str(path)], "start": START, **request})) as reports:
            failures = [report["error"] async for report in reports if report.get("type") == "failure"]
        rows = map(json.loads, (await client.request("GET", "/api/export")).text.splitlines())
        return failures, sorted(({**row, "stored_at": None} for row in rows), key=lambda row: row["id"])


def kinds(rows, kind):
    return [row for row in rows if row["id"].startswith(f"{kind}.")]


def fail_at(look):
    def on_look(number):
        if number >= look:
            raise ModelUnavailable("The cluster is away.")

    return on_look


def replay_until_signalled(data, film, plan):
    """In a process of its own. Each run but the last is cut short, as by Ctrl-C; the last is killed."""
    # A shell's background job inherits Ctrl-C as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for count, (look, name) in enumerate(plan, 1):
        models = Counted(lambda number, at=look, by=name: number == at and os.kill(os.getpid(), signal.Signals[by]))
        try:
            asyncio.run(replay(data, film, models))
        except KeyboardInterrupt:
            assert count < len(plan)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return yard(tmp_path_factory.mktemp("film") / "yard.mkv")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, film):
    """What one whole replay stores, and how many looks it takes."""
    _, rows = asyncio.run(replay(tmp_path_factory.mktemp("whole") / "data", film, models := Counted()))
    assert len(kinds(rows, "sighting")) == 2
    return rows, len(models.owners)


async def test_after_ctrl_c_and_sigkill_a_replay_ends_as_an_unbroken_one_and_no_frame_is_looked_at_twice(
    tmp_path, film, unbroken
):
    rows, looks = unbroken
    plan = [(looks // 4, "SIGINT"), (looks // 4, "SIGINT"), (looks // 4, "SIGKILL")]
    code = f"import {__name__} as test; test.replay_until_signalled({str(tmp_path / 'data')!r}, {str(film)!r}, {plan})"
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, cwd=ROOT)
    assert await child.wait() == -signal.SIGKILL

    assert await replay(tmp_path / "data", film, models := Counted()) == ([], rows)
    # The look that each signal cut short is the only one that is taken again.
    assert len(models.owners) == looks - sum(look - 1 for look, _ in plan)
    assert not list((tmp_path / "data" / "replays").iterdir())


async def test_a_replay_that_is_resumed_under_other_settings_doubles_nothing(tmp_path, film, unbroken):
    with pytest.raises(FrameloreError, match="away"):
        await replay(tmp_path / "data", film, Counted(fail_at(unbroken[1] - 2)))
    async with Store(tmp_path / "data", load_settings()) as store:
        await store.put(happened("moved", 1, 2)[:1])
    _, rows = await replay(tmp_path / "data", film, Counted(), {"fps": 3})
    _, fresh = await replay(tmp_path / "fresh", film, Counted(), {"fps": 3})
    for kind in ("sighting", "activity", "crop", "keyframe", "coverage"):
        assert kinds(rows, kind) == kinds(fresh, kind)
    assert kinds(rows, "sighting") != kinds(unbroken[0], "sighting")


async def test_a_folder_is_replayed_several_files_at_once_and_resumes(tmp_path, film):
    (tapes := tmp_path / "tapes").mkdir()
    for number, name in enumerate(["a/door.mkv", "b/door.MKV", "c/copy/door.mkv", ".trash/old.mkv"]):
        (tapes / name).parent.mkdir(parents=True)
        ffmpeg("-i", film, "-t", 8 + number % 2, "-an", "-c", "copy", "-bitexact", "-f", "matroska", tapes / name)
    (tapes / "notes.txt").write_text("not a recording, and it does not claim to be")
    (tapes / "torn.mp4").write_text("not a recording")
    data = tapes / "memory"

    with pytest.raises(FrameloreError, match="away"):
        await replay(data, tapes, first := Counted(fail_at(14)))
    assert set(first.owners) == {"door", "door-2"}
    shutil.copy(film, data / "clip.ts")
    (failure,), rows = await replay(data, tapes, Counted())
    assert "torn.mp4" in failure
    assert [row["stream"] for row in kinds(rows, "sighting")] == ["door-2", "door"]

    await replay(data, tapes, last := Counted())
    assert not last.owners


async def test_the_files_of_a_folder_follow_one_another_under_a_name_and_an_empty_folder_is_reported(tmp_path):
    (tapes := tmp_path / "tapes").mkdir()
    (failure,), _ = await replay(tmp_path / "data", tapes, Counted())
    assert "holds no recordings" in failure
    for number in (10, 2):
        ffmpeg("-f", "lavfi", "-i", f"sine={number}00:d=2", tapes / f"part{number}.wav")
    async with connect(
        load_settings(data=tmp_path / "data", defaults={"stages": ["speech"]}), workers=Counted()
    ) as client:
        played = [Path(report["file"]).name async for report in client.replay({"files": [str(tapes)], "name": "radio"})]
        assert [stream["name"] async for stream in client.rows("GET", "/api/streams", {}, None)] == ["radio"]
    assert [name for name, _ in groupby(played)] == ["part2.wav", "part10.wav"]


async def test_notes_repeat_a_failure_once_and_never_another_models_vectors_or_a_planted_object(tmp_path):
    file, replies = tmp_path / "notes.sqlite", iter([ModelError("busy"), ["dog"]])

    def labels():
        if isinstance(reply := next(replies), Exception):
            raise reply
        return reply

    async def session(value, **settings):
        scripted = ScriptedWorkers(labels=labels, embed_sentences=lambda _: np.float32([[value]]))
        async with ResumeCache(file, scripted, ModelSettings(**settings)) as notes:
            with pytest.raises(ModelError, match="busy"):
                await Models(notes).labels()
            assert await Models(notes).labels() == ["dog"]
            return (await Models(notes).embed_sentences(["word"])).item()

    assert [await session(1), await session(2), await session(3, sentences="other")] == [1, 1, 3]
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE notes SET outcome = ?", (pickle.dumps((None, Path("no result of a model"))),))
    replies = iter([ModelError("busy"), ["dog"]])
    assert await session(4) == 4


async def test_the_senses_go_on_while_a_caption_is_written_and_the_memory_is_the_same(tmp_path, film, unbroken):
    rows, looks = unbroken
    all_seen, overlapped = asyncio.Event(), []

    class SlowCaptions(Counted):
        async def run(self, call):
            if call.method == "describe":
                overlapped.append(not all_seen.is_set())
                await asyncio.wait_for(all_seen.wait(), PATIENCE)
            return await super().run(call)

    models = SlowCaptions(lambda number: number == looks and all_seen.set())
    assert await replay(tmp_path / "data", film, models) == ([], rows)
    assert any(overlapped)
