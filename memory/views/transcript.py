"""A stream's words, once each, where both subtitles and recognised speech hold them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, groupby

import numpy as np
import pyarrow.compute as pc
from rapidfuzz.fuzz import partial_ratio
from rapidfuzz.utils import default_process

from framelore.ingest.types.observations import Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.speakers import with_shown_names
from framelore.models.skills import Word

# Seconds by which a subtitle may be shown beside its speech. More hides unsubtitled words next to a subtitle.
SUBTITLE_SLACK = 0.75
# The share of an utterance's words that subtitles must cover for the rest to count as their bad timing.
SUBTITLED_SHARE = 0.7
# The share of the letters heard under subtitles that must be in them. Unrelated sentences share about a fifth.
ALIKE_SHARE = 0.4
# Percent alike, from which a heard word is one of the subtitle's.
SAME_WORD = 80
# So many words in a row that a fitting subtitle lacks were misheard. More were left out of it, and are kept.
MISHEARD_WORDS = 3
# Utterances up to which a question reads them all, which takes about 0.2 s; and how many an outline begins with.
READ_WHOLE = 1000
OUTLINED = 20


async def transcript(store: Store, window: Window) -> list[Utterance]:
    """The utterances in the window, by start, each with its speaker's name as it is shown."""
    return await with_shown_names(store, await stored_transcript(store, window))


async def stored_transcript(store: Store, window: Window) -> list[Utterance]:
    """Subtitles stand for the speech that they repeat."""
    found = await store.read(Utterance, window)
    speech = [utterance for utterance in found if utterance.source == "speech"]
    if not speech:
        return found
    # A subtitle just outside the window may cover speech that reaches into it.
    since, until = speech[0].start - SUBTITLE_SLACK, max(utterance.end for utterance in speech) + SUBTITLE_SLACK
    for edge in (replace(window, since=since, until=window.since), replace(window, since=window.until, until=until)):
        if edge.since < edge.until:
            found += await store.read(Utterance, edge)
    kept = deduplicated(list({utterance.id: utterance for utterance in found}.values()))
    return [utterance for utterance in kept if utterance.end >= window.since and utterance.start <= window.until]


async def outline(store: Store, window: Window) -> tuple[list[Utterance], float]:
    """The transcript, less its middle if that is long; and the seconds that all of it lasts."""
    rows = await store.columns(Utterance, window, ["start", "end", "source"])
    if len(rows) <= READ_WHOLE or len(rows["source"].unique()) > 1:
        kept = await transcript(store, window)
        return kept, sum(one.end - one.start for one in kept)
    rows = rows.filter(pc.field("start") <= window.at)
    starts, ends = rows["start"].to_numpy(), np.minimum(rows["end"].to_numpy(), window.at)
    first = await transcript(store, replace(window, until=float(np.sort(starts)[:OUTLINED].max(initial=window.since))))
    last = await with_shown_names(store, await store.latest(Utterance, window, 1))
    return [*first, *last], float((ends - starts).sum())


def deduplicated(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The subtitles, and the intervals of speech that none repeats, by start. An interval keeps its utterance's id."""
    kept: list[Utterance] = []
    shown: defaultdict[str, list[Utterance]] = defaultdict(list)
    cues = deque(sorted((one for one in utterances if one.source == "subtitles"), key=lambda cue: cue.start))
    kept += cues
    for speech in sorted((one for one in utterances if one.source == "speech"), key=lambda one: one.start):
        while cues and cues[0].start - SUBTITLE_SLACK <= speech.end:
            shown[cues[0].stream].append(cues.popleft())
        own = shown[speech.stream] = [cue for cue in shown[speech.stream] if cue.end + SUBTITLE_SLACK >= speech.start]
        kept += _not_subtitled(speech, [cue for cue in own if cue.start - SUBTITLE_SLACK <= speech.end])
    return sorted(kept, key=lambda utterance: (utterance.start, utterance.id))


def _not_subtitled(speech: Utterance, cues: Sequence[Utterance]) -> list[Utterance]:
    """Text that is only shown at the same time, such as a title, a sign or a camera's readings, hides nothing."""
    if not cues:
        return [speech]
    words = speech.words or (Word(speech.text, speech.start, speech.end),)
    script = f" {_bare(' '.join(cue.text for cue in cues))} "
    heard = [_bare(word.text) for word in words]
    found = [_is_in(text, script) for text in heard]
    covered = [
        any(cue.start - SUBTITLE_SLACK <= (word.start + word.end) / 2 < cue.end + SUBTITLE_SLACK for cue in cues)
        for word in words
    ]
    letters = [len(text) * is_covered for text, is_covered in zip(heard, covered, strict=True)]
    if sum(compress(letters, found)) <= ALIKE_SHARE * sum(letters):
        return [speech]
    badly_timed = sum(covered) >= SUBTITLED_SHARE * len(words)
    hidden = []
    for is_found, run in groupby(zip(found, covered, strict=True), key=lambda pair: pair[0]):
        under = [is_covered for _, is_covered in run]
        hidden += [(is_found or len(under) <= MISHEARD_WORDS) and (one or badly_timed) for one in under]
    if not any(hidden):
        return [speech]
    runs = groupby(zip(words, hidden, strict=True), key=lambda pair: pair[1])
    kept = [tuple(word for word, _ in run) for is_hidden, run in runs if not is_hidden]
    return [
        replace(speech, words=run, start=run[0].start, end=run[-1].end, text="".join(w.text for w in run).strip())
        for run in kept
    ]


def _bare(text: str) -> str:
    return " ".join(default_process(text).split())


def _is_in(word: str, script: str) -> bool:
    # Many other scripts put no space between words.
    needle = f" {word} " if word.isascii() else word
    return needle in script or partial_ratio(needle, script) >= SAME_WORD
