"""The entity graph of a window, and one entity's history."""

import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from framelore.config.errors import InputError, NotFound
from framelore.ingest.types.observations import Sighting
from framelore.memory.graph.graph import Fact, load_graph, load_graph_of, nodes_of
from framelore.memory.identity.corrections import may_merge
from framelore.memory.identity.naming import crops_of
from framelore.memory.types.records import Edge, Entity
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances, appearances_of, find_entity, resolve
from framelore.memory.views.speakers import speakers_in
from framelore.query.tools.evidence import to_evidence
from framelore.query.types.context import Citation, Resources
from framelore.query.types.messages import Evidence
from framelore.query.types.references import FrameRef, Linker

MAX_NODES = 150
"""More can't be read in one drawing. Those of which most is known are kept."""
MAX_DRAWN_FROM = 1000
"""A window with more sightings or edges than this is narrowed to the latest so many."""
MAX_HISTORY = 200
"""Of sightings, and of facts. The latest are kept."""


class Node(BaseModel):
    id: str
    name: str
    """The taught one, if there is one."""
    label: str
    type: str
    tracked: bool
    frame: str | None


class Relation(BaseModel):
    subject: str
    relation: str
    object: str
    family: str
    count: int


class Drawing(BaseModel):
    nodes: list[Node]
    edges: list[Relation]
    total: int
    """How many entities there are in that time, drawn or not."""


class Entry(Evidence):
    id: str
    origin: str | None = None
    """Of a fact: `speech`, `caption` or `track`."""
    scenery: bool = False


class History(Node):
    taught_name: str | None
    resembles: list[Node]
    sightings: list[Entry]
    facts: list[Entry]
    total: int
    """Of its sightings."""


async def read_graph(resources: Resources, window: Window) -> Drawing:
    store = resources.store
    for kind in (Sighting, Edge):
        starts = np.sort((await store.columns(kind, window, ["start"]))["start"].to_numpy())
        if len(starts) > MAX_DRAWN_FROM:
            window = replace(window, since=max(window.since, float(starts[-MAX_DRAWN_FROM])))
    known = await load_graph(store, window)
    seen = [one.entity for one in await appearances(store, window) if one.entity]
    seen += await speakers_in(store, window)
    entities = {**known.entities, **{entity.id: entity for entity in seen}}
    weights = Counter([*entities, *(one.id for one in seen), *(n for edge in known.edges for n in nodes_of(edge))])
    drawn = dict(weights.most_common(MAX_NODES))
    relations = Counter(
        (edge.subject, edge.relation, edge.object, edge.family)
        for edge in known.edges
        if edge.object and edge.subject in drawn and edge.object in drawn
    )
    return Drawing(
        nodes=[_node(entities[key], resources.link_to) for key in drawn],
        edges=[
            Relation(subject=subject, relation=relation, object=other, family=family, count=count)
            for (subject, relation, other, family), count in relations.items()
        ],
        total=len(entities),
    )


async def read_history(resources: Resources, entity: str) -> History:
    """By id or name."""
    store, found = resources.store, await _find(resources, entity)
    window, extents = Window(since=found.start), await store.extents()
    seen = [one.sighting for one in await appearances_of(store, {found.id}, window)]
    crops = await crops_of(store, seen[-MAX_HISTORY:])
    known = await load_graph_of(store, window, {found.id}, [one.id for one in seen])
    # A track's states repeat its edges.
    facts: list[Fact] = [*known.edges_of(found.id), *(s for s in known.history(found.id) if s.origin != "track")]

    def entry(citation: Citation, identity: str, origin: str | None = None, scenery: bool = False) -> Entry:
        return Entry(**dict(to_evidence(citation, extents, resources)), id=identity, origin=origin, scenery=scenery)

    sightings = []
    for one in seen[-MAX_HISTORY:]:
        picture = next((crop.picture for crop in reversed(crops[one.id])), None)
        citation = Citation(one.stream, one.start, one.end, "sighting", one.text, picture)
        sightings.append(entry(citation, one.id, scenery=one.scenery))
    told = []
    for fact in sorted(facts, key=lambda fact: fact.start)[-MAX_HISTORY:]:
        kind = "edge" if isinstance(fact, Edge) else "state"
        told.append(entry(Citation(fact.stream, fact.start, fact.end, kind, fact.text), fact.id, fact.origin))
    alike = {one.id: one for one in (await resolve(store, found.resembles)).values() if one.id != found.id}
    return History(
        **dict(_node(found, resources.link_to)),
        taught_name=found.taught_name,
        resembles=[_node(one, resources.link_to) for one in alike.values()],
        sightings=sightings,
        facts=told,
        total=len(seen),
    )


async def read_candidates(resources: Resources, entity: str) -> list[Node]:
    """Those that it can be merged with: first what resembles it, then what has its label, the latest first."""
    store = resources.store
    found = await _find(resources, entity)
    alike = {one.id for one in (await resolve(store, found.resembles, brief=True)).values()}
    known = await store.skim(Entity, Window(), None, ("vector", "sources", "resembles"))

    def ranked() -> list[Node]:
        others = [one for one in known if one.id != found.id and not (one.merged_into or one.guessed)]
        others.sort(key=lambda one: (one.id in alike, one.label == found.label, one.tracked, one.end), reverse=True)
        return [_node(one, resources.link_to) for one in others if may_merge(found, one)]

    return await asyncio.to_thread(ranked)


async def _find(resources: Resources, entity: str) -> Entity:
    try:
        return await find_entity(resources.store, entity)
    except InputError:
        raise NotFound(f"No entity is called {entity[:80]!r}.") from None


def _node(entity: Entity, link_to: Linker) -> Node:
    return Node(
        id=entity.id,
        name=entity.taught_name or entity.name,
        label=entity.label,
        type=entity.type,
        tracked=entity.tracked,
        frame=link_to(FrameRef(entity.pictures[0])) if entity.pictures else None,
    )
