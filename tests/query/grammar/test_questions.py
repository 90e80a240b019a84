"""The embedded planner, with the real parser and sentence vectors, over a table of wordings."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.memory.types.window import Extent, Window
from framelore.models.chat import Usage
from framelore.models.client import Models
from framelore.query.admission import Ticket
from framelore.query.grammar.planner import Planner
from framelore.query.computed.compute import is_measurable
from framelore.query.types.context import Resources
from framelore.query.types.messages import Question
from tests.scripted import ScriptedServed

pytestmark = pytest.mark.real

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()
STREAMS = ("door", "drive", "news")
LINES = Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").splitlines()
WORDINGS = [line.split(" => ") for line in LINES if line and not line.startswith("#")]


class OneCourier:
    async def read(self, kind, window):
        return []

    async def columns(self, kind, window, names):
        courier = {"name": "person_a", "taught_name": "Courier", "label": "person", "tracked": True}
        return pa.Table.from_pylist([courier]).select(names)


@pytest.fixture(scope="module")
def planner(real_workers):
    settings = Settings(timezone="UTC", streams={"door": {"zones": {"porch": [(0, 0), (1, 0), (1, 1)]}}})
    return Planner(
        Resources(settings, OneCourier(), None, Models(real_workers), ScriptedServed(), link_to), lambda: NOON
    )


async def plans(planner, text, conversation=None):
    extents = dict.fromkeys(STREAMS, Extent(NOON - 30 * 86400, NOON, live=True))
    window = Window(STREAMS, NOON - 30 * 86400, NOON, NOON)
    planned = await planner.plan(Question(question=text, conversation=conversation), window, extents, Usage(), Ticket())
    return [one.plan for one in planned]


def gist(plan):
    """The plan as a set of words."""
    words = {plan.want, plan.event, plan.unit, plan.extreme, plan.about, plan.sense, *plan.streams}
    flags = ("now", "negated", "either", "ever", "throughout", "since", "verbatim", "weekdays", "others")
    words |= {flag for flag in flags if getattr(plan, flag)}
    pairs = [("at_least", plan.at_least), ("attribute", plan.attribute), ("by", plan.group_by)]
    pairs += [("longer_than", plan.longer_than and int(plan.longer_than)), ("language", plan.language)]
    pairs += [("anchor", plan.anchor and plan.anchor.relation), *(("same", place) for place in plan.same)]
    for key, values in (("mention", plan.mentions), ("ignore", plan.ignore), ("supposed", plan.supposed_colours)):
        pairs += [(key, value) for value in values]
    for one in plan.subjects:
        words |= {*one.labels, *one.attributes, one.part, one.narrower and "narrower", bool(one.traits) and "trait"}
        pairs += [(key, getattr(one, key)) for key in ("ordinal", "name", "zone", "place", "noun")]
        pairs += [("from", one.came_from), ("to", one.went_to)]
    words |= {f"{key}={value}" for key, value in pairs if value} | {not is_measurable(plan) and "~"}
    return {word for word in words if word}


def check(plan, expected):
    wanted = {word for word in expected.split() if word[0] != "!"}
    unwanted = {word[1:] for word in expected.split() if word[0] == "!"} | ({"~"} - wanted)
    held = gist(plan)
    assert (wanted - held, unwanted & held) == (set(), set()), f"{sorted(held)} {plan.unchecked} {plan.text!r}"


@pytest.mark.parametrize(("question", "expected"), WORDINGS, ids=[question for question, _ in WORDINGS])
async def test_a_wording_gets_its_plan(planner, question, expected):
    (plan,) = await plans(planner, question)
    check(plan, expected)


@pytest.mark.parametrize(
    ("first", "follow_up", "expected"),
    [
        ("How many people came yesterday?", "and cars?", "count car since !person"),
        ("How many people came?", "what about yesterday?", "count person since"),
        ("How many people came on door?", "and on drive?", "count person drive !door"),
        ("Did a red car pass?", "when?", "time car red"),
        ("Did a red car pass?", "how about a blue one", "presence car blue !red"),
        ("When did the second visitor arrive?", "how long did he stay?", "duration person ordinal=2"),
        ("When did the second visitor arrive?", "and the third?", "time person ordinal=3"),
        ("When did the second visitor arrive?", "what colour was her top", "attribute=colour ordinal=2 top"),
        ("When did the first truck come?", "What colour was it?", "attribute=colour truck ordinal=1"),
        ("How many cars passed?", "how many of them were red?", "count car red"),
        ("How many cars passed?", "What colour was the last one?", "attribute=colour car ordinal=-1"),
        ("Was the strike mentioned?", "how often?", "count mention=strike"),
        ("Is there a suitcase?", "who had it first", "person place=suitcase ordinal=1"),
        ("How many cars passed yesterday?", "Is anyone there?", "presence person now !since"),
        ("How many cars passed?", "Is it raining?", "~ presence !car"),
    ],
)
async def test_a_follow_up_borrows_from_the_question_before(planner, first, follow_up, expected):
    await plans(planner, first, "talk")
    (plan,) = await plans(planner, follow_up, "talk")
    check(plan, expected)


async def test_another_conversation_lends_nothing(planner):
    await plans(planner, "Did a red car pass?", "mine")
    (plan,) = await plans(planner, "when?", "yours")
    assert plan.subject is None


async def test_two_questions_in_one_get_a_plan_each(planner):
    came, still = await plans(planner, "did the parcel come and is it still on the step")
    check(came, "~ presence noun=parcel !now")
    check(still, "~ presence noun=parcel now")


async def test_a_statement_gives_the_question_its_subject_and_its_time(planner):
    (plan,) = await plans(planner, "cat went out at 10, is she back")
    check(plan, "presence cat arrive !now")
    assert (plan.since.hour, plan.until) == (10, None)


@pytest.mark.parametrize(
    ("question", "alternatives"),
    [
        ("is it indoors or outdoors", ["indoors", "outdoors"]),
        ("Is she holding a cup or a small book?", ["a cup", "a small book"]),
        ("Was there a cat or a dog?", []),
        ("Is the gate open or not?", []),
    ],
)
async def test_a_question_may_offer_its_own_alternatives(planner, question, alternatives):
    (plan,) = await plans(planner, question)
    assert (plan.alternatives, plan.yes_no) == (alternatives, not alternatives)
