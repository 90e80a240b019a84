"""Watches over motion that has no name, and over scenery."""

import pytest

from framelore.config.watches import WatchSettings
from framelore.ingest.types.observations import Retraction
from framelore.memory.views.appearances import assign
from framelore.query.types.conditions import Condition
from framelore.query.types.query import Subject
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress
from tests.query.street import LEFT, RIGHT, START, activity, scenery, seen, stirred, watched
from tests.query.watches.yard import follow, moments, occurrences, watch_for, yard

FIXED = watched(0, 200, camera="fixed")


def anything(kind, zone=None, **fields):
    return Condition(
        kind=kind, subjects=[Subject(phrase="motion", labels=["person", "car", "cat"], zone=zone)], **fields
    )


def animal(kind):
    return Condition(kind=kind, subjects=[Subject(phrase="animal", noun="animal", labels=["cat", "dog"])])


async def follow_revisions(resources, condition, revisions, until, restarts=()):
    """`revisions` has what is stored at each second."""

    def evaluator(progress):
        return WatchEvaluator("w", WatchSettings(when="…"), condition, "cam", resources, progress)

    turns, current = [], evaluator(WatchProgress(since=START))
    for second in range(until):
        await resources.store.put(revisions.get(second, []))
        current = evaluator(current.progress) if second in restarts else current
        turns += await current.check(START + second)
    return moments(turns)


async def test_motion_fires_on_activity_in_its_zone_and_hours(tmp_path):
    records = (
        activity(10, 20, path=(LEFT,)),
        activity(70, 80, path=(LEFT, RIGHT)),
        activity(100, 104, "bag", "left", (RIGHT,)),
    )
    async with yard(tmp_path, FIXED, *records) as resources:
        assert await occurrences(resources, anything("moves"), 120) == [(10, 20), (70, 80)]
        assert await occurrences(resources, anything("moves", "driveway"), 120) == [(75, 80)]
        assert await occurrences(resources, anything("moves", hours="08:01-09:00"), 120) == [(70, 80)]
        assert await occurrences(resources, anything("no movement", seconds=30), 120) == [(51, 70), (111, None)]
        start, _ = await follow(resources, anything("moves", "driveway"), 120, step=5)
        assert (start.text, start.label) == ("Something moved in the zone driveway.", None)
        assert start.citations[0].picture == records[1][0].picture


async def test_an_animal_is_what_is_named_one_and_no_cat(tmp_path):
    async with yard(
        tmp_path, FIXED, activity(10, 20), activity(40, 50, "animal"), activity(70, 80, "vehicle")
    ) as yard_:
        assert await occurrences(yard_, animal("arrives"), 100) == [(40, 50)]
        assert await occurrences(yard_, animal("leaves"), 100) == []
        assert await occurrences(yard_, watch_for("arrives", "cat"), 100) == []
        assert await occurrences(yard_, watch_for("arrives", "person"), 100) == []


@pytest.mark.parametrize("restarts", [(), (19,), (20,), (22,)])
@pytest.mark.parametrize("condition", [animal("arrives"), anything("moves"), anything("passes")], ids=lambda c: c.kind)
async def test_activity_that_becomes_a_sighting_fires_once(tmp_path, condition, restarts):
    (moved,) = activity(10, 20, "animal", ongoing=True)
    retraction = Retraction(id=moved.id, stream="cam", start=moved.start, end=moved.end)
    revisions = {0: [moved], 20: [retraction, *seen("cat", 18, 30, "black")], 50: seen("cat", 60, 70, "black")}
    async with yard(tmp_path, FIXED) as resources:
        fired = await follow_revisions(resources, condition, revisions, 90, restarts)
    assert [start for start, _ in fired] == [10, 60]


async def test_scenery_does_not_arrive_but_is_there_and_leaves(tmp_path):
    (car,) = scenery("car", 20, 200, LEFT)
    (driven,) = stirred("car", 20, 60, 62)
    for kind, expected in (("arrives", []), ("passes", []), ("present", [20]), ("leaves", [62])):
        async with yard(tmp_path / kind, FIXED) as resources:
            fired = await follow_revisions(resources, watch_for(kind, "car"), {0: [car], 61: [driven]}, 90)
            tried = await occurrences(resources, watch_for(kind, "car"), 90)
        assert [start for start, _ in fired] == [start for start, _ in tried] == expected, kind


