"""Qualifies an answer by the analysis backlog. What is not yet analysed was not watched, so it supports no "no"."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from framelore.ingest.types.observations import Recording
from framelore.memory.types.window import Extent, Window
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS
from framelore.query.types.context import Analysis, QueryContext, Result, Waiting
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, MAX_WORDS, shorten, tell_duration

VERDICT = re.compile(r"^(Yes|No)[,.:] ")
ONE_UNIT = re.compile(r"^1 (?=\w+$)")
LEAD_WORDS = 3
"""Of "Up to then,"."""


def with_unstored(extents: Mapping[str, Extent], waiting: Iterable[Waiting]) -> dict[str, Extent]:
    """A live stream of which all still waits is in no record, and is asked about all the same."""
    newest_first = sorted(waiting, key=lambda one: -one.start)
    return {**{one.stream: Extent(one.start, one.start, live=True) for one in newest_first}, **extents}


def notable(waiting: Iterable[Waiting], window: Window) -> list[Waiting]:
    """Cut to the window. The moment by which a stream that keeps up trails is left out, unless it is what is asked."""
    least = min(NOTABLE_GAP_SECONDS, (window.until - window.since) / 2)
    cut = (replace(one, start=max(one.start, window.since), end=min(one.end, window.until)) for one in waiting)
    return [one for one in cut if one.stream in window.streams and one.end - one.start >= least]


async def words_for_backlog(context: QueryContext) -> int:
    """How many `qualify_by_backlog` takes from a summary, whose end it would else cut off."""
    stages = _stages(context)
    live = notable((one for one in context.waiting if one.stage in stages), context.window)
    waiting = (*live, *await _pending_replay(context, stages))
    return len(_describe(context, waiting).split()) + LEAD_WORDS if waiting else 0


async def qualify_by_backlog(context: QueryContext, result: Result) -> Result:
    """Say what was not yet analysed, and withhold what that may overturn."""
    stages, window = _stages(context), context.window
    live = notable((one for one in context.waiting if one.stage in stages), window)
    if context.query.now:
        # The newest frame can be read from the clip buffer, past all that waits.
        fresh = {one.stream for one in result.citations if window.until - one.start < NOTABLE_GAP_SECONDS}
        live = [one for one in live if one.stream not in fresh or one.stage == "hearing"]
    waiting = (*live, *await _pending_replay(context, stages))
    if not waiting:
        return result
    note = _describe(context, waiting)
    room = (MAX_SUMMARY_WORDS if context.query.operation == "summarise" else MAX_WORDS) - len(note.split()) - LEAD_WORDS
    text = shorten(result.text, room)
    if result.known and not rests_on_absence(context, result):
        return replace(result, text=f"{text} {note}", waiting=waiting)
    untouched = {one.stream for one in waiting if one.start <= window.since} >= set(window.streams)
    if not (context.query.now or untouched):
        note += f" Up to then, {as_clause(text)}"
    return replace(result, text=note, known=False, value=None, rows=None, waiting=waiting)


def _stages(context: QueryContext) -> Sequence[Analysis]:
    """Those whose work the result rests on."""
    query = context.query
    if query.sense:
        return ("hearing",) if query.sense == "hearing" else ("tracking",)
    return ("tracking",) if query.about else ("key_frames", "hearing")


def rests_on_absence(context: QueryContext, result: Result) -> bool:
    """One more sighting or word could turn it into its opposite."""
    query, value = context.query, result.value
    if not isinstance(value, bool):
        return result.absent or value == 0
    # These are about visits that were seen.
    if query.order or (query.supposed_colours and (query.subject.ordinal or 0) > 0):
        return False
    if query.at_most is not None or query.operation == "compare":
        return True
    if query.focus and query.focus.negative:
        return value
    is_gone = query.now and query.event == "leave"
    return value == ((query.negated or query.throughout) != is_gone)


async def _pending_replay(context: QueryContext, stages: Sequence[Analysis]) -> list[Waiting]:
    """The rest of a file whose replay is under way or was interrupted. The window ends where the replay has got to."""
    question, query, window = context.question, context.query, context.window
    own = {name: extent for name, extent in context.extents.items() if name in window.streams and not extent.live}
    if question.at is not None or question.until is not None or not own:
        return []
    until = query.until.timestamp() if query.until else float("inf")
    waiting = []
    for stream, extent in own.items():
        if extent.end <= window.until:
            rest = await context.store.read(Recording, Window((stream,), since=extent.end))
            end = min(until, max((file.end for file in rest if not file.complete), default=extent.end))
            if end - extent.end >= NOTABLE_GAP_SECONDS:
                waiting += [Waiting(stream, stage, extent.end, end) for stage in stages]
    return waiting


def _describe(context: QueryContext, waiting: Sequence[Waiting]) -> str:
    verbs = {"looked at" if one.sense == "sight" else "listened to" for one in waiting}
    longest = max(waiting, key=lambda one: one.end - one.start)
    length, since = tell_duration(longest.end - longest.start), context.tell_time(longest.stream, longest.start)
    is_latest = longest.end >= context.window.at - NOTABLE_GAP_SECONDS
    interval = f"the last {ONE_UNIT.sub('', length)}" if is_latest else length
    streams = context.tell_streams(one.stream for one in waiting)
    where = f" on {streams}" if len(context.window.streams) > 1 else ""
    return f"I have not yet {' or '.join(sorted(verbs, reverse=True))} {interval}{where}, from {since} on."


def as_clause(text: str) -> str:
    text = VERDICT.sub("", text)
    return text if re.match(r"I\b", text) else text[:1].lower() + text[1:]
