"""How many bytes the stored rows take. Each row has its own figure, so no picture is read."""

from collections.abc import Sequence
from math import inf

import numpy as np
import pyarrow as pa

from framelore.memory.filters import Rows
from framelore.memory.tables import Tables
from framelore.memory.window import Window


def usage(tables: Tables) -> dict[tuple[str, str], int]:
    totals: dict[tuple[str, str], int] = {}
    for kind in tables.kinds:
        sums = tables.scan(kind, Rows(), ["stream", "bytes"]).group_by("stream").aggregate([("bytes", "sum")])
        totals |= {(kind, row["stream"]): row["bytes_sum"] for row in sums.to_pylist()}
    return totals


def cutoff(tables: Tables, stream: str, kinds: Sequence[str], keep_bytes: float) -> float:
    parts = [tables.scan(kind, Rows(Window((stream,))), ["end", "bytes"]) for kind in tables.kinds.intersection(kinds)]
    if not parts:
        return -inf
    newest_first = pa.concat_tables(parts).sort_by([("end", "descending")])
    kept = int(np.searchsorted(np.cumsum(newest_first["bytes"].to_numpy()), keep_bytes, side="right"))
    return newest_first["end"][kept].as_py() if kept < len(newest_first) else -inf
