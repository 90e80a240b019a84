"""A camera's clip often repeats the last seconds of the one before. Taken in twice, one visitor would be two."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Self

from framelore.daemon.replay.start_times import SLACK_SECONDS
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Cue, Frame, Media, Sense, Sound
from framelore.ingest.types.observations import Recording, Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered
from framelore.models.skills import SAMPLE_RATE


@dataclass(frozen=True)
class Overlap:
    """What the stream has of a recording's time from its other recordings."""

    seen: IntervalSet
    heard: IntervalSet
    said: list[Utterance]

    @classmethod
    async def of(cls, store: Store, recording: Recording) -> Self:
        window = Window((recording.stream,), recording.start, recording.end)
        others = [one for one in await store.read(Recording, window) if one.id != recording.id and one.complete]
        shared = IntervalSet((one.start, one.end) for one in others) & IntervalSet([(recording.start, recording.end)])
        if not shared:
            return cls(shared, shared, [])

        async def taken_in(sense: Sense) -> IntervalSet:
            return shared & IntervalSet((part.start, part.end) for part in await covered(store, window, sense))

        # What only seems to overlap, since times are rounded, may hold a word.
        heard = IntervalSet((start, end) for start, end in await taken_in("hearing") if end - start > SLACK_SECONDS)
        said = [one for one in await store.read(Utterance, window) if shared.touches(one.start, one.start)]
        return cls(await taken_in("sight"), heard, said)

    async def left_out(self, source: AsyncGenerator[Media]) -> AsyncGenerator[Media]:
        standing: Frame | None = None
        async with aclosing(source):
            async for media in source:
                if standing and media.time >= standing.time:
                    if media.time > standing.time or not isinstance(media, Frame):
                        yield standing
                    standing = None
                if isinstance(media, Frame):
                    if until := next((end for start, end in self.seen if start <= media.time < end), None):
                        # A still scene gives few frames, and the wait for the next would be a gap.
                        standing = replace(media, time=until)
                    else:
                        yield media
                elif isinstance(media, Sound) and self.heard.touches(media.time, media.end):
                    for start, end in self.heard.outside(media.time, media.end):
                        first, last = (round((time - media.time) * SAMPLE_RATE) for time in (start, end))
                        if first < last:
                            yield replace(media.cut(first, last), time=start)
                elif not (isinstance(media, Cue) and self._is_said(media)):
                    yield media

    def _is_said(self, cue: Cue) -> bool:
        return any(one.text == cue.text and one.start < cue.end and cue.time < one.end for one in self.said)
