"""Whether we were watching. "No" and 0 are answers only where we were, and could have perceived the subject."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, KeyFrame, record_id
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import SEAM, covered, gaps
from framelore.query.types.context import Citation, QueryContext, Result, Scope
from framelore.query.types.sentences import sentence, tell_duration, tell_stretch

MEASURED = 0.9
"""The confidence of what was measured from tracks or word times."""
FRESH_SECONDS = 20.0
"""How far a live stream's memory may trail the clock and still speak for now. Longer hides a stall."""
NOTABLE_GAP_SECONDS = 2.0
"""A shorter gap hides no visit, and is left out of the sentence."""
TOLERATED_GAP_SHARE = 0.1
"""With more of the window unwatched, "no" becomes unknown. With less, it stands, and the sentence gives the gap."""
VERBS: dict[Sense, str] = {"sight": "watching", "hearing": "listening"}


class CannotTell(Exception):
    """The measurements don't settle the question. Unless that is final, a costlier method may."""

    def __init__(
        self, reason: str, *, final: bool = False, citations: Sequence[Citation] = (), absent: bool = False
    ) -> None:
        confidence = MEASURED if final else 0
        self.result = Result(sentence(reason), False, confidence=confidence, citations=tuple(citations), absent=absent)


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
    found = await gaps(scope.resources.store, window)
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


async def missed(context: QueryContext, sense: Sense | None) -> list[Coverage]:
    window = context.window
    if context.plan.now:
        window = replace(window, since=max(window.since, window.until - FRESH_SECONDS))
    return await lacking(replace(context, window=window), sense)


async def attended(context: QueryContext, sense: Sense) -> list[Coverage]:
    """The intervals that the sense covered, of which there is at least one."""
    store, window = context.resources.store, context.window
    if window.since == window.until and (context.plan.since or context.plan.until):
        raise CannotTell("nothing was recorded at that time", final=True)
    if intervals := await covered(store, window, sense):
        return intervals
    waits = any(one.stream in window.streams and one.sense == sense for one in context.waiting)
    if waits or await covered(store, Window(window.streams, at=window.at), sense):
        raise CannotTell(f"I wasn't {VERBS[sense]} at that time", final=True)
    raise CannotTell(f"the recording has no {'picture' if sense == 'sight' else 'sound'}")


def check_perceivable(
    context: QueryContext, sense: Sense, labels: Sequence[str] = (), streams: Sequence[str] = ()
) -> None:
    for stream in streams or context.window.streams:
        settings = context.resources.settings.stream(stream)
        if ("sightings" if sense == "sight" else "speech") not in settings.stages:
            raise CannotTell(f"{'tracking' if sense == 'sight' else 'speech recognition'} is switched off on {stream}")
        if labels and settings.labels is not None and settings.labels.isdisjoint(labels):
            raise CannotTell(f"the label {labels[0]} is not tracked on {stream}")


async def absence(
    context: QueryContext, sense: Sense, claim: str, value: bool | int | None, labels: Sequence[str] = ()
) -> Result:
    """The result for a claim that rests on not having perceived something. With no value, a premise failed."""
    intervals = await attended(context, sense)
    check_perceivable(context, sense, labels, sorted({interval.stream for interval in intervals}))
    holes = await missed(context, sense)
    unwatched = sum(hole.end - hole.start for hole in holes)
    watched = sum(interval.end - interval.start for interval in intervals)
    watched -= sum(hole.end - hole.start for hole in holes if hole.gap == "other_track")
    note = gap_note(context, sense, holes)
    frames = await empty_frames(context, intervals) if sense == "sight" else _silences(intervals)
    if note and unwatched > TOLERATED_GAP_SHARE * (watched + unwatched):
        return Result(
            f"I can't be sure.{note} Otherwise, {claim}.", False, confidence=MEASURED, citations=frames, absent=True
        )
    text = sentence(f"{'yes' if value else 'no'}, {claim}" if isinstance(value, bool) else claim) + note
    return Result(text, value is not None, value, confidence=MEASURED - 0.1 * bool(note), citations=frames)


async def unheard(context: QueryContext, claim: str) -> Result:
    """The "no" to whether something was said, or unknown where too much went unheard."""
    try:
        return await absence(context, "hearing", claim, False)
    except CannotTell as refusal:
        return refusal.result


def gap_note(context: QueryContext, sense: Sense, holes: Sequence[Coverage]) -> str:
    notable = [hole for hole in holes if hole.end - hole.start >= NOTABLE_GAP_SECONDS]
    if not notable:
        return ""
    longest = max(notable, key=lambda hole: hole.end - hole.start)
    interval = tell_stretch(context, longest.stream, longest.start, longest.end)
    if all(hole.gap == "other_track" for hole in notable):
        return " There is another sound track, which I didn't listen to."
    if len(notable) == 1 and not interval.startswith("at"):
        return f" I wasn't {VERBS[sense]} {interval}."
    total = tell_duration(sum(hole.end - hole.start for hole in notable))
    return f" I wasn't {VERBS[sense]} for {total}{', longest' if notable[1:] else ''} {interval}."


async def empty_frames(context: QueryContext, intervals: Sequence[Coverage]) -> tuple[Citation, ...]:
    """For each stream, its picture at the end of what it saw."""
    citations = []
    for stream, last in {interval.stream: interval for interval in intervals}.items():
        frames = await context.resources.store.latest(
            KeyFrame, Window((stream,), until=last.end, at=context.window.at), 1
        )
        picture = frames[0].picture if frames else None
        time = max(frames[0].start, last.start) if frames else last.end
        citations.append(Citation(stream, time, time, "frame", "the view at the time", picture))
    return tuple(citations)


def _silences(intervals: Sequence[Coverage]) -> tuple[Citation, ...]:
    return tuple(
        Citation(one.stream, one.start, one.end, "speech", "the sound that was heard") for one in intervals[-1:]
    )
