"""A clock that jumps a year ahead, and comes back."""

import time
from datetime import UTC, datetime

import pytest

from framelore.config.retention import DAY_SECONDS as DAY
from framelore.config.settings import load_settings
from framelore.daemon.clock_jumps import ClockJumpHandler
from framelore.daemon.service import open_service
from framelore.ingest.buffer.segments import SegmentIndex
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.clock import Stamp
from framelore.ingest.sources.pacing import BroadcastClock
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, PathPoint, Recording, Sighting
from framelore.ingest.types.wall_clock import SteadyClock, correction
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.skills import Box
from tests.daemon.page.rig import workers
from tests.daemon.running import eventually, pictures_in, serving
from tests.daemon.test_alerting import talk
from tests.scripted import ScriptedWorkers

HOUR, YEAR, T = 3600, 365 * DAY, 1_800_000_000
BEFORE = (T - 30 * DAY, T)


@pytest.mark.parametrize(
    ("ahead", "now", "step", "since", "seconds"),
    [
        pytest.param((T + YEAR + 2, T + YEAR + 75), T + 75, -YEAR, T + YEAR, -YEAR, id="seen to go and come"),
        pytest.param((T + 18 * HOUR, T + 19 * HOUR), T + 11 * HOUR, -8 * HOUR, T + 18 * HOUR, -8 * HOUR, id="at boot"),
        pytest.param((T + YEAR, T + YEAR + 75), T + HOUR, None, T + HOUR, 1 - YEAR, id="came back while off"),
        pytest.param((T + YEAR, T + YEAR + 75), T + 10, -YEAR - 65, T + YEAR, 1 - YEAR, id="never onto the past"),
        pytest.param((T + HOUR, T + 2 * HOUR), 30, None, 30, None, id="a start with no battery"),
        pytest.param((T + HOUR, T + HOUR + 60), T + 900, None, T + 900, None, id="a start with a saved clock"),
        pytest.param((T + HOUR, T + 2 * HOUR), T + 2 * HOUR - YEAR, -YEAR, T - DAY, None, id="wrongly set back"),
        pytest.param((T + 9 * HOUR, T + 10 * HOUR), T + 2 * HOUR, -8 * HOUR, T - DAY, None, id="into an outage"),
        pytest.param((T + YEAR, T + YEAR + DAY), T + HOUR, None, T + HOUR, None, id="no room for it"),
    ],
)
def test_only_a_clock_that_has_come_back_moves_what_is_stored(ahead, now, step, since, seconds):
    fix = correction(IntervalSet([BEFORE, ahead]), now, step, since)
    assert (fix and fix.seconds) == seconds
    if fix:
        assert (fix(T - 5), fix(ahead[1]), fix(fix(ahead[1]))) == (T - 5, *[ahead[1] + seconds] * 2)


def test_a_broadcast_that_learns_of_a_jump_first_does_not_run_on_through_it():
    anchor = BroadcastClock(0)
    anchor.on_air = True
    anchor.connect([Stamp(0, T - 9, T - 9, T)])
    with pytest.raises(Outage):
        anchor.place(Stamp(0, T + YEAR, T + YEAR, T + 1))
    with pytest.raises(Outage):
        anchor.connect([Stamp(0, T + YEAR, T + YEAR, T + 1)])
    assert anchor.newest < T


