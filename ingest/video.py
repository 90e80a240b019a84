"""Frames become sightings, key frames and screen text."""

import asyncio
from math import inf

from framelore.config.streams import StreamSettings
from framelore.ingest.codec.motion import CutFinder, Thumbnail
from framelore.ingest.keyframes.stage import KeyFrameStage
from framelore.ingest.tracking.sightings import SightingTracker
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import KeyFrameReason, Observe, Record, Sighting
from framelore.models.client import ModelError, Models, Priority


class VideoAnalyser:
    """Sees one stream. What it does depends on the frames and their times alone, never on the clock."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        models: Models,
        hasten: Observe | None = None,
        key_frame_stage: KeyFrameStage | None = None,
    ) -> None:
        """`hasten` gets the records of sightings at once, ahead of a frame's other work, and `see` only the rest."""
        self._hasten = hasten
        self._stages = settings.stages
        prompt = models.on_behalf_of(stream, Priority.ARRIVAL) if hasten else None
        self._sighting_tracker = SightingTracker(
            stream, settings, models.on_behalf_of(stream, Priority.TRACKING), prompt
        )
        self._key_frame_stage = key_frame_stage or KeyFrameStage(stream, settings, models)
        self._cuts = CutFinder()
        self._cut = False
        self._time = -inf
        self._turn = asyncio.Lock()

    @property
    def settled(self) -> float:
        """No new record will start before this."""
        return min(self._time, self._sighting_tracker.unsettled)

    def take_up(self, sightings: list[Sighting]) -> None:
        """Give it those that were open when watching last stopped, before the first frame that follows."""
        self._sighting_tracker.take_up(sightings)

    async def see(self, frame: Frame) -> list[Record]:
        """Raises ModelError where the detector fails: that frame is not seen, and the next may be."""
        async with self._turn:
            if frame.time <= self._time:
                return []
            thumbnail = await asyncio.to_thread(Thumbnail.at, frame)
            # A cut is remembered until a frame after it has been seen.
            self._cut |= await asyncio.to_thread(self._cuts.is_cut, thumbnail)
            records: list[Record] = []
            before = self._sighting_tracker.present
            if "sightings" in self._stages:
                try:
                    records += await self._sighting_tracker.see(frame, thumbnail, self._cut)
                except ModelError:
                    # Nothing will start before an unseen frame either.
                    self._time = frame.time
                    raise
                if records and self._hasten:
                    await self._hasten(records)
                    records = []
            after = self._sighting_tracker.present
            events: dict[KeyFrameReason, object] = {
                "cut": self._cut,
                "arrival": after - before,
                "departure": before - after,
            }
            reasons = {event for event in events if events[event]}
            records += await self._key_frame_stage.see(frame, thumbnail, reasons, self._sighting_tracker.expecting)
            self._time, self._cut = frame.time, False
            return records

    async def peek(self) -> list[Record]:
        """The open records, brought up to the last frame."""
        async with self._turn:
            return [*self._sighting_tracker.peek(), *self._key_frame_stage.peek()]

    async def finish(self) -> list[Record]:
        """Close all that is open. What was in view at the last frame stays marked as present at its end."""
        async with self._turn:
            self._cuts, self._cut = CutFinder(), False
            return [*self._sighting_tracker.finish(), *self._key_frame_stage.finish()]
