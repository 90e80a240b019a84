from dataclasses import replace

import pytest

from framelore.config.settings import Settings
from framelore.ingest.types.observations import retraction
from framelore.memory.graph.graph import load_graph, load_graph_of
from framelore.memory.identity.corrections import mark_wrong, teach_name
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.memory.graph.test_graph import build
from tests.memory.story import LEFT, RIGHT, T0, happened, visit

FIRST, SECOND = visit("person_a", 5, 25), visit("person_b", 100, 130)


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


def about(graph, name):
    return {edge.text for edge in graph.edges if name in edge.text}


async def test_a_bag_that_is_left_and_taken_from_the_same_place_is_one_node_with_its_picture(store):
    left, taken = happened("left", 20, 40, "bag", [FIRST]), happened("taken", 120, 140, None, [SECOND])
    graph = await build(store, [*FIRST, *SECOND, *left, *taken, *happened("taken", 150, 160, box=LEFT)])
    [bag] = graph.find("the bag")
    assert (bag.name, bag.pictures, list(bag.vector)) == ("bag_a", (left[1].id,), list(left[0].vector))
    assert about(graph, "bag_a") == {"bag_a is left", "person_a leaves bag_a", "bag_a is taken", "person_b takes bag_a"}
    assert about(graph, "thing") == {"thing_a is taken"}
    assert (await load_graph_of(store, Window(), {bag.id}, [])).edges == graph.edges_of(bag.id)
    assert about(await load_graph(store, Window(at=T0 + 39)), "bag") == set()
    assert about(await build(store, []), "bag") == about(graph, "bag_a")


@pytest.mark.parametrize("names", [["person_a", "person_b"], ["dog_a"]])
async def test_only_a_person_who_was_alone_is_said_to_have_done_it(store, names):
    there = [visit(name, 5, 25) for name in names]
    graph = await build(store, [*(one for each in there for one in each), *happened("left", 20, 40, "bag", there)])
    assert about(graph, "bag") == {"bag_a is left", *(f"{name} was there when bag_a was left" for name in names)}


async def test_corrections_reach_who_left_it(store):
    await build(store, [*FIRST, *happened("left", 20, 40, "bag", [FIRST])])
    await teach_name(store, "person_a", "Courier")
    assert about(await load_graph(store, Window()), "bag") == {"bag_a is left", "Courier leaves bag_a"}
    await mark_wrong(store, FIRST[0].id)
    assert about(await load_graph(store, Window()), "bag") == {"bag_a is left"}


async def test_all_unnamed_motion_is_one_node_and_what_is_retracted_leaves_it(store):
    first, second = happened("moved", 10, 15), happened("moved", 60, 90, "vehicle")
    graph = await build(store, [*first, *second])
    assert [entity.name for entity in graph.entities.values()] == ["unnamed motion"]
    assert [(edge.text, edge.end - T0) for edge in graph.edges] == [("something moved", 15), ("a vehicle moved", 90)]
    await store.put([retraction(first[0])])
    assert about(await load_graph(store, Window()), "moved") == {"a vehicle moved"}


async def test_scenery_neither_comes_nor_goes_and_a_poster_is_nobody_to_be_near(store):
    poster, car = visit("person_b", 0, 150, scenery=True), visit("car_a", 0, 150, {0: RIGHT}, scenery=True)
    graph = await build(store, [*poster, *car, *visit("person_a", 5, 25, {5: LEFT, 15: RIGHT})])
    assert about(graph, "person_b") == set() and about(graph, "car_a") == {"person_a is near car_a"}
    assert {state.entity for state in graph.states} == {"entity.person_a"}


async def test_what_proves_to_be_scenery_loses_its_arrival(store):
    await build(store, FIRST)
    await store.put([replace(FIRST[0], scenery=True)])
    assert not (await load_graph(store, Window())).edges


async def test_scenery_that_stirs_does_not_appear_and_is_near_nobody_before(store):
    graph = await build(store, [*FIRST, *visit("person_c", 1, 60, stirred_at=T0 + 50)])
    told = {(edge.text, edge.start - T0) for edge in graph.edges if "person_c" in edge.text}
    assert told == {("person_c starts to move", 50), ("person_c is gone", 60)}
