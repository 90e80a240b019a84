"""How long, and how much, is kept."""

from pydantic import ByteSize, Field

from framelore.config.section import Section

DAY_SECONDS = 24 * 3600
USUAL_FREE_BYTES = 2_000_000_000
"""Room for the tables' compaction, and for the machine's other work. More shortens the video on a small disk."""


class ClipSettings(Section):
    """The bounds of one stream's clip buffer."""

    max_hours: float = Field(24, gt=0)
    max_bytes: ByteSize = Field(ByteSize(5_000_000_000), gt=0)
    alert_days: float = Field(30, ge=0)
    """How long the video of an alert stays."""


class FrameBounds(Section):
    """Of one stream's stored pictures."""

    max_days: float = Field(30, gt=0)
    max_bytes: ByteSize = Field(ByteSize(5_000_000_000), gt=0)


class MemoryBounds(Section):
    """Of all else that is remembered of one stream."""

    max_days: float = Field(365, gt=0)
    max_bytes: ByteSize = Field(ByteSize(10_000_000_000), gt=0)


class DiskSettings(Section):
    min_free_bytes: ByteSize | None = Field(None, ge=0)

    def floor(self, disk_bytes: int) -> int:
        """The bytes that are kept free on a disk of that size."""
        return min(USUAL_FREE_BYTES, disk_bytes // 10) if self.min_free_bytes is None else self.min_free_bytes
