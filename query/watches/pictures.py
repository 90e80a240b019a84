"""Watches for what the detector has no class for. The embedder proposes a key frame, and a vision model must agree."""

import asyncio

from framelore.config.errors import InputError
from framelore.ingest.types.geometry import around, zone_stays
from framelore.ingest.types.images import crop
from framelore.ingest.types.observations import KeyFrame, Sighting
from framelore.memory.scenes.monochrome import is_monochrome, names_colour
from framelore.memory.types.window import Window
from framelore.models.client import ModelError
from framelore.models.skills import Box, Image
from framelore.query.tools.phrase_scorer import LIKELY, SAYS_YES, PhraseScorer, measure
from framelore.query.tools.views import FrameView, to_view
from framelore.query.types.context import Citation
from framelore.query.watches.intervals import Interval, Signal, SignalReport, debounced, follows_gap

LOOK_EVERY_SECONDS = 5.0
"""The least time between two looks by a vision model. Less notices sooner, and costs more."""
TRUSTED_SECONDS = 60.0
"""For this long after a yes, the embedder alone says that the object is still there."""
LOOK_COST, EMBEDDING_COST = 0.25, 0.025
"""In a backtest's looks. They are cheap, since nothing stored can stand in for them."""


class PictureSignal(Signal):
    def __post_init__(self) -> None:
        self._scorer: PhraseScorer | None = None
        self._shown: dict[str, bool] = {}
        """By key frame."""
        self._last_look = (-float("inf"), False)
        """The time of the key frame that was last looked at, and what was seen."""

    async def scan(self, window: Window) -> SignalReport:
        store, condition = self.resources.store, self.condition
        ranges = await self.watched(window)
        frames = [frame for frame in await store.read(KeyFrame, window) if frame.vector is not None]
        sightings = await store.read(Sighting, window) if condition.subjects else []
        self._shown = {frame.id: self._shown[frame.id] for frame in frames if frame.id in self._shown}
        held = []
        for frame, following in zip(frames, [*frames[1:], None], strict=False):
            # The stored end of the newest one trails.
            end = frame.end if following else max(frame.end, *(end for start, end in ranges if start <= frame.end), 0)
            if end < self.since - condition.seconds:
                continue
            if frame.id not in self._shown:
                shown = await self._shows(frame, end, sightings)
                if shown is None and not following:
                    continue
                self._shown[frame.id] = bool(shown)
            if self._shown[frame.id]:
                held.append((frame, end))
        intervals = []
        for start, end in debounced([(frame.start, end) for frame, end in held], condition.seconds):
            first = next(frame for frame, _ in held if frame.start == start)
            citation = Citation(self.stream, start, end, "frame", " or ".join(condition.phrases), first.picture)
            resumed = follows_gap(start, ranges, window)
            subject = "" if condition.subjects else None
            intervals.append(Interval(start, end, resumed=resumed, citation=citation, zone=self._zone, subject=subject))
        return SignalReport(intervals, ranges)

    @property
    def _zone(self) -> str | None:
        return self.condition.zone or next((one.zone for one in self.condition.subjects), None)

    async def _shows(self, frame: KeyFrame, end: float, sightings: list[Sighting]) -> bool | None:
        """None where it is too soon for another look. A picture that lasts gets its look later."""
        if (phrase := await self._proposed(frame, sightings)) is None:
            return False
        looked_at, seen = self._last_look
        if seen and not self.condition.served and frame.start - looked_at < TRUSTED_SECONDS:
            return True
        if end - looked_at < LOOK_EVERY_SECONDS:
            return seen or None
        if (image := await self._image(frame)) is None:
            return False
        if names_colour(phrase) and await asyncio.to_thread(is_monochrome, image):
            return False
        verdict = await self.look.judge(image, phrase if self.condition.served else f"There is {phrase}.")
        if verdict is None and self.condition.served:
            raise ModelError("this watch needs the served model, which gave no answer")
        if verdict is None:
            verdict = await self.look.models.chance_of_yes(image, f"Is there {phrase} in this image?") >= SAYS_YES
        self._last_look = max(frame.start, looked_at + LOOK_EVERY_SECONDS), verdict
        return verdict

    async def _proposed(self, frame: KeyFrame, sightings: list[Sighting]) -> str | None:
        condition, zones = self.condition, self.zones
        if condition.served:
            is_there = any(
                start - 1 <= frame.start <= end
                for subject in condition.subjects
                for one in sightings
                if one.label in subject.labels and one.start - 1 <= frame.start <= one.end
                if not (one.as_of(frame.start) or one).in_doubt
                for start, end in (zone_stays(one, zones[subject.zone]) if subject.zone else [(one.start, one.end)])
            )
            return condition.phrases[0] if is_there or not condition.subjects else None
        self._scorer = self._scorer or await measure(self.look.models, condition.phrases)
        view = to_view(frame)
        if condition.zone:
            if (image := await self._image(frame, EMBEDDING_COST)) is None:
                return None
            (vector,) = await self.look.models.embed_images([image])
            view = FrameView(frame.stream, frame.start, frame.end, "close-up", vector=vector)
        lifts = self._scorer.lifts([view])[0]
        return condition.phrases[int(lifts.argmax())] if lifts.max() >= LIKELY else None

    async def _image(self, frame: KeyFrame, cost: float = LOOK_COST) -> Image | None:
        if self.look.spent:
            raise InputError("This watch needs a model to look at too many frames of that time. Try a shorter one.")
        image = await self.look.picture(frame, cost)
        if image is None or not self.condition.zone:
            return image
        return crop(image, around([Box(x, y, x, y) for x, y in self.zones[self.condition.zone]]))
