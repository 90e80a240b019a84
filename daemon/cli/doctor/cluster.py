"""Whether the Ray cluster can be joined, and can run the workers that the settings ask for."""

from collections.abc import Iterator
from importlib.metadata import version

from framelore.config.cluster import ClusterSettings, LaneName
from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.models.cluster.pool import JOIN_SECONDS, require_ray, why_unreachable
from framelore.models.cluster.resources import INSPECT_SECONDS, ClusterNode, ClusterResources
from framelore.models.runtime.process import WorkerProcess


def check_cluster(settings: Settings) -> list[Finding]:
    """It blocks. It starts no worker, so a running daemon is not disturbed."""
    try:
        require_ray()
        if cause := why_unreachable(settings.cluster.address or ""):
            return [Finding("cluster", "failed", f"{cause} Start its head, or check cluster.address.")]
        with WorkerProcess() as driver:
            driver.load("cluster", ClusterResources, (settings.cluster, settings.models))
            nodes, counts = driver.call("cluster", "take", (), JOIN_SECONDS + INSPECT_SECONDS)
    except FrameloreError as error:
        return [Finding("cluster", "failed", str(error))]
    return list(judge(settings.cluster, nodes, counts))


def judge(cluster: ClusterSettings, nodes: list[ClusterNode], counts: dict[LaneName, int]) -> Iterator[Finding]:
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    wanted_cpus = round(sum(count * cluster.workers_for(lane).cpus for lane, count in counts.items()), 4)
    wanted_gpus = round(sum(count * cluster.workers_for(lane).gpus for lane, count in counts.items()), 4)
    found = (
        f"Working nodes: {len(nodes)}. {sum(counts.values())} workers reserve {wanted_cpus:g} of {cpus:g} CPUs "
        f"and {wanted_gpus:g} of {gpus:g} GPUs."
    )
    if wanted_cpus > cpus or wanted_gpus > gpus:
        yield Finding("cluster", "failed", f"{found} Add a node, or ask for less in cluster.workers.")
    elif gpus and not wanted_gpus:
        yield Finding("cluster", "warning", f"{found} To use the GPUs, set `gpus` in cluster.workers.")
    else:
        yield Finding("cluster", "ok", found)
    for lane in counts if nodes else ():
        needs = cluster.workers_for(lane)
        if not any(needs.cpus <= node.cpus and needs.gpus <= node.gpus for node in nodes):
            text = f"No one node has {needs.cpus:g} CPUs and {needs.gpus:g} GPUs. Ask for less."
            yield Finding(f"cluster.workers.{lane}", "failed", text)
    yield from map(_judge_node, nodes)


def _judge_node(node: ClusterNode) -> Finding:
    check, own = f"node {node.address}", version("framelore")
    if node.fault or node.version != own:
        found = node.fault or f"It has framelore {node.version}"
        return Finding(check, "failed", f"{found.rstrip('.')}. Install framelore {own} in the Python that runs Ray.")
    if node.unfetched:
        return Finding(check, "warning", f"Not downloaded: {', '.join(node.unfetched)}. Run `framelore models` there.")
    return Finding(check, "ok", f"It has framelore {own} and every model.")
