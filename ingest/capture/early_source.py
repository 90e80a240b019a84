"""A live source that is received and recorded before it has a reader."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.live import CaptureEvent, play_live
from framelore.ingest.sources.base import Finder


class EarlySource:
    def __init__(
        self, stream: str, settings: StreamSettings, footage: Footage, clock: Callable[[], float], find: Finder
    ) -> None:
        self.began = clock()
        self._early_outages = 0
        self._on_outage: Callable[[], None] = self._count_outage
        self._items = play_live(stream, settings, footage, 0, clock, find, lambda: self._on_outage())
        self._first = asyncio.ensure_future(anext(self._items, None))

    async def play(self, on_record_url_lost: Callable[[], None]) -> AsyncGenerator[CaptureEvent]:
        """As `play_live`."""
        self._on_outage = on_record_url_lost
        for _ in range(self._early_outages):
            on_record_url_lost()
        if (first := await self._first) is not None:
            yield first
            async for item in self._items:
                yield item

    async def aclose(self) -> None:
        self._first.cancel()
        await asyncio.gather(self._first, return_exceptions=True)
        await self._items.aclose()

    def _count_outage(self) -> None:
        self._early_outages += 1
