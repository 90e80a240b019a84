"""What was said, shown and seen in an interval of one stream: the sentences and visits that make an episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from framelore.ingest.types.observations import Activity, Coverage, KeyFrame, ScreenText, Sighting, Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption
from framelore.memory.types.text import guess_language, topic_words, without_fillers
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, appearances
from framelore.memory.views.coverage import COVERAGE_LAG
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Word

SENTENCE_PAUSE = 1.5
"""Seconds of silence that end a sentence with no full stop. Shorter splits slow speakers' clauses."""
LONG_SENTENCE_WORDS = 30
"""From here on a comma ends a sentence too."""
MAX_SENTENCE_WORDS = 45
FULL_STOPS = tuple(".?!。？！؟।")
TITLES = frozenset({"mr.", "mrs.", "ms.", "dr.", "prof.", "st.", "sr.", "sra.", "vs."})
TRAVEL = 0.08
"""How far a thing's centre must go, as a fraction of the frame, to count as moving. Less takes jitter for motion."""


@dataclass(frozen=True)
class TranscriptLine:
    """One sentence of speech, one screen of text or one caption."""

    start: float
    end: float
    text: str
    kind: Literal["speech", "screen", "caption"]
    language: str = "en"
    trusted: bool = True
    """False for a small model's caption."""
    speaker: str = ""

    @cached_property
    def clean(self) -> str:
        return without_fillers(self.text, self.language) if self.kind == "speech" else " ".join(self.text.split())

    @cached_property
    def topic(self) -> Mapping[str, float]:
        return topic_words(self.clean, self.language)


@dataclass(frozen=True)
class Excerpt:
    start: float
    end: float
    utterances: Sequence[Utterance] = ()
    cast: Sequence[Appearance] = ()
    captions: Sequence[Caption] = ()
    screen_texts: Sequence[ScreenText] = ()
    key_frames: Sequence[KeyFrame] = ()
    activity: Sequence[Activity] = ()
    sight: Sequence[Coverage] = ()
    """By start, and from before the excerpt's. It says what the camera was."""

    @cached_property
    def lines(self) -> list[TranscriptLine]:
        """Those that begin in the excerpt, in time order."""
        lines = list(self._sentences())
        lines += [TranscriptLine(s.start, s.start, s.text, "screen", guess_language(s.text)) for s in self.screen_texts]
        lines += [
            TranscriptLine(c.start, c.start, c.text, "caption", trusted=c.made_by == "served") for c in self.captions
        ]
        return sorted((line for line in lines if self.holds(line.start) and line.clean), key=lambda line: line.start)

    @cached_property
    def visits(self) -> list[Appearance]:
        """The people and the things that move. The rest are static objects."""
        return [appearance for appearance in self.cast if is_active(appearance.sighting)]

    @cached_property
    def moments(self) -> list[float]:
        """When something began to be said or shown, came, stirred, went, or moved."""
        times = [line.start for line in self.lines] + [a.sighting.onset for a in self.cast]
        times += [a.sighting.end for a in self.cast if not a.sighting.present]
        times += map(told_at, self.activity)
        return sorted(time for time in times if self.holds(time))

    def holds(self, time: float) -> bool:
        return self.start <= time < self.end

    def is_fixed(self, time: float) -> bool:
        """Whether the camera was. The stored end of the last interval may trail."""
        known = [part for part in self.sight if part.start <= time] or self.sight[:1]
        return bool(known) and known[-1].camera == "fixed"

    def part(self, start: float, end: float) -> "Excerpt":
        """Sightings are cut at its end, so that it leaks nothing of what came later.

        Scenery is left out. Before a fixed camera, so are things that only stand there, and a small model's captions.
        """
        cast = [
            replace(appearance, sighting=sighting)
            for appearance in self.cast
            if not appearance.sighting.scenery
            and appearance.sighting.end >= start
            and appearance.sighting.onset < end
            and (sighting := appearance.sighting.as_of(end))
            and (is_active(appearance.sighting) or not self.is_fixed(max(sighting.onset, start)))
        ]
        return Excerpt(
            start,
            end,
            [u for u in self.utterances if any(start <= word.start < end for word in u.words)],
            cast,
            [
                c
                for c in self.captions
                if start <= c.start < end and (c.made_by == "served" or not self.is_fixed(c.start))
            ],
            [screen for screen in self.screen_texts if start <= screen.start < end],
            [frame for frame in self.key_frames if start <= frame.start < end],
            [known for one in self.activity if start <= told_at(one) < end and (known := one.as_of(end))],
            self.sight,
        )

    def _sentences(self) -> Iterator[TranscriptLine]:
        """A sentence may run on into the next utterance, since a length cap cuts utterances anywhere."""
        words: list[Word] = []
        language = speaker = ""
        for utterance in self.utterances:
            for position, word in enumerate(utterance.words):
                if not self.holds(word.start):
                    continue
                turns = (utterance.language, utterance.speaker) != (language, speaker)
                if words and (turns or _ends_sentence(words, word)):
                    yield _sentence(words, language, speaker)
                    words = []
                words.append(word if position else replace(word, text=" " + word.text.lstrip()))
                language, speaker = utterance.language, utterance.speaker
        if words:
            yield _sentence(words, language, speaker)


async def read_excerpt(store: Store, stream: str, start: float, end: float) -> Excerpt:
    """What perception has settled: words that may yet change are left out."""
    window = Window((stream,), start, end)
    whole = Excerpt(
        start,
        end,
        [utterance for utterance in await transcript(store, window) if utterance.final],
        await appearances(store, window),
        await store.read(Caption, window),
        await store.read(ScreenText, window),
        await store.read(KeyFrame, window),
        await store.read(Activity, window),
        await read_sight(store, window),
    )
    return whole.part(start, end)


async def read_sight(store: Store, window: Window) -> list[Coverage]:
    parts = await store.skim(Coverage, replace(window, since=window.since - COVERAGE_LAG), {"sense": ["sight"]})
    return [part for part in parts if not part.gap]


def told_at(activity: Activity) -> float:
    """What was left or taken is known only at its end. By then, the episode of its start may be closed."""
    return activity.start if activity.kind == "moved" else activity.end


def name_of(appearance: Appearance) -> str:
    entity = appearance.entity
    return (entity.taught_name or entity.name) if entity else appearance.sighting.label


def is_active(sighting: Sighting) -> bool:
    """Judged from the path, since `stationary` speaks only of the latest revision."""
    if sighting.scenery:
        return False
    if sighting.label == "person":
        return True
    across = [(point.box.left + point.box.right) / 2 for point in sighting.path]
    down = [(point.box.top + point.box.bottom) / 2 for point in sighting.path]
    return bool(across) and max(max(across) - min(across), max(down) - min(down)) >= TRAVEL


def _ends_sentence(words: Sequence[Word], following: Word) -> bool:
    last = words[-1].text.strip().rstrip("\"'”’)»")
    if following.start - words[-1].end >= SENTENCE_PAUSE or len(words) >= MAX_SENTENCE_WORDS:
        return True
    if last.endswith(FULL_STOPS):
        return last.lower() not in TITLES and not following.text.lstrip()[:1].islower()
    return len(words) >= LONG_SENTENCE_WORDS and last.endswith((",", ";", "，"))


def _sentence(words: Sequence[Word], language: str, speaker: str) -> TranscriptLine:
    text = "".join(word.text for word in words).strip()
    return TranscriptLine(
        words[0].start, words[-1].end, text, "speech", language or guess_language(text), speaker=speaker
    )
