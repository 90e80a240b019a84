"""Frames become sightings, key frames and screen text."""

import asyncio
from collections.abc import AsyncIterator
from math import inf

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.motion import CutFinder, Thumbnail
from framelore.ingest.keyframes.stage import KEY_FRAME_STAGES, KeyFrameStage
from framelore.ingest.perception import ClockPolicy, Perceiver
from framelore.ingest.tracking.sightings import SightingTracker
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import GapReason, KeyFrameReason, Record, Sighting
from framelore.models.client import ModelError, Models, Priority

SIGHT_STAGES = KEY_FRAME_STAGES | {"sightings"}


class Sight(Perceiver):
    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        models: Models,
        policy: ClockPolicy,
        key_frames: KeyFrameStage | None = None,
    ) -> None:
        super().__init__(stream, "sight", policy)
        self._tracks = "sightings" in settings.stages
        tracking, arrivals = (models.on_behalf_of(stream, one) for one in (Priority.TRACKING, policy.arrival_priority))
        self._tracker = SightingTracker(stream, settings, tracking, arrivals)
        self._key_frames = key_frames or KeyFrameStage(stream, settings, models)
        self._cuts = CutFinder()
        self._cut = False
        self._time = -inf

    @property
    def settled(self) -> float:
        return min(self._time, self._tracker.unsettled) if self.flowing else inf

    def resume(self, sightings: list[Sighting]) -> None:
        """Give it those that were open when the last gap began, before the first frame that follows."""
        self._tracker.take_up(sightings)

    async def see(self, frame: Frame) -> AsyncIterator[list[Record]]:
        """Batches of records, each to be stored before the work goes on. A frame on which a model fails is a gap."""
        records: list[Record] = []
        gap: GapReason | None = None
        uncovered = False
        if frame.time > self._time:
            try:
                thumbnail = await asyncio.to_thread(Thumbnail.at, frame)
                records, events = await self._track(frame, thumbnail)
                if records and self._eager:
                    # An arrival must not wait for its key frame.
                    uncovered = self._needs_coverage(records)
                    yield [*records, *self.coverage.report()] if uncovered else records
                    records = []
                records += await self._key_frames.see(frame, thumbnail, events, self._tracker.expecting)
                self._cut = False
            except ModelError as error:
                self._log_failure(error)
                records, gap = [], "failed"
            self._time = frame.time
        self.flowing = True
        coverage = self.coverage.note(self.coverage.joined(frame.time), frame.time, gap)
        if not coverage and (uncovered or self._needs_coverage(records)):
            coverage = self.coverage.report()
        if coverage and self._eager:
            # Whoever finds that we were watching at a time must also find what was in view then.
            records += await self.peek()
        yield [*records, *coverage]

    async def peek(self) -> list[Record]:
        return [*self._tracker.peek(), *self._key_frames.peek()] if self.flowing else []

    async def flush(self) -> list[Record]:
        """What was in view at the last frame stays marked as present at its end."""
        if not self.flowing:
            return []
        self.flowing, self._cuts, self._cut = False, CutFinder(), False
        return [*self._tracker.finish(), *self._key_frames.finish()]

    async def _track(self, frame: Frame, thumbnail: Thumbnail) -> tuple[list[Record], set[KeyFrameReason]]:
        """The tracker's records, and the events in this frame that call for a key frame."""
        # A cut is remembered until a frame after it has been seen.
        self._cut |= await asyncio.to_thread(self._cuts.is_cut, thumbnail)
        before = self._tracker.present
        records = await self._tracker.see(frame, thumbnail, self._cut) if self._tracks else []
        after = self._tracker.present
        events: dict[KeyFrameReason, object] = {
            "cut": self._cut,
            "arrival": after - before,
            "departure": before - after,
        }
        return records, {event for event in events if events[event]}
