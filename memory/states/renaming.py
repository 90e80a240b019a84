"""Gives a zone's examples and past states to its new name."""

from dataclasses import replace

from framelore.ingest.types.observations import Record, retraction
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window


async def rename_zone(store: Store, stream: str, old: str, new: str) -> None:
    async with store.revising:
        window, changes = Window((stream,)), list[Record]()
        taught: list[ZoneExample | ZoneState] = [*await store.read(ZoneExample, window)]
        for one in (*taught, *await store.read(ZoneState, window)):
            if one.zone == old:
                head, _, zone = one.id.rpartition(".")
                key = f"{head}.{zone.replace(old, new, 1)}"
                changes += [retraction(one), replace(one, id=key, zone=new, text=one.text.replace(old, new, 1))]
        if changes:
            await store.put(changes)
