"""Events and alerts, and the bus that publishes them to subscribers."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from framelore.ingest.types.observations import ActivityKind
from framelore.query.types.messages import Evidence

StreamState = Literal["connecting", "live", "paused", "down", "ended"]

# A subscriber that is further behind than this loses the oldest events.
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
    kind: Literal["sighting", "speech", "episode", "state", "stirred", "activity", "crossing"]
    stream: str


class ActivityEvent(Event):
    change: ActivityKind
    names: list[str] = []
    """Of those who were there."""
    withdrawn: bool = False
    """What moved has a name after all, and goes on as a sighting."""


class CrossingEvent(Event):
    sighting: str
    line: str | None
    direction: str
    to: str | None


class Alert(Notice):
    """A watch fired or ended, or a scheduled question was answered. Only the last can be without a stream."""

    type: Literal["alert"] = "alert"
    watch: str


class Events:
    def __init__(self, on_drop: Callable[[str], None]) -> None:
        self._on_drop = on_drop
        self._subscribers: list[asyncio.Queue[Event | Alert]] = []

    def publish(self, event: Event | Alert) -> None:
        for queue in self._subscribers:
            if queue.full():
                self._on_drop(queue.get_nowait().stream or "")
            queue.put_nowait(event)

    def withdraw(self, matches: Callable[[Event | Alert], bool]) -> None:
        """Drop those that are still queued, as for a broker that is unreachable."""
        for queue in self._subscribers:
            for event in [queue.get_nowait() for _ in range(queue.qsize())]:
                if not matches(event):
                    queue.put_nowait(event)

    @contextmanager
    def listen(self) -> Iterator[asyncio.Queue[Event | Alert]]:
        queue: asyncio.Queue[Event | Alert] = asyncio.Queue(MAX_WAITING_EVENTS)
        self._subscribers.append(queue)
        try:
            yield queue
        finally:
            self._subscribers.remove(queue)
