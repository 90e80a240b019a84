"""Turns one live stream's records into events, and keeps count of who is in view."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal

from framelore.daemon.core.events import Event, Events, StreamState
from framelore.daemon.core.metrics import Metrics
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.observations import Record, Retraction, Sighting, Utterance
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import appearances
from framelore.query.tools.evidence import to_evidence
from framelore.query.types.context import Citation, Resources


class EventPublisher:
    def __init__(self, stream: str, resources: Resources, events: Events, metrics: Metrics, since: float) -> None:
        self._stream = stream
        self._resources = resources
        self._events = events
        self._metrics = metrics
        self._in_view: dict[str, Sighting] = {}
        self.present: dict[str, int] = {}
        """How many are in view, of each label that has been seen."""
        self._episodes_since = since
        self._open_episodes: set[str] = set()

    def state(self, state: StreamState, time: float) -> None:
        self._metrics.stream_up.labels(self._stream).set(state == "live")
        self._metrics.stream_paused.labels(self._stream).set(state == "paused")
        if state in ("paused", "ended"):
            # A stream that is not meant to run is neither up nor down.
            self._metrics.stream_up.remove(self._stream)
        moment = datetime.fromtimestamp(time, UTC)
        identity = f"state.{self._stream}.{round(time * 1000)}.{state}"
        self._events.publish(
            Event(kind="state", id=identity, phase="start", stream=self._stream, time=moment, text=state)
        )

    async def observed(self, records: list[Record]) -> None:
        """Call once the records are stored, so that nothing is told which a crash could lose."""
        for record in records:
            if isinstance(record, Sighting):
                if record.id not in self._in_view and not record.carried_over:
                    await self._tell_sighting(record, "start")
                self._in_view[record.id] = record
                if not (record.present or record.awaited):
                    await self._tell_sighting(self._in_view.pop(record.id), "end")
            elif isinstance(record, Retraction) and record.id in self._in_view:
                await self._tell_sighting(self._in_view.pop(record.id), "end")
            elif isinstance(record, Utterance) and record.final:
                await self._tell(record, "speech", "end", record.text)
        counts = Counter(sighting.label for sighting in self._in_view.values() if sighting.present)
        self.present = dict.fromkeys(self.present, 0) | counts
        for label, count in self.present.items():
            self._metrics.present.labels(self._stream, label).set(count)

    async def episodes(self) -> None:
        for episode in await self._resources.store.read(Episode, Window((self._stream,), self._episodes_since)):
            if episode.closed and episode.end <= self._episodes_since and episode.id not in self._open_episodes:
                continue
            if episode.id not in self._open_episodes:
                self._open_episodes.add(episode.id)
                await self._tell(episode, "episode", "start", episode.title)
            if episode.closed:
                self._open_episodes.remove(episode.id)
                self._episodes_since = episode.end
                await self._tell(episode, "episode", "end", episode.text)

    async def _tell_sighting(self, sighting: Sighting, phase: Literal["start", "end"]) -> None:
        seen = await appearances(self._resources.store, Window((self._stream,), sighting.start, sighting.end))
        entity = next((one.entity for one in seen if one.sighting.id == sighting.id), None)
        name = (entity.taught_name or entity.name) if entity else None
        zones = self._resources.settings.stream(self._stream).zones
        zone = next((zone for zone, polygon in zones.items() if zone_stays(sighting, polygon)), None)
        text = f"{name or sighting.label} {'arrived' if phase == 'start' else 'left'}"
        await self._tell(sighting, "sighting", phase, text, label=sighting.label, name=name, zone=zone)

    async def _tell(self, record: Record, kind: Any, phase: Literal["start", "end"], text: str, **about: Any) -> None:
        citation = Citation(record.stream, record.start, record.end, kind, text)
        evidence = to_evidence(citation, await self._resources.store.extents(), self._resources)
        time = datetime.fromtimestamp(record.start if phase == "start" else record.end, UTC)
        self._events.publish(
            Event(
                kind=kind, id=record.id, phase=phase, stream=self._stream, time=time, text=text,
                evidence=[evidence], **about,
            )
        )  # fmt: skip
