"""Odd and oversized sources, and a decoder that can't be had."""

import struct
from contextlib import aclosing, contextmanager

import av
import numpy as np
import pytest
from structlog.testing import capture_logs

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.live import play_live
from framelore.ingest.codec import decoder
from framelore.ingest.codec.container import choose_tracks, demux, open_file
from framelore.ingest.codec.probe import probe
from framelore.ingest.codec.transform import FrameTransform
from framelore.ingest.files.playback import play_file
from framelore.ingest.sources.base import Connection, Source
from framelore.ingest.types import limits
from framelore.ingest.types.media import Lost
from tests.ingest.films import H264, ffmpeg, film, number, played


def test_a_few_kilobytes_that_claim_a_huge_picture_are_refused(tmp_path):
    path = tmp_path / "a.mov"
    ffmpeg("-f", "lavfi", "-i", "color=s=64x48", "-t", 0.2, "-c:v", "mjpeg", path)
    data = path.read_bytes()
    for form in (">HH", "<II"):
        for sides in ((48, 64), (64, 48)):
            data = data.replace(struct.pack(form, *sides), struct.pack(form, 12_000, 12_000))
    path.write_bytes(data)
    with pytest.raises(InputError, match="its picture is 12000×12000, and the limit is 40 million pixels"):
        probe(path)


def wide(path):
    ffmpeg("-f", "lavfi", "-i", "color=s=20000x16", "-t", 0.2, "-c:v", "mjpeg", path)


def fast(path):
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=2000", "-t", 0.4, *H264, path)


def crowded(path):
    ffmpeg("-f", "lavfi", "-i", "anullsrc", "-t", 0.1, *["-map", "0"] * (limits.MAX_TRACKS + 5), "-c", "copy", path)


def slow_sound(path):
    ffmpeg("-f", "lavfi", "-i", "anullsrc=r=2", "-t", 1000, path)


BEYOND = [
    (wide, "a.mov", "its picture is 20000×16"),
    (fast, "a.mp4", "more than 500 frames a second"),
    (crowded, "a.mov", "more than 200 tracks"),
    (slow_sound, "a.wav", "its sound has 2 samples a second"),
]


class Sent(Source):
    """A file's packets, with none of the checks that a file gets."""

    def __init__(self, path):
        self.path = path

    @contextmanager
    def connect(self, stop):
        with open_file(self.path) as container:
            yield Connection(choose_tracks(container), demux(container))


@pytest.mark.parametrize(("make", "name", "cause"), BEYOND)
async def test_a_source_beyond_a_limit_is_refused_with_the_cause(tmp_path, make, name, cause):
    make(path := tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        probe(path)

    settings = StreamSettings()
    footage = Footage(tmp_path / "clips", lambda _: settings)
    async with aclosing(play_live("door", settings, footage, clock=lambda: 1e9, find=lambda *_: Sent(path))) as items:
        lost = await anext(item async for item in items if isinstance(item, Lost))
    assert cause in lost.reason


async def test_slow_motion_is_within_the_limits(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32:r=240", "-t", 3, *H264, path := tmp_path / "a.mp4")
    assert len(await played(path)) == 15


async def test_a_picture_that_grows_beyond_the_limit_is_not_decoded(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.DECODER_LIMITS, "max_pixels", str(200 * 200))
    small = film(tmp_path / "small.ts", 2, *H264, sound=False)
    large = film(tmp_path / "large.ts", 2, *H264, "-s", "320x240", "-output_ts_offset", 2.2, sound=False)
    (path := tmp_path / "a.ts").write_bytes(small.read_bytes() + large.read_bytes())
    shapes = set()
    with pytest.raises(InputError, match="packets of picture can't be read"):
        async for frame in play_file(probe(path), 0, StreamSettings()):
            shapes.add(frame.image.shape)
    assert shapes == {(128, 192, 3)}


@pytest.mark.parametrize("matrix", [0, 3, 8, 10, 14])
def test_a_picture_is_shown_whatever_colour_matrix_it_claims(matrix):
    frame = av.VideoFrame.from_ndarray(np.full((48, 32), 128, np.uint8), "yuv420p")
    frame.colorspace = matrix
    assert FrameTransform(1, 16).show(frame).mean() == pytest.approx(130, abs=4)


@pytest.mark.parametrize("device", ["vaapi", "qsv", "cuda"])
async def test_hardware_gives_the_same_frames_or_the_log_says_why_not(tmp_path, monkeypatch, device):
    made, make = [], decoder.hardware_decoder
    monkeypatch.setattr(decoder, "hardware_decoder", lambda *given: made.append(make(*given)) or made[0])
    with capture_logs() as logs:
        frames = await played(film(tmp_path / "a.mp4", 3, *H264, sound=False), hardware_decoding=device)
    assert [number(frame.image) for frame in frames] == list(range(0, 30, 2))
    assert made[0] or [line["hardware_decoding"] for line in logs] == [device]


@pytest.mark.parametrize("works", [True, False])
async def test_a_second_decoder_takes_over_at_a_key_frame_or_is_given_up_without_a_loss(tmp_path, monkeypatch, works):
    twin = av.CodecContext.create("h264", "r")

    def stand_in(software, _):
        twin.extradata = software.extradata if works else None
        return twin

    monkeypatch.setattr(decoder, "hardware_decoder", stand_in)
    with capture_logs() as logs:
        frames = await played(film(tmp_path / "a.mp4", 5, *H264, sound=False), hardware_decoding="cuda")
    assert [number(frame.image) for frame in frames] == list(range(0, 50, 2))
    assert (twin.width, len(logs)) == ((192, 0) if works else (0, 1))
