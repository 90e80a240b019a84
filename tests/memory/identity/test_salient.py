import numpy as np
import pytest

from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import KeyFrame, Picture
from framelore.memory.identity.salient import Proposals, SalientEntities
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from tests.memory.identity.visitors import open_door, visit
from tests.scripted import ScriptedServed, scripted_models

PARCEL = {"label": "Parcel", "type": "object", "description": "a brown box", "frames": [1, 2]}
COURIER = {"label": "person", "type": "person", "description": "in a red cap", "frames": [0]}


@pytest.fixture
async def door(tmp_path):
    jpeg = to_jpeg(np.zeros((8, 8, 3), np.uint8))
    async with open_door(tmp_path) as opened:
        for start in range(0, 360, 4):
            span = {"stream": "door", "start": start, "end": start + 4}
            frame = KeyFrame(id=f"frame.{start}", reason="drift", picture=f"picture.{start}", **span)
            await opened.store.put([frame, Picture(id=frame.picture, jpeg=jpeg, **span)])
        await opened.see(visit("tall", 0, 5))
        yield opened


async def run(door, served, *times):
    layer = SalientEntities("door", door.settings, door.store, scripted_models(), served, None)
    for time in (0, *times):
        await layer.advance(time)
    return {entity.name: entity for entity in await door.store.read(Entity, Window())}


def recognising(role, prompt, schema):
    if schema is Proposals:
        return {"salient": [PARCEL, COURIER, {**PARCEL, "label": "ghost", "frames": [99]}]}
    return {"same": [{"new": 0, "known": "parcel_a"}, {"new": 1, "known": "person_a"}]}


async def test_a_thing_beyond_the_detector_keeps_one_name_and_a_tracked_person_gets_no_second(door):
    served = ScriptedServed(recognising, images=10)
    entities = await run(door, served, 100, 179, 200, 365)

    assert set(entities) == {"person_a", "parcel_a"}
    parcel = entities["parcel_a"]
    assert (parcel.known_at, parcel.made_by, parcel.tracked) == (180, "served", False) and parcel.end > 180
    assert len(served.prompts) == 4
    assert max(sum(not isinstance(part, str) for part in prompt.material) for prompt in served.prompts) == 10


async def test_a_still_stretch_asks_nothing(door):
    served = ScriptedServed(recognising)
    await run(door, served, 360, 1000)

    assert len(served.prompts) == 4


@pytest.mark.parametrize(
    "reply", [None, lambda role, prompt, schema: {"salient": [COURIER]} if schema is Proposals else None]
)
async def test_with_no_server_or_one_that_goes_away_the_tracked_names_stand(door, reply):
    assert set(await run(door, ScriptedServed(reply), 365)) == {"person_a"}
