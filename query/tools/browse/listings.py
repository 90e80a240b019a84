"""The memory as lists of plain rows: the timeline, the entities, search results and past alerts."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from framelore.ingest.types.crossings import Crossing
from framelore.ingest.types.observations import Activity, Coverage, Record, Sighting, Utterance
from framelore.memory.graph.graph import load_graph, load_graph_of
from framelore.memory.incidents.incidents import skim_incidents
from framelore.memory.search.search import Hit, search_exact, search_pictures
from framelore.memory.states.history import ZoneState
from framelore.memory.types.records import Caption, Digest, Episode, Firing, Scene, State
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, appearances_of, by_sighting, light_appearances
from framelore.memory.views.arrivals import opening_arrivals
from framelore.memory.views.coverage import gaps, without_background
from framelore.memory.views.crossings import read_crossings
from framelore.memory.views.excerpt import name_of
from framelore.memory.views.speakers import speakers_in
from framelore.memory.views.transcript import transcript
from framelore.models.skills import Image
from framelore.query.tools.evidence import to_evidence
from framelore.query.tools.incidents import judge, tell
from framelore.query.tools.mentions import cite, spoken_mentions
from framelore.query.tools.search import KINDS, MAX_RANKED, Search, Source, find_hits
from framelore.query.types.context import Citation, Resources, Scope

T = TypeVar("T")
Row = dict[str, Any]
TimelineKind = Literal[
    "episode", "incident", "scene", "caption", "sighting", "activity", "crossing", "speech", "digest", "state", "gap"
]
RECORD_KINDS: dict[TimelineKind, type[Record]] = {
    "episode": Episode, "scene": Scene, "caption": Caption, "sighting": Sighting, "speech": Utterance, "digest": Digest,
    "state": ZoneState, "activity": Activity, "crossing": Sighting,
}  # fmt: skip
SEARCHED: list[Source] = ["speech", "screen_text", "caption", "activity", "frame"]
MISHEARD_WORDS = 4
"""A longer search is no phrase to listen for, and its other words find the passage."""


class Listing(NamedTuple, Generic[T]):
    items: list[T]
    next: int | None
    """The cursor of the next page, if there is one."""


class Listings:
    def __init__(self, resources: Resources, cursor: int, limit: int) -> None:
        self._resources = resources
        self._store = resources.store
        self._cursor = cursor
        self._end = cursor + limit
        self._needed = self._end + 1
        """How many results fill this page and show whether another follows."""

    async def timeline(self, window: Window, kinds: Sequence[TimelineKind]) -> Listing[Row]:
        if {"activity", "crossing", "incident"} & set(kinds):
            # An empty list would say that there was none.
            kinds = [*kinds, "gap"]
        entries = [entry for kind in dict.fromkeys(kinds) for entry in await self._first_entries(kind, window)]
        if "activity" in kinds:
            entries += map(_activity_gap, await without_background(self._store, window))
        return await self._page(sorted(entries, key=lambda entry: entry[0].start))

    async def entities(self, window: Window, mentioned: bool) -> Listing[Row]:
        """Those that were seen or heard and, with `mentioned`, also those that were only spoken of or described."""
        seen: dict[str, list[Sighting]] = defaultdict(list)
        async for part in self._prefixes(Sighting, window):
            entities = {one.entity.id: one.entity for one in await light_appearances(self._store, part) if one.entity}
            if len(entities) >= self._needed:
                break
        shown = set(islice(entities, self._cursor, self._end))
        for appearance in await appearances_of(self._store, shown, window):
            assert appearance.entity
            entities[appearance.entity.id] = appearance.entity
            seen[appearance.entity.id].append(appearance.sighting)
        entities |= {one.id: one for one in await speakers_in(self._store, window) if one.id not in entities}
        if mentioned and len(entities) < self._needed:
            graph = await load_graph(self._store, window)
            entities |= {entity.id: entity for entity in graph.entities.values() if not entity.tracked}
        else:
            shown = set(islice(entities, self._cursor, self._end))
            graph = await load_graph_of(self._store, window, shown, [one.id for own in seen.values() for one in own])
        states: dict[str, list[State]] = defaultdict(list)
        for state in graph.states:
            states[state.entity].append(state)
        entries = []
        for entity in islice(entities.values(), self._needed):
            first: Record = next(iter(seen[entity.id]), entity)
            about = {
                "id": entity.id,
                **{key: getattr(entity, key) for key in ("name", "taught_name", "type", "label", "resembles")},
                "sightings": [
                    {"id": one.id, "scenery": one.scenery, **_span(one), **one.attributes} for one in seen[entity.id]
                ],
                "edges": [
                    {"text": edge.text, "family": edge.family, "origin": edge.origin, **_span(edge)}
                    for edge in graph.edges_of(entity.id)
                ],
                "states": [{"state": one.state, **_span(one)} for one in states[entity.id]],
            }
            picture = next(iter(entity.pictures), None)
            entries.append((_cite(first, "entity", entity.taught_name or entity.name, picture), about))
        return await self._page(entries)

    async def search(self, text: str, window: Window, exact: bool) -> Listing[Row]:
        if exact:
            return await self._hits(await search_exact(self._store, text, window))
        scope, asked = Scope(self._resources, window, {}), Search.model_construct(query=text, kinds=SEARCHED)
        ranked = await find_hits(scope, asked, min(self._needed, MAX_RANKED))
        said = await spoken_mentions(scope, [text], verbatim=False) if len(text.split()) <= MISHEARD_WORDS else []
        # Sound-alikes come after as many results as hold the words themselves.
        alike = {hit.record.id: hit for hit in said if hit.sounds_like}
        sure = {hit.record.id for hit in said if not hit.sounds_like}
        ranked = [hit for hit in ranked if hit.record.id in sure or hit.record.id not in alike]
        misheard = [hit for key, hit in alike.items() if key not in sure]
        return await self._hits([*ranked[: len(sure)], *misheard, *ranked[len(sure) :]][:MAX_RANKED])

    async def search_by_picture(self, example: Image, window: Window) -> Listing[Row]:
        wanted = min(self._needed, MAX_RANKED)
        return await self._hits(await search_pictures(self._store, self._resources.models, example, window, wanted))

    async def firings(self) -> Listing[Firing]:
        """The newest first."""
        latest = (await self._store.latest(Firing, Window(), self._needed))[::-1]
        return Listing(latest[self._cursor : self._end], self._end if len(latest) > self._end else None)

    async def _hits(self, hits: Sequence[Hit]) -> Listing[Row]:
        entries = []
        for hit in hits:
            record = hit.record
            kind, picture = KINDS.get(type(record), "frame"), getattr(record, "picture", None)
            about = {"id": record.id, "score": round(hit.score, 4), "sounds_like": hit.sounds_like or None}
            entries.append((cite(hit, kind, picture), about))
        return await self._page(entries)

    async def _first_entries(self, kind: TimelineKind, window: Window) -> list[tuple[Citation, Row]]:
        """At least as many as the page can reach, or else all."""
        if kind in ("gap", "incident"):
            return await self._entries(kind, window)
        async for part in self._prefixes(RECORD_KINDS[kind], window):
            entries = await self._entries(kind, part)
            if len(entries) >= self._needed:
                break
        return entries

    async def _prefixes(self, kind: type[Record], window: Window) -> AsyncIterator[Window]:
        """Ever longer parts of the window from its start, and at last all of it, so that a page costs no month."""
        starts, count = np.sort((await self._store.columns(kind, window, ["start"]))["start"].to_numpy()), self._needed
        while count < len(starts):
            yield replace(window, until=max(window.since, float(starts[count])))
            count *= 4
        yield window

    async def _entries(self, kind: TimelineKind, window: Window) -> list[tuple[Citation, Row]]:
        store = self._store
        match kind:
            case "episode":
                episodes = await store.read(Episode, window)
                arrivals = await opening_arrivals(store, episodes, window.at)
                return [_episode(episode, arrivals.get(episode.id)) for episode in episodes]
            case "incident":
                judged = await judge(self._resources, (await skim_incidents(store, window))[: self._needed])
                told = await tell(self._resources, judged, window.at)
                return [(one.citation, {"id": one.id, **one.facts}) for one in told]
            case "scene":
                return [_entry(scene, kind) for scene in await store.read(Scene, window)]
            case "caption":
                return [_entry(one, kind, "reason", "made_by") for one in await store.read(Caption, window)]
            case "digest":
                return [_entry(one, kind, "period", "counts", "made_by") for one in await store.read(Digest, window)]
            case "state":
                return [_entry(one, kind, "zone", "state") for one in await store.read(ZoneState, window)]
            case "speech":
                return [_entry(one, kind, "language", "source", "speaker") for one in await transcript(store, window)]
            case "gap":
                missed = await gaps(store, window)
                return [_entry(gap, kind, "sense", text=f"no {gap.sense}: {gap.gap}") for gap in missed]
            case "sighting":
                seen = await light_appearances(store, window)
                return [_entry(s.sighting, kind, "label", "attributes", "scenery", text=name_of(s)) for s in seen]
            case "activity":
                changes = await store.skim(Activity, window, without=("vector", "path"))
                named = {key for one in changes for key in one.sightings}
                there = await by_sighting(store, named, Window(window.streams, at=window.at)) if named else []
                names = {one.sighting.id: name_of(one) for one in there}
                return [_activity(one, names) for one in changes]
            case "crossing":
                crossed = await read_crossings(store, self._resources.settings, window)
                return [_crossing(who, one) for who, found in crossed for one in found]

    async def _page(self, entries: list[tuple[Citation, Row]]) -> Listing[Row]:
        extents = await self._store.extents()
        items = [
            {**to_evidence(citation, extents, self._resources).model_dump(mode="json"), **about}
            for citation, about in entries[self._cursor : self._end]
        ]
        return Listing(items=items, next=self._end if len(entries) > self._end else None)


def _cite(record: Record, kind: str, text: str, picture: str | None = None) -> Citation:
    return Citation(record.stream, record.start, record.end, kind, text, picture)


def _entry(record: Record, kind: str, *fields: str, text: str | None = None) -> tuple[Citation, Row]:
    citation = _cite(record, kind, text or record.text, getattr(record, "picture", None))
    return citation, {"id": record.id, **{field: getattr(record, field) for field in fields}}


def _episode(episode: Episode, arrival: float | None) -> tuple[Citation, Row]:
    citation, about = _entry(episode, "episode", "title", "role", "closed", "entities", "made_by")
    about["arrival"] = None if arrival is None else datetime.fromtimestamp(arrival, UTC)
    return citation, {**about, "links": [asdict(link) for link in episode.links]}


def _activity(activity: Activity, names: Mapping[str, str]) -> tuple[Citation, Row]:
    citation, about = _entry(activity, "activity")
    there = dict.fromkeys(names[key] for key in activity.sightings if key in names)
    return citation, {**about, "change": activity.kind, "label": activity.name, "names": list(there)}


def _activity_gap(part: Coverage) -> tuple[Citation, Row]:
    reason = "moving_camera" if part.camera else "no_background"
    return _cite(part, "gap", f"no activity known: {reason}"), {"id": part.id, "sense": "activity"}


def _crossing(seen: Appearance, crossing: Crossing) -> tuple[Citation, Row]:
    sighting, text = seen.sighting, f"{name_of(seen)} {crossing.way.text}"
    about = {"id": crossing.id, "label": sighting.label, "sighting": sighting.id, **crossing.way._asdict()}
    return Citation(sighting.stream, crossing.time, crossing.known_at, "crossing", text), about


def _span(record: Record) -> Row:
    return {"time": datetime.fromtimestamp(record.start, UTC), "duration": round(record.end - record.start, 3)}
