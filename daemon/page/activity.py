"""How much went on in each part of a stretch of time."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from numpy.typing import NDArray
from pydantic import BaseModel

from framelore.config.errors import InputError
from framelore.daemon.memory_routes import to_moment
from framelore.daemon.paging import Page, Paged
from framelore.daemon.service import Service
from framelore.ingest.observations import Coverage, Record, Sighting, Utterance
from framelore.ingest.pieces import TIME_ROUNDING
from framelore.memory.cast import appearances
from framelore.memory.timeline import covered, gaps
from framelore.memory.transcript import transcript

MAX_PARTS = 2000
MAX_DAYS = 31
"""Each sighting and utterance of the stretch is read."""


class Part(BaseModel):
    start: datetime
    end: datetime
    arrivals: dict[str, int]
    """Sightings that began in it, by label."""
    speech: float
    """Seconds in which anyone spoke."""
    covered: float
    """Seconds in which any sense of any stream worked."""
    missed: float
    """Seconds in which any had a gap."""


def activity_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")
    store = service.resources.store

    @router.get("/activity")
    async def activity(
        paging: Paged,
        stream: Annotated[list[str] | None, Query()] = None,
        since: str | None = None,
        until: str | None = None,
        step: Annotated[float, Query(ge=0.001, le=MAX_DAYS * 86400, description="Seconds in each part")] = 1800,
    ) -> Page[Part]:
        """The stretch, and so its last part, ends at the latest with the present, or a recording's end."""
        window = await service.answerer.window(stream, to_moment("since", since), to_moment("until", until), None)
        if window.until - window.since > MAX_DAYS * 86400:
            raise InputError(f"since: activity is given for at most {MAX_DAYS} days at a time.")
        if (window.until - window.since) / step > MAX_PARTS:
            raise InputError(f"step: it makes more than {MAX_PARTS} parts of this stretch.")
        if window.until - window.since <= TIME_ROUNDING or window.since < 0:
            return paging.of([])
        seen = [one.sighting for one in await appearances(store, window)]
        worked = [*await covered(store, window, "sight"), *await covered(store, window, "hearing")]
        edges = np.append(np.arange(window.since, window.until - TIME_ROUNDING, step), window.until)
        spoken, missed = await transcript(store, window), await gaps(store, window)
        return paging.of(await asyncio.to_thread(tally, edges, seen, spoken, worked, missed))

    return router


def tally(
    edges: NDArray[np.float64],
    seen: list[Sighting],
    spoken: list[Utterance],
    worked: list[Coverage],
    missed: list[Coverage],
) -> list[Part]:
    arrivals: list[Counter[str]] = [Counter() for _ in edges[1:]]
    for sighting in seen:
        if edges[0] <= sighting.start < edges[-1]:
            arrivals[np.searchsorted(edges, sighting.start, "right") - 1][sighting.label] += 1
    speech, cover, lack = (_seconds_in(edges, records) for records in (spoken, worked, missed))
    times = [datetime.fromtimestamp(edge, UTC) for edge in edges]
    return [
        Part(start=times[n], end=times[n + 1], arrivals=labels, speech=speech[n], covered=cover[n], missed=lack[n])
        for n, labels in enumerate(arrivals)
    ]


def _seconds_in(edges: NDArray[np.float64], records: Iterable[Record]) -> list[float]:
    """Time that several records share counts once."""
    times, totals = [-1.0], [0.0]
    for record in sorted(records, key=lambda record: record.start):
        if record.end > (start := max(record.start, times[-1])):
            times += [start, record.end]
            totals += [totals[-1], totals[-1] + record.end - start]
    return list(np.diff(np.interp(edges, times, totals)).round(2))
