"""When a live stream's scenes, captions and episodes are brought up to date, and how far."""

from collections.abc import Iterable
from math import inf

from framelore.daemon.streams.load_shedding import MAX_PUT_OFF_SECONDS
from framelore.ingest.types.observations import Coverage, KeyFrame, Record, ScreenText, Sighting

IDLE_SECONDS = 15.0
"""Between steps while nothing happens, when a step only makes records longer. Less costs CPU and rows."""
AFTERMATH_SECONDS = 12.0
"""How long after a change its scene and its caption may still be due."""
AT_REST_SECONDS = 10.0
"""A thing in view that has not moved for this long is no news."""
CATCH_UP_SECONDS = 60.0
"""A backlog is taken in halves, but at least this much at once. A step makes a few captions, however long it is."""
KEY_FRAME_GRACE_SECONDS = 30.0
"""How much longer than MAX_PUT_OFF_SECONDS memory waits for key frames."""


class Cadence:
    """All times are on the stream's own time line."""

    def __init__(self) -> None:
        self.built = inf
        """How far memory is. It starts at the first media."""
        self._news = self._stepped_at = -inf

    def begin(self, time: float) -> None:
        self.built = min(self.built, time)

    def note(self, records: Iterable[Record]) -> None:
        self._news = max([self._news, *(record.end for record in records if _is_news(record))])

    def lag(self, now: float) -> float:
        return max(0, now - self.built) if self._has_news else 0

    def due(self, now: float, perceived: float, kept: float, put_off: bool) -> float | None:
        """How far a step should go, if one is due. The senses are at `perceived`, and the key frames at `kept`."""
        if now - self._stepped_at < IDLE_SECONDS and (put_off or not self._has_news):
            return None
        overdue = now - MAX_PUT_OFF_SECONDS
        until = min(perceived, max(kept, overdue - KEY_FRAME_GRACE_SECONDS), overdue if put_off else inf)
        if until <= self.built:
            return None
        return min(until, self.built + max(CATCH_UP_SECONDS, (until - self.built) / 2))

    def stepped(self, now: float, until: float) -> None:
        self._stepped_at, self.built = now, until

    @property
    def _has_news(self) -> bool:
        return self.built < self._news + AFTERMATH_SECONDS


def _is_news(record: Record) -> bool:
    match record:
        case Coverage():
            return record.gap is not None
        case KeyFrame() | ScreenText():
            return record.end == record.start
        case Sighting(present=True, path=[*_, last]):
            return record.end - last.time < AT_REST_SECONDS
    return True