async def test_scenery_that_drives_off_arrives_only_in_a_zone_that_it_was_not_in(tmp_path):
    async with yard(tmp_path, FIXED, stirred("car", 20, 60, 70)) as resources:
        assert await occurrences(resources, watch_for("no arrival", "car", seconds=10), 90) == [(10, None)]
        assert await occurrences(resources, anything("arrives", "driveway"), 90) == [(61, 70)]


async def test_a_car_that_stood_there_at_the_start_and_drove_off_never_arrived(tmp_path):
    async with yard(tmp_path, FIXED, seen("car", 0, 60, "red")) as resources:
        assert await occurrences(resources, watch_for("arrives", "car"), 100) == []


@pytest.mark.parametrize("restarts", [(), (150,), (151,), (155,)])
@pytest.mark.parametrize("kind", ["arrives", "present"])
async def test_a_still_figure_is_a_person_from_when_it_stirs(tmp_path, kind, restarts):
    revisions = {0: scenery("person", 0, 200), 151: stirred("person", 0, 150, 200, present=True)}
    async with yard(tmp_path, FIXED) as resources:
        assert await follow_revisions(resources, watch_for(kind, "person"), revisions, 170, restarts) == [(150, None)]
        assert await occurrences(resources, watch_for(kind, "person"), 170) == [(150, None)]


async def test_a_sleeper_who_stirs_later_is_no_absence_in_a_backtest(tmp_path):
    async with yard(tmp_path, FIXED, stirred("person", 0, 50, 60)) as resources:
        assert await occurrences(resources, watch_for("absent", "person", seconds=20), 100) == [(80, None)]
        assert await occurrences(resources, watch_for("no arrival", "person", seconds=20), 100) == [(20, None)]


async def test_who_walks_in_the_first_frame_fires_from_then(tmp_path):
    revisions = {1: scenery("person", 0, 0.4), 2: seen("person", 0, 20, "red")}
    async with yard(tmp_path, FIXED) as resources:
        assert await follow_revisions(resources, watch_for("arrives", "person"), revisions, 40) == [(0, 20)]


async def test_no_absence_is_told_on_a_doubt(tmp_path):
    nobody, few = watch_for("absent", "person", seconds=20), watch_for("count", "person", at_most=0)
    figure = scenery("person", 0, 200)
    async with yard(tmp_path / "figure", FIXED, figure, seen("person", 5, 10, "red")) as resources:
        for condition in (nobody, few, watch_for("gone", "person", seconds=5)):
            assert await occurrences(resources, condition, 60) == []
        assert await occurrences(resources, watch_for("count", "person", at_least=2), 60) == []
        assert await occurrences(resources, watch_for("no arrival", "person", seconds=20), 60) == [(26, None)]
        await resources.store.put([assign(figure[0], None, None)])
        assert await occurrences(resources, nobody, 60) == [(30, None)]
    async with yard(tmp_path / "screen", FIXED, scenery("person", 0, 200, on_screen=True)) as resources:
        assert await occurrences(resources, nobody, 60) == [(20, None)]
    async with yard(tmp_path / "moved", FIXED, activity(10, 15), activity(80, 85)) as resources:
        ((start, end),) = await occurrences(resources, nobody, 100)
        assert start >= 35 and end is None
    async with yard(tmp_path / "animal", FIXED, activity(10, 15, "animal")) as resources:
        assert await occurrences(resources, nobody, 60) == [(20, None)]


async def test_no_colour_fires_in_infrared(tmp_path):
    async with yard(tmp_path, FIXED, seen("car", 10, 100, "white", monochrome=True)) as resources:
        white = {"attributes": ["white"]}
        assert await occurrences(resources, watch_for("arrives", "car", subject=white), 90) == []
        assert await occurrences(resources, watch_for("absent", "car", subject=white, seconds=20), 90) == []
