"""How a query refers to a frame or a clip. The daemon decides what their URLs are."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

BUFFERED_ID = re.compile(r"moment\.([\w-]+)\.(-?\d{1,15})", re.ASCII)


@dataclass(frozen=True)
class FrameRef:
    """A stored picture, such as a key frame or a crop, or a frame in the clip buffer."""

    id: str

    @classmethod
    def at(cls, stream: str, time: float) -> Self:
        """The clip buffer's frame at that time."""
        return cls(f"moment.{stream}.{round(time * 1000)}")

    @property
    def buffered(self) -> tuple[str, float] | None:
        """The stream and time of a frame in the clip buffer. None for a stored picture."""
        match = BUFFERED_ID.fullmatch(self.id)
        return (match[1], int(match[2]) / 1000) if match else None


class ClipRef(NamedTuple):
    stream: str
    start: float
    end: float


Linker = Callable[[FrameRef | ClipRef], str]
"""Turns a reference into the link that a reply carries."""
