"""Live recording, fed as fast as it can take it, on a scripted clock."""

import shutil
from contextlib import contextmanager
from itertools import pairwise

import av
import numpy as np
import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.queue import Undecoded
from framelore.ingest.capture.receiver import Receiver
from framelore.ingest.codec.container import choose_tracks
from framelore.ingest.sources.base import Connection, Source
from framelore.ingest.sources.clock import SourceClock
from framelore.ingest.types.media import Faded, Frame, Sound
from tests.ingest.films import FPS, H264, START, Clip, beeps, film, number, of_kind

CODECS = {
    "h264_aac.mp4": H264,
    "h264_g711.mov": (*H264, "-c:a", "pcm_mulaw", "-ar", "8000"),
    "hevc_opus.mp4": (
        "-c:v",
        "libx265",
        "-x265-params",
        "keyint=20:open-gop=0:log-level=none:pools=1",
        "-c:a",
        "libopus",
    ),
    "mjpeg_pcm.mov": ("-c:v", "mjpeg", "-c:a", "pcm_s16le"),
    "vp9_opus.webm": ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-pix_fmt", "yuv420p"),
}


class Camera(Source):
    """A source that sends files on its own clock. `spoil` may change a packet, or return True to lose it."""

    plays_once = True

    def __init__(self, folder, **settings):
        self.now = START
        self.settings = StreamSettings(**settings)
        self.folder = folder / "clips"
        self.footage = self.restarted()
        self.anchor = SourceClock(0)
        self.items = []

    def restarted(self, folder=None):
        return Footage(folder or self.folder, lambda _: self.settings, lambda: self.now)

    def send(self, path, spoil=lambda time, packet: False):
        self.path, self.spoil = path, spoil
        Receiver("door", self.settings, self, self.footage, self.anchor, self.take, lambda: self.now).run()
        return self.footage

    def take(self, item):
        self.items += item.decode() if isinstance(item, Undecoded) else [item]

    @contextmanager
    def connect(self, stop):
        with av.open(self.path) as container:
            yield Connection(choose_tracks(container), self.read(container))

    def read(self, container):
        began = self.now
        for packet in container.demux():
            if packet.size:
                self.now = max(self.now, began + float(packet.pts * packet.time_base))
                if not self.spoil(self.now - began, packet):
                    yield packet

    @property
    def zero(self):
        return of_kind(Frame, self.items)[0].time


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return film(tmp_path_factory.mktemp("films") / "usual.mp4", 20, *H264)


@pytest.mark.parametrize("name", CODECS)
async def test_frames_and_clips_are_right_across_segments_and_after_a_restart(tmp_path, name):
    camera = Camera(tmp_path)
    camera.send(film(tmp_path / name, 14, *CODECS[name]))
    held, seen = camera.restarted(), of_kind(Frame, camera.items)

    assert [number(frame.image) for frame in seen] == list(range(0, 140, 2))
    assert len(beeps(np.concatenate([sound.samples for sound in of_kind(Sound, camera.items)]), 16000)) == 14
    assert len(list(camera.folder.glob("door/*-*.ts"))) >= 3
    assert held.size() == camera.footage.size() == sum(path.stat().st_size for path in camera.folder.glob("door/*"))
    frames = await held.frames("door", [camera.zero + (n + 0.5) / FPS for n in range(140)])
    assert [number(frame.image) for frame in frames] == list(range(140))
    clip = Clip(await held.clip("door", camera.zero + 2.5, camera.zero + 12.5))
    assert clip.numbers[:95] == list(range(25, 120))
    assert clip.beeps == pytest.approx(np.arange(0.5, 10), abs=0.08)


async def test_the_open_segment_is_readable_and_survives_a_crash(tmp_path, usual):
    camera, crashed = Camera(tmp_path), tmp_path / "crashed"

    def crash(time, _):
        if time >= 7.5 and not crashed.exists():
            shutil.copytree(camera.folder, crashed)

    camera.send(usual, crash)
    assert [path for path in crashed.glob("door/*") if "-" not in path.name]
    held = camera.restarted(crashed)
    assert number((await held.frame("door", camera.zero + 7.05)).image) == 70
    assert Clip(await held.clip("door", camera.zero + 6, camera.zero + 9)).numbers[:10] == list(range(60, 70))


