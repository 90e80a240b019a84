"""What gives way when live streams lag, on a clock that the test moves."""

import asyncio
from contextlib import ExitStack, asynccontextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from structlog.testing import capture_logs

from framelore.config.settings import load_settings
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.service import open_service
from framelore.daemon.streams import freshness, runner
from framelore.daemon.streams.cadence import IDLE_SECONDS, Cadence
from framelore.daemon.streams.load_shedding import MAX_DEFER_SECONDS, ORDER, LoadShedder
from framelore.daemon.streams.runner import StreamRunner
from framelore.ingest.backlog import Backlog
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Coverage, KeyFrame, Sighting
from framelore.memory.types.records import Caption, Episode
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import gaps
from framelore.models.client import Priority
from framelore.models.skills import Parse
from tests.ingest.stage import Actor, Stage
from tests.needs import PATIENCE

EPOCH = 1_800_000_000.0
IMAGE = np.zeros((2, 2, 3), np.uint8)


class Clock:
    now = EPOCH

    def __call__(self):
        return self.now


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not await check():
            await asyncio.sleep(0.005)


async def test_work_gives_way_in_order_and_each_change_is_told_once():
    clock, metrics, order = Clock(), Metrics(), []
    load = LoadShedder(metrics, clock)
    slow, idle = (Backlog("sight", lambda: None, load.shared_capacity, clock) for _ in range(2))

    def pass_time(seconds, feeding):
        for _ in range(seconds * 5):
            clock.now += 0.2
            if feeding:
                slow.put(Frame(clock.now, IMAGE))
            load.review()
            order.extend(work for work in ORDER if load.defers(work) and work not in order)

    with capture_logs() as logs, load.monitoring("slow", {"sight": slow}), load.monitoring("idle", {"sight": idle}):
        pass_time(3, feeding=True)
        assert order == ["captions", "key_frames", "frames"] and logs == [], "a moment of lag is not told"
        pass_time(60, feeding=True)
        assert (load.shedding("slow"), load.shedding("idle")) == (list(ORDER), ["captions", "key_frames"])
        assert b'framelore_shedding{work="senses"} 1.0' in metrics.render()
        slow.shed_all()
        pass_time(3, feeding=False)
        assert not (load.defers("captions") or load.defers("key_frames"))
        pass_time(60, feeding=False)
        assert load.shedding("slow") == [] and b'framelore_shedding{work="captions"} 0.0' in metrics.render()
    assert [entry["log_level"] for entry in logs] == ["warning"] * len(ORDER) + ["info"]
    assert len({entry["event"] for entry in logs}) == len(logs)


@pytest.mark.parametrize(("behind_for", "waits"), [(60, 60), (3600, MAX_DEFER_SECONDS)])
async def test_backfill_lets_deferred_work_catch_up_but_does_not_wait_for_ever(behind_for, waits):
    clock = Clock()
    load = LoadShedder(Metrics(), clock)
    with load.monitoring("door", {}, lambda: 100 * (clock.now < EPOCH + behind_for)):
        turn = None
        while not (turn and turn.done()) and clock.now < EPOCH + 600:
            clock.now += 1
            load.review()
            turn = turn or asyncio.create_task(load.spare_time())
            await asyncio.sleep(0)
    assert turn.done() and clock.now - EPOCH == waits


async def test_captions_begin_one_at_a_time_and_none_while_a_stream_lags():
    clock, running, done = Clock(), [], asyncio.Event()
    load = LoadShedder(Metrics(), clock)
    lagging = Backlog("hearing", lambda: None, load.shared_capacity, clock)

    async def caption(name):
        async with load.caption_turn(name, lambda: False):
            running.append(name)
            await done.wait()

    async def reviews():
        for _ in range(5):
            load.review()
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(caption(name)) for name in "abc"]
    await reviews()
    assert running == ["a"]
    with load.monitoring("talk", {"hearing": lagging}):
        lagging.put(Frame(EPOCH, IMAGE))
        clock.now += 10
        await reviews()
        done.set()
        await reviews()
        assert running == ["a"]
    clock.now += 10
    await reviews()
    assert running == ["a", "b", "c"]
    await asyncio.gather(*tasks)


def test_a_still_stream_is_seldom_built_and_one_with_news_at_every_chance():
    cadence, steps = Cadence(), []
    cadence.begin(0)
    for now in range(2, 122, 2):
        cadence.note([Coverage(id="c", stream="yard", start=0, end=now, sense="sight")])
        cadence.note([KeyFrame(id="k", stream="yard", start=100 * (now >= 100), end=now, reason="drift", picture="")])
        if reached := cadence.due(now, now, np.inf, deferred=False):
            cadence.stepped(now, reached)
            steps.append(now)
    assert min(np.diff([step for step in steps if step < 100])) >= IDLE_SECONDS
    assert [step for step in steps if step >= 100] == list(range(100, 114, 2))


