"""Turns one live stream's records into events."""

import asyncio
from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from math import inf
from typing import Any, Literal

from framelore.daemon.core.events import ActivityEvent, CrossingEvent, Event, Events, StreamState
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.streams.presence import Presence
from framelore.ingest.types.crossings import Crossing, crossings
from framelore.ingest.types.geometry import zone_stays
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Activity, Record, Retraction, Sighting, Utterance, retraction
from framelore.memory.types.records import Episode
from framelore.memory.types.window import Window
from framelore.memory.views.appearances import Appearance, assignments, by_sighting, identify
from framelore.query.tools.evidence import to_evidence
from framelore.query.types.context import Citation, Resources

Phase = Literal["start", "end"]
REMEMBERED_ACTIVITY = 100
"""So many that are over are known again, so that a revision of one is not told as news."""


class EventPublisher:
    def __init__(self, stream: str, resources: Resources, events: Events, metrics: Metrics, since: float) -> None:
        self._stream = stream
        self._resources = resources
        self._events = events
        self._metrics = metrics
        self.presence = Presence()
        self._began = since
        self._finished: deque[str] = deque(maxlen=REMEMBERED_ACTIVITY)
        self._episodes_since = since
        self._open_episodes: dict[str, Episode] = {}
        """Each as its start was told, by the id that it has now."""
        self._backfilled = IntervalSet()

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
        sightings = [record for record in records if isinstance(record, Sighting)]
        wrong = {key for key, one in (await assignments(self._resources.store, sightings)).items() if not one.entity}
        for record in (retraction(one) if one.id in wrong else one for one in records):
            before, moving = self.presence.sightings.get(record.id), self.presence.ongoing.get(record.id)
            self.presence.take(record)
            match record:
                case Sighting(scenery=False):
                    await self._tell_progress(record, before)
                case Activity():
                    await self._tell_activity(record, is_new=moving is None)
                case Retraction() | Sighting() if before and not before.scenery:
                    await self._tell_sighting(before, "sighting", "end", "left")
                case Retraction() if moving:
                    about = {"change": moving.kind, "label": moving.name, "withdrawn": True}
                    await self._tell(_cite(moving, "activity", moving.text), moving.id, "end", ActivityEvent, **about)
                case Utterance(final=True):
                    await self._tell(_cite(record, "speech", record.text), record.id, "end")
        for label, count in self.presence.counts().items():
            self._metrics.present.labels(self._stream, label).set(count)

    def amend(self, records: Iterable[Record]) -> None:
        """What backfill has made of sightings that are in view is no news."""
        for record in records:
            if record.id in self.presence.sightings:
                self.presence.take(record)

    def pass_over(self, start: float, end: float) -> None:
        """Nor are the episodes that lie within that time."""
        self._backfilled |= [(start, end)]

    async def episodes(self) -> None:
        told = self._open_episodes
        episodes = await self._resources.store.read(Episode, Window((self._stream,), self._episodes_since))
        gone = told.keys() - {episode.id for episode in episodes}
        for episode in episodes:
            # Backfill may have given it an earlier start, and so another id.
            if episode.id not in told and (same := [k for k in gone if episode.start <= told[k].start <= episode.end]):
                gone.remove(same[0])
                told[episode.id] = told.pop(same[0])
            if episode.id not in told:
                is_old = episode.closed and episode.end <= self._episodes_since
                if is_old or self._backfilled.holds(episode.start, episode.end):
                    continue
                told[episode.id] = episode
                await self._tell(_cite(episode, "episode", episode.title), episode.id, "start")
            if episode.closed:
                self._episodes_since = episode.end
                await self._tell(_cite(episode, "episode", episode.text), told.pop(episode.id).id, "end")

    async def _tell_progress(self, sighting: Sighting, before: Sighting | None) -> None:
        if self._is_news(sighting, before):
            kind, verb = ("sighting", "arrived") if sighting.arrived else ("stirred", "stirred")
            await self._tell_sighting(sighting, kind, "start", verb)
        if new := await self._new_crossings(sighting, before):
            await self._tell_crossings(sighting, new)
        if not (sighting.present or sighting.awaited):
            await self._tell_sighting(sighting, "sighting", "end", "left")

    def _is_news(self, sighting: Sighting, before: Sighting | None) -> bool:
        if before:
            return before.scenery
        # Of what was there before a restart, the news is that it has stirred since, or went meanwhile.
        has_stirred = not sighting.arrived and sighting.onset >= min(self._began, sighting.end)
        return has_stirred or not sighting.carried_over

    async def _new_crossings(self, sighting: Sighting, before: Sighting | None) -> list[Crossing]:
        settings = self._resources.settings.stream(self._stream)
        if not (settings.lines or settings.zones):
            return []
        find = partial(crossings, lines=settings.lines, zones=settings.zones)
        told = {one.id for one in await asyncio.to_thread(find, before)} if before else set()
        if before and before.path and not before.scenery:
            # Thinning a long path moves its earlier crossings, which are not new for that.
            since = before.path[-1].time
        else:
            since = self._began if sighting.carried_over else -inf
        found = await asyncio.to_thread(find, sighting)
        return [one for one in found if one.way.is_crossed and one.known_at >= since and one.id not in told]

    async def _tell_crossings(self, sighting: Sighting, found: list[Crossing]) -> None:
        for seen in await identify(self._resources.store, [sighting]):
            about = {"label": sighting.label, "name": _name(seen), "sighting": sighting.id}
            for one in found:
                text = f"{_name(seen) or sighting.label} {one.way.text}"
                citation = Citation(self._stream, one.time, one.known_at, "crossing", text)
                await self._tell(citation, one.id, "start", CrossingEvent, **about, **one.way._asdict())

    async def _tell_sighting(self, sighting: Sighting, kind: str, phase: Phase, verb: str) -> None:
        name = next(map(_name, await identify(self._resources.store, [sighting])), None)
        zones = self._resources.settings.stream(self._stream).zones
        zone = next((zone for zone, polygon in zones.items() if zone_stays(sighting, polygon)), None)
        start = sighting.onset if kind == "stirred" else sighting.start
        citation = Citation(self._stream, start, sighting.end, kind, f"{name or sighting.label} {verb}")
        await self._tell(citation, sighting.id, phase, label=sighting.label, name=name, zone=zone)

    async def _tell_activity(self, activity: Activity, is_new: bool) -> None:
        if activity.id in self._finished:
            return
        there = await by_sighting(self._resources.store, activity.sightings, Window((self._stream,)))
        names = list(dict.fromkeys(_name(one) or one.sighting.label for one in there))
        citation = Citation(self._stream, activity.start, activity.end, "activity", activity.text, activity.picture)
        about = {"change": activity.kind, "label": activity.name, "names": names}
        if is_new:
            await self._tell(citation, activity.id, "start", ActivityEvent, **about)
        if not activity.ongoing:
            self._finished.append(activity.id)
            if activity.kind == "moved":
                await self._tell(citation, activity.id, "end", ActivityEvent, **about)

    async def _tell(self, citation: Citation, key: str, phase: Phase, model: type[Event] = Event, **about: Any) -> None:
        evidence = to_evidence(citation, await self._resources.store.extents(), self._resources)
        time = datetime.fromtimestamp(citation.start if phase == "start" else citation.end, UTC)
        fields = {"kind": citation.kind, "id": key, "phase": phase, "stream": self._stream, "time": time, **about}
        self._events.publish(model(**fields, text=citation.text, evidence=[evidence]))


def _cite(record: Record, kind: str, text: str) -> Citation:
    return Citation(record.stream, record.start, record.end, kind, text)


def _name(appearance: Appearance) -> str | None:
    return (entity.taught_name or entity.name) if (entity := appearance.entity) else None
