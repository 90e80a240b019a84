"""A still scene is hardly decoded, and yet nothing that happens in it is lost or late."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.capture import demux
from framelore.ingest.capture.freeze import FreezeDetector
from framelore.ingest.codec.decoder import Decoder, PictureDecoder
from framelore.ingest.codec.encoder import restamp
from framelore.ingest.codec.still_detector import StillDetector
from framelore.ingest.codec.transform import FrameTransform
from framelore.ingest.types.media import Faded, Frame
from framelore.query.computed.now import TRACK_LAG_SECONDS
from tests.ingest.films import START, of_kind, played

FPS = 10
WIDTH, HEIGHT = 256, 144
RANDOM = np.random.default_rng(0)
ROOM = cv2.resize(RANDOM.integers(90, 170, (9, 16, 3), np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
GRAIN = RANDOM.integers(0, 5, (2 * HEIGHT, WIDTH, 1), np.uint8)
STEADY = "bitrate=60:vbv-maxrate=60:vbv-bufsize=60:nal-hrd=cbr"
ENCODERS = {
    "constant bit rate": ("libx264", {"tune": "zerolatency"}, STEADY),
    "reordered": ("libx264", {}, "open-gop=1:b-adapt=0"),
    "H.265": ("libx265", {}, "log-level=0:pools=none"),
    "intra refresh": ("libx264", {"tune": "zerolatency"}, "intra-refresh=1"),
}


def walker(start, end):
    def draw(image, time):
        if start <= time < end:
            left = round((time - start) / (end - start) * (WIDTH - 20))
            cv2.ellipse(image, (left + 10, 90), (8 + round(time * FPS) % 3, 30), 0, 0, 360, (10, 10, 10), -1)

    return draw


def shoot(path, seconds, *events, encoder="constant bit rate", key_every=2):
    codec, options, rules = ENCODERS[encoder]
    rules += f":keyint={key_every * FPS}:scenecut=0"
    with av.open(path, "w") as file:
        options = {"preset": "superfast", f"{codec[3:]}-params": rules, **options}
        video = file.add_stream(codec, FPS, options, width=WIDTH, height=HEIGHT)
        video.codec_context.thread_count = 1
        for number in range(seconds * FPS):
            image = ROOM + np.roll(GRAIN, number * 7919)[:HEIGHT]
            for draw in events:
                draw(image, number / FPS)
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return path


@dataclass
class Seen:
    frames: dict[float, np.ndarray]
    came: dict[float, float]
    """For each frame, how far the packets had got."""
    decoded: list[float]
    """The times of the packets that were decoded in order, unlike key frames and probes."""

    def between(self, start, end):
        return [time for time in self.frames if start <= time < end]


@pytest.fixture
def watch(monkeypatch):
    """Reads a file's packets as a camera's are read."""

    def watch(path, until=None, **settings):
        seen = Seen({}, {}, [])

        class Counting(PictureDecoder):
            def decode(self, packet):
                seen.decoded += [self.time_of(packet) - START] if packet else []
                return super().decode(packet)

        monkeypatch.setattr(demux, "PictureDecoder", Counting)
        with av.open(path) as file:
            video, now = file.streams.video[0], 0
            reader = demux.PictureReader(video, StreamSettings(**settings), START, FreezeDetector(), None)
            for packet in file.demux():
                if packet.size:
                    shown, now = (float(stamp * packet.time_base) for stamp in (packet.pts, packet.dts))
                    restamp(packet, START + shown, START + now)
                if until and now >= until:
                    return reader.fade(START + until)
                for frame in reader.read(packet if packet.size else None):
                    time = round(frame.time - START, 2)
                    assert time > max(seen.frames, default=-1)
                    seen.frames[time], seen.came[time] = frame.image, now
                assert reader.fault is None
        return seen

    return watch


def every_frame(path):
    with av.open(path) as file:
        decoder, transform = Decoder(file.streams.video[0]), FrameTransform(1, WIDTH)
        packets = [packet if packet.size else None for packet in file.demux()]
        return {round(time, 2): transform.show(frame) for one in packets for time, frame in decoder.decode(one)}


def slots(start, end):
    return [number / 5 for number in range(round(start * 5), round(end * 5))]


@pytest.mark.parametrize("encoder", ["constant bit rate", "reordered", "H.265"])
async def test_a_visit_between_two_key_frames_is_seen_whole_and_at_once(tmp_path, watch, encoder):
    path = shoot(tmp_path / "a.mp4", 30, walker(16.6, 17.6), encoder=encoder)
    seen, whole = watch(path), every_frame(path)

    assert seen.between(16.4, 19) == slots(16.4, 19)
    assert all(np.array_equal(image, whole[time]) for time, image in seen.frames.items())
    assert seen.came[16.6] - 16.6 <= 0.6
    assert seen.between(10, 16) == [10, 12, 14]
    assert not [time for time in seen.decoded if 10 < time < 15.5]
    assert len(seen.between(23, 29)) <= 7
    assert max(seen.frames) == 29.8
    assert [round(frame.time - START, 2) for frame in await played(path)] == list(seen.frames)


def test_a_thing_that_is_there_all_at_once_and_does_not_move_is_seen(tmp_path, watch):
    def card(image, time):
        if 10.5 <= time < 11.3:
            image[40:70, 100:130] = 250

    seen = watch(shoot(tmp_path / "a.mp4", 14, card))
    assert [time for time, image in seen.frames.items() if image[55, 115].min() > 230] == slots(10.6, 11.4)


def test_a_change_that_no_probe_shows_is_found_by_the_next_key_frame_and_dated_back(tmp_path, watch, monkeypatch):
    def shadow(image, time):
        image[40:100, 60:160] -= np.uint8(np.clip((time - 10) * 20, 0, 60))

    monkeypatch.setattr(StillDetector, "activity", lambda *_: 0)
    seen = watch(shoot(tmp_path / "a.mp4", 14, shadow))
    assert seen.between(11, 13) == slots(11, 13)
    assert seen.came[11] == 12


def test_a_clock_and_traffic_behind_a_mask_leave_a_scene_still(tmp_path, watch):
    def clock(image, time):
        image[:8, :30] = 0
        cv2.putText(image, f"{int(time):02}", (12, 7), cv2.FONT_HERSHEY_PLAIN, 0.5, (255, 255, 255))

    def traffic(image, time):
        image[130:, round(time * 70) % 220 :][:, :30] = 0

    path = shoot(tmp_path / "a.mp4", 26, clock, traffic, walker(22.4, 23.4))
    seen = watch(path, masks=[[(0, 0.85), (1, 0.85), (1, 1), (0, 1)]])
    assert not [time for time in seen.decoded if 16 < time < 20]
    assert seen.between(22.4, 24) == slots(22.4, 24)
    assert watch(path).between(16, 20) == slots(16, 20)


def test_between_rare_key_frames_the_picture_never_trails_far(tmp_path, watch):
    seen = watch(shoot(tmp_path / "a.mp4", 25, walker(18.6, 19.6), key_every=5))
    assert not [time for time in seen.decoded if 10 < time < 15]
    assert max(seen.came[later] - time for time, later in pairwise(seen.frames)) < TRACK_LAG_SECONDS
    assert seen.between(18.6, 21) == slots(18.6, 21)


@pytest.mark.parametrize("camera", [{"key_every": 8}, {"encoder": "intra refresh"}])
def test_a_camera_whose_frames_cant_be_skipped_is_decoded_in_full_and_looked_at_once_a_second(tmp_path, watch, camera):
    path = shoot(tmp_path / "a.mp4", 20, walker(16.6, 17.6), **camera)
    seen, whole = watch(path), every_frame(path)
    assert len(seen.decoded) == 20 * FPS
    assert len(seen.between(6, 16)) == 10
    assert seen.between(16.4, 19) == slots(16.4, 19)
    assert all(np.array_equal(image, whole[time]) for time, image in seen.frames.items())


def test_when_the_packets_stop_what_was_held_comes_before_the_gap(tmp_path, watch):
    *frames, faded = watch(shoot(tmp_path / "a.mp4", 12), until=11.7)
    assert [round(frame.time - START, 2) for frame in of_kind(Frame, frames)] == [11, 11.6]
    assert faded == Faded(pytest.approx(START + 11.6, abs=0.01), "sight")
