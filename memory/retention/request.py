"""Resolves a request to forget into an order: intervals of streams, and single records."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any

from pydantic import BaseModel

from framelore.config.errors import InputError
from framelore.config.settings import Settings
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Activity, Record, Recording, ScreenText, Utterance
from framelore.memory.retention.redaction import Redaction, StoredRedaction
from framelore.memory.store.schema import R
from framelore.memory.store.store import Store
from framelore.memory.types.records import Account, Caption, Digest, Edge, Entity, Episode, Firing, Reflection, State
from framelore.memory.types.terms import terms
from framelore.memory.types.window import Extent, Window
from framelore.memory.views.appearances import appearances
from framelore.memory.views.speakers import speech_of

EDGE_SECONDS = 0.1
"""Before a stream's first stored instant and after its last, since a record or a segment may reach a little further."""
IN_VIEW_SECONDS = 2.0
"""Before and after a sighting, while the thing is partly in view but not yet detected. More costs others' video."""


@dataclass(frozen=True)
class ForgetScope:
    """An entity, or any of the other three. A number counts seconds from the start of one recording."""

    streams: Sequence[str] | None = None
    since: datetime | float | None = None
    until: datetime | float | None = None
    entity: str | None = None


class ForgetOrder(BaseModel):
    """It holds ids and times, and no word of what is forgotten, so it may lie on disk until it is carried out."""

    blanks: dict[str, StoredRedaction] = {}
    streams: list[str] = []
    """Those that go altogether, and leave no gap."""
    keeps_uploads: bool = False
    """The streams are to be replayed again, so their files, titles and examples stay, and no time is redacted."""
    entities: list[str] = []
    records: list[str] = []
    """Others that go whole, by id."""
    alerts: list[str] = []
    untold: dict[str, list[TimeRange]] = {}
    """By stream, the times of the episodes that go. What remains of those is rebuilt."""

    def by_stream(self) -> dict[str, Redaction]:
        return {stream: Redaction.of(stored) for stream, stored in self.blanks.items()}


async def order_for(
    settings: Settings, store: Store, footage: Footage, scope: ForgetScope, sources: Collection[str], now: float
) -> ForgetOrder:
    """`sources` are the streams that have a live source."""
    timed = (scope.since, scope.until) != (None, None)
    if (scope.entity is None) == (not timed and not scope.streams):
        raise InputError("Say what to forget: an entity, or else streams, a time range or both.")
    if scope.entity is not None:
        return await order_for_entity(store, scope.entity)
    extents, recordings = await store.extents(), await store.read(Recording, Window())
    known = sorted({*extents, *footage.segment_indexes(), *sources, *(one.stream for one in recordings)})
    streams = settings.require_streams(scope.streams or known, known)
    asked = requested_range(settings, scope.since, scope.until, [extents.get(name) for name in streams])
    held = {name: span for name in streams if (span := _live_range(footage, name, now if name in sources else None))}
    order = await order_for_times(store, streams, asked, held)
    order.streams = [] if timed else [name for name in order.blanks if name not in sources]
    return order


def requested_range(
    settings: Settings, since: datetime | float | None, until: datetime | float | None, extents: list[Extent | None]
) -> TimeRange:
    """Unlike a question's window, it is not moved to where there is something to find."""

    def to_time(key: str, moment: datetime | float) -> float:
        if isinstance(moment, datetime):
            return settings.timestamp(moment)
        if len(extents) != 1 or not extents[0] or extents[0].live:
            raise InputError(
                f"{key}: a number counts seconds from the start of one recording. "
                "Name that recording in streams, or give a date and time."
            )
        return extents[0].start + moment

    span = -inf if since is None else to_time("since", since), inf if until is None else to_time("until", until)
    if span[0] >= span[1]:
        raise InputError("since: it must be earlier than until.")
    return span


def _live_range(footage: Footage, stream: str, now: float | None) -> TimeRange | None:
    """From a live stream's first video until `now`, or until its last if it has no source any more."""
    segment_index = footage.segment_indexes().get(stream)
    segments = segment_index.between(-inf, inf) if segment_index else []
    times = [time for segment in segments[:1] + segments[-1:] for time in (segment.start, segment.end)]
    times += [] if now is None else [now]
    return (min(times), max(times)) if times else None


async def order_for_times(
    store: Store, streams: Sequence[str], asked: TimeRange, held: Mapping[str, TimeRange]
) -> ForgetOrder:
    """`held` is the time from each live stream's first video until now. Only time that was recorded is redacted."""
    extents, recordings = await store.extents(), await store.read(Recording, Window(tuple(streams)))
    blanks = {}
    for stream in streams:
        own = [(one.start, one.end) for one in recordings if one.stream == stream]
        live = [held[stream]] if stream in held else []
        if (extent := extents.get(stream)) and (extent.live or not own):
            live.append((extent.start, extent.end))
        own += [(min(start for start, _ in live), max(end for _, end in live))] if live else []
        # What a camera sends from now on is not forgotten.
        after = 0 if stream in held else EDGE_SECONDS
        if gone := IntervalSet((start - EDGE_SECONDS, end + after) for start, end in own) & IntervalSet([asked]):
            blanks[stream] = Redaction(gone, gone, gone).stored()
    return ForgetOrder(blanks=blanks)


