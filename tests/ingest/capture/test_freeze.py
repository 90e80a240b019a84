"""What separates a frozen camera from a picture that is only still, on real footage and a real encoder."""

import itertools
from fractions import Fraction

import av
import numpy as np
import pytest

from framelore.ingest.capture.freeze import FreezeDetector
from framelore.ingest.types.media import Faded, Frame, Lost
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import of_kind
from tests.ingest.stage import backdrop
from tests.needs import footage

SIZE = (256, 144)
KEY_EVERY = 2
RATE_CONTROLS = [{"crf": "26"}, {"b": "60k", "maxrate": "60k", "bufsize": "120k"}, {"qp": "30"}]


@pytest.fixture(scope="module")
def room():
    """A hundred pictures of a visit. Pixels are left out and not averaged, which would smooth the grain."""
    with av.open(footage("camera/one-by-one-person-detection.mp4")) as container:
        frames = itertools.islice(container.decode(video=0), 0, 200, 2)
        return [frame.to_ndarray(format="gray")[::3, ::3].copy() for frame in frames]


def slide(number, background=235):
    image = np.full(SIZE[::-1], background, np.uint8)
    image[20:90, 20:200] = np.random.default_rng(number).choice([20, background], (70, 180))
    return image


def verdicts(images, options):
    """For each second, whether the picture counts as frozen."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    (encoder.width, encoder.height), encoder.pix_fmt, encoder.time_base = SIZE, "yuv420p", Fraction(1)
    encoder.gop_size, encoder.framerate, encoder.thread_count = KEY_EVERY, 1, 1
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", **options}
    watch, found = FreezeDetector(), []
    for second, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray").reformat(format="yuv420p")
        frame.pts = second
        for packet in encoder.encode(frame):
            for decoded in decoder.decode(packet):
                if decoded.key_frame:
                    watch.look(second, decoded.to_ndarray(format="gray"))
        found.append(watch.frozen)
    return found


def test_a_camera_that_repeats_its_last_picture_is_frozen_until_it_moves_again(room):
    found = verdicts([*room, *[room[-1]] * 40, *room[:10]], {"qp": "26"})
    assert not any(found[:100]) and all(found[110:140]) and not any(found[142:])


@pytest.mark.parametrize("options", RATE_CONTROLS)
def test_what_is_only_still_is_never_frozen(room, options):
    grain = np.random.default_rng(0).normal(0, 2, (100, *SIZE[::-1]))
    screen = [slide(0) for _ in room]
    for image, inset in zip(screen, room, strict=True):
        image[:72, :128] = inset[::2, ::2]
    shows = {
        "an empty room": (room[0] + grain).clip(0, 255).astype(np.uint8),
        "a photograph": [room[0]] * 120,
        "slides": [slide(second // 40) for second in range(120)],
        "a speaker, and then slides": [*room, *[slide(1)] * 30, *[slide(2)] * 30],
        "a speaker, and then a photograph": [*room, *[room[0][::-1]] * 60],
        "a video that is paused on a shared screen": [*screen, *[screen[-1]] * 30],
        "the light goes out": [*room, *[np.zeros_like(room[0])] * 20],
        "dusk": [*room, *((room[-1] * (1 - n / 60)).astype(np.uint8) for n in range(61)), *[room[0] * 0] * 20],
    }
    assert [name for name, images in shows.items() if any(verdicts(images, options))] == []


def grainy_film(path, seconds, noisy, codec="libx264", sound=False):
    """A frame a second. Where it is not `noisy`, it repeats the last."""
    random, image = np.random.default_rng(0), backdrop()
    with av.open(path, "w") as container:
        options = {"preset": "ultrafast", "g": str(KEY_EVERY), "qp": "16"} if codec == "libx264" else {"qmax": "2"}
        pixels = "yuv420p" if codec == "libx264" else "yuvj420p"
        video = container.add_stream(codec, 1, options, width=SIZE[0], height=SIZE[1], pix_fmt=pixels)
        audio = container.add_stream("pcm_s16le", 8000, layout="mono") if sound else None
        for second in range(seconds):
            if noisy(second):
                image = (backdrop() + random.normal(0, 3, (*SIZE[::-1], 1))).clip(0, 255).astype(np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            for part in range(4 if audio else 0):
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 2000), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 8000, 8000 * second + 2000 * part
                container.mux(audio.encode(silence))
        container.mux(video.encode())
    return path


@pytest.mark.parametrize("codec", ["libx264", "mjpeg"])
def test_any_live_source_is_not_watched_while_it_is_frozen(tmp_path, codec):
    (source := Camera(tmp_path)).send(grainy_film(tmp_path / "a.mov", 110, lambda at: not 70 <= at < 100, codec))
    seen = [round(frame.time - source.zero) for frame in of_kind(Frame, source.items)]
    assert [one.time - source.zero for one in of_kind(Faded, source.items)] == [pytest.approx(75, abs=2)]
    assert not any(78 < at < 100 for at in seen) and seen[-1] == 109


@pytest.mark.parametrize(("sound", "is_cut_off"), [(False, True), (True, False)])
def test_a_broadcast_that_holds_its_picture_is_still_listened_to(tmp_path, sound, is_cut_off):
    (source := Camera(tmp_path)).is_pulled = True
    source.send(grainy_film(tmp_path / "a.mov", 90, lambda at: at < 70, sound=sound))
    assert of_kind(Faded, source.items) and bool(of_kind(Lost, source.items)) == is_cut_off
