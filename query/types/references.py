"""How a query refers to a frame or a clip. The daemon decides what their URLs are."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from framelore.models.skills import Box

BUFFERED_ID = re.compile(r"moment\.([\w-]+)\.(-?\d{1,15})", re.ASCII)
BOX = re.compile(r"\.box-(\d{1,4})-(\d{1,4})-(\d{1,4})-(\d{1,4})\Z", re.ASCII)
"""It ends an id, in thousandths of the frame."""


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
        match = BUFFERED_ID.fullmatch(self.plain.id)
        return (match[1], int(match[2]) / 1000) if match else None

    def boxed(self, box: Box) -> Self:
        """The same picture, with this box drawn on it."""
        edges = (str(round(1000 * min(max(edge, 0), 1))) for edge in box)
        return type(self)(f"{self.plain.id}.box-{'-'.join(edges)}")

    @property
    def box(self) -> Box | None:
        match = BOX.search(self.id)
        return Box(*(int(edge) / 1000 for edge in match.groups())) if match else None

    @property
    def plain(self) -> Self:
        return type(self)(BOX.sub("", self.id))


class ClipRef(NamedTuple):
    stream: str
    start: float
    end: float


Linker = Callable[[FrameRef | ClipRef], str]
"""Turns a reference into the link that a reply carries."""
