"""Stores one stream's observations, and builds the derived layers on them."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import structlog

from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import Coverage, Record, Retraction, ScreenText, Sighting, Utterance
from framelore.memory.backfill.layers import retell_stretch
from framelore.memory.episodes.digests import Digests
from framelore.memory.episodes.episodes import Episodes
from framelore.memory.graph.builder import GraphBuilder
from framelore.memory.identity.reid import Reidentifier
from framelore.memory.identity.salient import SalientEntities
from framelore.memory.identity.speakers import keep_speakers, with_speakers
from framelore.memory.incidents.accounts import Accounts
from framelore.memory.scenes.captions import Captions
from framelore.memory.scenes.scenes import Scenes
from framelore.memory.states.tracker import ZoneTracker
from framelore.memory.store.store import Store
from framelore.memory.types.layer import Layer
from framelore.models.chat import Served
from framelore.models.client import ModelError, Models, Priority
from framelore.models.skills import Vector

# Texts whose vectors are kept, since text that stays on screen is stored again each time that its end moves.
CACHED_TEXTS = 32

log = structlog.get_logger()


class MemoryBuilder:
    """`observe` is quick, and may run while the slow `advance` does."""

    def __init__(
        self, stream: str, settings: Settings, store: Store, models: Models, served: Served, footage: Footage
    ) -> None:
        self._stream = stream
        self._store = store
        # Perception waits for `observe`, so its calls must not queue behind background work.
        self._urgent_models = models.on_behalf_of(stream, Priority.TRACKING)
        self._vectors: OrderedDict[str, Vector] = OrderedDict()
        self._failures: dict[str, str] = {}
        self._naming, self._building = asyncio.Lock(), asyncio.Lock()
        stages = settings.stream(stream).stages
        self._reached = -inf
        self._layer_arguments = stream, settings, store, models, served
        self._new_reid = partial(Reidentifier, stream, settings, store, self._urgent_models, served, footage)
        self._reid = self._new_reid()
        self._zones = ZoneTracker(stream, settings, store, models.on_behalf_of(stream, Priority.KEY_FRAMES), footage)
        self._layers: list[Layer] = [self._zones, Scenes(stream, settings, store)]
        if settings.memory.stable_names:
            self._layers.append(SalientEntities(stream, settings, store, models, served, footage))
        if "captions" in stages:
            self._layers.append(Captions(stream, settings, store, models, served, footage))
            self._layers.append(Accounts(stream, settings, store, served, footage))
        if settings.memory.graph:
            self._layers.append(GraphBuilder(stream, settings, store, models, served))
        if "episodes" in stages:
            self._layers.append(Episodes(stream, settings, store, models, served))
            self._layers.append(Digests(stream, settings, store, models, served))

    async def observe(self, records: Sequence[Record]) -> None:
        """Store what perception found, with sentence vectors, and name its sightings and speakers."""
        records = await self.completed(records)
        await self._store.put(records)
        await keep_speakers(self._store, records)
        for record in records:
            if isinstance(record, Coverage) and record.sense == "sight" and not record.gap:
                self._zones.seen(record.end, record.live)
        if ends := [record.end for record in records if isinstance(record, Sighting | Retraction)]:
            async with self._naming:
                await self._attempt("Reidentifier", self._reid.advance(max(ends)))

    async def completed(self, records: Sequence[Record]) -> Sequence[Record]:
        """With their sentence vectors and their speakers."""
        vectors: dict[str, Vector] = {}
        if texts := {record.text for record in records if _wants_vector(record)}:
            await self._attempt("sentence vectors", self._embed(texts, vectors))
        records = [replace(one, vector=vectors.get(one.text)) if _wants_vector(one) else one for one in records]
        return await with_speakers(self._store, self._stream, records)

    async def advance(self, until: float) -> None:
        """Build each layer up to this time, before which observations are settled."""
        async with self._building:
            self._reached = max(self._reached, until)
            for layer in self._layers:
                await self._attempt(type(layer).__name__, layer.advance(until))

    async def finish(self, until: float) -> None:
        """Build each layer up to this time, and close its tail."""
        async with self._naming:
            await self._attempt("Reidentifier", self._reid.finish(until))
        async with self._building:
            self._reached = max(self._reached, until)
            for layer in self._layers:
                await self._attempt(type(layer).__name__, layer.finish(until))

    async def name_late(self, start: float, end: float) -> None:
        """Name the sightings that have been stored for a past interval."""
        async with self._naming:
            # A new one resumes from the store, and so knows them and what they were joined to.
            self._reid = self._new_reid()
            await self._new_reid().name_late(start, end)

    async def revise(self, start: float, end: float) -> None:
        """Make the graph, episodes and digests of a past interval anew. Raises ModelError."""
        async with self._building:
            now = self._reached if self._reached > -inf else (await self._store.extents())[self._stream].end
            now, about = max(now, end), self._layer_arguments
            if any(isinstance(layer, GraphBuilder) for layer in self._layers):
                await GraphBuilder(*about).rebuild(start, end, now)
            if any(isinstance(layer, Episodes) for layer in self._layers):
                self._layers = [Episodes(*about) if isinstance(layer, Episodes) else layer for layer in self._layers]
                await retell_stretch(*about, start, end, now)

    async def _embed(self, texts: set[str], vectors: dict[str, Vector]) -> None:
        vectors |= {text: self._vectors[text] for text in texts & self._vectors.keys()}
        if new := sorted(texts - vectors.keys()):
            vectors |= zip(new, await self._urgent_models.embed_sentences(new), strict=True)
        for text, vector in vectors.items():
            self._vectors[text] = vector
            self._vectors.move_to_end(text)
        while len(self._vectors) > CACHED_TEXTS:
            self._vectors.popitem(last=False)

    async def _attempt(self, step: str, work: Awaitable[None]) -> None:
        try:
            await work
        except ModelError as error:
            if self._failures.get(step) != str(error):
                log.error("a model failed, which costs this step", stream=self._stream, step=step, cause=str(error))
            self._failures[step] = str(error)


def _wants_vector(record: Record) -> bool:
    is_text = isinstance(record, ScreenText) or (isinstance(record, Utterance) and record.final)
    return is_text and bool(record.text) and record.vector is None
