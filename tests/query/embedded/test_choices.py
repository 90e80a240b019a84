"""Multiple choice."""

import pytest

from framelore.models.skills import Reply

PLACES = ["a volcano", "a desert"]


async def test_a_clear_lead_needs_no_second_opinion(studio):
    await studio.show(("desert", 10))
    studio.script["describe"] = lambda *_: "A"
    answer = await studio.ask("Which landscape is shown?", options=PLACES)
    assert (answer.status, answer.choice, answer.route) == ("answered", 1, "pictures.options")


@pytest.mark.parametrize(
    ("letter", "favoured", "status"),
    [("B", "desert", "answered"), ("A", "desert", "unknown"), ("B", "volcano", "unknown"), ("B", "answer", "unknown")],
)
async def test_a_narrow_lead_must_be_seconded_from_the_list_and_one_by_one(studio, letter, favoured, status):
    await studio.show(("desert " * 5 + "volcano " * 4, 10))
    studio.script["describe"] = lambda *_: letter
    studio.script["chance_of_yes"] = lambda image, question: 0.9 if favoured in question else 0.5
    answer = await studio.ask("Which landscape is shown?", options=PLACES)
    assert (answer.status, answer.choice) == (status, 1)


@pytest.mark.parametrize(
    ("question", "options", "guess"),
    [
        ("Which of these does NOT appear?", ["a desert", "a volcano"], 1),
        ("What is shown after the storm?", PLACES, 1),
    ],
)
async def test_a_guess_is_unknown_and_still_a_choice(studio, question, options, guess):
    await studio.show(("desert", 10))
    answer = await studio.ask(question, options=options)
    assert (answer.status, answer.choice, answer.confidence) == ("unknown", guess, 0)
    assert f"My guess is “{options[guess]}”" in answer.answer


async def test_no_colour_is_picked_in_monochrome(studio):
    await studio.show(("red tractor", 10), monochrome=True)
    assert (await studio.ask("What colour is the tractor?", options=["blue", "red"])).status == "unknown"


async def test_alternatives_in_the_question_are_options_with_no_choice(studio):
    await studio.show(("desert", 10))
    answer = await studio.ask("Which landscape is this, a volcano or a desert?")
    assert (answer.answer, answer.choice) == ("A desert.", None)
    for words in ("Is it", "Please check whether it is", "Can you tell me if it's"):
        assert (await studio.ask(f"{words} a volcano or a desert?")).answer == "A desert."


async def test_an_or_in_a_question_of_whether_is_no_choice(studio):
    await studio.show(("desert", 10))
    answer = await studio.ask("Please check whether a desert fox or any other poacher walked past.", explain=True)
    assert "alternatives" not in answer.plan and answer.value is not True


async def test_a_computed_answer_names_its_option(studio):
    await studio.show(("lawn", 60))
    for start in (10, 30):
        await studio.visit(start, "car")
    answer = await studio.ask("How many cars were there?", options=["one", "two", "three"])
    assert (answer.status, answer.choice, answer.frames_used) == ("answered", 1, 0)


async def test_the_reasoners_pick_stands_only_where_a_sentence_is_about_it(studio):
    await studio.say("In the hold we carry apples.", "On the deck we carry timber.")
    studio.script["reason"] = lambda *_: Reply("B", 0.9)
    picked = await studio.ask("What is on the deck?", options=["wool", "timber"])
    assert (picked.status, picked.choice) == ("answered", 1)
    assert (await studio.ask("Which flag flies?", options=["Danish", "Greek"])).status == "unknown"
