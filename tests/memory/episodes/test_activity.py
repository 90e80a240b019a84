from dataclasses import replace

import pytest

from framelore.config.settings import Settings
from framelore.memory.episodes.digests import Digests
from framelore.memory.prompt_context import memory_text
from framelore.memory.store.store import Store
from framelore.memory.types.records import Digest
from framelore.memory.types.window import Window
from tests.memory.episodes.test_episodes import build, starts
from tests.memory.incidents.porch import DOOR, caller
from tests.memory.stored import watched
from tests.memory.story import LEFT, RIGHT, STREAM, T0, caption, happened, visit
from tests.models.served.test_router import TWO, ChatServer, Client
from tests.scripted import ScriptedServed, scripted_models

SCENERY = [*visit("person_b", 0, 90, scenery=True), *visit("car_a", 0, 200, scenery=True, present=True)]
COURIER = visit("person_a", 10, 30)


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        yield store


async def shown(store, at):
    return await memory_text(store, Window((STREAM,), at=T0 + at), 999, lambda _, time: f"{time - T0:.0f}")


async def test_scenery_alone_makes_no_episode(store):
    assert await build(store, SCENERY, 200) == [] and await shown(store, 100) == ""


async def test_scenery_is_in_no_episode_or_digest_and_what_was_left_is(store):
    left = happened("left", 25, 35, "bag", [COURIER])
    [episode] = await build(store, [*SCENERY, *COURIER, *left], 200)
    assert (episode.title, episode.arrivals) == ("person_a, a bag was left", {"person": 1})
    assert episode.text == "A bag was left (there: person_a). person_a appears, and is gone after 20 s."
    assert episode.entities == ("entity.person_a",) and left[0].id in episode.sources
    await Digests(STREAM, Settings(), store, scripted_models(), ScriptedServed()).finish(T0 + 200)
    for digest in await store.read(Digest, Window()):
        assert digest.counts == {"episodes": 1, "person": 1} and "bag was left" in digest.text
    assert "bag" not in await shown(store, 34)


@pytest.mark.parametrize("step", [None, 2])
async def test_what_is_known_only_after_its_episode_has_closed_gets_one_of_its_own(store, step):
    episodes = await build(store, [*COURIER, *happened("taken", 25, 85, there=[COURIER])], 200, step)
    assert starts(episodes) == [10, 85] and episodes[1].text == "Something was taken 60 s earlier."


async def test_unnamed_motion_is_an_episode_with_no_arrival_and_is_told_while_it_goes_on(store):
    [episode] = await build(store, [*happened("moved", 10, 45), *happened("moved", 50, 55)], 200, 5)
    assert (episode.title, episode.text, episode.arrivals) == ("something moved", "Something moved ×2.", {})
    assert await shown(store, 20) == "[10–10, still open] something moved: Something moved."


@pytest.mark.parametrize("step", [None, 2])
@pytest.mark.parametrize("name", ["car_a", "person_a"])
async def test_scenery_that_stirs_makes_an_episode_from_then_with_no_arrival(store, name, step):
    [episode] = await build(store, visit(name, 5, 110, {5: LEFT, 101: RIGHT}, stirred_at=T0 + 100), 200, step)
    assert (episode.start - T0, episode.text, episode.arrivals) == (100, f"{name} starts to move, and is gone.", {})
    assert await shown(store, 50) == ""


@pytest.mark.parametrize("local", [False, True])
async def test_the_activity_of_a_local_stream_reaches_no_server(store, tmp_path, local):
    client, settings = Client(tmp_path / "tokens.json"), {"streams": {STREAM: {"local": local}}}
    async with ChatServer(TWO) as server, client.using(url=server.url, settings=settings):
        [episode] = await build(store, happened("left", 25, 35, "bag"), 200, served=client.servers)
    assert "bag was left" in episode.text
    assert any("bag was left" in str(request.body) for request in server.requests) != local


@pytest.mark.parametrize("step", [None, 2])
async def test_a_fixed_cameras_episode_reads_like_a_log_and_its_view_alone_makes_none(store, step):
    fixed, courier = replace(watched(T0, T0 + 200, stream=STREAM), camera="fixed"), caller("person_a", 60)
    view = [
        caption("A room with a sink.", 1),
        caption("A person at a sink.", 62),
        *visit("cup_a", 2, 64, stationary=True),
    ]
    records = [fixed, *SCENERY, *view, *courier, *happened("left", 66, 68, "bag", [courier])]
    [episode] = await build(store, records, 200, step, settings=Settings(streams={STREAM: {"zones": {"door": DOOR}}}))
    assert episode.title == "Someone, and a bag left"
    assert episode.text == (
        "Someone came from the right to the door, stayed there for 6 s, left a bag behind, and went off to the left."
    )
    assert "sink" not in await shown(store, 63)
