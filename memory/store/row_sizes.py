"""How many bytes the stored rows take. Each row has its own figure, so no picture is read."""

from collections.abc import Sequence
from math import inf

import numpy as np
import pyarrow as pa

from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.store.filters import Rows
from framelore.memory.store.tables import Tables
from framelore.memory.types.window import Window


def usage(tables: Tables) -> dict[tuple[str, str], int]:
    totals: dict[tuple[str, str], int] = {}
    for kind in tables.kinds:
        sums = tables.scan(kind, Rows(), ["stream", "bytes"]).group_by("stream").aggregate([("bytes", "sum")])
        totals |= {(kind, row["stream"]): row["bytes_sum"] for row in sums.to_pylist()}
    return totals


def weight(tables: Tables, stream: str, kinds: Sequence[str], without: IntervalSet) -> int:
    return int(_rows(tables, stream, kinds, without)[1].sum())


def cutoff(tables: Tables, stream: str, kinds: Sequence[str], keep_bytes: float, without: IntervalSet) -> float:
    ends, sizes = _rows(tables, stream, kinds, without)
    newest_first = np.argsort(-ends)
    kept = int(np.searchsorted(np.cumsum(sizes[newest_first]), keep_bytes, side="right"))
    return float(ends[newest_first[kept]]) if kept < len(ends) else -inf


def _rows(tables: Tables, stream: str, kinds: Sequence[str], without: IntervalSet) -> tuple[np.ndarray, np.ndarray]:
    """The ends and the bytes of the rows that do not end in those intervals."""
    parts = [tables.scan(kind, Rows(Window((stream,))), ["end", "bytes"]) for kind in tables.kinds.intersection(kinds)]
    if not parts:
        return np.empty(0), np.empty(0)
    rows = pa.concat_tables(parts)
    ends, sizes = rows["end"].to_numpy(), rows["bytes"].to_numpy()
    outside = np.searchsorted([edge for span in without for edge in span], ends) % 2 == 0
    return ends[outside], sizes[outside]