class Yard:
    """One live stream with a visit, fed by hand. Another stream may lag beside it."""

    def __init__(self, stage):
        self.clock, self.stage = Clock(), stage
        self.metrics = Metrics()
        self.load = LoadShedder(self.metrics, self.clock)
        self.present = asyncio.Event()
        self.present.set()
        self.neighbour = ExitStack()

    async def run(self, call):
        await self.present.wait()
        return await self.stage.models.workers.run(call)

    async def frames(self, _stream, times):
        return [Frame(time, self.stage.frame(time - EPOCH).image) for time in times]

    def lag_next_door(self):
        backlog = Backlog("sight", lambda: None, clock=lambda: next(ticks))
        ticks = iter(range(0, 10**9, 100))
        backlog.put(Frame(0, IMAGE))
        self.neighbour.enter_context(self.load.monitoring("next-door", {"sight": backlog}))
        self.load.review()

    async def play(self, seconds, fps, in_step=True):
        for _ in range(round(seconds * fps)):
            self.clock.now += 1 / fps
            self.runner.put(Frame(self.clock.now, self.stage.frame(self.clock.now - EPOCH).image))
            self.clock.now += 1e-4
            while in_step and self.runner.lags()["sight"]:
                await asyncio.sleep(0.001)
            self.load.review()

    async def read(self, kind):
        self.load.review()
        return await self.store.read(kind, Window())


@asynccontextmanager
async def watched(data, **settings):
    yard = Yard(
        Stage(
            Actor("person", [(3, 0), (9, 1)]),
            describe=lambda *_: "Someone crosses the yard.",
            parse=lambda texts: [Parse(text, (), ()) for text in texts],
        )
    )

    async def ignore(*_):
        pass

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "ADVANCE_EVERY_SECONDS", 0.01)
        async with open_service(load_settings(data=data, defaults=settings), yard, yard.clock) as service:
            yard.store, stopping = service.resources.store, asyncio.Event()
            patch.setattr(service.resources.footage, "frames", yard.frames)
            yard.runner = StreamRunner("yard", service.resources, yard.load, yard.metrics, yard.clock, ignore, ignore)
            running = asyncio.create_task(yard.runner.run(stopping.wait(), stopping))
            reviewing = asyncio.create_task(yard.load.run())
            try:
                yield yard
            finally:
                yard.neighbour.close()
                yard.clock.now += 60
                stopping.set()
                await running
                reviewing.cancel()


async def test_while_another_stream_lags_a_visit_is_tracked_and_the_rest_is_caught_up_later(tmp_path):
    async with watched(tmp_path, priority="low") as yard:
        yard.lag_next_door()
        await yard.play(16, fps=3)
        [visit] = await yard.read(Sighting)
        assert [await yard.read(kind) for kind in (KeyFrame, Caption, Episode)] == [[], [], []]
        assert yard.runner.lags()["key_frames"] > 15
        assert {call.priority for call in yard.stage.models.workers.calls} == {Priority.TRACKING_LOW}

        yard.neighbour.close()
        yard.clock.now += IDLE_SECONDS
        await until(lambda: yard.read(Episode))
        arrival = next(frame for frame in await yard.read(KeyFrame) if frame.reason == "arrival")
        assert visit.start <= arrival.start < visit.start + 2
        assert await yard.read(Caption)


async def test_in_a_lasting_overload_episodes_come_late_with_few_key_frames_and_no_captions(tmp_path):
    async with watched(tmp_path) as yard:
        yard.lag_next_door()
        await yard.play(12, fps=3)
        await yard.play(MAX_DEFER_SECONDS + 3 * IDLE_SECONDS, fps=0.2)
        await until(lambda: yard.read(Episode))
        assert await yard.read(KeyFrame) and not await yard.read(Caption)
        for stage in ("key_frames", "captions"):
            assert yard.metrics.dropped.labels("yard", stage).collect()[0].samples[0].value


async def test_an_arrival_is_stored_with_the_coverage_of_its_time(tmp_path):
    async with watched(tmp_path, stages=["sightings"]) as yard:
        while not (seen := await yard.read(Sighting)):
            await yard.play(0.2, fps=5)
        assert max(part.end for part in await yard.read(Coverage)) >= seen[0].start


async def test_a_short_absence_of_the_workers_is_caught_up_and_a_long_one_is_a_gap(tmp_path):
    async with watched(tmp_path, stages=["sightings"]) as yard:
        for absence in (20, 100):
            yard.present.clear()
            await yard.play(absence, fps=2, in_step=False)
            await until(lambda: asyncio.sleep(0, yard.runner.lags()["sight"] > 10))
            yard.present.set()
            await yard.play(6, fps=1)
            assert {gap.gap for gap in await gaps(yard.store, Window())} == ({"shed"} if absence > 60 else set())


async def test_a_question_waits_only_for_the_sense_and_the_streams_that_it_is_about(monkeypatch):
    asked, never = [], asyncio.Future()
    monkeypatch.setattr(freshness, "SIGHT_SECONDS", 0)

    def stream(name, behind=0):
        def catch_up(sense):
            asked.append(f"{name} {sense}")
            return never if sense == "sight" else asyncio.ensure_future(asyncio.sleep(0))

        lags = {"hearing": behind}
        return SimpleNamespace(state="live", now=lambda: EPOCH, lags=lambda: lags, catch_up=catch_up, waiting=list)

    live = {"door": stream("door"), "news": stream("news"), "swamped": stream("swamped", behind=30)}

    async def waits(streams, sense, until=EPOCH):
        asked.clear()
        await freshness.freshen(live, Window(streams, 0, until), sense, tracked=True)
        return asked

    assert await waits(("door", "news"), "sight") == ["door sight", "news sight"]
    assert await waits(("news", "swamped", "recording"), "hearing") == ["news hearing"]
    assert await waits(("door",), None) == ["door sight", "door hearing"]
    assert await waits(("door",), None, until=EPOCH - 3600) == []
