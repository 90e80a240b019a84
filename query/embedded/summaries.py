"""Extractive summaries: chapters, key sentences, the recap of incidents, and captions that are borne out."""

from collections.abc import Sequence
from dataclasses import replace

from framelore.ingest.types.observations import KeyFrame, Utterance
from framelore.memory.episodes.keywords import keywords
from framelore.memory.episodes.salience import salience
from framelore.memory.episodes.schematic import key_lines
from framelore.memory.prompt_context import episodes_of, excerpt_as_of
from framelore.memory.types.records import Caption, Episode
from framelore.memory.types.text import stem, words_of
from framelore.memory.views.excerpt import Excerpt, TranscriptLine
from framelore.query.computed.absence import CannotTell, absence, gap_note, missed
from framelore.query.computed.backlog import words_for_backlog
from framelore.query.embedded.recap import SummaryPart, recap, words_in
from framelore.query.tools.coverage import NOTABLE_GAP_SECONDS
from framelore.query.tools.phrase_scorer import PLAIN, measure
from framelore.query.tools.views import evenly, key_views
from framelore.query.types.context import Citation, QueryContext, Result, total_seconds
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, shorten, tell_list, tell_times

LONG_SECONDS = 1800.0
"""From here on a summary is a recap: it is made from chapters and incidents alone."""
LONG_TALK_SECONDS, LEAST_CHAPTERS = 600.0, 2
"""So much talk is told by its chapters even in a shorter time."""
TITLE_WORDS = 10
"""About what a chapter's time and title take."""
MAX_NAMED = 3
LEAST_ENDING = 0.5
"""The salience of a last sentence that is quoted. Thanks and questions have less."""
TOKENS_PER_WORD = 1.4
CAPTIONS_CHECKED, CAPTIONS_TOLD, CAPTION_WORDS = 8, 3, 22


