from dataclasses import replace

import pytest

from framelore.config.settings import MemorySettings, Settings
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.episodes.writing import write_gist, write_title
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.memory.views.excerpt import Excerpt
from framelore.models.client import ModelError
from framelore.models.skills import Reply
from tests.memory.story import BEES, BREAD, STREAM, T0, TRAINS, said, talk
from tests.scripted import ScriptedServed, scripted_models

PRICE = replace(said("We will sell the honey for 12 euros a jar.", 120), speaker="Ada")
MEETING = [*talk(BEES, 0, 120), PRICE]
SPEECH = Excerpt(T0, T0 + 130, MEETING).lines
TRUE = "Ada proposes selling honey for 12 euros."


def writer(title="", gist="", verdict=("yes", 0.99)):
    def reason(prompt, max_tokens):
        return Reply(*verdict) if "conclude" in prompt else Reply(gist if "Dialogue" in prompt else title, 0.1)

    return scripted_models(reason=reason)


async def chapters(tmp_path, models, records=MEETING, **memory):
    settings = Settings(memory=MemorySettings(**memory))
    async with Store(tmp_path, settings) as store:
        await store.put(records)
        await Episodes(STREAM, settings, store, models, ScriptedServed()).finish(records[-1].end)
        return await store.read(Episode, Window())


async def test_a_closed_chapter_has_a_written_title_and_gist_and_then_its_own_words(tmp_path):
    [chapter] = await chapters(tmp_path, writer("honey and hives.", f"{TRUE} The bees died. Ada sells jars of"))
    assert chapter.title == "Honey and hives"
    assert chapter.text.startswith(f"{TRUE} “") and chapter.text.endswith("”") and "died" not in chapter.text


@pytest.mark.parametrize(
    "claim",
    [
        "Ada proposes selling honey for 120 euros.",
        "Grace proposes selling honey for 12 euros.",
        "Ada decided to sell honey for 12 euros.",
        "Ada will not sell honey for 12 euros.",
        "She proposes selling honey for 12 euros.",
        "The honey of the hive of the hive of the hive.",
        "Ada is talking.",
    ],
)
async def test_a_sentence_that_goes_beyond_the_transcript_is_dropped_though_the_model_stands_by_it(claim):
    assert await write_gist(SPEECH, writer(gist=claim)) == ""


@pytest.mark.parametrize("verdict", [("no", 0.99), ("yes", 0.7)])
async def test_a_sentence_of_the_right_words_is_dropped_unless_it_surely_follows(verdict):
    assert await write_gist(SPEECH, writer(gist=TRUE, verdict=verdict)) == ""


@pytest.mark.parametrize("title", ["Honey exports", "Jars", "Discussion", ""])
async def test_a_title_must_name_a_main_thing_in_words_that_were_said(title):
    speech = Excerpt(T0, T0 + 130, [*talk([*BEES, *BREAD, *TRAINS], 0, 120), PRICE]).lines
    assert await write_title(speech, writer(title)) == ""


async def test_a_title_that_was_just_used_is_told_apart(tmp_path):
    first, second = await chapters(tmp_path, writer("Honey"), [*talk(BEES, 0, 60), *talk(BEES, 100, 60)])
    assert first.title == "Honey" and second.title.startswith("Honey: ") and "honey" not in second.title


async def test_no_model_is_asked_about_little_talk_or_another_language_or_with_writing_off(tmp_path):
    models = writer("Honey")
    await chapters(tmp_path / "short", models, talk(BEES, 0, 10))
    await chapters(tmp_path / "german", models, [replace(one, language="de") for one in MEETING])
    await chapters(tmp_path / "off", models, writing=False)
    assert {call.method for call in models.workers.calls} == {"embed_sentences"}


async def test_a_chapter_is_closed_with_its_key_sentences_where_the_model_fails(tmp_path):
    def reason(*_):
        raise ModelError("The worker hung.")

    [chapter] = await chapters(tmp_path, scripted_models(reason=reason))
    assert chapter.closed and PRICE.text in chapter.text


async def test_the_real_model_titles_a_talk_by_its_subject(real_models):
    sentences = [
        "The roof of the sports hall has been leaking since the storm in March.",
        "Two builders have looked at the roof, and both say that the tiles must be replaced.",
        "The cheaper offer for the roof repair is 14,000 pounds, with the scaffolding.",
        "Until the repair is done, the hall stays closed whenever it rains.",
        "The insurance will pay for half of the repair, since the storm did the damage.",
        "We have decided to take the cheaper offer, and to have the roof repaired in the summer holidays.",
        "The caretaker will put out buckets and check the floor each morning.",
    ]
    speech = Excerpt(T0, T0 + 99, [said(text, 8 * index) for index, text in enumerate(sentences)]).lines
    assert "roof" in (await write_title(speech, real_models)).lower()
