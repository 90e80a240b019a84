"""Deletion by age, in a daemon whose clock and chores the test moves."""

from contextlib import asynccontextmanager
from datetime import datetime

import httpx
import pytest

from framelore.config.retention import DAY_SECONDS as DAY
from framelore.config.settings import load_settings
from framelore.daemon.core.output import Printer
from framelore.daemon.lifecycle import daemon_app
from framelore.daemon.maintenance import Maintenance
from framelore.daemon.service import open_service
from framelore.ingest.types.observations import Picture, Recording, Sighting, Utterance
from framelore.ingest.types.wall_clock import JUMP_SECONDS
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.daemon.upgrade.test_released import items, restore
from tests.memory.retention.test_policy import NOW, day_of, imported
from tests.scripted import ScriptedWorkers

HOUR, YEAR = 3600, 365 * DAY
WHOLE = {"clips": 24, "frames": 20, "memory": 20}
GONE = dict.fromkeys(WHOLE, 0)


class Daemon:
    def __init__(self, now):
        self.now = now

    async def chores(self):
        await self.maintenance.clips.expire()
        await self.maintenance.hold_bounds()

    async def run_for(self, seconds):
        for _ in range(round(seconds / JUMP_SECONDS)):
            self.now += JUMP_SECONDS
            await self.maintenance.clips.expire()
        await self.chores()

    async def jump(self, seconds):
        self.now += seconds
        await self.chores()

    async def holds(self):
        store = self.service.resources.store
        counts = [len(await store.read(kind, Window())) for kind in (Picture, Utterance)]
        return dict(zip(WHOLE, [len(list(store.folder.glob("clips/door/*.ts"))), *counts], strict=True))

    async def row(self):
        return (await self.http.get("/api/streams")).json()["items"][0]

    async def hours_left(self):
        waits = (await self.row())["deletions"]
        return {one["kind"]: (datetime.fromisoformat(one["at"]).timestamp() - self.now) / HOUR for one in waits}


@asynccontextmanager
async def running(data, now, **door):
    daemon, settings = Daemon(now), load_settings(data=data, streams={"door": door})
    async with open_service(settings, ScriptedWorkers(), lambda: daemon.now) as daemon.service:
        daemon.maintenance, app = Maintenance(daemon.service), httpx.ASGITransport(daemon_app(daemon.service, "key"))
        async with httpx.AsyncClient(transport=app, base_url="http://127.0.0.1") as daemon.http:
            await daemon.chores()
            yield daemon


@pytest.fixture
async def data(tmp_path):
    """Until NOW: twenty days of memory, and a segment for each of the last 24 hours."""
    async with Store(tmp_path, load_settings()) as store:
        await store.put(record for ago in range(1, 21) for record in day_of(ago))
    (segment_index := tmp_path / "clips" / "door").mkdir(parents=True)
    for start in range(int(NOW - DAY), int(NOW), HOUR):
        (segment_index / f"{start}000-{start + HOUR - 1}000.ts").write_bytes(bytes(188))
    return tmp_path


async def test_a_restored_backup_waits_for_a_day_of_running_and_says_so(data):
    async with running(data, NOW + 2 * YEAR) as daemon:
        assert await daemon.hours_left() == dict.fromkeys(WHOLE, 24)
        assert "framelore streams keep door" in Printer(load_settings().timezone).stream(await daemon.row())
        assert "deletion by age takes place in 24.0 hours" in (await daemon.http.get("/readyz")).json()["warning"]
        metrics = (await daemon.http.get("/metrics")).text
        assert 'framelore_deletion_wait_seconds{kind="clips",stream="door"} 86400' in metrics
        await daemon.run_for(20 * HOUR)
    async with running(data, NOW + 3 * YEAR) as daemon:
        await daemon.run_for(3 * HOUR)
        assert await daemon.holds() == WHOLE and await daemon.hours_left() == dict.fromkeys(WHOLE, 1)
        await daemon.run_for(HOUR)
        assert await daemon.holds() == GONE and await daemon.hours_left() == {}
        assert (await daemon.http.get("/readyz")).json() == {"status": "ok"}
    async with running(data, NOW + 4 * YEAR) as daemon:
        assert await daemon.hours_left() == {}


async def test_ordinary_ageing_never_waits_not_after_a_short_stop_nor_for_the_last_of_a_stream(data):
    async with running(data, NOW + 2 * HOUR, frames={"max_days": 19.5}) as daemon:
        assert await daemon.holds() == {"clips": 22, "frames": 19, "memory": 20}
        await daemon.run_for(22 * HOUR)
        assert await daemon.holds() == {"clips": 0, "frames": 18, "memory": 20}


