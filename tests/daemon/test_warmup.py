"""Ready means warm. The pool and its lanes are real, and its workers are scripted."""

import asyncio
import threading
from contextlib import ExitStack, aclosing, asynccontextmanager

import pytest

from bench.support.scripted_daemon import SleepingModels
from framelore.config.models import ModelSettings
from framelore.config.settings import load_settings
from framelore.daemon import warmup
from framelore.daemon.connect import connect
from framelore.daemon.core.readiness import LOADING
from framelore.daemon.service import open_service
from framelore.daemon.warmup import WarmUp
from framelore.ingest.backlog import Backlog
from framelore.ingest.types.media import Frame
from framelore.models.adapters.registry import ADAPTERS
from framelore.models.client import ModelUnavailable
from framelore.models.workers import pool, prefetch
from framelore.models.workers.timeouts import Timeouts
from framelore.query.types.messages import Question
from tests.daemon.running import eventually, serving
from tests.memory.stored import said, watched
from tests.needs import PATIENCE, ROOT, free_port

SAMPLE = ROOT / "examples" / "sample.mp4"
PLANNING = {"parser", "sentences", "detector"}
TRACKING = {"detector", "appearance", "image_text", "phrases"}


class Machine:
    """Stands in for the worker processes. A load waits while its part is in `slow`, and fails while in `broken`."""

    def __init__(self):
        self.loads, self.processes, self.slow, self.broken = [], [], {}, set()
        self.unfetched = set()

    def __call__(self, *_, **__):
        self.processes.append(Process(self))
        return self.processes[-1]

    def kill(self, part):
        next(process for process in self.processes if process.holds(part)).models.clear()


class Process(ExitStack):
    def __init__(self, machine):
        super().__init__()
        self.machine, self.models = machine, {}

    def holds(self, name):
        return name in self.models

    seems_to_hold = holds

    def load(self, name, *_):
        self.machine.loads.append(name)
        if gate := self.machine.slow.get(name):
            gate.wait(PATIENCE)
        if name in self.machine.broken:
            raise ModelUnavailable(f"models.{name}: can't load it.")
        self.machine.unfetched.discard(name)
        self.models[name] = SleepingModels(0, name, None)
        return 1

    def call(self, name, method, arguments, _seconds):
        return getattr(self.models[name], method)(*arguments)

    def wait_until_ready(self):
        pass

    def end(self):
        pass


@pytest.fixture
def machine(monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "WorkerProcess", machine := Machine())
    monkeypatch.setattr(prefetch, "WorkerProcess", machine)
    monkeypatch.setattr(pool, "is_fetched", lambda skill, _: skill not in machine.unfetched)
    monkeypatch.setenv("FRAMELORE_MODELS__CACHE", str(tmp_path))
    with pool.LocalWorkers(ModelSettings(), timeouts=Timeouts(retry_load_seconds=0)) as machine.pool:
        yield machine


@asynccontextmanager
async def starting(tmp_path, machine, **flags):
    async with open_service(load_settings(data=tmp_path / "data", **flags), machine.pool, serving=True) as service:
        yield service, WarmUp(service.resources, service.registry, service.answerer, service.load, service.readiness)


def camera(*stages):
    return {"url": "rtsp://127.0.0.1:1/", "stages": stages}


async def is_true(check):
    async with asyncio.timeout(PATIENCE):
        while not check():
            await asyncio.sleep(0.002)


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ({}, ADAPTERS.keys() - {"chat", "voices", "reasoner"}),
        ({"defaults": {"stages": ["sightings"]}}, TRACKING),
        ({"streams": {"door": camera("sightings")}}, TRACKING),
        ({"streams": {"radio": camera("speech")}}, {"speech", "reranker", "reader"}),
        (
            {"streams": {"a": camera("key_frames"), "b": camera("screen_text")}},
            {"image_text", "phrases", "screen_text", "reranker", "reader"},
        ),
    ],
)
async def test_what_the_stages_and_their_questions_need_is_loaded_once_and_nothing_else(
    tmp_path, machine, flags, parts
):
    async with starting(tmp_path, machine, **flags) as (service, warm_up):
        assert [await warm_up.check(), await warm_up.check()] == [False, True]
        assert service.readiness.not_ready is None and sorted(machine.loads) == sorted(PLANNING | parts)


async def test_a_model_server_that_never_replies_is_not_waited_for(tmp_path, machine):
    connections = []
    async with await asyncio.start_server(
        lambda _, writer: connections.append(writer), "127.0.0.1", port := free_port()
    ):
        async with starting(tmp_path, machine, served={"url": f"http://127.0.0.1:{port}"}) as (service, warm_up):
            await warm_up.check()
            assert service.readiness.not_ready is None and "vision" not in machine.loads
        assert not connections


