"""`framelore mcp`: an assistant keeps it running for days, so it releases the data folder on request."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from importlib import import_module
from typing import Any

from framelore.config.settings import Settings
from framelore.daemon.connect import connect
from framelore.daemon.core.address import read_address
from framelore.daemon.core.folder_lock import POLL_SECONDS, is_recalled
from framelore.daemon.http.client import Client
from framelore.daemon.mcp.routes import ClientFactory
from framelore.daemon.mcp.tools import build_server
from framelore.memory.store.store import FolderLocked
from framelore.models.client import Workers

IDLE_SECONDS = 600
"""Then the folder and the models' memory are released. The next call loads the models again."""
WAIT_SECONDS = 10
"""For a short command to end, or a daemon to begin listening. Longer, and an assistant gives up on the call."""


async def serve_stdio(settings: Settings, server: str | None) -> None:
    """Until stdin ends. Cancelling it gives the folder back and ends the process."""
    try:
        async with AsyncExitStack() as stack:
            if server:
                remote = await stack.enter_async_context(connect(settings, server))
                get_client: ClientFactory = lambda: nullcontext(remote)  # noqa: E731
            else:
                get_client = (await stack.enter_async_context(borrowing(settings))).client
            await asyncio.shield(build_server(get_client, may_change=True).run_stdio_async())
    except asyncio.CancelledError:
        # The SDK reads stdin in a thread that nothing can interrupt, and a plain exit would wait for it.
        os._exit(0)


class Borrower:
    """Connects again for each run of calls, since a daemon may have started or stopped meanwhile."""

    def __init__(self, settings: Settings, workers: Workers | None) -> None:
        self._settings = settings
        self._workers = workers
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._opening = asyncio.Lock()
        self._calls = 0
        self._used = time.monotonic()

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        async with self._opening:
            client = self._client if self._client and self._is_usable(self._client) else await self._open()
            self._calls += 1
        try:
            yield client
        finally:
            self._calls -= 1
            self._used = time.monotonic()

    async def aclose(self) -> None:
        if self._holder:
            self._holder.cancel()
            await asyncio.wait([self._holder])

    async def _open(self) -> Client:
        if self._holder:
            await asyncio.wait([self._holder])
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        # A connection must be closed by the task that opened it.
        self._holder = holder = asyncio.create_task(self._hold(opened))
        either: list[asyncio.Future[Any]] = [opened, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if holder.done():
            holder.result()
        return opened.result()

    async def _hold(self, opened: asyncio.Future[Client]) -> None:
        # It takes seconds, in which the assistant's pings must still be answered.
        await asyncio.to_thread(import_module, "framelore.daemon.http.app")
        async with AsyncExitStack() as stack:
            client = await self._connect(stack)
            self._client, self._used = client, time.monotonic()
            opened.set_result(client)
            try:
                await asyncio.sleep(POLL_SECONDS)
                while self._calls or self._is_in_use(client):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
            finally:
                self._client = None
                recalled = self._is_wanted(client)
        if recalled:
            # Else the next call would take the folder again before the other has looked.
            await asyncio.sleep(5 * POLL_SECONDS)

    async def _connect(self, stack: AsyncExitStack) -> Client:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                return await stack.enter_async_context(connect(self._settings, workers=self._workers, borrow=True))
            except FolderLocked:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(POLL_SECONDS)

    def _is_usable(self, client: Client) -> bool:
        if client.holds_folder:
            return not self._is_wanted(client)
        return client.speaks_to(read_address(self._settings.data))

    def _is_wanted(self, client: Client) -> bool:
        return client.holds_folder and is_recalled(self._settings.data)

    def _is_in_use(self, client: Client) -> bool:
        recent = time.monotonic() - self._used < IDLE_SECONDS
        return client.holds_folder and recent and not self._is_wanted(client)


@asynccontextmanager
async def borrowing(settings: Settings, workers: Workers | None = None) -> AsyncIterator[Borrower]:
    borrower = Borrower(settings, workers)
    try:
        yield borrower
    finally:
        await borrower.aclose()
