"""What each kind of watch over sightings fires for."""

from dataclasses import replace

import av
import numpy as np

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Crop, Picture, record_id
from framelore.memory.views.appearances import assign
from framelore.models.skills import Box, Detection
from tests.needs import footage
from tests.query.street import LEFT, MIDDLE, RIGHT, START, seen, watched
from tests.query.studio import sight_vectors
from tests.query.watches.yard import follow, moments, occurrences, watch_for, yard

SHELF = Box(0.45, 0.5, 0.55, 0.7)
EMBEDDER = {"embed_phrases": sight_vectors, "logit_scale": lambda: 14.0}


def parked(label, start, end, box=MIDDLE, **fields):
    return seen(label, start, end, "grey", path=(box,), stationary=True, **fields)


def cropped(records, looks):
    """With a crop in which the embedder sees these words."""
    sighting = records[0]
    when = {"stream": "cam", "start": sighting.start, "end": sighting.start}
    jpeg = to_jpeg(np.zeros((8, 8, 3), np.uint8))
    picture = Picture(id=record_id(Picture, "cam", sighting.start), jpeg=jpeg, **when)
    fields = {"sighting": sighting.id, "box": LEFT, "picture": picture.id, "vector": sight_vectors([looks])[0]}
    return [*records, picture, Crop(id=record_id(Crop, "cam", sighting.start), **fields, **when)]


class Film:
    """Footage whose every pixel is the second of the frame."""

    async def frame(self, stream, time):
        return Frame(time=time, image=np.full((20, 20, 3), round(time - START), np.uint8))


async def test_each_arrival_fires_once_and_ends_when_it_leaves(tmp_path):
    people = [seen("person", 10, 20, "red"), seen("person", 24, 40, "blue"), seen("person", 60, 70, "red")]
    async with yard(tmp_path, watched(0, 100), *people, seen("cat", 45, 50, "black")) as resources:
        assert await occurrences(resources, watch_for("arrives", "person"), 100) == [(10, 20), (24, 40), (60, 70)]
        assert await occurrences(resources, watch_for("arrives", "dog"), 100) == []
        assert await occurrences(resources, watch_for("arrives", "cat", "dog"), 100) == [(45, 50)]
        red = watch_for("arrives", "person", subject={"attributes": ["red"]})
        assert await occurrences(resources, red, 100) == [(10, 20), (60, 70)]
        assert await occurrences(resources, watch_for("arrives", "person"), 100, since=30) == [(60, 70)]
        assert [start for start, _ in await occurrences(resources, watch_for("leaves", "cat"), 100)] == [50]


async def test_a_broken_track_and_a_pair_are_one_arrival(tmp_path):
    broken = [seen("person", 10, 20, "red", path=(LEFT, MIDDLE)), seen("person", 25, 30, "red", path=(MIDDLE, RIGHT))]
    pair = [seen("person", 50, 60, "red"), seen("person", 51, 62, "blue")]
    async with yard(tmp_path, watched(0, 100), *broken, *pair) as resources:
        for kind in ("arrives", "present"):
            assert await occurrences(resources, watch_for(kind, "person"), 100, step=1) == [(10, 30), (50, 62)]
        assert [start for start, _ in await occurrences(resources, watch_for("leaves", "person"), 100)] == [30, 60]


async def test_a_car_arrives_beside_one_that_was_parked_before_the_camera_connected(tmp_path):
    coming = seen("car", 50, 900, "red", path=(LEFT, RIGHT), present=True)
    async with yard(tmp_path, watched(0, 900), parked("car", 0, 900, present=True), coming) as resources:
        assert await occurrences(resources, watch_for("arrives", "car"), 900, step=20) == [(50, 350)]
        assert await occurrences(resources, watch_for("present", "car"), 900, since=40, step=20) == [(40, None)]


async def test_a_name_and_a_zone_single_out_whom_it_fires_for(tmp_path):
    maria = seen("person", 10, 40, "red", who="person_a", taught="Maria")
    other = seen("person", 60, 70, "red", who="person_b", path=(LEFT, LEFT))
    ghost = seen("person", 90, 99, "red")
    async with yard(tmp_path, watched(0, 120), maria, other, ghost, [assign(ghost[0], None, None)]) as resources:
        assert await occurrences(resources, watch_for("arrives", "person", subject={"name": "Maria"}), 120) == [
            (10, 40)
        ]
        start, end = await follow(resources, watch_for("arrives", "person", zone="driveway"), 120)
        assert (start.time, start.label, start.name, start.zone) == (START + 20, "person", "Maria", "driveway")
        assert start.text == "A person arrives in the zone driveway."
        assert start.citations[0].start == START + 20
        assert end.id == start.id


