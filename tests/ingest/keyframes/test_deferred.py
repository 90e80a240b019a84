import asyncio

from framelore.config.streams import StreamSettings
from framelore.ingest.keyframes import deferred
from framelore.ingest.keyframes.deferred import DeferredStage
from framelore.ingest.perception import WALL_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.types.observations import KeyFrame
from tests.ingest.stage import Actor, Stage


def visited():
    return Stage(Actor("person", [(4, 0), (10, 1)]))


async def put_off(stage, stretches, is_held=True):
    """Nothing is kept until all has been tracked. Returns how many moments were given up."""
    drops = []

    async def read_back(times):
        return [stage.frame(time) for time in times if is_held]

    settings = StreamSettings()
    key_frame_stage = DeferredStage(
        "yard", settings, stage.models, read_back, lambda _: asyncio.sleep(0, True), lambda: drops.append(1)
    )
    stage.sight = Sight("yard", settings, stage.models, WALL_CLOCK, key_frame_stage)
    for since, until in stretches:
        await stage.play(since, until)
        stage.keep(await stage.sight.flush())
    assert stage.all(KeyFrame) == [] and key_frame_stage.settled == 0
    key_frame_stage.close()
    async for records in key_frame_stage.records():
        stage.keep(records)
    return len(drops)


async def test_key_frames_that_are_read_back_keep_their_events_and_end_at_a_break():
    prompt, late = await visited().play_all(14), visited()
    assert await put_off(late, [(0, 14), (30, 32)]) == 0

    def events(stage):
        return [frame for frame in stage.all(KeyFrame) if frame.reason != "drift"]

    *before, after = events(late)
    assert [frame.reason for frame in before] == [frame.reason for frame in events(prompt)] != ["first"]
    assert all(abs(one.start - other.start) <= 1.5 for one, other in zip(before, events(prompt), strict=True))
    assert after.reason == "first" and not any(14 < frame.end <= after.start for frame in late.all(KeyFrame)[:-1])


async def test_what_the_clip_buffer_lacks_is_counted():
    stage = visited()
    assert await put_off(stage, [(0, 14)], is_held=False) > 8
    assert [frame.reason for frame in stage.all(KeyFrame)] == ["first"]


async def test_a_full_queue_gives_up_its_oldest_moments_and_not_their_break(monkeypatch):
    monkeypatch.setattr(deferred, "MAX_WAITING", 6)
    stage = Stage()
    assert await put_off(stage, [(0, 4), (30, 40)]) > 8
    assert [(frame.reason, frame.end < 4) for frame in stage.all(KeyFrame)] == [("first", True), ("first", False)]