@pytest.mark.parametrize("closed", [False, True])
async def test_a_torn_last_segment_gives_clips_that_play_as_far_as_it_is_whole(tmp_path, usual, closed):
    camera = Camera(tmp_path)
    last = max(camera.send(usual).segment_index("door").folder.iterdir())
    with av.open(last) as container:
        sound = [packet.pos for packet in container.demux(audio=0) if packet.size > 400][-1]
    whole = last.read_bytes()
    last.unlink()
    # The last tear is in a packet of sound. Only an open segment is known for torn where that is at an even place.
    for size, reached in ((0, 159), (100, 159), (sound + 188 + closed, 185)):
        last.with_stem(last.stem if closed else last.stem.partition("-")[0]).write_bytes(whole[:size])
        held = camera.restarted()
        numbers = Clip(await held.clip("door", START + 15, START + 20)).numbers
        assert numbers[: reached - 149] == list(range(150, reached + 1))
        assert size or not held.holds("door", START + 18, START + 20)


async def test_sound_alone_is_recorded(tmp_path):
    camera = Camera(tmp_path)
    camera.send(film(tmp_path / "radio.wav", 10, picture=False))
    held, zero = camera.restarted(), of_kind(Sound, camera.items)[0].time
    clip = Clip(await held.clip("door", zero + 2.5, zero + 6.5))
    assert (clip.codecs, clip.beeps) == (["aac"], pytest.approx([0.5, 1.5, 2.5, 3.5], abs=0.05))
    assert await held.frame("door", zero + 3) is None and not held.shows("door", zero + 3)


async def test_a_gap_has_no_frame_and_a_clip_over_it_keeps_time_though_the_camera_changed(tmp_path):
    camera = Camera(tmp_path)
    camera.send(film(tmp_path / "a.mp4", 3, *H264))
    camera.now = START + 10
    held = camera.send(film(tmp_path / "b.mov", 3, *H264, "-s", "96x64", "-c:a", "pcm_alaw", "-ar", "8000"))

    assert await held.frame("door", START + 6) is None and not held.holds("door", START + 5, START + 9)
    clip = Clip(await held.clip("door", START + 1.5, START + 11.5))
    assert clip.beeps == pytest.approx([0.5, 8.5, 9.5], abs=0.15)
    assert clip.times[clip.numbers.index(0)] == pytest.approx(8.5, abs=0.15)


async def test_a_change_of_size_and_sample_rate_in_mid_stream_gives_clips_that_keep_time(tmp_path):
    before = film(tmp_path / "a.ts", 3, *H264, "-bf", 0)
    after = film(tmp_path / "b.ts", 7, *H264, "-bf", 0, "-s", "96x64", "-ar", 44100, "-output_ts_offset", 3.1)
    (tmp_path / "both.ts").write_bytes(before.read_bytes() + after.read_bytes())
    camera = Camera(tmp_path)
    held = camera.send(tmp_path / "both.ts")

    assert [frame.image.shape[1] for frame in of_kind(Frame, camera.items)[::20]] == [192, 96, 96]
    assert len(beeps(np.concatenate([sound.samples for sound in of_kind(Sound, camera.items)]), 16000)) == 10
    clip = Clip(await held.clip("door", camera.zero + 1.5, camera.zero + 8.5))
    assert {image.shape for image in clip.images} == {(128, 192, 3)}
    assert clip.beeps[0] == pytest.approx(0.5, abs=0.1) and clip.beeps[-1] == pytest.approx(6.55, abs=0.15)


