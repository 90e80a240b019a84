"""Which incidents a user has seen. One that has gained a visitor since is unseen again."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from framelore.ingest.types.observations import record_id, retraction
from framelore.memory.incidents.incidents import Incident
from framelore.memory.store.store import Store
from framelore.memory.types.records import Mark
from framelore.memory.types.window import Window


async def seen_among(store: Store, incidents: Sequence[Incident]) -> set[str]:
    """Their ids."""
    return set(await _marks_of_seen(store, incidents))


async def mark(store: Store, incidents: Sequence[Incident], seen: bool) -> int:
    """Return how many of them this changed."""
    before = await _marks_of_seen(store, incidents)
    if not seen:
        await store.put((retraction(one) for own in before.values() for one in own), wait=False)
        return len(before)
    marks = await asyncio.to_thread(lambda: [_mark_for(one) for one in incidents if one.id not in before])
    await store.put(marks, wait=False)
    return len(marks)


def _mark_for(incident: Incident) -> Mark:
    stream, start, sources = incident.stream, incident.start, tuple(incident.sources)
    key = record_id(Mark, stream, start)
    return Mark(id=key, stream=stream, start=start, end=incident.end, known_at=start, sources=sources, made_by="user")


async def _marks_of_seen(store: Store, incidents: Sequence[Incident]) -> dict[str, set[Mark]]:
    """By the incident's id."""
    if not incidents:
        return {}
    streams = tuple({one.stream for one in incidents})
    marks = await store.skim(Mark, Window(streams, min(i.start for i in incidents), max(i.end for i in incidents)))
    return await asyncio.to_thread(_matched, marks, incidents) if marks else {}


def _matched(marks: Sequence[Mark], incidents: Sequence[Incident]) -> dict[str, set[Mark]]:
    of_source: dict[str, list[Mark]] = defaultdict(list)
    for one in marks:
        for key in one.sources:
            of_source[key].append(one)
    found = {}
    for incident in incidents:
        # A car that parks and later goes is the source of two incidents, so the times must meet too.
        start, end = incident.start, incident.end
        own = [[one for one in of_source[key] if one.start <= end and start <= one.end] for key in incident.sources]
        if all(own):
            found[incident.id] = set().union(*own)
    return found
