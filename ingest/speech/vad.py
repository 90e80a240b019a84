"""Voice activity detection (VAD) for each 32 ms of sound: Silero's score, and energy and pitch for what it misses."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from framelore.models.adapters.vad import STEP_SAMPLES, VoiceDetector
from framelore.models.skills import SAMPLE_RATE, Samples

STEP_SECONDS = STEP_SAMPLES / SAMPLE_RATE

SPEECH_BAND_HZ = (300, 3400)
AUDIBLE_DB = -55.0
"""Below full scale. Anything quieter is passed on only where Silero hears a voice."""
RISE_DB = 9.0
FLOOR_SECONDS = 1.5
"""A sound stands RISE_DB above the quietest step of this long before it. Syllables do; a hiss or a hum does not."""
BACKGROUND_SECONDS = 0.75
"""The time constant of the background's spectrum. Shorter takes a long vowel for background."""
PITCH_HZ = (80, 400)
PERIODIC = 0.2
"""An autocorrelation. Noise gives about 0.1. Lower keeps speech in louder noise, and lets rain wake Whisper."""

_WINDOW = np.hanning(STEP_SAMPLES)
_BAND = slice(*(round(hertz * STEP_SECONDS) for hertz in SPEECH_BAND_HZ))
_LAGS = slice(SAMPLE_RATE // PITCH_HZ[1], SAMPLE_RATE // PITCH_HZ[0])
_SILENCE = 1e-10

Spectrum = NDArray[np.float64]


class SoundStep(NamedTuple):
    samples: Samples
    voice: float
    """Silero's probability of one."""
    sounding: bool
    """It stands above the background."""
    pitched: bool
    """It does so with a pitch of its own, as a vowel or a note does, and a raindrop, a gust or a bang does not."""


class SoundGate:
    """Marks each step of unbroken sound. Silero can miss radio speech and speech over music, so pitch counts too."""

    def __init__(self, voice: VoiceDetector) -> None:
        voice.reset()
        self._voice = voice
        self._spare: Samples = np.zeros(0, np.float32)
        self._levels: deque[float] = deque(maxlen=round(FLOOR_SECONDS / STEP_SECONDS))
        self._background: Spectrum | None = None
        self._periodic: deque[bool] = deque(maxlen=3)

    def mark(self, samples: Samples) -> list[SoundStep]:
        # One NaN would stay in Silero's state for good.
        samples = np.concatenate([self._spare, np.nan_to_num(samples, posinf=1, neginf=-1)])
        whole = len(samples) - len(samples) % STEP_SAMPLES
        rows, self._spare = samples[:whole].reshape(-1, STEP_SAMPLES), samples[whole:]
        spectra = np.abs(np.fft.rfft(rows * _WINDOW)[:, _BAND]) ** 2 + _SILENCE
        levels = 10 * np.log10(2 * spectra.sum(axis=1) / (STEP_SAMPLES * (_WINDOW**2).sum()))
        judged = zip(rows, self._voice.chances(rows).tolist(), spectra, levels.tolist(), strict=True)
        return [self._judge(*each) for each in judged]

    def _judge(self, row: Samples, voice: float, spectrum: Spectrum, level: float) -> SoundStep:
        self._levels.append(level)
        sounding = level >= max(AUDIBLE_DB, min(self._levels) + RISE_DB)
        before = spectrum if self._background is None else self._background
        self._background = before + (spectrum - before) * STEP_SECONDS / BACKGROUND_SECONDS
        # Dividing by the background takes out a hum's own pitch, and the colour of a fan.
        self._periodic.append(sounding and _periodicity(spectrum / self._background) >= PERIODIC)
        return SoundStep(row, voice, sounding, pitched=sounding and sum(self._periodic) > 1)


def _periodicity(spectrum: Spectrum) -> float:
    """The highest autocorrelation at a voice's pitch. The square root keeps one strong band from deciding it."""
    correlation = np.fft.irfft(np.concatenate([np.zeros(_BAND.start), np.sqrt(spectrum)]), STEP_SAMPLES)
    return float(correlation[_LAGS].max() / correlation[0])
