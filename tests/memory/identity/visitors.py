"""Scripted sightings, fed to a Reidentifier over a real store."""

from contextlib import asynccontextmanager

import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.types.observations import PathPoint, Sighting, record_id
from framelore.memory.identity.reid import Reidentifier
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.models.skills import Box
from tests.scripted import ScriptedServed, scripted_models, word_vectors


def visit(look, start, end, *, stream="door", label="person", colours=None, **fields):
    """Visits with the same `look` and `colours` look the same."""
    vector, palette = word_vectors([look, colours or look]) if look else (None, None)
    return Sighting(
        id=record_id(Sighting, stream, start),
        stream=stream,
        start=start,
        end=end,
        vector=vector,
        palette=palette,
        label=label,
        score=0.99,
        path=(PathPoint(start, Box(0.4, 0.2, 0.6, 0.9)),),
        **fields,
    )


class Door:
    def __init__(self, store, settings):
        self.store, self.settings, self.namers = store, settings, {}

    def namer(self, stream):
        made = Reidentifier(stream, self.settings, self.store, scripted_models(), ScriptedServed(), None)
        return self.namers.setdefault(stream, made)

    async def see(self, *records):
        for record in records:
            await self.store.put([record])
            await self.namer(record.stream).advance(record.end)

    async def names(self, at=np.inf):
        return [one.entity.name for one in await appearances(self.store, Window(at=at))]


@asynccontextmanager
async def open_door(folder, **settings):
    settings = Settings(**settings)
    async with Store(folder, settings) as store:
        yield Door(store, settings)
