"""The LanceDB tables, one for each kind of record."""

from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import pyarrow as pa

from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.store.filters import Rows, delete_conditions, id_batches, to_filter
from framelore.memory.store.journal import Change
from framelore.memory.store.table_files import TableFiles
from framelore.models.skills import Vector

# Rows at which a file is no longer rewritten. It bounds a compaction's work to some tens of megabytes.
FILE_ROWS = 4096
PICTURE_FILE_ROWS = 256
# LanceDB's two caches, whose defaults are gigabytes. That of metadata fills with what replaced versions leave.
INDEX_CACHE_BYTES, METADATA_CACHE_BYTES = 64 << 20, 16 << 20
# Rows of a window up to which each is compared with a query. Above it, an index picks those that are.
EXACT_ROWS = 20_000
# The fewest that it picks. More miss less, and each is a read of its own.
CANDIDATES = 256

T = TypeVar("T")


class Tables:
    """One thread writes, and any may read. LanceDB takes seconds to import, so that waits until a table is used."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder.absolute()
        self._database: Any = None
        self._open: dict[str, Any] = {}
        self._opening = Lock()
        self._removals = 0
        self.kinds: frozenset[str] = frozenset()
        self.files = {path.stem: TableFiles(path) for path in self._folder.glob("*.lance")}

    def scan(self, kind: str, rows: Rows, columns: Sequence[str] | None = None, limit: int | None = None) -> pa.Table:
        """A column that the table lacks is left out."""

        def read(table: Any, schema: pa.Schema) -> pa.Table:
            query = table.search().where(to_filter(rows, schema)).limit(limit)
            return (query.select([name for name in columns if name in schema.names]) if columns else query).to_arrow()

        return self._read(kind, read)

    def lacking(self, kind: str, fields: Sequence[str], columns: Sequence[str]) -> pa.Table:
        """The rows in which any of these fields is null. `lancedb.expr` has no test for that."""

        def read(table: Any, schema: pa.Schema) -> pa.Table:
            condition = " OR ".join(f"`{name}` IS NULL" if name in schema.names else "true" for name in fields)
            return table.search().where(condition).select(list(columns)).limit(None).to_arrow()

        return self._read(kind, read)

    def is_wide(self, kind: str, rows: Rows, column: str) -> bool:
        """Whether these rows are too many to compare each, and the column has an index."""
        if not self._read(kind, lambda table, _: any(column in index.columns for index in table.list_indices())):
            return False
        return len(self.scan(kind, rows, ["start"], EXACT_ROWS + 1)) > EXACT_ROWS

    def nearest(self, kind: str, rows: Rows, vector: Vector, limit: int) -> list[str]:
        wide = self.is_wide(kind, rows, "vector")

        def read(table: Any, schema: pa.Schema) -> list[str]:
            if "vector" not in schema.names:
                return []
            query = table.search(vector, vector_column_name="vector").distance_type("cosine")
            query = query.refine_factor(max(2, ceil(CANDIDATES / limit))) if wide else query.bypass_vector_index()
            found = query.where(to_filter(rows, schema), prefilter=True).select(["id", "_distance"]).limit(limit)
            return found.to_arrow()["id"].to_pylist()

        return self._read(kind, read)

    def holding(self, kind: str, rows: Rows, terms: Sequence[str], columns: Sequence[str], limit: int) -> pa.Table:
        """The rows that the index of words ranks first."""

        def read(table: Any, schema: pa.Schema) -> pa.Table:
            from lancedb.query import MatchQuery

            query = table.search(MatchQuery(" ".join(terms), "terms"), query_type="fts")
            found = query.where(to_filter(rows, schema), prefilter=True).select([*columns, "_score"])
            return found.limit(max(2 * limit, CANDIDATES)).to_arrow().select(list(columns))

        return self._read(kind, read)

    def apply(self, kind: str, changes: Sequence[Change]) -> int:
        """Write the changes, and return how many rows their deletes removed."""
        rows, retracted = _net_effect([change for change in changes if change.action != "erase"])
        for first in range(0, len(rows), file_rows(kind)):
            self._merge(kind, rows.slice(first, file_rows(kind)))
        if kind not in self.kinds:
            return 0
        schema = self.table(kind).schema
        for ids in id_batches(retracted):
            self._delete(kind, to_filter(Rows(where={"id": ids}), schema))
        deletes = [(DeleteFilter.from_table(each.rows), each.revision) for each in changes if each.action == "erase"]
        return sum(self._delete(kind, condition) for condition in delete_conditions(deletes, schema))

    def sync(self, kind: str) -> int:
        """Wait until the table is on disk, and return its version: 0 if there is none."""
        if kind not in self.kinds:
            return 0
        version = self.table(kind).version
        self.files[kind].sync(version)
        return version

    def return_to(self, versions: dict[str, int]) -> None:
        """Anything later may be torn, and is still in the journal."""
        with self._opening:
            self._removals += 1
            self.kinds = frozenset(kind for kind, version in versions.items() if version)
            # The caches go too, since the versions' numbers will be used again.
            self._database, self._open = None, {}
            for kind, files in self.files.items():
                files.return_to(versions.get(kind, 0))

    def drop_versions(self, kind: str, before: int, grace: float) -> None:
        self._removals += 1
        self.files[kind].drop_versions(before, grace)

    def table(self, kind: str) -> Any:
        with self._opening:
            if kind not in self._open:
                self._open[kind] = self._connection().open_table(kind)
            return self._open[kind]

    def _read(self, kind: str, read: Callable[[Any, pa.Schema], T]) -> T:
        """A read that began on a version whose files were then removed begins again."""
        while True:
            removals = self._removals
            try:
                table = self.table(kind)
                return read(table, table.schema)
            except (OSError, RuntimeError, ValueError):
                if removals == self._removals:
                    raise

    def _connection(self) -> Any:
        import lancedb

        if self._database is None:
            session = lancedb.Session(
                index_cache_size_bytes=INDEX_CACHE_BYTES, metadata_cache_size_bytes=METADATA_CACHE_BYTES
            )
            self._database = lancedb.connect(self._folder, session=session)
        return self._database

    def _create(self, kind: str, rows: Any, mode: str) -> None:
        with self._opening:
            database = self._connection()
        # LanceDB counts a missing vector as a bad one.
        self._open[kind] = database.create_table(kind, rows, schema=rows.schema, mode=mode, on_bad_vectors="null")

    def _delete(self, kind: str, condition: Any) -> int:
        table = self.table(kind)
        # A deletion makes a version even where it finds nothing.
        if not len(table.search().where(condition).select(["start"]).limit(1).to_arrow()):
            return 0
        return table.delete(condition).num_deleted_rows

    def _merge(self, kind: str, rows: pa.Table) -> None:
        if kind not in self.kinds:
            self.files[kind] = TableFiles(self._folder / f"{kind}.lance")
            self._create(kind, rows, "create")
            self.kinds |= {kind}
            return
        table = self._widened(kind, rows.schema)
        rows = pa.concat_tables([table.schema.empty_table(), rows], promote_options="default")
        merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        merge.execute(rows, on_bad_vectors="null")

    def _widened(self, kind: str, schema: pa.Schema) -> Any:
        """The table, with room for the fields that its rows were written without."""
        table = self.table(kind)
        wide = pa.unify_schemas([table.schema, schema])
        if added := [column for column in wide if column.name not in table.schema.names]:
            table.add_columns(added)
        if wide != table.schema:
            # A field was added inside a list's items, which takes a rewrite.
            batches = (batch.cast(wide) for batch in table.search().limit(None).to_batches())
            self._create(kind, pa.RecordBatchReader.from_batches(wide, batches), "overwrite")
        return self.table(kind)


def file_rows(kind: str) -> int:
    return PICTURE_FILE_ROWS if kind == "picture" else FILE_ROWS


def _net_effect(changes: Sequence[Change]) -> tuple[pa.Table, list[str]]:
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
    rows = pa.concat_tables(puts, promote_options="default").take(kept) if kept else pa.table({})
    return rows, [key for key, row in last.items() if row is None]
