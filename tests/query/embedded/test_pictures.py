"""Answers from frames."""

import subprocess

import pytest

from framelore.memory.types.records import Reflection
from framelore.memory.types.window import Window
from framelore.query.embedded.choices import choose
from framelore.query.embedded.pictures import look
from framelore.query.embedded.visual_checks import MAX_LOOKS
from framelore.query.old.recall import recall
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import H264, START
from tests.query.studio import STREAM, offsets, open_studio

pytestmark = pytest.mark.real


@pytest.fixture
async def studio(tmp_path, real_workers):
    async with open_studio(tmp_path, real_workers) as opened:
        yield opened


BUSY = "heron pond reeds mud stones mist"
"""So many words that each has only a middling lift."""
WALK = (("lawn", 10), ("glacier", 5), ("glacier ridge", 5), ("lawn", 10), ("desert", 10), (BUSY, 10))


async def chosen(context):
    return await choose(context, await recall(context))


async def test_a_plain_sight_needs_no_look_and_dates_from_its_first_frame(studio):
    await studio.show(*WALK)
    result = await studio.ask(look, "When was the glacier shown?", "time")
    assert (result.text, offsets(result)) == ("The glacier can be seen at 0:10.", [10])
    assert studio.pictures_looked_at == 0


async def test_a_faint_sight_counts_only_with_the_vision_models_yes(studio):
    await studio.show(*WALK)
    assert (await studio.ask(look, "Was there a heron?")).value is True
    assert studio.context.frames_used == studio.pictures_looked_at == 1
    studio.script["chance_of_yes"] = lambda image, question: 0.2
    assert (await studio.ask(look, "Was there a heron?")).value is not True


async def test_a_yes_from_the_vision_model_and_its_caption_proves_nothing(studio):
    await studio.show(*WALK)
    for start in (0, 10, 15, 20, 30, 40):
        await studio.caption(start, "A unicorn stands there.")
    studio.script["chance_of_yes"] = lambda image, question: 0.99
    assert not (await studio.ask(look, "Was there a unicorn?")).known
    assert studio.pictures_looked_at <= MAX_LOOKS


async def test_a_detail_is_told_only_where_the_embedder_bears_it_out(studio):
    await studio.show(("lawn", 10), ("tractor hay", 10))
    studio.script["describe"] = lambda images, prompt, tokens: "Hay."
    assert (await studio.ask(look, "What is the tractor carrying?")).text == "Hay, as seen at 0:10."
    studio.script["describe"] = lambda images, prompt, tokens: "Pianos."
    assert not (await studio.ask(look, "What is the tractor carrying?")).known


@pytest.mark.parametrize(("replies", "known"), [(["Pink.", "Red.", "Red."], True), (["Pink.", "Red.", "Blue."], False)])
async def test_views_that_differ_on_a_colour_need_two_to_agree(studio, replies, known):
    await studio.show(*((f"tractor pink red blue {place}", 10) for place in ("hay", "lawn", "desert")))
    said = iter(replies)
    studio.script["describe"] = lambda images, prompt, tokens: next(said)
    result = await studio.ask(look, "What colour is the tractor?")
    assert result.known == known and result.text.startswith("Red") == known


@pytest.mark.parametrize(
    "question",
    [
        "What colour is the sofa?",
        "Who is driving the tractor?",
        "Why did the tractor stop?",
        "How much did the tractor cost?",
        "What is the name of the tractor?",
        "What will the tractor do?",
        "Where is the tractor going?",
        "Which farm does the tractor work for?",
        "Which company runs the tractor?",
    ],
)
async def test_what_no_picture_holds_is_unknown_without_a_look(studio, question):
    await studio.show(("tractor hay", 10))
    assert not (await studio.ask(recall, question)).known
    assert studio.pictures_looked_at == 0


async def test_order_is_by_first_sight(studio):
    await studio.show(*WALK)
    first = await studio.ask(recall, "Which came first, the desert or the glacier?", "order")
    assert first.text == "The glacier at 0:10, before the desert at 0:30."
    assert (await studio.ask(chosen, "Which is shown last?", options=["a desert", "a glacier"])).choice == 0
    assert (await studio.ask(recall, "Did the desert come before the glacier?")).value is False
    assert not (await studio.ask(recall, "Which came first, the desert or the volcano?", "order")).known


async def test_the_option_that_does_not_appear_is_found_and_a_mere_guess_is_unknown(studio):
    await studio.show(*WALK)
    odd = await studio.ask(chosen, "Which of these does NOT appear?", options=["a lawn", "a volcano", "a desert"])
    guess = await studio.ask(chosen, "Who filmed this?", options=["Ada", "Ben"])
    assert (odd.choice, odd.known) == (1, True)
    assert (guess.choice in (0, 1), guess.known) == (True, False)


async def test_one_empty_picture_does_not_back_the_option_that_denies_all(studio):
    await studio.show(("nothing", 10), ("desert", 10))
    found = await studio.ask(chosen, "Which of these is shown?", options=["nothing", "a desert"])
    assert (found.choice, found.known) == (1, True)


async def test_a_detail_in_no_key_frame_comes_from_the_clip_buffer_until_the_clip_expires(studio, tmp_path):
    lawn, kite = studio.shade("lawn"), studio.shade("kite")
    source = f"nullsrc=s=64x64:r=5:d=40,format=gray,geq='if(between(T,16,24),{kite},{lawn})'"
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, *H264, tmp_path / "kite.mp4"], check=True)
    camera = Camera(tmp_path)
    studio.footage = camera.send(tmp_path / "kite.mp4")
    await studio.show(("lawn", 40))

    held = await studio.ask(recall, "Was there a kite?")
    studio.footage.segment_index("door").expire((camera.now + 3600,) * 2)
    gone = await studio.ask(recall, "Was there a kite?")

    assert held.value is True
    assert 16 <= offsets(held)[0] <= 24
    assert (gone.known, gone.expired) == (False, ((STREAM, START, START + 40),))
    # The first answer was reflected on, and that is no evidence for the second.
    assert [one.question for one in await studio.store.read(Reflection, Window())] == ["Was there a kite?"]


async def test_a_recap_of_hours_leads_with_the_unusual_and_can_ignore_it(studio):
    await studio.show(("lawn", 7200))
    for start in range(0, 7000, 500):
        await studio.visit(start, "car")
    await studio.visit(3725, "cat")
    recap = await studio.ask(recall, "What happened?", "summary")
    assert recap.text.startswith("Unusual: one cat appeared at 1:02:05.")
    assert "14 cars" in recap.text
    assert "cat" not in (await studio.ask(recall, "What happened?", "summary", ignore=["cat"])).text


async def test_a_summary_leaves_out_a_caption_that_its_frame_does_not_bear_out(studio):
    await studio.show(("tractor hay", 10), ("lawn", 10))
    await studio.caption(0, "A tractor in the hay.")
    await studio.caption(10, "A circus parade.")
    text = (await studio.ask(recall, "What happened?", "summary")).text
    assert "tractor" in text
    assert "circus" not in text
