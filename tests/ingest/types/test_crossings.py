from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from framelore.config.errors import describe_invalid
from framelore.config.streams import Line, StreamSettings
from framelore.ingest.types.crossings import crossings, unseen_crossings
from framelore.ingest.types.geometry import iou
from framelore.ingest.types.observations import PathPoint, Sighting
from framelore.ingest.types.paths import add_point, is_thinned
from framelore.models.skills import Box
from tests.needs import footage

GATE = {"gate": Line(points=((0.3, 0.6), (0.7, 0.6)))}
HALL = {"hall": Line(points=((0.5, 0), (0.5, 1)))}


def strip(left, right):
    return (left, 0), (right, 0), (right, 1), (left, 1)


def walk(*feet, stream="yard", start=0, **fields):
    """A step a second, by someone 0.1 wide and 0.2 high."""
    path = tuple(PathPoint(start + n, Box(x - 0.05, y - 0.2, x + 0.05, y)) for n, (x, y) in enumerate(feet))
    own = {"id": f"sighting.{stream}.{round(start * 1000)}.0", "label": "person", "end": path[-1].time}
    return Sighting(stream=stream, start=start, score=1, path=path, **own | fields)


def across(*places, **fields):
    return walk(*((x, 0.8) for x in places), **fields)


def told(sighting, lines=GATE, **zones):
    return [(one.time, one.way.text) for one in crossings(sighting, {} if zones else lines, zones)]


def test_the_first_direction_is_to_the_right_of_one_who_walks_along_the_line():
    there_and_back = walk((0.5, 0.4), (0.5, 0.8), (0.5, 0.4))
    assert told(there_and_back) == [(1, "crossed gate (in)"), (2, "crossed gate (out)")]
    downward = {"hall": Line(points=((0.5, 0), (0.5, 1)), directions=("west", "east"))}
    assert told(across(0.2, 0.8), downward) == [(1, "crossed hall (east)")]
    assert told(walk((0.8, 1), (0.2, 1)), downward) == [(1, "crossed hall (west)")], "with the feet out of the frame"


def test_a_live_path_may_hold_numpys_numbers():
    assert told(walk(*np.array([(0.5, 0.4), (0.5, 0.8)]))) == [(1, "crossed gate (in)")]


def test_passing_beside_the_end_is_no_crossing_and_a_round_trip_is_one():
    assert told(walk((0.8, 0.4), (0.8, 0.8), (0.5, 0.8))) == []
    assert told(walk((0.8, 0.4), (0.8, 0.8), (0.5, 0.8), (0.5, 0.4))) == [(3, "crossed gate (out)")]


def test_a_step_through_a_bend_counts_once():
    bent = {"gate": Line(points=((0.25, 0.25), (0.5, 0.5), (0.75, 0.25)))}
    assert told(walk((0.5, 0.25), (0.5, 0.75)), bent) == [(1, "crossed gate (in)")]


def test_swaying_on_a_line_counts_for_nothing():
    sway = [(0.5, 0.585), (0.53, 0.615)] * 20
    assert told(walk((0.5, 0.4), *sway, (0.5, 0.4))) == []
    assert told(walk(*sway)) == []
    assert told(walk((0.5, 0.4), *sway, (0.5, 0.8))) == [(40, "crossed gate (in)")]


def test_someone_whose_legs_are_hidden_for_a_moment_has_not_crossed():
    whole, cut = Box(0.45, 0.45, 0.55, 0.65), Box(0.45, 0.45, 0.55, 0.55)
    path = tuple(PathPoint(time, box) for time, box in enumerate([whole, cut, whole]))
    assert told(replace(walk((0.5, 0.65)), path=path, end=2)) == []


def test_a_crossing_is_known_only_once_the_thing_is_clear_or_gone():
    through = walk((0.5, 0.4), (0.5, 0.61), (0.5, 0.8))
    assert told(through.as_of(1.5)) == []
    assert [(one.time, one.known_at) for one in crossings(through, GATE, {})] == [(1, 2)]
    assert told(walk((0.5, 0.4), (0.5, 0.61), awaited=True)) == []
    assert told(walk((0.5, 0.4), (0.5, 0.61))) == [(1, "crossed gate (in)")]


def test_a_long_path_keeps_its_turns_and_so_its_crossings():
    turns = np.cumsum(np.random.default_rng(0).uniform(3, 9, 101))
    times = np.arange(turns[0], turns[-1], 0.2)
    pacing = across(*np.interp(times, turns, [0.1, 0.6] * 50 + [0.1]))
    path = [pacing.path[0]._replace(time=times[0])]
    for time, (_, box) in zip(times, pacing.path, strict=True):
        add_point(path, PathPoint(time, box))
    assert is_thinned(path) and len(told(replace(pacing, path=tuple(path)), HALL)) == 100


