"""What a replay uses of the process that it runs in."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from framelore.daemon.streams.stream import LiveStream
from framelore.memory.retention.redaction import Redaction
from framelore.query.types.context import Resources
from framelore.query.types.messages import Answer, Question


@dataclass(frozen=True)
class ReplayContext:
    resources: Resources
    lock: asyncio.Lock
    """One replay runs at a time."""
    live: Mapping[str, LiveStream]
    name_for: Callable[[str], Awaitable[str]]
    """The stream that has this name or title, or else a new one."""
    streams_lag: Callable[[], bool]
    redaction: Callable[[str], Redaction | None]
    """What has been forgotten of a stream. It may grow during a replay."""
    ask: Callable[[Question], Awaitable[Answer]]
