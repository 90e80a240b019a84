"""A daemon that doesn't get to read blames no source for it, and says what it missed."""

import ctypes
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from framelore.config.streams import StreamSettings
from framelore.ingest.capture import receiver
from framelore.ingest.sources import ffmpeg
from framelore.ingest.sources.base import ConfirmedOutage, Outage
from framelore.ingest.sources.registry import find_source
from framelore.ingest.sources.webrtc.queue import WATCH_EVERY, PeerQueue
from framelore.ingest.types.media import Connected, Faded, Frame, Lost, Shed, Sound
from framelore.ingest.types.starvation import MAX_READ_LAG, ReadLag, RunClock
from tests.ingest.buffer.test_recorder import Camera
from tests.ingest.films import H264, START, film, of_kind
from tests.ingest.sources.rtsp_camera import ScriptedCamera


class Unread(Camera):
    """The machine stands still for as long as `lapse` says."""

    def __init__(self, folder, lapse):
        super().__init__(folder)
        self.lapse, self.run_clock = lapse, RunClock(0.5, lambda: self.now)

    @contextmanager
    def connect(self, stop):
        def spoil(time, packet, script=self.spoil):
            if not self.lapse[0] < time < self.lapse[1]:
                self.run_clock.beat()
            return script(time, packet)

        self.spoil = spoil
        with super().connect(stop) as connection:
            yield replace(connection, run_clock=self.run_clock)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return film(tmp_path_factory.mktemp("films") / "usual.mp4", 16, *H264)


@pytest.mark.parametrize(("lapse", "told", "untold"), [((3, 10), Shed, Faded), ((0, 0), Faded, Shed)])
def test_a_hole_is_the_cameras_only_if_we_were_reading(tmp_path, usual, lapse, told, untold):
    camera = Unread(tmp_path, lapse)
    camera.send(usual, lambda time, _: 3 < time < 10)

    gaps = {gap.sense: gap.time - START for gap in of_kind(told, camera.items)}
    assert gaps == pytest.approx({"sight": 3, "hearing": 3}, abs=0.5) and not of_kind(untold, camera.items)
    for kind, sense in ((Frame, "sight"), (Sound, "hearing")):
        [gap] = [item for item in camera.items if isinstance(item, told) and item.sense == sense]
        after = of_kind(kind, camera.items[camera.items.index(gap) :])
        assert after[0].time - START == pytest.approx(10, abs=0.5) and after[-1].time - START > 15


@pytest.mark.parametrize(("track", "sense"), [("video", "sight"), ("audio", "hearing")])
@pytest.mark.parametrize(("since", "until", "is_outage"), [(3, 10, False), (0.2, 7, False), (3, 99, True)])
def test_one_track_that_is_lost_in_a_lapse_is_an_outage_only_if_it_stays_away(
    tmp_path, usual, track, sense, since, until, is_outage
):
    camera = Unread(tmp_path, (since, since + 6))
    camera.send(usual, lambda time, packet: since < time < until and packet.stream.type == track)
    assert [one.sense for one in of_kind(Faded, camera.items)] == [sense] * is_outage
    assert is_outage or {one.sense for one in of_kind(Shed, camera.items)} == {sense}


def test_a_sense_that_stops_long_after_a_lapse_is_still_an_outage(tmp_path, usual):
    camera = Unread(tmp_path, (1, 5))
    camera.send(usual, lambda time, packet: 1 < time < 5 or (10 < time < 12 and packet.stream.type == "audio"))
    assert [(one.sense, round(one.time - START)) for one in of_kind(Faded, camera.items)] == [("hearing", 10)]


@pytest.mark.parametrize(
    ("lapse", "end", "comes_back", "losses"),
    [
        ((3, 10), Outage, True, []),
        ((3, 10), Outage, False, ["closed", "refused"]),
        ((3, 10), ConfirmedOutage, True, ["closed"]),
        ((0, 0), Outage, True, ["closed"]),
    ],
)
def test_a_camera_that_hangs_up_on_a_lapse_is_down_only_if_it_stays_away(
    tmp_path, usual, monkeypatch, lapse, end, comes_back, losses
):
    class Impatient(Unread):
        is_pulled, plays_once, tries = True, False, 0

        def connect(self, stop):
            self.tries += 1
            if self.tries == 2:
                self.plays_once, self.spoil, self.lapse = True, lambda *_: False, (0, 0)
                if not comes_back:
                    raise Outage("refused")
            return super().connect(stop)

    def hang_up(time, _):
        if time > 9:
            raise end("closed")
        return time > 3

    monkeypatch.setattr(receiver, "FIRST_RETRY", 0)
    camera = Impatient(tmp_path, lapse)
    camera.send(usual, hang_up)
    assert [lost.reason for lost in of_kind(Lost, camera.items)] == losses
    assert len(of_kind(Connected, camera.items)) == 1 + comes_back
    if not losses:
        assert {(shed.sense, round(shed.time - START)) for shed in of_kind(Shed, camera.items)} == {
            ("sight", 3),
            ("hearing", 3),
        }


@pytest.mark.parametrize(("busy", "behind"), [(0.1, 0), (0.7, 0), (1, MAX_READ_LAG)])
def test_a_reader_that_is_busy_and_keeps_up_excuses_nothing(busy, behind):
    def arrivals():
        nonlocal now
        for _ in range(1000):
            now += 0.1 * (1 - busy)
            run_clock.beat()
            yield

    now = 0
    run_clock = RunClock(0.1, lambda: now)
    lag = ReadLag(run_clock, lambda: now)
    for _ in lag.follow(arrivals()):
        now += 0.1 * busy
    assert lag.seconds == pytest.approx(behind, abs=0.2)


def test_a_publisher_is_not_silent_while_the_event_loop_is_held_up():
    now = 0
    queue = PeerQueue(lambda: None, lambda: now)
    queue.put("audio", "opus", b"sound", 0, 48_000)
    now += 40
    assert queue.silence < 1
    for _ in range(40):
        queue.run_clock.beat()
        now += WATCH_EVERY
    assert queue.silence == pytest.approx(40 * WATCH_EVERY, abs=0.5)


@pytest.mark.real
def test_ffmpegs_own_waits_go_on_after_the_process_stood_still(monkeypatch):
    def stand_still():
        """No other thread runs meanwhile, since this call keeps the interpreter's lock."""
        ctypes.PyDLL(None).usleep(1_500_000)

    def after_pauses(_, sent):
        while pauses:
            pauses.pop()()
        return sent

    class Pausing(ScriptedCamera):
        def _description(self):
            return after_pauses(None, super()._description())

    for name, value in (("OPEN_TIMEOUT", 1.2), ("READ_TIMEOUT", 1.2), ("PROBE_MICROSECONDS", 100_000)):
        monkeypatch.setattr(ffmpeg, name, value)
    pauses = [stand_still]
    # Sound alone, since FFmpeg ends its first wait with the picture that it was holding back.
    with (
        Pausing(picture=None, spoil=after_pauses) as camera,
        find_source("door", StreamSettings(url=camera.url)).connect(threading.Event()) as connection,
    ):
        assert not pauses
        sound = connection.arrivals
        next(sound)
        pauses.append(stand_still)
        assert len([next(sound) for _ in range(40)]) == 40 and not pauses
        camera.sends = set()
        with pytest.raises(ConfirmedOutage, match="stalled"):
            list(sound)
