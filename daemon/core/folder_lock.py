"""The data folder's lock. A process that only borrows it leaves a marker file, which another removes to recall it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import structlog

from framelore.config.settings import Settings
from framelore.daemon.core.address import FILE_NAME as ADDRESS_FILE
from framelore.memory.store.disk_space import needing_room
from framelore.memory.store.store import FolderLocked, Store

log = structlog.get_logger()

FILE_NAME = "borrowed"
POLL_SECONDS = 0.2
RETURN_SECONDS = 120
"""How long a borrower has to finish the calls that are under way."""


@asynccontextmanager
async def open_store(settings: Settings, borrow: bool = False) -> AsyncIterator[Store]:
    marker, address = settings.data / FILE_NAME, settings.data / ADDRESS_FILE
    async with AsyncExitStack() as stack:
        store, deadline = None, 0.0
        while store is None:
            try:
                store = await stack.enter_async_context(Store(settings.data, settings))
            except FolderLocked:
                if _remove(marker) and not deadline:
                    log.info("waiting for `framelore mcp` to give the data folder back")
                    deadline = time.monotonic() + RETURN_SECONDS
                # A daemon may have come first, and it keeps the folder.
                if time.monotonic() > deadline or address.exists():
                    raise
                await asyncio.sleep(POLL_SECONDS)
        # Either was left by an earlier holder.
        _remove(marker)
        _remove(address)
        if borrow:
            with needing_room(settings.data):
                marker.touch()
        yield store


def is_recalled(data: Path) -> bool:
    return not (data / FILE_NAME).exists()


def _remove(marker: Path) -> bool:
    with suppress(OSError):
        marker.unlink()
        return True
    return False
