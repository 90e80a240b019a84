import json

import pytest

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.memory.store.folder import FORMAT, describe_settings
from framelore.memory.store.store import FolderLocked, Store
from tests.memory.stored import said, watched


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def fill(folder, settings, *records):
    async with Store(folder, settings) as store:
        await store.put(records)
        return store.made_with


async def test_there_is_one_writer_at_a_time(tmp_path):
    async with Store(tmp_path, Settings()):
        with pytest.raises(FolderLocked, match="in use"):
            await fill(tmp_path, Settings())
    assert await fill(tmp_path, Settings(), watched(0, 1))


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("format.json", json.dumps({"format": FORMAT + 1, "made_with": 7}), "Upgrade"),
        ("format.json", "[]", "damaged"),
        ("format.json", '{"format": "A4"}', "damaged"),
        ("holiday.txt", "", "not a framelore data folder"),
    ],
)
async def test_a_folder_that_is_newer_or_not_ours_is_refused_untouched(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=complaint):
        await fill(tmp_path, Settings())
    assert contents(tmp_path) == before


async def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "inside"):
        with pytest.raises(InputError, match="file"):
            await fill(path, Settings())


async def test_the_folder_records_its_settings_and_no_secret(tmp_path):
    settings = Settings(
        token="hunter2",
        streams={"door": {"url": "rtsp://user:hunter2@camera/", "fps": 2}},
        served={"url": "http://server/hunter2", "api_key": "hunter2", "model": "large", "extra": {"key": "hunter2"}},
    )
    await fill(tmp_path, Settings(), watched(0, 1))
    for _ in range(2):
        made_with = await fill(tmp_path, settings, watched(0, 1))
    assert made_with == [describe_settings(Settings()), describe_settings(settings)]
    assert (made_with[1]["streams"]["door"]["fps"], made_with[1]["served"]["served"]["model"]) == (2, "large")
    assert not any(b"hunter2" in data for data in contents(tmp_path).values() if data)


@pytest.mark.parametrize(
    "damage", [lambda p: p.unlink(), lambda p: p.write_bytes(b""), lambda p: p.write_text("x" * 999)]
)
async def test_a_lost_journal_never_costs_the_tables(tmp_path, damage):
    await fill(tmp_path, Settings(), said(0, "hello"))
    before = contents(tmp_path / "tables")
    damage(tmp_path / "journal.sqlite")
    for _ in range(2):
        with pytest.raises(FrameloreError, match=r"journal\.sqlite"):
            await fill(tmp_path, Settings())
    assert contents(tmp_path / "tables") == before
