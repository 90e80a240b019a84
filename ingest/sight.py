"""Frames become sightings, key frames and screen text."""

import asyncio
from collections.abc import AsyncIterator, Collection
from math import inf

from framelore.config.streams import StreamSettings
from framelore.ingest.background.activity import ActivityWatcher
from framelore.ingest.background.foreground import Foreground
from framelore.ingest.background.movers import Mover
from framelore.ingest.codec.motion import CutFinder, Thumbnail
from framelore.ingest.keyframes.stage import KEY_FRAME_STAGES, KeyFrameStage
from framelore.ingest.perception import ClockPolicy, Perceiver
from framelore.ingest.tracking.sightings import SightingTracker
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Camera, GapReason, KeyFrameReason, Record, Sighting
from framelore.models.client import ModelError, Models, Priority
from framelore.models.skills import Box

SIGHT_STAGES = KEY_FRAME_STAGES | {"sightings"}
COMING_SECONDS = 1.0
"""Motion this new may yet be an arrival, which has a key frame of its own."""
BLINK_SECONDS = 2.0
"""A blank picture is waited out for this long, as while a camera switches to night mode."""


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
        self._activity = ActivityWatcher(stream, tracking)
        self._camera: Camera | None = None
        self._followed: list[Box] = []
        self._filled_at = -inf
        self._key_frames = key_frames or KeyFrameStage(stream, settings, models)
        self._cuts = CutFinder()
        self._cut = False
        self._time = -inf

    @property
    def settled(self) -> float:
        return min(self._time, self._tracker.unsettled, self._activity.unsettled) if self.flowing else inf

    def resume(self, sightings: list[Sighting]) -> None:
        """Give it those that were open when the last gap began, before the first frame that follows."""
        self._tracker.take_up(sightings)

    def amend(self, whole: Sighting, parts: Collection[str]) -> None:
        """The sightings of these ids have been stored as one, with what was seen late."""
        self._tracker.amend(whole, parts)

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
                records += await self._key_frames.see(frame, thumbnail, events, self._followed)
                self._cut = False
            except ModelError as error:
                self._log_failure(error)
                gap = "failed"
            self._time = frame.time
        self.flowing = True
        coverage = self.coverage.note(self.coverage.joined(frame.time), frame.time, gap, None if gap else self._camera)
        if not coverage and (uncovered or self._needs_coverage(records)):
            coverage = self.coverage.report()
        if coverage and self._eager:
            # Whoever finds that we were watching at a time must also find what was in view then.
            records += await self.peek()
        yield [*records, *coverage]

    async def peek(self) -> list[Record]:
        return [*self._tracker.peek(), *self._activity.peek(), *self._key_frames.peek()] if self.flowing else []

    async def flush(self) -> list[Record]:
        """What was in view at the last frame stays marked as present at its end."""
        if not self.flowing:
            return []
        self.flowing, self._cuts, self._cut = False, CutFinder(), False
        return [*self._tracker.finish(), *self._activity.finish(), *self._key_frames.finish()]

    async def _track(self, frame: Frame, thumbnail: Thumbnail) -> tuple[list[Record], set[KeyFrameReason]]:
        """The tracker's records, and the events in this frame that call for a key frame."""
        # A cut is remembered until a frame after it has been seen.
        self._cut |= await asyncio.to_thread(self._cuts.is_cut, thumbnail)
        before = self._tracker.present
        records: list[Record] = []
        if not thumbnail.blank:
            self._filled_at = frame.time
        if self._tracks and (not thumbnail.blank or frame.time - self._filled_at >= BLINK_SECONDS):
            foreground, movers = await asyncio.to_thread(self._follow, frame, thumbnail)
            self._camera = "fixed" if foreground.fixed else "moving"
            records += await self._tracker.see(frame, thumbnail, foreground, movers, self._cut)
            things = self._tracker.things
            records += await self._activity.see(frame, foreground, things)
            coming = [mover.box for mover in movers if frame.time - mover.start < COMING_SECONDS]
            self._followed = [*coming, *(t.box for t in things if t.moves and not t.parked and foreground.fixed)]
        after = self._tracker.present
        events: dict[KeyFrameReason, object] = {
            "cut": self._cut,
            "arrival": after - before,
            "departure": before - after,
        }
        return records, {event for event in events if events[event]}

    def _follow(self, frame: Frame, thumbnail: Thumbnail) -> tuple[Foreground, list[Mover]]:
        """All that needs no model."""
        foreground = self._activity.subtract(frame, self._cut)
        self._tracker.follow(thumbnail, foreground, self._cut)
        return foreground, self._activity.follow(foreground, self._tracker.things)
