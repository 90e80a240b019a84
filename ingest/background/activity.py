"""Turns what moves without a name, and what is left or taken, into records."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

import structlog

from framelore.ingest.background.foreground import Foreground, Thing
from framelore.ingest.background.kinds import CARRIED, KindClassifier, Opinion
from framelore.ingest.background.left_taken import Change, ChangeFinder
from framelore.ingest.background.model import Background
from framelore.ingest.background.movers import Mover, Movers
from framelore.ingest.types.budget import CallBudget
from framelore.ingest.types.geometry import area, iou, share_inside, square_around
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

NAMING_SECONDS, NAMING_LOOKS, NAMING_SHARE = 0.9, 2, 0.3
"""The detector has this long, or so many looks, to name a thing before it is told as unnamed. A new detection that
holds this share of it is waited for."""
WITHDRAW_SECONDS = 3.0
"""A sighting takes the place of the activity that led up to it, unless that lasted longer."""
REVISE_SECONDS = 2.0
MAX_VIEWS, LARGER = 4, 1.5
"""A moving thing gets a new picture when its box is this many times as large as before."""
VIEWS_PER_SECOND, VIEWS_BURST = 0.5, 10
"""The most crops that are embedded. Beyond it, activity goes without a name."""
MIN_CARRIED = 0.2
"""The embedder's chance of a bag or parcel, under which nothing was left or taken: it is light, or furniture."""


@dataclass
class _Draft:
    """A mover that travels, and its best view."""

    key: str
    since: float
    """When it was found to travel."""
    time: float
    image: Image
    part: Box
    size: float
    views: int = 1
    record: Activity | None = None
    picture: Picture | None = None


