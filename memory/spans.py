"""The first and last instant that each sense of each stream delivered, kept up without reading its history."""

from collections.abc import Iterable

from framelore.ingest.media import Sense
from framelore.ingest.observations import Coverage, Record, Retraction
from framelore.memory.window import Extent

Spans = dict[tuple[str, Sense], Extent]


class SpanKeeper:
    def __init__(self, stored: Iterable[Coverage]) -> None:
        self.spans: Spans = {}
        """Replaced whole at each change, so any thread may read it."""
        self._bounds: dict[tuple[str, Sense], tuple[Coverage, Coverage]] = {}
        self.take(stored)

    def take(self, records: Iterable[Record]) -> bool:
        """Return False where a span may have shrunk, which only the history can tell."""
        spans = dict(self.spans)
        for record in records:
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
        return True

    def _shrinks(self, record: Coverage | Retraction) -> bool:
        revised = (bound for bounds in self._bounds.values() for bound in bounds if bound.id == record.id)
        gone = isinstance(record, Retraction) or not _delivered(record)
        return any(gone or record.start > bound.start or record.end < bound.end for bound in revised)


def _delivered(stretch: Coverage) -> bool:
    return stretch.gap not in ("offline", "paused")
