"""Workers as Ray actors, with puppets for models."""

import asyncio
import importlib.util
import os
import signal
from pathlib import Path

import pytest

from framelore.config.cluster import ClusterSettings
from framelore.config.errors import InputError
from framelore.config.models import ModelSettings
from framelore.config.settings import load_settings
from framelore.daemon.cli.doctor.cluster import check_cluster, judge
from framelore.models.client import ModelError, ModelUnavailable, Priority
from framelore.models.cluster.driver import placements_of
from framelore.models.cluster.pool import ClusterWorkers
from framelore.models.cluster.resources import ClusterNode
from framelore.models.workers.timeouts import Timeouts
from tests.daemon.running import eventually
from tests.models.workers.puppet import load_puppet
from tests.models.workers.test_pool import call, enqueue, has_ended, occupy, wait_until
from tests.servers.ray_nodes import ADDRESS, Nodes, in_own_network, processes_of

NO_ROOM = {"gpus": 1}


async def worker_pid(workers):
    async def ask():
        try:
            return await workers.run(call("pid"))
        except ModelUnavailable:
            return None

    return await eventually(ask)


async def calls_keep_their_order(workers, gate):
    held = await occupy(workers, gate, "appearance")
    *tasks, withdrawn = await enqueue(
        workers,
        call("note", "caption", priority=Priority.MEMORY),
        *(call("note", owner, priority=Priority.TRACKING, owner=owner) for owner in ["door", "door", "yard"]),
        call("note", "question"),
        call("note", "withdrawn"),
    )
    withdrawn.cancel()
    await asyncio.wait([withdrawn])
    # Messages keep their order, so the driver has all of those once it has refused this one.
    with pytest.raises(ModelUnavailable, match=r"workers\.reasoning: no node has room .* 1 GPUs"):
        await workers.run(call("pid", skill="reasoner"))
    gate.unlink()
    await asyncio.gather(held, *tasks)
    assert tasks[0].result() == ["question", "door", "yard", "door", "caption"], tasks[0].result()


async def a_cluster_comes_and_goes(folder):
    folder, elsewhere = Path(folder), dict.fromkeys(["speech", "text", "reasoning", "slow"], NO_ROOM)
    cluster = ClusterSettings(address=ADDRESS, workers={**elsewhere, "sight": {"cpus": 1}})
    timeouts, timed = Timeouts(placement_seconds=0, sight_seconds=5, heartbeat_seconds=12), []
    settings = ModelSettings(cache=folder)
    workers = ClusterWorkers(
        cluster, settings, lambda skill, _: timed.append(skill), loader=load_puppet, timeouts=timeouts
    )
    with Nodes() as nodes:
        with workers:
            with pytest.raises(ModelUnavailable, match="is away: Connection refused"):
                await workers.run(call("pid"))
            await nodes.start(cpus=1)
            first = await worker_pid(workers)
            assert timed == ["detector"]
            assert (await workers.run(call("environment")))["OMP_NUM_THREADS"] == "1"
            with pytest.raises(ModelError, match="ValueError: bad tensor"):
                await workers.run(call("fail"))

            os.kill(first, signal.SIGKILL)
            assert await worker_pid(workers) != first

            # A hung actor is replaced.
            second = await worker_pid(workers)
            with pytest.raises(ModelError):
                await workers.run(call("freeze", folder / "frozen"))
            await asyncio.to_thread(wait_until, lambda: has_ended(second))

            await worker_pid(workers)
            held = await occupy(workers, folder / "gate", "appearance")
            nodes.kill_all()
            with pytest.raises(ModelUnavailable):
                await held
            (folder / "gate").unlink()
            await nodes.start(cpus=1)
            last = await worker_pid(workers)
            await calls_keep_their_order(workers, folder / "gate")
        await asyncio.to_thread(wait_until, lambda: has_ended(last))


