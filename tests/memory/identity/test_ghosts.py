from dataclasses import replace

import numpy as np
import pytest

from framelore.config.retention import DAY_SECONDS as DAY
from framelore.ingest.codec.lighting import pattern_of
from framelore.ingest.types.geometry import rotated_box
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.memory.identity.corrections import mark_wrong, split
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.retention.expiry import expire_memory
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.models.skills import Box
from tests.ingest.background.outdoors import noise
from tests.ingest.stage import Actor, Stage
from tests.memory.identity.visitors import open_door, visit
from tests.memory.retention.test_activity import forget
from tests.memory.stored import watched

POSTER = visit("poster", 0, 50, scenery=True, stationary=True)
ELSEWHERE = Box(0.7, 0.2, 0.9, 0.9)


def still(start, seconds=50, **fields):
    return visit(f"look{start}", start, start + seconds, **{"stationary": True, **fields})


@pytest.fixture
async def door(tmp_path):
    async with open_door(tmp_path) as opened:
        await opened.see(POSTER)
        await mark_wrong(opened.store, POSTER.id)
        yield opened


async def counted(door, **window):
    return [one.sighting.start for one in await appearances(door.store, Window(**window))]


async def test_it_stays_out_after_a_restart_days_later_under_another_label_and_when_its_sighting_has_expired(tmp_path):
    async with open_door(tmp_path) as door:
        await door.see(POSTER)
        await mark_wrong(door.store, POSTER.id)
        await expire_memory(door.store, "door", -DAY, DAY)
    async with open_door(tmp_path) as door:
        assert await door.store.read(Sighting, Window()) == []
        await door.see(still(3 * DAY, label="teddy bear"), still(4 * DAY, stationary=False, scenery=True))
        assert await counted(door) == [] and await door.store.read(Entity, Window()) == []


async def test_it_is_out_before_it_can_be_called_stationary(door):
    await door.see(still(100, 0.4, stationary=False, present=True))
    assert await counted(door) == []


async def test_what_is_elsewhere_or_on_another_stream_or_has_moved_counts(door):
    beside = replace(still(100), path=(PathPoint(100, ELSEWHERE),))
    await door.see(beside, still(200, stream="yard"), still(300, stationary=False))
    assert await counted(door) == [100, 200, 300]


async def test_someone_who_stands_in_its_place_counts_from_when_they_move(door):
    standing = still(100, 10, present=True)
    await door.see(standing)
    assert await counted(door) == []
    await door.see(replace(standing, end=115, stationary=False, path=(*standing.path, PathPoint(114, ELSEWHERE))))
    assert await door.names() == ["person_b"] and await counted(door, at=105) == []


async def test_a_mark_reaches_the_later_sightings_that_are_stored_already(tmp_path):
    async with open_door(tmp_path) as door:
        await door.see(still(-100), POSTER, still(100), still(200, present=True))
        await mark_wrong(door.store, POSTER.id)
        await door.see(still(200, 60, present=True))
        assert await counted(door) == [-100]
        assert [entity.name for entity in await door.store.read(Entity, Window())] == ["person_a"]


async def test_marking_a_thing_that_moved_says_nothing_of_its_place(tmp_path):
    async with open_door(tmp_path) as door:
        await door.see(passing := visit("tall", 0, 5))
        await mark_wrong(door.store, passing.id)
        await door.see(still(100))
        assert await counted(door) == [100]


@pytest.mark.parametrize(("expired", "expected"), [(False, [0, 100, 200]), (True, [100, 200])])
async def test_a_split_brings_back_all_that_was_kept_out_and_lets_later_ones_in(door, expired, expected):
    await door.see(still(100))
    if expired:
        await expire_memory(door.store, "door", -1, 60)
    await split(door.store, [POSTER.id])
    await door.see(still(200))
    assert await counted(door) == expected


async def test_a_split_of_a_later_sighting_brings_back_only_that(door):
    await door.see(sleeper := still(100, present=True))
    await split(door.store, [sleeper.id])
    await door.see(still(100, 60), still(200))
    assert await counted(door) == [100]


@pytest.mark.parametrize("sources", [(), ("door",)])
async def test_it_is_forgotten_with_its_stream(door, sources):
    await door.store.put([watched(0, 60, live=True)])
    await forget(door.store, sources, streams=["door"])
    assert await door.store.read(Ghost, Window()) == []


def view(seed):
    return np.clip(120 + 40 * noise(seed, 144, 256, 9)[..., None].repeat(3, axis=2), 0, 255).astype(np.uint8)


def showing(image, start, box=POSTER.path[0].box, **fields):
    return replace(still(start, **fields), path=(PathPoint(start, box),), pattern=pattern_of(image, box))


async def test_another_thing_in_its_place_counts_while_it_stays_out_in_other_light_or_another_box(tmp_path):
    async with open_door(tmp_path) as door:
        await door.see(poster := showing(view(1), 0, scenery=True), showing(view(2), 100, label="suitcase"))
        await mark_wrong(door.store, poster.id)
        await door.see(
            showing(view(3), 200, scenery=True),
            showing(view(1) // 3, 300),
            showing(view(1), 400, Box(0.42, 0.25, 0.62, 0.87)),
            showing(view(4), 500, scenery=True, on_screen=True),
            showing(np.rot90(view(1), -1).copy(), 600, rotated_box(poster.path[0].box, 90), rotate=90),
        )
        assert await counted(door) == [100, 200]


async def test_the_tracker_keeps_the_looks_of_a_still_thing_from_its_first_record_to_its_last():
    stage = await Stage(Actor("person", [(0, 0.5), (12, 0.5)]), settings={"stages": {"sightings"}}).play(0, 50, fps=1)
    told = [one for one in stage.told if isinstance(one, Sighting)]
    assert not (told[-1].present or told[-1].awaited) and all(one.pattern is not None for one in told)
