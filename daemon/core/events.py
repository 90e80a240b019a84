"""What happens in streams, told to whoever listens."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from framelore.query.types.messages import Evidence

StreamState = Literal["connecting", "live", "paused", "down", "ended"]

# A listener that is further behind than this loses the oldest events.
MAX_WAITING_EVENTS = 1000


class Notice(BaseModel):
    id: str
    phase: Literal["start", "end"]
    stream: str | None
    time: datetime
    label: str | None = None
    name: str | None = None
    zone: str | None = None
    text: str
    evidence: list[Evidence] = []


class Event(Notice):
    type: Literal["event"] = "event"
    kind: Literal["sighting", "speech", "episode", "state"]
    stream: str


class Alert(Notice):
    """A watch fired or ended, or a scheduled question was answered. Only the last can be without a stream."""

    type: Literal["alert"] = "alert"
    watch: str


class Events:
    def __init__(self, on_drop: Callable[[str], None]) -> None:
        self._on_drop = on_drop
        self._listeners: list[asyncio.Queue[Event | Alert]] = []

    def publish(self, event: Event | Alert) -> None:
        for queue in self._listeners:
            if queue.full():
                self._on_drop(queue.get_nowait().stream or "")
            queue.put_nowait(event)

    def withdraw(self, doomed: Callable[[Event | Alert], bool]) -> None:
        """Of those that still wait for a listener, as for a broker that is away."""
        for queue in self._listeners:
            for event in [queue.get_nowait() for _ in range(queue.qsize())]:
                if not doomed(event):
                    queue.put_nowait(event)

    @contextmanager
    def listen(self) -> Iterator[asyncio.Queue[Event | Alert]]:
        queue: asyncio.Queue[Event | Alert] = asyncio.Queue(MAX_WAITING_EVENTS)
        self._listeners.append(queue)
        try:
            yield queue
        finally:
            self._listeners.remove(queue)
