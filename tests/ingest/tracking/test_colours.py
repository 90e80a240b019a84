import numpy as np
import pytest

from framelore.ingest.codec.lighting import shows_colour
from framelore.ingest.tracking.colours import COLOURS, colouring, relighting
from framelore.ingest.types.geometry import region
from framelore.models.skills import Box
from tests.ingest.stage import BLUE, RED, backdrop

BOX = Box(0.4, 0.2, 0.6, 0.8)
PAINTS = {
    "black": (20, 20, 28), "grey": (125, 128, 135), "white": (235, 238, 245), "red": (150, 20, 35),
    "orange": (240, 130, 20), "yellow": (230, 210, 40), "green": (40, 110, 50), "blue": (30, 50, 120),
    "purple": (110, 40, 150), "pink": (245, 150, 190), "brown": (110, 70, 40),
}  # fmt: skip


def seen(top, bottom=None, light=1.0):
    image = backdrop()
    image[region(image, BOX)] = top
    image[region(image, BOX._replace(top=0.5))] = bottom or top
    image = (image * light).astype(np.uint8)
    return colouring(image, BOX, relighting(image))


@pytest.mark.parametrize("light", [1, 0.5])
@pytest.mark.parametrize("name", PAINTS)
def test_a_paint_keeps_its_name_in_dim_light(name, light):
    assert COLOURS[seen(PAINTS[name], light=light).shares(0, 1).argmax()] == name


def test_a_palette_survives_dim_light_and_tells_top_from_bottom():
    assert seen(RED, BLUE).palette @ seen(RED, BLUE, light=0.5).palette > 0.97
    assert seen(RED, BLUE).palette @ seen(BLUE, RED).palette < 0.3


def test_a_monochrome_picture_is_known_whatever_its_tint():
    image = backdrop().astype(np.float32)
    grey = image.mean(axis=2, keepdims=True).repeat(3, axis=2)

    assert shows_colour(image) and shows_colour(image * 0.5)
    assert not any(map(shows_colour, [grey, grey * (1, 0.8, 1.1), grey + np.array([9, -6, 12]), image * 0.1]))
