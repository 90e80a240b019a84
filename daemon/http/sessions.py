"""The page's logins. A cookie holds a random ticket, and the data folder only a hash of it."""

import asyncio
import hashlib
import hmac
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from framelore.daemon.core.json_state import JsonState
from framelore.daemon.http.roles import Role

FILE_NAME = "logins.json"
LOGIN_SECONDS = 30 * 86400
MAX_LOGINS = 200
"""Of each role. One more ends the oldest."""
CHECK_AGE_SECONDS = 60
"""How long a WebSocket may outlive a login that has expired."""


class StoredLogins(BaseModel):
    """When each ends."""

    admin: dict[str, float] = {}
    reader: dict[str, float] = {}


class Logins:
    def __init__(self, data: Path, tokens: Mapping[Role, str], clock: Callable[[], float] = time.time) -> None:
        self._path = data / FILE_NAME
        self._tokens = tokens
        self._clock = clock
        self._state: JsonState[StoredLogins] | None = None
        self._reading = asyncio.Lock()
        self._changed = asyncio.Event()

    async def begin(self, role: Role, host: str) -> str:
        state, ticket = await self._read(), secrets.token_urlsafe()
        ends: dict[str, float] = getattr(state.value, role)
        oldest = sorted(ends, key=ends.__getitem__, reverse=True)[MAX_LOGINS - 1 :]
        entries = dict.fromkeys(oldest) | {self._hash(ticket, role, host): self._clock() + LOGIN_SECONDS}
        await self._change(role, entries)
        return ticket

    async def role(self, ticket: str, host: str) -> Role | None:
        stored = (await self._read()).value
        for role in self._tokens:
            if getattr(stored, role).get(self._hash(ticket, role, host), 0) > self._clock():
                return role
        return None

    async def end(self, ticket: str, host: str) -> None:
        if role := await self.role(ticket, host):
            await self._change(role, {self._hash(ticket, role, host): None})

    async def until_ended(self, ticket: str, host: str) -> None:
        """By a logout, by a newer login that evicts it, or by its age."""
        while True:
            changed = self._changed
            if not await self.role(ticket, host):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_AGE_SECONDS):
                    await changed.wait()

    def _hash(self, ticket: str, role: Role, host: str) -> str:
        """A new token ends its logins, and a ticket is good only under the host name that it was given for."""
        return hmac.new(ticket.encode(), f"{self._tokens[role]}\n{host.lower()}".encode(), "sha256").hexdigest()

    async def _change(self, role: str, entries: Mapping[str, object]) -> None:
        await (await self._read()).change(**{role: dict(entries)})
        self._changed.set()
        self._changed = asyncio.Event()

    async def _read(self) -> JsonState[StoredLogins]:
        async with self._reading:
            if self._state is None:
                self._state = await asyncio.to_thread(JsonState, self._path, StoredLogins)
            return self._state


def cookie_name(host: str) -> str:
    """A browser sends a host's cookies to all its ports, and two daemons on it must not replace each other's."""
    return f"framelore_{hashlib.sha256(host.lower().encode()).hexdigest()[:8]}"
