"""Endpointing: cuts a stream's sound at its pauses, by the VAD, into passages that are worth transcribing."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

import numpy as np

from framelore.ingest.speech.vad import STEP_SECONDS, SoundStep
from framelore.models.skills import Samples

VOICE_CHANCE = 0.35
"""From here up a step counts as a voice. Lower keeps soft word endings, and wakes Whisper more often."""
MIN_VOICE_SECONDS = 0.15
"""Less is a click."""
MIN_PITCHED_SECONDS = 0.3
"""Without a voice, less is a squeak, or chance."""
HANGOVER_SECONDS = 0.5
"""Other sound this close to a voice or a pitch belongs to it, as consonants and echoes do. More makes pauses in rain
look shorter."""
PADDING_SECONDS = 0.4
PAUSE_BY_LENGTH = ((0.0, 1.8), (10.0, 1.5), (16.0, 0.6), (22.0, 0.3))
"""(Passage length, pause that ends it), in seconds. Whisper hears better with context, and each call has a fixed
cost, so a short passage waits through a longer pause. A long one costs more for each second, and at the cap
some of it is read twice."""
PAUSE_WITHOUT_VOICE = 6.0
"""Sound in which Silero heard no voice is seldom speech, so more of it is gathered for one call."""
MAX_SECONDS = 28.0
"""Whisper takes 30 s."""


@dataclass(frozen=True)
class SoundSegment:
    start: float
    steps: tuple[SoundStep, ...]
    cut_short: bool = False
    """It ends at the length cap, perhaps inside a word."""

    @property
    def seconds(self) -> float:
        return len(self.steps) * STEP_SECONDS

    @property
    def samples(self) -> Samples:
        return np.concatenate([step.samples for step in self.steps])

    def voiced_times(self, since: float, until: float, chance: float = VOICE_CHANCE) -> list[float]:
        """When each step with a voice starts. All these times count from the passage's start."""
        return [index * STEP_SECONDS for index in self._between(since, until) if self.steps[index].voice >= chance]

    def voiced_seconds(self, since: float, until: float, chance: float = VOICE_CHANCE) -> float:
        return len(self.voiced_times(since, until, chance)) * STEP_SECONDS

    def other_sound_seconds(self, since: float, until: float) -> float:
        steps = (self.steps[index] for index in self._between(since, until))
        return sum(step.sounding and step.voice < VOICE_CHANCE for step in steps) * STEP_SECONDS

    def quietest(self, since: float, until: float) -> float:
        index = min(self._between(since, until), key=lambda index: self.steps[index].samples.std(), default=None)
        return since if index is None else index * STEP_SECONDS

    @property
    def has_voice(self) -> bool:
        return self.voiced_seconds(0, self.seconds) >= MIN_VOICE_SECONDS

    @property
    def may_hold_speech(self) -> bool:
        return self.has_voice or sum(step.pitched for step in self.steps) * STEP_SECONDS >= MIN_PITCHED_SECONDS

    def _between(self, since: float, until: float) -> range:
        return range(max(0, round(since / STEP_SECONDS)), min(len(self.steps), round(until / STEP_SECONDS)))


class Segmenter:
    """Holds the sound that is not yet transcribed: the open passage, or just the padding for the next."""

    def __init__(self, origin: float) -> None:
        self._origin = origin
        self._dropped = 0
        self._steps: deque[SoundStep] = deque()
        self._active_until = 0
        """How many of the steps reach to the last voice or pitch and its hangover. Zero while no passage is open."""
        self._since_voice = 0
        """Steps since the last voice or pitch."""

    @property
    def start(self) -> float:
        return self._origin + self._dropped * STEP_SECONDS

    def add(self, step: SoundStep) -> SoundSegment | None:
        """Return the passage that this step ends, if any. It is held until `drop` is called."""
        padding, hangover = round(PADDING_SECONDS / STEP_SECONDS), round(HANGOVER_SECONDS / STEP_SECONDS)
        self._steps.append(step)
        self._since_voice = 0 if step.voice >= VOICE_CHANCE or step.pitched else self._since_voice + 1
        if not self._since_voice or (self._active_until and step.sounding and self._since_voice <= hangover):
            self._active_until = len(self._steps)
        if not self._active_until:
            latest = enumerate(islice(reversed(self._steps), hangover), 1)
            onset = max((back for back, earlier in latest if earlier.sounding), default=0)
            self._drop_steps(max(0, len(self._steps) - onset - padding))
            return None
        pause = (len(self._steps) - self._active_until) * STEP_SECONDS
        at_cap = len(self._steps) * STEP_SECONDS >= MAX_SECONDS
        lengths, pauses = zip(*PAUSE_BY_LENGTH, strict=True)
        if pause >= np.interp(self._active_until * STEP_SECONDS, lengths, pauses):
            passage = self.open_passage()
            if passage and (passage.has_voice or at_cap or pause >= PAUSE_WITHOUT_VOICE):
                return passage
        return SoundSegment(self.start, tuple(self._steps), cut_short=True) if at_cap else None

    def open_passage(self) -> SoundSegment | None:
        if not self._active_until:
            return None
        return SoundSegment(
            self.start, tuple(islice(self._steps, self._active_until + round(PADDING_SECONDS / STEP_SECONDS)))
        )

    def drop(self, seconds: float) -> None:
        """Let go of the first seconds, which are dealt with."""
        self._drop_steps(min(len(self._steps), round(seconds / STEP_SECONDS)))

    def _drop_steps(self, count: int) -> None:
        for _ in range(count):
            self._steps.popleft()
        self._dropped += count
        self._active_until = max(0, self._active_until - count)
