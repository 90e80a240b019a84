"""The manifest of saved footage: what was asked for, each file with its times and checksum, and what is missing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from framelore.config.settings import Settings
from framelore.daemon.archives.selection import Selection
from framelore.ingest.types.intervals import IntervalSet
from framelore.memory.types.window import Extent, Window
from framelore.memory.views.coverage import gaps
from framelore.query.types.context import Resources

LEAST_GAP_SECONDS = 1.0
"""Less is the step from one frame or file to the next."""

Missing = Literal["offline", "paused", "forgotten", "not_held"]


class Span(BaseModel):
    stream: str
    start: datetime | None = Field(description="In the daemon's time zone. Null for a recording with no date.")
    end: datetime | None
    offset: float | None = Field(description="Seconds from a recording's start. Null for a live stream.")
    duration: float


class FootageGap(Span):
    reason: Missing


class SavedHit(Span):
    kind: str
    text: str | None
    """Only what was heard or read. A caption is a model's guess."""
    file: str | None
    position: float | None
    """Seconds into that file."""


class SavedFile(Span):
    name: str
    bytes: int
    sha256: str
    picture: Literal["copied", "re-encoded"] | None
    sound: bool
    masked: bool


class Preview(BaseModel):
    name: str
    seconds: float
    """Of the footage that is held."""
    ranges: list[Span]
    hits: int
    gaps: list[FootageGap]


class Manifest(BaseModel):
    name: str
    made_by: str
    made_at: datetime
    timezone: str
    streams: dict[str, str]
    """Their titles, by name."""
    search: str | None
    lead: float
    ranges: list[Span]
    files: list[SavedFile]
    gaps: list[FootageGap]
    hits: list[SavedHit]


@dataclass(frozen=True)
class Labels:
    """Times as they stand in a manifest and in a file's name. An undated recording's clock times are made up."""

    settings: Settings
    extents: Mapping[str, Extent]

    def span(self, stream: str, start: float, end: float) -> Span:
        extent = self.extents[stream]
        first, last = (self.clock(time) if extent.live or extent.dated else None for time in (start, end))
        offset = None if extent.live else round(start - extent.start, 3)
        return Span(stream=stream, start=first, end=last, offset=offset, duration=round(end - start, 3))

    def clock(self, time: float) -> datetime:
        return datetime.fromtimestamp(round(time, 3), self.settings.timezone)

    def stem(self, stream: str, time: float) -> str:
        """A stream's name is safe in any file system. The zone's offset tells apart the hour that comes twice."""
        extent = self.extents.get(stream)
        if extent and not (extent.live or extent.dated):
            minutes, seconds = divmod(max(0, int(time - extent.start + 1e-3)), 60)
            return f"{stream}_{minutes // 60}h{minutes % 60:02}m{seconds:02}s"
        return f"{stream}_{self.clock(time):%Y-%m-%d_%H-%M-%S%z}"


async def gaps_of(resources: Resources, selection: Selection, held: Mapping[str, IntervalSet]) -> list[FootageGap]:
    """All that was asked for and is not among `held`."""
    labels, found = Labels(resources.settings, selection.extents), []
    for stream, asked in selection.ranges.items():
        missing = [(start, end) for start, end in asked - held[stream] if end - start >= LEAST_GAP_SECONDS]
        if not missing:
            continue
        unwatched = await gaps(resources.store, Window((stream,), missing[0][0], missing[-1][1]))
        extent = selection.extents[stream]
        causes: dict[Missing, IntervalSet] = {
            "forgotten": resources.footage.hidden.get(stream, IntervalSet()),
            "paused": IntervalSet((one.start, one.end) for one in unwatched if one.gap == "paused"),
            "offline": IntervalSet((one.start, one.end) for one in unwatched if one.gap == "offline")
            | (asked - IntervalSet([(extent.start, extent.end)])),
        }
        for start, end in missing:
            rest, shares = IntervalSet([(start, end)]), Counter[Missing]()
            for reason, spans in causes.items():
                shares[reason], rest = round(1000 * (rest & spans).seconds), rest - spans
            shares["not_held"] = round(1000 * rest.seconds)
            found.append(FootageGap(**dict(labels.span(stream, start, end)), reason=shares.most_common(1)[0][0]))
    return found
