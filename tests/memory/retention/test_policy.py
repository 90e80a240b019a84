import math
from dataclasses import replace

import numpy as np
import pytest

from framelore.config.retention import DAY_SECONDS as DAY
from framelore.config.retention import FrameBounds
from framelore.config.settings import load_settings
from framelore.config.streams import StreamSettings
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, Recording, Sighting, Utterance, record_id
from framelore.memory.identity.naming import entity_for
from framelore.memory.retention.expiry import lift_expiry
from framelore.memory.retention.policy import Retention, idle_intervals
from framelore.memory.states.history import ZoneExample
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances, assign
from framelore.memory.views.coverage import covered, gaps
from tests.memory.stored import key_frame, said, watched

NOW = 20_000.0 * DAY
ALL = Window()


def seen(start, end, label="person", stream="door"):
    key = record_id(Sighting, stream, start)
    return Sighting(id=key, stream=stream, start=start, end=end, label=label, score=1, path=(), text=label)


def visit(start, end, name, taught_name=None, label="person"):
    """With a picture of its own."""
    sighting, (_, picture) = seen(start, end, label), key_frame(start + 0.5, "arrival")
    entity = entity_for(sighting, record_id(Entity, "door", start), name)
    entity = replace(entity, taught_name=taught_name, pictures=(picture.id,))
    return [sighting, picture, entity, assign(sighting, entity.id, start)]


def day_of(ago, stream="door"):
    start = NOW - ago * DAY
    frame, picture = key_frame(start + 10, "cut", stream=stream)
    times = {"stream": stream, "start": frame.start, "end": frame.end, "known_at": frame.start}
    caption = Caption(id=record_id(Caption, stream, frame.start), reason="scene", picture=picture.id, **times)
    coverage = [watched(start, start + DAY, sense=sense, stream=stream, live=True) for sense in ("sight", "hearing")]
    return [*coverage, frame, picture, caption, said(start + 20, f"day {ago}", stream)]


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        yield store


def retention(store, now=NOW, defaults=None, **streams):
    async def at_once(stream, tier, ages, *_):
        return max(0, now - ages[0]), max(0, now - ages[1])

    return Retention(load_settings(streams=streams, defaults=defaults), store, lambda: now, at_once)


def imported(ago, stream="door", stored_at=NOW):
    """A day's recording, with a key frame on its very first instant."""
    start = NOW - ago * DAY
    times = {"stream": stream, "start": start, "end": start + DAY, "stored_at": stored_at}
    film = Recording(id=record_id(Recording, stream, start), path="a", fingerprint="a", **times)
    records = [replace(one, live=False) if isinstance(one, Coverage) else one for one in day_of(ago, stream)]
    return [film, *records, *key_frame(start, "first", stream=stream)]


def weighty(records):
    noise = np.random.default_rng(0)
    return [replace(one, jpeg=noise.bytes(10_000)) if isinstance(one, Picture) else one for one in records]


async def pictured_days(store, stream="door"):
    return [math.ceil((NOW - picture.start) / DAY) for picture in await store.read(Picture, Window((stream,)))]


async def texts(store, stream="door"):
    return [one.text for one in await store.read(Utterance, Window((stream,)))]


async def test_frames_expire_before_text_and_what_is_gone_is_a_gap(store):
    await store.put(record for ago in range(1, 7) for stream in ("door", "yard") for record in day_of(ago, stream))
    before = await store.extents()

    await retention(store, door={"frames": {"max_days": 2}, "memory": {"max_days": 4}}).enforce()

    door = Window(("door",))
    assert await texts(store) == ["day 4", "day 3", "day 2", "day 1"]
    assert len(await store.read(KeyFrame, door)) == len(await store.read(Picture, door)) == 2
    assert [bool(caption.picture) for caption in await store.read(Caption, door)] == [False, False, True, True]
    assert {(gap.sense, gap.gap, gap.start, gap.end) for gap in await gaps(store, ALL)} == {
        (sense, "expired", NOW - 6 * DAY, NOW - 4 * DAY) for sense in ("sight", "hearing")
    }
    assert await store.extents() == before
    assert len(await texts(store, "yard")) == len(await store.read(Picture, Window(("yard",)))) == 6


async def test_what_was_taught_and_what_still_goes_on_outlast_the_bounds(store):
    old = NOW - 5 * DAY
    (still, its_picture), (_, shown) = key_frame(old + 100, "first"), key_frame(old + 200, "cut")
    example = ZoneExample(
        id=record_id(ZoneExample, "door", shown.start), stream="door", start=shown.start, end=shown.start,
        known_at=shown.start, zone="gate", state="open", picture=shown.id,
    )  # fmt: skip
    ada, stranger = visit(old + 1, old + 5, "person_a", "Ada"), visit(old + 30, old + 35, "person_b")
    parked = visit(old + 50, NOW, "car_a", label="car")
    await store.put([watched(old, NOW, live=True), replace(still, end=NOW), its_picture, shown, example])
    await store.put([*ada, *stranger, *parked])

    await retention(store, door={"frames": {"max_days": 1}, "memory": {"max_days": 1}}).enforce()

    assert {e.name: bool(e.pictures) for e in await store.read(Entity, ALL)} == {"person_a": True, "car_a": False}
    assert [one.entity.name for one in await appearances(store, ALL)] == ["car_a"]
    assert {picture.id for picture in await store.read(Picture, ALL)} == {ada[1].id, its_picture.id, shown.id}
    assert await store.read(ZoneExample, ALL) == [example]


