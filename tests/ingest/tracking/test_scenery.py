from dataclasses import replace

import numpy as np
import pytest

from framelore.ingest.types.geometry import region
from framelore.ingest.types.observations import Activity, KeyFrame, Sighting
from framelore.models.skills import Box, Detection
from tests.ingest import stage as staging
from tests.ingest.stage import BLUE, GREEN, RED, WHITE, Actor, Stage, axis, backdrop

ALWAYS = [(0, 0.5), (999, 0.5)]


def walker(start, end, y=0.5, **looks):
    return Actor("person", [(start, -0.05, y), (end, 1.05, y)], **looks)


async def test_a_figure_that_never_moves_is_scenery_even_when_people_pass_before_it():
    poster = Actor("person", [(0, 0.5, 0.4), (999, 0.5, 0.4)], GREEN, size=(0.08, 0.3))
    stage = await Stage(poster, walker(3, 9), walker(12, 16, colour=BLUE)).play_all(20)

    assert [(one.attributes["top"], one.scenery) for one in stage.all(Sighting)] == [
        ("green", True), ("red", False), ("blue", False),
    ]  # fmt: skip


async def test_a_sleeper_who_stirs_is_a_person_from_then_on():
    def arm(time, image):
        if 20 <= time < 22:
            top = 0.3 + (time - 20) / 8
            image[region(image, Box(0.45, top, 0.55, top + 0.08))] = WHITE
        return image

    stage = await Stage(Actor("person", ALWAYS), lens=arm).play(0, 19)
    assert [one.scenery for one in await stage.now(Sighting)] == [True]
    await stage.play(19, 120, fps=2.5)

    [sleeper] = await stage.now(Sighting)
    assert sleeper.present and not sleeper.scenery and sleeper.stirred_at == pytest.approx(20.5, abs=1)
    assert sleeper.as_of(10).scenery and not sleeper.as_of(30).scenery


async def test_someone_who_came_and_lies_still_stays_a_person_though_the_detector_loses_them():
    fallen = Actor("person", [(2, 0), (5, 0.5), (9999, 0.5)])
    stage = await Stage(fallen, sees=lambda time, found: found if time < 12 else []).play(0, 14)
    await stage.play(14, 3000, fps=1 / 14)

    [person] = await stage.now(Sighting)
    assert person.present and not person.scenery and person.end > 2900


async def test_who_is_walking_in_the_first_frame_is_one_person_and_was_never_scenery():
    stage = await Stage(Actor("person", [(0, 0.2), (4, 1.05)])).play_all(10, fps=2)

    [person] = stage.all(Sighting)
    assert (person.start, person.scenery, person.stirred_at) == (0, False, None)


async def test_a_parked_car_is_scenery_until_it_drives_off():
    car = Actor("car", [(0, 0.5), (20, 0.5), (24, 1.2)], size=(0.25, 0.3))
    stage = await Stage(car).play_all(30)

    [car] = stage.all(Sighting)
    assert not (car.scenery or car.present) and car.stirred_at == pytest.approx(21, abs=1.2)
    assert car.as_of(15).scenery and not stage.all(Activity)


async def test_scenery_that_the_detector_finds_late_is_no_arrival():
    chair = Actor("chair", ALWAYS, GREEN, size=(0.2, 0.3))
    stage = await Stage(chair, sees=lambda time, found: found if time > 30 else []).play_all(90, fps=2.5)

    assert [one.scenery for one in stage.all(Sighting)] == [True]
    assert [one.reason for one in stage.all(KeyFrame)] == ["first"]


async def test_a_stack_of_boxes_on_one_person_is_one_person():
    def stacked(time, found):
        shifted = [one.box._replace(left=one.box.left + 0.04, right=one.box.right + 0.05) for one in found]
        return [*found, *(Detection("person", 0.96, box) for box in shifted if box.right < 1)]

    stage = await Stage(walker(2, 10), sees=stacked).play_all(12)

    assert len(stage.all(Sighting)) == 1


@pytest.mark.parametrize(("route", "on_screen"), [([(2, 0.35), (9, 0.65)], True), ([(2, 0), (9, 0.5)], False)])
async def test_a_figure_is_on_a_screen_only_if_it_has_never_been_outside(monkeypatch, route, on_screen):
    monkeypatch.setattr(staging, "LABELS", [*staging.LABELS, "tv"])
    screen, figure = Actor("tv", ALWAYS, BLUE, size=(0.5, 0.7)), Actor("person", route, size=(0.1, 0.4))
    stage = await Stage(screen, figure, looks_like="tv").play_all(9)

    [person] = [one for one in stage.all(Sighting) if one.label == "person"]
    assert (person.on_screen, person.scenery) == (on_screen, on_screen) and not stage.all(Activity)


async def test_with_a_moving_camera_nobody_is_scenery():
    shots = backdrop(1), 255 - backdrop(1)
    stage = await Stage(Actor("person", ALWAYS), setting=lambda time: shots[int(time // 4) % 2]).play_all(12)

    assert [one.scenery for one in stage.all(Sighting)] == [False] * 3


async def test_what_the_embedder_is_sure_is_an_animal_is_no_person_but_activity():
    ape = walker(2, 10, size=(0.15, 0.3))
    stage = await Stage(ape, looks_like="dog", logit_scale=lambda: 100.0).play_all(14)

    assert not stage.all(Sighting) and [one.name for one in stage.all(Activity)] == ["animal"]


async def test_colours_are_those_of_the_foreground_and_not_of_the_wall_in_the_box():
    def loose(time, found):
        return [replace(one, box=one.box._replace(right=min(one.box.right + 0.12, 1))) for one in found]

    wall = backdrop()
    wall[..., 2] = 250
    wall[..., 0] //= 3
    stage = await Stage(walker(2, 10, colour=RED, size=(0.08, 0.5)), setting=lambda time: wall, sees=loose).play_all(12)

    assert [one.attributes["top"] for one in stage.all(Sighting)] == ["red"]


async def test_a_bag_is_left_on_a_sofa_though_its_owner_sat_there_for_long():
    sofa = Actor("chair", [(0, 0.5, 0.6), (99, 0.5, 0.6)], GREEN, size=(0.4, 0.4))
    owner = Actor("person", [(3, 0), (6, 0.55), (30, 0.55), (33, 1.1)])
    bag = Actor("bag", [(6, 0.45, 0.6), (99, 0.45, 0.6)], BLUE, size=(0.08, 0.14))
    stage = Stage(sofa, bag, owner, sees=lambda time, found: [one for one in found if one.label != "bag"])
    stage.models.workers.functions["embed_phrases"] = lambda phrases: np.stack(
        [axis("dog") * ("bag" in one) for one in phrases]
    )
    await stage.play_all(38)

    [left] = stage.all(Activity)
    assert left.kind == "left" and 30 < left.start < 33


async def test_a_long_shot_of_a_film_makes_no_scenery_of_what_it_began_with():
    shots = backdrop(1), 255 - backdrop(1)
    stage = Stage(Actor("person", [(4, 0.5), (99, 0.5)]), setting=lambda time: shots[time >= 4])
    await stage.play_all(25, fps=2.5)

    assert {(one.scenery, one.stirred_at) for one in stage.told if isinstance(one, Sighting)} == {(False, None)}


async def test_a_figure_that_fills_the_frame_is_its_subject():
    stage = await Stage(Actor("person", ALWAYS, size=(0.6, 0.9))).play_all(5)

    assert [one.scenery for one in stage.all(Sighting)] == [False]
