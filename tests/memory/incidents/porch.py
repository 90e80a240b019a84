"""A scripted camera whose incidents are read from a real store."""

from contextlib import asynccontextmanager

import numpy as np

from framelore.config.settings import Settings
from framelore.memory.incidents.incidents import read_incidents
from framelore.memory.incidents.wording import describe
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.skills import Box
from tests.memory.story import STREAM, T0, visit

DOOR = [[0.4, 0.6], [0.6, 0.6], [0.6, 1], [0.4, 1]]


def at(across):
    return Box(across - 0.05, 0.4, across + 0.05, 0.8)


def walk(*stations):
    """A path through (second, place across) with a point each half second, but none while it stands."""
    times = np.arange(stations[0][0], stations[-1][0] + 0.1, 0.5)
    places = np.interp(times, *zip(*stations, strict=True))
    steps = zip(times.tolist(), places.tolist(), [None, *places], strict=False)
    return {time: at(place) for time, place, before in steps if place != before}


def passer(name, start, seconds=4, **fields):
    return visit(name, start, start + seconds, walk((start, 0.05), (start + seconds, 0.95)), **fields)


def caller(name, start, **fields):
    """From the right to the door, for 6 s, and off to the left."""
    path = walk((start, 0.95), (start + 1, 0.5), (start + 6, 0.5), (start + 7, 0.5), (start + 8, 0.05))
    return visit(name, start, start + 8, path, **fields)


@asynccontextmanager
async def porch(folder, *records, **stream):
    """Yields `told(since, until, at)`, in seconds from T0, which has the store as an attribute."""
    settings = Settings(timezone="UTC", streams={STREAM: stream})
    async with Store(folder / "data", settings) as store:
        await store.put([record for some in records for record in some])

        async def found(since=-np.inf, until=np.inf, at=np.inf):
            return await read_incidents(store, Window((STREAM,), T0 + since, T0 + until, T0 + at))

        async def told(*window, **named):
            return [describe(one, settings.stream(STREAM)) for one in await found(*window, **named)]

        told.store, told.found, told.settings = store, found, settings
        yield told
