"""Silero's voice detector. It is tiny and has a state per stream, so it runs beside its stream and not in a worker."""

from importlib.metadata import distribution
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from framelore.models.skills import SAMPLE_RATE, Samples

STEP_SAMPLES = 512
"""Silero judges this many samples at a time."""
CONTEXT_SAMPLES = 64


class VoiceDetector(Protocol):
    def chances(self, steps: Samples) -> NDArray[np.float32]:
        """The chance of a voice in each row of STEP_SAMPLES, which follow on from those of the last call."""

    def reset(self) -> None:
        """What comes next does not follow on."""


class Silero:
    def __init__(self) -> None:
        import onnxruntime

        # Importing silero_vad would import torch and set it to one thread.
        model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_op15.onnx")
        options = onnxruntime.SessionOptions()
        options.inter_op_num_threads = options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        self.reset()

    def reset(self) -> None:
        self._state = np.zeros((2, 1, 128), np.float32)
        self._context: Samples = np.zeros(CONTEXT_SAMPLES, np.float32)

    def chances(self, steps: Samples) -> NDArray[np.float32]:
        chances = np.empty(len(steps), np.float32)
        for index, step in enumerate(steps):
            window = np.concatenate([self._context, step])[np.newaxis]
            inputs = {"input": window, "state": self._state, "sr": np.array(SAMPLE_RATE, np.int64)}
            chance, self._state = self._session.run(None, inputs)
            chances[index] = chance.item()
            self._context = step[-CONTEXT_SAMPLES:]
        return chances
