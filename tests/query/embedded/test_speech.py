"""Answers from words."""

import pytest

from framelore.models.skills import Reply
from tests.query.studio import reader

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
    answer = await studio.ask("Who built the oven?")
    assert answer.answer == "Martha Quill. Said at 0:05: “Our oven was built in 1921 by Martha Quill.”"
    assert [one.offset for one in answer.evidence] == [2.6]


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
    assert (await studio.ask(question)).status == "unknown"


@pytest.mark.parametrize(
    ("question", "status"), [("When does the rocket land?", "unknown"), ("When does the rocket launch?", "answered")]
)
async def test_a_day_answers_only_for_what_it_was_said_of(studio, question, status):
    await studio.say("The rocket will launch on Tuesday.")
    studio.script["read"], studio.script["reason"] = reader("Tuesday", margin=9), lambda *_: Reply("Tuesday", 0.99)
    answer = await studio.ask(question)
    assert (answer.status, "Tuesday" in answer.answer) == (status, status == "answered")


async def test_a_countdown_is_no_list_of_three(studio):
    await studio.say("Stand by for ignition.", "Three, two, one.", "And we have liftoff.")
    studio.script["read"] = reader("Three, two, one", margin=9)
    assert (await studio.ask("What are the three key takeaways?")).status == "unknown"


@pytest.mark.parametrize("opening", ["Does he mention", "Does he say that he has"])
@pytest.mark.parametrize(("bird", "is_confirmed"), [("a falcon", True), ("an eagle", False)])
async def test_one_kind_of_a_thing_does_not_confirm_another(studio, opening, bird, is_confirmed):
    await studio.say("In my left hand I have a falcon feather.")
    studio.script["reason"] = lambda *_: Reply("yes", 0.99)
    assert ((await studio.ask(f"{opening} {bird} feather?")).value is True) == is_confirmed


async def test_a_spoken_count_is_a_value(studio):
    await studio.say(*TOUR)
    studio.script["read"] = reader("400")
    assert (await studio.ask("How many loaves do they bake?")).value == 400


async def test_words_after_at_are_neither_read_nor_cited(studio):
    await studio.say(*TOUR)
    studio.script["read"] = reader("1921")
    assert (await studio.ask("When was the oven built?", at=3)).status == "unknown"
    answer = await studio.ask("When was the oven built?", at=5.5)
    assert answer.answer.startswith("1921.")
    assert "Quill" not in answer.answer
    assert answer.evidence[0].offset + answer.evidence[0].duration <= 5.5


async def test_search_finds_the_passage_in_a_long_transcript(studio):
    await studio.say(*[f"Here comes filler number {n}, which tells nobody any new thing." for n in range(60)], *TOUR)
    studio.script["read"] = reader("25 kilos")
    assert (await studio.ask("How heavy is a sack of flour?")).answer.startswith("25 kilos.")


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Does she say that they bake 400 loaves?", True),
        ("Does she say that they bake 900 loaves?", False),
        ("Do they use yeast?", False),
        ("Does she talk about the shutters?", True),
        ("Does she talk about insurance?", False),
        ("Did she apologise or say sorry?", False),
        ("Is there any insurance in the dialogue?", False),
        ("Is the bakery profitable?", None),
        ("Is the speaker wearing glasses?", None),
        ("Does the presenter have a beard?", None),
    ],
)
async def test_yes_or_no_follows_what_was_said(studio, question, value):
    await studio.say(*TOUR)
    answer = await studio.ask(question)
    assert (answer.value, answer.status) == (value, "unknown" if value is None else "answered")


async def test_the_moment_of_a_topic_is_the_first_evidence(studio):
    await studio.say(*TOUR)
    for question in ("When does she talk about the shutters?", "the timestamp of the bit about the shutters"):
        answer = await studio.ask(question)
        first = answer.evidence[0]
        assert answer.status == "answered" and first.offset <= 17.8 < first.offset + first.duration
    assert (await studio.ask("When does she talk about taxes?")).status == "unknown"


async def test_the_words_beside_a_landmark_are_quoted(studio):
    await studio.say(*TOUR)
    after = await studio.ask("What does she say after the bell?")
    before = await studio.ask("What is said just before the oven?")
    assert after.answer.endswith("“Thank you all for coming.”")
    assert before.answer.endswith("“Welcome to the bakery.”")


async def test_a_title_is_the_most_prominent_writing(studio):
    await studio.show(("title", 20))
    await studio.write(2, "a film by nobody", height=0.02)
    await studio.write(10, "THE LONG WAY", height=0.2)
    answer = await studio.ask("What is the title?")
    assert answer.answer == "“THE LONG WAY” is on screen at 0:10."


@pytest.mark.parametrize(("shown", "status"), [("bin", "unknown"), ("number plate", "answered")])
async def test_writing_answers_only_for_what_it_is_written_on(studio, shown, status):
    await studio.show((shown, 20))
    await studio.write(2, "42")
    answer = await studio.ask("What is the number plate?")
    assert (answer.status, "42" in answer.answer) == (status, status == "answered")


async def test_quoted_words_are_sought_on_screen(studio):
    await studio.show(("hills", 20))
    await studio.write(2, "a film by nobody")
    await studio.write(10, "Opening Friday")
    assert (await studio.ask("When does the 'opening friday' card come up?")).evidence[0].offset == 10


async def test_to_name_is_to_say(studio):
    await studio.say("Our flour comes from a mill in the town of Ludlow.")
    studio.script["read"] = reader("Ludlow")
    assert (await studio.ask("Which town does the speaker name?")).answer.startswith("Ludlow")
    studio.script["read"] = reader("Ludlow", margin=-2)
    assert (await studio.ask("Which town does the baker mention?")).answer.startswith("Ludlow")


async def test_a_sound_recording_cannot_see(studio):
    await studio.say(*TOUR)
    for question in ("Is there a ladder?", "What colour is the door?", "How many visitors are there?"):
        assert (await studio.ask(question)).status == "unknown"


async def test_the_real_reader_answers_what_was_said_and_abstains_on_the_rest(studio):
    for name in ("read", "reason", "rerank", "embed_sentences"):
        del studio.script[name]
    await studio.say(*TOUR)
    assert (await studio.ask("Who built the oven?")).answer.startswith("Martha Quill")
    assert "sun dries" in (await studio.ask("Why are the shutters closed?")).answer.split("Said")[0]
    for question in ("How much does the oven weigh?", "Who owns the shop next door?", "When will the bakery close?"):
        assert (await studio.ask(question)).status == "unknown", question
    assert (await studio.ask("Does he mention any food?")).value is True
    assert (await studio.ask("Do they use yeast?")).value is False


async def test_another_language_gets_its_own_words_or_unknown(studio):
    del studio.script["embed_sentences"]
    await studio.say("Der Zug nach Basel fährt um acht Uhr von Gleis drei.", language="de")
    assert "Gleis drei" in (await studio.ask("Wann fährt der Zug nach Basel?")).answer
    assert "Gleis drei" in (await studio.ask("When does the train to Basel leave?")).answer
    assert (await studio.ask("Wer hat den Kuchen gebacken?")).status == "unknown"
