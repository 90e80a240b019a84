"""`recall`, after GCAgent: retrieve the few spans that matter, answer from them, and reflect on what was seen."""

from dataclasses import dataclass, replace
from functools import partial

from pydantic import BaseModel

from framelore.ingest.types.observations import Record, ScreenText
from framelore.memory.prompt_context import memory_text
from framelore.memory.search.search import search_text
from framelore.memory.types.records import Caption
from framelore.memory.views.coverage import covered
from framelore.query.agent.prompt_items import (
    CONTEXT_SHARE,
    PROMPT_ITEM_SHARE,
    PromptItem,
    ask_served,
    ask_verdict,
    frame_items,
    frames_allowed,
    limits_of,
    pick,
    to_result,
    tokens_allowed,
    tokens_of,
)
from framelore.query.embedded.actions import answer_by_individuals
from framelore.query.embedded.pictures import answer_from_frames, likeliest_views
from framelore.query.embedded.sequence import put_in_order, rivals
from framelore.query.embedded.speech import answer_from_words
from framelore.query.embedded.summaries import summarise
from framelore.query.grammar.focus import Focus, find_focus
from framelore.query.old.reflections import reflect, remembered
from framelore.query.tools.losses import unless_lost
from framelore.query.tools.passages import Passage, find_passages, last_words, read_interval
from framelore.query.tools.views import FrameView, StreamRange, evenly, key_views, report, spread_views
from framelore.query.types.context import Citation, QueryContext, Result
from framelore.query.types.sentences import tell_moment, tell_time

MAX_FRAMES = 32
MAX_SPANS = 6
FRAMES_PER_SECOND = 1.0
MAX_LINES = 400
"""Of each kind, that are read to see whether the whole window fits in one prompt."""
HITS = 12
SURE_OF_WORDS = 0.9
"""A question about what is seen is answered from words only at this confidence, unless the frames fail."""
TOPIC_WORDS = frozenset(("about", "topic", "discuss", "cover"))

PERCEIVE_INSTRUCTIONS = f"""\
The notes are the memory of the whole recording. Do not answer yet. Pick the fewest runs of exhibits, at most \
{MAX_SPANS}, that someone would need to read and watch in order to answer. Give each run's `first` and `last` exhibit. \
Give none if nothing here bears on the question."""


class Run(BaseModel):
    first: int
    last: int


class RunSelection(BaseModel):
    runs: list[Run]


@dataclass(frozen=True)
class Leads:
    passages: list[Passage]
    stretches: list[StreamRange]
    """Where to watch. With none, frames are picked by their vectors."""


async def recall(context: QueryContext) -> Result:
    focus = find_focus(context.parse, context.plan.yes_no)
    focus = replace(focus, spoken=focus.spoken or bool(context.plan.mentions))
    notes = await memory_notes(context)
    searched = Leads(await find_passages(context, context.plan.text), [])
    leads = await _perceive_served(context, notes, searched) or searched
    report(context, "recall", f"Perceive: {len(leads.passages)} passages and {len(leads.stretches)} clips.")
    served = await _act_served(context, focus, notes, leads)
    result, seen = served or await _act_embedded(context, focus, searched)
    report(context, "recall", f"Act: {result.text}")
    if result.known:
        context.best_so_far = result
    if await reflect(context, result, seen, served=bool(served)):
        report(context, "recall", "Reflect: stored what was seen, marked as derived.")
    return result


async def memory_notes(context: QueryContext) -> str:
    """The episodic memory, as context for a served model. Empty where there is none to show it to."""
    if not limits_of(context):
        return ""
    earlier = [
        f"An earlier question may have seen, at {tell_moment(context, one.stream, one.start)}: {one.text}"
        for one in await remembered(context)
    ]
    room = tokens_allowed(context, CONTEXT_SHARE) * 3 // 4
    memory = await memory_text(context.resources.store, context.window, room, partial(tell_time, context))
    return "\n".join([memory, *earlier])


def sentence_items(passages: list[Passage]) -> list[PromptItem]:
    return [PromptItem(passage.part(indexes).cite()) for passage in passages for indexes in passage.sentences]


def _text_item(record: Record) -> PromptItem:
    kind, picture = ("caption", record.picture) if isinstance(record, Caption) else ("screen_text", None)
    return PromptItem(Citation(record.stream, record.start, record.end, kind, record.text, picture))


