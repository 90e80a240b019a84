"""Activity under forgetting, expiry and redating: a courier leaves a parcel, and later something crosses the yard."""

import math
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from framelore.config.settings import load_settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Activity, Picture, Sighting
from framelore.ingest.types.wall_clock import Correction
from framelore.memory.graph.activity_facts import activity_facts
from framelore.memory.graph.builder import GraphBuilder
from framelore.memory.graph.graph import load_graph
from framelore.memory.redating import redate
from framelore.memory.retention.deletion import delete_records, plan_deletion
from framelore.memory.retention.expiry import expire_frames, expire_memory
from framelore.memory.retention.policy import idle_intervals
from framelore.memory.retention.request import ForgetScope, order_for
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from tests.memory.retention.test_policy import retention
from tests.memory.stored import key_frame, watched
from tests.memory.story import STREAM, T0, happened, visit
from tests.scripted import ScriptedServed, scripted_models


def visitor(name, start, end):
    """With an id that names the stream, as stored ones do."""
    sighting, entity, assignment = visit(name, start, end)
    key = f"entity.{STREAM}.0.{name}"
    return [sighting, replace(entity, id=key), replace(assignment, entity=key)]


COURIER = visitor("person_a", 10, 40)
LEFT, MOVED = happened("left", 30, 50, "parcel", [COURIER], shown=50), happened("moved", 100, 160, shown=110)


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        await store.put([watched(T0, T0 + 300, stream=STREAM, live=True), *COURIER, *LEFT, *MOVED])
        await GraphBuilder(STREAM, load_settings(), store, scripted_models(), ScriptedServed()).finish(T0 + 300)
        await store.flush()
        yield store


async def forget(store, sources=(), **scope):
    settings = load_settings()
    footage = Footage(store.folder / "clips", settings.stream, lambda: T0 + 300)
    order = await order_for(settings, store, footage, ForgetScope(**scope), sources, T0 + 300)
    plan = await plan_deletion(store, footage, order)
    await delete_records(store, plan)
    return plan.counts()


async def forget_between(store, *offsets):
    since, until = (datetime.fromtimestamp(T0 + offset, UTC) for offset in offsets)
    return await forget(store, since=since, until=until)


async def held(store):
    """Each activity, and whether it has a picture. No picture is stray, missing, or outlasted by its vector."""
    activity, entities = await store.read(Activity, Window()), await store.read(Entity, Window())
    pictures = {picture.id for picture in await store.read(Picture, Window())}
    assert pictures == {one.picture for one in activity if one.picture} >= {p for e in entities for p in e.pictures}
    assert all(bool(one.picture) == (one.vector is not None) for one in activity)
    return [(one.kind, one.start - T0, one.end - T0, bool(one.picture)) for one in activity]


async def names(store):
    return {entity.name for entity in await store.read(Entity, Window())}


async def test_what_was_left_in_a_forgotten_range_goes_with_its_later_picture_and_its_node(store):
    counts = await forget_between(store, 25, 35)
    assert (counts["activity"], counts["picture"]) == (1, 1)
    assert await held(store) == [("moved", 100, 160, True)] and "parcel_a" not in await names(store)


async def test_what_was_left_before_the_range_stays_without_a_picture_from_inside_it(store):
    await forget_between(store, 45, 60)
    assert await held(store) == [("left", 30, 50, False), ("moved", 100, 160, True)]
    assert "person_a leaves parcel_a" in [edge.text for edge in (await load_graph(store, Window())).edges]


@pytest.mark.parametrize(("since", "has_picture"), [(120, True), (105, False)])
async def test_motion_is_cut_at_the_edges_and_only_the_part_that_its_picture_shows_keeps_it(store, since, has_picture):
    await forget_between(store, since, 140)
    assert (await held(store))[1:] == [("moved", 100, since, has_picture), ("moved", 140, 160, False)]
    times = [point.time - T0 for one in await store.read(Activity, Window()) for point in one.path]
    assert not any(since < time < 140 for time in times)


async def test_who_was_there_follows_the_part_of_their_sighting(store):
    await forget_between(store, 15, 20)
    _, later = await store.read(Sighting, Window())
    assert (await store.get(Activity, [LEFT[0].id]))[0].sightings == (later.id,)


