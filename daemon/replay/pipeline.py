"""A replay's pipeline, in which the senses go on while memory is built."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from framelore.daemon.streams.pipeline import Pipeline
from framelore.ingest.types.observations import Record
from framelore.query.types.context import Resources

MAX_WAITING_STEPS = 200
"""Then the senses wait. It is a minute or two of a busy camera, and what an interrupted replay has still to store."""


class TrailingPipeline(Pipeline):
    """Records wait in line with the steps that build on them, so the memory is the same however far the senses lead."""

    def __init__(self, stream: str, resources: Resources, on_stored: Callable[[list[Record]], Awaitable[None]]) -> None:
        super().__init__(stream, resources, live=False, on_stored=on_stored)
        self._waiting: deque[list[Record] | float] = deque()
        """Records to store, or a time up to which to build. The first is being worked on."""
        self._working: asyncio.Task[None] | None = None

    async def store(self, records: list[Record]) -> None:
        if records:
            await self._line_up(records)

    async def advance(self, now: float) -> None:
        """Have memory built from all that is settled."""
        # Captions and scenes read who is in view. Looking that up needs no model, unlike the words so far.
        if sight := self.perception.channels.get("sight"):
            await sight.catch_up()
        await self._line_up(self.perception.settled(now))

    async def drain(self) -> None:
        """Wait until nothing waits. Raises what a step raised."""
        if self._working:
            await asyncio.shield(self._working)

    async def cut_short(self) -> None:
        """Close what is open and store all that was observed, but build no more."""
        await self.aclose()
        self._waiting = deque(step for step in self._waiting if isinstance(step, list))
        self._working = asyncio.create_task(self._work())
        await self.perception.finish()
        await self.drain()

    async def aclose(self) -> None:
        if working := self._working:
            self._working = None
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    async def _line_up(self, step: list[Record] | float) -> None:
        self._waiting.append(step)
        if not self._working or self._working.done():
            await self.drain()
            self._working = asyncio.create_task(self._work())
        if len(self._waiting) >= MAX_WAITING_STEPS:
            await self.drain()

    async def _work(self) -> None:
        while self._waiting:
            step = self._waiting[0]
            await (super().store(step) if isinstance(step, list) else self.memory_builder.advance(step))
            self._waiting.popleft()
