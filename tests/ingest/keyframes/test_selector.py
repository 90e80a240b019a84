from itertools import pairwise

import numpy as np

from framelore.ingest.keyframes.selector import BURST, PER_SECOND
from framelore.ingest.types.observations import KeyFrame
from tests.ingest.stage import WIDTH, Actor, Stage, backdrop

ONLY = {"stages": ["key_frames"]}


async def test_arrival_departure_and_cut_each_keep_a_frame_that_stands_until_the_next():
    shots = backdrop(1), backdrop(2)
    visitor = Actor("person", [(2, -0.05), (5, 1.05)])
    stage = await Stage(visitor, setting=lambda time: shots[time >= 8]).play_all(10)

    frames = stage.all(KeyFrame)
    assert [frame.reason for frame in frames] == ["first", "arrival", "departure", "cut"]
    assert all(earlier.end == later.start for earlier, later in pairwise(frames)) and frames[-1].end == 9.8
    assert all(frame.picture in stage.records and frame.vector is not None for frame in frames)


async def test_a_pan_drifts_within_the_budget_and_is_no_cut():
    panorama = np.hstack([backdrop(seed) for seed in range(30)])

    def panning(time):
        return panorama[:, round(time * 100) :][:, :WIDTH]

    stage = await Stage(setting=panning, settings=ONLY).play_all(70)

    reasons = [frame.reason for frame in stage.all(KeyFrame)]
    assert set(reasons[1:]) == {"drift"}
    assert 20 < len(reasons) <= BURST + 70 * PER_SECOND


async def test_switching_the_light_on_is_no_cut():
    stage = Stage(lens=lambda time, image: image // 4 if time < 3 else image, settings=ONLY)
    await stage.play_all(6)

    assert [(frame.start, frame.reason) for frame in stage.all(KeyFrame)] == [(0, "first"), (3, "drift")]


async def test_the_black_between_two_shots_is_not_kept():
    stage = Stage(setting=lambda time: backdrop(int(time >= 4)) * (not 3 <= time < 4), settings=ONLY)
    await stage.play_all(6)

    assert [(frame.start, frame.reason) for frame in stage.all(KeyFrame)] == [(0, "first"), (4, "cut")]


async def test_a_tracked_walker_makes_few_key_frames_and_a_change_behind_them_makes_one():
    def slide(time, image):
        image[:30] = 250 if time >= 14 else image[:30]
        return image

    pacing = Actor("person", [(2, 0.0, 0.7), *((4 * n, 0.2 + 0.6 * (n % 2), 0.7) for n in range(1, 6))])
    stage = await Stage(pacing, lens=slide).play(0, 20)

    assert [one.reason for one in stage.all(KeyFrame)] == ["first", "arrival", "drift", "drift"]
    assert stage.all(KeyFrame)[2].start > 10 and 14 <= stage.all(KeyFrame)[3].start < 16
