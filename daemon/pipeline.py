"""One stream's way from media to memory, which live streams and replays share."""

from collections.abc import Awaitable, Callable

from framelore.ingest.observations import Record
from framelore.ingest.perception import Perception
from framelore.memory.chronicle import Chronicle
from framelore.models.calls import Priority
from framelore.query.inquiry import Resources


class Pipeline:
    def __init__(
        self,
        stream: str,
        resources: Resources,
        live: bool,
        on_stored: Callable[[list[Record]], Awaitable[None]] | None = None,
    ) -> None:
        self._on_stored = on_stored
        self.chronicle = Chronicle(
            stream,
            resources.settings,
            resources.store,
            resources.models.on_behalf_of(stream, Priority.MEMORY),
            resources.served,
            resources.footage,
        )
        tracking = resources.models.on_behalf_of(stream, Priority.TRACKING)
        self.perception = Perception(stream, resources.settings.stream(stream), tracking, self._store, live)

    async def advance(self, now: float) -> None:
        """Build memory from all that is settled."""
        await self.chronicle.advance(self.perception.settled(now))

    async def _store(self, records: list[Record]) -> None:
        if records:
            await self.chronicle.observe(records)
            if self._on_stored:
                await self._on_stored(records)
