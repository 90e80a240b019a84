"""Keeps the broker's retained topics equal to the daemon's state."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

import structlog
from pydantic import BaseModel

from framelore.config.errors import FrameloreError
from framelore.daemon.core.data_paths import RETAINED_FILE
from framelore.daemon.core.json_state import JsonState
from framelore.daemon.mqtt.home_assistant import Discovery
from framelore.daemon.mqtt.line_counts import LineCounts
from framelore.daemon.mqtt.picture_slots import SLOTS
from framelore.daemon.mqtt.topics import UNKNOWN, ModeView, Retained, StreamView, Topics, WatchView, ZoneView
from framelore.daemon.service import Service
from framelore.daemon.streams.stream import LiveStream
from framelore.memory.states.history import current_states, taught_states

log = structlog.get_logger()

# Each is a read of the store for each stream. Longer spares the CPU, and shows a newly taught zone later.
READ_TAUGHT_EVERY_SECONDS = 10

Retain = Callable[[str, str], Awaitable[None]]


class StoredTopics(BaseModel):
    """On disk, so that what is removed while the broker or the daemon is down is still cleared."""

    topics: dict[str, bool] = {}
    labels: dict[str, list[str]] = {}
    """By stream. A label stays once seen, so that its entities do not come and go."""


class RetainedTopics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.resources.settings.mqtt
        self._published = JsonState(service.resources.settings.data / RETAINED_FILE, StoredTopics)
        self._sent: Retained = dict.fromkeys(self._published.value.topics)
        """Every topic that the broker may hold, with its payload where that is known."""
        self._shown: object = None
        """What the last whole update showed."""
        self._resend = False
        self._taught: dict[str, tuple[float, dict[str, list[str]]]] = {}
        self._lines: dict[str, LineCounts] = {}
        self._updating = asyncio.Lock()
        self._unwritable = False

    def resend(self) -> None:
        """The next update sends everything."""
        self._resend = True

    def holds(self, topic: str) -> bool:
        return topic in self._sent

    async def update(self, retain: Retain) -> None:
        async with self._updating:
            if self._resend:
                self._sent, self._shown, self._resend = dict.fromkeys(self._sent), None, False
            streams = [await self._view(name, stream) for name, stream in list(self._service.live.items())]
            self._taught = {stream.name: self._taught[stream.name] for stream in streams}
            self._lines = {stream.name: self._lines[stream.name] for stream in streams}
            watches = [
                WatchView(row.name, row.enabled, row.active, row.understood, row.error, row.scheduled, row.title)
                for row in self._service.watches.rows()
            ]
            if stale := self._service.forgetter.ledger.stale_pictures:
                topics = Topics(self._settings.prefix)
                # The broker keeps no slot's picture, but Home Assistant does.
                slots = map(topics.picture, SLOTS if self._settings.discovery else ())
                for topic in (*(topics.image(watch.name) for watch in watches), *slots):
                    await retain(topic, "")
                await self._service.forgetter.ledger.pictures_cleared(stale)
            modes = self._service.resources.modes
            mode = ModeView(modes.current.mode, modes.names)
            if self._shown == (streams, watches, mode):
                return
            self._shown = None
            wanted = Topics(self._settings.prefix).states(streams, watches, mode)
            if self._settings.discovery:
                wanted |= Discovery(self._settings).configs(streams, watches, mode)
            self._sent = dict.fromkeys(wanted) | self._sent
            labels = {stream.name: list(stream.counts) for stream in streams}
            await self._store(topics=dict.fromkeys(self._sent, True), labels=labels)
            # An entity goes before its states do, or Home Assistant would try to read the empty ones.
            for topic in sorted(self._sent.keys() - wanted.keys(), key=lambda stale: not stale.endswith("/config")):
                await retain(topic, "")
                del self._sent[topic]
            await self._store(topics=dict.fromkeys(self._sent, True))
            for topic, payload in wanted.items():
                if payload is not None and payload != self._sent[topic]:
                    await retain(topic, payload)
                    self._sent[topic] = payload
            self._shown = streams, watches, mode

    async def _store(self, **tables: Mapping[str, object]) -> None:
        stored = {name: getattr(self._published.value, name) for name in tables}
        if stored == tables:
            return
        try:
            await self._published.change(**{name: {**dict.fromkeys(stored[name]), **tables[name]} for name in tables})
            self._unwritable = False
        except FrameloreError as error:
            if not self._unwritable:
                log.error("what is removed may stay on the broker", cause=str(error))
            self._unwritable = True

    async def _view(self, name: str, stream: LiveStream) -> StreamView:
        store, settings = self._service.resources.store, self._service.resources.settings.stream(name)
        if name not in self._taught or time.monotonic() > self._taught[name][0]:
            read = await taught_states(store, name) if settings.zones else {}
            self._taught[name] = time.monotonic() + READ_TAUGHT_EVERY_SECONDS, read
        taught = {zone: states for zone, states in self._taught[name][1].items() if zone in settings.zones}
        held = await current_states(store, name, self._service.clock()) if taught else {}
        zones = {
            zone: ZoneView(states, held[zone].state if zone in held and held[zone].state in states else None)
            for zone, states in taught.items()
        }
        present = stream.present
        labels = settings.labels or {"person", *self._published.value.labels.get(name, ()), *present}
        counts = {label: present.get(label, 0) for label in sorted(labels) if "sightings" in settings.stages}
        counter = self._lines.setdefault(name, LineCounts(name, store, self._service.resources.settings))
        lines = await counter.read(self._service.clock())
        motion = {True: "ON", False: "OFF", None: UNKNOWN}[stream.motion] if "sightings" in settings.stages else None
        return StreamView(name, stream.state, counts, zones, lines, motion, settings.title)
