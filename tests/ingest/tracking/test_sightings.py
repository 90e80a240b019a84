from dataclasses import replace

import numpy as np
import pytest

from framelore.config.errors import InputError
from framelore.ingest.tracking.looks import LOOKS_BURST, LOOKS_PER_SECOND
from framelore.ingest.tracking.sightings import CROPS_BURST, CROPS_PER_SECOND
from framelore.ingest.types.observations import Activity, Crop, KeyFrame, Picture, Sighting
from framelore.ingest.types.paths import MAX_PATH
from framelore.models.client import ModelError
from framelore.models.skills import Box, Detection
from tests.ingest.stage import BLACK, BLUE, GREEN, RED, WHITE, Actor, Stage, backdrop

CAR = (0.25, 0.25)


def crossing(start=2, end=8, **looks):
    return Actor(**{"label": "person", "route": [(start, -0.05), (end, 1.05)], **looks})


def fail(*_):
    raise ModelError("the worker died")


async def test_a_visit_is_one_sighting_with_its_times_path_and_colours():
    stage = await Stage(crossing(colour=RED, legs=BLUE)).play_all(12)

    [visit] = stage.all(Sighting)
    assert (visit.start, visit.end) == pytest.approx((2, 8), abs=0.6)
    assert visit.attributes == {"colour": "red", "top": "red", "bottom": "blue"}
    assert visit.path[0].box.left < 0.1 and visit.path[-1].box.right > 0.9
    assert not visit.present and not visit.stationary


async def test_an_arrival_is_told_within_a_second_and_has_a_picture():
    stage = await Stage(crossing()).play(0, 3)

    [visit], [crop, *_] = stage.all(Sighting), stage.all(Crop)
    assert visit.present and visit.vector is not None
    assert crop.sighting == visit.id and stage.records[crop.picture].jpeg.startswith(b"\xff\xd8")


async def test_noise_and_slow_light_do_not_wake_the_detector():
    random = np.random.default_rng(0)

    def dusk(time, image):
        shadow = np.linspace(1, 1 - time / 400, image.shape[1])[None, :, None]
        return (image * shadow * (1 - time / 120) + random.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)

    stage = await Stage(lens=dusk).play_all(40, fps=2)

    assert stage.calls("detect") == 1
    assert len(stage.all(KeyFrame)) == 1


async def test_a_ticking_corner_soon_costs_nothing_and_a_visit_is_still_seen():
    def clock(time, image):
        image[4:14, 4:20] = 255 * (int(time) % 2)
        return image

    stage = await Stage(crossing(31, 35), lens=clock).play(0, 30)
    assert stage.calls("detect") <= 8
    await stage.play(30, 38)
    assert len(stage.all(Sighting)) == 1


async def test_a_parked_car_stays_present_and_stationary_at_almost_no_cost():
    stage = await Stage(Actor("car", [(0, 0.5), (99, 0.5)], GREEN, size=CAR)).play(0, 40)

    [car] = await stage.now(Sighting)
    assert car.present and car.stationary and car.end == 39.8
    assert car.attributes == {"colour": "green"} and len(car.path) <= 2
    assert stage.calls("detect") <= 3


async def test_a_hidden_person_is_not_present_and_comes_back_as_the_same_sighting():
    def pillar(time, image):
        image[:, 90:166] = 120
        return image

    stage = Stage(crossing(0, 10), lens=pillar, sees=lambda time, found: [] if 4 < time < 6.2 else found)
    await stage.play(0, 5.8)
    assert [visit.present for visit in await stage.now(Sighting)] == [False]
    await stage.play(5.8, 8)
    assert [visit.present for visit in await stage.now(Sighting)] == [True]


async def test_furniture_outlasts_someone_standing_in_front_of_it():
    chair = Actor("chair", [(0, 0.5), (99, 0.5)], GREEN, size=(0.08, 0.2))
    visitor = Actor("person", [(3, 0), (5, 0.5), (45, 0.5), (47, 1.1)])
    stage = Stage(chair, visitor, sees=lambda time, found: found[1:] if 4.6 < time < 45.4 else found)
    await stage.play_all(50)

    assert [(one.label, one.present) for one in stage.all(Sighting)] == [("chair", True), ("person", False)]


