"""Voice activity detection with Silero. It is tiny and has a state per stream, so it runs outside the workers."""

import os
from importlib.metadata import distribution
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from framelore.models.skills import Samples

STEP_SAMPLES = 512
"""Silero scores this many samples at a time."""
CONTEXT_SAMPLES = 64


class VoiceDetector(Protocol):
    def chances(self, steps: Samples) -> NDArray[np.float32]:
        """The probability of speech in each row of STEP_SAMPLES, which follow on from those of the last call."""

    def reset(self) -> None:
        """What comes next does not follow on."""


class Silero:
    def __init__(self) -> None:
        # This runs in the daemon, which lacks the workers' environment variables.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        # Importing silero_vad would import torch and set it to one thread.
        model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
        options = onnxruntime.SessionOptions()
        options.inter_op_num_threads = options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        self.reset()

    def reset(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._context: Samples = np.zeros((1, CONTEXT_SAMPLES), np.float32)

    def chances(self, steps: Samples) -> NDArray[np.float32]:
        if not len(steps):
            return np.empty(0, np.float32)
        contexts = np.concatenate([self._context, steps[:, -CONTEXT_SAMPLES:]])
        inputs = {"input": np.hstack([contexts[:-1], steps]), "h": self._hidden, "c": self._cell}
        chances, self._hidden, self._cell = self._session.run(None, inputs)
        self._context = contexts[-1:]
        return chances
