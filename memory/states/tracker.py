"""Follows the taught zones of a stream through its footage, and stores their states."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, inf

import structlog

from framelore.config.settings import Settings
from framelore.config.streams import Polygon
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import Picture, Record, record_id, retraction
from framelore.memory.states.classifier import StateClassifier, ZoneCrop, embed_crops, example_crops
from framelore.memory.states.history import ZoneExample, ZoneState, examples_by_zone
from framelore.memory.states.smoothing import SAMPLE_SECONDS, StateSmoother, SteadyState, interval_id, splice
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered
from framelore.models.client import ModelError, Models

log = structlog.get_logger()

BATCH_SAMPLES = 20
"""Frames that are read at once. More decodes less twice, and holds more in memory."""
OVERLAP_SECONDS = 10.0
"""A fresh start goes back this far, so that its first interval joins the stored one."""
MAX_BEHIND_SECONDS = 120.0
"""Live tracking that falls further behind skips to the present, and leaves the interval without a state."""

TrainingSet = Mapping[str, Sequence[ZoneExample]]


async def training_examples(store: Store, settings: Settings, stream: str) -> TrainingSet:
    """The examples of each zone that can be tracked: it is in the settings, and has two states or more."""
    zones = settings.stream(stream).zones
    examples = await examples_by_zone(store, stream) if zones else {}
    return {zone: own for zone, own in examples.items() if zone in zones and len({one.state for one in own}) > 1}


@dataclass
class _Zone:
    name: str
    polygon: Polygon
    classifier: StateClassifier
    smoother: StateSmoother = field(default_factory=StateSmoother)


class ZonePass:
    """One pass forward through a stream, by one set of examples. It stores nothing of a zone that has changed."""

    def __init__(
        self, stream: str, training_set: TrainingSet, settings: Settings, store: Store, models: Models, footage: Footage
    ) -> None:
        self.training_set = training_set
        self._stream = stream
        self._settings = settings
        self._polygons = settings.stream(stream).zones
        self._store = store
        self._models = models
        self._footage = footage
        self._zones: list[_Zone] | None = None
        self._sampled = -inf

    def is_redrawn(self, zone: str) -> bool:
        return self._settings.stream(self._stream).zones.get(zone) != self._polygons[zone]

    async def follow(self, since: float, until: float) -> AsyncIterator[float]:
        """Look at what was watched and is held of the interval. Yields how far it is, after each stored batch."""
        if self._zones is None:
            self._zones = [zone for name in self.training_set if (zone := await self._prepare(name))]
        due = await self._sample_times(since, until)
        for first in range(0, len(due), BATCH_SAMPLES):
            times = due[first : first + BATCH_SAMPLES]
            frames = await self._frames(times)
            for zone in self._zones:
                intervals: list[SteadyState] = []
                for frame in frames:
                    zone_crop = await asyncio.to_thread(ZoneCrop.of, frame, zone.polygon)
                    intervals += zone.smoother.look(frame.time, await zone.classifier.state(zone_crop), frame.image)
                if intervals:
                    await self._keep(zone.name, intervals)
            self._sampled = times[-1]
            yield self._sampled

    async def _prepare(self, name: str) -> _Zone | None:
        zone_crops = await example_crops(self._store, self.training_set[name], self._polygons[name])
        states = [example.state for example in zone_crops]
        if len(set(states)) < 2:
            return None
        vectors = await embed_crops(self._models, list(zone_crops.values()))
        return _Zone(name, self._polygons[name], StateClassifier(self._models, states, vectors))

    async def _sample_times(self, since: float, until: float) -> list[float]:
        """Counted from the stream's start, so that every pass looks at the same frames."""
        extent = (await self._store.extents()).get(self._stream)
        if not extent:
            return []
        steps = {
            step
            for part in await covered(self._store, Window((self._stream,), since - SAMPLE_SECONDS, until), "sight")
            for step in range(
                ceil((part.start - extent.start) / SAMPLE_SECONDS),
                floor((part.end - extent.start) / SAMPLE_SECONDS) + 1,
            )
        }
        times = (extent.start + step * SAMPLE_SECONDS for step in sorted(steps))
        return [time for time in times if time > self._sampled and self._footage.shows(self._stream, time)]

    async def _frames(self, times: Sequence[float]) -> list[Frame]:
        """Each under the time that was asked for."""
        frames = await self._footage.frames(self._stream, times)
        if len(frames) == len(times):
            return [Frame(time, frame.image) for time, frame in zip(times, frames, strict=True)]
        found = {time: frame for time in times for frame in frames if 0 <= time - frame.time < SAMPLE_SECONDS}
        return [Frame(time, frame.image) for time, frame in found.items()]

    async def _keep(self, zone: str, intervals: Sequence[SteadyState]) -> None:
        stream, store = self._stream, self._store
        pictures = {
            interval: await asyncio.to_thread(_picture, stream, zone, interval)
            for interval in intervals
            if interval.image is not None
        }
        window = Window((stream,), min(interval.start for interval in intervals), intervals[-1].end)
        async with store.revising:
            if (await examples_by_zone(store, stream)).get(zone) != self.training_set[zone] or self.is_redrawn(zone):
                return
            after = before = [held for held in await store.read(ZoneState, window) if held.zone == zone]
            for interval in intervals:
                after = splice(after, _interval(stream, zone, interval, pictures.get(interval)))
            ids, shown = {held.id for held in after}, {held.picture for held in after}
            changes: list[Record] = [held for held in after if held not in before]
            changes += [picture for picture in pictures.values() if picture and picture.id in shown]
            changes += [retraction(held) for held in before if held.id not in ids]
            changes += [retraction(held, held.picture) for held in before if held.picture and held.picture not in shown]
            await store.put(changes)


