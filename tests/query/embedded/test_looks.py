"""What a person wore or did, from their own crops."""

import pytest

from framelore.query.computed.looks import MAX_INSPECTED

CREW = ("person wearing helmet", "person wearing scarf sitting", "person wearing helmet")


async def film(studio, *looks, **fields):
    await studio.show(("yard", 200))
    for number, words in enumerate(looks, 1):
        await studio.visit(10 * number, "person", words, **fields)


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("How many people were wearing a helmet?", 2),
        ("Was anyone wearing a cape?", False),
        ("Was the second person wearing a scarf?", True),
        ("Was the first person wearing a scarf?", False),
        ("Was anyone sitting?", True),
        ("Was the last person sitting?", False),
    ],
)
async def test_each_individual_is_looked_at(studio, question, value):
    await film(studio, *CREW)
    answer = await studio.ask(question)
    assert (answer.value, type(answer.value), answer.route) == (value, type(value), "pictures.person")


@pytest.mark.parametrize(
    ("trait", "chance", "value"),
    [
        ("wearing a scarf", 0.4, False),
        ("wearing a scarf", 0.55, None),
        ("wearing a scarf", 0.7, True),
        ("wearing a cape", 0.8, None),
        ("sitting", 0.7, None),
        ("sitting", 0.9, True),
    ],
)
async def test_between_a_clear_no_and_a_yes_that_the_embedder_backs_it_is_unknown(studio, trait, chance, value):
    await film(studio, "person wearing scarf scarf scarf sitting sitting sitting")
    studio.script["chance_of_yes"] = lambda image, question: chance
    assert (await studio.ask(f"Was anyone {trait}?")).value is value


async def test_one_unsure_look_spoils_a_count_but_not_a_yes(studio):
    await film(studio, *CREW)
    studio.script["chance_of_yes"] = lambda image, question: 0.97 if "helmet" in studio.words_in(image) else 0.55
    assert (await studio.ask("How many people were wearing a helmet?")).status == "unknown"
    assert (await studio.ask("Was anyone wearing a helmet?")).value is True


async def test_a_colour_of_one_visitor_comes_from_their_own_crop(studio):
    await film(studio, "red hat", "blue hat")
    studio.script["chance_of_yes"] = lambda *_: 0.9
    studio.script["describe"] = lambda images, *_: studio.words_in(images[0]).split()[0]
    assert (await studio.ask("What colour was the second person's hat?")).answer.startswith("Blue")
    assert (await studio.ask("What colour was the first person's hat?")).answer.startswith("Red")


@pytest.mark.parametrize(
    ("looks", "fields", "question"),
    [
        ([None], {}, "Was anyone wearing a helmet?"),
        (["person wearing red helmet"], {"monochrome": True}, "Was anyone wearing a red helmet?"),
        (["person wearing helmet"] * (MAX_INSPECTED + 1), {}, "How many people were wearing a helmet?"),
        (CREW, {}, "How long was anyone sitting?"),
        (CREW, {}, "Did anyone bring a ladder?"),
        (CREW, {}, "Was the first person insured?"),
        (CREW, {}, "Did anyone have a job?"),
        (CREW, {}, "How many people had a contract?"),
    ],
)
async def test_what_no_crop_settles_is_unknown(studio, looks, fields, question):
    await film(studio, *looks, **fields)
    answer = await studio.ask(question)
    assert (answer.status, answer.frames_used) == ("unknown", 0), answer.answer
