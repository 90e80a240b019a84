"""Ray's driver, which holds the lanes. Ray ends a driver whose head is lost, so it has a process of its own."""

import logging
import os
import threading
import time
from concurrent.futures import Future
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import ray

from framelore.config.cluster import ClusterSettings, LaneName
from framelore.config.errors import FrameloreError
from framelore.models.client import ModelError
from framelore.models.cluster.actor import ActorWorker, last_line, load_on_node
from framelore.models.runtime.process import describe_failure
from framelore.models.runtime.spawn import join_parent
from framelore.models.workers.dispatcher import Dispatcher, DispatchOptions
from framelore.models.workers.queue import LANE_OF, LANES, Job, Lane

ON_EVERY_NODE: frozenset[LaneName] = frozenset({"speech", "sight", "slow"})
"""Their work grows with the streams. The others mostly serve questions, which a single warm worker answers soonest."""
HEARTBEAT_SECONDS = 2


def connect(address: str) -> None:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except ray.exceptions.AuthenticationError:
        raise FrameloreError(
            f"Can't join the cluster at {address}: Ray's token is missing or wrong. Put the cluster's token in "
            "~/.ray/auth_token, or in RAY_AUTH_TOKEN."
        ) from None
    except Exception as error:
        raise FrameloreError(
            f"Can't join the cluster at {address}: {last_line(error).rstrip('.')}. This machine must be one of its "
            f"nodes, with the same Ray and Python: `ray start --address={address} --num-cpus=0`."
        ) from None


def working_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def placements_of(lane: LaneName, cluster: ClusterSettings, nodes: list[dict[str, Any]]) -> list[str | None]:
    """For each worker the id of the node that it is pinned to, or None where Ray may put it anywhere.

    A dead node's workers must not restart on the others, where they could crowd out a lane's only worker.
    """
    resources = cluster.workers_for(lane)
    if resources.count or lane not in ON_EVERY_NODE:
        return [None] * (resources.count or 1)
    sizes = ((node["NodeID"], node["Resources"]) for node in nodes)
    return [
        node_id for node_id, size in sizes if size["CPU"] >= resources.cpus and size.get("GPU", 0) >= resources.gpus
    ]


class Driver:
    """See pool.py for the other end, and for the messages."""

    def __init__(self, daemon: Connection) -> None:
        self._daemon = daemon
        self._cluster, self._settings, self._loader, self._timeouts = daemon.recv()
        self._lanes = {name: Lane(name, self._timeouts) for name in LANES}
        self._actors: dict[LaneName, list[ActorWorker]] = {name: [] for name in LANES}
        self._jobs: dict[int, Job] = {}
        self._send_lock = threading.Lock()

    def run(self) -> None:
        try:
            connect(self._cluster.address)
        except FrameloreError as error:
            self._send("refused", str(error))
            return
        threading.Thread(target=self._listen, daemon=True).start()
        own = ray.get_runtime_context().get_node_id()
        # A driver can't move to the node that replaces its own, so it ends, and another joins.
        while any(node["Alive"] and node["NodeID"] == own for node in ray.nodes()):
            nodes = working_nodes()
            for name, lane in self._lanes.items():
                self._reconcile(lane, placements_of(name, self._cluster, nodes))
                lane.fail_if_no_workers(self._why_no_workers(name))
            self._send("alive", len(nodes))
            time.sleep(HEARTBEAT_SECONDS)

    def _reconcile(self, lane: Lane, placements: list[str | None]) -> None:
        actors, missing = self._actors[lane.name], list(placements)
        for actor in list(actors):
            if actor.node_id in missing:
                missing.remove(actor.node_id)
            else:
                actors.remove(actor)
                actor.stop()
        for node_id in missing:
            self._add_worker(lane, node_id)

    def _add_worker(self, lane: Lane, node_id: str | None) -> None:
        resources, settings = self._cluster.workers_for(lane.name), self._settings
        if resources.cpus >= 1:
            settings = settings.model_copy(
                update={"threads": int(min(resources.cpus, settings.threads or resources.cpus))}
            )
        actor = ActorWorker(lane.name, resources, settings.threads, node_id)
        self._actors[lane.name].append(actor)
        options = DispatchOptions(
            settings, partial(load_on_node, self._loader), self._timeouts, partial(self._send, "timed")
        )
        Dispatcher(lane, actor, options).start()

    def _why_no_workers(self, name: LaneName) -> str:
        if fault := next((actor.fault for actor in self._actors[name] if actor.fault), None):
            return f"cluster: no {name} worker can start ({fault}). Run `framelore doctor`."
        resources = self._cluster.workers_for(name)
        size = f"{resources.cpus:g} CPUs and {resources.gpus:g} GPUs"
        return f"cluster.workers.{name}: no node has room for a worker with {size}."

    def _listen(self) -> None:
        try:
            while True:
                match self._daemon.recv():
                    case "run", number, call:
                        job = self._jobs[number] = Job(call)
                        job.result.add_done_callback(partial(self._reply, number))
                        self._lanes[LANE_OF[job.part]].add(job)
                    case "cancel", number:
                        if cancelled := self._jobs.get(number):
                            cancelled.result.cancel()
        finally:
            os._exit(0)

    def _reply(self, number: int, result: Future[Any]) -> None:
        del self._jobs[number]
        if result.cancelled():
            return
        error = result.exception()
        if isinstance(error, Exception) and not isinstance(error, FrameloreError):
            # The daemon would have to import Ray to read one of its errors.
            error = ModelError(f"The cluster failed a call ({describe_failure(error)}).")
        self._send("done", number, error, None if error else result.result())

    def _send(self, *message: object) -> None:
        with self._send_lock:
            self._daemon.send(message)


if __name__ == "__main__":
    try:
        Driver(join_parent()).run()
    finally:
        os._exit(0)
