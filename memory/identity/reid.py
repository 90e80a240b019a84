"""Re-identification: gives each sighting an entity, the same one for the same individual.

A sighting is named on arrival, and looked at again with each new crop. Where that changes whose it is, a later
assignment is added and the earlier one stays, so that the past reads as it was known.
"""

from dataclasses import replace
from math import inf

import numpy as np

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Crop, Record, Sighting, retraction
from framelore.memory.identity.gallery import (
    DAY_SECONDS,
    MATCH_SIMILARITY,
    MAX_SIGHTINGS,
    Gallery,
    overlap_in_time,
    similarity,
)
from framelore.memory.identity.ghosts import keep_out
from framelore.memory.identity.naming import crops_of, entity_for, new_name, with_pictures, with_sighting
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import assign, assignments, identify, resolve
from framelore.models.chat import Served
from framelore.models.client import Models

LOOK_BACK_SECONDS = 15
"""A sighting may be stored this long after its end, and still be named."""
LOOK_AHEAD_SECONDS = 3600
"""For one that is stored late. More crowds its own time out of a busy camera's gallery."""
MAX_CANDIDATES = 10
SUGGESTION_SECONDS = 7 * DAY_SECONDS
"""How far back look-alikes are sought."""
SUGGESTION_SIMILARITY = MATCH_SIMILARITY - 0.03
"""A little less will do: another camera sees other angles and colours, and a wrong suggestion costs nothing."""


class Reidentifier:
    def __init__(
        self, stream: str, settings: Settings, store: Store, models: Models, served: Served, footage: Footage
    ) -> None:
        self._stream = stream
        self._recognises = settings.memory.stable_names
        self._store = store
        self._gallery = Gallery()
        self._cursor = -inf
        self._looks_ahead = False

    async def advance(self, until: float) -> None:
        async with self._store.revising:
            if self._cursor == -inf:
                await self._restore(until)
            since = min(self._cursor, until) - LOOK_BACK_SECONDS
            recent = await self._store.read(Sighting, Window((self._stream,), since, until))
            await self._drop_withdrawn(recent, since, until)
            for ghost in (ghosts := await keep_out(self._store, recent)):
                self._gallery.sightings.pop(ghost, None)
            recent = [one for one in recent if one.id not in ghosts]
            known = dict(self._gallery.sightings)
            changed = [one for one in recent if known.get(one.id) != one or _looks_new(one, known[one.id])]
            self._gallery.add(changed)
            try:
                await self._name(changed, recent, known)
            except BaseException:
                self._gallery.sightings = known
                raise
            self._cursor = until

    async def finish(self, until: float) -> None:
        await self.advance(until)

    async def name_late(self, start: float, end: float) -> None:
        """In place of `advance`: those of a past interval. One who has come again since keeps the name given then."""
        async with self._store.revising:
            stored = await self._store.read(Sighting, Window((self._stream,), start, end))
            ghosts, held = await keep_out(self._store, stored), await assignments(self._store, stored)
            if not (unnamed := [one for one in stored if one.id not in held and one.id not in ghosts]):
                return
            self._looks_ahead = True
            await self._restore(end + LOOK_AHEAD_SECONDS)
            known = dict(self._gallery.sightings)
            self._gallery.add(unnamed)
            await self._name(unnamed, [one for one in stored if one.id not in ghosts], known)

    async def _restore(self, until: float) -> None:
        window = Window((self._stream,), until - DAY_SECONDS, until)
        identified = await identify(self._store, await self._store.latest(Sighting, window, MAX_SIGHTINGS))
        self._gallery.add(one.sighting for one in identified if one.entity)
        self._cursor = min((one.sighting.end for one in identified if not one.entity), default=until)

    async def _drop_withdrawn(self, recent: list[Sighting], since: float, until: float) -> None:
        """A sighting that perception took back takes the entity with it that it alone made."""
        stored = {one.id for one in recent}
        expected = (one for one in self._gallery.sightings.values() if one.end >= since and one.start <= until)
        for one in [one for one in expected if one.id not in stored]:
            if not await self._store.get(Sighting, [one.id]):
                del self._gallery.sightings[one.id]
                own = [e for e in await self._store.get(Entity, [_own_id(one)]) if e.sources == (one.id,)]
                await self._store.put(retraction(e) for e in own)

    async def _name(self, changed: list[Sighting], recent: list[Sighting], known: dict[str, Sighting]) -> None:
        if not changed:
            return
        held = await assignments(self._store, recent, max(one.end for one in recent))
        unsure = [one for one in changed if one.id not in known or _looks_new(one, known[one.id])]
        unsure += [one for one in recent if one not in unsure and _conflicts(one, recent, held)]
        unsure = [one for one in unsure if not _keeps_name(one, recent, held)]
        crops = await crops_of(self._store, unsure)
        for sighting in unsure:
            if decided := await self._decide(sighting, held.get(sighting.id), crops[sighting.id]):
                held[sighting.id] = decided

        owners = {one.id: held[one.id].entity or "" for one in changed if one.id in held}
        entities = await resolve(self._store, filter(None, owners.values()))
        revised: dict[str, Entity] = {}
        for sighting in changed:
            if stored := entities.get(owners.get(sighting.id, "")):
                entity = with_sighting(revised.get(stored.id, stored), sighting)
                if entity.id == _own_id(sighting):
                    entity = replace(entity, text=sighting.text)
                    if self._recognises and not sighting.present:
                        entity = replace(entity, resembles=await self._look_alikes(sighting))
                if entity != stored:
                    revised[entity.id] = entity
        await self._store.put(revised.values())

    async def _decide(self, sighting: Sighting, held: Assignment | None, crops: list[Crop]) -> Assignment | None:
        """Assign the sighting to an entity. What a user has corrected, or named, stays as it is."""
        own_id = _own_id(sighting)
        own = next(iter(await self._store.get(Entity, [own_id])), None)
        if (held and held.made_by == "user") or (own and own.made_by == "user" and own.merged_into):
            return None
        match = None if own and own.made_by == "user" else await self._recognise(sighting, own_id)
        records: list[Record] = []
        if match is None:
            if own is None or own.label != sighting.label:
                fresh = entity_for(sighting, own_id, await new_name(self._store, sighting.label))
                own = replace(own, name=fresh.name, label=fresh.label, type=fresh.type) if own else fresh
            records.append(with_pictures(replace(own, merged_into=None), crops))
        elif own:
            records.append(replace(own, merged_into=match))
        if held is None or held.entity != (match or own_id):
            held = assign(sighting, match or own_id, sighting.end if held else sighting.start)
            records.append(held)
        await self._store.put(records)
        return held

    async def _recognise(self, sighting: Sighting, own_id: str) -> str | None:
        later = self._gallery.later_matches(sighting) if self._looks_ahead else []
        candidates = [*self._gallery.matches(sighting), *later][:MAX_CANDIDATES] if self._recognises else []
        if not candidates:
            return None
        # Read afresh, so that users' corrections count from the moment that they are made.
        identified = await identify(self._store, [*candidates, *self._gallery.beside(sighting)])
        owners = [(one.entity.id, overlap_in_time(one.sighting, sighting)) for one in identified if one.entity]
        taken = {own_id, *(entity for entity, beside in owners if beside)}
        return next((entity for entity, _ in owners if entity not in taken), None)

    async def _look_alikes(self, sighting: Sighting) -> tuple[str, ...]:
        if sighting.vector is None:
            return ()
        window = Window(since=sighting.start - SUGGESTION_SECONDS, until=sighting.end)
        near = await self._store.nearest(Sighting, sighting.vector, window, MAX_CANDIDATES)
        afar = (one for one, _ in near if one.stream != sighting.stream or sighting.start - one.end > DAY_SECONDS)
        identified = await identify(
            self._store, [one for one in afar if similarity(one, sighting) >= SUGGESTION_SIMILARITY]
        )
        return tuple(dict.fromkeys(one.entity.id for one in identified if one.entity))


