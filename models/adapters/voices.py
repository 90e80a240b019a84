"""Speaker embeddings from Resemblyzer's encoder, a small LSTM. NumPy runs it, so its worker needs no PyTorch."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.runtime.voice_weights import voice_weights
from framelore.models.skills import SAMPLE_RATE, Samples, Vector

FRAME_SAMPLES, HOP_SAMPLES, BANDS, LAYERS = 400, 160, 40, 3
LOUDNESS = 10 ** (-30 / 20)
"""The root mean square at which it was trained. It reads power, so loudness would pass for a voice."""

Array = NDArray[np.float32]


class VoiceEncoder:
    def __init__(self, settings: ModelSettings) -> None:
        self._weights = {name: np.ascontiguousarray(values.T) for name, values in voice_weights(settings).items()}
        self._bands = _mel_bands()
        self._taper = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)

    def embed_voices(self, clips: Sequence[Samples]) -> Vector:
        spectra = [self._spectrum(clip) for clip in clips]
        lengths = np.array([len(spectrum) for spectrum in spectra])
        steps = np.zeros((lengths.max(), len(clips), BANDS), np.float32)
        for place, spectrum in enumerate(spectra):
            steps[: len(spectrum), place] = spectrum
        for layer in range(LAYERS):
            steps = self._layer(layer, steps)
        last = steps[lengths - 1, np.arange(len(clips))]
        vectors = np.maximum(last @ self._weights["linear.weight"] + self._weights["linear.bias"], 1e-9)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _spectrum(self, clip: Samples) -> Array:
        level = clip * np.float32(LOUDNESS / max(float(clip.std()), 1e-6))
        frames = sliding_window_view(np.pad(level, FRAME_SAMPLES // 2), FRAME_SAMPLES)[::HOP_SAMPLES]
        return np.abs(np.fft.rfft(frames * self._taper)) ** 2 @ self._bands

    def _layer(self, layer: int, steps: Array) -> Array:
        own = {
            name: self._weights[f"lstm.{name}_l{layer}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        }
        hidden = cell = np.zeros((steps.shape[1], len(own["weight_hh"])), np.float32)
        # One product for all steps is several times as fast as one for each.
        fed = steps.reshape(-1, steps.shape[2]) @ own["weight_ih"] + (own["bias_ih"] + own["bias_hh"])
        outputs = []
        for step in fed.reshape(*steps.shape[:2], -1):
            take, keep, new, give = np.split(step + hidden @ own["weight_hh"], 4, axis=1)
            cell = _sigmoid(keep) * cell + _sigmoid(take) * np.tanh(new)
            hidden = _sigmoid(give) * np.tanh(cell)
            outputs.append(hidden)
        return np.stack(outputs)


def _sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def _mel_bands() -> Array:
    """Slaney's: triangles of equal area, evenly spaced below 1 kHz and logarithmically above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / growth, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hertz = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE)
    bands = [np.interp(hertz, three, [0, 2 / (three[2] - three[0]), 0]) for three in sliding_window_view(edges, 3)]
    return np.array(bands, np.float32).T
