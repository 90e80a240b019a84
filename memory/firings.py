"""The record of an alert."""

from dataclasses import dataclass

from framelore.ingest.observations import Record


@dataclass(frozen=True, kw_only=True)
class Firing(Record):
    """One occurrence of a watch. A scheduled answer about several streams has an empty `stream`."""

    watch: str
    alert: str
    """Its start, as JSON."""
    ended: bool = False
    since: float | None = None
    """For a scheduled answer, the earliest time that it may tell of."""
