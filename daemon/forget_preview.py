"""A request to forget and its reply, with the alerts and uploads that it covers beyond the memory."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from framelore.daemon.core.events import Alert, Notice
from framelore.daemon.uploads.folder import UploadFolder
from framelore.daemon.uploads.records import upload_among
from framelore.ingest.types.observations import Recording
from framelore.memory.retention.deletion import DeletionPlan, plan_deletion
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import ForgetOrder
from framelore.memory.types.records import Firing
from framelore.memory.types.window import Window
from framelore.query.types.context import Resources
from framelore.query.types.messages import Moment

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


def is_about(notice: Notice, redactions: Mapping[str, Redaction]) -> bool:
    spans = [(notice.stream or "", notice.time.timestamp(), 0.0)]
    spans += [(item.stream, item.time.timestamp(), item.duration) for item in notice.evidence]
    return any(
        name in redactions and redactions[name].video.touches(start, start + length) for name, start, length in spans
    )


@dataclass
class ForgetPreview:
    plan: DeletionPlan
    uploads: list[str]
    cuts: dict[str, float]
    """The start of each upload that is rewritten."""
    files: list[str]

    @classmethod
    async def of(cls, resources: Resources, order: ForgetOrder, earlier: Mapping[str, Redaction]) -> "ForgetPreview":
        """`earlier` is what is already forgotten of each stream."""
        redactions, folder = order.by_stream(), UploadFolder(resources.settings)
        plan = await plan_deletion(resources.store, resources.footage, order)
        firings = await resources.store.read(Firing, Window((*redactions, "")))
        plan = plan.with_alerts(await asyncio.to_thread(_alerts_about, firings, redactions, plan.deleted))
        uploads, cuts = [], {}
        for name in sorted((await asyncio.to_thread(folder.sizes)).keys() & redactions.keys()):
            if order.keeps_uploads:
                break
            own = await asyncio.to_thread(upload_among, plan.recordings, folder, name)
            forgotten = (earlier.get(name, Redaction()) | redactions[name]).video
            if name in order.streams or (own and forgotten.holds(own.start, own.end)):
                uploads.append(name)
            elif own:
                cuts[name] = own.start
        return cls(plan, uploads, cuts, await asyncio.to_thread(_users_files, plan.recordings, folder))

    def report(self, done: bool) -> Forgotten:
        spans = [
            (stream, *span) for stream, redaction in self.plan.order.by_stream().items() for span in redaction.video
        ]
        return Forgotten(
            done=done,
            stretches=[
                Stretch(stream=stream, start=datetime.fromtimestamp(start, UTC), end=datetime.fromtimestamp(end, UTC))
                for stream, start, end in spans[:MAX_LISTED_STRETCHES]
            ],
            seconds=round(sum(end - start for _, start, end in spans), 3),
            streams=self.plan.order.streams,
            records=self.plan.counts(),
            clip_bytes=self.plan.clip_bytes,
            uploads=self.uploads,
            cut_uploads=list(self.cuts),
            files=self.files,
        )


def _users_files(recordings: list[Recording], folder: UploadFolder) -> list[str]:
    """An upload that was deleted before its folder was moved still names the old place, where nothing is. It blocks."""
    paths = [(Path(one.path), folder.path(one.stream)) for one in recordings]
    return [path.name for path, own in paths if path != own and (path.name != own.name or os.path.exists(path))]


def _alerts_about(firings: list[Firing], redactions: Mapping[str, Redaction], deleted: set[str]) -> dict[str, str]:
    """The id of each alert, by that of its record. A scheduled answer may tell of more than its evidence shows."""
    found = {}
    for firing in firings:
        alert = Alert.model_validate_json(firing.alert)
        own = [redactions[firing.stream]] if firing.stream else redactions.values()
        covers = firing.since is not None and any(
            redaction.video.touches(firing.since, firing.start) for redaction in own
        )
        if firing.id in deleted or covers or is_about(alert, redactions):
            found[firing.id] = alert.id
    return found
