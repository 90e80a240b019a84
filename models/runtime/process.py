"""One worker process: the parent's handle on it, and the loop that it runs."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

from framelore.config.errors import FrameloreError
from framelore.models.client import ModelError, ModelHung, OutOfMemory
from framelore.models.runtime.spawn import become_worker, join_parent, start_child

LOAD_SECONDS = 3600
"""Long enough to download and convert a model on a slow line."""
MAX_CAUSE_CHARACTERS = 300

Request = tuple[str, str | Callable[..., object], tuple[Any, ...]]
"""A model's name; one of its methods, or a function that loads it; and the arguments."""


class WorkerProcess:
    """Holds loaded models and runs one call at a time. After a crash or a hang, the next `load` restarts it."""

    def __init__(self, niceness: int = 0, threads: int | None = None) -> None:
        self._loaded: set[str] = set()
        self._niceness = niceness
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None
        self._ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def wait_until_ready(self) -> None:
        """A process can be started at any time."""

    def holds(self, name: str) -> bool:
        if self._process and self._process.poll() is not None:
            self._stop()
        return name in self._loaded

    def seems_to_hold(self, name: str) -> bool:
        """From any thread, so it may be wrong a moment later."""
        process = self._process
        return process is not None and process.poll() is None and name in self._loaded

    def load(self, name: str, loader: Callable[..., object], arguments: tuple[Any, ...]) -> int:
        """Keep what the loader returns under `name`, and return its batch size."""
        if not self._process:
            self._start()
        batch_size = self._exchange((name, loader, arguments), LOAD_SECONDS)
        self._loaded.add(name)
        return batch_size

    def call(self, name: str, method: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        return self._exchange((name, method, arguments), seconds)

    def end(self) -> None:
        """For good, and from any thread. A call under way fails."""
        self._ended = True
        if process := self._process:
            process.kill()

    def _start(self) -> None:
        try:
            self._process, self._connection = start_child(__name__, self._threads)
            self._connection.send(self._niceness)
        except OSError as error:
            self._stop()
            raise ModelError(f"A worker can't be started: {error.strerror}.") from None
        if self._ended:
            self._process.kill()

    def _exchange(self, request: Request, seconds: float) -> Any:
        assert self._connection and self._process
        process, timed_out = self._process, threading.Event()

        def kill() -> None:
            timed_out.set()
            process.kill()

        # Waiting for the reply is not enough: sending a frame to a stopped process blocks too.
        watchdog = threading.Timer(seconds, kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._connection.send(request)
            error, result = self._connection.recv()
        except (EOFError, OSError):
            status = self._stop()
            if timed_out.is_set():
                raise ModelHung(f"The {request[0]} model gave no reply in {seconds:.0f} s.") from None
            hint = ": was memory short?" if status == -signal.SIGKILL and not self._ended else "."
            raise ModelError(f"The worker of the {request[0]} model died (status {status}){hint}") from None
        finally:
            watchdog.cancel()
        if isinstance(error, OutOfMemory):
            self._stop()
        if error:
            raise error
        return result

    def _stop(self) -> int | None:
        process, self._process = self._process, None
        self._loaded.clear()
        if not process or not self._connection:
            return None
        process.kill()
        process.communicate()
        self._connection.close()
        return process.returncode


def describe_failure(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:MAX_CAUSE_CHARACTERS]


def execute(request: Request, models: dict[str, object]) -> tuple[FrameloreError | None, Any]:
    """In a worker. The error, or else the result."""
    name, action, arguments = request
    try:
        if callable(action):
            models[name] = action(*arguments)
            return None, getattr(models[name], "batch_size", 1)
        return None, getattr(models[name], action)(*arguments)
    except FrameloreError as error:
        return error, None
    except MemoryError:
        return OutOfMemory(f"The {name} model ran out of memory."), None
    except Exception as error:
        return _failure(name, error), None


def _failure(name: str, error: Exception) -> ModelError:
    return ModelError(f"The {name} model failed ({describe_failure(error)}).")


def _serve(connection: Connection) -> None:
    become_worker(connection.recv())
    models: dict[str, object] = {}
    while True:
        request = connection.recv()
        reply = execute(request, models)
        try:
            connection.send(reply)
        except Exception as error:
            connection.send((_failure(request[0], error), None))


if __name__ == "__main__":
    try:
        _serve(join_parent())
    except (EOFError, ConnectionError):
        os._exit(0)
