"""Sound becomes utterances."""

import asyncio
from collections.abc import Awaitable
from math import inf

from framelore.config.streams import StreamSettings
from framelore.ingest.perception import ClockPolicy, Perceiver
from framelore.ingest.speech.multichannel import MultichannelTranscriber
from framelore.ingest.speech.transcriber import Unheard
from framelore.ingest.types.media import Cue, Sound
from framelore.ingest.types.observations import GapReason, Record
from framelore.models.client import ModelError, Models, Priority

# Sound that starts within this of the last sound's end is continuous. Beyond it, the hole is a gap.
SOUND_SLACK_SECONDS = 1.0
# Live sound comes in chunks, so what was said as a question came may be this long on its way.
IN_TRANSIT_SECONDS = 0.45


class Hearing(Perceiver):
    def __init__(self, stream: str, settings: StreamSettings, models: Models, policy: ClockPolicy) -> None:
        super().__init__(stream, "hearing", policy)
        self.failed = False
        """Whether a model failed in the last call."""
        self._transcriber = MultichannelTranscriber(stream, settings, models.on_behalf_of(stream, Priority.TRACKING))

    @property
    def settled(self) -> float:
        return self._transcriber.settled if self.flowing else inf

    async def hear(self, sound: Sound) -> list[Record]:
        span = self.coverage.joined(sound.time, SOUND_SLACK_SECONDS), sound.end
        records = await self._attempt(self._transcriber.hear(sound), span, "other_track" if sound.partial else None)
        self.flowing = True
        return records

    def read(self, cue: Cue) -> None:
        """Live, a passage that subtitles tell is not recognised. A replay has the time for both."""
        if self._eager:
            self._transcriber.subtitled.add(cue)

    async def peek(self) -> list[Record]:
        self.failed = False
        return await self._attempt(self._transcriber.peek()) if self.flowing else []

    async def flush(self) -> list[Record]:
        if not self.flowing:
            return []
        self.flowing = False
        records = await self._attempt(self._transcriber.finish())
        # The records that were due when a model failed come with the next call.
        return [*records, *await self._attempt(self._transcriber.finish())] if self.failed else records

    async def wait_for_sound(self) -> None:
        """That of a moment ago. Without a sentence's last word, a question about it is asked in vain."""
        if self.flowing and self._transcriber.is_listening:
            # The sound that queued behind a transcription comes in after it.
            async with self.lock:
                pass
            await asyncio.sleep(IN_TRANSIT_SECONDS)

    async def _attempt(
        self, work: Awaitable[list[Record]], span: tuple[float, float] | None = None, gap: GapReason | None = None
    ) -> list[Record]:
        """Its records, and the coverage that is due. What a failed model left untranscribed is a gap."""
        try:
            records, self.failed = await work, False
        except ModelError as error:
            self._log_failure(error)
            records, gap, self.failed = [], "failed", True
            if isinstance(error, Unheard):
                span = (error.start, max(error.end, self.coverage.end or 0, *(span or ())))
        if not span:
            return records
        coverage = self.coverage.note(*span, gap)
        if not coverage and self._needs_coverage(records):
            coverage = self.coverage.report()
        return [*records, *coverage]
