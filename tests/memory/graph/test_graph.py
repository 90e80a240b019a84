from dataclasses import replace

import pytest

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.memory.graph.builder import GraphBuilder
from framelore.memory.graph.graph import Graph, load_graph
from framelore.memory.graph.mentions import parse_texts
from framelore.memory.graph.relations import StatementExtractor
from framelore.memory.graph.text_facts import facts_from_text
from framelore.memory.identity.corrections import mark_wrong, merge
from framelore.memory.store.store import Store
from framelore.memory.types.records import Edge, Entity, State
from framelore.memory.types.window import Window
from framelore.models.chat import count_tokens
from framelore.models.client import ModelError
from tests.memory.story import LEFT, RIGHT, STREAM, T0, caption, said, visit
from tests.scripted import ScriptedServed, scripted_models

SETTINGS = Settings(defaults=StreamSettings(zones={"porch": ((0.7, 0), (1, 0), (1, 1), (0.7, 1))}))
WALK = [*visit("person_a", 5, 90, {5: LEFT, 50: RIGHT, 70: LEFT}), *visit("car_a", 0, 200, {0: RIGHT}, present=True)]


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path / "data", SETTINGS) as store:
        yield store


async def build(store, records, models=None, step=10, settings=SETTINGS):
    await store.put(records)
    builder = GraphBuilder(STREAM, settings, store, models or scripted_models(), ScriptedServed())
    for offset in range(0, 200, step):
        await builder.advance(T0 + offset)
    await builder.finish(T0 + 200)
    return await load_graph(store, Window())


def told(facts):
    return [(fact.text, round(fact.start - T0), round(fact.end - T0)) for fact in facts]


def offset(stream, time):
    return f"{time - T0:.0f}"


@pytest.mark.real
async def test_the_dog_grows_angry_after_a_person_takes_its_toy(store, real_models):
    captions = [
        caption("A dog plays with its toy.", 0, 10),
        caption("A person takes the toy.", 10, 10),
        caption("The dog becomes angry and barks at the person.", 20, 10),
    ]
    graph = await build(store, [*captions, *visit("dog_a", 0, 30), *visit("person_a", 8, 30)], real_models)
    [dog], [person] = graph.find("the dog"), graph.find("a person")
    assert (dog.name, person.name) == ("dog_a", "person_a")
    [angry] = [state for state in graph.history(dog.id) if state.state == "angry"]
    assert angry.start == T0 + 20
    story = [("dog_a plays with toy", 0, 10), ("person_a takes toy", 10, 20)]
    assert set(story) <= set(told(graph.edges))
    [bark] = [edge for edge in graph.edges if edge.family == "interaction"]
    assert (bark.subject, bark.relation, bark.object, bark.sources) == (dog.id, "bark at", person.id, (captions[2].id,))
    assert "angry" not in (await load_graph(store, Window(at=T0 + 15))).as_text(offset, 999)


@pytest.mark.real
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The courier did not take the parcel.", ["action: courier, not take, parcel"]),
        ("The man took not the hammer but the feather.", ["action: man, take, feather"]),
        ("The door was opened by a woman.", ["state: door, open", "action: woman, open, door"]),
        ("The dog is no longer angry.", ["state: dog, not angry"]),
        ("The guard will lock the gate.", ["action: guard, will lock, gate"]),
        ("A man is standing in front of a table.", ["state: man, standing", "spatial: man, in front of, table"]),
        ("There is a cat on the sofa.", ["spatial: cat, on, sofa"]),
        ("person_a talks to person_b.", ["interaction: person_a, talk to, person_b"]),
        ("A woman has a bag. She drops it.", ["action: woman, have, bag", "action: woman, drop, bag"]),
        ("The man follows the boy. He waves.", ["interaction: man, follow, boy"]),
        ("There is no dog in the room.", []),
        ("Did the man take the bag?", []),
        ("If the guard opens the gate, the dog will escape.", []),
        ("I think that the man took the bag.", []),
    ],
)
async def test_what_a_text_states(real_models, text, expected):
    [parse] = await parse_texts(real_models, [text])
    found = [
        f"{s.kind}: {s.subject.name}, {s.relation}" + (f", {s.object.name}" if s.object else "")
        for s in StatementExtractor(parse).statements()
    ]
    assert found == expected


@pytest.mark.real
async def test_speech_gives_four_types_of_node_and_edges_at_their_words(store, real_models):
    speech = [said("Good morning. The driver parked the van in the garage.", 0), said("He greeted the crowd.", 6)]
    graph = await build(store, [*speech, said("Der Hund bellt den Mann an.", 20, "de")], real_models)
    types = {entity.name: entity.type for entity in graph.entities.values()}
    assert types == {"driver": "person", "van": "object", "garage": "place", "crowd": "group"}
    assert told(graph.edges) == [
        ("driver parked van", 1, 3),
        ("van is in garage", 2, 4),
        ("driver greeted crowd", 6, 8),
    ]


@pytest.mark.real
async def test_a_mention_joins_a_track_only_where_that_is_sure(store, real_models):
    records = [
        *visit("person_a", 0, 25),
        *visit("person_b", 10, 15),
        *visit("car_a", 30, 40, attributes={"colour": "white"}),
        caption("A man holds a cup.", 5),
        caption("A man holds a box.", 12),
        said("The man dropped a key.", 20),
        caption("A red car is on the road.", 32),
        caption("A white car is on the street.", 36),
    ]
    graph = await build(store, records, real_models)
    subjects = [graph.entities[edge.subject].name for edge in graph.edges if edge.origin != "track"]
    assert subjects == ["person_a", "man", "man", "car", "car_a"]


