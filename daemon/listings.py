"""The memory as lists of plain rows: the timeline, the entities and search results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

from framelore.daemon.paging import Page
from framelore.ingest.observations import Record, Sighting
from framelore.memory.cast import appearances
from framelore.memory.records import Caption, Digest, Entity, Episode, Scene, State
from framelore.memory.search import Hit
from framelore.memory.subgraph import load_graph
from framelore.memory.timeline import gaps
from framelore.memory.transcript import transcript
from framelore.memory.window import Window
from framelore.memory.zone_states import ZoneState
from framelore.query.evidence import to_evidence
from framelore.query.inquiry import Citation, Resources

Row = dict[str, Any]
TimelineKind = Literal["episode", "scene", "caption", "sighting", "speech", "digest", "state", "gap"]


class Listings:
    def __init__(self, resources: Resources, cursor: int, limit: int) -> None:
        self._resources = resources
        self._store = resources.store
        self._cursor = cursor
        self._end = cursor + limit

    @property
    def reach(self) -> int:
        """How many results fill this page and show whether another follows."""
        return self._end + 1

    async def timeline(self, window: Window, kinds: Sequence[TimelineKind]) -> Page:
        entries = [entry for kind in dict.fromkeys(kinds) for entry in await self._entries(kind, window)]
        return await self._page(sorted(entries, key=lambda entry: entry[0].start))

    async def entities(self, window: Window, mentioned: bool) -> Page:
        """Those that were seen and, with `mentioned`, also those that were only spoken of or described."""
        seen: dict[str, list[Sighting]] = defaultdict(list)
        graph = await load_graph(self._store, window)
        entities: dict[str, Entity] = {}
        for appearance in await appearances(self._store, window):
            if appearance.entity:
                entities[appearance.entity.id] = appearance.entity
                seen[appearance.entity.id].append(appearance.sighting)
        if mentioned:
            entities |= {entity.id: entity for entity in graph.entities.values() if not entity.tracked}
        states: dict[str, list[State]] = defaultdict(list)
        for state in graph.states:
            states[state.entity].append(state)
        entries = []
        for entity in islice(entities.values(), self.reach):
            first: Record = next(iter(seen[entity.id]), entity)
            about = {
                "id": entity.id,
                **{key: getattr(entity, key) for key in ("name", "taught_name", "type", "label", "resembles")},
                "sightings": [{"id": one.id, **_span(one), **one.attributes} for one in seen[entity.id]],
                "edges": [
                    {"text": edge.text, "family": edge.family, "origin": edge.origin, **_span(edge)}
                    for edge in graph.edges_of(entity.id)
                ],
                "states": [{"state": one.state, **_span(one)} for one in states[entity.id]],
            }
            picture = next(iter(entity.pictures), None)
            entries.append((_cite(first, "entity", entity.taught_name or entity.name, picture), about))
        return await self._page(entries)

    async def hits(self, hits: Sequence[Hit]) -> Page:
        entries = []
        for hit in hits:
            record = hit.record
            kind = {"Utterance": "speech", "ScreenText": "screen_text", "Caption": "caption"}.get(type(record).__name__)
            picture = getattr(record, "picture", None)
            citation = Citation(record.stream, hit.start, hit.end, kind or "frame", hit.text, picture)
            entries.append((citation, {"id": record.id, "score": round(hit.score, 4)}))
        return await self._page(entries)

    async def _entries(self, kind: TimelineKind, window: Window) -> list[tuple[Citation, Row]]:
        store = self._store
        match kind:
            case "episode":
                return [_episode(episode) for episode in await store.read(Episode, window)]
            case "scene":
                return [_entry(scene, kind) for scene in await store.read(Scene, window)]
            case "caption":
                return [_entry(one, kind, "reason", "made_by") for one in await store.read(Caption, window)]
            case "digest":
                return [_entry(one, kind, "period", "counts", "made_by") for one in await store.read(Digest, window)]
            case "state":
                return [_entry(one, kind, "zone", "state") for one in await store.read(ZoneState, window)]
            case "speech":
                return [_entry(utterance, kind, "language", "source") for utterance in await transcript(store, window)]
            case "gap":
                return [
                    _entry(gap, kind, "sense", text=f"no {gap.sense}: {gap.gap}") for gap in await gaps(store, window)
                ]
            case "sighting":
                return [
                    _entry(one.sighting, kind, "label", "attributes", text=_name(one.entity) or one.sighting.label)
                    for one in await appearances(store, window)
                ]

    async def _page(self, entries: list[tuple[Citation, Row]]) -> Page:
        extents = await self._store.extents()
        items = [
            {**to_evidence(citation, extents, self._resources.footage).model_dump(mode="json"), **about}
            for citation, about in entries[self._cursor : self._end]
        ]
        return Page(items=items, next=self._end if len(entries) > self._end else None)


def _cite(record: Record, kind: str, text: str, picture: str | None = None) -> Citation:
    return Citation(record.stream, record.start, record.end, kind, text, picture)


def _entry(record: Record, kind: str, *fields: str, text: str | None = None) -> tuple[Citation, Row]:
    citation = _cite(record, kind, text or record.text, getattr(record, "picture", None))
    return citation, {"id": record.id, **{field: getattr(record, field) for field in fields}}


def _episode(episode: Episode) -> tuple[Citation, Row]:
    citation, about = _entry(episode, "episode", "title", "role", "closed", "entities", "made_by")
    return citation, {**about, "links": [asdict(link) for link in episode.links]}


def _name(entity: Entity | None) -> str | None:
    return (entity.taught_name or entity.name) if entity else None


def _span(record: Record) -> Row:
    return {"time": datetime.fromtimestamp(record.start, UTC), "duration": round(record.end - record.start, 3)}
