"""BM25 and term look-ups over the `terms` column of many rows at once."""

from collections.abc import Callable, Sequence
from math import log

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# BM25's usual constants: how soon repeats of a word stop counting, and how much a long text is held against it.
K1 = 1.2
B = 0.75

TERMS = pa.schema(
    {
        "id": pa.string(),
        "stream": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "terms": pa.list_(pa.string()),
    }
)


def best_matches(rows: pa.Table, query: Sequence[str], limit: int, sample: pa.Table | None = None) -> dict[str, float]:
    """Ids with their BM25 scores. IDF is taken from these rows alone, so nothing later changes a past ranking.

    Where the rows are a choice from many, it is taken from a `sample` of those.
    """
    wanted = pa.array(sorted(set(query)), pa.string())
    lengths, counts = _counts(rows, wanted)
    sample_lengths, sample_counts = (lengths, counts) if sample is None else _counts(sample, wanted)
    if not lengths.any():
        return {}
    damping = K1 * (1 - B + B * lengths / (sample_lengths.mean() or 1))
    scores = np.zeros(len(rows))
    for position, (holders, frequencies) in counts.items():
        known = len(sample_counts[position][0]) if position in sample_counts else 0
        idf = log(1 + (len(sample_lengths) - known + 0.5) / (known + 0.5))
        scores[holders] += idf * frequencies * (K1 + 1) / (frequencies + damping[holders])
    scored = pa.table({"id": rows["id"], "score": scores}).filter(scores > 0)
    best = scored.sort_by([("score", "descending"), ("id", "ascending")])[:limit]
    return dict(zip(best["id"].to_pylist(), best["score"].to_pylist(), strict=True))


def near_terms(rows: pa.Table, wanted: Callable[[str], bool], seconds: float) -> list[str]:
    """The ids of the rows that hold a wanted term, or lie within so many seconds of one that does in their stream."""
    all_terms, owners = _flatten(rows)
    found = pa.array(filter(wanted, all_terms.unique().to_pylist()), pa.string())
    holders = rows.take(np.unique(owners[pc.is_in(all_terms, found).to_numpy(zero_copy_only=False)]))
    ids = []
    for stream in holders["stream"].unique().to_pylist():
        own, anchors = (table.filter(pc.field("stream") == stream) for table in (rows, holders.sort_by("start")))
        begun = np.searchsorted(anchors["start"].to_numpy(), own["end"].to_numpy() + seconds, side="right")
        reach = np.maximum.accumulate(anchors["end"].to_numpy())[begun - 1] + seconds
        ids += own["id"].filter((begun > 0) & (reach >= own["start"].to_numpy())).to_pylist()
    return ids


def _counts(rows: pa.Table, wanted: pa.Array) -> tuple[np.ndarray, dict[int, tuple[np.ndarray, np.ndarray]]]:
    """Each row's number of terms; and by a wanted term's position, the rows that hold it and how often."""
    all_terms, owners = _flatten(rows)
    positions = pc.fill_null(pc.index_in(all_terms, wanted), -1).to_numpy()
    holders, positions = owners[positions >= 0], positions[positions >= 0]
    counts = {int(each): np.unique(holders[positions == each], return_counts=True) for each in np.unique(positions)}
    return np.bincount(owners, minlength=len(rows)), counts


def _flatten(rows: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """Every term, and the number of its row."""
    texts = rows["terms"].combine_chunks()
    return pc.list_flatten(texts), pc.list_parent_indices(texts).to_numpy()
