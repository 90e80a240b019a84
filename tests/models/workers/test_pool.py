import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from framelore.config.models import ModelSettings
from framelore.models.client import Call, ModelError, ModelUnavailable, Priority
from framelore.models.workers.pool import LocalWorkers
from framelore.models.workers.timeouts import AdaptiveTimeout, Timeouts
from tests.models.workers.puppet import load_puppet
from tests.needs import ROOT


def call(method, *arguments, skill="detector", priority=Priority.QUESTION, owner=""):
    return Call(skill, method, arguments, priority, owner)


def puppets(folder, on_call=None, on_drop=None, threads=None, **timeouts):
    return LocalWorkers(
        ModelSettings(cache=folder, threads=threads),
        on_call,
        on_drop=on_drop,
        loader=load_puppet,
        timeouts=Timeouts(**timeouts),
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def occupy(workers, gate, skill="detector"):
    held = asyncio.create_task(workers.run(call("hold", gate, skill=skill)))
    await asyncio.to_thread(wait_until, gate.exists)
    return held


async def enqueue(workers, *calls):
    tasks = [asyncio.create_task(workers.run(each)) for each in calls]
    await asyncio.sleep(0)
    return tasks


@pytest.fixture
def workers(tmp_path):
    with puppets(tmp_path) as workers:
        yield workers


def test_a_model_loads_once_on_first_use_whatever_the_event_loop(tmp_path):
    timed = []
    with puppets(tmp_path, lambda skill, seconds: timed.append(skill)) as workers:
        assert not (tmp_path / "loads").exists()
        asyncio.run(workers.run(call("note", "a")))
        assert asyncio.run(workers.run(call("note", "b"))) == ["a", "b"]
    assert (tmp_path / "loads").read_text().split() == ["detector"]
    assert timed == ["detector", "detector"]


async def test_waiting_calls_run_by_priority_and_owners_take_turns(workers, tmp_path):
    held = await occupy(workers, tmp_path / "gate")
    tasks = await enqueue(
        workers,
        call("note", "caption", priority=Priority.MEMORY),
        *(call("note", owner, priority=Priority.TRACKING, owner=owner) for owner in ["door", "door", "yard"]),
        call("note", "question"),
    )
    (tmp_path / "gate").unlink()
    await asyncio.gather(held, *tasks)
    assert tasks[0].result() == ["question", "door", "yard", "door", "caption"]


async def test_a_full_queue_drops_the_least_urgent_call(tmp_path):
    drops = []
    with puppets(tmp_path, on_drop=lambda: drops.append(1), waiting_calls=1) as workers:
        await occupy(workers, tmp_path / "gate")
        caption, question = await enqueue(workers, call("note", "c", priority=Priority.MEMORY), call("note", "q"))
        with pytest.raises(ModelError, match="Too many calls"):
            await caption
        (tmp_path / "gate").unlink()
        assert await question == ["q"]
    assert len(drops) == 1


async def test_a_cancelled_call_never_runs_and_frees_its_place(tmp_path):
    with puppets(tmp_path, waiting_calls=1) as workers:
        running = await occupy(workers, tmp_path / "gate")
        (waiting,) = await enqueue(workers, call("note", "cancelled"))
        waiting.cancel()
        running.cancel()
        await asyncio.wait([waiting, running])
        (kept,) = await enqueue(workers, call("note", "kept"))
        (tmp_path / "gate").unlink()
        assert await kept == ["kept"]


@pytest.mark.parametrize(
    ("method", "message", "remembered"),
    [
        ("fail", r"detector model failed \(ValueError: bad tensor\)", ["before"]),
        ("unpicklable", "detector model failed", ["before"]),
        ("crash", "died", []),
        ("gorge", "detector model ran out of memory", []),
    ],
)
async def test_a_failure_costs_that_call_only(workers, method, message, remembered):
    _, failing, after = await enqueue(workers, call("note", "before"), call(method), call("note", "after"))
    with pytest.raises(ModelError, match=message):
        await failing
    assert await after == [*remembered, "after"]


async def test_a_hung_worker_is_replaced(tmp_path):
    with puppets(tmp_path, call_seconds=2) as workers:
        first = await workers.run(call("pid"))
        with pytest.raises(ModelError, match="no reply"):
            await workers.run(call("freeze", tmp_path / "gate"))
        assert has_ended(first)
        assert await workers.run(call("pid")) != first


async def test_a_stopped_detector_is_given_up_long_before_a_slow_model_would_be(tmp_path):
    with puppets(tmp_path, sight_seconds=1) as workers:
        os.kill(await workers.run(call("pid")), signal.SIGSTOP)
        with pytest.raises(ModelError, match=r"no reply in \d{1,2} s"):
            # More than a socket holds, so that even sending it blocks.
            await workers.run(call("note", bytes(10_000_000)))


def test_the_time_that_a_model_of_sight_may_take_follows_its_pace():
    watch = AdaptiveTimeout(Timeouts())
    assert watch.limit("detector", 1) == 300
    for part in ("detector", "appearance", "vision"):
        watch.record(part, 2, 1.0)
    assert [watch.limit("detector", 1), watch.limit("appearance", 20), watch.limit("vision", 1)] == [30, 100, 300]
    watch.back_off("detector", 1)
    assert watch.limit("detector", 1) == 60
    for _ in range(100):
        watch.record("detector", 1, 0.5)
    assert watch.limit("detector", 1) == 30


async def gathered(workers, gate, *calls):
    """The outcomes of calls that wait together."""
    held = await occupy(workers, gate)
    tasks = await enqueue(workers, *calls)
    gate.unlink()
    return (await asyncio.gather(held, *tasks, return_exceptions=True))[1:]


def looks(*words):
    return [call("detect", word, word.upper(), priority=Priority.TRACKING, owner=word[0]) for word in words]


async def test_calls_that_wait_together_are_one_batch_only_where_batches_pay(workers, tmp_path):
    gate, timed = tmp_path / "gate", []
    assert await gathered(workers, gate, *looks("a", "b")) == [("a", "A", ["a"]), ("b", "B", ["b"])]

    (tmp_path / "gpu").touch()
    with puppets(tmp_path, lambda skill, _: timed.append(skill)) as batching:
        assert await batching.run(*looks("lone")) == ("lone", "LONE", ["lone"])
        found = await gathered(batching, gate, *looks("a1", "a2", "a3", "b1", "c1"))
        assert [result[:2] for result in found] == [(word, word.upper()) for word in ("a1", "a2", "a3", "b1", "c1")]
        assert (found[0][2], found[2][2]) == (["a1", "b1", "c1", "a2"], ["a3"])
        assert len(timed) == 7

        wanted = [("image_text", "ab"), ("appearance", "x"), ("image_text", "cde"), ("image_text", "f")]
        found = await gathered(batching, gate, *(call("embed_images", list(text), skill=s) for s, text in wanted))
        assert found == [[("a", 3), ("b", 3)], [("x", 1)], [("c", 3), ("d", 3), ("e", 3)], [("f", 3)]]

        for trick in ("fail", "crash"):
            before, bad, after = await gathered(batching, gate, *looks("a", trick, "z"))
            assert (before[0], type(bad), after[0]) == ("a", ModelError, "z")


async def test_a_worker_starts_light_goes_first_when_memory_is_short_and_keeps_to_its_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with puppets(tmp_path, threads=1) as workers:
        heavy = {"torch", "transformers", "openvino", "lancedb", "av", "ray", "structlog", "fastapi"}
        assert not heavy & await workers.run(call("imported"))
        assert Path(f"/proc/{await workers.run(call('pid'))}/oom_score_adj").read_text() == "800\n"
        assert await workers.run(call("threads_of_libraries")) == (1, 1)


async def test_a_worker_killed_while_idle_costs_no_call(workers):
    pid = await workers.run(call("pid"))
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert await workers.run(call("pid")) != pid


@pytest.mark.parametrize(("retry_seconds", "tries"), [(600, 1), (0, 2)])
async def test_a_model_that_failed_to_load_fails_at_once_for_a_while(tmp_path, retry_seconds, tries):
    (tmp_path / "no-detector").touch()
    with puppets(tmp_path, retry_load_seconds=retry_seconds) as workers:
        for attempt in (workers.load(["detector"]), workers.run(call("pid"))):
            with pytest.raises(ModelUnavailable, match=r"models\.detector: not today"):
                await attempt
        assert await workers.run(call("note", "fine", skill="appearance")) == ["fine"]
    assert (tmp_path / "loads").read_text().split().count("detector") == tries


async def test_a_question_does_not_wait_for_speech_or_a_caption(workers, tmp_path):
    held = [await occupy(workers, tmp_path / skill, skill) for skill in ("speech", "vision", "detector")]
    assert await workers.run(call("note", "q", skill="reader")) == ["q"]
    assert not any(task.done() for task in held)
    for skill in ("speech", "vision", "detector"):
        (tmp_path / skill).unlink()
    await asyncio.gather(*held)


async def test_sight_yields_to_speech_and_generation_to_both(workers):
    assert await workers.run(call("niceness", skill="speech")) == os.nice(0)
    assert await workers.run(call("niceness")) == min(os.nice(0) + 3, 19)
    assert await workers.run(call("niceness", skill="vision")) == min(os.nice(0) + 12, 19)


async def test_a_worker_outlasts_the_signals_that_stop_the_daemon(workers):
    pid = await workers.run(call("pid"))
    os.kill(pid, signal.SIGINT)
    os.kill(pid, signal.SIGTERM)
    assert await workers.run(call("pid")) == pid


async def test_closing_ends_the_processes_and_fails_the_calls_left(tmp_path):
    with puppets(tmp_path) as workers:
        pid = await workers.run(call("pid"))
        tasks = [await occupy(workers, tmp_path / "gate"), *await enqueue(workers, call("pid"))]
    assert has_ended(pid)
    for left in (*tasks, workers.run(call("pid"))):
        with pytest.raises(ModelError):
            await left


UNGUARDED_SCRIPT = """
import asyncio, pathlib, sys
from tests.models.workers.test_pool import call, puppets
folder = pathlib.Path(sys.argv[1])
with puppets(folder) as workers:
    asyncio.run(workers.run(call("chatter")))
    print(asyncio.run(workers.run(call("pid"))), flush=True)
    asyncio.run(workers.run(call("convert", folder / "gate")))
"""
QUIET = "import structlog; structlog.configure(logger_factory=structlog.ReturnLoggerFactory())"


def test_the_worker_of_a_plain_script_keeps_off_stdout_and_dies_with_it_as_does_its_converter(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(QUIET + UNGUARDED_SCRIPT)
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, script, tmp_path], stdout=subprocess.PIPE, env=environment) as parent:
        try:
            wait_until((tmp_path / "gate").exists)
        finally:
            parent.kill()
        pid = int(parent.stdout.read())
    wait_until(lambda: has_ended(pid) and has_ended(int((tmp_path / "gate.pid").read_text())))
