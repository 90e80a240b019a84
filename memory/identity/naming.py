"""Allocates stable names, and makes their entities. Callers hold `Store.revising`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf
from string import ascii_lowercase

import numpy as np

from framelore.ingest.types.observations import Crop, Record, Sighting, retraction
from framelore.memory.store.store import Store
from framelore.memory.types.records import Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances, identify

MAX_PICTURES = 6
MAX_SOURCES = 20
"""An entity lists its latest sightings only: the assignments hold them all."""


@dataclass(frozen=True, kw_only=True)
class NameTally(Record):
    """How many names with one stem were ever given out, in all streams."""

    given: int


async def new_name(store: Store, label: str) -> str:
    """person_a, person_b … person_z, person_aa. No name is given twice."""
    stem = _stem(label)
    tally_id = f"nametally.{stem}"
    number = 1 + sum(tally.given for tally in await store.get(NameTally, [tally_id]))
    await store.put([NameTally(id=tally_id, stream="", start=0, end=0, given=number)])
    letters = ""
    while number:
        number, letter = divmod(number - 1, len(ascii_lowercase))
        letters = ascii_lowercase[letter] + letters
    return f"{stem}_{letters}"


def is_anonymous(entity: Entity) -> bool:
    """It has only a name from `new_name`, which nobody says or shows."""
    return not entity.taught_name and entity.name.rpartition("_")[0] == _stem(entity.label)


def _stem(label: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", label.lower()))[:40] or "thing"


def entity_for(sighting: Sighting, entity_id: str, name: str) -> Entity:
    return Entity(
        id=entity_id,
        stream=sighting.stream,
        start=sighting.start,
        end=sighting.end,
        text=sighting.text,
        known_at=sighting.start,
        sources=(sighting.id,),
        name=name,
        type="person" if sighting.label == "person" else "object",
        label=sighting.label,
        tracked=True,
    )


def with_sighting(entity: Entity, sighting: Sighting) -> Entity:
    sources = entity.sources if sighting.id in entity.sources else (*entity.sources, sighting.id)[-MAX_SOURCES:]
    return replace(
        entity,
        start=min(entity.start, sighting.start),
        end=max(entity.end, sighting.end),
        known_at=min(entity.known_at, sighting.start),
        sources=sources,
    )


async def crops_of(
    store: Store, sightings: Sequence[Sighting], at: float = inf, without: Collection[str] = ()
) -> dict[str, list[Crop]]:
    crops: dict[str, list[Crop]] = {sighting.id: [] for sighting in sightings}
    if sightings:
        streams = tuple({sighting.stream for sighting in sightings})
        window = Window(streams, min(s.start for s in sightings), max(s.end for s in sightings), at)
        for crop in await store.skim(Crop, window, {"sighting": list(crops)}, without):
            crops[crop.sighting].append(crop)
    return crops


def with_pictures(entity: Entity, crops: list[Crop]) -> Entity:
    """With these crops as its pictures. Later crops are the better ones, and come first."""
    best = crops[::-1][:MAX_PICTURES]
    vectors = [crop.vector for crop in best if crop.vector is not None]
    total = np.sum(vectors, axis=0)
    vector = total / np.linalg.norm(total) if vectors else None
    return replace(entity, pictures=tuple(crop.picture for crop in best), vector=vector)


async def reassign(store: Store, sightings: Sequence[Sighting], records: Sequence[Record]) -> None:
    """Store the records that give these sightings away. Their former entities are made of what they keep, or go."""
    formers = {one.entity.id: one.entity for one in await identify(store, sightings) if one.entity}
    await store.put(records, wait=False)
    for former in formers.values():
        identified = await appearances(store, Window(since=former.start, until=former.end))
        if kept := [one.sighting for one in identified if one.entity and one.entity.id == former.id]:
            await store.put([await made_of(store, former, kept)], wait=False)
        else:
            await store.put([retraction(former)], wait=False)


async def made_of(store: Store, entity: Entity, sightings: Sequence[Sighting]) -> Entity:
    """The entity with the times, words and pictures of these sightings alone."""
    first = sightings[0]
    bare = replace(entity, start=first.start, end=first.end, known_at=first.start, text=first.text, sources=())
    return with_pictures(reduce(with_sighting, sightings, bare), (await crops_of(store, [first]))[first.id])
