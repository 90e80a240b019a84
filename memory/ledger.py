"""The writing side of the store: the journal, what waits in it, and its batches into the tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nextafter
from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from framelore.config.errors import FrameloreError
from framelore.ingest.observations import Picture, Record, Retraction
from framelore.memory.columns import from_table, table_name, to_table, vector_widths, without_broken_vectors
from framelore.memory.journal import Change, Journal
from framelore.memory.recent import RECENT_RECORDS, Past, Recent
from framelore.memory.tables import Rows, Tables
from framelore.memory.window import Window


@dataclass(frozen=True)
class Held:
    """What memory holds of one kind, at one instant."""

    waiting: dict[str, Record | None]
    """Journalled, and perhaps not in the table yet. None is a retraction. These outrank the table's rows."""
    recent: list[Record]
    horizon: float
    """Every record that ends later is in `recent`."""


class Ledger:
    """Blocking. One thread may put while another flushes and any others read."""

    def __init__(self, journal: Journal, tables: Path) -> None:
        self._journal = journal
        self._versions = journal.versions()
        self._widths = journal.vector_widths()
        # Tables that the journal doesn't know are dropped as torn, so a lost journal must not pass for a new one.
        known = {*self._versions, *(change.kind for change in journal.changes())}
        if any(path.stem not in known for path in tables.glob("*.lance")):
            raise FrameloreError(f"{journal.path} does not match the tables beside it. Restore both from one backup.")
        self.tables = Tables(tables, self._versions)
        self._waiting: defaultdict[str, dict[str, tuple[int, Record | None]]] = defaultdict(dict)
        self._recent: dict[str, Recent] = {}
        self._backlog: dict[int, int] = {}
        self._putting, self._state = Lock(), Lock()
        self.backlog_bytes = 0
        self.flush()

    def put(self, records: Sequence[Record]) -> None:
        with self._putting:
            by_kind: defaultdict[str, dict[str, Record | None]] = defaultdict(dict)
            for record in records:
                if isinstance(record, Retraction):
                    for kind in self._kinds_of(record.id, by_kind):
                        by_kind[kind][record.id] = None
                else:
                    by_kind[table_name(type(record))][record.id] = without_broken_vectors(record)
            if not by_kind:
                return
            changes = [change for kind, latest in by_kind.items() for change in _changes(kind, latest)]
            widths = self._new_widths(changes)
            revision = self._journal.append(changes, widths)
            self._widths |= widths
            with self._state:
                # Each change also carries its schema.
                self._backlog[revision] = sum(change.rows.nbytes + 2048 for change in changes)
                self.backlog_bytes += self._backlog[revision]
                for kind, latest in by_kind.items():
                    for key, each in latest.items():
                        self._waiting[kind][key] = (revision, each)
                        if kind in self._recent:
                            self._recent[kind].set(key, each)

    def flush(self) -> None:
        with self._putting:
            changes = self._journal.changes()
        if not changes:
            return
        through, before = changes[-1].revision, self._versions
        written = {}
        for kind in dict.fromkeys(change.kind for change in changes):
            if version := self.tables.apply(kind, [change for change in changes if change.kind == kind]):
                written[kind] = version
        self._note(written, through)
        with self._state:
            for kind, waiting in self._waiting.items():
                self._waiting[kind] = {key: entry for key, entry in waiting.items() if entry[0] > through}
            self._backlog = {revision: size for revision, size in self._backlog.items() if revision > through}
            self.backlog_bytes = sum(self._backlog.values())
        for kind in written:
            if version := self.tables.compact(kind, before.get(kind, 0)):
                self._note({kind: version})

    def held(self, kind: type[Record], streams: Sequence[str]) -> Held:
        recent = self._recent_of(kind)
        with self._state:
            waiting = {key: record for key, (_, record) in self._waiting[table_name(kind)].items()}
            return Held(waiting, recent.records(streams), recent.horizon(streams)) if recent else Held(waiting, [], inf)

    def find(self, kind: type[Record], ids: Sequence[str]) -> dict[str, Record | None]:
        """The ids that memory can settle. None is a record that does not exist."""
        recent = self._recent_of(kind)
        found: dict[str, Record | None] = {}
        with self._state:
            waiting = self._waiting[table_name(kind)]
            for key in ids:
                if key in waiting:
                    found[key] = waiting[key][1]
                elif recent and ((record := recent.find(key)) or not recent.may_be_past(key)):
                    found[key] = record
        return found

    def _note(self, versions: dict[str, int], through: int = 0) -> None:
        self._journal.note(versions, through)
        self._versions = self._versions | versions

    def _kinds_of(self, key: str, arriving: dict[str, dict[str, Record | None]]) -> set[str]:
        """An id begins with its kind. One that doesn't may be of any."""
        with self._state:
            kinds = {*self.tables.kinds, *self._waiting, *arriving}
        return kinds & {key.partition(".")[0]} or kinds

    def _new_widths(self, changes: Sequence[Change]) -> dict[tuple[str, str], int]:
        widths = {(c.kind, field): width for c in changes for field, width in vector_widths(c.rows).items()}
        for (kind, field), width in widths.items():
            if (stored := self._widths.get((kind, field), width)) != width:
                raise FrameloreError(
                    f"The stored {kind} vectors have {stored} dimensions, and a new one has {width}: "
                    "the embedding model has changed. Use the earlier model, or another data folder."
                )
        return {key: width for key, width in widths.items() if key not in self._widths}

    def _recent_of(self, kind: type[Record]) -> Recent | None:
        if issubclass(kind, Picture):
            return None
        name = table_name(kind)
        if name not in self._recent:
            with self._putting:
                if name not in self._recent:
                    with self._state:
                        waiting = dict(self._waiting[name])
                    recent = _load_recent(kind, self.tables) if name in self.tables.kinds else Recent({})
                    for key, (_, record) in waiting.items():
                        recent.set(key, record)
                    self._recent[name] = recent
        return self._recent[name]


def _changes(name: str, latest: dict[str, Record | None]) -> list[Change]:
    changes = []
    if records := [record for record in latest.values() if record]:
        changes.append(Change(name, "put", to_table(type(records[0]), records)))
    if retracted := [key for key, record in latest.items() if record is None]:
        changes.append(Change(name, "retract", pa.table({"id": retracted})))
    return changes


def _load_recent(kind: type[Record], tables: Tables) -> Recent:
    name = table_name(kind)
    keys = tables.scan(name, Rows(), ["id", "stream", "end"])
    pasts, records = {}, []
    for stream in keys["stream"].unique().to_pylist():
        own, since = keys.filter(pc.field("stream") == stream), -inf
        if len(own) > RECENT_RECORDS:
            horizon = float(np.sort(own["end"].to_numpy())[-RECENT_RECORDS // 2])
            ids = pc.min_max(own.filter(pc.field("end") <= horizon)["id"]).as_py()
            pasts[stream], since = Past(horizon, ids["min"], ids["max"]), nextafter(horizon, inf)
        records += from_table(kind, tables.scan(name, Rows(Window((stream,), since))))
    recent = Recent(pasts)
    for record in records:
        recent.set(record.id, record)
    return recent
