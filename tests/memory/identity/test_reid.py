import asyncio
from dataclasses import replace

import pytest

from framelore.ingest.types.observations import PathPoint, Retraction
from framelore.memory.identity.gallery import DAY_SECONDS, MAX_SIGHTINGS, Gallery
from framelore.memory.identity.naming import new_name
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import find_entity
from framelore.models.skills import Box
from tests.memory.identity.visitors import open_door, visit


@pytest.fixture
async def door(tmp_path):
    async with open_door(tmp_path) as opened:
        yield opened


async def test_a_returning_visitor_keeps_their_name_and_a_stranger_gets_a_new_one(door):
    await door.see(
        visit("tall", 0, 5), visit("short", 10, 15), visit("tall", 100, 105), visit("tall", 110, 112, label="car")
    )

    assert await door.names() == ["person_a", "person_b", "person_a", "car_a"]
    entity = await find_entity(door.store, "person_a")
    assert (entity.start, entity.end, len(entity.sources)) == (0, 105, 2)


async def test_the_same_shape_in_other_colours_is_someone_else(door):
    await door.see(visit("tall", 0, 5, colours="red"), visit("tall", 10, 15, colours="blue"))

    assert await door.names() == ["person_a", "person_b"]


async def test_two_seen_at_once_are_never_one(door):
    await door.see(visit("twin", 0, 5), visit("twin", 10, 12, present=True), visit("twin", 11, 12, present=True))

    assert await door.names() == ["person_a", "person_a", "person_b"]


async def test_a_match_is_undone_when_the_hidden_one_comes_back_beside_it(door):
    await door.see(visit("twin", 0, 5), visit("twin", 6, 7, present=True))
    assert await door.names() == ["person_a", "person_a"]

    await door.see(visit("twin", 0, 8, present=True))
    assert await door.names() == ["person_a", "person_b"]


async def test_a_better_view_changes_the_name_from_then_on_and_the_past_reads_as_it_was_known(door):
    await door.see(visit("tall", 0, 5), visit("blur", 20, 21, present=True))
    at_the_time = await door.names(at=21)
    await door.see(visit("tall", 20, 24, present=True))

    assert await door.names() == ["person_a", "person_a"]
    assert await door.names(at=21) == at_the_time == ["person_a", "person_b"]
    assert (await find_entity(door.store, "person_b")).name == "person_a"


async def test_names_and_the_gallery_outlive_a_restart(tmp_path):
    async with open_door(tmp_path) as door:
        await door.see(visit("tall", 0, 5))
        await door.store.put([visit("unnamed", 10, 15)])
    async with open_door(tmp_path) as door:
        await door.see(visit("tall", 500, 505), visit("short", 510, 515))

        assert await door.names() == ["person_a", "person_b", "person_a", "person_c"]


async def test_seeing_the_same_footage_again_changes_nothing(tmp_path):
    visits = [visit("tall", 0, 5), visit("blur", 20, 21, present=True), visit("tall", 20, 24), visit("short", 30, 35)]
    outcomes = []
    for _ in range(2):
        async with open_door(tmp_path) as door:
            await door.see(*visits)
            outcomes.append((await door.names(), await door.names(at=21), await door.store.read(Entity, Window())))

    assert outcomes[0] == outcomes[1]


async def test_streams_that_name_at_the_same_moment_share_no_name(door):
    await asyncio.gather(*(door.see(visit(stream, 0, 5, stream=stream)) for stream in ("door", "yard", "hall")))

    assert sorted(await door.names()) == ["person_a", "person_b", "person_c"]


@pytest.mark.parametrize(("stream", "start"), [("yard", 60), ("door", 2 * DAY_SECONDS)])
async def test_a_match_on_another_camera_or_day_is_only_a_suggestion(door, stream, start):
    await door.see(visit("tall", 0, 5), visit("short", 10, 15), visit("tall", start, start + 5, stream=stream))

    first, later = await find_entity(door.store, "person_a"), await find_entity(door.store, "person_c")
    assert later.resembles == (first.id,)


