"""Answers from sightings and word times, over a recording whose contents are scripted."""

import pytest
import pytest_asyncio

from tests.query.computed.rig import computing
from tests.query.street import LEFT, MIDDLE, RIGHT, said, seen, watched

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ask(tmp_path_factory):
    records = [
        watched(0, 200, senses=("sight", "hearing")),
        seen("chair", 0, 200, "brown", path=(MIDDLE,), stationary=True, present=True),
        seen("person", 10, 20, "red", "person_a"),
        seen("person", 30, 60, "blue", "person_b", "Courier", path=(RIGHT, MIDDLE, MIDDLE, LEFT)),
        seen("car", 40, 44, "white"),
        seen("car", 42, 48, "red", path=(RIGHT, MIDDLE, LEFT)),
        seen("truck", 70, 75, "green"),
        seen("person", 80, 85, "red", "person_a"),
        seen("person", 100, 115, "black", "person_c"),
        seen("car", 120, 123, "white"),
        said(5, "The strike began when Copernikus spoke."),
        said(150, "Two strikes in a week, thank you."),
    ]
    zones = {"kerb": [(0.7, 0), (1, 0), (1, 1), (0.7, 1)]}
    async with computing(
        tmp_path_factory.mktemp("street"), *records, streams={"cam": {"zones": zones}}, every_route=True
    ) as ask:
        yield ask


@pytest.mark.parametrize(
    ("question", "value", "words"),
    [
        ("How many people came by?", 3, "Three people, in four visits"),
        ("How many times did someone come?", 4, "three people"),
        ("How many cars passed?", 3, "Three cars, at 0:40, 0:42 and 2:00."),
        ("How many vehicles were there?", 4, ""),
        ("How many vehicles does the camera show?", 4, ""),
        ("How many of the cars were white?", 2, ""),
        ("How many cars were not white?", 1, ""),
        ("How many cars went to the left?", 1, ""),
        ("How many people came in the first minute?", 2, ""),
        ("How many people came between 1:10 and 2:00?", 2, ""),
        ("How many cars passed before the truck came?", 2, ""),
        ("How many people came after the truck?", 2, ""),
        ("How many people came back?", 1, ""),
        ("How many cars were there at 0:43?", 2, ""),
        ("What is the largest number of cars at once?", 2, "at once"),
        ("How many chairs are there?", 1, ""),
        ("How many dogs were there?", 0, "No dog was seen."),
        ("How many times did Courier come?", 1, "Courier"),
        ("How often is the strike mentioned?", 2, "twice"),
        ("Was there a red car?", True, "Yes, a red car was seen at 0:42."),
        ("Was there a blue car?", False, "No, no blue car was seen."),
        ("Was there a dog or a truck?", True, "truck"),
        ("Were there a dog and a truck?", False, "dog"),
        ("Were two cars ever there together?", True, "from 0:42 to 0:44"),
        ("Were two people ever there together?", False, "one person at a time"),
        ("Did more than two people come?", True, ""),
        ("Did more than three people come?", False, ""),
        ("Did the first person come back?", True, "1:20"),
        ("Did the second person come back?", False, "not seen again"),
        ("Was the first car red?", False, "white"),
        ("Was the second car red?", True, ""),
        ("Did anyone stay longer than 20 seconds?", True, "Courier"),
        ("Did anyone stay longer than a minute?", False, ""),
        ("Was the room ever empty?", True, ""),
        ("Was someone there the whole time?", False, ""),
        ("Was anyone there when the truck arrived?", False, ""),
        ("Were there more cars than trucks?", True, "three cars against one truck"),
        ("Did anyone speak?", True, "0:05"),
        ("Is Copernikus mentioned?", True, "The strike began when Copernikus spoke."),
        ("Is Kepler mentioned?", False, ""),
        ('Did anyone say "thank you"?', True, ""),
        ("How long did the second person stay?", 30, "30 seconds, from 0:30 to 1:00"),
        ("How long did the third person stay?", 15, ""),
        ("How long was the third visit?", 5, ""),
        ("How long was the shortest visit?", 5, ""),
        ("How long were people there in total?", 60, "1 minute"),
        ("How long did people stay on average?", 15, ""),
        ("How long was the first person gone?", 60, ""),
        ("How much time passed between the first and the last car?", 76, "from 0:44 to 2:00"),
        ("How long was Courier in the kerb?", 7.5, ""),
        ("How long is the recording?", 200, "3 minutes 20 seconds"),
        ("What colour was the second car?", None, "The second car was red."),
        ("What colour was the last person's top?", None, "black"),
        ("Which way did the red car go?", None, "from the right to the left"),
        ("What is the name of the second visitor?", None, "Courier"),
        ("Who stayed the longest?", None, "Courier"),
        ("Who stayed longer, the first or the third person?", None, "level"),
        ("Which came first, the truck or the red car?", None, "The red car arrived first"),
        ("Which vehicles came by?", None, "a green truck at 1:10"),
    ],
)
async def test_a_measured_question_gets_its_value_and_its_sentence(ask, question, value, words):
    answer = await ask(question)
    assert (answer.status, answer.method, answer.value) == ("answered", "compute", value), answer.answer
    assert isinstance(answer.value, bool) == isinstance(value, bool)
    assert words in answer.answer
    assert answer.evidence


