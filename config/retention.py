"""Retention: how long, and how much, is kept."""

from math import inf

from pydantic import ByteSize, Field

from framelore.config.base import Section

DAY_SECONDS = 24 * 3600
DEFAULT_FREE_BYTES = 2_000_000_000
"""Room for the tables' compaction, and for the machine's other work. More shortens the video on a small disk."""

Pair = tuple[float, float]
"""Two ages, or the two cutoff times that they give. The second is for alerts' video, or for imported recordings."""


class ClipSettings(Section):
    """The bounds of one stream's clip buffer."""

    max_hours: float = Field(24, gt=0)
    max_bytes: ByteSize = Field(ByteSize(5_000_000_000), gt=0)
    alert_days: float = Field(30, ge=0)
    """How long the video of an alert stays."""

    @property
    def ages(self) -> Pair:
        """In seconds."""
        buffered = self.max_hours * 3600
        return buffered, max(buffered, self.alert_days * DAY_SECONDS)


class Bounds(Section):
    """Imported recordings are subject only to bounds that the user set, and not to the built-in defaults."""

    max_days: float
    max_bytes: ByteSize

    @property
    def ages(self) -> Pair:
        """In seconds."""
        seconds = self.max_days * DAY_SECONDS
        return seconds, seconds if "max_days" in self.model_fields_set else inf

    @property
    def counts_imported_bytes(self) -> bool:
        return "max_bytes" in self.model_fields_set


class FrameBounds(Bounds):
    """Of one stream's stored pictures."""

    max_days: float = Field(30, gt=0)
    max_bytes: ByteSize = Field(ByteSize(5_000_000_000), gt=0)


class MemoryBounds(Bounds):
    """Of all else that is remembered of one stream."""

    max_days: float = Field(365, gt=0)
    max_bytes: ByteSize = Field(ByteSize(10_000_000_000), gt=0)


class DiskSettings(Section):
    min_free_bytes: ByteSize | None = Field(None, ge=0)

    def floor(self, disk_bytes: int) -> int:
        """The bytes that are kept free on a disk of that size."""
        return min(DEFAULT_FREE_BYTES, disk_bytes // 10) if self.min_free_bytes is None else self.min_free_bytes


def least(one: Pair, other: Pair) -> Pair:
    return min(one[0], other[0]), min(one[1], other[1])
