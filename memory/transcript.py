"""A stream's words, once each, where both subtitles and recognised speech tell them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from framelore.ingest.observations import Utterance
from framelore.memory.store import Store
from framelore.memory.window import Window

# Seconds by which a subtitle may be shown beside its speech. More hides unsubtitled words next to a subtitle.
SUBTITLE_SLACK = 0.75
# The share of an utterance's words that subtitles must cover for the rest to count as their bad timing.
SUBTITLED_SHARE = 0.7


async def transcript(store: Store, window: Window) -> list[Utterance]:
    """The utterances in the window, by start. Subtitles stand for the speech that they cover."""
    found = await store.read(Utterance, window)
    speech = [utterance for utterance in found if utterance.source == "speech"]
    if not speech:
        return found
    since, until = speech[0].start - SUBTITLE_SLACK, max(utterance.end for utterance in speech) + SUBTITLE_SLACK
    around = await store.read(Utterance, replace(window, since=since, until=until))
    spoken = unsubtitled(speech, [utterance for utterance in around if utterance.source == "subtitles"])
    inside = [utterance for utterance in spoken if utterance.end >= window.since and utterance.start <= window.until]
    subtitles = [utterance for utterance in found if utterance.source == "subtitles"]
    return sorted([*subtitles, *inside], key=lambda utterance: (utterance.start, utterance.id))


def unsubtitled(speech: Sequence[Utterance], subtitles: Sequence[Utterance]) -> list[Utterance]:
    """The stretches of speech that no subtitle covers. Each keeps the id of its utterance."""
    shown: defaultdict[str, list[float]] = defaultdict(list)
    for cue in sorted(subtitles, key=lambda cue: cue.start):
        edges, start, end = shown[cue.stream], cue.start - SUBTITLE_SLACK, cue.end + SUBTITLE_SLACK
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    return [part for utterance in speech for part in _uncovered(utterance, shown[utterance.stream])]


def _uncovered(utterance: Utterance, edges: list[float]) -> list[Utterance]:
    """`edges` are the starts and ends, in turn, of the times when a subtitle is shown."""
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
