"""Whether an incident is unusual: by what its own camera saw around that hour, on the days before."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

from framelore.config.retention import DAY_SECONDS
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Activity, Coverage, Sighting
from framelore.memory.incidents.incidents import Incident
from framelore.memory.incidents.movements import Kind, is_alive, kind_of
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window

PAST_DAYS = 28
MIN_DAYS = 5
"""With fewer days on which that hour was watched, nothing is called usual or unusual."""
RARE_SHARE = 0.1
"""Of those days. What was seen on no more of them is unusual."""
BEFORE_SECONDS, AFTER_SECONDS = 1800.0, 5400.0
"""From the full hour. Half an hour on each side keeps who comes at 7:55 and at 8:05 usual."""
WATCHED_SHARE = 0.8
"""Of that time. A day with less says too little about it."""

NEWS: dict[Kind, str] = {
    "taken": "something was taken", "left": "something was left", "person": "people came",
    "vehicle": "vehicles came or went", "animal": "animals came", "motion": "something moved",
}  # fmt: skip
"""Of several kinds that are unusual, the first is given as the reason."""


@dataclass(frozen=True)
class Rarity:
    unusual: bool | None = None
    """None where there is too little history."""
    reason: str = ""


class History:
    """Of one camera."""

    def __init__(self, watched: IntervalSet, seen: Mapping[Kind, IntervalSet], zone: tzinfo) -> None:
        self._watched = watched
        self._seen = seen
        self._zone = zone
        self._hours: dict[float, tuple[int, dict[Kind, int]]] = {}

    def rarity(self, incident: Incident) -> Rarity:
        hour = datetime.fromtimestamp(incident.start, self._zone).replace(minute=0, second=0, microsecond=0)
        if (key := hour.timestamp()) not in self._hours:
            self._hours[key] = self._count_days(hour)
        days, with_kind = self._hours[key]
        if days < MIN_DAYS or not incident.steady:
            return Rarity()
        kinds = incident.kinds
        for kind, news in NEWS.items():
            if kind in kinds and (count := with_kind[kind]) <= RARE_SHARE * days:
                share = f"only {count}" if count else "none"
                return Rarity(True, f"{news.capitalize()} around this hour on {share} of {days} earlier days.")
        return Rarity(False)

    def _count_days(self, hour: datetime) -> tuple[int, dict[Kind, int]]:
        """Those on which this hour was watched, and those of them with each kind."""
        starts = ((hour - timedelta(days=back)).timestamp() for back in range(1, PAST_DAYS + 1))
        spans = [span for start in starts if self._was_watched(span := (start - BEFORE_SECONDS, start + AFTER_SECONDS))]
        return len(spans), {kind: sum(self._seen[kind].touches(*span) for span in spans) for kind in NEWS}

    def _was_watched(self, span: TimeRange) -> bool:
        missed = sum(end - start for start, end in self._watched.outside(*span))
        return missed <= (1 - WATCHED_SHARE) * (span[1] - span[0])


async def rarities(store: Store, incidents: Sequence[Incident], zone: tzinfo) -> dict[str, Rarity]:
    """By the incident's id."""
    by_stream: dict[str, list[Incident]] = defaultdict(list)
    for incident in incidents:
        by_stream[incident.stream].append(incident)
    found: dict[str, Rarity] = {}
    for stream, own in by_stream.items():
        starts = [one.start for one in own]
        history = await _history(
            store, Window((stream,), min(starts) - (PAST_DAYS + 1) * DAY_SECONDS, max(starts)), zone
        )
        found |= zip((one.id for one in own), await asyncio.to_thread(list, map(history.rarity, own)), strict=True)
    return found


async def _history(store: Store, window: Window, zone: tzinfo) -> History:
    """Only a fixed camera's time counts: in any other, animals and parcels go unnoticed."""
    sight = await store.skim(Coverage, window, {"sense": ["sight"]})
    fixed = IntervalSet((part.start, part.end) for part in sight if part.camera == "fixed" and not part.gap)
    watched = fixed - IntervalSet((part.start, part.end) for part in sight if part.gap)
    if watched.seconds < MIN_DAYS * WATCHED_SHARE * (BEFORE_SECONDS + AFTER_SECONDS):
        return History(IntervalSet(), dict.fromkeys(NEWS, IntervalSet()), zone)
    sightings = await store.fields(Sighting, window, ["start", "end", "label", "scenery", "stationary", "stirred_at"])
    activity = await store.fields(Activity, window, ["start", "end", "kind", "name"])
    return History(watched, await asyncio.to_thread(_times_by_kind, sightings, activity), zone)


def _times_by_kind(sightings: list[dict[str, Any]], activity: list[dict[str, Any]]) -> dict[Kind, IntervalSet]:
    spans: dict[Kind, list[TimeRange]] = {kind: [] for kind in NEWS}
    for row in sightings:
        start, end, kind = row["stirred_at"] or row["start"], row["end"], kind_of(row["label"])
        if not row["scenery"] and is_alive(row["label"]):
            spans[kind].append((start, end))
        elif not (row["scenery"] or row["stationary"]):
            # A car that is parked all night does not make traffic at night usual.
            spans[kind] += [(start, start), (end, end)]
    for row in activity:
        spans[kind_of(row["name"] or "") if row["kind"] == "moved" else row["kind"]].append((row["start"], row["end"]))
    # What has no name may be any of those that have one.
    spans["motion"] = [span for own in spans.values() for span in own]
    return {kind: IntervalSet(own) for kind, own in spans.items()}
