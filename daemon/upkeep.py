"""Keeps the data folder within its bounds while the daemon runs."""

import asyncio

import structlog

from framelore.daemon.service import Service

log = structlog.get_logger()

PRUNE_EVERY_SECONDS = 60


async def keep_up(service: Service) -> None:
    while True:
        try:
            await service.resources.footage.prune()
        except OSError as error:
            log.error("old clips could not be removed", cause=str(error))
        await asyncio.sleep(PRUNE_EVERY_SECONDS)
