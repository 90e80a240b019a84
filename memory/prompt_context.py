"""The memory as a model is shown it: the newest episodes in full, older ones as digests, within any token limit."""

from collections.abc import Mapping, Sequence
from math import inf

from framelore.ingest.types.observations import Activity, ScreenText, record_id
from framelore.memory.episodes.episodes import READ_SECONDS
from framelore.memory.episodes.schematic import abstract
from framelore.memory.graph.graph import TimeFormatter
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Digest, Episode
from framelore.memory.types.text import shorten
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.memory.views.excerpt import Excerpt, read_sight
from framelore.memory.views.transcript import transcript
from framelore.models.chat import count_tokens

MIN_LINE_TOKENS = 25
"""A line is not cut shorter than this. Lines are dropped instead."""
MAX_EPISODES = 500
MAX_DIGESTS = 500

ContextEntry = Episode | Digest


async def memory_text(store: Store, window: Window, max_tokens: int, format_time: TimeFormatter) -> str:
    """`format_time` formats its times, so that a model reads them as an answer gives them."""
    episodes = await episodes_of(store, window)
    digests = await store.latest(Digest, window, MAX_DIGESTS)
    within = [digest for digest in digests if window.since <= digest.start and digest.end <= window.until]
    return fit(episodes, within, max_tokens, format_time)


async def episodes_of(store: Store, window: Window) -> list[Episode]:
    """The window's latest episodes. What no stored one covers as of `at` is abstracted on the spot, and not stored."""
    episodes = await store.latest(Episode, window, MAX_EPISODES)
    extents = await store.extents()
    for stream in window.streams or extents:
        end = min(window.until, window.at)
        last = min(end, extents[stream].end) if stream in extents else end
        covered = max((episode.end for episode in episodes if episode.stream == stream), default=-inf)
        start = max(window.since, covered, last - READ_SECONDS if last < inf else -inf)
        if start >= end:
            continue
        tail = await excerpt_as_of(store, Window((stream,), start, end, window.at))
        # A departure at the very end of the last episode is already in it.
        if moments := [time for time in tail.moments if time > covered]:
            summary = abstract(tail)
            reached = max(
                moments[-1], *(line.end for line in tail.lines), *(a.sighting.end for a in tail.visits), start
            )
            episodes.append(
                Episode(
                    id=record_id(Episode, stream, moments[0]),
                    stream=stream,
                    start=moments[0],
                    end=reached,
                    known_at=reached,
                    title=summary.title,
                    text=summary.text,
                    utterances=tuple(dict.fromkeys(utterance.id for utterance in tail.utterances)),
                    closed=False,
                )
            )
    return sorted(episodes, key=lambda episode: episode.start)


async def excerpt_as_of(store: Store, window: Window) -> Excerpt:
    """Any window of one stream as it was known at `at`, ready for `abstract`."""
    start, end = window.since, min(window.until, window.at)
    utterances, seen = await transcript(store, window), await appearances(store, window)
    captions, screen_texts = await store.read(Caption, window), await store.read(ScreenText, window)
    activity, sight = await store.read(Activity, window), await read_sight(store, window)
    return Excerpt(start, end, utterances, seen, captions, screen_texts, (), activity, sight).part(start, end)


def fit(episodes: Sequence[Episode], digests: Sequence[Digest], max_tokens: int, format_time: TimeFormatter) -> str:
    """Oldest first: hours replace episodes, and days hours, until it fits. Then lines are cut, and at last dropped."""
    starts = {episode.id: episode.start for episode in episodes}
    named = len({entry.stream for entry in (*episodes, *digests)}) > 1

    def line(entry: ContextEntry) -> str:
        return _line(entry, starts, format_time, named)

    lines: dict[str, tuple[ContextEntry, str]] = {episode.id: (episode, line(episode)) for episode in episodes}
    oldest = min(starts.values(), default=inf)
    # These hours' episodes were too many to read.
    lines |= {d.id: (d, line(d)) for d in digests if d.period == "hour" and d.start < oldest}
    total = sum(count_tokens(text) for _, text in lines.values())
    # A digest says little of a short window, where cutting each episode's line keeps more.
    coarse = (
        sorted(digests, key=lambda d: (d.period == "day", d.start)) if len(lines) * MIN_LINE_TOKENS > max_tokens else []
    )
    for digest in coarse:
        if total <= max_tokens:
            break
        for key, (entry, text) in list(lines.items()):
            if entry.stream == digest.stream and digest.start <= entry.start and entry.end <= digest.end:
                total -= count_tokens(text)
                del lines[key]
        lines[digest.id] = digest, line(digest)
        total += count_tokens(line(digest))
    texts = [text for _, text in sorted(lines.values(), key=lambda pair: pair[0].start)]
    return "\n".join(texts if total <= max_tokens else _cut(texts, max_tokens))


def _cut(lines: Sequence[str], max_tokens: int) -> list[str]:
    """Keeps the newest lines, and gives what short ones leave of their share to the long ones."""
    kept = list(lines[-max(1, max_tokens // MIN_LINE_TOKENS) :])
    for done, index in enumerate(sorted(range(len(kept)), key=lambda index: len(kept[index]))):
        kept[index] = shorten(kept[index], max_tokens // (len(kept) - done))
        max_tokens -= count_tokens(kept[index])
    return [line for line in kept if line]


def _line(entry: ContextEntry, starts: Mapping[str, float], format_time: TimeFormatter, named: bool) -> str:
    when = f"{format_time(entry.stream, entry.start)}–{format_time(entry.stream, entry.end)}"
    heading = f"{entry.stream} {when}" if named else when
    if isinstance(entry, Digest):
        return f"[{heading}, digest] {entry.text}"
    notes = [heading, entry.role if entry.closed else "still open"]
    causes = [link for link in entry.links if link.kind == "caused_by" and link.episode in starts]
    notes += [f"caused by {format_time(entry.stream, starts[link.episode])}" for link in causes]
    return f"[{', '.join(filter(None, notes))}] {entry.title}: {entry.text}"
