"""Authentication and authorization."""

import asyncio
import secrets
import time
from collections.abc import Collection
from functools import partial
from pathlib import Path

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from framelore.config.errors import FrameloreError
from framelore.daemon.core.address import KEY_HEADER
from framelore.daemon.core.origins import host_name, is_cross_origin, is_own_name
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.core.signed_links import SIGNED_PATHS, read_signer
from framelore.daemon.http.roles import HEALTH_PATHS, MCP_PATH, ROLE, Role, needed_role
from framelore.daemon.http.sessions import Logins, cookie_name
from framelore.daemon.http.tokens import Tokens, unauthorized

ACCESS = "framelore.access"
"""The key in a request's scope, by which the login's routes find the checks."""
LOGIN_END = "framelore.login_end"
"""In the scope of a request that a login let in: a function that waits for that login's end."""


def holds_key(headers: Headers, key: str) -> bool:
    """The key lies in the data folder, so whoever has it could read the memory anyway."""
    return secrets.compare_digest(headers.get(KEY_HEADER, "").encode(), key.encode())


class Access:
    """Gives each request a role, and refuses it unless that role may use the route."""

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        key: str,
        loopback: bool,
        data: Path,
        read_token: str | None = None,
        host_names: Collection[str] = (),
    ) -> None:
        given: dict[Role, str | None] = {"admin": token, "reader": read_token}
        tokens = {role: one for role, one in given.items() if one}
        self.wants_token = bool(tokens)
        self.tokens = Tokens(tokens)
        self.logins = Logins(data, tokens)
        self._app = app
        self._token = token
        self._key = key
        self._loopback = loopback
        self._data = data
        self._host_names = host_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        try:
            if scope["type"] != "lifespan":
                await self._admit(scope)
        except HTTPException as refusal:
            app = JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)
        except FrameloreError as error:
            app = JSONResponse({"error": str(error)}, 503)
        await app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        needed = needed_role(scope.get("method", "GET"), scope["path"])
        if needed is None and scope["path"] in HEALTH_PATHS:
            return
        # Only a call from within, which an MCP tool makes, comes with a role.
        role = scope.get(ROLE) or await self._role(HTTPConnection(scope), needed)
        scope[ROLE], scope[ACCESS] = role, self
        if needed and not role:
            raise unauthorized("This server wants its token: send Authorization: Bearer, or set FRAMELORE_TOKEN.")
        if needed == "admin" and role != "admin":
            raise HTTPException(403, "The read-only token can't change anything. This needs the admin's token.")

    async def _role(self, request: HTTPConnection, needed: Role | None) -> Role | None:
        headers, path = request.headers, request.scope["path"]
        if holds_key(headers, self._key):
            return "admin"
        self._check_host(headers)
        expiry = await self._link_expiry(request.scope)
        if expiry is not None and time.time() < expiry:
            return "reader"
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        has_bearer = self.wants_token and scheme.lower() == "bearer"
        if is_cross_origin(headers) and not (has_bearer and path.startswith("/whip/")):
            raise HTTPException(403, "Pages of other sites are refused. A proxy must pass the Host header on.")
        if not self.wants_token:
            return "admin"
        if has_bearer:
            return self._bearer_role(bearer.strip(), request.scope, needed)
        if path == MCP_PATH and "token" in request.query_params:
            return self._url_role(request)
        host = headers.get("host", "")
        ticket = request.cookies.get(cookie_name(host))
        role = await self.logins.role(ticket, host) if ticket else None
        if expiry is not None and not role:
            raise unauthorized("This link has expired.")
        if ticket and role:
            request.scope[LOGIN_END] = partial(self.logins.until_ended, ticket, host)
        return role

    def _check_host(self, headers: Headers) -> None:
        # A page under a foreign host name has neither the token nor the cookie, so a proxy's name needs no setting.
        if self.wants_token and not self._host_names:
            return
        if not is_own_name(host_name(headers), self._host_names, self._loopback):
            raise HTTPException(403, "This server does not go by that host name. Add it to the setting host_names.")

    def _bearer_role(self, token: str, scope: Scope, needed: Role | None) -> Role | None:
        try:
            return self.tokens.check(token, caller_of(scope))
        except HTTPException:
            if needed:
                raise
            return None

    def _url_role(self, request: HTTPConnection) -> Role:
        """For assistants that take nothing but a URL."""
        if self.tokens.check(request.query_params["token"], caller_of(request.scope)) == "admin":
            raise HTTPException(403, "A URL ends up in logs, so it may hold only the read-only token.")
        return "reader"

    async def _link_expiry(self, scope: Scope) -> int | None:
        reads = scope.get("method") in ("GET", "HEAD") and scope["path"].startswith(SIGNED_PATHS)
        if not (self._token and reads and b"signature=" in scope["query_string"]):
            return None
        signer = await asyncio.to_thread(read_signer, self._data, self._token)
        return signer.expiry(scope["path"], scope["query_string"].decode("latin-1")) if signer else None
