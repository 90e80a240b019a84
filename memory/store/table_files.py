"""The files of one Lance table. LanceDB neither syncs them, nor clears up after a write that was cut short."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from framelore.memory.store.folder import sync

# Lance names a manifest by this less its version, so that the newest sorts first.
_LAST_VERSION = 2**64 - 1
_MANIFEST_END = b"LANC"
# Seconds by which a file's time may lie after that of the version that was written next.
_CLOCK_SLACK = 2.0


class _TableFile(NamedTuple):
    size: int
    version: int
    """The first that was synced with it."""


class TableFiles:
    """For the writing thread alone. Lance never changes a file, so each is looked at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = {name: _TableFile(os.stat(name).st_size, 0) for name in self._list()}

    @property
    def size(self) -> int:
        return sum(file.size for file in self._files.values())

    def versions(self) -> list[int]:
        return sorted(_LAST_VERSION - int(path.stem) for path in (self.path / "_versions").glob("[0-9]*.manifest"))

    def data(self) -> set[Path]:
        return set(self.path.glob("data/*"))

    def is_whole(self, version: int) -> bool:
        with suppress(FileNotFoundError):
            return self._manifest(version).read_bytes().endswith(_MANIFEST_END)
        return False

    def sync(self, version: int) -> None:
        present = self._list()
        new = [name for name in present if name not in self._files]
        folders = {folder for name in new for folder in Path(name).parents if folder.is_relative_to(self.path.parent)}
        for each in [*map(Path, new), *folders]:
            sync(each)
        self._files = {name: self._files.get(name) or _TableFile(os.stat(name).st_size, version) for name in present}

    def return_to(self, version: int) -> None:
        """Remove all that was written after it. Version 0 is no table."""
        if not version:
            shutil.rmtree(self.path, ignore_errors=True)
        # A hint names the newest version, and may be torn.
        for path in (self.path / "_versions").glob("*"):
            if path.suffix != ".manifest" or path.name < self._manifest(version).name:
                path.unlink()
        kept = {}
        for name in self._list():
            if name in self._files and self._files[name].version <= version and not _is_draft(name):
                kept[name] = self._files[name]
            else:
                os.unlink(name)
        self._files = kept

    def drop_versions(self, before: int, grace: float) -> None:
        """Drop those that were replaced so many seconds ago. LanceDB's clean-up then finds their files unused.

        Its own choice goes by when a version was made, which says nothing of whether it is still being read.
        """
        versions, now = self.versions(), time.time()
        # A time ahead of ours is from before the clock was set back.
        while versions[0] < before and abs(now - self._manifest(versions[1]).stat().st_mtime) >= grace:
            self._manifest(versions.pop(0)).unlink()
        sync(self.path / "_versions")
        # The clean-up passes over any file that is younger than the oldest version.
        made = min(now, self._manifest(versions[0]).stat().st_mtime) - _CLOCK_SLACK
        for name in self._list():
            if _is_draft(name):
                os.unlink(name)
            elif not name.endswith(".manifest") and os.stat(name).st_mtime > made:
                os.utime(name, (made, made))

    def drop_empty_folders(self) -> None:
        for folder in self.path.glob("_indices/*"):
            with suppress(OSError):
                folder.rmdir()

    def _manifest(self, version: int) -> Path:
        return self.path / "_versions" / f"{_LAST_VERSION - version:020}.manifest"

    def _list(self) -> list[str]:
        return [f"{folder}/{name}" for folder, _, names in os.walk(self.path) for name in names]


def _is_draft(path: str) -> bool:
    """Lance writes under such a name, and then renames."""
    name = path.rpartition("/")[2]
    return name.startswith(".tmp") or "#" in name
