"""The data folder: its format version, its lock, and what made its memory."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.memory.store.disk_space import needing_room
from framelore.memory.types.cpu import require_supported_cpu

FORMAT = 1
MANIFEST = "format.json"
LOCK = ".lock"

_EMBEDDING_MODELS = ("sentences", "image_text", "appearance", "voices")
_IMAGE_TEXT_KINDS = ("keyframe", "crop", "activity", "scene", "entity")


class FolderLocked(FrameloreError):
    """Another process is the folder's one writer."""


class FolderManifest(BaseModel, extra="allow"):
    format: int
    embedding_models: dict[str, str] = {}
    made_with: list[dict[str, Any]] = []
    """Each set of models and settings under which records were stored."""


@contextmanager
def lock_folder(folder: Path) -> Iterator[FolderManifest]:
    """Make the folder if need be, and hold its lock. A folder that is refused is left untouched."""
    require_supported_cpu()
    lock = FileLock(folder / LOCK, blocking=False, thread_local=False)
    try:
        with needing_room(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            read_manifest(folder)
            lock.acquire()
    except Timeout:
        raise FolderLocked(f"{folder} is in use by another framelore process.") from None
    except FileExistsError:
        raise InputError(f"{folder} is a file. The data folder must be a folder.") from None
    except OSError as error:
        raise InputError(f"The data folder {folder} can't be used: {error.strerror}.") from None
    try:
        with needing_room(folder):
            manifest = read_manifest(folder) or write_manifest(folder, FolderManifest(format=FORMAT))
        yield manifest
    finally:
        lock.release()


def with_own_embedders(folder: Path, settings: Settings) -> Settings:
    """Where the settings name no embedding model, it is the one that made the folder's vectors.

    Otherwise a new default, or one command that lacks its settings file, would cost hours of embedding.
    """
    # It brings pyarrow, which a daemon's early start does without.
    from framelore.memory.store.journal import JOURNAL, Journal

    manifest, models = read_manifest(folder), settings.models
    own = {
        setting: name
        for setting, name in (manifest.embedding_models if manifest else {}).items()
        if setting not in models.model_fields_set and name != getattr(models, setting, name)
    }
    if not (own and (folder / JOURNAL).exists()):
        return settings
    # A name that has made no vector may be misspelt.
    with closing(Journal(folder / JOURNAL)) as journal:
        in_use = {model_of(*column) for column in journal.vector_widths()}
    kept = {setting: name for setting, name in own.items() if setting in in_use}
    return settings.model_copy(update={"models": models.model_copy(update=kept)})


def outdated_vectors(
    manifest: FolderManifest, settings: Settings, vectors: Collection[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Those of the stored vectors, given by kind and field, that another model made than the settings name."""
    changed = {key for key in _EMBEDDING_MODELS if manifest.embedding_models.get(key) != getattr(settings.models, key)}
    return [column for column in sorted(vectors) if model_of(*column) in changed]


def with_settings(manifest: FolderManifest, settings: Settings) -> FolderManifest:
    made_with = describe_settings(settings)
    return manifest.model_copy(
        update={
            "embedding_models": {setting: getattr(settings.models, setting) for setting in _EMBEDDING_MODELS},
            "made_with": [*(earlier for earlier in manifest.made_with if earlier != made_with), made_with],
        }
    )


def describe_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shape what is remembered. No address is among them, since one may hold a password."""
    irrelevant = {"title", "url", "record_url", "headers", "ca_file", "clips", "frames", "memory"}
    described = {
        "models": settings.models.model_dump(exclude={"cache", "threads", "device"}),
        "served": {
            key: endpoint.model_dump(include={"model", "transformers", "roles"})
            for key, endpoint in settings.served.by_key().items()
        },
        "memory": settings.memory.model_dump(),
        "defaults": settings.defaults.model_dump(exclude=irrelevant),
        "streams": {name: settings.stream(name).model_dump(exclude=irrelevant) for name in settings.set_up()},
    }
    return json.loads(json.dumps(described, default=lambda v: sorted(v) if isinstance(v, set | frozenset) else str(v)))


def write_manifest(folder: Path, manifest: FolderManifest) -> FolderManifest:
    draft = folder / f".{MANIFEST}"
    draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    sync(draft)
    draft.replace(folder / MANIFEST)
    sync(folder)
    return manifest


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_manifest(folder: Path) -> FolderManifest | None:
    names = {path.name for path in folder.iterdir()}
    if MANIFEST not in names:
        if any(not name.startswith(".") and name != "lost+found" for name in names):
            raise InputError(f"{folder} is not empty, and is not a framelore data folder. Choose another with --data.")
        return None
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        # A newer format may have changed the rest of the manifest too.
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has format {content['format']}, and this framelore reads {FORMAT}. Upgrade it.")
        return FolderManifest.model_validate(content)
    except (ValueError, LookupError, TypeError, ValidationError):
        raise InputError(f"{folder / MANIFEST} is damaged, or was not written by framelore.") from None


def model_of(kind: str, field: str) -> str | None:
    """The setting under `models` that makes this vector. A sighting's palette and pattern take no model."""
    if (kind, field) in (("sighting", "vector"), ("crop", "appearance")):
        return "appearance"
    if (kind, field) == ("turn", "voice"):
        return "voices"
    if field != "vector":
        return None
    return "image_text" if kind in _IMAGE_TEXT_KINDS else "sentences"
