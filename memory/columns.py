"""Records as Arrow tables, with columns derived from their dataclasses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from framelore.ingest.observations import Record
from framelore.memory.terms import terms

R = TypeVar("R", bound=Record)

# Rows converted in one call, during which no other thread runs, the event loop included.
DECODED_ROWS = 128


@dataclass(frozen=True)
class Column:
    """How values of one Python type are held."""

    type: pa.DataType
    write: Callable[[Any], Any] = lambda value: value
    read: Callable[[Any], Any] = lambda value: value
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
    return pa.table(arrays)


def from_table(kind: type[R], table: pa.Table) -> list[R]:
    """A field that is newer than a row takes its default, and a column that is no field is passed over."""
    columns = {name: column for name, column in _columns(kind).items() if name in table.column_names}
    records = []
    for batch in table.to_batches(DECODED_ROWS):
        values = [
            (_vectors if column.is_vector else pa.Array.to_pylist)(batch[name]) for name, column in columns.items()
        ]
        records += [_build(kind, columns, dict(zip(columns, row, strict=True))) for row in zip(*values, strict=True)]
    return records


def without_broken_vectors(record: R) -> R:
    """A model that overflows gives NaN, which LanceDB refuses. The rest of the record is still good."""
    vectors = {name: getattr(record, name) for name, column in _columns(type(record)).items() if column.is_vector}
    broken: dict[str, Any] = {n: None for n, v in vectors.items() if v is not None and not np.isfinite(v).all()}
    return replace(record, **broken) if broken else record


def readable_fields(kind: type[Record]) -> list[str]:
    """Those that hold neither a vector nor bytes."""
    return [name for name, column in _columns(kind).items() if not column.is_vector and column is not _SCALARS[bytes]]


def vector_widths(table: pa.Table) -> dict[str, int]:
    return {field.name: field.type.list_size for field in table.schema if pa.types.is_fixed_size_list(field.type)}


def _derive_columns(kind: type) -> dict[str, Column]:
    return {name: _column(hint) for name, hint in get_type_hints(kind).items()}


_columns: Callable[[type], dict[str, Column]] = cache(_derive_columns)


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
        read=lambda value: None if value is None else inner.read(value),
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
        lambda values: container(map(item.read, values)),
    )


def _struct(kind: type) -> Column:
    columns = _columns(kind)
    return Column(
        pa.struct({name: column.type for name, column in columns.items()}),
        lambda value: {name: column.write(getattr(value, name)) for name, column in columns.items()},
        lambda row: _build(kind, columns, row),
    )
