"""The metrics that are measured at scrape time."""

import asyncio
import shutil

from framelore.daemon.core.metrics import Metrics
from framelore.daemon.service import Service
from framelore.memory.retention.grace import Grace
from framelore.models.served.router import ModelServers


async def render_metrics(service: Service, upload_bytes: int) -> bytes:
    metrics, resources = service.metrics, service.resources
    disk = await asyncio.to_thread(shutil.disk_usage, resources.settings.data)
    metrics.disk_free.set(disk.free)
    metrics.disk_size.set(disk.total)
    metrics.storage_bytes.labels("memory").set(await asyncio.to_thread(resources.store.size))
    metrics.storage_bytes.labels("clips").set(resources.footage.size())
    metrics.storage_bytes.labels("uploads").set(upload_bytes)
    if service.outbox:
        for target, count in (await service.outbox.waiting()).items():
            metrics.alerts_waiting.labels(target).set(count)
    if isinstance(resources.served, ModelServers):
        measure_servers(resources.served, metrics)
    measure_ageing(service.grace, metrics)
    for row in service.watches.rows():
        metrics.watch_broken.labels(row.name).set(row.enabled and row.error is not None)
    metrics.lag.clear()
    for name, stream in service.live.items():
        metrics.backfill_left.labels(name).set(stream.backfill.seconds_left())
        if stream.state not in ("paused", "ended"):
            for stage, lag in stream.lags().items():
                metrics.lag.labels(name, stage).set(lag)
    return metrics.render()


def measure_ageing(grace: Grace, metrics: Metrics) -> None:
    metrics.deletion_wait.clear()
    for labels, seconds in grace.seconds_left().items():
        metrics.deletion_wait.labels(*labels).set(seconds)
    metrics.stream_kept.clear()
    for stream in grace.kept:
        metrics.stream_kept.labels(stream).set(1)


def measure_servers(servers: ModelServers, metrics: Metrics) -> None:
    for endpoint, up in servers.up().items():
        metrics.model_server_up.labels(endpoint).set(up)
    for use, for_question in (("questions", True), ("background", False)):
        if (left := servers.budget.left(for_question)) is not None:
            metrics.budget_left.labels(use).set(left)
            metrics.budget_spent.labels(use).set(servers.budget.is_spent(for_question))
