"""Whether the disk has room for records."""

import errno
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from framelore.config.errors import FrameloreError

# What is left free, so that the journal can still be emptied into the tables, and records can still be deleted.
RESERVE_BYTES = 64 << 20
# On a small disk, this share of it.
RESERVE_SHARE = 0.05

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class DiskFull(FrameloreError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The disk of {folder} is full. Make room on it.")


def has_room(folder: Path) -> bool:
    usage = shutil.disk_usage(folder)
    return usage.free >= min(RESERVE_BYTES, RESERVE_SHARE * usage.total)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
    # LanceDB gives the system's number only as a part of its text.
    return getattr(error, "errno", 0) in _NO_ROOM or any(f"(os error {number})" in str(error) for number in _NO_ROOM)


@contextmanager
def needing_room(folder: Path) -> Iterator[None]:
    """Raises DiskFull in place of any library's way of saying so."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise DiskFull(folder) from None
        raise
