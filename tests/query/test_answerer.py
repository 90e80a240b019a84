"""Live streams, gaps, served models, deadlines and errors."""

import asyncio
import gc
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from framelore.models.client import ModelError
from framelore.query.answerer import STAND_IN
from framelore.query.embedded import answering
from framelore.query.embedded.routes import measured, rate_of
from framelore.query.tools.visits import Visit
from framelore.query.types.context import Citation, Result
from framelore.query.types.messages import Question
from tests.query.agent.rig import GIVE_UP, filmed, lines, model
from tests.query.computed.rig import check, computing
from tests.query.street import START, said, seen, watched
from tests.scripted import ScriptedServed

HOUR = 3600


async def test_a_live_stream_is_told_in_clock_times_and_now_may_trail_the_clock(tmp_path):
    records = [
        watched(0, HOUR, live=True),
        seen("person", 600, 660, "red"),
        seen("person", HOUR - 60, HOUR, "blue", present=True),
    ]
    async with computing(tmp_path, *records, now=HOUR + 4) as ask:
        present = await ask("anyone there?")
        assert (present.value, present.method, present.gaps) == (True, "now", [])
        assert present.answer == "Yes, someone in blue is in view, since 08:59."
        assert (await ask("how many people in the last 10 minutes")).value == 1
        early = await ask("how many people came before 8:30")
    assert early.answer == "One person, at 08:10. I wasn't watching from 00:00 to 08:00."


async def test_a_stream_that_is_down_cannot_speak_for_now(tmp_path):
    records = [watched(0, 100, live=True), watched(100, 105, live=True, gap="offline")]
    async with computing(tmp_path, *records, now=105) as ask:
        answer = await ask("Is anyone there?")
        assert (answer.status, [gap.reason for gap in answer.gaps]) == ("unknown", ["offline"])


async def test_a_no_gives_a_short_gap_and_a_long_one_makes_it_unknown(tmp_path):
    records = [watched(0, 2 * HOUR, live=True), watched(600, 900, live=True, gap="paused")]
    async with computing(tmp_path, *records, now=2 * HOUR) as ask:
        whole = await ask("Did a dog come?")
        assert (whole.value, whole.answer) == (False, "No, no dog was seen. I wasn't watching from 08:10 to 08:15.")
        assert [gap.reason for gap in whole.gaps] == ["paused"]
        assert (await ask("Did a dog come between 08:05 and 08:20?")).status == "unknown"
        yesterday = await ask("Did a dog come yesterday?")
        assert (yesterday.status, len(yesterday.gaps)) == ("unknown", 1)
        assert (await ask("were we recording 08:00-08:30")).value is False
        assert (await ask("were we recording 09:00-09:30")).value is True
        assert (await ask("how long was the camera offline")).value == 300


@pytest.mark.parametrize(
    ("senses", "settings"),
    [(("hearing",), {}), (("sight",), {"labels": ["car"]}), (("sight",), {"stages": ["key_frames"]})],
    ids=["sound only", "label left out", "stage off"],
)
async def test_what_could_not_have_been_perceived_is_not_denied(tmp_path, senses, settings):
    async with computing(tmp_path, watched(0, 60, senses=senses), defaults=settings) as ask:
        assert (await ask("How many people were there?", method="compute")).status == "unknown"


@pytest.mark.parametrize(
    "question",
    [
        "Who was driving the car?",
        "Why did the car stop?",
        "What did the man say?",
        "What is the man's name?",
        "Did Alice come?",
    ],
)
async def test_what_no_picture_can_tell_is_unknown_without_a_look(tmp_path, question):
    async with computing(tmp_path, watched(0, 60), seen("car", 5, 9, "red")) as ask:
        answer = await ask(question)
        assert (answer.status, answer.frames_used) == ("unknown", 0)


