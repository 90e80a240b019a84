"""The SQLite file in which alerts wait for their targets. Every call blocks."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

# Beyond these, a target that is unreachable loses its oldest alerts, or their pictures.
MAX_ALERTS = 10_000
MAX_PICTURE_BYTES = 200_000_000

SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY, id TEXT, phase TEXT, body TEXT, UNIQUE (id, phase));
CREATE TABLE IF NOT EXISTS pictures (number INTEGER PRIMARY KEY REFERENCES alerts ON DELETE CASCADE, jpeg BLOB);
CREATE TABLE IF NOT EXISTS owed (
    number INTEGER REFERENCES alerts ON DELETE CASCADE, target TEXT, PRIMARY KEY (number, target)
);
CREATE INDEX IF NOT EXISTS owed_by_target ON owed (target, number);
"""


class AlertQueue:
    """Once every target has an alert, only its id and phase stay, to recognise a repeat."""

    def __init__(self, path: Path, targets: Collection[str] | None = None) -> None:
        """What is queued for any other target is dropped. None leaves all as it is."""
        self._db = sqlite3.connect(path)
        try:
            self._db.executescript(SCHEMA)
            with self._db:
                for target in () if targets is None else self.waiting().keys() - set(targets):
                    self._db.execute("DELETE FROM owed WHERE target = ?", (target,))
                self._erase_delivered()
        except sqlite3.Error:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def add(
        self, identity: str, phase: str, body: str, picture: bytes | None, targets: Collection[str]
    ) -> Counter[str] | None:
        """How many alerts, and how many pictures, were dropped to make room. None if this one is a repeat."""
        with self._db as db:
            added = db.execute(
                "INSERT OR IGNORE INTO alerts (id, phase, body) VALUES (?, ?, ?)",
                (identity, phase, body if targets else None),
            )
            if not added.rowcount:
                return None
            number = added.lastrowid or 0
            db.executemany("INSERT INTO owed VALUES (?, ?)", [(number, target) for target in targets])
            if picture and targets:
                db.execute("INSERT INTO pictures VALUES (?, ?)", (number, picture))
            oldest = (number - MAX_ALERTS,)
            (alerts,) = db.execute("SELECT count(*) FROM owed WHERE number <= ?", oldest).fetchone()
            db.execute("DELETE FROM alerts WHERE number <= ?", oldest)
            pictures = db.execute(
                """DELETE FROM pictures WHERE number IN (
                    SELECT number FROM (
                        SELECT number, sum(size) OVER (ORDER BY number DESC) AS total
                        FROM (SELECT number, length(jpeg) AS size FROM pictures)
                    ) WHERE total > ?
                )""",
                (MAX_PICTURE_BYTES,),
            )
            return Counter(alerts=alerts, alert_pictures=pictures.rowcount)

    def first(self, target: str) -> tuple[int, str, bytes | None] | None:
        return self._db.execute(
            """SELECT number, body, jpeg FROM owed JOIN alerts USING (number) LEFT JOIN pictures USING (number)
            WHERE target = ? ORDER BY number LIMIT 1""",
            (target,),
        ).fetchone()

    def remove(self, target: str, number: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM owed WHERE target = ? AND number = ?", (target, number))
            self._erase_delivered()

    def withdraw(self, matches: Callable[[str], bool]) -> set[int]:
        """Drop the alerts whose bodies match. Returns their numbers."""
        with self._db as db:
            waiting = db.execute("SELECT number, body FROM alerts WHERE body IS NOT NULL").fetchall()
            numbers = {number for number, body in waiting if matches(body)}
            db.executemany("DELETE FROM owed WHERE number = ?", [(number,) for number in numbers])
            self._erase_delivered()
        return numbers

    def waiting(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT target, count(*) FROM owed GROUP BY target"))

    def _erase_delivered(self) -> None:
        delivered = "number NOT IN (SELECT number FROM owed)"
        self._db.execute(f"UPDATE alerts SET body = NULL WHERE body IS NOT NULL AND {delivered}")
        self._db.execute(f"DELETE FROM pictures WHERE {delivered}")
