"""Turns what moves without a name, and what is left or taken, into records."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

import structlog

from framelore.ingest.background.foreground import Foreground, Thing
from framelore.ingest.background.kinds import KindClassifier, Opinion
from framelore.ingest.background.left_taken import Change, ChangeFinder
from framelore.ingest.background.model import Background
from framelore.ingest.background.movers import Mover, Movers
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import area, share_inside, square_around
from framelore.ingest.types.images import crop, to_jpeg
from framelore.ingest.types.media import Frame
from framelore.ingest.types.observations import (
    Activity,
    ActivityKind,
    BroadName,
    PathPoint,
    Picture,
    Record,
    record_id,
    retraction,
)
from framelore.models.client import ModelError, Models
from framelore.models.skills import Box, Image, Vector

log = structlog.get_logger()

NAMING_SECONDS = 0.9
"""The detector has this long to name a thing before it is told as unnamed."""
WITHDRAW_SECONDS = 3.0
"""A sighting takes the place of the activity that led up to it, unless that lasted longer."""
REVISE_SECONDS = 2.0
MAX_VIEWS, LARGER = 4, 1.5
"""A moving thing is embedded again when its box is this many times as large as before."""
VIEWS_PER_SECOND, VIEWS_BURST = 0.5, 10
"""The most crops that are embedded. In a storm, activity is told later."""
NO_THING = 0.8
"""The embedder's chance of light, plants or furniture at which nothing was left or taken."""


@dataclass
class _Told:
    record: Activity
    picture: Picture
    size: float
    views: list[Vector] = field(default_factory=list)