async def test_a_sense_that_stops_fades_once_and_no_frame_is_promised_for_it(tmp_path, usual):
    def spoil(time, packet):
        return 2 < time < 13.5 if packet.stream.type == "video" else 16 < time < 18

    camera = Camera(tmp_path)
    held = camera.send(usual, spoil)
    sight, hearing = of_kind(Faded, camera.items)
    assert (sight.sense, sight.time - camera.zero) == ("sight", pytest.approx(2, abs=0.5))
    assert (hearing.sense, hearing.time - camera.zero) == ("hearing", pytest.approx(16, abs=0.3))
    assert of_kind(Frame, camera.items[camera.items.index(sight) :])[0].time - camera.zero > 13
    assert not held.shows("door", camera.zero + 11) and held.holds("door", camera.zero + 11, camera.zero + 12)


@pytest.mark.parametrize("jump", [-1000, 1000])
async def test_a_jump_in_the_stamps_loses_nothing(tmp_path, usual, jump):
    def spoil(time, packet):
        if time > 9:
            packet.pts, packet.dts = (stamp + round(jump / packet.time_base) for stamp in (packet.pts, packet.dts))

    camera = Camera(tmp_path)
    held = camera.send(usual, spoil)
    frames = of_kind(Frame, camera.items)
    assert all(0 < after.time - before.time < 1 for before, after in pairwise(frames))
    assert frames[-1].time - START == pytest.approx(20, abs=0.8)
    assert number((await held.frame("door", frames[-1].time)).image) == number(frames[-1].image) > 195
    assert len(Clip(await held.clip("door", START, START + 22)).beeps) == 20


async def test_damaged_and_unstamped_packets_cost_only_their_moment(tmp_path, usual):
    def spoil(time, packet):
        if 5 < time < 6:
            packet.update(b"\xff" * packet.size)
        if 9 < time < 10:
            packet.pts = packet.dts = None

    camera = Camera(tmp_path)
    held = camera.send(usual, spoil)
    assert number(of_kind(Frame, camera.items)[-1].image) == 198
    assert of_kind(Sound, camera.items)[-1].end - START == pytest.approx(20, abs=0.3)
    assert Clip(await held.clip("door", camera.zero + 14, camera.zero + 16)).numbers[:15] == list(range(140, 155))
    across = Clip(await held.clip("door", camera.zero + 4, camera.zero + 13)).numbers
    assert {40, 45, 85, 125} <= set(across)


async def test_the_buffer_is_bounded_by_bytes_while_it_records(tmp_path, usual):
    whole = Camera(tmp_path / "whole").send(usual).size()
    camera = Camera(tmp_path, clips={"max_bytes": whole // 2})
    held = camera.send(usual)
    assert whole // 4 < sum(path.stat().st_size for path in camera.folder.glob("door/*")) == held.size() <= whole // 2
    assert await held.frame("door", START + 2) is None and await held.frame("door", START + 18)


async def test_the_buffer_is_bounded_by_age(tmp_path, usual):
    camera = Camera(tmp_path)
    held = camera.send(usual)
    held.segment_index("door").expire((START + 10,) * 2)
    assert not held.holds("door", START, START + 7) and held.holds("door", START + 10, START + 11)
    held.segment_index("door").expire((START + 30,) * 2)
    assert held.size() == 0 and not list(camera.folder.glob("door/*"))


def test_a_buffer_that_cannot_be_written_does_not_stop_the_stream(tmp_path, usual):
    (tmp_path / "clips").write_text("a file, where the folder should be")
    camera = Camera(tmp_path)
    assert camera.send(usual).size() == 0
    assert len(of_kind(Frame, camera.items)) == 100


@pytest.mark.parametrize("joined", [0.1, 1.76])
async def test_joining_between_key_frames_promises_only_frames_that_it_can_give(tmp_path, joined):
    camera = Camera(tmp_path)
    held = camera.send(film(tmp_path / "a.mp4", 4, *H264), lambda _, packet: packet.pts * packet.time_base < joined)
    first_sound = of_kind(Sound, camera.items)[0].time
    for time in np.arange(first_sound, camera.zero + 0.5, 0.1):
        assert held.shows("door", time) == (await held.frame("door", time) is not None)
    assert held.shows("door", first_sound) == (joined > 1)
    clip = Clip(await held.clip("door", first_sound, camera.zero + 1.5))
    assert clip.numbers[:10] == list(range(20, 30)) and clip.beeps
