from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.models.skills import Box

LOWER_RIGHT = ((0.5, 0.5), (1, 0.5), (1, 1), (0.5, 1))


def walk(end, *steps):
    path = tuple(PathPoint(time, Box(x - 0.05, feet - 0.4, x + 0.05, feet)) for time, x, feet in steps)
    return Sighting(id="s", stream="yard", start=path[0].time, end=end, label="person", score=1, path=path)


def test_each_stay_runs_from_entering_to_leaving_or_to_the_end():
    visit = walk(20, (0, 0.2, 0.9), (3, 0.6, 0.9), (5, 0.8, 0.9), (8, 0.3, 0.9), (15, 0.7, 1.0))

    assert zone_stays(visit, LOWER_RIGHT) == [(3, 8), (15, 20)]


def test_a_thing_is_where_its_feet_are():
    assert zone_stays(walk(5, (0, 0.7, 0.55)), LOWER_RIGHT) == [(0, 5)]
    assert zone_stays(walk(5, (0, 0.7, 0.45)), LOWER_RIGHT) == []


def test_a_brief_step_over_the_border_does_not_end_a_stay():
    assert zone_stays(walk(9, (0, 0.52, 0.9), (4, 0.48, 0.9), (4.4, 0.52, 0.9)), LOWER_RIGHT) == [(0, 9)]
