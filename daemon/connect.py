"""Connects a command to a memory: through the daemon that holds it, else in this process, by the same routes."""

import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

import httpx

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.daemon.core.address import KEY_HEADER, read_address
from framelore.daemon.http.client import Client

if TYPE_CHECKING:
    from framelore.daemon.service import Service
    from framelore.models.client import Workers

# A replay or a sweep may take any time, so only connecting has a limit.
TIMEOUT = httpx.Timeout(None, connect=5)


@asynccontextmanager
async def connect(
    settings: Settings,
    server: str | None = None,
    create: bool = False,
    workers: "Workers | None" = None,
    borrow: bool = False,
) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        service = None
        if server:
            http = _remote(server, settings)
        elif not (create or settings.data.is_dir()):
            raise InputError(f"There is no memory in {settings.data}. Replay a recording, or give --data or --server.")
        else:
            http, service = await _open_or_attach(stack, settings, workers, borrow)
        yield Client(await stack.enter_async_context(http), service)


def _remote(server: str, settings: Settings) -> httpx.AsyncClient:
    token = settings.token or settings.read_token
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    # httpx's complaint quotes the part of the URL that it can't read, which may be a password.
    with suppress(httpx.InvalidURL):
        if server.startswith(("http://", "https://")):
            return httpx.AsyncClient(base_url=server, headers=headers, timeout=TIMEOUT)
    raise InputError("--server: give a URL such as http://127.0.0.1:8420.")


async def _open_or_attach(
    stack: AsyncExitStack, settings: Settings, workers: "Workers | None", borrow: bool
) -> tuple[httpx.AsyncClient, "Service | None"]:
    from framelore.daemon.http.app import build_app
    from framelore.daemon.page.routes import page_routes
    from framelore.daemon.service import open_service
    from framelore.memory.store.store import FolderLocked

    try:
        service = await stack.enter_async_context(open_service(settings, workers, borrow=borrow))
    except FolderLocked:
        if not (address := read_address(settings.data)):
            raise
        headers = {KEY_HEADER: address.key}
        return httpx.AsyncClient(base_url=address.url, headers=headers, timeout=TIMEOUT, trust_env=False), None
    key = secrets.token_urlsafe()
    app = build_app(service, key)
    # MCP's tools use some of the page's routes.
    app.include_router(page_routes(service))
    transport = httpx.ASGITransport(app)
    # Whole links name the port at which a daemon will serve them.
    home = f"http://localhost:{settings.port}"
    return httpx.AsyncClient(transport=transport, base_url=home, headers={KEY_HEADER: key}), service