async def test_a_stay_is_one_individuals_and_may_outlast_the_window_that_is_read(tmp_path):
    passers = [seen("person", start, start + 80, "red") for start in (0, 70, 140, 210, 280)]
    halves = [seen("person", 500, 700, "red", path=(MIDDLE,)), seen("person", 704, 900, "red", path=(MIDDLE,))]
    async with yard(tmp_path, watched(0, 1000), *passers, *halves) as resources:
        assert await occurrences(resources, watch_for("present", "person", seconds=300), 1000, step=10) == [(800, 900)]


async def test_one_who_came_during_anothers_stay_fires_for_their_own(tmp_path):
    async with yard(
        tmp_path, watched(0, 200), seen("person", 10, 80, "red"), seen("person", 70, 150, "red")
    ) as resources:
        assert await occurrences(resources, watch_for("present", "person", seconds=60), 200) == [(70, 80), (130, 150)]


async def test_the_next_visitor_is_not_taken_for_one_who_just_went_out_near_the_border(tmp_path):
    door = Box(0.75, 0.1, 0.97, 0.9)
    visits = [seen("person", 10, 20, "red", path=(LEFT, door)), seen("person", 26, 40, "red", path=(door, LEFT))]
    async with yard(tmp_path, watched(0, 60), *visits) as resources:
        assert await occurrences(resources, watch_for("arrives", "person"), 60) == [(10, 20), (26, 40)]


async def test_counts_and_company(tmp_path):
    people = [seen("person", start, end, "red") for start, end in ((10, 80), (20, 60), (30, 50), (59.8, 70))]
    async with yard(tmp_path, watched(0, 100), *people, seen("dog", 75, 90, "brown")) as resources:
        assert await occurrences(resources, watch_for("count", "person", at_least=3), 100) == [(30, 50)]
        few = watch_for("count", "person", at_most=1, seconds=5)
        assert await occurrences(resources, few, 100) == [(5, 20), (75, None)]
        assert await occurrences(resources, watch_for("present", "person", "dog", together=True), 100) == [(75, 80)]


async def test_moving_and_standing_still(tmp_path):
    (car,) = seen("car", 10, 90, "red", path=(LEFT, MIDDLE, RIGHT, LEFT))
    car = replace(car, path=tuple(p._replace(time=START + t) for p, t in zip(car.path, (10, 12, 60, 62), strict=True)))
    async with yard(tmp_path, watched(0, 100), [car], parked("car", 1, 5)) as resources:
        assert await occurrences(resources, watch_for("moves", "car"), 100) == [(10, 12), (60, 62)]
        assert await occurrences(resources, watch_for("still", "car", seconds=30), 100) == [(42, 60)]
        assert await occurrences(resources, watch_for("no movement", "car", seconds=30), 100) == [(43, 60), (93, None)]


async def test_a_gap_is_not_an_absence(tmp_path):
    coverage = [watched(0, 400), watched(400, 900, gap="offline"), watched(900, 1200), watched(1204, 2000)]
    async with yard(
        tmp_path, *coverage, seen("person", 100, 110, "red"), seen("person", 1700, 1720, "red")
    ) as resources:
        for kind in ("absent", "no arrival"):
            assert await occurrences(resources, watch_for(kind, "person", seconds=600), 2000, step=20) == [(1500, 1700)]


async def test_nobody_has_come_although_somebody_is_there(tmp_path):
    async with yard(tmp_path, watched(0, 200), seen("person", 10, 200, "red", present=True)) as resources:
        assert await occurrences(resources, watch_for("no arrival", "person", seconds=60), 200) == [(71, None)]
        assert await occurrences(resources, watch_for("absent", "person", seconds=60), 200) == []


async def test_a_stream_that_does_not_look_for_people_never_misses_them(tmp_path):
    async with yard(tmp_path, watched(0, 100), streams={"cam": {"labels": ["car"]}}) as resources:
        assert await occurrences(resources, watch_for("absent", "person", seconds=10), 100) == []
        assert await occurrences(resources, watch_for("absent", "car", seconds=10), 100) == [(10, None)]


async def test_a_thing_is_gone_only_if_it_was_there_and_is_not_hidden(tmp_path):
    bottle = [parked("bottle", 20, 50, SHELF), parked("bottle", 301, 400, SHELF), parked("bottle", 500, 600, SHELF)]
    before_it = [seen("person", 49, 300, "red", path=(MIDDLE,)), seen("person", 399, 420, "red", path=(MIDDLE,))]
    async with yard(tmp_path, watched(0, 600), *bottle, *before_it) as resources:
        gone = watch_for("gone", "bottle", seconds=5)
        assert moments(await follow(resources, gone, 590, step=4)) == [(425, 500)]
        assert await occurrences(resources, gone, 590, since=320, step=4) == [(425, 500)]
        assert await occurrences(resources, gone, 490, since=430) == []
        assert [start for start, _ in moments(await follow(resources, watch_for("leaves", "bottle"), 590, step=4))] == [
            420
        ]


