"""Keeps a still thing out for good, once a user has marked it as wrong. Callers hold `Store.revising`.

It is known by its place and its pattern, since its label flickers and its colours change with the light.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from framelore.ingest.codec.lighting import patterns_match
from framelore.ingest.tracking.course import STATIONARY_SECONDS
from framelore.ingest.types.geometry import iou, turned
from framelore.ingest.types.observations import Record, Sighting, record_id, retraction
from framelore.memory.identity.naming import reassign
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import assign, assignments
from framelore.models.skills import Box, Vector

SAME_PLACE_IOU = 0.6
"""Lower also keeps out a real thing that stands close by. Higher lets a ghost back in when its box wavers."""
SAME_PATTERN = 0.55
"""Lower also keeps out a slim thing, around which the ghost shows. Higher lets a ghost back in by other light."""


@dataclass(frozen=True, kw_only=True)
class Ghost(Record):
    """The place of a still thing that was marked as wrong. It has that sighting's start, and does not expire."""

    sighting: str
    label: str
    box: Box
    rotate: int = 0
    pattern: Vector | None = field(default=None, compare=False, repr=False)
    """As its sighting's. Without one, the place alone decides."""

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        stream, start = sighting.stream, sighting.start
        key = record_id(cls, stream, start, sighting.id.rpartition(".")[2])
        return cls(
            id=key, stream=stream, start=start, end=start, sighting=sighting.id, label=sighting.label,
            box=sighting.path[-1].box, rotate=sighting.rotate, pattern=sighting.pattern,
        )  # fmt: skip

    def explains(self, sighting: Sighting) -> bool:
        if sighting.stream != self.stream or sighting.end < self.start or not sighting.path:
            return False
        sighting = turned(sighting, self.rotate)
        in_place = [iou(point.box, self.box) >= SAME_PLACE_IOU for point in sighting.path]
        # Otherwise each return of a ghost would be an arrival, in the moments before it can be called stationary.
        is_there = any(in_place) if is_still(sighting) else _is_young(sighting) and all(in_place)
        return is_there and not self._looks_unlike(sighting)

    def _looks_unlike(self, sighting: Sighting) -> bool:
        """What a screen shows is never the same, and never real."""
        if self.pattern is None or sighting.pattern is None or sighting.on_screen:
            return False
        return patterns_match(self.pattern, self.box, sighting.pattern, sighting.path[-1].box) < SAME_PATTERN

    def stand_in(self) -> Sighting:
        return Sighting(
            id=self.sighting, stream=self.stream, start=self.start, end=self.end, label=self.label, score=0, path=()
        )


def is_still(sighting: Sighting) -> bool:
    return bool(sighting.path) and (sighting.scenery or sighting.stationary)


def _is_young(sighting: Sighting) -> bool:
    return sighting.end - sighting.start < STATIONARY_SECONDS


async def keep_out(store: Store, sightings: Sequence[Sighting]) -> set[str]:
    """Assigns those that a ghost explains to nobody, and returns their ids.

    It is not a user's assignment, so one that moves after all can be given another.
    """
    suspects = [one for one in sightings if is_still(one) or _is_young(one)]
    ghosts = await store.read(Ghost, Window(tuple({one.stream for one in suspects}))) if suspects else []
    explained = await uncorrected(store, [one for one in suspects if any(ghost.explains(one) for ghost in ghosts)])
    held = await assignments(store, explained)
    if new := [one for one in explained if one.id not in held or held[one.id].entity]:
        window = Window(tuple({one.stream for one in new}), min(one.start for one in new))
        earlier = await store.skim(Assignment, window, {"sighting": [one.id for one in new]})
        await reassign(store, new, [*map(retraction, earlier), *(assign(one, None, one.start) for one in new)])
    return {one.id for one in explained}


async def uncorrected(store: Store, sightings: Sequence[Sighting]) -> list[Sighting]:
    """Those of which no user has said whose they are."""
    held = await assignments(store, sightings)
    return [one for one in sightings if one.id not in held or held[one.id].made_by != "user"]


async def ghosts_of(store: Store, sighting_ids: Sequence[str]) -> list[Ghost]:
    return await store.skim(Ghost, Window(), {"sighting": sighting_ids})


async def sightings_of(store: Store, ghost: Ghost) -> list[Sighting]:
    """The stored ones that it explains, without their appearance and palette."""
    window = Window((ghost.stream,), ghost.start)
    rows = await store.fields(Sighting, window, ["id", "start", "end", "stationary", "scenery"])
    ids = [r["id"] for r in rows if r["stationary"] or r["scenery"] or r["end"] - r["start"] < STATIONARY_SECONDS]
    stored = await store.skim(Sighting, window, {"id": ids}, ("vector", "palette"))
    return await asyncio.to_thread(lambda: [one for one in stored if ghost.explains(one)])
