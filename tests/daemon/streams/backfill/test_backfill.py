"""What was shed is gone over again from the clip buffer."""

import asyncio
import math
from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from framelore.config.watches import WatchSettings
from framelore.daemon.forget_preview import ForgetRequest
from framelore.daemon.http.scrape import render_metrics
from framelore.daemon.streams import backfill
from framelore.ingest.backlog import Backlog
from framelore.ingest.capture import freeze
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Picture, Sighting, Utterance
from framelore.memory.types.records import Caption, Digest, Edge, Entity, Episode, Scene
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.models.client import ModelError, Priority
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress
from tests.daemon.streams.backfill.rig import Yard, film
from tests.ingest.capture.test_freeze import grainy_film
from tests.ingest.stage import BLUE, GREEN, WHITE, Actor
from tests.query.watches.test_evaluator import ARRIVES

TRACKED = {"stages": ["sightings"]}
GAP = [(8, 22)]


def yard_with(tmp_path, seconds, *actors, words=None, **settings):
    return Yard(tmp_path / "data", film(tmp_path / "film.mp4", seconds, actors, words), **settings)


def crossing(start, end, **looks):
    return Actor("person", [(start, 0), (end, 1)], **looks)


async def spans(yard, kind=Sighting):
    return [yard.span(one) for one in await yard.read(kind)]


def near(*wanted):
    return [pytest.approx(span, abs=1) for span in wanted]


async def test_a_visit_in_a_gap_is_remembered_in_every_layer_and_told_to_nobody(tmp_path):
    async with yard_with(tmp_path, 36, crossing(12, 18)).running(held=True) as yard:
        await yard.feed(0, 36, GAP)
        assert await yard.gaps() == [("shed", 8, 22)] and not await yard.read(Sighting)
        assert b'framelore_backfill_left_seconds{stream="door"} 14.' in await render_metrics(yard.service, 0)
        calls = len(yard.scripted.calls)

        assert await yard.backfilled() == []
        assert await yard.gaps() == [] and await spans(yard) == near((12, 18))
        [seen] = await appearances(yard.store, Window())
        assert seen.entity.name == "person_a" and seen.sighting.arrived and not seen.sighting.present
        assert any(frame.reason == "arrival" for frame in await yard.read(KeyFrame))
        for kind in (Crop, Scene, Caption, Edge):
            assert any(8 <= start < 22 for start, _ in await spans(yard, kind)), kind
        assert sum(episode.arrivals.get("person", 0) for episode in await yard.read(Episode)) == 1
        pictures = {picture.id for picture in await yard.read(Picture)}
        assert all(one.picture in pictures for one in [*await yard.read(Crop), *await yard.read(KeyFrame)])
        assert await yard.read(Sighting, at=11) == [] and (await yard.read(Sighting, at=15))[0].present
        assert {call.priority for call in yard.scripted.calls[calls:] if call.method == "detect"} == {Priority.REPLAY}
        assert b'framelore_backfilled_seconds_total{stream="door"} 14.' in yard.service.metrics.render()

        def watch(**how):
            about = yard.service.resources, WatchProgress(since=yard.zero)
            return WatchEvaluator("w", WatchSettings(when="…"), ARRIVES, "door", *about, **how).check(yard.now)

        assert await watch() == [] and await watch(backtest=True)


async def test_one_visit_over_two_gaps_is_one_sighting_of_one_person_who_is_still_followed(tmp_path, monkeypatch):
    monkeypatch.setattr(backfill, "STRETCH_SECONDS", 6)
    stays = Actor("person", [(3, 0), (6, 0.3), (9, 0.3), (20, 0.6), (26, 0.3), (30, 0.6), (46, 0.3), (52, 1)])
    async with yard_with(tmp_path, 58, stays, stages=["sightings", "episodes"]).running(held=True) as yard:
        await yard.feed(0, 44, [(9, 20), (24, 31)])
        parts = await yard.read(Sighting)
        assert len(parts) == 3

        assert await yard.backfilled() == []
        await yard.feed(44, 58)
        await yard.backfilled()
        [seen] = await appearances(yard.store, Window())
        assert [yard.span(seen.sighting)] == near((3, 52)) and seen.sighting.id == parts[-1].id
        assert any(10 < point.time - yard.zero < 19 for point in seen.sighting.path)
        assert {crop.sighting for crop in await yard.read(Crop)} == {seen.sighting.id}
        assert [one.id for one in await yard.read(Entity) if one.tracked and not one.merged_into] == [seen.entity.id]
        facts = [edge.relation for edge in await yard.read(Edge)]
        assert facts.count("appear") == 1 and facts.count("be gone") <= 1
    async with yard.running():
        assert sum(episode.arrivals.get("person", 0) for episode in await yard.read(Episode)) == 1
        assert {digest.counts["person"] for digest in await yard.read(Digest)} == {1}


