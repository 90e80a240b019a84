"""Which stream a recording goes into, and where on its time line."""

import time
from collections.abc import Collection
from dataclasses import replace

from framelore.config.names import name_key, names_from
from framelore.daemon.replay.start_times import SLACK_SECONDS, may_overlap
from framelore.ingest.codec.probe import MediaFile
from framelore.ingest.types.intervals import IntervalSet
from framelore.ingest.types.observations import Coverage, Recording, record_id, stored_path
from framelore.memory.retention.expiry import lift_expiry
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window

HELD = (None, "other_track", "subtitles_only")
"""The gaps of a stretch that is stored all the same."""


async def own_stream(store: Store, file: MediaFile, cameras: Collection[str]) -> str:
    """A stream named after the file, with a number where another file or a camera has that name."""
    taken = await store.extents()
    keys = {name_key(name) for name in (*taken, *cameras)}
    names = (
        one for one in names_from(file.path.stem) if one not in cameras and (one in taken or name_key(one) not in keys)
    )
    name = next(names)
    # One that is only just begun has no extent yet.
    while (name in taken or await store.read(Recording, Window((name,)))) and not await _stored(store, name, file):
        name = next(names)
    return name


async def resumed(store: Store, stream: str, file: MediaFile) -> Recording | None:
    """The file's record, if it was replayed before. Its start and its frame rate were fixed then."""
    if not (known := await _stored(store, stream, file)):
        return None
    if await lift_expiry(store, stream, known.start, known.end):
        known = replace(known, complete=False, stored_at=time.time())
    return replace(known, path=stored_path(file.path))


async def is_free(store: Store, stream: str, start: float, duration: float, is_dated: bool) -> bool:
    """Only a file that has a time of its own may overlap its neighbours by more than their rounding."""
    end = start + duration
    window = Window((stream,), start, end)
    if any(
        abs(other.start - start) < min(SLACK_SECONDS, duration / 2) for other in await store.read(Recording, window)
    ):
        return False
    held = IntervalSet((part.start, part.end) for part in await store.read(Coverage, window) if part.gap in HELD)
    shared = (held & IntervalSet([(start, end)])).seconds
    return shared <= (may_overlap(duration) if is_dated else min(SLACK_SECONDS, duration / 2))


async def end_of(store: Store, stream: str) -> float:
    extent, recordings = (await store.extents()).get(stream), await store.read(Recording, Window((stream,)))
    return max([extent.end if extent else 0, *(recording.end for recording in recordings)])


async def place(store: Store, stream: str, file: MediaFile, start: float) -> Recording:
    start = round(start, 3)
    await lift_expiry(store, stream, start, start + file.duration)
    return Recording(
        id=record_id(Recording, stream, start),
        stream=stream,
        start=start,
        end=start + file.duration,
        path=stored_path(file.path),
        fingerprint=file.fingerprint,
        frame_rate=file.frame_rate,
    )


async def _stored(store: Store, stream: str, file: MediaFile) -> Recording | None:
    recordings = await store.read(Recording, Window((stream,)))
    return next((recording for recording in recordings if recording.fingerprint == file.fingerprint), None)
