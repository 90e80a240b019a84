import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.ingest.types.observations import Activity, Coverage, Recording, Sighting, Utterance
from framelore.memory.store.folder import FORMAT
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.window import Window
from tests.memory.store.make_format import FORMATS, contents
from tests.memory.store.test_folder import contents as bytes_in
from tests.memory.stored import watched
from tests.memory.story import happened


def unpack(version, root):
    """Return the folder, the settings that made its vectors, and what it held."""
    with tarfile.open(FORMATS / f"{version}.tar.xz") as archive:
        archive.extractall(root, filter="data")
    models = json.loads((root / "data" / "format.json").read_text())["embedding_models"]
    return root / "data", Settings(models=models), json.loads((root / "contents.json").read_text())


def keeps(found, stored):
    """Fields may have been added since."""
    if isinstance(stored, dict):
        return all(key in found and keeps(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(keeps, found, stored))
    return found == stored


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
async def test_a_folder_of_each_format_is_read_back_whole_and_so_is_its_backup(tmp_path, version):
    folder, settings, stored = unpack(version, tmp_path)
    assert {"utterance", "sighting", "picture", "caption", "episode"} <= stored.keys()
    async with Store(folder, settings) as store:
        assert keeps(await contents(store), stored)
        assert await store.match_words(Utterance, "launch", Window(), 1)
    with tarfile.open(tmp_path / "backup.tar", "w") as backup:
        backup.add(folder, "data")
    shutil.rmtree(folder)
    with tarfile.open(tmp_path / "backup.tar") as backup:
        backup.extractall(tmp_path / "elsewhere", filter="data")
    async with Store(tmp_path / "elsewhere" / "data", settings) as store:
        assert keeps(await contents(store), stored)
        await store.put([watched(5, 9, stream="later")])
        await store.flush()
        assert "later" in await store.extents()


async def test_the_first_format_takes_the_fields_and_tables_that_came_later(tmp_path):
    folder, settings, stored = unpack(1, tmp_path)
    async with Store(folder, settings) as store:
        old, spans = await store.read(Sighting, Window()), await store.read(Coverage, Window())
        assert not any(one.scenery or one.on_screen for one in old) and {one.camera for one in spans} == {None}
        assert not any(row["scenery"] for row in await store.fields(Sighting, Window(), ["scenery"]))
        assert [one.dated for one in await store.read(Recording, Window())] == [False]
        assert not any(extent.dated for extent in (await store.extents()).values())
        dated = Recording(id="recording.later.5.0", stream="later", start=5, end=9, path="", fingerprint="", dated=True)
        poster = replace(old[0], id="sighting.later.0.0", stream="later", scenery=True, on_screen=True)
        fixed, (left, _) = replace(watched(5, 9, stream="later"), camera="fixed"), happened("left", 0, 5, "bag")
        await store.put([poster, fixed, left, dated])
    async with Store(folder, settings) as store:
        assert await store.read(Sighting, Window(("later",))) == [poster]
        assert await store.read(Coverage, Window(("later",))) == [fixed]
        assert await store.read(Activity, Window()) == [left]
        assert (await store.extents())["later"].dated
        await store.delete([DeleteFilter(streams=("later", left.stream))])
        assert keeps(await contents(store), stored)


async def test_a_whole_folder_of_a_newer_format_is_refused_with_every_byte_as_it_was(tmp_path):
    folder, settings, _ = unpack(FORMAT, tmp_path)
    label = folder / "format.json"
    label.write_text(json.dumps(json.loads(label.read_text()) | {"format": FORMAT + 1}))
    before = bytes_in(folder)
    with pytest.raises(InputError, match="Upgrade"):
        async with Store(folder, settings):
            pass
    assert bytes_in(folder) == before
