"""Runs a stream's media through its senses, and accounts for every second of it."""

import asyncio
from collections.abc import Awaitable, Callable
from math import inf

import structlog

from framelore.config.streams import StreamSettings
from framelore.ingest.coverage import CoverageLog
from framelore.ingest.keyframes.stage import KeyFrameStage
from framelore.ingest.speech.multichannel import Hearing
from framelore.ingest.speech.transcriber import Unheard, from_cue
from framelore.ingest.types.media import Cue, Frame, Media, Sense, Sound
from framelore.ingest.types.observations import GapReason, Observe, Record, Sighting
from framelore.ingest.video import VideoAnalyser
from framelore.models.client import ModelError, Models

log = structlog.get_logger()

Recall = Callable[[float], Awaitable[list[Sighting]]]
"""Gives the stored sightings that were open when watching last stopped before a time."""

# Sound that starts within this of the last sound's end is continuous. Beyond it, the hole is a gap.
SOUND_SLACK_SECONDS = 1.0
# Live sound comes in chunks, so what was said as a question came may be this long on its way.
ON_ITS_WAY_SECONDS = 0.45


class Channel:
    """One sense. Its calls take turns, since the watcher and the listener keep state between them."""

    def __init__(
        self,
        stream: str,
        sense: Sense,
        organ: VideoAnalyser | Hearing,
        observe: Observe,
        live: bool,
        recall: Recall | None = None,
    ) -> None:
        self._recall = recall
        self._live = live
        self._stream = stream
        self._organ = organ
        self._observe = observe
        self._coverage = CoverageLog(stream, sense, live)
        self._turn = asyncio.Lock()
        self._flowing = self._hastened = False
        self._last_failure = ""

    @property
    def settled(self) -> float:
        return self._organ.settled if self._flowing else inf

    async def take(self, media: Frame | Sound) -> None:
        async with self._turn:
            organ = self._organ
            if not self._flowing:
                # The gap before, if there was one, lasted until now.
                await self._observe([*self._coverage.carry_on(media.time), *self._coverage.close()])
                if self._recall and isinstance(organ, VideoAnalyser):
                    organ.take_up(await self._recall(media.time))
            if isinstance(media, Frame) and isinstance(organ, VideoAnalyser):
                await self._step(organ.see(media), (self._joined(media.time, inf), media.time))
            elif isinstance(media, Sound) and not isinstance(organ, VideoAnalyser):
                stretch = self._joined(media.time, SOUND_SLACK_SECONDS), media.end
                await self._step(organ.hear(media), stretch, "other_track" if media.partial else None)
            self._flowing = True

    async def catch_up(self, until: float | None = None) -> bool:
        """Store what is still open, and say if that worked. With `until`, nothing more is coming before that time."""
        async with self._turn:
            worked = not self._flowing or await self._step(self._organ.peek())
            await self._observe([*self._reach(until), *self._coverage.report()])
            return worked

    @property
    def unreported(self) -> float:
        """Seconds that have been taken in, and that the memory does not know of."""
        return self._coverage.unreported

    async def hear_out(self) -> None:
        """Wait for the sound of a moment ago. Without a sentence's last word, a question about it is asked in vain."""
        if not isinstance(self._organ, VideoAnalyser) and self._flowing and self._organ.is_listening:
            # The sound that queued behind a transcription comes in after it.
            async with self._turn:
                pass
            await asyncio.sleep(ON_ITS_WAY_SECONDS)

    async def miss(self, start: float, end: float, reason: GapReason) -> None:
        async with self._turn:
            await self._end_flow()
            await self._observe(self._coverage.note(min(self._joined(start, inf), end), end, reason))

    async def finish(self, until: float | None = None) -> None:
        async with self._turn:
            await self._end_flow()
            await self._observe([*self._reach(until), *self._coverage.close()])

    async def hasten(self, records: list[Record]) -> None:
        """Store these from within a step."""
        self._hastened |= (is_uncovered := self._is_uncovered(records))
        await self._observe([*records, *self._coverage.report()] if is_uncovered else records)

    def _is_uncovered(self, records: list[Record]) -> bool:
        """After a crash, what was told of would lie in a gap."""
        return any(record.start > (self._coverage.end or 0) - self.unreported for record in records)

    def _reach(self, until: float | None) -> list[Record]:
        return self._coverage.carry_on(until) if until else []

    def _joined(self, time: float, slack: float) -> float:
        last = self._coverage.end
        return last if last is not None and abs(time - last) <= slack else time

    async def _end_flow(self) -> None:
        if self._flowing:
            self._flowing = False
            if not await self._step(self._organ.finish()):
                # The records that were due when a model failed come with the next call.
                await self._step(self._organ.finish())

    async def _step(
        self, work: Awaitable[list[Record]], stretch: tuple[float, float] | None = None, gap: GapReason | None = None
    ) -> bool:
        try:
            records = await work
        except ModelError as error:
            if str(error) != self._last_failure:
                log.error("a model failed, which leaves a gap", stream=self._stream, cause=str(error))
            records, gap, self._last_failure = [], "failed", str(error)
            if isinstance(error, Unheard):
                stretch = (error.start, max(error.end, self._coverage.end or 0, *(stretch or ())))
        if stretch:
            covered = self._coverage.note(*stretch, gap)
            if self._live and not covered and (self._hastened or self._is_uncovered(records)):
                covered = self._coverage.report()
            if self._live and covered and isinstance(self._organ, VideoAnalyser):
                # Whoever finds that we were watching at a time must also find what was in view then.
                records = [*records, *await self._organ.peek()]
            records, self._hastened = [*records, *covered], False
        if records:
            await self._observe(records)
        return gap != "failed"


class Perception:
    """The senses that a stream's stages call for."""

    def __init__(
        self,
        stream: str,
        settings: StreamSettings,
        models: Models,
        observe: Observe,
        live: bool,
        recall: Recall,
        key_frame_stage: KeyFrameStage | None = None,
    ) -> None:
        self._stream = stream
        self._observe = observe
        self.channels: dict[Sense, Channel] = {}
        if settings.stages & {"sightings", "key_frames", "captions", "screen_text"}:
            watcher = VideoAnalyser(stream, settings, models, self._hasten if live else None, key_frame_stage)
            self.channels["sight"] = Channel(stream, "sight", watcher, observe, live, recall)
        if "speech" in settings.stages:
            self.channels["hearing"] = Channel(stream, "hearing", Hearing(stream, settings, models), observe, live)

    def settled(self, now: float) -> float:
        """No observation is still to come that starts before this."""
        return min([now, *(channel.settled for channel in self.channels.values())])

    async def take(self, media: Media) -> None:
        if isinstance(media, Cue):
            await self._observe([from_cue(self._stream, media)])
        elif channel := self.channels.get(sense_of(media)):
            await channel.take(media)

    async def catch_up(self, until: float | None = None) -> None:
        for channel in self.channels.values():
            await channel.catch_up(until)

    async def finish(self, until: float | None = None) -> None:
        for channel in self.channels.values():
            await channel.finish(until)

    async def _hasten(self, records: list[Record]) -> None:
        await self.channels["sight"].hasten(records)


def sense_of(media: Media) -> Sense:
    return "sight" if isinstance(media, Frame) else "hearing"
