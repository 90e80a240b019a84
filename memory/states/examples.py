"""A user gives and withdraws examples of a zone's states, and the stored past is backfilled."""

import asyncio
import re
import time
from collections.abc import Sequence
from datetime import datetime

import structlog

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.config.streams import Polygon
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture, Record, record_id, retraction
from framelore.memory.states.classifier import SAME_DISTANCE, ZoneCrop, embed_crops, example_crops
from framelore.memory.states.history import UNKNOWN, ZoneExample, ZoneState, examples_by_zone
from framelore.memory.states.tracker import ZonePass, training_examples
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.coverage import covered
from framelore.models.client import Models, Priority

log = structlog.get_logger()

MAX_EXAMPLES = 60
"""Of one zone. Each is embedded again whenever the zone's tracking starts."""
BACKFILL_SECONDS = (300.0, 3 * 3600.0)
"""Watched seconds that are backfilled: the last few first, so that questions about now are soon right, and then the
whole reach. More takes longer, since all of that video is decoded."""


class ExampleEditor:
    def __init__(self, settings: Settings, store: Store, models: Models, footage: Footage) -> None:
        self._settings = settings
        self._store = store
        self._models = models
        self._footage = footage
        self._teaching = asyncio.Lock()
        # One at a time, which leaves a reader of frames to questions and to live tracking.
        self._backfilling = asyncio.Lock()
        self._backfills: dict[tuple[str, str], asyncio.Task[str | None]] = {}

    async def teach(self, stream: str, zone: str, state: str, times: Sequence[float]) -> None:
        """Keep all of these moments as examples, or none."""
        polygon, state = self._polygon(stream, zone), state_name(state)
        async with self._teaching:
            known = (await examples_by_zone(self._store, stream)).get(zone, [])
            new: dict[ZoneExample, ZoneCrop] = {}
            records: list[Record] = []
            for moment in dict.fromkeys(times):
                frame = await self._footage.frame(stream, moment)
                if frame is None:
                    raise InputError(f"at: no picture is held for {await self._format_time(stream, moment)}.")
                jpeg = await asyncio.to_thread(to_jpeg, frame.image)
                example, picture = _example(stream, zone, state, frame.time, jpeg)
                new[example] = await asyncio.to_thread(ZoneCrop.of, frame, polygon)
                records += [example, picture]
            if len({*known, *new}) > MAX_EXAMPLES:
                raise InputError(f"A zone holds at most {MAX_EXAMPLES} examples. Withdraw some of {zone}'s first.")
            rivals = await example_crops(self._store, [one for one in known if one.state != state], polygon)
            await self._refuse_contradiction(new, rivals)
            await self._store.put(records)
        self.restart_backfill(stream, zone)

    async def withdraw(self, stream: str, zone: str, state: str | None = None, example: str | None = None) -> None:
        """A state left with no example goes from the past too, and so does all of a zone left with one state."""
        store, state = self._store, state and state_name(state)
        async with self._teaching, store.revising:
            known = (await examples_by_zone(store, stream)).get(zone, [])
            gone = [one for one in known if state in (None, one.state) and example in (None, one.id)]
            if not gone:
                what = "such example" if example else f"state {state!r}" if state is not None else "taught state"
                raise InputError(f"The zone {zone[:80]!r} of {stream[:80]!r} has no {what}.")
            left = {one.state for one in known if one not in gone}
            standing = {*left, UNKNOWN} if len(left) > 1 else set()
            past = await store.read(ZoneState, Window((stream,)))
            void: list[ZoneExample | ZoneState] = [*gone]
            void += [held for held in past if held.zone == zone and held.state not in standing]
            await store.put([retraction(one, key) for one in void for key in (one.id, one.picture) if key])
        self.restart_backfill(stream, zone)

    def is_filling(self, stream: str, zone: str) -> bool:
        return (stream, zone) in self._backfills and not self._backfills[stream, zone].done()

    async def filled(self, stream: str, zone: str, seconds: float | None) -> None:
        """Wait for the zone's past, at most so long. The work goes on after that."""
        fill = self._backfills[stream, zone]
        await asyncio.wait([fill], timeout=seconds)
        if fill.done() and not fill.cancelled() and (cause := fill.result()):
            raise FrameloreError(f"The examples are kept, but the past of {zone} could not be filled in: {cause}")

    def restart_backfill(self, stream: str, zone: str) -> None:
        if earlier := self._backfills.get((stream, zone)):
            earlier.cancel()
        self._backfills[stream, zone] = asyncio.create_task(self._backfill(stream, zone))

    async def _backfill(self, stream: str, zone: str) -> str | None:
        """Return the cause of a failure, which nobody may be waiting for."""
        try:
            examples = (await training_examples(self._store, self._settings, stream)).get(zone)
            watched = await covered(self._store, Window((stream,)), "sight") if examples else []
            if not examples or not watched:
                return None
            models = self._models.on_behalf_of(stream, Priority.MEMORY)
            intervals = [(part.start, part.end) for part in watched]
            for since in dict.fromkeys(_reach_back(intervals, seconds) for seconds in BACKFILL_SECONDS):
                async with self._backfilling:
                    own = ZonePass(stream, {zone: examples}, self._settings, self._store, models, self._footage)
                    began = time.monotonic()
                    async for _ in own.follow(since, watched[-1].end):
                        if watched[-1].live:
                            # Decoding has no priority to give way by, so it rests for as long as it works.
                            await asyncio.sleep(time.monotonic() - began)
                        began = time.monotonic()
        except Exception as error:
            log.error("the past of a zone is not filled in", stream=stream, zone=zone, cause=str(error))
            return str(error) or type(error).__name__
        return None

    def _polygon(self, stream: str, zone: str) -> Polygon:
        zones = self._settings.stream(stream).zones
        if zone not in zones:
            own = f"Its zones are: {', '.join(zones)}." if zones else "Draw one first."
            raise InputError(f"zone: {self._settings.title(stream)} has no zone named {zone[:80]!r}. {own}")
        return zones[zone]

    async def _refuse_contradiction(
        self, new: dict[ZoneExample, ZoneCrop], rivals: dict[ZoneExample, ZoneCrop]
    ) -> None:
        if not rivals:
            return
        own, others = [await embed_crops(self._models, list(zone_crops.values())) for zone_crops in (new, rivals)]
        for (example, zone_crop), distances in zip(new.items(), 1 - own @ others.T, strict=True):
            for (rival, other), distance in zip(rivals.items(), distances, strict=True):
                if distance < SAME_DISTANCE or not zone_crop.differs(other):
                    now, then = [await self._format_time(one.stream, one.start) for one in (example, rival)]
                    raise InputError(
                        f"{example.zone} looks the same at {now} as at {then}, which is an example of {rival.state!r}. "
                        "Choose another moment, withdraw that example, or draw the zone closer around what changes."
                    )

    async def _format_time(self, stream: str, moment: float) -> str:
        extent = (await self._store.extents()).get(stream)
        if extent and not (extent.live or extent.dated) and extent.start <= moment <= extent.end:
            return f"{round(moment - extent.start, 1):g} s"
        return datetime.fromtimestamp(moment, self._settings.timezone).isoformat(timespec="seconds")


