"""Whether we were watching. "No" and 0 are answers only where we were, and could have perceived the subject."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, KeyFrame
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered
from framelore.query.tools.coverage import FRESH_SECONDS, NOTABLE_GAP_SECONDS, TOLERATED_GAP_SHARE, lacking, unwatched
from framelore.query.types.context import Citation, QueryContext, Result, Scope, total_seconds, yes_or_no
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, sentence, shorten, tell_duration

VERBS: dict[Sense, str] = {"sight": "watching", "hearing": "listening"}


class CannotTell(Exception):
    """The records don't settle the question. Unless that is final, the words or the pictures may."""

    def __init__(self, reason: str, cited: Sequence[Citation] = (), final: bool = False, absent: bool = False) -> None:
        self.result = Result(sentence(reason), False, citations=tuple(cited), absent=absent, final=final)


def recent(context: QueryContext, seconds: float = FRESH_SECONDS) -> QueryContext:
    return context.during(since=max(context.window.since, context.window.until - seconds))


def asked_time(context: QueryContext) -> QueryContext:
    """The window of a question about now may hold months."""
    return recent(context) if context.query.now else context


async def missed(context: QueryContext, sense: Sense | None) -> list[Coverage]:
    return await lacking(asked_time(context), sense)


async def attended(context: QueryContext, sense: Sense) -> list[Coverage]:
    """The intervals that the sense covered, of which there is at least one."""
    store, window = context.store, context.window
    if window.since == window.until and (context.query.since or context.query.until):
        raise CannotTell("nothing was recorded at that time", final=True)
    if intervals := await context.covered(sense):
        return intervals
    waits = any(one.stream in window.streams and one.sense == sense for one in context.waiting)
    if waits or await covered(store, Window(window.streams, at=window.at), sense):
        raise CannotTell(f"I wasn't {VERBS[sense]} at that time", final=True)
    raise CannotTell(f"the recording has no {'picture' if sense == 'sight' else 'sound'}")


def check_perceivable(
    context: QueryContext, sense: Sense, labels: Sequence[str] = (), streams: Sequence[str] = ()
) -> None:
    for stream in streams or context.window.streams:
        settings, title = context.settings.stream(stream), context.settings.title(stream)
        if ("sightings" if sense == "sight" else "speech") not in settings.stages:
            raise CannotTell(f"{'tracking' if sense == 'sight' else 'speech recognition'} is switched off on {title}")
        if labels and settings.labels is not None and settings.labels.isdisjoint(labels):
            raise CannotTell(f"the label {labels[0]} is not tracked on {title}")


async def absence(
    context: QueryContext, sense: Sense, claim: str, value: bool | int | None, labels: Sequence[str] = ()
) -> Result:
    """The result for a claim that rests on not having perceived something. With no value, a premise failed."""
    intervals = await attended(context, sense)
    check_perceivable(context, sense, labels, sorted({interval.stream for interval in intervals}))
    holes = await missed(context, sense)
    note = gap_note(context, sense, holes)
    last = intervals[-1]
    heard = (Citation(last.stream, last.start, last.end, "speech", "the sound that was heard"),)
    frames = await empty_frames(context, intervals) if sense == "sight" else heard
    if note and _is_too_much(holes, intervals):
        text = f"I can't be sure.{note} Otherwise, {claim}."
        return Result(text, False, citations=frames, absent=True, final=True)
    result = yes_or_no(value, claim, frames) if isinstance(value, bool) else Result(sentence(claim), citations=frames)
    return replace(result, text=result.text + note, known=value is not None, value=value)


def _is_too_much(holes: Sequence[Coverage], covered: Sequence[Coverage]) -> bool:
    watched = total_seconds(covered) - total_seconds(hole for hole in holes if hole.gap == "other_track")
    return total_seconds(holes) > TOLERATED_GAP_SHARE * (watched + total_seconds(holes))


async def with_gaps(result: Result, asked: Sequence[Scope]) -> Result:
    """A model's denial, held against the times that were asked about. Only its "no" or 0 is sure to be a denial."""
    heard = {one.kind == "speech" for one in result.citations}
    notes, gaps, is_unsure = dict[str, None](), list[Coverage](), False
    for scope in asked:
        query = scope.query if isinstance(scope, QueryContext) else None
        if query and scope.window.since == scope.window.until and (query.since or query.until):
            notes[" Nothing was recorded at that time."], is_unsure = None, True
        scope = asked_time(scope) if isinstance(scope, QueryContext) else scope
        # The model is shown the newest frame, past all that waits to be analysed.
        found = await (lacking if query and query.now else unwatched)(scope, query.sense if query else None)
        for sense in VERBS:
            holes = [hole for hole in found if hole.sense == sense]
            if note := gap_note(scope, sense, holes):
                notes[note], is_needed = None, heard != {sense == "sight"} or bool(query and query.sense)
                is_unsure |= is_needed and _is_too_much(holes, await scope.covered(sense))
                gaps += holes
    note = "".join(notes)
    if is_unsure and result.value == 0:
        return replace(result, text=f"I can't be sure.{note}", known=False, value=None, gaps=tuple(gaps))
    return replace(result, text=shorten(result.text, MAX_SUMMARY_WORDS - len(note.split())) + note, gaps=tuple(gaps))


async def unheard(context: QueryContext, claim: str) -> Result:
    """The "no" to whether something was said, or unknown where too much went unheard."""
    try:
        return replace(await absence(context, "hearing", claim, False), route="speech.truth")
    except CannotTell as refusal:
        return refusal.result


def gap_note(context: Scope, sense: Sense, holes: Sequence[Coverage]) -> str:
    notable = [hole for hole in holes if hole.end - hole.start >= NOTABLE_GAP_SECONDS]
    if not notable:
        return ""
    longest = max(notable, key=lambda hole: hole.end - hole.start)
    interval = context.tell_span(longest)
    if all(hole.gap == "other_track" for hole in notable):
        return " There is another sound track, which I didn't listen to."
    if len(notable) == 1 and not interval.startswith("at"):
        return f" I wasn't {VERBS[sense]} {interval}."
    total = tell_duration(total_seconds(notable))
    return f" I wasn't {VERBS[sense]} for {total}{', longest' if notable[1:] else ''} {interval}."


async def tell_gaps(context: QueryContext, sense: Sense = "sight") -> str:
    return gap_note(context, sense, await missed(context, sense))


async def empty_frames(context: QueryContext, intervals: Sequence[Coverage]) -> tuple[Citation, ...]:
    """For each stream, its picture at the end of what it saw."""
    citations = []
    for stream, last in {interval.stream: interval for interval in intervals}.items():
        frames = await context.store.latest(KeyFrame, Window((stream,), until=last.end, at=context.window.at), 1)
        picture = frames[0].picture if frames else None
        time = max(frames[0].start, last.start) if frames else last.end
        citations.append(Citation(stream, time, time, "frame", "the view at the time", picture))
    return tuple(citations)
