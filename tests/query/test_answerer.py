"""Live streams, gaps, the climb between methods, deadlines and errors."""

import asyncio
import gc
from dataclasses import replace

import pytest

from framelore.models.client import ModelError
from framelore.query.old import auto
from framelore.query.tools.visits import Visit
from framelore.query.types.context import Citation, Result
from framelore.query.types.messages import Question
from tests.query.street import START, asking, said, seen, watched
from tests.scripted import ScriptedServed

pytestmark = pytest.mark.real

HOUR = 3600


async def test_a_live_stream_is_told_in_clock_times_and_now_may_trail_the_clock(tmp_path, real_workers):
    records = [
        watched(0, HOUR, live=True),
        seen("person", 600, 660, "red"),
        seen("person", HOUR - 60, HOUR, "blue", present=True),
    ]
    async with asking(tmp_path, real_workers, *records, now=HOUR + 4) as ask:
        present = await ask("anyone there?")
        assert (present.value, present.method, present.gaps) == (True, "now", [])
        assert present.answer == "Yes, someone in blue is in view, since 08:59."
        assert (await ask("how many people in the last 10 minutes")).value == 1
        early = await ask("how many people came before 8:30")
    assert early.answer == "One person, at 08:10. I wasn't watching from 00:00 to 08:00."


async def test_a_stream_that_is_down_cannot_speak_for_now(tmp_path, real_workers):
    records = [watched(0, 100, live=True), watched(100, 105, live=True, gap="offline")]
    async with asking(tmp_path, real_workers, *records, now=105) as ask:
        answer = await ask("Is anyone there?")
        assert (answer.status, [gap.reason for gap in answer.gaps]) == ("unknown", ["offline"])


async def test_a_no_gives_a_short_gap_and_a_long_one_makes_it_unknown(tmp_path, real_workers):
    records = [watched(0, 2 * HOUR, live=True), watched(600, 900, live=True, gap="paused")]
    async with asking(tmp_path, real_workers, *records, now=2 * HOUR) as ask:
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
async def test_what_could_not_have_been_perceived_is_not_denied(tmp_path, real_workers, senses, settings):
    async with asking(tmp_path, real_workers, watched(0, 60, senses=senses), defaults=settings) as ask:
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
async def test_what_no_picture_can_tell_is_unknown_without_a_look(tmp_path, real_workers, question):
    async with asking(tmp_path, real_workers, watched(0, 60), seen("car", 5, 9, "red")) as ask:
        answer = await ask(question)
        assert (answer.status, answer.method, answer.frames_used) == ("unknown", "compute", 0)


async def test_a_named_person_who_may_be_a_stranger_is_unknown(tmp_path, real_workers):
    records = [
        watched(0, 300),
        seen("person", 5, 9, "red", "person_a", "Courier"),
        seen("person", 200, 210, "blue", "person_b"),
    ]
    async with asking(tmp_path, real_workers, *records) as ask:
        assert (await ask("Did Courier come?", since=100)).status == "unknown"
        assert (await ask("Did Courier come?", since=20, until=100)).value is False


async def test_several_streams_are_grouped_and_named(tmp_path, real_workers):
    both = ("sight", "hearing")
    records = [
        *(watched(0, 3 * HOUR, stream, both, live=True) for stream in ("door", "drive")),
        *(seen("car", at, at + 5, "red", stream="drive") for at in (60, HOUR + 60, HOUR + 600)),
        seen("cat", 2 * HOUR, 2 * HOUR + 5, "black", stream="door"),
        said(10, "a strike", "door"), said(20, "the strike goes on", "drive"), said(90, "strikes again", "drive"),
    ]  # fmt: skip
    async with asking(tmp_path, real_workers, *records, now=3 * HOUR) as ask:
        assert (await ask("whats the busiest hour on weekdays")).answer.startswith("09:00–10:00")
        assert (await ask("which camera saw the most cars")).answer.startswith("Drive")
        assert (await ask("any cars on the door camera?")).value is False
        assert "red car" in (await ask("what set off the drive camera at 9:01")).answer
        assert (await ask("cat went out at 9, is she back")).value is True
        assert (await ask("did anything come by on door? ignore cats")).value is False
        mentions = await ask("every mention of the strike since monday, by channel")
        assert (mentions.total, "2 on drive and 1 on door" in mentions.answer) == (3, True)


async def test_an_answer_lets_go_of_its_visits_without_the_garbage_collector(tmp_path, real_workers):
    async with asking(tmp_path, real_workers, watched(0, 60), seen("car", 5, 9, "red")) as ask:
        gc.collect()
        gc.disable()
        try:
            before = sum(type(one) is Visit for one in gc.get_objects())
            assert (await ask("How many cars came by?")).value == 1
            assert sum(type(one) is Visit for one in gc.get_objects()) == before
        finally:
            gc.enable()


@pytest.fixture
def methods(monkeypatch):
    """Replaces the dearer methods by findings or errors, and lists those that ran."""
    ran = []

    def script(**outcomes):
        for name, outcome in outcomes.items():

            async def method(context, name=name, outcome=outcome):
                ran.append(name)
                if isinstance(outcome, Exception):
                    raise outcome
                return outcome

            monkeypatch.setitem(auto.METHODS, name, method)
        return ran

    return script


