"""Which incidents a user has seen. One that has gained a visitor since is unseen again."""

from collections import defaultdict
from collections.abc import Sequence

from framelore.ingest.types.observations import record_id, retraction
from framelore.memory.incidents.incidents import Incident
from framelore.memory.store.store import Store
from framelore.memory.types.records import Mark
from framelore.memory.types.window import Window


async def seen_among(store: Store, incidents: Sequence[Incident]) -> set[str]:
    """Their ids."""
    marks = await _marks_of(store, incidents)
    return {one.id for one in incidents if set(one.sources) <= {key for mark in marks[one.id] for key in mark.sources}}


async def mark(store: Store, incidents: Sequence[Incident], seen: bool) -> int:
    """Return how many of them this changed."""
    before = await seen_among(store, incidents)
    incidents = [one for one in incidents if (one.id in before) != seen]
    if not seen:
        stored = {one.id: one for own in (await _marks_of(store, incidents)).values() for one in own}
        await store.put(map(retraction, stored.values()), wait=False)
        return len(incidents)
    marks = (
        Mark(
            id=record_id(Mark, one.stream, one.start), stream=one.stream, start=one.start, end=one.end,
            known_at=one.start, sources=tuple(one.sources), made_by="user",
        )
        for one in incidents
    )  # fmt: skip
    await store.put(marks, wait=False)
    return len(incidents)


async def _marks_of(store: Store, incidents: Sequence[Incident]) -> dict[str, list[Mark]]:
    """By the incident's id. A car that comes, parks and later goes is one source of two, so times must meet too."""
    if not incidents:
        return {}
    streams, of_source = tuple({one.stream for one in incidents}), defaultdict(list)
    for one in await store.skim(Mark, Window(streams, min(i.start for i in incidents), max(i.end for i in incidents))):
        for key in one.sources:
            of_source[key].append(one)
    return {
        incident.id: list(
            {
                one.id: one
                for key in incident.sources
                for one in of_source[key]
                if one.start <= incident.end and incident.start <= one.end
            }.values()
        )
        for incident in incidents
    }
