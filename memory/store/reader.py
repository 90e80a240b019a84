"""The reading side of the store, which joins the journal and the tables. No result depends on which holds a record."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from math import inf
from operator import attrgetter
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from framelore.ingest.types.observations import Record
from framelore.memory.store.bm25 import TERMS, best_matches, near_terms
from framelore.memory.store.filters import Rows, Where, id_batches, where_batches
from framelore.memory.store.schema import R, field_names, from_table, table_name, to_table
from framelore.memory.store.write_buffer import HeldRecords, WriteBuffer
from framelore.memory.types.terms import terms
from framelore.memory.types.window import Window
from framelore.models.skills import Vector

# Rows of a wide window from which IDF is estimated.
SAMPLE_ROWS = 8192


class StoreReader:
    """Blocking. Store describes each method."""

    def __init__(self, write_buffer: WriteBuffer) -> None:
        self._write_buffer = write_buffer
        self._tables = write_buffer.tables

    def get(self, kind: type[R], ids: Sequence[str]) -> list[R]:
        found = self._write_buffer.find(kind, ids)
        for missing in id_batches([key for key in dict.fromkeys(ids) if key not in found]):
            found |= {record.id: record for record in self._stored(kind, Rows(where={"id": missing}))}
        return [cast(R, record) for key in ids if (record := found.get(key))]

    def read(self, kind: type[R], window: Window) -> list[R]:
        held = self._write_buffer.held(kind, window.streams)
        if self._in_memory(kind, held, window):
            return _by_start(_seen(_all(held), window))
        return _by_start(self._joined(kind, held, Rows(window)))

    def skim(self, kind: type[R], window: Window, where: Where, without: Collection[str]) -> list[R]:
        held, name = self._write_buffer.held(kind, window.streams), table_name(kind)
        wanted = {field: frozenset(values) for field, values in where.items()}
        if self._in_memory(kind, held, window):
            return _by_start(_seen(_having(_all(held), wanted), window))
        columns, records = [field for field in field_names(kind) if field not in without], _having(_new(held), wanted)
        if "id" in wanted:
            # Looking up an id costs the table far more than it costs memory.
            known = self._write_buffer.find(kind, list(wanted["id"]))
            records += _having([one for key, one in known.items() if one and key not in held.waiting], wanted)
            wanted["id"] = wanted["id"].difference(known)
        for part in where_batches(wanted):
            stored = from_table(kind, self._tables.scan(name, Rows(window, part), columns), without)
            records += [record for record in stored if record.id not in held.waiting]
        return _by_start(_seen(records, window))

    def columns(self, kind: type[Record], window: Window, names: Sequence[str]) -> pa.Table:
        waiting, name = self._write_buffer.waiting(kind), table_name(kind)
        window, columns = replace(window, at=inf), list({"id", *names})
        parts = [to_table(kind, _seen(filter(None, waiting.values()), window)).select(columns)]
        if name in self._tables.kinds:
            stored = self._tables.scan(name, Rows(window), columns)
            parts.append(stored.filter(~pc.field("id").isin(pa.array(waiting, pa.string()))) if waiting else stored)
        return pa.concat_tables(parts, promote_options="default").select(list(names))

    def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        if limit <= 0:
            return []
        held = self._write_buffer.held(kind, window.streams)
        found: list[R] = _by_start(_seen(_all(held), window))[-limit:]
        if self._in_memory(kind, held, window) or (len(found) == limit and found[0].start > held.horizon):
            return found
        starts = np.sort(self._tables.scan(table_name(kind), Rows(window), ["start"])["start"].to_numpy())
        reach = limit
        while True:
            since = float(starts[-reach]) if reach < len(starts) else -inf
            rows = self._stored(kind, Rows(replace(window, since=max(since, window.since))))
            found = _by_start(_seen(_overlay(rows, held), window))[-limit:]
            if since == -inf or (len(found) == limit and found[0].start >= since):
                return found
            reach *= 4

    def match_words(self, kind: type[R], text: str, window: Window, limit: int) -> list[tuple[R, float]]:
        query, name, settled = terms(text), table_name(kind), Rows(window, settled=True)
        if not query or limit <= 0:
            return []
        held, sample, stored = self._write_buffer.held(kind, window.streams), None, None
        if not self._in_memory(kind, held, window) and self._tables.is_wide(name, settled, "terms"):
            sample = self._tables.scan(name, settled, ["terms"], SAMPLE_ROWS)
            stored = self._tables.holding(name, settled, query, TERMS.names, limit + len(held.waiting))
        rows, in_memory = self._terms(kind, held, window, stored)
        scores = best_matches(rows, query, limit, sample)
        return [(record, scores[record.id]) for record in self._fetch(kind, list(scores), in_memory, window)]

    def around_words(self, kind: type[R], wanted: Callable[[str], bool], window: Window, seconds: float) -> list[R]:
        rows, in_memory = self._terms(kind, self._write_buffer.held(kind, window.streams), window)
        return _by_start(self._fetch(kind, near_terms(rows, wanted, seconds), in_memory, window))

    def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        if limit <= 0:
            return []
        held = self._write_buffer.held(kind, window.streams)
        records = {record.id: record for record in self._ranked_in_memory(kind, held, window)}
        if not self._in_memory(kind, held, window):
            ids = self._tables.nearest(table_name(kind), Rows(window, settled=True), vector, limit + len(held.waiting))
            records |= {record.id: record for record in self._fetch(kind, ids, records, window)}
        scored = [(record, _cosine(record.vector, vector)) for record in records.values() if record.vector is not None]
        return sorted(scored, key=lambda pair: (-pair[1], pair[0].id))[:limit]

    def _terms(
        self, kind: type[R], held: HeldRecords, window: Window, stored: pa.Table | None = None
    ) -> tuple[pa.Table, dict[str, R]]:
        """A row of TERMS for each record in the window, and those of the records that are at hand.

        `stored` is a choice that stands for the table's settled rows.
        """
        in_memory = {record.id: record for record in self._ranked_in_memory(kind, held, window)}
        rows = pa.Table.from_pylist(
            [vars(record) | {"terms": terms(record.text)} for record in in_memory.values()], TERMS
        )
        if not self._in_memory(kind, held, window):
            if stored is None:
                stored = self._tables.scan(table_name(kind), Rows(window, settled=True), TERMS.names)
            superseded = pc.field("id").isin(pa.array([*held.waiting, *in_memory], pa.string()))
            rows = pa.concat_tables([rows, stored.cast(TERMS).filter(~superseded)])
        return rows, in_memory

    def _fetch(self, kind: type[R], ids: Sequence[str], in_memory: dict[str, R], window: Window) -> list[R]:
        stored: list[R] = _seen(self.get(kind, [key for key in ids if key not in in_memory]), window)
        records = in_memory | {record.id: record for record in stored}
        return [records[key] for key in ids if key in records]

    def _in_memory(self, kind: type[R], held: HeldRecords, window: Window) -> bool:
        return held.horizon == -inf or window.since > held.horizon or table_name(kind) not in self._tables.kinds

    def _ranked_in_memory(self, kind: type[R], held: HeldRecords, window: Window) -> list[R]:
        """The records in the window that can't be ranked inside the table: the newest, and those that `at` cuts."""
        if self._in_memory(kind, held, window):
            return _seen(_all(held), window)
        if window.at == inf:
            return _seen(_overlay([], held), window)
        return self._joined(kind, held, Rows(window, settled=False))

    def _joined(self, kind: type[R], held: HeldRecords, rows: Rows) -> list[R]:
        return _seen(_overlay(self._stored(kind, rows), held), rows.window)

    def _stored(self, kind: type[R], rows: Rows) -> list[R]:
        name = table_name(kind)
        return from_table(kind, self._tables.scan(name, rows)) if name in self._tables.kinds else []


def _all(held: HeldRecords) -> list[Record]:
    return _overlay(held.recent, held)


def _overlay(records: Iterable[Record], held: HeldRecords) -> list[Record]:
    unchanged = [record for record in records if record.id not in held.waiting]
    return unchanged + _new(held)


def _new(held: HeldRecords) -> list[Record]:
    return [record for record in held.waiting.values() if record]


def _having(records: list[Record], where: Where) -> list[Record]:
    for field, values in where.items():
        records = [record for record in records if getattr(record, field) in values]
    return records


def _seen(records: Iterable[Record], window: Window) -> list[R]:
    """The records as they were known at the window's `at`, where they then overlap it."""
    since, until = window.since, min(window.until, window.at)
    near = (
        r for r in records if r.end >= since and r.start <= until and (not window.streams or r.stream in window.streams)
    )
    known = (record.as_of(window.at) for record in near)
    return [cast(R, record) for record in known if record and record.end >= since]


def _by_start(records: Iterable[R]) -> list[R]:
    return sorted(records, key=attrgetter("start", "id"))


def _cosine(one: Vector, other: Vector) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
