"""The writing side of the store: the journal, what waits in it, and its batches into the tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from pathlib import Path
from threading import Lock

import pyarrow as pa

from framelore.config.errors import FrameloreError
from framelore.ingest.types.observations import Picture, Record, Retraction
from framelore.memory.store.cache import RecentCache, load_recent
from framelore.memory.store.compaction import Compactor
from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.store.journal import Change, Journal
from framelore.memory.store.recovery import recover
from framelore.memory.store.schema import table_name, to_table, vector_widths, without_broken_vectors

# Bytes at which a batch goes at once.
BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class HeldRecords:
    """What memory holds of one kind, at one instant."""

    waiting: dict[str, Record | None]
    """Journalled, and perhaps not in the table yet. None is a retraction. These supersede the table's rows."""
    recent: list[Record]
    horizon: float
    """Every record that ends later is in `recent`."""


class WriteBuffer:
    """Blocking. One thread may put, while another does all that writes to the tables, and any others read."""

    def __init__(self, journal: Journal, tables: Path) -> None:
        self.journal = journal
        self.tables = recover(journal, tables)
        self._compactor = Compactor(self.tables, journal)
        self._widths = journal.vector_widths()
        self._waiting: defaultdict[str, dict[str, tuple[int, Record | None]]] = defaultdict(dict)
        self._deleting: list[tuple[int, str, DeleteFilter]] = []
        self._recent: dict[str, RecentCache] = {}
        self._backlog: dict[int, int] = {}
        self._putting, self._state = Lock(), Lock()
        self.backlog_bytes = 0
        self.deletes = 0
        """It rises whenever a delete has reached the tables."""
        self.flush()

    def put(self, records: Sequence[Record], deletes: Sequence[DeleteFilter] = (), purge: bool = False) -> None:
        """The deletes come first. They show in the tables after the next `flush`."""
        with self._putting:
            by_kind: defaultdict[str, dict[str, Record | None]] = defaultdict(dict)
            for record in records:
                if isinstance(record, Retraction):
                    for kind in self._kinds_of(record.id, by_kind):
                        by_kind[kind][record.id] = None
                else:
                    by_kind[table_name(type(record))][record.id] = without_broken_vectors(record)
            deleting = [(kind, each) for each in deletes for kind in self._kinds() if _is_of(each, kind)]
            changes = [Change(kind, "erase", each.to_table()) for kind, each in deleting]
            changes += [change for kind, latest in by_kind.items() for change in _changes(kind, latest)]
            if not changes and not purge:
                return
            widths = self._new_widths(changes)
            revision = self.journal.append(changes, widths, purge)
            self._widths |= widths
            with self._state:
                if changes:
                    # Each change also carries its schema.
                    self._backlog[revision] = sum(change.rows.nbytes + 2048 for change in changes)
                    self.backlog_bytes += self._backlog[revision]
                for kind, delete in deleting:
                    self._erase_held(kind, delete, revision)
                for kind, latest in by_kind.items():
                    for key, each in latest.items():
                        self._waiting[kind][key] = (revision, each)
                        if kind in self._recent:
                            self._recent[kind].set(key, each)

    def flush(self) -> dict[str, int]:
        """Return how many rows of each kind were erased."""
        with self._putting:
            changes = self.journal.changes()
            through = max([0, *self._backlog, *(change.revision for change in changes)])
        erased, written = Counter[str](), {}
        with self._undoing():
            for kind in dict.fromkeys(change.kind for change in changes):
                erased[kind] = self.tables.apply(kind, [change for change in changes if change.kind == kind])
                written[kind] = self.tables.sync(kind)
            self.journal.note(written, through)
        with self._state:
            for kind, waiting in self._waiting.items():
                self._waiting[kind] = {key: entry for key, entry in waiting.items() if entry[0] > through}
            self._deleting = [entry for entry in self._deleting if entry[0] > through]
            self._backlog = {revision: size for revision, size in self._backlog.items() if revision > through}
            self.backlog_bytes = sum(self._backlog.values())
            self.deletes += any(change.action == "erase" for change in changes)
        return dict(+erased)

    def tidy(self, disk_full: bool = False) -> bool:
        """Compact one table, so that batches don't wait long. Return whether one was due."""
        for kind in self._compactor.due(disk_full)[:1]:
            with self._undoing():
                self._compactor.tidy(kind, disk_full)
            return True
        return False

    def finish_purges(self) -> None:
        if not (last := self.journal.purges()):
            return
        self.flush()
        # The largest last: it needs the most room, and the others may make some.
        for kind in sorted(self.tables.kinds, key=lambda kind: self.tables.files[kind].size):
            with self._undoing():
                self._compactor.purge(kind, self._flush_if_full)
        self.journal.finish_purges(last)

    def drop_vectors(self, kind: str, field: str) -> None:
        """Only while nothing else is being put."""
        self.flush()
        with self._putting, self._undoing():
            if kind in self.tables.kinds:
                self._compactor.drop_column(kind, field)
            self.journal.unembed(kind, field)
            self._widths = self.journal.vector_widths()
            self._recent.pop(kind, None)

    def held(self, kind: type[Record], streams: Sequence[str]) -> HeldRecords:
        recent = self._recent_of(kind)
        with self._state:
            waiting = {key: record for key, (_, record) in self._waiting[table_name(kind)].items()}
            return (
                HeldRecords(waiting, recent.records(streams), recent.horizon(streams))
                if recent
                else HeldRecords(waiting, [], inf)
            )

    def waiting(self, kind: type[Record]) -> dict[str, Record | None]:
        with self._state:
            return {key: record for key, (_, record) in self._waiting[table_name(kind)].items()}

    def deleting(self, kind: type[Record]) -> list[DeleteFilter]:
        """Those that are journalled, and perhaps not in the table yet."""
        with self._state:
            return [delete for _, name, delete in self._deleting if name == table_name(kind)]

    def find(self, kind: type[Record], ids: Sequence[str]) -> dict[str, Record | None]:
        """The ids that memory can settle. None is a record that does not exist."""
        recent = self._recent_of(kind)
        found: dict[str, Record | None] = {}
        with self._state:
            waiting = self._waiting[table_name(kind)]
            for key in ids:
                if key in waiting:
                    found[key] = waiting[key][1]
                elif recent and ((record := recent.find(key)) or not recent.may_be_evicted(key)):
                    found[key] = record
        return found

    @contextmanager
    def _undoing(self) -> Iterator[None]:
        """What a failed write leaves would otherwise pile up with each try."""
        try:
            yield
        except Exception:
            self.tables.return_to({kind: checkpoint.version for kind, checkpoint in self.journal.versions().items()})
            raise

    def _flush_if_full(self) -> None:
        if self.backlog_bytes > BATCH_BYTES:
            self.flush()

    def _erase_held(self, kind: str, delete: DeleteFilter, revision: int) -> None:
        self._deleting.append((revision, kind, delete))
        waiting = self._waiting[kind]
        waiting |= {key: (revision, None) for key, (_, record) in waiting.items() if record and delete.matches(record)}
        if kind in self._recent:
            self._recent[kind].erase(delete)

    def _kinds(self) -> set[str]:
        with self._state:
            return {*self.tables.kinds, *self._waiting}

    def _kinds_of(self, key: str, arriving: dict[str, dict[str, Record | None]]) -> set[str]:
        """An id begins with its kind. One that doesn't may be of any."""
        kinds = {*self._kinds(), *arriving}
        return kinds & {key.partition(".")[0]} or kinds

    def _new_widths(self, changes: Sequence[Change]) -> dict[tuple[str, str], int]:
        widths = {(c.kind, field): width for c in changes for field, width in vector_widths(c.rows).items()}
        for (kind, field), width in widths.items():
            if (stored := self._widths.get((kind, field), width)) != width:
                raise FrameloreError(
                    f"The stored {kind} vectors have {stored} dimensions, and a new one has {width}: "
                    "the embedding model has changed under its name. Use the earlier one, or rename this one."
                )
        return {key: width for key, width in widths.items() if key not in self._widths}

    def _recent_of(self, kind: type[Record]) -> RecentCache | None:
        if issubclass(kind, Picture):
            return None
        name = table_name(kind)
        if name not in self._recent:
            with self._putting:
                if name not in self._recent:
                    waiting, deleting = self.waiting(kind), self.deleting(kind)
                    recent = load_recent(kind, self.tables) if name in self.tables.kinds else RecentCache({})
                    for delete in deleting:
                        recent.erase(delete)
                    for key, record in waiting.items():
                        recent.set(key, record)
                    self._recent[name] = recent
        return self._recent[name]


def _is_of(delete: DeleteFilter, kind: str) -> bool:
    return delete.kind is None or table_name(delete.kind) == kind


def _changes(name: str, latest: dict[str, Record | None]) -> list[Change]:
    changes = []
    if records := [record for record in latest.values() if record]:
        changes.append(Change(name, "put", to_table(type(records[0]), records)))
    if retracted := [key for key, record in latest.items() if record is None]:
        changes.append(Change(name, "retract", pa.table({"id": retracted})))
    return changes
