"""Vectors of phrases, kept between runs: every stream asks for the same labels and colours."""

import hashlib
import sqlite3
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CAPACITY = 8192
"""Phrases, of about 3 kB each. The oldest go first."""


class PhraseCache:
    """It holds hashes and not words. Where the file is busy, damaged or read-only, it only saves no time."""

    def __init__(self, file: Path, model: str, capacity: int = CAPACITY) -> None:
        self._model, self._capacity = model, capacity
        self._database = sqlite3.connect(":memory:")
        with suppress(sqlite3.Error):
            self._database = sqlite3.connect(file, timeout=0.2)
        with suppress(sqlite3.Error):
            self._database.execute("CREATE TABLE IF NOT EXISTS phrases (key BLOB UNIQUE, vector BLOB)")

    def get(self, phrase: str) -> NDArray[np.float32] | None:
        with suppress(sqlite3.Error):
            if row := self._database.execute(
                "SELECT vector FROM phrases WHERE key = ?", [self._key(phrase)]
            ).fetchone():
                return np.frombuffer(row[0], np.float32)[None]
        return None

    def put(self, phrase: str, vector: NDArray[np.float32]) -> None:
        with suppress(sqlite3.Error), self._database:
            added = self._database.execute("REPLACE INTO phrases VALUES (?, ?)", [self._key(phrase), vector.tobytes()])
            self._database.execute("DELETE FROM phrases WHERE rowid <= ? - ?", [added.lastrowid, self._capacity])

    def _key(self, phrase: str) -> bytes:
        return hashlib.sha256(f"{self._model}\n{phrase}".encode()).digest()
