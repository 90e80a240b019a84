"""Inspects a cluster's nodes for `doctor`. It runs in a process of its own, as a driver must."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import get_args

from framelore.config.cluster import ClusterSettings, LaneName
from framelore.config.models import ModelSettings
from framelore.models.runtime.fetched import is_fetched
from framelore.models.skills import Skill
from framelore.models.workers.queue import LANES

INSPECT_SECONDS = 60


@dataclass(frozen=True)
class ClusterNode:
    address: str
    cpus: float
    gpus: float
    version: str | None = None
    """Of framelore."""
    unfetched: tuple[Skill, ...] = ()
    fault: str | None = None


class ClusterResources:
    def __init__(self, cluster: ClusterSettings, settings: ModelSettings) -> None:
        self._cluster = cluster
        self._settings = settings

    def take(self) -> tuple[list[ClusterNode], dict[LaneName, int]]:
        """The nodes that can hold workers, and how many workers of each kind are wanted. It reserves nothing."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        from framelore.models.cluster.actor import last_line
        from framelore.models.cluster.driver import connect, placements_of, working_nodes

        connect(self._cluster.address or "")
        found, task = working_nodes(), ray.remote(inspect_node)
        strategies = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in found]
        replies = [
            task.options(num_cpus=0, scheduling_strategy=strategy).remote(self._settings) for strategy in strategies
        ]
        ray.wait(replies, num_returns=len(replies), timeout=INSPECT_SECONDS)
        nodes = []
        for node, reply in zip(found, replies, strict=True):
            size = (node["NodeManagerAddress"], node["Resources"]["CPU"], node["Resources"].get("GPU", 0))
            try:
                nodes.append(ClusterNode(*size, *ray.get(reply, timeout=1)))
            except ray.exceptions.RayError as error:
                nodes.append(ClusterNode(*size, fault=last_line(error)))
        return nodes, {lane: len(placements_of(lane, self._cluster, found)) or 1 for lane in LANES}


def inspect_node(settings: ModelSettings) -> tuple[str, tuple[Skill, ...]]:
    from framelore.models.cluster.actor import as_on_this_node

    own = as_on_this_node(settings)
    return version("framelore"), tuple(skill for skill in get_args(Skill) if not is_fetched(skill, own))
