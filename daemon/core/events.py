"""Events and alerts, and the bus that publishes them to subscribers."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, computed_field

from framelore.ingest.types.observations import ActivityKind
from framelore.query.types.messages import Evidence

StreamState = Literal["connecting", "live", "paused", "down", "ended"]

# A subscriber that is further behind than this loses the oldest events.
MAX_WAITING_EVENTS = 1000


class Notice(BaseModel):
    id: str
    stream: str | None
    time: datetime
    label: str | None = None
    name: str | None = None
    zone: str | None = None
    text: str
    evidence: list[Evidence] = []


class Event(Notice):
    type: Literal["event"] = "event"
    phase: Literal["start", "end"]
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
    phase: Literal["start", "update", "end"]
    watch: str
    revision: int = 0
    """Of an update, from 1."""
    doubted: bool = False
    """A served model has looked at its clip, and takes it for a false alarm."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def description(self) -> str:
        """For a person to read: the subject's visit so far, or else `text`, and what a served model saw."""
        visit, seen = self.cited("subject"), self.cited("model")
        told = "Probably a false alarm." if self.doubted else visit.text if visit else self.text
        return f"{told} {seen.text}".strip() if seen else told

    @computed_field  # type: ignore[prop-decorator]
    @property
    def picture(self) -> str | None:
        """The frame to show, with the subject boxed where it has one."""
        return next((item.frame for item in (self.cited("subject"), *self.evidence) if item and item.frame), None)

    @property
    def key(self) -> str:
        """What tells it from the others that have its id."""
        return f"update.{self.revision}" if self.phase == "update" else self.phase

    def cited(self, kind: str) -> Evidence | None:
        return next((item for item in self.evidence if item.kind == kind), None)

    def citing(self, item: Evidence | None) -> Self:
        """With this in place of any other of its kind."""
        if item is None:
            return self
        evidence = [item if one.kind == item.kind else one for one in self.evidence]
        return self.model_copy(update={"evidence": evidence if self.cited(item.kind) else [*evidence, item]})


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
