"""The limit on connections."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from framelore.daemon.http.roles import ROLE

MAX_CONNECTIONS = 512
"""Half of the usual 1,024 open files. The streams and the tables need the rest."""


class LimitedConnection(H11Protocol):
    """With uvicorn's own limit, idle anonymous connections would shut everyone out. Here they are evicted."""

    def __init__(self, on_drop: Callable[[], None], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._on_drop = on_drop
        self._active = time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            idle = [one for one in self.connections if isinstance(one, LimitedConnection) and one.is_idle]
            # This one is idle too, and the latest: it goes only where all others are busy.
            oldest = min(idle, key=lambda one: one._active)
            self.connections.discard(oldest)
            oldest.transport.abort()
            self._on_drop()

    def on_response_complete(self) -> None:
        self._active = time.monotonic()
        super().on_response_complete()

    @property
    def is_idle(self) -> bool:
        """It waits for a request, or for an anonymous client to read the reply."""
        return self.cycle is None or self.cycle.response_complete or (self.flow.write_paused and self._is_anonymous)

    @property
    def _is_anonymous(self) -> bool:
        return self.scope.get(ROLE) is None
