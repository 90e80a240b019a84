import cv2
import numpy as np

from tests.ingest.background.outdoors import WALK, animal, moved, noise, painted
from tests.ingest.background.yard import Yard
from tests.ingest.stage import HEIGHT, WIDTH


def view(seed):
    """Wider than the frame, and with corners to follow."""
    blocks = cv2.resize(noise(seed, 18, 64, 1), (2 * WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
    return np.clip(140 + 30 * blocks, 0, 255)[..., None].repeat(3, axis=2)


def filmed(scene, shift, effects=()):
    return Yard(setting=lambda time: painted(moved(scene(time), *shift(time))[:, :WIDTH], time, effects))


def swaying(time):
    return 3 * np.sin(5 * time), 2 * np.sin(3 * time)


async def test_a_camera_on_a_swaying_pole_is_fixed_and_sees_no_activity_in_that():
    yard = await filmed(lambda time: view(1), swaying).play_all(12)
    assert (yard.cameras, yard.texts) == ([("fixed", 0)], [])


async def test_it_still_sees_an_animal():
    yard = await filmed(lambda time: view(1), swaying, [animal(WALK)]).play_all(12)
    assert yard.texts == ["something moved"]


async def test_a_camera_is_moving_while_it_pans_and_fixed_again_afterwards():
    yard = await filmed(lambda time: view(1), lambda time: (np.interp(time, (3, 7), (0, -120)), 0)).play_all(25)
    (first, _), (second, turned), (third, rested) = yard.cameras
    assert (first, second, third) == ("fixed", "moving", "fixed")
    assert turned == 3
    assert 7 < rested < 20
    assert yard.texts == []


async def test_a_cut_makes_it_a_moving_one_for_a_while():
    yard = await filmed(lambda time: view(1 + (time > 3)), lambda time: (0, 0)).play_all(16)
    assert (yard.cameras, yard.texts) == ([("fixed", 0), ("moving", 3), ("fixed", 13)], [])
