"""Which rows of a table are meant, as LanceDB expressions. No filter is ever built from text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from math import inf
from operator import or_
from typing import Any

import pyarrow as pa

from framelore.memory.store.deletes import Erasure
from framelore.memory.types.window import Window

# Ids and erasures in one filter. More take longer to plan than they save, and nest too deeply.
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


def erasing_filters(erasures: Sequence[tuple[Erasure, int]], schema: pa.Schema) -> Iterator[Any]:
    """Each erasure comes with its revision, and spares what was stored after it."""
    plain = [_erasing(erasure, revision, {}, schema) for erasure, revision in erasures if erasure.ids is None]
    for first in range(0, len(plain), FILTER_ERASURES):
        yield reduce(or_, plain[first : first + FILTER_ERASURES])
    for erasure, revision in erasures:
        for ids in id_batches(list(erasure.ids or ())):
            yield _erasing(erasure, revision, {"id": ids}, schema)


def id_batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[first : first + FILTER_IDS] for first in range(0, len(ids), FILTER_IDS))


def where_batches(where: Where) -> Iterator[Where]:
    """Together they mean the same, and share no row."""
    for values in product(*(list(id_batches(sorted(each))) for each in where.values())):
        yield dict(zip(where, values, strict=True))


def _erasing(erasure: Erasure, revision: int, where: Where, schema: pa.Schema) -> Any:
    from lancedb.expr import col, lit

    if erasure.since == inf or erasure.until == -inf:
        return lit(False)
    window = Window(erasure.streams, erasure.since, erasure.until)
    condition = to_filter(Rows(window, where, revised_before=revision), schema)
    if erasure.whole and erasure.since > -inf:
        condition &= col("start") >= float(erasure.since)
    if erasure.whole and erasure.until < inf:
        condition &= col("end") <= float(erasure.until)
    return condition
