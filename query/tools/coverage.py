"""What part of a window was not watched."""

from typing import Any

from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, record_id
from framelore.memory.views.coverage import SEAM, gaps
from framelore.query.types.context import Scope

FRESH_SECONDS = 20.0
"""How far a live stream's memory may trail the clock and still speak for now. Longer hides a stall."""
NOTABLE_GAP_SECONDS = 2.0
"""A shorter gap hides no visit, and is left out of the sentence."""
TOLERATED_GAP_SHARE = 0.1
"""With more of the window unwatched, "no" becomes unknown. With less, it stands, and the sentence gives the gap."""


async def unwatched(scope: Scope, sense: Sense | None) -> list[Coverage]:
    """The window's gaps, with what waits to be analysed."""
    window = scope.window
    waits = [
        _gap(one.stream, one.sense, max(one.start, window.since), min(one.end, window.until), "waiting")
        for one in scope.waiting
        if one.stream in window.streams and sense in (None, one.sense)
    ]
    found = [*await lacking(scope, sense), *{(one.stream, one.sense): one for one in waits}.values()]
    return sorted((gap for gap in found if gap.end - gap.start >= SEAM), key=lambda gap: gap.start)


async def lacking(scope: Scope, sense: Sense | None) -> list[Coverage]:
    """The window's gaps, with the parts of it before a stream began and after it stopped."""
    window = scope.window
    found = await gaps(scope.store, window)
    for stream in window.streams:
        edges = [(window.since, window.until)]
        if extent := scope.extents.get(stream):
            ends = [(one.stream, one.end) for one in found] + [(one.stream, one.end) for one in scope.waiting]
            ended = max([extent.end, *(end for name, end in ends if name == stream)])
            edges = [(window.since, min(extent.start, window.until))] if scope.bounded else []
            if window.at - ended > FRESH_SECONDS if extent.live else scope.bounded:
                edges.append((max(ended, window.since), window.until))
        found += [_gap(stream, sense or "sight", start, end, "offline") for start, end in edges if end > start]
    return sorted((gap for gap in found if sense in (None, gap.sense)), key=lambda gap: gap.start)


def _gap(stream: str, sense: Sense, start: float, end: float, reason: Any) -> Coverage:
    key = record_id(Coverage, stream, start, sense)
    return Coverage(id=key, stream=stream, start=start, end=end, sense=sense, gap=reason)
