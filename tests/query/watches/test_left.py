"""Watches over what was left or taken."""

from framelore.query.types.conditions import Condition
from framelore.query.types.query import Subject
from tests.query.street import LEFT, RIGHT, activity, watched
from tests.query.watches.yard import follow, watch_for, yard


def appears(**fields):
    return Condition(kind="arrives", subjects=[Subject(phrase="bag", noun="bag", labels=["suitcase"], **fields)])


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
