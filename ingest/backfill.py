"""Runs a sense over a stretch of the clip buffer that was shed. Like the senses, it stores nothing."""

from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import TypeVar

from framelore.config.streams import StreamSettings
from framelore.ingest.buffer.segment_reader import Segment
from framelore.ingest.codec.motion import Thumbnail
from framelore.ingest.files.segments import play_frames, play_sound
from framelore.ingest.hearing import Hearing
from framelore.ingest.keyframes.stage import KeyFrameStage
from framelore.ingest.perception import RECORDING_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.media import Frame, Shed
from framelore.ingest.types.observations import Activity, Coverage, KeyFrameReason, Record, Retraction, Sighting
from framelore.models.client import ModelError, Models
from framelore.models.skills import Box

R = TypeVar("R", bound=Record)

LEAD_SECONDS = 5.0
"""Seen before a stretch: the background is learnt, and tracks begin where the stored ones still ran."""
TAIL_SECONDS, MAX_TAIL_SECONDS = 3.0, 10.0
"""Seen after it, to meet the stored tracks; and at most, while something that began in it is undecided."""


@dataclass
class Found:
    """The last revision of each record."""

    records: dict[str, Record] = field(default_factory=dict)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, Coverage) and record.gap == "failed":
                raise ModelError("A model failed.")
            if isinstance(record, Retraction):
                self.records.pop(record.id, None)
            else:
                self.records[record.id] = record

    def all(self, kind: type[R]) -> list[R]:
        return [record for record in self.records.values() if isinstance(record, kind)]


class _KeyFramesWithin(KeyFrameStage):
    """The margins have theirs."""

    def __init__(self, stream: str, settings: StreamSettings, models: Models, stretch: TimeRange) -> None:
        super().__init__(stream, settings, models)
        self._start, self._end = stretch

    async def see(
        self, frame: Frame, thumbnail: Thumbnail, events: set[KeyFrameReason], followed: Sequence[Box]
    ) -> list[Record]:
        # Ids count in milliseconds, and the frames on the two edges are stored.
        is_within = self._start + 0.001 < frame.time < self._end - 0.001
        return await super().see(frame, thumbnail, events, followed) if is_within else []


async def see_again(
    stream: str, settings: StreamSettings, models: Models, segments: Sequence[Segment], stretch: TimeRange,
    played: TimeRange, frozen: IntervalSet,
) -> Found:  # fmt: skip
    """`played` is the stretch with as much of its margins as is held. What was `frozen` is not seen."""
    found = Found()
    sight = Sight(stream, settings, models, RECORDING_CLOCK, _KeyFramesWithin(stream, settings, models, stretch))
    async with aclosing(play_frames(segments, *played, settings)) as frames:
        async for frame in frames:
            if isinstance(frame, Shed) or frozen.touches(frame.time, frame.time):
                found.add([*await sight.flush(), *sight.coverage.close()])
                continue
            async for records in sight.see(frame):
                found.add(records)
            if frame.time >= stretch[1] + TAIL_SECONDS and sight.settled > stretch[1]:
                break
    found.add([*await sight.flush(), *sight.coverage.close()])
    found.add(replace(one, rotate=settings.rotate) for one in (*found.all(Sighting), *found.all(Activity)))  # type: ignore[call-arg]
    return found


async def hear_again(
    stream: str, settings: StreamSettings, models: Models, segments: Sequence[Segment], played: TimeRange, partial: bool
) -> Found:
    """`partial` says that the source has sound which is neither heard nor recorded."""
    found, hearing = Found(), Hearing(stream, settings, models, RECORDING_CLOCK)
    async with aclosing(play_sound(segments, *played)) as sounds:
        async for sound in sounds:
            found.add(await hearing.hear(replace(sound, partial=partial)))
    found.add([*await hearing.flush(), *hearing.coverage.close()])
    return found
