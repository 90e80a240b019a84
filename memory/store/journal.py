"""The write-ahead journal, in SQLite: changes that the tables may not hold yet, and each table's checkpoint."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Literal, NamedTuple

import pyarrow as pa

from framelore.config.errors import FrameloreError

JOURNAL = "journal.sqlite"
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 8388608;
BEGIN;
CREATE TABLE IF NOT EXISTS changes (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, action TEXT NOT NULL, rows BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS versions (
    kind TEXT PRIMARY KEY, version INTEGER NOT NULL, fallback INTEGER NOT NULL, through INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS purges (number INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS unembedded (kind TEXT, field TEXT, PRIMARY KEY (kind, field));
CREATE TABLE IF NOT EXISTS vectors (kind TEXT, field TEXT, width INTEGER NOT NULL, PRIMARY KEY (kind, field));
COMMIT;
"""


@dataclass(frozen=True)
class Change:
    kind: str
    action: Literal["put", "retract", "erase"]
    rows: pa.Table
    """A retraction has only the column `id`, and a delete is one row."""
    revision: int = 0
    """Given by the journal, and higher with each change."""


class Checkpoint(NamedTuple):
    version: int
    fallback: int
    """The version before. The journal keeps the changes between the two, in case the later one is damaged."""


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

    def append(self, changes: Sequence[Change], widths: dict[tuple[str, str], int], purge: bool = False) -> int:
        """Return the last change's revision. `widths` are those of vector columns not seen before."""
        rows = [(change.kind, change.action, _serialize(change.rows)) for change in changes]
        with self._lock, self._database as database:
            database.executemany("INSERT INTO vectors VALUES (?, ?, ?)", [(*key, n) for key, n in widths.items()])
            database.executemany("INSERT INTO changes (kind, action, rows) VALUES (?, ?, ?)", rows)
            [revision] = database.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
            if purge:
                database.execute("INSERT INTO purges DEFAULT VALUES")
            return revision

    def changes(self) -> list[Change]:
        """Those that the checkpoints don't hold."""
        rows = self._select(
            "SELECT kind, action, rows, revision FROM changes LEFT JOIN versions USING (kind) "
            "WHERE revision > coalesce(through, 0) ORDER BY revision"
        )
        return [Change(kind, action, pa.ipc.open_stream(blob).read_all(), n) for kind, action, blob, n in rows]

    def kinds(self) -> set[str]:
        return {kind for (kind,) in self._select("SELECT kind FROM versions UNION SELECT kind FROM changes")}

    def note(self, versions: dict[str, int], through: int = 0) -> None:
        """Say that these versions are on disk, and hold the changes up to that revision. Version 0 is no table."""
        with self._lock, self._database as database:
            for kind, version in versions.items():
                known = database.execute("SELECT version, through FROM versions WHERE kind = ?", (kind,)).fetchone()
                earlier, held = known or (0, 0)
                if version != earlier:
                    database.execute("DELETE FROM changes WHERE kind = ? AND revision <= ?", (kind, held))
                    row = (kind, version, earlier, max(through, held))
                    database.execute("INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?)", row)
                else:
                    idle = "DELETE FROM changes WHERE kind = ? AND revision > ? AND revision <= ?"
                    database.execute(idle, (kind, held, through))

    def fall_back(self, kind: str) -> None:
        with self._lock, self._database as database:
            database.execute("UPDATE versions SET version = fallback, through = 0 WHERE kind = ?", (kind,))

    def versions(self) -> dict[str, Checkpoint]:
        rows = self._select("SELECT kind, version, fallback FROM versions WHERE version > 0")
        return {kind: Checkpoint(version, fallback) for kind, version, fallback in rows}

    def purges(self) -> int:
        """The number of the last purge that is yet to be finished, or 0."""
        return self._select("SELECT coalesce(max(number), 0) FROM purges")[0][0]

    def finish_purges(self, last: int) -> None:
        """Deleted rows are zeroed, but only in the newest copy of their page. The log holds the older ones."""
        with self._lock:
            busy, *_ = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if busy:
                raise FrameloreError(f"Another program is reading {self.path}. The purge goes on once it has stopped.")
            with self._database as database:
                database.execute("DELETE FROM purges WHERE number <= ?", (last,))

    def unembed(self, kind: str, field: str) -> None:
        """Say that this column is gone, and is to be filled again."""
        with self._lock, self._database as database:
            database.execute("DELETE FROM vectors WHERE kind = ? AND field = ?", (kind, field))
            database.execute("INSERT OR REPLACE INTO unembedded VALUES (?, ?)", (kind, field))

    def unembedded(self) -> list[tuple[str, str]]:
        return self._select("SELECT kind, field FROM unembedded")

    def finish_embedding(self, kind: str) -> None:
        with self._lock, self._database as database:
            database.execute("DELETE FROM unembedded WHERE kind = ?", (kind,))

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