async def test_someone_else_in_the_same_place_and_clothes_after_a_gap_is_another_sighting(tmp_path):
    first = Actor("person", [(1, 0), (4, 0.5), (10, 0.5), (13, 1)])
    second = Actor("person", [(16, 0), (19, 0.5), (27, 0.5), (30, 1)])
    async with yard_with(tmp_path, 36, first, second, **TRACKED).running(held=True) as yard:
        await yard.feed(0, 36, GAP)
        assert await spans(yard) == near((1, 8), (22, 30))
        await yard.backfilled()
        assert await spans(yard) == near((1, 13), (16, 30))
        assert all(one.arrived for one in await yard.read(Sighting))


@pytest.mark.parametrize(
    ("routes", "wanted"),
    [
        ([[(0, 0.5), (36, 0.5)]], [((0, 36), False)]),
        ([[(0, 0.5), (12, 0.5), (15, 1.1)]], [((0, 14), False)]),
        ([[(12, -0.1), (15, 0.5), (36, 0.5)]], [((12, 36), True)]),
        ([[(0, 0.5), (9, 0.5), (12, 1.1)], [(17, -0.1), (20, 0.5), (36, 0.5)]], [((0, 12), False), ((17, 36), True)]),
    ],
    ids=["stays", "leaves", "comes", "leaves and comes back"],
)
async def test_what_a_parked_car_did_in_a_gap(tmp_path, routes, wanted):
    cars = [Actor("car", route, GREEN, size=(0.25, 0.25)) for route in routes]
    async with yard_with(tmp_path, 36, *cars, **TRACKED).running(held=True) as yard:
        await yard.feed(0, 33.5, GAP)
        await yard.backfilled()
        await yard.feed(33.5, 36)
        await yard.stream.catch_up("sight")
        assert not [event for event in yard.told() if event.phase == "start"]
        assert await spans(yard) == near(*(span for span, _ in wanted))
        assert [one.arrived for one in await yard.read(Sighting)] == [arrived for _, arrived in wanted]
        assert all(one.entity for one in await appearances(yard.store, Window()))


async def test_who_comes_again_after_a_gap_is_the_one_who_came_in_it_and_nameless_motion_is_joined(tmp_path):
    fox = Actor("fox", [(4, 0, 0.9), (12, 1, 0.9)], WHITE, size=(0.08, 0.12))
    actors = crossing(13, 16), crossing(17, 20, colour=BLUE), crossing(26, 29), fox
    async with yard_with(tmp_path, 36, *actors, **TRACKED).running(held=True) as yard:
        await yard.feed(0, 36, GAP)
        await yard.backfilled()
        names = [one.entity.name for one in await appearances(yard.store, Window())]
        assert names == ["person_a", "person_b", "person_a"]
        assert await spans(yard, Activity) == near((4, 12))


async def test_a_sentence_that_a_gap_cut_is_heard_whole_and_once(tmp_path):
    words = [2, 2.5, 6.8, 7.3, 7.8, 8.3, 14, 14.5, 21.3, 21.8, 22.3, 28]
    async with yard_with(tmp_path, 40, words=words, stages=["speech"], speakers=False).running(held=True) as yard:

        async def said():
            return " ".join(one.text for one in await yard.read(Utterance))

        await yard.feed(0, 40, GAP)
        assert "w6" not in await said()
        assert await yard.backfilled() == []
        assert await said() == " ".join(f"w{number}" for number in range(len(words)))
        assert await yard.gaps() == [] and all(one.vector is not None for one in await yard.read(Utterance))


@pytest.fixture
def visited(tmp_path):
    return yard_with(tmp_path, 36, crossing(1, 4), crossing(9, 12), crossing(17, 20, colour=BLUE), **TRACKED)


async def test_it_goes_on_after_a_restart_also_on_a_paused_stream_and_under_a_new_mask(visited):
    async with visited.running(held=True) as yard:
        await yard.feed(0, 24, GAP)
        await yard.service.registry.pause("door", True)
    yard.now += 60
    yard.settings["streams"]["door"]["masks"] = [[(0, 0), (0.5, 0), (0.5, 1), (0, 1)]]
    async with yard.running():
        await yard.until(lambda: b'backfilled_seconds_total{stream="door"} 14' in yard.service.metrics.render())
        late = (await yard.read(Sighting))[1:]
        assert len(late) == 2 and all(point.box.left > 0.45 for one in late for point in one.path)
        assert {gap for gap, *_ in await yard.gaps()} <= {"paused"}