async def test_each_kind_waits_by_itself(data):
    async with running(data, NOW + 3 * HOUR, frames={"max_days": 19.5}) as daemon:
        assert await daemon.holds() == {"clips": 24, "frames": 19, "memory": 20}
        assert await daemon.hours_left() == {"clips": 24}


async def test_a_jump_holds_even_a_small_deletion_and_uses_up_no_wait(data):
    async with running(data, NOW, memory={"max_days": 10}) as daemon:
        await daemon.jump(HOUR)
        assert await daemon.holds() == WHOLE
        await daemon.jump(2 * DAY)
        await daemon.run_for(23 * HOUR)
        assert await daemon.holds() == WHOLE
        await daemon.run_for(HOUR)
        assert await daemon.holds() == {"clips": 0, "frames": 6, "memory": 6}


async def test_a_wait_that_is_nearly_over_covers_no_later_jump(data):
    async with running(data, NOW, memory={"max_days": 10}) as daemon:
        await daemon.run_for(23 * HOUR)
        await daemon.jump(YEAR)
        await daemon.run_for(2 * HOUR)
        assert await daemon.holds() == {"clips": 1, "frames": 9, "memory": 9}


async def test_when_the_clock_comes_back_nothing_waits_and_ageing_goes_on(data):
    async with running(data, NOW) as daemon:
        await daemon.jump(YEAR)
        assert await daemon.holds() == WHOLE and await daemon.hours_left() == dict.fromkeys(WHOLE, 24)
        await daemon.jump(HOUR - YEAR)
        assert await daemon.holds() == WHOLE | {"clips": 23} and await daemon.hours_left() == {}


async def test_raising_the_bound_stops_it(data):
    async with running(data, NOW, frames={"max_days": 3}) as daemon:
        assert await daemon.hours_left() == {"frames": 24}
    async with running(data, NOW) as daemon:
        assert await daemon.hours_left() == {}
        await daemon.run_for(25 * HOUR)
        assert (await daemon.holds())["frames"] == 20


async def test_keeping_a_stream_stops_it_until_it_is_released(data):
    async with running(data, NOW + 2 * YEAR) as daemon:
        assert (await daemon.http.patch("/api/streams/dor", json={"kept": True})).status_code == 404
        row = (await daemon.http.patch("/api/streams/door", json={"kept": True})).json()
        assert row["kept"] and not row["deletions"]
        await daemon.run_for(25 * HOUR)
    async with running(data, NOW + 3 * YEAR) as daemon:
        await daemon.run_for(25 * HOUR)
        assert 'framelore_stream_kept{stream="door"} 1' in (await daemon.http.get("/metrics")).text
        await daemon.http.patch("/api/streams/door", json={"kept": False})
        await daemon.chores()
        assert await daemon.holds() == WHOLE and await daemon.hours_left() == dict.fromkeys(WHOLE, 24)


async def test_a_recording_that_comes_of_age_under_a_written_bound_waits(tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        await store.put(imported(900))
    async with running(tmp_path, NOW + 23 * HOUR, memory={"max_days": 1}) as daemon:
        await daemon.run_for(2 * HOUR)
        assert (await daemon.holds())["memory"] == 1 and await daemon.hours_left() == {"frames": 24, "memory": 24}
        await daemon.run_for(DAY)
        assert await daemon.holds() == GONE


async def test_years_later_the_first_release_has_lost_only_live_time_that_nobody_pinned(tmp_path):
    listed = restore(tmp_path)
    async with running(tmp_path / "data", listed["time"] + 2 * YEAR) as daemon:
        store = daemon.service.resources.store
        imports = tuple(name for name, extent in (await store.extents()).items() if not extent.live)

        async def stored(streams):
            return [await store.read(kind, Window(streams)) for kind in (Picture, Sighting, Recording)]

        before, everything = await stored(imports), await stored(())
        assert all(before) and not [key for key in daemon.service.grace.seconds_left() if key[0] in imports]
        await daemon.run_for(25 * HOUR)
        assert await stored(imports) == before and await stored(()) != everything
        assert all(recording.file.exists() for recording in before[-1] if "uploads" in recording.path)
        assert await items(daemon.http, "uploads") and listed["pins"][0] in await items(daemon.http, "pins")
