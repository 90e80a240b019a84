"""Serving under a path prefix, which a reverse proxy strips and names in X-Forwarded-Prefix."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PREFIX = re.compile(r"(/[\w~-][\w.~-]*)+", re.ASCII)


class Prefixed:
    """It goes inside the access check, which must see the plain path. The header changes only its sender's reply."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/") if scope["type"] == "http" else ""
        if not PREFIX.fullmatch(prefix):
            return await self._app(scope, receive, send)

        async def relocate(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = prefix + headers["location"]
            await send(message)

        await self._app({**scope, "root_path": prefix, "path": prefix + scope["path"]}, receive, relocate)
