"""The folders of the model cache. Each is made once, checked at each load, and made again if it is damaged."""

import json
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

CHECKSUMS = "checksums.json"
BLOCK_BYTES = 1 << 20

LoadCheck = Callable[[Path], object]
"""Reads the model in a folder, and raises if it can't."""


@contextmanager
def made_once(folder: Path, load_check: LoadCheck | None = None) -> Iterator[Path | None]:
    """Yield an empty folder that replaces `folder` once filled, or None where that is intact.

    Other processes wait. A folder with no checksums, as 0.1.0 stored them, gets them once it passes `load_check`.
    """
    if folder.exists() and not _damage(folder, load_check):
        yield None
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    # One lock for the whole cache: several conversions at once would not fit in memory.
    with FileLock(folder.parent / "making.lock"):
        if folder.exists():
            if not (damage := _damage(folder, load_check)):
                yield None
                return
            # A worker has no log of its own, and shares the daemon's stderr.
            print(f"The model in {folder} is damaged ({damage}), and is made again.", file=sys.stderr)
        for abandoned in folder.parent.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder.parent) as scratch:
            draft = Path(scratch, "new")
            draft.mkdir()
            yield draft
            _write_checksums(draft, draft.rglob("*"))
            with suppress(FileNotFoundError):
                folder.rename(Path(scratch, "damaged"))
            draft.rename(folder)


def _damage(folder: Path, load_check: LoadCheck | None) -> str | None:
    if not (folder / CHECKSUMS).exists():
        return _add_checksums(folder, load_check) if load_check else None
    name = CHECKSUMS
    try:
        for name, checksum in dict(json.loads((folder / CHECKSUMS).read_bytes())).items():
            if _checksum(folder / name) != checksum:
                return f"{name} has changed"
    except (OSError, ValueError, TypeError):
        return f"{name} can't be read"
    return None


def _add_checksums(folder: Path, load_check: LoadCheck) -> str | None:
    try:
        load_check(folder)
    except (ImportError, MemoryError):
        raise
    except Exception:
        return "it does not load"
    # The cache may be read-only. Subfolders hold what a runtime keeps for itself.
    with suppress(OSError):
        _write_checksums(folder, folder.iterdir())
    return None


def _write_checksums(folder: Path, files: Iterable[Path]) -> None:
    with tempfile.TemporaryDirectory(prefix="checksums-", dir=folder.parent) as scratch:
        checksums = {
            file.relative_to(folder).as_posix(): _checksum(file)
            for file in files
            if file.is_file() and file.name != CHECKSUMS
        }
        (draft := Path(scratch, CHECKSUMS)).write_text(json.dumps(checksums), encoding="utf-8")
        draft.replace(folder / CHECKSUMS)


def _checksum(file: Path) -> str:
    """A CRC, since it is read at each load and guards against accidents only. SHA-256 takes several times as long."""
    crc = 0
    with file.open("rb") as stream:
        for block in iter(partial(stream.read, BLOCK_BYTES), b""):
            crc = zlib.crc32(block, crc)
        return f"{stream.tell()}-{crc:08x}"