def result(text, confidence, start=1):
    return Result(text, confidence=confidence, citations=(Citation("cam", START + start, START + 50, "frame", ""),))


@pytest.fixture
async def ask(tmp_path, real_workers):
    async with asking(tmp_path, real_workers, watched(0, 60)) as ask:
        yield ask


async def test_auto_climbs_while_confidence_is_low(ask, methods):
    methods(recall=result("Perhaps oak.", 0.4), explore=result("Oak.", 0.8))
    answer = await ask("What is the fence made of?", explain=True, at=30)
    assert (answer.answer, answer.method, [step.method for step in answer.steps]) == (
        "Oak.",
        "explore",
        ["recall", "explore"],
    )
    assert answer.plan["subject"]["phrase"] == "fence"
    assert answer.evidence[0].duration == 29


async def test_a_definite_unknown_ends_the_climb(ask, methods):
    ran = methods(recall=Result("No price was given.", known=False, confidence=0.8), explore=result("Ten.", 0.9))
    assert ((await ask("What did the fence cost?")).status, ran) == ("unknown", ["recall"])


async def test_a_claim_with_no_evidence_before_at_is_unknown(ask, methods):
    methods(recall=result("Oak.", 0.9, start=40))
    assert (await ask("What is the fence made of?", at=30, method="recall")).status == "unknown"


async def test_a_deadline_gives_the_best_answer_so_far(ask, methods, monkeypatch):
    limit = asyncio.timeout(None)
    monkeypatch.setattr(asyncio, "timeout", lambda delay, real=asyncio.timeout: limit if delay == 1234 else real(delay))

    async def slow(context):
        limit.reschedule(0)
        await asyncio.Future()

    methods(recall=result("Perhaps oak.", 0.4))
    monkeypatch.setitem(auto.METHODS, "explore", slow)
    assert (await ask("What is the fence made of?", deadline=1234)).answer == "Perhaps oak."


async def test_a_long_answer_is_cut_to_fifty_words(ask, methods):
    methods(recall=result("word " * 80, 0.9))
    assert len((await ask("What is the fence made of?")).answer.split()) == 50


@pytest.mark.parametrize(
    ("error", "cause"), [(ModelError("the reader hung"), "the reader hung"), (KeyError("secret"), "KeyError")]
)
async def test_a_failure_is_an_answer(ask, methods, error, cause):
    methods(recall=error)
    answer = await ask("What is the fence made of?")
    assert (answer.status, answer.bad_input) == ("error", False)
    assert cause in answer.error and "secret" not in answer.error


@pytest.mark.parametrize(
    ("fields", "cause"), [({"streams": ["garden"]}, "garden"), ({"since": 30, "until": 10}, "since")]
)
async def test_bad_input_is_named(ask, fields, cause):
    answer = await ask("Anyone there?", **fields)
    assert (answer.status, answer.bad_input, cause in answer.error) == ("error", True, True)


async def test_an_empty_memory_is_unknown(tmp_path, real_workers):
    async with asking(tmp_path, real_workers) as ask:
        assert (await ask("Anyone there?")).status == "unknown"


async def test_a_served_plan_is_followed_but_its_made_up_labels_are_not(tmp_path, real_workers):
    def plan(role, prompt, schema):
        labels = ["unicorn"] if "unicorn" in prompt.material[0] else ["car"]
        return {"text": "How many were there?", "want": "count", "subject": {"phrase": "it", "labels": labels}}

    async with asking(
        tmp_path, real_workers, watched(0, 60), seen("car", 5, 9, "red"), served=ScriptedServed(plan)
    ) as ask:
        assert (await ask("Wie viele Autos waren da?")).value == 1
        assert (await ask("How many unicorns?", method="compute")).status == "unknown"


async def test_the_embedded_planner_stands_in_and_says_so(tmp_path, real_workers):
    away = ScriptedServed(lambda role, prompt, schema: None)
    async with asking(tmp_path, real_workers, watched(0, 60), seen("car", 5, 9, "red"), served=away) as ask:
        answer = await ask("How many cars passed?")
        assert (answer.value, answer.degraded) == (1, ["plan: the server is away"])


async def test_words_that_are_both_heard_and_subtitled_count_once(tmp_path, real_workers):
    (heard,) = said(5, "the strike goes on")
    subtitle = replace(heard, id=f"{heard.id}1", source="subtitles")
    async with asking(tmp_path, real_workers, watched(0, 20, senses=("hearing",)), [heard, subtitle]) as ask:
        assert (await ask('how many times was "strike" said')).value == 1


async def test_no_topic_is_denied_where_much_went_unheard(tmp_path, real_workers):
    sound = [watched(0, 100, senses=("hearing",)), watched(20, 90, senses=("hearing",), gap="paused")]
    async with asking(tmp_path, real_workers, *sound, said(5, "the bus is late")) as ask:
        answer = await ask("did anyone talk about cheese")
        assert (answer.status, [gap.reason for gap in answer.gaps]) == ("unknown", ["paused"])


@pytest.mark.parametrize("time", [-5, "-5"])
def test_a_negative_time_is_refused(time):
    with pytest.raises(ValueError, match="negative"):
        Question(question="Anyone?", at=time)