@pytest.mark.real
async def test_actors_keep_the_order_of_calls_and_a_cluster_is_joined_whenever_it_is_there(tmp_path):
    await in_own_network(a_cluster_comes_and_goes, tmp_path)


async def a_node_is_replaced(folder):
    half = {"cpus": 0.5}
    kinds = {**dict.fromkeys(["speech", "reasoning", "slow"], NO_ROOM), "sight": half, "text": half}
    cluster = ClusterSettings(address=ADDRESS, workers=kinds)

    def hosts_on(node):
        return {process.pid for process in processes_of(node)}

    with Nodes() as nodes:
        await nodes.start(cpus=0)
        first = await nodes.start(cpus=1)
        with ClusterWorkers(cluster, ModelSettings(cache=Path(folder)), loader=load_puppet) as workers:

            async def sees_on(node):
                # With calls side by side, one is left for each worker.
                pids = await asyncio.gather(*(workers.run(call("pid")) for _ in range(8)))
                return hosts_on(node) & set(pids)

            assert await workers.run(call("pid", skill="parser")) in hosts_on(first)
            second = await nodes.start(cpus=1)
            seeing = await eventually(lambda: sees_on(second))
            nodes.kill(first)
            assert await workers.run(call("pid", skill="parser")) in hosts_on(second)
            assert await sees_on(second) == seeing
            third = await nodes.start(cpus=1)
            await eventually(lambda: sees_on(third))


@pytest.mark.real
@pytest.mark.thorough
async def test_a_dead_nodes_sight_leaves_the_room_to_the_only_text_worker_and_a_new_node_gets_its_own(tmp_path):
    await in_own_network(a_node_is_replaced, tmp_path)


def test_by_default_each_node_that_is_large_enough_has_its_own_worker():
    nodes = [{"NodeID": "small", "Resources": {"CPU": 1}}, {"NodeID": "large", "Resources": {"CPU": 4, "GPU": 1}}]

    def homes(lane, **needs):
        return placements_of(lane, ClusterSettings(workers={lane: needs}), nodes)

    assert homes("sight") == ["small", "large"]
    assert homes("sight", gpus=0.5) == homes("speech", cpus=2) == ["large"]
    assert (homes("text"), homes("sight", count=3), homes("slow", gpus=2)) == ([None], [None] * 3, [])


def test_a_cluster_without_ray_is_refused_with_the_way_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    settings = load_settings(cluster={"address": ADDRESS})
    with pytest.raises(InputError, match=r"pip install 'framelore\[ray\]'"):
        ClusterWorkers(settings.cluster, settings.models)
    assert [(one.status, "framelore[ray]" in one.text) for one in check_cluster(settings)] == [("failed", True)]


@pytest.mark.parametrize(
    ("cluster", "fault"),
    [
        ({"address": "ray://head:10001"}, "HOST:PORT"),
        ({"address": "head"}, "HOST:PORT"),
        ({"workers": {"sight": {"gpus": 1.5}}}, "whole number"),
        ({"workers": {"seeing": {}}}, "'sight'"),
    ],
)
def test_wrong_cluster_settings_are_named(cluster, fault):
    with pytest.raises(InputError, match=fault):
        load_settings(cluster=cluster)


def test_the_doctor_finds_what_a_cluster_lacks():
    cluster = ClusterSettings(workers={"sight": {"cpus": 6}})
    nodes = [ClusterNode("10.0.0.1", 4, 1, "0.0.1"), ClusterNode("10.0.0.2", 4, 0, fault="No module named 'framelore'")]
    found = {one.check: (one.status, one.text) for one in judge(cluster, nodes, {"sight": 1})}
    assert [status for status, _ in found.values()] == ["warning", "failed", "failed", "failed"]
    assert "`gpus`" in found["cluster"][1] and "6 CPUs" in found["cluster.workers.sight"][1]
    assert "0.0.1" in found["node 10.0.0.1"][1] and "No module" in found["node 10.0.0.2"][1]
    assert next(judge(cluster, nodes, {"sight": 2})).status == "failed"
