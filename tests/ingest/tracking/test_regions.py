import pytest

from framelore.ingest.tracking.looks import WHOLE_SECONDS
from framelore.ingest.types.observations import Sighting
from framelore.models.skills import WHOLE, Box, Detection
from tests.ingest.stage import BLUE, Actor, Stage

WALKER = Actor("person", [(1, 0.1), (15, 0.9)], size=(0.1, 0.4))


def looks_of(stage):
    return [call.arguments[1] for call in stage.models.workers.calls if call.method == "detect"]


async def test_a_known_walker_is_mostly_followed_with_cheap_looks():
    stage = await Stage(WALKER).play_all(18)

    [visit], looks = stage.all(Sighting), looks_of(stage)
    assert (visit.start, visit.end) == pytest.approx((1, 15), abs=0.6)
    assert 14 / WHOLE_SECONDS <= looks.count(WHOLE) < len(looks) / 2


async def test_a_cheap_look_starts_no_track():
    def sees(time, found):
        phantom = Detection("dog", 0.99, Box(0.4, 0.8, 0.5, 0.95))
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
