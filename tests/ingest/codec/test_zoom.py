import av
import numpy as np
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.sampling import MIN_ZOOMS, FrameSampler
from framelore.ingest.codec.transform import WHOLE, FrameTransform
from framelore.ingest.types.geometry import region
from framelore.models.skills import Box
from tests.ingest.films import H264, ffmpeg, played, tagged

PART = Box(0.125, 0.25, 0.625, 0.875)
MASK = ((0.25, 0.5), (0.5, 0.5), (0.5, 0.75), (0.25, 0.75))


def noise(pixels="yuv420p", seed=0):
    image = np.random.default_rng(seed).integers(40, 220, (240, 320, 3), np.uint8)
    return av.VideoFrame.from_ndarray(image, "rgb24").reformat(format=pixels)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "nv12", "yuv422p", "yuv420p10le", "gray"])
@pytest.mark.parametrize("box", [PART, WHOLE, Box(3 / 320, 5 / 240, 101 / 320, 77 / 240)])
def test_a_part_has_the_pixels_of_the_source(pixels, box):
    frame = noise(pixels)
    [sampled] = FrameSampler(1, StreamSettings(max_side=128)).add(0, frame)
    whole = FrameTransform(1, 4096).show(frame)
    part, expected = sampled.zoom(box), whole[region(whole, box)]
    assert part.shape == expected.shape
    assert np.abs(part.astype(int) - expected).mean() < 2


def test_a_box_that_is_empty_or_reaches_outside_gives_what_there_is():
    [sampled] = FrameSampler(1, StreamSettings(max_side=128)).add(0, noise())
    assert sampled.zoom(Box(1, 1, 1, 1)).shape == (1, 1, 3)
    assert sampled.zoom(Box(-0.5, 0.5, 0.5, 1.5)).shape == (120, 160, 3)


@pytest.mark.parametrize("tag", [0, 90, 180, 270])
@pytest.mark.parametrize("aspect", [1, 2])
async def test_a_part_is_upright_and_masked_with_square_pixels(tmp_path, tag, aspect):
    plain = tmp_path / "plain.mp4"
    ffmpeg("-f", "lavfi", "-i", f"testsrc2=s=320x240:d=0.2,setsar={aspect}", *H264, plain)
    path = tagged(plain, tag)
    [small], [whole] = [await played(path, max_side=side, masks=[MASK]) for side in (128, 4096)]
    assert whole.zoom is None
    part, expected = small.zoom(PART), whole.image[region(whole.image, PART)]
    assert part.shape == expected.shape
    assert np.abs(part.astype(int) - expected).mean() < 4
    assert not small.zoom(Box(*MASK[0], *MASK[2])).any()


def test_frames_that_wait_hold_no_more_than_is_allowed():
    size = sum(plane.buffer_size for plane in noise().planes)
    sampler = FrameSampler(1, StreamSettings(max_side=128), (MIN_ZOOMS + 2) * size)
    waiting = [frame for second in range(20) for frame in sampler.add(second, noise(seed=second))]
    assert sum(frame.zoom is not None for frame in waiting) == MIN_ZOOMS + 2
    waiting.clear()
    assert sampler.add(20, noise(seed=20))[0].zoom
