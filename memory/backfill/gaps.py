"""The shed gaps that are due to be backfilled, and the coverage that closes them.

Coverage is the whole queue, so it outlasts a restart, and expires and is moved in time with all else.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import inf

from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, Record, record_id, retraction
from framelore.memory.identity.gallery import DAY_SECONDS
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import SEAM

EDGE_SECONDS = 1.5
"""Media that comes this near to a stretch's edge stands for the rest, as a frame does for the time until the next."""
MAX_UNREAD_SECONDS = 600.0
"""The most that is taken up of what a daemon recorded, and did not live to analyse."""
MAX_APART_SECONDS = 180.0
"""A sense that ended further behind the other was switched off, and did not lag."""


def spans_of(records: Iterable[Record]) -> IntervalSet:
    return IntervalSet((one.start, one.end) for one in records if one.start < one.end)


def held(footage: Footage, stream: str, sense: Sense, start: float, end: float) -> IntervalSet:
    """What the clip buffer has of that interval, and may show. It does no I/O."""
    segments = [one for one in footage.segments(stream, start, end) if one.has_picture or sense == "hearing"]
    joined = IntervalSet((one.start, one.end + EDGE_SECONDS) for one in segments)
    spans = IntervalSet((first - SEAM, last - EDGE_SECONDS + SEAM) for first, last in joined)
    return (spans & IntervalSet([(start, end)])) - footage.hidden.get(stream, IntervalSet())


def due(coverage: Collection[Coverage], sense: Sense) -> IntervalSet:
    """What has expired or been forgotten since is not."""
    own = [one for one in coverage if one.sense == sense]
    gone = spans_of(one for one in own if one.gap in ("expired", "forgotten"))
    return spans_of(one for one in own if one.backfill == "due") - gone


def closing(stored: Sequence[Coverage], fresh: Sequence[Coverage], sense: Sense, stretch: TimeRange) -> list[Record]:
    """The stretch is covered as far as it could be read. The rest of it stays a gap, and is not tried again."""
    done, (start, end) = IntervalSet([stretch]), stretch
    fresh = sorted((one for one in fresh if one.start < one.end), key=lambda one: one.start)
    if fresh and 0 < fresh[0].start - start <= EDGE_SECONDS:
        fresh[0] = replace(fresh[0], start=start)
    if fresh and 0 < end - fresh[-1].end <= EDGE_SECONDS:
        fresh[-1] = replace(fresh[-1], end=end)
    records: list[Record] = []
    for one in fresh:
        own = spans_of([one])
        records += [_part(replace(one, backfill="stored"), span, start) for span in own & done]
        records += [_part(replace(one, backfill="done"), span, start) for span in own - done]
    for gap in stored:
        if gap.sense == sense and gap.backfill == "due" and done.touches(gap.start, gap.end):
            own = spans_of([gap]) & due(stored, sense)
            records += [retraction(gap), *(_part(gap, span, start) for span in own - done)]
            records += [_part(replace(gap, backfill=None), span, start) for span in (own & done) - spans_of(fresh)]
    return records


async def left_unread(store: Store, footage: Footage, stream: str, senses: Collection[Sense]) -> list[Coverage]:
    """Gaps for what an earlier daemon recorded last. It was killed, or stopped before its models had loaded."""
    until = footage.segment_index(stream).inherited_end
    since = until - MAX_UNREAD_SECONDS
    if not until or footage.hidden.get(stream, IntervalSet()).touches(since - DAY_SECONDS, inf):
        return []
    stored = [one for one in await store.skim(Coverage, Window((stream,), since, until)) if one.start < until]
    spans, gaps = await store.spans(), []
    newest = max((one.end for one in stored), default=since)
    for sense in senses:
        reached = max((one.end for one in stored if one.sense == sense), default=since)
        if newest - reached <= MAX_APART_SECONDS and (sense == "sight" or (stream, sense) in spans):
            for start, end in held(footage, stream, sense, reached, until) if until - reached > SEAM else ():
                key = record_id(Coverage, stream, start, f"{sense}-unread")
                shed = Coverage(id=key, stream=stream, start=start, end=end, sense=sense, gap="shed", live=True)
                gaps.append(replace(shed, backfill="due"))
    return gaps


def _part(like: Coverage, span: TimeRange, stretch_start: float) -> Coverage:
    """Its id is none of live coverage's, nor of another stretch's."""
    mark = f"{like.sense}-{like.gap or 'covered'}-{round(stretch_start * 1000)}"
    return replace(like, id=record_id(Coverage, like.stream, span[0], mark), start=span[0], end=span[1], live=True)
