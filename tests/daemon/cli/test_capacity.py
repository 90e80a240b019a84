"""The doctor's word on how many streams fit."""

import re
import time

import pytest

from framelore.config.settings import Settings
from framelore.daemon.cli.doctor import capacity
from framelore.daemon.cli.doctor.capacity import check_capacity
from framelore.daemon.cli.doctor.timing import time_call
from framelore.models.runtime.process import WorkerProcess

SECONDS = {"detector": 0.5, "image_text": 0.1, "appearance": 0.1, "vision": 4, "speech": 0.5, "frame": 0.01}
ROOMY = 8_000_000_000


@pytest.fixture(autouse=True)
def round_rates(monkeypatch):
    """At SECONDS, a busy camera takes 0.7 cores, a still one 0.1, and talk 0.25."""
    monkeypatch.setattr(capacity, "BUSY", {"detector": 0.4, "vision": 0.1, "frame": 10})
    monkeypatch.setattr(capacity, "STILL", {"detector": 0.08, "vision": 0.01, "frame": 2})
    monkeypatch.setattr(capacity, "TALK", {"speech": 0.5})


def verdict(streams=0, seconds=SECONDS, cores=2, **settings):
    [finding] = check_capacity(Settings(**settings), [f"s{n}" for n in range(streams)], seconds, cores, ROOMY)
    return finding


def test_it_says_how_many_of_each_kind_fit():
    found = verdict(3, cores=2.1)
    assert found.status == "ok"
    assert "2 busy cameras, or 15 mostly still cameras, or 6 talking streams" in found.text
    assert "3 streams busy, they take 0.9 cores" in found.text


def test_too_many_streams_get_what_to_turn_down_best_first_and_following_it_helps():
    found = verdict(12)
    assert found.status == "warning"
    assert re.findall(r"(captions|detector_size|fps)[^(]*\(saves (\d+)%", found.text) == [
        ("captions", "47"),
        ("detector_size", "16"),
        ("fps", "7"),
    ]
    assert verdict(12, defaults={"stages": ["sightings"]}).status == "ok"


def test_a_slow_machine_says_so_before_it_has_a_stream_and_names_nothing_that_is_down_already():
    found = verdict(cores=0.25, defaults={"stages": ["sightings"], "fps": 2}, models={"detector_size": 320})
    assert found.status == "warning" and "0 busy cameras" in found.text and "saves" not in found.text


def test_served_captions_cost_nothing_unless_the_stream_is_local():
    served = {"url": "http://127.0.0.1:1"}
    assert "takes 0.3 cores" in verdict(served=served).text
    assert "takes 0.7 cores" in verdict(served=served, defaults={"local": True}).text


def test_what_could_not_be_timed_is_named():
    assert "leaves out models.speech" in verdict(seconds={k: v for k, v in SECONDS.items() if k != "speech"}).text
    assert "until models.detector loads" in verdict(seconds={"frame": 0.01}).text


def test_little_memory_is_a_warning():
    assert [one.check for one in check_capacity(Settings(), [], SECONDS, 2, 2_000_000_000)] == ["memory", "capacity"]


class Spinner:
    """Its first call is slow, as a runtime's is, and each call also waits."""

    spin = 0.3

    def detect(self, _image):
        until, self.spin = time.process_time() + self.spin, 0.05
        while time.process_time() < until:
            pass
        time.sleep(0.3)


def test_a_call_is_timed_warm_and_by_the_cpu():
    with WorkerProcess() as worker:
        worker.load("detector", Spinner, ())
        assert 0.05 <= time_call(worker, "detector") < 0.3
