"""`explore` with a scripted model, and what becomes of its guesses."""

import json

import pytest

from framelore.config.errors import InputError
from framelore.memory.export import export
from framelore.memory.graph.graph import load_graph
from framelore.memory.retention.expiry import expire_memory
from framelore.memory.retention.redaction import admitted
from framelore.memory.types.records import Edge, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import find_entity
from framelore.query.methods.explore import explore
from framelore.query.tools.catalogue import TOOLS
from tests.ingest.films import START
from tests.query.methods.served import asking_of, forget, verdict
from tests.query.studio import STREAM, offsets, open_studio


@pytest.fixture
async def studio(tmp_path):
    async with open_studio(tmp_path, None) as opened:
        await opened.show(*[("gate" if number == 90 else "yard", 4) for number in range(100)])
        fields = {"type": "object", "tracked": False, "known_at": START}
        dog = await opened.put(Entity, 0, 400, name="dog", label="dog", text="dog", **fields)
        for start, relation in ((41, "sleep"), (141, "dig"), (241, "bark")):
            fields = {"family": "action", "origin": "speech", "known_at": START + start, "text": f"dog {relation}"}
            await opened.put(Edge, start, start + 6, subject=dog.id, relation=relation, object=None, **fields)
        yield opened


UNSURE = verdict(confidence=1, entities=["dog"], sought="yard")


async def ask(studio, reply):
    return await explore(await asking_of(studio, "What does the dog do?", Exploration=reply))


def added(studio, round):
    return sorted(studio.shown[round - 1].frames.keys() - studio.shown[round - 2].frames.keys())


def sees_a_kite(shown):
    relation = {"family": "interaction", "subject": "dog", "relation": "chase", "object": "kite of Ann"}
    entities = [{"name": "kite of Ann", "type": "object"}, {"name": "Ann", "type": "person"}]
    frame = {"id": shown.frames[300], "caption": "A dog runs.", "entities": entities, "relations": [relation]}
    return UNSURE | {"entities": ["kite of Ann"], "relation": "chase", "frames": [frame, frame | {"id": 99}]}


async def guesses(studio):
    records = [*await studio.store.read(Entity, Window()), *await studio.store.read(Edge, Window())]
    return [one for one in records if getattr(one, "guessed", False) or getattr(one, "origin", "") == "question"]


async def test_a_sure_answer_takes_five_frames_and_the_subgraph(studio):
    result = await ask(studio, lambda shown: verdict(shown.frames[200]))
    (shown,) = studio.shown
    assert len(shown.frames) == 5 and "dog dig" in shown.text and offsets(result) == [200]


@pytest.mark.parametrize(("relation", "start"), [("sleep", 41), ("dig", 141), ("bark", 241)])
async def test_the_graph_heeds_the_relation_asked_about(studio, relation, start):
    await ask(studio, UNSURE | {"relation": relation})
    assert all(abs(time - start) < 10 for time in added(studio, 2))


async def test_the_last_of_three_rounds_also_looks_outside_the_graph(studio):
    result = await ask(studio, UNSURE | {"relation": "dig", "sought": "yard", "entities": ["dog"]})
    assert [len(shown.frames) for shown in studio.shown] == [5, 8, 11] and not result.known
    await ask(
        studio,
        lambda shown: (
            UNSURE | {"relation": "dig", "sought": "gate" if shown.frames.keys() > {0, 100, 200, 300, 396} else "yard"}
        ),
    )
    assert 360 in added(studio, 3)


async def test_an_answer_that_cites_nothing_shown_is_not_sufficient_and_a_lost_round_keeps_the_last(studio):
    result = await ask(studio, lambda shown: verdict(99) if len(shown.frames) == 5 else None)
    assert len(studio.shown) == 2 and not result.known
    assert await ask(studio, None) is None


@pytest.mark.parametrize("frozen", [False, True])
async def test_frames_add_captions_entities_and_edges_that_later_rounds_use(studio, frozen):
    studio.store.frozen = frozen
    await ask(studio, sees_a_kite)
    assert "A dog runs." in studio.shown[1].text and "dog chase kite of Ann (guessed" in studio.shown[1].text
    assert {296, 304} <= set(added(studio, 2))
    stored = {(one.text, getattr(one, "type", None) or one.family) for one in await guesses(studio)}
    entities = {("kite of Ann", "object"), ("Ann", "person")}
    assert stored == (
        set() if frozen else entities | {("dog chase kite of Ann", "interaction"), ("Ann in view", "spatial")}
    )


async def test_guesses_are_never_read_as_fact_nor_before_they_were_made(studio):
    asking = await asking_of(studio, "What does the dog do?", Exploration=sees_a_kite)
    await explore(asking)
    store, made = studio.store, await guesses(studio)
    for graph in (await load_graph(store, Window()), await load_graph(store, Window(at=START + 399), guesses=True)):
        assert [one.name for one in graph.entities.values()] == ["dog"] and len(graph.edges) == 3
    assert len((await TOOLS["graph"].call(asking, {"name": "dog"})).items) == 3
    for reading in (
        TOOLS["graph"].call(asking, {"name": "Ann"}),
        find_entity(store, "Ann"),
        find_entity(store, made[0].id),
    ):
        with pytest.raises(InputError, match="is called"):
            await reading
    lines = "".join([text async for text in export(store, Window(), "jsonl")]).splitlines()
    rows = [json.loads(line) for line in lines if "Ann" in line]
    assert len(rows) == 4 and all(row.get("guessed") or row["origin"] == "question" for row in rows)


@pytest.mark.parametrize("how", ["time", "name", "expiry"])
async def test_guesses_are_forgotten_and_expire(studio, how):
    await ask(studio, sees_a_kite)
    made = await guesses(studio)
    assert made
    if how == "time":
        order = await forget(studio, 299, 301)
        assert not admitted(order.by_stream(), made), "a question under way would put them back"
    elif how == "name":
        await forget(studio, entity="Ann")
    else:
        await expire_memory(studio.store, STREAM, START, START + 350)
    assert not await guesses(studio)
