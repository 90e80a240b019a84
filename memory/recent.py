"""The latest records of one kind, held in memory so that reading the present never waits for a table."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from framelore.ingest.observations import Record

# Records held of each kind and stream. More answers longer windows from memory, and takes a few kilobytes each.
RECENT_RECORDS = 600


class Recent:
    """Of each stream, it holds every record that ends after that stream's horizon."""

    def __init__(self, horizons: dict[str, float]) -> None:
        self._horizons = horizons
        self._streams: defaultdict[str, dict[str, Record]] = defaultdict(dict)

    def horizon(self, streams: Iterable[str] = ()) -> float:
        """The latest among these streams, or among all."""
        return max((self._horizons.get(stream, -inf) for stream in streams or self._horizons), default=-inf)

    def records(self, streams: Iterable[str]) -> list[Record]:
        return [record for stream in set(streams or self._streams) for record in self._streams.get(stream, {}).values()]

    def find(self, key: str) -> Record | None:
        return next((held[key] for held in self._streams.values() if key in held), None)

    def set(self, key: str, record: Record | None) -> None:
        for held in self._streams.values():
            held.pop(key, None)
        if record is None or record.end <= self.horizon([record.stream]):
            return
        held = self._streams[record.stream]
        held[key] = record
        if len(held) > RECENT_RECORDS:
            horizon = sorted(each.end for each in held.values())[RECENT_RECORDS // 4]
            self._horizons[record.stream] = horizon
            self._streams[record.stream] = {each.id: each for each in held.values() if each.end > horizon}
