"""The latest records of one kind, held in memory so that reading the present never waits for a table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf, nextafter

import numpy as np
import pyarrow.compute as pc

from framelore.ingest.types.observations import Record
from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.store.filters import Rows
from framelore.memory.store.schema import from_table, table_name
from framelore.memory.store.tables import Tables
from framelore.memory.types.window import Window

# Records held of each kind and stream. More answers longer windows from memory, and takes a few kilobytes each.
RECENT_RECORDS = 600


@dataclass(frozen=True)
class EvictedRange:
    """Bounds on the records of one stream that are not held."""

    horizon: float
    """None of them ends later."""
    first_id: str
    last_id: str
    """Ids sort by time, so a new one lies outside these, and its absence is known with no look at the table."""


class RecentCache:
    """Of each stream, it holds every record that ends after that stream's horizon."""

    def __init__(self, evicted: dict[str, EvictedRange]) -> None:
        self._evicted = evicted
        self._streams: defaultdict[str, dict[str, Record]] = defaultdict(dict)

    def horizon(self, streams: Iterable[str]) -> float:
        """The latest among these streams or, given none, among all."""
        return max((self._evicted[s].horizon for s in streams or self._evicted if s in self._evicted), default=-inf)

    def records(self, streams: Iterable[str]) -> list[Record]:
        return [record for stream in set(streams or self._streams) for record in self._streams.get(stream, {}).values()]

    def find(self, key: str) -> Record | None:
        return next((held[key] for held in self._streams.values() if key in held), None)

    def may_be_evicted(self, key: str) -> bool:
        return any(bounds.first_id <= key <= bounds.last_id for bounds in self._evicted.values())

    def set(self, key: str, record: Record | None) -> None:
        for held in self._streams.values():
            held.pop(key, None)
        if record is None:
            return
        if record.end <= self.horizon([record.stream]):
            self._evict(record)
            return
        held = self._streams[record.stream]
        held[key] = record
        if len(held) > RECENT_RECORDS:
            horizon = sorted(each.end for each in held.values())[RECENT_RECORDS // 4]
            for old in [each for each in held.values() if each.end <= horizon]:
                self._evict(held.pop(old.id))

    def erase(self, delete: DeleteFilter) -> None:
        for stream, held in self._streams.items():
            if not delete.streams or stream in delete.streams:
                self._streams[stream] = {key: record for key, record in held.items() if not delete.matches(record)}

    def _evict(self, record: Record) -> None:
        bounds = self._evicted.get(record.stream, EvictedRange(record.end, record.id, record.id))
        self._evicted[record.stream] = EvictedRange(
            max(bounds.horizon, record.end), min(bounds.first_id, record.id), max(bounds.last_id, record.id)
        )


def load_recent(kind: type[Record], tables: Tables) -> RecentCache:
    name = table_name(kind)
    keys = tables.scan(name, Rows(), ["id", "stream", "end"])
    evicted, records = {}, []
    for stream in keys["stream"].unique().to_pylist():
        own, since = keys.filter(pc.field("stream") == stream), -inf
        if len(own) > RECENT_RECORDS:
            horizon = float(np.sort(own["end"].to_numpy())[-RECENT_RECORDS // 2])
            ids = pc.min_max(own.filter(pc.field("end") <= horizon)["id"]).as_py()
            evicted[stream], since = EvictedRange(horizon, ids["min"], ids["max"]), nextafter(horizon, inf)
        records += from_table(kind, tables.scan(name, Rows(Window((stream,), since))))
    recent = RecentCache(evicted)
    for record in records:
        recent.set(record.id, record)
    return recent
