"""What a live stream tells of scenery, activity and crossings, and who counts as present."""

from contextlib import asynccontextmanager
from dataclasses import replace

from framelore.config.settings import load_settings
from framelore.daemon.service import open_service
from framelore.daemon.streams.events import EventPublisher
from framelore.ingest.types.observations import Activity, Coverage, PathPoint, retraction
from framelore.memory.views.appearances import assign
from framelore.models.skills import Box
from tests.ingest.types.test_crossings import GATE, walk
from tests.scripted import ScriptedWorkers

T = 1_800_000_000


def activity(kind, start, end, **fields):
    path = (PathPoint(start, Box(0, 0, 0.1, 0.1)),)
    own = {"id": f"activity.yard.{start * 1000}.0", "text": f"something {kind}", "picture": "picture.yard.1.0"}
    return Activity(stream="yard", start=start, end=end, kind=kind, path=path, **own | fields)


def sight(start, end, camera, **fields):
    return Coverage(
        id=f"coverage.yard.{start}", stream="yard", start=start, end=end, sense="sight", camera=camera, **fields
    )


@asynccontextmanager
async def yard(tmp_path):
    settings = load_settings(data=tmp_path / "data", streams={"yard": {"lines": GATE}})
    async with open_service(settings, ScriptedWorkers()) as service:
        publisher = EventPublisher("yard", service.resources, service.events, service.metrics, T)
        with service.events.listen() as queue:

            async def observe(*records):
                await service.resources.store.put(records)
                await publisher.observed(list(records))
                return [queue.get_nowait().model_dump(mode="json") for _ in range(queue.qsize())]

            yield observe, publisher.presence, service.metrics


def texts(events):
    return [(event["kind"], event["phase"], event["text"]) for event in events]


async def test_scenery_is_silent_and_a_still_person_is_present_only_once_they_stir(tmp_path):
    still = {"scenery": True, "stationary": True, "present": True}
    sleeper, poster = walk((0.1, 0.9), start=T, **still), walk((0.2, 0.9), start=T + 1, **still)
    car = walk((0.9, 0.9), start=T + 2, label="car", **still)
    televised = walk((0.9, 0.3), start=T + 3, label="car", on_screen=True, **still)
    async with yard(tmp_path) as (observe, presence, metrics):
        assert await observe(sleeper, poster, car, televised) == []
        assert presence.counts() == {"car": 1}
        awake = replace(sleeper, scenery=False, stirred_at=T + 40, end=T + 50)
        assert texts(told := await observe(awake)) == [("stirred", "start", "person stirred")]
        assert told[0]["time"] == "2027-01-15T08:00:40Z"
        assert b'framelore_present{label="person",stream="yard"} 1.0' in metrics.render()
        assert await observe(awake, replace(poster, present=False), retraction(televised)) == []
        (left,) = await observe(replace(awake, present=False))
        assert texts([left]) == [("sighting", "end", "person left")]
        assert " ".join(sorted(left)) == "evidence id kind label name phase stream text time type zone"
        assert texts(await observe(replace(car, scenery=False, stirred_at=car.end, present=False))) == [
            ("stirred", "start", "car stirred"),
            ("sighting", "end", "car left"),
        ]
        assert presence.counts() == {"car": 0, "person": 0}


async def test_who_walks_in_the_first_frame_arrives_and_who_turns_out_to_be_on_a_screen_leaves(tmp_path):
    walker = walk((0.1, 0.9), (0.2, 0.9), start=T, present=True)
    async with yard(tmp_path) as (observe, presence, _):
        assert await observe(replace(walker.as_of(T + 0.4), scenery=True)) == []
        assert texts(await observe(walker)) == [("sighting", "start", "person arrived")]
        assert presence.counts() == {"person": 1}
        televised = replace(walker, scenery=True, on_screen=True)
        assert texts(await observe(televised, televised)) == [("sighting", "end", "person left")]


async def test_after_a_restart_only_a_new_stir_is_told(tmp_path):
    def sleeper(start, stirred_at):
        return walk((0.1, 0.9), start=start, end=T + 5, stirred_at=stirred_at, present=True, carried_over=True)

    async with yard(tmp_path) as (observe, _, _):
        assert await observe(sleeper(T - 100, T - 50)) == []
        assert texts(await observe(sleeper(T - 90, T + 1))) == [("stirred", "start", "person stirred")]


async def test_each_crossing_is_told_once_and_not_again_after_a_restart(tmp_path):
    whole = walk((0.5, 0.4), (0.5, 0.61), (0.5, 0.8), (0.5, 0.4), start=T)
    async with yard(tmp_path) as (observe, _, _):
        assert texts(await observe(whole.as_of(T + 1))) == [("sighting", "start", "person arrived")]
        (crossed,) = await observe(whole.as_of(T + 2))
        assert (crossed["line"], crossed["direction"], crossed["sighting"]) == ("gate", "in", whole.id)
        assert await observe(whole.as_of(T + 2.5)) == []
        assert [event["text"] for event in await observe(whole)] == ["person crossed gate (out)", "person left"]

        earlier = walk((0.5, 0.4), (0.5, 0.8), start=T - 100, end=T + 5, present=True, carried_over=True)
        assert await observe(earlier) == []
        wrong = walk((0.5, 0.4), (0.5, 0.8), start=T + 10)
        await observe(wrong.as_of(T + 10), assign(wrong, None, None))
        assert "crossing" not in [event["kind"] for event in await observe(wrong)]


async def test_activity_is_told_and_is_motion(tmp_path):
    async with yard(tmp_path) as (observe, presence, _):
        await observe(sight(T, T + 5, "moving"))
        assert presence.motion(T + 5) is None
        await observe(sight(T + 5, T + 10, "fixed"))
        assert presence.motion(T + 10) is False

        moved = activity("moved", T + 10, T + 11, ongoing=True, name="animal")
        (began,) = await observe(moved)
        assert (began["change"], began["phase"], began["label"]) == ("moved", "start", "animal")
        assert began["evidence"][0]["frame"] == "/api/frames/picture.yard.1.0"
        assert await observe(replace(moved, end=T + 13)) == [] and presence.motion(T + 30)
        over = replace(moved, end=T + 31, ongoing=False)
        assert texts(await observe(over, over)) == [("activity", "end", "something moved")]
        assert presence.motion(T + 35) and presence.motion(T + 45) is False

        named = activity("moved", T + 50, T + 51, ongoing=True)
        assert [event["withdrawn"] for event in await observe(named, retraction(named))] == [False, True]

        courier = walk((0.1, 0.9), (0.2, 0.9), start=T + 100)
        await observe(courier)
        assert presence.motion(T + 105)
        (left,) = await observe(activity("left", T + 101, T + 120, sightings=(courier.id,)))
        assert (left["change"], left["names"]) == ("left", ["person"]) and presence.motion(T + 120) is False


async def test_what_is_kept_out_is_not_told_or_present_until_it_is_someone(tmp_path):
    ghost = walk((0.1, 0.9), start=T, stationary=True, present=True)
    async with yard(tmp_path) as (observe, presence, _):
        assert await observe(ghost, assign(ghost, None, T)) == [] and presence.counts() == {}
        moved = replace(ghost, end=T + 9, stationary=False)
        assert texts(await observe(moved, assign(moved, "entity.yard.0.0", T + 9))) == [
            ("sighting", "start", "person arrived")
        ]
        assert texts(await observe(moved, assign(moved, None, None))) == [("sighting", "end", "person left")]
        assert presence.counts() == {"person": 0}
