"""Which stored recordings are uploads. A record names the place where its file was, and the folder may have moved."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from framelore.config.errors import Conflict
from framelore.daemon.uploads.folder import UploadFolder
from framelore.ingest.types.observations import Recording
from framelore.memory.store.store import DiskFull, Store
from framelore.memory.types.window import Window


async def recordings_in_place(store: Store, folder: UploadFolder) -> list[Recording]:
    """All recordings, once those of uploads name this folder's files."""
    recordings = await store.read(Recording, Window())

    def find_moved() -> dict[str, Recording]:
        return {
            one.id: replace(one, path=str(here))
            for one in recordings
            if Path(one.path).name == one.stream
            and Path(one.path) != (here := folder.path(one.stream))
            and folder.fingerprint(one.stream) == one.fingerprint
        }

    moved = await asyncio.to_thread(find_moved)
    # They are found again at the next start.
    with suppress(DiskFull):
        await store.put(moved.values(), wait=False)
    return [moved.get(one.id, one) for one in recordings]


def upload_among(recordings: list[Recording], folder: UploadFolder, name: str) -> Recording | None:
    """The record of that upload. It names the user's own copy, if that was replayed later. It blocks."""
    own, fingerprint = [one for one in recordings if one.stream == name], folder.fingerprint(name)
    alike = [one for one in own if one.fingerprint == fingerprint]
    return next(iter(alike or [one for one in own if Path(one.path) == folder.path(name)]), None)


async def is_replayed_alone(store: Store, folder: UploadFolder, name: str) -> bool:
    """False if the upload was never replayed. Raises Conflict if it shares its stream."""
    recordings = await store.read(Recording, Window((name,)))
    own = await asyncio.to_thread(upload_among, recordings, folder, name)
    if own and recordings != [own]:
        raise Conflict("Its stream holds other recordings too, whose memory would be lost.")
    return own is not None
