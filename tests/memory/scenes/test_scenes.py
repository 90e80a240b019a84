import pytest

from framelore.config.settings import Settings
from framelore.memory.scenes.scenes import Scenes
from framelore.memory.store.store import Store
from framelore.memory.types.records import Scene
from framelore.memory.types.window import Window
from tests.memory.stored import key_frame, watched

FILM = [
    (0, "first", 0),
    (4, "cut", 90),
    (4.2, "cut", 91),
    (30, "arrival", 100),
    (31, "arrival", 110),
    (36, "departure", 90),
    (70, "drift", 120),
    (75, "drift", 122),
    (100, "cut", 0),
]
FILM_SCENES = [(0, 4), (4, 14), (14, 30), (30, 40), (40, 70), (70, 100), (100, 120)]


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


async def put_frames(store, frames):
    await store.put(record for frame in frames for record in key_frame(*frame))


async def spans(store, **window):
    return [(scene.start, scene.end) for scene in await store.read(Scene, Window(**window))]


@pytest.mark.parametrize(("step", "restarts"), [(120, False), (10, False), (1, False), (7, True)])
async def test_scenes_split_at_changes_and_merge_where_there_is_none(store, step, restarts):
    layer = Scenes("door", Settings(), store)
    for until in [*range(0, 120, step), 120]:
        await put_frames(store, [frame for frame in FILM if frame[0] <= until])
        # Stored coverage trails the frames.
        await store.put([watched(0, until if until == 120 else until // 5 * 5)])
        layer = Scenes("door", Settings(), store) if restarts else layer
        await layer.advance(until)
    assert await spans(store) == FILM_SCENES
    assert [scene.closed for scene in await store.read(Scene, Window(since=99))] == [True, False]
    await layer.finish(120)
    scenes = await store.read(Scene, Window())
    assert all(scene.closed for scene in scenes)
    assert [len(scene.key_frames) for scene in scenes] == [1, 2, 1, 3, 1, 2, 1]


async def test_a_still_day_is_one_row_that_is_known_all_along(store):
    await store.put([*key_frame(0, "first"), watched(0, 86_400)])
    await Scenes("door", Settings(), store).finish(86_400)
    assert await spans(store) == [(0, 86_400)]
    assert await spans(store, at=500) == [(0, 500)]


async def test_a_scene_does_not_span_an_outage(store):
    await put_frames(store, [(0, "first"), (500, "first")])
    await store.put([watched(0, 20), watched(20, 100, "offline"), watched(500, 520), watched(505, 510, "failed")])
    layer = Scenes("door", Settings(), store)
    for until in range(0, 521, 10):
        await layer.advance(until)
    assert await spans(store) == [(0, 20), (500, 520)]


async def test_with_scenes_off_there_are_fixed_windows(store):
    await put_frames(store, FILM)
    await store.put([watched(0, 120)])
    await Scenes("door", Settings(memory={"scenes": False}), store).finish(120)
    assert await spans(store) == [(start, start + 10) for start in range(0, 120, 10)]


async def test_an_earlier_archive_and_a_second_run_double_nothing(store):
    await put_frames(store, [*FILM, (1000, "first")])
    await store.put([watched(0, 120), watched(1000, 1010)])
    for start, end in [(1000, 1010), (0, 120), (0, 120)]:
        await store.put([watched(0, 120 if start == 0 else 0)])
        layer = Scenes("door", Settings(), store)
        await layer.advance(start)
        await layer.finish(end)
    assert await spans(store) == [*FILM_SCENES, (1000, 1010)]
