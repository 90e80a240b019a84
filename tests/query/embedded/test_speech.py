"""Answers from words."""

import pytest

from framelore.query.embedded.speech import listen
from framelore.query.old.recall import recall
from tests.ingest.films import START
from tests.query.studio import offsets, open_studio, reader

pytestmark = pytest.mark.real


@pytest.fixture
async def studio(tmp_path, real_workers):
    async with open_studio(tmp_path, real_workers) as opened:
        yield opened


TOUR = (
    "Welcome to the bakery.",
    "Our oven was built in 1921 by Martha Quill.",
    "Each sack of flour weighs 25 kilos.",
    "We bake 400 loaves a day.",
    "We do not use yeast.",
    "The shutters stay closed because the sun dries the dough.",
    "Now ring the bell.",
    "Thank you all for coming.",
)


async def test_an_answer_is_the_span_with_its_sentence_and_time(studio):
    await studio.say(*TOUR)
    studio.script["read"] = reader("Martha Quill")
    result = await studio.ask(listen, "Who built the oven?")
    assert result.text == "Martha Quill. Said at 0:05: “Our oven was built in 1921 by Martha Quill.”"
    assert offsets(result) == [2.6]


@pytest.mark.parametrize(
    ("question", "span"),
    [
        ("How much does a loaf cost?", "25 kilos"),
        ("How heavy is a loaf?", "400 loaves"),
        ("How many bakers work here?", "400"),
        ("What colour is the oven?", "built in 1921"),
        ("the colour of the oven", "built in 1921"),
        ("Who sells the flour?", "25"),
        ("What is the bakery?", "the bakery"),
    ],
)
async def test_a_span_of_the_wrong_sort_is_no_answer_however_sure_the_reader(studio, question, span):
    await studio.say(*TOUR)
    studio.script["read"] = reader(span, margin=9)
    assert not (await studio.ask(listen, question)).known


async def test_a_spoken_count_is_a_value(studio):
    await studio.say(*TOUR)
    studio.script["read"] = reader("400")
    assert (await studio.ask(listen, "How many loaves do they bake?", "count")).value == 400


async def test_words_after_at_are_neither_read_nor_cited(studio):
    await studio.say(*TOUR)
    studio.script["read"] = reader("1921")
    assert not (await studio.ask(listen, "When was the oven built?", at=3)).known
    result = await studio.ask(listen, "When was the oven built?", at=5.5)
    assert result.text.startswith("1921.")
    assert "Quill" not in result.text
    assert result.citations[0].end <= START + 5.5


async def test_search_finds_the_passage_in_a_long_transcript(studio):
    await studio.say(*[f"Here comes filler number {n}, which tells nobody any new thing." for n in range(60)], *TOUR)
    studio.script["read"] = reader("25 kilos")
    assert (await studio.ask(listen, "How heavy is a sack of flour?")).text.startswith("25 kilos.")


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Does she say that they bake 400 loaves?", True),
        ("Does she say that they bake 900 loaves?", False),
        ("Do they use yeast?", False),
        ("Does she talk about the shutters?", True),
        ("Does she talk about insurance?", False),
        ("Is there any insurance in the dialogue?", False),
        ("Is the bakery profitable?", None),
        ("Is the speaker wearing glasses?", None),
        ("Does the presenter have a beard?", None),
    ],
)
async def test_yes_or_no_follows_what_was_said(studio, question, value):
    await studio.say(*TOUR)
    result = await studio.ask(listen, question)
    assert (result.value, result.known) == (value, value is not None)


async def test_the_moment_of_a_topic_is_the_first_evidence(studio):
    await studio.say(*TOUR)
    assert offsets(await studio.ask(listen, "When does she talk about the shutters?", "time"))[0] == 17.4
    assert offsets(await studio.ask(listen, "the timestamp of the bit about the shutters", "time"))[0] == 17.4
    assert not (await studio.ask(listen, "When does she talk about taxes?", "time")).known


async def test_the_words_beside_a_landmark_are_quoted(studio):
    await studio.say(*TOUR)
    after = await studio.ask(listen, "What does she say after the bell?", "order")
    before = await studio.ask(listen, "What is said just before the oven?", "order")
    assert after.text.endswith("“Thank you all for coming.”")
    assert before.text.endswith("“Welcome to the bakery.”")


async def test_a_title_is_the_most_prominent_writing(studio):
    await studio.show(("hills", 20))
    await studio.write(2, "a film by nobody", height=0.02)
    await studio.write(10, "THE LONG WAY", height=0.2)
    result = await studio.ask(recall, "What is the title?")
    assert result.text == "“THE LONG WAY” is on screen at 0:10."


async def test_quoted_words_are_sought_on_screen(studio):
    await studio.show(("hills", 20))
    await studio.write(2, "a film by nobody")
    await studio.write(10, "Opening Friday")
    assert offsets(await studio.ask(recall, "When does the 'opening friday' card come up?", "time"))[0] == 10


async def test_to_name_is_to_say(studio):
    await studio.say("Our flour comes from a mill in the town of Ludlow.")
    studio.script["read"] = reader("Ludlow")
    assert (await studio.ask(listen, "Which town does the speaker name?")).text.startswith("Ludlow")
    studio.script["read"] = reader("Ludlow", margin=-2)
    assert (await studio.ask(listen, "Which town does the baker mention?")).text.startswith("Ludlow")


async def test_a_sound_recording_cannot_see(studio):
    await studio.say(*TOUR)
    for question in ("Is there a ladder?", "What colour is the door?", "How many visitors are there?"):
        assert not (await studio.ask(recall, question)).known


async def test_the_real_reader_answers_what_was_said_and_abstains_on_the_rest(studio):
    for name in ("read", "reason", "rerank", "embed_sentences"):
        del studio.script[name]
    await studio.say(*TOUR)
    assert (await studio.ask(listen, "Who built the oven?")).text.startswith("Martha Quill")
    assert "sun dries" in (await studio.ask(listen, "Why are the shutters closed?", "cause")).text.split("Said")[0]
    for question in ("How much does the oven weigh?", "Who owns the shop next door?", "When will the bakery close?"):
        assert not (await studio.ask(listen, question)).known, question
    assert (await studio.ask(listen, "Does he mention any food?")).value is True
    assert (await studio.ask(listen, "Do they use yeast?")).value is False


async def test_another_language_gets_its_own_words_or_unknown(studio):
    del studio.script["embed_sentences"]
    await studio.say("Der Zug nach Basel fährt um acht Uhr von Gleis drei.", language="de")
    assert "Gleis drei" in (await studio.ask(listen, "Wann fährt der Zug nach Basel?", language="de")).text
    assert "Gleis drei" in (await studio.ask(listen, "When does the train to Basel leave?")).text
    assert not (await studio.ask(listen, "Wer hat den Kuchen gebacken?", language="de")).known
