"""A stream's words, once each, where both subtitles and recognised speech tell them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from framelore.ingest.observations import Utterance
from framelore.memory.store import Store
from framelore.memory.window import Window

# Seconds by which a subtitle may be shown beside its speech. More hides unsubtitled words next to a subtitle.
SUBTITLE_SLACK = 0.75
# The share of an utterance's words that subtitles must cover for the rest to count as their bad timing.
SUBTITLED_SHARE = 0.7
# Utterances up to which a question reads them all, which takes about 0.2 s; and how many an outline begins with.
READ_WHOLE = 1000
OUTLINED = 20


async def transcript(store: Store, window: Window) -> list[Utterance]:
    """The utterances in the window, by start. Subtitles stand for the speech that they cover."""
    found = await store.read(Utterance, window)
    speech = [utterance for utterance in found if utterance.source == "speech"]
    if not speech:
        return found
    # A subtitle just outside the window may cover speech that reaches into it.
    since, until = speech[0].start - SUBTITLE_SLACK, max(utterance.end for utterance in speech) + SUBTITLE_SLACK
    for edge in (replace(window, since=since, until=window.since), replace(window, since=window.until, until=until)):
        if edge.since < edge.until:
            found += await store.read(Utterance, edge)
    told = told_once(list({utterance.id: utterance for utterance in found}.values()))
    return [utterance for utterance in told if utterance.end >= window.since and utterance.start <= window.until]


async def outline(store: Store, window: Window) -> tuple[list[Utterance], float]:
    """The transcript, less its middle if that is long; and the seconds that all of it lasts."""
    rows = await store.columns(Utterance, window, ["start", "end", "source"])
    if len(rows) <= READ_WHOLE or len(rows["source"].unique()) > 1:
        told = await transcript(store, window)
        return told, sum(one.end - one.start for one in told)
    rows = rows.filter(pc.field("start") <= window.at)
    starts, ends = rows["start"].to_numpy(), np.minimum(rows["end"].to_numpy(), window.at)
    first = await transcript(store, replace(window, until=float(np.sort(starts)[:OUTLINED].max(initial=window.since))))
    return [*first, *await store.latest(Utterance, window, 1)], float((ends - starts).sum())


def told_once(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The subtitles, and the stretches of speech that none covers, by start. A stretch keeps its utterance's id."""
    subtitles = [utterance for utterance in utterances if utterance.source == "subtitles"]
    shown: defaultdict[str, list[float]] = defaultdict(list)
    for cue in sorted(subtitles, key=lambda cue: cue.start):
        edges, start, end = shown[cue.stream], cue.start - SUBTITLE_SLACK, cue.end + SUBTITLE_SLACK
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    spoken = [part for each in utterances if each.source == "speech" for part in _uncovered(each, shown[each.stream])]
    return sorted([*subtitles, *spoken], key=lambda utterance: (utterance.start, utterance.id))


def _uncovered(utterance: Utterance, edges: list[float]) -> list[Utterance]:
    """`edges` are the starts and ends, in turn, of the times when a subtitle is shown."""
    if not edges:
        return [utterance]
    middles = [(word.start + word.end) / 2 for word in utterance.words] or [(utterance.start + utterance.end) / 2]
    hidden = [bisect_right(edges, middle) % 2 == 1 for middle in middles]
    if not any(hidden):
        return [utterance]
    if sum(hidden) >= SUBTITLED_SHARE * len(hidden):
        return []
    runs = groupby(zip(utterance.words, hidden, strict=True), key=lambda pair: pair[1])
    kept = [tuple(word for word, _ in run) for is_hidden, run in runs if not is_hidden]
    return [
        replace(utterance, words=run, start=run[0].start, end=run[-1].end, text="".join(w.text for w in run).strip())
        for run in kept
    ]