@pytest.mark.parametrize("entity", ["person_a", "parcel_a"])
async def test_forgetting_the_thing_or_someone_who_was_there_takes_the_record_and_its_picture(store, entity):
    assert (await forget(store, entity=entity))["activity"] == 1
    assert await held(store) == [("moved", 100, 160, True)]
    assert await names(store) == {"person_a", "unnamed motion"} - {entity}
    assert not any("parcel" in edge.text for edge in (await load_graph(store, Window())).edges)


async def take(store, at, since):
    """person_b, who came at `since`, takes a parcel."""
    taker = visitor("person_b", since, at + 5)
    await store.put([*taker, *happened("taken", at, at + 2, "parcel", [taker])])
    await store.put(await activity_facts(store, Window(since=T0 + at, until=T0 + 300)))


@pytest.mark.parametrize(("since", "has_picture"), [(195, False), (290, True)])
async def test_the_picture_of_what_was_taken_goes_with_someone_who_was_there_before_the_taker(
    store, since, has_picture
):
    await store.put(visitor("person_c", 170, 190))
    await forget(store, entity="parcel_a")
    await take(store, 292, since)
    await forget(store, entity="person_c")
    assert (await held(store))[-1] == ("taken", 292, 294, has_picture)
    [parcel] = [one for one in await store.read(Entity, Window()) if one.label == "parcel"]
    assert bool(parcel.pictures) == (parcel.vector is not None) == has_picture


async def test_a_forgotten_parcel_takes_the_pictures_of_the_time_that_it_lay_there(store):
    await store.put(record for at in (5, 80, 250) for record in key_frame(T0 + at, "drift", stream=STREAM))
    await take(store, 200, 190)
    await forget(store, entity="parcel_a")
    assert [one.start - T0 for one in await store.read(Picture, Window())] == [5, 250]
    assert {"person_a", "person_b"} <= await names(store)


@pytest.mark.parametrize("sources", [(), (STREAM,)])
async def test_a_forgotten_stream_keeps_none(store, sources):
    await forget(store, sources, streams=[STREAM])
    assert await held(store) == [] and await names(store) == set()


async def test_it_outlasts_its_picture_and_expires_with_the_memory(store):
    await expire_frames(store, STREAM, T0, T0 + 120)
    assert await held(store) == [("left", 30, 50, False), ("moved", 100, 160, True)]
    await expire_memory(store, STREAM, T0, T0 + 200)
    assert await held(store) == [] and await names(store) == set()


async def test_a_full_disk_takes_its_picture_and_then_the_record(store):
    await store.put(key_frame(T0 + 200, "drift", stream=STREAM))
    await store.flush()
    assert await retention(store, T0 + 1000).evict("frames", math.inf, 0)
    assert await held(store) == [("left", 30, 50, False), ("moved", 100, 160, False)]
    assert await retention(store, T0 + 1000).evict("memory", math.inf, 0)
    assert await held(store) == [] and await names(store) == set()


async def test_a_picture_of_a_later_time_is_not_known_yet(store):
    for at, picture in ((105, ""), (110, MOVED[1].id)):
        [moved] = await store.read(Activity, Window(since=T0 + 100, at=T0 + at))
        assert (moved.picture, moved.vector is not None) == (picture, bool(picture))


async def test_video_with_activity_is_not_idle_and_video_with_a_poster_is(store):
    await store.put(visit("person_b", 0, 300, scenery=True, present=True))
    idle = await idle_intervals(store, STREAM, T0, T0 + 300)
    assert [(start - T0, end - T0) for start, end in idle] == [(60, 90), (170, 300)]


async def test_its_path_is_redated_with_it(store):
    await redate(store, [STREAM], Correction(after=T0, seconds=-1000, earliest=0), str)
    [moved] = await store.get(Activity, [MOVED[0].id])
    assert moved.start == moved.path[0].time == T0 - 900


async def test_a_stir_is_redated_ends_idle_time_and_is_not_remembered_of_a_forgotten_range(store):
    [sleeper, *_] = visit("person_b", 170, 260, stirred_at=T0 + 220)
    await store.put([sleeper])
    assert (170, 210) in [(start - T0, end - T0) for start, end in await idle_intervals(store, STREAM, T0, T0 + 300)]
    await forget_between(store, 200, 230)
    await redate(store, [STREAM], Correction(after=T0, seconds=-1000, earliest=0), str)
    _, before, after = await store.read(Sighting, Window())
    assert (before.scenery, before.stirred_at, after.scenery, after.stirred_at) == (True, None, False, T0 - 770)
