"""What a live stream shows at the moment: who is in view, and whether anything moves."""

from collections import Counter
from math import inf

from framelore.ingest.types.observations import Activity, Coverage, Record, Sighting

MOTION_HOLD_SECONDS = 10
"""Longer than the wait between two revisions of a sighting, so that one walk is one motion."""
ONGOING_SECONDS = 60
"""Activity that is not revised for this long was cut off, as by an outage."""


class Presence:
    def __init__(self) -> None:
        self.sightings: dict[str, Sighting] = {}
        """Those that have not ended."""
        self.ongoing: dict[str, Activity] = {}
        self._labels: set[str] = set()
        self._moved_at = -inf
        self._fixed = False

    def take(self, record: Record) -> None:
        self.sightings.pop(record.id, None)
        self.ongoing.pop(record.id, None)
        match record:
            case Sighting():
                if record.present or record.awaited:
                    self.sightings[record.id] = record
                if record.present and not record.in_doubt:
                    self._labels.add(record.label)
                if record.path and not record.scenery and (record.label == "person" or not record.stationary):
                    self._moved_at = max(self._moved_at, record.path[-1].time)
            case Activity(kind="moved"):
                if record.ongoing:
                    self.ongoing[record.id] = record
                self._moved_at = max(self._moved_at, record.end)
            case Coverage(sense="sight"):
                self._fixed = record.camera == "fixed" and not record.gap

    def counts(self) -> dict[str, int]:
        """How many are in view, of each label that has been seen."""
        in_view = Counter(one.label for one in self.sightings.values() if one.present and not one.in_doubt)
        return dict.fromkeys(self._labels, 0) | in_view

    def motion(self, now: float) -> bool | None:
        """None where nothing with a name moves, and there is no background to show what has none."""
        goes_on = any(now - activity.end < ONGOING_SECONDS for activity in self.ongoing.values())
        if goes_on or now - self._moved_at < MOTION_HOLD_SECONDS:
            return True
        return False if self._fixed else None
