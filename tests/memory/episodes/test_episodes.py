from dataclasses import replace

import pytest

from framelore.config.settings import MemorySettings, Settings
from framelore.ingest.types.observations import KeyFrame, Retraction, ScreenText
from framelore.memory.episodes.boundaries import MAX_CHAPTER_SECONDS, Boundaries
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.episodes.narrative import Narrative
from framelore.memory.episodes.schematic import Situation
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from tests.memory.story import BEES, BREAD, STREAM, T0, TRAINS, caption, said, talk, visit
from tests.scripted import ScriptedServed, scripted_models

THREE_TOPICS = [*talk(BEES, 0, 60), *talk(TRAINS, 60, 60), *talk(BREAD, 120, 60)]


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path / "data", Settings()) as store:
        yield store


def layer(store, served=None, settings=None):
    return Episodes(STREAM, settings or Settings(), store, scripted_models(), served or ScriptedServed())


async def build(store, records, seconds, step=None, **options):
    await store.put(records)
    episodes = layer(store, **options)
    for offset in range(0, seconds, step) if step else ():
        await episodes.advance(T0 + offset)
    await episodes.finish(T0 + seconds)
    return await store.read(Episode, Window())


def starts(episodes):
    return [round(episode.start - T0) for episode in episodes]


def cut(offset):
    return KeyFrame(id=f"cut{offset}", stream=STREAM, start=T0 + offset, end=T0 + offset, reason="cut", picture="p")


async def test_a_change_of_topic_with_no_pause_is_a_boundary_and_a_cut_within_a_topic_is_none(store):
    pictures = [cut(30), cut(90), caption("A field.", 0), caption("Two boats.", 30), caption("An office.", 90)]
    episodes = await build(store, [*THREE_TOPICS, *pictures], 180)
    assert starts(episodes) == [0, 60, 120]
    assert episodes[1].utterances == tuple(utterance.id for utterance in THREE_TOPICS[30:60])
    assert episodes[1].key_frames == ("cut90",)
    assert set(episodes[1].title.lower().replace(",", "").split()) <= set(TRAINS)


@pytest.mark.parametrize("step", [3, 47])
async def test_episodes_do_not_depend_on_how_often_the_layer_is_advanced(store, tmp_path, step):
    records = [*THREE_TOPICS, *visit("person_a", 10, 70), *visit("person_b", 230, 240), *talk(BEES, 300, 30)]
    async with Store(tmp_path / "other", Settings()) as other:
        assert await build(store, records, 340, step) == await build(other, records, 340)


async def test_an_open_episode_is_readable_and_is_revised_under_its_id(store):
    await store.put(THREE_TOPICS)
    episodes = layer(store)
    await episodes.advance(T0 + 20)
    [early] = await store.read(Episode, Window())
    assert not early.closed and early.text and early.end <= T0 + 20
    await episodes.advance(T0 + 115)
    first, second = await store.read(Episode, Window())
    assert (first.id, first.closed, second.closed) == (early.id, True, False)


async def test_a_new_layer_carries_on_from_the_open_episode(store):
    await store.put(THREE_TOPICS)
    await layer(store).advance(T0 + 130)
    assert starts(await build(store, [], 180)) == [0, 60, 120]


async def test_building_again_from_the_start_doubles_nothing(store):
    first = await build(store, THREE_TOPICS, 180)
    assert await build(store, [], 180, step=10) == first


async def test_one_endless_topic_is_cut_into_bounded_episodes(store):
    episodes = await build(store, talk(BEES, 0, 1000), 1000)
    assert all(episode.end - episode.start <= MAX_CHAPTER_SECONDS for episode in episodes)
    assert sum(len(episode.utterances) for episode in episodes) == 500


async def test_a_chair_who_moves_on_begins_the_chapter_and_parts_no_topic_by_that_alone(store, tmp_path):
    lead = said("Let's move on.", 60)
    episodes = await build(store, [*talk(BEES, 0, 60), lead, *talk(TRAINS, 62, 60)], 122)
    assert starts(episodes) == [0, 60]
    async with Store(tmp_path / "other", Settings()) as other:
        assert starts(await build(other, [*talk(BEES, 0, 60), lead, *talk(BEES, 62, 60)], 122)) == [0]


async def test_a_topic_that_only_drifts_is_parted_where_it_does(store):
    episodes = await build(store, [*talk(BEES, 0, 400), *talk([*BEES[:5], "price", "label"], 400, 300)], 700)
    assert starts(episodes) == pytest.approx([0, 400], abs=6)


async def test_without_speech_each_visit_is_an_episode_and_quiet_hours_get_none(store):
    records = [*visit("person_a", 5, 20), *visit("person_b", 24, 44), *visit("person_a", 9000, 9010)]
    first, second, third = await build(store, [*records, *visit("chair_a", 5, 20_000, present=True)], 20_000)
    assert starts([first, second, third]) == [5, 24, 9000]
    assert first.text == "person_a appears, and is gone after 15 s. In view: chair."
    assert second.arrivals == {"person": 1} and "entity.person_b" in second.entities


