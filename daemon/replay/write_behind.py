"""Lets a replay's senses run ahead while memory is written."""

import asyncio
from collections import deque

from framelore.daemon.pipeline import Executor, Step

MAX_QUEUED_STEPS = 200
"""Then the senses wait. It is a minute or two of a busy camera, and what an interrupted replay has still to store."""


class WriteBehind(Executor):
    """Runs the steps in order on a task of its own, so the memory is the same however far the senses lead."""

    def __init__(self) -> None:
        self._queue: deque[tuple[Step, bool]] = deque()
        """Each with whether it is repeatable. The first is running."""
        self._task: asyncio.Task[None] | None = None

    async def submit(self, step: Step, repeatable: bool = False) -> None:
        self._queue.append((step, repeatable))
        if not self._task or self._task.done():
            await self.drain()
            self._task = asyncio.create_task(self._work())
        if len(self._queue) >= MAX_QUEUED_STEPS:
            await self.drain()

    async def drain(self) -> None:
        """Wait until the queue is empty. Raises what a step raised."""
        if self._task:
            await asyncio.shield(self._task)

    async def skip_repeatable(self) -> None:
        """After an interruption, all that was observed is still stored, but no more is built."""
        await self.aclose()
        self._queue = deque((step, repeatable) for step, repeatable in self._queue if not repeatable)
        self._task = asyncio.create_task(self._work())

    async def aclose(self) -> None:
        if task := self._task:
            self._task = None
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _work(self) -> None:
        while self._queue:
            await self._queue[0][0]()
            self._queue.popleft()