async def _lines(context: QueryContext, searched: Leads) -> list[PromptItem]:
    """The window's verbatim text in time order: all of it where it fits, else what search finds."""
    resources, window = context.resources, context.window
    captions, screens = [await resources.store.latest(kind, window, MAX_LINES) for kind in (Caption, ScreenText)]
    lines = [*sentence_items(await last_words(context, MAX_LINES)), *map(_text_item, [*captions, *screens])]
    room = tokens_allowed(context, PROMPT_ITEM_SHARE)
    if len(lines) >= MAX_LINES or tokens_of(lines) > room:
        kinds = (Caption, ScreenText)
        hits = await search_text(resources.store, resources.models, context.plan.text, window, HITS, kinds)
        lines = sentence_items(searched.passages)
        lines += [_text_item(hit.record) for hit in hits if isinstance(hit.record, kinds)]
        while tokens_of(lines) > room:
            lines.pop()
    return sorted(set(lines), key=lambda line: (line.citation.stream, line.citation.start, line.citation.kind))


async def _perceive_served(context: QueryContext, notes: str, searched: Leads) -> Leads | None:
    lines = await _lines(context, searched) if limits_of(context) else []
    reply = await ask_served(context, PERCEIVE_INSTRUCTIONS, notes, lines, RunSelection) if lines else None
    if reply is None:
        return None
    stretches: list[StreamRange] = []
    for run in reply.runs[:MAX_SPANS]:
        ends = [line.citation for line in pick(lines, (run.first, run.last))]
        if ends and ends[0].stream == ends[-1].stream:
            stretches.append((ends[0].stream, min(end.start for end in ends), max(end.end for end in ends)))
    return Leads([passage for stretch in stretches for passage in await read_interval(context, *stretch)], stretches)


async def _frames(context: QueryContext, focus: Focus, leads: Leads) -> list[FrameView]:
    allowed = frames_allowed(context, MAX_FRAMES)
    if context.plan.want == "summary":
        return evenly(await key_views(context), allowed)
    views: list[FrameView] = []
    for stretch in leads.stretches[:allowed]:
        wanted = max(1, round((stretch[2] - stretch[1]) * FRAMES_PER_SECOND))
        views += await spread_views(context, stretch, min(wanted, max(1, allowed // len(leads.stretches))))
    # Captions miss things, so the frames that look most like the question get what room is left.
    spare = min(allowed - len(views), MAX_FRAMES // 4)
    return views + (await likeliest_views(context, focus, spare) if spare and not focus.spoken else [])


async def _act_served(context: QueryContext, focus: Focus, notes: str, leads: Leads) -> tuple[Result, str] | None:
    if not limits_of(context):
        return None
    prompt_items = sentence_items(leads.passages)
    for stream, start, end in leads.stretches:
        stretch = replace(context.window, streams=(stream,), since=start, until=end)
        for kind in (Caption, ScreenText):
            prompt_items += map(_text_item, evenly(await context.resources.store.read(kind, stretch), HITS))
    prompt_items += await frame_items(context, "recall", await _frames(context, focus, leads))
    prompt_items.sort(key=lambda prompt_item: prompt_item.citation.start)
    verdict = await ask_verdict(context, notes, prompt_items) if prompt_items else None
    return (await unless_lost(context, to_result(context, verdict, prompt_items)), verdict.seen) if verdict else None


async def _act_embedded(context: QueryContext, focus: Focus, leads: Leads) -> tuple[Result, str]:
    result = await answer_embedded(context, focus, leads.passages)
    return result, "" if context.plan.want == "summary" else result.text


async def answer_embedded(context: QueryContext, focus: Focus, passages: list[Passage]) -> Result:
    topical = [token for token in context.parse.tokens if token.lemma.lower() in TOPIC_WORDS]
    asks_topic = bool(topical) and set(focus.terms) <= set(topical)
    if context.plan.want == "summary" or (asks_topic and focus.sort == "thing"):
        return await summarise(context)
    if len(things := rivals(context)) > 1:
        ordered = await put_in_order(context, focus, things)
        if ordered.known or not (context.plan.yes_no and passages):
            return ordered
        return await answer_from_words(context, focus, passages)
    # Words go first: the reader is quicker than a look, and invents less.
    said = await answer_from_words(context, focus, passages)
    about_sight = (context.plan.sense == "sight" and not focus.spoken) or context.plan.now
    written = any(citation.kind == "screen_text" for citation in said.citations)
    if said.known and (written or not about_sight or (said.confidence >= SURE_OF_WORDS and not context.plan.now)):
        return said
    if focus.spoken:
        return said if said.known else replace(said, confidence=0.6)
    if said.known:
        context.best_so_far = said
    seen = await answer_by_individuals(context, focus) or await answer_from_frames(context, focus)
    if seen.known or seen.expired:
        return seen
    if said.known and focus.sort != "truth" and not context.plan.now:
        return said
    if not await covered(context.resources.store, context.window, "sight"):
        return replace(seen, text=said.text) if passages else seen
    return replace(seen, text="Neither the words nor the pictures tell that.") if passages else seen