async def summarise(context: QueryContext) -> Result:
    window, query = context.window, context.query
    if query.about == "speech" and not await context.store.latest(Utterance, window, 1):
        return Result("I heard no speech in that time.", known=False)
    is_long, note = window.until - window.since >= LONG_SECONDS, await _gaps(context)
    room = MAX_SUMMARY_WORDS - len(note.split()) - await words_for_backlog(context) - context.reserved_words
    if not query.unusual and (chapters := await _chapters(context, 1 if is_long else LEAST_CHAPTERS)):
        seen = await recap(context, room // 3) if is_long and query.about != "speech" else []
        parts = [*_in_chapters(context, chapters, room - words_in(seen)), *seen]
    elif query.unusual or is_long:
        talk = await _times_of_talk(context)
        if not (parts := await recap(context, room - words_in(talk))) and talk and query.unusual:
            text = f"I can tell what is unusual only of a camera's visits. {talk[0].text}"
            return Result(text, known=False, citations=talk[0].citations)
        parts += talk
    else:
        parts = await _whole(context, room)
    context.report("recall", "Summed up the incidents and the words of the window.")
    if not parts:
        try:
            return await _nothing(context)
        except CannotTell as refusal:
            return refusal.result
    text = shorten(" ".join(part.text for part in parts), room)
    return Result(f"{text} {note}".strip(), citations=tuple(one for part in parts for one in part.citations))


async def _gaps(context: QueryContext) -> str:
    """The gaps of several streams add up to no time that means anything."""
    holes = [hole for hole in await missed(context, "sight") if hole.end - hole.start >= NOTABLE_GAP_SECONDS]
    if (count := len({hole.stream for hole in holes})) <= 1:
        return gap_note(context, "sight", holes).strip()
    which = context.tell_streams(hole.stream for hole in holes) if count <= MAX_NAMED else f"{count} streams"
    return f"I watched only part of that time on {which}."


async def _times_of_talk(context: QueryContext) -> list[SummaryPart]:
    talk = [one for one in await episodes_of(context.store, context.window) if one.utterances]
    if not talk:
        return []
    cited = Citation(talk[0].stream, talk[0].start, talk[0].end, "episode", talk[0].title)
    later = f", and {tell_times(len(talk) - 1)} after that" if talk[1:] else ""
    return [SummaryPart(f"There was talk at {context.tell_start(talk[0])}{later}.", (cited,))]


async def _chapters(context: QueryContext, least: int) -> list[Episode]:
    """None unless there is much talk, and talk is most of what happened."""
    episodes = await episodes_of(context.store, context.window)
    chapters = [one for one in episodes if one.utterances]
    is_most = context.query.about == "speech" or 2 * total_seconds(chapters) > total_seconds(episodes)
    is_much = is_most and len(chapters) >= least and (least == 1 or total_seconds(chapters) >= LONG_TALK_SECONDS)
    return sorted(chapters, key=lambda one: one.start) if is_much else []


def _in_chapters(context: QueryContext, chapters: Sequence[Episode], most_words: int) -> list[SummaryPart]:
    """In order, each with its title and as much of its summary as there is room for. Of too many, the longest."""
    longest = sorted(chapters, key=lambda one: one.start - one.end)[: most_words // TITLE_WORDS]
    told, parts = [one for one in chapters if one in longest], []
    for index, chapter in enumerate(told):
        text = f"At {context.tell_start(chapter)}, {chapter.title.rstrip('.')}"
        room = most_words // (len(told) - index) - len(text.split())
        text += f": {shorten(chapter.text, room)}" if room >= TITLE_WORDS else "."
        most_words -= len(text.split())
        parts.append(
            SummaryPart(text, (Citation(chapter.stream, chapter.start, chapter.end, "episode", chapter.title),))
        )
    return parts


async def _whole(context: QueryContext, most_words: int) -> list[SummaryPart]:
    window = context.window
    stretches = {s: await excerpt_as_of(context.store, replace(window, streams=(s,))) for s in window.streams}
    talking = {stream: stretch for stream, stretch in stretches.items() if _lines(stretch, "speech")}
    spoken = sum(len(line.clean.split()) for stretch in talking.values() for line in _lines(stretch, "speech"))
    # Where there is much talk the pictures get one line, and who was tracked is beside the point.
    is_much, fixed = spoken > most_words / 2, {name for name, one in stretches.items() if one.is_fixed(one.start)}
    # What a fixed camera's picture shows, apart from its incidents, is scenery.
    shows = {n: one for n, one in stretches.items() if is_much or not (context.query.events and n in fixed)}
    seen = await _pictures(context.during(streams=tuple(shows)), 1 if is_much else CAPTIONS_TOLD) if shows else []
    seen += _writing(context, shows)
    if not talking or (fixed and not is_much):
        seen = [*await recap(context, max(most_words // 3, most_words - spoken - words_in(seen))), *seen]
    room = max(most_words // 2, most_words - words_in(seen))
    return [await _talk(context, stream, stretch, room // len(talking)) for stream, stretch in talking.items()] + seen


def _lines(stretch: Excerpt, kind: str) -> list[TranscriptLine]:
    return [line for line in stretch.lines if line.kind == kind]


async def _talk(context: QueryContext, stream: str, stretch: Excerpt, most_words: int) -> SummaryPart:
    lines = chosen = _lines(stretch, "speech")
    lead = "Said: "
    if _length(lines) >= most_words:
        lead = f"{await _subject(context, stream, lines)}. {lead}"
        most_words -= len(lead.split())
        # How a talk ends tells its outcome, in words that seldom recur.
        ending = [line for line in lines[-1:] if salience(line) >= LEAST_ENDING and _length([line]) < most_words / 4]
        chosen, room = [line for line in lines if line not in ending], most_words - _length(ending)
        body, tokens = chosen, room * TOKENS_PER_WORD
        while len(chosen) > 1 and _length(chosen) > room:
            chosen, tokens = key_lines(body, int(tokens)), 0.9 * tokens
        chosen += ending
    quoted = shorten(" ".join(line.clean for line in chosen), most_words)
    return SummaryPart(f"{lead}“{quoted}”", tuple(Citation(stream, b.start, b.end, "speech", b.text) for b in chosen))


def _length(lines: Sequence[TranscriptLine]) -> int:
    return sum(len(line.clean.split()) for line in lines)


async def _subject(context: QueryContext, stream: str, lines: Sequence[TranscriptLine]) -> str:
    """The titles of the chapters where they tell just this talk, and else its key words."""
    window = replace(context.window, streams=(stream,))
    chapters = [one for one in await episodes_of(context.store, window) if one.utterances and one.title]
    if 0 < len(chapters) <= MAX_NAMED and all(window.since <= one.start for one in chapters):
        return "; ".join(one.title.rstrip(".") for one in chapters)
    return f"The talk is of {keywords(lines)}"


def _writing(context: QueryContext, stretches: dict[str, Excerpt]) -> list[SummaryPart]:
    texts = [text for stretch in stretches.values() for text in stretch.screen_texts]
    if not texts:
        return []
    largest = max(texts, key=lambda text: max((line.box.bottom - line.box.top for line in text.lines), default=0))
    citation = Citation(largest.stream, largest.start, largest.end, "screen_text", largest.text)
    when = context.tell_start(largest)
    return [SummaryPart(f"On screen at {when}: “{shorten(' '.join(largest.text.split()), 8)}”.", (citation,))]


async def _pictures(context: QueryContext, most: int) -> list[SummaryPart]:
    """Captions that the embedder finds in their own frames, and that differ from one another."""
    captions = [c for c in await context.store.read(Caption, context.window) if not _ignored(context, c.text)]
    borne_out = []
    for caption in evenly(captions, CAPTIONS_CHECKED):
        text = shorten(caption.text.split(". ")[0].rstrip(".") + ".", CAPTION_WORDS)
        views = await key_views(context, (caption.stream, caption.start, caption.start))
        lift = float(max((await measure(context.models, [text])).lifts(views)[:, 0], default=0))
        if caption.made_by == "served" or lift >= PLAIN:
            borne_out.append((lift, text, caption))
    told: list[tuple[str, Caption]] = []
    for _, text, caption in sorted(borne_out, key=lambda entry: -entry[0]):
        own = _stems(text)
        if len(told) < most and all(len(own & _stems(other)) < 0.6 * len(own) for other, _ in told):
            told.append((text, caption))
    return [
        SummaryPart(
            f"At {context.tell_start(c)}: {text[:1].lower()}{text[1:]}",
            (Citation(c.stream, c.start, c.start, "caption", text, c.picture),),
        )
        for text, c in sorted(told, key=lambda pair: pair[1].start)
    ]


def _stems(text: str) -> set[str]:
    return {stem(word) for word in words_of(text)}


def _ignored(context: QueryContext, text: str) -> bool:
    return any(_stems(label) <= _stems(text) for label in context.query.ignore)


async def _nothing(context: QueryContext) -> Result:
    heard = await context.covered("hearing")
    for frame in await context.store.latest(KeyFrame, context.window, 1):
        if not (watched := await absence(context, "sight", "nothing came or went", False)).known:
            return watched
        citation = Citation(frame.stream, frame.start, frame.end, "frame", "The view", frame.picture)
        but = f", leaving out {tell_list(context.query.ignore)} sightings" if context.query.ignore else ""
        quiet = ", and no speech was heard" if heard else ""
        return Result(f"Nothing came or went{quiet}{but}.", citations=(citation,), absent=True)
    text = "There is sound, but no speech to sum up." if heard else "Nothing was recorded in that time."
    return Result(text, known=False)