async def test_readyz_waits_for_a_model_and_again_when_its_worker_has_died(tmp_path, machine, monkeypatch):
    monkeypatch.setattr(warmup, "CHECK_SECONDS", 0.01)
    machine.slow["appearance"] = gate = threading.Event()
    async with serving(tmp_path / "data", machine.pool, until="/healthz", defaults={"stages": ["sightings"]}) as http:

        async def ready():
            return (await http.get("/readyz")).is_success

        for loads in (1, 2):
            await is_true(lambda own=loads: machine.loads.count("appearance") == own)
            reply = await http.get("/readyz")
            assert reply.status_code == 503 and LOADING in reply.text
            gate.set()
            await eventually(ready)
            gate.clear()
            if loads == 1:
                machine.kill("detector")
    assert [machine.loads.count(part) for part in ("detector", "image_text", "parser")] == [2, 2, 1]


async def test_a_model_that_cannot_be_loaded_is_named_and_costs_no_other(tmp_path, machine):
    machine.broken.add("speech")
    async with starting(tmp_path, machine) as (service, warm_up):
        await warm_up.check()
        assert service.readiness.not_ready == "models.speech: can't load it."
        assert service.readiness.can_answer and "reader" in machine.loads
        machine.broken.clear()
        await warm_up.check()
        assert service.readiness.not_ready is None


async def test_question_models_wait_while_a_stream_lags_but_not_for_good(tmp_path, machine, monkeypatch):
    monkeypatch.setattr(warmup, "GIVE_WAY_SECONDS", PATIENCE)
    async with starting(tmp_path, machine, defaults={"stages": ["sightings", "speech"]}) as (service, warm_up):
        ticks = iter(range(0, 10**9, 100))
        backlog = Backlog("sight", lambda: None, clock=lambda: next(ticks))
        backlog.put(Frame(0, warmup.PICTURE))
        with service.load.monitoring("door", {"sight": backlog}):
            service.load.review()
            checking = asyncio.create_task(warm_up.check())
            await is_true(lambda: "speech" in machine.loads)
            await asyncio.wait([checking], timeout=0.2)
            assert machine.loads == ["detector", "appearance", "image_text", "phrases", "speech"]
            checking.cancel()
            monkeypatch.setattr(warmup, "GIVE_WAY_SECONDS", 0)
            await warm_up.check()
        assert service.readiness.not_ready is None and "reader" in machine.loads


async def test_a_stream_that_is_added_gets_its_models(tmp_path, machine):
    async with starting(tmp_path, machine, streams={"door": camera("sightings")}) as (service, warm_up):
        await warm_up.check()
        await service.registry.add("radio", camera("speech"))
        await warm_up.check()
        assert {"speech", "reader"} < set(machine.loads) and "reasoner" not in machine.loads
        await service.resources.store.put([said(0, "hello")])
        await warm_up.check()
        assert "reasoner" in machine.loads


async def test_the_reasoner_is_fetched_once_there_is_talk_and_readiness_does_not_wait(tmp_path, machine):
    machine.unfetched, machine.slow["reasoner"] = {"reasoner"}, threading.Event()
    async with starting(tmp_path, machine) as (service, warm_up):
        assert [await warm_up.check(), await warm_up.check()] == [False, True] and "reasoner" not in machine.loads
        await service.resources.store.put([said(0, "hello")])
        await warm_up.check()
        await is_true(lambda: "reasoner" in machine.loads)
        assert await warm_up.check() and service.readiness.not_ready is None
        machine.slow["reasoner"].set()
        await is_true(lambda: not machine.pool.starting())
        assert await warm_up.check() and machine.loads.count("reasoner") == 1


async def test_a_question_that_a_model_is_too_late_for_says_so(tmp_path, machine):
    machine.slow["detector"] = gate = threading.Event()
    async with starting(tmp_path, machine) as (service, _):
        await service.resources.store.put([watched(0, 10)])
        question = Question(question="how many people came")
        patient = asyncio.create_task(service.answerer.answer(question, deadline=PATIENCE))
        await is_true(lambda: "detector" in machine.loads)
        answer = await service.answerer.answer(question, deadline=1)
        assert answer.status == "unknown" and "still being downloaded or loaded (detector)" in answer.answer
        gate.set()
        assert (await patient).value == 0


async def test_a_first_replay_fetches_side_by_side_what_its_stages_need(tmp_path, machine):
    gate, needed = threading.Event(), {"image_text", "speech", "sentences"}
    machine.unfetched, machine.slow = ADAPTERS.keys() - {"parser"}, dict.fromkeys(needed, gate)
    settings = load_settings(data=tmp_path / "data", defaults={"stages": ["speech", "key_frames", "episodes"]})
    async with (
        connect(settings, create=True, workers=machine.pool) as client,
        aclosing(client.replay({"files": [str(SAMPLE)]})) as reports,
    ):
        first = asyncio.create_task(anext(reports))
        await is_true(lambda: len(set(machine.loads)) >= len(needed))
        loading = set(machine.loads)
        gate.set()
        await first
    assert loading == needed
