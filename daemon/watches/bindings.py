"""Keeps what the watches' names are bound to, and has watches and taught states follow a zone that changes."""

from collections.abc import Callable, Mapping

import numpy as np

from framelore.config.names import ByName, name_key
from framelore.config.streams import Polygon
from framelore.config.watches import WatchSettings
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.watches.supervisor import StoredWatches
from framelore.memory.states.history import taught_states
from framelore.memory.states.redrawing import redraw_zone, rename_zone
from framelore.memory.types.records import Entity
from framelore.query.types.conditions import Binding
from framelore.query.types.context import Resources


class Bindings:
    def __init__(
        self, state: JsonState[StoredWatches], resources: Resources, on_redrawn: Callable[[str, str], None]
    ) -> None:
        """`on_redrawn` gets a stream and a zone whose past is to be judged again."""
        self._on_redrawn = on_redrawn
        self._state = state
        self._resources = resources

    def of(self, name: str | None, watch: WatchSettings) -> Binding:
        """Other words begin anew."""
        bound = self._state.value.bound.get(name or "")
        return bound if bound and bound.when == watch.when else Binding()

    async def keep(self, name: str, binding: Binding) -> None:
        wanted = binding if binding.entities or binding.zones or binding.plan else None
        if wanted != self._state.value.bound.get(name):
            await self._state.change(bound={name: wanted})

    async def forget(self) -> None:
        """Drop the ids of entities that are gone. The name stays, since the watch's own words hold it."""
        for name, binding in self._state.value.bound.items():
            ids = [one for own in binding.entities.values() for one in own]
            left = {entity.id for entity in await self._resources.store.get(Entity, ids)}
            entities = {called: [one for one in own if one in left] for called, own in binding.entities.items()}
            await self.keep(name, binding.model_copy(update={"entities": entities}))

    async def follow_zones(self) -> None:
        """The new zones are noted last, so that a change that is cut short is done again."""
        settings, store, known = self._resources.settings, self._resources.store, self._state.value.zones
        for stream in {*settings.streams, *await store.extents()}:
            before, now = known.get(stream, {}), dict(settings.stream(stream).zones)
            # A command that is run without the settings knows no zones.
            if not now or now == before:
                continue
            renames = _renames(before, now)
            for old, new in renames.items():
                await rename_zone(store, stream, old, new)
                for name, binding in self._state.value.bound.items():
                    await self.keep(name, _renamed(binding, stream, old, new))
            earlier = ByName((renames.get(name, name), corners) for name, corners in before.items())
            for name, corners in now.items():
                if earlier.get(name, corners) != corners and await redraw_zone(
                    store, stream, name, earlier[name], corners
                ):
                    self._on_redrawn(stream, name)
            # A zone that is deleted keeps its examples, which hold again only if it comes back in its place.
            taught = await taught_states(store, stream)
            noted = {name: corners for name, corners in earlier.items() if name in taught and name not in now} | now
            if noted != before:
                await self._state.change(zones={stream: noted})


def _renames(before: Mapping[str, Polygon], now: Mapping[str, Polygon]) -> dict[str, str]:
    """A name has gone, and one new name has its corners, or is the same in another case."""
    renames: dict[str, str] = {}
    for old in sorted(before.keys() - now.keys()):
        new = now.keys() - before.keys() - set(renames.values())
        heirs = [name for name in new if len(now[name]) == len(before[old]) and np.allclose(now[name], before[old])]
        heirs = heirs or [name for name in new if name_key(name) == name_key(old)]
        if len(heirs) == 1:
            renames[old] = heirs[0]
    return renames


def _renamed(binding: Binding, stream: str, old: str, new: str) -> Binding:
    zones = {name: dict(own) for name, own in binding.zones.items()}
    for name, own in zones.items():
        if own.get(stream, name) == old:
            own[stream] = new
            if new == name:
                del own[stream]
    return binding.model_copy(update={"zones": zones})
