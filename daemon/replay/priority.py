"""A replay's way to the workers, on which live streams come first."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from framelore.models.client import Call, Priority, Workers

WAIT_SECONDS, MAX_WAITS = 0.25, 20
"""How long one call waits for the streams to keep up. Longer helps them little, and all but stops a replay."""


@dataclass(frozen=True)
class ReplayPriority:
    """A worker orders only its own queue, and all share the cores. So while the streams lag, calls are held here."""

    workers: Workers
    any_live: Callable[[], bool]
    any_lags: Callable[[], bool]

    async def run(self, call: Call) -> Any:
        if not self.any_live():
            return await self.workers.run(call)
        for _ in range(MAX_WAITS):
            if not self.any_lags():
                break
            await asyncio.sleep(WAIT_SECONDS)
        return await self.workers.run(replace(call, priority=Priority.REPLAY))
