"""A request to forget, and all that it would take."""

import asyncio
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from framelore.config.errors import Conflict, InputError
from framelore.daemon.core.events import Alert, Notice
from framelore.daemon.uploads.folder import UploadFolder
from framelore.daemon.uploads.records import upload_among
from framelore.ingest.types.intervals import IntervalSet, TimeRange
from framelore.ingest.types.observations import Record, Recording
from framelore.memory.retention.cascade import DeletionCascade
from framelore.memory.retention.rebuild import entities_about
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import ForgetOrder, order_for_entity, order_for_times
from framelore.memory.types.records import Firing
from framelore.memory.types.window import Extent, Window
from framelore.query.types.messages import Moment

if TYPE_CHECKING:
    from framelore.daemon.service import Service

MAX_LISTED_STRETCHES = 100


class ForgetRequest(BaseModel):
    """Give `entity`, or any of the other three. Without `confirm`, nothing is deleted."""

    model_config = ConfigDict(extra="forbid")

    streams: list[str] | None = Field(None, min_length=1, max_length=2000)
    since: Moment | None = None
    until: Moment | None = None
    entity: str | None = Field(None, min_length=1, max_length=200)
    confirm: bool = Field(False, strict=True)


class Stretch(BaseModel):
    stream: str
    start: datetime
    end: datetime


class Forgotten(BaseModel):
    done: bool
    """False for a preview."""
    stretches: list[Stretch] = []
    """The first hundred."""
    seconds: float = 0
    """Of all stretches."""
    streams: list[str] = []
    """Those that go altogether."""
    records: dict[str, int] = {}
    """How many are deleted or cut, by table."""
    clip_bytes: int = 0
    uploads: list[str] = []
    """Uploaded files that are deleted, since all of them is forgotten."""
    cut_uploads: list[str] = []
    """Uploaded files that are rewritten without it."""
    files: list[str] = []
    """The names of replayed files that still hold it. They are the user's, and are only no longer served."""


async def order_for(service: "Service", request: ForgetRequest) -> ForgetOrder:
    store = service.resources.store
    timed = (request.since, request.until) != (None, None)
    if (request.entity is None) == (not timed and not request.streams):
        raise InputError("Say what to forget: an entity, or else streams, a time range or both.")
    recordings = await store.read(Recording, Window())
    if request.entity is not None:
        order = await order_for_entity(store, request.entity)
    else:
        extents, segment_indexes, sources = (
            await store.extents(),
            service.resources.footage.segment_indexes(),
            service.registry.names(),
        )
        known = sorted({*extents, *segment_indexes, *sources, *(recording.stream for recording in recordings)})
        streams = list(dict.fromkeys(request.streams or known))
        if unknown := [name for name in streams if name not in known]:
            listed = ", ".join(known[:50]) or "none"
            raise InputError(f"streams: there is no stream named {unknown[0][:80]!r}. The streams are: {listed}.")
        asked = asked_span(service, request.since, request.until, [extents.get(name) for name in streams])
        held = {name: span for name in streams if (span := _held(service, name, name in sources))}
        order = await order_for_times(store, streams, asked, held)
        order.streams = [] if timed else [name for name in order.blanks if name not in sources]
    unfinished = sorted({one.stream for one in recordings if not one.complete} & order.blanks.keys())
    if unfinished and service.replaying.locked():
        raise Conflict(f"{unfinished[0]} is being replayed. Stop that, or wait for its end.")
    return order


def asked_span(
    service: "Service", since: Moment | None, until: Moment | None, extents: list[Extent | None]
) -> TimeRange:
    """Unlike a question's window, it is not moved to where there is something to find."""

    def to_time(key: str, moment: Moment) -> float:
        if isinstance(moment, datetime):
            return service.resources.settings.timestamp(moment)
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


def is_about(notice: Notice, blanks: Mapping[str, Redaction]) -> bool:
    spans = [(notice.stream or "", notice.time.timestamp(), 0.0)]
    spans += [(item.stream, item.time.timestamp(), item.duration) for item in notice.evidence]
    return any(name in blanks and blanks[name].video.touches(start, start + length) for name, start, length in spans)


