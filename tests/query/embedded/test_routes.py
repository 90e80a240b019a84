"""A route's rate, and its right to assert."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

from framelore.query.embedded.routes import Tally, may_assert, measured, rate_of

TALLIES = {
    "pictures.thing": Tally(38, 40),
    "pictures.colour": Tally(10, 10),
    "pictures.scene": Tally(5, 10),
    "speech.fact": Tally(30, 30),
    "speech.truth": Tally(6, 10),
    "speech.passage": Tally(4, 10),
    "computed.tracks": Tally(19, 19),
}


@pytest.mark.parametrize(
    ("route", "rate"),
    [
        pytest.param("pictures.thing", 38 / 40, id="a route with enough answers stands alone"),
        pytest.param("pictures.colour", 15 / 20, id="small ones are pooled"),
        pytest.param("speech.truth", 36 / 40, id="failing that with all of their source"),
        pytest.param("speech.passage", 0, id="a quotation is never pooled with facts"),
        pytest.param("computed.tracks", 0, id="a source with too few has no rate"),
        pytest.param("", 0, id="nor has an answer with no route"),
    ],
)
def test_a_rate_rests_on_enough_answers(route, rate):
    assert rate_of(route, TALLIES) == rate


@pytest.mark.parametrize(("route", "least"), [("speech.fact", 90), ("pictures.thing", 90), ("speech.passage", 80)])
def test_a_fact_needs_nine_in_ten_and_a_quotation_eight(route, least):
    assert may_assert(route, {route: Tally(least, 100)})
    assert not may_assert(route, {route: Tally(least - 1, 100)})


def test_the_routes_in_the_source_are_those_that_were_measured():
    query = Path(str(files("framelore.query")))
    source = "".join(file.read_text() for part in ("computed", "embedded") for file in (query / part).glob("*.py"))
    assert set(re.findall(r'"((?:computed|pictures|speech)\.\w+)"', source)) == measured().keys()
    assert all(0 <= right <= answered for right, answered in measured().values())
