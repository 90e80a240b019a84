"""Cuts a stream's sound into passages that are worth transcribing."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from framelore.models.skills import SAMPLE_RATE, Samples
from framelore.models.voice import STEP_SAMPLES, VoiceDetector

STEP_SECONDS = STEP_SAMPLES / SAMPLE_RATE

VOICE_CHANCE = 0.35
"""From here up a step counts as a voice. Lower keeps soft word endings, and wakes Whisper more often."""
MIN_VOICE_SECONDS = 0.15
"""Less is a click."""
MIN_SOUND_SECONDS = 0.6
"""Without a voice, less is a knock or a door."""
SPEECH_BAND_HZ = (300, 3400)
AUDIBLE_DB = -55.0
"""Below full scale. Anything quieter is passed on only where Silero hears a voice."""
RISE_DB = 9.0
FLOOR_SECONDS = 1.5
"""A sound stands RISE_DB above the quietest step of this long before it. Syllables do; a fan or a hum does not."""
PADDING_SECONDS = 0.4
PAUSE_BY_LENGTH = ((0.0, 1.8), (10.0, 1.5), (20.0, 0.9))
"""(Passage length, pause that ends it), in seconds. A Whisper call costs about the same whatever its length, and hears
better with context, so a short passage waits through a longer pause."""
PAUSE_WITHOUT_VOICE = 6.0
"""Sound in which Silero heard no voice is seldom speech, so more of it is gathered for one call."""
MAX_SECONDS = 28.0
"""Whisper takes 30 s."""


class Step(NamedTuple):
    samples: Samples
    voice: float
    """Silero's chance of one."""
    sounding: bool


@dataclass(frozen=True)
class Passage:
    start: float
    steps: tuple[Step, ...]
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
        return self.has_voice or self.other_sound_seconds(0, self.seconds) >= MIN_SOUND_SECONDS

    def _between(self, since: float, until: float) -> range:
        return range(max(0, round(since / STEP_SECONDS)), min(len(self.steps), round(until / STEP_SECONDS)))


class SoundGate:
    """Marks each step of unbroken sound. Silero misses radio speech and speech over music, so loudness counts too."""

    def __init__(self, voice: VoiceDetector) -> None:
        voice.reset()
        self._voice = voice
        self._spare: Samples = np.zeros(0, np.float32)
        self._levels: deque[float] = deque(maxlen=round(FLOOR_SECONDS / STEP_SECONDS))

    def mark(self, samples: Samples) -> list[Step]:
        # One NaN would stay in Silero's state for good.
        samples = np.concatenate([self._spare, np.nan_to_num(samples, posinf=1, neginf=-1)])
        whole = len(samples) - len(samples) % STEP_SAMPLES
        rows, self._spare = samples[:whole].reshape(-1, STEP_SAMPLES), samples[whole:]
        steps = []
        for row, chance, level in zip(rows, self._voice.chances(rows), _band_levels(rows), strict=True):
            self._levels.append(level)
            sounding = level >= max(AUDIBLE_DB, min(self._levels) + RISE_DB)
            steps.append(Step(row, float(chance), sounding))
        return steps


def _band_levels(rows: Samples) -> list[float]:
    """Each row's power in the speech band, in dB below full scale."""
    window = np.hanning(STEP_SAMPLES)
    low, high = (round(hertz * STEP_SECONDS) for hertz in SPEECH_BAND_HZ)
    power = (np.abs(np.fft.rfft(rows * window)[:, low:high]) ** 2).sum(axis=1)
    return (10 * np.log10(2 * power / (STEP_SAMPLES * (window**2).sum()) + 1e-12)).tolist()


class PassageCutter:
    """Holds the sound that is not yet transcribed: the open passage, or just the padding for the next."""

    def __init__(self, origin: float) -> None:
        self._origin = origin
        self._dropped = 0
        self._steps: deque[Step] = deque()
        self._lively_until = 0
        """How many of the steps reach to the last voice or sound. Zero while no passage is open."""

    @property
    def start(self) -> float:
        return self._origin + self._dropped * STEP_SECONDS

    def add(self, step: Step) -> Passage | None:
        """Return the passage that this step ends, if any. It is held until `drop` is called."""
        padding = round(PADDING_SECONDS / STEP_SECONDS)
        self._steps.append(step)
        if step.voice >= VOICE_CHANCE or step.sounding:
            self._lively_until = len(self._steps)
        if not self._lively_until:
            self._drop_steps(max(0, len(self._steps) - padding))
            return None
        pause = (len(self._steps) - self._lively_until) * STEP_SECONDS
        at_cap = len(self._steps) * STEP_SECONDS >= MAX_SECONDS
        lengths, pauses = zip(*PAUSE_BY_LENGTH, strict=True)
        if pause >= np.interp(self._lively_until * STEP_SECONDS, lengths, pauses):
            passage = self.open_passage()
            if passage and (passage.has_voice or at_cap or pause >= PAUSE_WITHOUT_VOICE):
                return passage
        return Passage(self.start, tuple(self._steps), cut_short=True) if at_cap else None

    def open_passage(self) -> Passage | None:
        if not self._lively_until:
            return None
        return Passage(
            self.start, tuple(islice(self._steps, self._lively_until + round(PADDING_SECONDS / STEP_SECONDS)))
        )

    def drop(self, seconds: float) -> None:
        """Let go of the first seconds, which are dealt with."""
        self._drop_steps(min(len(self._steps), round(seconds / STEP_SECONDS)))

    def _drop_steps(self, count: int) -> None:
        for _ in range(count):
            self._steps.popleft()
        self._dropped += count
        self._lively_until = max(0, self._lively_until - count)
