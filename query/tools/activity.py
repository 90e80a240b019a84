"""Activity as questions and watches take it: what it is, and what it could be."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace

from framelore.config.retention import DAY_SECONDS
from framelore.ingest.types.geometry import iou
from framelore.ingest.types.observations import Activity, Sighting
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.query.types.kinds import ANIMALS, BAGS, MOVING
from framelore.query.types.query import Subject

UNNAMED = "thing"
SAME_PLACE_IOU = 0.3
"""From this overlap, what was taken is what had been left there."""


@dataclass(frozen=True, kw_only=True)
class Untracked(Sighting):
    """An activity in the shape of a sighting, so that zones, times and events apply to it. It is never stored."""

    activity: Activity


def untracked(activity: Activity) -> Untracked:
    return Untracked(
        id=activity.id, stream=activity.stream, start=activity.start, end=activity.end, text=activity.text,
        label=activity.name or UNNAMED, score=0, path=activity.path, present=activity.ongoing, monochrome=True,
        activity=activity,
    )  # fmt: skip


async def read_untracked(store: Store, window: Window, paths: bool = True) -> list[Untracked]:
    without = ("vector",) if paths else ("vector", "path")
    return [untracked(one) for one in await store.skim(Activity, window, None, without)]


async def left_lying(store: Store, window: Window, moment: float) -> list[Untracked]:
    """What had been left and not taken by that moment, in the window or the day before. Each lasts until then."""
    before = replace(window, since=min(window.since, moment - DAY_SECONDS), until=moment)
    changes = await store.skim(Activity, before, {"kind": ("left", "taken")}, ("vector",))
    return [replace(untracked(one), end=max(one.end, moment)) for one in await asyncio.to_thread(_not_taken, changes)]


def _not_taken(changes: list[Activity]) -> list[Activity]:
    lying: list[Activity] = []
    for change in changes:
        if change.kind == "left":
            lying.append(change)
        else:
            box = change.path[0].box
            lying = [one for one in lying if one.stream != change.stream or iou(one.path[0].box, box) < SAME_PLACE_IOU]
    return lying


def is_subject(activity: Activity, subject: Subject, ignore: Collection[str] = ()) -> bool:
    """Whether what moved is known to be what is asked about: anything at all, or an animal where it is named one."""
    is_described = subject.attributes or subject.traits or subject.name or subject.narrower
    if activity.kind != "moved" or is_described or not could_be(activity, set(subject.labels) - set(ignore)):
        return False
    return not subject.noun or activity.name == subject.noun


def could_be(activity: Activity, kinds: Collection[str]) -> bool:
    """`kinds` are the detector's labels, or broad names."""
    animals, carried = {*ANIMALS, "animal"}, {*BAGS, "bag", "parcel"}
    vehicles = {*MOVING, "vehicle"} - animals - {"person"}
    if activity.name in ("animal", "vehicle"):
        possible = animals if activity.name == "animal" else vehicles
    elif activity.kind == "moved":
        # A parcel that moves is carried by someone.
        possible = animals | vehicles | {"person"} | (carried if activity.name else set())
    else:
        possible = carried
    return not possible.isdisjoint(kinds)
