"""The first and last instant that each sense of each stream delivered, kept up without reading its history."""

from collections.abc import Collection, Iterable
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, Record, Recording, Retraction
from framelore.memory.store.schema import from_table
from framelore.memory.types.window import Extent

SenseExtents = dict[tuple[str, Sense], Extent]

COLUMNS = ("id", "stream", "start", "end", "sense", "gap", "live")
APART_SECONDS = 5.0
"""Recordings that are nearer than this are the parts of one."""
_UNDELIVERED = ("offline", "paused")


class ExtentTracker:
    def __init__(self, stored: pa.Table, recordings: Iterable[Recording]) -> None:
        """`stored` has the COLUMNS of all coverage."""
        self.spans: SenseExtents = {}
        """Replaced whole at each change, so any thread may read it."""
        self.dated = frozenset[str]()
        """The streams of recordings whose times are told by the clock."""
        self.unfinished: dict[str, list[Recording]] = {}
        """By stream, the recordings that were not replayed to their ends. Replaced whole, as `spans` is."""
        self._recordings: dict[str, dict[str, Recording]] = {}
        self._bounds: dict[tuple[str, Sense], tuple[Coverage, Coverage]] = {}
        self.take([*_outermost(stored), *recordings])

    def take(self, records: Iterable[Record]) -> bool:
        """Return False where a span may have shrunk, which only the history can show."""
        spans, replayed = dict(self.spans), set()
        for record in records:
            if isinstance(record, Recording):
                self._recordings.setdefault(record.stream, {})[record.id] = record
                replayed.add(record.stream)
            elif isinstance(record, Retraction) and record.id in self._recordings.get(record.stream, ()):
                return False
            if not isinstance(record, Coverage | Retraction):
                continue
            if self._shrinks(record):
                return False
            if isinstance(record, Coverage) and _delivered(record):
                key = record.stream, record.sense
                first, last = self._bounds.get(key, (record, record))
                first, last = min(record, first, key=lambda c: c.start), max(record, last, key=lambda c: c.end)
                self._bounds[key] = first, last
                spans[key] = Extent(first.start, last.end, record.live or (key in spans and spans[key].live))
        self.spans = spans
        if replayed:
            self.unfinished = self.unfinished | {
                name: [one for one in self._recordings[name].values() if not one.complete] for name in replayed
            }
            self.dated = (self.dated - replayed) | {one for one in replayed if _dated(self._recordings[one].values())}
        return True

    def _shrinks(self, record: Coverage | Retraction) -> bool:
        revised = (bound for bounds in self._bounds.values() for bound in bounds if bound.id == record.id)
        gone = isinstance(record, Retraction) or not _delivered(record)
        return any(gone or record.start > bound.start or record.end < bound.end for bound in revised)


def _dated(recordings: Collection[Recording]) -> bool:
    parts = pairwise(IntervalSet((one.start, one.end) for one in recordings))
    return any(one.dated for one in recordings) or any(start - end > APART_SECONDS for (_, end), (start, _) in parts)


def _delivered(interval: Coverage) -> bool:
    return interval.gap not in _UNDELIVERED


def _outermost(stored: pa.Table) -> list[Coverage]:
    delivered = stored.filter(~pc.is_in(pc.field("gap"), pa.array(_UNDELIVERED)))
    picked = []
    for order in (("start", "ascending"), ("end", "descending")):
        rows = delivered.sort_by([order])
        numbered = rows.append_column("row", pa.arange(0, len(rows)))
        firsts = numbered.group_by(["stream", "sense", "live"]).aggregate([("row", "min")])["row_min"]
        picked += from_table(Coverage, rows.take(firsts))
    return picked
