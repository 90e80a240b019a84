from dataclasses import replace

import pytest

from framelore.config.errors import Conflict, InputError, NotFound
from framelore.memory.identity.corrections import mark_wrong, merge, split, teach_name
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.identity.undoing import corrections, undo
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import find_entity
from tests.memory.identity.test_corrections import FIRST, SECOND, THIRD, door
from tests.memory.identity.visitors import visit

__all__ = ["door"]


async def told(door):
    """All that a user can see of who is who."""
    entities = await door.store.read(Entity, Window())
    standing = sorted((one.name, one.taught_name, one.start, one.end) for one in entities if not one.merged_into)
    return await door.names(), standing


async def undo_all(door, *kinds):
    for kind in kinds:
        await undo(door.store, kind, next(one for one in await corrections(door.store) if one.kind == kind).subject.id)


CORRECTIONS = {
    "name": lambda store: teach_name(store, "person_a", "Anna"),
    "merge": lambda store: merge(store, "person_a", "person_b"),
    "split": lambda store: split(store, [THIRD.id]),
    "wrong": lambda store: mark_wrong(store, SECOND.id),
}


@pytest.mark.parametrize("kind", CORRECTIONS)
async def test_undoing_leaves_all_as_it_was_and_works_once(door, kind):
    before = await told(door)
    await CORRECTIONS[kind](door.store)
    [made] = await corrections(door.store)
    assert made.kind == kind and await told(door) != before

    await undo(door.store, kind, made.subject.id)
    assert await told(door) == before and await corrections(door.store) == []
    with pytest.raises(NotFound):
        await undo(door.store, kind, made.subject.id)


async def test_a_name_that_came_with_a_merge_goes_back_with_it(door):
    await teach_name(door.store, "person_b", "Courier")
    before = await told(door)
    await merge(door.store, "person_b", "person_a")
    await undo_all(door, "merge")
    assert await told(door) == before


async def test_corrections_that_build_on_each_other_come_off_in_turn(door):
    first = await told(door)
    await split(door.store, [FIRST.id, THIRD.id])
    second = await told(door)
    await mark_wrong(door.store, THIRD.id)
    await merge(door.store, "person_b", "person_c")
    with pytest.raises(Conflict, match="Undo that first"):
        await undo_all(door, "split")
    await undo_all(door, "wrong", "merge")
    assert await told(door) == second
    await undo_all(door, "split")
    assert (await told(door))[0] == first[0]


async def test_a_still_thing_comes_back_with_all_that_its_mark_kept_out(door):
    await door.see(poster := visit("poster", 100, 150, stationary=True))
    await mark_wrong(door.store, poster.id)
    await door.see(visit("poster", 200, 250, stationary=True))
    await undo_all(door, "wrong")
    assert (await door.names())[3:] == ["person_c"] * 2 and await door.store.read(Ghost, Window()) == []


async def test_only_what_is_of_one_kind_can_be_merged(door):
    await door.see(*(visit(label, 60 + 9 * n, 65 + 9 * n, label=label) for n, label in enumerate(("tv", "cat", "dog"))))
    rex = replace(await find_entity(door.store, "person_b"), id="entity.door.0.rex", name="Rex", label="rex")
    await door.store.put([replace(rex, tracked=False)])
    for one, other in (("person_a", "tv_a"), ("tv_a", "person_a"), ("dog_a", "person_a"), ("Rex", "tv_a")):
        with pytest.raises(InputError, match="of different kinds"):
            await merge(door.store, one, other)
    assert [(await merge(door.store, one, "dog_a")).name for one in ("cat_a", "Rex")] == ["dog_a"] * 2


async def test_a_name_in_another_case_is_the_same_name_and_a_stable_one_is_not_given_again(door):
    await teach_name(door.store, "person_a", "Anna")
    assert (await teach_name(door.store, "person_a", "ANNA")).taught_name == "ANNA"
    assert (await teach_name(door.store, "person_b", "anna")).taught_name == "ANNA"
    with pytest.raises(InputError, match="merge them"):
        await teach_name(door.store, "person_b", "Person A")
