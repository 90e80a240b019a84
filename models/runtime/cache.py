"""The folders of the model cache. Each is made once, checked at each load, and made again if it is damaged."""

import json
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

CHECKSUMS = "checksums.json"
BLOCK_BYTES = 1 << 20
CONVERSION_BYTES = 7_000_000_000
"""Memory for each conversion that runs at once. The largest default model takes most of it."""
SLOT_POLL_SECONDS = 0.05

LoadCheck = Callable[[Path], object]
"""Reads the model in a folder, and raises if it can't."""


@contextmanager
def made_once(folder: Path, load_check: LoadCheck | None = None) -> Iterator[Path | None]:
    """Yield an empty folder that replaces `folder` once filled, or None where that is intact. Other processes wait."""
    if is_intact(folder, load_check):
        yield None
        return
    with lock_of(folder):
        if folder.exists():
            if not (damage := _damage(folder, load_check)):
                yield None
                return
            tell(f"The model in {folder} is damaged ({damage}), and is made again.")
        scratch = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            (draft := scratch / "new").mkdir(parents=True)
            yield draft
            _write_checksums(draft, draft.rglob("*"))
            with suppress(FileNotFoundError):
                folder.rename(scratch / "damaged")
            draft.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def is_intact(folder: Path, load_check: LoadCheck | None = None) -> bool:
    """A folder with no checksums, as 0.1.0 stored them, gets them once it passes `load_check`."""
    return folder.exists() and not _damage(folder, load_check)


def lock_of(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f"{path.name}.lock"))


@contextmanager
def conversion_slot(cache: Path) -> Iterator[None]:
    """Waits until one more conversion has a core and fits in memory, beside those of other processes."""
    slots = max(1, min(os.cpu_count() or 1, memory_bytes() // CONVERSION_BYTES))
    for number in cycle(range(slots)):
        with suppress(Timeout):
            held = lock_of(cache / f"converting-{number}").acquire(blocking=False)
            break
        time.sleep(SLOT_POLL_SECONDS)
    with held:
        yield


def memory_bytes() -> int:
    """The machine's, or a container's limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_bytes()))
    return min(limits)


def tell(text: str) -> None:
    """A worker has no log of its own, and shares the daemon's stderr. One write keeps the line whole."""
    sys.stderr.write(f"{text}\n")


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