class ZoneTracker:
    """A Layer. It needs only frames, so it does not wait for speech to settle, or for a caption to be written."""

    def __init__(self, stream: str, settings: Settings, store: Store, models: Models, footage: Footage) -> None:
        self._stream = stream
        self._settings = settings
        self._store = store
        self._models = models
        self._footage = footage
        self._pass: ZonePass | None = None
        self._position: float | None = None
        self._seen_until = -inf
        self._live = False
        self._turn = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None
        self._failure = ""

    def seen(self, until: float, live: bool) -> None:
        """Sight has come this far. A live stream is followed at once, in the background."""
        self._seen_until, self._live = max(self._seen_until, until), live
        if live and self._settings.stream(self._stream).zones and (not self._following or self._following.done()):
            self._following = asyncio.create_task(self._follow_live())

    async def advance(self, until: float) -> None:
        if not self._live:
            await self._follow(max(until, self._seen_until))

    async def finish(self, until: float) -> None:
        if self._following:
            await self._following
        await self._follow(max(until, self._seen_until))

    async def _follow_live(self) -> None:
        try:
            while self._position is None or self._position < self._seen_until:
                await self._follow(self._seen_until)
        except Exception as error:
            if str(error) != self._failure:
                log.error("taught states are not tracked", stream=self._stream, cause=str(error))
            self._failure = str(error)

    async def _follow(self, until: float) -> None:
        async with self._turn:
            since = until if self._position is None else self._position
            training_set = await training_examples(self._store, self._settings, self._stream)
            if self._live and training_set and until - since > MAX_BEHIND_SECONDS:
                log.warning("taught states skip ahead", stream=self._stream, seconds=round(until - since))
                since = until - OVERLAP_SECONDS
            if (
                not self._pass
                or self._pass.training_set != training_set
                or any(map(self._pass.is_redrawn, training_set))
            ):
                self._pass = ZonePass(
                    self._stream, training_set, self._settings, self._store, self._models, self._footage
                )
                since -= OVERLAP_SECONDS
            self._position = max(since, until)
            try:
                if training_set and since < until:
                    async for _ in self._pass.follow(since, until):
                        pass
            except ModelError:
                self._pass = None
                raise


def _picture(stream: str, zone: str, interval: SteadyState) -> Picture | None:
    if interval.image is None:
        return None
    key = record_id(Picture, stream, interval.start, f"state.{zone}")
    return Picture(id=key, stream=stream, start=interval.start, end=interval.start, jpeg=to_jpeg(interval.image))


def _interval(stream: str, zone: str, interval: SteadyState, picture: Picture | None) -> ZoneState:
    return ZoneState(
        id=interval_id(stream, zone, interval.start),
        stream=stream,
        start=interval.start,
        end=interval.end,
        known_at=interval.known_at,
        text=f"{zone}: {interval.state}",
        zone=zone,
        state=interval.state,
        picture=picture.id if picture else None,
    )
