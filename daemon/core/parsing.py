"""Questions as they arrive: in a message, or as rows of a file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

from pydantic import ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.config.safe_json import parse_json
from framelore.query.evaluation.rows import read_text, rows_and_faults
from framelore.query.types.messages import MAX_NAME_CHARACTERS, Answer, Question

# Far above the longest question with the most options that people write.
MAX_MESSAGE_BYTES = 256 * 1024
TABLE_SUFFIXES = (".csv", ".tsv")


class BadMessage(InputError):
    def __init__(self, cause: str, question_id: object = None) -> None:
        super().__init__(cause)
        self.question_id = question_id if _is_id(question_id) else None

    def answer(self) -> Answer:
        return Answer(
            id=self.question_id, question="", status="error", answer=str(self), error=str(self), bad_input=True
        )


class Busy(BadMessage):
    """The question is fine, and comes too soon."""

    def __init__(self, cause: str, seconds: int, question_id: object = None) -> None:
        super().__init__(f"{cause} Ask again in {seconds} s.", question_id)
        self.headers = {"Retry-After": str(seconds)}


def _is_id(value: object) -> TypeGuard[str | int]:
    return isinstance(value, int) or (isinstance(value, str) and len(value) <= MAX_NAME_CHARACTERS)


def _check_size(message: str | bytes) -> None:
    if len(message.encode(errors="replace") if isinstance(message, str) else message) > MAX_MESSAGE_BYTES:
        raise BadMessage(f"The message is over {MAX_MESSAGE_BYTES} bytes.")


def read_message(message: str | bytes) -> dict[str, Any]:
    _check_size(message)
    try:
        fields = parse_json(message)
    except ValueError as error:
        raise BadMessage(f"The message is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise BadMessage('The message must be a JSON object, such as {"question": "Is anyone there?"}.')
    return fields


def to_question(fields: dict[str, Any]) -> Question:
    try:
        return Question.model_validate(fields)
    except ValidationError as error:
        raise BadMessage(describe_invalid(error), fields.get("id")) from None


def read_plain_or_json(payload: bytes) -> Question:
    _check_size(payload)
    with suppress(UnicodeDecodeError):
        text = payload.decode("utf-8-sig").strip()
        return to_question(read_message(text) if text.startswith(("{", "[")) else {"question": text})
    raise BadMessage("The message is not UTF-8 text.")


def read_question_file(path: Path) -> list[Question | BadMessage]:
    """JSON lines, a JSON list or a table. A bad row is returned as its error, and the other rows are still answered."""
    questions: list[Question | BadMessage] = []
    for place, row in _rows(path):
        try:
            if isinstance(row, ValueError):
                raise BadMessage(str(row))
            questions.append(to_question(read_message(row) if isinstance(row, str) else row))
        except BadMessage as error:
            questions.append(BadMessage(f"{path}, {place}: {error}", error.question_id))
    if not questions:
        raise InputError(f"{path}: it holds no questions.")
    return questions


def _rows(path: Path) -> Sequence[tuple[str, str | dict[str, Any] | ValueError]]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        rows = rows_and_faults(path, Question.model_fields)
        for _, row in rows:
            if isinstance(row, dict):
                row |= {key: read(row[key]) for key, read in (("streams", _names), ("options", _listed)) if key in row}
        return rows
    text = read_text(path)
    if re.match(r"\s*\[\s*\{", text):
        return rows_and_faults(path)
    return [(f"line {number}", line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _names(cell: object) -> object:
    """No stream's name holds a comma or a space, so these need no JSON."""
    is_plain = isinstance(cell, str) and not cell.startswith("[")
    return (re.findall(r"[^\s,;|]+", str(cell)) or cell) if is_plain else _listed(cell)


def _listed(cell: object) -> object:
    """A cell holds a list as JSON. What is not that is left for the Question to refuse."""
    with suppress(ValueError):
        return parse_json(cell) if isinstance(cell, str) else cell
    return cell
