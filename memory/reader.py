"""The reading side of the store, which joins the journal and the tables. No result depends on which holds a record."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf, log
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from framelore.ingest.observations import Record
from framelore.memory.columns import R, from_table, table_name
from framelore.memory.ledger import Held, Ledger
from framelore.memory.tables import Rows
from framelore.memory.terms import terms
from framelore.memory.window import Window
from framelore.models.skills import Vector

# BM25's usual constants: how soon repeats of a word stop counting, and how much a long text is held against it.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75

_TERMS = pa.schema({"id": pa.string(), "terms": pa.list_(pa.string())})


class Reader:
    """Blocking. Store describes each method."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tables = ledger.tables

    def get(self, kind: type[R], ids: Sequence[str]) -> list[R]:
        found = self._ledger.find(kind, ids)
        if missing := [key for key in dict.fromkeys(ids) if key not in found]:
            found |= {record.id: record for record in self._stored(kind, Rows(ids=missing))}
        return [cast(R, record) for key in ids if (record := found.get(key))]

    def read(self, kind: type[R], window: Window) -> list[R]:
        held = self._ledger.held(kind, window.streams)
        if self._in_memory(kind, held, window):
            return _by_start(_seen(_all(held), window))
        return _by_start(self._joined(kind, held, Rows(window)))

    def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        if limit <= 0:
            return []
        held = self._ledger.held(kind, window.streams)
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
        held = self._ledger.held(kind, window.streams)
        loose = {record.id: record for record in self._loose(kind, held, window)}
        texts = pa.table({"id": list(loose), "terms": [terms(record.text) for record in loose.values()]}, _TERMS)
        if not self._in_memory(kind, held, window):
            stored = self._tables.scan(table_name(kind), Rows(window, settled=True), _TERMS.names).cast(_TERMS)
            outranked = pc.field("id").isin(pa.array([*held.waiting, *loose], pa.string()))
            texts = pa.concat_tables([texts, stored.filter(~outranked)])
        scored = pa.table({"id": texts["id"], "score": _bm25(texts["terms"].combine_chunks(), terms(text))})
        best = scored.filter(pc.field("score") > 0).sort_by([("score", "descending"), ("id", "ascending")])[:limit]
        scores = dict(zip(best["id"].to_pylist(), best["score"].to_pylist(), strict=True))
        records = loose | {r.id: r for r in _seen(self.get(kind, [key for key in scores if key not in loose]), window)}
        return [(records[key], score) for key, score in scores.items() if key in records]

    def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        if limit <= 0:
            return []
        held = self._ledger.held(kind, window.streams)
        records = {record.id: record for record in self._loose(kind, held, window)}
        if not self._in_memory(kind, held, window):
            ids = self._tables.nearest(table_name(kind), Rows(window, settled=True), vector, limit + len(held.waiting))
            records |= {record.id: record for record in _seen(self.get(kind, ids), window)}
        scored = [(record, _cosine(record.vector, vector)) for record in records.values() if record.vector is not None]
        return sorted(scored, key=lambda pair: (-pair[1], pair[0].id))[:limit]

    def _in_memory(self, kind: type[R], held: Held, window: Window) -> bool:
        return held.horizon == -inf or window.since > held.horizon or table_name(kind) not in self._tables.kinds

    def _loose(self, kind: type[R], held: Held, window: Window) -> list[R]:
        """The records in the window that can't be ranked inside the table: the newest, and those that `at` cuts."""
        if self._in_memory(kind, held, window):
            return _seen(_all(held), window)
        if window.at == inf:
            return _seen(_overlay([], held), window)
        return self._joined(kind, held, Rows(window, settled=False))

    def _joined(self, kind: type[R], held: Held, rows: Rows) -> list[R]:
        return _seen(_overlay(self._stored(kind, rows), held), rows.window)

    def _stored(self, kind: type[R], rows: Rows) -> list[R]:
        name = table_name(kind)
        return from_table(kind, self._tables.scan(name, rows)) if name in self._tables.kinds else []


def _all(held: Held) -> list[Record]:
    return _overlay(held.recent, held)


def _overlay(records: Iterable[Record], held: Held) -> list[Record]:
    unchanged = [record for record in records if record.id not in held.waiting]
    return unchanged + [record for record in held.waiting.values() if record]


def _seen(records: Iterable[Record], window: Window) -> list[R]:
    """The records as they were known at the window's `at`, where they then overlap it."""
    since, until = window.since, min(window.until, window.at)
    near = (
        r for r in records if r.end >= since and r.start <= until and (not window.streams or r.stream in window.streams)
    )
    known = (record.as_of(window.at) for record in near)
    return [cast(R, record) for record in known if record and record.end >= since]


def _by_start(records: Iterable[R]) -> list[R]:
    return sorted(records, key=lambda record: (record.start, record.id))


def _cosine(one: Vector, other: Vector) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def _bm25(texts: pa.ListArray, query: Sequence[str]) -> np.ndarray:
    """A word's rarity is taken from these texts alone, so that nothing stored later changes a past ranking."""
    scores = np.zeros(len(texts))
    all_terms, owners = pc.list_flatten(texts), pc.list_parent_indices(texts).to_numpy()
    if not len(all_terms):
        return scores
    lengths = np.bincount(owners, minlength=len(texts))
    damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / lengths.mean())
    wanted = sorted(set(query))
    positions = pc.fill_null(pc.index_in(all_terms, pa.array(wanted, pa.string())), -1).to_numpy()
    owners, positions = owners[positions >= 0], positions[positions >= 0]
    for position in np.unique(positions):
        counts = np.bincount(owners[positions == position], minlength=len(texts))
        holders = np.count_nonzero(counts)
        rarity = log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        scores += rarity * counts * (SATURATION + 1) / (counts + damping)
    return scores