async def test_what_a_daemon_recorded_and_did_not_live_to_see_is_taken_up_by_the_next(visited):
    visited.is_recorded_earlier, visited.now = True, visited.zero + 60
    async with visited.running() as yard:
        await yard.until(lambda: b'backfilled_seconds_total{stream="door"} 3' in yard.service.metrics.render())
        assert await spans(yard) == near((1, 4), (9, 12), (17, 20)) and await yard.gaps() == []


async def test_a_forgotten_stretch_does_not_come_back_and_clips_that_are_gone_leave_their_gap(visited):
    async with visited.running(held=True) as yard:
        await yard.feed(0, 24, GAP)
        since, until = (datetime.fromtimestamp(yard.zero + time, UTC) for time in (9, 11))
        await yard.service.forgetter.forget(ForgetRequest(streams=["door"], since=since, until=until, confirm=True))
        yard.service.resources.footage.segments("door", yard.zero + 14, yard.zero + 14)[-1].path.unlink()
        await yard.until(yard.stream.backfill.seconds_left)
        await yard.backfilled()
        assert await spans(yard) == near((1, 4), (17, 20))
        assert (await yard.gaps())[-2:] == [("forgotten", 9, 11), ("shed", 11, 16)]


async def test_a_forgotten_person_is_not_found_again_in_a_gap(visited):
    async with visited.running(held=True) as yard:
        await yard.feed(0, 24, GAP)
        await yard.service.forgetter.forget(ForgetRequest(entity="person_a", confirm=True))
    async with yard.running():
        await asyncio.sleep(0.5)
        assert not yard.stream.backfill.seconds_left()
        assert await yard.read(Sighting) == [] and ("shed", 8, 22) in await yard.gaps()


async def test_it_waits_for_lagging_streams_and_for_room_and_outlasts_a_failing_model(visited, monkeypatch):
    monkeypatch.setattr(backfill, "RETRY_SECONDS", (0.1, 0.1))
    async with visited.running(held=True) as yard:
        footage, lagging = yard.service.resources.footage, Backlog("sight", lambda: None, clock=yard.service.clock)
        footage.stopped = True
        await yard.feed(0, 36, GAP)
        lagging.put(Frame(0, yard.media[0].image))
        yard.now += 20
        yard.load.backfilling.release()
        calls = len(yard.scripted.calls)
        await asyncio.sleep(0.3)
        with yard.load.monitoring("next-door", {"sight": lagging}):
            yard.load.review()
            footage.stopped = False
            await asyncio.sleep(0.3)
            assert not [call for call in yard.scripted.calls[calls:] if call.priority == Priority.REPLAY]

        async def fail(_):
            raise ModelError("The detector is away.")

        with capture_logs() as logs, monkeypatch.context() as patch:
            patch.setattr(yard, "run", fail)
            yard.now += 20
            await yard.until(lambda: any("again later" in entry["event"] for entry in logs))
            assert await yard.gaps() == [("shed", 8, 22)]
        await yard.until(lambda: not yard.stream.backfill.seconds_left())
        assert len(await yard.read(Sighting)) == 3


@pytest.mark.parametrize(
    ("noisy", "shed", "left"),
    [
        (lambda at: not 16 <= at < 40, (12, 46), [(18, 40)]),
        (lambda at: not 16 <= at < 40, (30, 46), [(30, 40)]),
        (lambda at: at >= 40, (12, 46), []),
    ],
    ids=["it froze in the gap", "it froze before", "a slide"],
)
async def test_a_gap_stays_one_where_the_picture_was_frozen(tmp_path, monkeypatch, noisy, shed, left):
    monkeypatch.setattr(freeze, "PROOF_SECONDS", math.inf)
    yard = Yard(tmp_path / "data", grainy_film(tmp_path / "film.mp4", 60, noisy), **TRACKED)
    monkeypatch.setattr(freeze, "PROOF_SECONDS", 8)
    async with yard.running(held=True):
        await yard.feed(0, 60, [shed])
        await yard.backfilled()
        assert [span for _, *span in await yard.gaps()] == [pytest.approx(span, abs=2) for span in left]
