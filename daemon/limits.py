"""Limits on what a client may send and hold open."""

import asyncio
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from framelore.daemon.questions import MAX_MESSAGE_BYTES
from framelore.daemon.roles import MCP_PATH, SESSION_PATH

MAX_BODY_BYTES = 20 * 1024 * 1024
"""The largest body is an example picture for search."""
SMALLER_BODIES = {SESSION_PATH: 16 * 1024, MCP_PATH: MAX_MESSAGE_BYTES}
UPLOADS = "/api/uploads/"
"""An upload goes to disk as it comes, and has a limit of its own."""
LOGIN_BODY_SECONDS = 10
"""A login is the one body that a stranger may send, and so the one way to keep a request under way."""
MAX_WEBSOCKETS = 256


class Limits:
    def __init__(self, app: ASGIApp, on_drop: Callable[[], None]) -> None:
        self._app = app
        self._on_drop = on_drop
        self._websockets = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._hold(scope, receive, send)
        elif scope["type"] == "http" and not (scope["method"] == "PUT" and scope["path"].startswith(UPLOADS)):
            await self._measure(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _hold(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._websockets >= MAX_WEBSOCKETS:
            self._on_drop()
            error = f"{MAX_WEBSOCKETS} WebSockets are open, which is the most."
            return await JSONResponse({"error": error}, 503, {"Retry-After": "5"})(scope, receive, send)
        self._websockets += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._websockets -= 1

    async def _measure(self, scope: Scope, receive: Receive, send: Send) -> None:
        most, received = SMALLER_BODIES.get(scope["path"], MAX_BODY_BYTES), 0
        error = f"The body is over {most} bytes."
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and int(declared) > most:
            return await JSONResponse({"error": error}, 413)(scope, receive, send)
        deadline = asyncio.get_running_loop().time() + LOGIN_BODY_SECONDS if scope["path"] == SESSION_PATH else None

        async def counted() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(400, f"The body took over {LOGIN_BODY_SECONDS} s.") from None
            received += len(message.get("body", b""))
            # The MCP SDK has the same limit, and answers it itself.
            if received > most and scope["path"] != MCP_PATH:
                raise HTTPException(413, error)
            return message

        await self._app(scope, counted, send)