async def test_a_correction_that_is_cut_short_is_finished_at_the_next_start(tmp_path, monkeypatch):
    def watched(start, end):
        return Coverage(id=f"coverage.door.{start}.0", stream="door", start=start, end=end, sense="sight", live=True)

    def broken(*_):
        raise OSError

    path = tuple(PathPoint(time, Box(0, 0, 1, 1)) for time in (T - 10, T + YEAR + 30))
    car = Sighting(
        id="sighting.door.1.0", stream="door", start=T - 10, end=path[1].time, label="car", score=1, path=path
    )
    film = Recording(id="recording.film.1.0", stream="film", start=T + YEAR, end=T + YEAR + 9, path="f", fingerprint="")
    async with Store(tmp_path, load_settings()) as store:
        await store.put([watched(T - 99, T), watched(T + YEAR + 10, T + YEAR + 75), car, film])
    (folder := tmp_path / "clips" / "door").mkdir(parents=True)
    (folder / f"{T + YEAR + 10}000-{T + YEAR + 14}000.ts").write_bytes(bytes(188))
    now = T + YEAR
    clock = SteadyClock(lambda: now)
    async with open_service(load_settings(data=tmp_path), ScriptedWorkers(), clock) as service:
        now += 75
        clock()
        now -= YEAR
        with monkeypatch.context() as patch:
            patch.setattr(SegmentIndex, "redate", broken)
            await ClockJumpHandler(service, clock).follow()
    async with open_service(load_settings(data=tmp_path), ScriptedWorkers(), clock) as service:
        await ClockJumpHandler(service, clock).correct()
        store = service.resources.store
        assert [one.name for one in folder.iterdir()] == [f"{T + 10}000-{T + 14}000.ts"]
        assert (await store.extents())["door"].end == T + 75
        assert [point.time for point in (await store.read(Sighting, Window()))[0].path] == [T - 10, T + 30]
        assert await store.read(Recording, Window()) == [film]


async def test_a_live_stream_follows_the_clock_there_and_back_and_loses_nothing(tmp_path):
    offset, streams = 0, {name: talk(tmp_path, name, 300) for name in ("talk", "other")}
    flags = {"streams": streams, "watches": {"ping": {"exact": "ping", "streams": ["talk"], "cooldown_seconds": 0}}}

    async def rows(path):
        return (await http.get(f"/api/{path}")).raise_for_status().json()["items"]

    def stamp(text):
        return datetime.fromisoformat(text).timestamp()

    def moment(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    async def said(since, stream="talk"):
        found = await rows(f"search?q=ping&exact=true&limit=100&stream={stream}")
        return sorted(stamp(row["time"]) for row in found if stamp(row["time"]) > since)

    async def alerts(since):
        return [row for row in await rows("alerts") if stamp(row["time"]) > since]

    async def is_quiet():
        return not (await rows("watches"))[0]["active"]

    async def set_clock(seconds):
        nonlocal offset
        offset = seconds

        async def followed():
            return f"framelore_clock_jumps_total {1 if seconds else 2}" in (await http.get("/metrics")).text

        await eventually(followed)

    async with serving(tmp_path / "data", workers(), "/healthz", lambda: time.time() + offset, **flags) as http:
        first = await eventually(lambda: said(0))
        await eventually(lambda: said(0, "other"))
        left = time.time()
        await set_clock(YEAR)
        meanwhile = await eventually(lambda: said(left + YEAR))
        alert = (await eventually(lambda: alerts(left + YEAR)))[-1]
        before = [one for one in await said(0) if one < left + YEAR]
        assert before[0] == first[0]
        assert "no hearing: offline" in [gap["text"] for gap in await rows("timeline?kind=gap&stream=talk")]
        pin = {"stream": "talk", "since": moment(meanwhile[0]), "until": moment(meanwhile[0] + 0.5)}
        (await http.post("/api/pins", json=pin)).raise_for_status()
        (await http.post("/api/forget", json={"streams": ["other"], "confirm": True})).raise_for_status()

        await set_clock(0)
        back = time.time()
        for stream in streams:
            await eventually(lambda stream=stream: said(back, stream))
            assert not await said(time.time() + HOUR, stream)
        # The pings are one occurrence, until a pause ends it.
        await http.patch("/api/streams/talk", json={"paused": True})
        await eventually(is_quiet)
        await http.patch("/api/streams/talk", json={"paused": False})
        await eventually(lambda: alerts(back))
        assert all(stamp(row["end"]) < time.time() + HOUR for row in await rows("streams"))
        true = (await said(0))[len(before)]
        assert left < true < back
        [moved] = [row for row in await alerts(0) if row["id"] == alert["id"]]
        assert left < stamp(moved["time"]) < time.time()
        assert pictures_in((await http.get(moved["evidence"][0]["clip"])).content) > 1
        [pinned] = [row for row in await rows("pins") if row["by"] == "user"]
        assert left < stamp(pinned["start"]) < time.time()

        asked = {"streams": ["talk"], "since": moment(true - 0.2), "until": moment(true + 1), "confirm": True}
        assert (await http.post("/api/forget", json=asked)).json()["records"]["utterance"] == 1
        assert true not in await said(0) and first[0] in await said(0)