async def test_a_named_person_who_may_be_a_stranger_is_unknown(tmp_path):
    records = [
        watched(0, 300),
        seen("person", 5, 9, "red", "person_a", "Courier"),
        seen("person", 200, 210, "blue", "person_b"),
    ]
    async with computing(tmp_path, *records) as ask:
        assert (await ask("Did Courier come?", since=100)).status == "unknown"
        assert (await ask("Did Courier come?", since=20, until=100)).value is False


async def test_several_streams_are_grouped_and_named(tmp_path):
    both = ("sight", "hearing")
    records = [
        *(watched(0, 3 * HOUR, stream, both, live=True) for stream in ("door", "drive")),
        *(seen("car", at, at + 5, "red", stream="drive") for at in (60, HOUR + 60, HOUR + 600)),
        seen("cat", 2 * HOUR, 2 * HOUR + 5, "black", stream="door"),
        said(10, "a strike", "door"), said(20, "the strike goes on", "drive"), said(90, "strikes again", "drive"),
    ]  # fmt: skip
    async with computing(tmp_path, *records, now=3 * HOUR) as ask:
        assert (await ask("whats the busiest hour on weekdays")).answer.startswith("09:00–10:00")
        assert (await ask("which camera saw the most cars")).answer.startswith("Drive")
        assert (await ask("any cars on the door camera?")).value is False
        assert "red car" in (await ask("what set off the drive camera at 9:01")).answer
        assert (await ask("did anything come by on door? ignore cats")).value is False
        mentions = await ask("every mention of the strike since monday, by channel")
        assert (mentions.total, "2 on drive and 1 on door" in mentions.answer) == (3, True)


async def test_an_answer_lets_go_of_its_visits_without_the_garbage_collector(tmp_path):
    async with computing(tmp_path, watched(0, 60), seen("car", 5, 9, "red")) as ask:
        gc.collect()
        gc.disable()
        try:
            before = sum(type(one) is Visit for one in gc.get_objects())
            assert (await ask("How many cars came by?")).value == 1
            assert sum(type(one) is Visit for one in gc.get_objects()) == before
        finally:
            gc.enable()


@pytest.fixture
async def ask(tmp_path):
    async with computing(tmp_path, watched(0, 60), seen("car", 5, 9, "red")) as ask:
        yield ask


@pytest.fixture
def compute(monkeypatch):
    """Puts a function of the context in the place of what is computed."""
    return lambda function: monkeypatch.setattr(answering, "compute", function)


def result(text, start=1):
    citations = (Citation("cam", START + start, START + 50, "sighting", ""),)
    return Result(text, citations=citations, route="computed.tracks", final=True)


async def test_an_answer_explains_itself_and_has_its_routes_rate_as_its_confidence(ask):
    answer = await ask("Did a car pass and when did it leave?", explain=True)
    assert (answer.route, answer.confidence) == ("computed.tracks", round(rate_of("computed.tracks", measured()), 2))
    assert (answer.plan["operation"], answer.plan["then"][0]["operation"]) == ("exists", "when")
    assert [step.method for step in answer.steps] == ["compute"] * 2


async def test_joined_questions_are_a_yes_only_if_each_is(ask):
    await check(
        ask,
        ("did a car pass and was it red", True, "was red"),
        ("did a car pass and did a dog come", False, "no dog"),
        ("did a car pass and was it speeding", None, "Yes, a red car"),
        ("how many cars passed? what colour were they?", 1, "was red"),
    )


@pytest.mark.parametrize("method", ["recall", "explore", "sweep"])
async def test_without_a_model_a_method_answers_as_auto_does(ask, method):
    answer = await ask("How many cars passed?", method=method)
    assert (answer.answer, answer.method) == ((await ask("How many cars passed?")).answer, method)


async def test_a_deadline_gives_the_best_answer_so_far(ask, compute, monkeypatch):
    limit = asyncio.timeout(None)
    monkeypatch.setattr(asyncio, "timeout", lambda delay, real=asyncio.timeout: limit if delay == 1234 else real(delay))

    async def slow(context):
        context.best_so_far = result("A car, so far.")
        limit.reschedule(0)
        await asyncio.Future()

    compute(slow)
    assert (await ask("Which cars passed?", deadline=1234)).answer == "A car, so far."