@pytest.mark.parametrize(
    ("tracks", "doubted"),
    [
        ([across(0.2, 0.3, 0.4), across(0.6, 0.7, start=8)], ["out"]),
        ([across(0.25, 0.48), across(0.52, 0.8, start=2)], ["out"]),
        ([across(0.9, 0.7, 0.53)], ["in"]),
        ([across(0.47, 0.3, 0.1)], ["in"]),
        ([across(0.2, 0.4, 0.6, 0.8)], []),
        ([across(0.2, 0.3, 0.4), across(0.6, 0.7, start=30)], []),
        ([across(0.2, 0.3, 0.4), across(0.6, 0.7, start=8, label="dog")], []),
        ([across(0.3, 0.05), across(0.95, 0.7, start=3)], []),
        ([across(0.9, 0.7, 0.53, present=True)], []),
        ([across(0.9, 0.7, 0.53, end=30)], []),
    ],
    ids=[
        *("hidden", "split", "lost before it", "found behind it", "whole"),
        *("much later", "another kind", "out and in at the edges", "on the way", "stopped before it"),
    ],
)
def test_a_track_that_breaks_off_at_a_line_may_have_crossed_it(tracks, doubted):
    assert [one.way.direction for one in unseen_crossings(tracks, HALL)] == doubted


def test_scenery_crosses_nothing_and_furniture_does_not_appear():
    assert told(walk((0.5, 0.4), (0.5, 0.8), scenery=True)) == []
    assert told(across(0.5, stationary=True), porch=strip(0.4, 0.6)) == []


def test_walking_into_a_zone_is_told_from_being_first_seen_in_it():
    porch = strip(0.4, 0.6)
    assert told(across(0.2, 0.5, 0.8), porch=porch) == [(1, "entered porch"), (2, "left porch")]
    assert told(across(0.5, 0.8), porch=porch) == [(0, "was first seen in porch"), (1, "left porch")]
    assert told(across(0.2, 0.5, end=7), porch=porch) == [(1, "entered porch"), (7, "was last seen in porch")]
    assert told(across(0.2, 0.5, present=True), porch=porch) == [(1, "entered porch")]


def test_swaying_on_a_border_is_one_stay():
    swaying = across(0.2, *[0.41, 0.39] * 10, 0.2)
    assert told(swaying, porch=strip(0.4, 0.6)) == [(1, "entered porch"), (20, "left porch")]


@pytest.mark.parametrize(
    ("zones", "moves"),
    [
        ({"a": strip(0, 0.4), "b": strip(0.4, 1)}, [(2, "went from a to b")]),
        ({"a": strip(0, 0.2), "b": strip(0.8, 1)}, [(4, "went from a to b")]),
        ({"a": strip(0, 0.6), "b": strip(0.4, 1)}, [(3, "went from a to b")]),
        ({"a": strip(0, 0.8), "within": strip(0.4, 0.6)}, []),
        (
            {"a": strip(0, 0.2), "b": strip(0.4, 0.6), "c": strip(0.8, 1)},
            [(2, "went from a to b"), (4, "went from b to c")],
        ),
    ],
)
def test_going_from_one_zone_to_the_next(zones, moves):
    assert [one for one in told(across(0.1, 0.3, 0.5, 0.7, 0.9), **zones) if "went" in one[1]] == moves


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"points": [[0, 0]]}, "lines.gate.points: give two or more points"),
        ({"points": [[0, 0], [0, 0]]}, "each different from the one before"),
        ({"points": [[0, 0], [640, 1]]}, "lines.gate.points.1.0: Input should be less than or equal to 1"),
        ({"points": [[0, 0], [1, 1]], "directions": ["in", "in"]}, "lines.gate.directions: give two different names"),
        ({"points": [[0, 0], [1, 1]], "directions": ["in", "a/#"]}, "lines.gate.directions.1: a name has"),
        ([[0, 0], [1, 1]], "lines.gate: give a table with the key points"),
    ],
)
def test_a_wrong_line_is_refused_with_its_cause(line, cause):
    with pytest.raises(ValidationError) as refusal:
        StreamSettings(lines={"gate": line})
    assert cause in describe_invalid(refusal.value)


@pytest.mark.real
def test_thinned_paths_count_what_the_annotated_boxes_of_every_frame_do():
    """PETS 2009, in 480 by 360 pixels at 10 frames a second. 13 lines span the frame."""
    rows = np.loadtxt(footage("outside/crossing.gt.txt"), delimiter=",")
    upright = {f"x{n}": Line(points=((n / 10, 1), (n / 10, 0))) for n in range(2, 10)}
    level = {f"y{n}": Line(points=((0, n / 10), (1, n / 10))) for n in range(4, 9)}
    truth, counted, people = Counter(), Counter(), defaultdict(list)
    for frame, person, left, top, width, height, *_ in rows.tolist():
        people[person].append(
            PathPoint(frame / 10, Box(left / 480, top / 360, (left + width) / 480, (top + height) / 360))
        )
    for whole in people.values():
        feet = {"x": [(box.left + box.right) / 2 for _, box in whole], "y": [box.bottom for _, box in whole]}
        for name in upright | level:
            steps = np.diff((np.array(feet[name[0]]) > int(name[1]) / 10).astype(int))
            truth.update((name, "in" if step > 0 else "out") for step in steps if step)
        path = whole[:1]
        for point in whole[::2]:
            path += [point] * (iou(point.box, path[-1].box) < 0.75)
        sighting = replace(walk((0, 0)), start=path[0].time, end=whole[-1].time, path=tuple(path))
        counted.update((one.way.line, one.way.direction) for one in crossings(sighting, upright | level, {}))
    print(f"{counted.total()} of {truth.total()} crossings")
    lost = truth - counted
    assert not counted - truth and lost.total() < 0.1 * truth.total()
    assert all(lost[name, "in"] == lost[name, "out"] for name, _ in lost), "only steps over a line and back"
