"""One worker process: the parent's handle on it, and the loop that it runs."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

from framelore.config.errors import FrameloreError
from framelore.models.calls import ModelError

QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONWARNINGS": "ignore",
    # Idle threads sleep. Spinning would take the cores from the other workers.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_NUM_THREADS": "1",
}
LOAD_SECONDS = 3600
"""Long enough to download and convert a model on a slow line."""
MAX_CAUSE_CHARACTERS = 300
PR_SET_PDEATHSIG = 1


class WorkerProcess:
    """Holds loaded models and runs one call at a time. After a crash or a hang, the next `load` starts it again.

    It is a fresh interpreter and not `multiprocessing`'s, which would run the user's script a second time.
    """

    def __init__(self, niceness: int = 0) -> None:
        self.loaded: set[str] = set()
        self._niceness = niceness
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def holds(self, name: str) -> bool:
        if self._process and self._process.poll() is not None:
            self._stop()
        return name in self.loaded

    def load(self, name: str, loader: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        """Keep what the loader returns under `name`."""
        if not self._process:
            self._start()
        self._exchange((name, loader, arguments), LOAD_SECONDS)
        self.loaded.add(name)

    def call(self, name: str, method: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        return self._exchange((name, method, arguments), seconds)

    def end(self) -> None:
        """For good, and from any thread. A call under way fails."""
        self._ended = True
        if process := self._process:
            process.kill()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(self._niceness)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**QUIET_LIBRARIES, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,
            )
        self._connection = Connection(ours.detach())
        if self._ended:
            self._process.kill()

    def _exchange(self, request: tuple[str, Any, tuple[Any, ...]], seconds: float) -> Any:
        assert self._connection
        try:
            self._connection.send(request)
            if not self._connection.poll(seconds):
                self._stop()
                raise ModelError(f"The {request[0]} model gave no reply in {seconds:g} s.")
            error, result = self._connection.recv()
        except (EOFError, OSError):
            raise ModelError(f"The worker of the {request[0]} model died (status {self._stop()}).") from None
        if error:
            raise error
        return result

    def _stop(self) -> int | None:
        process, self._process = self._process, None
        self.loaded.clear()
        if not process or not self._connection:
            return None
        process.kill()
        process.communicate()
        self._connection.close()
        return process.returncode


def describe_failure(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:MAX_CAUSE_CHARACTERS]


def _serve(connection: Connection) -> None:
    models: dict[str, object] = {}
    while True:
        name, action, arguments = connection.recv()
        try:
            if callable(action):
                models[name] = action(*arguments)
                connection.send((None, None))
            else:
                connection.send((None, getattr(models[name], action)(*arguments)))
        except FrameloreError as error:
            connection.send((error, None))
        except Exception as error:
            connection.send((ModelError(f"The {name} model failed ({describe_failure(error)})."), None))


def _follow_parent() -> None:
    """The parent holds the other end of stdin, which closes however the parent ends."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
    if sys.platform == "linux":
        # That thread can't run while a native call holds the interpreter's lock.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    # A service manager signals every process, and the parent still needs its models to finish cleanly.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _follow_parent()
    os.nice(int(sys.argv[2]))
    logging.disable(logging.WARNING)
    # OpenVINO and NNCF report their use unless this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
