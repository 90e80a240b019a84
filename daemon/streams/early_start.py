"""Recording begins before the rest of the daemon is even imported. What is received waits for its reader."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.open_listeners import guarded
from framelore.daemon.streams.registry import StreamRegistry
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.live import News, play_live
from framelore.ingest.sources.base import Finder
from framelore.ingest.sources.registry import NETWORK_SCHEMES, find_source
from framelore.ingest.types.wall_clock import JUMP_SECONDS
from framelore.memory.store.folder import FolderLocked, claim

LATE_SCHEMES = NETWORK_SCHEMES - {"rtsp", "rtsps", "rtmp", "rtmps", "srt"}
"""WebRTC needs the server. A broadcast goes back in time, and only the memory knows how far it may."""

Items = AsyncGenerator[News]


class EarlySource:
    def __init__(
        self, stream: str, settings: StreamSettings, footage: Footage, clock: Callable[[], float], find: Finder
    ) -> None:
        self.began = clock()
        self._untold_outages = 0
        self._on_outage: Callable[[], None] = self._note_outage
        self._items = play_live(stream, settings, footage, 0, clock, find, lambda: self._on_outage())
        self._first = asyncio.ensure_future(anext(self._items, None))

    async def play(self, on_record_url_lost: Callable[[], None]) -> Items:
        """As `play_live`."""
        self._on_outage = on_record_url_lost
        for _ in range(self._untold_outages):
            on_record_url_lost()
        if (first := await self._first) is not None:
            yield first
            async for item in self._items:
                yield item

    async def aclose(self) -> None:
        self._first.cancel()
        await asyncio.gather(self._first, return_exceptions=True)
        await self._items.aclose()

    def _note_outage(self) -> None:
        self._untold_outages += 1


class EarlyStart:
    def __init__(self, settings: Settings, began: float) -> None:
        self.began = began
        self.settings = settings.model_copy(update={"streams": dict(settings.streams)})
        """Where the footage looks up bounds and masks. The service's own must take their place."""
        self.footage: Footage | None = None
        self.sources: dict[str, EarlySource] = {}
        self.lock = ExitStack()
        """Close it just before the store takes the folder."""


@asynccontextmanager
async def head_start(settings: Settings, clock: Callable[[], float]) -> AsyncIterator[EarlyStart]:
    start = EarlyStart(settings, clock())

    def prepare() -> list[str]:
        start.lock.enter_context(claim(settings.data))
        registry = StreamRegistry(start.settings, Metrics(), clock)
        start.footage = Footage(settings.data / "clips", lambda name: start.settings.stream(name), clock)
        # Video that is dated ahead is first moved back, which needs the memory.
        ahead = any(
            segment_index.end > clock() + JUMP_SECONDS for segment_index in start.footage.segment_indexes().values()
        )
        return [] if ahead else [name for name in registry.names() if not registry.is_paused(name)]

    async with AsyncExitStack() as stack:
        stack.enter_context(start.lock)
        # The store knows how to get a folder back that is only borrowed, and what to say otherwise.
        with suppress(FolderLocked):
            for name in await asyncio.to_thread(prepare):
                own = start.settings.stream(name)
                if start.footage and own.url and _scheme(own.url.get_secret_value()) not in LATE_SCHEMES:
                    start.sources[name] = EarlySource(name, own, start.footage, clock, guarded(find_source, settings))
                    stack.push_async_callback(start.sources[name].aclose)
        yield start


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower()
