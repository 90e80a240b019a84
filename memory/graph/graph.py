"""GraphVideoAgent's entity graph as it is read: neighbours, state histories and temporal coherence."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from framelore.ingest.types.observations import Activity
from framelore.memory.store.store import Store
from framelore.memory.types.records import Assignment, Edge, Entity, State
from framelore.memory.types.text import stem, words_of
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import aliases, by_sighting
from framelore.models.chat import count_tokens

STATE_SHARE = 0.5
"""The paper's alpha: the weight of state consistency against relation persistence."""
BASE_WINDOW_SECONDS = 10.0
"""How far coherence looks each way from a moment, before relations widen it."""
MAX_WINDOW_SECONDS = 60.0
SIGNIFICANCE = {"interaction": 1.0, "action": 0.7, "spatial": 0.3}
"""How many base windows one relation of each family adds."""
ORIGINS = {"speech": "said", "caption": "caption", "track": "tracked", "question": "guessed for a question"}

Fact = Edge | State
TimeFormatter = Callable[[str, float], str]
"""Formats a time of a stream."""


@dataclass(frozen=True)
class Graph:
    entities: Mapping[str, Entity]
    """By id."""
    edges: Sequence[Edge]
    states: Sequence[State]
    """Both in time order."""

    def find(self, words: str) -> list[Entity]:
        """The entities that a question or a phrase names, by their name or label."""
        asked = {stem(word) for word in words_of(words)}

        def named(name: str | None) -> bool:
            parts = [stem(word) for word in words_of(name or "")]
            return bool(parts) and parts[-1] in asked

        return [e for e in self.entities.values() if named(e.name) or named(e.label) or named(e.taught_name)]

    def edges_of(self, entity: str) -> list[Edge]:
        return self._edges_by_entity.get(entity, [])

    def history(self, entity: str) -> list[State]:
        return [state for state in self.states if state.entity == entity]

    def neighbours(self, entity: str) -> set[str]:
        return {node for edge in self.edges_of(entity) for node in nodes_of(edge)} - {entity}

    def around(self, entities: Collection[str], hops: int = 1) -> "Graph":
        """The subgraph within so many edges of these entities."""
        inner = set(entities)
        for _ in range(hops - 1):
            inner |= {node for entity in inner for node in self.neighbours(entity)}
        edges = [edge for edge in self.edges if inner.intersection(nodes_of(edge))]
        nodes = inner.union(*map(nodes_of, edges))
        entities_kept = {key: entity for key, entity in self.entities.items() if key in nodes}
        return Graph(entities_kept, edges, [state for state in self.states if state.entity in nodes])

    def coherence(self, entity: str, time: float) -> float:
        """The paper's T(e, f) = alpha S + (1 - alpha) R, from 0 to 1, in a window that significant relations widen."""
        current = [edge for edge in self.edges_of(entity) if _distance(edge, time) <= BASE_WINDOW_SECONDS]
        significance = sum({_triple(edge): SIGNIFICANCE[edge.family] for edge in current}.values())
        reach = min(MAX_WINDOW_SECONDS, BASE_WINDOW_SECONDS * (1 + significance))
        consistency = _consistency([s for s in self.history(entity) if _distance(s, time) <= reach], time)
        persistence = _persistence(current, self.edges_of(entity), time - reach, time + reach)
        return STATE_SHARE * consistency + (1 - STATE_SHARE) * persistence

    def with_records(self, records: Iterable[Entity | Edge | State]) -> "Graph":
        """The paper's update, G' = U(G, F, R)."""
        merged = {record.id: record for record in (*records, *self.entities.values(), *self.edges, *self.states)}
        ordered = sorted(merged.values(), key=lambda record: record.start)
        return Graph(
            {record.id: record for record in ordered if isinstance(record, Entity)},
            [record for record in ordered if isinstance(record, Edge)],
            [record for record in ordered if isinstance(record, State)],
        )

    def as_text(self, format_time: TimeFormatter, max_tokens: int) -> str:
        """One line for each relation or state, with its times and source. Where all won't fit, places go first."""
        groups: dict[tuple[str, str, str], list[Fact]] = defaultdict(list)
        # A track's states repeat its edges.
        states = [state for state in self.states if state.origin != "track"]
        every: list[Fact] = [*self.edges, *states]
        for fact in sorted(every, key=lambda fact: fact.start):
            groups[fact.stream, _source(fact), fact.text].append(fact)
        lines: dict[int, str] = {}
        ranked = sorted(enumerate(groups.values()), key=lambda pair: -_weight(pair[1][0]))
        for position, facts in ranked:
            line = f"{_times(facts, format_time)}: {facts[0].text} ({_source(facts[0])})"
            if count_tokens(line) <= max_tokens:
                max_tokens -= count_tokens(line)
                lines[position] = line
        return "\n".join(lines[position] for position in sorted(lines))

    @cached_property
    def _edges_by_entity(self) -> dict[str, list[Edge]]:
        by_entity: dict[str, list[Edge]] = {}
        for edge in self.edges:
            for node in dict.fromkeys(nodes_of(edge)):
                by_entity.setdefault(node, []).append(edge)
        return by_entity


async def load_graph(store: Store, window: Window, guesses: bool = False) -> Graph:
    """Corrections and retractions are heeded. What earlier questions added is left out, unless `guesses`."""
    return await _as_graph(store, window, [*await store.read(Edge, window), *await store.read(State, window)], guesses)