def state_name(text: str) -> str:
    """As it is stored: in lower case, with single spaces."""
    name = " ".join(text.lower().split())
    if not re.fullmatch(r"[^\W_][\w -]{0,39}", name):
        raise InputError("state: a name has 1 to 40 letters, digits, spaces, '-' or '_', such as open.")
    if name == UNKNOWN:
        raise InputError(f"state: {UNKNOWN!r} is kept for a zone that is like no example. Choose another name.")
    return name


def _reach_back(intervals: Sequence[tuple[float, float]], seconds: float) -> float:
    """The time after which the intervals hold so many seconds."""
    for start, end in reversed(intervals):
        if end - start >= seconds:
            return end - seconds
        seconds -= end - start
    return intervals[0][0]


def _example(stream: str, zone: str, state: str, moment: float, jpeg: bytes) -> tuple[ZoneExample, Picture]:
    key = record_id(Picture, stream, moment, f"example.{zone}")
    example = ZoneExample(
        id=record_id(ZoneExample, stream, moment, zone),
        stream=stream,
        start=moment,
        end=moment,
        known_at=moment,
        made_by="user",
        text=f"{zone}: {state}",
        zone=zone,
        state=state,
        picture=key,
    )
    return example, Picture(id=key, stream=stream, start=moment, end=moment, jpeg=jpeg)
