from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    """What was checked, such as `disk` or `streams.door`."""
    status: Literal["ok", "warning", "failed"]
    text: str
    """What was found and, unless all is well, what to do. It holds no URL."""