async def load_graph_of(store: Store, window: Window, entities: Collection[str], sightings: Collection[str]) -> Graph:
    """A part of `load_graph` that has all the facts of these entities, whose sightings these are."""
    earlier = await store.skim(Assignment, Window(window.streams), {"sighting": sightings})
    nodes = await aliases(store, entities) | {one.entity for one in earlier if one.entity}
    edges = {one.id: one for end in ("subject", "object") for one in await store.skim(Edge, window, {end: nodes})}
    in_order = sorted(edges.values(), key=lambda edge: (edge.start, edge.id))
    return await _as_graph(store, window, [*in_order, *await store.skim(State, window, {"entity": nodes})], False)


async def _as_graph(store: Store, window: Window, stored: Sequence[Fact], guesses: bool) -> Graph:
    entities: dict[str, Entity] = {}
    wanted = {node for fact in stored for node in nodes_of(fact)}
    while wanted:
        found = await store.get(Entity, sorted(wanted))
        entities.update({entity.id: entity for entity in found})
        wanted = {entity.merged_into for entity in found if entity.merged_into} - entities.keys()
    merged = {"entity": [entity.id for entity in entities.values() if entity.merged_into]}
    sightings = {one.sighting for one in await store.skim(Assignment, Window(window.streams), merged)}
    sources = {key for fact in stored if fact.origin == "track" for key in fact.sources}
    happened = {key for key in sources if key.startswith("activity.")}
    found_again = await by_sighting(store, sightings | (sources - happened), window)
    owners = {one.sighting.id: one.entity for one in found_again}
    scenery = {one.sighting.id for one in found_again if one.sighting.scenery}
    if happened:
        owners |= dict.fromkeys(one.id for one in await store.skim(Activity, window, {"id": happened}, ("vector",)))
    seen = {entity.id for entity in owners.values() if entity}

    def survivor(entity: Entity) -> Entity:
        # One that still owns a sighting as of `at` was merged only later.
        while entity.id not in seen and entity.merged_into in entities:
            entity = entities[entity.merged_into]
        return entity

    records: list[Entity | Fact] = []
    for fact in stored:
        if (fact.origin == "question" and not guesses) or not entities.keys() >= set(nodes_of(fact)):
            continue
        old = [entities[node] for node in nodes_of(fact)]
        new = [survivor(entity) for entity in old]
        if fact.origin == "track":
            if not owners.keys() >= set(fact.sources) or scenery.intersection(fact.sources[:1]):
                continue
            new[: len(fact.sources)] = [owners[key] or node for key, node in zip(fact.sources, new, strict=False)]
        records += [_repointed(fact, old, new), *(replace(node, end=min(node.end, window.at)) for node in new)]
    return Graph({}, (), ()).with_records(records)


def nodes_of(fact: Fact) -> tuple[str, ...]:
    if isinstance(fact, State):
        return (fact.entity,)
    return (fact.subject, fact.object) if fact.object else (fact.subject,)


def _repointed(fact: Fact, old: Sequence[Entity], new: Sequence[Entity]) -> Fact:
    names = {was.name: now.taught_name or now.name for was, now in zip(old, new, strict=True)}
    text = re.sub(rf"\b(?:{'|'.join(map(re.escape, names))})\b", lambda match: names[match[0]], fact.text)
    if isinstance(fact, State):
        return replace(fact, entity=new[0].id, text=text)
    return replace(fact, subject=new[0].id, object=new[1].id if fact.object else None, text=text)


def _triple(edge: Edge) -> tuple[str, str, str | None]:
    return edge.subject, edge.relation, edge.object


def _distance(fact: Fact, time: float) -> float:
    return max(0.0, fact.start - time, time - fact.end)


def _consistency(states: Sequence[State], time: float) -> float:
    """The share of the window's states that also hold at this moment."""
    if not states:
        return 0.0
    nearest = min(_distance(state, time) for state in states)
    holding = {state.state for state in states if _distance(state, time) == nearest}
    return sum(state.state in holding for state in states) / len(states)


def _persistence(current: Sequence[Edge], edges: Sequence[Edge], start: float, end: float) -> float:
    """The mean share of the window over which each of this moment's relations holds."""
    shares = []
    for triple in dict.fromkeys(map(_triple, current)):
        held, reached = 0.0, start
        for edge in (edge for edge in edges if _triple(edge) == triple):
            # A relation seen in one frame stands for the time until the next caption.
            last = min(end, max(edge.end, edge.start + BASE_WINDOW_SECONDS))
            held += max(0.0, last - max(reached, edge.start))
            reached = max(reached, last)
        shares.append(held / (end - start))
    return sum(shares) / len(shares) if shares else 0.0


def _source(fact: Fact) -> str:
    return "unconfirmed caption" if fact.origin == "caption" and fact.made_by != "served" else ORIGINS[fact.origin]


def _weight(fact: Fact) -> float:
    return SIGNIFICANCE[fact.family] if isinstance(fact, Edge) else SIGNIFICANCE["action"]


def _times(facts: Sequence[Fact], format_time: TimeFormatter) -> str:
    spans: list[list[float]] = []
    for fact in facts:
        if spans and fact.start <= spans[-1][1] + 1:
            spans[-1][1] = max(spans[-1][1], fact.end)
        else:
            spans.append([fact.start, fact.end])
    formatted = ["–".join(dict.fromkeys(format_time(facts[0].stream, time) for time in span)) for span in spans]
    return (
        ", ".join(formatted)
        if len(formatted) <= 4
        else f"{formatted[0]} and {len(formatted) - 1} more times, last {formatted[-1]}"
    )
