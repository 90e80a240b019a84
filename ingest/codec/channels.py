"""Downmixing by correlation: channels with the same sound are added so that they don't cancel, others kept apart."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framelore.models.skills import SAMPLE_RATE, Samples

SILENT = 1e-4
"""The level, -80 dB, of an input that nothing is plugged into."""
MAX_VOICES = 4
"""Sounds that are kept apart. Each may cost a transcription, so further ones are added to the last."""
APART, TOGETHER = 0.25, 0.4
"""Correlations, below which two channels part and above which they join. Two speakers reach about 0.15."""
OPPOSED = 0.5
"""The correlation, either way, that tells a channel's polarity."""
MEMORY_SECONDS = 3.0
"""Over which channels are compared. Less takes two vowels for one sound."""
BAND_HZ = (200, 4000)
"""Hum and wind lie below it, and say nothing of whether two channels hold the same speech."""
MAX_DELAY = SAMPLE_RATE // 40
"""Samples between two microphones, or two encoders. A longer delay would be an echo in their sum."""
_SIZE = 8192
_TINY = 1e-20

Spectrum = NDArray[np.complexfloating[Any, Any]]


def is_silent(samples: Samples) -> bool:
    return not samples.size or float(np.square(samples).mean()) < SILENT**2


class _Correlation:
    """Of two channels. Loud moments count most, so the first word outweighs the hiss before it."""

    def __init__(self) -> None:
        self.together = False
        self.sign = 1
        self._cross: Spectrum = np.zeros(_SIZE // 2 + 1, complex)
        self._powers = np.zeros(2)

    def add(self, one: Spectrum, other: Spectrum, seconds: float) -> None:
        cross, powers = one * other.conj(), np.array([np.vdot(one, one).real, np.vdot(other, other).real], float)
        if abs(in_phase := cross.real.sum() / math.sqrt(powers.prod() + _TINY)) > OPPOSED:
            self.sign = 1 if in_phase > 0 else -1
        kept = math.exp(-seconds / MEMORY_SECONDS)
        self._cross, self._powers = kept * self._cross + cross, kept * self._powers + powers
        by_delay = np.roll(np.fft.irfft(self._cross), MAX_DELAY)[: 2 * MAX_DELAY] * _SIZE / 2
        correlation = np.abs(by_delay).max() / math.sqrt(self._powers.prod() + _TINY)
        self.together = bool(correlation > (APART if self.together else TOGETHER))


class ChannelGrouper:
    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        """Channels in the order in which they first had sound."""
        self._pairs: defaultdict[tuple[int, int], _Correlation] = defaultdict(_Correlation)

    def voices(self, channels: Mapping[Any, Samples], length: int) -> dict[int, Samples]:
        """Each sound under the number of its first channel. There is always one under 0."""
        for name, samples in channels.items():
            if name not in self._numbers and not is_silent(samples):
                self._numbers[name] = len(self._numbers)
        silence = np.zeros(length, np.float32)
        rows = [channels.get(name, silence) for name in self._numbers] or [next(iter(channels.values()), silence)]
        if len(rows) == 1:
            return {0: rows[0]}
        spectra = np.fft.rfft(rows, _SIZE)
        low, high = (hertz * _SIZE // SAMPLE_RATE for hertz in BAND_HZ)
        spectra[:, :low] = spectra[:, high:] = 0
        groups: dict[int, list[Samples]] = {}
        surplus = silence
        for number, row in enumerate(rows):
            for first in groups:
                self._pairs[first, number].add(spectra[first], spectra[number], length / SAMPLE_RATE)
            if (joined := next((first for first in groups if self._pairs[first, number].together), None)) is not None:
                groups[joined].append(row * self._pairs[joined, number].sign)
            elif len(groups) < MAX_VOICES:
                groups[number] = [row]
            else:
                surplus = surplus + row
        voices: dict[int, Samples] = {first: np.mean(group, axis=0) for first, group in groups.items()}
        voices[max(voices)] = np.clip(voices[max(voices)] + surplus, -1, 1)
        return voices


class MonoDownmix:
    """Makes one channel of one or two, for a recording."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._products = np.zeros((2, 2))

    def mix(self, rows: Samples) -> Samples:
        if len(rows) == 1:
            return rows
        self._products = self._products * math.exp(-rows.shape[1] / self._rate / MEMORY_SECONDS) + rows @ rows.T
        (left, both), (_, right) = self._products
        return (rows[:1] - rows[1:] if both < -OPPOSED * math.sqrt(left * right) else rows[:1] + rows[1:]) / 2
