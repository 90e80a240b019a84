"""`/mcp`: streamable HTTP. It keeps no sessions, so there are none to run out of, or to lose in a restart."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import httpx
from starlette.types import Receive, Scope, Send

from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.http.client import Client
from framelore.daemon.http.roles import ROLE

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

_request: ContextVar[Scope] = ContextVar("request")


class McpEndpoint:
    def __init__(self) -> None:
        self._servers: dict[bool, MCPServer] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        may_change = scope[ROLE] == "admin"
        if may_change not in self._servers:
            self._servers[may_change] = await asyncio.to_thread(_build, may_change)
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        # Host and Origin were checked for the whole application.
        manager = StreamableHTTPSessionManager(
            self._servers[may_change].session_manager.app,
            json_response=True,
            json_cancel_on_disconnect=True,
            stateless=True,
            max_request_body_size=MAX_MESSAGE_BYTES,
        )
        earlier = _request.set(scope)
        try:
            async with manager.run():
                await manager.handle_request(scope, receive, send)
        finally:
            _request.reset(earlier)


def _build(may_change: bool) -> "MCPServer":
    from framelore.daemon.mcp.tools import build_server

    server = build_server(_as_caller, may_change)
    # The public way to the server's protocol half is through the session manager that this makes.
    server.streamable_http_app()
    return server


@asynccontextmanager
async def _as_caller() -> AsyncIterator[Client]:
    """A client of this application, with the role and the address of the request that is being served."""
    outer = _request.get()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await outer["app"]({**scope, ROLE: outer[ROLE], "client": outer.get("client")}, receive, send)

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
        yield Client(http)
