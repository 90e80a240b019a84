"""A model that does as it is told, for testing the workers. It runs in their processes."""

import ctypes
import os
import sys
import time
from pathlib import Path

from framelore.models.client import GpuUnusable, ModelUnavailable
from framelore.models.runtime.process import WorkerProcess


def load_puppet(part, settings):
    with (settings.cache / "loads").open("a") as loads:
        print(part, file=loads)
    if (settings.cache / f"no-{part}").exists():
        raise ModelUnavailable(f"models.{part}: not today.")
    if (settings.cache / "old-gpu").exists() and settings.device != "cpu":
        raise GpuUnusable("no kernel image is available")
    return Puppet(4 if (settings.cache / "gpu").exists() else 1)


class Puppet:
    def __init__(self, batch_size=1):
        self.batch_size = batch_size
        self.heard = []

    def detect(self, word, look):
        return self.detect_all([word], [look])[0]

    def detect_all(self, words, looks):
        """Each result also tells what was in its batch."""
        for trick in {"fail", "crash"} & set(words):
            getattr(self, trick)()
        return [(word, look, words) for word, look in zip(words, looks, strict=True)]

    def embed_images(self, words):
        return [(word, len(words)) for word in words]

    def environment(self):
        return dict(os.environ)

    def threads_of_libraries(self):
        import cv2
        import torch

        return cv2.getNumThreads(), torch.get_num_threads()

    def imported(self):
        return {name.partition(".")[0] for name in sys.modules}

    def convert(self, gate: Path):
        """Start a process of its own, as a model's first load does, and leave its id beside the gate."""
        with WorkerProcess() as converter:
            converter.load("converter", Puppet, ())
            gate.with_suffix(".pid").write_text(str(converter.call("converter", "pid", (), 600)))
            converter.call("converter", "freeze", (gate,), 600)

    def gorge(self):
        return bytearray(1 << 60)

    def note(self, word):
        self.heard.append(word)
        return self.heard

    def pid(self):
        return os.getpid()

    def niceness(self):
        return os.nice(0)

    def chatter(self):
        print("from Python", flush=True)
        os.write(1, b"from a native library\n")

    def hold(self, gate: Path):
        """Make the gate, and stay until the test removes it."""
        gate.touch()
        while gate.exists():
            time.sleep(0.01)

    def freeze(self, gate: Path):
        """Hang in native code that holds the interpreter's lock."""
        gate.touch()
        ctypes.PyDLL(None).sleep(600)

    def fail(self):
        raise ValueError("bad\ntensor")

    def crash(self):
        os._exit(7)

    def unpicklable(self):
        return lambda: None
