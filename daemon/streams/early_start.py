"""Recording begins before the rest of the daemon is even imported. What is received waits for its reader."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

from framelore.config.settings import Settings
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.core.open_listeners import guarded
from framelore.daemon.streams.registry import StreamRegistry
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.capture.early_source import EarlySource
from framelore.ingest.sources.registry import NETWORK_SCHEMES, find_source
from framelore.ingest.types.wall_clock import JUMP_SECONDS
from framelore.memory.store.folder import FolderLocked, lock_folder

LATE_SCHEMES = NETWORK_SCHEMES - {"rtsp", "rtsps", "rtmp", "rtmps", "srt"}
"""WebRTC needs the server. A broadcast goes back in time, and only the memory knows how far it may."""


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
async def early_start(settings: Settings, clock: Callable[[], float]) -> AsyncIterator[EarlyStart]:
    start = EarlyStart(settings, clock())

    def prepare() -> list[str]:
        manifest = start.lock.enter_context(lock_folder(settings.data))
        registry = StreamRegistry(start.settings, Metrics(), clock)
        start.footage = Footage(settings.data / "clips", lambda name: start.settings.stream(name), clock)
        # Video that is dated ahead is first moved back, which needs the memory.
        ahead = any(
            segment_index.end > clock() + JUMP_SECONDS for segment_index in start.footage.segment_indexes().values()
        )
        names = [] if ahead else [name for name in registry.names() if not registry.is_paused(name)]
        # Only the memory knows whether a name that has no video yet is a recording's.
        known = start.footage.segment_indexes() if manifest.made_with else names
        return [name for name in names if name in known]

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
