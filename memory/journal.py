"""The SQLite journal: changes that the tables may not hold yet, and the versions of the tables that are on disk."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Literal

import pyarrow as pa

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 8388608;
BEGIN;
CREATE TABLE IF NOT EXISTS changes (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, action TEXT NOT NULL, rows BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS versions (kind TEXT PRIMARY KEY, version INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS vectors (kind TEXT, field TEXT, width INTEGER NOT NULL, PRIMARY KEY (kind, field));
COMMIT;
"""


@dataclass(frozen=True)
class Change:
    kind: str
    action: Literal["put", "retract"]
    rows: pa.Table
    """A retraction has only the column `id`."""
    revision: int = 0
    """Given by the journal, and higher with each change."""


class Journal:
    """Each method is one transaction, which is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = Lock()
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def append(self, changes: Sequence[Change], widths: dict[tuple[str, str], int]) -> int:
        """Return the last change's revision. `widths` are those of vector columns not seen before."""
        rows = [(change.kind, change.action, _serialize(change.rows)) for change in changes]
        with self._lock, self._database as database:
            database.executemany("INSERT INTO vectors VALUES (?, ?, ?)", [(*key, n) for key, n in widths.items()])
            database.executemany("INSERT INTO changes (kind, action, rows) VALUES (?, ?, ?)", rows)
            return database.execute("SELECT max(revision) FROM changes").fetchone()[0]

    def changes(self) -> list[Change]:
        rows = self._select("SELECT kind, action, rows, revision FROM changes ORDER BY revision")
        return [Change(kind, action, pa.ipc.open_stream(blob).read_all(), n) for kind, action, blob, n in rows]

    def note(self, versions: dict[str, int], through: int = 0) -> None:
        """Say that these versions are on disk, and drop the changes that they hold."""
        with self._lock, self._database as database:
            database.executemany("INSERT OR REPLACE INTO versions VALUES (?, ?)", versions.items())
            database.execute("DELETE FROM changes WHERE revision <= ?", (through,))

    def versions(self) -> dict[str, int]:
        return dict(self._select("SELECT kind, version FROM versions"))

    def vector_widths(self) -> dict[tuple[str, str], int]:
        return {(kind, field): width for kind, field, width in self._select("SELECT kind, field, width FROM vectors")}

    def _select(self, statement: str) -> list[tuple]:
        with self._lock:
            return self._database.execute(statement).fetchall()


def _serialize(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()
