"""Watches over what was left or taken."""

from framelore.query.types.conditions import Condition
from framelore.query.types.query import Subject
from tests.query.street import LEFT, RIGHT, activity, seen, watched
from tests.query.watches.yard import RIGHT_HALF, follow, occurrences, watch_for, yard


def appears(**fields):
    return Condition(kind="arrives", subjects=[Subject(noun="bag", labels=["suitcase"], **fields)])


async def test_a_bag_appears_when_it_is_left(tmp_path):
    records = (
        activity(10, 18, "bag", "left", (LEFT,)),
        activity(40, 48, "bag", "taken", (LEFT,)),
        activity(70, 78, None, "left", (RIGHT,)),
    )
    async with yard(tmp_path, watched(0, 200, camera="fixed"), *records) as resources:
        start, _ = await follow(resources, appears(), 120)
        assert (start.text, start.citations[0].picture) == ("A bag was left.", records[0][0].picture)
        for other in (appears(zone="driveway"), appears(attributes=["red"]), watch_for("arrives", "person")):
            assert await follow(resources, other, 120) == []


def change(kind, **fields):
    return Condition(kind=kind, subjects=[Subject(noun="parcel", **fields)])


CHANGES = (
    activity(10, 12, "parcel", "left", (LEFT,)),
    activity(30, 36, None, "moved"),
    activity(40, 42, "parcel", "taken", (LEFT,)),
    activity(70, 72, None, "left", (RIGHT,)),
    activity(76, 78, "bag", "left", (RIGHT,)),
)


async def test_each_thing_that_is_left_or_taken_fires_once_when_it_is_known(tmp_path):
    async with yard(tmp_path, watched(0, 200, camera="fixed"), *CHANGES) as resources:
        assert await occurrences(resources, change("left"), 120) == [(12, 12), (72, 72), (78, 78)]
        assert await occurrences(resources, change("taken"), 120) == [(42, 42)]
        assert [at for at, _ in await occurrences(resources, change("left or taken"), 120)] == [12, 42, 72, 78]
        assert await occurrences(resources, change("left"), 120, since=20, cooldown_seconds=60) == [(72, 78)]
        start, _ = await follow(resources, change("taken"), 120)
        assert (start.text, start.citations[0].picture) == ("A parcel was taken.", CHANGES[2][0].picture)


async def test_only_what_is_left_in_the_zone_fires(tmp_path):
    async with yard(tmp_path, watched(0, 200, camera="fixed"), *CHANGES) as resources:
        assert await occurrences(resources, change("taken", zone="driveway"), 120) == []
        first, _, second, _ = await follow(resources, change("left", zone="driveway"), 120)
        assert (first.text, first.zone) == ("Something was left in the zone driveway.", "driveway")
        assert second.text == "A bag was left in the zone driveway."


async def test_nothing_fires_where_the_zone_is_gone_or_no_person_is_tracked(tmp_path):
    for number, cam in enumerate([{}, {"zones": {"driveway": RIGHT_HALF}, "labels": ["car"]}]):
        async with yard(tmp_path / str(number), watched(0, 200), *CHANGES, streams={"cam": cam}) as resources:
            assert await follow(resources, change("left", zone="driveway"), 120) == []


async def test_what_someone_carries_does_not_arrive_by_itself(tmp_path):
    records = seen("person", 10, 20, "red"), seen("suitcase", 10, 20, "red"), seen("suitcase", 60, 70, "red")
    async with yard(tmp_path, watched(0, 100, camera="fixed"), *records) as resources:
        told = [turn.text for turn in await follow(resources, appears(), 90, step=3) if turn.phase == "start"]
    assert told == ["A person with a suitcase arrives.", "A suitcase arrives."]