async def test_without_stable_names_each_sighting_is_its_own_entity(tmp_path):
    async with open_door(tmp_path, memory={"stable_names": False}) as door:
        await door.see(visit("tall", 0, 5), visit("tall", 10, 15))

        assert await door.names() == ["person_a", "person_b"]


async def test_a_sighting_with_no_crop_is_named_and_matches_nothing(door):
    await door.see(visit(None, 0, 5), visit(None, 10, 15))

    assert await door.names() == ["person_a", "person_b"]


async def test_a_name_follows_its_label(door):
    await door.see(visit("white", 0, 1, label="cell phone", present=True))
    assert await door.names() == ["cell_phone_a"]

    await door.see(visit("white", 0, 3, label="car"))
    assert [entity.name for entity in await door.store.read(Entity, Window())] == ["car_a"]


async def test_a_withdrawn_sighting_takes_its_entity_with_it(door):
    ghost = visit("ghost", 0, 2, present=True)
    await door.see(ghost, Retraction(id=ghost.id, stream="door", start=0, end=3))

    assert await door.store.read(Entity, Window()) == []


async def test_names_go_on_after_z(door):
    names = [await new_name(door.store, "Hot dog!") for _ in range(28)]

    assert names[:1] + names[25:] == ["hot_dog_a", "hot_dog_z", "hot_dog_aa", "hot_dog_ab"]


def test_the_gallery_keeps_the_last_seen():
    gallery = Gallery()
    gallery.add(visit(None, start, start) for start in [*range(MAX_SIGHTINGS), 0, MAX_SIGHTINGS])

    assert {one.start for one in gallery.sightings.values()} == set(range(MAX_SIGHTINGS + 1)) - {1}


async def test_a_visitor_in_infrared_is_known_without_her_colours(door):
    await door.see(visit("tall", 0, 5, colours="red"), visit("tall", 60, 65, colours="grey", monochrome=True))

    assert await door.names() == ["person_a", "person_a"]


async def test_sightings_that_began_days_apart_all_have_their_names(door):
    await door.see(*(visit(f"look{day}", day * DAY_SECONDS, day * DAY_SECONDS + 5) for day in (0, 1, 3, 4, 9, 11)))

    assert await door.names() == [f"person_{letter}" for letter in "abcdef"]


def walk(look, start, end, came, went, colours):
    """From and to these places across the picture."""
    path = [PathPoint(time, Box(x, 0.2, x + 0.1, 0.8)) for time, x in ((start, came), (end, went))]
    return replace(visit(look, start, end, colours=colours), path=tuple(path))


@pytest.mark.parametrize(
    ("later", "is_same"),
    [
        (walk("back", 20, 25, 0.0, 0.5, "green"), True),
        (walk("back", 20, 25, 0.9, 0.5, "green"), False),
        (walk("back", 20, 25, 0.0, 0.5, "red"), False),
        (walk("back", 100, 105, 0.0, 0.5, "green"), False),
    ],
    ids=["soon and there", "elsewhere", "in other colours", "much later"],
)
async def test_who_comes_back_where_they_went_out_is_known_from_behind(door, later, is_same):
    await door.see(walk("front", 0, 5, 0.5, 0.0, "green"), later)

    assert await door.names() == ["person_a", "person_a" if is_same else "person_b"]


async def test_colours_prove_no_return_where_others_wear_them_too(door):
    await door.see(walk("front", 0, 5, 0.5, 0.0, "black"), walk("side", 1, 6, 0.7, 0.9, "black"))
    await door.see(walk("back", 20, 25, 0.0, 0.5, "black"))

    assert await door.names() == ["person_a", "person_b", "person_c"]


async def test_a_walk_that_is_broken_in_plain_view_is_one_person(door):
    await door.see(walk("front", 0, 5, 0.1, 0.4, "black"), walk("side", 1, 6, 0.7, 0.9, "black"))
    await door.see(walk("back", 8, 12, 0.5, 0.8, "black"))

    assert await door.names() == ["person_a", "person_b", "person_a"]
