"""When a live stream's scenes, captions and episodes are brought up to date, and how far."""

from collections.abc import Iterable
from math import inf

from framelore.daemon.streams.load_shedding import MAX_DEFER_SECONDS
from framelore.ingest.types.observations import Coverage, KeyFrame, Record, ScreenText, Sighting

IDLE_SECONDS = 15.0
"""Between steps while nothing happens, when a step only makes records longer. Less costs CPU and rows."""
AFTER_CHANGE_SECONDS = 12.0
"""How long after a change its scene and its caption may still be due."""
AT_REST_SECONDS = 10.0
"""A thing in view that has not moved for this long is no change."""
CATCH_UP_SECONDS = 60.0
"""A backlog is taken in halves, but at least this much at once. A step makes a few captions, however long it is."""
KEY_FRAME_GRACE_SECONDS = 30.0
"""How much longer than MAX_DEFER_SECONDS memory waits for key frames."""


class Cadence:
    """All times are on the stream's own time line."""

    def __init__(self) -> None:
        self.built = inf
        """How far memory is. It starts at the first media."""
        self._changed_at = self._stepped_at = -inf

    def begin(self, time: float) -> None:
        self.built = min(self.built, time)

    def note(self, records: Iterable[Record]) -> None:
        self._changed_at = max([self._changed_at, *(record.end for record in records if _is_change(record))])

    def lag(self, now: float) -> float:
        return max(0, now - self.built) if self._has_changes else 0

    def due(self, now: float, perceived: float, key_framed: float, deferred: bool) -> float | None:
        """How far a step should go, if one is due. The senses are at `perceived`, key frames at `key_framed`."""
        if now - self._stepped_at < IDLE_SECONDS and (deferred or not self._has_changes):
            return None
        overdue = now - MAX_DEFER_SECONDS
        until = min(perceived, max(key_framed, overdue - KEY_FRAME_GRACE_SECONDS), overdue if deferred else inf)
        if until <= self.built:
            return None
        return min(until, self.built + max(CATCH_UP_SECONDS, (until - self.built) / 2))

    def stepped(self, now: float, until: float) -> None:
        self._stepped_at, self.built = now, until

    @property
    def _has_changes(self) -> bool:
        return self.built < self._changed_at + AFTER_CHANGE_SECONDS


def _is_change(record: Record) -> bool:
    match record:
        case Coverage():
            return record.gap is not None
        case KeyFrame() | ScreenText():
            return record.end == record.start
        case Sighting(present=True, path=[*_, last]):
            return record.end - last.time < AT_REST_SECONDS
    return True
