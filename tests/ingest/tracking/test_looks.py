from dataclasses import replace

import numpy as np
import pytest

from framelore.ingest.tracking.looks import WHOLE_SECONDS
from framelore.ingest.types.geometry import share_inside
from framelore.ingest.types.observations import Activity, Sighting
from framelore.models.skills import WHOLE, Box, Detection
from tests.ingest.stage import BLUE, Actor, Stage

WALKER = Actor("person", [(1, 0.1), (15, 0.9)], size=(0.12, 0.5))


def looks_of(stage):
    return [call.arguments[1] for call in stage.models.workers.calls if call.method == "detect"]


async def test_a_known_walker_is_followed_in_every_frame_with_few_and_cheap_looks():
    stage = await Stage(WALKER).play_all(18)

    [visit], looks = stage.all(Sighting), looks_of(stage)
    assert (visit.start, visit.end) == pytest.approx((1, 15), abs=0.6)
    assert len(looks) < 14 * 5 / 4 and looks.count(WHOLE) >= 14 / WHOLE_SECONDS
    assert len(set(looks)) > 1
    assert max(abs(box.left - WALKER.box(min(time, 15)).left) for time, box in visit.path) < 0.03
    assert len(visit.path) > len(looks)


async def test_a_cheap_look_finds_nothing_in_the_background():
    def sees(time, found):
        phantom = Detection("chair", 0.99, Box(0.4, 0.8, 0.5, 0.95))
        return found if looks_of(stage)[-1] == WHOLE else [*found, phantom]

    stage = Stage(WALKER, sees=sees)
    await stage.play_all(18)

    assert set(looks_of(stage)) != {WHOLE}
    assert [one.label for one in stage.all(Sighting)] == ["person"]


async def test_a_walker_whom_cheap_looks_miss_is_found_in_the_whole_frame():
    stage = Stage(WALKER, sees=lambda time, found: found if looks_of(stage)[-1] == WHOLE else [])
    await stage.play_all(18)

    [visit] = stage.all(Sighting)
    assert visit.end == pytest.approx(15, abs=0.6) and visit.path[-1].box.right > 0.85


async def test_a_newcomer_elsewhere_is_seen_at_once_while_another_is_followed():
    stage = await Stage(WALKER, Actor("person", [(4, 0.9), (7, 0.7)], BLUE, size=(0.1, 0.4))).play_all(18)

    assert [one.start for one in stage.all(Sighting)] == pytest.approx([1, 4], abs=0.5)


async def test_someone_too_small_for_the_whole_frame_is_found_in_the_sources_own_pixels():
    sharp = np.zeros((300, 500, 3), np.uint8)

    def sees(time, found):
        region = looks_of(stage)[-1].region
        return [one for one in found if region != WHOLE.region and share_inside(one.box, region) > 0.99]

    stage = Stage(Actor("person", [(2, 0.2), (12, 0.6)], size=(0.025, 0.08)), sees=sees)
    painted = stage.frame
    stage.frame = lambda time: replace(painted(time), zoom=lambda box: sharp)
    await stage.play_all(15)

    [visit] = stage.all(Sighting)
    assert visit.start < 4.5 and visit.end == pytest.approx(12, abs=0.6) and not visit.scenery
    zooms = [call for call in stage.models.workers.calls if call.method == "detect" and call.arguments[0] is sharp]
    assert len(zooms) >= 2 and not stage.all(Activity)


async def test_motion_that_the_detector_cannot_name_gets_ever_fewer_looks():
    pacing = Actor("dog", [(5 * n, 0.2 + 0.6 * (n % 2)) for n in range(1, 14)], size=(0.12, 0.2))
    stage = await Stage(pacing, sees=lambda time, found: []).play(0, 30)
    before = stage.calls("detect")
    await stage.play(30, 60)

    assert stage.calls("detect") - before <= 30 / 2
