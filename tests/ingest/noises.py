"""Made-up steady noises, as a camera's microphone hears them."""

import numpy as np

from framelore.models.skills import SAMPLE_RATE

LEVEL = 0.05


def _coloured(random, times, gain):
    spectrum = np.fft.rfft(random.normal(size=len(times)))
    sound = np.fft.irfft(spectrum * gain(np.fft.rfftfreq(len(times), 1 / SAMPLE_RATE)), len(times))
    return sound / sound.std()


def _hiss(random, times):
    return random.normal(size=len(times))


def _hum(random, times):
    """Mains, and two motors that beat against each other."""
    mains = sum(np.sin(2 * np.pi * 50 * harmonic * times + harmonic**2) / harmonic for harmonic in range(1, 30))
    motors = np.sin(2 * np.pi * 400 * times) + np.sin(2 * np.pi * 401.5 * times) / 2
    return mains + motors + _hiss(random, times) / 10


def _fan(random, times):
    """A rumble that throbs with the blades, through a duct that rings."""
    air = _coloured(random, times, lambda hertz: 1 / (1 + (hertz / 300) ** 2) + 2 / (1 + ((hertz - 450) / 20) ** 2))
    return air * (1 + 0.3 * np.sin(2 * np.pi * 11 * times))


def _rain(random, times):
    drops = random.lognormal(size=len(times)) * (random.random(len(times)) < 100 / SAMPLE_RATE)
    patter = np.convolve(drops, np.exp(-np.arange(200) / 40) * np.sin(np.arange(200) * 0.8), "same")
    return patter / patter.std() + _coloured(random, times, lambda hertz: 1 / (1 + hertz / 2000)) / 2


NOISES = {"hiss": _hiss, "hum": _hum, "fan": _fan, "rain": _rain}


def noise(kind, seconds):
    sound = NOISES[kind](np.random.default_rng(0), np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE)
    return (sound * LEVEL / sound.std()).astype(np.float32)
