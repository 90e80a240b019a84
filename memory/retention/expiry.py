"""Deletes a stream's frames, or all its memory, of intervals that are past their bounds."""

from collections.abc import Collection
from dataclasses import replace
from math import inf

from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import (
    Activity,
    Coverage,
    Crop,
    KeyFrame,
    Picture,
    Record,
    ScreenText,
    Sighting,
    Turn,
    Utterance,
    record_id,
)
from framelore.memory.states.history import ZoneExample, ZoneState
from framelore.memory.store.store import DeleteFilter, Store
from framelore.memory.types.records import (
    Account,
    Assignment,
    Caption,
    Digest,
    Edge,
    Entity,
    Episode,
    Firing,
    Mark,
    Reflection,
    Scene,
    State,
)
from framelore.memory.types.window import Window

FRAME_KINDS: tuple[type[Record], ...] = (Picture, KeyFrame, Crop)
PLAIN_KINDS: tuple[type[Record], ...] = (
    *(Utterance, Turn, ScreenText, Sighting, Activity, Scene, Caption, Edge, State),
    *(Episode, Digest, Reflection, ZoneState, Firing, Account, Mark),
)
"""Those that go as soon as they have ended, with no exception."""
MEMORY_KINDS = (*PLAIN_KINDS, Entity, Assignment, Coverage)


async def expire_frames(store: Store, stream: str, since: float, until: float) -> None:
    """Examples of states and the pictures of named entities stay, and so do those of what lasts beyond the interval."""
    window = Window((stream,), since, until)
    pictures = {row["id"]: row["start"] for row in await store.fields(Picture, window, ["id", "start"])}
    if not pictures:
        return
    async with store.revising:
        entities = await store.fields(
            Entity, Window((), min(pictures.values()), until), ["id", "pictures", "taught_name"]
        )
        kept = {row["picture"] for row in await store.fields(ZoneExample, window, ["picture"])}
        kept |= {picture for row in entities if row["taught_name"] for picture in row["pictures"]}
        for lasting in (KeyFrame, Activity):
            rows = await store.fields(lasting, window, ["picture", "end"])
            kept |= {row["picture"] for row in rows if row["end"] > until}
        gone = pictures.keys() - kept
        shown = await store.get(Entity, [row["id"] for row in entities if not gone.isdisjoint(row["pictures"])])
        updated: list[Record] = [replace(e, pictures=tuple(p for p in e.pictures if p not in gone)) for e in shown]
        updated += await without_pictures(store, replace(window, since=min(pictures.values())), gone)
        erasures = [DeleteFilter(kind, (stream,), since, until, whole=True) for kind in (KeyFrame, Crop)]
        await store.delete([*erasures, DeleteFilter(Picture, ids=gone)], updated)


async def without_pictures(store: Store, window: Window, gone: Collection[str]) -> list[Record]:
    """The captions, zone states and activity that show one of these pictures, as they are without it."""
    updated: list[Record] = []
    for kind in (Caption, ZoneState, Activity):
        ids = [row["id"] for row in await store.fields(kind, window, ["id", "picture"]) if row["picture"] in gone]
        updated += map(without_picture, await store.get(kind, ids))
    return updated


def without_picture(record: Record) -> Record:
    if isinstance(record, Activity):
        return replace(record, picture="", vector=None)
    return replace(record, picture=None)  # type: ignore[call-arg]


async def expire_memory(store: Store, stream: str, since: float, until: float) -> None:
    """The interval becomes a gap. What was taught stays, and so does a record that lasts beyond the interval."""
    await expire_frames(store, stream, since, until)
    window = Window((stream,), since, until)
    erasures = [DeleteFilter(kind, (stream,), since, until, whole=True) for kind in PLAIN_KINDS]
    async with store.revising:
        sightings = await store.fields(Sighting, window, ["id", "start", "end"])
        lasting = {row["id"] for row in sightings if row["start"] < since or row["end"] > until}
        assignments = await store.fields(Assignment, window, ["id", "sighting"])
        erasures.append(
            DeleteFilter(Assignment, ids=[row["id"] for row in assignments if row["sighting"] not in lasting])
        )
        entities = await store.fields(Entity, window, ["id", "taught_name"])
        nameless = [row["id"] for row in entities if not row["taught_name"]]
        erasures.append(DeleteFilter(Entity, (stream,), since, until, whole=True, ids=nameless))
        stale, gaps = await _expired_coverage(store, window)
        await store.delete([*erasures, DeleteFilter(Coverage, ids=stale)], gaps)


async def lift_expiry(store: Store, stream: str, start: float, end: float) -> bool:
    """Before a recording is replayed into an interval, since a gap outranks what it overlaps. Says if there was one."""
    filled = IntervalSet([(start, end)])
    stored = await store.read(Coverage, Window((stream,), start, end))
    expired = [gap for gap in stored if gap.gap == "expired" and filled.touches(gap.start, gap.end)]
    if expired:
        rest = [_expired(gap, *span) for gap in expired for span in filled.outside(gap.start, gap.end)]
        await store.delete([DeleteFilter(Coverage, ids=[gap.id for gap in expired])], rest)
    return bool(expired)


async def _expired_coverage(store: Store, window: Window) -> tuple[list[str], list[Coverage]]:
    """One gap for each sense, in place of its intervals. The stream keeps its first instant, and so its offsets."""
    # A forgotten interval must stay a gap, also if its recording is replayed again.
    stored = [part for part in await store.read(Coverage, window) if part.gap != "forgotten"]
    stale = [part.id for part in stored if window.since <= part.start and part.end <= window.until]
    gaps = []
    for (stream, sense), span in (await store.spans()).items():
        own = [part for part in stored if part.sense == sense]
        if stream in window.streams and own:
            start = max(window.since, span.start)
            end = min(window.until, max((part.end for part in own), default=-inf))
            gaps += [replace(_expired(own[0], start, end), live=span.live)] if start < end else []
    return stale, gaps


def _expired(like: Coverage, start: float, end: float) -> Coverage:
    key = record_id(Coverage, like.stream, start, f"{like.sense}-expired")
    return replace(like, id=key, start=start, end=end, gap="expired")
