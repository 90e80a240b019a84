"""Whether, when and how often something was said, from word times."""

from collections import Counter
from dataclasses import replace

from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.views.transcript import outline
from framelore.query.computed.absence import CannotTell, absence, attended, tell_gaps
from framelore.query.computed.descriptions import dated_row
from framelore.query.computed.speakers import own_mentions, own_utterances, who_said, who_spoke
from framelore.query.tools.mentions import cite, spoken_mentions
from framelore.query.tools.tracks import time_group
from framelore.query.types.context import Citation, QueryContext, Result, yes_or_no
from framelore.query.types.sentences import sentence, tell_duration, tell_list, tell_ordinal, tell_times

QUOTED_WORDS = 14


async def mentions(context: QueryContext) -> Result:
    query = context.query
    if query.attribute == "identity":
        return await who_said(context)
    hits = await spoken_mentions(context, query.phrases, query.verbatim)
    hits, by = (await own_mentions(context, hits), f" from {query.subject.name}") if query.subjects else (hits, "")
    found, alike = [cite(one) for one in hits if not one.sounds_like], [one for one in hits if one.sounds_like]
    words = tell_list([f"“{words}”" for words in query.phrases], "or")
    doubt = ""
    if alike:
        heard = tell_list(list(dict.fromkeys(f"“{one.heard}”" for one in alike))[:3])
        doubt = f"I heard {heard} {context.tell_starts(list(map(cite, alike)))}, which sounds like {words}"
        # Only a yes, and the times of what was surely said, stand whichever it was.
        if not found or query.operation not in ("exists", "when") or (query.occurrence and query.occurrence != 1):
            sure = f"{words} was said {tell_times(len(found))}, {context.tell_starts(found)}. " if found else ""
            raise CannotTell(f"{sure}{doubt}, and may be misheard", list(map(cite, hits)), final=True)
        if query.occurrence and hits[0].sounds_like:
            raise CannotTell(f"{doubt}, before it was surely said", list(map(cite, hits)), final=True)
    if not found:
        await attended(context, "hearing")
        # A topic can be spoken of in other words. A name or a quoted word can't.
        if not query.verbatim and not all(words[:1].isupper() for words in query.phrases):
            raise CannotTell(f"I didn't hear {words}{by}")
        value = {"exists": query.negated, "when": None}.get(query.operation, 0)
        return await absence(context, "hearing", f"I didn't hear {words}{by}", value)
    if query.occurrence:
        if abs(query.occurrence) > len(found):
            raise CannotTell(f"{words} was said only {tell_times(len(found))}", final=True)
        found = [found[query.occurrence - (query.occurrence > 0)]]
    citations = tuple(found)
    first, when = found[0], context.tell_starts(found)
    quoted = f"at {context.tell_start(first)}: “{first.text}”"
    if query.operation == "exists":
        return yes_or_no(not query.negated, quoted, citations)
    if query.operation == "when":
        again = f" Again {context.tell_starts(found[1:])}." if found[1:] else ""
        lead = f"{tell_ordinal(query.occurrence)} " if query.occurrence in (1, -1) else ""
        return Result(sentence(lead + quoted) + again + (doubt and f" {doubt}."), citations=citations)
    rows = [dated_row(context, one) | {"text": one.text} for one in found]
    if query.group_by:
        groups = Counter(time_group(context, query.group_by, one.stream, one.start, query.weekly) for one in found)
        word = "in" if query.group_by == "hour" else "on"
        when = tell_list([f"{count} {word} {key}" for key, count in groups.most_common()])
        rows.sort(key=lambda row: str(row["stream"]) if query.group_by == "stream" else "")
    text = sentence(
        f"{words} was said{by.replace('from', 'by', 1)} {tell_times(len(found))}, {when}"
    ) + await tell_gaps(context, "hearing")
    return Result(text, value=len(found), citations=citations, rows=rows)


async def speech(context: QueryContext) -> Result:
    """Whether anything at all was said, when, and for how long."""
    query = context.query
    if query.subjects:
        utterances, who = await own_utterances(context), query.subject.name
        seconds = IntervalSet((one.start, one.end) for one in utterances).seconds
    elif query.operation == "list" or query.unit:
        return await who_spoke(context)
    else:
        (utterances, seconds), who = await outline(context.store, context.window), None
    by = f" from {who}" if who else ""
    if not utterances:
        value = {"exists": query.negated, "duration": 0}.get(query.operation)
        return await absence(context, "hearing", f"I heard no speech{by}", value)
    citations = tuple(Citation(one.stream, one.start, one.end, "speech", one.text) for one in utterances)
    if query.operation == "duration":
        lead = f"I heard {who}" if who else "There was speech"
        return Result(f"{lead} for {tell_duration(seconds)}.", value=round(seconds, 1), citations=citations)
    first, last = utterances[0], utterances[-1]
    if query.occurrence == -1 or query.now:
        quote = " ".join(last.text.split()[-QUOTED_WORDS:])
        text = f"the last words{by} were at {context.tell_moment(last.stream, last.end)}: “{quote}”"
        citations = (replace(citations[-1], start=last.words[-1].start if last.words else last.start),)
    else:
        text = f"speech{by} starts at {context.tell_start(first)}: “{' '.join(first.text.split()[:QUOTED_WORDS])}”"
    if query.operation == "exists":
        return yes_or_no(not query.negated, text, citations)
    return Result(sentence(text), citations=citations)
