import pytest

from framelore.config.settings import Settings
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered, gaps
from tests.memory.stored import watched


@pytest.fixture
async def store(tmp_path):
    async with Store(tmp_path, Settings()) as store:
        await store.put([watched(0, 50), watched(50.2, 100), watched(20, 30, "shed"), watched(25, 35, "shed")])
        await store.put([watched(200, 300), watched(0, 300, sense="hearing"), watched(0, 9, "paused", stream="yard")])
        yield store


def spans(parts):
    return [(part.start, part.end, part.gap) for part in parts]


async def test_gaps_are_merged_and_a_hole_is_offline_but_a_seam_is_not(store):
    assert spans(await gaps(store, Window(("door",)))) == [(20, 35, "shed"), (100, 200, "offline")]
    assert spans(await gaps(store, Window(("door",), 50.1, 60))) == []


async def test_a_gap_outranks_what_it_overlaps(store):
    assert spans(await covered(store, Window(("door",), 10, 250), "sight")) == [
        (10, 20, None),
        (35, 100, None),
        (200, 250, None),
    ]
    assert spans(await covered(store, Window(since=10, until=250), "hearing")) == [(10, 250, None)]


@pytest.mark.parametrize(
    ("since", "until", "at", "expected"),
    [
        (120, 130, 999, [(120, 130, "offline")]),
        (90, 130, 999, [(100, 130, "offline")]),
        (150, 250, 999, [(150, 200, "offline")]),
        (90, 250, 140, [(100, 140, "offline")]),
        (35, 100, 999, []),
        (300, 400, 999, []),
        (-50, 10, 999, []),
    ],
)
async def test_gaps_are_clipped_to_the_window(store, since, until, at, expected):
    assert spans(await gaps(store, Window(("door",), since, until, at))) == expected


async def test_an_instant_can_be_covered(store):
    assert spans(await covered(store, Window(("door",), 40, 40), "sight")) == [(40, 40, None)]
    assert await covered(store, Window(("door",), 150, 150), "sight") == []