@pytest.mark.parametrize(
    ("question", "offset"),
    [
        ("When did the first person arrive?", 10),
        ("When did the red car pass?", 42),
        ("When did Courier leave?", 59),
        ("When was somebody last seen?", 114),
        ("When did the first person come back?", 80),
        ("When was the longest visit?", 30),
        ("When were two cars there at once?", 42),
        ("When was the strike first mentioned?", 6),
        ("When was the strike last mentioned?", 151),
    ],
)
async def test_the_first_evidence_is_the_moment_asked_for(ask, question, offset):
    assert (await ask(question)).evidence[0].offset == offset


@pytest.mark.parametrize(
    ("question", "at", "value"),
    [
        ("Is anyone there?", 5, False),
        ("Is anyone there?", 15, True),
        ("Is anyone there?", 21, False),
        ("is the room empty", 25, True),
        ("How many cars are there?", 43, 2),
        ("How many people have come so far?", 35, 2),
        ("Has a red car passed yet?", 41, False),
        ("How long has Courier been there?", 50, 20),
        ("Has the second person left?", 50, False),
        ("Did the first person come back?", 70, False),
        ("Is Copernicus mentioned?", 8, False),
    ],
)
async def test_an_answer_knows_nothing_after_at(ask, question, at, value):
    answer = await ask(question, at=at)
    assert answer.value == value, answer.answer
    assert all(item.offset + item.duration <= at for item in answer.evidence)


@pytest.mark.parametrize(
    "question",
    [
        "When did the bus come?",
        "What colour was the dog?",
        "How long did the fifth person stay?",
        "Did the dog come back?",
        "How many people came after the bus?",
        "When did the second person come back?",
        "When is Kepler mentioned?",
        "Was anyone there at 9:00?",
    ],
)
async def test_a_false_premise_is_unknown(ask, question):
    answer = await ask(question)
    assert (answer.status, answer.value, answer.method) == ("unknown", None, "compute"), answer.answer


@pytest.mark.parametrize("question", ["Did someone wave?", "How many people wore hats?"])
async def test_what_tracks_cannot_check_is_not_answered_from_them(ask, question):
    assert (await ask(question, method="compute")).status == "unknown"


async def test_an_absence_cites_a_frame(ask):
    (evidence,) = (await ask("Did a dog come?")).evidence
    assert (evidence.kind, evidence.frame) == ("frame", "/api/frames/view")


async def test_a_list_comes_with_rows(ask):
    answer = await ask("list the cars")
    assert (answer.total, [row["colour"] for row in answer.rows]) == (3, ["white", "red", "white"])


async def test_two_questions_in_one_are_both_answered(ask):
    answer = await ask("did the truck come and is it still there", at=90)
    assert answer.value is False
    assert "1:10" in answer.answer and "no truck is in view" in answer.answer


async def test_options_get_a_choice(ask):
    assert (await ask("How many cars passed?", options=["one", "two", "three"])).choice == 2


async def test_options_with_the_same_words_are_told_apart_by_their_order(ask):
    for car, choice in (("the first white car", 0), ("the red car", 1)):
        answer = await ask(f"Which way did {car} go?", options=["Left to right", "Right to left", "Top to bottom"])
        assert (answer.status, answer.choice) == ("answered", choice)


@pytest.mark.parametrize(
    ("question", "options", "choice"),
    [
        ("Who came earlier?", ["The person in black", "The person in blue"], 1),
        ("Which of these arrived last?", ["the red car", "the truck", "the person in blue"], 1),
        ("What passed first?", ["a red car", "a green truck"], 0),
    ],
)
async def test_options_that_are_tracked_things_are_put_in_order(ask, question, options, choice):
    answer = await ask(question, options=options)
    assert (answer.choice, answer.method) == (choice, "compute")
