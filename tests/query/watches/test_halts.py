"""The watches that the page starts with one tap."""

from dataclasses import replace

from framelore.ingest.types.observations import PathPoint
from framelore.models.skills import Box
from tests.query.street import START, scenery, seen, watched
from tests.query.watches.yard import follow, moments, occurrences, watch_for, yard


def going(label, end, *route, **fields):
    """Through places `(second, left edge)`, or `(second, left edge, size)`."""

    def point(second, left, size=1):
        return PathPoint(START + second, Box(left, 0.5, left + 0.08 * size, 0.5 + 0.15 * size))

    (one,) = seen(label, route[0][0], end, "grey", **fields)
    return [replace(one, path=tuple(point(*place) for place in route))]


def across(start, seconds):
    return [(start + step, 0.9 * step / seconds) for step in range(seconds)]


async def test_a_car_stops_only_after_it_has_driven(tmp_path):
    cars = (
        scenery("car", 0, 200),
        going("car", 20, *across(10, 10)),
        going("car", 62, (30, 0), (31, 0.1), (32, 0.2), (45, 0.22), (46, 0.2), (60, 0.3), (61, 0.5)),
        going("car", 90, *((80 + step, 0.8, 0.87**step) for step in range(10))),
        going("car", 200, (100, 0.9), (101, 0.8), (102, 0.7), present=True),
    )
    async with yard(tmp_path, watched(0, 200), *cars) as resources:
        assert await occurrences(resources, watch_for("stops", "car", seconds=5), 130) == [(37, 60), (107, None)]


async def test_whoever_gets_nowhere_lingers_and_a_slow_passer_by_does_not(tmp_path):
    people = (
        going("person", 45, *across(5, 40)),
        going("person", 84, (60, 0), (61, 0.2), (62, 0.4), (70, 0.45), (82, 0.6), (83, 0.8)),
        going("person", 115, *((100 + step, 0.4, 1.06**step) for step in range(15))),
    )
    async with yard(tmp_path, watched(0, 200), *people) as resources:
        assert await occurrences(resources, watch_for("lingers", "person", seconds=10), 130) == [(72, 84)]


async def test_a_backfilled_gap_in_the_wait_costs_no_alert_and_a_stop_within_one_gives_none(tmp_path):
    sight = watched(0, 30), watched(30, 45, backfill="done"), watched(45, 200)
    cars = (
        going("car", 200, (10, 0), (11, 0.1), (12, 0.2), present=True),
        going("car", 200, (36, 0.9), (37, 0.8), (38, 0.7), present=True),
    )
    async with yard(tmp_path, *sight, *cars) as resources:
        turns = await follow(resources, watch_for("stops", "car", seconds=60), 130, step=5)
        assert [start for start, _ in moments(turns)] == [72]
