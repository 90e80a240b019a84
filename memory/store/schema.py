"""Records as Arrow tables, with columns derived from their dataclasses."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from framelore.ingest.types.observations import Record
from framelore.memory.types.terms import terms

R = TypeVar("R", bound=Record)

# Rows converted in one call, during which no other thread runs, the event loop included.
DECODED_ROWS = 256


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Column:
    """How values of one Python type are held."""

    type: pa.DataType
    write: Callable[[Any], Any] = _same
    read: Callable[[Any], Any] = _same
    optional: bool = False
    is_vector: bool = False


_SCALARS = {
    str: Column(pa.string()),
    bytes: Column(pa.large_binary()),
    float: Column(pa.float64(), float),
    int: Column(pa.int64(), int),
    bool: Column(pa.bool_(), bool),
}


def table_name(kind: type[Record]) -> str:
    """Also the first part of each id of that kind."""
    return kind.__name__.lower()


def to_table(kind: type[R], records: Sequence[R]) -> pa.Table:
    """A vector column has a fixed width, so it is left out until there is a vector to give that."""
    arrays = {}
    for name, column in _columns(kind).items():
        values = [getattr(record, name) for record in records]
        if not column.is_vector:
            arrays[name] = pa.array([column.write(value) for value in values], column.type)
        elif widths := [len(value) for value in values if value is not None]:
            vectors = [None if value is None else np.asarray(value, np.float32) for value in values]
            arrays[name] = pa.array(vectors, pa.list_(pa.float32(), widths[0]))
    arrays["terms"] = pa.array([terms(record.text) for record in records], pa.list_(pa.string()))
    table = pa.table(arrays)
    return table.append_column("bytes", pa.array(_row_bytes(table)))


def from_table(kind: type[R], table: pa.Table, empty: Collection[str] = ()) -> list[R]:
    """A field that is newer than a row takes its default, and a column that is no field is passed over.

    The fields named in `empty` are left so. This goes round `__init__`, which would take longer than all the rest.
    """
    columns, own, records = _columns(kind), fields(kind), []
    names = [field.name for field in own]
    for batch in table.to_batches(DECODED_ROWS):
        values = [_values(field, columns[field.name], batch, field.name in empty) for field in own]
        for row in zip(*values, strict=True):
            record = object.__new__(kind)
            record.__dict__.update(zip(names, row, strict=True))
            records.append(record)
    return records


def without_broken_vectors(record: R) -> R:
    """A model that overflows gives NaN, which LanceDB refuses. The rest of the record is still good."""
    vectors = {name: getattr(record, name) for name, column in _columns(type(record)).items() if column.is_vector}
    broken: dict[str, Any] = {n: None for n, v in vectors.items() if v is not None and not np.isfinite(v).all()}
    return replace(record, **broken) if broken else record


def field_names(kind: type[Record]) -> list[str]:
    return list(_columns(kind))


def readable_fields(kind: type[Record]) -> list[str]:
    """Those that hold neither a vector nor bytes."""
    return [name for name, column in _columns(kind).items() if not column.is_vector and column is not _SCALARS[bytes]]


def vector_widths(table: pa.Table) -> dict[str, int]:
    return {field.name: field.type.list_size for field in table.schema if pa.types.is_fixed_size_list(field.type)}


def _derive_columns(kind: type) -> dict[str, Column]:
    return {name: _column(hint) for name, hint in get_type_hints(kind).items()}


_columns: Callable[[type], dict[str, Column]] = cache(_derive_columns)


def _row_bytes(table: pa.Table) -> np.ndarray:
    """Each row's own picture, and an even share of the rest."""
    own = np.zeros(len(table), np.int64)
    for column in table.columns:
        if column.type == _SCALARS[bytes].type:
            own += pc.binary_length(column).fill_null(0).to_numpy()
    return own + (table.nbytes - own.sum()) // max(len(table), 1)


def _values(field: Field, column: Column, batch: pa.RecordBatch, empty: bool) -> list[Any]:
    if empty:
        return [None if column.optional else column.read([])] * len(batch)
    if field.name not in batch.column_names:
        return [None] * len(batch) if column.optional else [_default(field) for _ in range(len(batch))]
    cells = batch[field.name]
    if column.is_vector:
        return _vectors(cells)
    if cells.null_count and not column.optional:
        return [_default(field) if cell is None else column.read(cell) for cell in cells.to_pylist()]
    return cells.to_pylist() if column.read is _same else list(map(column.read, cells.to_pylist()))


def _default(field: Field) -> Any:
    if field.default_factory is not MISSING:
        return field.default_factory()
    if field.default is MISSING:
        raise TypeError(f"Older rows have no {field.name}, so that field needs a default.")
    return field.default


def _vectors(cells: pa.FixedSizeListArray) -> list[np.ndarray | None]:
    rows = iter(cells.flatten().to_numpy().reshape(-1, cells.type.list_size))
    return [next(rows).copy() if present else None for present in cells.is_valid().to_pylist()]


def _build(kind: type, columns: dict[str, Column], row: dict[str, Any]) -> Any:
    known = ((name, column) for name, column in columns.items() if name in row)
    return kind(**{name: column.read(row[name]) for name, column in known if row[name] is not None or column.optional})


def _column(hint: Any) -> Column:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in _SCALARS:
        return _SCALARS[hint]
    if origin is Literal:
        return _SCALARS[type(arguments[0])]
    if origin is np.ndarray:
        return Column(pa.list_(pa.float32()), read=lambda values: np.asarray(values, np.float32), is_vector=True)
    if origin in (Union, UnionType):
        return _optional(_column(next(argument for argument in arguments if argument is not NoneType)))
    if origin is dict:
        return _mapping(_column(arguments[0]), _column(arguments[1]))
    if origin in (tuple, frozenset) and len(set(arguments) - {...}) == 1:
        return _sequence(origin, _column(arguments[0]))
    if isinstance(hint, type) and (is_dataclass(hint) or hasattr(hint, "_fields")):
        return _struct(hint)
    raise TypeError(f"A record's field can't have the type {hint}.")


def _optional(inner: Column) -> Column:
    return replace(
        inner,
        write=lambda value: None if value is None else inner.write(value),
        read=_same if inner.read is _same else lambda value: None if value is None else inner.read(value),
        optional=True,
    )


def _mapping(key: Column, value: Column) -> Column:
    return Column(
        pa.list_(pa.struct({"key": key.type, "value": value.type})),
        lambda mapping: [{"key": key.write(k), "value": value.write(v)} for k, v in mapping.items()],
        lambda pairs: {key.read(pair["key"]): value.read(pair["value"]) for pair in pairs},
    )


def _sequence(container: type, item: Column) -> Column:
    return Column(
        pa.list_(item.type),
        lambda values: [item.write(value) for value in values],
        container if item.read is _same else lambda values: container(map(item.read, values)),
    )


def _struct(kind: type) -> Column:
    columns = _columns(kind)
    return Column(
        pa.struct({name: column.type for name, column in columns.items()}),
        lambda value: {name: column.write(getattr(value, name)) for name, column in columns.items()},
        lambda row: _build(kind, columns, row),
    )
