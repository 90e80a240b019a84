"""Several workers in one lane, as in a cluster."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from framelore.config.models import ModelSettings
from framelore.models.client import ModelError, ModelUnavailable, Priority, WorkerLost
from framelore.models.workers.dispatcher import Dispatcher, DispatchOptions
from framelore.models.workers.queue import Job, Lane
from framelore.models.workers.timeouts import DEFAULT_TIMEOUTS
from tests.models.workers.test_pool import call, wait_until


class Remote(nullcontext):
    """Fails at the step that `fault` names. A lost one never comes back."""

    def __init__(self, name, fault=None):
        super().__init__()
        self.name, self.fault, self.faults = name, fault, 0

    def wait_until_ready(self):
        if self.faults:
            threading.Event().wait()

    def holds(self, name):
        return self._step("idle", WorkerLost("away"), False)

    def load(self, *_):
        return self._step("load", ModelUnavailable("no such model here"), 1)

    def call(self, *_):
        return self._step("call", WorkerLost("its node died"), self.name)

    def _step(self, step, error, result):
        if step == self.fault:
            self.faults += 1
            raise error
        return result


@pytest.fixture
def lane():
    lane = Lane("sight", DEFAULT_TIMEOUTS)
    yield lane
    lane.close()


def join(lane, remote):
    (dispatcher := Dispatcher(lane, remote, DispatchOptions(ModelSettings(), None, DEFAULT_TIMEOUTS, None))).start()
    return dispatcher


def submit(lane):
    lane.add(job := Job(call("name")))
    return job.result


@pytest.mark.parametrize("faults", [["call"], ["idle", "call", "idle"]])
def test_a_call_whose_worker_is_lost_runs_elsewhere(lane, faults):
    result = submit(lane)
    for fault in faults:
        join(lane, remote := Remote("doomed", fault))
        wait_until(lambda remote=remote: remote.faults)
    join(lane, Remote("sound"))
    assert result.result(120) == "sound"


def test_a_call_that_brings_down_two_workers_is_not_given_a_third(lane):
    result = submit(lane)
    for remote in (remotes := [Remote(name, "call") for name in "abc"]):
        join(lane, remote)
    with pytest.raises(ModelError, match="its node died"):
        result.result(120)
    assert sum(remote.faults for remote in remotes) == 2


def test_a_node_that_lacks_a_model_leaves_its_calls_to_one_that_has_it(lane):
    sound = join(lane, Remote("sound"))
    wait_until(lambda: lane.can_load("detector"))
    join(lane, lacking := Remote("lacking", "load"))
    wait_until(lambda: lane.can_load("detector", besides=sound))

    def tried_there():
        assert submit(lane).result(120) == "sound"
        return lacking.faults

    wait_until(tried_there)
    assert [submit(lane).result(120) for _ in range(10)] == ["sound"] * 10
    assert lacking.faults == 1


def job_of(owner, priority):
    return Job(call("name", priority=priority, owner=owner))


@pytest.mark.parametrize(
    ("owner", "priority"), [("door", Priority.ARRIVAL), ("door", Priority.TRACKING), ("", Priority.QUESTION)]
)
def test_after_a_call_about_an_arrival_a_worker_stays_free_for_the_next(lane, monkeypatch, owner, priority):
    monkeypatch.setattr("framelore.models.workers.queue.FOLLOW_UP_SECONDS", 120)
    lane.add(other := job_of("street", Priority.TRACKING))
    lane.add(job_of("door", Priority.KEY_FRAMES))
    with ThreadPoolExecutor(1) as thread:
        taken = thread.submit(lane.take, "worker", job_of("door", Priority.ARRIVAL))
        wait_until(lambda: lane.can_load("detector"))
        lane.add(following := job_of(owner, priority))
        assert taken.result(120) is following
    assert lane.take("worker", job_of("door", Priority.TRACKING)) is other


def test_where_no_call_follows_one_about_an_arrival_the_others_go_on(lane):
    lane.add(other := job_of("street", Priority.TRACKING))
    assert lane.take("worker", job_of("door", Priority.ARRIVAL)) is other