@pytest.mark.real
async def test_a_served_caption_names_a_thing_that_no_detector_tracks(store, real_models):
    parcel = replace(visit("parcel_a", 0, 9)[1], tracked=False)
    naming = caption("person_a lifts parcel_a.", 5, entities=(parcel.id,), made_by="served")
    graph = await build(store, [parcel, naming, *visit("person_a", 0, 9)], real_models)
    assert [(e.subject, e.relation, e.made_by) for e in graph.edges_of(parcel.id)] == [
        ("entity.person_a", "lift", "served")
    ]


@pytest.mark.real
async def test_what_a_question_saw_is_stored_but_is_no_fact(store, real_models):
    look = caption("A cat sits on a chair.", 3)
    (parse,) = await parse_texts(real_models, [look.text])
    told_of = facts_from_text(look, StatementExtractor(parse), [], "question")
    added = [replace(record, guessed=True) if isinstance(record, Entity) else record for record in told_of]
    await store.put(added)
    assert not (await load_graph(store, Window())).edges
    guessed = await load_graph(store, Window(), guesses=True)
    assert guessed == Graph({}, (), ()).with_records(added)
    assert "3: cat is on chair (guessed for a question)" in guessed.as_text(offset, 99)
    assert [entity.guessed for entity in guessed.entities.values()] == [True, True]
    confirmed = await build(store, [caption("A cat is on a rug.", 8)], real_models)
    assert [(e.start - T0, e.guessed) for e in confirmed.find("cat")] == [(8, False)]


async def test_tracks_give_crossings_of_lines_and_moves_between_zones(store):
    zones = {**SETTINGS.defaults.zones, "lawn": ((0, 0), (0.4, 0), (0.4, 1), (0, 1))}
    drawn = StreamSettings(zones=zones, lines={"gate": {"points": ((0.5, 1), (0.5, 0))}})
    graph = await build(store, WALK, settings=Settings(defaults=drawn))
    assert sorted(told(edge for edge in graph.edges if edge.relation in ("cross", "go to"))) == [
        ("person_a crosses gate (in)", 50, 50),
        ("person_a crosses gate (out)", 70, 70),
        ("person_a goes from lawn to porch", 50, 50),
        ("person_a goes from porch to lawn", 70, 70),
    ]


async def test_tracks_give_arrivals_zones_nearness_and_departures(store):
    graph = await build(store, WALK)
    assert told(graph.edges_of("entity.person_a")) == [
        ("person_a appears", 5, 5),
        ("person_a enters porch", 50, 70),
        ("person_a is near car_a", 50, 59),
        ("person_a is near car_a", 60, 69),
        ("person_a is gone", 90, 90),
    ]
    assert "50–69: person_a is near car_a (tracked)" in graph.as_text(offset, 999)
    assert [state.state for state in graph.history("entity.car_a")] == ["in view"]
    assert {graph.entities[node].name for node in graph.neighbours("entity.person_a")} == {"porch", "car_a"}
    assert 0 < count_tokens(graph.as_text(offset, 20)) <= 20


async def test_the_graph_does_not_depend_on_how_often_it_is_advanced_or_restarted(store, tmp_path):
    async with Store(tmp_path / "other", SETTINGS) as other:
        once = await build(other, WALK, step=200)
    assert await build(store, WALK, step=7) == once
    assert await build(store, [], step=31) == once


async def test_a_parser_that_fails_does_not_hold_up_the_tracks(store):
    def parse(texts):
        raise ModelError("the parser hung")

    await store.put([*WALK, caption("A man waves.", 6)])
    with pytest.raises(ModelError):
        await GraphBuilder(STREAM, SETTINGS, store, scripted_models(parse=parse), ScriptedServed()).advance(T0 + 10)
    assert "person_a appears" in [edge.text for edge in await store.read(Edge, Window())]


async def test_the_graph_follows_corrections(store):
    wrong, *_ = ghost = visit("person_c", 40, 45)
    await build(store, [*visit("person_a", 0, 5), *visit("person_b", 20, 25), *ghost])
    await merge(store, "person_b", "person_a")
    await mark_wrong(store, wrong.id)
    graph = await load_graph(store, Window())
    assert list(graph.entities) == ["entity.person_a"]
    assert [edge.text for edge in graph.edges] == ["person_a appears", "person_a is gone"] * 2


def test_coherence_is_high_where_states_and_relations_persist():
    fields = {"id": "", "stream": STREAM, "known_at": 0, "origin": "caption"}
    holds = Edge(start=0, end=100, family="action", subject="dog", relation="hold", object="toy", **fields)
    calm = [State(start=time, end=time + 9, entity="dog", state="calm", **fields) for time in range(0, 100, 10)]
    restless = [replace(state, state=f"mood {state.start}") for state in calm]
    fleeting = replace(holds, start=50, end=50)

    def coherence(edge, states, time=55):
        return Graph({}, [edge], states).coherence("dog", time)

    assert coherence(holds, calm) == 1
    assert 0.5 < coherence(holds, restless) < 0.7
    assert 0.5 < coherence(fleeting, calm) < 0.7
    assert coherence(holds, calm, time=500) == 0
    # A more significant relation widens the window, which takes in more of the restlessness.
    assert coherence(replace(holds, family="interaction"), restless) < coherence(
        replace(holds, family="spatial"), restless
    )