class ActivityWatcher:
    """For each frame: `subtract`, `follow` once the tracks have moved on, and `see` once the detector has looked."""

    def __init__(self, stream: str, models: Models) -> None:
        self._stream = stream
        self._models = models
        self._kinds = KindClassifier(models)
        self._budget = CallBudget(VIEWS_PER_SECOND, VIEWS_BURST)
        self._background, self._movers, self._changes = Background(), Movers(), ChangeFinder()
        self._told: dict[Mover, _Told] = {}
        self._ended: list[Mover] = []
        self._time = -inf

    @property
    def unsettled(self) -> float:
        """The earliest start that a record yet to be made may have."""
        untold = (mover.start for mover in self._movers.open if mover not in self._told and not mover.on_screen)
        return min([self._changes.unsettled(self._time), *untold])

    def subtract(self, frame: Frame, cut: bool) -> Foreground:
        self._time = frame.time
        return self._background.subtract(frame, cut)

    def follow(self, foreground: Foreground, things: Sequence[Thing]) -> list[Mover]:
        """What moves in this frame and is no sighting."""
        self._ended += self._movers.update(foreground, things)
        return [mover for mover in self._movers.open if mover.end == foreground.time]

    async def see(self, frame: Frame, foreground: Foreground, things: Sequence[Thing]) -> list[Record]:
        records = self._close(self._ended)
        self._ended = []
        for mover in self._movers.open:
            if mover.end == frame.time and _is_activity(mover, things):
                records += await self._tell(mover, frame)
        unnamed = [Thing(mover.box, "", mover.start) for mover in self._told]
        for change in await asyncio.to_thread(self._changes.find, foreground, [*things, *unnamed]):
            records += await self._tell_change(change, frame)
            self._background.absorb(change.box, frame)
        await asyncio.to_thread(self._background.learn, frame, [*things, *unnamed])
        return records

    def peek(self) -> list[Record]:
        return [replace(told.record, end=mover.end, path=tuple(mover.path)) for mover, told in self._told.items()]

    def finish(self) -> list[Record]:
        records = self._close([*self._ended, *self._movers.end_all()])
        self._background, self._changes, self._ended = Background(), ChangeFinder(), []
        return records

    def _close(self, movers: list[Mover]) -> list[Record]:
        records: list[Record] = []
        for mover in movers:
            if not (told := self._told.pop(mover, None)):
                continue
            if mover.became and mover.became.start - mover.start <= WITHDRAW_SECONDS:
                records += [retraction(told.record), retraction(told.picture)]
            else:
                records.append(replace(told.record, end=mover.end, path=tuple(mover.path), ongoing=False))
        return records

    async def _tell(self, mover: Mover, frame: Frame) -> list[Record]:
        told, size = self._told.get(mover), area(mover.box)
        wants_view = not told or (size > LARGER * told.size and len(told.views) < MAX_VIEWS)
        if not wants_view or self._budget.left(frame.time) < 1:
            if not told or mover.end - told.record.end < REVISE_SECONDS:
                return []
            told.record = replace(told.record, end=mover.end, path=tuple(mover.path))
            return [told.record]
        self._budget.spend(frame.time)
        image = await asyncio.to_thread(frame.part, square_around(mover.box, frame.image))
        views, opinion = await self._classify(image, told.views if told else [])
        key = record_id(Activity, self._stream, mover.start, f"moved-{mover.number}")
        picture = await self._picture(key, frame.time, image)
        record = self._record(key, "moved", mover.start, mover.end, mover.path, picture, views, opinion)
        self._told[mover] = _Told(replace(record, ongoing=True), picture, size, views)
        return [picture, self._told[mover].record, *([retraction(told.picture)] if told else [])]

    async def _tell_change(self, change: Change, frame: Frame) -> list[Record]:
        if not change.kind:
            return []
        around = square_around(change.box, frame.image)
        image = frame.part(around) if change.kind == "left" else crop(self._background.plate, around)
        views, opinion = await self._classify(image, [])
        named = tuple(thing.sighting for thing in change.visitors if thing.sighting)
        carried = opinion is not None and opinion.name in ("bag", "parcel")
        if not (named or carried) or (opinion and opinion.of("bag", "parcel") < 1 - NO_THING):
            return []
        key = record_id(Activity, self._stream, change.time, f"{change.kind}-{_place(change.box)}")
        picture = await self._picture(key, frame.time if change.kind == "left" else change.time, image)
        path = [PathPoint(change.time, change.box)]
        record = self._record(key, change.kind, change.time, frame.time, path, picture, views, opinion)
        return [picture, replace(record, sightings=named)]

    async def _classify(self, image: Image, earlier: list[Vector]) -> tuple[list[Vector], Opinion | None]:
        try:
            views = [*earlier, *await self._models.embed_images([image])]
            return views, await self._kinds.on(views[-1:])
        except ModelError as error:
            log.warning("activity goes without a name", stream=self._stream, cause=str(error))
            return earlier, None

    async def _picture(self, key: str, time: float, image: Image) -> Picture:
        which = key.removeprefix(f"activity.{self._stream}.").replace(".", "-")
        jpeg = await asyncio.to_thread(to_jpeg, image)
        return Picture(
            id=record_id(Picture, self._stream, time, which), stream=self._stream, start=time, end=time, jpeg=jpeg
        )

    def _record(
        self, key: str, kind: ActivityKind, start: float, end: float, path: Sequence[PathPoint], picture: Picture,
        views: list[Vector], opinion: Opinion | None,
    ) -> Activity:  # fmt: skip
        name = opinion.name if opinion else None
        return Activity(
            id=key,
            stream=self._stream,
            start=start,
            end=end,
            text=_describe(kind, name),
            vector=views[-1] if views else None,
            kind=kind,
            path=tuple(path),
            picture=picture.id,
            name=name,
        )


def _is_activity(mover: Mover, things: Sequence[Thing]) -> bool:
    being_named = any(thing.pending and share_inside(mover.box, thing.box) > 0.3 for thing in things)
    return (
        mover.travelled
        and not mover.on_screen
        and not being_named
        and mover.end - mover.start >= NAMING_SECONDS * (mover.looks < 2)
    )


def _place(box: Box) -> str:
    return f"{round(box.left * 1000)}-{round(box.top * 1000)}"


def _describe(kind: ActivityKind, name: BroadName | None) -> str:
    subject = f"{'an' if name[0] in 'aeiou' else 'a'} {name}" if name else "something"
    return f"{subject} moved" if kind == "moved" else f"{subject} was {kind}"
