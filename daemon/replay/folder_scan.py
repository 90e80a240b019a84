"""Which files of a folder are recordings."""

import mimetypes
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from framelore.ingest.codec.probe import is_recording

# One of these that can't be read is a broken recording. Any other file is taken if its content is a recording's.
VIDEO_SUFFIXES = (
    "264 265 3gp asf avi dav flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
)
SOUND_SUFFIXES = "aac ac3 aif aiff amr flac m4a mka mp3 oga ogg opus wav wma"
SUFFIXES = frozenset(f".{suffix}" for suffix in f"{VIDEO_SUFFIXES} {SOUND_SUFFIXES}".split())
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
PREVIEW_SUFFIXES = (".lrv", ".lrf")
"""The small copy that an action camera or a drone keeps beside each recording."""


@dataclass
class Scan:
    recordings: list[Path] = field(default_factory=list)
    """By name."""
    skipped: list[tuple[Path, str]] = field(default_factory=list)
    """Each with the reason."""
    failures: list[str] = field(default_factory=list)


def scan(path: Path, data: Path) -> Scan:
    """The path itself or, for a folder, what is in it and below it. It blocks."""
    if not os.path.isdir(path):
        return Scan([path])
    found = Scan()

    def note(error: OSError) -> None:
        found.failures.append(f"{error.filename}: {error.strerror}.")

    for folder, below, names in os.walk(path, onerror=note):
        # The data folder holds clips, and may lie inside. A disk's lost+found is only root's to read.
        inner = [Path(folder, name) for name in below if name != "lost+found"]
        reasons = {one: _why_not_entered(one) for one in inner if os.path.realpath(one) != os.path.realpath(data)}
        below[:] = [one.name for one, reason in reasons.items() if not reason]
        files = {one: _why_not_played(one) for one in (Path(folder, name) for name in names)}
        taken = [one for one, reason in files.items() if not reason]
        stems = {one.stem for one in taken}
        found.recordings += taken
        found.skipped += [
            (one, reason)
            for one, reason in (reasons | files).items()
            if reason and not (one.suffix.lower() in SUBTITLE_SUFFIXES and one.stem in stems)
        ]
    if not found.recordings and not found.failures:
        found.failures.append(f"{path}: the folder holds no recordings.")
    found.recordings.sort(key=_reading_order)
    found.skipped.sort(key=lambda one: _reading_order(one[0]))
    return found


def _why_not_entered(folder: Path) -> str:
    if folder.name.startswith("."):
        return "it is hidden"
    return "it is a link to a folder" if os.path.islink(folder) else ""


def _why_not_played(file: Path) -> str:
    suffix = file.suffix.lower()
    if file.name.startswith("."):
        return "it is hidden"
    if suffix in SUFFIXES:
        return ""
    if suffix in PREVIEW_SUFFIXES:
        return "it is a camera's preview copy"
    if not os.access(file, os.R_OK):
        return "it can't be read"
    # HEIC and AVIF pictures come in the container of MP4.
    is_picture = suffix == ".heic" or (mimetypes.guess_type(f"file{suffix}")[0] or "").startswith("image/")
    return "it is not a recording" if is_picture or not is_recording(file) else ""


def _reading_order(path: Path) -> list[list[str | int]]:
    """part2 comes before part10."""
    pieces = (re.split(r"([0-9]+)", part) for part in path.parts)
    return [[int(piece) if index % 2 else piece for index, piece in enumerate(part)] for part in pieces]
