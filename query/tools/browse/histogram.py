"""A histogram of arrivals, speech and coverage over a window."""

import asyncio
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from framelore.config.errors import InputError
from framelore.ingest.buffer.segment_reader import TIME_ROUNDING
from framelore.ingest.types.observations import Coverage, Sighting, Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import light_appearances
from framelore.memory.views.coverage import covered, gaps

MAX_PARTS = 2000
MAX_DAYS = 31
"""Each sighting of the window is read."""


class Part(BaseModel):
    start: datetime
    end: datetime
    arrivals: dict[str, int]
    """Sightings that began in it, by label. Scenery does not arrive."""
    speech: float
    """Seconds in which anyone spoke."""
    covered: float
    """Seconds in which any sense of any stream worked."""
    missed: float
    """Seconds in which any had a gap."""


async def read_histogram(store: Store, window: Window, step: float) -> list[Part]:
    """One part for each `step` seconds."""
    if window.until - window.since > MAX_DAYS * 86400:
        raise InputError(f"since: the histogram is given for at most {MAX_DAYS} days at a time.")
    if (window.until - window.since) / step > MAX_PARTS:
        raise InputError(f"step: it makes more than {MAX_PARTS} parts of this stretch.")
    if window.until - window.since <= TIME_ROUNDING or window.since < 0:
        return []
    seen = [one.sighting for one in await light_appearances(store, window) if one.sighting.arrived]
    worked = [*await covered(store, window, "sight"), *await covered(store, window, "hearing")]
    edges = np.append(np.arange(window.since, window.until - TIME_ROUNDING, step), window.until)
    spoken, missed = await store.columns(Utterance, window, ["start", "end"]), await gaps(store, window)
    return await asyncio.to_thread(_histogram, edges, seen, spoken, worked, missed)


def _histogram(
    edges: NDArray[np.float64], seen: list[Sighting], spoken: pa.Table, worked: list[Coverage], missed: list[Coverage]
) -> list[Part]:
    arrivals: list[Counter[str]] = [Counter() for _ in edges[1:]]
    for sighting, after in zip(seen, np.searchsorted(edges, [one.start for one in seen], "right"), strict=True):
        if 0 < after < len(edges):
            arrivals[after - 1][sighting.label] += 1
    speech = _seconds_in(edges, spoken["start"].to_numpy(), spoken["end"].to_numpy())
    cover, lack = (
        _seconds_in(edges, np.array([one.start for one in own]), np.array([one.end for one in own]))
        for own in (worked, missed)
    )
    times = [datetime.fromtimestamp(edge, UTC) for edge in edges]
    return [
        Part(start=times[n], end=times[n + 1], arrivals=labels, speech=speech[n], covered=cover[n], missed=lack[n])
        for n, labels in enumerate(arrivals)
    ]


def _seconds_in(edges: NDArray[np.float64], starts: NDArray[np.float64], ends: NDArray[np.float64]) -> list[float]:
    """Time that several records share counts once."""
    order = np.argsort(starts)
    reached = np.maximum.accumulate(np.append(-1.0, ends[order]))
    begun = np.clip(starts[order], reached[:-1], reached[1:])
    totals = np.append(0.0, np.cumsum(reached[1:] - begun))
    times = np.append(-1.0, np.column_stack([begun, reached[1:]]))
    return list(np.diff(np.interp(edges, times, np.repeat(totals, 2)[:-1])).round(2))
