"""What one sense took in, and what it missed."""

from dataclasses import replace
from math import inf

from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Camera, Coverage, GapReason, Record, record_id

# A longer interval goes on in a new record, so that reading a short window never means reading a month.
MAX_INTERVAL_SECONDS = 3600
# The stored end of a growing interval is at most this stale after a crash. Less means more writes.
REPORT_EVERY_SECONDS = 5


class CoverageLog:
    """Joins the moments of one sense into intervals. The last interval grows until something else follows it."""

    def __init__(self, stream: str, sense: Sense, live: bool) -> None:
        self._stream = stream
        self._sense: Sense = sense
        self._live = live
        self._open: Coverage | None = None
        self._reported_end = 0.0

    @property
    def end(self) -> float | None:
        return self._open.end if self._open else None

    @property
    def unreported(self) -> float:
        return self._open.end - self._reported_end if self._open else 0

    @property
    def reported(self) -> float:
        """How far the coverage that was given out reaches."""
        return self._reported_end if self._open else 0

    def joined(self, time: float, slack: float = inf) -> float:
        """Where media of that time begins: at the last interval's end, if that is within `slack`."""
        return self._open.end if self._open and abs(time - self._open.end) <= slack else time

    def note(
        self, start: float, end: float, gap: GapReason | None = None, camera: Camera | None = None
    ) -> list[Record]:
        """Note an interval as covered or, with a reason, as missed. Return the records that are due to be stored."""
        last = self._open
        is_same = last and (last.gap, last.camera) == (gap, camera)
        if last and is_same and start <= last.end and last.end - last.start < MAX_INTERVAL_SECONDS:
            self._open = replace(last, end=max(last.end, end))
            return self.report() if self.unreported >= REPORT_EVERY_SECONDS else []
        closed = self.close()
        self._open = Coverage(
            id=record_id(Coverage, self._stream, start, f"{self._sense}-{gap or 'covered'}"),
            stream=self._stream,
            start=start,
            end=end,
            sense=self._sense,
            gap=gap,
            live=self._live,
            camera=camera,
            backfill="due" if gap == "shed" else None,
        )
        return [*closed, *self.report()]

    def extend(self, end: float | None) -> list[Record]:
        """Let the last interval, covered or missed, reach this far."""
        last = self._open
        return self.note(last.end, end, last.gap, last.camera) if last and end and end > last.end else []

    def report(self) -> list[Record]:
        if not self._open:
            return []
        self._reported_end = self._open.end
        return [self._open]

    def close(self, end: float | None = None) -> list[Record]:
        records, self._open = [*self.extend(end), *self.report()], None
        return records
