"""The LanceDB tables, one for each kind of record."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from math import inf
from pathlib import Path
from threading import Lock
from typing import Any

import pyarrow as pa

from framelore.memory.folder import sync
from framelore.memory.journal import Change
from framelore.memory.window import Window
from framelore.models.skills import Vector

# Versions between compactions. Fewer means fewer files, and more rewriting.
COMPACT_EVERY = 16
# Rows at which a file is no longer rewritten. It bounds a compaction's work to some tens of megabytes.
FILE_ROWS = 4096
PICTURE_FILE_ROWS = 256
# Seconds that a replaced version stays, so that a reader who is at work on it can finish.
READER_GRACE = 60.0
# Bytes for each of LanceDB's two caches, whose defaults are gigabytes.
CACHE_BYTES = 64 << 20


@dataclass(frozen=True)
class Rows:
    """Which rows of a table are meant."""

    window: Window = field(default_factory=Window)
    ids: Sequence[str] | None = None
    settled: bool | None = None
    """True for the rows that the window's `at` leaves whole, and False for those that it may cut or hide."""


class Tables:
    """One thread writes, and any may read. LanceDB takes seconds to import, so that waits until a table is used."""

    def __init__(self, folder: Path, versions: dict[str, int]) -> None:
        """Go back to the noted versions. Anything later may be torn, and is still in the journal."""
        self._folder = folder
        self._open: dict[str, Any] = {}
        self._opening = Lock()
        self.kinds = frozenset(versions)
        folder.mkdir(exist_ok=True)
        for path in folder.glob("*.lance"):
            if path.stem in versions:
                _roll_back(path, versions[path.stem])
            else:
                shutil.rmtree(path)
        self._synced = {kind: set(self._path(kind).rglob("*")) for kind in versions}

    def scan(self, kind: str, rows: Rows, columns: Sequence[str] | None = None) -> pa.Table:
        table = self._table(kind)
        query = table.search().where(_filter(rows, table.schema)).limit(None)
        return (query.select(list(columns)) if columns else query).to_arrow()

    def nearest(self, kind: str, rows: Rows, vector: Vector, limit: int) -> list[str]:
        table = self._table(kind)
        if "vector" not in table.schema.names:
            return []
        query = table.search(vector, vector_column_name="vector").distance_type("cosine")
        found = query.where(_filter(rows, table.schema), prefilter=True).select(["id", "_distance"]).limit(limit)
        return found.to_arrow()["id"].to_pylist()

    def apply(self, kind: str, changes: Sequence[Change]) -> int | None:
        """Write the changes and sync them. Return the table's version, or None if there still is no table."""
        rows, retracted = _net_effect(changes)
        if rows is not None:
            self._merge(kind, rows)
        if kind not in self.kinds:
            return None
        if retracted:
            table = self._table(kind)
            table.delete(_filter(Rows(ids=retracted), table.schema))
        return self._sync(kind)

    def compact(self, kind: str, previous: int) -> int | None:
        """Just after a write on top of version `previous`: if it is due, join small files and drop old versions."""
        table = self._table(kind)
        if previous // COMPACT_EVERY == table.version // COMPACT_EVERY:
            return None
        # Versions are dropped by their age, and a quiet table's previous one may be old though still being read.
        manifest = _manifest(self._path(kind), previous)
        age = max(0, time.time() - manifest.stat().st_mtime) if manifest.exists() else 0
        table.optimize(
            cleanup_older_than=timedelta(seconds=age + READER_GRACE),
            delete_unverified=True,
            compaction_options={
                "target_rows_per_fragment": PICTURE_FILE_ROWS if kind == "picture" else FILE_ROWS,
                "num_threads": 1,
            },
        )
        return self._sync(kind)

    @cached_property
    def _database(self) -> Any:
        import lancedb

        return lancedb.connect(self._folder.absolute(), session=lancedb.Session(CACHE_BYTES, CACHE_BYTES))

    def _table(self, kind: str) -> Any:
        with self._opening:
            if kind not in self._open:
                self._open[kind] = self._database.open_table(kind)
            return self._open[kind]

    def _path(self, kind: str) -> Path:
        return self._folder / f"{kind}.lance"

    def _merge(self, kind: str, rows: pa.Table) -> None:
        # LanceDB counts a missing vector as a bad one.
        if kind not in self.kinds:
            shutil.rmtree(self._path(kind), ignore_errors=True)
            self._open[kind] = self._database.create_table(kind, rows, schema=rows.schema, on_bad_vectors="null")
            self.kinds |= {kind}
            return
        table = self._widened(kind, rows.schema)
        rows = pa.concat_tables([table.schema.empty_table(), rows], promote_options="default")
        merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        merge.execute(rows, on_bad_vectors="null")

    def _widened(self, kind: str, schema: pa.Schema) -> Any:
        """The table, with room for the fields that its rows were written without."""
        table = self._table(kind)
        wide = pa.unify_schemas([table.schema, schema])
        if added := [column for column in wide if column.name not in table.schema.names]:
            table.add_columns(added)
        if wide != table.schema:
            # A field was added inside a list's items, which takes a rewrite.
            batches = (batch.cast(wide) for batch in table.search().limit(None).to_batches())
            rows = pa.RecordBatchReader.from_batches(wide, batches)
            self._open[kind] = self._database.create_table(
                kind, rows, schema=wide, mode="overwrite", on_bad_vectors="null"
            )
        return self._table(kind)

    def _sync(self, kind: str) -> int:
        path = self._path(kind)
        present = set(path.rglob("*"))
        new = present - self._synced.get(kind, set())
        for each in [*new, *{each.parent for each in new}, self._folder]:
            sync(each)
        self._synced[kind] = present
        return self._table(kind).version


