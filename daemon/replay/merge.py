"""Several async generators as one."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import TypeVar

T = TypeVar("T")


async def interleaved(sources: Sequence[AsyncGenerator[T]]) -> AsyncGenerator[T]:
    """Each runs in a task of its own, and waits while its item does. An error in one ends all, and is raised."""
    items: asyncio.Queue[tuple[T] | Exception | None] = asyncio.Queue(1)

    async def drain(source: AsyncGenerator[T]) -> None:
        async with aclosing(source):
            try:
                async for item in source:
                    await items.put((item,))
            except Exception as error:
                # Its error may come from being cancelled, when nobody reads any more.
                if (task := asyncio.current_task()) and not task.cancelling():
                    await items.put(error)
            else:
                await items.put(None)

    # Not a task group, which would cancel whoever reads this generator while it is suspended.
    tasks = [asyncio.create_task(drain(source)) for source in sources]
    try:
        for _ in tasks:
            while entry := await items.get():
                if isinstance(entry, Exception):
                    raise entry
                yield entry[0]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
