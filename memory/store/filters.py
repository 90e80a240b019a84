"""Which rows of a table are meant, as LanceDB expressions. No filter is ever built from text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from math import inf
from operator import or_
from typing import Any

import pyarrow as pa

from framelore.memory.store.deletes import DeleteFilter
from framelore.memory.types.window import Window

# Ids and deletes in one filter. More take longer to plan than they save, and nest too deeply.
FILTER_IDS = 4096
FILTER_ERASURES = 32

Where = Mapping[str, Collection[str]]
"""For some fields, the values of which each must have one."""


@dataclass(frozen=True)
class Rows:
    window: Window = field(default_factory=Window)
    where: Where = field(default_factory=dict)
    settled: bool | None = None
    """True for the rows that the window's `at` leaves whole, and False for those that it may cut or hide."""
    revised_before: int | None = None


def to_filter(rows: Rows, schema: pa.Schema) -> Any:
    from lancedb.expr import col, lit

    window, condition = rows.window, lit(True)
    for name, values in rows.where.items():
        condition &= col(name).isin(list(values)) if values and name in schema.names else lit(False)
    if window.streams:
        condition &= col("stream").isin(list(window.streams))
    if window.since > -inf:
        condition &= col("end") >= float(window.since)
    if (until := min(window.until, window.at)) < inf:
        condition &= col("start") <= float(until)
    if rows.settled is not None and window.at < inf:
        times = [col(name) for name in ("end", "known_at") if name in schema.names]
        for time in times if rows.settled else ():
            condition &= time <= float(window.at)
        if not rows.settled:
            condition &= reduce(or_, (time > float(window.at) for time in times))
    if rows.revised_before is not None:
        condition &= col("revision") < rows.revised_before
    return condition


def delete_conditions(deletes: Sequence[tuple[DeleteFilter, int]], schema: pa.Schema) -> Iterator[Any]:
    """Each delete comes with its revision, and spares what was stored after it."""
    plain = [_deleting(delete, revision, {}, schema) for delete, revision in deletes if delete.ids is None]
    for first in range(0, len(plain), FILTER_ERASURES):
        yield reduce(or_, plain[first : first + FILTER_ERASURES])
    for delete, revision in deletes:
        for ids in id_batches(list(delete.ids or ())):
            yield _deleting(delete, revision, {"id": ids}, schema)


def id_batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[first : first + FILTER_IDS] for first in range(0, len(ids), FILTER_IDS))


def where_batches(where: Where) -> Iterator[Where]:
    """Together they mean the same, and share no row."""
    for values in product(*(list(id_batches(sorted(each))) for each in where.values())):
        yield dict(zip(where, values, strict=True))


def _deleting(delete: DeleteFilter, revision: int, where: Where, schema: pa.Schema) -> Any:
    from lancedb.expr import col, lit

    if delete.since == inf or delete.until == -inf:
        return lit(False)
    window = Window(delete.streams, delete.since, delete.until)
    condition = to_filter(Rows(window, where, revised_before=revision), schema)
    if delete.whole and delete.since > -inf:
        condition &= col("start") >= float(delete.since)
    if delete.whole and delete.until < inf:
        condition &= col("end") <= float(delete.until)
    return condition
