"""When each sense of a stream was covered, and when not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, record_id
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window

# Seconds up to which a hole between two intervals is only the step from one frame or file to the next.
SEAM = 0.5
# Seconds by which stored coverage may trail what is settled. Beyond that, nothing was seen.
COVERAGE_LAG = 60.0


async def gaps(store: Store, window: Window) -> list[Coverage]:
    """What was missed inside the window: the recorded gaps, and as "offline" the holes between recorded intervals."""
    return [part for part in await coverage(store, window) if part.gap and part.end > part.start]


async def covered(store: Store, window: Window, sense: Sense) -> list[Coverage]:
    """What the sense took in inside the window, less its gaps. Beside a track that was not heard, one was."""
    parts = await coverage(store, window)
    return [replace(part, gap=None) for part in parts if part.gap in (None, "other_track") and part.sense == sense]


async def without_background(store: Store, window: Window) -> list[Coverage]:
    """What sight took in with no fixed camera. Beside sight's own gaps, these are the gaps for activity."""
    seen, stored = await covered(store, window, "sight"), await store.skim(Coverage, window)
    found = []
    for stream in sorted({part.stream for part in seen}):
        rest = IntervalSet((part.start, part.end) for part in seen if part.stream == stream)
        for camera in ("fixed", "moving", None):
            own = [p for p in stored if (p.stream, p.sense, p.gap, p.camera) == (stream, "sight", None, camera)]
            spans = rest & IntervalSet((part.start, part.end) for part in flatten(own) if not part.gap)
            rest -= spans
            found += [
                replace(own[0], id=record_id(Coverage, stream, start, "background"), start=start, end=end)
                for start, end in spans
                if camera != "fixed"
            ]
    return sorted(found, key=lambda part: part.start)


class SightCursor:
    """Hands out, once each and in order, the intervals in which a stream's frames were looked at."""

    def __init__(self, store: Store, stream: str, position: float) -> None:
        self._store = store
        self._stream = stream
        self._position = position

    async def advance(self, until: float) -> list[Coverage]:
        since = self._position
        if until <= since:
            return []
        stored = await self._store.read(Coverage, Window((self._stream,), since, until))
        # Frames go on coming while a model fails.
        sight = [replace(part, gap=None) if part.gap == "failed" else part for part in stored if part.sense == "sight"]
        clipped = [replace(part, start=max(part.start, since), end=min(part.end, until)) for part in flatten(sight)]
        self._position = max(since, until - COVERAGE_LAG, *(part.end for part in clipped))
        return [part for part in clipped if not part.gap and part.end > part.start]


async def coverage(store: Store, window: Window) -> list[Coverage]:
    """Both senses inside the window, with their gaps."""
    until = min(window.until, window.at)
    # Wide enough to tell a seam at the window's edge from a hole.
    before, after = window.since - 2 * SEAM, until + 2 * SEAM
    tracks = defaultdict(list)
    for part in await store.skim(Coverage, Window(window.streams, before, after)):
        tracks[part.stream, part.sense].append(part)
    # A hole that reaches out of the window has its other side in the stream's history.
    for (stream, sense), span in (await store.spans()).items():
        if not window.streams or stream in window.streams:
            hole = partial(Coverage, id="", stream=stream, sense=sense, gap="offline", live=span.live)
            if span.start < before < span.end:
                tracks[stream, sense].append(hole(start=before - SEAM, end=before))
            if span.start < after < span.end:
                tracks[stream, sense].append(hole(start=after, end=after + SEAM))
    clipped = [
        replace(part, start=max(part.start, window.since), end=min(part.end, until))
        for parts in tracks.values()
        for part in flatten(parts)
    ]
    instant = window.since == until
    inside = (part for part in clipped if part.end > part.start or (instant and part.end == part.start))
    return sorted(inside, key=lambda part: (part.start, part.stream, part.sense))


def flatten(parts: Sequence[Coverage]) -> list[Coverage]:
    """One stream's coverage of one sense, as intervals that follow one another with no overlap and no hole."""
    merged: list[Coverage] = []
    for part in _slices(_joined(parts)):
        if merged and merged[-1].gap == part.gap:
            merged[-1] = replace(merged[-1], end=part.end, live=merged[-1].live or part.live)
        else:
            merged.append(replace(part, id=record_id(Coverage, part.stream, part.start, part.sense)))
    return merged


def _joined(parts: Sequence[Coverage]) -> list[Coverage]:
    """A long watch is stored an hour at a time. Joining those first spares `_slices` nearly all its work."""
    runs: list[tuple[Coverage, float]] = []
    for part in parts:
        first, end = runs[-1] if runs else (None, 0.0)
        if first and not first.gap and not part.gap and first.live == part.live and first.start <= part.start <= end:
            runs[-1] = first, max(end, part.end)
        else:
            runs.append((part, part.end))
    return [first if first.end == end else replace(first, end=end) for first, end in runs]


def _slices(parts: Sequence[Coverage]) -> Iterator[Coverage]:
    edges = sorted(
        (time, index, step)
        for index, part in enumerate(parts)
        if part.end > part.start
        for time, step in ((part.start, 1), (part.end, -1))
    )
    moments = [(time, list(group)) for time, group in groupby(edges, key=lambda edge: edge[0])]
    open_parts: Counter[int] = Counter()
    for (start, changes), (end, _) in pairwise(moments):
        open_parts += Counter({index: step for _, index, step in changes})
        if open_parts:
            last = parts[max(open_parts, key=lambda index: (parts[index].gap is not None, index))]
        elif end - start > SEAM:
            last = replace(last, gap="offline")
        yield replace(last, start=start, end=end)
