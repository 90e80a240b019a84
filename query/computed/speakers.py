"""Who spoke, who said certain words, and when or how long one speaker did."""

from collections import defaultdict
from collections.abc import Sequence

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Utterance
from framelore.memory.types.hits import Hit
from framelore.memory.views.speakers import shown_names
from framelore.memory.views.transcript import outline, transcript
from framelore.query.computed.absence import CannotTell, absence, missed, tell_gaps
from framelore.query.tools.mentions import cite, spoken_mentions
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import sentence, tell_count, tell_duration, tell_list

BY_VOICE = "That goes by the voice, which can be mistaken."
MAX_NAMED = 12
MAX_READ = 30_000
"""Utterances, or over a day of talk. They are held with all their words, and a month of radio would fill the memory."""


def is_stated(utterance: Utterance) -> bool:
    """Whether subtitles say who speaks. Only that is sure enough for a count or a "no"."""
    return utterance.source == "subtitles" and bool(utterance.speaker)


def note_voices(context: QueryContext, utterances: Sequence[Utterance]) -> None:
    if not all(map(is_stated, utterances)):
        context.notes[BY_VOICE] = None


async def own_mentions(context: QueryContext, hits: Sequence[Hit]) -> list[Hit]:
    """Those of the speaker who is asked about. Raises CannotTell where the answer turns on someone else's."""
    query = context.query
    names = await shown_names(context.store, query.subject.individuals)
    said = [(hit, hit.record) for hit in hits if isinstance(hit.record, Utterance)]
    own = [hit for hit, one in said if one.speaker in names]
    unsure = [cite(hit) for hit, one in said if one.speaker not in names and not is_stated(one)]
    if unsure and not (own and query.operation in ("exists", "when") and not query.occurrence):
        reason = f"I can't be sure whether it was {query.subject.name} who said that {context.tell_starts(unsure)}"
        raise CannotTell(reason, unsure, final=True)
    if hits and not own and not query.verbatim:
        others = list(map(cite, hits))
        reason = f"others mention that {context.tell_starts(others)}, and {query.subject.name} not in those words"
        raise CannotTell(reason, others, final=True)
    note_voices(context, [one for _, one in said if one.speaker in names])
    return own


async def own_utterances(context: QueryContext) -> list[Utterance]:
    """Of the speaker who is asked about."""
    subject, every = context.query.subject, await _all_said(context)
    names = await shown_names(context.store, subject.individuals)
    own = [one for one in every if one.speaker in names]
    if not own and not all(map(is_stated, every)):
        raise CannotTell(f"there was speech, and I can't be sure that none of it was {subject.name}'s", final=True)
    if context.query.operation == "count":
        raise CannotTell(f"I can tell when and how long {subject.name} spoke, but not how often", final=True)
    note_voices(context, own)
    return own


async def who_said(context: QueryContext) -> Result:
    query = context.query
    hits = [hit for hit in await spoken_mentions(context, query.phrases, query.verbatim) if not hit.sounds_like]
    if not hits:
        raise CannotTell(f"I didn't hear {tell_list([f'“{words}”' for words in query.phrases], 'or')}")
    if query.occurrence:
        hits = [hits[-1 if query.occurrence < 0 else 0]]
    said = [(cite(hit), hit.record) for hit in hits if isinstance(hit.record, Utterance)]
    by_name: defaultdict[str, list[Citation]] = defaultdict(list)
    for citation, one in said:
        by_name[one.speaker or "someone I can't name"].append(citation)
    citations = tuple(citation for citation, _ in said)
    if not any(one.speaker for _, one in said):
        raise CannotTell(f"I can't tell who said that, {context.tell_starts(citations)}", citations)
    note_voices(context, [one for _, one in said if one.speaker])
    who = "; ".join(f"{name}, {context.tell_starts(own)}" for name, own in by_name.items())
    return Result(f"It was {who}" + ("." if citations[1:] else f": “{citations[0].text}”"), citations=citations)


async def who_spoke(context: QueryContext) -> Result:
    """Who, how many, who first or last, and who most or least."""
    query = context.query
    is_one = query.occurrence or query.now
    every = (await outline(context.store, context.window))[0] if is_one else await _all_said(context)
    if not every:
        return await absence(context, "hearing", "I heard no speech", 0 if query.operation == "count" else None)
    if is_one:
        every = [every[0 if query.occurrence == 1 else -1]]
    by_name: defaultdict[str, list[Utterance]] = defaultdict(list)
    for one in every:
        if one.speaker:
            by_name[one.speaker].append(one)
    if not by_name:
        raise CannotTell("I can't tell who spoke")
    seconds = {name: IntervalSet((one.start, one.end) for one in own).seconds for name, own in by_name.items()}
    names = sorted(seconds, key=seconds.__getitem__, reverse=query.extreme != "fewest")
    firsts = (by_name[name][0] for name in names)
    citations = tuple(Citation(one.stream, one.start, one.end, "speech", one.text) for one in firsts)
    note_voices(context, [one for one in every if one.speaker])
    if is_one:
        return Result(f"It was {names[0]}, at {context.tell_start(every[0])}: “{every[0].text}”", citations=citations)
    told = tell_list([f"{name} ({tell_duration(seconds[name])})" for name in names[:MAX_NAMED]])
    told += f", and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED)
    # One who speaks on two streams has a name on each.
    is_whole = all(map(is_stated, every)) and len({one.stream for one in every}) == 1
    if (query.operation == "count" or query.extreme) and not (is_whole and not await missed(context, "hearing")):
        raise CannotTell(f"I can't be sure of that. As far as I told them apart, I heard {told}", citations, final=True)
    if query.extreme:
        return Result(f"It was {names[0]}, for {tell_duration(seconds[names[0]])}.", citations=citations[:1])
    rows = [{"speaker": name, "seconds": round(seconds[name], 1)} for name in names]
    if query.operation == "count":
        text = sentence(f"{tell_count(len(names), 'speaker')}: {told}")
        return Result(text, value=len(names), citations=citations, rows=rows)
    rest = "" if all(one.speaker for one in every) else " Of some speech I can't tell whose it is."
    return Result(f"I heard {told}.{rest}{await tell_gaps(context, 'hearing')}", citations=citations, rows=rows)


async def _all_said(context: QueryContext) -> list[Utterance]:
    if len(await context.store.columns(Utterance, context.window, ["start"])) > MAX_READ:
        raise CannotTell("that is too much talk to go through by speaker. Ask about a day at most", final=True)
    return await transcript(context.store, context.window)
