"""Deletes by predicate, so that deleting many records costs one row of the journal."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Self

import pyarrow as pa

from framelore.ingest.types.observations import Record

_SCHEMA = pa.schema(
    {
        "streams": pa.list_(pa.string()),
        "since": pa.float64(),
        "until": pa.float64(),
        "whole": pa.bool_(),
        "ids": pa.list_(pa.string()),
    }
)


@dataclass(frozen=True)
class DeleteFilter:
    """It matches the records that meet all of its conditions."""

    kind: type[Record] | None = None
    """None is every kind."""
    streams: tuple[str, ...] = ()
    """Empty is all of them."""
    since: float = -inf
    until: float = inf
    whole: bool = False
    """Only what lies wholly between the two times. Otherwise also what overlaps or touches them."""
    ids: Collection[str] | None = None

    def matches(self, record: Record) -> bool:
        """The kind is for the caller to check."""
        if self.streams and record.stream not in self.streams:
            return False
        if self.ids is not None and record.id not in self._ids:
            return False
        if self.whole:
            return record.start >= self.since and record.end <= self.until
        return record.end >= self.since and record.start <= self.until

    def to_table(self) -> pa.Table:
        row = vars(self) | {"streams": list(self.streams), "ids": None if self.ids is None else sorted(self._ids)}
        return pa.Table.from_pylist([row], _SCHEMA)

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        [row] = table.to_pylist()
        return cls(**row | {"streams": tuple(row["streams"])})

    @cached_property
    def _ids(self) -> frozenset[str]:
        return frozenset(self.ids or ())
