"""Who may talk to the daemon."""

import asyncio
import ipaddress
import secrets
import time
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from framelore.daemon.signed_links import SIGNED_PATHS, read_signer

OPEN_PATHS = ("/healthz", "/readyz")
KEY_HEADER = "x-framelore-key"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def holds_key(headers: Headers, key: str) -> bool:
    """The key lies in the data folder, so whoever has it could read the memory anyway."""
    return secrets.compare_digest(headers.get(KEY_HEADER, "").encode(), key.encode())


def _is_signed_link(scope: Scope) -> bool:
    reads = scope.get("method") in ("GET", "HEAD")
    return reads and scope["path"].startswith(SIGNED_PATHS) and b"signature=" in scope["query_string"]


class Access:
    """With a token, wants it or a signed link. Without one, keeps web pages from elsewhere away from the daemon."""

    def __init__(self, app: ASGIApp, token: str | None, key: str, loopback: bool, data: Path | None = None) -> None:
        """`data` is the folder that holds the key of signed links."""
        self._data = data
        self._app = app
        self._token = token
        self._key = key
        self._loopback = loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] != "lifespan" and scope["path"] not in OPEN_PATHS
        refusal = self._refusal(Headers(scope=scope)) if guarded else None
        if refusal and self._token and self._data and _is_signed_link(scope):
            signer = await asyncio.to_thread(read_signer, self._data, self._token)
            expiry = signer.expiry(scope["path"], scope["query_string"].decode("latin-1")) if signer else None
            if expiry is not None:
                refusal = None if time.time() < expiry else JSONResponse({"error": "This link has expired."}, 401)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if holds_key(headers, self._key):
            return None
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token.encode()):
                return None
            error = "This server wants its token: send Authorization: Bearer, or set FRAMELORE_TOKEN."
            return JSONResponse({"error": error}, 401, {"WWW-Authenticate": "Bearer"})
        host = headers.get("host", "")
        try:
            foreign_page = "origin" in headers and urlsplit(headers["origin"]).netloc != host
            foreign_name = self._loopback and not is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            foreign_page = foreign_name = True
        if foreign_page or foreign_name:
            return JSONResponse({"error": "Requests from other sites or under other host names need a token."}, 403)
        return None