def _own_id(sighting: Sighting) -> str:
    """Of the entity that a sighting makes when it is like no other. Backfill may move its start, but not its id."""
    place, _, number = sighting.id.removeprefix("sighting.").rpartition(".")
    return f"entity.{place}.seen-{number}"


def _looks_new(sighting: Sighting, before: Sighting) -> bool:
    """Whether there is more to go on: a new crop, another label, or its colours over the whole visit."""
    departed = before.present and not sighting.present
    same_vector = np.array_equal(np.asarray(sighting.vector), np.asarray(before.vector))
    return departed or sighting.label != before.label or not same_vector


def _keeps_name(sighting: Sighting, others: list[Sighting], held: dict[str, Assignment]) -> bool:
    """Backfill may have joined it to the very sighting by which it was recognised, which no search would find now."""
    is_recognised = sighting.id in held and held[sighting.id].entity not in (None, _own_id(sighting))
    return sighting.carried_over and is_recognised and not _conflicts(sighting, others, held)


def _conflicts(sighting: Sighting, others: list[Sighting], held: dict[str, Assignment]) -> bool:
    """Whether it was taken for someone who had only been hidden, and has come back into view beside it."""
    if sighting.id not in held or (entity := held[sighting.id].entity) == _own_id(sighting):
        return False
    earlier = (
        one for one in others if one.start <= sighting.start and overlap_in_time(one, sighting) and one.id in held
    )
    return any(held[one.id].entity == entity for one in earlier)
