"""Compaction: merges the tables' small files, refreshes their indexes, and purges deleted rows."""

import time
from collections.abc import Callable
from datetime import timedelta
from math import inf
from typing import Any, NamedTuple

from framelore.memory.store.journal import Journal
from framelore.memory.store.tables import Tables, file_rows

# Versions between compactions. Fewer means fewer files, and more rewriting. With indexes, each costs ten times more.
COMPACT_EVERY = 16
COMPACT_INDEXED_EVERY = 64
# Seconds after which a table that is seldom written to is compacted all the same.
QUIET_SECONDS = 300.0
# Seconds that a replaced version stays, so that another process that is reading it can finish.
READER_GRACE = 60.0
# Files' worth of rows that one compaction rewrites. It bounds the room that it needs, and how long batches wait.
STEP_FILES = 16
# The share of deleted rows at which a file is rewritten.
DELETED_SHARE = 0.1
# Rows from which a table has indexes. Below it, reading all of a column is as quick.
INDEXED_ROWS = 8192
# Each compaction adds a part to the index of vectors or of words. At so many, it is built anew.
INDEX_PARTS = 24
# Bits for each dimension in the index of vectors. More rank better before the exact comparison, and take more memory.
VECTOR_BITS = 2
# More than any table has.
PARTITION_ROWS = 1 << 28
FULL_TEXT_KINDS = ("utterance", "screentext", "caption", "activity")
SEARCHED_KINDS = (*FULL_TEXT_KINDS, "keyframe", "crop")

# Which versions go is decided in table_files.py, so none may count as old.
_NEVER = timedelta(days=36_500)


class _LastCompaction(NamedTuple):
    version: int
    time: float
    indexed: bool = False


class Compactor:
    """For the writing thread, between batches. Each version that it makes holds the same rows as the one before."""

    def __init__(self, tables: Tables, journal: Journal) -> None:
        self._tables = tables
        self._journal = journal
        self._began = time.monotonic()
        self._compacted = {
            kind: _LastCompaction(tables.files[kind].versions()[0], self._began) for kind in tables.kinds
        }

    def due(self, disk_full: bool) -> list[str]:
        """The longest waiting first. With `disk_full`, whatever could free any."""
        due, now = [], time.monotonic()
        for kind, checkpoint in self._journal.versions().items():
            last = self._compacted.setdefault(kind, _LastCompaction(0, now))
            written = checkpoint.version - last.version
            if written >= (COMPACT_INDEXED_EVERY if last.indexed else COMPACT_EVERY) or (
                (disk_full or now - last.time >= QUIET_SECONDS)
                and (written or len(self._tables.files[kind].versions()) > 2)
            ):
                due.append(kind)
        return sorted(due, key=lambda kind: self._compacted[kind].time)

    def tidy(self, kind: str, disk_full: bool) -> None:
        table, last = self._tables.table(kind), self._compacted.get(kind, _LastCompaction(0, 0))
        # One that fails waits for its next turn.
        self._compacted[kind] = last._replace(version=table.version, time=time.monotonic())
        if disk_full:
            self._seal(kind)
            self._drop_old(kind)
        self._tables.drop_versions(kind, self._journal.versions()[kind].fallback, READER_GRACE)
        more = self._compact(kind, DELETED_SHARE)
        indexed = not disk_full and self._index(kind)
        if table.version != last.version:
            self._seal(kind)
        if disk_full:
            self._drop_old(kind)
        self._compacted[kind] = (
            _LastCompaction(0, -inf) if more else _LastCompaction(table.version, time.monotonic(), indexed)
        )

    def purge(self, kind: str, between_steps: Callable[[], None]) -> None:
        """Leave nothing but the live rows. The indexes go, since they hold words and vectors of any age."""
        table = self._tables.table(kind)
        for index in table.list_indices():
            table.drop_index(index.name)
        while True:
            table = self._tables.table(kind)
            before = table.version
            self._compact(kind, 0)
            rewritten = table.version != before
            # A version tells how it came about, and so which rows a deletion named. These two say nothing.
            table.delete("false")
            self._seal(kind)
            self._drop_old(kind)
            if not rewritten:
                break
            between_steps()
        self._compacted[kind] = _LastCompaction(0, -inf)

    def drop_column(self, kind: str, column: str) -> None:
        table = self._tables.table(kind)
        for index in table.list_indices():
            if column in index.columns:
                table.drop_index(index.name)
        if column in table.schema.names:
            table.drop_columns([column])
        self._seal(kind)

    def _compact(self, kind: str, deleted_share: float) -> bool:
        """Join small files, update the indexes and remove unused files. Return whether there may be more to join."""
        table = self._tables.table(kind)
        # A step does nothing at all unless its first piece of work fits in it.
        largest = max(file_rows(kind), table.stats()["fragment_stats"]["lengths"]["max"])
        options = {"materialize_deletions_threshold": deleted_share, "max_source_rows": STEP_FILES * largest}
        before = self._tables.files[kind].data()
        self._optimize(kind, options)
        return len(self._tables.files[kind].data() - before) >= STEP_FILES // 2

    def _drop_old(self, kind: str) -> None:
        """This needs no room on the disk."""
        self._tables.drop_versions(kind, self._journal.versions()[kind].fallback, 0)
        self._optimize(kind, {"max_source_rows": 1})
        self._note(kind)

    def _optimize(self, kind: str, options: dict[str, Any]) -> None:
        self._tables.table(kind).optimize(
            cleanup_older_than=_NEVER,
            delete_unverified=True,
            compaction_options={"target_rows_per_fragment": file_rows(kind), "num_threads": 1, **options},
        )
        self._tables.files[kind].drop_empty_folders()

    def _index(self, kind: str) -> bool:
        """Build the indexes that are missing or in too many parts. Return whether the table has any."""
        table = self._tables.table(kind)
        if table.count_rows() < INDEXED_ROWS:
            return False
        parts = {index.columns[0]: table.index_stats(index.name).num_indices for index in table.list_indices()}
        for column, config in _indexes(kind).items():
            if column in table.schema.names and parts.get(column, INDEX_PARTS) >= INDEX_PARTS:
                table.create_index(column, config=config, replace=True)
        return True

    def _seal(self, kind: str) -> None:
        """Make the version that the journal falls back on a twin of the last, so that it keeps no older file."""
        self._note(kind)
        self._tables.table(kind).delete("false")
        self._note(kind)

    def _note(self, kind: str) -> None:
        self._journal.note({kind: self._tables.sync(kind)})


def _indexes(kind: str) -> dict[str, Any]:
    from lancedb.index import FTS, BTree, IvfRq, ZoneMap

    indexes: dict[str, Any] = {"id": BTree(), "start": ZoneMap(), "end": ZoneMap()}
    if kind in FULL_TEXT_KINDS:
        # The terms are folded and stemmed already.
        indexes["terms"] = FTS(
            base_tokenizer="whitespace", max_token_length=None, lower_case=False, stem=False, remove_stop_words=False,
            ascii_folding=False, num_workers=1,
        )  # fmt: skip
    if kind in SEARCHED_KINDS:
        # With one partition there is no training, and no window is left without candidates. `num_partitions=1` would
        # hold only until the table had grown fourfold: a compaction then splits it.
        indexes["vector"] = IvfRq(distance_type="cosine", target_partition_size=PARTITION_ROWS, num_bits=VECTOR_BITS)
    return indexes
