"""GraphVideoAgent's entity graph, built as the stream arrives from speech, captions and tracks."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Literal

from framelore.config.settings import Settings
from framelore.ingest.types.observations import KeyFrame, Utterance, retraction
from framelore.memory.graph.activity_facts import activity_facts
from framelore.memory.graph.mentions import EntityMention, parse_texts
from framelore.memory.graph.relations import StatementExtractor
from framelore.memory.graph.text_facts import GraphRecord, facts_from_text
from framelore.memory.graph.track_facts import BLOCK_SECONDS, tracked_facts
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Edge, Entity, State
from framelore.memory.types.text import guess_language
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.memory.views.transcript import stored_transcript
from framelore.models.chat import Served
from framelore.models.client import ModelError, Models
from framelore.models.skills import Parse

LOOK_BACK_SECONDS = BLOCK_SECONDS
"""Each step goes over this much again, for captions that came late and stays that went on."""
LOOK_AHEAD_SECONDS = 3600.0
"""How far a stay that began in a rebuilt interval is followed."""
MAX_BACKLOG_SECONDS = 24 * 3600.0
"""What is caught up of a stream whose graph was switched off."""
PRONOUN_SECONDS = 10.0
"""After a longer silence, a pronoun is not taken to mean what was last spoken of."""
PARSE_BATCH = 32
"""Texts in one call, which a question may have to wait for."""


class GraphBuilder:
    """It asks no served model: served, the graph is the same, over better captions."""

    def __init__(self, stream: str, settings: Settings, store: Store, models: Models, served: Served) -> None:
        self._stream = stream
        self._settings = settings
        self._store = store
        self._models = models
        self._cursor: float | None = None
        self._extractors: dict[tuple[str, str], StatementExtractor] = {}
        """By the id and the text of each source in the look-back."""
        self._written: dict[str, GraphRecord] = {}

    async def advance(self, until: float) -> None:
        if self._cursor is None:
            edges = await self._store.latest(Edge, Window((self._stream,), until=until), PARSE_BATCH)
            built = max((edge.start for edge in edges if edge.origin != "question"), default=-inf)
            self._cursor = max(built, until - MAX_BACKLOG_SECONDS)
        since = min(self._cursor, until) // BLOCK_SECONDS * BLOCK_SECONDS - LOOK_BACK_SECONDS
        window = Window((self._stream,), since, until)
        sources = await self._sources(window)
        try:
            await self._read(sources)
        except ModelError:
            # A parser that fails costs its texts, and neither holds up the tracks' edges nor lets a backlog grow.
            await self._build([source for source in sources if (source.id, source.text) in self._extractors], window)
            raise
        await self._build(sources, window)

    async def finish(self, until: float) -> None:
        await self.advance(until)

    async def rebuild(self, start: float, end: float, now: float) -> None:
        """In place of `advance`: make the facts of a past interval anew."""
        start, end = start // BLOCK_SECONDS * BLOCK_SECONDS, min((end // BLOCK_SECONDS + 1) * BLOCK_SECONDS, now)
        window = Window((self._stream,), start, end)
        await self._read(sources := await self._sources(window))
        records = await self._records(sources, replace(window, until=min(end + LOOK_AHEAD_SECONDS, now)))
        facts: list[Edge | State] = [*await self._store.read(Edge, window), *await self._store.read(State, window)]
        own = (one for one in facts if one.origin == "track" or (one.origin != "question" and one.start >= start))
        self._written = {one.id: one for one in own if one.start < end and (one.end > start or one.start == start)}
        await self._write([one for one in records if one.start < end], -inf)

    async def _sources(self, window: Window) -> list[Utterance | Caption]:
        utterances = (u for u in await stored_transcript(self._store, window) if u.final and u.start < window.until)
        spoken = [u for u in utterances if (u.language or guess_language(u.text)) == "en"]
        sources: list[Utterance | Caption] = [*spoken, *await self._store.read(Caption, window)]
        return sorted(sources, key=lambda source: source.start)

    async def _build(self, sources: Sequence[Utterance | Caption], window: Window) -> None:
        await self._write(await self._records(sources, window), window.since)
        self._cursor = window.until

    async def _records(self, sources: Sequence[Utterance | Caption], window: Window) -> list[GraphRecord]:
        since, until = window.since, window.until
        in_window = await appearances(self._store, replace(window, since=min([since, *(s.start for s in sources)])))
        in_window = [replace(a, sighting=sighting) for a in in_window if (sighting := a.sighting.as_of(until))]
        # One can stand near a parked car, but a poster is nobody to be near, or for a caption to mean.
        in_window = [a for a in in_window if not a.sighting.in_doubt]
        settings = self._settings.stream(self._stream)
        tracked = tracked_facts([a for a in in_window if a.sighting.end >= since], settings, since, until)
        records: list[GraphRecord] = await asyncio.to_thread(list, tracked)
        records += await activity_facts(self._store, window)
        known = await self._store.get(Entity, {key for s in sources if isinstance(s, Caption) for key in s.entities})
        for source in sources:
            origin: Literal["speech", "caption"] = "speech" if isinstance(source, Utterance) else "caption"
            records += facts_from_text(source, self._extractors[source.id, source.text], in_window, origin, known)
        return records

    async def _read(self, sources: Sequence[Utterance | Caption]) -> None:
        unread = [source for source in sources if (source.id, source.text) not in self._extractors]
        parses: dict[str, Parse] = {}
        for first in range(0, len(unread), PARSE_BATCH):
            texts = [source.text for source in unread[first : first + PARSE_BATCH]]
            parses.update(zip(texts, await parse_texts(self._models, texts), strict=True))
        extractors = {}
        spoken_of: Sequence[EntityMention] = ()
        spoken_until = -inf
        for source in sources:
            key = source.id, source.text
            follows = isinstance(source, Utterance) and source.start - spoken_until <= PRONOUN_SECONDS
            extractors[key] = self._extractors.get(key) or StatementExtractor(
                parses[source.text], spoken_of if follows else ()
            )
            if isinstance(source, Utterance):
                spoken_of, spoken_until = extractors[key].last_spoken_of, source.end
        self._extractors = extractors

    async def _write(self, records: Sequence[GraphRecord], since: float) -> None:
        """Stores what differs from the last step, and withdraws what no longer follows from its source."""
        current = {record.id: record for record in _deduplicated(records)}
        changed = [record for key, record in current.items() if self._written.get(key) != record]
        nodes = await _extended(self._store, [record for record in changed if isinstance(record, Entity)])
        facts = [record for record in changed if not isinstance(record, Entity)]
        withdrawn = [
            retraction(old)
            for key, old in self._written.items()
            if key not in current and not isinstance(old, Entity) and old.start >= since
        ]
        if nodes or facts or withdrawn:
            await self._store.put([*withdrawn, *nodes, *facts])
        self._written = current


def _deduplicated(records: Sequence[GraphRecord]) -> list[GraphRecord]:
    unique: dict[str, GraphRecord] = {}
    for record in sorted(records, key=lambda record: record.start):
        first = unique.get(record.id, record)
        unique[record.id] = replace(first, end=record.end) if record.end > first.end else first
    return list(unique.values())


async def _extended(store: Store, nodes: Sequence[Entity]) -> list[Entity]:
    """A node spans all its mentions. It keeps what the first gave it, so that it leaks nothing of the future."""
    stored = {
        entity.id: entity for entity in await store.get(Entity, [node.id for node in nodes]) if not entity.guessed
    }
    extended = []
    for node in nodes:
        old = stored.get(node.id)
        if old and old.start <= node.start:
            extended += [replace(old, end=node.end)] if node.end > old.end else []
            continue
        frames = await store.latest(KeyFrame, Window((node.stream,), until=node.start), 1) if node.pictures else []
        vector = frames[0].vector if frames else None
        extended.append(replace(node, end=max(node.end, old.end) if old else node.end, vector=vector))
    return extended
