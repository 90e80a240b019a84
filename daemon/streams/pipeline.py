"""One stream's way from media to memory, which live streams and replays share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from framelore.config.errors import FrameloreError
from framelore.ingest.keyframes.stage import KeyFrameStage
from framelore.ingest.perception import Perception
from framelore.ingest.types.observations import Record
from framelore.memory.builder import MemoryBuilder
from framelore.memory.views.appearances import left_open
from framelore.models.client import Call, Models, ModelUnavailable, Priority, Workers
from framelore.query.types.context import Resources


@dataclass(frozen=True)
class _Insisting:
    """A live stream goes on without a model that can't be had. A recording can wait, so its replay stops."""

    workers: Workers

    async def run(self, call: Call) -> Any:
        try:
            return await self.workers.run(call)
        except ModelUnavailable as error:
            raise FrameloreError(str(error)) from None


class Pipeline:
    def __init__(
        self,
        stream: str,
        resources: Resources,
        live: bool,
        on_stored: Callable[[list[Record]], Awaitable[None]] | None = None,
        key_frame_stage: KeyFrameStage | None = None,
    ) -> None:
        self._on_stored = on_stored
        models = resources.models if live else Models(_Insisting(resources.models.workers))
        self.memory_builder = MemoryBuilder(
            stream,
            resources.settings,
            resources.store,
            models.on_behalf_of(stream, Priority.MEMORY),
            resources.served,
            resources.footage,
        )
        tracking = models.on_behalf_of(stream, Priority.TRACKING)
        recall = partial(left_open, resources.store, stream)
        self.perception = Perception(
            stream, resources.settings.stream(stream), tracking, self.store, live, recall, key_frame_stage
        )

    async def store(self, records: list[Record]) -> None:
        if records:
            await self.memory_builder.observe(records)
            if self._on_stored:
                await self._on_stored(records)
