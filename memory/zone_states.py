"""The states that a user has taught for a zone, and when each held."""

from dataclasses import dataclass

from framelore.memory.records import Derived
from framelore.memory.store import Store
from framelore.memory.window import Window


@dataclass(frozen=True, kw_only=True)
class ZoneExample(Derived):
    """A moment at which a zone showed a state."""

    zone: str
    state: str


@dataclass(frozen=True, kw_only=True)
class ZoneState(Derived):
    """A stretch in which a zone showed one state. The newest grows for as long as the state holds."""

    zone: str
    state: str


async def taught_states(store: Store, stream: str) -> dict[str, list[str]]:
    """The names of the states, by zone."""
    taught: dict[str, set[str]] = {}
    for example in await store.read(ZoneExample, Window((stream,))):
        taught.setdefault(example.zone, set()).add(example.state)
    return {zone: sorted(states) for zone, states in taught.items()}


async def current_states(store: Store, stream: str, now: float) -> dict[str, ZoneState]:
    """By zone, for those whose state is known at that time."""
    return {held.zone: held for held in await store.read(ZoneState, Window((stream,), now - 30, now))}
