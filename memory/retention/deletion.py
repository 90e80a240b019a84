"""What a forget order deletes from the store and the clip buffer: first the plan, then its execution."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, Picture, Record, Recording
from framelore.memory.retention.cascade import DeletionCascade
from framelore.memory.retention.rebuild import entities_about, rebuild_entities
from framelore.memory.retention.redaction import Redaction
from framelore.memory.retention.request import ForgetOrder
from framelore.memory.states.history import ZoneExample
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.window import Window


@dataclass(frozen=True)
class DeletionPlan:
    order: ForgetOrder
    """With the alerts and episodes that it deletes, which can't be found afterwards."""
    deleted: set[str]
    """Record ids."""
    replacements: list[Record]
    """What remains of the records that are only trimmed."""
    entities: int
    clip_bytes: int
    recordings: list[Recording]
    """Those whose files hold some of the video."""
    spared: list[Record]
    """What stays of the streams that go altogether."""

    def with_alerts(self, alerts: dict[str, str]) -> Self:
        """`alerts` gives the id of each alert by that of its record."""
        order = self.order.model_copy(update={"alerts": sorted({*self.order.alerts, *alerts.values()})})
        return replace(self, order=order, deleted=self.deleted | alerts.keys())

    def counts(self) -> dict[str, int]:
        """How many records are deleted or trimmed, by table."""
        records = Counter(key.partition(".")[0] for key in self.deleted)
        records["entity"] = self.entities
        return dict(sorted((+records).items()))


async def plan_deletion(store: Store, footage: Footage, order: ForgetOrder) -> DeletionPlan:
    """It changes nothing."""
    redactions = order.by_stream()
    deleted, replacements, untold = {*order.entities, *order.records}, list[Record](), {}
    for stream in redactions:
        await (cascade := DeletionCascade(store, stream, order)).follow()
        deleted |= cascade.deleted
        replacements += () if order.keeps_uploads else cascade.replacements.values()
        untold[stream] = list(IntervalSet([*order.untold.get(stream, ()), *cascade.episode_spans]))
    entities = {
        one.id
        for one in await entities_about(store, redactions)
        if redactions.get(one.stream, Redaction()).tracks.holds(one.start, one.end)
    }
    indexes = footage.segment_indexes()
    segments = [
        one for name in redactions.keys() & indexes for one in indexes[name].overlapping(redactions[name].video)
    ]
    recordings = await store.read(Recording, Window(tuple(redactions))) if redactions else []
    spared = await _outlasting_replay(store, Window(tuple(redactions))) if order.keeps_uploads else []
    return DeletionPlan(
        order.model_copy(update={"untold": untold}),
        deleted - {one.id for one in spared},
        replacements,
        len({*entities, *order.entities}),
        sum(segment.size for segment in segments),
        [one for one in recordings if redactions[one.stream].video.touches(one.start, one.end)],
        spared,
    )


async def _outlasting_replay(store: Store, window: Window) -> list[Record]:
    """What stays when a recording is replayed again: its place in time, what was forgotten, and what was taught."""
    recordings = [replace(one, complete=False, fault=None) for one in await store.read(Recording, window)]
    gaps = [one for one in await store.read(Coverage, window) if one.gap == "forgotten"]
    examples = await store.read(ZoneExample, window)
    return [*recordings, *gaps, *examples, *await store.get(Picture, [one.picture for one in examples])]


async def delete_records(store: Store, plan: DeletionPlan) -> None:
    """Hold `store.revising` from the planning until this returns."""
    await store.delete([DeleteFilter(ids=plan.deleted)], plan.replacements)
    await rebuild_entities(store, plan.order.by_stream())
    await store.delete([DeleteFilter(streams=tuple(plan.order.streams))] if plan.order.streams else [], plan.spared)


def delete_clips(footage: Footage, order: ForgetOrder) -> None:
    """It blocks."""
    for stream, redaction in order.by_stream().items():
        footage.erase(stream, redaction.video)
    for stream in order.streams:
        footage.remove(stream)
