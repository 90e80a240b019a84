"""The models' results during an unfinished replay, from which the next one resumes.

A tracker's state can't be stored, but it follows from the file and the models' results. So an interrupted replay is
decoded again, gets those results from here, and arrives where it was with the same tracks and the same record ids.
"""

import asyncio
import hashlib
import io
import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from framelore.config.errors import FrameloreError
from framelore.config.models import ModelSettings
from framelore.daemon.core.data_paths import resume_cache_folder
from framelore.models import skills
from framelore.models.client import Call, ModelError, ModelUnavailable, Workers

T = TypeVar("T")

NUMPY_PARTS = frozenset({"ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"})


def cache_file(data: Path, stream: str, fingerprint: str) -> Path:
    return resume_cache_folder(data, stream) / f"{fingerprint}.sqlite"


def discard_cache(file: Path) -> None:
    with suppress(OSError):
        for part in file.parent.glob(f"{file.name}*"):
            part.unlink()
        file.parent.rmdir()


class ResumeCache:
    """A cache in front of the workers. It only saves work, so a replay goes on where it can't be read or written."""

    def __init__(self, file: Path, workers: Workers, settings: ModelSettings) -> None:
        self._file = file
        self._workers = workers
        self._settings = settings
        self._asked = Counter[bytes]()
        self._database: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "resume-cache")

    async def __aenter__(self) -> Self:
        await self._in_thread(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        closing = self._in_thread(self._close)
        self._thread.shutdown(wait=False)
        await closing

    async def run(self, call: Call) -> Any:
        key, cached = await self._in_thread(self._look_up, call)
        if cached is None:
            try:
                cached = None, await self._workers.run(call)
            except ModelUnavailable as error:
                # A live stream goes on without a model that can't be had. A recording can wait, so its replay stops.
                raise FrameloreError(str(error)) from None
            except ModelError as error:
                # Its gap is stored, and all that follows was built on that.
                cached = str(error), None
            await self._in_thread(self._save, key, cached)
        cause, result = cached
        if cause is not None:
            raise ModelError(cause)
        return result

    def _in_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _open(self) -> None:
        with suppress(OSError, sqlite3.Error):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._file, isolation_level=None)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS notes (call BLOB PRIMARY KEY, outcome BLOB)"
            )

    def _close(self) -> None:
        if self._database:
            self._database.close()

    def _look_up(self, call: Call) -> tuple[bytes, tuple[str | None, Any] | None]:
        # Vectors of two models must never mix. Other results stand, so that the records keep their ids.
        model = getattr(self._settings, call.skill, "") if call.method.startswith("embed") else ""
        digest = hashlib.sha256()
        _feed(digest.update, (call.skill, call.method, model, call.arguments))
        question = digest.digest()[:16]
        # The same call may fail once, and work the next time.
        self._asked[question] += 1
        key = question + self._asked[question].to_bytes(4)
        with suppress(sqlite3.Error, pickle.UnpicklingError, EOFError, AttributeError, TypeError):
            rows = self._database.execute("SELECT outcome FROM notes WHERE call = ?", (key,)) if self._database else ()
            for (outcome,) in rows:
                return key, _PlainValues(io.BytesIO(outcome)).load()
        return key, None

    def _save(self, key: bytes, outcome: tuple[str | None, Any]) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                self._database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, pickle.dumps(outcome)))


class _PlainValues(pickle.Unpickler):
    """A data folder may come from anywhere, so nothing in it may name code to run."""

    def find_class(self, module: str, name: str) -> Any:
        is_value = module == skills.__name__ and getattr(vars(skills).get(name), "__module__", None) == module
        is_array = module.partition(".")[0] == "numpy" and name in NUMPY_PARTS
        if not (is_value or is_array or (module, name) == ("builtins", "range")):
            raise pickle.UnpicklingError(f"{module}.{name} is not a model's result")
        return super().find_class(module, name)


def _feed(update: Callable[[bytes], None], value: object) -> None:
    if isinstance(value, np.ndarray):
        update(f"{value.dtype}{value.shape}".encode())
        update(value.tobytes())
    elif isinstance(value, list | tuple):
        update(f"[{len(value)}".encode())
        for item in value:
            _feed(update, item)
    else:
        update(ascii(value).encode())
