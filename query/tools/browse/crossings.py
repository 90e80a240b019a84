"""How many crossed each line and zone in a window, and how much of it was watched."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field

from framelore.config.settings import Settings
from framelore.config.streams import StreamSettings
from framelore.ingest.types.crossings import ZONE_DIRECTIONS, Way, unseen_crossings
from framelore.ingest.types.observations import Sighting
from framelore.ingest.types.paths import is_thinned
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered, without_background
from framelore.memory.views.crossings import read_crossings
from framelore.query.types.context import total_seconds

SIGHTINGS_AT_ONCE = 2000
"""Their paths are in memory together."""


class CrossingCount(BaseModel):
    stream: str
    line: str | None
    zone: str | None
    direction: str = Field(description="One of the line's. Of a zone: enter, leave, appear, vanish or to")
    to: str | None = Field(description="The zone that they went to")
    count: int | None = Field(description="Null where none of the window was watched")
    labels: dict[str, int]
    watched: float = Field(description="Seconds of the window")
    missed: float = Field(description="The rest of it, in which nothing could be counted")
    moving: float = Field(description="Watched seconds in which the camera moved, so that the counts mean little")
    thinned: int = Field(description="Sightings that moved about for so long that some crossings may be lost")
    unseen: int = Field(description="More that may have crossed the line, where a track broke off or began beside it")


async def count_crossings(store: Store, settings: Settings, window: Window) -> list[CrossingCount]:
    """A row for each direction of each line and zone, and for each way between two zones that anything took."""
    rows = []
    for stream in window.streams:
        if settings.stream(stream).lines or settings.stream(stream).zones:
            rows += await _of_stream(store, settings, replace(window, streams=(stream,)))
    return rows


def ways_of(settings: StreamSettings) -> list[Way]:
    across = [Way(name, None, direction) for name, line in settings.lines.items() for direction in line.directions]
    return across + [Way(None, name, direction) for name in settings.zones for direction in ZONE_DIRECTIONS]


async def _of_stream(store: Store, settings: Settings, window: Window) -> list[CrossingCount]:
    (stream,), thinned, unseen = window.streams, set(), Counter[Way]()
    own = settings.stream(stream)
    counts = defaultdict(Counter[str], {way: Counter[str]() for way in ways_of(own)})
    starts = np.sort((await store.columns(Sighting, window, ["start"]))["start"].to_numpy())
    inner = {float(start) for start in starts[SIGHTINGS_AT_ONCE::SIGHTINGS_AT_ONCE]}
    edges = [window.since, *sorted(edge for edge in inner if window.since < edge < window.until), window.until]
    for since, until in pairwise(edges):
        read = await read_crossings(store, settings, replace(window, since=since, until=until))
        doubts = await asyncio.to_thread(unseen_crossings, [seen.sighting for seen, _ in read], own.lines)
        unseen.update(one.way for one in doubts if since <= one.time < until)
        for seen, found in read:
            if is_thinned(seen.sighting.path):
                thinned.add(seen.sighting.id)
            for crossing in found:
                counts[crossing.way][seen.sighting.label] += 1
    tracked = await covered(store, window, "sight") if "sightings" in own.stages else []
    watched = total_seconds(tracked)
    moving = sum(part.end - part.start for part in await without_background(store, window) if part.camera)
    return [
        CrossingCount(
            stream=stream,
            **way._asdict(),
            count=labels.total() if watched or labels else None,
            labels=dict(labels.most_common()),
            watched=round(watched, 2),
            missed=round(max(window.until - window.since - watched, 0), 2),
            moving=round(moving, 2),
            thinned=len(thinned),
            unseen=unseen[way],
        )
        for way, labels in counts.items()
    ]
