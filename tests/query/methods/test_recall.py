"""`recall`, and the baseline of even frames, with a scripted model."""

import pytest

from framelore.memory.retention.expiry import expire_memory
from framelore.memory.types.records import Episode, Reflection
from framelore.memory.types.window import Window
from framelore.models.chat import EndpointRefused
from framelore.query.evaluation.even_frames import by_model
from framelore.query.methods.recall import recall
from framelore.query.tools.catalogue import TOOLS
from tests.ingest.films import START
from tests.query.methods.served import asking_of, forget, prompts, verdict
from tests.query.studio import STREAM, offsets, open_studio


@pytest.fixture
async def studio(tmp_path):
    async with open_studio(tmp_path, None) as opened:
        await opened.show(*[("porch", 2)] * 100)
        await opened.say("The key is under the mat.")
        for start, title in ((0, "A quiet porch"), (100, "Play in the garden")):
            await opened.put(Episode, start, start + 100, title=title, text=title, known_at=START + start + 100)
        yield opened


REPLIES = {
    "Perception": {"spans": [{"since": "2:30", "until": "2:40"}, {"since": "whenever", "until": "9:99:x"}]},
    "Verdict": lambda shown: verdict(shown.frames[152], shown.frames[158]),
    "Note": {"note": "A red kite lies on the lawn."},
}


async def ask(studio, **replies):
    asking = await asking_of(studio, "What flew into the garden?", **(REPLIES | replies))
    return await recall(asking), asking


async def notes(studio, at=START + 200):
    return await studio.store.read(Reflection, Window(at=at))


async def test_perception_reads_the_episodes_and_may_name_a_span_that_search_missed(studio):
    result, _ = await ask(studio)
    perceiving, acting, _ = studio.shown
    assert "Play in the garden" in perceiving.text and "Play in the garden" in acting.text
    assert not any(150 <= time <= 160 for time in perceiving.frames)
    assert sorted(acting.frames) == [150, 152, 154, 156, 158, 160] and "under the mat" not in acting.text
    assert result.known and offsets(result) == [152, 158]


@pytest.mark.parametrize("spans", [[], [{"since": "0:00", "until": "1:40"}, {"since": "1:40", "until": "59:00"}]])
async def test_acting_has_the_words_and_at_most_32_frames(studio, spans):
    await ask(studio, Perception={"spans": spans}, Verdict=verdict(confidence=1))
    (acting,) = prompts(studio, "Verdict")
    assert 30 <= len(acting.frames) <= 32 and "under the mat" in acting.text
    assert not prompts(studio, "Note")


async def test_a_model_writes_the_reflection_which_guides_and_is_no_evidence(studio):
    _, asking = await ask(studio)
    assert sorted(prompts(studio, "Note")[0].frames) == [152, 158]
    (note,) = await notes(studio)
    episodes = (await TOOLS["episodes"].call(asking, {})).items
    assert [one.facts["derived"] for one in episodes] == [[], ["A red kite lies on the lawn."]]
    assert (note.made_by, note.episode) == ("served", episodes[1].id)
    assert not await notes(studio, at=START + 199)
    await ask(studio)
    assert [note.text in shown.text for shown in studio.shown] == [True, False, False]


async def test_a_reflection_goes_with_any_of_its_time(studio):
    await ask(studio)
    await forget(studio, 10, 20)
    assert await notes(studio)
    await forget(studio, 154.5, 155)
    assert not await notes(studio)
    await ask(studio)
    assert await notes(studio)
    await expire_memory(studio.store, STREAM, START, START + 170)
    assert not await notes(studio)


def refuse(shown):
    raise EndpointRefused("too many images")


@pytest.mark.parametrize("reply", [None, refuse, {"note": " "}])
async def test_a_failed_reflection_does_not_cost_the_answer(studio, reply):
    result, asking = await ask(studio, Note=reply)
    assert result.known and asking.best_so_far == result
    assert not asking.usage.degraded and not await notes(studio)


async def test_a_frozen_memory_is_not_reflected_on(studio):
    studio.store.frozen = True
    assert (await ask(studio))[0].known and not prompts(studio, "Note")


@pytest.mark.parametrize("step", ["Perception", "Verdict"])
async def test_no_reply_is_no_result(studio, step):
    assert (await ask(studio, **{step: None}))[0] is None


async def test_the_baseline_is_one_prompt_of_even_frames_alone(studio):
    asking = await asking_of(studio, "What flew?", Verdict=lambda shown: verdict(shown.frames[100]))
    assert offsets(await by_model(asking, 5)) == [100]
    (shown,) = studio.shown
    assert sorted(shown.frames) == [0, 50, 100, 150, 198] and "mat" not in shown.text and "porch" not in shown.text
