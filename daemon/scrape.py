"""The metrics that are measured when they are asked for."""

import asyncio
import shutil

from framelore.daemon.service import Service


async def render_metrics(service: Service) -> bytes:
    metrics, resources = service.metrics, service.resources
    disk = await asyncio.to_thread(shutil.disk_usage, resources.settings.data)
    metrics.disk_free.set(disk.free)
    metrics.disk_size.set(disk.total)
    metrics.storage_bytes.labels("memory").set(await asyncio.to_thread(resources.store.size))
    metrics.storage_bytes.labels("clips").set(resources.footage.size())
    for name, stream in service.live.items():
        for stage, lag in stream.lags().items():
            metrics.lag.labels(name, stage).set(lag)
    return metrics.render()
