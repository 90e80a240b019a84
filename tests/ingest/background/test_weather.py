import cv2
import numpy as np

from framelore.ingest.background.foreground import Foreground
from framelore.ingest.background.weather import DROP_SECONDS, DropFilter


def flakes(time, radius, places):
    mask = np.zeros((240, 320), np.uint8)
    for place in places:
        cv2.circle(mask, place, radius, 1, -1)
    image, found = np.dstack([60 + 150 * mask] * 3), mask.view(bool)
    return Foreground(time, image, np.full_like(image, 60), found, found, True, 0)


def test_a_flake_in_a_lull_is_snow_until_the_snow_has_stopped():
    drops, nowhere = DropFilter(), np.zeros((240, 320), bool)
    assert not drops.apply(flakes(0, 3, [(x, y) for x in (40, 120, 200) for y in (40, 120)]), nowhere).any()
    assert not drops.apply(flakes(DROP_SECONDS - 1, 3, [(160, 60)]), nowhere).any()
    assert drops.apply(flakes(DROP_SECONDS + 1, 3, [(160, 60)]), nowhere).any()
