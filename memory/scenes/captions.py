"""The caption layer: a frame is captioned only where the picture changed."""

import asyncio
from dataclasses import replace
from math import inf
from typing import Literal

import structlog

from framelore.config.settings import Settings
from framelore.ingest.background.kinds import SELF_MOVING
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, Sighting, Utterance, record_id
from framelore.memory.scenes.caption_times import CHECK_SECONDS, CaptionTimes, Visit
from framelore.memory.scenes.captioner import Captioner
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Scene
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import VECTORS
from framelore.memory.views.coverage import SEAM, SightCursor
from framelore.memory.views.pictures import masked_images
from framelore.models.chat import Served
from framelore.models.client import ModelError, Models
from framelore.models.skills import Image

# Seconds after the last word at which a stream counts as having no speech. Less captions every pause.
QUIET_SECONDS = 10.0
# Captions that one step may spend on a live stream's backlog, evenly spread. More leaves it further behind.
MAX_LIVE_CAPTIONS = 6
# Seconds within which a key frame is used as it is, which saves decoding a clip and storing another picture.
FRESH_SECONDS = 1.0

log = structlog.get_logger()


class Captions:
    """A Layer. A caption holds until the next one, a cut or a departure, so a still picture only moves its end."""

    def __init__(
        self, stream: str, settings: Settings, store: Store, models: Models, served: Served, footage: Footage
    ) -> None:
        self.skipped = 0
        """Captions that were due and left out, to keep up with a live stream."""
        self._stream = stream
        self._store = store
        self._footage = footage
        self._captioner = Captioner(stream, settings, store, models, served)
        self._times = CaptionTimes(settings.stream(stream).caption_seconds)
        self._sight: SightCursor | None = None
        self._key_frame: KeyFrame | None = None
        self._last: Caption | None = None
        self._holds = False
        self._reached = self._tried = -inf
        self._live = False
        self._min_spacing = 0.0
        self._failure = ""

    async def advance(self, until: float) -> None:
        self._sight = self._sight or SightCursor(self._store, self._stream, await self._resume(until))
        intervals = await self._sight.advance(until)
        self._min_spacing = sum(part.end - part.start for part in intervals if part.live) / MAX_LIVE_CAPTIONS
        skipped = self.skipped
        for interval in intervals:
            self._live = interval.live
            await self._follow(interval)
        if self.skipped > skipped:
            log.warning("captions are behind, and some were left out", stream=self._stream, skipped=self.skipped)

    async def finish(self, until: float) -> None:
        await self.advance(until)
        self._holds, self._reached = False, -inf

    async def _resume(self, until: float) -> float:
        for caption in await self._store.latest(Caption, Window((self._stream,), until=until), 1):
            self._set_last(caption)
            self._reached = caption.start
        return self._reached

    async def _follow(self, interval: Coverage) -> None:
        if interval.start > self._reached + SEAM:
            self._holds, self._key_frame = False, None
            self._open(interval.start)
        window = Window((self._stream,), interval.start, interval.end)
        frames, scenes = await self._store.read(KeyFrame, window), await self._store.read(Scene, window)
        self._times.expect(await self._visits(window), interval.start)
        changes: list[KeyFrame | Scene] = [*frames, *scenes]
        for change in sorted(changes, key=lambda change: change.start):
            if interval.start <= change.start < interval.end:
                await self._caption_until(change.start)
                await self._note(change)
        await self._caption_until(interval.end)
        await self._hold_until(interval.end)
        self._reached = interval.end

    async def _visits(self, window: Window) -> list[Visit]:
        """Only a fixed camera has any. In film, everyone arrives anew with each cut."""
        seen = await self._store.skim(Sighting, window, {"label": SELF_MOVING}, (*VECTORS, "path"))
        if not (visits := [Visit.of(one) for one in seen if not one.scenery]):
            return []
        since = replace(window, since=min(one.onset for one in visits))
        parts = await self._store.skim(Coverage, since, {"camera": ["moving"]})
        moving = IntervalSet((part.start, part.end) for part in parts)
        return [one for one in visits if not moving.touches(one.onset, one.best)]

    async def _note(self, change: KeyFrame | Scene) -> None:
        if isinstance(change, KeyFrame):
            self._key_frame = change
        if self._last and change.start <= self._last.start:
            return
        if isinstance(change, Scene):
            self._times.note_scene(change.start)
            return
        self._times.changed = True
        if change.reason in ("first", "cut", "departure"):
            await self._hold_until(change.start)
            self._holds = False
        if change.reason == "cut":
            self._times.note_cut(change.start)
        if change.reason == "first":
            self._open(change.start)

    def _open(self, time: float) -> None:
        # A live stream that keeps breaking off may be overloaded, and a caption at each return would make it worse.
        self._times.open(max(time, self._tried + CHECK_SECONDS) if self._live else time)

    async def _caption_until(self, limit: float) -> None:
        while (time := self._times.next) < limit:
            speech = self._times.may_be_due and await self._has_speech(time)
            if not (reason := self._times.take(speech)):
                continue
            if self._live and time - self._tried < self._min_spacing:
                self.skipped += 1
                continue
            self._tried = time
            await self._hold_until(time)
            self._holds = False
            if caption := await self._caption(time, reason):
                self._set_last(caption)
            else:
                self._times.note_failure(time)

    async def _has_speech(self, time: float) -> bool:
        return bool(await self._store.latest(Utterance, Window((self._stream,), time - QUIET_SECONDS, time), 1))

    def _set_last(self, caption: Caption) -> None:
        self._last, self._holds = caption, True
        self._times.note_caption(caption.start, served=caption.made_by == "served")

    async def _hold_until(self, time: float) -> None:
        if self._last and self._holds and time > self._last.end:
            self._last = replace(self._last, end=time)
            await self._store.put([self._last])

    async def _caption(self, time: float, reason: Literal["periodic", "scene"]) -> Caption | None:
        key = record_id(Caption, self._stream, time)
        # An interrupted replay has paid for these already.
        for stored in await self._store.get(Caption, [key]):
            return stored
        if not (view := await self._view(time)):
            return None
        image, picture = view
        try:
            words = await self._captioner.describe(time, image, self._last)
        except ModelError as error:
            if str(error) != self._failure:
                log.error("a caption failed", stream=self._stream, cause=str(error))
            self._failure = str(error)
            return None
        if not words.text:
            return None
        caption = Caption(
            id=key,
            stream=self._stream,
            start=time,
            end=time,
            text=words.text,
            vector=words.vector,
            known_at=time,
            sources=(picture.id, *words.sources),
            made_by=words.made_by,
            reason=reason,
            picture=picture.id,
            entities=words.entities,
        )
        await self._store.put([picture, caption] if picture.start == time else [caption])
        return caption

    async def _view(self, time: float) -> tuple[Image, Picture] | None:
        """The frame at that time from the clip buffer, or else the key frame that stands for it."""
        key_frame = self._key_frame
        fresh = key_frame is not None and time - key_frame.start <= FRESH_SECONDS
        if not fresh and (frame := await self._footage.frame(self._stream, time)):
            key, jpeg = record_id(Picture, self._stream, time, "caption"), await asyncio.to_thread(to_jpeg, frame.image)
            return frame.image, Picture(id=key, stream=self._stream, start=time, end=time, jpeg=jpeg)
        for picture in await self._store.get(Picture, [key_frame.picture] if key_frame else []):
            for image in (await masked_images(self._store, [picture.id])).values():
                return image, picture
        return None
