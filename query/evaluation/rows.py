"""The rows of a question file: JSON, JSON lines, CSV or Parquet, told apart by content."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from framelore.config.errors import InputError
from framelore.config.nesting import parse_json

SEPARATORS = ",;\t|"
HEADER = re.compile(rf"(?i)(^|[{SEPARATORS}])[\s\"]*question[\s\"]*([{SEPARATORS}]|$)")
SECONDS = ("at", "since", "until", "duration", "starting_timestamp_for_subtitles")
DECIMAL_COMMA = re.compile(r"^\s*(\d+),(?=(\d{1,2}|\d{4,})\s*$)")
"""With three digits after it, it may be a thousands comma. That is left as it is, and refused."""

Row = dict[str, Any]


def read_rows(path: Path) -> list[tuple[str, Row]]:
    """Each row with its place in the file. Keys are in lower case, and empty fields are left out."""
    rows = []
    for place, row in _rows(path):
        if not isinstance(row, dict):
            raise InputError(f"{path}, {place}: a row must be a JSON object.")
        if tidy := _tidy(row):
            rows.append((place, tidy))
    if not rows:
        raise InputError(f"{path}: it holds no questions.")
    return rows


def read_text(path: Path) -> str:
    return _decode(path, _read(path))


def read_json(path: Path) -> Any:
    return _parse(path, read_text(path))


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    content = _read(path)
    if content.startswith(b"PAR1"):
        return _numbered(_parquet(path, content))
    text = _decode(path, content)
    if text.lstrip().startswith("["):
        # StreamingBench's sequential task is a list of lists.
        return _numbered([row for item in _parse(path, text) for row in (item if isinstance(item, list) else [item])])
    if text.lstrip().startswith("{") or path.suffix.lower() in (".json", ".jsonl"):
        lines = enumerate(text.split("\n"), 1)
        return ((f"line {number}", _parse(path, line, number)) for number, line in lines if line.strip())
    return _table(path, text)


def _parquet(path: Path, content: bytes) -> list[Row]:
    # A command that only asks a daemon reads question files too, and need not wait for Arrow.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_table(pa.BufferReader(content)).to_pylist()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path}: the Parquet file is damaged or cut off.") from None


def _table(path: Path, text: str) -> Iterator[tuple[str, Row]]:
    lines = io.StringIO(text).readlines()
    # A title, or Excel's "sep=;", may stand above the header. Blank lines in their place keep the numbering.
    above = next((number for number, line in enumerate(lines) if HEADER.search(line)), 0)
    # The header decides, since questions are full of commas.
    separator = max(SEPARATORS, key=next((line for line in lines[above:] if line.strip()), "").count)
    reader = csv.reader([""] * above + lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        filled = (cells for cells in reader if any(cell.strip() for cell in cells))
        header = [name.strip().lower() for name in next(filled, [])]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f"{path}, line {reader.line_num}: two columns are named {twice[0][:80]!r}.")
        for cells in filled:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, line {reader.line_num}: {len(cells)} cells under a header of {len(header)}. "
                    f"The header needs a column named question, and a cell that holds {separator!r} needs quotes."
                )
            row = dict(zip(header, cells, strict=False))
            seconds = {name: DECIMAL_COMMA.sub(r"\1.", row[name]) for name in SECONDS if name in row}
            yield f"line {reader.line_num}", row | seconds
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV: {error}.") from None


def _numbered(rows: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        fields = ((key.strip().lower(), _tidy(field)) for key, field in value.items())
        return {key: field for key, field in fields if key and field not in (None, "")}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return value.strip() if isinstance(value, str) else value


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _decode(path: Path, content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def _parse(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        cause, _, place = str(error).partition(" at line ")
        line = first_line + int(place.partition(" ")[0] or 1) - 1
        raise InputError(f"{path}, line {line}: not valid JSON: {cause}.") from None