async def test_a_caption_divides_silent_footage_only_where_the_picture_cut_too(store):
    texts = ["Waves on sand.", "Waves on rocks.", "Waves on sand.", "An office desk.", "An office chair.", "Two goats."]
    captions = [caption(text, 15 * index) for index, text in enumerate(texts)]
    episodes = await build(store, [*captions, cut(42)], 90)
    assert starts(episodes) == [0, 45]
    assert episodes[0].text.startswith("Unconfirmed caption: Waves")


async def test_speech_screen_text_and_picture_are_fused_but_an_unsupported_caption_is_left_out(store):
    slide = ScreenText(id="slide", stream=STREAM, start=T0 + 3, end=T0 + 9, text="Winter losses", lines=())
    captions = [caption("A man holds a hive.", 2), caption("A zebra juggles.", 6)]
    [episode] = await build(store, [*talk(BEES, 0, 10), slide, *captions, *visit("person_a", 1, 9)], 10)
    assert all(part in episode.text for part in ("honey", "person_a appears", "Winter losses", "holds a hive"))
    assert "zebra" not in episode.text


async def test_words_that_are_both_heard_and_subtitled_are_told_once(store):
    cue = replace(said("The Webb telescope is ready.", 0.1, language=""), source="subtitles")
    [episode] = await build(store, [said("The web telescope is ready.", 0), cue], 10)
    assert (episode.text, episode.utterances) == (cue.text, (cue.id,))


async def test_an_episode_goes_with_the_sighting_that_alone_made_it(store):
    sighting, *_ = records = visit("person_a", 5, 8, present=True)
    await store.put(records)
    episodes = layer(store)
    await episodes.advance(T0 + 8)
    assert await store.read(Episode, Window())
    await store.put([Retraction(id=sighting.id, stream=STREAM, start=sighting.start, end=sighting.end)])
    await episodes.advance(T0 + 12)
    assert not await store.read(Episode, Window())


async def test_links_give_order_and_shared_entities_and_a_cause_only_where_words_do(store):
    records = [
        said("The storm flooded the cellar.", 0),
        *visit("person_a", 0, 5),
        said("So, today we bake a cake.", 60),
        said("The heating is off because the cellar flooded.", 120),
        *visit("person_a", 180, 185),
    ]
    storm, cake, heating, back = await build(store, records, 200)
    assert [episode.role for episode in (storm, cake, heating, back)] == [
        "introduction",
        "introduction",
        "consequence",
        "return",
    ]
    assert [(link.kind, link.episode) for link in cake.links] == [("follows", storm.id)]
    assert [link.episode for link in heating.links if link.kind == "caused_by"] == [storm.id]
    assert [(link.episode, link.why) for link in back.links if link.kind == "shares"] == [(storm.id, "person_a")]


async def test_the_narrative_layer_can_be_switched_off(store):
    episodes = await build(store, THREE_TOPICS, 180, settings=Settings(memory=MemorySettings(narrative=False)))
    assert [(episode.role, episode.links) for episode in episodes] == [("", ())] * 3


def model(role, prompt, schema):
    lines = prompt.material[0].splitlines()
    if schema is Boundaries:
        return {"first_lines": [-1, 999, *(number for number, line in enumerate(lines, 1) if "Next" in line)]}
    if schema is Situation:
        return {"title": "Told", "situation": f"{len(lines)} lines."}
    assert schema is Narrative
    causes = [{"episode": number, "how": "led to it"} for number in (1, 99)]
    last = len(lines)
    roles = {number: "resolution" if number == last else "conflict" for number in range(1, last + 2)}
    return {"episodes": [{"episode": n, "role": role, "caused_by": causes} for n, role in roles.items()]}


async def test_a_served_model_marks_boundaries_and_abstracts(store):
    served = ScriptedServed(model)
    episodes = await build(store, [*talk(BEES, 0, 40), said("Next item.", 40), *talk(BEES, 42, 80)], 122, served=served)
    assert starts(episodes) == [0, 40]
    assert [(e.title, e.text, e.made_by) for e in episodes] == [("Told", f"{n} lines.", "served") for n in (20, 41)]
    assert not any("honey" in prompt.instructions for prompt in served.prompts)


async def test_hindsight_revises_only_the_last_few_episodes_and_is_hidden_before_its_time(store):
    def late_model(role, prompt, schema):
        if schema is Narrative and len(prompt.material[0].splitlines()) < 5:
            return {"episodes": []}
        return model(role, prompt, schema)

    records = [record for index in range(5) for record in visit(f"person_{index}", 100 * index, 100 * index + 5)]
    episodes = await build(store, records, 500, served=ScriptedServed(late_model))
    assert [e.role for e in episodes] == ["introduction", "introduction", "conflict", "conflict", "resolution"]
    assert [link.episode for link in episodes[2].links if link.kind == "caused_by"] == [episodes[0].id]
    then = (await store.read(Episode, Window(at=T0 + 250)))[-1]
    assert then == replace(episodes[2], role="", links=episodes[2].links[:1])


async def test_the_embedded_steps_stand_in_while_the_server_is_away_and_say_so(store):
    episodes = await build(store, THREE_TOPICS, 180, served=ScriptedServed(lambda *_: None))
    assert starts(episodes) == [0, 60, 120]
    assert {episode.made_by for episode in episodes} == {"stand-in"}
