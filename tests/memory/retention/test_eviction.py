"""A disk that another program shares. Its room is counted, and the clock is the test's."""

from types import SimpleNamespace

import pytest

from framelore.config.settings import load_settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.types.observations import Picture
from framelore.memory.retention.eviction import DiskEviction
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from tests.memory.retention.test_policy import NOW, day_of, retention

MB = 1 << 20
FLOOR, VIDEO, SEGMENT = 2000 * MB, 20_000 * MB, 2 * MB


class Disk:
    """It starts at its floor."""

    def __init__(self, store):
        settings = load_settings(
            data=store.folder, disk={"min_free_bytes": FLOOR}, defaults={"clips": {"max_bytes": "1TB"}}
        )
        self.now, self.room, self.store = NOW, VIDEO + FLOOR, store
        self.footage = Footage(store.folder / "clips", settings.stream, lambda: self.now)
        for start in range(-VIDEO // SEGMENT, 0):
            self.record(NOW + start)
        about = self.footage, retention(store, NOW), lambda: self.now, lambda *_: None
        self.eviction = DiskEviction(settings, store, *about)

    @property
    def free(self):
        return self.room - self.footage.size()

    def record(self, start):
        self.footage.segment_index("door").put(Segment(self.store.folder / f"{start}.ts", start, start + 1, SEGMENT))

    async def run(self, minutes, taking=0):
        """Another program takes so many bytes a minute, while there are any."""
        for _ in range(minutes):
            self.now += 60
            self.room -= min(taking, self.free)
            if not self.footage.stopped and self.free >= SEGMENT:
                self.record(self.now)
            await self.eviction.make_room()


@pytest.fixture
async def disk(tmp_path, monkeypatch):
    async with Store(tmp_path, load_settings()) as store:
        await store.put(day_of(1))
        await store.flush()
        disk = Disk(store)
        usage = SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=disk.free, total=2 * VIDEO))
        monkeypatch.setattr("framelore.memory.retention.eviction.shutil", usage)
        yield disk


async def test_a_program_that_takes_all_that_is_freed_costs_little_and_recording_goes_on_once_it_stops(disk):
    await disk.run(8 * 60, taking=1000 * MB)
    assert disk.footage.stopped and disk.footage.size() > VIDEO - 2 * FLOOR
    assert await disk.store.read(Picture, Window())
    await disk.run(6)
    assert not disk.footage.stopped and disk.free >= FLOOR


async def test_files_that_fill_the_disk_now_and_then_stop_no_recording(disk):
    for _ in range(3):
        await disk.run(1, taking=VIDEO)
        assert not disk.footage.stopped and disk.free >= FLOOR
        await disk.run(5)


async def test_a_disk_that_fills_slowly_goes_on_recording_in_place_of_the_oldest_video(disk):
    await disk.run(8 * 60, taking=20 * MB)
    assert not disk.footage.stopped and disk.free >= FLOOR