async def test_a_thing_that_the_detector_overlooks_stays_while_its_pixels_do():
    car = Actor("car", [(0, 0.5, 0.15), (99, 0.5, 0.15)], WHITE, size=CAR)
    walker = Actor("person", [(0, 0, 0.7), (12, 1, 0.7)])
    stage = Stage(car, walker, sees=lambda time, found: found[1:] if time > 6 else found)
    await stage.play(0, 9)

    assert [one.present for one in await stage.now(Sighting) if one.label == "car"] == [True]


async def test_flickers_and_doubled_boxes_make_no_sighting():
    ghost = Detection("dog", 0.99, Box(0.7, 0.8, 0.9, 0.95))
    shown = []

    def unsteady(time, found):
        doubles = [replace(d, score=0.9, box=d.box._replace(bottom=0.55)) for d in found]
        renamed = [replace(d, label="chair", score=0.9) for d in found]
        shown.append(time > 4)
        return [*found, *doubles, *renamed, *[ghost] * (sum(shown) == 1)]

    stage = await Stage(crossing(), sees=unsteady).play_all(12)

    assert [one.label for one in stage.all(Sighting)] == ["person"]


@pytest.mark.parametrize("fps", [2, 5])
async def test_fast_cars_are_counted_once_each(fps):
    cars = [Actor("car", [(start, -0.1), (start + 2, 1.1)], WHITE, size=CAR) for start in (1, 3.5, 6)]
    stage = await Stage(*cars).play_all(12, fps)

    assert [round(car.start) for car in stage.all(Sighting)] == pytest.approx([1, 4, 6], abs=1)


async def test_people_who_cross_keep_their_own_tracks():
    stage = await Stage(crossing(0, 8), Actor("person", [(0, 1.05), (8, -0.05)], BLUE)).play_all(10)

    headings = {one.attributes["top"]: one.path[-1].box.left > one.path[0].box.left for one in stage.all(Sighting)}
    assert headings == {"red": True, "blue": False} and len(stage.all(Sighting)) == 2


async def test_a_cut_ends_a_track_even_where_the_next_shot_has_someone_in_its_place():
    shots = backdrop(1), 255 - backdrop(1)
    stage = await Stage(Actor("person", [(0, 0.5), (99, 0.5)]), setting=lambda time: shots[time >= 5]).play_all(9)

    assert [(one.start, one.end, one.present) for one in stage.all(Sighting)] == [(0, 4.8, False), (5, 8.8, True)]


async def test_the_embedder_mends_a_label_that_the_detector_gets_wrong():
    overhead = crossing(label="cell phone", size=CAR)
    stage = await Stage(overhead, looks_like="car", settings={"labels": ["car"]}).play_all(12)

    assert {record.label for record in stage.told if isinstance(record, Sighting)} == {"car"}


async def test_an_embedder_with_no_opinion_leaves_the_vote_to_the_detector():
    def wavering(time, found):
        return [replace(d, label="chair") for d in found] if time < 3.5 else found

    stage = await Stage(crossing(label="car", size=CAR), sees=wavering).play_all(12)

    assert [one.label for one in stage.all(Sighting)] == ["car"]


@pytest.mark.parametrize(("looks_like", "labels"), [("dog", ["dog"]), ("person", []), (None, [])])
async def test_an_animal_has_its_species_only_where_the_embedder_agrees_and_is_activity_otherwise(looks_like, labels):
    sniffing = Actor("dog", [(2, 0.45), (4, 0.5), (6, 0.45), (8, 0.5)], size=CAR)
    stage = await Stage(sniffing, looks_like=looks_like).play_all(12)

    assert [one.label for one in stage.all(Sighting)] == labels
    assert bool(stage.all(Activity)) != bool(labels)


async def test_a_sighting_voted_out_of_the_labels_that_count_is_withdrawn_with_its_crops():
    def wavering(time, found):
        return [replace(d, label="car") for d in found] if time < 3.5 else found

    settings = {"labels": ["car"], "stages": ["sightings"]}
    stage = await Stage(crossing(label="chair", size=CAR), sees=wavering, settings=settings).play_all(12)

    assert any(isinstance(record, Picture) for record in stage.told)
    assert stage.records == {}


async def test_a_label_that_the_detector_lacks_is_an_error_that_names_it():
    with pytest.raises(InputError, match=r"labels of yard: .* not know persn\. It knows .*person"):
        await Stage(crossing(), settings={"labels": ["car", "persn"]}).play(0, 1)


