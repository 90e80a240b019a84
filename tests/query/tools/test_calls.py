"""What holds of every tool: its bounds, its pages, and what it says was not watched."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.daemon.core.links import link_to
from framelore.ingest.buffer.footage import Footage
from framelore.memory.states.history import ZoneState
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode, Firing
from framelore.memory.types.window import Window
from framelore.query.answerer import Answerer
from framelore.query.tools.catalogue import TOOLS
from framelore.query.types.context import Resources, Scope
from tests.query.agent.rig import cropped, filmed, workers
from tests.query.street import LABELS, START, activity, said, seen
from tests.scripted import ScriptedServed, scripted_models

NEEDS = {"search": {"query": "parcel"}, "mentions": {"phrases": ["parcel"]}, "graph": {"name": "person_a"}}
BEGINNINGS = (0, 40, 80)
"""Of three stretches of 30 seconds, in each of which one of everything happens."""
each_tool = pytest.mark.parametrize("tool", TOOLS)


def stretch(start, stream):
    def fields(kind):
        return {"id": f"{kind}.{stream}.{start}", "stream": stream, "start": START + start + 5,
                "end": START + start + 10, "text": f"A parcel at {start}."}  # fmt: skip

    known = {"known_at": START + start + 10}
    return [
        *filmed(start, start + 30, stream=stream),
        *cropped(seen("person", start + 5, start + 10, "red", "person_a", stream=stream)),
        *said(start + 5, f"The parcel {start} came.", stream),
        *(activity(start + 15, start + 20) if stream == "cam" else ()),
        Episode(title="Parcel", **known, **fields("episode")),
        ZoneState(zone="gate", state="open", **known, **fields("state")),
        Firing(watch="parcels", alert="{}", **fields("firing")),
    ]


@asynccontextmanager
async def opened(folder, **settings):
    settings = Settings(timezone="UTC", **settings)
    async with Store(folder / "data", settings) as store:
        await store.put([one for stream in ("cam", "other") for start in BEGINNINGS for one in stretch(start, stream)])
        footage, models = Footage(folder / "clips", settings.stream), scripted_models(workers(), labels=lambda: LABELS)
        yield Answerer(Resources(settings, store, footage, models, ScriptedServed(), link_to))


@pytest.fixture
async def scope(tmp_path):
    async with opened(tmp_path) as answerer:
        yield await answerer.scope(streams=["cam"])


def call(scope, tool, **arguments):
    return TOOLS[tool].call(scope, NEEDS.get(tool, {}) | arguments)


def clock(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


@each_tool
async def test_no_argument_reaches_outside_the_scope(scope, tool):
    bounded = Scope(scope.resources, Window(("cam",), START + 38, START + 72, START + 72), scope.extents, bounded=True)
    assert (await call(bounded, tool)).items
    for arguments in (
        {"since": 0, "until": 9999},
        {"since": "1:25", "until": "1:50"},
        {"since": 85},
        {"until": 10},
        {"since": clock(-86400), "until": clock(86400), "streams": []},
    ):
        for item in (await call(bounded, tool, **arguments)).items:
            assert item.citation.stream == "cam" and item.citation.end <= START + 72, arguments
            assert item.citation.start >= START + 38, arguments
    with pytest.raises(InputError, match="'other' is not one of cam"):
        await call(bounded, tool, streams=["other"])


@pytest.mark.parametrize("tool", sorted(TOOLS.keys() - {"frames"}))
async def test_pages_give_each_item_once(scope, tool):
    whole, paged, cursor = await call(scope, tool, limit=100), [], 0
    while cursor is not None:
        page = await call(scope, tool, limit=2, cursor=cursor)
        assert 0 < len(page.items) <= 2 and page.total == whole.total
        paged, cursor = [*paged, *page.items], page.next
    ids = [item.id for item in whole.items]
    assert [item.id for item in paged] == ids and len(set(ids)) == len(ids) >= len(BEGINNINGS)
    newest = await call(scope, tool, limit=1, newest_first=True)
    # Search has no order in time, and gives the best first.
    assert newest.items[0].id == ids[0 if tool == "search" else -1]


@each_tool
async def test_a_result_says_what_of_its_window_was_not_watched(scope, tool):
    gaps = (await call(scope, tool, since=20, until=75)).unwatched
    assert {(gap.start - START, gap.end - START) for gap in gaps} == {(30, 40), (70, 75)}
    assert {gap.sense for gap in gaps} == ({TOOLS[tool].sense} - {None} or {"sight", "hearing"})
    assert not (await call(scope, tool, since=41, until=69)).unwatched


async def test_a_track_is_known_only_as_far_as_it_had_gone(tmp_path):
    async with opened(tmp_path) as answerer:
        result = await call(await answerer.scope(at=47, streams=["cam"]), "tracks", paths=True, until=100)
    assert result.total == 2 and result.summary["counts"]["person"]["seconds_in_view"] == 7
    assert max(point[0].time for point in result.items[-1].facts["path"]) <= START + 47


async def test_a_mask_hides_what_was_stored_before_it_was_drawn(tmp_path):
    async with opened(tmp_path, streams={"cam": {"masks": [[[0, 0], [0.7, 0], [0.7, 1], [0, 1]]]}}) as answerer:
        scope = await answerer.scope(streams=["cam"])
        whole = [*(await call(scope, "frames")).items, *(await call(scope, "search", kinds=["frame"], limit=4)).items]
        assert all(item.image[:, :80].max() == 0 and item.image[:, 100:].min() > 150 for item in whole) and whole
        for zoom in ({"region": [0.1, 0.1, 0.6, 0.9]}, {"follow": "person_a"}):
            (item,) = (await call(scope, "frames", since=5, **zoom)).items
            assert item.image.max() == 0
        assert [item.image for item in (await call(scope, "tracks")).items] == [None] * 3


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("tracks", {"labels": ["goalkeeper"]}, "labels: 'goalkeeper' is not one of"),
        ("tracks", {"zone": "lawn"}, "zone: 'lawn'"),
        ("activity", {"zone": "lawn"}, "zone: 'lawn'"),
        ("tracks", {"size": "big"}, "size: unknown key"),
        ("frames", {"since": 50, "until": 10}, "later than until"),
        ("frames", {"since": "yesterday"}, "since"),
        ("frames", {"since": "0001-01-01T00:00:00"}, "since"),
        ("frames", {"count": 10**6}, "count"),
        ("search", {"query": None, "picture": "bm8gSlBFRw=="}, "(?i)picture|image|JPEG"),
        ("graph", {"name": "nobody"}, "nothing is called"),
    ],
)
async def test_a_mistake_is_an_error_and_never_an_empty_list(scope, tool, arguments, cause):
    with pytest.raises(InputError, match=cause):
        await call(scope, tool, **arguments)


@pytest.mark.parametrize("kind", ["dated", "live"])
async def test_minutes_and_seconds_are_refused_where_they_may_be_a_clock_time(scope, kind):
    asked = {"streams": ["cam"], "since": "0:40", "until": "0:55"}
    assert (await call(scope, "tracks", **asked)).total == 1
    clocked = replace(scope, extents={"cam": replace(scope.extents["cam"], **{kind: True})})
    with pytest.raises(InputError, match=r"since: .* as in 2026-03-02T\d\d:01:50"):
        await call(clocked, "tracks", **asked)
