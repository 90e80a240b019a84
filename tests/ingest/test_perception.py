import numpy as np

from framelore.ingest.backlog import CAPACITY, Backlog, Missed, SharedCapacity
from framelore.ingest.perception import Channel
from framelore.ingest.types.media import Frame, Sound
from framelore.ingest.types.observations import Coverage
from framelore.ingest.video import VideoAnalyser
from framelore.models.client import ModelError

IMAGE = np.zeros((2, 2, 3), np.uint8)


class FailingWatcher(VideoAnalyser):
    def __init__(self, error=None, at=()):
        self._error, self._at = error, at

    async def see(self, frame):
        if frame.time in self._at:
            raise self._error
        return []

    async def peek(self):
        return []

    async def finish(self):
        return []


def channel_and_stretches(watcher):
    stored = {}

    async def observe(records):
        stored.update((record.id, record) for record in records if isinstance(record, Coverage))

    def stretches():
        return sorted((one.start, one.end, one.gap or "") for one in stored.values() if one.end > one.start)

    return Channel("door", "sight", watcher, observe, live=True), stretches


async def see(channel, *times):
    for time in times:
        await channel.take(Frame(time, IMAGE))


async def test_an_outage_is_a_gap_from_the_last_frame_to_the_next():
    channel, stretches = channel_and_stretches(FailingWatcher())
    await see(channel, 100, 101, 102)
    await channel.miss(110, 110, "offline")
    await see(channel, 130, 131)
    await channel.finish()
    assert stretches() == [(100, 102, ""), (102, 130, "offline"), (130, 131, "")]


async def test_a_failing_model_costs_its_own_step():
    channel, stretches = channel_and_stretches(FailingWatcher(ModelError("out of memory"), at=(102, 103)))
    await see(channel, 100, 101, 102, 103, 104)
    await channel.finish()
    assert stretches() == [(100, 101, ""), (101, 103, "failed"), (103, 104, "")]


async def test_a_backlog_thins_frames_before_it_loses_any_stretch():
    drops = []
    backlog = Backlog("sight", lambda: drops.append(1), clock=lambda: now)
    for step in range(100):
        backlog.put(Frame(now := step / 5, IMAGE))
    backlog.close()
    times = [frame.time async for frame in backlog if isinstance(frame, Frame)]
    assert len(times) + len(drops) == 100
    assert times[0] == 0 and max(np.diff(times)) < 1.3


async def test_a_full_backlog_says_what_it_lost():
    backlog = Backlog("hearing", lambda: None)
    for second in range(CAPACITY["hearing"] + 3):
        backlog.put(Sound(second, np.zeros(16_000, np.float32)))
    assert await anext(backlog) == Missed(0, 3, "shed")
    assert (await anext(backlog)).time == 3


async def test_sight_that_is_too_slow_still_gets_runs_of_frames_to_track_through():
    backlog, taken = Backlog("sight", lambda: None), ""
    for second in range(300):
        backlog.put(Frame(second, IMAGE))
        if second % 4 == 0:
            taken += "|" if isinstance(await anext(backlog), Missed) else "f"
    _, *runs, _ = taken.split("|")
    assert runs and min(map(len, runs)) >= 5


async def test_backlogs_share_their_memory_and_one_that_keeps_up_loses_nothing():
    room = SharedCapacity(100 * IMAGE.nbytes)
    stuck = [Backlog("sight", lambda: None, room) for _ in range(20)]
    nimble, peak = Backlog("sight", lambda: None, room), 0
    for second in range(60):
        for backlog in (*stuck, nimble):
            backlog.put(Frame(second, IMAGE))
            peak = max(peak, room.used)
        assert isinstance(await anext(nimble), Frame)
    assert peak <= 1.25 * room.size
    for backlog in stuck:
        assert (await anext(backlog)).reason == "shed"
        backlog.shed_all()
    assert (room.used, room.holders) == (0, 0)
