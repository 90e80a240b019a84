"""The cache of each video's memory. Its folder is named for all that shaped it, so a stale one is never found."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from framelore.config.errors import FrameloreError, InputError
from framelore.config.served import EndpointSettings
from framelore.config.settings import Settings
from framelore.ingest.codec.probe import MediaFile, probe
from framelore.ingest.types.media import Cue
from framelore.memory.store.folder import describe_settings
from framelore.query.evaluation.costs import IngestCost
from framelore.query.evaluation.media import VideoFiles, cues_of, write_cues

RECEIPT = "ingest.json"
INGEST_ROLES = frozenset(("caption", "memory"))
QUESTION_MODELS = ("reader", "reranker")
UNSHAPING = ("url", "api_key", "timeout_seconds", "retries", "parallel")


def steady(settings: Settings) -> Settings:
    """The settings, less all that would make an answer depend on an outage, or on the questions before it."""
    for key, endpoint in settings.served.by_key().items():
        if endpoint.url and not endpoint.model:
            raise InputError(f"{key}.model: name the model, so that one model's results are never taken for another's.")
    served = settings.served.model_copy(update={"fallback": False, "daily_tokens": None})
    defaults = settings.defaults.model_copy(update={"subtitles": None})
    return settings.model_copy(update={"served": served, "defaults": defaults, "streams": {}})


def _digest(extra: object) -> str:
    """Request fields shape an answer, but may hold a key."""
    return hashlib.sha256(json.dumps(extra, sort_keys=True, default=str).encode()).hexdigest()[:12]


def describe(settings: Settings) -> dict[str, Any]:
    """All the settings that shape an answer. No address or key is among them."""
    shaping = set(EndpointSettings.model_fields).difference(UNSHAPING)
    served = {
        key: endpoint.model_dump(mode="json", include=shaping)
        | {"roles": sorted(endpoint.roles), "omit": sorted(endpoint.omit), "extra": _digest(endpoint.extra)}
        for key, endpoint in settings.served.by_key().items()
    }
    return describe_settings(settings) | {
        "served": served,
        "timezone": str(settings.timezone),
        "version": version("framelore"),
    }


def folder_name(label: str, described: object) -> str:
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', label)[:120]}-{digest[:12]}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise FrameloreError(f"{folder} is in use by another evaluation.") from None
    except OSError as error:
        raise InputError(f"The folder {folder} can't be used: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@dataclass(frozen=True)
class VideoMemory:
    """Its methods block."""

    folder: Path
    file: MediaFile
    cues: list[Cue]
    settings: Settings
    """With the data folder and the subtitles of this video."""

    def cost(self) -> IngestCost | None:
        """None unless it was made to the end."""
        try:
            whole = self.settings.data.is_dir()
            return IngestCost.model_validate_json((self.folder / RECEIPT).read_bytes()) if whole else None
        except (OSError, ValidationError):
            return None

    def begin(self) -> None:
        """What a stopped ingest left is dropped: taken up again, it may not come out as one that ran through."""
        (self.folder / RECEIPT).unlink(missing_ok=True)
        if self.settings.data.exists():
            shutil.rmtree(self.settings.data)
        if subtitles := self.settings.defaults.subtitles:
            write_cues(self.cues, subtitles)

    def finish(self, cost: IngestCost) -> None:
        write_whole(self.folder / RECEIPT, cost.model_dump_json(indent=2) + "\n")


def memory_of(source: VideoFiles, settings: Settings, root: Path, *, subtitled: bool, empty: bool) -> VideoMemory:
    """An `empty` one knows only where the video is. It blocks."""
    file = probe(source.path)
    cues = cues_of(source, file, settings.defaults) if subtitled and not empty else []
    made_with = describe(settings)
    made_with["models"] = {key: name for key, name in made_with["models"].items() if key not in QUESTION_MODELS}
    made_with["served"] = {key: own for key, own in made_with["served"].items() if INGEST_ROLES & set(own["roles"])}
    shape = [file.fingerprint, [(cue.time, cue.end, cue.text) for cue in cues], None if empty else made_with]
    folder = root / folder_name(file.path.stem, shape)
    # A subtitle file with no cues keeps the replay from finding any of its own.
    subtitles = folder / "subtitles.vtt" if source.subtitles or not cues else None
    defaults = settings.defaults.model_copy(update={"subtitles": subtitles})
    return VideoMemory(
        folder, file, cues, settings.model_copy(update={"data": folder / "memory", "defaults": defaults})
    )
