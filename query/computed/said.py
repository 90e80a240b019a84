"""Whether, when and how often something was said, from word times."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from framelore.memory.views.transcript import outline
from framelore.query.computed.absence import CannotTell, absence, attended, tell_gaps
from framelore.query.tools.mentions import QUOTED_WORDS, spoken_mentions
from framelore.query.tools.tracks import time_group
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import sentence, tell_duration, tell_list, tell_ordinal, tell_times


async def mentions(context: QueryContext) -> Result:
    query = context.query
    found = await spoken_mentions(context, query.phrases, query.verbatim)
    words = tell_list([f"“{words}”" for words in query.phrases], "or")
    if not found:
        await attended(context, "hearing")
        # A topic can be spoken of in other words. A name or a quoted word can't.
        if not query.verbatim and not all(words[:1].isupper() for words in query.phrases):
            raise CannotTell(f"I didn't hear {words}")
        value = {"exists": query.negated, "when": None}.get(query.operation, 0)
        return await absence(context, "hearing", f"I didn't hear {words}", value)
    if query.occurrence:
        if abs(query.occurrence) > len(found):
            raise CannotTell(f"{words} was said only {tell_times(len(found))}", final=True)
        found = [found[query.occurrence - (query.occurrence > 0)]]
    citations = tuple(Citation(one.stream, one.start, one.end, "speech", one.quote) for one in found)
    first, when = found[0], context.tell_starts(found)
    quoted = f"at {context.tell_start(first)}: “{first.quote}”"
    if query.operation == "exists":
        return Result(
            sentence(f"{'no' if query.negated else 'yes'}, {quoted}"), value=not query.negated, citations=citations
        )
    if query.operation == "when":
        again = f" Again {context.tell_starts(found[1:])}." if found[1:] else ""
        lead = f"{tell_ordinal(query.occurrence)} " if query.occurrence in (1, -1) else ""
        return Result(sentence(lead + quoted) + again, citations=citations)
    rows = [
        {"stream": one.stream, "time": datetime.fromtimestamp(one.start, context.zone).isoformat(timespec="seconds"),
         "offset": round(one.start - context.extents[one.stream].start, 1), "text": one.quote}
        for one in found
    ]  # fmt: skip
    if query.group_by:
        groups = Counter(time_group(context, query.group_by, one.stream, one.start, query.weekly) for one in found)
        when = tell_list(
            [
                f"{count} on {key}" if query.group_by != "hour" else f"{count} in {key}"
                for key, count in groups.most_common()
            ]
        )
        rows.sort(key=lambda row: str(row["stream"]) if query.group_by == "stream" else "")
    text = sentence(f"{words} was said {tell_times(len(found))}, {when}") + await tell_gaps(context, "hearing")
    return Result(text, value=len(found), citations=citations, rows=rows)


async def speech(context: QueryContext) -> Result:
    """Whether anything at all was said, when, and for how long."""
    query = context.query
    utterances, seconds = await outline(context.store, context.window)
    if not utterances:
        await attended(context, "hearing")
        return await absence(
            context, "hearing", "I heard no speech", {"exists": query.negated, "duration": 0}.get(query.operation)
        )
    citations = tuple(Citation(one.stream, one.start, one.end, "speech", one.text) for one in utterances)
    if query.operation == "duration":
        return Result(
            sentence(f"there was speech for {tell_duration(seconds)}"), value=round(seconds, 1), citations=citations
        )
    if query.occurrence == -1 or query.now:
        last = utterances[-1]
        start, quote = (
            last.words[-1].start if last.words else last.start,
            " ".join(last.text.split()[-2 * QUOTED_WORDS :]),
        )
        text, citations = (
            f"the last words were at {context.tell_moment(last.stream, last.end)}",
            (replace(citations[-1], start=start),),
        )
    else:
        first = utterances[0]
        text, quote = (
            f"speech starts at {context.tell_start(first)}",
            " ".join(first.text.split()[: 2 * QUOTED_WORDS]),
        )
    if query.operation != "exists":
        return Result(sentence(f"{text}: “{quote}”"), citations=citations)
    return Result(
        sentence(f"{'no' if query.negated else 'yes'}, {text}: “{quote}”"), value=not query.negated, citations=citations
    )
