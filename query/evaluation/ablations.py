"""The papers' ablations: what each keeps from the answering code, or from the making of the memory."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.config.streams import Stage
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.media import Sense
from framelore.ingest.types.observations import Coverage, Record, Recording, Utterance
from framelore.memory.store.extents import SenseExtents
from framelore.memory.store.filters import Where
from framelore.memory.store.schema import R
from framelore.memory.store.store import Store
from framelore.memory.types.records import Caption, Digest, Edge, Episode, State
from framelore.memory.types.window import Extent, Window
from framelore.models.skills import Vector
from framelore.query.types.context import Resources

Ablation = Literal[
    "no-memory",
    "transcript-only",
    "captions-only",
    "no-episodes",
    "no-narrative",
    "no-graph",
    "no-stable-names",
    "no-scenes",
]


@dataclass(frozen=True)
class _Only:
    kinds: tuple[type[Record], ...]
    sense: Sense
    stages: frozenset[Stage]


ONLY: dict[Ablation, _Only] = {
    "no-memory": _Only((), "sight", frozenset()),
    "transcript-only": _Only((Utterance,), "hearing", frozenset({"speech"})),
    "captions-only": _Only((Caption,), "sight", frozenset({"captions"})),
}
WITHOUT: dict[Ablation, tuple[type[Record], ...]] = {"no-episodes": (Episode, Digest), "no-graph": (Edge, State)}
AT_INGEST: dict[Ablation, str] = {"no-stable-names": "stable_names", "no-scenes": "scenes"}
"""Names are written into captions, episodes and the graph, and scenes decide when to caption. No view can undo that."""


def check_ablations(ablations: Collection[Ablation]) -> None:
    if len(alone := [name for name in ONLY if name in ablations]) > 1:
        raise InputError(f"{alone[0]} and {alone[1]} leave nothing together. Run them one at a time.")


def for_ingest(settings: Settings, ablations: Collection[Ablation]) -> Settings:
    off = {layer: False for name, layer in AT_INGEST.items() if name in ablations}
    return settings.model_copy(update={"memory": settings.memory.model_copy(update=off)})


def for_questions(resources: Resources, ablations: Collection[Ablation]) -> Resources:
    resources = replace(resources, store=MemoryView(resources.store, ablations))
    if not (only := _only(ablations)):
        return resources
    # Otherwise the hidden sightings would read as proof that nobody came.
    defaults = resources.settings.defaults.model_copy(
        update={"stages": resources.settings.defaults.stages & only.stages}
    )
    resources = replace(resources, settings=resources.settings.model_copy(update={"defaults": defaults}))
    return resources if "no-memory" in ablations else without_footage(resources)


def without_footage(resources: Resources) -> Resources:
    return replace(resources, footage=Footage(resources.settings.data / "no-clips", resources.settings.stream))


def _only(ablations: Collection[Ablation]) -> _Only | None:
    return next((only for name, only in ONLY.items() if name in ablations), None)


class MemoryView(Store):
    """A store less what is ablated, which takes no writes. It has no reader, so a new way to read fails, not leaks."""

    full = False

    def __init__(self, store: Store, ablations: Collection[Ablation] = ()) -> None:
        self.folder, self.frozen, self.revising = store.folder, True, asyncio.Lock()
        self._whole, self._settings = store, store.settings
        self._ablations = ablations
        self._only = _only(ablations)

    async def get(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        return self._kept(await self._whole.get(kind, ids)) if self._shows(kind) else []

    async def read(self, kind: type[R], window: Window) -> list[R]:
        return self._kept(await self._whole.read(kind, window)) if self._shows(kind) else []

    async def skim(
        self, kind: type[R], window: Window, where: Where | None = None, without: Collection[str] = ()
    ) -> list[R]:
        return self._kept(await self._whole.skim(kind, window, where, without)) if self._shows(kind) else []

    async def columns(self, kind: type[Record], window: Window, names: Sequence[str]) -> pa.Table:
        found = await self._whole.columns(kind, window, names)
        return found if self._shows(kind) else found[:0]

    async def fields(self, kind: type[Record], window: Window, names: Sequence[str]) -> list[dict[str, Any]]:
        return await self._whole.fields(kind, window, names) if self._shows(kind) else []

    async def latest(self, kind: type[R], window: Window, limit: int) -> list[R]:
        return self._kept(await self._whole.latest(kind, window, limit)) if self._shows(kind) else []

    async def around_words(
        self, kind: type[R], wanted: Callable[[str], bool], window: Window, seconds: float
    ) -> list[R]:
        return self._kept(await self._whole.around_words(kind, wanted, window, seconds)) if self._shows(kind) else []

    async def match_words(self, kind: type[R], text: str, window: Window, limit: int) -> list[tuple[R, float]]:
        found = await self._whole.match_words(kind, text, window, limit) if self._shows(kind) else []
        return [(self._stripped(record), score) for record, score in found]

    async def nearest(self, kind: type[R], vector: Vector, window: Window, limit: int) -> list[tuple[R, float]]:
        found = await self._whole.nearest(kind, vector, window, limit) if self._shows(kind) else []
        return [(self._stripped(record), score) for record, score in found]

    async def extents(self) -> dict[str, Extent]:
        """Whole, so that an offset means the same under every ablation."""
        return await self._whole.extents()

    async def spans(self) -> SenseExtents:
        return {key: span for key, span in (await self._whole.spans()).items() if self._has(key[1])}

    def _shows(self, kind: type[Record]) -> bool:
        if self._only:
            return kind in (Coverage, Recording, *self._only.kinds)
        return not any(kind in WITHOUT.get(name, ()) for name in self._ablations)

    def _has(self, sense: Sense) -> bool:
        return self._only is None or sense == self._only.sense

    def _kept(self, records: list[R]) -> list[R]:
        return [self._stripped(one) for one in records if not isinstance(one, Coverage) or self._has(one.sense)]

    def _stripped(self, record: R) -> R:
        if isinstance(record, Episode) and "no-narrative" in self._ablations:
            return replace(record, role="", links=())
        return record
