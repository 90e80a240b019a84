"""Which part of the memory is read."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Window:
    streams: tuple[str, ...] = ()
    """Empty is all of them."""
    since: float = -inf
    until: float = inf
    at: float = inf
    """Records are read as they were known at this time."""


@dataclass(frozen=True)
class Extent:
    """The first and last instant that a stream covered."""

    start: float
    end: float
    live: bool
    """False where it is made of recordings alone, whose times are shown as offsets unless it is dated."""
    dated: bool = False
    """A recording's start is the true time of day, or its recordings have time between them, as a camera's clips do."""