def _net_effect(changes: Sequence[Change]) -> tuple[pa.Table | None, list[str]]:
    """The last revision of each id, since a merge would keep them all, and the ids whose last change retracts them."""
    last: dict[str, int | None] = {}
    puts, count = [], 0
    for change in changes:
        ids = change.rows["id"].to_pylist()
        if change.action == "retract":
            last.update(dict.fromkeys(ids))
        else:
            last.update(zip(ids, range(count, count + len(ids)), strict=True))
            puts.append(change.rows.append_column("revision", pa.repeat(change.revision, len(ids))))
            count += len(ids)
    kept = [row for row in last.values() if row is not None]
    rows = pa.concat_tables(puts, promote_options="default").take(kept) if kept else None
    return rows, [key for key, row in last.items() if row is None]


def _filter(rows: Rows, schema: pa.Schema) -> Any:
    from lancedb.expr import col, lit

    window, condition = rows.window, lit(True)
    if rows.ids is not None:
        condition &= col("id").isin(list(rows.ids))
    if window.streams:
        condition &= col("stream").isin(list(window.streams))
    if window.since > -inf:
        condition &= col("end") >= float(window.since)
    if (until := min(window.until, window.at)) < inf:
        condition &= col("start") <= float(until)
    if rows.settled is not None and window.at < inf:
        whole = col("end") <= float(window.at)
        if "known_at" in schema.names:
            whole &= col("known_at") <= float(window.at)
        condition &= whole if rows.settled else ~whole
    return condition


def _manifest(table: Path, version: int) -> Path:
    # Lance names them so that the newest sorts first.
    return table / "_versions" / f"{2**64 - 1 - version:020}.manifest"


def _roll_back(table: Path, version: int) -> None:
    noted = _manifest(table, version)
    # Only a compaction that ran to its end removes the noted version, and what it leaves has the same rows.
    if noted.exists():
        for path in noted.parent.iterdir():
            if path.suffix != ".manifest" or path.name < noted.name:
                path.unlink()
