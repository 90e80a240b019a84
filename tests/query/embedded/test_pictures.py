"""Answers from single frames."""

import pytest

from framelore.config.settings import Settings
from framelore.ingest.types.observations import Activity, Coverage, PathPoint
from framelore.memory.retention.expiry import expire_frames
from framelore.models.skills import Box
from tests.ingest.films import START
from tests.query.studio import STREAM

WALK = (("lawn", 10), ("glacier", 5), ("glacier ridge", 5), ("lawn", 10), ("desert", 10))


async def test_a_yes_needs_the_embedder_and_the_vision_model(studio):
    await studio.show(*WALK)
    seen = await studio.ask("Was there a glacier?")
    assert (seen.value, seen.route, seen.evidence[0].offset) == (True, "pictures.thing", 10)
    studio.script["chance_of_yes"] = lambda image, question: 0.7
    assert (await studio.ask("Was there a glacier?")).status == "unknown"


async def test_a_yes_from_the_vision_model_and_its_captions_proves_nothing(studio):
    await studio.show(*WALK)
    for start in (0, 10, 15, 20, 30):
        await studio.caption(start, "A unicorn stands there.")
    studio.script["chance_of_yes"] = lambda image, question: 0.99
    assert (await studio.ask("Was there a unicorn?")).status == "unknown"


async def test_a_small_thing_is_found_in_a_close_up(studio):
    await studio.show(("lawn|lawn|ladder", 10))
    assert (await studio.ask("Was there a ladder?")).value is True


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Was there a tractor?", True),
        ("Was there a tractor with a trailer?", True),
        ("Was there a tractor with a plough?", None),
        ("Was there a ladder with a hook?", False),
        ("Was there a ladder?", False),
    ],
)
async def test_a_qualified_thing_is_denied_only_where_the_thing_is_absent(studio, question, value):
    await studio.show(("lawn", 10), ("tractor with trailer", 10))
    assert (await studio.ask(question)).value is value


async def test_monochrome_shows_things_but_no_colour_and_no_absence(studio):
    await studio.show(("lawn", 10), ("red tractor", 10), monochrome=True)
    studio.script["describe"] = lambda *_: "Red."
    assert (await studio.ask("Was there a tractor?")).value is True
    for question in ("Was there a ladder?", "Was there a red tractor?", "What colour is the tractor?"):
        assert (await studio.ask(question)).status == "unknown", question


async def test_there_is_no_no_where_frames_have_expired(studio):
    await studio.show(*[("lawn", 30)] * 4)
    await expire_frames(studio.store, STREAM, START, START + 60)
    answer = await studio.ask("Was there a ladder?")
    assert (answer.status, [gap.reason for gap in answer.gaps]) == ("unknown", ["expired"])
    assert (await studio.ask("Was there a ladder?", since=70)).value is False


async def test_there_is_no_no_where_frames_were_lost(studio):
    await studio.show(("lawn", 30))
    await studio.put(Coverage, 30, 60, sense="sight", gap="offline")
    await studio.put(Coverage, 60, 61, sense="sight")
    answer = await studio.ask("Was there a ladder?")
    assert (answer.status, answer.gaps[0].reason) == ("unknown", "offline")


async def test_there_is_no_no_where_something_unnamed_moved(studio):
    await studio.show(("lawn", 30))
    path = (PathPoint(START + 10, Box(0, 0, 0.2, 0.2)),)
    await studio.put(Activity, 10, 15, kind="moved", text="something moved", picture="gone", path=path)
    answer = await studio.ask("Was there a badger?")
    assert answer.status == "unknown"
    assert answer.answer.startswith("Something moved at 0:10")


async def test_a_question_about_a_zone_looks_there_alone(studio):
    left, right = [(0, 0), (0.3, 0), (0.3, 1), (0, 1)], [(0.7, 0), (1, 0), (1, 1), (0.7, 1)]
    studio.settings = Settings(streams={STREAM: {"zones": {"porch": left, "shed": right}}})
    await studio.show(("porch|lawn|ladder shed", 10))
    assert (await studio.ask("Was there a ladder in the shed?")).value is True
    assert (await studio.ask("Was there a ladder in the porch?")).value is False


async def test_a_sight_dates_from_its_first_frame(studio):
    await studio.show(*WALK)
    assert (await studio.ask("When was the glacier shown?")).answer == "The glacier can be seen at 0:10."
    assert (await studio.ask("When was the volcano shown?")).status == "unknown"


async def test_order_is_by_first_sight(studio):
    await studio.show(*WALK)
    first = await studio.ask("Which came first, the desert or the glacier?")
    assert first.answer == "The glacier at 0:10, before the desert at 0:30."
    assert (await studio.ask("Did the desert come before the glacier?")).value is False
    assert (await studio.ask("Which came first, the desert or the volcano?")).status == "unknown"


@pytest.mark.parametrize(
    ("shown", "replies", "told"),
    [
        ("red tractor", ["Red.", "Pink."], "Red"),
        ("red tractor", ["Pink.", "Red."], None),
        ("red tractor", ["Blue.", "Blue."], None),
        ("red tractor", ["Large.", "Large."], None),
        ("red lawn", ["Red.", "Red."], None),
    ],
)
async def test_a_colour_needs_the_embedder(studio, shown, replies, told):
    await studio.show((shown, 10))
    said = iter(replies)
    studio.script["describe"] = lambda *_: next(said)
    answer = await studio.ask("What colour is the tractor?")
    assert answer.answer.startswith(told) if told else answer.status == "unknown"


@pytest.mark.parametrize(("second", "status"), [("Pink.", "answered"), ("Red.", "unknown")])
async def test_a_colour_that_is_the_embedders_close_second_needs_two_views(studio, second, status):
    await studio.show(("red " * 11 + "pink tractor " * 10, 10))
    said = iter(["Pink.", second])
    studio.script["describe"] = lambda *_: next(said)
    assert (await studio.ask("What colour is the tractor?")).status == status


async def test_a_kind_of_scene_is_told_only_where_the_embedder_bears_it_out(studio):
    await studio.show(("kitchen", 10))
    studio.script["describe"] = lambda *_: "Kitchen."
    assert (await studio.ask("What room is this?")).answer.startswith("Kitchen, by the look of it")
    studio.script["describe"] = lambda *_: "Garage."
    assert (await studio.ask("What room is this?")).status == "unknown"


@pytest.mark.parametrize(
    "question",
    [
        "Did the tractor hit the fence?",
        "What is the tractor carrying?",
        "When did the tractor tip over?",
        "Where is the tractor?",
        "What did the tractor do next?",
        "What will the tractor do?",
        "Who is driving the tractor?",
        "What is the name of the tractor?",
        "Why did the tractor stop?",
        "How much did the tractor cost?",
        "Which company runs the tractor?",
    ],
)
async def test_what_no_single_picture_holds_is_never_put_to_the_vision_model(studio, question):
    await studio.show(("tractor fence", 10))
    asked = []
    studio.script["chance_of_yes"] = lambda image, prompt: asked.append(prompt) or 0.99
    studio.script["describe"] = lambda images, prompt, tokens: asked.append(prompt) or "Fence."
    assert ((await studio.ask(question)).status, asked) == ("unknown", [])
