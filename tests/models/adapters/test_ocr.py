import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw

from tests.models.pictures import two_cars

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("width", "height"), [(480, 270), (1920, 1080)])
async def test_a_slide_is_read_with_the_place_of_each_line(real_models, width, height):
    slide = PIL.Image.new("RGB", (width, height), "navy")
    ImageDraw.Draw(slide).text((width / 2, height * 0.2), "Quarterly results", anchor="mm", font_size=height / 9)
    ImageDraw.Draw(slide).text(
        (width / 2, height * 0.8), "Sales rose by 14 percent", anchor="mm", font_size=height / 20
    )
    lines = await real_models.read_screen(np.asarray(slide))
    assert [line.text for line in lines] == ["Quarterly results", "Sales rose by 14 percent"]
    for line, middle in zip(lines, (0.2, 0.8), strict=True):
        assert line.box.top < middle < line.box.bottom and line.box.left < 0.5 < line.box.right


async def test_a_picture_without_text_gives_no_sure_line(real_models):
    assert await real_models.read_screen(np.zeros((16, 16, 3), np.uint8)) == []
    assert not [line for line in await real_models.read_screen(two_cars()) if line.score > 0.9]
