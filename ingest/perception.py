"""What sight and hearing have in common. Each takes media in and gives records back, and stores nothing."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass

import structlog

from framelore.ingest.coverage import CoverageLog
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Record
from framelore.models.client import ModelError, Priority

log = structlog.get_logger()


@dataclass(frozen=True)
class ClockPolicy:
    """All that a sense does differently on the two clocks. What it finds depends on the media and its times alone."""

    live: bool
    """Stored with the coverage."""
    eager: bool
    """Whether records are given at once, with the coverage that they lie in, since a question may come at any time."""
    arrival_priority: Priority
    """Of the model calls that an arrival waits for."""


WALL_CLOCK = ClockPolicy(live=True, eager=True, arrival_priority=Priority.ARRIVAL)
RECORDING_CLOCK = ClockPolicy(live=False, eager=False, arrival_priority=Priority.TRACKING)


class Perceiver(ABC):
    """One sense of one stream. It accounts for every second, as covered or as a gap."""

    def __init__(self, stream: str, sense: Sense, policy: ClockPolicy) -> None:
        self.coverage = CoverageLog(stream, sense, policy.live)
        self.flowing = False
        """Whether media has come since the last `flush`."""
        self.lock = asyncio.Lock()
        """Hold it from a call until its records are stored, so that no revision overtakes an earlier one."""
        self._stream = stream
        self._eager = policy.eager
        self._last_failure = ""

    @property
    @abstractmethod
    def settled(self) -> float:
        """No new record will start before this."""

    @abstractmethod
    async def peek(self) -> list[Record]:
        """The open records, brought up to the latest media."""

    @abstractmethod
    async def flush(self) -> list[Record]:
        """Close all that is open, since a gap or the end has come."""

    def _needs_coverage(self, records: list[Record]) -> bool:
        """Whether a crash would leave these in a gap."""
        return self._eager and any(record.start > self.coverage.reported for record in records)

    def _log_failure(self, error: ModelError) -> None:
        if str(error) != self._last_failure:
            log.error("a model failed, which leaves a gap", stream=self._stream, cause=str(error))
        self._last_failure = str(error)
