"""The crossings of a window, by the lines and zones that its streams have now."""

import asyncio
from dataclasses import replace
from math import inf

from framelore.config.settings import Settings
from framelore.ingest.types.crossings import Crossing, crossings
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, light_appearances


async def read_crossings(
    store: Store, settings: Settings, window: Window, touching: float = -inf
) -> list[tuple[Appearance, list[Crossing]]]:
    """For each sighting that lasts until `touching`, or longer.

    A crossing at `until` belongs to the next window, unless its stream ends there.
    """
    extents = await store.extents()
    drawn = {name: settings.stream(name) for name in window.streams or extents if name in extents}
    drawn = {name: own for name, own in drawn.items() if own.lines or own.zones}
    if not drawn:
        return []
    part = replace(window, streams=tuple(drawn), since=max(window.since, touching))
    seen = await light_appearances(store, part, paths=True)

    def within(appearance: Appearance) -> list[Crossing]:
        stream = appearance.sighting.stream
        until = inf if window.until >= extents[stream].end else window.until
        found = crossings(appearance.sighting, drawn[stream].lines, drawn[stream].zones)
        return [one for one in found if window.since <= one.time <= window.until and one.time < until]

    return await asyncio.to_thread(lambda: [(appearance, within(appearance)) for appearance in seen])
