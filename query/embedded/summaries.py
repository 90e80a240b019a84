"""Extractive summaries: what was unusual, who came by, key sentences, and captions that are borne out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from framelore.ingest.types.observations import Activity, KeyFrame, Sighting, Utterance
from framelore.memory.episodes.digests import rank
from framelore.memory.episodes.schematic import key_lines
from framelore.memory.prompt_context import episodes_of, excerpt_as_of
from framelore.memory.types.records import Caption, Digest, Episode
from framelore.memory.types.text import stem, themes, words_of
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, appearances
from framelore.memory.views.excerpt import Excerpt, TranscriptLine, is_active
from framelore.query.computed.absence import absence, tell_gaps
from framelore.query.computed.counts import why_uncountable
from framelore.query.grammar.open.terms import is_content
from framelore.query.tools.activity import could_be, read_untracked
from framelore.query.tools.phrase_scorer import PLAIN, measure
from framelore.query.tools.views import evenly, key_views
from framelore.query.tools.visits import busiest, cite_activity, to_visit
from framelore.query.types.context import Citation, QueryContext, Result, total_seconds
from framelore.query.types.sentences import MAX_SUMMARY_WORDS, sentence, shorten, tell_count, tell_list

LONG_SECONDS = 1800.0
"""From here on a summary is a recap: it is made from episodes, and leads with the unusual."""
LONG_TALK_SECONDS, LEAST_CHAPTERS = 600.0, 2
"""So much talk is told by its chapters even in a shorter time."""
TITLE_WORDS = 10
"""About what a chapter's time and title take."""
RARE_SHARE = 0.1
"""A label with less than this share of the arrivals is unusual."""
UNUSUAL_EPISODES = 2
PAST_DIGESTS = 48
TOPICS = 5
TOKENS_PER_WORD = 1.4
CAPTIONS_CHECKED, CAPTIONS_TOLD, CAPTION_WORDS = 8, 3, 22


@dataclass(frozen=True)
class SummaryPart:
    text: str
    citations: tuple[Citation, ...]


