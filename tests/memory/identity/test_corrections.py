import pytest

from framelore.config.errors import InputError
from framelore.memory.identity.corrections import mark_wrong, merge, split, teach_name
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import find_entity
from tests.memory.identity.visitors import open_door, visit

FIRST, SECOND, THIRD = visit("tall", 0, 5), visit("short", 10, 15), visit("tall", 20, 25, present=True)


@pytest.fixture
async def door(tmp_path):
    async with open_door(tmp_path) as opened:
        await opened.see(FIRST, SECOND, THIRD)
        yield opened


async def test_a_taught_name_holds_for_all_time_and_through_later_visits(door):
    await teach_name(door.store, "person_a", "  The  Courier ")
    await door.see(visit("tall", 50, 55))

    assert (await find_entity(door.store, "the courier")).end == 55
    assert [entity.taught_name for entity in await door.store.read(Entity, Window(at=1))] == ["The Courier"]


async def test_someone_who_was_taught_a_name_is_not_merged_away(door):
    await door.see(visit("blur", 40, 41, present=True))
    await teach_name(door.store, "person_c", "Courier")
    await door.see(visit("short", 40, 45))

    assert (await door.names())[-1] == "person_c"


async def test_a_merge_holds_for_the_past_and_for_later_visits_in_either_look(door):
    await teach_name(door.store, "person_b", "Courier")
    joined = await merge(door.store, "person_b", "person_a")
    await door.see(visit("short", 50, 55))

    assert await door.names() == ["person_a"] * 4
    assert await door.names(at=12) == ["person_a"] * 2
    assert joined.taught_name == "Courier"
    with pytest.raises(InputError, match="already one"):
        await merge(door.store, "person_a", "person_b")


async def test_a_split_is_not_undone_as_the_sighting_goes_on(door):
    parted = await split(door.store, [THIRD.id])
    await door.see(visit("tall", 20, 30))

    assert await door.names() == ["person_a", "person_b", parted.name] and parted.name == "person_c"
    assert [(await find_entity(door.store, name)).end for name in ("person_a", "person_c")] == [5, 30]


async def test_a_wrong_sighting_leaves_the_counts_until_it_is_split_back(door):
    await mark_wrong(door.store, SECOND.id)
    await mark_wrong(door.store, THIRD.id)
    await door.see(visit("tall", 20, 30))

    assert await door.names() == ["person_a"]
    assert [(entity.name, entity.end) for entity in await door.store.read(Entity, Window())] == [("person_a", 5)]
    await split(door.store, [SECOND.id])
    assert await door.names() == ["person_a", "person_c"]


@pytest.mark.parametrize(
    ("correct", "arguments", "cause"),
    [
        (teach_name, ("person_z", "Courier"), "person_z"),
        (teach_name, ("", "Courier"), "No entity"),
        (teach_name, ("person_a", " "), "1 to 80"),
        (teach_name, ("person_a", "x" * 81), "1 to 80"),
        (merge, ("person_a", "it's nobody"), "nobody"),
        (split, ([],), "at least one"),
        (split, ([FIRST.id, "sighting.none"],), "sighting.none"),
        (mark_wrong, ("sighting.none",), "sighting.none"),
    ],
)
async def test_a_bad_correction_names_its_cause_and_changes_nothing(door, correct, arguments, cause):
    with pytest.raises(InputError, match=cause):
        await correct(door.store, *arguments)

    assert await door.names() == ["person_a", "person_b", "person_a"]
