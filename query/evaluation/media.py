"""Finds the videos and subtitles that a question file names."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pysubs2
from pydantic import BaseModel, TypeAdapter, ValidationError

from framelore.config.errors import InputError, describe_invalid
from framelore.config.streams import StreamSettings
from framelore.ingest.codec.probe import MediaFile
from framelore.ingest.files.subtitles import SUFFIXES, read_cues
from framelore.ingest.types.media import Cue
from framelore.query.evaluation.cases import Video
from framelore.query.evaluation.layouts import clock_seconds
from framelore.query.evaluation.rows import read_json

VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v")


@dataclass(frozen=True)
class VideoFiles:
    path: Path
    subtitles: Path | None = None
    """None takes what a replay would: a file beside the video, or its own text track."""
    subtitles_from: float = 0


class _Folder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: no such folder.")
        self._root = root

    def find(self, name: str, suffixes: Collection[str]) -> Path | None:
        """At that path, or else at any depth, since each benchmark unpacks in its own way. The suffix is optional."""
        wanted = Path(name.replace("\\", "/"))
        if os.path.isfile(self._root / wanted):
            return self._root / wanted
        names = [wanted.name.lower(), *(wanted.name.lower() + suffix for suffix in suffixes)]
        depth = len(wanted.parts)
        found = {
            path.resolve(): path
            for path in (path for own in names for path in self._by_name.get(own, ()))
            if path.name.startswith(wanted.name) and path.parts[-depth:-1] == wanted.parts[:-1]
        }
        if len(found) > 1:
            first, second, *_ = sorted(found.values())
            raise InputError(f"{name} could be {first} or {second}. Name a folder that holds only one of them.")
        return next(iter(found.values()), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for folder, _, names in os.walk(self._root, followlinks=True):
            for name in names:
                paths[name.lower()].append(Path(folder, name))
        return paths


def locate(videos: Collection[Video], folder: Path, subtitled: bool) -> dict[Video, VideoFiles]:
    """Those that are there."""
    files = _Folder(folder)
    sources = {}
    for video in videos:
        if path := files.find(video.name, VIDEO_SUFFIXES):
            text = files.find(video.subtitles, SUFFIXES) if video.subtitles and subtitled else None
            sources[video] = VideoFiles(path, text, video.subtitles_from)
    # A benchmark may lack subtitles for some videos. With none at all, the score would be mislabelled.
    wanted = subtitled and any(video.subtitles for video in sources)
    if wanted and not any(source.subtitles for source in sources.values()):
        raise InputError(f"No subtitles for these videos under {folder}. Put them there, or give --no-subtitles.")
    return sources


class _Line(BaseModel):
    """LongVideoBench has two forms: `timestamp` with `text`, and `start` and `end` with `line`."""

    timestamp: tuple[float, float | None] | None = None
    text: str = ""
    start: str = ""
    end: str = ""
    line: str = ""

    def cue(self, origin: float, duration: float) -> Cue:
        start, end = self.timestamp or (clock_seconds(self.start), clock_seconds(self.end))
        end = duration if end is None else min(end - origin, duration)
        return Cue(max(start - origin, 0), end, " ".join((self.text or self.line).split()))


def cues_of(source: VideoFiles, file: MediaFile, settings: StreamSettings) -> list[Cue]:
    if not (source.subtitles and source.subtitles.suffix.lower() == ".json"):
        return read_cues(file.path, file.duration, settings.model_copy(update={"subtitles": source.subtitles}))
    try:
        lines = TypeAdapter(list[_Line]).validate_python(read_json(source.subtitles))
        cues = [line.cue(source.subtitles_from, file.duration) for line in lines]
    except ValueError as error:
        cause = describe_invalid(error) if isinstance(error, ValidationError) else f"a time can't be read: {error}"
        raise InputError(f"{source.subtitles}: {cause}.") from None
    return [cue for cue in cues if cue.text and cue.time < cue.end]


def write_cues(cues: list[Cue], path: Path) -> None:
    file = pysubs2.SSAFile()
    file.extend(pysubs2.SSAEvent(round(cue.time * 1000), round(cue.end * 1000), cue.text) for cue in cues)
    file.save(str(path))
