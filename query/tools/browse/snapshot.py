"""What the memory holds of one instant of a stream: its key frame, and each tracked object's box."""

from pydantic import BaseModel

from framelore.ingest.tracking.draft import REVISE_SECONDS
from framelore.ingest.types.geometry import turned
from framelore.ingest.types.observations import KeyFrame, Sighting
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import VECTORS, identify
from framelore.memory.views.pictures import masked_jpeg
from framelore.models.skills import Box

HELD_SECONDS = REVISE_SECONDS["fixture"] + 1
"""How long an object that was still in view keeps its last box."""
INTERPOLATION_SECONDS = 1.0
"""A box is interpolated to a path's next point over at most this long. Before that, the object stood still."""


class Thing(BaseModel):
    label: str
    name: str | None
    entity: str | None
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, as fractions of the picture."""
    scenery: bool


async def last_key_frame(store: Store, stream: str, at: float) -> tuple[float, bytes] | None:
    """Its time and its JPEG. Key frames outlive the clip buffer."""
    for key_frame in await store.latest(KeyFrame, Window((stream,), until=at), 1):
        if jpeg := await masked_jpeg(store, key_frame.picture):
            return key_frame.start, jpeg
    return None


async def things_at(store: Store, stream: str, time: float, live: bool, rotate: int | None = None) -> list[Thing]:
    """On a `live` stream, an open track counts although its stored end is earlier.

    With `rotate`, the boxes fit a frame under that setting, and otherwise the one that they were measured in.
    """
    near = await store.skim(Sighting, Window((stream,), time - HELD_SECONDS, time), without=(*VECTORS, "path"))
    things = []
    for one in await identify(store, await store.get(Sighting, [sighting.id for sighting in near])):
        sighting, entity = one.sighting, one.entity
        if sighting.path and (sighting.end >= time or (live and sighting.present)):
            name, identity = (entity.taught_name or entity.name, entity.id) if entity else (None, None)
            box = _box_at(sighting if rotate is None else turned(sighting, rotate), time)
            things.append(Thing(label=sighting.label, scenery=sighting.scenery, name=name, entity=identity, box=box))
    return things


def _box_at(sighting: Sighting, time: float) -> Box:
    before = next((point for point in reversed(sighting.path) if point.time <= time), sighting.path[0])
    after = next((point for point in sighting.path if point.time > before.time), None)
    if after is None:
        return before.box
    leaves = max(before.time, after.time - INTERPOLATION_SECONDS)
    share = max(0.0, (time - leaves) / (after.time - leaves))
    return Box(*(here + share * (there - here) for here, there in zip(before.box, after.box, strict=True)))