async def test_a_parked_car_neither_comes_nor_goes_by_a_reconnection(tmp_path):
    coverage = [watched(0, 100), watched(100, 200, gap="offline"), watched(200, 400)]
    car = [parked("car", 0, 100, present=True), parked("car", 201, 400, present=True)]
    async with yard(tmp_path, *coverage, *car) as resources:
        for kind, seconds in (("arrives", 0), ("leaves", 0), ("gone", 5), ("absent", 5), ("moves", 0)):
            assert await follow(resources, watch_for(kind, "car", seconds=seconds), 300, step=10) == [], kind
        assert await occurrences(resources, watch_for("present", "car"), 300, step=20) == [(0, None)]


async def test_a_thing_that_is_missing_after_an_outage_is_gone_from_when_the_picture_is_back(tmp_path):
    coverage = [watched(0, 100), watched(100, 2000, gap="offline"), watched(2000, 2100)]
    async with yard(tmp_path, *coverage, parked("bottle", 0, 100, SHELF, present=True)) as resources:
        gone = watch_for("gone", "bottle", seconds=5)
        for restarts in ([], [1900]):
            assert moments(await follow(resources, gone, 2100, step=50, restarts=restarts)) == [(2005, None)]


async def test_a_thing_that_the_tracker_lost_is_gone_once_a_second_look_agrees(tmp_path):
    script = {
        "detect": lambda image: [Detection("bottle", 0.6, SHELF)] if image.max() < 60 else [],
        "embed_appearance": lambda places: sight_vectors(["bottle" if one.max() < 100 else "shelf" for one in places]),
    }
    async with yard(
        tmp_path, watched(0, 200), parked("bottle", 5, 40, SHELF), script=script, footage=Film()
    ) as resources:
        ((start, _),) = await occurrences(resources, watch_for("gone", "bottle", seconds=5), 200)
        assert 100 <= start <= 160


async def test_the_real_models_see_that_a_lost_thing_is_still_there_until_it_is_removed(tmp_path, real_workers):
    with av.open(footage("camera/one-by-one-person-detection.mp4")) as container:
        room = next(container.decode(video=0)).to_ndarray(format="rgb24")
    emptied = room.copy()
    emptied[:180, :125] = room[:180, 125:250]

    class Room:
        async def frame(self, stream, time):
            return Frame(time, room if time < START + 48 else emptied)

    screen = parked("tv", 5, 40, Box(0, 0, 0.14, 0.38))
    async with yard(tmp_path, watched(0, 60), screen, workers=real_workers, footage=Room()) as resources:
        ((start, _),) = moments(await follow(resources, watch_for("gone", "tv", seconds=5), 60, step=60))
    assert 48 <= start <= 53


async def test_a_count_needs_the_detector_to_agree(tmp_path):
    people = [seen("person", start + n, start + 10, "red") for start in (10, 50) for n in (0, 1)]
    script = {"detect": lambda image: [Detection("person", 0.9, LEFT)] * (1 if image.max() < 40 else 2)}
    async with yard(tmp_path, watched(0, 100), *people, script=script, footage=Film()) as resources:
        assert await occurrences(resources, watch_for("count", "person", at_least=2), 100) == [(51, 60)]


async def test_the_vision_model_is_asked_only_where_the_embedder_doubts(tmp_path):
    replies, looks = [0.2, 0.9, 0.2], ("person", "coat", "blur")
    visits = [
        cropped(seen("person", 10 + 20 * n, 20 + 20 * n, "red", path=(LEFT,)), one) for n, one in enumerate(looks)
    ]
    visits.append(cropped(seen("person", 80, 90, "red"), "speck"))
    script = EMBEDDER | {"chance_of_yes": lambda image, question: replies.pop(0)}
    async with yard(tmp_path, watched(0, 100), *visits, script=script) as resources:
        assert moments(await follow(resources, watch_for("arrives", "person"), 100)) == [(10, 20), (50, 60), (80, 90)]


async def test_crops_tell_a_narrower_kind_and_what_is_worn(tmp_path):
    records = [
        cropped(seen("car", 10, 15, "white"), "car"),
        cropped(seen("car", 30, 35, "white"), "van van car"),
        cropped(seen("person", 50, 55, "red"), "person"),
        cropped(seen("person", 70, 75, "red"), "person wearing helmet"),
    ]
    async with yard(
        tmp_path, watched(0, 100), *records, script=EMBEDDER | {"chance_of_yes": lambda *_: 0.9}
    ) as resources:
        van = watch_for("arrives", "car", subject={"narrower": True})
        van.subjects[0].noun = "van"
        assert await occurrences(resources, van, 100) == [(30, 35)]
        helmet = watch_for("arrives", "person", subject={"traits": ["wearing a helmet"]})
        assert await occurrences(resources, helmet, 100) == [(70, 75)]
