"""Questions as they arrive: in a message, or as rows of a file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from framelore.config.errors import InputError, describe_invalid
from framelore.query.messages import Answer, Question

# Far above the longest question with the most options that people write.
MAX_MESSAGE_BYTES = 256 * 1024


class BadMessage(InputError):
    def __init__(self, cause: str, question_id: object = None) -> None:
        super().__init__(cause)
        self.question_id = question_id if isinstance(question_id, str | int) else None

    def answer(self) -> Answer:
        return Answer(
            id=self.question_id, question="", status="error", answer=str(self), error=str(self), bad_input=True
        )


class Busy(BadMessage):
    """The question is fine, and comes too soon."""

    def __init__(self, cause: str, seconds: int, question_id: object = None) -> None:
        super().__init__(f"{cause} Ask again in {seconds} s.", question_id)
        self.headers = {"Retry-After": str(seconds)}


def read_message(message: str | bytes) -> dict[str, Any]:
    if len(message) > MAX_MESSAGE_BYTES:
        raise BadMessage(f"The message is over {MAX_MESSAGE_BYTES} bytes.")
    try:
        fields = from_json(message)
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
    with suppress(UnicodeDecodeError):
        text = payload.decode("utf-8-sig").strip()
        return to_question(read_message(text) if text.startswith(("{", "[")) else {"question": text})
    raise BadMessage("The message is not UTF-8 text.")


def read_question_file(path: Path) -> list[Question | BadMessage]:
    """A bad row is returned as its fault, so that it costs no other row its answer."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    rows: list[Question | BadMessage] = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows.append(to_question(read_message(line)))
        except BadMessage as fault:
            rows.append(BadMessage(f"{path}, line {number}: {fault}", fault.question_id))
    return rows
