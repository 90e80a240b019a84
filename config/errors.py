"""Errors whose text is written for the user."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_ERRORS_SHOWN = 5


class FrameloreError(Exception):
    """A failure with a known cause. It is shown as one line, with no traceback."""


class InputError(FrameloreError):
    """Wrong usage, settings or input, which the user can fix."""


class NotFound(InputError):
    """Nothing has that name."""


class Conflict(InputError):
    """The request is well formed, and clashes with what is there."""


def first_cause(fault: BaseException) -> str:
    """The text of the first error in a group, however deeply task groups have nested it."""
    return first_cause(fault.exceptions[0]) if isinstance(fault, BaseExceptionGroup) else str(fault)


def describe_invalid(error: "ValidationError") -> str:
    """Name each wrong key and say why, without repeating its value, which may be a secret."""
    faults: dict[str, str] = {}
    for fault in error.errors(include_input=False):
        key = ".".join(str(part)[:80] for part in fault["loc"] if part != "[key]")
        reason = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        faults.setdefault(key, f"{key}: {reason}" if key else reason)
    return "; ".join(list(faults.values())[:MAX_ERRORS_SHOWN])
