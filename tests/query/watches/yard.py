"""A scripted memory with zones, taught states and a taught name, and watches over it."""

from contextlib import asynccontextmanager

from framelore.config.settings import Settings
from framelore.ingest.footage import Footage
from framelore.ingest.observations import record_id
from framelore.memory.store import Store
from framelore.memory.zone_states import ZoneExample
from framelore.query.inquiry import Resources
from tests.query.street import LABELS, START
from tests.scripted import ScriptedServed, scripted_models

RIGHT_HALF = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))
ZONES = dict.fromkeys(("driveway", "garage", "front_gate", "bins"), RIGHT_HALF)
STREAMS = {"cam": {"zones": ZONES}, "back-door": {}}


def taught(zone, *states):
    when = {"stream": "cam", "start": START, "end": START, "known_at": START}
    return [
        ZoneExample(id=record_id(ZoneExample, "cam", START, f"{zone}{n}"), zone=zone, state=state, **when)
        for n, state in enumerate(states)
    ]


@asynccontextmanager
async def yard(folder, *records, workers=None, script=None, served=None, footage=None, **settings):
    settings = Settings(**{"timezone": "UTC", "streams": STREAMS} | settings)
    models = scripted_models(workers, labels=lambda: [*LABELS, "bottle"], **script or {})
    async with Store(folder / "data", settings) as store:
        await store.put([record for some in records for record in some])
        footage = footage or Footage(folder / "clips", settings.stream)
        yield Resources(settings, store, footage, models, served or ScriptedServed())
