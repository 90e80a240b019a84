"""What is told where no route may assert, and recaps."""

import pytest

from framelore.query.embedded import answering
from framelore.query.embedded.routes import Tally
from tests.query.studio import reader


@pytest.fixture
def tallies(monkeypatch):
    own = {}
    monkeypatch.setattr(answering, "measured", lambda: own)
    return own


async def test_unknown_cites_the_visits_of_whom_it_names_and_says_what_would_help(studio):
    await studio.show(("yard", 60))
    await studio.visit(10, "dog")
    await studio.visit(30, "car")
    answer = await studio.ask("Why did the dog dig a hole?")
    assert (answer.status, [one.offset for one in answer.evidence]) == ("unknown", [10])
    assert answer.answer.endswith("at 0:10. A served model could tell more.")


async def test_unknown_otherwise_cites_what_a_search_finds(studio):
    await studio.show(("lawn", 10), ("tractor", 10), ("lawn", 10))
    answer = await studio.ask("Why did the tractor stop?")
    assert (answer.status, answer.evidence[0].offset) == ("unknown", 10)
    assert "A served model could" in answer.answer


async def test_confidence_is_the_routes_measured_rate(studio, tallies):
    await studio.show(("glacier", 10))
    tallies["pictures.thing"] = Tally(37, 40)
    answer = await studio.ask("Was there a glacier?", every_route=False)
    assert (answer.value, answer.confidence) == (True, round(37 / 40, 2))


async def test_an_unearned_route_gives_its_moments_and_not_its_guess(studio, tallies):
    await studio.show(("lawn", 10), ("red tractor", 10))
    studio.script["describe"] = lambda *_: "Red."
    tallies["pictures.colour"] = Tally(35, 40)
    assert (await studio.ask("What colour is the tractor?")).answer.startswith("Red")
    answer = await studio.ask("What colour is the tractor?", every_route=False)
    assert (answer.status, answer.value, answer.confidence, answer.evidence[0].offset) == ("unknown", None, 0, 10)
    assert "red" not in " ".join([answer.answer, *(one.text for one in answer.evidence)]).lower()


async def test_an_unearned_reading_cites_the_words_and_gives_no_value(studio, tallies):
    await studio.say("We bake 400 loaves a day.")
    studio.script["read"] = reader("400")
    tallies["speech.fact"] = Tally(35, 40)
    answer = await studio.ask("How many loaves do they bake?", every_route=False)
    assert (answer.status, answer.value, answer.evidence[0].kind) == ("unknown", None, "speech")
    assert "400" not in answer.answer


async def test_a_summary_leaves_out_a_caption_that_its_frame_does_not_bear_out(studio):
    await studio.show(("tractor hay", 10), ("lawn", 10))
    await studio.caption(0, "A tractor in the hay.")
    await studio.caption(10, "A circus parade.")
    text = (await studio.ask("What happened?")).answer
    assert ("tractor" in text, "circus" in text) == (True, False)