async def order_for_entity(store: Store, name: str) -> ForgetOrder:
    """Every entity of that id or name, each time that it was in view or spoke, or its name was said or shown."""
    entities = await _entities_called(store, name)
    ids = {entity.id for entity in entities}
    seen: defaultdict[str, list[TimeRange]] = defaultdict(list)
    heard: defaultdict[str, list[TimeRange]] = defaultdict(list)
    records = set()
    if tracked := [entity for entity in entities if entity.tracked]:
        window = Window(since=min(one.start for one in tracked), until=max(one.end for one in tracked))
        for one in await appearances(store, window):
            if one.entity and one.entity.id in ids:
                sighting = one.sighting
                records.add(sighting.id)
                seen[sighting.stream].append((sighting.start - IN_VIEW_SECONDS, sighting.end + IN_VIEW_SECONDS))
    activities = await _activity_of(store, entities, records)
    for activity in activities:
        records.add(activity.id)
        seen[activity.stream].append((activity.start - IN_VIEW_SECONDS, activity.end + IN_VIEW_SECONDS))
    handled = {one.id for one in activities if one.kind != "moved"}
    for entity in entities:
        # No track says when these were in view: what a served model picked out, and what lay there until it was taken.
        is_picked = entity.made_by == "served" and entity.text != entity.name
        if not entity.tracked and (is_picked or not handled.isdisjoint(entity.sources)):
            seen[entity.stream].append((entity.start - IN_VIEW_SECONDS, entity.end + IN_VIEW_SECONDS))
    names = {name for entity in entities for name in (entity.name, entity.taught_name) if name}
    for speech in [*await _naming(store, Utterance, names), *await speech_of(store, ids, Window())]:
        heard[speech.stream].append((speech.start, speech.end))
    for shown in [*await _naming(store, ScreenText, names), *await _naming(store, Caption, names)]:
        seen[shown.stream].append((shown.start - IN_VIEW_SECONDS, shown.end + IN_VIEW_SECONDS))
    for kind in (Edge, State, Episode, Digest, Reflection, Account, Firing):
        records |= {record.id for record in await _naming(store, kind, names)}
    asked = await store.fields(Reflection, Window(), ["id", "question"])
    records |= {row["id"] for row in asked if any(is_named(row["question"], name) for name in names)}
    streams = {*seen, *heard, *(entity.stream for entity in entities), *(key.split(".")[1] for key in records)} - {""}
    extents = await store.extents()

    def within(stream: str, spans: list[TimeRange]) -> IntervalSet:
        stored = [(extents[stream].start, extents[stream].end)] if stream in extents else spans
        return IntervalSet(spans) & IntervalSet((start - EDGE_SECONDS, end) for start, end in stored)

    blanks = {one: Redaction(within(one, seen[one]), within(one, heard[one])).stored() for one in sorted(streams)}
    return ForgetOrder(blanks=blanks, entities=sorted(ids), records=sorted(records))


async def _activity_of(store: Store, entities: Sequence[Entity], sightings: set[str]) -> list[Activity]:
    """What was left or taken while one of these sightings was there, or is itself one of these entities."""
    sources = {key for entity in entities for key in entity.sources}
    rows = await store.fields(Activity, Window(), ["id", "sightings"])
    return await store.get(Activity, [r["id"] for r in rows if r["id"] in sources or sightings & {*r["sightings"]}])


def is_named(text: str, name: str) -> bool:
    return f" {' '.join(terms(name))} " in f" {' '.join(terms(text))} "


async def _naming(store: Store, kind: type[R], names: Iterable[str]) -> list[R]:
    found: list[Record] = []
    for name in names:
        if wanted := terms(name):
            near = await store.around_words(kind, max(wanted, key=len).__eq__, Window(), 0)
            found += await asyncio.to_thread(list, (one for one in near if is_named(one.text, name)))
    return found  # type: ignore[return-value]


async def _entities_called(store: Store, name: str) -> list[Entity]:
    """With those that were merged with them, and the nodes that only their names made."""
    rows = await store.fields(Entity, Window(), ["id", "name", "taught_name", "tracked", "merged_into", "guessed"])
    wanted = name.strip().casefold()
    ids = {row["id"] for row in rows if row["id"] == name or (wanted and wanted in _names(row))}
    if not ids:
        raise InputError(f"No entity is called {name[:80]!r}. `framelore entities --mentioned` lists them.")
    merges = [{row["id"], row["merged_into"]} for row in rows if row["merged_into"]]
    while joined := {key for pair in merges if pair & ids for key in pair} - ids:
        ids |= joined
    names = {one for row in rows if row["id"] in ids for one in _names(row)}
    ids |= {row["id"] for row in rows if not row["tracked"] and names & _names(row)}
    ids |= {row["id"] for row in rows if row["guessed"] and any(is_named(row["name"], one) for one in names)}
    return await store.get(Entity, sorted(ids))


def _names(row: dict[str, Any]) -> set[str]:
    return {name.casefold() for name in (row["name"], row["taught_name"]) if name}
