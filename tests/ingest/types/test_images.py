import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from framelore.config.errors import InputError
from framelore.ingest.types.images import crop, from_jpeg, to_jpeg
from framelore.models.skills import Box

IMAGE = np.zeros((40, 80, 3), np.uint8)
IMAGE[:, 40:, 0] = 255


def test_a_jpeg_keeps_size_and_colours():
    assert np.abs(from_jpeg(to_jpeg(IMAGE)).astype(int) - IMAGE).mean() < 3


@pytest.mark.parametrize("data", [b"", b"text", to_jpeg(IMAGE)[:-40]])
def test_what_is_not_a_whole_picture_is_refused(data):
    with pytest.raises(InputError, match="JPEG"):
        from_jpeg(data)


def test_a_crop_is_the_box():
    assert np.array_equal(crop(IMAGE, Box(0.5, 0.25, 1, 0.75)), IMAGE[10:30, 40:])


@given(st.tuples(*[st.floats(-2, 2)] * 4))
def test_a_crop_is_never_empty(sides):
    assert crop(IMAGE, Box(*sides)).size
