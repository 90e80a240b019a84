"""A model that does as it is told, for testing the workers. It runs in their processes."""

import ctypes
import os
import time
from pathlib import Path

from framelore.models.calls import ModelUnavailable


def load_puppet(part, settings):
    with (settings.cache / "loads").open("a") as loads:
        print(part, file=loads)
    if (settings.cache / f"no-{part}").exists():
        raise ModelUnavailable(f"models.{part}: not today.")
    return Puppet()


class Puppet:
    def __init__(self):
        self.heard = []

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