async def test_an_answer_is_cut_to_fifty_words_and_its_evidence_to_at(ask, compute):
    compute(AsyncMock(return_value=result("word " * 80)))
    answer = await ask("Which cars passed?", at=30)
    assert (len(answer.answer.split()), answer.evidence[0].duration) == (50, 29)


@pytest.mark.parametrize(
    ("error", "cause"), [(ModelError("the reader hung"), "the reader hung"), (KeyError("secret"), "KeyError")]
)
async def test_a_failure_is_an_answer(ask, compute, error, cause):
    compute(AsyncMock(side_effect=error))
    answer = await ask("Which cars passed?")
    assert (answer.status, answer.bad_input) == ("error", False)
    assert cause in answer.error and "secret" not in answer.error


@pytest.mark.parametrize(
    ("fields", "cause"), [({"streams": ["garden"]}, "garden"), ({"since": 30, "until": 10}, "since")]
)
async def test_bad_input_is_named(ask, fields, cause):
    answer = await ask("Anyone there?", **fields)
    assert (answer.status, answer.bad_input, cause in answer.error) == ("error", True, True)


async def test_an_empty_memory_is_unknown(tmp_path):
    async with computing(tmp_path) as ask:
        assert (await ask("Anyone there?")).status == "unknown"


class Planner(ScriptedServed):
    """A model with the `plan` role alone."""

    def limits(self, role, streams):
        return super().limits(role, streams) if role == "plan" else None


async def test_a_model_rewords_only_what_the_grammar_cannot_read_and_the_answer_says_how(tmp_path):
    wordings = {"Wie viele Autos?": "how many cars", "Any unicorns?": "how many unicorns", "Why?": ""}
    served = Planner(lambda role, prompt, schema: {"words": wordings[lines(prompt)[0]["question"]]})
    async with computing(tmp_path, watched(0, 60), seen("car", 5, 9, "red"), served=served) as ask:
        await check(ask, ("Wie viele Autos?", 1, "I took that as: “how many cars”"), ("Did a car pass?", True, ""))
        for question in ("Any unicorns?", "Why?"):
            answer = await ask(question)
            assert answer.status == "unknown" and "took that" not in answer.answer
    assert len(served.prompts) == len(wordings)


@pytest.mark.parametrize("method", ["auto", "recall", "explore", "sweep"])
async def test_the_embedded_answer_stands_in_while_the_server_is_away_and_says_so(tmp_path, method):
    away = ScriptedServed(lambda role, prompt, schema: None)
    async with computing(tmp_path, filmed(0, 60), seen("car", 5, 9, "red"), served=away) as ask:
        answer = await ask("How many cars passed?", method=method)
    assert (answer.value, answer.degraded) == (1, ["answer: the server is away"]) and answer.answer.endswith(STAND_IN)


@pytest.mark.parametrize(
    ("question", "computed"),
    [("How many cars passed?", ["One car, at 0:05."]), ("How many cars skidded?", []), ("When did the bus come?", [])],
)
async def test_the_agents_first_turn_has_what_was_computed_of_the_whole_question(tmp_path, question, computed):
    async with computing(tmp_path, filmed(0, 60), seen("car", 5, 9, "red"), served=(served := model(GIVE_UP))) as ask:
        assert (await ask(question)).method == "agent"
    shown = [line.get("computed_from_the_records") for line in lines(served.prompts[0])]
    assert list(filter(None, shown)) == computed


