"""Parses untrusted JSON. Unbounded nesting would overflow the stack of whatever walks it next."""

import math
from typing import Any

from pydantic_core import from_json

MAX_DEPTH = 32
"""Lists and objects inside one another. Our own formats need under ten."""
TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError, whose text names the fault and its place, and never quotes the input."""
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    try:
        value = from_json(content.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        fault = str(error).replace("unexpected end of hex escape", "half of a Unicode character")
        raise ValueError(TOO_DEEP if "recursion" in fault else fault) from None
    _check_nested(value)
    return value


def _check_nested(value: object) -> None:
    """Raises ValueError where it is too deep, or holds a number that JSON can't represent."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(item, float) and not math.isfinite(item) for item in level):
            raise ValueError("a number in it is not finite")
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            return
        level = [item for container in containers for item in container]
    raise ValueError(TOO_DEEP)
