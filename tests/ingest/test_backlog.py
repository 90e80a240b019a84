import numpy as np

from framelore.ingest.backlog import CAPACITY, Backlog, Missed, SharedCapacity
from framelore.ingest.types.media import Frame, Sound

IMAGE = np.zeros((2, 2, 3), np.uint8)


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
