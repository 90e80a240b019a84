"""The rows of a question file: JSON, JSON lines, CSV or Parquet, told apart by content."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import structlog

from framelore.config.errors import InputError
from framelore.config.pasted import as_typed
from framelore.config.safe_json import parse_json

SEPARATORS = ",;\t|"
HEADER = re.compile(rf"(?i)(^|[{SEPARATORS}])[\s\"]*question[\s\"]*([{SEPARATORS}]|$)")
SECONDS = ("at", "since", "until", "duration", "starting_timestamp_for_subtitles")
DECIMAL_COMMA = re.compile(r"^\s*(\d+),(?=(\d{1,2}|\d{4,})\s*$)")
"""With three digits after it, it may be a thousands comma. That is left as it is, and refused."""
NARROWING = ("streams", "at", "since", "until", "options", "conversation")
"""Without one of these a question is another question, so a column that misspells one is no remark."""
MISSPELT_LIKENESS = 0.8

Row = dict[str, Any]

log = structlog.get_logger()


def read_rows(path: Path, columns: Collection[str] | None = None) -> list[tuple[str, Row]]:
    """As `rows_and_faults`, but a bad row refuses the file."""
    rows = []
    for place, row in rows_and_faults(path, columns):
        if isinstance(row, ValueError):
            raise InputError(f"{path}, {place}: {row}")
        rows.append((place, row))
    return rows


def rows_and_faults(path: Path, columns: Collection[str] | None = None) -> list[tuple[str, Row | ValueError]]:
    """Each row with its place in the file. Keys are in lower case, and empty fields are left out.

    In a table, all but `columns` are people's remarks, and are left out too.
    """
    rows: list[tuple[str, Row | ValueError]] = []
    for place, row in _rows(path, columns):
        if not isinstance(row, dict | ValueError):
            row = ValueError("a row must be a JSON object.")
        if cleaned := _cleaned(row):
            rows.append((place, cleaned))
    if not rows:
        raise InputError(f"{path}: it holds no questions.")
    return rows


def read_text(path: Path) -> str:
    return _decode(path, _read(path))


def read_json(path: Path) -> Any:
    return _parse(path, read_text(path))


def _rows(path: Path, columns: Collection[str] | None) -> Iterator[tuple[str, Any]]:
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
    return _table(path, text, columns)


def _parquet(path: Path, content: bytes) -> list[Row]:
    # A command that only asks a daemon reads question files too, and need not wait for Arrow.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_table(pa.BufferReader(content)).to_pylist()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path}: the Parquet file is damaged or cut off.") from None


def _table(path: Path, text: str, columns: Collection[str] | None) -> Iterator[tuple[str, Row | ValueError]]:
    lines = io.StringIO(text).readlines()
    # A title, or Excel's "sep=;", may stand above the header. Blank lines in their place keep the numbering.
    above = next((number for number, line in enumerate(lines) if HEADER.search(line)), 0)
    # The header decides, since questions are full of commas.
    separator = max(SEPARATORS, key=next((line for line in lines[above:] if line.strip()), "").count)
    reader = csv.reader([""] * above + lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        filled = (cells for cells in reader if any(cell.strip() for cell in cells))
        header = [as_typed(name).lower() for name in next(filled, [])]
        if not header:
            return
        remarks = _remarks(f"{path}, line {reader.line_num}", header, columns)
        is_spaced = f"{separator} " in "".join(lines[reader.line_num - 1 : reader.line_num])
        for cells in filled:
            place, row = f"line {reader.line_num}", dict(zip(header, cells, strict=False))
            needs_quotes = f"A cell that holds {separator!r} needs quotes."
            if any(cell.strip() for cell in cells[len(header) :]):
                cure = needs_quotes if "question" in header else "The header needs a column named question."
                yield place, ValueError(f"{len(cells)} cells under a header of {len(header)}. {cure}")
            elif remarks and not is_spaced and _runs_on(row.get("question", ""), separator, lines[reader.line_num - 1]):
                yield place, ValueError(f"the question seems to run on into the next column. {needs_quotes}")
            else:
                row |= {name: DECIMAL_COMMA.sub(r"\1.", row[name]) for name in SECONDS if name in row}
                yield place, {name: cell for name, cell in row.items() if name not in remarks}
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV: {error}.") from None


def _remarks(place: str, header: list[str], columns: Collection[str] | None) -> list[str]:
    remarks = [name for name in dict.fromkeys(header) if name and columns is not None and name not in columns]
    if twice := [name for name in header if name and name not in remarks and header.count(name) > 1]:
        raise InputError(f"{place}: two columns are named {twice[0][:80]!r}.")
    if columns and "question" not in header:
        raise InputError(f"{place}: no column is named question.")
    for name in remarks:
        lacking = [one for one in NARROWING if one[0] == name[0] and one not in header and one in (columns or ())]
        # "at (s)" and "since_time" are meant so too.
        for spelling in name, re.split(r"\s*[(\[_]", name)[0]:
            if meant := get_close_matches(spelling, lacking, 1, MISSPELT_LIKENESS):
                raise InputError(f"{place}: name the column {name[:80]!r} {meant[0]!r} if it is that, or else 'note'.")
    if remarks:
        log.warning(f"{place}: these columns are not read: {', '.join(remarks)[:200]}")
    return remarks


def _runs_on(question: str, separator: str, line: str) -> bool:
    """Half a question would be asked, with the other half taken for a remark."""
    return question[-1:].isalnum() and f"{question}{separator} " in line


def _numbered(rows: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        fields = ((key.strip().lower(), _cleaned(field)) for key, field in value.items())
        return {key: field for key, field in fields if key and field not in (None, "")}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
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