async def test_an_archive_is_as_old_as_its_replay_and_can_be_replayed_again(store):
    start = NOW - 3000 * DAY
    key = record_id(Recording, "door", start)
    film = Recording(id=key, stream="door", start=start, end=start + DAY, path="a", fingerprint="a", stored_at=NOW)
    await store.put([film, *day_of(3000)])
    await store.flush()

    assert await retention(store, NOW + 60, door={"memory": {"max_bytes": 1}}).enforce() == []
    assert await retention(store, NOW + 100 * DAY, door={"frames": {"max_days": 30}}).enforce() == []
    assert await texts(store) == ["day 3000"] and not await store.read(Picture, ALL)
    assert await retention(store, NOW + 366 * DAY, defaults={"memory": {"max_days": 365}}).enforce() == [film]
    assert await texts(store) == [] and not await covered(store, ALL, "sight")

    assert await lift_expiry(store, "door", film.start, film.end)
    await store.put(day_of(3000))
    assert not await gaps(store, ALL)


async def test_the_built_in_ages_take_a_streams_live_time_and_nothing_that_was_imported(store):
    await store.put([*imported(9), *day_of(8), *imported(7), *day_of(6), *imported(9, "card"), *imported(5, "card")])

    assert await retention(store, NOW + 4000 * DAY).enforce() == []

    assert await texts(store) == ["day 9", "day 7"] and await pictured_days(store) == [9, 9, 7, 7]
    assert await texts(store, "card") == ["day 9", "day 5"] and await pictured_days(store, "card") == [9, 9, 5, 5]
    assert {gap.gap for gap in await gaps(store, Window(("card",)))} == {"offline"}


async def test_a_bound_from_the_environment_counts_even_where_it_is_the_built_in_one(store, monkeypatch):
    monkeypatch.setenv("FRAMELORE_DEFAULTS__FRAMES__MAX_DAYS", "30")
    await store.put(imported(9))
    await retention(store, NOW + 400 * DAY, door={"frames": {"max_bytes": "1GB"}}).enforce()
    assert await texts(store) == ["day 9"] and await pictured_days(store) == []


async def test_built_in_bytes_neither_take_nor_count_what_was_imported(store):
    films = [record for ago in range(11, 21) for record in imported(ago, stored_at=NOW - 2 * DAY)]
    await store.put(weighty([*films, *(record for ago in range(1, 11) for record in day_of(ago))]))
    await store.flush()
    pictures = await pictured_days(store)

    class Small(FrameBounds):
        max_bytes: int = 60_000

    await retention(store, defaults=StreamSettings(frames=Small())).enforce()
    # Five pictures of 10 kB fit in 90% of the bound.
    assert await pictured_days(store) == [*pictures[:20], 5, 4, 3, 2, 1]

    await retention(store, defaults={"frames": {"max_bytes": 60_000}}).enforce()
    assert await pictured_days(store) == [5, 4, 3, 2, 1]


async def test_a_full_disk_takes_only_live_time(store):
    await store.put(weighty([*imported(9), *day_of(8), *day_of(7), *imported(9, "card")]))
    await store.flush()
    for tier in ("frames", "memory"):
        assert await retention(store).evict(tier, math.inf, 0)
    for stream in ("door", "card"):
        assert await texts(store, stream) == ["day 9"] and await pictured_days(store, stream) == [9, 9]


async def test_the_oldest_go_when_a_stream_is_over_its_bytes(store):
    noise = np.random.default_rng(0)
    records = [record for ago in range(1, 21) for record in day_of(ago)]
    await store.put(replace(one, jpeg=noise.bytes(10_000)) if isinstance(one, Picture) else one for one in records)
    await store.flush()

    await retention(store, door={"frames": {"max_bytes": 100_000}}).enforce()
    ages = [round((NOW - picture.start) / DAY) for picture in await store.read(Picture, ALL)]
    assert ages == list(range(len(ages), 0, -1)) and 6 <= len(ages) <= 9
    assert len(await texts(store)) == 20

    half = (await store.usage())["utterance", "door"]
    await retention(store, door={"memory": {"max_bytes": half}}).enforce()
    assert 0 < len(await texts(store)) < 20 and (await texts(store))[-1] == "day 1"
    assert {gap.gap for gap in await gaps(store, ALL)} == {"expired"}


async def test_video_is_idle_only_where_it_was_watched_and_nothing_happened(store):
    parked = replace(seen(100, 1000, "car"), present=True)
    await store.put([watched(0, 900), watched(700, 720, "shed"), parked, seen(300, 400), said(500, "hello there")])
    await store.put(key_frame(600, "drift"))
    assert list(await idle_intervals(store, "door", 0, 1000)) == [
        (0, 90), (110, 290), (410, 490), (511, 590), (610, 690), (730, 900),
    ]  # fmt: skip