async def summarise(context: QueryContext) -> Result:
    window, store = context.window, context.store
    if context.query.about == "speech" and not await store.latest(Utterance, window, 1):
        return Result("I heard no speech in that time.", known=False)
    in_view = [a for a in await appearances(store, window) if a.sighting.label not in context.query.ignore]
    visits = [appearance for appearance in in_view if _is_told(appearance.sighting, window)]
    is_long = window.until - window.since >= LONG_SECONDS
    if not context.query.unusual and (chapters := await _chapters(context, 1 if is_long else LEAST_CHAPTERS)):
        is_seen = is_long and context.query.about != "speech"
        seen = [*await _visits(context, visits), *await _activity(context)] if is_seen else []
        room = max(MAX_SUMMARY_WORDS // 2, MAX_SUMMARY_WORDS - sum(len(part.text.split()) for part in seen))
        parts = [*_recap(context, chapters, room), *seen]
    elif context.query.unusual or is_long:
        parts = [*await _unusual(context, visits), *await _visits(context, visits), *await _activity(context)]
    else:
        parts = await _whole(context, visits, MAX_SUMMARY_WORDS)
    if note := (await tell_gaps(context)).strip():
        parts = parts and [SummaryPart(note, ()), *parts]
    context.report("recall", f"Summed up {len(visits)} visits and the words of the window.")
    if not parts:
        return await _nothing(context)
    text = shorten(" ".join(part.text for part in parts), MAX_SUMMARY_WORDS)
    return Result(text, citations=tuple(one for part in parts for one in part.citations))


async def _chapters(context: QueryContext, least: int) -> list[Episode]:
    """None unless there is much talk, and talk is most of what happened."""
    episodes = await episodes_of(context.store, context.window)
    chapters = [one for one in episodes if one.utterances]
    is_most = context.query.about == "speech" or 2 * total_seconds(chapters) > total_seconds(episodes)
    is_much = is_most and len(chapters) >= least and (least == 1 or total_seconds(chapters) >= LONG_TALK_SECONDS)
    return sorted(chapters, key=lambda one: one.start) if is_much else []


def _recap(context: QueryContext, chapters: Sequence[Episode], most_words: int) -> list[SummaryPart]:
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


async def _whole(context: QueryContext, visits: Sequence[Appearance], most_words: int) -> list[SummaryPart]:
    window = context.window
    stretches = {s: await excerpt_as_of(context.store, replace(window, streams=(s,))) for s in window.streams}
    talking = {stream: stretch for stream, stretch in stretches.items() if _lines(stretch, "speech")}
    spoken = sum(len(line.clean.split()) for stretch in talking.values() for line in _lines(stretch, "speech"))
    # Where there is much talk the pictures get one line, and who was tracked is beside the point.
    shown = await _pictures(context, 1 if spoken > most_words / 2 else CAPTIONS_TOLD)
    moved = [] if talking else [*await _visits(context, visits), *await _activity(context)]
    seen = [*moved, *shown, *_writing(context, stretches)]
    room = max(most_words // 2, most_words - sum(len(part.text.split()) for part in seen))
    return [await _talk(context, stream, stretch, room // len(talking)) for stream, stretch in talking.items()] + seen


def _lines(stretch: Excerpt, kind: str) -> list[TranscriptLine]:
    return [line for line in stretch.lines if line.kind == kind]


async def _talk(context: QueryContext, stream: str, stretch: Excerpt, most_words: int) -> SummaryPart:
    lines = chosen = _lines(stretch, "speech")
    lead = "Said: "
    if _length(lines) >= most_words:
        topics = await _topics(context, lines)
        lead = f"The talk is of {tell_list(topics)}. {lead}" if topics else lead
        most_words -= len(lead.split())
        tokens = most_words * TOKENS_PER_WORD
        while len(chosen) > 1 and _length(chosen) > most_words:
            chosen, tokens = key_lines(lines, int(tokens)), 0.9 * tokens
    quoted = shorten(" ".join(line.clean for line in chosen), most_words)
    return SummaryPart(f"{lead}“{quoted}”", tuple(Citation(stream, b.start, b.end, "speech", b.text) for b in chosen))


def _length(lines: Sequence[TranscriptLine]) -> int:
    return sum(len(line.clean.split()) for line in lines)


async def _topics(context: QueryContext, lines: Sequence[TranscriptLine]) -> list[str]:
    """The nouns that carry most of the talk, each with the word that most often goes before it."""
    worth = themes(line.topic for line in lines)
    phrases: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for parse in await context.models.parse([line.clean for line in lines if line.language == "en"]):
        for noun in (t for t in parse.tokens if t.pos in ("NOUN", "PROPN") and t.dep != "compound" and is_content(t)):
            before = [t.text for t in parse.children(noun, "amod", "compound") if t.index == noun.index - 1]
            phrases[stem(noun.text)][" ".join([*before, noun.text])] += 1
    ranked = sorted(phrases, key=lambda term: -worth.get(term, 0))[:TOPICS]
    return [phrases[term].most_common(1)[0][0] for term in ranked]


def _writing(context: QueryContext, stretches: dict[str, Excerpt]) -> list[SummaryPart]:
    texts = [text for stretch in stretches.values() for text in stretch.screen_texts]
    if not texts:
        return []
    largest = max(texts, key=lambda text: max((line.box.bottom - line.box.top for line in text.lines), default=0))
    citation = Citation(largest.stream, largest.start, largest.end, "screen_text", largest.text)
    when = context.tell_start(largest)
    return [SummaryPart(f"On screen at {when}: “{shorten(' '.join(largest.text.split()), 8)}”.", (citation,))]


def _is_told(sighting: Sighting, window: Window) -> bool:
    return is_active(sighting) and sighting.onset <= window.until


async def _visits(context: QueryContext, visits: Sequence[Appearance]) -> list[SummaryPart]:
    parts = []
    for (label, arrived), count in Counter((a.sighting.label, a.sighting.arrived) for a in visits).most_common(TOPICS):
        own = [a for a in visits if (a.sighting.label, a.sighting.arrived) == (label, arrived)]
        did = "appeared" if arrived else "started to move"
        individuals = len({a.entity.id if a.entity else a.sighting.id for a in own})
        times = f" in {count} visits," if individuals != count else ""
        when = context.tell_moments([(a.sighting.stream, a.sighting.onset) for a in own])
        text = f"{tell_count(individuals, label)} {did}{times} {when}"
        if await why_uncountable(context, whole := [to_visit(appearance.sighting) for appearance in own]):
            text = f"at least {tell_count(busiest(whole)[0], label)} {did} {when}"
        first = own[0].sighting
        parts.append(SummaryPart(sentence(text), (Citation(first.stream, first.onset, first.end, "sighting", label),)))
    return parts


async def _activity(context: QueryContext) -> list[SummaryPart]:
    """What was left or taken comes before what moved."""
    alike: defaultdict[str, list[Activity]] = defaultdict(list)
    ignore = context.query.ignore
    heeded = set(await context.models.labels() if ignore else ()) - set(ignore)
    found = await read_untracked(context.store, context.window, paths=False)
    for activity in sorted((one.activity for one in found), key=lambda one: one.kind == "moved"):
        if not ignore or could_be(activity, heeded) or not could_be(activity, ignore):
            alike[activity.text].append(activity)
    return [
        SummaryPart(sentence(f"{text} {context.tell_starts(own)}"), (cite_activity(own[0], own[0].start, own[0].end),))
        for text, own in alike.items()
    ]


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


async def _unusual(context: QueryContext, visits: Sequence[Appearance]) -> list[SummaryPart]:
    """Rare visitors, then the episodes least like the window's others and the time before it."""
    counts = Counter(appearance.sighting.label for appearance in visits)
    rare = [a for a in visits if counts[a.sighting.label] < RARE_SHARE * len(visits)]
    parts = [
        replace(one, text=f"Unusual: {one.text[:1].lower()}{one.text[1:]}") for one in await _visits(context, rare)
    ]
    store, window = context.store, context.window
    past = await store.latest(Digest, Window(window.streams, until=window.since, at=window.at), PAST_DIGESTS)
    episodes = [episode for episode in await episodes_of(store, window) if not _ignored(context, episode.text)]
    fresh = [episode for episode, _ in rank(episodes, past) if not any(_during(a, episode) for a in rare)]
    for episode in fresh[: max(0, UNUSUAL_EPISODES - len(parts))]:
        when = context.tell_start(episode)
        text = f"{'Also' if parts else 'Least like the rest,'} at {when}: {shorten(episode.text, 2 * CAPTION_WORDS)}"
        citation = Citation(episode.stream, episode.start, episode.end, "episode", episode.title)
        parts.append(SummaryPart(text, (citation,)))
    return parts


def _during(appearance: Appearance, episode: Episode) -> bool:
    return appearance.sighting.stream == episode.stream and episode.start <= appearance.sighting.onset <= episode.end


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
