"""Limits on what a client may send and hold open."""

import asyncio
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from framelore.config.safe_json import parse_json
from framelore.daemon.core.parsing import MAX_MESSAGE_BYTES
from framelore.daemon.http.roles import MCP_PATH, SESSION_PATH

MAX_BODY_BYTES = 20 * 1024 * 1024
"""The largest body is an example picture for search."""
SMALLER_BODIES = {SESSION_PATH: 16 * 1024, MCP_PATH: MAX_MESSAGE_BYTES}
MAX_JSON_BYTES = MAX_MESSAGE_BYTES
"""It is parsed on the event loop."""
OWN_JSON = ("/api/ask", "/api/replay")
"""These read their bodies, and answer a bad one, in a form of their own."""
RPC_PARSE_ERROR = -32700
UPLOADS = "/api/uploads/"
"""An upload goes to disk as it comes, and has a limit of its own."""
LOGIN_BODY_SECONDS = 10
"""A login is the one body that an anonymous client may send, and so its one way to keep a request open."""
MAX_WEBSOCKETS = 256


class RequestLimits:
    def __init__(self, app: ASGIApp, on_drop: Callable[[], None]) -> None:
        self._app = app
        self._on_drop = on_drop
        self._websockets = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._limit_websockets(scope, receive, send)
        elif scope["type"] == "http" and not (scope["method"] == "PUT" and scope["path"].startswith(UPLOADS)):
            await self._limit_body(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _limit_websockets(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._websockets >= MAX_WEBSOCKETS:
            self._on_drop()
            error = f"{MAX_WEBSOCKETS} WebSockets are open, which is the most."
            return await JSONResponse({"error": error}, 503, {"Retry-After": "5"})(scope, receive, send)
        self._websockets += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._websockets -= 1

    async def _limit_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        is_json = path in SMALLER_BODIES or ("json" in headers.get("content-type", "").lower() and path not in OWN_JSON)
        most, received = SMALLER_BODIES.get(path, MAX_JSON_BYTES if is_json else MAX_BODY_BYTES), 0
        error = f"The body is over {most} bytes."
        declared = headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > most:
            return await JSONResponse({"error": error}, 413)(scope, receive, send)
        deadline = asyncio.get_running_loop().time() + LOGIN_BODY_SECONDS if path == SESSION_PATH else None

        async def counted() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(400, f"The body took over {LOGIN_BODY_SECONDS} s.") from None
            received += len(message.get("body", b""))
            if received > most:
                raise HTTPException(413, error)
            return message

        await (self._check_json if is_json else self._app)(scope, counted, send)

    async def _check_json(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Before FastAPI or the MCP SDK parse it, which they do to any depth."""
        try:
            if body := await Request(scope, receive).body():
                parse_json(body)
        except ClientDisconnect:
            return
        except HTTPException as refusal:
            return await JSONResponse({"error": refusal.detail}, refusal.status_code)(scope, receive, send)
        except ValueError as fault:
            cause = f"The body is not valid JSON: {fault}."
            as_rpc = {"jsonrpc": "2.0", "id": None, "error": {"code": RPC_PARSE_ERROR, "message": cause}}
            reply = as_rpc if scope["path"] == MCP_PATH else {"error": cause}
            return await JSONResponse(reply, 400)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, again, send)
