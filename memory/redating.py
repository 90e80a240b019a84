"""Moves the records that a wrong clock dated ahead to their true times. They keep their ids."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from framelore.ingest.types.intervals import TimeRange
from framelore.ingest.types.observations import Activity, Coverage, Record, Sighting, Utterance
from framelore.ingest.types.wall_clock import Correction
from framelore.memory.identity.ghosts import Ghost
from framelore.memory.retention.expiry import FRAME_KINDS, MEMORY_KINDS
from framelore.memory.states.history import ZoneExample
from framelore.memory.store.schema import field_names
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import Digest, Episode, Firing
from framelore.memory.types.window import Window

KINDS: tuple[type[Record], ...] = (*FRAME_KINDS, *MEMORY_KINDS, ZoneExample, Ghost)
TIMES = ("start", "end", "known_at", "narrated_at")
BATCH = 200
"""Records that are in memory at once. They may be pictures."""


async def covered_spans(store: Store, streams: Sequence[str], now: float) -> list[TimeRange]:
    """A gap that reaches over the present, as a pause through a jump does, holds only its two ends."""
    spans: list[TimeRange] = []
    for row in await store.fields(Coverage, Window(tuple(streams)), ["start", "end", "gap"]):
        start, end = row["start"], row["end"]
        spans += [(start, start), (end, end)] if row["gap"] and start <= now < end else [(start, end)]
    return spans


async def redate(store: Store, streams: Sequence[str], fix: Correction, fix_alert: Callable[[str], str]) -> None:
    window = Window(tuple(streams))
    async with store.revising:
        # They are of other hours and days, and are written anew from their episodes.
        await store.delete([DeleteFilter(Digest, window.streams, since=fix.after)])
        for kind in KINDS:
            times = [name for name in TIMES if name in field_names(kind)]
            rows = await store.columns(kind, window, ["id", *times])
            is_wrong = pc.greater(pc.max_element_wise(*(rows[name] for name in times)), fix.after)
            ids = rows["id"].filter(is_wrong).to_pylist()
            for first in range(0, len(ids), BATCH):
                batch: list[Record] = await store.get(kind, ids[first : first + BATCH])
                await store.put((_redated(one, times, fix, fix_alert) for one in batch), wait=False)


def _redated(record: Record, times: Sequence[str], fix: Correction, fix_alert: Callable[[str], str]) -> Record:
    changes: dict[str, Any] = {name: fix(getattr(record, name)) for name in times}
    changes["end"] = max(changes["start"], changes["end"])
    match record:
        case Utterance():
            changes["words"] = tuple(replace(word, start=fix(word.start), end=fix(word.end)) for word in record.words)
        case Sighting() | Activity():
            changes["path"] = tuple(point._replace(time=fix(point.time)) for point in record.path)
            if isinstance(record, Sighting) and record.stirred_at is not None:
                changes["stirred_at"] = fix(record.stirred_at)
        case Episode():
            changes["links"] = tuple(replace(link, known_at=fix(link.known_at)) for link in record.links)
        case Firing():
            changes |= {"alert": fix_alert(record.alert), "since": record.since and fix(record.since)}
    return replace(record, **changes)
