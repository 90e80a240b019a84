"""Which files of a folder are recordings, which stream a recording goes into, and where on its time line."""

import os
import re
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from framelore.config.errors import InputError
from framelore.daemon.sources import name_from
from framelore.ingest.observations import Coverage, Recording, record_id
from framelore.ingest.probe import MediaFile
from framelore.memory.expiry import lift_expiry
from framelore.memory.store import Store
from framelore.memory.window import Window

# Containers round their lengths, so recordings that follow one another may overlap by this much.
OVERLAP_SLACK_SECONDS = 1.0
# In a folder, only these are tried, so that its subtitles, pictures and notes are not reported as broken recordings.
VIDEO_SUFFIXES = "3gp asf avi dav flv m2ts m4v mjpeg mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv h264 h265 hevc"
SOUND_SUFFIXES = "aac ac3 aif aiff amr flac m4a mka mp3 oga ogg opus wav wma"
SUFFIXES = frozenset(f".{suffix}" for suffix in f"{VIDEO_SUFFIXES} {SOUND_SUFFIXES}".split())


def recordings_at(path: Path, data: Path) -> list[Path]:
    """The path itself or, for a folder, the recordings in it and below it, by name. It blocks."""
    if not os.path.isdir(path):
        return [path]

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found: list[Path] = []
    for folder, below, names in os.walk(path, onerror=refuse):
        # The data folder holds clips, and may lie inside. A disk's lost+found is only root's to read.
        below[:] = [name for name in below if _is_shown(name) and Path(folder, name).resolve() != data.resolve()]
        found += (Path(folder, name) for name in names if _is_shown(name) and Path(name).suffix.lower() in SUFFIXES)
    if not found:
        raise InputError(f"{path}: the folder holds no recordings. Name a file that has an unusual suffix itself.")
    return sorted(found, key=_reading_order)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "lost+found"


def _reading_order(path: Path) -> list[list[str | int]]:
    """part2 comes before part10."""
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(piece) if index % 2 else piece for index, piece in enumerate(part)] for part in pieces]


async def own_stream(store: Store, file: MediaFile) -> str:
    """A stream named after the file, with a number where another file or a camera has that name."""
    base = name_from(Path(file.path).stem)
    taken = await store.extents()
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    name = next(names)
    # One that is only just begun has no extent yet.
    while (name in taken or await store.read(Recording, Window((name,)))) and not await _stored(store, name, file):
        name = next(names)
    return name


async def place(store: Store, stream: str, file: MediaFile, start: float | None, follows: bool) -> Recording:
    """The file's record. Its start is fixed at its first replay.

    A start that the user gave must be free. One that we inferred moves to the stream's end if it is taken.
    """
    path = str(file.path)
    if known := await _stored(store, stream, file):
        if await lift_expiry(store, stream, known.start, known.end):
            known = replace(known, complete=False, stored_at=time.time())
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
    await lift_expiry(store, stream, begin, begin + file.duration)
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
