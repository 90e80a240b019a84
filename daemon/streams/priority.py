"""A live stream's way to the workers, on which its calls take their place among those of other streams."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Any

from framelore.models.client import Call, ModelError, Priority, Workers

RANKS = {"high": Priority.TRACKING_HIGH, "normal": Priority.TRACKING, "low": Priority.TRACKING_LOW}
"""Of tracking and speech, by the stream's `priority`."""


@dataclass(frozen=True)
class StreamPriority:
    """A worker orders the calls in its own queue. Captions have a process to themselves, so they are held here."""

    workers: Workers
    rank: Priority
    caption_turn: Callable[[], AbstractAsyncContextManager[bool]]

    async def run(self, call: Call) -> Any:
        if call.priority in (Priority.ARRIVAL, Priority.TRACKING) and self.rank != Priority.TRACKING:
            return await self.workers.run(replace(call, priority=self.rank))
        if call.priority == Priority.MEMORY and call.skill == "vision":
            async with self.caption_turn() as has_time:
                if not has_time:
                    raise ModelError("The streams have lagged for so long that captions are left out.")
                return await self.workers.run(call)
        return await self.workers.run(call)


@dataclass(frozen=True)
class SpareTime:
    """Backfill's calls. Unlike a replay's, they wait for as long as the streams lag."""

    workers: Workers
    spare_time: Callable[[], Awaitable[None]]

    async def run(self, call: Call) -> Any:
        await self.spare_time()
        return await self.workers.run(replace(call, priority=Priority.REPLAY))