@dataclass
class ForgetPreview:
    order: ForgetOrder
    """With the alerts and episodes that it takes, which can't be found once they are deleted."""
    gone: set[str]
    instead: list[Record]
    entities: int
    clip_bytes: int
    uploads: list[str]
    cuts: dict[str, float]
    """The start of each upload that is rewritten."""
    files: list[str]

    @classmethod
    async def of(cls, service: "Service", order: ForgetOrder) -> "ForgetPreview":
        store, blanks = service.resources.store, order.by_stream()
        gone, instead, untold = {*order.entities, *order.records}, list[Record](), {}
        for stream in blanks:
            await (traces := DeletionCascade(store, stream, order)).follow()
            gone |= traces.gone
            instead += traces.instead.values()
            untold[stream] = list(IntervalSet([*order.untold.get(stream, ()), *traces.untold]))
        firings = await store.read(Firing, Window((*blanks, "")))
        alerts = await asyncio.to_thread(_alerts_about, firings, blanks, gone)
        changes = {"untold": untold, "alerts": sorted({*order.alerts, *alerts.values()})}
        entities = {
            one.id
            for one in await entities_about(store, blanks)
            if blanks.get(one.stream, Redaction()).tracks.holds(one.start, one.end)
        }
        segment_indexes, folder = service.resources.footage.segment_indexes(), UploadFolder(service.resources.settings)
        segments = [
            one
            for name in blanks.keys() & segment_indexes
            for one in segment_indexes[name].overlapping(blanks[name].video)
        ]
        recordings = await store.read(Recording, Window(tuple(blanks))) if blanks else []
        holding = [one for one in recordings if blanks[one.stream].video.touches(one.start, one.end)]
        uploads, cuts = [], {}
        for name in sorted((await asyncio.to_thread(folder.sizes)).keys() & blanks.keys()):
            own = await asyncio.to_thread(upload_among, holding, folder, name)
            forgotten = (service.forgetter.blanks.get(name, Redaction()) | blanks[name]).video
            if name in order.streams or (own and forgotten.holds(own.start, own.end)):
                uploads.append(name)
            elif own:
                cuts[name] = own.start
        files = await asyncio.to_thread(_users_files, holding, folder)
        return cls(
            order.model_copy(update=changes),
            gone | alerts.keys(),
            instead,
            len({*entities, *order.entities}),
            sum(segment.size for segment in segments),
            uploads,
            cuts,
            files,
        )

    def report(self, done: bool) -> Forgotten:
        spans = [(stream, *span) for stream, blank in self.order.by_stream().items() for span in blank.video]
        records = Counter(key.partition(".")[0] for key in self.gone)
        records["entity"] = self.entities
        return Forgotten(
            done=done,
            stretches=[
                Stretch(stream=stream, start=datetime.fromtimestamp(start, UTC), end=datetime.fromtimestamp(end, UTC))
                for stream, start, end in spans[:MAX_LISTED_STRETCHES]
            ],
            seconds=round(sum(end - start for _, start, end in spans), 3),
            streams=self.order.streams,
            records=dict(sorted((+records).items())),
            clip_bytes=self.clip_bytes,
            uploads=self.uploads,
            cut_uploads=list(self.cuts),
            files=self.files,
        )


def _users_files(recordings: list[Recording], folder: UploadFolder) -> list[str]:
    """An upload that was deleted before its folder was moved still names the old place, where nothing is. It blocks."""
    paths = [(Path(one.path), folder.path(one.stream)) for one in recordings]
    return [path.name for path, own in paths if path != own and (path.name != own.name or os.path.exists(path))]


def _held(service: "Service", stream: str, has_source: bool) -> TimeRange | None:
    """From a live stream's first video until now, or until its last if it has no source any more."""
    segment_index = service.resources.footage.segment_indexes().get(stream)
    segments = segment_index.between(-inf, inf) if segment_index else []
    times = [time for segment in segments[:1] + segments[-1:] for time in (segment.start, segment.end)]
    times += [service.clock()] if has_source else []
    return (min(times), max(times)) if times else None


def _alerts_about(firings: list[Firing], blanks: Mapping[str, Redaction], gone: set[str]) -> dict[str, str]:
    """The id of each alert, by that of its record. A scheduled answer may tell of more than its evidence shows."""
    found = {}
    for firing in firings:
        alert = Alert.model_validate_json(firing.alert)
        own = [blanks[firing.stream]] if firing.stream else blanks.values()
        covers = firing.since is not None and any(blank.video.touches(firing.since, firing.start) for blank in own)
        if firing.id in gone or covers or is_about(alert, blanks):
            found[firing.id] = alert.id
    return found
