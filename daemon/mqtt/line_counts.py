"""Today's crossings of one stream's lines. They are read from the memory, so a restart loses none."""

from collections import Counter
from datetime import datetime
from math import inf

from framelore.config.settings import Settings
from framelore.daemon.mqtt.topics import LineView
from framelore.ingest.types.crossings import Way
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.crossings import read_crossings
from framelore.query.tools.browse.crossings import ways_of

READ_DAY_EVERY_SECONDS = 600
"""So long it takes for an earlier sighting that is marked as wrong to leave the counts."""
OPEN_SECONDS = 60
"""In between, only those sightings are read that reach this near to the stream's end at the last read."""


class LineCounts:
    def __init__(self, stream: str, store: Store, settings: Settings) -> None:
        self._stream = stream
        self._store = store
        self._settings = settings
        self._crossed: dict[str, tuple[float, str, list[Way]]] = {}
        """By sighting: its end, its label, and the ways that it took."""
        self._basis: object = None
        self._open_since = -inf

    async def read(self, now: float) -> list[LineView]:
        own = self._settings.stream(self._stream)
        if not own.lines or "sightings" not in own.stages:
            return []
        today = datetime.fromtimestamp(now, self._settings.timezone)
        midnight = today.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        basis = midnight, own.lines, self._store.deletes, now // READ_DAY_EVERY_SECONDS
        day = Window((self._stream,), midnight.timestamp())
        since = max(day.since, self._open_since) if basis == self._basis else day.since
        extent = (await self._store.extents()).get(self._stream)
        recent = {
            seen.sighting.id: (seen.sighting.end, seen.sighting.label, ways)
            for seen, found in await read_crossings(self._store, self._settings, day, touching=since)
            if (ways := [crossing.way for crossing in found if crossing.way.line])
        }
        settled = {key: one for key, one in self._crossed.items() if day.since <= one[0] < since}
        self._crossed, self._basis = settled | recent, basis
        self._open_since = extent.end - OPEN_SECONDS if extent else -inf
        counts = {way: Counter[str]() for way in ways_of(own) if way.line}
        for _, label, ways in self._crossed.values():
            for way in ways:
                counts.get(way, Counter())[label] += 1
        return [LineView(way.line or "", way.direction, dict(labels), midnight) for way, labels in counts.items()]
