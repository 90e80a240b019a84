"""One stream's way from media to memory: the senses make records, which are stored and built on.

`streams/runner.py` drives it on the wall clock, and `replay/runner.py` on a recording's clock.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from framelore.ingest.hearing import Hearing
from framelore.ingest.keyframes.stage import KeyFrameStage
from framelore.ingest.perception import ClockPolicy, Perceiver
from framelore.ingest.sight import SIGHT_STAGES, Sight
from framelore.ingest.speech.transcriber import from_cue
from framelore.ingest.tracking.endings import WAIT_SECONDS
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.media import Cue, Frame, Media, Sense, Sound
from framelore.ingest.types.observations import Activity, GapReason, Record, Sighting
from framelore.memory.builder import MemoryBuilder
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import left_open
from framelore.memory.views.coverage import gaps
from framelore.models.client import Priority
from framelore.query.types.context import Resources

OnStored = Callable[[list[Record]], Awaitable[None]]
Step = Callable[[], Awaitable[None]]


class Executor:
    """Says when the steps that write to memory run. This one runs each at once, in its caller's task."""

    async def submit(self, step: Step, repeatable: bool = False) -> None:
        """A `repeatable` step builds on what is stored, so a later run can make up for it."""
        await step()


class Pipeline:
    """Calls for one sense take turns. The other sense, and the building of memory, may run meanwhile."""

    def __init__(
        self,
        stream: str,
        resources: Resources,
        policy: ClockPolicy,
        on_stored: OnStored,
        key_frames: KeyFrameStage | None = None,
        executor: Executor | None = None,
    ) -> None:
        settings, models = resources.settings.stream(stream), resources.models
        self.sight = Sight(stream, settings, models, policy, key_frames) if settings.stages & SIGHT_STAGES else None
        self.hearing = Hearing(stream, settings, models, policy) if "speech" in settings.stages else None
        both: dict[Sense, Perceiver | None] = {"sight": self.sight, "hearing": self.hearing}
        self.senses = {name: sense for name, sense in both.items() if sense}
        """Those that the stream's stages call for."""
        self._stream = stream
        self._rotate = settings.rotate
        self._store = resources.store
        self._on_stored = on_stored
        self._executor = executor or Executor()
        building = models.on_behalf_of(stream, Priority.MEMORY)
        self.memory = MemoryBuilder(
            stream, resources.settings, resources.store, building, resources.served, resources.footage
        )

    async def take(self, media: Media) -> None:
        match media:
            case Frame() if self.sight:
                await self._see(self.sight, media)
            case Sound() if self.hearing:
                await self._hear(self.hearing, media)
            case Cue():
                await self.store([from_cue(self._stream, media)])
                if self.hearing:
                    self.hearing.read(media)

    async def miss(self, sense: Perceiver, start: float, end: float, reason: GapReason) -> None:
        async with sense.lock:
            await self.store(await sense.flush())
            await self.store(sense.coverage.note(min(sense.coverage.joined(start), end), end, reason))

    async def catch_up(self, sense: Perceiver, until: float | None = None) -> None:
        """Store what is still open. With `until`, no more media is coming before that time."""
        async with sense.lock:
            await self.store(await sense.peek())
            await self.store([*sense.coverage.extend(until), *sense.coverage.report()])

    async def end(self, *senses: Perceiver, until: float | None = None) -> None:
        """No more media is coming: close and store what is open."""
        for sense in senses:
            async with sense.lock:
                await self.store(await sense.flush())
                await self.store(sense.coverage.close(until))

    async def store(self, records: list[Record]) -> None:
        if self._rotate:
            records = [replace(r, rotate=self._rotate) if isinstance(r, Sighting | Activity) else r for r in records]
        if records:
            await self._executor.submit(partial(self._write, records))

    async def build(self, until: float) -> None:
        """Build memory's layers up to that time, or as far as the senses have settled."""
        settled = min([until, *(sense.settled for sense in self.senses.values())])
        await self._executor.submit(partial(self.memory.advance, settled), repeatable=True)

    async def finish(self, until: float) -> None:
        """Once the senses have ended, build the rest and close each layer's last record."""
        await self._executor.submit(partial(self.memory.finish, until), repeatable=True)

    async def _see(self, sight: Sight, frame: Frame) -> None:
        async with sight.lock:
            if not sight.flowing:
                # The gap before, if there was one, lasted until now.
                await self.store(sight.coverage.close(frame.time))
                await self._resume(sight, frame.time)
            async for records in sight.see(frame):
                await self.store(records)

    async def _resume(self, sight: Sight, time: float) -> None:
        """Who stands there after a shed gap may be someone else. Only its clips can tell, so backfill joins them."""
        earlier = [turned(one, self._rotate) for one in await left_open(self._store, self._stream, time)]
        people = [one for one in earlier if one.label == "person" and not one.scenery]
        missed = (
            await gaps(self._store, Window((self._stream,), min(one.end for one in people), time)) if people else []
        )
        shed = IntervalSet((one.start, one.end) for one in missed if (one.sense, one.gap) == ("sight", "shed"))
        lost = [one for one in people if (shed & IntervalSet([(one.end, time)])).seconds > WAIT_SECONDS["hidden"]]
        await self.store([replace(one, present=False, awaited=False, carried_over=True) for one in lost])
        sight.resume([one for one in earlier if one not in lost])

    async def _hear(self, hearing: Hearing, sound: Sound) -> None:
        async with hearing.lock:
            if not hearing.flowing:
                await self.store(hearing.coverage.close(sound.time))
            await self.store(await hearing.hear(sound))

    async def _write(self, records: list[Record]) -> None:
        await self.memory.observe(records)
        await self._on_stored(records)
