"""The states that a user has taught for a zone, and when each held."""

from dataclasses import dataclass

from framelore.ingest.types.observations import Coverage
from framelore.memory.store.store import Store
from framelore.memory.types.records import Derived
from framelore.memory.types.window import Window

UNKNOWN = "unknown"
"""The state of a zone that is in view and like none of its examples. It can't be taught."""
VALID_SECONDS = 15.0
"""How long a state is valid after its last sample: a passer-by, and tracking's own lag. Longer hides a stall."""


@dataclass(frozen=True, kw_only=True)
class ZoneExample(Derived):
    """A moment at which a zone showed a state."""

    zone: str
    state: str
    picture: str = ""
    """The whole frame. With no vector kept, an example outlives a redrawn zone and a change of model."""


@dataclass(frozen=True, kw_only=True)
class ZoneState(Derived):
    """An interval in which a zone showed one state. The newest grows for as long as the state holds.

    `known_at` is when the state had lasted long enough to be believed.
    """

    zone: str
    state: str
    picture: str | None = None


async def taught_states(store: Store, stream: str) -> dict[str, list[str]]:
    """The names of the states, by zone."""
    examples = await examples_by_zone(store, stream)
    return {zone: sorted({example.state for example in own}) for zone, own in examples.items()}


async def current_states(store: Store, stream: str, now: float) -> dict[str, ZoneState]:
    """By zone, for those whose state is known at that time. Nothing that was learnt later counts."""
    window = Window((stream,), now - VALID_SECONDS, now, now)
    last = {held.zone: held for held in await store.read(ZoneState, window)}
    if not last:
        return {}
    missed = [part for part in await store.read(Coverage, window) if part.gap and part.sense == "sight"]
    return {
        zone: held
        for zone, held in last.items()
        if held.state != UNKNOWN and not any(gap.end >= held.end for gap in missed)
    }


async def examples_by_zone(store: Store, stream: str) -> dict[str, list[ZoneExample]]:
    examples: dict[str, list[ZoneExample]] = {}
    for example in await store.read(ZoneExample, Window((stream,))):
        examples.setdefault(example.zone, []).append(example)
    return examples
