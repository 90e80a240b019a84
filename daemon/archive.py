"""Which stream a recording goes into, and where on its time line."""

import re
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from framelore.config.errors import InputError
from framelore.ingest.observations import Coverage, Recording, record_id
from framelore.ingest.recordings import MediaFile
from framelore.memory.store import Store
from framelore.memory.window import Window

# Containers round their lengths, so recordings that follow one another may overlap by this much.
OVERLAP_SLACK_SECONDS = 1.0


def name_from(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "-", letters)[:60].strip("-_") or "stream"


async def own_stream(store: Store, file: MediaFile) -> str:
    """A stream named after the file, with a number where another file or a camera has that name."""
    base = name_from(Path(file.path).stem)
    taken = await store.extents()
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    name = next(names)
    while name in taken and not await _stored(store, name, file):
        name = next(names)
    return name


async def place(store: Store, stream: str, file: MediaFile, start: float | None, follows: bool) -> Recording:
    """The file's record. Its start is fixed at its first replay.

    A start that the user gave must be free. One that we inferred moves to the stream's end if it is taken.
    """
    path = str(file.path)
    if known := await _stored(store, stream, file):
        return replace(known, path=path)
    begin = round(file.created if start is None else start, 3)
    inside = Window((stream,), begin + OVERLAP_SLACK_SECONDS, begin + max(file.duration - OVERLAP_SLACK_SECONDS, 1))
    if any(not stretch.gap for stretch in await store.read(Coverage, inside)):
        if start is not None and not follows:
            when = datetime.fromtimestamp(begin, UTC).isoformat(timespec="seconds")
            raise InputError(
                f"{file.path}: {stream} already holds footage from {when}. Give another --start or --name."
            )
        begin = (await store.extents())[stream].end
    return Recording(
        id=record_id(Recording, stream, begin),
        stream=stream,
        start=begin,
        end=begin + file.duration,
        path=path,
        fingerprint=file.fingerprint,
    )


async def _stored(store: Store, stream: str, file: MediaFile) -> Recording | None:
    recordings = await store.read(Recording, Window((stream,)))
    return next((recording for recording in recordings if recording.fingerprint == file.fingerprint), None)