class ActivityWatcher:
    """For each frame: `subtract`, `follow` once the tracks have moved on, and `see` once the detector has looked."""

    def __init__(self, stream: str, models: Models) -> None:
        self._stream = stream
        self._models = models
        self._kinds = KindClassifier(models)
        self._budget = CallBudget(VIEWS_PER_SECOND, VIEWS_BURST)
        self._background, self._movers, self._changes = Background(), Movers(), ChangeFinder()
        self._drafts: dict[Mover, _Draft] = {}
        """A draft outlasts its mover until `see` has closed it."""

    @property
    def unsettled(self) -> float:
        """The earliest start that a record yet to be made may have."""
        movers = [*self._movers.open, *self._drafts]
        untold = (one.start for one in movers if not (one in self._drafts and self._drafts[one].record))
        return min([self._changes.unsettled, *untold])

    def subtract(self, frame: Frame, cut: bool) -> Foreground:
        return self._background.subtract(frame, cut)

    def follow(self, foreground: Foreground, things: Sequence[Thing]) -> list[Mover]:
        """What moves in this frame and is no sighting."""
        self._movers.update(foreground, things)
        return self._movers.astir

    async def see(self, frame: Frame, foreground: Foreground, things: Sequence[Thing]) -> list[Record]:
        records: list[Record] = []
        for mover in self._movers.astir:
            if mover.travelled:
                await self._view(mover, frame)
        for mover, draft in list(self._drafts.items()):
            is_over = mover not in self._movers.open
            if not mover.became and (is_over or _is_unnamed(mover, things, frame.time)):
                records += await self._tell(mover, draft, frame.time)
            if is_over:
                records += self._close(mover)
        told = [mover for mover, draft in self._drafts.items() if draft.record and mover.seen_at == frame.time]
        about = [*things, *(Thing(mover.box, "", mover.start) for mover in told)]
        # An animal that pauses must not become background.
        pausing = [Thing(m.box, "", m.start) for m in self._movers.open if m.under_way and m.seen_at == frame.time]
        for change in await asyncio.to_thread(self._changes.find, foreground, self._movers.blobs, about):
            news = await self._tell_change(change, frame)
            if news or not any(iou(change.box, thing.box) for thing in pausing):
                self._background.absorb(change.box, frame)
            records += news
        await asyncio.to_thread(self._background.learn, frame, [*about, *pausing])
        return records

    def peek(self) -> list[Record]:
        return [_brought_up(draft.record, mover) for mover, draft in self._drafts.items() if draft.record]

    def finish(self) -> list[Record]:
        """What still waits for the detector is told as it is: there is no later frame to name it in."""
        records: list[Record] = []
        for mover, draft in list(self._drafts.items()):
            if not (draft.record or mover.became):
                picture = self._picture(draft.key, draft.time, draft.image, draft.part)
                draft.record = self._record(draft.key, "moved", mover.path, mover.end, picture, None, None)
                records.append(picture)
            records += self._close(mover)
        self._background, self._movers, self._changes = Background(), Movers(), ChangeFinder()
        return records

    def _close(self, mover: Mover) -> list[Record]:
        draft = self._drafts.pop(mover)
        if not draft.record:
            return []
        if draft.picture and mover.became and mover.end - draft.since <= WITHDRAW_SECONDS:
            return [retraction(draft.record), retraction(draft.picture)]
        return [replace(_brought_up(draft.record, mover), ongoing=False)]

    async def _view(self, mover: Mover, frame: Frame) -> None:
        draft, size = self._drafts.get(mover), area(mover.box)
        if draft and (size <= LARGER * draft.size or draft.views >= MAX_VIEWS or self._budget.left(frame.time) < 1):
            return
        image = await asyncio.to_thread(frame.part, part := square_around(mover.box, frame.image))
        if draft:
            draft.part = part
            draft.time, draft.image, draft.size, draft.views = frame.time, image, size, draft.views + bool(draft.record)
        else:
            key = record_id(Activity, self._stream, mover.start, f"moved-{_place(mover.box)}")
            self._drafts[mover] = _Draft(key, frame.time, frame.time, image, part, size)

    async def _tell(self, mover: Mover, draft: _Draft, time: float) -> list[Record]:
        told, shown = draft.record, draft.picture
        if told and shown and shown.start == draft.time:
            if mover.end - told.end < REVISE_SECONDS:
                return []
            draft.record = _brought_up(told, mover)
            return [draft.record]
        vector, name = (told.vector, told.name) if told else (None, None)
        if self._budget.left(time) >= 1:
            self._budget.spend(time)
            if seen := await self._classify(draft.image):
                vector, name = seen[0], seen[1].name
        draft.picture = await asyncio.to_thread(self._picture, draft.key, draft.time, draft.image, draft.part)
        record = self._record(draft.key, "moved", mover.path, mover.end, draft.picture, vector, name)
        draft.record = replace(record, ongoing=True)
        return [draft.picture, draft.record, *([retraction(shown)] if shown else [])]

    async def _tell_change(self, change: Change, frame: Frame) -> list[Record]:
        if not change.kind:
            return []
        around = square_around(change.box, frame.image)
        is_left = change.kind == "left"
        image = await asyncio.to_thread(frame.part, around) if is_left else crop(self._background.plate, around)
        vector, opinion = await self._classify(image) or (None, None)
        name = opinion.name if opinion else None
        named = tuple(thing.sighting for thing in change.visitors if thing.sighting)
        if not (named or name in CARRIED) or (opinion and opinion.of(*CARRIED) < MIN_CARRIED):
            return []
        key = record_id(Activity, self._stream, change.time, f"{change.kind}-{_place(change.box)}")
        picture = await asyncio.to_thread(self._picture, key, frame.time if is_left else change.time, image, around)
        record = self._record(key, change.kind, [PathPoint(change.time, change.box)], frame.time, picture, vector, name)
        return [picture, replace(record, sightings=named)]

    async def _classify(self, image: Image) -> tuple[Vector, Opinion] | None:
        try:
            (vector,) = await self._models.embed_images([image])
            return vector, await self._kinds.on([vector])
        except ModelError as error:
            log.warning("activity goes without a name", stream=self._stream, cause=str(error))
            return None

    def _picture(self, key: str, time: float, image: Image, part: Box) -> Picture:
        which = key.removeprefix(f"activity.{self._stream}.").replace(".", "-")
        key = record_id(Picture, self._stream, time, which)
        return Picture(id=key, stream=self._stream, start=time, end=time, jpeg=to_jpeg(image), part=part)

    def _record(
        self, key: str, kind: ActivityKind, path: Sequence[PathPoint], end: float, picture: Picture,
        vector: Vector | None, name: BroadName | None,
    ) -> Activity:  # fmt: skip
        return Activity(
            id=key,
            stream=self._stream,
            start=path[0].time,
            end=end,
            text=_describe(kind, name),
            vector=vector,
            kind=kind,
            path=tuple(path),
            picture=picture.id,
            name=name,
        )


def _brought_up(record: Activity, mover: Mover) -> Activity:
    return replace(record, end=mover.end, path=tuple(mover.path))


def _is_unnamed(mover: Mover, things: Sequence[Thing], time: float) -> bool:
    """Whether the detector has had its turn."""
    if any(thing.pending and share_inside(mover.box, thing.box) > NAMING_SHARE for thing in things):
        return False
    return mover.looks >= NAMING_LOOKS or time - mover.start >= NAMING_SECONDS


def _place(box: Box) -> str:
    return f"{round(box.left * 1000)}-{round(box.top * 1000)}"


def _describe(kind: ActivityKind, name: BroadName | None) -> str:
    subject = f"{'an' if name[0] in 'aeiou' else 'a'} {name}" if name else "something"
    return f"{subject} moved" if kind == "moved" else f"{subject} was {kind}"
