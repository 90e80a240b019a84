"""What becomes of a zone's examples and past states when it is renamed or drawn anew."""

from dataclasses import replace

from framelore.config.streams import Polygon
from framelore.ingest.codec.transform import draw_masks
from framelore.ingest.types.observations import Record, retraction
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window

SAME_PLACE_IOU = 0.8
"""A zone that is nudged by less keeps its past. Lower keeps states that were judged by another part of the picture."""
SAME_THING_SHARE = 0.5
"""Of the smaller of the two. A zone that is drawn closer or wider round one thing keeps its examples."""
GRID = 256


async def rename_zone(store: Store, stream: str, old: str, new: str) -> None:
    """What was taught for an earlier zone of the new name goes."""
    async with store.revising:
        if not (moved := await _taught(store, stream, old)):
            return
        changes: list[Record] = []
        for one in moved:
            head, _, zone = one.id.rpartition(".")
            key = f"{head}.{zone.replace(old, new, 1)}"
            changes += [retraction(one), replace(one, id=key, zone=new, text=one.text.replace(old, new, 1))]
        await store.put([*_retractions(await _taught(store, stream, new)), *changes])


async def redraw_zone(store: Store, stream: str, zone: str, before: Polygon, now: Polygon) -> bool:
    """Takes away what does not hold for the new place. Returns whether its past is to be judged again."""
    old, new = (draw_masks([corners], GRID, GRID) for corners in (before, now))
    shared = (old & new).sum()
    if shared >= SAME_PLACE_IOU * (old | new).sum():
        return False
    keeps_examples = bool(shared >= SAME_THING_SHARE * min(old.sum(), new.sum()))
    async with store.revising:
        taught = await _taught(store, stream, zone)
        await store.put(_retractions([one for one in taught if isinstance(one, ZoneState) or not keeps_examples]))
    return keeps_examples and bool(taught)


async def _taught(store: Store, stream: str, zone: str) -> list[ZoneExample | ZoneState]:
    window = Window((stream,))
    records: list[ZoneExample | ZoneState] = [*await store.read(ZoneExample, window)]
    return [one for one in (*records, *await store.read(ZoneState, window)) if one.zone == zone]


def _retractions(records: list[ZoneExample | ZoneState]) -> list[Record]:
    return [retraction(one, key) for one in records for key in (one.id, one.picture) if key]
