import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from framelore.ingest.sources.webrtc import tracks
from framelore.ingest.sources.webrtc.queue import MAX_BYTES, MAX_WAIT, PeerQueue

PARAMETERS = b"\0\0\0\1\x67sps\0\0\0\1\x68pps"
KEY, CHANGE = b"\0\0\0\1\x65key", b"\0\0\0\1\x41change"


class Rig:
    def __init__(self):
        self.now, self.drops = 100.0, []
        self.queue = PeerQueue(lambda: self.drops.append(1), lambda: self.now)

    def send(self, *pictures, every=0.1):
        for data in pictures:
            self.now += every
            self.queue.put("video", "h264", data, round(self.now * 90_000), 90_000)

    def read(self):
        return list(iter(lambda: self.queue.take(0), None))


def test_a_reader_that_is_away_costs_the_oldest_frames_and_each_is_counted():
    rig = Rig()
    rig.send(*[KEY, *[CHANGE] * 19] * 10)
    frames = rig.read()
    assert frames[0].key and frames[-1].time == pytest.approx(rig.now)
    assert MAX_WAIT - 2 <= frames[-1].time - frames[0].time <= MAX_WAIT
    assert len(rig.drops) == 200 - len(frames)


def test_a_flood_is_bounded_by_its_bytes():
    rig = Rig()
    for _ in range(40):
        rig.queue.put("audio", "opus", bytes(1_000_000), 0, 48_000)
    assert len(rig.read()) == MAX_BYTES // 1_000_000 == 40 - len(rig.drops)


def test_after_a_loss_pictures_are_withheld_until_a_key_frame():
    rig = Rig()
    rig.send(KEY, CHANGE)
    rig.queue.lose_picture()
    rig.send(CHANGE, CHANGE)
    assert (len(rig.read()), len(rig.drops), rig.queue.awaits_key) == (2, 3, True)
    rig.send(KEY, CHANGE)
    assert (len(rig.read()), rig.queue.awaits_key) == (2, False)


def test_joining_between_key_frames_is_no_loss():
    rig = Rig()
    rig.send(CHANGE, CHANGE, KEY)
    assert ([frame.data for frame in rig.read()], rig.drops) == ([KEY], [])


def test_each_key_frame_describes_itself_though_the_sender_did_so_once():
    rig = Rig()
    rig.send(PARAMETERS, KEY, b"", CHANGE, KEY, PARAMETERS + KEY)
    assert [frame.data for frame in rig.read()] == [PARAMETERS + KEY, CHANGE, PARAMETERS + KEY, PARAMETERS + KEY]


def test_tracks_share_a_clock_wherever_their_stamps_begin_and_wrap():
    rig = Rig()
    rig.queue.put("audio", "opus", b"a", 2**32 - 480, 48_000)
    rig.now += 1
    rig.queue.put("video", "h264", KEY, 7, 90_000)
    rig.queue.put("audio", "opus", b"b", 48_000 - 480, 48_000)
    assert [frame.time for frame in rig.read()] == [100, 101, 101]


@pytest.mark.parametrize("is_held_up", [True, False])
def test_a_second_track_is_given_up_only_after_time_in_which_it_could_have_come(monkeypatch, is_held_up):
    def senses():
        with tracks.receive(rig.queue, threading.Event(), "stalled") as connection:
            return connection.tracks.senses

    monkeypatch.setattr(tracks, "OTHER_TRACK_SECONDS", 0.01)
    rig = Rig()
    rig.queue.offered, rig.queue.doubtful = {"video": "h264", "audio": "opus"}, {"video", "audio"}
    rig.queue.put("audio", "opus", b"sound", 0, 48_000)
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(senses)
        while not (wait([found], 0.5).done or is_held_up):
            rig.now += 0.1
            rig.queue.run_clock.beat()
        rig.send(KEY, every=0)
    assert found.result() == ({"sight", "hearing"} if is_held_up else {"hearing"})
