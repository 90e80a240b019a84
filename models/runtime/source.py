"""What a model is converted from. Weights that were downloaded only for that are deleted, so one copy is kept.

They go to framelore's own cache. A user's folder and Hugging Face's cache are only read.
"""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from framelore.config.models import ModelSettings
from framelore.models.runtime.cache import LoadCheck, conversion_slot, is_intact, lock_of, made_once
from framelore.models.runtime.download import (
    download_small_files,
    download_weights,
    given_folder,
    has_weights,
    in_hub_cache,
)
from framelore.models.runtime.process import WorkerProcess

COMMIT = "commit"

Converter = Callable[[Path, Path], None]
"""Runs in a process of its own. It gets the whole model's folder, and an empty one to fill."""


@dataclass(frozen=True)
class Source:
    key: str
    """Of its setting, under `models`."""
    name: str
    cache: Path
    folder: Path
    """Its config and tokenizer. The weights may be missing."""
    commit: str | None = None
    """Where framelore downloaded it. The weights are always those of this commit, so stored vectors stay valid."""

    def target(self, prefix: str, revision: int) -> Path:
        """The folder for a conversion of a download. Those that it replaces differ in their last part alone."""
        return self.cache / f"{prefix}-{_digest(self.name)}-{_digest(f'{self.commit} {revision}')}"

    def with_weights(self) -> Path:
        if not self.commit:
            return self.folder
        if has_weights(whole := self._whole):
            return whole
        if (cached := in_hub_cache(self.name)) and cached.name == self.commit:
            return cached
        with lock_of(whole):
            if not has_weights(whole):
                # A download that was cut off leaves a part that the next does not use.
                shutil.rmtree(whole, ignore_errors=True)
                shutil.copytree(self.folder, whole)
                download_weights(self.name, f"models.{self.key}", self.commit, whole)
        return whole

    def holds_weights(self) -> bool:
        """In framelore's own cache."""
        return bool(self.commit) and has_weights(self._whole)

    def convert(self, wanted: Path, targets: Mapping[Path, Converter], load_check: LoadCheck) -> None:
        """Where `wanted` is missing or damaged, make each of `targets` that is, so that the weights can go."""
        if not self.holds_weights() and is_intact(wanted, load_check):
            return
        with lock_of(self.cache / f"source-{_digest(self.name)}"):
            if lacking := [target for target in targets if not is_intact(target, load_check)]:
                whole = self.with_weights()
                # The converter's exit frees the gigabytes that it takes, and keeps PyTorch out of the worker.
                with conversion_slot(self.cache), WorkerProcess() as converter:
                    for target in lacking:
                        with made_once(target, load_check) as draft:
                            if draft:
                                converter.load(self.key, targets[target], (whole, draft))
            if self.commit:
                for target in lacking:
                    for older in set(self.cache.glob(f"{target.name.rpartition('-')[0]}-*/")) - {target}:
                        shutil.rmtree(older, ignore_errors=True)
                shutil.rmtree(self._whole, ignore_errors=True)

    @property
    def _whole(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}@{self.commit}")


def source_of(settings: ModelSettings, key: str) -> Source:
    """It downloads no weights."""
    name = getattr(settings, key)
    if folder := given_folder(name, f"models.{key}"):
        return Source(key, name, settings.cache, folder)
    cached, own = in_hub_cache(name), downloaded(settings, key)
    # Another commit in Hugging Face's cache is the user's choice.
    if cached and not (own and own.commit == cached.name):
        return Source(key, name, settings.cache, cached)
    with made_once(folder := _own_folder(settings, name)) as draft:
        if draft:
            (draft / COMMIT).write_text(download_small_files(name, f"models.{key}", draft), encoding="utf-8")
            shutil.rmtree(draft / ".cache", ignore_errors=True)
    return Source(key, name, settings.cache, folder, (folder / COMMIT).read_text(encoding="utf-8"))


def downloaded(settings: ModelSettings, key: str) -> Source | None:
    """The source, where framelore has fetched at least its small files."""
    folder = _own_folder(settings, name := getattr(settings, key))
    try:
        return Source(key, name, settings.cache, folder, (folder / COMMIT).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None


def _own_folder(settings: ModelSettings, name: str) -> Path:
    return settings.cache / "hub" / name.replace("/", "--")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