@pytest.mark.parametrize(
    ("question", "value", "status"),
    [
        ("Did a car come?", False, "unknown"),
        ("How many cars passed between 0:25 and 0:45?", 0, "unknown"),
        ("Did a car come in the first 15 seconds?", False, "answered"),
        ("Did a car come?", True, "answered"),
    ],
)
async def test_a_models_no_does_not_stand_for_a_time_that_was_not_watched(tmp_path, question, value, status):
    served = model({"answer": "So it is.", "confidence": 3, "value": value, "evidence": [1]})
    async with computing(tmp_path, filmed(0, 20), filmed(50, 60), served=served) as ask:
        answer = await ask(question)
    assert answer.status == status and ("wasn't watching" in answer.answer) == (status == "unknown")


@pytest.mark.parametrize(
    ("question", "said_back", "value", "status", "gap"),
    [
        ("Did anyone skid?", "No.", False, "unknown", "from 0:20 to 0:50"),
        ("Wie viele Autos kamen?", "Keine.", 0, "unknown", "from 0:20 to 0:50"),
        ("Did a van skid, and did a bus skid after 0:10?", "No.", False, "unknown", "from 0:20 to 0:50"),
        ("Did anyone skid in the first 22 seconds?", "No.", False, "answered", "from 0:20 to 0:22"),
        ("Did anyone skid in the first 15 seconds?", "No.", False, "answered", None),
        ("Who skidded?", "Nobody did.", None, "answered", "from 0:20 to 0:50"),
        ("Was it calm?", "Yes, nothing stirred.", True, "answered", "from 0:20 to 0:50"),
        ("Did anyone skid?", "Yes, a van.", True, "answered", None),
    ],
)
async def test_a_models_denial_has_its_gap_whatever_the_wording(tmp_path, question, said_back, value, status, gap):
    served = model({"answer": said_back, "confidence": 3, "value": value, "evidence": [1]})
    async with computing(tmp_path, filmed(0, 20), filmed(50, 60), served=served) as ask:
        answer = await ask(question)
    assert answer.status == status and (
        f"wasn't watching {gap}" in answer.answer if gap else answer.answer == said_back
    )


@pytest.mark.parametrize("question", ["Did a car come after 5:00?", "Did anyone skid after 5:00?"])
async def test_a_models_no_does_not_stand_past_the_end_of_a_recording(tmp_path, question):
    async with computing(
        tmp_path, filmed(0, 60), served=model({"answer": "No.", "confidence": 3, "value": False})
    ) as ask:
        answer = await ask(question)
    assert answer.status == "unknown" and "Nothing was recorded" in answer.answer


async def test_a_models_no_does_not_stand_for_a_night_before_the_stream_began(tmp_path):
    served = model({"answer": "No.", "confidence": 3, "value": False})
    async with computing(tmp_path, filmed(0, 60, live=True), served=served, now=60) as ask:
        night, now = await ask("Did anyone skid last night?"), await ask("Is anyone skidding right now?")
    assert night.status == "unknown" and "wasn't watching" in night.answer and night.gaps
    assert (now.status, now.answer) == ("answered", "No.")


async def test_words_that_are_both_heard_and_subtitled_count_once(tmp_path):
    (heard,) = said(5, "the strike goes on")
    subtitle = replace(heard, id=f"{heard.id}1", source="subtitles")
    async with computing(tmp_path, watched(0, 20, senses=("hearing",)), [heard, subtitle]) as ask:
        assert (await ask('how many times was "strike" said')).value == 1


async def test_no_topic_is_denied_where_much_went_unheard(tmp_path):
    sound = [watched(0, 100, senses=("hearing",)), watched(20, 90, senses=("hearing",), gap="paused")]
    async with computing(tmp_path, *sound, said(5, "the bus is late")) as ask:
        answer = await ask("did anyone talk about cheese")
        assert (answer.status, [gap.reason for gap in answer.gaps]) == ("unknown", ["paused"])


@pytest.mark.parametrize("time", [-5, "-5"])
def test_a_negative_time_is_refused(time):
    with pytest.raises(ValueError, match="negative"):
        Question(question="Anyone?", at=time)
