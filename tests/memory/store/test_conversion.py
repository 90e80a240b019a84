"""What was stored under another `rotate`, or another spelling of its label."""

import pytest

from framelore.config.settings import load_settings
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import light_appearances
from framelore.memory.views.crossings import read_crossings
from framelore.models.skills import Box
from tests.memory.stored import watched
from tests.memory.story import LEFT, RIGHT, STREAM, T0, happened, visit

TOP, BOTTOM = Box(0.2, 0.1, 0.6, 0.2), Box(0.2, 0.8, 0.6, 0.9)
"""Where LEFT and RIGHT lie after a quarter turn."""
ACROSS = {"sill": {"points": [(0, 0.5), (1, 0.5)]}}


async def test_earlier_paths_fit_the_lines_of_the_turned_picture(tmp_path):
    walker, moved = visit("person_a", 0, 9, {0: LEFT, 5: RIGHT}), happened("moved", 20, 25)
    async with Store(tmp_path, load_settings()) as store:
        await store.put([watched(T0, T0 + 30, stream=STREAM), *walker, *moved])
    settings = load_settings(streams={STREAM: {"rotate": 90, "lines": ACROSS}})
    async with Store(tmp_path, settings) as store:
        [(seen, [crossing])] = await read_crossings(store, settings, Window())
        assert [box for _, box in seen.sighting.path] == [TOP, BOTTOM] and crossing.way.direction == "in"
        assert (await store.read(Activity, Window()))[0].path[0].box == BOTTOM
        assert await store.get(Sighting, [walker[0].id]) == walker[:1]


@pytest.mark.parametrize(("own", "box"), [({}, TOP), ({"rotate": 0}, LEFT), ({"lines": ACROSS}, LEFT)])
async def test_what_one_replay_stood_upright_stays_so_unless_the_settings_differ(tmp_path, own, box):
    async with Store(tmp_path, load_settings(streams={STREAM: own})) as store:
        await store.put(visit("person_a", 0, 9, {0: TOP}, rotate=90))
        assert (await store.read(Sighting, Window()))[0].path[0].box == box


def test_a_ghost_keeps_its_place_when_the_picture_is_turned():
    [poster, *_] = visit("person_a", 0, 50, scenery=True)
    assert Ghost.of(poster).explains(turned(poster, 90))


async def test_a_label_in_the_spelling_of_voc_is_found_by_its_standard_one(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        await store.put(visit("motorbike_a", 0, 9))
    async with Store(tmp_path, load_settings()) as store:
        [seen] = await light_appearances(store, Window(), ["motorcycle"])
        [entity] = await store.read(Entity, Window())
        assert (seen.sighting.label, entity.label, entity.name) == ("motorcycle", "motorcycle", "motorbike_a")