async def test_a_stage_that_is_off_calls_no_model():
    stage = await Stage(crossing(), settings={"stages": ["key_frames"]}).play_all(10)

    assert {call.method for call in stage.models.workers.calls} == {"embed_images"}


async def test_a_crowd_is_followed_within_the_budget():
    colours = [RED, BLUE, GREEN, BLACK]
    places = [(0.06 + 0.1 * (n % 8), 0.15 + 0.3 * (n // 8), colours[n % 4]) for n in range(24)]
    crowd = [Actor("person", [(0, x, y), (5, x + 0.15, y), (10, x, y)], c, size=(0.04, 0.2)) for x, y, c in places]
    stage = await Stage(*crowd).play_all(10)

    assert len(stage.all(Sighting)) == 24
    assert stage.calls("detect") <= LOOKS_BURST + 10 * LOOKS_PER_SECOND
    assert len(stage.all(Crop)) <= CROPS_BURST + 10 * CROPS_PER_SECOND


async def test_a_long_stay_keeps_a_path_of_bounded_size():
    pacing = Actor("person", [(4 * n, 0.2 + 0.6 * (n % 2)) for n in range(40)])
    stage = await Stage(pacing, settings={"stages": ["sightings"]}).play_all(130, fps=2)

    [visit] = stage.all(Sighting)
    assert MAX_PATH / 2 < len(visit.path) <= MAX_PATH
    assert (visit.path[0].time, visit.path[-1].time) == (0, 129.5)


async def test_peeking_changes_nothing_and_no_record_starts_before_what_was_settled():
    plain, peeked = await Stage(crossing()).play(0, 12), await Stage(crossing()).play(0, 0.2)
    for tick in range(1, 60):
        settled, known = peeked.sight.settled, set(peeked.records)
        await peeked.play(tick / 5, (tick + 1) / 5)
        await peeked.sight.peek()
        assert all(record.start >= settled for name, record in peeked.records.items() if name not in known)

    assert peeked.told == plain.told


async def test_a_failed_detection_costs_one_frame():
    failed = []

    def fails_once(time, found):
        if time >= 4 and not failed:
            failed.append(time)
            fail()
        return found

    stage = await Stage(crossing(), sees=fails_once).play(0, 12)

    [gap] = [one for one in stage.coverage.values() if one.gap == "failed"]
    assert (gap.start, gap.end) == pytest.approx((failed[0] - 0.2, failed[0]))
    [visit] = stage.all(Sighting)
    assert visit.end == pytest.approx(8, abs=0.6)


async def test_sightings_go_on_while_the_other_models_fail():
    stage = await Stage(crossing(), embed_images=fail, read_screen=fail).play_all(12)

    assert [(one.label, one.vector) for one in stage.all(Sighting)] == [("person", None)]


@pytest.mark.parametrize(("looks_like", "expected"), [("chair", ["chair"]), (None, ["chair"]), ("person", [])])
async def test_a_middling_detection_counts_unless_the_embedder_sees_nothing_of_the_kind(looks_like, expected):
    chair = Actor("chair", [(0, 0.5), (99, 0.5)], GREEN, size=CAR, score=0.87)
    stage = await Stage(chair, looks_like=looks_like).play_all(5)

    assert [one.label for one in stage.all(Sighting)] == expected
    assert len(stage.all(Crop)) == len(expected)


async def test_a_dog_at_its_owners_heel_is_kept_though_the_embedder_sees_the_owner():
    dog = Actor("dog", [(2, -0.17, 0.7), (8, 0.93, 0.7)], BLUE, size=(0.14, 0.2))
    stage = await Stage(crossing(), dog, looks_like="person", logit_scale=lambda: 2.0).play_all(12)

    assert [one.label for one in stage.all(Sighting)] == ["person", "dog"]


async def test_with_no_background_to_tell_of_activity_an_animal_keeps_the_detectors_name():
    shots = backdrop(1), 255 - backdrop(1)
    stage = Stage(crossing(3, 8, label="dog", size=CAR), setting=lambda time: shots[time >= 1])
    await stage.play_all(10)

    assert [one.label for one in stage.all(Sighting)] == ["dog"]
